"""Charts of segments and of folds."""

from dataclasses import replace

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.performance import cross_validation
from core.analysis.performance.segments import find_worst_segments, get_segment_groups, get_selected_segment_metrics
from core.analysis.tasks import (
    BinaryScoreTask,
    RegressionTask,
)
from core.base.formatting import MetricValue
from core.base.i18n import _
from core.stats.plot_data.regression import build_tolerance_curve
from core.views.chart import (
    Axis,
    Chart,
    ChartSeries,
    SeriesStyle,
    build_category_axis,
    get_value_range,
    make_static_points,
)
from core.views.items import applies_to, define_item
from core.views.overview.binary_charts import PR, ROC, CurveSpec, build_chance_line
from core.views.overview.regression_charts import build_tolerance_chart
from core.views.phrases import format_group_columns, format_group_name
from core.views.plotting import palette
from core.views.plotting.series import MAX_Y_CATEGORIES, build_metric_series, build_reference_line

_MAX_FOLDS = 30


def _select_largest_groups(groups: list[Group], max_count: int) -> list[Group]:
    """Return the `max_count` groups with the most rows, in their original order."""
    largest = sorted(groups, key=lambda group: -group.subset.row_count)[:max_count]
    return [group for group in groups if group in largest]


def _format_title(subject: object, plotted_groups: list[Group], groups: list[Group]) -> str:
    column = format_group_columns(groups[0])
    if len(plotted_groups) < len(groups):
        return _("{chart} by {column}: the {n} largest", chart=subject, column=column, n=len(plotted_groups))
    return _("{chart} by {column}", chart=subject, column=column)


def _are_segments_crossed(evaluator: Evaluator) -> bool:
    """Return True if several segment columns are crossed. A heat map then replaces the per-segment charts."""
    return len(evaluator.config.slicing.segments) > 1


def _depends_on_threshold(evaluator: Evaluator) -> bool:
    return evaluator.depends_on_threshold(get_selected_segment_metrics(evaluator)[0])


@define_item(per_model=True, depends_on_threshold=_depends_on_threshold)
def build_segment_metric_chart(evaluator: Evaluator) -> Chart | None:
    """Plot the first selected metric by segment for each model, with intervals for the active model only."""
    (parent_group, groups), metric, model = (
        get_segment_groups(evaluator),
        get_selected_segment_metrics(evaluator)[0],
        evaluator.model,
    )
    name, overall = _("Overall"), evaluator.evaluate_metric(metric, model, parent_group, with_interval=False)
    if groups is evaluator.folds and (fold_summary := cross_validation.summarize_folds(evaluator, model, metric)):
        # The overall value would include held-out rows, which are in no fold.
        name, overall = _("Mean"), MetricValue(fold_summary.mean)
    if not groups or overall.value is None or _are_segments_crossed(evaluator):
        return None
    plotted_groups = _select_largest_groups(groups, MAX_Y_CATEGORIES)
    title = _format_title(metric.name, plotted_groups, groups)
    if len(plotted_groups) < len(groups) and (worst_groups := find_worst_segments(evaluator, metric, MAX_Y_CATEGORIES)):
        plotted_groups, column = worst_groups, format_group_columns(groups[0])
        title = _("{chart} by {column}: the {n} worst", chart=metric.name, column=column, n=len(worst_groups))
    plotted_groups = plotted_groups[::-1]
    series, plotted_values = [], list[MetricValue]()
    for plotted_model in evaluator.models:
        model_values = evaluator.evaluate_groups(
            metric, plotted_model, plotted_groups, with_interval=plotted_model == model
        )
        series.append(
            build_metric_series(
                plotted_model,
                palette.get_model_colour(evaluator, plotted_model),
                SeriesStyle.DOTS,
                model_values,
                horizontal=True,
            )
        )
        plotted_values += model_values
    series.append(build_reference_line(name, (overall.value, overall.value), (-1, len(plotted_groups))))
    x = Axis(str(metric.name), get_value_range([*plotted_values, overall]), metric.number_format)
    y = build_category_axis(format_group_columns(groups[0]), list(map(format_group_name, plotted_groups)))
    return Chart("by_segment", title, x, y, series)


def _build_fold_series(evaluator: Evaluator, curve: CurveSpec, groups: list[Group]) -> list[ChartSeries]:
    """Return `curve` for each fold in one neutral colour, since folds are exchangeable, and the mean ROC curve."""
    series = [
        curve.build_series(
            "" if index else _("Folds"), palette.NEUTRAL, group.subset.get_sweep(evaluator.model), SeriesStyle.THIN_LINE
        )
        for index, group in enumerate(_select_largest_groups(groups, _MAX_FOLDS))
    ]
    if curve is ROC and (mean := cross_validation.compute_mean_roc(evaluator)):
        series.append(
            ChartSeries(
                _("Mean"),
                palette.get_model_colour(evaluator, evaluator.model),
                SeriesStyle.LINE,
                make_static_points(*mean),
            )
        )
    return series


def _build_segment_curve_chart(evaluator: Evaluator, curve: CurveSpec) -> Chart | None:
    """Plot `curve` for the segments or folds that contain both classes. Return None if there are none."""
    if _are_segments_crossed(evaluator):
        return None
    groups = get_segment_groups(evaluator)[1]
    eligible_groups = [
        group
        for group in groups
        if all(class_scores.weight_sum for class_scores in group.subset.get_sweep(evaluator.model).partitions)
    ]
    if not eligible_groups:
        return None
    if groups is evaluator.folds:
        plotted_groups, series = eligible_groups, _build_fold_series(evaluator, curve, eligible_groups)
    else:
        plotted_groups = _select_largest_groups(eligible_groups, palette.MAX_SERIES)
        series = [
            curve.build_series(
                format_group_name(group), colour, group.subset.get_sweep(evaluator.model), SeriesStyle.THIN_LINE
            )
            for group, colour in zip(plotted_groups, palette.get_series_colours(len(plotted_groups)), strict=True)
        ]
    if curve is ROC:
        series.append(replace(build_chance_line(), name=""))
    return replace(
        curve.build_chart(series),
        key=f"segment_{curve.key}",
        title=_format_title(curve.title, plotted_groups, eligible_groups),
    )


@define_item(per_model=True)
@applies_to(BinaryScoreTask)
def build_segment_roc_chart(evaluator: Evaluator) -> Chart | None:
    return _build_segment_curve_chart(evaluator, ROC)


@define_item(per_model=True)
@applies_to(BinaryScoreTask)
def build_segment_precision_recall_chart(evaluator: Evaluator) -> Chart | None:
    return _build_segment_curve_chart(evaluator, PR)


@define_item(per_model=True)
@applies_to(RegressionTask)
def build_segment_tolerance_chart(evaluator: Evaluator) -> Chart | None:
    groups = [group for group in get_segment_groups(evaluator)[1] if group.subset.labeled_row_count]
    if not groups or _are_segments_crossed(evaluator):
        return None
    plotted_groups = _select_largest_groups(groups, palette.MAX_SERIES)
    series = [
        ChartSeries(
            format_group_name(group),
            colour,
            SeriesStyle.THIN_LINE,
            build_tolerance_curve(group.subset.get_errors(evaluator.model)),
        )
        for group, colour in zip(plotted_groups, palette.get_series_colours(len(plotted_groups)), strict=True)
    ]
    chart = build_tolerance_chart(evaluator, series)
    return replace(chart, key="segment_within", title=_format_title(chart.title, plotted_groups, groups))
