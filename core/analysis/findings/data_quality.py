"""Findings about the input variables alone: broken feeds, target leakage and drift."""

from dataclasses import dataclass

from core.analysis.diagnostics import feature_summary
from core.analysis.diagnostics.data_quality import FeedFailure, detect_feed_failures
from core.analysis.diagnostics.precompute import should_show_variables
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import DiagnosticFinding, Finding, Severity
from core.analysis.findings.reconciliation import get_alert_rule
from core.analysis.monitoring.alerts import DATA_QUALITY_RULE, SEGMENT_RULE
from core.base.formatting import MetricValue


@dataclass(frozen=True, kw_only=True)
class BrokenFeedFinding(DiagnosticFinding):
    """A variable has become blank or constant, in all rows or in one channel, first in `group`."""

    kind = "broken_feed"
    alert_rule = DATA_QUALITY_RULE
    priority = 0

    severity: Severity = Severity.CRITICAL
    feed: FeedFailure

    @property
    def columns(self) -> tuple[str, ...]:
        return self.feed.variable, *self.feed.channel

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        return {"value": MetricValue(self.feed.share), "reference": MetricValue(self.feed.reference_share)}

    def supersedes(self, other: Finding) -> bool:
        """Return True if `other` is an alarm about this feed's channel, or about a slice of its variable or channel."""
        if not other.is_alarm or get_alert_rule(other) is not SEGMENT_RULE:
            return False
        if isinstance(other, DiagnosticFinding):
            return not set(other.columns).isdisjoint(self.columns)
        levels = other.group.levels
        return any(
            column in levels and levels[column].name == level.name for column, level in self.feed.channel.items()
        )


@dataclass(frozen=True, kw_only=True)
class LeakFinding(DiagnosticFinding):
    """`variable` alone predicts the outcome better than any model, so it may be recorded after the outcome."""

    kind = "leak"

    variable: str
    iv: MetricValue | None  # None unless the outcome is binary.

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.variable,)


@dataclass(frozen=True, kw_only=True)
class VariableDriftFinding(DiagnosticFinding):
    """`variables` have drifted from the reference. `group` and the PSI `value` are those of the first."""

    kind = "variable_shifted"

    variables: tuple[str, ...]  # By descending PSI.
    reference_name: str | None
    value: MetricValue

    @property
    def columns(self) -> tuple[str, ...]:
        return self.variables


def detect_broken_feeds(evaluator: Evaluator, _model: str) -> list[Finding]:
    """Return a finding for each broken feed, the most significant first."""
    if not should_show_variables(evaluator):
        return []
    return [
        BrokenFeedFinding(model=None, group=feed.groups[0], other_groups=feed.groups[1:], feed=feed)
        for feed in detect_feed_failures(evaluator)
    ]


def detect_leaks(evaluator: Evaluator, _model: str) -> list[Finding]:
    """Return a finding for each variable that is suspected of target leakage in the selected group."""
    if not should_show_variables(evaluator):
        return []
    findings: list[Finding] = []
    for summary in feature_summary.summarize_variables(evaluator):
        if summary.is_leak:
            iv = None if summary.counts.iv is None else MetricValue(summary.counts.iv)
            findings.append(LeakFinding(model=None, group=evaluator.selected_group, variable=summary.name, iv=iv))
    return findings


def detect_variable_drift(evaluator: Evaluator, _model: str) -> list[Finding]:
    """Return at most one finding, which lists the drifted variables. A broken feed implies drift, and is omitted."""
    if not should_show_variables(evaluator):
        return []
    broken_variables = {feed.variable for feed in detect_feed_failures(evaluator)}
    drifts = {
        summary.name: drift
        for summary, drift in feature_summary.rank_by_drift(evaluator)
        if summary.name not in broken_variables
    }
    if not drifts:
        return []
    largest_drift = next(iter(drifts.values()))
    finding = VariableDriftFinding(
        model=None,
        group=largest_drift.group,
        variables=tuple(drifts),
        reference_name=evaluator.get_reference().input_name,
        value=MetricValue(largest_drift.psi),
    )
    return [finding]
