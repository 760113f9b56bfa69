"""Charts of the selected variable."""

from dataclasses import astuple

from core.analysis.diagnostics import feature_bins, feature_distribution, feature_summary
from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.alerts import get_psi_limit
from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import _
from core.views.chart import Axis, Chart, SeriesStyle, build_category_axis, get_value_range
from core.views.items import define_item
from core.views.phrases import format_group_name, format_sample_name, number_labels
from core.views.plotting import palette
from core.views.plotting.series import build_bar_series, build_level_lines, build_metric_series, build_paired_bar_series
from core.views.variables.variable_tables import get_bin_names, get_outcome_headings

# The number of characters that fit along the x axis of a small chart.
_MAX_AXIS_CHARACTERS = 30


def _build_bin_axis(evaluator: Evaluator) -> Axis:
    """Return a category axis of the bins, numbered as in the table if their names are too long."""
    name, names = feature_summary.get_selected_variable(evaluator).name, get_bin_names(evaluator)
    if len(names) * (max(map(len, names)) + 1) <= _MAX_AXIS_CHARACTERS:
        return build_category_axis(name, names)
    return build_category_axis(_("Bin of {variable}", variable=name), number_labels(names))


@define_item(per_model=True)
def build_bin_outcome_chart(evaluator: Evaluator) -> Chart | None:
    if not evaluator.has_outcomes:
        return None
    bin_stats, (observed, predicted) = (
        feature_bins.get_selected_variable_bins(evaluator),
        get_outcome_headings(evaluator),
    )
    variable_bins = feature_summary.get_selected_variable(evaluator).variable.bins
    lines = [(observed, palette.NEUTRAL, [bin_.observed for bin_ in bin_stats])]
    if any(bin_.predicted.value is not None for bin_ in bin_stats):
        lines.append(
            (predicted, palette.get_model_colour(evaluator, evaluator.model), [bin_.predicted for bin_ in bin_stats])
        )
    # Only numeric ranges are ordered. A line to the missing-value bin would suggest an order that does not exist.
    range_count = (
        sum(bin_.index < variable_bins.value_bin_count for bin_ in bin_stats) if variable_bins.categories is None else 0
    )
    series = []
    for name, colour, metric_values in lines:
        if range_count:
            series.append(build_metric_series(name, colour, SeriesStyle.LINE_WITH_DOTS, metric_values[:range_count]))
        special_positions = range(range_count, len(bin_stats))
        series.append(
            build_metric_series(
                "" if range_count else name, colour, SeriesStyle.DOTS, metric_values[range_count:], special_positions
            )
        )
    y = Axis(
        observed,
        get_value_range(metric_value for *_style, metric_values in lines for metric_value in metric_values),
        bin_stats[0].observed.number_format,
    )
    return Chart("bin_outcomes", _("{chart} by bin", chart=observed), _build_bin_axis(evaluator), y, series)


@define_item()
def build_bin_share_chart(evaluator: Evaluator) -> Chart:
    colour = palette.ACCENT_COLOURS[1]
    if pair := feature_distribution.compare_with_reference(evaluator):
        reference, current = pair
        series = build_paired_bar_series(
            (format_sample_name(reference.name), format_sample_name(current.name)),
            colour,
            reference.shares,
            current.shares,
        )
    else:
        series = [
            build_bar_series(
                format_group_name(evaluator.selected_group),
                colour,
                [bin_.share.value or 0.0 for bin_ in feature_bins.get_selected_variable_bins(evaluator)],
            )
        ]
    return Chart(
        "bin_rows",
        _("Rows by bin"),
        _build_bin_axis(evaluator),
        Axis(_("Share of rows"), None, NumberFormat.PERCENT),
        series,
    )


def _build_trend_chart(
    evaluator: Evaluator, key: str, subject: str, metric_values: list[MetricValue], levels: tuple[float, ...] = ()
) -> Chart:
    """Plot one of `metric_values` for each period or sample, with dashed lines at `levels`."""
    variable_trend, name = (
        feature_distribution.compute_distribution_trend(evaluator),
        feature_summary.get_selected_variable(evaluator).name,
    )
    style = SeriesStyle.LINE_WITH_DOTS if variable_trend.is_over_time else SeriesStyle.DOTS
    series = [build_metric_series(name, palette.ACCENT_COLOURS[1], style, metric_values)]
    series += build_level_lines(_("0.1 and 0.25"), levels, len(metric_values))
    x_label = _("Period") if variable_trend.is_over_time else _("Sample")
    x = build_category_axis(
        x_label, [format_sample_name(distribution.name) for distribution in variable_trend.distributions]
    )
    y = Axis(
        subject, get_value_range([*metric_values, *map(MetricValue, (0.0, *levels))]), metric_values[0].number_format
    )
    if variable_trend.is_over_time:
        return Chart(key, _("{chart} over time", chart=subject), x, y, series)
    return Chart(key, _("{chart} by {column}", chart=subject, column=evaluator.roles.sample or x_label), x, y, series)


@define_item()
def build_psi_trend_chart(evaluator: Evaluator) -> Chart | None:
    metric_values = [
        MetricValue(distribution.psi)
        for distribution in feature_distribution.compute_distribution_trend(evaluator).distributions
    ]
    if sum(metric_value.value is not None for metric_value in metric_values) < 2:
        return None
    return _build_trend_chart(evaluator, "variable_psi", _("PSI"), metric_values, astuple(get_psi_limit(evaluator)))


@define_item()
def build_missing_rate_chart(evaluator: Evaluator) -> Chart | None:
    metric_values = [
        MetricValue(distribution.missing_rate, NumberFormat.PERCENT)
        for distribution in feature_distribution.compute_distribution_trend(evaluator).distributions
    ]
    if len(metric_values) < 2 or not any(metric_value.value for metric_value in metric_values):
        return None
    return _build_trend_chart(evaluator, "variable_missing", _("Missing rate"), metric_values)
