"""Calibration metrics and tests for predicted probabilities."""

import math
from dataclasses import dataclass

import numpy as np

from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance, map_blocks
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Estimate, Interval, compute_chi_squared_p, compute_normal_p
from core.stats.isotonic import fit_isotonic
from core.stats.logit_link import LogitLink
from core.stats.metrics import threshold
from core.stats.metrics.definition import Direction, Metric, MetricFamily, UndefinedMetricError, divide_or_raise
from core.stats.metrics.logistic import RecalibrationFit, fit_recalibration
from core.stats.metrics.probability import Probabilities
from core.stats.sweep import SortedScores, ThresholdSweep
from core.stats.variance import RowTerms, compute_design_effect, estimate_by_linearization, use_normal_approximation

_INFINITE_LOGIT = 1e12
_NO_FIT = LazyString("The scores separate the classes completely or are constant, so the fit has no answer.")
_ZERO_VARIANCE = LazyString("The probabilities leave no room for chance, so there is nothing to test.")


def compute_expected_events(probabilities: Probabilities) -> float:
    """Return the weighted sum of the predicted probabilities."""
    probabilities.require_valid()
    if probabilities.followed_mean is not None:
        return probabilities.sweep.weight_sum * probabilities.followed_mean
    return sum(band.weight_sum * band.mean_probability for band in probabilities.decile_bands)


def observed_expected(probabilities: Probabilities) -> float:
    """Return the observed positive weight divided by the sum of the predicted probabilities."""
    return divide_or_raise(
        probabilities.sweep.positives, compute_expected_events(probabilities), LazyString("Every probability is zero.")
    )


def _compute_observed_expected_interval(probabilities: Probabilities) -> Interval | None:
    """Return the log-scale interval, using the variance of a ratio of two totals."""
    sweep, value = probabilities.sweep, observed_expected(probabilities)
    if sweep.positives and sweep.negatives:
        estimate = estimate_by_linearization(
            value, probabilities.build_residuals(value), compute_expected_events(probabilities)
        )
        return use_normal_approximation(estimate, sweep.positive.weights).log_interval
    # With only one class there is no sample variance, so the event rate's interval is rescaled instead.
    low, high = threshold.prevalence.compute_interval(sweep.compute_counts(0.0))
    scale = sweep.weight_sum / compute_expected_events(probabilities)
    return min(low * scale, value), max(high * scale, value)


@cache_on_instance
def compute_event_count_variance(probabilities: Probabilities) -> float:
    """Return the variance of the event count, assuming that the probabilities are correct."""
    variances = probabilities.build_miss_terms(lambda miss: miss * (1 - miss))
    positive_sum, negative_sum = (terms.sum_weighted() for terms in variances)
    variance = (positive_sum + negative_sum) * compute_design_effect(probabilities.build_residuals())
    sweep = probabilities.sweep
    if sweep.positive.weights.weight is None or not (sweep.positives and sweep.negatives):
        return variance
    # A sparse sample of negatives often lacks its few high probabilities, but the positives show how many exist.
    positive_weight, negative_weight = (
        partition.squared_weight_sum / partition.weight_sum for partition in sweep.partitions
    )
    return max(
        variance, positive_weight * (positive_sum + negative_sum) + (negative_weight - positive_weight) * positive_sum
    )


def compute_calibration_in_the_large_p(probabilities: Probabilities) -> float:
    """Return the p-value that the event count matches the prediction: z = Σ(y − p) ÷ √Σp(1 − p).

    With few events, z overstates the evidence for an excess, so the Poisson deviance is used in that direction.
    """
    sweep, expected = probabilities.sweep, compute_expected_events(probabilities)
    variance = compute_event_count_variance(probabilities)
    # Use the class that is expected to be rarer.
    expected, observed = min((expected, sweep.positives), (sweep.weight_sum - expected, sweep.negatives))
    if not (variance > 0 and expected > 0):
        raise UndefinedMetricError(_ZERO_VARIANCE)
    squared_deviation = (observed - expected) ** 2
    if observed > expected:
        squared_deviation = max(2 * expected * (observed * math.log(observed / expected) - observed + expected), 0.0)
    return compute_normal_p(math.sqrt(squared_deviation / variance))


