"""Exclusion of the months in which only the events have an outcome yet, as when defaults are recorded at once."""

from dataclasses import dataclass, replace

import numpy as np

from core.base.arrays import Array, FloatArray, take
from core.base.i18n import LazyString
from core.data.columns import levels
from core.data.columns.dates import PERIODS, DateSpan
from core.data.dataset import Dataset, Exclusion, OutputType

_REASON = LazyString("outcome not matured")
_MAX_OUTCOME_SHARE = 0.5
_MIN_EVENT_RATE, _MAX_USUAL_EVENT_RATE = 0.8, 0.5
# The event count must be this improbable at the usual event rate.
_ALPHA = 0.001


@dataclass(frozen=True, kw_only=True)
class ImmatureExclusion(Exclusion):
    """Outcomes that were excluded because their periods have few outcomes other than events."""

    periods: tuple[str, ...]  # Empty if the file has no dates.
    outcome_share: float
    event_rate: float  # Among the outcomes.


def _assign_periods(dataset: Dataset) -> tuple[list[str], Array]:
    """Return the names of the months (or longer periods) and each row's index; the last index is for undated rows."""
    column_index = dataset.column_index
    if column_index is None or not column_index.roles.date:
        return [], np.zeros(dataset.rows_read, np.int8)
    spans = column_index.parse_dates(column_index.roles.date)
    length = max("month", levels.find_finest_period(spans), key=PERIODS.index)
    span_names = [DateSpan.from_date(span.start, length).name if span else "" for span in spans]
    names = sorted(set(span_names) - {""})
    indices = {name: index for index, name in enumerate([*names, ""])}
    codes, _ranks = column_index.compute_date_ranks(column_index.roles.date)
    return names, take(np.array([indices[name] for name in span_names], np.int16), codes)


def exclude_immature_outcomes(dataset: Dataset, reference_event_rate: float | None) -> Dataset:
    """Return `dataset` without the outcomes of periods that lack most outcomes and have nearly only events.

    The usual event rate is that of the complete periods, or else `reference_event_rate`, that of a frozen reference.
    """
    has_outcome = dataset.has_outcome
    if dataset.positive is None or has_outcome is None or not dataset.rows_used:
        return dataset
    names, codes = _assign_periods(dataset)

    def count_cases(row_mask: Array) -> FloatArray:
        return np.bincount(codes[row_mask], dataset.weights[row_mask].count, len(names) + 1) * 1.0

    is_event = dataset.truth if dataset.output is OutputType.SCORES else dataset.truth == dataset.positive
    population = np.ones(dataset.rows_read, bool) if dataset.population is None else dataset.population
    cases, outcomes, events = map(count_cases, (population, has_outcome, has_outcome & is_event))
    is_complete = outcomes >= _MAX_OUTCOME_SHARE * cases
    is_immature = ~is_complete & (outcomes > 0) & (events >= _MIN_EVENT_RATE * outcomes)
    if names:
        is_immature[-1] = False
    usual_rate = reference_event_rate
    if outcomes[is_complete].any():
        usual_rate = float(events[is_complete].sum() / outcomes[is_complete].sum())
    if not is_immature.any() or usual_rate is None or usual_rate >= _MAX_USUAL_EVENT_RATE:
        return dataset
    from scipy.special import betainc

    event_count, outcome_count = events[is_immature].sum(), outcomes[is_immature].sum()
    if betainc(event_count, outcome_count - event_count + 1, usual_rate) >= _ALPHA:
        return dataset
    remaining = dataset.exclude_outcomes(take(is_immature, codes))
    exclusion = ImmatureExclusion(
        _REASON,
        dataset.rows_used - remaining.rows_used,
        periods=tuple(name for name, is_excluded in zip(names, is_immature, strict=False) if is_excluded),
        outcome_share=float(outcome_count / cases[is_immature].sum()),
        event_rate=float(event_count / outcome_count),
    )
    return replace(remaining, exclusions=(*dataset.exclusions, exclusion))
