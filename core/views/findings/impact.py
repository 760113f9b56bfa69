"""The formatter for a low ratio of approval rates."""

from core.analysis.findings.impact import MIN_IMPACT_RATIO, LowImpactRatio
from core.base.i18n import _
from core.views.findings.formatter import append_affected_groups, build_placeholders, format_finding
from core.views.phrases import quote_group_name


@format_finding.register
def _format_low_impact_ratio(finding: LowImpactRatio) -> str:
    text = _(
        "“{model}” approves {approval_rate} of {place} and {highest_rate} of {highest}: an impact ratio of {value}, "
        "which is below {limit}.",
        highest=quote_group_name(finding.highest_group),
        limit=MIN_IMPACT_RATIO,
        **build_placeholders(finding),
    )
    return append_affected_groups(text, finding.other_groups)
