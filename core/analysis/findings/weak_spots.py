"""Findings from the search for slices in which a model performs worse than expected."""

from dataclasses import dataclass

from core.analysis.diagnostics.precompute import should_show_weak_spots
from core.analysis.diagnostics.weak_spots import WeakSpot, WeakSpotSearchResult, find_weak_spots
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import DiagnosticFinding, Finding, Severity
from core.analysis.monitoring.alerts import SEGMENT_RULE
from core.base.formatting import MetricValue


@dataclass(frozen=True, kw_only=True)
class WeakSpotFinding(DiagnosticFinding):
    """The model performs worse in the slice `spot` than its predictions there imply."""

    kind = "weak_spot"
    alert_rule = SEGMENT_RULE

    severity: Severity = Severity.WARNING
    spot: WeakSpot

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.spot.levels)

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        return {
            "value": MetricValue(self.spot.test_result.value),
            "expected": MetricValue(self.spot.test_result.expected),
        }


@dataclass(frozen=True, kw_only=True)
class NoWeakSpotFinding(DiagnosticFinding):
    """`search` found no weak spot. It holds the smallest effects that it could have detected."""

    kind = "no_weak_spot"

    search: WeakSpotSearchResult


def detect_weak_spots(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return the weak spots of `model` in the selected group, the worst first, or a finding that there are none."""
    if not should_show_weak_spots(evaluator):
        return []
    search = find_weak_spots(evaluator, model, evaluator.subset)
    if not search.spots and search.variable_count:
        return [NoWeakSpotFinding(model=model, group=evaluator.selected_group, search=search)]
    return [WeakSpotFinding(model=model, group=evaluator.selected_group, spot=spot) for spot in search.spots]
