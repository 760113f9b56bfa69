"""Metrics of forecasts: the error against the naive forecast, the bias in percent, and the pinball loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.base.arrays import UNWEIGHTED, Array, FloatArray, Weights
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Interval
from core.stats.metrics.definition import (
    NO_ROWS,
    Direction,
    Metric,
    MetricFamily,
    UndefinedMetricError,
    divide_or_raise,
)
from core.stats.metrics.regression import RegressionErrors
from core.stats.variance import estimate_newey_west_mean, ignore_overflow

_MIN_DATES_FOR_INTERVAL = 20


@dataclass(frozen=True)
class NaiveComparison:
    """The errors of a model and of the naive forecast on the rows that have both, and those rows' dates from 0."""

    model: RegressionErrors
    naive: RegressionErrors
    date_codes: Array

    @property
    def date_count(self) -> int:
        return int(self.date_codes.max()) + 1

    def compute_relative_mae(self) -> float:
        reason = LazyString("The naive forecast has no error.")
        return divide_or_raise(self.model.compute_mean("absolute"), self.naive.compute_mean("absolute"), reason)

    @ignore_overflow
    def compute_interval(self) -> Interval | None:
        """Return the interval of the relative MAE, from the Newey–West variance of its linearization by date."""
        if self.date_count < _MIN_DATES_FOR_INTERVAL:
            return None
        ratio = self.compute_relative_mae()
        model_sums, naive_sums = (
            errors.build_terms("absolute").sum_by_code(self.date_codes, self.date_count)
            for errors in (self.model, self.naive)
        )
        residual_sums = (model_sums - ratio * naive_sums) / self.naive.compute_mean("absolute")
        weight_sums = np.bincount(self.date_codes, self.model.weights.row_weights) * 1.0
        return replace(estimate_newey_west_mean(residual_sums, weight_sums), value=ratio).log_interval


@dataclass(frozen=True)
class ForecastErrors:
    """`errors` with each row's naive forecast and date code, or with the reason why there is no naive forecast."""

    errors: RegressionErrors
    naive: tuple[FloatArray, Array] | LazyString

    @cached_property
    def comparison(self) -> NaiveComparison:
        """Raise UndefinedMetricError if no row has a naive forecast."""
        if not isinstance(self.naive, tuple):
            raise UndefinedMetricError(self.naive)
        if not len(self.errors.actual):
            raise UndefinedMetricError(NO_ROWS)
        naive_values, date_codes = self.naive
        row_mask = ~np.isnan(naive_values)
        if not row_mask.any():
            raise UndefinedMetricError(LazyString("No row has an earlier actual value in its series."))
        actual, weights = self.errors.actual[row_mask], self.errors.weights[row_mask]
        date_ranks = (np.bincount(date_codes[row_mask]) > 0).cumsum() - 1
        return NaiveComparison(
            RegressionErrors(actual, self.errors.predicted[row_mask], weights),
            RegressionErrors(actual, naive_values[row_mask], weights),
            date_ranks[date_codes[row_mask]],
        )


def _compute_percent_bias_interval(forecast: ForecastErrors) -> Interval | None:
    interval, mean_size = forecast.errors.estimate_term_mean("error").interval, forecast.errors.compute_mean("size")
    return interval and (interval[0] / mean_size, interval[1] / mean_size)


FORECAST = MetricFamily[ForecastErrors](
    LazyString("Forecast"),
    (
        Metric(
            "relative_mae",
            LazyString("Relative MAE"),
            LazyString("The MAE against that of the naive forecast. Below 1, the model is the better of the two."),
            LazyString("MAE ÷ MAE of the actual value one season, and at least one lead time, earlier in the series"),
            lambda forecast: forecast.comparison.compute_relative_mae(),
            lambda forecast: forecast.comparison.compute_interval(),
            direction=Direction.LOWER_IS_BETTER,
            bounds=(0.0, math.inf),
            is_prominent=True,
        ),
        Metric(
            "percent_bias",
            LazyString("Percent bias"),
            LazyString("Above 0, the forecasts add up to more than the actual values."),
            LazyString("Σ (predicted − actual) ÷ Σ |actual|"),
            lambda forecast: forecast.errors.estimate_relative_total("error").value,
            _compute_percent_bias_interval,
            NumberFormat.PERCENT,
            Direction.NEUTRAL,
            bounds=(-math.inf, math.inf),
            is_prominent=True,
        ),
    ),
)


@dataclass(frozen=True)
class QuantileResult:
    level: float
    pinball_loss: float
    share_below: float  # Of the actual values, at or below the quantile.


@dataclass(frozen=True)
class QuantileForecasts:
    """Actual values, and the predicted values of each quantile level. A missing prediction is NaN."""

    actual: FloatArray
    quantiles: Sequence[tuple[float, FloatArray]]
    weights: Weights = UNWEIGHTED

    @ignore_overflow
    def _evaluate_quantile(self, level: float, predicted: FloatArray) -> QuantileResult | None:
        row_mask = ~np.isnan(predicted)
        shortfalls = self.actual[row_mask] - predicted[row_mask]
        weights = self.weights[row_mask].to_array(len(shortfalls))
        if not weights.sum():
            return None
        pinball_loss = np.average(np.maximum(level * shortfalls, (level - 1) * shortfalls), weights=weights)
        return QuantileResult(level, float(pinball_loss), float(np.average(shortfalls <= 0, weights=weights)))

    @cached_property
    def results(self) -> list[QuantileResult]:
        """One result for each level that has predictions."""
        return list(filter(None, (self._evaluate_quantile(*quantile) for quantile in self.quantiles)))

    def compute_mean_pinball_loss(self) -> float:
        reason = LazyString("No prediction has limits.") if len(self.actual) else NO_ROWS
        return divide_or_raise(sum(result.pinball_loss for result in self.results), len(self.results), reason)


QUANTILES = MetricFamily[QuantileForecasts](
    LazyString("Quantiles"),
    (
        Metric(
            "pinball_loss",
            LazyString("Pinball loss"),
            LazyString("The error of predicted quantiles, averaged over their levels. The true quantiles minimize it."),
            LazyString("mean of max(q × (actual − quantile), (q − 1) × (actual − quantile)), for each level q"),
            QuantileForecasts.compute_mean_pinball_loss,
            number_format=NumberFormat.MEASURE,
            direction=Direction.LOWER_IS_BETTER,
            bounds=(0.0, math.inf),
            is_prominent=True,
        ),
    ),
)
