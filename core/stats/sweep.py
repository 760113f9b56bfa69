"""Scores sorted once per class, from which every curve, ranking metric and threshold is computed.

Scores are stored as sort keys that ascend from the most positive row, whatever the score's direction. A row is flagged
if its key is at most the threshold's key.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from core.base.arrays import (
    FULL_SLICE,
    UNWEIGHTED,
    Array,
    BoolArray,
    FloatArray,
    RowSelection,
    Weights,
    compute_prefix_sums,
    split_by_mask,
    take,
)
from core.base.concurrency import map_blocks, map_items
from core.base.sorting import sort_indices
from core.stats.clusters import CumulativeCrossProducts


@dataclass(frozen=True)
class SortedScores:
    """Ascending sort keys with their weights."""

    keys: FloatArray
    weights: Weights = UNWEIGHTED

    @classmethod
    def from_unsorted(cls, keys: FloatArray, weights: Weights = UNWEIGHTED) -> SortedScores:
        """Sort `keys` with their `weights`. This takes ownership of `keys`, and may sort them in place."""
        if weights.row_weights is None and weights.cluster is None:
            keys.sort()
            return cls(keys)
        order = sort_indices(keys)
        return cls(take(keys, order), weights[order])

    @cached_property
    def _weight_prefix_sums(self) -> FloatArray | None:
        return None if self.weights.row_weights is None else compute_prefix_sums(self.weights.row_weights)

    @cached_property
    def _squared_weight_prefix_sums(self) -> FloatArray | None:
        if self.weights.weight is None or self.weights.squared_weights is None:
            return self._weight_prefix_sums
        return compute_prefix_sums(self.weights.squared_weights)

    def get_prefix_weight(self, row_count: Any) -> Any:
        """Return the weight sum of the first `row_count` rows. `row_count` may be an array."""
        return row_count * 1.0 if self._weight_prefix_sums is None else self._weight_prefix_sums[row_count]

    def get_prefix_squared_weight(self, row_count: Any) -> Any:
        """Return the sum of squared weights of the first `row_count` rows. `row_count` may be an array."""
        return (
            row_count * 1.0 if self._squared_weight_prefix_sums is None else self._squared_weight_prefix_sums[row_count]
        )

    def count_rows_up_to(self, key: Any) -> Any:
        """Return the number of rows whose key is at most `key`, which may be an array."""
        return self.keys.searchsorted(key, "right")

    def get_weight_up_to(self, key: Any) -> Any:
        """Return the weight sum of the rows whose key is at most `key`, which may be an array."""
        return self.get_prefix_weight(self.count_rows_up_to(key))

    @cached_property
    def weight_sum(self) -> float:
        return float(self.get_prefix_weight(len(self.keys)))

    @property
    def squared_weight_sum(self) -> float:
        """The sum of the cases' squared weights."""
        return float(self.get_prefix_squared_weight(len(self.keys)))

    @property
    def relative_tolerance(self) -> float:
        """The rounding error of a prefix sum, as a fraction of `weight_sum`. Sums of counts are exact."""
        return 0.0 if self.weights.weight is None else min(len(self.keys) * sys.float_info.epsilon, 1e-9)

    @cached_property
    def case_count(self) -> float:
        return self.weights.count_cases(len(self.keys))


def sum_weights_up_to(partitions: Sequence[SortedScores], key: Any) -> Any:
    """Return the weight sum, over all `partitions`, of the rows whose key is at most `key`."""
    return sum(partition.get_weight_up_to(key) for partition in partitions)


def compute_weight_tolerance(partitions: Sequence[SortedScores]) -> float:
    """Return the difference below which two weight sums count as equal, whatever the order of summation."""
    return sum(partition.relative_tolerance * partition.weight_sum for partition in partitions)


