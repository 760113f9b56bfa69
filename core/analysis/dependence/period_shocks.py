"""Shocks that the rows of a period share, and the variance that they add to a model's relative bias."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from core.analysis.dependence.serial_correlation import get_time_index
from core.analysis.grouping import Grouping
from core.analysis.maturity import select_mature_rows
from core.analysis.subset import Subset
from core.base.arrays import Array, FloatArray, Weights, take
from core.base.formatting import MetricValue
from core.data.dataset import OutputType
from core.stats.intervals import Estimate, Interval, compute_implied_variance
from core.stats.metrics import CALIBRATION, FORECAST, REGRESSION, Metric
from core.stats.overdispersion import MIN_PERIODS, ShockVariance, compute_concentration, estimate_shock_variance
from core.stats.paired import estimate_time_series_mean
from core.stats.variance import ignore_overflow

_PERCENT_BIAS = FORECAST["percent_bias"]
_BIAS, _OBSERVED_EXPECTED = REGRESSION["bias"], CALIBRATION["observed_expected"]
_MIN_PERIOD_CASES = 10  # Fewer amounts give no usable sampling variance.


def compute_deviance_root(ratio: Any) -> Any:
    """Return the signed root of Poisson's unit deviance: about `ratio` − 1 near 1, and less skewed."""
    from scipy.special import kl_div

    return np.sign(ratio - 1) * np.sqrt(2 * np.maximum(kl_div(ratio, 1.0), 0.0))


def _get_period_codes(grouping: Grouping, subset: Subset) -> Array:
    """Return 1 + the period index of each labeled row of `subset`; 0 for a row in no period."""
    return np.asarray(take(grouping.period_split.codes, subset.labeled_rows) + 1)


def _has_enough_periods(grouping: Grouping) -> bool:
    return bool(grouping.roles.date) and len(grouping.period_split.levels) >= MIN_PERIODS


def _compute_weights_within_periods(grouping: Grouping, subset: Subset, model: str) -> Weights:
    """Return the weights of the labeled rows, adjusted for each period's own censoring; 0 in an immature period."""
    if subset.unadjusted is None:
        return subset.weights
    weight = np.zeros(subset.dataset.rows_read)
    for period in grouping.dated_periods:
        period_rows = period.subset.for_model(model)
        weight[period_rows.labeled_rows] = 1.0 if period_rows.weights.weight is None else period_rows.weights.weight
    return replace(subset.weights, weight=take(weight, subset.labeled_rows))


@ignore_overflow
@np.errstate(divide="ignore")
def _estimate_bias_shocks(grouping: Grouping, subset: Subset, model: str) -> ShockVariance:
    codes, predictions = _get_period_codes(grouping, subset), subset.get_predictions(model)
    weights = _compute_weights_within_periods(grouping, subset, model)

    def sum_by_period(values: Array, row_weights: FloatArray | None) -> FloatArray:
        return np.asarray(np.bincount(codes, values if row_weights is None else values * row_weights), float)

    if subset.dataset.output is OutputType.VALUES:
        errors, sizes = predictions - subset.truth, np.abs(subset.truth)
        size_sums = sum_by_period(sizes, weights.row_weights)
        biases = sum_by_period(errors, weights.row_weights) / size_sums
        case_counts = np.bincount(codes, weights.count)
        squares = sum_by_period((errors - take(biases, codes) * sizes) ** 2, weights.squared_weights)
        variances = squares / size_sums**2 * case_counts / (case_counts - 1)
        return estimate_shock_variance(biases[1:], np.where(case_counts >= _MIN_PERIOD_CASES, variances, np.nan)[1:])
    probabilities = subset.dataset.get_model(model).to_probabilities(predictions)
    expected = sum_by_period(probabilities, weights.row_weights)
    ratios = sum_by_period(subset.truth, weights.row_weights) / expected
    # One variance per expected event serves all periods, because a small period's own estimate is too noisy.
    unit_variance = sum_by_period((subset.truth - probabilities) ** 2, weights.squared_weights).sum() / expected.sum()
    return estimate_shock_variance(compute_deviance_root(ratios)[1:], unit_variance / expected[1:])


