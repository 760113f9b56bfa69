"""The slide deck: a document in which each section is a slide, and its title is the slide's message."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from core.analysis.diagnostics.precompute import prepare_report
from core.analysis.evaluator import Evaluator
from core.analysis.findings.registry import collect_page_findings
from core.analysis.findings.status import build_status_report
from core.analysis.monitoring.alerts import BIAS_RULE, OBSERVED_EXPECTED_RULE, PSI_RULE, AlertRule
from core.analysis.monitoring.stability import PSI
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _
from core.export.document import additions, committee, front_matter
from core.export.document.blocks import Block, ChartBlock, Document, MarkedChart, Section
from core.export.document.one_page import build_summary_exhibits
from core.export.document.outlines import resolve_outline
from core.views import summaries
from core.views.chart import Chart
from core.views.findings import format_finding
from core.views.findings.formatter import join_sentences
from core.views.items import ViewItem, build_for_active_model
from core.views.pages import ChartItem, Page, TableItem
from core.views.phrases import format_cutoff_effect, format_decision_rule
from core.views.profiles import get_profile
from core.views.stability.status_tables import PAGE_STATUS_TABLES, build_model_status_table
from core.views.table import Table

# A larger table is illegible beside a chart.
_MAX_SIDE_TABLE_ROWS, _MAX_SIDE_TABLE_COLUMNS = 12, 7
_MAX_CHARTS = 2
# The keys of the charts that show a finding of each rule, where those are not the first of their tab.
_EVIDENCE_CHART_KEYS: dict[AlertRule | None, tuple[str, ...]] = {
    PSI_RULE: ("psi_trend", "shift"),
    BIAS_RULE: ("bias_trend", "outcome_trend"),
    OBSERVED_EXPECTED_RULE: ("outcome_trend",),
}


def _build_primary_items[Content: (Chart, Table)](
    evaluator: Evaluator, items: Iterable[ViewItem[Content | None]]
) -> list[Content]:
    """Build `items` in the order of the field profile, without those that it puts behind "More"."""
    profile, contents = get_profile(), []
    for item in items:
        content = build_for_active_model(evaluator, item)
        if content and not profile.is_item_secondary(evaluator, content.key):
            contents.append(content)
    return profile.sort_items(contents, lambda content: content.key)


def _build_charts(evaluator: Evaluator, items: Sequence[ChartItem]) -> list[MarkedChart]:
    charts = _build_primary_items(evaluator, items)
    marked_charts = (MarkedChart(chart, chart.get_markers(evaluator)) for chart in charts)
    return [marked_chart for marked_chart in marked_charts if not marked_chart.is_empty]


def _build_first_table(evaluator: Evaluator, items: Sequence[TableItem]) -> Table | None:
    tables = _build_primary_items(evaluator, (item for item in items if item not in PAGE_STATUS_TABLES))
    return next((table for table in tables if table.rows and not table.too_large_to_print), None)


def _select_evidence(evaluator: Evaluator, page: Page, message: str) -> list[Block]:
    """Return the page's first chart beside its first table if that is small, else two charts, else the table."""
    charts, table = _build_charts(evaluator, page.charts), _build_first_table(evaluator, page.tables)
    for finding in collect_page_findings(evaluator, page.key):
        if (keys := _EVIDENCE_CHART_KEYS.get(finding.rule)) and message.startswith(format_finding(finding)):
            charts = [marked_chart for marked_chart in charts if marked_chart.chart.key in keys] or charts
    if not charts:
        return [table] if table else []
    if table and len(table.rows) <= _MAX_SIDE_TABLE_ROWS and len(table.columns) <= _MAX_SIDE_TABLE_COLUMNS:
        return [ChartBlock(charts[:1]), table]
    return [ChartBlock(charts[:_MAX_CHARTS])]


def _format_message(evaluator: Evaluator, page: Page) -> str:
    """Return the verdict of `page`, else a sentence on its main value, else "" for a page that gets no slide."""
    if page.key == "cutoff" and not evaluator.has_review_zone(evaluator.model):
        rule, effect = format_decision_rule(evaluator, evaluator.model), format_cutoff_effect(evaluator)
        return reduce(
            join_sentences, page.format_verdict(evaluator)[:1], _("{rule}: {effect}.", rule=rule, effect=effect)
        )
    if verdicts := page.format_verdict(evaluator):
        return verdicts[0]
    for metric in evaluator.iter_metrics(evaluator.model):
        if (page.key == "curves" and "auc" in metric.key) or (page.key == "stability" and metric is PSI):
            return _("{name}: {value}", name=metric.name, value=evaluator.evaluate_metric(metric, evaluator.model).text)
    return ""


def _iter_page_slides(evaluator: Evaluator, page: Page) -> Iterator[Section]:
    """Yield a slide for the verdict of `page`, and one for the verdict of its deferred section."""
    if (message := _format_message(evaluator, page)) and (blocks := _select_evidence(evaluator, page, message)):
        yield Section(message, blocks)
    section = page.deferred_section
    if section and section.is_applicable(evaluator):
        table = _build_first_table(evaluator, (*section.leading_tables, *section.trailing_tables))
        if table and (messages := section.format_verdict(evaluator)):
            yield Section(messages[0], [table])


def _iter_status_slides(evaluator: Evaluator) -> Iterator[Section]:
    report, table = build_status_report(evaluator, evaluator.model), build_model_status_table(evaluator)
    if report and table:
        message = _("No check is amber or red.")
        if names := [str(status.rule.name) for status in report.statuses if status.level.is_alarm]:
            message = _("Amber or red: {checks}.", checks=_(", ").join(names))
        yield Section(message, [table])


def build_deck(analysis: Analysis, progress: Progress) -> Document:
    """Build the slides: the status and findings, the performance, then each tab's verdict with its evidence."""
    evaluator, options = analysis.evaluator, analysis.config.report
    outline = resolve_outline(evaluator, options)
    prepare_report(evaluator, progress)
    status, findings = committee.build_status_block(evaluator), committee.build_leading_findings(evaluator)
    key_metrics = front_matter.build_key_metrics_block(evaluator)
    slides = []
    if findings.items or not evaluator.has_outcomes:
        message = _("{name}: {value}", name=status.label, value=status.text)
        slides.append(Section(message, [key_metrics, findings]))
    if evaluator.has_outcomes and "overview" not in options.omitted:
        blocks = build_summary_exhibits(analysis)
        message = next(summaries.describe_performance(evaluator))
        slides.append(Section(message, blocks if slides else [key_metrics, *blocks]))
    slides += _iter_status_slides(evaluator)
    pages = [page for page in outline.list_pages(evaluator) if page.key not in (*options.omitted, "overview")]
    for index, page in enumerate(pages):
        progress.report(LazyString("Preparing the report"), index / len(pages))
        # Two tabs may lead with the same finding.
        titles = {slide.title for slide in slides}
        slides += (slide for slide in _iter_page_slides(evaluator, page) if slide.title not in titles)
    for card in options.cards:
        title, block = additions.build_card_block(analysis, card)
        slides.append(Section(title, [block]))
    return front_matter.build_titled_document(analysis, slides, outline, is_brief=True)
