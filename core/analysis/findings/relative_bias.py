"""How far the total that a model predicts is from the observed total, for probabilities and for amounts."""

import math
from dataclasses import dataclass, replace

from core.analysis.dependence.period_shocks import add_shock_variance, compute_deviance_root, get_bias_shocks
from core.analysis.dependence.serial_correlation import adjust_for_serial_correlation
from core.analysis.evaluator import Evaluator
from core.analysis.findings.significance import can_measure_bias
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.analysis.subset import Subset
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.stats.intervals import Estimate
from core.stats.metrics import CALIBRATION, REGRESSION, calibration
from core.stats.metrics.definition import UndefinedMetricError

OBSERVED_EXPECTED, BIAS = CALIBRATION["observed_expected"], REGRESSION["bias"]
# The smallest effects that matter: observed ÷ expected in one group, and a bias relative to the actual values.
MIN_GROUP_RATIO, MIN_RELATIVE_BIAS = 1.25, 0.05
# The share of a model's overall alpha for the shape of the calibration curve, or for the coverage of prediction
# intervals. The test of the total gets the rest, since bias is more common.
SHAPE_ALPHA_SHARE = 0.25


@dataclass(frozen=True)
class RelativeBias:
    """A bias whose variance and p-value allow for clusters, serial correlation and shocks shared by a period."""

    estimate: Estimate  # For probabilities, observed ÷ expected − 1. For amounts, the bias ÷ the mean actual size.
    denominator: float  # The expected event count, or the total size of the actual values.
    p_value: float


def _measure_probability_bias(evaluator: Evaluator, model: str, subset: Subset) -> RelativeBias:
    probabilities = subset.get_probabilities(model)
    expected_events = calibration.compute_expected_events(probabilities)
    excess = calibration.observed_expected(probabilities) - 1
    variance = calibration.compute_event_count_variance(probabilities) / expected_events / expected_events
    p_value = calibration.compute_calibration_in_the_large_p(probabilities)
    shocks = get_bias_shocks(evaluator.grouping, model)
    estimate = add_shock_variance(evaluator.grouping, subset, shocks, Estimate(excess, variance))
    if shocks.variance:
        p_value = max(p_value, replace(estimate, value=float(compute_deviance_root(1 + excess))).p)
    return RelativeBias(estimate, expected_events, p_value)


def _measure_amount_bias(evaluator: Evaluator, model: str, subset: Subset) -> RelativeBias | None:
    errors = subset.get_errors(model)
    estimate = errors.estimate_relative_total("error")
    if not estimate.has_variance:
        return None
    grouping = evaluator.grouping
    # Serial correlation within a period also shows as a shock, so the two corrections are alternatives.
    estimate = max(
        adjust_for_serial_correlation(estimate, subset, grouping.unfiltered_subset, model, "error"),
        add_shock_variance(grouping, subset, get_bias_shocks(grouping, model), estimate),
        key=lambda corrected: corrected.variance,
    )
    return RelativeBias(estimate, errors.compute_mean("size") * errors.weight_sum, estimate.p)


def _allow_for_training_error(evaluator: Evaluator, model: str, subset: Subset, bias: RelativeBias) -> RelativeBias:
    """Return `bias` with the variance that fitting adds, if `subset` is a test or validation sample.

    A fitted model reproduces the mean of its training rows, so the bias on a random holdout is the difference of two
    samples' means. The variance at most doubles, because a large holdout does reveal a badly fitted mean.
    """
    samples = {detect_sample_kind(str(group.name)): group.subset for group in evaluator.grouping.samples}
    training, holdouts = samples.get(SampleKind.TRAINING), map(samples.get, (SampleKind.TEST, SampleKind.VALIDATION))
    is_holdout = any(holdout and holdout.row_filter == subset.row_filter for holdout in holdouts)
    if not (is_holdout and training and training.labeled_case_count):
        return bias
    factor = 1 + min(subset.labeled_case_count / training.labeled_case_count, 1.0)
    estimate = replace(bias.estimate, variance=bias.estimate.variance * factor)
    value = compute_deviance_root(1 + estimate.value) if evaluator.has_scores else estimate.value
    return RelativeBias(estimate, bias.denominator, max(bias.p_value, replace(estimate, value=float(value)).p))


def measure_relative_bias(evaluator: Evaluator, model: str, subset: Subset) -> RelativeBias | None:
    """Return the relative bias of `model`, cached on `subset`. None if it is undefined or the cases are too few."""

    def compute_bias() -> RelativeBias | None:
        bias: RelativeBias | None
        try:
            if evaluator.has_scores:
                bias = _measure_probability_bias(evaluator, model, subset)
            else:
                bias = _measure_amount_bias(evaluator, model, subset)
        except UndefinedMetricError:
            return None
        if bias:
            bias = _allow_for_training_error(evaluator, model, subset, bias)
        if bias and math.isfinite(bias.estimate.value + bias.denominator + bias.p_value):
            return bias
        return None

    subset = subset.for_model(model)
    if not can_measure_bias(evaluator, model) or subset.labeled_case_count < MIN_GROUP_CASES:
        return None
    grouping = evaluator.grouping
    return subset.get_or_compute(("relative bias", model, grouping.row_filter, grouping.config.period), compute_bias)


def compute_effect_size(evaluator: Evaluator, bias: float, baseline_bias: float = 0.0) -> float:
    """Return the distance between two relative biases, as a multiple of the smallest that matters in a group."""
    if not evaluator.has_scores:
        return abs(bias - baseline_bias) / MIN_RELATIVE_BIAS
    return abs(math.log(max(1 + bias, 1e-9) / max(1 + baseline_bias, 1e-9))) / math.log(MIN_GROUP_RATIO)
