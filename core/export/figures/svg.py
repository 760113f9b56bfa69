"""Lay out a chart in the subset of SVG that browsers, Office and Qt render identically."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from core.base.arrays import Array, FloatArray
from core.export.document.blocks import MarkedChart
from core.export.figures.svg_elements import (
    FONTS,
    HALF_WIDTH,
    format_path_data,
    render_line,
    render_svg_document,
    render_text,
    render_title,
)
from core.export.figures.svg_legend import GREYS, Pen, PlotLayout, SvgLegend, build_pens, get_mark_colour, render_marker
from core.export.style import TEXT_COLOUR
from core.stats.plot_data.viewport import Points, Viewport
from core.views.chart import Chart, DensityGrid, Marker, SeriesStyle
from core.views.text_fitting import get_text_width, truncate_to_width

WIDTH, HEIGHT = 420, 330

_LEFT_MARGIN, _RIGHT_MARGIN, _BOTTOM_MARGIN, _TITLE_HEIGHT = 26, 14, 42, 26
_MIN_PLOT_SIZE, _MIN_LEGEND_WIDTH = 60, 250
_MAX_LEGEND_AREAS = 4  # In the legend of a small chart.
_LINE_WIDTHS = {SeriesStyle.LINE: 2, SeriesStyle.LINE_WITH_DOTS: 1.5, SeriesStyle.THIN_LINE: 1.3}
_TICK_HALF_WIDTH, _TITLE_HALF_WIDTH = 6.8, 7.1
_MAX_RUNS_PER_PATH = 4000  # Qt truncates a very long path.


class _PlotFrame:
    """The plot area's position in the SVG, with the rendering of data inside it."""

    def __init__(self, viewport: Viewport, left: float, top: float) -> None:
        self.viewport, self.left, self.top = viewport, left, top
        self.right, self.bottom = left + viewport.width, top + viewport.height

    def to_svg_coordinates(self, x: FloatArray | float, y: FloatArray | float) -> tuple[FloatArray, FloatArray]:
        """Map data coordinates to SVG coordinates, clamped to the frame because Qt ignores clip paths."""
        x_pixels, y_pixels = self.viewport.to_pixels(np.asarray(x), np.asarray(y))
        return self.left + np.clip(x_pixels, 0, self.viewport.width), self.bottom - np.clip(
            y_pixels, 0, self.viewport.height
        )

    def _build_clipped_path(self, x: FloatArray, y: FloatArray) -> str:
        """Return path data for the parts of the line inside the frame. Clamping would draw along its edge."""
        vertices = np.column_stack(self.viewport.to_pixels(x, y))
        start, step = vertices[:-1], np.diff(vertices, axis=0)
        # Slightly beyond the frame, so that a line exactly on its edge counts as inside.
        bounds = np.array([[-0.01, -0.01], [self.viewport.width + 0.01, self.viewport.height + 0.01]])
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = (bounds[:, None] - start) / step
        entry_fractions = crossings.min(axis=0).max(axis=1, initial=0)
        exit_fractions = crossings.max(axis=0).min(axis=1, initial=1)
        subpaths: list[list[FloatArray]] = []
        previous_index = -2
        for index in np.flatnonzero(entry_fractions <= exit_fractions).tolist():
            if index != previous_index + 1 or entry_fractions[index] > 0:
                subpaths.append([start[index] + entry_fractions[index] * step[index]])
            subpaths[-1].append(start[index] + exit_fractions[index] * step[index])
            previous_index = index
        return "".join(format_path_data((self.left + x, self.bottom - y) for x, y in subpath) for subpath in subpaths)

    def render_series(self, series_style: SeriesStyle, pen: Pen, points: Points) -> Iterator[str]:
        colour = pen.colour
        if series_style not in (SeriesStyle.DOTS, SeriesStyle.SCATTER) and len(points.path[0]) > 1:
            if series_style is SeriesStyle.AREA:
                path = format_path_data(zip(*self.to_svg_coordinates(*points.path), strict=True))
            else:
                path = self._build_clipped_path(*points.path)
            width = _LINE_WIDTHS.get(series_style, 1)
            fill = (
                f'fill="{colour}" fill-opacity="{pen.opacity}"' if series_style is SeriesStyle.AREA else 'fill="none"'
            )
            stroke = f'stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"{pen.dashes}'
            yield f'<path d="{path}" {fill} {stroke}/>'
        whisker_xs, whisker_ys = (
            coordinates.reshape(-1, 2).tolist() for coordinates in self.to_svg_coordinates(*points.error_bars)
        )
        yield from (
            render_line(x1, y1, x2, y2, colour) for (x1, x2), (y1, y2) in zip(whisker_xs, whisker_ys, strict=True)
        )
        if series_style in (SeriesStyle.DOTS, SeriesStyle.SCATTER, SeriesStyle.LINE_WITH_DOTS):
            radius, opacity = (2, 0.5) if series_style is SeriesStyle.SCATTER else (3, 1)
            yield f'<g fill="{colour}" fill-opacity="{opacity}">'
            yield from (
                pen.render_dot(x, y, radius) for x, y in zip(*self.to_svg_coordinates(points.x, points.y), strict=True)
            )
            yield "</g>"

    def render_density(self, levels: Array, cloud: DensityGrid) -> Iterator[str]:
        """Yield the density grid `levels` as paths, merging runs of equal cells in each row."""
        row_count, column_count = levels.shape
        scale = f"{self.viewport.width / column_count:.5f} {-self.viewport.height / row_count:.5f}"
        yield f'<g transform="translate({self.left:.1f} {self.bottom:.1f}) scale({scale})" fill="{cloud.colour}">'
        for level, opacity in list(enumerate(cloud.opacities))[1:]:
            row, column = np.nonzero(np.diff(np.pad(levels == level, ((0, 0), (1, 1))), axis=1))
            runs = [
                f"M{run_start} {y}H{run_stop}v1H{run_start}z"
                for y, run_start, run_stop in zip(row[::2], column[::2], column[1::2], strict=True)
            ]
            for start in range(0, len(runs), _MAX_RUNS_PER_PATH):
                yield f'<path d="{"".join(runs[start : start + _MAX_RUNS_PER_PATH])}" fill-opacity="{opacity}"/>'
        yield "</g>"

    def render_mark(self, mark: Marker, colour: str) -> str:
        """Return `mark` as a dot, or a line if it has one coordinate; "" if it is outside the frame."""
        (low_x, high_x), (low_y, high_y) = self.viewport.x, self.viewport.y
        if mark.x is not None and not low_x <= mark.x <= high_x:
            return ""
        if mark.y is not None and not low_y <= mark.y <= high_y:
            return ""
        x, y = map(float, self.to_svg_coordinates(mark.x or 0.0, mark.y or 0.0))
        if mark.x is None:
            return render_line(self.left, y, self.right, y, TEXT_COLOUR, 1.2)
        if mark.y is None:
            return render_line(x, self.top, x, self.bottom, TEXT_COLOUR, 1.2)
        return render_marker(x, y, colour)


