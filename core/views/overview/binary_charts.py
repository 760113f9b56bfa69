"""Charts of a binary classifier's scores, each with a marker at the current threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from core.analysis.descriptives import EVENT_RATE
from core.analysis.evaluator import Evaluator
from core.analysis.performance.band_table import compute_lift
from core.analysis.performance.curves import compute_max_lift, find_ks_point
from core.analysis.tasks import (
    BinaryScoreTask,
)
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.stats.metrics import RANKING, Metric, threshold
from core.stats.plot_data.decimation import CurveSampler, Quantity
from core.stats.plot_data.histogram import build_histogram, extend_to_whole_bins
from core.stats.plot_data.viewport import Range
from core.stats.sweep import ThresholdSweep
from core.views.chart import UNIT_RANGE, Axis, Chart, ChartSeries, Marker, SeriesStyle, make_static_points, pad_range
from core.views.items import applies_to, define_item
from core.views.plotting import palette
from core.views.plotting.series import build_reference_line
from core.views.profiles import get_profile
from core.views.text_fitting import elide_middle

_MAX_AXIS_LABEL_LENGTH = 26


@dataclass(frozen=True)
class CurveSpec:
    """The definition of a curve, such as ROC, that can be plotted for any `ThresholdSweep`."""

    key: str
    title: LazyString
    x_label: LazyString
    y_label: LazyString
    x: Quantity
    y: Quantity
    step_mode: Literal["none", "rise-first"] = "none"
    area_metric: Metric[ThresholdSweep] | None = None
    is_square: bool = False

    def build_series(
        self, name: str, colour: str, sweep: ThresholdSweep, style: SeriesStyle = SeriesStyle.LINE
    ) -> ChartSeries:
        """Return this curve for `sweep` as a series. Its area is computed only on demand."""
        series = ChartSeries(name, colour, style, CurveSampler(sweep, self.x, self.y, self.step_mode))
        if (metric := self.area_metric) is None:
            return series
        return replace(series, compute_area=lambda: (str(metric.name), metric.evaluate(sweep)))

    def get_markers(self, evaluator: Evaluator) -> list[Marker]:
        """Return a marker on the curve for each threshold of the active model."""
        sweep, colour, markers = _get_active_sweep(evaluator), palette.get_model_colour(evaluator, evaluator.model), []
        for threshold_index, score in enumerate(evaluator.get_policy(evaluator.model).thresholds):
            counts = sweep.build_counts(
                *(class_scores.get_weight_up_to(sweep.orient(score)) for class_scores in sweep.partitions)
            )
            x, y = float(self.x(counts)), float(self.y(counts))
            if not np.isnan(x + y):
                markers.append(Marker(x, y, colour, threshold_index))
            elif not np.isnan(x) and counts.fn:
                # No row is flagged, so y is undefined. A vertical line keeps the marker draggable.
                markers.append(Marker(x, None, colour, threshold_index))
        return markers

    def build_chart(self, series: Sequence[ChartSeries]) -> Chart:
        """Return a chart of `series` with this curve's key and title, and both axes from 0% to 100%."""
        x, y = (
            Axis(str(self.x_label), UNIT_RANGE, NumberFormat.PERCENT),
            Axis(str(self.y_label), UNIT_RANGE, NumberFormat.PERCENT),
        )
        return Chart(self.key, str(self.title), x, y, series, is_square=self.is_square)


_fpr, _recall, _flagged_rate = (
    threshold.fpr.compute_array,
    threshold.recall.compute_array,
    threshold.flagged_rate.compute_array,
)
ROC = CurveSpec(
    "roc",
    LazyString("ROC"),
    LazyString("False positive rate"),
    LazyString("True positive rate"),
    _fpr,
    _recall,
    area_metric=RANKING["roc_auc"],
    is_square=True,
)
PR = CurveSpec(
    "pr",
    LazyString("Precision–recall"),
    LazyString("Recall"),
    LazyString("Precision"),
    _recall,
    threshold.precision.compute_array,
    "rise-first",
    RANKING["average_precision"],
)
GAINS = CurveSpec(
    "gains",
    LazyString("Cumulative gains"),
    LazyString("Share of rows flagged"),
    LazyString("Share of positives caught"),
    _flagged_rate,
    _recall,
)
LIFT = CurveSpec(
    "lift",
    LazyString("Cumulative lift"),
    LazyString("Share of rows flagged"),
    LazyString("Lift"),
    _flagged_rate,
    compute_lift,
)


