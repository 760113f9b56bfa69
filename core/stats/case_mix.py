"""Expected metrics of an unchanged model on a different case mix, to separate mix from degradation."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.base.arrays import FloatArray
from core.stats.intervals import Estimate
from core.stats.metrics import threshold
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.metrics.regression import RegressionErrors

# With a larger standard error, the data is too uninformative about how errors scale.
_MAX_EXPONENT_STANDARD_ERROR = 0.25


def compute_binned_auc(positives: FloatArray, negatives: FloatArray) -> float:
    """Return the AUC from class weights per band, most positive band first. NaN unless both classes occur.

    Rows within a band count as ties.
    """
    pair_weight = float(positives.sum() * negatives.sum())
    if not pair_weight > 0:
        return math.nan
    return float(negatives @ (positives.cumsum() - positives / 2)) / pair_weight


def compute_expected_auc(weight_sums: FloatArray, event_rates: FloatArray) -> float:
    """Return the AUC that bands with `weight_sums`, most positive first, would have at `event_rates`.

    Bands whose rate is NaN are skipped. The result is NaN if no pair remains or the lengths differ.
    """
    if len(weight_sums) != len(event_rates):
        return math.nan
    is_known = ~np.isnan(event_rates)
    return compute_binned_auc((weight_sums * event_rates)[is_known], (weight_sums * (1 - event_rates))[is_known])


def compute_expected_accuracy(matrix: ConfusionMatrix, reference_matrix: ConfusionMatrix) -> float:
    """Return the accuracy for the class mix of `matrix`, if each class had its recall in `reference_matrix`."""
    counts = matrix.get_per_class_counts(1.0)
    recalls = np.nan_to_num(threshold.recall.compute_array(reference_matrix.get_per_class_counts(1.0)), nan=1.0)
    return float(np.average(recalls, weights=counts.tp + counts.fn))


def _compute_slope_sums(errors: RegressionErrors) -> tuple[float, float]:
    """Return the numerator and denominator of one segment's slope, both weighted by its precision."""
    if not len(errors.actual):
        return 0.0, 0.0
    mae, mean_magnitude = errors.estimate_term_mean("absolute"), errors.compute_mean("predicted_size")
    if not (mae.has_variance and 0 < mean_magnitude < math.inf):
        return 0.0, 0.0

    def compute_deviations(block: slice) -> FloatArray:
        return np.abs(errors.predicted[block]) / mean_magnitude - 1

    absolute_errors = errors.build_terms("absolute")
    cross_product = replace(
        absolute_errors, get_block=lambda block: compute_deviations(block) * absolute_errors.get_block(block)
    ).sum_weighted()
    squared_deviations = replace(absolute_errors, get_block=lambda block: compute_deviations(block) ** 2).sum_weighted()
    precision = mae.value / mae.variance * mae.value / errors.weight_sum
    return precision * cross_product / mae.value, precision * squared_deviations


def estimate_error_exponent(segments: Sequence[RegressionErrors]) -> Estimate:
    """Estimate the power of the prediction with which errors scale: 0 is constant, 1 is proportional.

    Each segment gives the least-squares slope of |error| on |prediction|, both relative to their means. If the pooled
    slope is too imprecise the result is 0, which is the most lenient for a segment with small values.
    """
    sums = [_compute_slope_sums(errors) for errors in segments]
    numerator, denominator = sum(pair[0] for pair in sums), sum(pair[1] for pair in sums)
    if not (denominator > _MAX_EXPONENT_STANDARD_ERROR**-2 and math.isfinite(numerator + denominator)):
        return Estimate(0.0, 0.0)
    return Estimate(min(max(numerator / denominator, 0.0), 1.0), 1 / denominator)
