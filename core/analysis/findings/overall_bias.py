"""Tests of predicted amounts in the selected group: their bias, and the coverage of their prediction intervals."""

from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, MetricFinding, Severity
from core.analysis.findings.group_bias import GroupBias, GroupMiscalibration
from core.analysis.findings.relative_bias import BIAS, SHAPE_ALPHA_SHARE, compute_effect_size, measure_relative_bias
from core.analysis.findings.significance import TestFamily, compute_alpha
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, NumberFormat
from core.stats.intervals import Estimate, compute_implied_variance, estimate_rate_difference
from core.stats.metrics import PREDICTION_INTERVALS

_COVERAGE = PREDICTION_INTERVALS["coverage"]
_MIN_COVERAGE_GAP = 0.25  # As a share of the nominal miss rate.


@dataclass(frozen=True, kw_only=True)
class OverallBias(MetricFinding):
    """The bias of amounts is significant. It is an alarm only from `MIN_RELATIVE_BIAS`."""

    kind = "biased"
    priority = GroupBias.priority

    value: MetricValue
    relative: MetricValue


@dataclass(frozen=True, kw_only=True)
class CoverageMismatch(MetricFinding):
    """The prediction intervals cover the share `value` of the actual values, and not their nominal level `claimed`."""

    kind = "miscalibrated"
    priority = GroupMiscalibration.priority

    severity: Severity = Severity.WARNING
    value: MetricValue
    claimed: MetricValue


def _detect_coverage_mismatch(evaluator: Evaluator, model: str, nominal_level: float, alpha: float) -> list[Finding]:
    coverage = evaluator.evaluate_metric(_COVERAGE, model)
    if coverage.value is None or coverage.low is None or coverage.high is None:
        return []
    observed = Estimate(coverage.value, compute_implied_variance(coverage.low, coverage.high))
    # The nominal level is exact, but the test needs a nonzero variance on both sides.
    gap = estimate_rate_difference(observed, Estimate(nominal_level, 1e-18))
    if gap.p < alpha and abs(gap.value) > _MIN_COVERAGE_GAP * (1 - nominal_level):
        claimed = MetricValue(nominal_level, NumberFormat.PERCENT)
        return [
            CoverageMismatch(
                model=model, group=evaluator.selected_group, metric=_COVERAGE, value=coverage, claimed=claimed
            )
        ]
    return []


@cache_on_instance
def detect_overall_bias(evaluator: Evaluator, model: str) -> list[Finding]:
    """Test the coverage of the first prediction interval of `model`, and the bias of its amounts."""
    if evaluator.has_scores or not evaluator.has_outcomes:
        return []
    bias = measure_relative_bias(evaluator, model, evaluator.subset)
    if bias is None:
        return []
    findings: list[Finding] = []
    alpha, intervals = compute_alpha(evaluator, TestFamily.OVERALL), evaluator.dataset.get_model(model).intervals
    if intervals and intervals[0].level:
        findings += _detect_coverage_mismatch(evaluator, model, intervals[0].level, alpha * SHAPE_ALPHA_SHARE)
        alpha *= 1 - SHAPE_ALPHA_SHARE
    if bias.p_value < alpha:
        is_large = compute_effect_size(evaluator, bias.estimate.value) >= 1
        finding = OverallBias(
            model=model,
            group=evaluator.selected_group,
            severity=Severity.WARNING if is_large else Severity.INFO,
            metric=BIAS,
            value=evaluator.evaluate_metric(BIAS, model),
            relative=MetricValue(bias.estimate.value, NumberFormat.PERCENT),
        )
        findings.append(finding)
    return findings
