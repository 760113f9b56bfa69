"""What the user adds to a report: cards with their own filters, and further segment columns."""

from collections.abc import Iterator
from dataclasses import replace

from core.analysis.evaluator import Evaluator
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _
from core.export.document.blocks import Block, ChartBlock, MarkedChart, TextBlock
from core.settings.analysis_config import ReportCard
from core.views.chart import Chart
from core.views.items import build_for_active_model
from core.views.overview.metric_tables import build_metrics_table
from core.views.pages import get_pages
from core.views.phrases import describe_selection
from core.views.segments.tables import build_segment_table
from core.views.table import Column, Table


def capture_card(analysis: Analysis, key: str) -> ReportCard:
    """Return the card for the chart or table `key` of the current tab, with the settings that select its content."""
    evaluator, config = analysis.evaluator, analysis.evaluator.config
    return ReportCard(
        analysis.config.display.page,
        key,
        evaluator.dataset.get_model(evaluator.model).column,
        config.slicing,
        config.variable,
        config.trend,
        config.segment_metrics,
    )


def _build_card_evaluator(analysis: Analysis, card: ReportCard) -> Evaluator | None:
    """Return the evaluator under the settings of `card`, or None if the data lacks its model or a column."""
    evaluator, slicing = analysis.evaluator, card.slicing
    columns = {*slicing.segments, *(condition.column for condition in slicing.where)}
    if slicing.baseline and slicing.baseline.column:
        columns.add(slicing.baseline.column)
    models = [name for name in evaluator.models if evaluator.dataset.get_model(name).column == card.model_column]
    if not models or not columns <= set(analysis.load_result.columns.table.names):
        return None
    return evaluator.replace_config(
        model=models[0], slicing=slicing, variable=card.variable, trend=card.trend, segment_metrics=card.segment_metrics
    )


def _find_content(evaluator: Evaluator, card: ReportCard) -> Chart | Table | None:
    if card.key == "metrics":
        return build_metrics_table(evaluator)
    for page in get_pages(evaluator):
        if page.key == card.page:
            for chart_item in page.charts:
                if (chart := build_for_active_model(evaluator, chart_item)) and chart.key == card.key:
                    return chart
            for table_item in page.all_tables:
                if (table := build_for_active_model(evaluator, table_item)) and table.key == card.key:
                    return table
    return None


def build_card_block(analysis: Analysis, card: ReportCard) -> tuple[str, Block]:
    """Return the title of `card` with its filter, and its content or a sentence on why it is missing."""
    evaluator = _build_card_evaluator(analysis, card)
    content = _find_content(evaluator, card) if evaluator and evaluator.subset.row_count else None
    if evaluator is None or content is None:
        text = _("The card “{key}” does not apply to this data.", key=card.key)
        return text, TextBlock([text], bulleted=False)
    title = f"{content.title} · {describe_selection(evaluator) or _('All rows')}"
    if isinstance(content, Chart):
        return title, ChartBlock([MarkedChart(content, content.get_markers(evaluator))])
    if content.too_large_to_print:
        return title, TextBlock([_("“{title}” is too large to print.", title=title)], bulleted=False)
    return title, replace(content, title=title)


def iter_card_blocks(analysis: Analysis, progress: Progress) -> Iterator[Block]:
    """Yield each added card. A chart's own title has no room for the filter, which is therefore a heading."""
    for card in analysis.config.report.cards:
        progress.report(LazyString("Preparing the report"))
        title, block = build_card_block(analysis, card)
        if isinstance(block, ChartBlock):
            block = replace(block, title=title)
        yield block


def iter_segment_tables(analysis: Analysis, progress: Progress) -> Iterator[Table]:
    """Yield the active model's segment table for each of the report's columns that the Segments tab does not show."""
    evaluator = analysis.evaluator
    for column in dict.fromkeys(analysis.config.report.segment_columns):
        progress.report(LazyString("Preparing the report"))
        title = _("Segments by {column}", column=column)
        if column not in analysis.load_result.columns.table.names:
            yield Table(
                "absent_segments", title, [Column("note", _("Notices"))], [[_("This data has no such column.")]]
            )
        elif (column,) != evaluator.config.slicing.segments:
            slicing = replace(evaluator.config.slicing, segments=(column,))
            if table := build_segment_table(evaluator.replace_config(slicing=slicing)):
                yield replace(table, title=title)