def _render_axes(chart: Chart, frame: _PlotFrame, layout: PlotLayout, label_left: float) -> Iterator[str]:
    viewport, colour = frame.viewport, layout.text_colour
    left, top, right, bottom = frame.left, frame.top, frame.right, frame.bottom
    grid_colour, axis_colour = ("#e8e8e8", "#555555") if layout.is_greyscale else ("#e6e9ee", "#aab2bd")
    for value, label in chart.y.get_ticks(viewport.y, viewport.height, horizontal=False):
        y = float(frame.to_svg_coordinates(0.0, value)[1])
        yield render_line(left, y, right, y, grid_colour) + render_text(
            left - 5, y + 4, label, colour=colour, anchor="end"
        )
    for value, label in chart.x.get_ticks(viewport.x, viewport.width, horizontal=True):
        x = float(frame.to_svg_coordinates(value, 0.0)[0])
        centre = min(x, layout.width - 3.2 * get_text_width(label))
        yield render_line(x, top, x, bottom, grid_colour)
        yield render_text(centre, bottom + 15, label, colour=colour, anchor="middle")
    yield f'<path d="M{left:.1f} {top:.1f}V{bottom:.1f}H{right:.1f}" fill="none" stroke="{axis_colour}"/>'
    x_label = truncate_to_width(chart.x.label, (viewport.width + 2 * _RIGHT_MARGIN) / HALF_WIDTH)
    yield render_text((left + right) / 2, bottom + 33, x_label, colour=TEXT_COLOUR, anchor="middle")
    rotation = f' transform="translate({label_left + 13:.1f} {(top + bottom) / 2:.1f}) rotate(-90)"'
    y_label = truncate_to_width(chart.y.label, (viewport.height + _BOTTOM_MARGIN) / HALF_WIDTH)
    yield render_text(0, 0, y_label, colour=TEXT_COLOUR, anchor="middle", extra_attributes=rotation)