def build_chance_line() -> ChartSeries:
    """Return the diagonal reference line of a random classifier."""
    return build_reference_line(_("Chance"), (0, 1), (0, 1))


def _build_overlay_chart(evaluator: Evaluator, curve: CurveSpec, extra_series: list[ChartSeries]) -> Chart:
    """Plot `curve` for every model, plus `extra_series`. The active model is emphasised and has the markers."""
    series = []
    for model in evaluator.models:
        line = curve.build_series(model, palette.get_model_colour(evaluator, model), evaluator.subset.get_sweep(model))
        if model == evaluator.model:
            series.append(replace(line, has_marker=True))
        else:
            series.append(replace(line, style=SeriesStyle.THIN_LINE))
    return replace(curve.build_chart([*series, *extra_series]), get_markers=curve.get_markers)


def _get_active_sweep(evaluator: Evaluator) -> ThresholdSweep:
    return evaluator.subset.get_sweep(evaluator.model)


@define_item()
def build_roc_chart(evaluator: Evaluator) -> Chart:
    return _build_overlay_chart(evaluator, ROC, [build_chance_line()])


@define_item()
def build_precision_recall_chart(evaluator: Evaluator) -> Chart:
    extra_series = []
    if (break_even := evaluator.evaluate_metric(RANKING["break_even"], evaluator.model).value) is not None:
        prevalence = evaluator.evaluate_metric(EVENT_RATE, evaluator.model, with_interval=False).value or 0.0
        extra_series.append(build_reference_line(_("Prevalence"), (0, 1), (prevalence, prevalence)))
        extra_series.append(
            ChartSeries(
                _("Break-even"), palette.NEUTRAL, SeriesStyle.DOTS, make_static_points([break_even], [break_even])
            )
        )
    return _build_overlay_chart(evaluator, PR, extra_series)


@define_item()
def build_gains_chart(evaluator: Evaluator) -> Chart:
    return _build_overlay_chart(evaluator, GAINS, [build_chance_line()])


@define_item()
def build_lift_chart(evaluator: Evaluator) -> Chart:
    max_lift = max(compute_max_lift(evaluator.subset.get_sweep(model)) for model in evaluator.models)
    chart = _build_overlay_chart(evaluator, LIFT, [build_reference_line(_("Chance"), (0, 1), (1, 1))])
    return replace(chart, y=Axis(chart.y.label, pad_range(0, 1.1 * max_lift)))


def get_score_axis_range(evaluator: Evaluator) -> Range:
    """Return the axis range for the active model's scores.

    For probabilities it starts at 0, and ends at 1 unless no score exceeds 0.5.
    """
    low, high = evaluator.subset.get_full_sweep(evaluator.model).score_range
    if not evaluator.dataset.is_probability(evaluator.model):
        return pad_range(low, high)
    if high > 0.5:
        return UNIT_RANGE
    return pad_range(0.0, max(high * 1.05, min(evaluator.threshold, 1.0)))


def get_threshold_markers(evaluator: Evaluator) -> list[Marker]:
    """Return a vertical marker at each threshold of the active model."""
    thresholds, colour = (
        evaluator.get_policy(evaluator.model).thresholds,
        palette.get_model_colour(evaluator, evaluator.model),
    )
    return [Marker(score, None, colour, threshold_index) for threshold_index, score in enumerate(thresholds)]


def build_score_chart(
    evaluator: Evaluator, key: str, title: str, x_range: Range, y: Axis, series: list[ChartSeries]
) -> Chart:
    """Return a chart with the active model's score on the x axis and a marker at each threshold."""
    grades = dict(evaluator.dataset.get_model(evaluator.model).grades)
    grade_names = [grades.get(rank, "") for rank in range(int(max(grades, default=-1)) + 1)]
    x = Axis(elide_middle(evaluator.model, _MAX_AXIS_LABEL_LENGTH), x_range, categories=grade_names)
    return Chart(key, title, x, y, series, get_threshold_markers)


def _format_class_names(evaluator: Evaluator) -> tuple[str, str]:
    """Return the legend labels of the positive and the negative class."""
    classes, positive = evaluator.dataset.class_names, int(evaluator.dataset.positive or 0)
    return _("Positive: {name}", name=classes[positive]), _("Negative: {name}", name=classes[1 - positive])


