"""Charts of the cumulative event rate by age."""

from dataclasses import replace

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance import vintage
from core.analysis.performance.vintage import VintageCurve
from core.base.formatting import NumberFormat, format_exact
from core.base.i18n import _
from core.stats.plot_data.viewport import Points
from core.views.chart import Axis, Chart, ChartSeries, SeriesStyle, make_static_points, pad_range
from core.views.items import define_item
from core.views.plotting import palette
from core.views.plotting.series import build_metric_series, build_reference_line
from core.views.survival.tables import to_metric_value

_MAX_STEPS = 400  # For each curve. More would not be visible.
_MAX_NAMED_COHORTS = 12  # Older cohorts are drawn in grey.


def _compute_step_points(curve: VintageCurve) -> Points:
    """Return the corners of the step function from age 0 to the longest duration."""
    table = curve.life_table
    indices = np.flatnonzero(table.events)
    if len(indices) > _MAX_STEPS:
        rates = table.cumulative_rates[indices]
        indices = indices[np.unique(rates.searchsorted(np.linspace(rates[0], rates[-1], _MAX_STEPS)))]
    x = np.concatenate(([0.0], np.repeat(table.times[indices], 2), table.times[-1:]))
    return Points(x, np.repeat(np.append(0.0, table.cumulative_rates[indices]), 2))


def _build_age_chart(
    evaluator: Evaluator, key: str, title: str, series: list[ChartSeries], top: float, end: float
) -> Chart:
    """Return a chart of `series` up to the rate `top` and the age `end`, with a line at the horizon."""
    follow_up, top = vintage.get_follow_up(evaluator), top or 1.0
    if follow_up.horizon <= end:
        name = _("Horizon {value}", value=format_exact(follow_up.horizon))
        series = [*series, build_reference_line(name, (follow_up.horizon,) * 2, (0.0, 1.05 * top))]
    y_axis = Axis(_("Cumulative event rate"), pad_range(0.0, 1.03 * top), NumberFormat.PERCENT)
    return Chart(key, title, Axis(follow_up.column, pad_range(0.0, end)), y_axis, series)


@define_item(per_model=True)
def build_kaplan_meier_chart(evaluator: Evaluator) -> Chart | None:
    """Plot 1 − Kaplan–Meier for each score band, with its interval at the horizon."""
    if not (curves := vintage.list_band_curves(evaluator)):
        return None
    horizon, series, top = vintage.get_follow_up(evaluator).horizon, [], 0.0
    for curve, colour in zip(curves, palette.get_ordered_colours(len(curves)), strict=True):
        points = _compute_step_points(curve)
        series.append(ChartSeries(curve.name, colour, SeriesStyle.LINE, make_static_points(points.x, points.y)))
        top = max(top, float(points.y[-1]))
        if rate := curve.life_table.estimate_rate(horizon):
            series.append(build_metric_series("", colour, SeriesStyle.DOTS, [to_metric_value(rate)], [horizon]))
            top = max(top, rate.interval[1])
    end = max(float(curve.life_table.times[-1]) for curve in curves)
    return _build_age_chart(evaluator, "kaplan_meier", _("Kaplan–Meier curves by band"), series, top, end)


@define_item()
def build_vintage_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the cells of the triangle as a line for each cohort."""
    if len(curves := vintage.list_cohort_curves(evaluator)) < 2 or not (ages := vintage.list_ages(evaluator)):
        return None
    series, top = [], 0.0
    for curve in curves:
        rates = [0.0, *(cell.value for cell in curve.list_cells(ages) if cell)]
        get_points = make_static_points([0.0, *ages][: len(rates)], rates)
        series.append(ChartSeries("", palette.NEUTRAL, SeriesStyle.THIN_LINE, get_points))
        top = max(top, rates[-1])
    named_count = min(len(curves), _MAX_NAMED_COHORTS)
    for index, colour in enumerate(palette.get_ordered_colours(named_count), 1):
        series[-index] = replace(series[-index], name=curves[-index].name, colour=colour, style=SeriesStyle.LINE)
    return _build_age_chart(evaluator, "vintage", _("Vintage curves"), series, top, ages[-1])
