"""Finds the values of a variable that belong to one person however often they recur, from the data's ids and dates."""

from dataclasses import dataclass

import numpy as np

from core.analysis.diagnostics.feature_binning import get_binned_variables, is_binning_cached
from core.analysis.evaluator import Evaluator
from core.base.arrays import Array
from core.data.variables.encoder import BinnedVariable
from core.settings.feature_snapshots import VariableBins

_MIN_PERSON_COUNT = 3
# A value with fewer rows says nothing about how many people share it.
_MIN_ROW_COUNT = 10
# Rows of one person do not share a date. That is evidence once chance alone would give this many repeats.
_MIN_EXPECTED_REPEATS, _MAX_REPEAT_RATIO = 20, 0.1


@dataclass(frozen=True)
class Individuals:
    """The columns whose values each stand for one person, and the (column, value) pairs of too few people."""

    columns: frozenset[str] = frozenset()
    values: frozenset[tuple[str, str | float]] = frozenset()


def _get_value_indices(bins: VariableBins) -> dict[str | float, int]:
    """Return the bin index of each value that has a bin to itself."""
    if bins.categories is not None:
        return {category: index for index, category in enumerate(bins.categories)}
    return {point: int(np.searchsorted(bins.edges, point, "right")) for point in bins.points}


def _count_distinct(variable: BinnedVariable, keys: Array) -> Array:
    """Count the distinct `keys` in each bin. `keys` holds a non-negative integer for every row."""
    is_present = np.zeros((variable.bins.bin_count, int(keys.max()) + 1), bool)
    is_present[variable.codes, keys] = True
    return np.asarray(is_present.sum(axis=1))


def _occurs_once_per_date(row_counts: Array, date_counts: Array, rows_per_date: Array) -> bool:
    """Return True if values with these `row_counts` repeat within a date far less often than by chance."""
    shares = row_counts / rows_per_date.sum()
    expected_date_count = sum((1 - (1 - share) ** rows_per_date).sum() for share in shares)
    expected_repeats, repeats = row_counts.sum() - expected_date_count, (row_counts - date_counts).sum()
    return bool(expected_repeats >= _MIN_EXPECTED_REPEATS and repeats <= _MAX_REPEAT_RATIO * expected_repeats)


def find_individuals(evaluator: Evaluator) -> Individuals:
    """Inspect the variables that have been read. This never reads the file again."""
    if not is_binning_cached(evaluator):
        return Individuals()
    scope, person_ids = evaluator.grouping, evaluator.dataset.weights.cluster
    date_indices = None
    # In an aggregated table, a group also has one row per date.
    if scope.roles.date and not scope.roles.count:
        date_codes, date_order = scope.column_index.compute_date_ranks(scope.roles.date)
        date_indices = date_order[date_codes]
        rows_per_date = np.bincount(date_indices)

    columns, values = set[str](), set[tuple[str, str | float]]()
    for variable in get_binned_variables(evaluator).variables:
        row_counts = np.bincount(variable.codes, minlength=variable.bins.bin_count)
        value_indices = _get_value_indices(variable.bins)
        value_indices = {value: index for value, index in value_indices.items() if row_counts[index] >= _MIN_ROW_COUNT}
        indices = list(value_indices.values())
        if indices and date_indices is not None:
            date_counts = _count_distinct(variable, date_indices)
            if _occurs_once_per_date(row_counts[indices], date_counts[indices], rows_per_date):
                columns.add(variable.name)
        if indices and person_ids is not None:
            person_counts = _count_distinct(variable, person_ids)
            if len(indices) >= _MIN_PERSON_COUNT and np.median(person_counts[indices]) == 1:
                columns.add(variable.name)
            # A value may be rare in one month although many people had it in the frozen reference.
            if not evaluator.config.frozen:
                rare_values = (
                    value for value, index in value_indices.items() if person_counts[index] < _MIN_PERSON_COUNT
                )
                values.update((variable.name, value) for value in rare_values)
    return Individuals(frozenset(columns), frozenset(values))
