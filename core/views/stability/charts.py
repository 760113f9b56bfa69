"""Charts over periods or samples, and of bands against the reference."""

from collections.abc import Sequence
from typing import Any

from core.analysis.descriptives import EVENT_RATE, MEAN_ACTUAL
from core.analysis.evaluator import Evaluator
from core.analysis.monitoring import stability
from core.analysis.monitoring.alerts import get_psi_limit
from core.analysis.monitoring.stability import PSI
from core.analysis.tasks import (
    RegressionTask,
)
from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import _
from core.stats.metrics import REGRESSION, Metric
from core.views.chart import Axis, Chart, ChartSeries, SeriesStyle, build_category_axis, get_value_range
from core.views.items import applies_to, define_item
from core.views.overview import binary_charts
from core.views.phrases import format_group_columns, format_group_name, format_sample_name
from core.views.plotting import palette
from core.views.plotting.series import build_bar_series, build_level_lines, build_metric_series, build_paired_bar_series
from core.views.stability.tables import is_partially_labeled


def _is_over_time(evaluator: Evaluator) -> bool:
    return stability.list_trend_groups(evaluator) is evaluator.periods


def _build_group_chart(
    evaluator: Evaluator, key: str, subject: object, y: Axis, series: Sequence[ChartSeries]
) -> Chart:
    """Return a chart of `series` with the periods or samples on the x axis, titled after `subject`."""
    groups = stability.list_trend_groups(evaluator)
    if _is_over_time(evaluator):
        title = _("{chart} over time", chart=subject)
    else:
        title = _("{chart} by {column}", chart=subject, column=format_group_columns(groups[-1]))
    return Chart(
        key,
        title,
        build_category_axis(format_group_columns(groups[-1]), list(map(format_group_name, groups))),
        y,
        series,
    )


def _build_trend_series(evaluator: Evaluator, name: str, colour: str, metric_values: list[MetricValue]) -> ChartSeries:
    """Return `metric_values` as points, joined by a line only if the groups are periods."""
    style = SeriesStyle.LINE_WITH_DOTS if _is_over_time(evaluator) else SeriesStyle.DOTS
    return build_metric_series(name, colour, style, metric_values)


def _build_metric_trend_chart(
    evaluator: Evaluator, key: str, metric: Metric[Any], level_name: str, levels: Sequence[float]
) -> Chart | None:
    """Plot `metric` by period or sample for each model, with intervals for the active model only.

    `levels` are drawn as dashed lines labelled `level_name`. Return None if there are no values or fewer than two
    groups.
    """
    if len(groups := stability.list_trend_groups(evaluator)) < 2:
        return None
    series, plotted_values = [], list[MetricValue]()
    for model in evaluator.models:
        metric_values = evaluator.evaluate_groups(metric, model, groups, with_interval=model == evaluator.model)
        series.append(_build_trend_series(evaluator, model, palette.get_model_colour(evaluator, model), metric_values))
        plotted_values += metric_values
    if all(metric_value.value is None for metric_value in plotted_values):
        return None
    plotted_values += map(MetricValue, levels)
    series += build_level_lines(level_name, levels, len(groups))
    return _build_group_chart(
        evaluator,
        key,
        metric.name,
        Axis(str(metric.name), get_value_range(plotted_values), metric.number_format),
        series,
    )


def _trend_depends_on_threshold(evaluator: Evaluator) -> bool:
    metric = stability.get_trend_metric(evaluator)
    return metric is not None and evaluator.depends_on_threshold(metric)