class SvgPlot:
    """A laid-out chart. `elements` is its SVG; `is_too_small` means its text leaves no room for the data."""

    def __init__(self, marked_chart: MarkedChart, layout: PlotLayout) -> None:
        chart, pens = marked_chart.chart, build_pens(marked_chart.chart, layout.is_greyscale)
        top = _TITLE_HEIGHT if chart.title else 6
        # A square plot in a wide figure leaves room for the legend beside it.
        side_width = layout.width - (layout.height - top - _BOTTOM_MARGIN) - 2 * _LEFT_MARGIN - 2 * _RIGHT_MARGIN
        is_legend_beside = layout.is_square and side_width > _MIN_LEGEND_WIDTH / 2
        if is_legend_beside:
            legend = SvgLegend(marked_chart, layout, pens, max(side_width, _MIN_LEGEND_WIDTH), is_legend_beside)
            legend_height, legend_width = 0.0, legend.width + _RIGHT_MARGIN
        else:
            legend = SvgLegend(marked_chart, layout, pens, layout.width - 8, is_legend_beside)
            legend_height, legend_width = legend.height, 0.0
        height = layout.height - top - legend_height - 4 - _BOTTOM_MARGIN
        self.is_too_small = height < _MIN_PLOT_SIZE or top + legend.height > layout.height
        height = max(height, _MIN_PLOT_SIZE)
        drawing = chart.compute_geometry(chart.get_full_viewport(layout.width - _LEFT_MARGIN - _RIGHT_MARGIN, height))
        y_ticks = chart.y.get_ticks(drawing.viewport.y, height, horizontal=False)
        margin = _LEFT_MARGIN + _TICK_HALF_WIDTH * max((get_text_width(label) for _value, label in y_ticks), default=0)
        width = available_width = layout.width - _RIGHT_MARGIN - margin - legend_width
        self.is_too_small |= available_width < _MIN_PLOT_SIZE
        if layout.is_square:
            width = height = min(width, height)
        left = (available_width - width) / 2
        viewport = replace(drawing.viewport, width=max(width, _MIN_PLOT_SIZE), height=max(height, _MIN_PLOT_SIZE))
        frame = _PlotFrame(viewport, left + margin, top + legend_height + 4)
        title = truncate_to_width(chart.title, (layout.width - left - 8) / _TITLE_HALF_WIDTH)
        self.elements = [render_title(left + 4, 16, title)]
        if is_legend_beside:
            self.elements.append(legend.render_at(frame.right + _RIGHT_MARGIN, max(frame.bottom - legend.height, top)))
        else:
            self.elements.append(legend.render_at(min(left + 4, layout.width - 4 - legend.width), top))
        self.elements += _render_axes(chart, frame, layout, left)
        if chart.density and drawing.density_levels is not None:
            cloud = replace(chart.density, colour=GREYS[0]) if layout.is_greyscale else chart.density
            self.elements += frame.render_density(drawing.density_levels, cloud)
        for series, pen, points in zip(chart.series, pens, drawing.points, strict=True):
            self.elements += frame.render_series(series.style, pen, points)
        self.elements += (frame.render_mark(mark, get_mark_colour(mark, layout)) for mark in marked_chart.marks)


def build_small_plot(marked_chart: MarkedChart, width: float = WIDTH, height: float = HEIGHT) -> SvgPlot:
    """Lay out one of several charts on a page. Areas under the curve are omitted if there are over four."""
    area_count = sum(series.compute_area is not None for series in marked_chart.chart.legend)
    return SvgPlot(
        marked_chart,
        PlotLayout(width, height, marked_chart.chart.is_square, show_areas=area_count <= _MAX_LEGEND_AREAS),
    )


def render_chart(marked_chart: MarkedChart, fonts: str = FONTS) -> str:
    """Return `marked_chart` as a complete SVG document of the default size."""
    return render_svg_document(build_small_plot(marked_chart).elements, WIDTH, HEIGHT, fonts)
