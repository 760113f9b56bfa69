"""The JSON entries for history and alert statuses, and the reports of a history whose data is missing."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

from core import __version__
from core.analysis.evaluator import Evaluator
from core.analysis.findings.status import build_status_reports
from core.analysis.monitoring.alerts import compute_period_level
from core.analysis.persistence.history import get_stored_metrics
from core.analysis.persistence.period_merging import get_estimated_keys
from core.analysis.persistence.saving import HistoryOnlyAnalysis
from core.base.i18n import _, get_language
from core.export.document.blocks import Block, ChartBlock, Document, MarkedChart, Section, TextBlock
from core.settings.evaluation_config import EvaluationConfig, Snapshot
from core.views.stability.history_charts import CHART_BUILDERS
from core.views.stability.history_tables import build_history_table, build_variable_psi_table


def _iter_variable_entries(reference: Snapshot, period: Snapshot) -> Iterator[dict[str, Any]]:
    for bins in (variable.bins for variable in reference.variables):
        if period_counts := period.variable_counts.get(bins.column):
            yield {
                "name": bins.column,
                "psi": period_counts.psi,
                "missing_rate": bins.compute_missing_rate(period_counts.weight_sums),
            }


def iter_history_entries(config: EvaluationConfig) -> Iterator[dict[str, Any]]:
    """Yield an entry per saved period. A metric that only some periods of a series have is null in the rest."""
    for series_number, series in enumerate(config.history, 1):
        stored_keys = (
            metric.key for snapshot in (series.reference, *series.periods) for metric in get_stored_metrics(snapshot)
        )
        null_metrics = dict.fromkeys((series.primary_metric, *stored_keys))
        for period in series.periods:
            yield {
                "model": series.model,
                "series": series_number,
                "outcome": series.outcome,
                "reference": series.reference.name,
                "period": period.name,
                "rows": period.rows,
                "with_outcome": period.cases,
                "threshold": period.threshold,
                "status": compute_period_level(period, series.reference, config.limits),
                **null_metrics,
                **{metric.key: metric_value.value for metric, metric_value in get_stored_metrics(period).items()},
                "estimated": get_estimated_keys(period),
                "variables": list(_iter_variable_entries(series.reference, period)),
            }


def iter_status_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    for report in build_status_reports(evaluator):
        for alert in report.statuses:
            yield {
                "model": report.model,
                "group": report.group.name,
                "check": alert.rule.key,
                "value": alert.value.value,
                "amber": alert.limit and alert.limit.amber,
                "red": alert.limit and alert.limit.red,
                "status": alert.level,
            }


def render_history_json(history_only: HistoryOnlyAnalysis) -> str:
    entries = list(iter_history_entries(history_only.analysis_config.choices))
    return json.dumps({"version": __version__, "history": entries, "notices": [str(history_only.text)]}) + "\n"


def build_history_document(history_only: HistoryOnlyAnalysis) -> Document:
    config = history_only.analysis_config.choices
    charts = filter(None, (chart(config.history, config.limits) for chart in CHART_BUILDERS))
    blocks: list[Block] = [TextBlock([str(history_only.text)], _("Notices"))]
    if marked_charts := [MarkedChart(chart, ()) for chart in charts]:
        blocks.append(ChartBlock(marked_charts))
    blocks += filter(
        None, [build_history_table(config.history, config.limits), build_variable_psi_table(config.history)]
    )
    title = history_only.analysis_config.report.title or _("Model evaluation")
    return Document(title, date.today().isoformat(), get_language(), [Section(_("History"), blocks)])
