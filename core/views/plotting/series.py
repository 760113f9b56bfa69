"""Builders of common series: reference lines, metric values with intervals, and bars."""

from collections.abc import Callable, Sequence

import numpy as np

from core.analysis.evaluator import Evaluator
from core.base.formatting import MetricValue
from core.stats.plot_data.viewport import Points, Viewport
from core.views.chart import ChartSeries, SeriesStyle, make_static_points
from core.views.plotting import palette

# The number of category labels that fit on a y axis.
MAX_Y_CATEGORIES = 12
_BAR_WIDTH = 0.8


def build_reference_line(name: str, x: Sequence[float], y: Sequence[float]) -> ChartSeries:
    return ChartSeries(name, palette.NEUTRAL, SeriesStyle.REFERENCE_LINE, make_static_points(x, y))


def build_level_lines(name: str, levels: Sequence[float], category_count: int) -> list[ChartSeries]:
    """Return a horizontal reference line at each of `levels`. The lines share one legend entry."""
    return [
        build_reference_line("" if index else name, (-1, category_count), (level, level))
        for index, level in enumerate(levels)
    ]


def build_model_line(evaluator: Evaluator, model: str, get_points: Callable[[Viewport], Points]) -> ChartSeries:
    """Return a line in the colour of `model`, emphasised if it is the active model."""
    style = SeriesStyle.LINE if model == evaluator.model else SeriesStyle.THIN_LINE
    return ChartSeries(model, palette.get_model_colour(evaluator, model), style, get_points)


def build_metric_series(
    name: str,
    colour: str,
    style: SeriesStyle,
    metric_values: Sequence[MetricValue],
    positions: Sequence[float] | None = None,
    horizontal: bool = False,
) -> ChartSeries:
    """Return a series of the defined `metric_values` with their confidence intervals.

    `positions` are x coordinates, or y coordinates if `horizontal`, and default to 0, 1, 2 and so on.
    """
    defined = [
        (position, metric_value.value, metric_value.low, metric_value.high)
        for position, metric_value in zip(positions or range(len(metric_values)), metric_values, strict=True)
        if metric_value.value is not None
    ]
    defined_positions, values, low, high = np.array(defined, float).reshape(-1, 4).T
    x, y = (values, defined_positions) if horizontal else (defined_positions, values)
    points = Points(x, y, low=low, high=high, horizontal=horizontal)
    return ChartSeries(name, colour, style, lambda _viewport: points)


def build_bar_series(
    name: str, colour: str, heights: Sequence[float], offset: float = 0.0, width: float = _BAR_WIDTH
) -> ChartSeries:
    centres, tops = np.arange(len(heights)) + offset, np.array(heights, float)
    corners = np.repeat(centres, 4) + np.tile([-width / 2, -width / 2, width / 2, width / 2], len(tops))
    points = Points(centres, tops, outline=(corners, np.repeat(tops, 4) * np.tile([0, 1, 1, 0], len(tops))))
    return ChartSeries(name, colour, SeriesStyle.AREA, lambda _viewport: points)


def build_paired_bar_series(
    names: tuple[str, str], colour: str, reference_heights: Sequence[float], current_heights: Sequence[float]
) -> list[ChartSeries]:
    """Return two series of adjacent bars, with the reference in grey on the left."""
    half_width = _BAR_WIDTH / 2
    return [
        build_bar_series(names[0], palette.NEUTRAL, reference_heights, -half_width / 2, half_width),
        build_bar_series(names[1], colour, current_heights, half_width / 2, half_width),
    ]
