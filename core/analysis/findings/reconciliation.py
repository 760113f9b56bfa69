"""Makes the findings of independent detectors consistent: one alarm for each cause, and no contradictions."""

from collections.abc import Sequence
from dataclasses import replace

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, GroupFinding, PooledBaseline
from core.analysis.monitoring.alerts import (
    AUC_DROP_RULE,
    BIAS_RULE,
    DATA_QUALITY_RULE,
    DEGRADATION_RULE,
    OBSERVED_EXPECTED_RULE,
    PSI_RULE,
    SEGMENT_RULE,
    SKILL_RULE,
    AlertRule,
)

# By `kind`, the rules whose alarms contradict a reassuring finding.
_CONTRADICTING_RULES: dict[str, tuple[AlertRule, ...]] = {
    "stable": (PSI_RULE, DATA_QUALITY_RULE),
    "calibrated": (OBSERVED_EXPECTED_RULE,),
    "no_weak_spot": (SEGMENT_RULE, DATA_QUALITY_RULE),
    "harder": (DATA_QUALITY_RULE,),
}


def get_alert_rule(finding: Finding) -> AlertRule | None:
    """Return the row of the status table that `finding` belongs to. Every alarm has one."""
    rule = finding.rule
    if rule is AUC_DROP_RULE and isinstance(finding, GroupFinding):
        if finding.baseline is PooledBaseline.OTHER_GROUPS:
            return SEGMENT_RULE
        if finding.metric.key != "roc_auc":
            return DEGRADATION_RULE
    if rule is None and finding.is_alarm:
        return BIAS_RULE if finding.kind in ("biased", "miscalibrated") else SKILL_RULE
    return rule


def remove_contradicted(findings: Sequence[Finding], others: Sequence[Finding] = ()) -> list[Finding]:
    """Return `findings` without the reassurances that an alarm among them or among `others` contradicts."""
    subjects = {(alarm.model, get_alert_rule(alarm)) for alarm in (*findings, *others) if alarm.is_alarm}

    def is_contradicted(finding: Finding) -> bool:
        rules = _CONTRADICTING_RULES.get(finding.kind, ())
        return any((model, rule) in subjects for model in (finding.model, None) for rule in rules)

    return [finding for finding in findings if not is_contradicted(finding)]


def remove_alias_duplicates(evaluator: Evaluator, findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` without those that repeat, for another scale of one model, a finding of its representative."""

    def get_key(finding: Finding, model: str | None) -> tuple[object, ...]:
        return type(finding), model, finding.group, finding.rule, finding.against

    keys = {get_key(finding, finding.model) for finding in findings}
    aliases = {
        model: evaluator.list_aliases(model)[0] for model in evaluator.models if model not in evaluator.distinct_models
    }
    return [
        finding
        for finding in findings
        if finding.model not in aliases or get_key(finding, aliases[finding.model]) not in keys
    ]


def merge_alarms(findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` with the alarms that differ only in their group as one: the most severe, then the first."""
    findings_by_cause: dict[object, list[Finding]] = {}
    for index, finding in enumerate(findings):
        is_mergeable = finding.is_alarm and isinstance(finding, GroupFinding)
        findings_by_cause.setdefault(finding.merge_key if is_mergeable else index, []).append(finding)
    merged_findings = []
    for same_cause in findings_by_cause.values():
        worst, *others = sorted(same_cause, key=lambda finding: -finding.severity)
        other_groups = (*worst.other_groups, *(group for other in others for group in other.groups))
        merged_findings.append(replace(worst, other_groups=other_groups) if others else worst)
    return merged_findings
