"""Detection of segments that are approved much less often than another."""

from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, MetricFinding
from core.analysis.grouping import Group
from core.analysis.performance.segments import MIN_GROUP_CASES, get_segment_groups
from core.analysis.performance.strategy import shows_impact_ratio
from core.base.formatting import MetricValue
from core.stats.metrics import AT_THRESHOLD
from core.stats.metrics.impact import IMPACT

MIN_IMPACT_RATIO = 0.8


@dataclass(frozen=True, kw_only=True)
class LowImpactRatio(MetricFinding):
    """The approval rate of `group` is below `MIN_IMPACT_RATIO` times that of `highest_group`."""

    kind = "impact_ratio"

    value: MetricValue
    approval_rate: MetricValue
    highest_rate: MetricValue
    highest_group: Group


def detect_low_impact_ratio(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return one finding for the segment with the lowest ratio, which lists the others below the limit."""
    if not shows_impact_ratio(evaluator):
        return []
    metric, groups = IMPACT["impact_ratio"], get_segment_groups(evaluator)[1]
    ratios = {group: evaluator.evaluate_metric(metric, model, group).value for group in groups}
    defined_ratios = {group: ratio for group, ratio in ratios.items() if ratio is not None}
    ranked_groups = sorted(defined_ratios, key=lambda group: round(defined_ratios[group], 12))
    low_groups = [
        group
        for group in ranked_groups
        if round(defined_ratios[group], 12) < MIN_IMPACT_RATIO and group.subset.case_count >= MIN_GROUP_CASES
    ]
    if not low_groups:
        return []
    approval_rate, highest_rate = (
        evaluator.evaluate_metric(AT_THRESHOLD["approval_rate"], model, group, with_interval=False)
        for group in (low_groups[0], ranked_groups[-1])
    )
    finding = LowImpactRatio(
        model=model,
        group=low_groups[0],
        other_groups=tuple(low_groups[1:]),
        metric=metric,
        value=MetricValue(defined_ratios[low_groups[0]]),
        approval_rate=approval_rate,
        highest_rate=highest_rate,
        highest_group=ranked_groups[-1],
    )
    return [finding]
