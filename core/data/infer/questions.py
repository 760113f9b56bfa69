"""Choose the best reading, or raise the question that offers the close ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from core.base import column_keywords as keywords
from core.base.formatting import format_exact
from core.base.i18n import LazyString
from core.base.messages import InputError, SuggestedAction, format_name_list
from core.base.options import format_option
from core.data.columns.association import compute_ranks, drop_missing
from core.data.columns.profile import TableProfile
from core.data.infer import identities, weights
from core.data.infer.candidates import ModelCandidate, Relation
from core.data.infer.class_columns import Family
from core.data.infer.model_selection import select_models
from core.data.infer.readings import Reading, ReadingSearch
from core.data.infer.weights import Evidence, collect_evidence, sum_weights
from core.settings.roles import Roles, TaskKind

_MAX_OFFERED_READINGS = 5
_TRUTH_NAME_KEYS = {
    "actual_name",
    "y_name",
    "named_by_model",
    "target_name",
    "event_name",
    "reference_name",
    "annotator_name",
}
# Two columns that share one of these names are two targets, whichever of them is predicted better.
_PARALLEL_NAME_KEYS = {"actual_name", "named_by_model", "event_name", "annotator_name"}


@dataclass(frozen=True)
class ModelColumns:
    """The inferred model columns of one truth. `ignored` gives the reason for each likely column that is no model."""

    is_regression: bool = False
    scores: tuple[str, ...] = ()
    predicted: tuple[str, ...] = ()
    families: tuple[Family, ...] = ()
    decisions: tuple[str, ...] = ()
    ignored: dict[str, LazyString] = field(default_factory=dict)


def _split_columns(profile: TableProfile, models: Sequence[ModelCandidate]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the score columns and the predicted columns of `models`, in file order."""
    scores = {name for m in models if m.family or m.relation is Relation.SCORES for name in m.column_names}
    predicted = {model.column.name for model in models} - scores
    return tuple(filter(scores.__contains__, profile.columns)), tuple(filter(predicted.__contains__, profile.columns))


def _estimate_headline(reading: Reading, model: ModelCandidate) -> LazyString:
    """Return the task with the main metric of `model` on the sampled rows."""
    if model.relation is Relation.LABELS:
        hits = (reading.truth.labels == model.predictions)[reading.truth.has_class]
        return LazyString("classes, accuracy about {value}", value=f"{hits.sum() / max(len(hits), 1):.2f}")
    if model.relation is Relation.VALUES:
        errors = np.abs(np.subtract(*drop_missing(reading.truth.values, model.predictions)))
        mean_error = float(f"{errors.sum() / max(len(errors), 1):.3g}")
        return LazyString("regression, MAE about {value}", value=format_exact(mean_error))
    indicator, scores = drop_missing(reading.target.indicator, model.predictions)
    positive_count = indicator.sum()
    if not 0 < positive_count < len(indicator):
        return LazyString("classes")
    mean_rank = compute_ranks(scores)[indicator == 1].mean()
    auc = (mean_rank - (positive_count + 1) / 2) / (len(indicator) - positive_count)
    return LazyString(
        "binary, AUC about {value}", value=f"{auc if 'probability' in model.prior else max(auc, 1 - auc):.2f}"
    )


def _offer_reading(reading: Reading, models: Sequence[ModelCandidate]) -> SuggestedAction:
    profile, truth = reading.target.profile, reading.truth.name
    scores, predicted = _split_columns(profile, models)
    if any(model.relation is Relation.SCORES for model in models):
        predicted = ()
    headline = _estimate_headline(reading, next(m for m in models if m.column.name in scores + predicted))
    names = format_name_list(scores + predicted, 3)
    label = LazyString("{models} predicting “{truth}”: {headline}", models=names, truth=truth, headline=headline)
    roles: dict[str, object] = {"truth": truth, "scores": scores, "predicted": predicted, "task": None}
    options = [format_option("--truth", truth), *(format_option("--score", name) for name in scores)]
    options += [format_option("--predicted", name) for name in predicted]
    if reading.is_regression:
        roles["task"] = TaskKind.REGRESSION
        options.append("--task regression")
    return SuggestedAction(label, " ".join(options), roles)


