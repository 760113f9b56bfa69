"""Findings as sentences. Importing each module registers its formatters."""

from core.views.findings import calibration, comparison, diagnostics, impact, limits, skill, stability  # noqa: F401
from core.views.findings.formatter import FindingText, format_finding, format_findings

__all__ = ["FindingText", "format_finding", "format_findings"]
