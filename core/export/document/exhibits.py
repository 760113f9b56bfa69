"""The charts and tables of each tab, as the material of a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from core.analysis.diagnostics.precompute import prepare_report
from core.analysis.evaluator import Evaluator
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.export.document import additions
from core.export.document.blocks import Block, ChartBlock, MarkedChart
from core.export.document.outlines import Outline
from core.views.items import build_for_each_model
from core.views.overview import metric_tables
from core.views.overview.multiclass_charts import build_confusion_heat_map
from core.views.pages import PAGES, Page
from core.views.stability.status_tables import PAGE_STATUS_TABLES
from core.views.table import Table
from core.views.variables.validation_tables import iter_validation_tables


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A chart or a table, with the tab and model that determine its position."""

    content: MarkedChart | Table
    page: Page
    model: str  # The active model, unless it is about one other model.

    @property
    def key(self) -> str:
        return self.content.key if isinstance(self.content, Table) else self.content.chart.key


def _iter_page_exhibits(
    evaluator: Evaluator, page: Page, earlier_pages: Sequence[Page], with_charts: bool
) -> Iterator[Exhibit]:
    """Yield the leading tables, the charts not on `earlier_pages`, then the other tables of `page`.

    The status tables are skipped, because they are in the report's summary.
    """
    leading_sources = [*(page.deferred_section.leading_tables if page.deferred_section else ()), *page.leading_tables]

    def iter_tables(are_leading: bool) -> Iterator[Exhibit]:
        sources = [
            source
            for source in page.all_tables
            if source not in PAGE_STATUS_TABLES and (source in leading_sources) == are_leading
        ]
        for table, model_evaluator in build_for_each_model(evaluator, sources):
            if with_charts and table.key == "confusion" and table.too_large_to_print:
                yield Exhibit(
                    MarkedChart(replace(build_confusion_heat_map(model_evaluator), title=table.title), ()),
                    page,
                    model_evaluator.model,
                )
            yield Exhibit(table, page, model_evaluator.model)

    yield from iter_tables(are_leading=True)
    if with_charts:
        new_sources = [source for source in page.charts if not any(source in other.charts for other in earlier_pages)]
        for chart, model_evaluator in build_for_each_model(evaluator, new_sources):
            marked_chart = MarkedChart(chart, chart.get_markers(model_evaluator))
            if not marked_chart.is_empty:
                yield Exhibit(marked_chart, page, model_evaluator.model)
    if page.key == "overview":
        yield Exhibit(metric_tables.build_metrics_table(evaluator), page, evaluator.model)
    yield from iter_tables(are_leading=False)


def collect_exhibits(
    analysis: Analysis, outline: Outline, progress: Progress, with_charts: bool
) -> dict[Page, list[Exhibit]]:
    """Return the exhibits of each page that the outline reports and the user has not omitted."""
    evaluator, exhibits_by_page = analysis.evaluator, {}
    prepare_report(evaluator, progress)
    pages = [page for page in outline.list_pages(evaluator) if page.key not in analysis.config.report.omitted]
    for index, page in enumerate(pages):
        progress.report(LazyString("Preparing the report"), index / len(pages))
        exhibits_by_page[page] = list(_iter_page_exhibits(evaluator, page, pages[:index], with_charts))
        if page.key == "variables" and outline.is_complete:
            tables = iter_validation_tables(evaluator)
            exhibits_by_page[page] += (Exhibit(table, page, evaluator.model) for table in tables)
    if "segments" not in analysis.config.report.omitted:
        page = PAGES["segments"]
        for table in additions.iter_segment_tables(analysis, progress):
            exhibits_by_page.setdefault(page, []).append(Exhibit(table, page, evaluator.model))
    return exhibits_by_page


def group_into_blocks(exhibits: Sequence[Exhibit]) -> list[Block]:
    """Return `exhibits` as blocks, with all charts in one block at the first one's position to fill rows."""
    blocks: list[Block] = []
    marked_charts: list[MarkedChart] = []
    for exhibit in exhibits:
        if isinstance(exhibit.content, Table):
            blocks.append(exhibit.content)
            continue
        if not marked_charts:
            blocks.append(ChartBlock(marked_charts))
        marked_charts.append(exhibit.content)
    return blocks
