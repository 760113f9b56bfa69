"""Detection, by their values, of ids that recur across dates or folds, whatever their column is called."""

import math
from collections import Counter
from itertools import islice

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import Array, take
from core.data.columns.profile import ColumnProfile
from core.data.columns.store import Clusters
from core.data.dataset import Dataset
from core.data.variables.column_index import ColumnIndex
from core.settings.evaluation_config import GroupingConfig

# Each candidate costs a pass over the file.
_MAX_CANDIDATES = 2
# Fewer values are a category. They would also give too few clusters to estimate a variance.
_MIN_IDS = 30
# An id repeats within a date or fold at most this share as often as values would that are assigned at random.
_MAX_COLLISION_RATIO = 0.1
_MIN_EXPECTED_COLLISIONS = 5
_MIN_BALANCED_SHARE = 0.9
# The evidence that the predictions for one id are alike, unlike those for a row number that restarts every month.
_MIN_CORRELATION, _MIN_CORRELATION_Z = 0.1, 3.0
_MAX_SAMPLED_ROWS = 200_000


def _may_be_id(column: ColumnProfile, occasion_cells: list[str], is_fold: bool) -> bool:
    """Return True if the head sample of `column` has many discrete values, which rarely repeat within a date."""
    if len(set(column.cells)) < _MIN_IDS:
        return False
    pair_count = len(set(zip(column.cells, occasion_cells, strict=True)))
    is_unique_per_occasion = pair_count >= (1 - _MAX_COLLISION_RATIO) * len(column.cells)
    # Repeated cross-validation may reuse the fold names, but then every id recurs equally often.
    is_plausible = is_unique_per_occasion or (is_fold and (column.is_id or _is_balanced(Counter(column.cells))))
    return is_plausible and not column.is_fractional


def _is_balanced(row_counts: Counter[str]) -> bool:
    return max(Counter(row_counts.values()).values()) >= _MIN_BALANCED_SHARE * len(row_counts)


def list_id_candidates(column_index: ColumnIndex, reserved_columns: set[str]) -> list[str]:
    """Return the columns that may hold recurring ids, judged by the head sample. Those named like ids come first."""
    roles, profile = column_index.roles, column_index.type_resolver.profile
    occasion_column = roles.fold or roles.date
    # In an aggregated table, every band recurs once per date.
    if not occasion_column or roles.count:
        return []
    columns = profile.list_columns_except(reserved_columns)
    columns.sort(key=lambda column: not keywords.is_id(column.name))
    candidates = (
        column.name for column in columns if _may_be_id(column, profile[occasion_column].cells, bool(roles.fold))
    )
    return list(islice(candidates, _MAX_CANDIDATES))


def _count_pairs(row_counts: Array) -> float:
    return float((row_counts * (row_counts - 1.0)).sum() / 2)


def _occurs_once_per_occasion(ids: Array, occasions: Array) -> bool:
    """Return True if rows with the same id share a date or fold far less often than chance would have it."""
    collision_probability = _count_pairs(np.bincount(occasions)) / math.comb(len(ids), 2)
    expected_collisions = _count_pairs(np.bincount(ids)) * collision_probability
    collisions = _count_pairs(np.unique_counts(ids.astype(np.int64) * (int(occasions.max()) + 1) + occasions).counts)
    return expected_collisions >= _MIN_EXPECTED_COLLISIONS and collisions <= _MAX_COLLISION_RATIO * expected_collisions


def _recurs_equally_often(ids: Array) -> bool:
    row_counts = np.bincount(ids)
    id_counts = np.bincount(row_counts[row_counts > 0])
    return bool(id_counts[2:].max(initial=0) >= _MIN_BALANCED_SHARE * id_counts.sum())


def _is_correlated_within_ids(ids: Array, values: Array) -> bool:
    """Return True if the ranks of `values` are positively correlated between successive rows of an id."""
    order = np.argsort(ids, kind="stable")
    is_pair = np.diff(ids[order]) == 0
    ranks = np.sort(values).searchsorted(values[order]) * 1.0
    ranks -= ranks.mean()
    if not (is_pair.any() and ranks.any()):
        return False
    correlation = np.mean((ranks[:-1] * ranks[1:])[is_pair]) / np.mean(ranks**2)
    return bool(correlation > max(_MIN_CORRELATION, _MIN_CORRELATION_Z / math.sqrt(is_pair.sum())))


def is_recurring_id(dataset: Dataset, clusters: Clusters) -> bool:
    """Return True if the values behind `clusters` identify units that recur on several dates or folds."""
    column_index = dataset.column_index
    assert column_index is not None
    roles = column_index.roles
    if clusters.count < _MIN_IDS:
        return False
    # Whole ids are sampled, so that their repeats are kept.
    step = min(math.ceil(dataset.rows_read / _MAX_SAMPLED_ROWS), clusters.count // _MIN_IDS)
    row_indices = np.flatnonzero(clusters.codes % step == 0)
    ids = take(clusters.codes, row_indices)
    if roles.fold:
        folds = take(column_index.get_split(roles.fold, GroupingConfig()).codes, row_indices) + 1
        is_id = _recurs_equally_often(ids) or _occurs_once_per_occasion(ids, folds)
    else:
        date_codes, date_ranks = column_index.compute_date_ranks(str(roles.date))
        is_id = _occurs_once_per_occasion(ids, take(date_ranks, take(date_codes, row_indices)))
    return is_id and any(
        _is_correlated_within_ids(ids, take(values, row_indices))
        for values in (dataset.models[0].values, dataset.truth)
    )
