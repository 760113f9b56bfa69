"""Spearman's correlation, with weights and ties."""

import math

import numpy as np

from core.base.arrays import Array, FloatArray, compute_dot_product, compute_prefix_sums, take
from core.base.concurrency import map_blocks, map_items
from core.base.i18n import LazyString
from core.base.sorting import sort_indices
from core.stats.metrics.definition import UndefinedMetricError


def _compute_centered_ranks(values: FloatArray, row_weights: FloatArray | None) -> FloatArray:
    """Return each row's weighted midrank as a fraction of the total weight, minus 0.5."""
    order = sort_indices(values)
    sorted_values = take(values, order)
    if sorted_values[0] == sorted_values[-1]:
        raise UndefinedMetricError(LazyString("All actual values, or all predictions, are the same."))
    prefix_sums = None if row_weights is None else compute_prefix_sums(take(row_weights, order))
    ranks = np.empty(len(values))

    def get_cumulative_fraction(row_counts: Array) -> FloatArray:
        return np.asarray(
            row_counts / len(values) if prefix_sums is None else prefix_sums[row_counts] / prefix_sums[-1]
        )

    def fill_block(block: slice) -> None:
        keys = sorted_values[block]
        bounds = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1], [True])))
        lengths = np.diff(bounds)
        bounds += block.start
        # A tie may extend into the adjacent blocks.
        bounds[0], bounds[-1] = sorted_values.searchsorted(keys[0]), sorted_values.searchsorted(keys[-1], "right")
        fractions = get_cumulative_fraction(bounds)
        midranks = (fractions[:-1] + fractions[1:] - 1) / 2
        ranks[order[block]] = midranks if len(midranks) == len(keys) else np.repeat(midranks, lengths)

    map_blocks(fill_block, len(values))
    return ranks


def compute_spearman(left: FloatArray, right: FloatArray, row_weights: FloatArray | None) -> float:
    """Return Spearman's correlation of non-empty columns. Raise `UndefinedMetricError` if either is constant."""
    ranks = map_items(lambda values: _compute_centered_ranks(values, row_weights), (left, right), len(left))
    weighted = ranks if row_weights is None else [column * (row_weights / row_weights.max()) for column in ranks]
    denominator = math.sqrt(compute_dot_product(weighted[0], ranks[0])) * math.sqrt(
        compute_dot_product(weighted[1], ranks[1])
    )
    return compute_dot_product(weighted[0], ranks[1]) / denominator if denominator else math.nan
