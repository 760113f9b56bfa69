"""Regression charts, with tolerance markers where they apply."""

from dataclasses import replace

from core.analysis.evaluator import Evaluator
from core.analysis.performance.curves import compute_error_axis_limit
from core.base.arrays import Array
from core.base.concurrency import cache_on_instance
from core.base.formatting import NumberFormat
from core.base.i18n import _
from core.stats.metrics.regression import RegressionErrors
from core.stats.plot_data.histogram import build_histogram
from core.stats.plot_data.regression import (
    Projection,
    build_tolerance_curve,
    compute_density,
    project_actual_predicted,
    project_predicted_error,
)
from core.stats.plot_data.viewport import Range, Viewport
from core.views.chart import (
    UNIT_RANGE,
    Axis,
    Chart,
    ChartSeries,
    DensityGrid,
    Marker,
    SeriesStyle,
    make_static_points,
    pad_range,
)
from core.views.items import define_item
from core.views.plotting import palette
from core.views.plotting.series import build_model_line, build_reference_line

_MAX_SCATTER_POINTS = 3_000
# The first non-empty level is well above zero, so that one outlier stays visible among millions of rows.
_OPACITIES = (0.0, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.93, 1.0)


_compute_cached_density = cache_on_instance(compute_density)


@cache_on_instance
def _compute_axis_ranges(errors: RegressionErrors) -> tuple[Range, Range, Range]:
    """Return the axis ranges of actual and predicted values together, of the predictions, and of the errors."""
    if not len(errors.actual):
        return UNIT_RANGE, UNIT_RANGE, UNIT_RANGE
    low, high = float(errors.predicted.min()), float(errors.predicted.max())
    joint_range = min(low, float(errors.actual.min())), max(high, float(errors.actual.max()))
    max_error = errors.compute_absolute_quantile(1.0)
    return pad_range(*joint_range, 0.03), pad_range(low, high, 0.03), pad_range(-max_error, max_error, 0.03)


def _get_active_errors(evaluator: Evaluator) -> RegressionErrors:
    return evaluator.subset.get_errors(evaluator.model)


def _add_scatter(evaluator: Evaluator, base_chart: Chart, project: Projection) -> Chart:
    """Add the active model's rows to `base_chart`: as points, or above `_MAX_SCATTER_POINTS` as a density grid."""
    errors, colour = _get_active_errors(evaluator), palette.get_model_colour(evaluator, evaluator.model)
    if len(errors.actual) <= _MAX_SCATTER_POINTS:
        scatter = ChartSeries(
            evaluator.model, colour, SeriesStyle.SCATTER, make_static_points(*project(errors.actual, errors.predicted))
        )
        return replace(base_chart, series=[scatter, *base_chart.series])

    def compute_levels(viewport: Viewport) -> Array:
        is_unzoomed = (viewport.x, viewport.y) == (base_chart.x.range, base_chart.y.range)
        compute = _compute_cached_density if is_unzoomed else compute_density
        return compute(errors, project, viewport.x, viewport.y, len(_OPACITIES))

    legend_entry = ChartSeries(
        _("{model} (stronger colour: more rows)", model=evaluator.model),
        colour,
        SeriesStyle.AREA,
        make_static_points([], []),
    )
    return replace(
        base_chart, series=[legend_entry, *base_chart.series], density=DensityGrid(colour, compute_levels, _OPACITIES)
    )


@define_item(per_model=True)
def build_predicted_vs_actual_chart(evaluator: Evaluator) -> Chart:
    joint_range = _compute_axis_ranges(_get_active_errors(evaluator))[0]
    x, y = Axis(_("Actual"), joint_range), Axis(_("Predicted"), joint_range)
    base_chart = Chart(
        "fit", _("Predicted against actual"), x, y, [build_reference_line(_("Ideal"), joint_range, joint_range)]
    )
    return _add_scatter(evaluator, base_chart, project_actual_predicted)


def _get_x_tolerance_markers(evaluator: Evaluator) -> list[Marker]:
    colour = palette.get_model_colour(evaluator, evaluator.model)
    return [Marker(-evaluator.tolerance, None, colour), Marker(evaluator.tolerance, None, colour)]


def _get_y_tolerance_markers(evaluator: Evaluator) -> list[Marker]:
    return [Marker(None, marker.x, marker.colour) for marker in _get_x_tolerance_markers(evaluator)]


@define_item(per_model=True)
def build_residual_chart(evaluator: Evaluator) -> Chart:
    _joint_range, predicted_range, error_range = _compute_axis_ranges(_get_active_errors(evaluator))
    x, y = Axis(_("Predicted"), predicted_range), Axis(_("Error"), error_range)
    base_chart = Chart(
        "residuals",
        _("Residuals"),
        x,
        y,
        [build_reference_line(_("Ideal"), predicted_range, (0, 0))],
        _get_y_tolerance_markers,
    )
    return _add_scatter(evaluator, base_chart, project_predicted_error)


@define_item()
def build_error_distribution_chart(evaluator: Evaluator) -> Chart:
    series = []
    for model in evaluator.models:
        signed_errors = evaluator.subset.get_errors(model).sorted_signed
        get_points = build_histogram(signed_errors, ascending=True, case_count=signed_errors.case_count)
        series.append(ChartSeries(model, palette.get_model_colour(evaluator, model), SeriesStyle.AREA, get_points))
    error_limit = compute_error_axis_limit(evaluator)
    x = Axis(_("Error (predicted − actual)"), pad_range(-error_limit, error_limit, 0.05))
    y = Axis(_("Share of rows"), None, NumberFormat.PERCENT)
    return Chart("errors", _("Error distribution"), x, y, series, _get_x_tolerance_markers)


def build_tolerance_chart(evaluator: Evaluator, series: list[ChartSeries]) -> Chart:
    """Return a chart of `series` with the tolerance on the x axis and the share of rows on the y axis."""
    x = Axis(_("Tolerance (±)"), pad_range(0, 1.1 * compute_error_axis_limit(evaluator)))
    y = Axis(_("Share of rows"), UNIT_RANGE, NumberFormat.PERCENT)
    return Chart(
        "within",
        _("Within the tolerance"),
        x,
        y,
        series,
        lambda current_evaluator: _get_x_tolerance_markers(current_evaluator)[1:],
    )


@define_item()
def build_within_tolerance_chart(evaluator: Evaluator) -> Chart:
    """Plot the share of rows within each tolerance, for every model."""
    series = [
        build_model_line(evaluator, model, build_tolerance_curve(evaluator.subset.get_errors(model)))
        for model in evaluator.models
    ]
    return build_tolerance_chart(evaluator, series)
