"""The overall status and the leading findings, which open a report and a slide deck."""

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, Severity
from core.analysis.findings.model_comparison import ComparisonFinding
from core.analysis.findings.reconciliation import get_alert_rule
from core.analysis.findings.status import build_status_report, collect_report_findings, compute_overall_status
from core.base.i18n import _
from core.export.document.blocks import StatusBlock, TextBlock
from core.settings.evaluation_config import AlertLevel
from core.views import summaries
from core.views.findings import format_findings
from core.views.stability.status_tables import STATUS_LABELS

_MAX_FINDINGS = 5


def _list_own_findings(evaluator: Evaluator) -> list[Finding]:
    """Return the findings about the active model or the data, without the comparisons of models."""
    return [
        finding
        for finding in collect_report_findings(evaluator)
        if finding.model in (None, evaluator.model) and not isinstance(finding, ComparisonFinding)
    ]


def _rank_alarms(evaluator: Evaluator) -> dict[str, AlertLevel]:
    """Return the level of each alarm about the active model or the data, by its text, the worst first."""
    overall_status, report = (
        compute_overall_status(evaluator, evaluator.model),
        build_status_report(evaluator, evaluator.model),
    )
    red_rules = {status.rule for status in report.statuses if status.level is AlertLevel.RED} if report else set()
    alarms = [finding for finding in _list_own_findings(evaluator) if finding.is_alarm]
    alarms.sort(key=lambda alarm: (alarm.model is not None, -alarm.severity, alarm.priority))
    if overall_status.worst_finding:
        alarms.insert(0, overall_status.worst_finding)
    level_by_text: dict[str, AlertLevel] = {}
    for alarm in alarms:
        # A value past its red limit raises the first alarm of its rule.
        is_red = alarm.severity is Severity.CRITICAL or get_alert_rule(alarm) in red_rules
        red_rules.discard(get_alert_rule(alarm))
        level_by_text.setdefault(format_findings([alarm])[0], AlertLevel.RED if is_red else AlertLevel.AMBER)
    return dict(sorted(level_by_text.items(), key=lambda pair: pair[1] is not AlertLevel.RED))


def _list_remarks(evaluator: Evaluator) -> list[str]:
    """Return the findings that are not alarms: caveats, the main comparison of models, then the rest."""
    remarks = [finding for finding in _list_own_findings(evaluator) if not finding.is_alarm]
    return [
        *format_findings(finding for finding in remarks if finding.is_caveat),
        *summaries.summarize_comparison(evaluator)[:1],
        *format_findings(finding for finding in remarks if not finding.is_caveat),
    ]


def build_status_block(evaluator: Evaluator) -> StatusBlock:
    """Return the active model's overall status with its alarm count. Call `prepare_report` first."""
    level, alarm_count = compute_overall_status(evaluator, evaluator.model).level, len(_rank_alarms(evaluator))
    text = _("No alarm for “{model}”", model=evaluator.model)
    if alarm_count == 1:
        text = _("1 alarm for “{model}”", model=evaluator.model)
    elif alarm_count:
        text = _("{n} alarms for “{model}”", n=alarm_count, model=evaluator.model)
    return StatusBlock(level, str(STATUS_LABELS[level]), text)


def build_leading_findings(evaluator: Evaluator) -> TextBlock:
    """Return at most `_MAX_FINDINGS` findings, alarms first and marked with their level."""
    alarm_levels = _rank_alarms(evaluator)
    texts = list(dict.fromkeys([*alarm_levels, *_list_remarks(evaluator)]))
    return TextBlock(texts[:_MAX_FINDINGS], _("Findings"), alarm_levels=alarm_levels)


def build_further_findings(evaluator: Evaluator) -> TextBlock:
    """Return the findings that `build_leading_findings` omits, with those about the other models."""
    alarm_levels = _rank_alarms(evaluator)
    for finding in collect_report_findings(evaluator):
        if finding.is_alarm:
            level = AlertLevel.RED if finding.severity is Severity.CRITICAL else AlertLevel.AMBER
            alarm_levels.setdefault(format_findings([finding])[0], level)
    shown_texts = set(build_leading_findings(evaluator).items)
    texts = dict.fromkeys([*alarm_levels, *_list_remarks(evaluator), *summaries.summarize_comparison(evaluator)])
    return TextBlock(
        [text for text in texts if text not in shown_texts], _("Further findings"), alarm_levels=alarm_levels
    )
