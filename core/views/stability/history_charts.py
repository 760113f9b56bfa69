"""Charts of the monitoring history stored in a saved analysis. They need no dataset."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from core.analysis.descriptives import EVENT_RATE
from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.stability import PSI
from core.analysis.persistence.history import APPROVAL_RATE, get_stored_metrics, list_period_names, list_visible_series
from core.base.formatting import MetricValue
from core.base.i18n import _
from core.settings.evaluation_config import AlertLimits, MonitoringSeries
from core.stats.metrics import Metric
from core.views.chart import Axis, Chart, SeriesStyle, build_category_axis, get_value_range
from core.views.items import ViewItem, define_item
from core.views.phrases import to_mid_sentence_case
from core.views.plotting import palette
from core.views.plotting.series import build_level_lines, build_metric_series, build_reference_line
from core.views.stability.history_tables import format_series_name

type HistoryChartBuilder = Callable[[Sequence[MonitoringSeries], AlertLimits | None], Chart | None]


def _build_history_chart(
    history: Sequence[MonitoringSeries], metric: Metric[Any], levels: Sequence[float] = ()
) -> Chart | None:
    """Plot `metric` by period, with a separate line for each series so that none spans a model change.

    Dashed lines mark `levels`, or each series' reference value if `levels` is empty. Return None if there are no values
    or fewer than two periods.
    """
    period_labels = list_period_names(history)
    lines, reference_lines = [], build_level_lines(_("Amber and red"), levels, len(period_labels))
    plotted_values = [MetricValue(level) for level in levels]
    for series, colour in zip(history, palette.get_series_colours(len(history)), strict=True):
        metric_values = [get_stored_metrics(period).get(metric, MetricValue(None)) for period in series.periods]
        if all(metric_value.value is None for metric_value in metric_values):
            continue
        positions = [period_labels.index(period.name) for period in series.periods]
        lines.append(
            build_metric_series(
                format_series_name(history, series), colour, SeriesStyle.LINE_WITH_DOTS, metric_values, positions
            )
        )
        plotted_values += metric_values
        reference_value = get_stored_metrics(series.reference).get(metric, MetricValue(None))
        if not levels and reference_value.value is not None:
            x_range = min(positions) - 0.5, max(positions) + 0.5
            reference_lines.append(
                build_reference_line(
                    "" if reference_lines else _("Reference"), x_range, (reference_value.value, reference_value.value)
                )
            )
            plotted_values.append(reference_value)
    if not lines or len(period_labels) < 2:
        return None
    y_axis = Axis(str(metric.name), get_value_range(plotted_values), metric.number_format)
    title = _("History: {metric}", metric=to_mid_sentence_case(metric.name))
    return Chart(
        f"history_{metric.key}",
        title,
        build_category_axis(_("Period"), period_labels),
        y_axis,
        [*lines, *reference_lines],
    )


def _build_psi_chart(history: Sequence[MonitoringSeries], limits: AlertLimits | None) -> Chart | None:
    limit = (limits or AlertLimits()).psi
    return _build_history_chart(history, PSI, (limit.amber, limit.red))


def _build_primary_metric_chart(history: Sequence[MonitoringSeries], _limits: AlertLimits | None) -> Chart | None:
    stored_metrics = (metric for period in history[-1].periods for metric in get_stored_metrics(period))
    metric = next((metric for metric in stored_metrics if metric.key == history[-1].primary_metric), None)
    return _build_history_chart(history, metric) if metric else None


CHART_BUILDERS: tuple[HistoryChartBuilder, ...] = (
    _build_psi_chart,
    _build_primary_metric_chart,
    lambda history, _limits: _build_history_chart(history, EVENT_RATE),
    lambda history, _limits: _build_history_chart(history, APPROVAL_RATE),
)


def _to_view_item(build_chart: HistoryChartBuilder) -> ViewItem[Chart | None]:
    """Wrap `build_chart` as a page item that plots the active model's history."""

    def build_model_chart(evaluator: Evaluator) -> Chart | None:
        history = list_visible_series(evaluator)
        history_chart = build_chart(history, evaluator.config.limits) if history else None
        if history_chart is None or len(history) > 1:
            return history_chart
        # A single line is named after the model, so it takes the model's colour.
        line, *reference_lines = history_chart.series
        return replace(
            history_chart,
            series=[replace(line, colour=palette.get_model_colour(evaluator, evaluator.model)), *reference_lines],
        )

    return define_item(per_model=True)(build_model_chart)


CHART_ITEMS = tuple(map(_to_view_item, CHART_BUILDERS))
