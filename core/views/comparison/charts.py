"""Charts that compare models, with confidence intervals."""

from collections.abc import Sequence

from core.analysis.comparison import metric_differences
from core.analysis.evaluator import Evaluator
from core.base.formatting import MetricValue
from core.base.i18n import _
from core.views.chart import Axis, Chart, ChartSeries, SeriesStyle, build_category_axis, get_value_range
from core.views.items import define_item
from core.views.phrases import to_mid_sentence_case
from core.views.plotting import palette
from core.views.plotting.series import MAX_Y_CATEGORIES, build_metric_series, build_reference_line


def _depends_on_threshold(evaluator: Evaluator) -> bool:
    return evaluator.depends_on_threshold(metric_differences.get_ranking_metric(evaluator))


def _build_model_points(
    evaluator: Evaluator, models: Sequence[str], metric_values: Sequence[MetricValue]
) -> list[ChartSeries]:
    """Return one point with its interval per model. They have no legend entry, since the axis names them."""
    return [
        build_metric_series(
            "",
            palette.get_model_colour(evaluator, model),
            SeriesStyle.DOTS,
            [metric_value],
            [position],
            horizontal=True,
        )
        for position, (model, metric_value) in enumerate(zip(models, metric_values, strict=True))
    ]


@define_item(depends_on_threshold=_depends_on_threshold)
def build_ranking_chart(evaluator: Evaluator) -> Chart:
    """Plot the ranking metric of each model, with the best model at the top."""
    metric, models = (
        metric_differences.get_ranking_metric(evaluator),
        metric_differences.rank_models(evaluator)[:MAX_Y_CATEGORIES][::-1],
    )
    metric_values = [metric_differences.compute_compared_value(evaluator, metric, model) for model in models]
    x, y = (
        Axis(str(metric.name), get_value_range(metric_values), metric.number_format),
        build_category_axis(_("Model"), models),
    )
    title = _("{metric} by model", metric=metric.name)
    if len(metric_differences.rank_models(evaluator)) > MAX_Y_CATEGORIES:
        title = _("{metric} by model: the {n} best", metric=metric.name, n=MAX_Y_CATEGORIES)
    return Chart("ranking", title, x, y, _build_model_points(evaluator, models, metric_values))


@define_item(depends_on_threshold=_depends_on_threshold)
def build_difference_chart(evaluator: Evaluator) -> Chart:
    """Plot each model's paired difference from the best model.

    A paired interval is usually far narrower than the models' separate intervals suggest.
    """
    metric, (best_model, *other_models) = (
        metric_differences.get_ranking_metric(evaluator),
        metric_differences.rank_models(evaluator)[:MAX_Y_CATEGORIES],
    )
    other_models.reverse()
    tests = (metric_differences.compute_difference(evaluator, metric, model, best_model) for model in other_models)
    metric_values = [MetricValue(test.value, metric.number_format, test.low, test.high) for test in tests]
    series = [
        *_build_model_points(evaluator, other_models, metric_values),
        build_reference_line(_("No difference"), (0, 0), (-1, len(other_models))),
    ]
    label = _("Difference in {metric}", metric=to_mid_sentence_case(metric.name))
    x = Axis(label, get_value_range([*metric_values, MetricValue(0.0)]), metric.number_format)
    title = _("Paired difference from “{model}”", model=best_model)
    return Chart("differences", title, x, build_category_axis(_("Model"), other_models), series)
