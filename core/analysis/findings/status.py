"""The status of a model: its findings and its limits, evaluated together for one group against its reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from core.analysis.dependence.period_shocks import get_bias_shocks
from core.analysis.dependence.serial_correlation import is_time_series
from core.analysis.diagnostics import feature_history, feature_summary
from core.analysis.diagnostics.precompute import should_show_variables, should_show_weak_spots
from core.analysis.evaluator import EnabledAnalyses, Evaluator
from core.analysis.findings.finding import Finding, Severity, remove_superseded
from core.analysis.findings.reconciliation import (
    get_alert_rule,
    merge_alarms,
    remove_alias_duplicates,
    remove_contradicted,
)
from core.analysis.findings.registry import (
    collect_findings,
    collect_model_findings,
    collect_page_findings,
    get_model_evaluator,
)
from core.analysis.findings.relative_bias import measure_relative_bias
from core.analysis.grouping import Group
from core.analysis.maturity import has_immature_outcomes
from core.analysis.monitoring.alert_snapshot import build_alert_snapshot
from core.analysis.monitoring.alerts import (
    ALL_RULES,
    APPROVAL_CHANGE_RULE,
    AUC_DROP_RULE,
    BIAS_RULE,
    DATA_QUALITY_RULE,
    DEGRADATION_RULE,
    KS_RULE,
    OBSERVED_EXPECTED_RULE,
    PSI_RULE,
    SEGMENT_RULE,
    SKILL_RULE,
    VARIABLE_PSI_RULE,
    AlertLevel,
    AlertRule,
    AlertStatus,
    evaluate_alert_rules,
    get_overall_level,
    get_worst_level,
)
from core.analysis.monitoring.measurements import EXPECTED_AUC, LIMIT_ALPHA, MIN_ROWS
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.settings.evaluation_config import CutoffRule, Snapshot

_LEVEL_BY_SEVERITY = {Severity.WARNING: AlertLevel.AMBER, Severity.CRITICAL: AlertLevel.RED}
# A breach of each key is no separate finding beside an alarm or an earlier breach of these rules, which cause it.
_CAUSES: dict[AlertRule, tuple[AlertRule, ...]] = {
    KS_RULE: (AUC_DROP_RULE, SKILL_RULE),
    AUC_DROP_RULE: (SKILL_RULE,),
    APPROVAL_CHANGE_RULE: (PSI_RULE,),
    VARIABLE_PSI_RULE: (PSI_RULE, APPROVAL_CHANGE_RULE),
}


@dataclass(frozen=True, kw_only=True)
class LimitBreach(Finding):
    """A value is past its limit with evidence, and no other alarm accounts for that."""

    kind = "limit"
    priority = 50

    status: AlertStatus
    reference_name: str

    @property
    def rule(self) -> AlertRule:
        return self.status.rule

    @property
    def against(self) -> str:
        return self.reference_name

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        return {"value": self.status.value}


@dataclass(frozen=True)
class StatusReport:
    model: str
    group: Group
    reference_name: str
    statuses: list[AlertStatus]
    findings: list[Finding]  # Those of the model and of the data, with each `LimitBreach`.
    has_selective_outcomes: bool


@dataclass(frozen=True)
class OverallStatus:
    level: AlertLevel
    worst_finding: Finding | None  # None unless `level` is amber or red.


def select_alarms(findings: Iterable[Finding], rule: AlertRule) -> list[Finding]:
    """Return the alarms among `findings` that belong to `rule`."""
    return [finding for finding in findings if finding.is_alarm and get_alert_rule(finding) is rule]


def _list_tested_rules(evaluator: Evaluator, group: Group) -> list[AlertRule]:
    """Return the rules without limits whose detectors have run on `group`, so that no alarm means green."""
    rules = []
    if should_show_variables(evaluator) and feature_summary.get_reference_variables(evaluator, group):
        rules.append(DATA_QUALITY_RULE)
    if not group.subset.labeled_row_count:
        return rules
    rules.append(SKILL_RULE)
    if should_show_weak_spots(evaluator) or evaluator.grouping.config.segments:
        rules.append(SEGMENT_RULE)
    return [*rules, *(rule for rule in (DEGRADATION_RULE, BIAS_RULE) if rule.key in evaluator.task.alert_rule_keys)]


def _compute_evidence_levels(evaluator: Evaluator, group: Group) -> dict[AlertRule, AlertLevel]:
    """Return the limit rules whose value in `group` is meaningless, or is within what periods vary by."""
    grouping, model = evaluator.grouping, evaluator.model
    levels: dict[AlertRule, AlertLevel] = {}
    if is_time_series(grouping.overall_group.subset):
        levels |= dict.fromkeys((PSI_RULE, VARIABLE_PSI_RULE, APPROVAL_CHANGE_RULE), AlertLevel.UNKNOWN)
    if not evaluator.has_scores:
        return levels
    if get_bias_shocks(grouping, model).variance:
        bias = measure_relative_bias(evaluator, model, group.subset)
        if bias and bias.p_value >= LIMIT_ALPHA:
            levels[OBSERVED_EXPECTED_RULE] = AlertLevel.TOO_FEW
    if has_immature_outcomes(grouping, model, group):
        ratio = build_alert_snapshot(evaluator, model, group).metrics.get("observed_expected", 0.0)
        if ratio < 1:
            levels[OBSERVED_EXPECTED_RULE] = AlertLevel.UNKNOWN
    return levels


def compute_finding_levels(evaluator: Evaluator, group: Group, findings: Sequence[Finding]) -> dict[str, AlertLevel]:
    """Return `Snapshot.finding_levels` of `group`, to which `findings` apply."""
    default_level = AlertLevel.GREEN if group.subset.case_count >= MIN_ROWS else AlertLevel.TOO_FEW
    levels = dict.fromkeys(_list_tested_rules(evaluator, group), default_level)
    levels |= _compute_evidence_levels(evaluator, group)
    for finding in findings:
        rule = get_alert_rule(finding)
        if rule is AUC_DROP_RULE and rule.key not in evaluator.task.alert_rule_keys:
            rule = DEGRADATION_RULE
        if finding.kind == "too_few" and rule and levels.get(rule) is AlertLevel.GREEN:
            levels[rule] = AlertLevel.TOO_FEW
        levels |= {rule: AlertLevel.UNKNOWN for rule in ALL_RULES if finding.waives(rule, group)}
    for rule in ALL_RULES:
        if alarms := select_alarms(findings, rule):
            levels[rule] = _LEVEL_BY_SEVERITY[max(alarm.severity for alarm in alarms)]
    return {rule.key: level for rule, level in levels.items()}


def _is_monitoring(evaluator: Evaluator) -> bool:
    """Return True if the settings or an out-of-time sample imply monitoring. A train/test split alone does not."""
    config = evaluator.config
    is_out_of_time = detect_sample_kind(evaluator.selected_group.name or "") is SampleKind.OUT_OF_TIME
    return bool(config.limits or config.frozen or config.approvals or is_out_of_time)


def _is_status_applicable(evaluator: Evaluator, model: str, status: AlertStatus) -> bool:
    """Return False for a rule that the task lacks, and for approvals at a default threshold."""
    if status.level.is_alarm and status.rule is not APPROVAL_CHANGE_RULE:
        return True
    if status.rule is VARIABLE_PSI_RULE:
        return status.value.value is not None
    if status.rule in (KS_RULE, AUC_DROP_RULE, OBSERVED_EXPECTED_RULE):
        return status.rule.key in evaluator.task.alert_rule_keys
    if status.rule is APPROVAL_CHANGE_RULE:
        config = evaluator.config
        is_chosen = model in config.cutoffs and config.cutoffs[model].rule is not CutoffRule.HALF_OR_WIDEST_GAP
        is_implied = evaluator.dataset.get_model(model).implied_threshold is not None
        has_cutoff = is_chosen or model in config.frozen or is_implied
        return has_cutoff and status.rule.key in evaluator.task.alert_rule_keys
    return True


def _build_breaches(report: StatusReport) -> list[Finding]:
    """Return a finding for each amber or red status that no alarm in `report` accounts for."""
    findings = list(report.findings)
    amber_rules = [status.rule for status in report.statuses if status.level is AlertLevel.AMBER]
    # The drop in AUC comes before KS, as its cause.
    for status in sorted(report.statuses, key=lambda status: status.rule is KS_RULE):
        causes = [status.rule, DATA_QUALITY_RULE, *_CAUSES.get(status.rule, ())]
        if status.level is AlertLevel.RED:
            # Otherwise a red verdict would be explained by an amber finding.
            causes = [rule for rule in causes if rule not in amber_rules]
        if status.level.is_alarm and not any(select_alarms(findings, rule) for rule in causes):
            severity = Severity.CRITICAL if status.level is AlertLevel.RED else Severity.WARNING
            findings.append(
                LimitBreach(
                    model=report.model,
                    group=report.group,
                    severity=severity,
                    status=status,
                    reference_name=report.reference_name,
                )
            )
    return findings[len(report.findings) :]


def _build_report(evaluator: Evaluator, group: Group, baseline: Snapshot) -> StatusReport:
    model = evaluator.model
    findings = merge_alarms(collect_model_findings(evaluator))
    snapshot = replace(
        build_alert_snapshot(evaluator, model, group), finding_levels=compute_finding_levels(evaluator, group, findings)
    )
    if should_show_variables(evaluator):
        snapshot = replace(snapshot, variable_counts=feature_history.count_variables(evaluator, group))
        baseline = replace(
            baseline, variables=tuple(feature_summary.get_reference_variables(evaluator, group).values())
        )
    statuses = evaluate_alert_rules(snapshot, baseline, evaluator.config.limits)
    statuses = [status for status in statuses if _is_status_applicable(evaluator, model, status)]
    report = StatusReport(model, group, baseline.name, statuses, findings, EXPECTED_AUC in snapshot.metrics)
    return replace(report, findings=[*findings, *_build_breaches(report)])


@cache_on_instance
def build_status_report(evaluator: Evaluator, model: str) -> StatusReport | None:
    """Return the report for the selected group if it has a reference, else for the latest period, else None."""
    if not _is_monitoring(evaluator):
        return None
    if model != evaluator.model:
        return build_status_report(get_model_evaluator(evaluator, model), model)
    for group in (evaluator.selected_group, *evaluator.grouping.dated_periods[-1:]):
        if baseline := evaluator.get_reference(model).get_snapshot(group):
            return _build_report(evaluator, group, baseline)
    return None


@cache_on_instance
def disable_diagnostics(evaluator: Evaluator) -> Evaluator:
    """Return `evaluator` without the analyses that read every input variable."""
    return replace(evaluator, enabled_analyses=EnabledAnalyses(variables=False, weak_spots=False))


def build_status_reports(evaluator: Evaluator) -> list[StatusReport]:
    """Return the status report of each model that has one."""
    return list(filter(None, (build_status_report(evaluator, model) for model in evaluator.models)))


def collect_limit_breaches(evaluator: Evaluator) -> list[Finding]:
    reports = build_status_reports(evaluator)
    return [finding for report in reports for finding in report.findings if isinstance(finding, LimitBreach)]


def with_limit_breaches(evaluator: Evaluator, findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` and every `LimitBreach`, without the reassurances that those contradict."""
    breaches = remove_alias_duplicates(evaluator, collect_limit_breaches(evaluator))
    return [*remove_contradicted(findings, breaches), *breaches]