@define_item(depends_on_threshold=_trend_depends_on_threshold)
def build_trend_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the trend metric by period or sample, with its reference value as a dashed line."""
    if (metric := stability.get_trend_metric(evaluator)) is None or len(stability.list_trend_groups(evaluator)) < 2:
        return None
    reference = stability.get_trend_reference(evaluator)
    reference_value = reference and stability.get_stored_metric(reference, metric)
    name, levels = "", []
    if reference and reference_value and reference_value.value is not None:
        name, levels = (
            _("{model} in {reference}", model=evaluator.model, reference=reference.name),
            [reference_value.value],
        )
    return _build_metric_trend_chart(evaluator, "trend", metric, name, levels)


@define_item()
def build_psi_trend_chart(evaluator: Evaluator) -> Chart | None:
    limit = get_psi_limit(evaluator)
    name = _("{amber:g} and {red:g}", amber=limit.amber, red=limit.red)
    return _build_metric_trend_chart(evaluator, "psi_trend", PSI, name, [limit.amber, limit.red])


@define_item()
@applies_to(RegressionTask)
def build_bias_trend_chart(evaluator: Evaluator) -> Chart | None:
    return _build_metric_trend_chart(evaluator, "bias_trend", REGRESSION["bias"], _("No bias"), [0.0])


@define_item(per_model=True)
def build_outcome_trend_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the observed outcome and the active model's mean prediction by period or sample."""
    if len(stability.list_trend_groups(evaluator)) < 2 or not evaluator.overall_group.subset.labeled_row_count:
        return None
    model, colour = evaluator.model, palette.get_model_colour(evaluator, evaluator.model)
    metrics = evaluator.task.list_outcome_metrics(evaluator.dataset, model)
    if not metrics:
        return None
    metric_colours = dict(zip(metrics, (palette.NEUTRAL, colour), strict=False))
    metric_values = {
        metric: evaluator.evaluate_groups(metric, model, stability.list_trend_groups(evaluator))
        for metric in metric_colours
    }
    series = [
        _build_trend_series(evaluator, str(metric.name), metric_colours[metric], metric_values[metric])
        for metric in metric_colours
    ]
    observed_metric = metrics[0]
    subject = label = str(observed_metric.name)
    if observed_metric is MEAN_ACTUAL:
        subject, label = _("Actual and predicted"), str(evaluator.roles.truth)
    y = Axis(
        label,
        get_value_range(metric_value for line_values in metric_values.values() for metric_value in line_values),
        observed_metric.number_format,
    )
    return _build_group_chart(evaluator, "outcome_trend", subject, y, series)


@define_item()
def build_volume_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the case count of each period. Return None if there are fewer than two periods."""
    groups = stability.list_trend_groups(evaluator)
    if len(groups) < 2 or not _is_over_time(evaluator):
        return None
    series = [build_bar_series(_("Rows"), palette.NEUTRAL, [group.subset.case_count for group in groups])]
    if is_partially_labeled(groups):
        series.append(
            build_bar_series(
                _("With outcome"), palette.ACCENT_COLOURS[1], [group.subset.labeled_case_count for group in groups]
            )
        )
    return _build_group_chart(evaluator, "volume", _("Volume"), Axis(_("Rows"), None, NumberFormat.COUNT), series)


def _build_band_axis(evaluator: Evaluator, names: Sequence[str | None]) -> Axis:
    """Return a category axis of bands, numbered as in the tables because score ranges are too long as labels."""
    if evaluator.get_binning(evaluator.model).categories:
        return build_category_axis(_("Predicted"), [name or "–" for name in names])
    label = str(evaluator.task.band_axis_label)
    return build_category_axis(label, [str(number) if name else "–" for number, name in enumerate(names, 1)])


@define_item(per_model=True)
def build_band_share_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the share of rows in each score band against that of the reference."""
    if (group := stability.find_shifted_group(evaluator)) is None:
        return None
    bands, reference = stability.compute_band_shifts(evaluator, group), evaluator.get_reference().get_snapshot(group)
    assert reference is not None
    reference_shares = [band.expected_share.value or 0.0 for band in bands]
    current_shares = [band.actual_share.value or 0.0 for band in bands]
    colour = palette.get_model_colour(evaluator, evaluator.model)
    series = build_paired_bar_series(
        (reference.name, format_sample_name(group.name)), colour, reference_shares, current_shares
    )
    x = _build_band_axis(evaluator, [band.name for band in bands])
    return Chart(
        "shift",
        _("Score distribution against the reference"),
        x,
        Axis(_("Share of rows"), None, NumberFormat.PERCENT),
        series,
    )


@define_item(per_model=True)
def build_rank_order_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the event rate by band for each sample. Return None if there are fewer than two samples."""
    order = stability.compute_rank_order(evaluator)
    if order is None or len(order.samples) < 2:
        return None
    colours = palette.get_series_colours(len(order.samples))
    series = [
        build_metric_series(format_sample_name(sample.name), colour, SeriesStyle.LINE_WITH_DOTS, sample.event_rates)
        for sample, colour in zip(order.samples, colours, strict=True)
    ]
    y = Axis(str(EVENT_RATE.name), None, NumberFormat.PERCENT)
    return Chart("rank_order", _("Event rate by band"), _build_band_axis(evaluator, order.bands), y, series)


@define_item(per_model=True)
def build_unlabeled_score_chart(evaluator: Evaluator) -> Chart | None:
    """Return the score distribution if no row is labeled, since there is then no Overview tab to show it."""
    return None if evaluator.has_outcomes else binary_charts.build_score_distribution_chart(evaluator)
