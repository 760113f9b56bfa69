"""The pen of each series, in colour or greyscale, and the legend."""

import math
from dataclasses import dataclass

import numpy as np

from core.base.formatting import MetricValue, format_number
from core.base.i18n import _
from core.export.document.blocks import MarkedChart
from core.export.figures.svg_elements import (
    HALF_WIDTH,
    format_dash_attribute,
    format_path_data,
    render_line,
    render_text,
)
from core.export.style import MUTED_COLOUR, TEXT_COLOUR
from core.views.chart import DASH_PATTERNS, Chart, ChartSeries, Marker, SeriesStyle
from core.views.text_fitting import abbreviate_labels, get_text_width, truncate_to_width

_LINE_HEIGHT = 16
# The fraction of a figure's height that its legend may use; more if it shows areas with intervals.
_MAX_HEIGHT_FRACTION, _MAX_HEIGHT_FRACTION_WITH_AREAS = 0.25, 0.42
_MIN_NAME_HALF_WIDTHS = 14
# Three greys and five dash patterns distinguish fifteen series.
GREYS = ("#000000", "#666666", "#333333")
_DOT_CORNERS, _AREA_OPACITIES = (0, 3, 4), (0.1, 0.5, 0.3)  # One per grey.
_DASH_PATTERNS = tuple(" ".join(map(str, pattern)) for pattern in DASH_PATTERNS)


@dataclass(frozen=True)
class PlotLayout:
    """The size and styling of a plot, in units in which the text is `FONT_SIZE` high."""

    width: float
    height: float
    is_square: bool = False  # Applies to the plot area, not the whole figure.
    is_greyscale: bool = False
    show_areas: bool = True  # Whether the legend gives the area under each curve.
    marker_name: str = ""
    text_colour: str = MUTED_COLOUR


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: str = ""
    corner_count: int = 0  # Of the dot shape; 0 is a circle.
    opacity: float = 0.35  # Of a filled area.

    def render_dot(self, x: float, y: float, radius: float) -> str:
        if not self.corner_count:
            return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>'
        angles = np.arange(self.corner_count) * 2 * np.pi / self.corner_count
        corners = zip(x + 1.4 * radius * np.sin(angles), y - 1.4 * radius * np.cos(angles), strict=True)
        return f'<path d="{format_path_data(corners)}z"/>'


def build_pens(chart: Chart, is_greyscale: bool) -> list[Pen]:
    """Return a pen per series. In greyscale, each colour becomes a distinct grey and dash pattern."""
    colours = list(
        dict.fromkeys(series.colour for series in chart.series if series.style is not SeriesStyle.REFERENCE_LINE)
    )

    def build_pen(series: ChartSeries) -> Pen:
        if series.style is SeriesStyle.REFERENCE_LINE:
            return Pen("#999999" if is_greyscale else series.colour, format_dash_attribute("4 3"))
        if not is_greyscale:
            index = chart.get_pattern_index(series)
            dashes = format_dash_attribute(_DASH_PATTERNS[index % len(_DASH_PATTERNS)])
            return Pen(series.colour, dashes, _DOT_CORNERS[index % len(_DOT_CORNERS)])
        index = colours.index(series.colour)
        grey_index, pattern = index % len(GREYS), _DASH_PATTERNS[index % len(_DASH_PATTERNS)]
        return Pen(
            GREYS[grey_index], format_dash_attribute(pattern), _DOT_CORNERS[grey_index], _AREA_OPACITIES[grey_index]
        )

    return list(map(build_pen, chart.series))


def render_marker(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.2f}" cy="{y:.2f}" r="5" fill="{colour}" stroke="{TEXT_COLOUR}" stroke-width="1.5"/>'


def get_mark_colour(mark: Marker, layout: PlotLayout) -> str:
    return "#ffffff" if layout.is_greyscale else mark.colour


def _render_swatch(series: ChartSeries, pen: Pen, length: float) -> str:
    """Return the legend swatch of `series` as SVG, along the x axis from the origin."""
    dot = f'<g fill="{pen.colour}">{pen.render_dot(length / 2, 0, 3)}</g>'
    if series.style in (SeriesStyle.DOTS, SeriesStyle.SCATTER):
        return dot
    if series.style is SeriesStyle.AREA:
        return f'<path d="M0 -4h{length}v8H0z" fill="{pen.colour}" fill-opacity="{pen.opacity}" stroke="{pen.colour}"/>'
    line = render_line(
        0, 0, length, 0, pen.colour, 1.2 if series.style is SeriesStyle.REFERENCE_LINE else 2, pen.dashes
    )
    return line + dot if series.style is SeriesStyle.LINE_WITH_DOTS else line


@dataclass(frozen=True)
class _LegendEntry:
    swatch: str  # As SVG.
    name: str
    area: tuple[str, MetricValue] | None = None

    @property
    def area_text(self) -> str:
        if self.area is None:
            return ""
        metric, metric_value = self.area
        if metric_value.low is None or metric_value.high is None:
            return f"{metric} {metric_value.text}"
        low, high = (
            format_number(metric_value.low, metric_value.number_format),
            format_number(metric_value.high, metric_value.number_format),
        )
        return _("{metric} {value} (95% CI {low}–{high})", metric=metric, value=metric_value.text, low=low, high=high)

    @property
    def text(self) -> str:
        return _("{name}: {value}", name=self.name, value=self.area_text) if self.area else self.name


