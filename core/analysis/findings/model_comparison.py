"""Pairwise comparison of models on the ranking metric, with the trade-offs and tie-breaks that qualify it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

from core.analysis.comparison import metric_differences
from core.analysis.comparison.threshold_matching import plan_threshold_matching, with_matched_thresholds
from core.analysis.evaluator import Evaluator
from core.analysis.findings.calibration import detect_miscalibration
from core.analysis.findings.finding import MetricFinding
from core.analysis.grouping import Group
from core.analysis.performance.segments import MIN_GROUP_CASES, get_segment_groups
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import LazyString
from core.stats.differences import Difference, apply_holm_correction
from core.stats.intervals import ALPHA
from core.stats.metrics import AT_THRESHOLD, CALIBRATION, RANKING, Metric
from core.stats.metrics.definition import Direction

# With more models than this, only the best is compared with each of the others.
_MAX_MODELS_FOR_ALL_PAIRS = 4
# A lead is negligible if its upper bound is under this share of the other model's distance from a perfect value.
_NEGLIGIBLE_LEAD_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class ComparisonFinding(MetricFinding):
    """A finding about two models, of which `model` leads. `metric` is the ranking metric."""

    other_model: str

    @property
    def against(self) -> str:
        return self.other_model


@dataclass(frozen=True, kw_only=True)
class IncomparableModels(ComparisonFinding):
    """The difference in `metric` has no test."""

    kind = "incomparable"

    reason: LazyString | None


@dataclass(frozen=True, kw_only=True)
class ModelDifference(ComparisonFinding):
    """The result of a paired test of `metric`."""

    value: MetricValue
    reference: MetricValue  # Of `other_model`.
    gap: MetricValue  # Positive if `model` is better. Its interval is not corrected for `pairs`.
    p: MetricValue  # Holm-adjusted for `pairs`.
    unadjusted_p: MetricValue  # As in the tables, and in agreement with the interval of `gap`.
    pairs: MetricValue
    remark: LazyString | None


class SignificantLead(ModelDifference):
    kind = "better"


class InsignificantLead(ModelDifference):
    kind = "alike"


@dataclass(frozen=True, kw_only=True)
class SecondaryDifference(ComparisonFinding):
    """A difference in `other_metric` that qualifies a `ModelDifference`."""

    other_metric: Metric[Any]
    value: MetricValue
    reference: MetricValue  # Of `other_model`.


class MetricTradeOff(SecondaryDifference):
    """`model` leads on `metric`, but is significantly behind on `other_metric`."""

    kind = "trade_off"


class CalibrationTradeOff(SecondaryDifference):
    """`model` ranks better, but is calibrated worse."""

    kind = "trade_off"


@dataclass(frozen=True, kw_only=True)
class SegmentTradeOff(SecondaryDifference):
    """`model` leads overall, but is significantly behind in most segments. The values are those of `segments[0]`."""

    kind = "trade_off"

    segments: tuple[Group, ...]  # Where it is behind, the largest first.
    segment_count: int  # Of the segments that are large enough to test.


class CalibrationLead(SecondaryDifference):
    """The models rank about equally well, and `model` is calibrated better."""

    kind = "better_calibrated"


def _measure_miscalibration(evaluator: Evaluator, model: str) -> float | None:
    """Return the miscalibration of `model` if it has an alarm, 0 if it has none, and None without probabilities."""
    if not evaluator.dataset.has_probabilities(model):
        return None
    if any(finding.is_alarm for finding in detect_miscalibration(evaluator, model)):
        return evaluator.evaluate_metric(CALIBRATION["miscalibration"], model).value
    return 0.0


def _find_calibration_gap(evaluator: Evaluator, worse_model: str, better_model: str) -> Metric[Any] | None:
    """Return the metric of `worse_model`'s calibration alarm, if it is over twice as miscalibrated as the other."""
    worse_value, better_value = (_measure_miscalibration(evaluator, model) for model in (worse_model, better_model))
    if worse_value and better_value is not None and worse_value > 2 * better_value:
        return detect_miscalibration(evaluator, worse_model)[0].metric
    return None


