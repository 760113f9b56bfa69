"""Means and variances of per-row values under weights, counts and clusters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.base.arrays import Array, FloatArray, Weights, compute_dot_product, compute_weighted_sum, sum_weights
from core.base.concurrency import map_blocks
from core.stats.intervals import Estimate, Interval, compute_wilson_interval

# With more independent units, heavy tails barely affect an interval, and the correction is not worth a pass.
_MAX_UNITS_FOR_TAIL_CORRECTION = 100_000
# Andrews's constant for Bartlett's kernel, and the usual cap on the autocorrelation that sets the bandwidth.
_BARTLETT_CONSTANT, _MAX_RHO = 1.1447, 0.97
# An overflowing sum is reported as an undefined metric, so numpy's warning is redundant.
ignore_overflow = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True)
class RowTerms:
    """One value for each of `row_count` rows, computed lazily by `get_block`."""

    get_block: Callable[[slice], FloatArray]
    row_count: int
    weights: Weights

    @classmethod
    def from_values(cls, values: FloatArray, weights: Weights) -> RowTerms:
        return cls(values.__getitem__, len(values), weights)

    def subtract(self, offset: float) -> RowTerms:
        return RowTerms(lambda block: self.get_block(block) - offset, self.row_count, self.weights)

    def sum_weighted(self) -> float:
        """Return Σ weight × value over the cases."""

        @ignore_overflow
        def sum_block(block: slice) -> float:
            return compute_weighted_sum(self.get_block(block), self.weights[block].row_weights)

        return sum(map_blocks(sum_block, self.row_count))

    def sum_squares(self) -> float:
        """Return Σ (weight × value)² over the cases."""

        @ignore_overflow
        def sum_block(block: slice) -> float:
            return compute_weighted_sum(self.get_block(block) ** 2, self.weights[block].squared_weights)

        return sum(map_blocks(sum_block, self.row_count))

    def sum_by_code(self, codes: Array, code_count: int) -> FloatArray:
        """Return the weighted sum of the values for each code from 0 to `code_count` - 1."""
        values = np.concatenate(map_blocks(ignore_overflow(self.get_block), self.row_count))
        row_weights = self.weights.row_weights
        return np.asarray(
            np.bincount(codes, values if row_weights is None else values * row_weights, code_count), float
        )


def _is_clustered(term_sets: Sequence[RowTerms]) -> bool:
    return term_sets[0].weights.cluster is not None


def _sum_by_cluster(term_sets: Sequence[RowTerms]) -> FloatArray:
    """Return the weighted sum of each non-empty cluster."""
    codes = [terms.weights.cluster for terms in term_sets if terms.weights.cluster is not None]
    cluster_count = 1 + max(int(column.max(initial=0)) for column in codes)
    if sum(map(len, codes)) < cluster_count // 16:
        # Re-code the clusters, so that a small subset does not allocate an entry for every cluster in the file.
        present_codes = np.unique(np.concatenate(codes))
        codes, cluster_count = [present_codes.searchsorted(column) for column in codes], len(present_codes)
    totals, is_present = np.zeros(cluster_count), np.zeros(cluster_count, bool)
    for terms, column in zip(term_sets, codes, strict=True):
        totals += terms.sum_by_code(column, cluster_count)
        is_present[column] = True
    return totals[is_present]


@ignore_overflow
def sum_unit_squares(term_sets: Sequence[RowTerms]) -> tuple[float, float]:
    """Return Σ (weight × value)² over the independent units (clusters, else cases), and the unit count."""
    if _is_clustered(term_sets):
        totals = _sum_by_cluster(term_sets)
        return compute_dot_product(totals, totals), len(totals)
    return sum(terms.sum_squares() for terms in term_sets), sum(
        terms.weights.count_cases(terms.row_count) for terms in term_sets
    )


def estimate_by_linearization(value: float, influences: Sequence[RowTerms], scale: float = 1.0) -> Estimate:
    """Return `value` with its sample variance, given that its error is about Σ weight × influence ÷ `scale`."""
    squares, unit_count = sum_unit_squares(influences)
    if unit_count < 2:
        return Estimate(value)
    return Estimate(value, unit_count / (unit_count - 1) * squares / scale / scale, unit_count - 1)


@ignore_overflow
def estimate_mean(term_sets: Sequence[RowTerms]) -> Estimate:
    """Return the weighted mean of `term_sets` with its variance, in one pass unless they are clustered.

    The total weight must be positive.
    """

    def sum_moments(terms: RowTerms) -> FloatArray:
        @ignore_overflow
        def sum_block(block: slice) -> list[float]:
            # Σ weight × value, then the first, second and zeroth moments under the squared weights.
            values, weights = terms.get_block(block), terms.weights[block]
            weighted_values = values if weights.squared_weights is None else values * weights.squared_weights
            weighted_total = compute_weighted_sum(values, weights.row_weights)
            first_moment = weighted_total if weights.weight is None else float(weighted_values.sum())
            return [
                weighted_total,
                first_moment,
                compute_dot_product(weighted_values, values),
                sum_weights(weights.squared_weights, len(values)),
            ]

        return np.asarray(np.sum(map_blocks(sum_block, terms.row_count), axis=0))

    weighted_total, first, second, zeroth = np.sum([sum_moments(terms) for terms in term_sets], axis=0).tolist()
    weight_sum = sum(sum_weights(terms.weights.row_weights, terms.row_count) for terms in term_sets)
    case_count = sum(terms.weights.count_cases(terms.row_count) for terms in term_sets)
    value = weighted_total / weight_sum
    squared_deviations = second - 2 * value * first + value * value * zeroth
    # Nearly constant terms lose their variance to cancellation, so they take a second pass.
    if _is_clustered(term_sets) or case_count < 2 or not squared_deviations > 1e-4 * second:
        return estimate_by_linearization(value, [terms.subtract(value) for terms in term_sets], weight_sum)
    return Estimate(value, case_count / (case_count - 1) * squared_deviations / weight_sum / weight_sum, case_count - 1)


def adjust_for_heavy_tails(estimate: Estimate, terms: RowTerms) -> Estimate:
    """Return `estimate`, the mean of `terms`, with Satterthwaite's degrees of freedom.

    Those are few if a few terms dominate the variance.
    """
    if not estimate.has_variance or estimate.degrees_of_freedom > _MAX_UNITS_FOR_TAIL_CORRECTION:
        return estimate
    deviations, weights = terms.subtract(estimate.value), terms.weights
    if _is_clustered([terms]):
        contributions, counts = _sum_by_cluster([deviations]), None
    else:
        contributions, counts = deviations.get_block(slice(0, terms.row_count)), weights.count
        if weights.weight is not None:
            contributions = contributions * weights.weight
    squares = np.square(contributions / np.abs(contributions).max())
    relative_variance = compute_weighted_sum(squares**2, counts) / compute_weighted_sum(squares, counts) ** 2 - 1 / (
        estimate.degrees_of_freedom + 1
    )
    return replace(estimate, degrees_of_freedom=2 / max(relative_variance, 2 / estimate.degrees_of_freedom))


def use_normal_approximation(estimate: Estimate, weights: Weights) -> Estimate:
    """Return `estimate` with infinite degrees of freedom, as is conventional for binary outcomes.

    Clustered `weights` keep Student's t, because there may be few clusters.
    """
    return Estimate(estimate.value, estimate.variance) if weights.cluster is None else estimate


def compute_kish_size(weights: Weights, row_count: int) -> float:
    """Return Kish's effective sample size, treating the rows of a cluster as perfectly correlated."""
    if weights.is_iid:
        return weights.count_cases(row_count)
    ones = RowTerms(lambda block: np.ones(block.stop - block.start), row_count, weights)
    return ones.sum_weighted() ** 2 / sum_unit_squares([ones])[0]


