"""Metrics of predicted values. Error is predicted minus actual."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from core.base.arrays import UNWEIGHTED, FloatArray, Weights, sum_weights
from core.base.concurrency import cache_on_instance
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Estimate, Interval
from core.stats.metrics.definition import (
    NO_ROWS,
    Direction,
    Metric,
    MetricFamily,
    UndefinedMetricError,
    divide_or_raise,
)
from core.stats.metrics.spearman import compute_spearman
from core.stats.sweep import SortedScores
from core.stats.variance import (
    RowTerms,
    adjust_for_heavy_tails,
    compute_proportion_interval,
    estimate_by_linearization,
    estimate_mean,
    ignore_overflow,
)

_ALL_ZERO = LazyString("Every actual value is zero.")
_TOO_SMALL = LazyString("The values are too small to compute with.")
ErrorTerm = Literal["error", "absolute", "squared", "relative", "actual", "size", "predicted_size"]
_TERM_FUNCTIONS: dict[ErrorTerm, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "error": lambda actual, predicted: predicted - actual,
    "absolute": lambda actual, predicted: np.abs(predicted - actual),
    "squared": lambda actual, predicted: np.square(predicted - actual),
    "relative": lambda actual, predicted: np.abs((predicted - actual) / actual),
    "actual": lambda actual, _predicted: actual,
    "size": lambda actual, _predicted: np.abs(actual),
    "predicted_size": lambda _actual, predicted: np.abs(predicted),
}


@dataclass(frozen=True)
class RegressionErrors:
    """Actual and predicted values, with the prediction interval `limits` if the model provides them."""

    actual: FloatArray
    predicted: FloatArray
    weights: Weights = UNWEIGHTED
    limits: tuple[FloatArray, FloatArray] | None = None

    @property
    def weight_sum(self) -> float:
        return sum_weights(self.weights.row_weights, len(self.actual))

    def build_terms(self, term: ErrorTerm) -> RowTerms:
        """Return the per-row values of `term`, such as the absolute error."""
        return RowTerms(
            lambda block: _TERM_FUNCTIONS[term](self.actual[block], self.predicted[block]),
            len(self.actual),
            self.weights,
        )

    @cached_property
    def _with_nonzero_actual(self) -> RegressionErrors | None:
        """The rows that have a relative error, or None if that is all of them."""
        keep_mask = self.actual != 0
        if keep_mask.all():
            return None
        return RegressionErrors(self.actual[keep_mask], self.predicted[keep_mask], self.weights[keep_mask])

    def select_defined(self, term: ErrorTerm) -> RegressionErrors:
        """Return the rows for which `term` is defined. "relative" excludes actual values of zero."""
        if term == "relative" and self._with_nonzero_actual:
            return self._with_nonzero_actual
        return self

    @property
    def zero_actual_cases(self) -> float:
        """The number of cases whose actual value is zero, which MAPE excludes."""
        nonzero = self.select_defined("relative")
        return self.weights.count_cases(len(self.actual)) - nonzero.weights.count_cases(len(nonzero.actual))

    @cache_on_instance
    def estimate_term_mean(self, term: ErrorTerm) -> Estimate:
        """Return the weighted mean of `term` with its variance."""
        if not len(self.actual):
            raise UndefinedMetricError(NO_ROWS)
        defined = self.select_defined(term)
        if not len(defined.actual):
            raise UndefinedMetricError(_ALL_ZERO)
        estimate = estimate_mean([defined.build_terms(term)])
        if term == "squared" and estimate.value < np.finfo(float).tiny and self.compute_mean("absolute"):
            raise UndefinedMetricError(_TOO_SMALL)
        return estimate

    def compute_mean(self, term: ErrorTerm) -> float:
        """Return the weighted mean of `term`."""
        return self.estimate_term_mean(term).value

    @cache_on_instance
    def estimate_relative_total(self, term: ErrorTerm) -> Estimate:
        """Return Σ `term` ÷ Σ |actual|: WAPE for "absolute", and relative bias for "error"."""
        value = divide_or_raise(self.compute_mean(term), self.compute_mean("size"), _ALL_ZERO)
        numerator, denominator = self.build_terms(term), self.build_terms("size")
        residuals = replace(
            numerator, get_block=lambda block: numerator.get_block(block) - value * denominator.get_block(block)
        )
        return estimate_by_linearization(value, [residuals], self.compute_mean("size") * self.weight_sum)

    @ignore_overflow
    def _compute_errors(self) -> FloatArray:
        return self.predicted - self.actual

    @cached_property
    def sorted_absolute(self) -> SortedScores:
        errors = self._compute_errors()
        return SortedScores.from_unsorted(np.abs(errors, out=errors), self.weights)

    @cached_property
    def sorted_signed(self) -> SortedScores:
        return SortedScores.from_unsorted(self._compute_errors(), self.weights)

    @cached_property
    def rounding_tolerance(self) -> float:
        """The floating-point error of an error value, so that 1.1 - 1.0 counts as within 0.1."""
        if not len(self.actual):
            return 0.0
        return 4 * float(np.spacing(max(-self.actual.min(), self.actual.max())))

    def compute_fraction_within(self, tolerance: Any) -> Any:
        """Return the weighted fraction of absolute errors that are at most `tolerance`, which may be an array."""
        return (
            self.sorted_absolute.get_weight_up_to(tolerance + self.rounding_tolerance) / self.sorted_absolute.weight_sum
        )

    def compute_r2(self) -> float:
        deviations = self.build_terms("actual").subtract(self.compute_mean("actual"))
        if self.actual.min() == self.actual.max():
            raise UndefinedMetricError(LazyString("All actual values are the same."))
        total_sum_of_squares = replace(
            deviations, get_block=lambda block: deviations.get_block(block) ** 2
        ).sum_weighted()
        return 1 - divide_or_raise(self.compute_mean("squared"), total_sum_of_squares / self.weight_sum, _TOO_SMALL)

    @cache_on_instance
    def compute_rank_correlation(self) -> float:
        if not len(self.actual):
            raise UndefinedMetricError(NO_ROWS)
        return compute_spearman(self.actual, self.predicted, self.weights.row_weights)

    @cached_property
    def _with_limits(self) -> RegressionErrors | None:
        """The rows that have both limits, or None if that is all of them."""
        low, high = self.limits or (self.actual, self.actual)
        keep_mask = ~(np.isnan(low) | np.isnan(high))
        if keep_mask.all():
            return None
        return RegressionErrors(
            self.actual[keep_mask],
            self.predicted[keep_mask],
            self.weights[keep_mask],
            (low[keep_mask], high[keep_mask]),
        )

    def build_limit_terms(self, function: Callable[[FloatArray, FloatArray, FloatArray], FloatArray]) -> RowTerms:
        """Return `function(actual, low, high)` for each row that has both prediction limits."""
        with_limits = self._with_limits or self
        if with_limits.limits is None or not len(with_limits.actual):
            raise UndefinedMetricError(LazyString("No prediction has limits.") if len(self.actual) else NO_ROWS)
        low, high = with_limits.limits
        return RowTerms(
            lambda block: function(with_limits.actual[block], low[block], high[block]), len(low), with_limits.weights
        )

    @cache_on_instance
    def estimate_coverage(self) -> Estimate:
        return estimate_mean([self.build_limit_terms(_is_covered)])

    def compute_absolute_quantile(self, quantile: float) -> float:
        """Return the weighted `quantile` of the absolute errors, averaging two rows if it falls between them."""
        absolute_errors = self.sorted_absolute
        if not len(absolute_errors.keys):
            raise UndefinedMetricError(NO_ROWS)
        target_weight = quantile * absolute_errors.weight_sum
        if quantile >= 1:
            lower_index = upper_index = len(absolute_errors.keys) - 1
        elif absolute_errors.weights.row_weights is None:
            lower_index, upper_index = math.ceil(target_weight) - 1, math.floor(target_weight)
        else:
            prefix_sums, tolerance = (
                absolute_errors.get_prefix_weight(slice(1, None)),
                absolute_errors.relative_tolerance * absolute_errors.weight_sum,
            )
            lower_index, upper_index = (
                prefix_sums.searchsorted(target_weight - tolerance),
                prefix_sums.searchsorted(target_weight + tolerance, "right"),
            )
        return float((absolute_errors.keys.take([lower_index, upper_index], mode="clip") / 2).sum())


def _is_covered(actual: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    return np.where((low <= actual) & (actual <= high), 1.0, 0.0)


def _compute_mean_width(errors: RegressionErrors) -> float:
    if errors.limits and any(np.isinf(limit).any() for limit in errors.limits):
        raise UndefinedMetricError(LazyString("Some limits are infinite."))
    return estimate_mean([errors.build_limit_terms(lambda _actual, low, high: np.abs(high - low))]).value


def _compute_coverage_interval(errors: RegressionErrors) -> Interval:
    covered = errors.build_limit_terms(_is_covered)
    return compute_proportion_interval(errors.estimate_coverage(), covered.weights, covered.row_count)


def _compute_rmse_interval(errors: RegressionErrors) -> Interval | None:
    mse_interval = adjust_for_heavy_tails(
        errors.estimate_term_mean("squared"), errors.build_terms("squared")
    ).log_interval
    if mse_interval is None:
        return None
    # The RMSE of a population is never below its MAE.
    mae_lower_limit = (errors.estimate_term_mean("absolute").log_interval or (0.0, 0.0))[0]
    return max(math.sqrt(mse_interval[0]), mae_lower_limit), math.sqrt(mse_interval[1])


def _compute_mse_interval(errors: RegressionErrors) -> Interval | None:
    limits = _compute_rmse_interval(errors)
    if limits is None:
        return None
    return limits[0] * limits[0], limits[1] * limits[1]


_build_loss_metric = partial(
    Metric[RegressionErrors],
    number_format=NumberFormat.MEASURE,
    direction=Direction.LOWER_IS_BETTER,
    bounds=(0.0, math.inf),
    is_prominent=True,
)

REGRESSION = MetricFamily[RegressionErrors](
    LazyString("Errors"),
    (
        _build_loss_metric(
            "rmse",
            LazyString("RMSE"),
            LazyString("Root mean squared error: a typical error, with large ones counting for more."),
            LazyString("√(mean of error²)"),
            lambda errors: math.sqrt(errors.compute_mean("squared")),
            compute_interval=_compute_rmse_interval,
        ),
        _build_loss_metric(
            "mae",
            LazyString("MAE"),
            LazyString("Mean absolute error."),
            LazyString("mean of |error|"),
            lambda errors: errors.compute_mean("absolute"),
            compute_interval=lambda errors: errors.estimate_term_mean("absolute").log_interval,
        ),
        _build_loss_metric(
            "r2",
            LazyString("R²"),
            LazyString("The share of the actual values' variance that the predictions explain."),
            LazyString("1 − Σ error² ÷ Σ (actual − mean actual)²"),
            RegressionErrors.compute_r2,
            number_format=NumberFormat.DECIMAL,
            direction=Direction.HIGHER_IS_BETTER,
            bounds=(-math.inf, 1.0),
        ),
        _build_loss_metric(
            "mape",
            LazyString("MAPE"),
            LazyString("Mean absolute percentage error."),
            LazyString("mean of |error| ÷ |actual|, over rows whose actual is not zero"),
            lambda errors: errors.compute_mean("relative"),
            compute_interval=lambda errors: errors.estimate_term_mean("relative").log_interval,
            number_format=NumberFormat.PERCENT,
        ),
        _build_loss_metric(
            "wape",
            LazyString("WAPE"),
            LazyString("Weighted absolute percentage error. Unlike MAPE, it is not swamped by small actual values."),
            LazyString("Σ |error| ÷ Σ |actual|"),
            lambda errors: errors.estimate_relative_total("absolute").value,
            compute_interval=lambda errors: errors.estimate_relative_total("absolute").log_interval,
            number_format=NumberFormat.PERCENT,
        ),
        _build_loss_metric(
            "bias",
            LazyString("Bias"),
            LazyString("Above 0, predictions are too high on average."),
            LazyString("mean of (predicted − actual)"),
            lambda errors: errors.compute_mean("error"),
            compute_interval=lambda errors: errors.estimate_term_mean("error").interval,
            direction=Direction.NEUTRAL,
            bounds=(-math.inf, math.inf),
        ),
        _build_loss_metric(
            "mse",
            LazyString("MSE"),
            LazyString("Mean squared error."),
            LazyString("mean of error²"),
            lambda errors: errors.compute_mean("squared"),
            compute_interval=_compute_mse_interval,
        ),
        _build_loss_metric(
            "median_ae",
            LazyString("Median absolute error"),
            LazyString("Half of the absolute errors are no larger than this."),
            LazyString("median of |error|"),
            lambda errors: errors.compute_absolute_quantile(0.5),
        ),
        _build_loss_metric(
            "max_error",
            LazyString("Maximum error"),
            LazyString("The worst single row."),
            LazyString("largest |error|"),
            lambda errors: errors.compute_absolute_quantile(1.0),
        ),
        Metric(
            "spearman",
            LazyString("Spearman correlation"),
            LazyString("How well the predictions put the rows in the right order. Guessing gives 0."),
            LazyString("correlation of the ranks of actual and predicted values; tied values share their mean rank"),
            RegressionErrors.compute_rank_correlation,
            bounds=(-1.0, 1.0),
        ),
    ),
)

PREDICTION_INTERVALS = MetricFamily[RegressionErrors](
    LazyString("Prediction intervals"),
    (
        Metric(
            "coverage",
            LazyString("Coverage"),
            LazyString(
                "The share of actual values that lie within the predicted limits. It should be what the limits claim."
            ),
            LazyString("rows with low ≤ actual ≤ high ÷ rows that have both limits"),
            lambda errors: errors.estimate_coverage().value,
            _compute_coverage_interval,
            NumberFormat.PERCENT,
            Direction.NEUTRAL,
            is_prominent=True,
        ),
        _build_loss_metric(
            "interval_width",
            LazyString("Mean width"),
            LazyString("How far apart the predicted limits are. At the same coverage, narrower is better."),
            LazyString("mean of |high − low|"),
            _compute_mean_width,
            is_prominent=False,
        ),
    ),
)