def _build_secondary_difference(
    evaluator: Evaluator,
    finding_type: type[SecondaryDifference],
    model: str,
    other_model: str,
    other_metric: Metric[Any],
) -> SecondaryDifference:
    return finding_type(
        model=model,
        group=evaluator.selected_group,
        metric=metric_differences.get_ranking_metric(evaluator),
        other_model=other_model,
        other_metric=other_metric,
        value=evaluator.evaluate_subset(other_metric, model, evaluator.subset.common),
        reference=evaluator.evaluate_subset(other_metric, other_model, evaluator.subset.common),
    )


def _detect_tie_breaks(evaluator: Evaluator, lead: InsignificantLead) -> Iterator[SecondaryDifference]:
    """Yield a finding if one of two models that rank equally well is calibrated much better."""
    if lead.metric not in RANKING.metrics:
        return
    for model, other_model in permutations((lead.model, lead.other_model)):
        if other_metric := _find_calibration_gap(evaluator, worse_model=other_model, better_model=model):
            yield _build_secondary_difference(evaluator, CalibrationLead, model, other_model, other_metric)


def _detect_trade_offs(evaluator: Evaluator, lead: SignificantLead) -> Iterator[SecondaryDifference]:
    """Yield at most one finding in which the leading model is clearly behind in another respect."""
    model, other_model = lead.model, lead.other_model
    if lead.metric in RANKING.metrics:
        if calibration_metric := _find_calibration_gap(evaluator, worse_model=model, better_model=other_model):
            yield _build_secondary_difference(evaluator, CalibrationTradeOff, model, other_model, calibration_metric)
        return
    other_metrics = metric_differences.list_secondary_metrics(evaluator)
    if lead.metric is AT_THRESHOLD["accuracy"]:
        other_metrics = [AT_THRESHOLD["recall"], *other_metrics]
    for other_metric in other_metrics:
        if other_metric not in metric_differences.list_tested_metrics(evaluator, model, other_model):
            continue
        difference = metric_differences.compute_difference(evaluator, other_metric, model, other_model)
        if metric_differences.get_better_model(difference, other_metric, model, other_model) == other_model:
            yield _build_secondary_difference(evaluator, MetricTradeOff, model, other_model, other_metric)
            return


def _detect_segment_reversal(evaluator: Evaluator, lead: SignificantLead) -> Iterator[SegmentTradeOff]:
    """Yield a finding if the leading model is significantly behind in over half of the segments (Simpson's paradox)."""
    parent_group, segments = get_segment_groups(evaluator)
    if segments is evaluator.grouping.folds or parent_group is not evaluator.selected_group:
        return
    if not metric_differences.has_analytic_test(lead.metric):
        return
    segments = [segment for segment in segments if segment.subset.labeled_case_count >= MIN_GROUP_CASES]
    pair = lead.model, lead.other_model
    lost_segments = []
    for segment in sorted(segments, key=lambda segment: -segment.subset.labeled_case_count):
        difference = metric_differences.compute_difference(evaluator, lead.metric, *pair, segment.subset)
        if metric_differences.get_better_model(difference, lead.metric, *pair) == lead.other_model:
            lost_segments.append(segment)
    if 2 * len(lost_segments) <= len(segments):
        return
    subset = lost_segments[0].subset.common
    if evaluator.depends_on_threshold(lead.metric):
        evaluator = with_matched_thresholds(evaluator, subset)
    value, reference = (evaluator.evaluate_subset(lead.metric, model, subset, False) for model in pair)
    yield SegmentTradeOff(
        model=lead.model,
        group=lead.group,
        metric=lead.metric,
        other_model=lead.other_model,
        other_metric=lead.metric,
        value=value,
        reference=reference,
        segments=tuple(lost_segments),
        segment_count=len(segments),
    )


