"""The date range and the event count of a group."""

from dataclasses import dataclass

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.base.arrays import take
from core.data.columns.dates import DateSpan


@dataclass(frozen=True)
class DateRange:
    """The earliest and the latest date, at the resolution of the file."""

    first: DateSpan
    last: DateSpan


def get_date_range(evaluator: Evaluator, group: Group) -> DateRange | None:
    """Return the date range of `group`, or None if no row has a date."""
    grouping = evaluator.grouping
    if not (column := grouping.roles.date):
        return None
    codes, _time_ranks = grouping.column_index.compute_date_ranks(column)
    spans = grouping.column_index.parse_dates(column)

    def compute() -> DateRange | None:
        is_present = np.zeros(len(spans), bool)
        is_present[take(codes, group.subset.row_selection)] = True
        present_spans = [span for span, present in zip(spans, is_present.tolist(), strict=True) if span and present]
        if not present_spans:
            return None
        return DateRange(
            min(present_spans, key=lambda span: span.start), max(present_spans, key=lambda span: span.start)
        )

    return group.subset.get_or_compute(DateRange, compute)


def count_events(evaluator: Evaluator, group: Group) -> float:
    """Return the weighted number of positive cases in `group`."""
    counts = evaluator.get_counts(evaluator.model, group)
    return float(counts.tp + counts.fn)
