"""Tests of whether the outcome relates to the prediction differently in a slice than in the other rows.

A risky slice has a high loss, and one with a narrow score range has a low AUC, but neither is a model defect. So each
row is compared with rows that have a similar prediction.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights
from core.stats.intervals import Estimate
from core.stats.variance import RowTerms, sum_unit_squares

_MIN_SLICE_FRACTION, MAX_SLICE_FRACTION = 0.005, 0.5
MIN_EFFECT_RATIO = 1.25
# The screen treats the rows of a stratum as identical. One extra stratum holds the inactive rows.
STRATUM_COUNT = 64


class SliceMetric(StrEnum):
    AUC = "roc_auc"
    EVENT_RATE = "event_rate"
    ERROR_RATE = "error_rate"
    BIAS = "bias"
    MAE = "mae"


@dataclass(frozen=True)
class SliceTestResult:
    """The test result for one metric in one slice."""

    metric: SliceMetric
    statistic: float  # Distributed as χ²(1) under the null hypothesis.
    is_large: bool
    value: float
    expected: float
    effect: Estimate  # On a scale that is comparable between samples; 0 means as expected.


@dataclass(frozen=True)
class Strata:
    codes: Array
    terms: FloatArray  # Each stratum's contribution to the screen's sums, per unit of weight.


def compute_stratum_means(strata: Array, row_weights: FloatArray, columns: list[FloatArray]) -> FloatArray:
    """Return one row per stratum: 1 for the weight itself, followed by the weighted mean of each of `columns`."""
    weight_sums = np.bincount(strata, row_weights, STRATUM_COUNT + 1)
    sums = np.column_stack(
        [weight_sums, *(np.bincount(strata, row_weights * column, STRATUM_COUNT + 1) for column in columns)]
    )
    return np.asarray(sums / np.where(weight_sums > 0, weight_sums, 1.0)[:, None])


class SliceTest(ABC):
    """Test slices of a set of predictions. Only the rows in `active_mask` are included."""

    def __init__(self, weights: Weights, active_mask: BoolArray) -> None:
        self.weights, self.active_mask = weights, active_mask
        self.row_weights: FloatArray = active_mask * (1.0 if weights.row_weights is None else weights.row_weights)
        self.total_weight = float(self.row_weights.sum())

    @abstractmethod
    def _stratify(self) -> Strata:
        """Assign a stratum to every row. Inactive rows have zero weight."""

    @cached_property
    def strata(self) -> Strata:
        """The strata, computed lazily because only the screen needs them."""
        strata = self._stratify()
        return Strata(np.where(self.active_mask, strata.codes, np.uint8(STRATUM_COUNT)), strata.terms)

    @abstractmethod
    def compute_screen_statistic(self, sums: FloatArray, ignore_effect_size: bool = False) -> FloatArray:
        """Approximate each slice's largest test statistic, from the sums along the first axis of `sums`.

        The result is 0 for a slice too small to test and, unless `ignore_effect_size`, for an effect too small to
        matter.
        """

    @abstractmethod
    def evaluate_slice(self, slice_mask: BoolArray) -> list[SliceTestResult]:
        """Test the rows in `slice_mask` exactly. The result is empty if the slice or its complement is too small."""

    def evaluate_jointly(self, slices: Sequence[tuple[BoolArray, SliceTestResult]]) -> list[SliceTestResult]:
        """Return each (mask, result) of `slices` as a result that allows for the others. By default it is unchanged."""
        return [test_result for _slice_mask, test_result in slices]

    @abstractmethod
    def compute_detectable_effects(self, fraction: float, z: float) -> dict[SliceMetric, float]:
        """Return each metric's smallest effect that reaches `z` in a slice of this `fraction` of the rows.

        Metrics with no detectable effect are omitted.
        """

    def has_testable_size(self, weight_sum: FloatArray) -> BoolArray:
        """Return True where `weight_sum` is between 0.5% and 50% of the total weight."""
        return (weight_sum >= _MIN_SLICE_FRACTION * self.total_weight) & (
            weight_sum <= MAX_SLICE_FRACTION * self.total_weight
        )

    def compute_sum_variance(self, values: FloatArray, row_indices: Array) -> float:
        """Return the variance of Σ weight × value over the active `row_indices`, for `values` with expectation 0."""
        return sum_unit_squares([RowTerms.from_values(values, self.weights[row_indices])])[0]
