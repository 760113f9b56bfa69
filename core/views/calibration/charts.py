"""The reliability diagram and the decision curve."""

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.findings.significance import has_enough_cases
from core.analysis.performance import curves
from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import _
from core.stats.bands import compute_quantile_edges
from core.stats.calibration_curve import fit_calibration_curve
from core.views.chart import (
    Axis,
    Chart,
    ChartSeries,
    Marker,
    SeriesStyle,
    get_value_range,
    make_static_points,
    pad_range,
)
from core.views.items import define_item
from core.views.overview.binary_charts import get_threshold_markers
from core.views.plotting import palette
from core.views.plotting.series import build_metric_series, build_model_line, build_reference_line
from core.views.profiles import get_profile

_BAND_COLOUR = palette.ACCENT_COLOURS[0]
_CURVE_GROUP_COUNT = 100  # The smooth curve is fitted to this many quantile groups, so its cost is bounded.


def _build_band_series(evaluator: Evaluator, model: str) -> list[ChartSeries]:
    """Return the smooth calibration curve of `model` and its 95% limits, or [] if it cannot be fitted."""
    probabilities = evaluator.subset.get_probabilities(model)
    groups = probabilities.compute_bands(compute_quantile_edges(probabilities.sweep.partitions, _CURVE_GROUP_COUNT))
    curve = fit_calibration_curve(
        *np.array([(group.mean_probability, group.event_rate, group.effective_size) for group in groups]).T
    )
    if curve is None:
        return []
    lines = (
        (_("{model}, smooth", model=model), palette.NEUTRAL, SeriesStyle.THIN_LINE, curve.rates),
        (_("95% confidence band"), _BAND_COLOUR, SeriesStyle.REFERENCE_LINE, curve.low),
        ("", _BAND_COLOUR, SeriesStyle.REFERENCE_LINE, curve.high),
    )
    return [
        ChartSeries(name, colour, style, make_static_points(curve.probabilities, y)) for name, colour, style, y in lines
    ]


@define_item()
def build_reliability_chart(evaluator: Evaluator) -> Chart:
    """Plot observed against predicted rate by band for each model, and a smoothed curve for the active one."""
    series, plotted_values = [], []
    for model in filter(evaluator.dataset.has_probabilities, evaluator.models):
        bands = evaluator.subset.get_probabilities(model).compute_bands(evaluator.get_binning(model).edges)
        predicted = [band.mean_probability for band in bands]
        observed = [MetricValue(band.event_rate, NumberFormat.PERCENT, *band.interval) for band in bands]
        plotted_values += [*observed, *map(MetricValue, predicted)]
        series.append(
            build_metric_series(
                model, palette.get_model_colour(evaluator, model), SeriesStyle.LINE_WITH_DOTS, observed, predicted
            )
        )
        if model != evaluator.model or not has_enough_cases(evaluator):
            continue
        if get_profile().has_calibration_band and (band_series := _build_band_series(evaluator, model)):
            series += band_series
        else:
            smoothed_points = make_static_points(*curves.compute_isotonic_calibration(evaluator, model))
            series.append(
                ChartSeries(_("{model}, smooth", model=model), palette.NEUTRAL, SeriesStyle.THIN_LINE, smoothed_points)
            )
    _axis_min, axis_max = get_value_range([MetricValue(0.0), *plotted_values], padding=0)
    axis_range = pad_range(0, min(1.0, 1.05 * axis_max) or 1.0)
    x_axis, y_axis = (
        Axis(_("Predicted risk"), axis_range, NumberFormat.PERCENT),
        Axis(_("Observed proportion"), axis_range, NumberFormat.PERCENT),
    )
    return Chart(
        "reliability", _("Reliability"), x_axis, y_axis, [*series, build_reference_line(_("Ideal"), (0, 1), (0, 1))]
    )


def _get_risk_threshold_markers(evaluator: Evaluator) -> list[Marker]:
    """Return the threshold markers, or none unless the active model's score is a probability of the event."""
    model = evaluator.dataset.get_model(evaluator.model)
    if not evaluator.dataset.is_probability(model.name) or model.low_is_positive:
        return []
    return get_threshold_markers(evaluator)


@define_item()
def build_decision_curve_chart(evaluator: Evaluator) -> Chart | None:
    """Plot each model's net benefit against the threshold probability. Return None if cases are too few."""
    if not has_enough_cases(evaluator):
        return None
    net_benefits = curves.compute_decision_curves(evaluator)
    max_benefit, max_risk = (
        float(net_benefits.treat_all_benefit[0]) or 0.01,
        float(net_benefits.threshold_probabilities[-1]),
    )
    series = [
        build_model_line(evaluator, model, make_static_points(net_benefits.threshold_probabilities, benefit))
        for model, benefit in net_benefits.benefit_by_model.items()
    ]
    series.append(
        ChartSeries(
            _("Flag all"),
            palette.NEUTRAL,
            SeriesStyle.THIN_LINE,
            make_static_points(net_benefits.threshold_probabilities, net_benefits.treat_all_benefit),
        )
    )
    series.append(build_reference_line(_("Flag none"), (0, max_risk), (0, 0)))
    x = Axis(_("Threshold probability"), pad_range(0, max_risk), NumberFormat.PERCENT)
    y = Axis(_("Net benefit"), pad_range(-0.2 * max_benefit, max_benefit, 0.04))
    return Chart("decision_curve", _("Decision curve"), x, y, series, _get_risk_threshold_markers)
