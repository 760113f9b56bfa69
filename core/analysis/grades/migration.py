"""The migration matrix of rating grades between two periods."""

from dataclasses import dataclass

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grade_assignment import get_grade_column, get_grade_split
from core.analysis.performance.row_listing import to_row_mask
from core.base import column_keywords
from core.base.arrays import Array, BoolArray, FloatArray, find_true_indices, take
from core.base.concurrency import Progress, cache_on_instance
from core.base.formatting import MetricValue, make_proportion
from core.data.columns.clusters import find_clusters
from core.data.columns.dates import parse_span
from core.data.columns.store import Clusters
from core.data.dataset import Dataset
from core.data.variables.column_index import ColumnIndex
from core.stats.crosstab import cross_tabulate

# Each candidate column costs a pass over the file.
_MAX_ID_CANDIDATES = 3


@dataclass(frozen=True)
class GradeMigration:
    id_column: str
    periods: list[str]  # All selectable periods.
    start: str
    end: str
    grades: list[str]
    weight_sums: FloatArray  # Start grade × end grade. The last column is for ids with no end grade.

    @property
    def totals(self) -> FloatArray:
        return np.asarray(self.weight_sums.sum(axis=1))

    @property
    def shares(self) -> FloatArray:
        """The matrix normalised by start grade; NaN for a grade with no ids."""
        with np.errstate(invalid="ignore"):
            return self.weight_sums / self.totals[:, None]

    @property
    def matched_weight(self) -> float:
        """The weight sum of the ids that have a grade in both periods."""
        return float(self.weight_sums[:, :-1].sum())

    @property
    def move_shares(self) -> dict[str, MetricValue]:
        """The fractions of matched ids whose grade is the "same", "better" or "worse"."""
        matched = self.weight_sums[:, :-1]
        weight_sums = {
            "same": np.trace(matched),
            "better": np.tril(matched, -1).sum(),
            "worse": np.triu(matched, 1).sum(),
        }
        return {
            name: make_proportion(float(weight_sum), self.matched_weight) for name, weight_sum in weight_sums.items()
        }


@cache_on_instance
def _find_recurring_ids(column_index: ColumnIndex) -> Clusters | None:
    """Return the clusters of the first candidate id column whose values repeat, or None."""
    columns = column_index.columns
    id_named_columns = (
        name for name in columns.table.names if column_keywords.is_id(name) and not column_index.roles.get_role(name)
    )
    candidates = list(dict.fromkeys(filter(None, (column_index.roles.cluster, columns.inputs.id, *id_named_columns))))
    clusterings = (find_clusters(columns, name, Progress()) for name in candidates[:_MAX_ID_CANDIDATES])
    return next(filter(None, clusterings), None)


def _select_default_periods(ids: Array, periods: Array) -> tuple[int, int] | None:
    """Return the default (start, end) period indices, or None if no id recurs.

    The end is the last period with a recurring id, and the start is the earlier period that shares the most rows with
    it.
    """
    first_period = np.full(int(ids.max(initial=0)) + 1, np.iinfo(periods.dtype).max, periods.dtype)
    np.minimum.at(first_period, ids, periods)
    is_recurring = periods > first_period[ids]
    if not is_recurring.any():
        return None
    end, is_in_end_period = int(periods[is_recurring].max()), np.zeros(len(first_period), bool)
    is_in_end_period[ids[periods == end]] = True
    return int(np.bincount(periods[is_in_end_period[ids] & (periods < end)]).argmax()), end


def _find_latest_rows(dataset: Dataset, ids: Array, row_mask: BoolArray) -> Array:
    """Return the index of each id's latest row in `row_mask`, or -1 if it has none."""
    assert dataset.column_index is not None
    codes, time_ranks = dataset.column_index.compute_date_ranks(str(dataset.column_index.roles.date))
    row_indices = find_true_indices(row_mask)
    row_indices = row_indices[np.argsort(time_ranks[codes[row_indices]], kind="stable")][::-1]
    present_ids, first_positions = np.unique(ids[row_indices], return_index=True)
    latest = np.full(int(ids.max()) + 1, -1, np.intp)
    latest[present_ids] = row_indices[first_positions]
    return latest


def _compute_migration(evaluator: Evaluator) -> GradeMigration | None:
    grouping, dataset = evaluator.grouping, evaluator.dataset
    ids = _find_recurring_ids(grouping.column_index)
    if ids is None:
        return None
    split, grades = grouping.column_index.get_split(str(grouping.roles.date), grouping.config), get_grade_split(dataset)
    index_by_period = {level.name: index for index, level in enumerate(split.levels) if parse_span(level.name)}
    is_dated = np.isin(split.codes, list(index_by_period.values())) & to_row_mask(
        evaluator, grouping.unfiltered_subset.row_selection
    )
    is_graded = is_dated & (grades.codes >= 0)
    default_periods = _select_default_periods(ids.codes[is_graded], split.codes[is_graded])
    if default_periods is None:
        return None
    selected_periods = sorted({index_by_period[name] for name in evaluator.config.migration if name in index_by_period})
    start, end = selected_periods if len(selected_periods) == 2 else default_periods
    start_rows, end_rows = (
        _find_latest_rows(dataset, ids.codes, is_dated & (split.codes == index)) for index in (start, end)
    )
    # The filter selects ids by their rows in the start period; the end period is not filtered.
    passes_filter = is_graded & to_row_mask(
        evaluator, grouping.subset_cache.get_subset(grouping.reference_filter).row_selection
    )
    is_tracked = (start_rows >= 0) & passes_filter[start_rows]
    start_rows, end_rows, grade_count = start_rows[is_tracked], end_rows[is_tracked], len(grades.levels)
    end_grades = np.where((end_rows >= 0) & is_graded[end_rows], grades.codes[end_rows].astype(np.intp), grade_count)
    weight_sums = cross_tabulate(
        (take(grades.codes, start_rows), end_grades),
        (grade_count, grade_count + 1),
        dataset.weights[start_rows].row_weights,
    )
    period_names = split.levels[start].name, split.levels[end].name
    return GradeMigration(
        ids.column, list(index_by_period), *period_names, [level.name for level in grades.levels], weight_sums
    )


def get_migration(evaluator: Evaluator) -> GradeMigration | None:
    """Return the migration matrix, or None unless graded ids recur in two periods.

    This reads the id column, so call it off the GUI thread.
    """
    grouping = evaluator.grouping
    if get_grade_column(evaluator.dataset) is None or not grouping.has_periods:
        return None
    key = "migration", grouping.config.period, evaluator.config.migration
    return grouping.subset_cache.get_subset(grouping.reference_filter).get_or_compute(
        key, lambda: _compute_migration(evaluator)
    )
