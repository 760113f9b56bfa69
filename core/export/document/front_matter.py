"""The front matter of a report: title, summary, opinion and description of the data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import filterfalse
from pathlib import Path
from typing import Any

from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.stability import PSI, get_reference_name
from core.analysis.pipeline import Analysis
from core.base.formatting import MetricValue
from core.base.i18n import _, get_language
from core.base.messages import Notice, format_name_list
from core.data.dataset import Dataset
from core.data.filters import format_filter
from core.export.document import committee
from core.export.document.blocks import Block, Document, FormTable, KeyMetricsBlock, Section, TableOfContents, TextBlock
from core.export.document.outlines import SHORT_OUTLINE, Outline
from core.settings.analysis_config import ReportOptions
from core.stats.metrics import Metric
from core.views import summaries
from core.views.findings.formatter import join_sentences
from core.views.items import build_for_active_model
from core.views.overview import coverage_tables, metric_tables
from core.views.overview.row_counts import build_row_count_table, format_rows_used
from core.views.phrases import describe_selection, format_decision_rule, format_zone_rule
from core.views.profiles import get_profile
from core.views.stability.status_tables import (
    build_grouped_status_tables,
    build_model_status_table,
    build_status_overview_table,
)
from core.views.table import Column, Table


def _select_key_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return up to six metrics: four that lead in the field and two at the cutoff. PSI replaces the fourth."""
    has_psi = PSI in evaluator.iter_metrics(evaluator.model)
    profile, at_cutoff = get_profile(), []
    if evaluator.has_scores:
        share, rate, recall = evaluator.cutoff_metrics
        at_cutoff = [share, rate] if evaluator.config.approvals or not evaluator.has_outcomes else [rate, recall]
    headline = metric_tables.get_headline_metrics(evaluator)
    if evaluator.has_outcomes:
        leading = [
            metric for metric in evaluator.iter_metrics(evaluator.model) if metric.key in profile.leading_metrics
        ]
        headline = profile.sort_metrics(dict.fromkeys([*leading, *headline]))
    headline = [metric for metric in headline if metric not in (*at_cutoff, PSI)]
    return [*headline[:3], *at_cutoff, PSI] if has_psi else [*headline[:4], *at_cutoff]


def build_key_metrics_block(evaluator: Evaluator) -> KeyMetricsBlock:
    """Return the active model's key metrics, without the undefined ones unless all are undefined."""
    named_values = []
    for metric in _select_key_metrics(evaluator):
        if isinstance(metric_value := metric_tables.build_metric_cell(evaluator, metric, evaluator.model), MetricValue):
            named_values.append((str(metric.name), metric_value))
    defined_values = [(name, metric_value) for name, metric_value in named_values if metric_value.value is not None]
    return KeyMetricsBlock(
        " · ".join(filter(None, [evaluator.model, describe_selection(evaluator)])), defined_values or named_values
    )


def _build_metadata_table(analysis: Analysis, outline: Outline, period: str) -> FormTable | None:
    evaluator, options = analysis.evaluator, analysis.config.report
    metadata = {
        Column("model", _("Model")): options.model_name,
        Column("model_version", _("Model version")): options.model_version,
        Column("prepared_by", _("Prepared by")): options.author,
    }
    if outline.is_formal:
        metadata |= {
            Column("model", _("Model")): options.model_name or evaluator.model,
            Column("period", _("Period")): period,
            Column("report_date", _("Report date")): date.today().isoformat(),
        }
    # A report that will be signed keeps its empty fields, to be filled in by hand.
    metadata = {column: value for column, value in metadata.items() if value or outline.is_signed}
    return FormTable("particulars", "", list(metadata), [list(metadata.values())]) if metadata else None


def _format_brief_row_count(dataset: Dataset) -> str:
    """Return the number of rows used, without the reasons for which the others were excluded."""
    if dataset.rows_used and dataset.exclusions:
        return _("{used} of {read} rows used", used=f"{dataset.rows_used:,}", read=f"{dataset.rows_read:,}")
    return format_rows_used(dataset)


