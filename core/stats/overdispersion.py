"""The variance of shocks that all rows of a period share, estimated from the overdispersion of period estimates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.base.arrays import FloatArray
from core.stats.intervals import Estimate, compute_chi_squared_p

# With fewer periods, a shock cannot be distinguished from a fault.
MIN_PERIODS = 6
_MAX_SYSTEMATIC_TERMS, _TERM_ALPHA, _MAX_DEGREES_FACTOR = 3, 0.03, 3
_SIGNIFICANCE_LEVEL = 0.001


@dataclass(frozen=True)
class ShockVariance:
    """The variance of a period's true value around its mean. `p_value` tests that it is 0."""

    variance: float = 0.0
    degrees_of_freedom: float = math.inf
    p_value: float = 1.0

    @property
    def is_significant(self) -> bool:
        return self.p_value < _SIGNIFICANCE_LEVEL

    def add_to(self, estimate: Estimate, concentration: float = 1.0) -> Estimate:
        """Return `estimate` with the shocks' variance added.

        `concentration` is the sum of the squared weights that `estimate` gives to the periods: 1/n for a mean of n.
        """
        if not self.variance * concentration:
            return estimate
        widened = replace(estimate, variance=estimate.variance + self.variance * concentration)
        return self.limit_degrees_of_freedom(widened, concentration)

    def limit_degrees_of_freedom(self, estimate: Estimate, concentration: float) -> Estimate:
        """Return `estimate`, whose variance includes the shocks', with the degrees of freedom that those leave.

        They are the periods' once the shocks are half of the variance. Satterthwaite's would be more, and too many,
        because a share that is underestimated by chance would both shrink the variance and raise them.
        """
        if not self.variance:
            return estimate
        shock_share = min(2 * self.variance * concentration / estimate.variance, 1.0)
        limit = self.degrees_of_freedom / max(shock_share * shock_share, 1e-12)
        return replace(estimate, degrees_of_freedom=min(estimate.degrees_of_freedom, limit))


def compute_concentration(weights: Sequence[float] | FloatArray) -> float:
    """Return the sum of the squared shares of `weights`: 1/n for n equal ones."""
    return float(np.square(np.divide(weights, np.sum(weights))).sum())


def _estimate_from_residuals(
    residuals: FloatArray, variances: FloatArray, weights: FloatArray, degrees_of_freedom: int
) -> ShockVariance:
    """Return the moment estimate: the weighted mean square of `residuals` less that of the sampling `variances`."""
    mean_square = np.average(residuals**2, weights=weights) * len(residuals) / degrees_of_freedom
    sampling_variance = np.average(variances, weights=weights)
    return ShockVariance(
        max(float(mean_square - sampling_variance), 0.0),
        degrees_of_freedom,
        compute_chi_squared_p(float(mean_square / sampling_variance) * degrees_of_freedom, degrees_of_freedom),
    )


@dataclass(frozen=True)
class _Fit:
    """A weighted least squares fit of the periods' values on `terms`, with the shocks that remain."""

    terms: list[FloatArray]
    residuals: FloatArray
    weights: FloatArray
    shocks: ShockVariance


def _fit_terms(values: FloatArray, variances: FloatArray, terms: list[FloatArray]) -> _Fit:
    design, shocks = np.column_stack(terms), ShockVariance()
    for _ in range(3):  # The weights depend on the result.
        weights = 1 / (variances + shocks.variance)
        weights /= weights.sum()
        roots = np.sqrt(weights)
        residuals = values - design @ np.linalg.lstsq(design * roots[:, None], values * roots)[0]
        shocks = _estimate_from_residuals(residuals, variances, weights, len(values) - len(terms))
    return _Fit(terms, residuals, weights, shocks)


def _list_candidate_terms(fit: _Fit) -> list[tuple[FloatArray, int]]:
    """Return a trend, and the step and the run of periods that best fit the residuals, each with its search's size."""
    period_count, weights = len(fit.residuals), fit.weights
    positions = np.arange(period_count)
    starts, stops = np.triu_indices(period_count, 1)  # A run that ends with the last period is a complement.
    residual_sums, weight_sums = (np.cumsum(np.pad(terms, (1, 0))) for terms in (weights * fit.residuals, weights))
    run_weights = weight_sums[stops] - weight_sums[starts]
    gains = (residual_sums[stops] - residual_sums[starts]) ** 2 / np.maximum(run_weights * (1 - run_weights), 1e-12)
    step, run = gains[starts == 0].argmax(), gains.argmax()
    return [
        (positions * 1.0, period_count),
        ((positions < stops[step]) * 1.0, period_count),
        (((positions >= starts[run]) & (positions < stops[run])) * 1.0, len(starts)),
    ]


def _compute_term_p(previous: _Fit, fit: _Fit, variances: FloatArray) -> float:
    """Return the p-value of the term that `fit` adds to `previous`, against the variation that remains."""
    gain = max(float(fit.weights @ (previous.residuals**2 - fit.residuals**2)), 0.0) * len(variances)
    effect = fit.shocks.add_to(Estimate(math.sqrt(gain), float(fit.weights @ variances)))
    # A few periods often agree by chance, so Student's t applies even if no shocks remain.
    limit = _MAX_DEGREES_FACTOR * fit.shocks.degrees_of_freedom
    return replace(effect, degrees_of_freedom=min(effect.degrees_of_freedom, limit)).p


def estimate_shock_variance(values: FloatArray, variances: FloatArray) -> ShockVariance:
    """Return the variance of the periods' `values` in excess of their sampling `variances`.

    A fault must not hide itself by inflating the result. So a trend, a step or a run of periods is removed
    first, if it is significant against the variation that remains, after Bonferroni's correction for the search.
    """
    is_usable = np.isfinite(values) & np.isfinite(variances) & (variances > 0)
    values, variances = values[is_usable], variances[is_usable]
    period_count = len(values)
    if period_count < MIN_PERIODS:
        return ShockVariance()
    fit = _fit_terms(values, variances, [np.ones(period_count)])
    shocks, unconfirmed_search_size = fit.shocks, 1
    while fit.shocks.variance and len(fit.terms) <= min(_MAX_SYSTEMATIC_TERMS, period_count // 4):
        candidates = []
        for term, search_size in _list_candidate_terms(fit):
            candidate = _fit_terms(values, variances, [*fit.terms, term])
            candidates.append((_compute_term_p(fit, candidate, variances) * search_size, search_size, candidate))
        p_value, search_size, fit = min(candidates, key=lambda candidate: candidate[0])
        # Faults mask each other, so a term may confirm those before it, with their searches added to its correction.
        if p_value * unconfirmed_search_size < _TERM_ALPHA:
            shocks, unconfirmed_search_size = fit.shocks, 1
        else:
            unconfirmed_search_size *= search_size
    return shocks
