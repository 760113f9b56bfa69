"""Formatters for the findings that compare models."""

from collections.abc import Sequence

from core.analysis.findings.model_comparison import (
    CalibrationLead,
    CalibrationTradeOff,
    IncomparableModels,
    InsignificantLead,
    MetricTradeOff,
    ModelDifference,
    SecondaryDifference,
    SegmentTradeOff,
    SignificantLead,
)
from core.base.i18n import _
from core.base.messages import format_name_list
from core.stats.intervals import ALPHA
from core.stats.metrics import RANKING
from core.stats.metrics.definition import Direction
from core.views.findings.formatter import (
    MAX_LISTED_NAMES,
    build_placeholders,
    format_finding,
    format_merged,
    join_sentences,
)
from core.views.phrases import quote_group_name, to_mid_sentence_case


def _format_p_value(finding: ModelDifference) -> str:
    """Format the unadjusted p-value, as the tables do, and say so if Holm's correction changes the verdict."""
    p_value = finding.unadjusted_p.text
    text = f"p < {p_value[1:]}" if p_value.startswith("<") else f"p = {p_value}"
    if isinstance(finding, InsignificantLead) and (finding.unadjusted_p.value or 0) < ALPHA:
        return _("{p}, which is not significant after correction for {n} pairs", p=text, n=finding.pairs.text)
    return text


def _build_difference_placeholders(finding: ModelDifference) -> dict[str, object]:
    return build_placeholders(finding) | {"gap": finding.gap, "p": _format_p_value(finding)}


def _append_remark(text: str, finding: ModelDifference) -> str:
    subset = finding.group.subset
    if any(subset.for_model(model) is not subset for model in (finding.model, finding.other_model)):
        note = _("Compared on the {n} rows that every model covers.", n=f"{subset.labeled_row_count:,}")
        text = join_sentences(text, note)
    return join_sentences(text, finding.remark) if finding.remark else text


@format_finding.register
def _format_significant_lead(finding: SignificantLead) -> str:
    placeholders = _build_difference_placeholders(finding)
    if finding.metric in RANKING.metrics:
        text = _(
            "“{model}” ranks better than “{against}”: {metric} {value} against {reference}, a gap of {gap} ({p}).",
            **placeholders,
        )
    else:
        text = _(
            "“{model}” is better than “{against}”: {metric} {value} against {reference}, a gap of {gap} ({p}).",
            **placeholders,
        )
    return _append_remark(text, finding)


@format_merged.register
def _format_merged_significant_leads(first: SignificantLead, others: Sequence[SignificantLead]) -> list[str]:
    text = format_finding(first)
    if names := format_name_list((finding.other_model for finding in others), MAX_LISTED_NAMES):
        text = _("{finding} It is also ahead of {others}.", finding=text, others=names)
    return [text]


@format_finding.register
def _format_insignificant_lead(finding: InsignificantLead) -> str:
    text = _(
        "“{model}” and “{against}” do not differ significantly in {metric}: {value} against {reference}, a gap "
        "of {gap} ({p}).",
        **_build_difference_placeholders(finding),
    )
    return _append_remark(text, finding)


@format_merged.register
def _format_merged_insignificant_leads(first: InsignificantLead, others: Sequence[InsignificantLead]) -> list[str]:
    text = format_finding(first)
    if names := format_name_list((finding.other_model for finding in others), MAX_LISTED_NAMES):
        text = _("{finding} Nor is it clearly ahead of {others}.", finding=text, others=names)
    return [text]


@format_finding.register
def _format_incomparable_models(finding: IncomparableModels) -> str:
    return _(
        "“{a}” and “{b}” cannot be compared. {reason}", a=finding.model, b=finding.other_model, reason=finding.reason
    )


def _build_secondary_placeholders(finding: SecondaryDifference) -> dict[str, object]:
    ideal_value = 0 if finding.other_metric.direction is Direction.LOWER_IS_BETTER else 1
    return build_placeholders(finding) | {
        "other": to_mid_sentence_case(finding.other_metric.name),
        "ideal": ideal_value,
    }


@format_finding.register
def _format_calibration_lead(finding: CalibrationLead) -> str:
    return _(
        "“{model}” is better calibrated than “{against}”: {other} {value} against {reference}, where {ideal} is ideal.",
        **_build_secondary_placeholders(finding),
    )


@format_finding.register
def _format_calibration_trade_off(finding: CalibrationTradeOff) -> str:
    return _(
        "“{model}” is better at ranking than “{against}”, but worse calibrated: {other} {value} against "
        "{reference}, where {ideal} is ideal.",
        **_build_secondary_placeholders(finding),
    )


@format_finding.register
def _format_metric_trade_off(finding: MetricTradeOff) -> str:
    return _(
        "“{model}” leads “{against}” in {metric}, but is behind in {other}: {value} against {reference}.",
        **_build_secondary_placeholders(finding),
    )


@format_finding.register
def _format_segment_trade_off(finding: SegmentTradeOff) -> str:
    return _(
        "“{model}” leads “{against}” overall, but is behind in {n} of {total} segments. In {segment}, its {metric} "
        "is {value} against {reference}.",
        n=len(finding.segments),
        total=finding.segment_count,
        segment=quote_group_name(finding.segments[0]),
        **build_placeholders(finding),
    )