@define_item(per_model=True)
@applies_to(BinaryScoreTask)
def build_score_distribution_chart(evaluator: Evaluator) -> Chart | None:
    """Return score histograms of the active model by class, or one histogram if no row is labeled."""
    sweep, colour = _get_active_sweep(evaluator), palette.get_model_colour(evaluator, evaluator.model)
    if sweep.row_count:
        title, label, (positive, negative) = (
            _("Scores by class"),
            _("Share of the class"),
            _format_class_names(evaluator),
        )
        groups = [(negative, palette.NEUTRAL, sweep.negative), (positive, colour, sweep.positive)]
    else:
        title, label = _("Scores"), _("Share of rows")
        groups = [
            (_("No outcomes yet"), colour, evaluator.subset.get_score_distribution(evaluator.model).partitions[-1])
        ]
    case_count = sum(sorted_scores.case_count for _name, _colour, sorted_scores in groups)
    series = [
        ChartSeries(name, colour, SeriesStyle.AREA, build_histogram(sorted_scores, sweep.low_is_positive, case_count))
        for name, colour, sorted_scores in groups
    ]
    score_range = evaluator.subset.get_full_sweep(evaluator.model).score_range
    x_range = extend_to_whole_bins(get_score_axis_range(evaluator), score_range, sweep.low_is_positive, case_count)
    return build_score_chart(evaluator, "distribution", title, x_range, Axis(label, None, NumberFormat.PERCENT), series)


def _build_threshold_chart(
    evaluator: Evaluator, key: str, title: str, label: str, lines: Sequence[tuple[str, str, Quantity]]
) -> Chart:
    """Plot each (name, colour, quantity) of `lines` as a step function of the active model's threshold."""
    sweep, beta = _get_active_sweep(evaluator), evaluator.config.beta
    series = [
        ChartSeries(name, colour, SeriesStyle.LINE, CurveSampler(sweep, None, y, "run-first", beta))
        for name, colour, y in lines
    ]
    return build_score_chart(
        evaluator, key, title, get_score_axis_range(evaluator), Axis(label, UNIT_RANGE, NumberFormat.PERCENT), series
    )


@define_item(per_model=True)
def build_metrics_by_threshold_chart(evaluator: Evaluator) -> Chart:
    curves: dict[str, tuple[str, Quantity]] = {
        "precision": (_("Precision"), threshold.precision.compute_array),
        "recall": (_("Recall"), _recall),
        "specificity": (_("Specificity"), threshold.specificity.compute_array),
        "f_beta": (f"F{evaluator.config.beta:g}", threshold.f_beta.compute_array),
    }
    keys_and_colours = zip(get_profile().threshold_curves, palette.ACCENT_COLOURS, strict=False)
    lines = [(curves[key][0], colour, curves[key][1]) for key, colour in keys_and_colours]
    return _build_threshold_chart(evaluator, "by_threshold", _("Metrics by threshold"), _("Value"), lines)


@define_item(per_model=True)
def build_ks_chart(evaluator: Evaluator) -> Chart:
    positive, negative = _format_class_names(evaluator)
    lines: list[tuple[str, str, Quantity]] = [
        (positive, palette.get_model_colour(evaluator, evaluator.model), _recall),
        (negative, palette.NEUTRAL, _fpr),
    ]
    peak = find_ks_point(_get_active_sweep(evaluator))
    if peak:
        # The sign keeps the maximum, which is KS, positive even if the score's direction is reversed.
        sign = 1 if peak.tpr >= peak.fpr else -1
        lines.append((_("Gap"), palette.ACCENT_COLOURS[0], lambda counts: sign * (_recall(counts) - _fpr(counts))))
    chart = _build_threshold_chart(evaluator, "ks", _("KS"), _("Share of the class flagged"), lines)
    if not peak:
        return chart
    grades = dict(evaluator.dataset.get_model(evaluator.model).grades)
    name = _(
        "KS {value} at {threshold}",
        value=evaluator.evaluate_metric(RANKING["ks"], evaluator.model, with_interval=False).text,
        threshold=grades.get(peak.threshold) or format_number(peak.threshold, NumberFormat.AMOUNT),
    )
    peak_points = make_static_points([peak.threshold] * 2, [peak.fpr, peak.tpr])
    return replace(
        chart,
        series=[*chart.series, ChartSeries(name, palette.ACCENT_COLOURS[2], SeriesStyle.LINE_WITH_DOTS, peak_points)],
    )