def _is_negligible(metric: Metric[Any], max_gap: float | None, reference: float | None) -> bool:
    if max_gap is None or reference is None:
        return False
    distance_from_perfect = reference if metric.direction is Direction.LOWER_IS_BETTER else 1 - reference
    return max_gap < _NEGLIGIBLE_LEAD_SHARE * distance_from_perfect


def _have_matched_thresholds(evaluator: Evaluator, model: str, other_model: str) -> bool:
    """Return True if the two models are compared at thresholds that flag equally many rows."""
    match = plan_threshold_matching(evaluator)
    return match is not None and {model, other_model} <= {match.anchor, *match.matched}


def _build_comparison(
    evaluator: Evaluator, metric: Metric[Any], model: str, other_model: str, difference: Difference, adjusted_p: float
) -> ComparisonFinding:
    """Return the finding for one pair. `adjusted_p` is the p-value of `difference`, corrected for all pairs."""
    group = evaluator.selected_group
    if difference.p is None or difference.value is None:
        return IncomparableModels(
            model=model, group=group, metric=metric, other_model=other_model, reason=difference.reason
        )
    lead = difference.scale(-1) if metric.direction is Direction.LOWER_IS_BETTER else difference
    if (lead.value or 0) < 0 and metric_differences.is_disqualified(evaluator, other_model):
        reason = LazyString("“{model}” predicts the same class for every row.", model=other_model)
        return IncomparableModels(model=model, group=group, metric=metric, other_model=other_model, reason=reason)
    reference = metric_differences.compute_compared_value(evaluator, metric, other_model, with_interval=False)
    remark = None
    if evaluator.depends_on_threshold(metric) and _have_matched_thresholds(evaluator, model, other_model):
        remark = LazyString("Both are cut to flag equally many rows.")
    elif adjusted_p < ALPHA and _is_negligible(metric, lead.high, reference.value):
        remark = LazyString("The gap is real but very small.")
    finding_type = SignificantLead if adjusted_p < ALPHA else InsignificantLead
    return finding_type(
        model=model,
        group=group,
        metric=metric,
        other_model=other_model,
        value=metric_differences.compute_compared_value(evaluator, metric, model, with_interval=False),
        reference=reference,
        gap=MetricValue(lead.value, metric.number_format, lead.low, lead.high),
        p=MetricValue(adjusted_p, NumberFormat.P_VALUE),
        unadjusted_p=MetricValue(difference.p, NumberFormat.P_VALUE),
        pairs=make_count(math.comb(len(metric_differences.rank_models(evaluator)), 2)),
        remark=remark,
    )


@cache_on_instance
def compare_models(evaluator: Evaluator) -> list[ComparisonFinding]:
    """Compare the models in pairs on the ranking metric, starting with the best model.

    Holm's correction counts every possible pair, even untested ones, since any model could have been the best.
    """
    if len(evaluator.models) < 2 or not evaluator.has_outcomes:
        return []
    metric, models = metric_differences.get_ranking_metric(evaluator), metric_differences.rank_models(evaluator)
    all_pairs = list(combinations(models, 2))
    pairs = all_pairs if len(models) <= _MAX_MODELS_FOR_ALL_PAIRS else all_pairs[: len(models) - 1]
    differences = [metric_differences.compute_difference(evaluator, metric, *pair) for pair in pairs]
    p_values = [1.0 if difference.p is None else difference.p for difference in differences]
    adjusted_p_values = apply_holm_correction(p_values + [1.0] * (len(all_pairs) - len(pairs)))
    findings: list[ComparisonFinding] = []
    for (model, other_model), difference, adjusted_p in zip(pairs, differences, adjusted_p_values, strict=False):
        finding = _build_comparison(evaluator, metric, model, other_model, difference, adjusted_p)
        findings.append(finding)
        if isinstance(finding, InsignificantLead):
            findings += _detect_tie_breaks(evaluator, finding)
        elif isinstance(finding, SignificantLead):
            findings += _detect_trade_offs(evaluator, finding)
            findings += _detect_segment_reversal(evaluator, finding)
    return findings