def spiegelhalter_p(probabilities: Probabilities) -> float:
    """Return the two-sided p-value of Spiegelhalter's z test of the Brier score."""
    probabilities.require_valid()
    excess = probabilities.build_miss_terms(lambda miss: miss * (2 * miss - 1))

    def compute_row_variance(miss: FloatArray) -> FloatArray:
        bernoulli_variance = miss * (1 - miss)
        return bernoulli_variance * (1 - 4 * bernoulli_variance)

    variance = sum(
        terms.sum_weighted() for terms in probabilities.build_miss_terms(compute_row_variance)
    ) * compute_design_effect(excess)
    return compute_normal_p(
        divide_or_raise(sum(terms.sum_weighted() for terms in excess), math.sqrt(max(variance, 0.0)), _ZERO_VARIANCE)
    )


def hosmer_lemeshow_p(probabilities: Probabilities) -> float:
    """Return the p-value with one degree of freedom per band, since the model was not fitted to these rows."""
    probabilities.require_valid()
    statistic, degrees_of_freedom = 0.0, 0
    for band in probabilities.decile_bands:
        residual, variance = (
            band.event_rate - band.mean_probability,
            band.mean_probability * (1 - band.mean_probability),
        )
        if variance:
            statistic += float(band.effective_size) * residual * residual / variance
            degrees_of_freedom += 1
        elif residual:
            return 0.0
    if not degrees_of_freedom:
        raise UndefinedMetricError(_ZERO_VARIANCE)
    return compute_chi_squared_p(statistic, degrees_of_freedom)


def compute_band_deviance_p(probabilities: Probabilities) -> float:
    """Return the p-value of the Hosmer–Lemeshow test in its likelihood-ratio form.

    That form is robust to one event in a band that expects almost none.
    """
    from scipy.special import rel_entr

    deviance = 0.0
    for band in probabilities.decile_bands:
        # A band of exact zeros or ones has probably been rounded to two decimals.
        predicted = {0.0: 0.005, 1.0: 0.995}.get(band.mean_probability, band.mean_probability)
        divergence = rel_entr(band.event_rate, predicted) + rel_entr(1 - band.event_rate, 1 - predicted)
        deviance += 2 * float(band.effective_size * divergence)
    return compute_chi_squared_p(max(deviance, 0.0), len(probabilities.decile_bands))


def ece(probabilities: Probabilities) -> float:
    """Return the expected calibration error over the decile bands."""
    probabilities.require_valid()
    absolute_errors = (
        abs(band.events - band.weight_sum * band.mean_probability) for band in probabilities.decile_bands
    )
    return sum(absolute_errors) / probabilities.sweep.weight_sum


def miscalibration(probabilities: Probabilities) -> float:
    """Return the Brier score minus the Brier score after isotonic recalibration."""
    return probabilities.estimate_brier().value - fit_isotonic(probabilities.sweep).brier


def _compute_logits(probabilities: Probabilities, partition: SortedScores) -> SortedScores:
    """Return the logits of the rows of `part` whose probability is neither 0 nor 1."""
    if probabilities.link:
        return SortedScores(probabilities.link.to_logits(partition.keys), partition.weights)
    row_slice = probabilities.find_interior_rows(partition)
    keys = partition.keys[row_slice]
    logits = np.empty_like(keys)

    def fill_block(block: slice) -> None:
        # The odds of the score itself cannot overflow, unlike those of one minus a tiny score.
        scores = np.abs(keys[block])
        np.log(scores / (1 - scores), out=logits[block])
        if probabilities.sweep.low_is_positive:
            np.negative(logits[block], out=logits[block])

    map_blocks(fill_block, len(keys))
    return SortedScores(logits, partition.weights[row_slice])


