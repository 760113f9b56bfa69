"""Tests of the calibration of probabilities in the selected group: their total, their slope and their bands."""

import math
from dataclasses import dataclass, replace
from typing import Any

from core.analysis.dependence.period_shocks import get_bias_shocks
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import MetricFinding, Severity
from core.analysis.findings.group_bias import GroupMiscalibration
from core.analysis.findings.relative_bias import (
    MIN_GROUP_RATIO,
    OBSERVED_EXPECTED,
    SHAPE_ALPHA_SHARE,
    measure_relative_bias,
)
from core.analysis.findings.significance import TestFamily, compute_alpha
from core.analysis.findings.skill import NoSkill, detect_no_skill
from core.analysis.grouping import Group
from core.analysis.maturity import select_mature_rows
from core.analysis.monitoring.alerts import OBSERVED_EXPECTED_RULE
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, NumberFormat
from core.stats.intervals import ALPHA, compute_normal_p
from core.stats.metrics import CALIBRATION, Metric, calibration
from core.stats.metrics.definition import UndefinedMetricError
from core.stats.metrics.probability import CalibrationBand, Probabilities

_SLOPE, _ECE = CALIBRATION["calibration_slope"], CALIBRATION["ece"]
# The smallest effects that matter.
_MIN_RATIO = 1.1  # Of observed ÷ expected, in either direction.
_MIN_SLOPE_GAP = 0.2  # From 1.
_MIN_ECE = 0.15  # As a multiple of the minority class's share of the rows.
_SLOPE_ALPHA_SHARE = 0.75  # Of the alpha for the shape. The test of the bands gets the rest.
_TESTS = CALIBRATION["spiegelhalter_p"], CALIBRATION["hosmer_lemeshow_p"]
_MIN_CLASS_CASES = 10


@dataclass(frozen=True, kw_only=True)
class CalibrationFinding(MetricFinding):
    alert_rule = OBSERVED_EXPECTED_RULE

    ratio: MetricValue  # Observed ÷ expected.
    slope: MetricValue


@dataclass(frozen=True, kw_only=True)
class WellCalibrated(CalibrationFinding):
    """The whole intervals of `ratio` and `slope` lie within their margins, and no band deviates."""

    kind = "calibrated"

    has_significant_test: bool  # A test of calibration detects a deviation, which is within the margins.


@dataclass(frozen=True, kw_only=True)
class BandDeviation(CalibrationFinding):
    """One band's event rate is far from its mean probability, while the whole curve raises no alarm."""

    kind = "miscalibrated"

    observed: MetricValue
    predicted: MetricValue


class InconclusiveCalibration(CalibrationFinding):
    """The rows show neither miscalibration nor good calibration."""

    kind = "too_few"


@dataclass(frozen=True, kw_only=True)
class Miscalibration(CalibrationFinding):
    kind = "miscalibrated"
    priority = GroupMiscalibration.priority

    severity: Severity = Severity.WARNING


@dataclass(frozen=True, kw_only=True)
class RatioMiscalibration(Miscalibration):
    """The event count differs from the sum of the probabilities."""

    has_wrong_slope: bool


@dataclass(frozen=True, kw_only=True)
class SlopeMiscalibration(Miscalibration):
    """The calibration slope differs from 1, while `ratio` raises no alarm."""

    ece: MetricValue


@dataclass(frozen=True, kw_only=True)
class BandMiscalibration(Miscalibration):
    """Some bands' event rates differ from their probabilities, while neither `ratio` nor `slope` raises an alarm."""

    ece: MetricValue


def _has_wrong_slope(probabilities: Probabilities, alpha: float) -> bool:
    try:
        slope = calibration.estimate_slope(probabilities)
    except UndefinedMetricError:
        return False
    gap = replace(slope, value=slope.value - 1)
    return gap.has_variance and gap.p < alpha and abs(gap.value) > _MIN_SLOPE_GAP


def _find_failed_shape_metric(probabilities: Probabilities, alpha: float, shock_ece: float) -> Metric[Any] | None:
    """Return the slope or the ECE, whichever first shows a wrong shape of the calibration curve, or None.

    The ECE detects a nonlinear curve, and replaces the slope where predictions of 0 or 1 are wrong. Its part
    `shock_ece` is due to the periods' shocks, and does not count.
    """
    sweep = probabilities.sweep
    if min(class_scores.case_count for class_scores in sweep.partitions) < _MIN_CLASS_CASES:
        return None
    if _has_wrong_slope(probabilities, alpha * _SLOPE_ALPHA_SHARE):
        return _SLOPE
    is_large = (
        calibration.ece(probabilities) - shock_ece > _MIN_ECE * min(sweep.positives, sweep.negatives) / sweep.weight_sum
    )
    if is_large and calibration.compute_band_deviance_p(probabilities) < alpha * (1 - _SLOPE_ALPHA_SHARE):
        return _ECE
    return None


def _is_interval_within(metric_value: MetricValue, low: float, high: float) -> bool:
    if metric_value.low is None or metric_value.high is None:
        return False
    return low < metric_value.low and metric_value.high < high