def build_titled_document(
    analysis: Analysis, sections: Sequence[Section], outline: Outline = SHORT_OUTLINE, is_brief: bool = False
) -> Document:
    """Return `sections` as a document with a title, a subtitle on the data, and the metadata table.

    With `is_brief`, the subtitle omits why rows were excluded.
    """
    evaluator, options = analysis.evaluator, analysis.config.report
    format_row_count = _format_brief_row_count if is_brief else format_rows_used
    subtitle_parts = [analysis.file_name, format_row_count(evaluator.dataset)]
    if subset_name := describe_selection(evaluator):
        subtitle_parts.append(_("Showing {rows}", rows=subset_name))
    period = coverage_tables.format_date_range(evaluator, evaluator.selected_group) or analysis.config.inputs.month
    if not outline.is_formal:
        today = date.today().isoformat()
        subtitle_parts += (
            [_("Data of {period}", period=period), _("Written on {date}", date=today)] if period else [today]
        )
    title, metadata_table = options.title or str(outline.title), _build_metadata_table(analysis, outline, period or "")
    return Document(title, " · ".join(subtitle_parts), get_language(), sections, metadata_table, options.template)


def _iter_inference_blocks(analysis: Analysis) -> Iterator[Block]:
    if analysis.load_result.inferences:
        yield TextBlock(list(map(str, analysis.list_inferences())), _("How the file was read"))


def _iter_sign_off_blocks(options: ReportOptions, outline: Outline) -> Iterator[Block]:
    if options.opinion.strip() or outline.is_signed:
        lines = options.opinion.strip().splitlines() or [_("No opinion has been given yet.")]
        yield TextBlock(lines, _("Opinion"), bulleted=False)
    signatories = {
        _("Prepared by"): options.author,
        _("Reviewed by"): options.reviewer,
        _("Approved by"): options.approver,
    }
    if outline.is_signed or options.reviewer or options.approver:
        table_rows = [[role_label, name, "", ""] for role_label, name in signatories.items()]
        yield FormTable(
            "signatures",
            _("Signatures"),
            [
                Column("role", _("Sign-off")),
                Column("name", _("Signed by")),
                Column("signature", _("Signature")),
                Column("date", _("Date")),
            ],
            table_rows,
        )


def _iter_notice_blocks(notices: Iterable[Notice]) -> Iterator[Block]:
    if texts := [str(notice.text) for notice in notices]:
        yield TextBlock(texts, _("Notices"))


def _iter_note_blocks(options: ReportOptions) -> Iterator[Block]:
    if options.notes.strip():
        yield TextBlock(options.notes.strip().splitlines(), _("Notes"), bulleted=False)


def _cites_lines(notice: Notice) -> bool:
    return not {"line", "lines"}.isdisjoint(notice.text.values)


def iter_line_notice_blocks(analysis: Analysis) -> Iterator[Block]:
    """Yield the notices that cite lines of the data file, which a paged report keeps in its audit record."""
    return _iter_notice_blocks(filter(_cites_lines, analysis.list_report_notices()))


def _iter_summary_blocks(analysis: Analysis, outline: Outline) -> Iterator[Block | None]:
    evaluator, options = analysis.evaluator, analysis.config.report
    yield build_key_metrics_block(evaluator)
    yield from build_grouped_status_tables(evaluator)
    yield TextBlock(summaries.build_report_summary(evaluator), _("Findings"))
    yield metric_tables.build_sample_comparison_table(evaluator)
    if not outline.is_formal:
        yield from _iter_inference_blocks(analysis)
    yield from _iter_notice_blocks(analysis.list_report_notices())
    yield from _iter_note_blocks(options)
    yield from _iter_sign_off_blocks(options, outline)


