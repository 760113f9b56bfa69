"""The formatter for a value that is past its limit."""

from core.analysis.findings.finding import Severity
from core.analysis.findings.status import LimitBreach
from core.base.i18n import _
from core.views.findings.formatter import build_placeholders, format_finding


@format_finding.register
def _format_limit_breach(finding: LimitBreach) -> str:
    placeholders = build_placeholders(finding) | {"check": finding.rule.name}
    if finding.status.variable:
        placeholders["check"] = _("The PSI of “{variable}”", variable=finding.status.variable)
    if finding.severity is Severity.CRITICAL:
        return _("{check} is {value} for “{model}” in {place}, which is past the red limit.", **placeholders)
    return _("{check} is {value} for “{model}” in {place}, which is past the amber limit.", **placeholders)