def _compute_band_p(band: CalibrationBand) -> float:
    """Return the two-sided p-value of the band's term in the Hosmer–Lemeshow statistic."""
    variance = band.mean_probability * (1 - band.mean_probability) / band.effective_size
    return compute_normal_p((band.event_rate - band.mean_probability) / math.sqrt(variance)) if variance else 0.0


def _find_deviating_band(probabilities: Probabilities) -> CalibrationBand | None:
    """Return the most significant decile band in which either class is `MIN_GROUP_RATIO` times off, or None."""
    bands, deviating_bands = probabilities.decile_bands, []
    for band in bands:
        class_rates = (band.event_rate, band.mean_probability), (1 - band.event_rate, 1 - band.mean_probability)
        is_large = any(max(rates) > MIN_GROUP_RATIO * min(rates) for rates in class_rates)
        if is_large and _compute_band_p(band) < ALPHA / len(bands):
            deviating_bands.append(band)
    return min(deviating_bands, key=_compute_band_p, default=None)


def _assess_calibration(evaluator: Evaluator, model: str, group: Group) -> CalibrationFinding:
    metric = OBSERVED_EXPECTED
    ratio, slope = evaluator.evaluate_metric(metric, model, group), evaluator.evaluate_metric(_SLOPE, model, group)
    inconclusive = InconclusiveCalibration(model=model, group=group, metric=metric, ratio=ratio, slope=slope)
    bias = measure_relative_bias(evaluator, model, group.subset)
    if bias is None:
        return inconclusive
    sweep, alpha = group.subset.get_sweep(model), compute_alpha(evaluator, TestFamily.OVERALL)
    shock_ece = 0.0
    if get_bias_shocks(evaluator.grouping, model).is_significant:
        shock_ece = abs(sweep.positives - bias.denominator) / sweep.weight_sum
    shape_metric = _find_failed_shape_metric(
        group.subset.get_probabilities(model), alpha * SHAPE_ALPHA_SHARE, shock_ece
    )
    # Both classes are compared: if nearly all rows are positive, only the negatives' ratio can be far from 1.
    observed_and_expected = (sweep.positives, bias.denominator), (sweep.negatives, sweep.weight_sum - bias.denominator)
    is_large = any(max(counts) > _MIN_RATIO * min(counts) for counts in observed_and_expected)
    if is_large and bias.p_value < alpha * (1 - SHAPE_ALPHA_SHARE):
        return RatioMiscalibration(
            model=model, group=group, metric=metric, ratio=ratio, slope=slope, has_wrong_slope=shape_metric is _SLOPE
        )
    if shape_metric:
        finding_type = SlopeMiscalibration if shape_metric is _SLOPE else BandMiscalibration
        ece = evaluator.evaluate_metric(_ECE, model, group)
        return finding_type(model=model, group=group, metric=shape_metric, ratio=ratio, slope=slope, ece=ece)
    if band := _find_deviating_band(group.subset.get_probabilities(model)):
        return BandDeviation(
            model=model,
            group=group,
            metric=_ECE,
            ratio=ratio,
            slope=slope,
            observed=MetricValue(band.event_rate, NumberFormat.PERCENT, *band.interval),
            predicted=MetricValue(band.mean_probability, NumberFormat.PERCENT),
        )
    is_ratio_accepted = not is_large and _is_interval_within(ratio, 1 / MIN_GROUP_RATIO, MIN_GROUP_RATIO)
    is_slope_accepted = slope.value is None or _is_interval_within(slope, 1 - _MIN_SLOPE_GAP, 1 + _MIN_SLOPE_GAP)
    if is_ratio_accepted and is_slope_accepted:
        p_values = (evaluator.evaluate_metric(test, model, group).value for test in _TESTS)
        has_significant_test = any(p is not None and p < ALPHA for p in p_values)
        return WellCalibrated(
            model=model, group=group, metric=metric, ratio=ratio, slope=slope, has_significant_test=has_significant_test
        )
    return inconclusive


@cache_on_instance
def detect_miscalibration(evaluator: Evaluator, model: str) -> list[CalibrationFinding]:
    """Return one finding on the calibration of `model`, or an empty list without probabilities and outcomes.

    Immature periods are left out. If there are no others, only an excess of events is reported.
    For a model with no skill it is a note, since that alarm names the cause.
    """
    if not (evaluator.has_outcomes and evaluator.has_scores and evaluator.dataset.has_probabilities(model)):
        return []
    group = evaluator.selected_group
    mature_group = select_mature_rows(evaluator.grouping, model, group)
    if mature_group.subset.labeled_row_count:
        finding = _assess_calibration(evaluator, model, mature_group)
        if any(isinstance(skill_finding, NoSkill) for skill_finding in detect_no_skill(evaluator, model)):
            finding = replace(finding, severity=Severity.INFO)
        return [replace(finding, group=group)]
    finding = _assess_calibration(evaluator, model, group)
    has_excess_events = isinstance(finding, RatioMiscalibration) and (finding.ratio.value or 0) > 1
    return [finding] if has_excess_events else []