def collect_report_findings(evaluator: Evaluator) -> list[Finding]:
    """Return every finding of a report, with one alarm for each cause."""
    findings = [*collect_findings(evaluator), *collect_findings(evaluator, is_diagnostic=True)]
    return merge_alarms(remove_superseded(with_limit_breaches(evaluator, findings)))


def compute_overall_status(evaluator: Evaluator, model: str | None = None) -> OverallStatus:
    """Return the status of `model`, or the worst of all models, with the finding that matters most.

    A model with no status report is judged by its findings alone. This runs the enabled diagnostics, so the window
    must call it in the background, after `precompute.prepare_report`.
    """
    levels: list[AlertLevel] = []
    ranked_alarms: list[tuple[AlertLevel, Finding]] = []
    for name in [model] if model else evaluator.models:
        model_evaluator = get_model_evaluator(evaluator, name)
        if report := build_status_report(evaluator, name):
            statuses, findings = report.statuses, report.findings
        else:
            findings = merge_alarms(collect_model_findings(model_evaluator))
            finding_levels = compute_finding_levels(model_evaluator, evaluator.selected_group, findings)
            statuses = [AlertStatus(rule, finding_levels[rule.key]) for rule in ALL_RULES if rule.key in finding_levels]
        levels.append(get_overall_level(statuses))
        ranked_alarms += (
            (status.level, alarm) for status in statuses for alarm in select_alarms(findings, status.rule)
        )
    # A broken feed comes first, since it may cause the other alarms.
    ranked_alarms.sort(
        key=lambda pair: (pair[0] is not AlertLevel.RED, pair[1].model is not None, -pair[1].severity, pair[1].priority)
    )
    return OverallStatus(get_worst_level(levels), next((alarm for _level, alarm in ranked_alarms), None))


def is_explained_by_case_mix(evaluator: Evaluator, report: StatusReport) -> bool:
    """Return True if the drop in AUC is amber or red only through case mix."""
    if not any(status.rule is AUC_DROP_RULE and status.level.is_alarm for status in report.statuses):
        return False
    findings = collect_page_findings(evaluator, "stability", report.model)
    return any(finding.kind == "harder" and finding.group is report.group for finding in findings)