def compute_proportion_interval(estimate: Estimate, weights: Weights, row_count: int) -> Interval:
    """Return Wilson's interval for `estimate`, the mean of a per-row value that is 0 or 1."""
    proportion = min(max(estimate.value, 0.0), 1.0)
    if not weights.is_iid and estimate.has_variance and 1e-12 < proportion < 1 - 1e-12:
        return compute_wilson_interval(
            proportion, min(proportion * (1 - proportion) / estimate.variance, weights.count_cases(row_count))
        )
    return compute_wilson_interval(proportion, compute_kish_size(weights, row_count))


def compute_design_effect(residuals: Sequence[RowTerms]) -> float:
    """Return the variance of the total of `residuals`, relative to treating their weights as case counts."""
    if residuals[0].weights.is_iid:
        return 1.0

    def sum_squares(convert_weights: Callable[[Weights], Weights]) -> float:
        return sum_unit_squares(
            [RowTerms(terms.get_block, terms.row_count, convert_weights(terms.weights)) for terms in residuals]
        )[0]

    unweighted_variance = sum_squares(lambda weights: Weights(count=weights.row_weights))
    variance = sum_squares(lambda weights: Weights(weights.weight, weights.count))
    if _is_clustered(residuals):
        variance = max(variance, sum_unit_squares(residuals)[0])
    return variance / unweighted_variance if variance > 0 and unweighted_variance > 0 else 1.0


@ignore_overflow
def estimate_newey_west_mean(totals: FloatArray, weight_sums: FloatArray) -> Estimate:
    """Return a time series' mean with the Newey–West variance, given each date's total and weight sum.

    The bandwidth is Andrews's for a first-order autoregression, and the degrees of freedom shrink with it.
    """
    date_count, weight_sum = len(totals), float(weight_sums.sum())
    value = float(totals.sum()) / weight_sum
    deviations = totals - value * weight_sums
    squared_deviations = compute_dot_product(deviations, deviations)
    if date_count < 3 or not 0 < squared_deviations < math.inf:
        return Estimate(value)
    autocorrelation = compute_dot_product(deviations[1:], deviations[:-1]) / squared_deviations
    rho = min(abs(autocorrelation), _MAX_RHO)
    bandwidth = min(
        math.ceil(_BARTLETT_CONSTANT * (4 * rho**2 / (1 - rho**2) ** 2 * date_count) ** (1 / 3)) + 1, date_count // 2
    )
    # Bartlett's weighted autocovariances add up to the mean square of the sums in a sliding window.
    cumulative = np.cumsum(np.pad(deviations, bandwidth))
    windows = cumulative[bandwidth:] - cumulative[:-bandwidth]
    bandwidth_fraction = bandwidth / date_count
    variance = (
        compute_dot_product(windows, windows)
        / bandwidth
        / (1 - bandwidth_fraction + bandwidth_fraction**2 / 3)
        / weight_sum
        / weight_sum
    )
    # A short series underestimates its autocorrelation (Kendall's bias), and has few effective dates.
    corrected_rho = min((autocorrelation * date_count + 1) / max(date_count - 3, 1), 0.99)
    effective_date_count = date_count * (1 - corrected_rho) / (1 + corrected_rho) if corrected_rho > 0 else date_count
    return Estimate(value, variance, max(min(1.5 / bandwidth_fraction, effective_date_count - 1), 1.0))