def get_bias_shocks(grouping: Grouping, model: str) -> ShockVariance:
    """Return the variance between periods of the relative bias of `model`, or of its observed ÷ expected."""
    dataset = grouping.subset_cache.dataset
    if not (
        (dataset.output is OutputType.VALUES or dataset.has_probabilities(model)) and _has_enough_periods(grouping)
    ):
        return ShockVariance()
    subset = select_mature_rows(grouping, model, grouping.overall_group).subset.for_model(model)
    if not subset.labeled_row_count:
        return ShockVariance()
    return subset.get_or_compute(
        ("bias shocks", model, grouping.config.period), lambda: _estimate_bias_shocks(grouping, subset, model)
    )


def compute_period_concentration(grouping: Grouping, subset: Subset) -> float:
    """Return the sum of the periods' squared shares of the labeled rows of `subset`: 1/n for n equal periods."""

    def compute() -> float:
        return compute_concentration(np.bincount(_get_period_codes(grouping, subset), subset.weights.row_weights) * 1.0)

    return subset.get_or_compute(("period concentration", grouping.config.period), compute)


def add_shock_variance(grouping: Grouping, subset: Subset, shocks: ShockVariance, estimate: Estimate) -> Estimate:
    """Return `estimate`, which is computed on `subset`, with the variance of the `shocks` of its periods."""
    if not shocks.variance:
        return estimate
    return shocks.add_to(estimate, compute_period_concentration(grouping, subset))


def _get_significant_shocks(grouping: Grouping, subset: Subset, model: str) -> ShockVariance:
    """Return the shocks that widen an interval. That of a single period describes the period, shock included."""
    shocks = get_bias_shocks(grouping, model)
    if shocks.is_significant and compute_period_concentration(grouping, subset) < 1:
        return shocks
    return ShockVariance()


def _compute_bias_interval(grouping: Grouping, subset: Subset, model: str) -> Interval | None:
    errors, shocks = subset.get_errors(model), _get_significant_shocks(grouping, subset, model)
    mean_size = errors.compute_mean("size")
    shocks = replace(shocks, variance=shocks.variance * mean_size * mean_size)
    estimates = [add_shock_variance(grouping, subset, shocks, errors.estimate_term_mean("error"))]
    if time_index := get_time_index(subset):
        estimates.append(estimate_time_series_mean(errors.build_terms("error"), time_index))
    return max(estimates, key=lambda estimate: estimate.variance).interval


def _compute_ratio_interval(grouping: Grouping, subset: Subset, model: str, ratio: MetricValue) -> Interval | None:
    shocks = _get_significant_shocks(grouping, subset, model)
    if not (shocks.variance and ratio.value and ratio.low and ratio.high):
        return None
    variance = compute_implied_variance(math.log(ratio.low), math.log(ratio.high)) * ratio.value**2
    return add_shock_variance(grouping, subset, shocks, Estimate(ratio.value, variance)).log_interval


def widen_interval(
    grouping: Grouping, subset: Subset, model: str, metric: Metric[Any], metric_value: MetricValue
) -> MetricValue:
    """Return `metric_value` with an interval that allows for dependence in time, if `metric` measures a bias."""
    if not grouping.roles.date or metric_value.low is None:
        return metric_value
    interval = None
    if metric in (_BIAS, _PERCENT_BIAS):
        key = "bias interval", model, grouping.row_filter, grouping.config.period
        interval = subset.get_or_compute(key, lambda: _compute_bias_interval(grouping, subset.for_model(model), model))
        if interval and metric is _PERCENT_BIAS:
            mean_size = subset.get_errors(model).compute_mean("size")
            interval = interval[0] / mean_size, interval[1] / mean_size
    elif metric is _OBSERVED_EXPECTED:
        interval = _compute_ratio_interval(grouping, subset.for_model(model), model, metric_value)
    return replace(metric_value, low=interval[0], high=interval[1]) if interval else metric_value