def _compute_wald_estimate(fit: RecalibrationFit, logits: list[SortedScores], free_slope: bool) -> Estimate:
    """Return the slope if `free_slope`, else the intercept, with its variance from the Fisher information."""
    level_information, cross_information, slope_information = fit.information.tolist()

    def build_score_terms(partition: SortedScores, outcome: int) -> RowTerms:
        def compute_block(block: slice) -> FloatArray:
            residuals = outcome - fit.predict_probabilities(partition.keys[block])
            if free_slope:
                residuals *= partition.keys[block] - fit.center - cross_information / level_information
            return np.asarray(residuals)

        return RowTerms(compute_block, len(partition.keys), partition.weights)

    value, information = fit.level, level_information
    if free_slope:
        value, information = fit.slope, slope_information - cross_information**2 / level_information
    if not information > 0:
        return Estimate(value)
    return Estimate(
        value, compute_design_effect([build_score_terms(logits[0], 1), build_score_terms(logits[1], 0)]) / information
    )


@cache_on_instance
def _fit_recalibration(probabilities: Probabilities) -> dict[bool, Estimate]:
    """Return the slope under the key True and the intercept under False, omitting a fit that fails."""
    logits = [_compute_logits(probabilities, partition) for partition in probabilities.sweep.partitions]
    positive, negative = ((partition.keys, partition.weights.row_weights) for partition in logits)
    if not (len(positive[0]) and len(negative[0])):
        return {}
    classes_overlap = positive[0][0] > negative[0][-1] and negative[0][0] > positive[0][-1]
    fits = {False: fit_recalibration(positive, negative, free_slope=False)}
    if classes_overlap:  # Otherwise the slope is infinite.
        fits[True] = fit_recalibration(positive, negative, free_slope=True)
    return {
        is_slope_free: _compute_wald_estimate(result, logits, is_slope_free)
        for is_slope_free, result in fits.items()
        if result is not None
    }


def _get_recalibration_estimate(probabilities: Probabilities, free_slope: bool) -> Estimate:
    """Return the slope if `free_slope`, else the intercept. Raise `UndefinedMetricError` if there is no fit."""
    probabilities.require_valid(both_classes=True)
    probabilities.require_finite_loss()
    if free_slope not in _fit_recalibration(probabilities):
        raise UndefinedMetricError(_NO_FIT)
    return _fit_recalibration(probabilities)[free_slope]


@dataclass(frozen=True)
class Recalibration:
    """The correction logit(new probability) = `intercept` + `slope` × logit(probability), and its result."""

    intercept: float
    slope: float
    probabilities: Probabilities


def recalibrate(probabilities: Probabilities) -> Recalibration:
    """Fit the intercept and the slope together. Raise `UndefinedMetricError` unless the slope is positive."""
    if not estimate_slope(probabilities).value > 0:
        raise UndefinedMetricError(_NO_FIT)
    logits = [_compute_logits(probabilities, partition) for partition in probabilities.sweep.partitions]
    positive, negative = ((partition.keys, partition.weights.row_weights) for partition in logits)
    fit = fit_recalibration(positive, negative, free_slope=True)
    assert fit is not None
    partitions = []
    for partition, interior in zip(probabilities.sweep.partitions, logits, strict=True):
        # Probabilities of exactly 0 or 1 stay so.
        row_slice = probabilities.find_interior_rows(partition)
        padding = row_slice.start, len(partition.keys) - row_slice.stop
        keys = np.pad(-interior.keys, padding, constant_values=(-_INFINITE_LOGIT, _INFINITE_LOGIT))
        partitions.append(SortedScores(keys, partition.weights))
    intercept = fit.level - fit.slope * fit.center
    sweep = ThresholdSweep(partitions[0], partitions[1], True)
    return Recalibration(intercept, fit.slope, Probabilities(sweep, True, link=LogitLink(intercept, -fit.slope)))


