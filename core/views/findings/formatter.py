"""The generic functions that format findings, dispatched on the class of the finding."""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from itertools import groupby

from core.analysis.findings.finding import Finding, GroupFinding, MetricFinding, Severity
from core.analysis.grouping import Group
from core.base.i18n import _
from core.base.messages import format_name_list
from core.views.phrases import format_group_name, quote_group_name, to_mid_sentence_case

MAX_LISTED_NAMES = 5  # Of the other groups, models or variables to which a finding applies.


class FindingText(str):
    """The text of a finding, which keeps what the window needs to order, colour and link it among other sentences."""

    kind: str
    severity: Severity
    model: str | None

    @classmethod
    def from_finding(cls, text: str, finding: Finding) -> FindingText:
        finding_text = cls(text)
        finding_text.kind, finding_text.severity, finding_text.model = finding.kind, finding.severity, finding.model
        return finding_text


@singledispatch
def format_finding(finding: Finding) -> str:
    """Return the text of `finding` in the current language."""
    raise NotImplementedError(f"no formatter is registered for {type(finding).__name__}")


@singledispatch
def format_merged(first: Finding, others: Sequence[Finding]) -> list[str]:
    """Return the texts of consecutive findings that have the same `merge_key`: by default, one for each."""
    return [format_finding(finding) for finding in (first, *others)]


@format_merged.register
def _format_merged_groups(first: GroupFinding, others: Sequence[GroupFinding]) -> list[str]:
    # A period that has the same rows as the first group, such as the only month of a sample, is not listed again.
    groups = [*first.other_groups, *(group for finding in others for group in finding.groups)]
    groups = [group for group in groups if not group.subset.has_same_rows(first.group.subset)]
    return [append_affected_groups(format_finding(first), groups)]


def format_findings(findings: Iterable[Finding]) -> list[str]:
    """Return the texts of `findings` in order, merging consecutive findings that have the same `merge_key`."""
    texts: list[str] = []
    for _key, (first, *others) in groupby(findings, lambda finding: finding.merge_key):
        merged_texts, sources = format_merged(first, others), [first, *others]
        if len(merged_texts) != len(sources):
            sources = [max(sources, key=lambda finding: finding.severity)] * len(merged_texts)
        texts += map(FindingText.from_finding, merged_texts, sources, strict=True)
    return texts


def build_placeholders(finding: Finding) -> dict[str, object]:
    """Return the common placeholders of a sentence, and each of `finding.metric_values` without its interval."""
    placeholders: dict[str, object] = {name: value.text for name, value in finding.metric_values.items()}
    placeholders |= {"model": finding.model, "against": finding.against, "place": quote_group_name(finding.group)}
    if isinstance(finding, MetricFinding):
        placeholders["metric"] = to_mid_sentence_case(finding.metric.name)
    return placeholders


def append_affected_groups(text: str, groups: Iterable[Group]) -> str:
    """Return `text` followed by the names of the other `groups` to which it applies, if any."""
    if names := format_name_list(map(format_group_name, groups), MAX_LISTED_NAMES):
        return _("{finding} Also affected: {others}.", finding=text, others=names)
    return text


def join_sentences(first: object, second: object) -> str:
    """Join two sentences through the catalogue, because Chinese has no space between them."""
    return _("{sentence} {next}", sentence=first, next=second)