def _iter_first_page_blocks(analysis: Analysis, outline: Outline) -> Iterator[Block]:
    evaluator = analysis.evaluator
    status, findings = committee.build_status_block(evaluator), committee.build_leading_findings(evaluator)
    if outline.is_formal or status.level.is_alarm:
        yield status
    if findings.items:
        yield findings
    yield build_key_metrics_block(evaluator)
    yield TextBlock([reduce(join_sentences, summaries.build_introduction(evaluator))], bulleted=False)
    yield from _iter_sign_off_blocks(analysis.config.report, outline)
    if outline.is_complete:
        yield TableOfContents()


def _iter_status_blocks(analysis: Analysis, outline: Outline) -> Iterator[Block | None]:
    evaluator = analysis.evaluator
    yield build_for_active_model(evaluator, build_model_status_table)
    findings = committee.build_further_findings(evaluator)
    if texts := [*findings.items, *summaries.describe_folds(evaluator, evaluator.models)]:
        yield replace(findings, items=texts)
    yield from _iter_notice_blocks(filterfalse(_cites_lines, analysis.list_report_notices()))
    yield from _iter_note_blocks(analysis.config.report)
    yield metric_tables.build_sample_comparison_table(evaluator)
    yield build_status_overview_table(evaluator)
    if not outline.is_formal:
        yield from _iter_inference_blocks(analysis)


def _drop_examples(row_count_table: Table) -> Table:
    """Return `row_count_table` without its column of line numbers, which belong in the audit record."""
    return replace(row_count_table, columns=row_count_table.columns[:2], rows=[row[:2] for row in row_count_table.rows])


def _iter_data_blocks(analysis: Analysis) -> Iterator[Block]:
    evaluator, roles = analysis.evaluator, analysis.load_result.roles
    has_zones = evaluator.has_review_zone(evaluator.model) or evaluator.config.get_strategy(evaluator.model)
    format_rule = format_zone_rule if has_zones else format_decision_rule
    facts = {
        _("Files"): format_name_list(Path(source.path).name for source in analysis.config.inputs.sources),
        _("Outcome"): coverage_tables.describe_target(evaluator),
        _("Definition of the outcome"): analysis.config.report.outcome_definition,
        _("Outcomes left out"): format_name_list(roles.leave_out) if roles.leave_out else "",
        _("Models"): format_name_list(evaluator.models),
        _("Threshold"): format_rule(evaluator, evaluator.model) if evaluator.has_scores else "",
        _("Reference"): get_reference_name(evaluator),
        _("Filter"): format_filter(evaluator.row_filter),
        _("Weight"): roles.weight,
    }
    table_rows = [[label, value] for label, value in facts.items() if value]
    yield Table(
        "scope",
        _("What was evaluated"),
        [Column("item", _("Item")), Column("description", _("Description"))],
        table_rows,
    )
    yield coverage_tables.build_coverage_table(evaluator)
    # Before any outcome is known, a table of excluded rows would be meaningless.
    if evaluator.dataset.rows_used:
        yield _drop_examples(build_row_count_table(evaluator.dataset))
    yield from _iter_inference_blocks(analysis)


def build_data_section(analysis: Analysis, outline: Outline) -> Section:
    """Return the Data section, which is empty unless the outline is formal or the outcome is defined."""
    has_content = outline.is_formal or analysis.config.report.outcome_definition
    return Section(_("Data"), list(_iter_data_blocks(analysis)) if has_content else [])


def build_summary_section(analysis: Analysis, outline: Outline) -> Section:
    """Return the summary of a report without pages: every model's status, and every finding."""
    return Section(_("Summary"), list(filter(None, _iter_summary_blocks(analysis, outline))))


def build_opening_sections(analysis: Analysis, outline: Outline) -> list[Section]:
    """Return the first page of a paged report, then the status table and the findings that it has no room for.

    An informal report has both in one section.
    """
    first_blocks = list(_iter_first_page_blocks(analysis, outline))
    status_blocks = list(filter(None, _iter_status_blocks(analysis, outline)))
    if not outline.is_formal:
        return [Section(_("Summary"), [*first_blocks, *status_blocks])]
    return [Section(_("Summary"), first_blocks), Section(_("Status and findings"), status_blocks)]
