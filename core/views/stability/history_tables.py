"""Tables of the monitoring history stored in a saved analysis. They need no dataset."""

from collections.abc import Sequence

from core.analysis.descriptives import MEAN_PROBABILITY
from core.analysis.diagnostics.feature_history import rank_history_variables
from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.alerts import compute_period_level
from core.analysis.monitoring.stability import PSI
from core.analysis.persistence.history import (
    describe_series_change,
    find_preceding_series,
    get_stored_metrics,
    list_visible_series,
)
from core.analysis.persistence.period_merging import get_estimated_keys
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import _
from core.base.messages import format_name_list
from core.settings.evaluation_config import AlertLimits, MonitoringSeries, Snapshot
from core.views.items import define_item
from core.views.stability.status_tables import ALARM_SHADES, STATUS_LABELS
from core.views.table import Cell, Column, Shade, Table, build_data_columns

_MAX_VARIABLES = 8
_DRIFT_SHADE = Shade(0.6)


def format_series_name(history: Sequence[MonitoringSeries], series: MonitoringSeries) -> str:
    if len(history) == 1:
        return series.model
    if len({other.target for other in history}) == len(history) and series.target:
        return f"{series.target} · {series.model}"
    return _("Series {number}, {model}", number=history.index(series) + 1, model=series.model)


def _build_series_notes(history: Sequence[MonitoringSeries]) -> list[str]:
    notes = []
    for series in history:
        name = format_series_name(history, series)
        values = {"series": name, "outcome": series.outcome, "reference": series.reference.name}
        notes.append(_("{series}: the outcome is “{outcome}”, and the reference is “{reference}”.", **values))
        if previous_series := find_preceding_series(history, series):
            notes[-1] += " " + _(
                "It is a new series, because {change}.", change=describe_series_change(previous_series, series)
            )
    if estimated_periods := [period for series in history for period in series.periods if get_estimated_keys(period)]:
        keys = get_estimated_keys(estimated_periods[0])
        notes.append(
            _(
                "Merged from several files, so {metrics} are estimates: {periods}.",
                metrics=format_name_list(
                    str(metric.name) for metric in get_stored_metrics(estimated_periods[0]) if metric.key in keys
                ),
                periods=", ".join(dict.fromkeys(period.name for period in estimated_periods)),
            )
        )
    return notes


def build_history_table(history: Sequence[MonitoringSeries], limits: AlertLimits | None) -> Table:
    """Return a row for each period in `history`, with each series preceded by its reference."""
    snapshots = [(series.model, snapshot) for series in history for snapshot in (series.reference, *series.periods)]
    stored_metrics = dict.fromkeys(metric for _model, snapshot in snapshots for metric in get_stored_metrics(snapshot))
    metrics = [*(metric for metric in stored_metrics if metric not in (MEAN_PROBABILITY, PSI)), PSI]
    thresholds = {(model, snapshot.threshold) for model, snapshot in snapshots}
    threshold_varies = len(thresholds) > len({series.model for series in history})

    def build_row(name: str, snapshot: Snapshot, status: str = "") -> list[Cell]:
        metric_values = get_stored_metrics(snapshot)
        row_count = make_count(snapshot.rows) if snapshot.rows else ""
        threshold = MetricValue(snapshot.threshold, NumberFormat.EXACT) if threshold_varies else ""
        return [
            name,
            status,
            row_count,
            make_count(snapshot.cases),
            *(metric_values.get(metric, "") for metric in metrics),
            threshold,
        ]

    table_rows, warning_rows = [], set()
    for series in history:
        name = (
            _("Reference") if len(history) == 1 else _("{name} (reference)", name=format_series_name(history, series))
        )
        table_rows.append(build_row(name, series.reference))
        for period in series.periods:
            status = compute_period_level(period, series.reference, limits)
            if status in ALARM_SHADES:
                warning_rows.add(len(table_rows))
            table_rows.append(build_row(period.name, period, str(STATUS_LABELS[status])))
    columns = [
        Column("period", _("Period")),
        Column("status", _("Status")),
        Column("rows", _("Rows")),
        Column("labeled", _("With outcome")),
        *map(Column.from_metric, metrics),
        Column("threshold", _("Threshold")),
    ]
    return Table(
        "history", _("History"), columns, table_rows, _build_series_notes(history), frozenset(warning_rows)
    ).drop_empty_columns()


def build_variable_psi_table(history: Sequence[MonitoringSeries]) -> Table | None:
    """Return the PSI by period of the variables that drifted most, or None if `history` has none."""
    if not (names := rank_history_variables(history)):
        return None
    listed_names = names[:_MAX_VARIABLES]
    table_rows: list[list[Cell]] = []
    shades = {}
    for series in history:
        for period in series.periods:
            if not period.variable_counts:
                continue
            row: list[Cell] = [
                period.name if len(history) == 1 else f"{period.name} · {format_series_name(history, series)}"
            ]
            for counts in map(period.variable_counts.get, listed_names):
                if counts and counts.is_large:
                    shades[len(table_rows), len(row)] = _DRIFT_SHADE
                row.append(MetricValue(counts.psi) if counts else "")
            table_rows.append(row)
    notes = [_("Shaded: PSI is above 0.25, and more than chance.")] if shades else []
    if names != listed_names:
        notes.append(
            _("These are the {n} of {total} variables that moved most.", n=len(listed_names), total=len(names))
        )
    title = _("History of the variables' PSI")
    return Table(
        "variable_history",
        title,
        [Column("period", _("Period")), *build_data_columns("variable", listed_names)],
        table_rows,
        notes,
        shades=shades,
    )


@define_item(per_model=True)
def build_model_history_table(evaluator: Evaluator) -> Table | None:
    return (
        build_history_table(history, evaluator.config.limits) if (history := list_visible_series(evaluator)) else None
    )


@define_item()
def build_variable_history_table(evaluator: Evaluator) -> Table | None:
    return build_variable_psi_table(list_visible_series(evaluator))