def _build_question(
    profile: TableProfile, text: LazyString, setting: str, names: list[str], offers: list[SuggestedAction]
) -> InputError:
    if len(profile.table.sheets) > 1:
        text = LazyString("Sheet “{sheet}”: {question}", sheet=profile.table.source.sheet, question=text)
    return InputError(text, setting, names, offers[:_MAX_OFFERED_READINGS])


def _build_truth_question(profile: TableProfile, readings: Sequence[Reading]) -> InputError:
    names = [reading.truth.name for reading in sorted(readings, key=lambda r: profile.get_index(r.truth))]
    offers = [_offer_reading(r, r.selection.models) for r in readings[:_MAX_OFFERED_READINGS] if r.candidates]
    if names:
        text = LazyString(
            "Which column is the truth (the actual outcome)? It could be {names}.", names=format_name_list(names)
        )
        return _build_question(profile, text, "truth", names, offers)
    text = LazyString(
        "The file has no truth column (actual outcomes) that can be recognised. Choose one of {names}, "
        "or add the outcomes from a second file.",
        names=format_name_list(profile.table.names),
    )
    return _build_question(profile, text, "truth_file", [], [])


def _is_rival(reading: Reading, best: Reading) -> bool:
    if best.score - reading.score < weights.MIN_MARGIN:
        return reading.support >= weights.MIN_RIVAL_SUPPORT
    keys = {*reading.evidence, *reading.fit}
    if reading.support < weights.MIN_TRUTH_SUPPORT or not keys.isdisjoint({*weights.MISMATCHES, "separated"}):
        return False
    # The best reading may rest on a name alone, as when "y" is a coordinate.
    if "other_scale" in best.fit and "close" in reading.fit:
        return True
    is_parallel = reading.is_regression == best.is_regression and _PARALLEL_NAME_KEYS & keys & best.evidence.keys()
    # The best reading may be best only because it discards most rows.
    has_more_rows = reading.truth.has_class.sum() > 2 * best.truth.has_class.sum()
    return bool(is_parallel or (has_more_rows and _TRUTH_NAME_KEYS.isdisjoint(best.evidence)))


def _weigh_alternatives(search: ReadingSearch, best: Reading, plausible_count: int) -> Evidence:
    """Return the evidence that the other columns give on whether the table has a truth at all."""
    is_only = plausible_count == 1 and "thresholded" not in best.evidence
    if not best.candidates or not _TRUTH_NAME_KEYS.isdisjoint(best.evidence):
        return collect_evidence(only_candidate=is_only)
    first = best.candidates[0]
    used_names = {best.truth.name, *first.column_names, *(column.name for column in search.outputs)}
    has_inputs = any(c.name not in used_names and not (c.is_metadata or c.is_attribute) for c in search.free_columns)
    is_related = first.is_named or "close" in first.fit or first.fit.get("association") == 1 or not has_inputs
    # A score follows its inputs as it follows the truth, but only the truth agrees with it in level.
    is_confirmed = "outcome_word" in best.evidence or first.fit.keys() & {"calibrated", "distinctive_labels"}
    follows_score = first.relation is Relation.SCORES and first.fit.get("association", 0) > 0
    is_unconfirmed = has_inputs and follows_score and not is_confirmed
    return collect_evidence(only_candidate=is_only and is_related, unconfirmed=is_unconfirmed)


def select_reading(profile: TableProfile, roles: Roles) -> Reading:
    """Return the best reading that agrees with `roles`. Raise InputError if its truth is in doubt."""
    search = ReadingSearch(profile, roles)
    readings = sorted(search.list_readings(), key=lambda reading: -reading.score)
    plausible = [reading for reading in readings if reading.support >= weights.MIN_RIVAL_SUPPORT] or readings[:1]
    if not plausible:
        raise _build_truth_question(profile, [])
    best = plausible[0]
    best.evidence |= _weigh_alternatives(search, best, len(plausible))
    if best.support < weights.MIN_TRUTH_SUPPORT:
        is_doubtful = len(plausible) > 1 or best.evidence.keys() & {"unconfirmed", "thresholded"}
        raise _build_truth_question(profile, plausible if is_doubtful or not search.outputs else [])
    if rivals := [reading for reading in plausible[1:] if _is_rival(reading, best)]:
        raise _build_truth_question(profile, [best, *rivals])
    return best


