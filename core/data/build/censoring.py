"""Detect outcomes that look censored, from a column that is named like a duration and behaves like one."""

import math
import re
from contextlib import suppress

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import Array, BoolArray, FloatArray
from core.base.messages import InputError
from core.data.build.context import LoadContext
from core.data.build.snapshots import find_snapshots, read_month_numbers
from core.data.columns.association import compute_correlation, compute_ranks
from core.data.columns.dates import is_date_column
from core.data.dataset import Dataset, OutputType
from core.files.table import ColumnType

_FOLLOW_UP = keywords.load_keywords("follow_up")
_AGE_ON_BOOK = keywords.load_keywords("age_on_book")
_TIME = keywords.load_keywords("time")
_TIME_FILLER = keywords.load_keywords("time_filler")
_SURVIVAL_EVENT = keywords.load_keywords("survival_event")

# A horizon in a model's name, as in "risk_5y".
_HORIZON_PATTERN = re.compile(r"\d_?(y|yrs?|years?|m|months?|d|days?)(?![a-z])|\d(年|个月|天)", re.IGNORECASE)

_MAX_CANDIDATES = 3
_MAX_SAMPLED_ROWS = 20_000
_MIN_DISTINCT_DURATIONS = 4
# The minimum fraction of the rows without an event that end before the last event.
_MIN_CENSORED_SHARE = 0.02
_STRATUM_COUNT = 10
# A rank correlation is evidence if it is at least this large, and this many standard errors from 0.
_MIN_CORRELATION, _MIN_Z = 0.1, 3.0
_MIN_BALANCED_CORRELATION = 0.15  # Of the duration with the outcome, if half the rows were events.


def _is_named_like_duration(name: str) -> bool:
    """Return True for "os_months" and "time", but not for "months_employed" or "time_of_day"."""
    is_plain_time = _TIME.occurs_in(name) and not keywords.remove_keywords(name, _TIME, _TIME_FILLER)
    is_age_on_book = _AGE_ON_BOOK.occurs_in(name) and not re.search(r"\d", name)  # "mob3_dpd30" is an outcome.
    return is_plain_time or is_age_on_book or _FOLLOW_UP.occurs_in(name)


def list_duration_candidates(context: LoadContext) -> list[str]:
    """Return the numeric columns without a role whose names suggest a duration."""
    return [
        column.name
        for column in context.profile.list_columns_except(context.roles.reserved_columns)
        if _is_named_like_duration(column.name)
        and column.is_numeric
        and not column.is_probability
        and len(np.unique(column.numbers)) >= _MIN_DISTINCT_DURATIONS
        and not is_date_column(column.cells, column.name)
    ]


def _centre_within(values: FloatArray, strata: Array) -> FloatArray:
    return values - (np.bincount(strata, values) / np.maximum(np.bincount(strata), 1))[strata]


def _do_events_end_sooner(durations: FloatArray, has_event: BoolArray, risks: FloatArray, cohorts: Array) -> bool:
    """Return True if events have shorter durations than other rows of their cohort and risk, unlike with an input."""
    risk_bands = (compute_ranks(risks) * _STRATUM_COUNT // (len(risks) + 1)).astype(np.intp)
    left, right = (
        _centre_within(_centre_within(values, cohorts), risk_bands)
        for values in (compute_ranks(durations), has_event * 1.0)
    )
    # The same shift in the events' ranks gives a smaller correlation if events are rare.
    balance = math.sqrt(4 * has_event.mean() * (1 - has_event.mean()))
    min_correlation = max(_MIN_BALANCED_CORRELATION * balance, _MIN_Z / math.sqrt(len(risks)))
    return compute_correlation(left, right) < -min_correlation


def _assign_cohorts(context: LoadContext, dataset: Dataset, row_indices: Array) -> Array:
    """Return a code for the month of each of `row_indices`; 0 for all if there are no usable dates."""
    if context.roles.date:
        with suppress(InputError):
            months = read_month_numbers(context, dataset, context.roles.date)
            return np.unique(months[row_indices], return_inverse=True)[1]
    return np.zeros(len(row_indices), np.intp)


def _do_risky_events_come_first(durations: FloatArray, risks: FloatArray) -> bool:
    """Return True if, among the events, a higher risk goes with a shorter duration."""
    return compute_correlation(compute_ranks(durations), compute_ranks(risks)) < -max(
        _MIN_CORRELATION, _MIN_Z / math.sqrt(len(risks))
    )


def _looks_censored(context: LoadContext, dataset: Dataset, has_event: BoolArray, column: str) -> bool:
    all_durations, model = context.columns.numbers[column].values, dataset.models[0]
    if _AGE_ON_BOOK.occurs_in(column) and (snapshots := find_snapshots(context, dataset, all_durations)):
        # A score that is renewed at each snapshot predicts an outcome of its own.
        return snapshots.is_constant(model.values)
    row_indices = np.flatnonzero(context.exclusion_log.is_included & (all_durations >= 0))
    if len(row_indices) > _MAX_SAMPLED_ROWS:
        row_indices = np.random.default_rng(0).choice(row_indices, _MAX_SAMPLED_ROWS, replace=False)
    durations, has_event, risks = all_durations[row_indices], has_event[row_indices], model.values[row_indices] * 1.0
    if has_event.all() or not has_event.any():
        return False
    if np.mean(durations[~has_event] < durations[has_event].max()) < _MIN_CENSORED_SHARE:
        return False
    if _FOLLOW_UP.occurs_in(column):
        return True
    if model.low_is_positive or (dataset.output is OutputType.LABELS and dataset.positive == 0):
        risks = -risks
    if _do_events_end_sooner(durations, has_event, risks, _assign_cohorts(context, dataset, row_indices)):
        return True
    # With constant hazards, events last as long as the censored rows of their risk, as they would with an input.
    has_other_evidence = (
        _SURVIVAL_EVENT.occurs_in(str(context.roles.truth))
        or _HORIZON_PATTERN.search(model.name) is not None
        or context.profile[column].is_fractional
    )
    if not has_other_evidence or _AGE_ON_BOOK.occurs_in(column):
        return False
    return _do_risky_events_come_first(durations[has_event], risks[has_event])


def find_censored_duration(context: LoadContext, dataset: Dataset, has_event: BoolArray) -> str | None:
    """Return the column that looks like the time to the events of `has_event` or to censoring, or None."""
    candidates = list_duration_candidates(context)[:_MAX_CANDIDATES]
    context.columns.read(dict.fromkeys(candidates, ColumnType.NUMBER), context.profile.progress)
    return next((column for column in candidates if _looks_censored(context, dataset, has_event, column)), None)
