"""The cache of a dataset's subsets."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from math import prod

import numpy as np

from core.analysis.subset import Subset
from core.base import limits
from core.base.arrays import Array, find_true_indices, group_indices_by_code, take
from core.base.cache import LruCache
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.dataset import Dataset
from core.data.filters import ALL_ROWS, Level, RowFilter, Split

# Cached results grow with their rows, so the capacity is in rows: twice the table, and at least a million.
_CAPACITY_IN_TABLES = 2
_MIN_CAPACITY_ROWS = 1_000_000
# The fixed memory cost of a subset's objects, in rows.
_SUBSET_OVERHEAD_ROWS = 2_000


def _get_cache_size(subset: Subset) -> int:
    return subset.row_count + _SUBSET_OVERHEAD_ROWS


class SubsetCache:
    """Select subsets of one dataset on demand, and cache them by filter with LRU eviction."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.models = tuple(model.name for model in dataset.models)
        capacity = max(_CAPACITY_IN_TABLES * dataset.rows_read, _MIN_CAPACITY_ROWS)
        self._subsets = LruCache[RowFilter, Subset](capacity, _get_cache_size)
        self._pinned: dict[RowFilter, Subset] = {}

    def get_subset(self, row_filter: RowFilter = ALL_ROWS) -> Subset:
        return self._get_or_create(row_filter, partial(self._select_rows, row_filter))

    def pin(self, row_filter: RowFilter) -> Subset:
        """Return the subset for `row_filter`, and exempt it and the full dataset from eviction until the next call.

        Every filter needs them for its cutoffs.
        """
        self._pinned = pinned = {
            pinned_filter: self.get_subset(pinned_filter) for pinned_filter in (ALL_ROWS, row_filter)
        }
        return pinned[row_filter]

    def _get_or_create(self, row_filter: RowFilter, create: Callable[[], Subset]) -> Subset:
        return self._pinned.get(row_filter) or self._subsets.get_or_compute(row_filter, create)

    def _select_rows(self, row_filter: RowFilter) -> Subset:
        dataset = self.dataset
        masks = [] if dataset.population is None else [dataset.population]
        if row_filter:
            assert dataset.column_index is not None
            masks += map(dataset.column_index.compute_mask, row_filter)
        if not masks:
            return Subset(dataset, row_filter, slice(None))
        return Subset(dataset, row_filter, find_true_indices(reduce(np.logical_and, masks)))

    def split_subset(self, parent: Subset, splits: Sequence[Split]) -> list[tuple[tuple[Level, ...], Subset]]:
        """Return the levels and the subset of each non-empty combination of `splits` in `parent`, in one pass.

        Raises `InputError` if crossing them gives too many groups.
        """
        group_count = prod(len(split.levels) for split in splits)
        if len(splits) > 1 and group_count > limits.MAX_GROUPS:
            text = LazyString(
                "Crossed, these columns make {n} segments; the limit is {limit}.",
                n=f"{group_count:,}",
                limit=limits.MAX_GROUPS,
            )
            raise InputError(text, "group")
        codes: Array = take(splits[0].codes, parent.row_selection)
        for split in splits[1:]:
            inner_codes = take(split.codes, parent.row_selection)
            codes = np.where(
                (codes < 0) | (inner_codes < 0), np.int16(-1), codes * np.int16(len(split.levels)) + inner_codes
            )
        subsets = []
        for levels, positions in zip(
            product(*(split.levels for split in splits)), group_indices_by_code(codes, group_count), strict=True
        ):
            if len(positions):
                row_filter = parent.row_filter.union(*(level.row_filter for level in levels))
                create = partial(Subset, self.dataset, row_filter, parent.to_dataset_indices(positions))
                subsets.append((levels, self._get_or_create(row_filter, create)))
        return subsets
