"""Decides which stored bins describe a group of people, and merges the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate

import numpy as np

from core.analysis.privacy.identifiers import is_identifier, lists_people
from core.analysis.privacy.individuals import Individuals
from core.base.arrays import Array, FloatArray
from core.settings.feature_snapshots import VariableBins
from core.stats.binning import MAX_DISCRETE_VALUES

MIN_GROUP_ROWS = 5
# A smaller reference gets no bins from its data, since each edge would be one row's value.
_MIN_BINNED_ROWS = 20
# A category needs this many rows, or this share of a small reference.
_MIN_CATEGORY_ROWS, _LARGE_CATEGORY_SHARE = 20, 0.1
# It also needs this share if the column has more values than bins, as a column of people does.
_MIN_SHARE_AMONG_MANY = 0.01
_COMMON_CATEGORY_ROWS = 100
# Integers with more significant digits may be ids. Rounded quantiles have fewer.
_MAX_EDGE_DIGITS, _MAX_POINT_DIGITS = 4, 6


@dataclass(frozen=True)
class BinMerge:
    """Maps each old bin to the index of its new bin."""

    new_indices: tuple[int, ...]

    @classmethod
    def from_kept_edges(cls, is_kept: Sequence[bool], trailing_bin_count: int) -> BinMerge:
        """Merge the ranges around each dropped edge. The `trailing_bin_count` bins after the ranges stay apart."""
        return cls(tuple(accumulate([*is_kept, *[True] * trailing_bin_count], initial=0)))

    def is_unchanged(self, old_index: int) -> bool:
        return self.new_indices.count(self.new_indices[old_index]) == 1

    def sum(self, values: Sequence[float] | FloatArray) -> tuple[float, ...]:
        return tuple(np.bincount(self.new_indices, values).tolist())

    def average(
        self, values: Sequence[float | None], masses: Sequence[float], row_counts: Array
    ) -> tuple[float | None, ...]:
        """Average `values` within each new bin. The result is None where that would describe too few rows.

        `values` may be empty, or omit the last bin.
        """
        averages: list[float | None] = []
        for new_index in sorted(set(self.new_indices[: len(values)])):
            members = {
                index: value
                for index, value in enumerate(values)
                if self.new_indices[index] == new_index and value is not None
            }
            weight_sum = sum(masses[index] for index in members)
            if 0 < row_counts[list(members)].sum() < MIN_GROUP_ROWS:
                averages.append(None)
            elif len(members) > 1 and weight_sum:
                averages.append(sum(value * masses[index] for index, value in members.items()) / weight_sum)
            else:
                averages.append(next(iter(members.values()), None))
        return tuple(averages)


def estimate_row_counts(masses: Sequence[float], row_count: float) -> Array:
    """Distribute `row_count` over the bins in proportion to `masses`, which may be sums of weights."""
    weights = np.array(masses)
    if row_count and weights.any():
        weights = weights / weights.sum() * row_count
    return np.where(weights > 0, np.maximum(weights.round(), 1), 0)


def select_edges(row_counts: Array) -> list[bool]:
    """Return for each edge between the ranges with these `row_counts` whether it may be stored.

    Sparse ranges are merged with each other. A full range keeps both edges, so that a move away from it still shows.
    """
    total_count = row_counts.sum()
    is_kept, merged_count, cumulative_count = [], 0, 0
    for index, count in enumerate(row_counts[:-1]):
        merged_count += count
        cumulative_count += count
        borders_full_range = max(count, row_counts[index + 1]) >= MIN_GROUP_ROWS
        splits_groups = min(merged_count, total_count - cumulative_count) >= MIN_GROUP_ROWS
        is_kept.append(bool(total_count >= _MIN_BINNED_ROWS and (borders_full_range or splits_groups)))
        if is_kept[-1]:
            merged_count = 0
    return is_kept


def _count_integer_digits(value: float) -> int:
    """Count the significant digits of an integer. Returns 0 for a fraction, which is no id."""
    if not float(value).is_integer():
        return 0
    return len(Decimal(int(value)).normalize().as_tuple().digits)


def _merge_ranges(
    bins: VariableBins, row_counts: Array, individuals: Individuals, typed_edges: Collection[float]
) -> tuple[VariableBins, BinMerge]:
    def is_anonymous(edge: float) -> bool:
        value, _belongs_below = bins.get_bound(edge)
        if value not in bins.points:
            return _count_integer_digits(value) <= _MAX_EDGE_DIGITS
        if bins.column in individuals.columns or (bins.column, value) in individuals.values:
            return False
        return _count_integer_digits(value) <= _MAX_POINT_DIGITS

    candidates = zip(bins.edges, select_edges(row_counts[: bins.value_bin_count]), strict=True)
    is_kept = [edge in typed_edges or (is_selected and is_anonymous(edge)) for edge, is_selected in candidates]
    merge = BinMerge.from_kept_edges(is_kept, bins.bin_count - bins.value_bin_count)
    edges = tuple(edge for edge, keep in zip(bins.edges, is_kept, strict=True) if keep)
    points = []
    for point in bins.points:
        index = int(np.searchsorted(bins.edges, point, "right"))
        if merge.is_unchanged(index) and row_counts[index] >= MIN_GROUP_ROWS and is_anonymous(point):
            points.append(point)
    return replace(bins, edges=edges, points=tuple(points)), merge


def _merge_categories(bins: VariableBins, row_counts: Array, individuals: Individuals) -> tuple[VariableBins, BinMerge]:
    column, categories = bins.column, bins.categories or ()
    total_count = row_counts.sum()
    min_count = max(min(_MIN_CATEGORY_ROWS, _LARGE_CATEGORY_SHARE * total_count), MIN_GROUP_ROWS)
    if len(categories) >= MAX_DISCRETE_VALUES and row_counts[len(categories)]:
        min_count = max(min_count, _MIN_SHARE_AMONG_MANY * total_count)
    kept_categories = []
    if total_count >= _MIN_BINNED_ROWS and column not in individuals.columns and not lists_people(column, categories):
        for category, count in zip(categories, row_counts, strict=False):
            is_group = count >= min_count and (column, category) not in individuals.values
            if is_group and not is_identifier(column, category, count >= _COMMON_CATEGORY_ROWS):
                kept_categories.append(category)
    other_index = len(kept_categories)
    new_indices = {category: index for index, category in enumerate(kept_categories)}
    merge = BinMerge(
        (*(new_indices.get(category, other_index) for category in categories), other_index, other_index + 1)
    )
    return replace(bins, categories=tuple(kept_categories)), merge


def merge_variable_bins(
    bins: VariableBins, row_counts: Array, individuals: Individuals, typed_edges: Collection[float]
) -> tuple[VariableBins, BinMerge]:
    """Return the bins that may be stored, and the mapping to them. The user's `typed_edges` are settings, and stay."""
    if bins.categories is None:
        return _merge_ranges(bins, row_counts, individuals, typed_edges)
    return _merge_categories(bins, row_counts, individuals)