def find_quantile_keys(partitions: Sequence[SortedScores], target_weights: FloatArray) -> FloatArray:
    """Return the first key whose cumulative weight reaches each of `target_weights`, else the last key."""
    nonempty = [partition for partition in partitions if len(partition.keys)]
    target_weights = target_weights - compute_weight_tolerance(nonempty)
    quantile_keys = np.full(len(target_weights), max(partition.keys[-1] for partition in nonempty))
    for partition in nonempty:
        low, high = np.zeros(len(target_weights), np.intp), np.full(len(target_weights), len(partition.keys) - 1)
        for _step in range(len(partition.keys).bit_length()):
            middle = (low + high) // 2
            is_reached = sum_weights_up_to(nonempty, partition.keys[middle]) >= target_weights
            low, high = np.where(is_reached, low, np.minimum(middle + 1, high)), np.where(is_reached, middle, high)
        candidates = partition.keys[high]
        quantile_keys = np.where(
            sum_weights_up_to(nonempty, candidates) >= target_weights,
            np.minimum(quantile_keys, candidates),
            quantile_keys,
        )
    return quantile_keys


def sample_keys(partitions: Sequence[SortedScores], count: int) -> FloatArray:
    """Return `count` keys from each non-empty partition, evenly spaced from its first row to its last."""
    samples = [
        partition.keys[np.linspace(0, len(partition.keys) - 1, count).astype(int)]
        for partition in partitions
        if len(partition.keys)
    ]
    return np.concatenate([np.empty(0), *samples])


def find_previous_key(partitions: Sequence[SortedScores], key: float) -> float | None:
    """Return the largest key in `partitions` that is less than `key`, or None."""
    candidates = [
        float(partition.keys[index - 1]) for partition in partitions if (index := partition.keys.searchsorted(key))
    ]
    return max(candidates, default=None)


def find_next_key(partitions: Sequence[SortedScores], key: float) -> float | None:
    """Return the smallest key in `partitions` that is greater than `key`, or None."""
    candidates = [
        float(partition.keys[index])
        for partition in partitions
        if (index := partition.count_rows_up_to(key)) < len(partition.keys)
    ]
    return min(candidates, default=None)


