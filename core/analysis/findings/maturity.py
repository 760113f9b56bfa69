"""Findings about outcomes that have not matured."""

from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, MetricFinding
from core.analysis.findings.relative_bias import OBSERVED_EXPECTED
from core.analysis.maturity import find_maturity_decline
from core.base.formatting import MetricValue, NumberFormat
from core.data.immature_outcomes import ImmatureExclusion


@dataclass(frozen=True, kw_only=True)
class DecliningEvents(MetricFinding):
    """Observed ÷ expected falls steadily from the period `group` on: from `reference` to `ratio` in the last period."""

    kind = "immature"
    priority = 5
    is_caveat = True

    ratio: MetricValue
    reference: MetricValue
    last_period_name: str

    @property
    def is_lasting(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class EventsOnly(Finding):
    """Only the fraction `share` of the rows in `periods` had an outcome, and `value` of those were events."""

    kind = "immature"
    priority = DecliningEvents.priority
    is_caveat = True

    periods: tuple[str, ...]
    share: MetricValue
    value: MetricValue


def detect_events_only(evaluator: Evaluator, _model: str) -> list[Finding]:
    """Return a finding if `exclude_immature_outcomes` excluded any outcomes. Its group is their first period."""
    grouping = evaluator.grouping
    findings: list[Finding] = []
    for exclusion in evaluator.dataset.exclusions:
        if isinstance(exclusion, ImmatureExclusion):
            periods = (period for period in grouping.periods if period.name in exclusion.periods)
            finding = EventsOnly(
                model=None,
                group=next(periods, grouping.overall_group),
                periods=exclusion.periods,
                share=MetricValue(exclusion.outcome_share, NumberFormat.PERCENT),
                value=MetricValue(exclusion.event_rate, NumberFormat.PERCENT),
            )
            findings.append(finding)
    return findings


def detect_declining_events(evaluator: Evaluator, model: str) -> list[Finding]:
    decline = find_maturity_decline(evaluator.grouping, model)
    if decline is None:
        return []
    finding = DecliningEvents(
        model=model,
        group=decline.first_period,
        metric=OBSERVED_EXPECTED,
        ratio=MetricValue(decline.last_ratio),
        reference=MetricValue(decline.earlier_ratio),
        last_period_name=str(decline.last_period.name),
    )
    return [finding]
