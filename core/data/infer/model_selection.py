"""Decide which further candidates are models beside the best one, and why the others are ignored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from core.base import column_keywords as keywords
from core.base.i18n import LazyString
from core.data.columns.association import MIN_ROWS, compute_correlation, drop_missing, is_monotone_transform
from core.data.columns.profile import ColumnProfile
from core.data.infer import identities, weights
from core.data.infer.candidates import ModelCandidate, Relation, TruthCandidate
from core.data.infer.name_evidence import get_subject_words, is_named_after, is_sibling_name
from core.data.infer.weights import WEIGHTS, Evidence, collect_evidence, sum_weights

_INPUT_REASON = LazyString("It looks like an input of the model.")
_ERROR_REASON = LazyString("It measures the error of a prediction.")
_LIMIT_REASON = LazyString("It is a limit of a prediction interval.")
_OTHER_TARGET_REASON = LazyString("It predicts another column.")
_REASONS = {
    "is_error": _ERROR_REASON,
    "error_name": _ERROR_REASON,
    "blank": LazyString("It is empty."),
    "constant": LazyString("It has the same value in every row."),
    "bound_name": _LIMIT_REASON,
    "is_limit": _LIMIT_REASON,
    "descriptor_name": LazyString("It describes a prediction, and is none itself."),
    "copies_truth": LazyString("It is a copy of the truth."),
    "true_probability": LazyString("Its name says that it is a true value, not a prediction."),
    "other_target": _OTHER_TARGET_REASON,
    "opposed": _OTHER_TARGET_REASON,
    "confidence": LazyString("It is the confidence in the predicted class."),
    "class_probability": LazyString("It is the probability of a class that the truth does not name."),
    "too_many_classes": LazyString("One score cannot predict more than two classes."),
    "other_scale": LazyString("Its values are not on the scale of the truth."),
    "other_labels": LazyString("Its labels are not those of the truth."),
    "association": LazyString("It does not predict the truth."),
}


@dataclass
class ModelSelection:
    """`ignored` gives the reason for each likely column that is no model. `rivals` are worth a question."""

    models: list[ModelCandidate]
    ignored: dict[str, LazyString] = field(default_factory=dict)
    rivals: list[ModelCandidate] = field(default_factory=list)


def _is_rescaling(candidate: ModelCandidate, model: ModelCandidate) -> bool:
    """Return True for a score on another scale, as points of a PD are. A recalibrated probability is none."""
    are_scores = candidate.relation is model.relation is Relation.SCORES
    are_probabilities = "probability" in candidate.prior and "probability" in model.prior
    return are_scores and not are_probabilities and is_monotone_transform(candidate.predictions, model.predictions)


def _is_restatement(candidate: ModelCandidate, model: ModelCandidate) -> bool:
    column, other = candidate.column, model.column
    if candidate.relation is not model.relation or candidate.family:
        return False
    stems = {keywords.get_stem(name, keywords.PREDICTION, keywords.SCORE) for name in (column.name, other.name)}
    are_two_models = len(stems) == 2 and all(c.has_keyword(keywords.MODEL) for c in (column, other))
    if candidate.relation is Relation.SCORES:
        if identities.is_confidence_of(column, model.predictions) or identities.is_threshold_of(
            column, model.predictions
        ):
            return True
        if not candidate.is_named and _is_rescaling(candidate, model):
            return True
        is_equal = identities.is_equal_or_complement(candidate.predictions, model.predictions)
    elif model.family:
        return False
    elif candidate.relation is Relation.VALUES:
        if identities.is_rounding_of(column, other):
            return True
        is_equal = column.cells == other.cells
    else:
        is_equal = identities.is_recoding(column, other)
    is_testable = len(column.cells) >= MIN_ROWS
    return is_equal and is_testable and not are_two_models and not column.store.inputs.model_files


def is_error_column(column: ColumnProfile, truth: ColumnProfile, model: ModelCandidate) -> bool:
    """Return True if `column` was computed from `truth` and `model`, as a residual or a flag for hits is."""
    if model.family or column in (truth, model.column):
        return False
    if model.relation is Relation.LABELS and column.is_fractional:
        # The probability of the true class is high exactly where the label is right.
        hits = (truth.labels == model.column.labels).astype(float)
        return identities.measure_separation(hits, column.values) is not None
    if model.relation is Relation.LABELS:
        return identities.is_match_flag_of(column, truth, model.column)
    return column.is_numeric and identities.is_error_of(column, truth, model.column)


def _is_similar(candidate: ModelCandidate, model: ModelCandidate) -> bool:
    """Return True if both hold the same kind of values, and agree more than unrelated columns would."""
    if candidate.relation is not model.relation:
        return False
    if candidate.relation is Relation.LABELS:
        return candidate.skill > 0.6 * model.skill
    if ("probability" in candidate.prior) != ("probability" in model.prior):
        return False
    if not {"calibrated", "close"}.isdisjoint(candidate.fit):
        return True
    is_correlated = compute_correlation(candidate.predictions, model.predictions) > 0.5
    return is_correlated and identities.has_same_scale(model.predictions, candidate.predictions)


def _is_as_accurate(target: TruthCandidate, candidate: ModelCandidate, model: ModelCandidate) -> bool:
    """Return True if `candidate` holds amounts with errors about as small as those of `model`, however poor it is."""
    if candidate.relation is not Relation.VALUES:
        return False
    errors = drop_missing(*(np.abs(target.column.values - c.predictions) for c in (candidate, model)))
    return bool(errors[0].sum() < 1.5 * errors[1].sum())


def _explains_labels(candidate: ModelCandidate, models: Sequence[ModelCandidate]) -> bool:
    """Return True if a threshold on `candidate`, and on no score in `models`, reproduces the labels of a model."""
    scores = [model for model in (*models, candidate) if model.relation is Relation.SCORES]
    labels = [model.column for model in models if model.relation is Relation.LABELS and not model.family]
    return any(
        next((score for score in scores if identities.is_threshold_of(label, score.predictions)), None) is candidate
        for label in labels
    )


def _weigh_further_model(
    target: TruthCandidate, candidate: ModelCandidate, models: Sequence[ModelCandidate]
) -> Evidence:
    first, column, truth = models[0], candidate.column, target.column
    # A poor model is still a model, so its skill does not count; nor does a mismatch that the first model shares.
    excluded = {"class_skill", "value_skill", "uncorrelated", "other_task"} | weights.MISMATCHES & first.fit.keys()
    evidence = {key: value for key, value in (candidate.fit | candidate.prior).items() if key not in excluded}
    # Where columns are named after algorithms, or not at all, the lack of a keyword says nothing.
    has_bare_names = not first.is_named or any(
        "algorithm_name" in model.prior and model.relation is candidate.relation for model in (*models, candidate)
    )
    is_similar, is_as_accurate = _is_similar(candidate, first), _is_as_accurate(target, candidate, first)
    if "error_name" in evidence:
        evidence["error_name"] = 0 if is_similar else 3
    if "too_many_classes" in evidence:
        evidence["too_many_classes"] = 5
    subject = get_subject_words(column.name) - keywords.EVENT.words
    has_subject = bool(subject) and subject != get_subject_words(truth.name) - keywords.EVENT.words
    is_rescaling = any(_is_rescaling(candidate, model) for model in models)
    may_be_input = "score_name" in evidence and has_subject and not is_rescaling
    has_prediction = any(keywords.is_prediction(m.column.title) or is_named_after(m.column, truth) for m in models)
    # Lenders compare their PD with a bureau's points.
    is_benchmark = first.column.has_keyword(keywords.CREDIT_MODEL) and not column.is_probability
    index, truth_index, first_index = map(target.profile.get_index, (column, truth, first.column))
    labels = [model.column for model in models if model.relation is Relation.LABELS and not model.family]
    is_sibling = candidate.relation is first.relation and is_sibling_name(column.name, first.column.name, truth.name)
    is_agreement_flag = any(identities.is_match_flag_of(column, *pair) for pair in combinations(labels[:6], 2))
    # Probabilities of one class rise together.
    is_opposed = "aligned" not in evidence and any({"probability", "aligned"} <= m.prior.keys() for m in models)
    # Labels that lie between two models' labels, on one side of the truth, are a model too, however weak.
    indices = [i for i in map(target.profile.get_index, labels) if (i > truth_index) == (index > truth_index)]
    is_enclosed = candidate.relation is Relation.LABELS and bool(indices) and min(indices) < index < max(indices)
    is_peer = has_bare_names and (is_similar or is_enclosed or (is_as_accurate and first.is_named))
    is_other_output = has_subject and candidate.relation is not Relation.LABELS and candidate.is_named
    is_other_output &= not is_rescaling and not column.has_keyword(keywords.MODEL)
    is_other_output &= not keywords.BENCHMARK.matches(column.name)
    is_other_unit = (
        "probability" in first.prior and "probability" not in evidence and not column.has_keyword(keywords.SCORE)
    )
    is_appended = first.is_named and is_as_accurate and index > max(truth_index, first_index)
    return evidence | collect_evidence(
        sibling_name=is_sibling and not may_be_input,
        peer=is_peer,
        as_accurate=is_peer and is_as_accurate and first.is_named and "close" not in evidence,
        appended=is_appended and "close" in evidence,
        explains_labels=_explains_labels(candidate, models),
        opposed=is_opposed and has_subject and "probability" in evidence and evidence.get("association") == 1,
        unrelated=is_other_output and (is_other_unit or (candidate.is_unrelated and not first.is_unrelated)),
        own_subject=may_be_input and (has_prediction or ("prediction_name" in first.prior and not is_benchmark)),
        precedes_truth=(may_be_input or not candidate.is_named) and index < truth_index < first_index,
        is_error=is_agreement_flag or any(is_error_column(column, truth, model) for model in models),
    )


def _find_limits(candidates: Sequence[ModelCandidate], model: ModelCandidate) -> list[ModelCandidate]:
    """Return the `candidates` that lie on one side of `model` in every row, if both sides have one."""
    if model.relation is Relation.LABELS:
        return []
    peers = [
        c
        for c in candidates
        if c.relation is model.relation
        and c.column.is_probability == model.column.is_probability
        and "algorithm_name" not in c.prior
        and "other_scale" not in c.fit
    ]
    sides = {candidate: identities.find_side(candidate.predictions, model.predictions) for candidate in peers}
    return [candidate for candidate in peers if sides[candidate]] if {-1, 1} <= set(sides.values()) else []


def _is_rival(candidate: ModelCandidate, models: Sequence[ModelCandidate]) -> bool:
    """Return True if `candidate` leaves a doubt about `models`, which only their values speak for."""
    first = models[0]
    if candidate.relation is Relation.VALUES:
        return first.skill <= 0.5 or "same_scale" in candidate.fit
    # Beside a numeric input, a second column within 0 to 1 may be another input.
    is_clear = "probability" in first.prior or "distinctive_labels" in first.fit
    is_clear &= len(models) == 1 or candidate.relation is Relation.LABELS
    if not is_clear or "probability" in candidate.prior or first.fit.get("association", 1) < 1:
        return True
    # Of a score that is no probability, only the ranking counts, and so its skill is at most a half.
    min_skill = first.skill * (0.85 if candidate.relation is Relation.LABELS else 0.3)
    return candidate.fit.get("association", 1) == 1 and candidate.skill > min_skill


def select_models(
    target: TruthCandidate, candidates: Sequence[ModelCandidate], models: Sequence[ModelCandidate]
) -> ModelSelection:
    """Extend `models` with each of `candidates`, named ones first, that reaches MIN_FURTHER_MODEL_SCORE."""
    selection = ModelSelection(list(models))
    limits = _find_limits(candidates, models[0]) if models else []
    undecided = []
    for candidate in sorted(candidates, key=lambda candidate: not candidate.is_named):
        target.profile.check_cancelled()
        name = candidate.column.name
        evidence = _weigh_further_model(target, candidate, selection.models)
        evidence |= collect_evidence(is_limit=candidate in limits)
        original = next((model for model in selection.models if _is_restatement(candidate, model)), None)
        score = round(sum_weights(evidence), 6)
        if original and "configured" not in candidate.prior | original.prior:
            if candidate.is_named or candidate.column.is_probability:
                selection.ignored[name] = LazyString("It restates “{column}”.", column=original.column.name)
        elif score >= weights.MIN_FURTHER_MODEL_SCORE and "unrelated" in evidence:
            selection.rivals.append(candidate)
        elif score >= weights.MIN_FURTHER_MODEL_SCORE:
            selection.models.append(candidate)
        else:
            worst = min(evidence, key=lambda key: WEIGHTS[key] * evidence[key], default="")
            penalty = WEIGHTS.get(worst, 0) * evidence.get(worst, 0)
            is_doubtful = score >= weights.MIN_DOUBTFUL_MODEL_SCORE
            is_plausible = evidence.keys() & {"probability", "same_scale"} and (is_doubtful or penalty >= 0)
            if candidate.is_named or is_plausible or worst in ("copies_truth", "is_limit"):
                selection.ignored[name] = _REASONS.get(worst, _INPUT_REASON) if penalty < 0 else _INPUT_REASON
            if penalty <= WEIGHTS["bookkeeping"]:
                continue
            if is_doubtful and evidence.keys() & {"peer", "appended"} and models[0].is_named:
                selection.rivals.append(candidate)
            else:
                undecided.append(candidate)
    if not any(model.is_named for model in selection.models):
        selection.rivals += [candidate for candidate in undecided if _is_rival(candidate, selection.models)]
    elif not models[0].is_named:
        # A named column that predicts nothing may be an input beside a model without a telling name.
        selection.rivals += [candidate for candidate in undecided if candidate.is_named]
    return selection
