"""Charts of forecasts over time and of their error by lead time."""

from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance.forecast_breakdown import TimeCourse, compute_lead_time_errors, compute_time_course
from core.base.arrays import FloatArray
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.stats.metrics import REGRESSION
from core.stats.plot_data.viewport import Points, Viewport
from core.views.chart import Axis, Chart, ChartSeries, SeriesStyle, build_category_axis, make_static_points, pad_range
from core.views.items import define_item
from core.views.plotting import palette
from core.views.plotting.series import build_model_line

_MIN_MONTH_DAYS = 28


def _format_times(days: FloatArray) -> list[str]:
    pattern = "%Y-%m-%d"
    if (days % 1).any():
        pattern = "%y-%m-%d %H:%M"
    elif len(days) > 1 and np.diff(days).min() > _MIN_MONTH_DAYS - 1:
        pattern = "%Y-%m"
    return [(datetime.min + timedelta(minutes=round((day - 1) * 1440))).strftime(pattern) for day in days.tolist()]


def _make_line_points(values: FloatArray) -> Callable[[Viewport], Points]:
    """Return the defined `values` at positions 0, 1, 2 and so on."""
    positions = np.flatnonzero(~np.isnan(values))
    return make_static_points(positions, values[positions])


def _format_value_label(course: TimeCourse) -> str:
    if course.series_count > 1:
        return _("Mean of {n} series", n=f"{course.series_count:,}")
    return _("Value")


@define_item()
def build_time_course_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the actual values and every model's forecasts by date."""
    course = compute_time_course(evaluator)
    if course is None:
        return None
    values = np.concatenate([course.actual, *course.forecasts.values()])
    if np.isnan(values).all():
        return None
    series = [ChartSeries(_("Actual"), palette.ACTUAL, SeriesStyle.LINE, _make_line_points(course.actual))]
    for model, forecasts in course.forecasts.items():
        series.append(build_model_line(evaluator, model, _make_line_points(forecasts)))
    title = _("Actual and forecast")
    if course.omits_longer_lead_times:
        title = _("Actual and forecast, at the shortest lead time")
    y = Axis(_format_value_label(course), pad_range(float(np.nanmin(values)), float(np.nanmax(values)), 0.05))
    return Chart("over_time", title, build_category_axis(_("Date"), _format_times(course.days)), y, series)


@define_item()
def build_lead_time_chart(evaluator: Evaluator) -> Chart | None:
    """Plot every model's MAE by lead time, if there are several lead times."""
    lead_times, _errors = compute_lead_time_errors(evaluator, evaluator.model)
    maes = np.array([compute_lead_time_errors(evaluator, model)[1].mae for model in evaluator.models])
    is_present = ~np.isnan(maes).all(axis=0)
    if np.count_nonzero(is_present) < 2:
        return None
    series = [
        ChartSeries(
            model,
            palette.get_model_colour(evaluator, model),
            SeriesStyle.LINE_WITH_DOTS,
            _make_line_points(model_maes[is_present]),
        )
        for model, model_maes in zip(evaluator.models, maes, strict=True)
    ]
    names = [format_number(lead_time, NumberFormat.AMOUNT) for lead_time in lead_times[is_present].tolist()]
    x, y = build_category_axis(_("Lead time"), names), Axis(str(REGRESSION["mae"].name), None)
    return Chart("lead_time_error", _("Error by lead time"), x, y, series)
