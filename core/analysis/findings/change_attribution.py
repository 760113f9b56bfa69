"""Findings that attribute a change from the reference to segments, variables or the population."""

from dataclasses import dataclass

from core.analysis.diagnostics.auc_decomposition import AucChange, estimate_unlabeled_groups
from core.analysis.diagnostics.feature_binning import has_variables
from core.analysis.diagnostics.feature_summary import get_focus_group
from core.analysis.diagnostics.precompute import should_show_changes
from core.analysis.diagnostics.score_shift import ScoreShift, get_main_score_shift
from core.analysis.diagnostics.segment_degradation import (
    SegmentDegradation,
    decompose_notable_auc_changes,
    find_degraded_segments,
)
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import DiagnosticFinding, Finding, Severity
from core.analysis.findings.weak_spots import WeakSpotFinding
from core.analysis.monitoring.alerts import SEGMENT_RULE
from core.base.formatting import MetricValue, NumberFormat


@dataclass(frozen=True, kw_only=True)
class BrokenSegmentFinding(DiagnosticFinding):
    """A slice is a weak spot in `group`, and significantly worse there than in the reference."""

    kind = "broken_segment"
    alert_rule = SEGMENT_RULE

    severity: Severity = Severity.WARNING
    segment: SegmentDegradation

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.segment.spot.levels)

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        current = self.segment.spot.test_result
        return {
            "value": MetricValue(current.value),
            "expected": MetricValue(current.expected),
            "reference": MetricValue(self.segment.reference_result.value),
        }

    def supersedes(self, other: Finding) -> bool:
        """Return True if `other` reports the same slice as a weak spot."""
        if not isinstance(other, WeakSpotFinding):
            return False
        return (other.model, other.group, other.columns) == (self.model, self.group, self.columns)


@dataclass(frozen=True, kw_only=True)
class ScoreShiftFinding(DiagnosticFinding):
    """The mean score differs from that of the reference. `shift` attributes the difference to variables."""

    kind = "score_shift"

    shift: ScoreShift
    reference_name: str | None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.shift.drivers)

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        return {"value": MetricValue(self.shift.total)}


@dataclass(frozen=True, kw_only=True)
class AucChangeFinding(DiagnosticFinding):
    """The AUC differs from that of the reference. `change` divides the difference between population and model."""

    kind = "auc_change"

    change: AucChange

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        change = self.change
        return {
            "total": MetricValue(change.total),
            "spread": MetricValue(change.distribution_effect),
            "within": MetricValue(change.model_effect.value),
        }


@dataclass(frozen=True, kw_only=True)
class PerformanceEstimateFinding(DiagnosticFinding):
    """The metrics expected in a group with no outcomes, if its scores mean what they meant in the reference."""

    kind = "estimate"

    event_rate: MetricValue
    roc_auc: MetricValue


def detect_change_causes(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return broken segments, the leading score shift and AUC change, and an estimate for the last unlabeled group."""
    if not should_show_changes(evaluator):
        return []
    findings: list[Finding] = []
    if has_variables(evaluator):
        for segment in find_degraded_segments(evaluator, model):
            findings.append(BrokenSegmentFinding(model=model, group=segment.group, segment=segment))
        if shift := get_main_score_shift(evaluator, model):
            name = evaluator.get_reference().input_name
            findings.append(ScoreShiftFinding(model=model, group=shift.group, shift=shift, reference_name=name))
    for change in decompose_notable_auc_changes(evaluator, model):
        if change.group is get_focus_group(evaluator):
            findings.append(AucChangeFinding(model=model, group=change.group, change=change))
    for estimate in estimate_unlabeled_groups(evaluator, model)[-1:]:
        event_rate, roc_auc = MetricValue(estimate.event_rate, NumberFormat.PERCENT), MetricValue(estimate.auc)
        findings.append(
            PerformanceEstimateFinding(model=model, group=estimate.group, event_rate=event_rate, roc_auc=roc_auc)
        )
    return findings
