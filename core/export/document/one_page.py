"""The one-page summary, for an image or a slide."""

from collections.abc import Sequence

from core.analysis.diagnostics.precompute import prepare_alerts
from core.analysis.evaluator import Evaluator
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import _
from core.export.document.blocks import Block, ChartBlock, Document, MarkedChart, Section, TextBlock
from core.export.document.front_matter import build_key_metrics_block, build_titled_document
from core.views import summaries
from core.views.overview import confusion_tables
from core.views.overview.multiclass_charts import build_confusion_heat_map
from core.views.pages import PAGES
from core.views.profiles import get_profile
from core.views.table import Table
from core.views.targets.tables import build_label_average_table, build_target_table

_MAX_CHARTS, _MAX_SLIDE_CHARTS = 4, 2


def _build_exhibits(evaluator: Evaluator) -> tuple[list[MarkedChart], list[Table]]:
    """Return the first tab's charts, and the confusion matrix with its per-class table if they are printable.

    With several targets, their table replaces the matrix.
    """
    page = PAGES[evaluator.task.page_keys[0] if evaluator.has_outcomes else "stability"]
    sources = (*page.charts, *page.one_page_charts)
    charts = [chart for source in sources if (chart := source(evaluator))][:_MAX_CHARTS]
    matrix = confusion_tables.build_confusion_table(evaluator) if evaluator.has_outcomes else None
    tables = []
    if matrix and matrix.too_large_to_print:
        charts.append(build_confusion_heat_map(evaluator))
    elif matrix:
        tables = list(filter(None, [matrix, confusion_tables.build_per_class_table(evaluator)]))
    if evaluator.dataset.targets:
        tables = list(filter(None, [build_label_average_table(evaluator) or build_target_table(evaluator)]))
    return [MarkedChart(chart, chart.get_markers(evaluator)) for chart in charts], tables


def build_summary_exhibits(analysis: Analysis) -> list[Block]:
    """Return what one slide has room for: two charts and the confusion matrix.

    For scores the charts are ROC and precision–recall, or ROC and KS in lending.
    """
    charts, tables = _build_exhibits(analysis.evaluator)
    charts = [marked_chart for marked_chart in charts if not marked_chart.is_empty]
    if "ks" in get_profile(analysis.domain).leading_metrics:
        charts.sort(key=lambda marked_chart: marked_chart.chart.key not in ("roc", "ks"))
    return [ChartBlock(charts[:_MAX_SLIDE_CHARTS]), *tables[:1]]


def _build_summary(analysis: Analysis, exhibits: Sequence[Block]) -> Document:
    evaluator = analysis.evaluator
    findings = TextBlock(summaries.build_brief_summary(evaluator), _("Findings"))
    return build_titled_document(analysis, [Section("", [build_key_metrics_block(evaluator), *exhibits, findings])])


def build_one_page_summary(analysis: Analysis, progress: Progress) -> Document:
    """Return a one-section document: key metrics, the first tab's charts and matrix, and the main findings."""
    prepare_alerts(analysis.evaluator, progress)
    charts, tables = _build_exhibits(analysis.evaluator)
    return _build_summary(analysis, [ChartBlock(charts), *tables] if charts else tables)


def build_slide_summary(analysis: Analysis, progress: Progress) -> Document:
    """Return the one-page summary with only the exhibits of `build_summary_exhibits`."""
    prepare_alerts(analysis.evaluator, progress)
    return _build_summary(analysis, build_summary_exhibits(analysis))