class SvgLegend:
    """A legend at most `available_width` wide, with its top left corner at the origin.

    Entries flow into lines. If that leaves the plot too little height, they are abbreviated and set in columns.
    """

    def __init__(
        self, marked_chart: MarkedChart, layout: PlotLayout, pens: list[Pen], available_width: float, is_beside: bool
    ) -> None:
        self._elements: list[str] = []
        self.width = self.height = 0.0
        self._available_width, self._colour = available_width, layout.text_colour
        # A dash pattern needs a longer swatch than a colour.
        swatch_length = 14
        if layout.is_greyscale or any(map(marked_chart.chart.get_pattern_index, marked_chart.chart.legend)):
            swatch_length = 28 if layout.is_greyscale else 22
        self._indent = swatch_length + 4
        entries = []
        for series, pen in zip(marked_chart.chart.series, pens, strict=True):
            if series.name:
                area = series.compute_area() if series.compute_area and layout.show_areas else None
                entries.append(_LegendEntry(_render_swatch(series, pen, swatch_length), series.name, area))
        if layout.marker_name and marked_chart.marks:
            entries.append(
                _LegendEntry(
                    render_marker(swatch_length / 2, 0, get_mark_colour(marked_chart.marks[0], layout)),
                    layout.marker_name,
                )
            )
        self._arrange_in_lines(entries, is_beside)
        max_height_fraction = (
            _MAX_HEIGHT_FRACTION_WITH_AREAS if any(entry.area for entry in entries) else _MAX_HEIGHT_FRACTION
        )
        if is_beside and self.height > layout.height - 2 * _LINE_HEIGHT:
            self._arrange_in_columns(entries, layout.height - 2 * _LINE_HEIGHT)
        elif not is_beside and self.height > max_height_fraction * layout.height:
            self._arrange_in_columns(entries, _MAX_HEIGHT_FRACTION * layout.height)

    def _count_half_widths(self, available_width: float) -> int:
        """Return how many half-width characters fit in `available_width` beside a swatch."""
        return int((available_width - self._indent) / HALF_WIDTH)

    def _add_entry(self, x: float, swatch: str, text: str) -> None:
        """Add `swatch` and `text` at `x` on the legend's last line."""
        if swatch:
            self._elements.append(f'<g transform="translate({x:.1f} {self.height - 12})">{swatch}</g>')
        self._elements.append(render_text(x + self._indent, self.height - 8, text, colour=self._colour))
        self.width = max(self.width, x + self._indent + HALF_WIDTH * get_text_width(text))

    def _arrange_in_lines(self, entries: list[_LegendEntry], is_stacked: bool) -> None:
        max_half_widths = self._count_half_widths(self._available_width)
        has_areas_below = any(get_text_width(entry.text) > max_half_widths for entry in entries if entry.area)
        x = self._available_width
        for entry, name in zip(
            entries, abbreviate_labels([entry.name for entry in entries], max_half_widths), strict=True
        ):
            text = entry.text if entry.area and not has_areas_below else name
            width = self._indent + HALF_WIDTH * get_text_width(text)
            if is_stacked or x + width > self._available_width:
                x, self.height = 0.0, self.height + _LINE_HEIGHT
            self._add_entry(x, entry.swatch, text)
            if entry.area and has_areas_below:
                self.height += _LINE_HEIGHT
                self._add_entry(x, "", truncate_to_width(entry.area_text, max_half_widths))
            # Areas are easier to compare on separate lines.
            x = self._available_width if entry.area else x + width + 12

    def _arrange_in_columns(self, entries: list[_LegendEntry], max_height: float) -> None:
        """Arrange `entries` in the fewest columns that fit `max_height`, as far as the names stay legible."""
        self._elements, self.width, self.height = [], 0.0, 0.0
        areas = [f" ({entry.area[1].text})" if entry.area else "" for entry in entries]
        area_width = max(map(get_text_width, areas))
        required_columns = math.ceil(len(entries) / max(max_height // _LINE_HEIGHT, 1))
        max_columns = int(self._available_width / (self._indent + HALF_WIDTH * (_MIN_NAME_HALF_WIDTHS + area_width)))
        column_count = max(min(required_columns, max_columns), 1)
        column_width = self._available_width / column_count
        names = abbreviate_labels([entry.name for entry in entries], self._count_half_widths(column_width) - area_width)
        for index, (entry, name, area) in enumerate(zip(entries, names, areas, strict=True)):
            if index % column_count == 0:
                self.height += _LINE_HEIGHT
            self._add_entry(index % column_count * column_width, entry.swatch, name + area)
        if metric := next((entry.area[0] for entry in entries if entry.area), None):
            self.height += _LINE_HEIGHT
            self._add_entry(0.0, "", _("In brackets: {metric}", metric=metric))

    def render_at(self, x: float, y: float) -> str:
        return f'<g transform="translate({x:.1f} {y:.1f})">{"".join(self._elements)}</g>'
