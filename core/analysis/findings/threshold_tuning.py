"""Detection of a threshold that was optimized on the rows that evaluate it."""

from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, MetricFinding
from core.base.formatting import MetricValue, NumberFormat
from core.stats.metrics import AT_THRESHOLD


@dataclass(frozen=True, kw_only=True)
class TunedThreshold(MetricFinding):
    """The threshold was optimized on rows of `group`, so its metrics there are optimistic."""

    kind = "tuned"

    threshold: MetricValue


def detect_tuned_threshold(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return a finding if the selected group shares labeled rows with those that the threshold was optimized on."""
    if not (evaluator.has_scores and evaluator.has_outcomes and evaluator.get_policy(model).is_tuned):
        return []
    grouping = evaluator.grouping
    if not grouping.subset_cache.get_subset(
        evaluator.subset.row_filter | grouping.fitting_subset.row_filter
    ).labeled_row_count:
        return []
    threshold = MetricValue(evaluator.get_policy(model).threshold, NumberFormat.EXACT)
    return [
        TunedThreshold(model=model, group=evaluator.selected_group, metric=AT_THRESHOLD["recall"], threshold=threshold)
    ]
