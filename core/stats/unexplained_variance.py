"""The share of the variance that predicted amounts leave unexplained, with its own variance."""

from core.stats.intervals import Estimate
from core.stats.metrics.regression import RegressionErrors
from core.stats.paired import TimeIndex, estimate_time_series_mean
from core.stats.variance import RowTerms, estimate_mean


def estimate_unexplained_share(errors: RegressionErrors, time_index: TimeIndex | None) -> Estimate:
    """Return 1 − R² with its variance by the delta method. Raise `UndefinedMetricError` if R² is undefined."""
    share, mean_actual = 1 - errors.compute_r2(), errors.compute_mean("actual")
    squared_errors = errors.build_terms("squared")
    deviations = RowTerms(lambda block: (errors.actual[block] - mean_actual) ** 2, len(errors.actual), errors.weights)
    total_variance = deviations.sum_weighted() / errors.weight_sum
    influences = RowTerms(
        lambda block: (squared_errors.get_block(block) - share * deviations.get_block(block)) / total_variance,
        len(errors.actual),
        errors.weights,
    )
    estimate = estimate_mean([influences])
    if time_index and (serial := estimate_time_series_mean(influences, time_index)).variance > estimate.variance:
        estimate = serial
    return Estimate(share, estimate.variance, estimate.degrees_of_freedom)
