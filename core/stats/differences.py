"""Tests of differences: DeLong's for two AUCs, Welch's for two samples, and Holm's correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, split_by_mask
from core.base.concurrency import map_blocks, map_items
from core.base.i18n import LazyString
from core.base.sorting import sort_indices
from core.stats import influence
from core.stats.intervals import ALPHA, Estimate
from core.stats.metrics import ranking
from core.stats.metrics.definition import TOO_LARGE, UndefinedMetricError
from core.stats.sweep import ThresholdSweep
from core.stats.variance import RowTerms, estimate_by_linearization


@dataclass(frozen=True)
class Difference:
    """A difference between two metric values with its test. Uncomputable fields are None, with a `reason`."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    z: float | None = None
    p: float | None = None
    reason: LazyString | None = None

    @classmethod
    def from_estimate(cls, estimate: Estimate) -> Difference:
        """Test `estimate` against zero, using its own variance."""
        if not math.isfinite(estimate.value):
            return cls(reason=TOO_LARGE)
        if (interval := estimate.interval) is not None:
            return cls(estimate.value, *interval, estimate.statistic, estimate.p)
        if math.isnan(estimate.variance):
            return cls(estimate.value, reason=LazyString("There are too few rows to test the difference."))
        if not estimate.value:
            return cls(0.0, z=0.0, p=1.0)
        return cls(estimate.value, reason=LazyString("The difference has no variance to test it against."))

    @property
    def is_significant(self) -> bool:
        return self.p is not None and self.p < ALPHA

    def clip_interval(self, max_magnitude: float) -> Difference:
        """Return a copy with the interval clipped to ±`max_magnitude`, the largest possible difference."""
        if self.low is None or self.high is None:
            return self
        return replace(self, low=max(self.low, -max_magnitude), high=min(self.high, max_magnitude))

    def scale(self, factor: float) -> Difference:
        """Return a copy multiplied by `factor`, with the same p-value. A negative factor swaps the limits."""

        def multiply(number: float | None, multiplier: float) -> float | None:
            return None if number is None else number * multiplier + 0.0  # Adding 0.0 normalises -0.0.

        low, high = multiply(self.low, factor), multiply(self.high, factor)
        if factor < 0:
            low, high = high, low
        z = multiply(self.z, math.copysign(1, factor))
        return Difference(multiply(self.value, factor), low, high, z, self.p, self.reason)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return Holm's adjusted p-values, in the order of `p_values`."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return list(np.minimum(adjusted, 1.0).tolist())


def run_welch_test(a: Estimate, b: Estimate) -> Difference:
    """Test `a` - `b`, two estimates of one metric from independent samples."""
    return Difference.from_estimate(a.subtract(b))


def _get_untestable_difference(a: ThresholdSweep, b: ThresholdSweep) -> Difference | None:
    """Return the AUC difference with the reason why it cannot be tested, or None if it can be."""
    try:
        value = ranking.roc_auc(a) - ranking.roc_auc(b)
    except UndefinedMetricError as error:
        return Difference(reason=error.reason)
    if ranking.has_variance(a) and ranking.has_variance(b):
        return None
    return Difference(value, reason=LazyString("A class has fewer than two rows."))


def _build_auc_difference(estimate: Estimate) -> Difference:
    """Test an AUC difference, treating a variance or a value within rounding error as zero."""
    if estimate.variance < ranking.VARIANCE_TOLERANCE:
        is_rounding = abs(estimate.value) <= 1e-15
        estimate = Estimate(0.0 if is_rounding else estimate.value, 0.0)
    return Difference.from_estimate(estimate).clip_interval(1.0)


@dataclass(frozen=True)
class ScoredRows:
    """A sweep with its unsorted rows, which a paired test needs to match rows across models."""

    sweep: ThresholdSweep
    truth: BoolArray
    scores: FloatArray

    def _split_keys(self) -> tuple[FloatArray, FloatArray]:
        return split_by_mask(self.scores, self.truth, negate=not self.sweep.low_is_positive)

    def get_sorted_row_indices(self) -> list[Array]:
        """Return the row index of each sorted key, for the positives and for the negatives."""
        class_indices = np.flatnonzero(self.truth), np.flatnonzero(~self.truth)
        return [indices[sort_indices(keys)] for indices, keys in zip(class_indices, self._split_keys(), strict=True)]

    @cached_property
    def placements(self) -> list[FloatArray]:
        """DeLong's placement value of each positive and of each negative, in the original row order."""
        columns = self._split_keys()
        orders = map_items(sort_indices, columns, len(self.truth))

        def fill_block(block: slice) -> None:
            run_values = influence.compute_placements(self.sweep, block)
            for column, order, (values, bounds) in zip(columns, orders, run_values, strict=True):
                # The keys are no longer needed, so their array is reused for the result.
                column[order[bounds[0] : bounds[-1]]] = np.repeat(values, np.diff(bounds))

        map_blocks(fill_block, self.sweep.step_count)
        return list(columns)


def run_delong_test(a: ScoredRows, b: ScoredRows, weights: Weights) -> Difference:
    """Test the difference of two AUCs on the same rows by DeLong's method, or Obuchowski's for clusters."""
    if untestable := _get_untestable_difference(a.sweep, b.sweep):
        return untestable
    value = ranking.roc_auc(a.sweep) - ranking.roc_auc(b.sweep)
    placements_a, placements_b = map_items(lambda item: item.placements, (a, b), len(a.truth))
    class_weights = weights.split_by_mask(a.truth)

    def build_deviations(class_index: int, scale: float) -> RowTerms:
        return RowTerms(
            lambda item: (placements_a[class_index][item] - placements_b[class_index][item] - value) / scale,
            len(placements_a[class_index]),
            class_weights[class_index],
        )

    partitions = list(enumerate(a.sweep.partitions))
    if weights.cluster is not None:
        return _build_auc_difference(
            estimate_by_linearization(
                value, [build_deviations(class_index, partition.weight_sum) for class_index, partition in partitions]
            )
        )
    variance = sum(
        ranking.compute_class_variance(partition, build_deviations(class_index, 1.0).sum_squares())
        for class_index, partition in partitions
    )
    return _build_auc_difference(Estimate(value, variance))