def infer_truth(profile: TableProfile, roles: Roles) -> tuple[str, LazyString | None]:
    """Return the truth column, with the reason if its name is not one. Raise InputError to ask."""
    free_columns = profile.list_columns_except(roles.reserved_columns)
    outcome_names = [c.name for c in free_columns if c.name in profile.table.outcome_names and not c.is_metadata]
    if len(outcome_names) == 1:
        return outcome_names[0], None
    best = select_reading(profile, roles)
    if "explains_error" in best.evidence:
        reason = LazyString("The file's own errors were worked out against it.")
    elif "only_candidate" in best.evidence:
        reason = LazyString("No other column has values that fit the predictions.")
    else:
        reason = LazyString("The predictions match it far better than any other column.")
    return best.truth.name, reason if _TRUTH_NAME_KEYS.isdisjoint(best.evidence) else None


def _require_certain_models(reading: Reading) -> None:
    """Raise InputError if there is no model, or if only values speak for it and an ignored column comes close."""
    profile, candidates = reading.target.profile, reading.candidates
    if not candidates or (not candidates[0].is_named and sum_weights(candidates[0].prior) < -weights.MIN_MARGIN * 2):
        text = LazyString(
            "The file has outcomes in “{column}”, but no column of scores or predictions.", column=reading.truth.name
        )
        raise _build_question(profile, text, "scores", [], [])
    selection = reading.selection
    if rivals := selection.rivals:
        names = [name for group in _split_columns(profile, [*selection.models, *rivals]) for name in group]
        offers = [_offer_reading(reading, selection.models)]
        offers += [_offer_reading(reading, [*selection.models, *rivals])]
        offers += [_offer_reading(reading, [rival]) for rival in rivals[:_MAX_OFFERED_READINGS]]
        text = LazyString(
            "Which columns hold the scores or predictions? They could be {names}.", names=format_name_list(names)
        )
        raise _build_question(profile, text, "scores", names, offers)


def _find_decisions(search: ReadingSearch, reading: Reading, models: Sequence[ModelCandidate]) -> tuple[str, ...]:
    """Return the two-class columns that may hold decisions on the scores among `models`."""
    scores = [model.predictions for model in models if model.relation is Relation.SCORES]
    score_names = {model.column.name for model in models if model.relation is Relation.SCORES}
    names = {model.column.name for model in models if model.relation is Relation.LABELS}
    columns = [*search.model_shortlist, *map(search.profile.__getitem__, search.roles.predicted)]
    columns = [column for column in columns if not column.is_fractional and 0 < len(column.classes) <= 2]
    for column in columns:
        is_named = keywords.is_decision(column.title) or keywords.APPROVAL.occurs_in(column.title)
        is_cut = any(identities.is_threshold_of(column, values) for values in scores)
        if is_named or (is_cut and not identities.is_recoding(column, reading.truth)):
            names.add(column.name)
    return tuple(column.name for column in columns if column.name in names - score_names)


def infer_models(profile: TableProfile, roles: Roles, classes: Collection[str]) -> ModelColumns:
    """Return the task and the models of `roles.truth`, keeping those that `roles` names. Raise InputError to ask."""
    search = ReadingSearch(profile, roles)
    reading = search.build_reading(profile[str(roles.truth)], classes)
    scores, predicted, ignored = roles.scores, roles.predicted, {}
    if roles.models:
        models = reading.candidates
        if models and not reading.is_regression and not roles.settled:
            label_columns = [column for column in search.model_shortlist if not column.is_fractional]
            others = search.list_candidates(reading.target, False, label_columns)
            models = select_models(reading.target, [other for other in others if not other.family], models).models
    else:
        _require_certain_models(reading)
        models, ignored = reading.selection.models, reading.selection.ignored
        scores, predicted = _split_columns(profile, models)
    decisions = () if reading.is_regression or roles.settled else _find_decisions(search, reading, models)
    families = tuple(model.family for model in models if model.family and not roles.models)
    return ModelColumns(reading.is_regression, scores, predicted, families, decisions, ignored)