@dataclass(frozen=True)
class ConfusionCounts:
    """TP, FP, FN and TN, as floats or arrays, with the parameters that some of their metrics need."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any
    beta: float = 1.0
    squared_weights: ConfusionCounts | None = None  # The same cells, summed over squared sampling weights.
    cluster_products: FloatArray | None = None  # The 4 × 4 cross-products of the cells, summed over clusters.
    threshold_probability: float | None = None  # Set if the scores are probabilities.
    prevalence: float | None = None  # In the population where the predictions will be used.

    @property
    def cells(self) -> tuple[Any, Any, Any, Any]:
        return self.tp, self.fp, self.fn, self.tn

    @property
    def total(self) -> Any:
        return self.tp + self.fp + self.fn + self.tn

    def compute_variance(self, gradient: Sequence[float]) -> float:
        """Return the delta-method variance of a metric with this `gradient` in TP, FP, FN and TN.

        Clustering can only increase the result.
        """
        squares = (self.squared_weights or self).cells
        variance = float(sum(slope * slope * cell for slope, cell in zip(gradient, squares, strict=True)))
        if self.cluster_products is None:
            return variance
        return max(variance, float(np.array(gradient) @ self.cluster_products @ np.array(gradient)))


@dataclass(frozen=True)
class RocSteps:
    """Cumulative counts at consecutive distinct keys of the positive rows. Between steps, only FP increases."""

    tp_gain: FloatArray
    tp: FloatArray
    fp_before: FloatArray
    fp: FloatArray
    positives: float
    negatives: float

    def get_vertices(self) -> tuple[FloatArray, FloatArray]:
        """Return FP and TP just before and just after each step, which are the vertices of the ROC curve."""
        fp = np.column_stack((self.fp_before, self.fp)).ravel()
        return fp, np.column_stack((self.tp - self.tp_gain, self.tp)).ravel()

    def map_step_blocks[T](self, function: Callable[[RocSteps], T]) -> list[T]:
        """Apply `function` to all steps as one block, matching `ThresholdSweep.map_step_blocks`."""
        return [function(self)]


@dataclass(frozen=True)
class StepBounds:
    """The row indices of each step in the sorted positives and negatives."""

    positive_bounds: Array
    negatives_before: Array
    negatives_through: Array


@dataclass(frozen=True)
class ThresholdSweep:
    """The scores of the positive and of the negative rows, each sorted from the most positive."""

    positive: SortedScores
    negative: SortedScores
    low_is_positive: bool = False

    @classmethod
    def from_scores(
        cls,
        truth: BoolArray,
        scores: FloatArray,
        weights: Weights = UNWEIGHTED,
        low_is_positive: bool = False,
        selection: RowSelection = FULL_SLICE,
    ) -> ThresholdSweep:
        """Sort `scores[selection]` by class. `truth` and `weights` must already be restricted to `selection`."""
        keys = split_by_mask(scores, truth, not low_is_positive, selection)
        class_weights = weights.split_by_mask(truth)
        positive, negative = map_items(
            lambda class_index: SortedScores.from_unsorted(keys[class_index], class_weights[class_index]),
            (0, 1),
            len(truth),
        )
        return cls(positive, negative, low_is_positive)

    @property
    def partitions(self) -> tuple[SortedScores, SortedScores]:
        return self.positive, self.negative

    @property
    def row_count(self) -> int:
        return len(self.positive.keys) + len(self.negative.keys)

    @property
    def positives(self) -> float:
        return self.positive.weight_sum

    @property
    def negatives(self) -> float:
        return self.negative.weight_sum

    @property
    def weight_sum(self) -> float:
        return self.positives + self.negatives

    def orient(self, value: Any) -> Any:
        """Convert a score to its sort key, or a sort key to its score."""
        return orient(value, self.low_is_positive)

    @cached_property
    def step_bounds(self) -> StepBounds:
        keys, negative_keys = self.positive.keys, self.negative.keys
        index_dtype = np.int32 if self.row_count < 2**31 else np.int64
        is_step_start = np.ones(len(keys) + 1, bool)  # Also True one past the last row.
        np.not_equal(keys[1:], keys[:-1], out=is_step_start[1:-1])
        bounds: Array = np.arange(len(is_step_start), dtype=index_dtype)
        if not is_step_start.all():
            bounds = bounds[is_step_start]
        before, through = np.zeros(len(bounds) - 1, index_dtype), np.zeros(len(bounds) - 1, index_dtype)

        def locate_block(block: slice) -> None:
            step_keys = keys[block] if len(bounds) > len(keys) else keys[bounds[block]]
            # Search only the range that this block can match, so that it stays in the CPU cache.
            start = negative_keys.searchsorted(step_keys[0])
            window = negative_keys[start : negative_keys.searchsorted(step_keys[-1], "right") + 1]
            indices = window.searchsorted(step_keys)
            before[block] = indices + start
            if len(window):
                tied = np.flatnonzero(window.take(indices, mode="clip") == step_keys)
                indices[tied] = window.searchsorted(step_keys[tied], "right")
            through[block] = indices + start

        if len(before):
            map_blocks(locate_block, len(before))
        return StepBounds(bounds, before, through)

    @property
    def step_count(self) -> int:
        return len(self.step_bounds.negatives_before)

    def get_step_key(self, step: int) -> float:
        return float(self.positive.keys[self.step_bounds.positive_bounds[step]])

    def compute_steps(self, block: slice = slice(None)) -> RocSteps:
        """Return the steps in `block`. They are cheap to compute and large to store, so they are not cached."""
        step_bounds, (start, stop, _stride) = self.step_bounds, block.indices(self.step_count)
        cumulative_tp = self.positive.get_prefix_weight(step_bounds.positive_bounds[start : stop + 1])
        return RocSteps(
            tp_gain=np.diff(cumulative_tp),
            tp=cumulative_tp[1:],
            fp_before=self.negative.get_prefix_weight(step_bounds.negatives_before[block]),
            fp=self.negative.get_prefix_weight(step_bounds.negatives_through[block]),
            positives=self.positives,
            negatives=self.negatives,
        )

    def map_step_blocks[T](self, function: Callable[[RocSteps], T]) -> list[T]:
        """Apply `function` to consecutive cache-sized blocks of steps, and return the results in order."""
        return map_blocks(lambda block: function(self.compute_steps(block)), self.step_count)

    @cached_property
    def key_range(self) -> tuple[float, float]:
        end_keys = [
            float(partition.keys[end]) for partition in self.partitions if len(partition.keys) for end in (0, -1)
        ]
        return min(end_keys, default=0.0), max(end_keys, default=0.0)

    @property
    def score_range(self) -> tuple[float, float]:
        low, high = sorted(self.orient(key) for key in self.key_range)
        return low, high

    @property
    def key_flagging_none(self) -> float:
        """A round key just beyond the most positive score, which flags no row."""
        first, last = self.key_range
        nearest = max(math.nextafter(first, -math.inf), -sys.float_info.max)
        if max(-first, last) > 1e307:  # Rounding could overflow.
            return nearest
        decimals = 3 - math.floor(math.log10(max(last - first, abs(first) * 1e-9) or 1.0))
        return min(round(round(first, decimals) - 10.0**-decimals, decimals), nearest)

    def get_key_before(self, key: float) -> float:
        """Return the threshold key that flags every row before `key` and none at it."""
        previous_key = find_previous_key(self.partitions, key)
        return self.key_flagging_none if previous_key is None else previous_key

    def get_key_after(self, key: float) -> float:
        """Return the next distinct key, or `key` itself if there is none."""
        next_key = find_next_key(self.partitions, key)
        return key if next_key is None else next_key

    def build_counts(
        self, tp: Any, fp: Any, beta: float = 1.0, squared_weights: ConfusionCounts | None = None
    ) -> ConfusionCounts:
        """Return the confusion counts, given the flagged weight of each class."""
        return ConfusionCounts(
            tp, fp, self.positive.weight_sum - tp, self.negative.weight_sum - fp, beta, squared_weights
        )

    @property
    def is_clustered(self) -> bool:
        return self.positive.weights.cluster is not None

    @cached_property
    def _cluster_products(self) -> CumulativeCrossProducts:
        return CumulativeCrossProducts.from_sorted_classes(
            [partition.keys for partition in self.partitions], [partition.weights for partition in self.partitions]
        )

    def compute_counts(self, threshold: float, beta: float = 1.0) -> ConfusionCounts:
        """Return the confusion counts at `threshold`, in score units, with the sums that their intervals need."""
        positive, negative = self.partitions
        key = self.orient(threshold)
        tp_row_count, fp_row_count = int(positive.count_rows_up_to(key)), int(negative.count_rows_up_to(key))
        squared_weights = None
        if positive.weights.weight is not None:
            tp, fp = (
                float(positive.get_prefix_squared_weight(tp_row_count)),
                float(negative.get_prefix_squared_weight(fp_row_count)),
            )
            squared_weights = ConfusionCounts(
                tp, fp, positive.squared_weight_sum - tp, negative.squared_weight_sum - fp
            )
        counts = self.build_counts(
            float(positive.get_prefix_weight(tp_row_count)),
            float(negative.get_prefix_weight(fp_row_count)),
            beta,
            squared_weights,
        )
        if self.is_clustered:
            return replace(counts, cluster_products=self._cluster_products.get_products(tp_row_count, fp_row_count))
        return counts


def orient(value: Any, low_is_positive: bool) -> Any:
    """Convert a score to its sort key, or back. Subtracting from zero, unlike negation, never yields -0.0."""
    return value + 0.0 if low_is_positive else 0.0 - value
