"""Charts of approvals and profit by cutoff, and of the event rate by band."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance import band_table, strategy
from core.analysis.thresholds.cumulative_totals import CumulativeTotals
from core.base.formatting import MetricValue, NumberFormat, format_number
from core.base.i18n import _
from core.stats.plot_data.decimation import CurveSampler, simplify_polyline
from core.stats.plot_data.viewport import Points, Viewport
from core.views.chart import (
    UNIT_RANGE,
    Axis,
    Chart,
    ChartSeries,
    Marker,
    SeriesStyle,
    build_category_axis,
    get_value_range,
    make_static_points,
    pad_range,
)
from core.views.items import define_item
from core.views.overview.binary_charts import build_score_chart, get_score_axis_range
from core.views.phrases import number_labels
from core.views.plotting import palette
from core.views.plotting.series import build_level_lines, build_metric_series, build_model_line, build_reference_line

# The bad rate of the first few approved rows is erratic, so lower approval rates do not set the y range.
_MIN_APPROVAL_RATE_FOR_AXIS = 0.02
_MAX_BAND_NAME_LENGTH = 4  # A grade fits on the axis; a score range does not.


def _make_approval_points(curve: strategy.ApprovalCurve) -> Callable[[Viewport], Points]:
    x, y = curve.approval_rates, curve.bad_rates
    return lambda viewport: Points(x, y, curve.thresholds, outline=simplify_polyline(x, y, viewport))


def _build_approval_chart(evaluator: Evaluator, key: str, title: str, by_amount: bool) -> Chart:
    """Plot the bad rate of approved rows against the approval rate of the whole strategy, over the general cutoff."""

    def get_totals(current_evaluator: Evaluator, model: str) -> CumulativeTotals:
        return current_evaluator.get_policy(model).get_totals(current_evaluator.subset, model, by_amount)

    series, max_bad_rate = [], 0.0
    for model in evaluator.models:
        curve = strategy.compute_approval_curve(evaluator, model, get_totals(evaluator, model))
        max_bad_rate = float(
            curve.bad_rates[curve.approval_rates >= _MIN_APPROVAL_RATE_FOR_AXIS].max(initial=max_bad_rate)
        )
        series.append(
            replace(
                build_model_line(evaluator, model, _make_approval_points(curve)), has_marker=model == evaluator.model
            )
        )

    def get_markers(current_evaluator: Evaluator) -> list[Marker]:
        totals, colour = (
            get_totals(current_evaluator, current_evaluator.model),
            palette.get_model_colour(current_evaluator, current_evaluator.model),
        )
        x, y = strategy.compute_approval_points(
            totals, totals.sweep.orient(np.array(current_evaluator.get_policy(current_evaluator.model).thresholds))
        )
        # If no row is approved the bad rate is undefined. A vertical line keeps the marker draggable.
        points = enumerate(zip(np.nan_to_num(x).tolist(), y.tolist(), strict=True))
        return [Marker(x, None if np.isnan(y) else y, colour, threshold_index) for threshold_index, (x, y) in points]

    y_axis = Axis(_("Bad rate of approved"), pad_range(0, 1.05 * max_bad_rate or 1.0), NumberFormat.PERCENT)
    return Chart(key, title, Axis(_("Approval rate"), UNIT_RANGE, NumberFormat.PERCENT), y_axis, series, get_markers)


@define_item()
def build_approval_count_chart(evaluator: Evaluator) -> Chart | None:
    if not strategy.is_strategy_enabled(evaluator):
        return None
    return _build_approval_chart(evaluator, "approvals", _("Approvals, by count"), by_amount=False)


@define_item()
def build_approval_amount_chart(evaluator: Evaluator) -> Chart | None:
    if evaluator.dataset.amounts is None:
        return None
    return _build_approval_chart(evaluator, "approvals_by_amount", _("Approvals, by amount"), by_amount=True)


@define_item(per_model=True)
def build_profit_chart(evaluator: Evaluator) -> Chart | None:
    if (curve := strategy.build_profit_curve(evaluator)) is None:
        return None
    x_range, colour = get_score_axis_range(evaluator), palette.get_model_colour(evaluator, evaluator.model)
    get_points: Callable[[Viewport], Points]
    if evaluator.get_policy(evaluator.model).strategy:
        get_points = make_static_points(*curve.sample_points())
    else:
        get_points = CurveSampler(curve.exposure_totals.sweep, None, curve.compute_from_counts, "run-first")
    series = [ChartSeries(evaluator.model, colour, SeriesStyle.LINE, get_points)]
    if (best_threshold := curve.best_threshold) is not None:
        name = _(
            "Highest in these rows: {profit}",
            profit=format_number(curve.compute_at_threshold(best_threshold), NumberFormat.MONEY),
        )
        series.append(
            ChartSeries(
                name,
                palette.ACCENT_COLOURS[2],
                SeriesStyle.DOTS,
                make_static_points([best_threshold], [curve.compute_at_threshold(best_threshold)]),
            )
        )
    series.append(build_reference_line("", x_range, (0, 0)))
    y_axis = Axis(_("Profit"), pad_range(*curve.profit_range, 0.06), NumberFormat.MONEY)
    return build_score_chart(evaluator, "profit", _("Profit by cutoff"), x_range, y_axis, series)


@define_item(per_model=True)
def build_band_event_rate_chart(evaluator: Evaluator) -> Chart | None:
    if not band_table.uses_detailed_band_table(evaluator):
        return None
    score_bands, total = band_table.compute_band_table(evaluator), band_table.compute_total_band(evaluator)
    rates_by_label = {_("By count"): [band.event_rate for band in score_bands]}
    if total.amounts:
        rates_by_label[_("By amount")] = [band.amounts.event_rate for band in score_bands if band.amounts]
    colours = palette.get_model_colour(evaluator, evaluator.model), palette.ACCENT_COLOURS[0]
    series = [
        build_metric_series(name, colour, SeriesStyle.LINE_WITH_DOTS, rates)
        for (name, rates), colour in zip(rates_by_label.items(), colours, strict=False)
    ]
    names = [band.name for band in score_bands]
    if max(map(len, names)) > _MAX_BAND_NAME_LENGTH:
        names = number_labels(names)
    series += build_level_lines(_("All rows"), [total.event_rate.value or 0.0], len(score_bands))
    y_range = get_value_range([MetricValue(0.0), *(rate for rates in rates_by_label.values() for rate in rates)], 0.05)
    x_axis, y_axis = (
        build_category_axis(_("Band, riskiest first"), names),
        Axis(_("Event rate"), y_range, NumberFormat.PERCENT),
    )
    return Chart("band_rates", _("Event rate by band"), x_axis, y_axis, series)
