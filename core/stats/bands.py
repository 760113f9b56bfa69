"""Score bands. Edges are sort keys, and a band includes its last key, as a threshold does."""

from collections.abc import Sequence

import numpy as np

from core.base.arrays import Array, FloatArray
from core.stats.sweep import SortedScores, ThresholdSweep, find_previous_key, find_quantile_keys

type Edges = tuple[float, ...]


def compute_quantile_edges(partitions: Sequence[SortedScores], band_count: int = 10) -> Edges:
    """Return the edges of `band_count` bands of about equal weight, or of fewer where ties merge bands."""
    weight_sum = sum(partition.weight_sum for partition in partitions)
    if not weight_sum:
        return ()
    *edges, last_key = find_quantile_keys(
        partitions, np.append(np.arange(1, band_count) * weight_sum / band_count, np.inf)
    ).tolist()
    # An edge on the last key would leave an empty final band, so it moves to the previous key.
    inner_edges = {edge for edge in edges if edge < last_key}
    if last_key in edges and (previous_key := find_previous_key(partitions, last_key)) is not None:
        inner_edges.add(previous_key)
    return tuple(sorted(inner_edges))


def get_row_bounds(partition: SortedScores, edges: Edges) -> Array:
    """Return the index of each band's first row in `partition`, followed by the row count."""
    return np.concatenate(([0], partition.count_rows_up_to(np.array(edges)), [len(partition.keys)]))


def sum_band_weights(partition: SortedScores, edges: Edges) -> FloatArray:
    """Return the weight sum of `partition` in each band."""
    return np.diff(np.asarray(partition.get_prefix_weight(get_row_bounds(partition, edges))))


def sum_class_weights(sweep: ThresholdSweep, edges: Edges) -> tuple[FloatArray, FloatArray]:
    """Return the weight sum of the positives in each band, and that of the negatives."""
    return sum_band_weights(sweep.positive, edges), sum_band_weights(sweep.negative, edges)


def sum_band_squared_weights(partition: SortedScores, edges: Edges) -> FloatArray:
    """Return the sum of squared weights of `partition` in each band."""
    return np.diff(np.asarray(partition.get_prefix_squared_weight(get_row_bounds(partition, edges))))