def count_excluded_cases(probabilities: Probabilities) -> float:
    """Count the cases with a probability of 0 or 1, which the slope and the intercept exclude.

    Returns 0 if one of them is wrong, since both metrics are then undefined.
    """
    try:
        probabilities.require_valid(both_classes=True)
        probabilities.require_finite_loss()
    except UndefinedMetricError:
        return 0
    excluded_count = 0.0
    for partition in probabilities.sweep.partitions:
        row_slice = probabilities.find_interior_rows(partition)
        excluded_count += partition.case_count - partition.weights[row_slice].count_cases(
            row_slice.stop - row_slice.start
        )
    return excluded_count


def estimate_slope(probabilities: Probabilities) -> Estimate:
    return _get_recalibration_estimate(probabilities, free_slope=True)


def estimate_intercept(probabilities: Probabilities) -> Estimate:
    """Return the calibration intercept, with the slope fixed at 1."""
    return _get_recalibration_estimate(probabilities, free_slope=False)


CALIBRATION = MetricFamily[Probabilities](
    LazyString("Calibration"),
    (
        Metric(
            "observed_expected",
            LazyString("Observed ÷ expected"),
            LazyString("Above 1, there are more events than the probabilities predict."),
            LazyString("number of positives ÷ sum of probabilities"),
            observed_expected,
            _compute_observed_expected_interval,
            direction=Direction.NEUTRAL,
            bounds=(0.0, math.inf),
        ),
        Metric(
            "calibration_slope",
            LazyString("Calibration slope"),
            LazyString("1 is ideal. Below 1 the probabilities are over-confident; above 1, under-confident."),
            LazyString("slope of an unpenalised logistic fit of the outcome on logit(p)"),
            lambda probabilities: estimate_slope(probabilities).value,
            lambda probabilities: estimate_slope(probabilities).interval,
            direction=Direction.NEUTRAL,
            bounds=(-math.inf, math.inf),
        ),
        Metric(
            "calibration_intercept",
            LazyString("Calibration intercept"),
            LazyString("0 is ideal. Above 0 the probabilities are too low overall."),
            LazyString("intercept of that logistic fit with its slope held at 1"),
            lambda probabilities: estimate_intercept(probabilities).value,
            lambda probabilities: estimate_intercept(probabilities).interval,
            direction=Direction.NEUTRAL,
            bounds=(-math.inf, math.inf),
        ),
        Metric(
            "ece",
            LazyString("ECE"),
            LazyString("Expected calibration error: the typical gap between probability and event rate."),
            LazyString("mean of |event rate − mean probability| over ten equal-count bands, weighted by size"),
            ece,
            direction=Direction.LOWER_IS_BETTER,
        ),
        Metric(
            "miscalibration",
            LazyString("Miscalibration"),
            LazyString("How much of the Brier score would go if the probabilities were recalibrated."),
            LazyString("Brier score − Brier score of the isotonic fit of the outcome on the probability"),
            miscalibration,
            direction=Direction.LOWER_IS_BETTER,
        ),
        Metric(
            "spiegelhalter_p",
            LazyString("Spiegelhalter p"),
            LazyString("Small when the Brier score is not what true probabilities would give."),
            LazyString("two-sided p of z = Σ (y − p)(1 − 2p) ÷ √Σ (1 − 2p)² p (1 − p)"),
            spiegelhalter_p,
            number_format=NumberFormat.P_VALUE,
            direction=Direction.NEUTRAL,
        ),
        Metric(
            "hosmer_lemeshow_p",
            LazyString("Hosmer–Lemeshow p"),
            LazyString(
                "Small when event rates stray from the probabilities by more than chance. Large samples often fail it."
            ),
            LazyString("χ² over ten equal-count bands, with one degree of freedom for each"),
            hosmer_lemeshow_p,
            number_format=NumberFormat.P_VALUE,
            direction=Direction.NEUTRAL,
        ),
    ),
)
