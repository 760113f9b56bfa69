"""The ratio of approval rates between segments."""

from dataclasses import dataclass

from core.base.i18n import LazyString
from core.stats.metrics.definition import Metric, MetricFamily, UndefinedMetricError, divide_or_raise


@dataclass(frozen=True)
class SegmentApprovals:
    rate: float | None  # None if no row of the segment is decided.
    highest_rate: float


def _compute_impact_ratio(approvals: SegmentApprovals) -> float:
    if approvals.rate is None:
        raise UndefinedMetricError(LazyString("No row of the segment has a score."))
    return divide_or_raise(approvals.rate, approvals.highest_rate, LazyString("No row is approved."))


IMPACT = MetricFamily[SegmentApprovals](
    LazyString("Between segments"),
    (
        Metric(
            "impact_ratio",
            LazyString("Impact ratio"),
            LazyString("How often a segment is approved, relative to the segment that is approved most often."),
            LazyString("the segment's approval rate ÷ the highest segment's"),
            _compute_impact_ratio,
        ),
    ),
)
