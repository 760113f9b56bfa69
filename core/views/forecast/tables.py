"""Tables of forecast errors by lead time, by series and by quantile."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.forecast_errors import get_quantile_forecasts
from core.analysis.performance.forecast_breakdown import (
    GroupErrors,
    compute_lead_time_errors,
    compute_series_errors,
    find_series_winners,
    get_forecast_index,
)
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import _
from core.base.limits import MAX_GROUPS
from core.data.filters import Level, format_level_name
from core.stats.metrics import FORECAST, QUANTILES, REGRESSION, Metric
from core.views.items import define_item
from core.views.table import Cell, Column, GroupLink, Shade, Table, build_data_columns

_MAE = REGRESSION["mae"]
# Each key is also a field of `GroupErrors`.
_METRICS: tuple[Metric[Any], ...] = (
    _MAE,
    REGRESSION["wape"],
    REGRESSION["bias"],
    FORECAST["percent_bias"],
    FORECAST["relative_mae"],
)
_MAX_PRINTED_ROWS = 60


def _build_value_cell(value: float, number_format: NumberFormat) -> Cell:
    return MetricValue(float(value), number_format) if math.isfinite(value) else ""


def _build_error_cells(errors: GroupErrors, index: int) -> list[Cell]:
    cells = (_build_value_cell(getattr(errors, metric.key)[index], metric.number_format) for metric in _METRICS)
    return [make_count(float(errors.case_counts[index])), *cells]


def _list_error_columns() -> list[Column]:
    return [Column("rows", _("Rows")), *map(Column.from_metric, _METRICS)]


@define_item(per_model=True)
def build_lead_time_table(evaluator: Evaluator) -> Table | None:
    lead_times, errors = compute_lead_time_errors(evaluator, evaluator.model)
    indices = np.flatnonzero(errors.case_counts).tolist()
    if not indices:
        return None
    rows = [
        [MetricValue(float(lead_times[index]), NumberFormat.AMOUNT), *_build_error_cells(errors, index)]
        for index in indices[:MAX_GROUPS]
    ]
    notes = []
    if len(indices) > MAX_GROUPS:
        notes.append(_("These are the first {n} of {total} lead times.", n=MAX_GROUPS, total=f"{len(indices):,}"))
    columns = [Column("lead_time", _("Lead time")), *_list_error_columns()]
    return Table(
        "lead_times", _("By lead time"), columns, rows, notes, too_large_to_print=len(rows) > _MAX_PRINTED_ROWS
    ).drop_empty_columns()


def _select_series(errors: GroupErrors) -> list[int]:
    """Return the indices of the series that have rows, in order of name: at most the `MAX_GROUPS` largest."""
    indices = np.flatnonzero(errors.case_counts)
    return sorted(indices[np.argsort(-errors.volumes[indices], kind="stable")[:MAX_GROUPS]].tolist())


def _build_series_table(
    evaluator: Evaluator, key: str, title: str, errors: GroupErrors, columns: list[Column], rows: list[list[Cell]]
) -> Table:
    """Return a table of `rows`, one for each of `_select_series(errors)`, each named and linked to its series."""
    all_levels, series_columns = get_forecast_index(evaluator).series.levels, evaluator.roles.series or ()
    levels = [all_levels[index] for index in _select_series(errors)]
    notes, series_count = [], np.count_nonzero(errors.case_counts)
    if series_count > len(levels):
        notes.append(_("These are the {n} largest of {total} series.", n=len(levels), total=f"{series_count:,}"))
    return Table(
        key,
        title,
        [Column("series", " / ".join(series_columns)), *columns],
        [[" / ".join(map(format_level_name, values)), *row] for values, row in zip(levels, rows, strict=True)],
        notes,
        row_links=[
            GroupLink({name: Level.from_value(name, value) for name, value in zip(series_columns, values, strict=True)})
            for values in levels
        ],
        too_large_to_print=len(rows) > _MAX_PRINTED_ROWS,
    )


@define_item(per_model=True)
def build_series_error_table(evaluator: Evaluator) -> Table | None:
    if not evaluator.roles.series:
        return None
    errors = compute_series_errors(evaluator, evaluator.model)
    rows = [_build_error_cells(errors, index) for index in _select_series(errors)]
    if not rows:
        return None
    table = _build_series_table(evaluator, "series", _("By series"), errors, _list_error_columns(), rows)
    return table.drop_empty_columns()


@define_item()
def build_series_winner_table(evaluator: Evaluator) -> Table | None:
    """List each model's MAE in each series on the common rows, and name the lowest."""
    models = evaluator.models
    if not evaluator.roles.series or len(models) < 2:
        return None
    model_errors = [compute_series_errors(evaluator, model, on_common_rows=True) for model in models]
    indices, winners = _select_series(model_errors[0]), find_series_winners(evaluator).tolist()
    if not indices:
        return None
    names = [*models, _("(tie)")]
    rows: list[list[Cell]] = [
        [names[winners[index]], *(_build_value_cell(errors.mae[index], _MAE.number_format) for errors in model_errors)]
        for index in indices
    ]
    columns = [Column("winner", _("Lowest MAE")), *build_data_columns("mae", models)]
    table = _build_series_table(evaluator, "series_winners", _("MAE by series"), model_errors[0], columns, rows)
    shades = {
        (row_index, 2 + winners[index]): Shade(0.3, is_blue=True)
        for row_index, index in enumerate(indices)
        if winners[index] >= 0
    }
    note = _("The models are compared on the rows that all of them predict. The differences are not tested.")
    return replace(table, shades=shades, notes=[note, *table.notes])


@define_item(per_model=True)
def build_quantile_table(evaluator: Evaluator) -> Table | None:
    results = get_quantile_forecasts(evaluator.subset, evaluator.model).results
    if not results:
        return None
    pinball_loss = QUANTILES["pinball_loss"]
    rows: list[list[Cell]] = [
        [
            MetricValue(result.level, NumberFormat.PERCENT),
            MetricValue(result.share_below, NumberFormat.PERCENT),
            _build_value_cell(result.pinball_loss, pinball_loss.number_format),
        ]
        for result in results
    ]
    columns = [
        Column("quantile", _("Quantile")),
        Column("share_below", _("Actual values at or below it")),
        Column.from_metric(pinball_loss),
    ]
    return Table("quantiles", _("By quantile"), columns, rows)
