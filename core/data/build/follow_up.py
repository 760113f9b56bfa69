"""Read the durations of a time-to-event outcome, and derive the outcome at the horizon."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, sum_weights, take
from core.base.formatting import format_exact
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, Notice, SuggestedAction, format_name_list
from core.data.build.censoring import find_censored_duration, list_duration_candidates
from core.data.build.context import LoadContext
from core.data.build.snapshots import collapse_snapshots, find_snapshots, read_month_numbers
from core.data.columns.dates import is_date_column
from core.data.dataset import Dataset, FollowUp, OutputType
from core.files.table import ColumnType
from core.settings.roles import NO_COLUMN

# With a duration for fewer of the rows without an event, the column records only the events' times.
_MIN_NON_EVENT_COVERAGE = 0.5


def _compute_outcome_mask(context: LoadContext) -> BoolArray:
    """Return the mask of the rows that have an outcome, and a duration once that has been read."""
    roles = context.roles
    columns = (roles.truth, roles.weight, roles.count, roles.duration)
    return context.exclusion_log.compute_valid_mask(filter(None, columns))


def _ask_for_horizon(context: LoadContext, column: str) -> NoReturn:
    text = LazyString(
        "The outcomes look censored: “{column}” seems to be the time to the event or to the end of follow-up. "
        "At what horizon, in its unit, are the predictions judged?",
        column=column,
    )
    label = LazyString("Or no horizon: the outcomes are complete, and “{column}” is no duration", column=column)
    raise InputError(text, "horizon", [column], [SuggestedAction(label, "--no-duration", {"duration": NO_COLUMN})])


def _resolve_duration_column(context: LoadContext, dataset: Dataset, has_event: BoolArray) -> str | None:
    """Return the duration column, or None if the outcomes are complete. Raise InputError to ask for a setting."""
    roles = context.roles
    if roles.duration and roles.horizon is None:
        text = LazyString(
            "At what horizon, in the unit of “{column}”, are the predictions judged?", column=roles.duration
        )
        raise InputError(text, "horizon", [roles.duration])
    if roles.duration is not None:
        return roles.duration or None
    if roles.horizon is None:
        if not roles.settled and (column := find_censored_duration(context, dataset, has_event)):
            _ask_for_horizon(context, column)
        return None
    candidates = list_duration_candidates(context)
    if len(candidates) != 1 or roles.settled:
        text = LazyString("Which column holds the time to the event or to the end of follow-up?")
        if candidates:
            text = LazyString("{question} It could be {names}.", question=text, names=format_name_list(candidates))
        raise InputError(text, "duration", candidates)
    undo = SuggestedAction(LazyString("Don't use it"), "--no-duration", {"duration": NO_COLUMN})
    summary = LazyString("“{column}” is the duration", column=candidates[0])
    context.inferences.append(Inference(summary, LazyString("Its name says so."), undo))
    context.update_roles(duration=candidates[0])
    return candidates[0]


def _read_durations(context: LoadContext, dataset: Dataset, column: str) -> FloatArray:
    """Return the numbers in `column`. Dates become calendar months since the date column."""
    if not is_date_column(context.profile[column].cells, column):
        context.columns.read({column: ColumnType.NUMBER}, context.profile.progress)
        numbers = context.columns.numbers[column]
        context.exclusion_log.exclude(LazyString("duration is not a number"), numbers.unparsable_rows, column)
        return numbers.values
    if not context.roles.date:
        text = LazyString("“{column}” holds dates. Choose the date column that they count from.", column=column)
        raise InputError(text, "date")
    return read_month_numbers(context, dataset, column) - read_month_numbers(context, dataset, context.roles.date)


def _validate_durations(context: LoadContext, column: str, durations: FloatArray, has_event: BoolArray) -> None:
    """Raise InputError for a negative duration, or if the rows without an event lack one."""
    has_outcome = _compute_outcome_mask(context)
    negative_indices = np.flatnonzero(has_outcome & (durations < 0))
    if len(negative_indices):
        text = LazyString(
            "Column “{column}” has {value} on line {line}. {problem}",
            column=column,
            value=format_exact(float(durations[negative_indices[0]])),
            line=context.columns.locate_row(int(negative_indices[0]))[0],
            problem=LazyString("A duration cannot be negative."),
        )
        raise InputError(text, "duration")
    is_missing = np.isnan(durations[has_outcome & ~has_event])
    if np.count_nonzero(~is_missing) < _MIN_NON_EVENT_COVERAGE * len(is_missing):
        text = LazyString(
            "“{column}” is blank in {n} rows without an event. They need the time for which they were followed.",
            column=column,
            n=f"{np.count_nonzero(is_missing):,}",
        )
        raise InputError(text, "duration")


def _require_horizon_reached(follow_up: FollowUp, has_outcome: BoolArray) -> None:
    longest_duration = float(follow_up.durations[has_outcome].max(initial=0.0))
    if follow_up.horizon > longest_duration and has_outcome.any():
        text = LazyString(
            "The horizon {horizon} is beyond all follow-up: the longest “{column}” is {value}.",
            horizon=format_exact(follow_up.horizon),
            column=follow_up.column,
            value=format_exact(longest_duration),
        )
        raise InputError(text, "horizon", [follow_up.column])


def _build_censoring_notice(dataset: Dataset, follow_up: FollowUp, is_censored: BoolArray) -> Notice:
    case_count = sum_weights(dataset.weights[is_censored].count, int(np.count_nonzero(is_censored)))
    text = LazyString(
        "{n} rows were followed for less than the horizon of {horizon}, with no event. "
        "The other rows are weighted to stand for them, so counts at the horizon are estimates.",
        n=f"{case_count:,.0f}",
        horizon=format_exact(follow_up.horizon),
    )
    return Notice(text)


def _encode_outcomes(dataset: Dataset, is_positive: BoolArray) -> Array:
    """Return `is_positive` in the encoding of `dataset.truth`, in which a negative code stays as it is."""
    if dataset.output is OutputType.SCORES:
        return is_positive
    codes = take(np.array([1, 0] if dataset.positive == 0 else [0, 1], dataset.truth.dtype), is_positive.view(np.int8))
    return np.where(dataset.truth < 0, dataset.truth, codes)


def apply_follow_up(context: LoadContext, dataset: Dataset, outcomes_optional: bool) -> Dataset:
    """Return `dataset` with its `follow_up`, and with the event by the horizon as its truth.

    `dataset` needs its weights and population. It is returned unchanged if its outcomes are complete. With
    `outcomes_optional`, the horizon may lie beyond all follow-up, as it does for last month's loans.
    """
    roles = context.roles
    if dataset.positive is None:
        if roles.duration or (roles.horizon and roles.duration is None):
            raise InputError(
                LazyString("A duration and a horizon need an event: choose the positive class."), "positive"
            )
        return dataset
    if not context.exclusion_log.is_included.any():
        return dataset
    has_event = dataset.truth if dataset.output is OutputType.SCORES else dataset.truth == dataset.positive
    column = _resolve_duration_column(context, dataset, has_event)
    if column is None or roles.horizon is None:
        return dataset
    durations = _read_durations(context, dataset, column)
    _validate_durations(context, column, durations, has_event)
    context.exclusion_log.exclude(LazyString("missing duration"), np.isnan(durations), column)
    follow_up = FollowUp(column, roles.horizon, durations, has_event)
    if snapshots := find_snapshots(context, dataset, durations):
        dataset, follow_up = collapse_snapshots(context, dataset, follow_up, snapshots, _compute_outcome_mask(context))
    is_included = context.exclusion_log.is_included
    if not outcomes_optional:
        _require_horizon_reached(follow_up, is_included)
    is_censored = follow_up.is_censored & is_included
    if is_censored.any() and (is_included & (follow_up.durations >= follow_up.horizon)).any():
        context.notices.append(_build_censoring_notice(dataset, follow_up, is_censored))
    is_positive = follow_up.has_event & (follow_up.durations <= follow_up.horizon)
    return replace(dataset, truth=_encode_outcomes(dataset, is_positive), follow_up=follow_up)
