"""Decision columns beside the scores: each gives a model's initial threshold, or becomes a model itself."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.base import column_keywords
from core.base.arrays import BoolArray, FloatArray, is_any_of
from core.base.concurrency import map_blocks
from core.base.formatting import find_shortest_decimal, format_exact
from core.base.i18n import LazyString
from core.base.messages import SuggestedAction
from core.data.build.context import LoadContext
from core.data.columns.column_buffers import LabelColumn
from core.data.columns.labels import EncodedClasses, convert_boolean_to_digit, select_class_keys, to_label_key
from core.data.dataset import Model

_IGNORE_DECISIONS_ACTION = SuggestedAction(LazyString("Ignore the decisions"), "--no-decision", {"decisions": ()})
# The fraction of rows that rounding may leave on the wrong side of a threshold.
_MAX_TIED_FRACTION = 0.01


class _DecisionMasks(NamedTuple):
    """One interpretation of a decision column. A blank row is in neither mask."""

    is_flagged: BoolArray
    is_unflagged: BoolArray


def find_implied_threshold(
    scores: FloatArray, is_flagged: BoolArray, is_unflagged: BoolArray, low_is_positive: bool
) -> float | None:
    """Return the roundest threshold on `scores` that reproduces both masks, or None if there is none.

    Rounded scores may leave flagged and unflagged rows tied at the threshold. The majority then decides.
    """
    sign = -1.0 if low_is_positive else 1.0

    def compute_block_bounds(row_slice: slice) -> tuple[float, float]:
        lower, upper = (sign * scores[row_slice].compress(mask[row_slice]) for mask in (is_unflagged, is_flagged))
        return float(np.fmax.reduce(lower, initial=-np.inf)), float(np.fmin.reduce(upper, initial=np.inf))

    block_bounds = np.array(map_blocks(compute_block_bounds, len(scores)))
    max_unflagged, min_flagged = float(np.fmax.reduce(block_bounds[:, 0])), float(np.fmin.reduce(block_bounds[:, 1]))
    if not -np.inf < max_unflagged <= min_flagged < np.inf:
        return None
    if max_unflagged == min_flagged:
        is_tied = scores == sign * min_flagged
        errors_if_flagged, errors_if_unflagged = (
            np.count_nonzero(is_tied & is_unflagged),
            np.count_nonzero(is_tied & is_flagged),
        )
        if min(errors_if_flagged, errors_if_unflagged) > max(1, _MAX_TIED_FRACTION * len(scores)):
            return None
        higher_scores = sign * scores[sign * scores > min_flagged]
        if errors_if_flagged <= errors_if_unflagged or not len(higher_scores):
            return sign * min_flagged
        min_flagged = float(higher_scores.min())
    if max_unflagged < sign * 0.5 <= min_flagged:
        return 0.5
    return sign * find_shortest_decimal(float(np.nextafter(max_unflagged, np.inf)), min_flagged) + 0.0


def _list_interpretations(
    name: str, labels: LabelColumn, classes: EncodedClasses, positive_indices: list[int]
) -> list[_DecisionMasks]:
    """Return one interpretation if `labels` are truth classes, two opposite ones if not, or none if constant."""
    keys = [convert_boolean_to_digit(key) for key in map(to_label_key, labels.texts)]
    decision_keys = select_class_keys([set(keys)], has_scores=True)
    truth_keys = [convert_boolean_to_digit(key) for key in classes.keys]
    if len(decision_keys) < 2:
        return []
    are_classes = decision_keys <= set(truth_keys) and (
        column_keywords.is_prediction(name) or not column_keywords.APPROVAL.occurs_in(name)
    )

    def compute_mask(selected_keys: set[str]) -> BoolArray:
        return is_any_of(labels.codes, [code for code, key in enumerate(keys) if key in selected_keys])

    flagged_key_sets = [{word} for word in sorted(decision_keys)[:2]]
    if are_classes:
        flagged_key_sets = [{truth_keys[index] for index in positive_indices}]
    return [
        _DecisionMasks(compute_mask(selected_keys), compute_mask(decision_keys - selected_keys))
        for selected_keys in flagged_key_sets
    ]


def _find_model_threshold(model: Model, interpretations: list[_DecisionMasks]) -> float | None:
    """Return the threshold that reproduces the first reproducible of `interpretations`, or None."""
    for interpretation in interpretations:
        threshold = find_implied_threshold(
            model.values, interpretation.is_flagged, interpretation.is_unflagged, model.low_is_positive
        )
        if threshold is not None:
            return threshold
    return None


def _with_threshold(context: LoadContext, model: Model, threshold: float | None, column: str) -> Model:
    """Return `model` with `threshold`, from decision `column`, unless it is None or the model has one."""
    if threshold is None or model.implied_threshold is not None:
        return model
    if context.requested_roles.decisions is None and threshold != 0.5:
        summary = LazyString("“{model}” is cut at {value}", model=model.name, value=format_exact(threshold))
        context.add_inference(
            summary, LazyString("That reproduces the decisions in “{column}”.", column=column), _IGNORE_DECISIONS_ACTION
        )
    return replace(model, implied_threshold=threshold)


def _build_decision_model(context: LoadContext, column: str, interpretations: list[_DecisionMasks]) -> Model | None:
    """Return decision `column` as a 0/1 model, or None if it is ambiguous, incomplete or constant."""
    is_inferred = context.requested_roles.decisions is None
    # No model is added if the user has named the models.
    if len(interpretations) != 1 or (is_inferred and context.requested_roles.scores):
        return None
    is_flagged, is_unflagged = interpretations[0]
    # Its missing values would exclude rows from the score models.
    if (
        not (is_flagged | is_unflagged)[context.exclusion_log.is_included].all()
        or not is_flagged.any()
        or not is_unflagged.any()
    ):
        return None
    if is_inferred:
        summary = LazyString("“{column}” is a model of its own", column=column)
        context.add_inference(
            summary, LazyString("No threshold on a score reproduces its decisions."), _IGNORE_DECISIONS_ACTION
        )
    return Model(
        column, np.where(is_flagged | is_unflagged, is_flagged, np.nan), is_plain_score=True, implied_threshold=1.0
    )


def apply_decision_columns(
    context: LoadContext,
    decision_columns: tuple[str, ...],
    models: list[Model],
    classes: EncodedClasses,
    positive_indices: list[int],
) -> tuple[Model, ...]:
    """Return `models` with the thresholds that reproduce `decision_columns`, plus a model for each other one."""
    used_columns, decision_models = [], []
    for name in decision_columns:
        interpretations = _list_interpretations(name, context.columns.labels[name], classes, positive_indices)
        thresholds = [_find_model_threshold(model, interpretations) for model in models]
        if any(threshold is not None for threshold in thresholds):
            models = [_with_threshold(context, *pair, name) for pair in zip(models, thresholds, strict=True)]
            used_columns.append(name)
        elif model := _build_decision_model(context, name, interpretations):
            decision_models.append(model)
            used_columns.append(name)
    context.update_roles(decisions=tuple(used_columns))
    return (*models, *decision_models)
