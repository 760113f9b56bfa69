"""The data model of a chart: axes, series and markers. The window and the exports render the same charts."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from core.analysis.evaluator import Evaluator
from core.base.arrays import Array
from core.base.formatting import MetricValue, NumberFormat, format_number
from core.stats.plot_data.viewport import Points, Range, Viewport, get_multiples, round_up_step
from core.views.text_fitting import abbreviate_labels, get_text_width

NEUTRAL_COLOUR = "#8993a0"
# Maximum width of a category label on the x axis and on the y axis, in half-width characters.
_MAX_X_LABEL_WIDTH, _MAX_Y_LABEL_WIDTH = 14, 22
_MAX_TICKS = 8
# An axis spans at least this fraction of its largest value, so that a negligible change looks flat.
_MIN_RELATIVE_SPAN = 0.125
# An error bar that is longer than this many typical ones runs off the chart instead of stretching its axis.
_MAX_ERROR_BAR_RATIO = 3
# Alternating dash and gap lengths in pixels, which tell lines apart without colour. The first is solid.
DASH_PATTERNS: tuple[tuple[float, ...], ...] = ((), (7, 3), (2, 2.5), (9, 3, 2, 3), (13, 4))


def get_tick_decimals(step: float, number_format: NumberFormat) -> int:
    """Return the number of decimals needed to label ticks that are `step` apart."""
    displayed_step = 100 * step if number_format is NumberFormat.PERCENT else step
    return max(0, -math.floor(math.log10(displayed_step) + 1e-9))


@dataclass(frozen=True)
class Axis:
    label: str
    range: Range | None  # None fits the range to the highest visible point.
    number_format: NumberFormat = NumberFormat.AMOUNT
    categories: Sequence[str] = ()  # Labels of positions 0, 1, 2 and so on. Empty for a numeric axis.

    def get_ticks(self, visible_range: Range, pixel_length: float, horizontal: bool) -> list[tuple[float, str]]:
        """Return the (position, label) of each tick in `visible_range`, for an axis `pixel_length` long."""
        if self.categories:
            return self._get_category_ticks(visible_range, pixel_length, horizontal)
        low, high = visible_range
        max_magnitude = max(abs(low), abs(high))
        min_spacing = max(44, 7 * len(format_number(max_magnitude, NumberFormat.COUNT)) + 16) if horizontal else 22
        step = round_up_step((high - low) * min_spacing / min(max(pixel_length, min_spacing), _MAX_TICKS * min_spacing))
        if len(get_multiples(step, low, high)) < 2:  # At least two ticks are needed to show the scale.
            step = round_up_step((high - low) / 5)
        scale, unit = (100, "%") if self.number_format is NumberFormat.PERCENT else (1, "")
        decimals = get_tick_decimals(step, self.number_format)
        format_spec = ".4g" if decimals > 7 or max_magnitude >= 1e12 else f"z,.{decimals}f"
        return [(value, f"{value * scale:{format_spec}}{unit}") for value in get_multiples(step, low, high).tolist()]

    def _get_category_ticks(
        self, visible_range: Range, pixel_length: float, horizontal: bool
    ) -> list[tuple[float, str]]:
        low, high = visible_range
        max_width, min_spacing = _MAX_Y_LABEL_WIDTH, 13.0
        if horizontal:
            max_width, min_spacing = (
                _MAX_X_LABEL_WIDTH,
                7.5 * min(max(map(get_text_width, self.categories)), _MAX_X_LABEL_WIDTH) + 7,
            )
        step = max(1, math.ceil((high - low) * min_spacing / pixel_length))
        values = [value for value in get_multiples(step, low, high).tolist() if 0 <= value < len(self.categories)]
        return list(
            zip(values, abbreviate_labels([self.categories[int(value)] for value in values], max_width), strict=True)
        )

    def format_position(self, value: float) -> str:
        """Return the nearest category name, or `value` formatted as a number."""
        if self.categories:
            return self.categories[min(max(round(value), 0), len(self.categories) - 1)]
        return format_number(value, self.number_format)


def pad_range(low: float, high: float, padding: float = 0.02) -> Range:
    """Return the range with the fraction `padding` added at each end. A zero-width range is widened too."""
    margin = abs(high) * 0.1 or 0.5
    if high > low:
        margin = max((high - low) * padding, abs(high) * 1e-9)
    return low - margin, high + margin


UNIT_RANGE = pad_range(0.0, 1.0)


class SeriesStyle(Enum):
    LINE = auto()
    THIN_LINE = auto()
    REFERENCE_LINE = auto()
    AREA = auto()
    DOTS = auto()
    SCATTER = auto()
    LINE_WITH_DOTS = auto()


@dataclass(frozen=True)
class ChartSeries:
    name: str
    colour: str
    style: SeriesStyle
    get_points: Callable[[Viewport], Points]
    has_marker: bool = False
    # Returns the name and value of the area under the curve. Only exports call it, since it scans all rows.
    compute_area: Callable[[], tuple[str, MetricValue]] | None = None

    @property
    def is_patterned(self) -> bool:
        """Whether the series needs a dash pattern or dot shape. Neutral thin lines and dots are only background."""
        if self.style in (SeriesStyle.THIN_LINE, SeriesStyle.DOTS):
            return self.colour != NEUTRAL_COLOUR
        return self.style in (SeriesStyle.LINE, SeriesStyle.LINE_WITH_DOTS)


def make_static_points(x: ArrayLike, y: ArrayLike) -> Callable[[Viewport], Points]:
    """Return a function that gives the same points for every viewport."""
    points = Points(np.asarray(x, float), np.asarray(y, float))
    return lambda _viewport: points


def _cover_error_bars(metric_values: Iterable[MetricValue]) -> Range:
    """Return the range of `metric_values` and their intervals, with outlying intervals cut short."""
    values, error_bars = [], []
    for metric_value in metric_values:
        if metric_value.value is None:
            continue
        values.append(metric_value.value)
        if metric_value.low is not None and metric_value.high is not None:
            error_bars.append((metric_value.low, metric_value.value, metric_value.high))
    low, high = min(values, default=0.0), max(values, default=1.0)
    if not error_bars:
        return low, high
    typical_length = statistics.median_low(max(value - start, end - value) for start, value, end in error_bars)
    max_length = max(_MAX_ERROR_BAR_RATIO * typical_length, (high - low) / 4)
    for start, value, end in error_bars:
        low, high = min(low, max(start, value - max_length)), max(high, min(end, value + max_length))
    return low, high


def get_value_range(metric_values: Iterable[MetricValue], padding: float = 0.1) -> Range:
    """Return a padded axis range for `metric_values` that neither magnifies noise nor follows one long interval."""
    low, high = _cover_error_bars(metric_values)
    widening = max(_MIN_RELATIVE_SPAN * max(abs(low), abs(high)) - (high - low), 0.0) / 2
    start, end = low - widening, high + widening
    if high <= 1 < end:  # A rate cannot exceed 1, so the axis widens downwards.
        start, end = start - (end - 1), 1.0
    return pad_range(start, end, padding)


def build_category_axis(label: str, names: Sequence[str]) -> Axis:
    return Axis(label, (-0.6, len(names) - 0.4), categories=names)


@dataclass(frozen=True)
class DensityGrid:
    """Row counts on a grid, quantised to a few opacity levels. Level 0 is an empty cell."""

    colour: str
    compute_levels: Callable[[Viewport], Array]  # Returns the level of each cell of the viewport, indexed [y, x].
    opacities: Sequence[float]  # The opacity of each level.


@dataclass(frozen=True)
class Marker:
    """A threshold or tolerance marker: a point if `x` and `y` are both set, otherwise a line across the chart."""

    x: float | None
    y: float | None
    colour: str
    threshold_index: int = 0  # Index into the policy's thresholds.


@dataclass(frozen=True)
class ChartGeometry:
    """The points of each series and the density levels of a chart, computed for one viewport."""

    viewport: Viewport
    points: list[Points]
    density_levels: Array | None


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    x: Axis
    y: Axis
    series: Sequence[ChartSeries]
    get_markers: Callable[[Evaluator], Sequence[Marker]] = lambda _evaluator: ()
    density: DensityGrid | None = None
    is_square: bool = False  # Whether the plot area must be as wide as it is high.

    def get_pattern_index(self, series: ChartSeries) -> int:
        """Return the index of the dash pattern and dot shape of `series`. Series of one colour share them."""
        if not series.is_patterned:
            return 0
        # A neutral line is the reference for the others, so it comes last and leaves the solid line to them.
        colours = dict.fromkeys(other.colour for other in self.series if other.is_patterned)
        return sorted(colours, key=lambda colour: colour == NEUTRAL_COLOUR).index(series.colour)

    def get_full_viewport(self, width: float, height: float) -> Viewport:
        """Return the unzoomed viewport for a plot area of `width` by `height` pixels."""
        return Viewport(self.x.range or UNIT_RANGE, self.y.range or UNIT_RANGE, width, height)

    def compute_geometry(self, viewport: Viewport) -> ChartGeometry:
        """Compute every series for `viewport`. If the y axis has no range, fit it to the highest point."""
        points = [series.get_points(viewport) for series in self.series]
        if self.y.range is None:
            max_y = max((float(series_points.y.max(initial=0.0)) for series_points in points), default=0.0)
            viewport = replace(viewport, y=(0.0, 1.08 * max_y or 1.0))
        return ChartGeometry(viewport, points, self.density.compute_levels(viewport) if self.density else None)

    @property
    def legend(self) -> list[ChartSeries]:
        return [series for series in self.series if series.name]
