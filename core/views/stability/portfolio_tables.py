"""The page of a portfolio: models by periods, each with its status and worst finding."""

from collections import Counter

from core.analysis.grouping import get_period_start
from core.analysis.portfolio.results import STATUS_ORDER, Failure, ModelStatus, PeriodStatus, Portfolio, Status
from core.base.i18n import LazyString, _
from core.base.messages import format_name_list
from core.settings.evaluation_config import AlertLevel
from core.views.findings.formatter import join_sentences
from core.views.stability.status_tables import ALARM_SHADES, STATUS_LABELS
from core.views.table import Cell, Column, Table, build_data_columns

_MAX_PERIODS = 6
_FAILURE_LABELS = {Failure.NO_DATA: LazyString("? No file"), Failure.ERROR: LazyString("× Error")}


def format_status(status: Status) -> str:
    return str(_FAILURE_LABELS[status] if isinstance(status, Failure) else STATUS_LABELS[status])


def format_period_text(entry: PeriodStatus) -> str:
    """Return the worst finding or the failure of `entry`, or else its worst check with the value."""
    if entry.text or entry.worst_alert is None:
        return str(entry.text)
    alert = entry.worst_alert
    name = " · ".join(filter(None, (entry.other_target, str(alert.rule.name))))
    if alert.value.value is None:
        return name
    return _("{name}: {value}", name=name, value=alert.value.text)


def format_model_name(portfolio: Portfolio, model: ModelStatus) -> str:
    """Return the name of the analysis, followed by the model's if the analysis has several."""
    if sum(other.analysis_path == model.analysis_path for other in portfolio.models) > 1:
        return f"{model.analysis_path.stem} · {model.model}"
    return model.analysis_path.stem


def list_portfolio_periods(portfolio: Portfolio) -> list[str]:
    """Return the latest periods of all models, in chronological order."""
    names = dict.fromkeys(name for model in portfolio.models for name in model.periods)
    return sorted(names, key=get_period_start)[-_MAX_PERIODS:]


def format_portfolio_counts(portfolio: Portfolio) -> str:
    """Return the number of models with each current status, the most urgent first."""
    counts = Counter(model.current.status for model in portfolio.models)
    texts = (
        _("{name}: {value}", name=format_status(status), value=counts[status])
        for status in STATUS_ORDER
        if counts[status]
    )
    return "\u2003".join(texts)


def format_model_verdict(portfolio: Portfolio, model: ModelStatus) -> str:
    """Return the name of `model` and its current finding, with the period unless the finding names that."""
    name, period, text = format_model_name(portfolio, model), model.current.period, format_period_text(model.current)
    if period and period not in text:
        name += f" · {period}"
    return _("{name}: {value}", name=name, value=text)


def format_portfolio_verdict(portfolio: Portfolio) -> str:
    """Return the most urgent model with its finding, or say that no model has one."""
    if portfolio.models[0].is_failing(AlertLevel.AMBER):
        return format_model_verdict(portfolio, portfolio.models[0])
    verdict = _("No model is amber or red.")
    if names := [
        format_model_name(portfolio, model) for model in portfolio.models if model.current.status != AlertLevel.GREEN
    ]:
        return join_sentences(verdict, _("Too little data to judge: {models}.", models=format_name_list(names)))
    return verdict


def list_portfolio_notes(portfolio: Portfolio) -> list[str]:
    if not portfolio.unmatched_paths:
        return []
    names = format_name_list(path.name for path in portfolio.unmatched_paths)
    return [_("Files that belong to no analysis: {files}.", files=names)]


def build_portfolio_table(portfolio: Portfolio) -> Table:
    """Return a row for each model, with its current status and its status in each period."""
    periods = list_portfolio_periods(portfolio)
    table_rows: list[list[Cell]] = []
    shades = {}
    for row, model in enumerate(portfolio.models):
        table_rows.append([format_model_name(portfolio, model)])
        for column, entry in enumerate((model.current, *map(model.periods.get, periods)), 1):
            table_rows[row].append(format_status(entry.status) if entry else "")
            if entry and isinstance(entry.status, AlertLevel) and entry.status.is_alarm:
                shades[row, column] = ALARM_SHADES[entry.status]
    columns = [Column("model", _("Model")), Column("status", _("Status")), *build_data_columns("period", periods)]
    return Table(
        "portfolio", _("Status of every model"), columns, table_rows, list_portfolio_notes(portfolio), shades=shades
    )
