"""Test whether a slice's errors are biased, or larger, relative to other predictions of similar size."""

import math
from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, compute_dot_product
from core.stats.intervals import Estimate
from core.stats.weak_spots.slice_test import (
    MIN_EFFECT_RATIO,
    STRATUM_COUNT,
    SliceMetric,
    SliceTest,
    SliceTestResult,
    Strata,
    compute_stratum_means,
)

# The smallest bias that matters, as a fraction of the typical absolute error.
_MIN_RELATIVE_BIAS = 0.5
# In typical absolute errors. Without it, a few outliers would make any slice that holds them look weak.
_WINSOR_LIMIT = 4.0
_MIN_CASES = 50
_POOL_ROWS, _MAX_POOLS = 100, 50
# The screen is approximate, so it passes effects of this fraction of the minimum effect size.
_SCREEN_EFFECT_FRACTION = 0.6


@dataclass(frozen=True)
class RegressionRows:
    """Predictions and their errors, with each row's pool of similar predictions."""

    predicted: FloatArray
    errors: FloatArray
    pool_indices: Array
    weights: Weights

    @classmethod
    def from_predictions(cls, actual: FloatArray, predicted: FloatArray, weights: Weights) -> RegressionRows:
        sorted_predictions = np.sort(predicted)
        step_count = int(np.clip(len(predicted) // (2 * _POOL_ROWS), 1, _MAX_POOLS))
        # Use small pools at both ends, where the error size changes fastest.
        tail_sizes = [
            boundaries
            for boundaries in _POOL_ROWS * 2 ** np.arange(20)
            if boundaries < len(predicted) / step_count / 1.5
        ]
        boundaries = np.array(
            [
                *tail_sizes,
                *(np.arange(1, step_count) * len(predicted) // step_count),
                *(-tail_size for tail_size in tail_sizes),
            ],
            np.intp,
        )
        pool_indices = np.unique(sorted_predictions[boundaries]).searchsorted(predicted, "right").astype(np.int16)
        return cls(predicted, predicted - actual, pool_indices, weights)


class RegressionSliceTest(SliceTest):
    def __init__(self, rows: RegressionRows, active_mask: BoolArray) -> None:
        super().__init__(rows.weights, active_mask)
        self._rows, active_indices = rows, np.flatnonzero(active_mask)
        absolute_errors = np.abs(rows.errors)
        self._typical_absolute_error = self._smooth_by_prediction(
            np.minimum(absolute_errors, 3 * _WINSOR_LIMIT * self._smooth_by_prediction(absolute_errors))
        )
        unit = np.where(self._typical_absolute_error > 0, self._typical_absolute_error, np.inf)
        clip_limit = _WINSOR_LIMIT * self._typical_absolute_error
        self._typical_error = self._smooth_by_prediction(np.clip(rows.errors, -3 * clip_limit, 3 * clip_limit))
        scaled_biases = np.clip((rows.errors - self._typical_error) / unit, -_WINSOR_LIMIT, _WINSOR_LIMIT)
        self._scaled_absolute_errors = np.minimum(absolute_errors / unit, _WINSOR_LIMIT)
        mean_scaled_error = max(
            compute_dot_product(self._scaled_absolute_errors, self.row_weights) / self.total_weight, 1e-12
        )
        # Both have mean 0, and are in units of the typical absolute error.
        self._values = {
            SliceMetric.BIAS: scaled_biases - compute_dot_product(scaled_biases, self.row_weights) / self.total_weight,
            SliceMetric.MAE: self._scaled_absolute_errors / mean_scaled_error - 1,
        }
        # The variance of the sum per unit of weight.
        self._variances = {
            measure: max(self.compute_sum_variance(values[active_indices], active_indices) / self.total_weight, 1e-300)
            for measure, values in self._values.items()
        }
        squares = (
            self.total_weight
            if rows.weights.squared_weights is None
            else compute_dot_product(rows.weights.squared_weights, active_mask * 1.0)
        )
        self._min_weight_sum = _MIN_CASES * squares / self.total_weight

    def _stratify(self) -> Strata:
        """Stratify the rows by signed error, in units of the typical absolute error."""
        signed = np.copysign(self._scaled_absolute_errors, self._rows.errors) / _WINSOR_LIMIT
        strata = np.clip((signed + 1) * (STRATUM_COUNT / 2), 0, STRATUM_COUNT - 1).astype(np.uint8)
        return Strata(strata, compute_stratum_means(strata, self.row_weights, list(self._values.values())))

    def _smooth_by_prediction(self, values: FloatArray) -> FloatArray:
        """Return, for each row, the mean of `values` among active rows with a similar prediction."""
        pool_indices, predicted = self._rows.pool_indices, self._rows.predicted
        weight_sums = np.bincount(pool_indices, self.row_weights)
        is_nonempty = weight_sums > 0
        mean_predictions, means = (
            np.bincount(pool_indices, self.row_weights * column)[is_nonempty] / weight_sums[is_nonempty]
            for column in (predicted, values)
        )
        return np.asarray(np.interp(predicted, mean_predictions, means))

    @np.errstate(divide="ignore", invalid="ignore")
    def compute_screen_statistic(self, sums: FloatArray, ignore_effect_size: bool = False) -> FloatArray:
        weight_sum, bias_sum, excess_error_sum = sums
        contrast_weight = weight_sum * (1 - weight_sum / self.total_weight)
        effect_scale = 0.0 if ignore_effect_size else _SCREEN_EFFECT_FRACTION * contrast_weight
        bias_statistic = np.where(
            np.abs(bias_sum) > _MIN_RELATIVE_BIAS * effect_scale, bias_sum**2 / self._variances[SliceMetric.BIAS], 0.0
        )
        mae_statistic = np.where(
            excess_error_sum > (MIN_EFFECT_RATIO - 1) * effect_scale,
            excess_error_sum**2 / self._variances[SliceMetric.MAE],
            0.0,
        )
        is_testable = self.has_testable_size(weight_sum) & (weight_sum >= self._min_weight_sum)
        return np.asarray(np.where(is_testable, np.maximum(bias_statistic, mae_statistic) / contrast_weight, 0.0))

    def _estimate_effect(self, measure: SliceMetric, row_indices: Array, weight_sum: float) -> Estimate:
        """Return the mean of `measure` in `row_indices` minus its mean in the other active rows."""
        values, complement_fraction = self._values[measure][row_indices], 1 - weight_sum / self.total_weight
        mean = compute_dot_product(values, self.row_weights[row_indices]) / weight_sum
        variance = max(self.compute_sum_variance(values - mean, row_indices), self._variances[measure] * weight_sum)
        return Estimate(mean / complement_fraction, variance / weight_sum**2 / complement_fraction)

    def evaluate_slice(self, slice_mask: BoolArray) -> list[SliceTestResult]:
        row_indices, other_indices = (
            np.flatnonzero(slice_mask & self.active_mask),
            np.flatnonzero(~slice_mask & self.active_mask),
        )
        weights = self.row_weights[row_indices]
        weight_sum = float(weights.sum())
        if min(weight_sum, self.total_weight - weight_sum) < self._min_weight_sum / 2:
            return []
        errors, unit = self._rows.errors, self._typical_absolute_error

        def average_in_slice(values: FloatArray) -> float:
            return compute_dot_product(values[row_indices], weights) / weight_sum

        def average_outside_slice(values: FloatArray) -> float:
            """Return the mean of `values` outside the slice, rescaled to the slice's typical absolute error."""
            other_unit_sum = compute_dot_product(unit[other_indices], self.row_weights[other_indices])
            return (
                average_in_slice(unit)
                * compute_dot_product(values[other_indices], self.row_weights[other_indices])
                / other_unit_sum
                if other_unit_sum
                else 0.0
            )

        bias_effect, mae_effect = (
            self._estimate_effect(measure, row_indices, weight_sum) for measure in (SliceMetric.BIAS, SliceMetric.MAE)
        )
        expected_bias = average_in_slice(self._typical_error) + average_outside_slice(errors - self._typical_error)
        # If all other rows are biased, an unbiased slice is not a weak spot.
        is_biased = abs(bias_effect.value) >= _MIN_RELATIVE_BIAS and abs(average_in_slice(errors)) > abs(expected_bias)
        mae, expected_mae = average_in_slice(np.abs(errors)), average_outside_slice(np.abs(errors))
        has_large_errors = mae_effect.value > 0 and mae >= MIN_EFFECT_RATIO * expected_mae
        return [
            SliceTestResult(
                SliceMetric.BIAS,
                bias_effect.value**2 / bias_effect.variance,
                is_biased,
                average_in_slice(errors),
                expected_bias,
                bias_effect,
            ),
            SliceTestResult(
                SliceMetric.MAE,
                mae_effect.value**2 / mae_effect.variance,
                has_large_errors,
                mae,
                expected_mae,
                mae_effect,
            ),
        ]

    def compute_detectable_effects(self, fraction: float, z: float) -> dict[SliceMetric, float]:
        if fraction * self.total_weight < self._min_weight_sum:
            return {}
        standard_error = math.sqrt(self._variances[SliceMetric.MAE] / (fraction * (1 - fraction) * self.total_weight))
        return {SliceMetric.MAE: max(1 + z * standard_error, MIN_EFFECT_RATIO)}
