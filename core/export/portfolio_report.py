"""The report and the JSON of a portfolio."""

import json
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

from core import __version__
from core.analysis.portfolio.results import ModelStatus, PeriodStatus, Portfolio
from core.base.concurrency import Progress
from core.base.i18n import _, get_language, override_locale
from core.export.document.blocks import Block, ChartBlock, Document, MarkedChart, Section, TextBlock
from core.export.output_files import QtRenderer, write_document
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.evaluation_config import AlertLevel
from core.views.stability import portfolio_tables as tables
from core.views.stability.history_charts import CHART_BUILDERS
from core.views.stability.history_tables import build_history_table

_MAX_CHARTS = 2


def _build_summary_section(portfolio: Portfolio) -> Section:
    verdicts = {
        tables.format_model_verdict(portfolio, model): model.current.status
        for model in portfolio.models
        if model.is_failing(AlertLevel.AMBER)
    }
    alarm_levels = {text: status for text, status in verdicts.items() if isinstance(status, AlertLevel)}
    findings = TextBlock(
        list(verdicts) or [tables.format_portfolio_verdict(portfolio)], _("Findings"), alarm_levels=alarm_levels
    )
    return Section(_("Summary"), [findings, tables.build_portfolio_table(portfolio)])


def _build_model_section(portfolio: Portfolio, model: ModelStatus) -> Section:
    """Return this run's findings and the history of `model`, with charts if it needs attention."""
    blocks: list[Block] = []
    if texts := [
        " · ".join(filter(None, (entry.period, tables.format_status(entry.status), text)))
        for entry in model.run_periods
        if (text := tables.format_period_text(entry))
    ]:
        blocks.append(TextBlock(texts, _("Findings")))
    with override_locale(None, model.domain):
        if model.history and model.is_failing(AlertLevel.AMBER):
            charts = filter(None, (build(model.history, model.limits) for build in CHART_BUILDERS))
            blocks.append(ChartBlock([MarkedChart(chart, ()) for chart in charts][:_MAX_CHARTS]))
        if model.history:
            blocks.append(build_history_table(model.history, model.limits))
    return Section(tables.format_model_name(portfolio, model), blocks)


def build_portfolio_document(portfolio: Portfolio, has_details: bool) -> Document:
    """Return the page of all models, followed by a section for each if `has_details` is set."""
    sections = [_build_summary_section(portfolio)]
    if has_details:
        sections += (_build_model_section(portfolio, model) for model in portfolio.models)
    subtitle = f"{date.today().isoformat()} · {tables.format_portfolio_counts(portfolio)}"
    return Document(_("Portfolio monitoring"), subtitle, get_language(), sections)


def write_portfolio_report(portfolio: Portfolio, path: Path, render_with_qt: QtRenderer, progress: Progress) -> None:
    """Write the report to `path`: only its first page for .png and .svg. Raise InputError if `path` is an input."""
    first_source, *other_sources = (
        Source(str(input_path)) for input_path in (portfolio.models[0].analysis_path, *portfolio.matched_paths)
    )
    write_document(
        lambda suffix: build_portfolio_document(portfolio, has_details=suffix not in (".png", ".svg")),
        AnalysisConfig(Inputs(first_source, tuple(other_sources))),
        path,
        render_with_qt,
        progress,
    )


def _serialize_periods(model: ModelStatus, entries: Iterable[PeriodStatus]) -> list[dict[str, Any]]:
    return [
        {
            "analysis": model.analysis_path.name,
            "model": model.model,
            "period": entry.period,
            "status": entry.status,
            "text": tables.format_period_text(entry),
            "check": entry.worst_alert and entry.worst_alert.rule.key,
            "file": entry.data_path and entry.data_path.name,
        }
        for entry in entries
    ]


def render_portfolio_json(portfolio: Portfolio) -> str:
    """Return the JSON, in which `portfolio` has this run's periods and `history` has every stored period."""
    models = sorted(portfolio.models, key=lambda model: (model.analysis_path, model.model or ""))
    content = {
        "version": __version__,
        "portfolio": [entry for model in models for entry in _serialize_periods(model, model.run_periods)],
        "history": [entry for model in models for entry in _serialize_periods(model, model.stored_periods)],
        "unmatched_files": [path.name for path in portfolio.unmatched_paths],
    }
    return json.dumps(content) + "\n"
