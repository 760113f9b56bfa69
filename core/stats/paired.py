"""Paired tests of two models' decisions or losses on the same rows."""

import math
from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, compute_weighted_sum, sum_weights
from core.base.concurrency import map_blocks
from core.stats.bands import Edges
from core.stats.crosstab import cross_tabulate
from core.stats.differences import Difference, ScoredRows
from core.stats.intervals import ALPHA, Z_CRITICAL, Estimate
from core.stats.metrics.definition import NO_ROWS
from core.stats.metrics.probability import compute_log_losses
from core.stats.variance import RowTerms, estimate_by_linearization, estimate_mean, estimate_newey_west_mean


@dataclass(frozen=True)
class TimeIndex:
    """The time step of each row of a time series, as `codes` from 0 to `count` − 1."""

    codes: Array
    count: int


def estimate_time_series_mean(terms: RowTerms, time_index: TimeIndex) -> Estimate:
    """Return the mean of `terms`, with a variance that allows for correlation within and between dates."""
    weight_sums = np.bincount(time_index.codes, terms.weights.row_weights, time_index.count) * 1.0
    return estimate_newey_west_mean(terms.sum_by_code(time_index.codes, time_index.count), weight_sums)


def _run_sign_test(difference: float, unit_count: float) -> Difference:
    """Test a `difference` that is equal in `unit_count` independent units, and so has no variance for a t test."""
    p = min(1.0, 2.0 ** (1 - unit_count))
    if p < ALPHA:
        return Difference(difference, difference, difference, p=p)
    return Difference(difference, p=p)


def run_paired_loss_test(a: RowTerms, b: RowTerms, time_index: TimeIndex | None = None) -> Difference:
    """Test mean(`a`) - mean(`b`) by the paired t test, or by Diebold–Mariano if `time_index` is given."""
    if not a.row_count:
        return Difference(reason=NO_ROWS)
    differences = RowTerms(lambda block: a.get_block(block) - b.get_block(block), a.row_count, a.weights)
    independent = estimate_mean([differences])
    if independent.value and math.isfinite(independent.value) and independent.variance == 0:
        unit_count = independent.degrees_of_freedom + 1
        return _run_sign_test(independent.value, min(unit_count, time_index.count) if time_index else unit_count)
    if time_index is None or not (serial := estimate_time_series_mean(differences, time_index)).has_variance:
        return Difference.from_estimate(independent)
    # If rows are correlated both in time and within clusters, use the larger variance.
    if a.weights.cluster is not None and independent.variance > serial.variance:
        return Difference.from_estimate(independent)
    return Difference.from_estimate(serial)


def build_probability_losses(
    key: str, truth: BoolArray, scores: FloatArray, low_is_positive: bool, weights: Weights
) -> RowTerms:
    """Return each row's loss for the metric `key`, which is "brier" or "log_loss"."""

    def compute_block(block: slice) -> FloatArray:
        # The probability of the actual class is either the score or its complement.
        is_complement = truth[block] == low_is_positive
        actual_probabilities = np.abs(is_complement - scores[block])
        return np.square(1 - actual_probabilities) if key == "brier" else compute_log_losses(actual_probabilities)

    return RowTerms(compute_block, len(truth), weights)


def run_mcnemar_test(correct_a: BoolArray, correct_b: BoolArray, weights: Weights) -> Difference:
    """Test the difference in accuracy by McNemar's exact test, with Bonett and Price's interval.

    Sampling weights and clusters have no exact test, so they use the paired t test.
    """
    if not len(correct_a):
        return Difference(reason=NO_ROWS)
    if not weights.is_iid:
        differences = RowTerms(lambda block: correct_a[block] * 1.0 - correct_b[block], len(correct_a), weights)
        return Difference.from_estimate(estimate_mean([differences])).clip_interval(1.0)
    from scipy.special import betainc

    only_a, only_b = (
        compute_weighted_sum(correct, weights.count) for correct in (correct_a & ~correct_b, correct_b & ~correct_a)
    )
    case_count = sum_weights(weights.count, len(correct_a))
    fewer, more = sorted((only_a, only_b))
    p = min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0
    value, center = (only_a - only_b) / case_count, (only_a - only_b) / (case_count + 2)
    margin = Z_CRITICAL * math.sqrt(((only_a + only_b + 2) / (case_count + 2) - center**2) / (case_count + 2))
    low, high = max(min(center - margin, value), -1.0), min(max(center + margin, value), 1.0)
    return Difference(value, low, high, None, p)


def run_balanced_accuracy_test(
    correct_a: BoolArray, correct_b: BoolArray, truth: Array, weights: Weights
) -> Difference:
    """Test the difference in the mean recall of the classes in `truth`, by a paired test stratified by class.

    As in McNemar's test, the variance is that of equal recalls, so that a few rows of a rare class cannot decide it.
    """
    if not len(truth):
        return Difference(reason=NO_ROWS)
    classes = truth.astype(np.intp)
    class_totals = np.bincount(classes, weights.row_weights)
    divisors = class_totals * np.count_nonzero(class_totals)
    terms = RowTerms(
        lambda block: (correct_a[block] * 1.0 - correct_b[block]) / divisors[classes[block]], len(truth), weights
    )
    return Difference.from_estimate(estimate_by_linearization(terms.sum_weighted(), [terms])).clip_interval(1.0)


def cross_tabulate_bands(a: ScoredRows, b: ScoredRows, edges_a: Edges, edges_b: Edges, weights: Weights) -> FloatArray:
    """Return weight sums indexed by the band of `a`, the band of `b`, and whether the row is positive."""
    shape = len(edges_a) + 1, len(edges_b) + 1, 2

    def assign_bands(scored: ScoredRows, edges: Edges, block: slice) -> Array:
        keys, band_indices = scored.sweep.orient(scored.scores[block]), np.zeros(block.stop - block.start, np.int16)
        # For a few edges, this is several times faster than a binary search.
        for edge in edges:
            band_indices += keys > edge
        return band_indices

    def compute_block(block: slice) -> Array:
        return cross_tabulate(
            (assign_bands(a, edges_a, block), assign_bands(b, edges_b, block), a.truth[block]),
            shape,
            weights[block].row_weights,
        )

    return np.asarray(sum(map_blocks(compute_block, len(a.truth))))
