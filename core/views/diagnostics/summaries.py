"""The selection of diagnostic findings for each tab and report."""

from core.analysis.diagnostics import feature_summary
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, remove_superseded
from core.analysis.findings.registry import collect_findings, collect_page_findings, iter_overview_alarms
from core.analysis.monitoring.alerts import get_psi_limit
from core.base.i18n import _
from core.views.findings import format_findings


def summarize_diagnostics(evaluator: Evaluator) -> list[str]:
    """Return the sentences for a report: every model's alarms, then the active model's other findings."""
    findings = remove_superseded(collect_findings(evaluator, is_diagnostic=True))
    findings = [finding for finding in findings if finding.is_alarm or finding.model in (None, evaluator.model)]
    return format_findings(sorted(findings, key=lambda finding: not finding.is_alarm))


def get_top_alarms(evaluator: Evaluator) -> list[Finding]:
    """Return the worst data quality issue and the active model's worst weak spot, where they exist."""
    return [alarms[0] for _page, alarms in iter_overview_alarms(evaluator, evaluator.model, is_diagnostic=True)]


def summarize_weak_spots(evaluator: Evaluator) -> list[str]:
    """Return the sentence for the worst weak spot only, since the table below it lists them all."""
    return format_findings(collect_page_findings(evaluator, "segments", is_diagnostic=True))[:1]


def summarize_changes(evaluator: Evaluator) -> list[str]:
    return format_findings(collect_page_findings(evaluator, "stability", is_diagnostic=True))


def summarize_variables(evaluator: Evaluator) -> list[str]:
    texts = format_findings(collect_page_findings(evaluator, "variables", is_diagnostic=True))
    ranked = feature_summary.rank_by_information_value(evaluator)
    psi_values = [
        drift.psi
        for variable_summary in feature_summary.summarize_variables(evaluator)
        for drift in variable_summary.drifts.values()
    ]
    if psi_values and not texts:
        if max(psi_values) > get_psi_limit(evaluator).red:
            texts.append(_("No variable has clearly shifted, but some groups have too few rows to tell."))
        else:
            texts.append(_("No variable has shifted markedly: PSI is at most {value}.", value=f"{max(psi_values):.2f}"))
    if ranked and len(texts) < 2:
        values = {"variable": ranked[0].name, "value": f"{ranked[0].counts.iv:.2f}"}
        texts.append(_("“{variable}” is the most predictive variable: its IV is {value}.", **values))
    return texts
