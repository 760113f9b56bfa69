"""Decides whether a file repeats or extends a period of the history, from the row count of each day."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import zip_longest

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group, get_period_start
from core.base.arrays import take
from core.settings.evaluation_config import Condition, Snapshot

# A corrected file may lack a few rows at either end of the period.
_MAX_UNCOVERED_SHARE = 0.1
# A file brings matured outcomes if its labeled share is higher by this much, and it is more than a few stray rows.
_MIN_LABELED_SHARE_GAIN = 0.1
_MIN_MATURED_ROW_SHARE = 1 / 3


def count_daily_rows(evaluator: Evaluator, period: Group) -> tuple[int, ...]:
    """Return the row count of each day from the start of `period`, or () if the dates are coarser than days."""
    variables, column = evaluator.grouping.column_index, str(evaluator.grouping.roles.date)
    spans = variables.parse_dates(column)
    if any(span and span.period != "day" for span in spans):
        return ()
    start = get_period_start(period.name)
    day_indices = np.array([(span.start - start).days if span else 0 for span in spans], np.int32)
    codes, _date_ranks = variables.compute_date_ranks(column)
    return tuple(np.bincount(take(day_indices, take(codes, period.subset.row_selection))).tolist())


def exclude_days(evaluator: Evaluator, period: Group, day_indices: set[int]) -> Group:
    """Return `period` without its rows on `day_indices`, which count from its start."""
    days = tuple(str(get_period_start(period.name) + timedelta(index)) for index in sorted(day_indices))
    condition = Condition(str(evaluator.grouping.roles.date), "!=", days)
    return Group(
        period.name, evaluator.grouping.subset_cache.get_subset(period.subset.row_filter | {condition}), period.levels
    )


@dataclass
class Overlap:
    """How a new file's rows relate to the stored parts of one period."""

    replaced_parts: list[Snapshot] = field(default_factory=list)
    retained_parts: list[Snapshot] = field(default_factory=list)
    duplicate_days: set[int] = field(default_factory=set)  # The new rows of these days are in `retained_parts`.


def _has_same_scores(new: Snapshot, old: Snapshot) -> bool:
    """Return True if both hold the same scores, as a month does that is exported again under another date."""
    mean_score = new.metrics.get("mean_score")
    return mean_score is not None and (mean_score, new.weight_sums) == (old.metrics.get("mean_score"), old.weight_sums)


def _supersedes(new: Snapshot, old: Snapshot) -> bool:
    """Return True if `new`, which shares rows with `old`, spans its days or brings its matured outcomes."""
    days = [index for index, row_count in enumerate(new.daily_rows) if row_count]
    covered_count = sum(old.daily_rows[days[0] : days[-1] + 1])
    if covered_count >= (1 - _MAX_UNCOVERED_SHARE) * sum(old.daily_rows):
        return True
    has_matured = new.cases * old.rows > (old.cases + _MIN_LABELED_SHARE_GAIN * old.rows) * new.rows
    return has_matured and new.rows >= _MIN_MATURED_ROW_SHARE * old.rows


def find_overlap(new: Snapshot, stored_period: Snapshot) -> Overlap:
    """Compare `new` with each part of `stored_period`. Without daily row counts, it replaces the whole period."""
    overlap = Overlap()
    for old in stored_period.parts or (stored_period,):
        if not (new.daily_rows and old.daily_rows) or (new.rows > 1 and _has_same_scores(new, old)):
            overlap.replaced_parts.append(old)
            continue
        counts = list(zip_longest(new.daily_rows, old.daily_rows, fillvalue=0))
        shares_most_rows = 2 * sum(map(min, counts)) >= min(sum(new.daily_rows), sum(old.daily_rows))
        if shares_most_rows and _supersedes(new, old):
            overlap.replaced_parts.append(old)
            continue
        overlap.retained_parts.append(old)
        for index, (new_count, old_count) in enumerate(counts):
            # Unequal counts on a boundary day mean that the files were cut during that day.
            if new_count and old_count and (shares_most_rows or new_count == old_count):
                overlap.duplicate_days.add(index)
    return overlap
