"""Native Excel charts, which reference their points on a data sheet and update when those cells change."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xlsxwriter.chart import Chart as ExcelChart
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell
from xlsxwriter.workbook import Workbook
from xlsxwriter.worksheet import Worksheet

from core.base.arrays import Array
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString, _
from core.export import style
from core.export.document.blocks import MarkedChart
from core.export.figures.svg_elements import sanitize_xml_text
from core.stats.plot_data.viewport import Points, Range, get_multiples, round_up_step
from core.views.chart import Axis, ChartGeometry, DensityGrid, Marker, SeriesStyle, get_tick_decimals
from core.views.text_fitting import abbreviate_labels, get_text_width

WIDTH, HEIGHT = 480, 390  # In pixels.
_LINE_WIDTHS = {
    SeriesStyle.LINE: 2.0,
    SeriesStyle.LINE_WITH_DOTS: 1.5,
    SeriesStyle.THIN_LINE: 1.25,
    SeriesStyle.AREA: 1.5,
    SeriesStyle.REFERENCE_LINE: 1.0,
}
_MARKER_SIZES = {SeriesStyle.DOTS: 7, SeriesStyle.LINE_WITH_DOTS: 5, SeriesStyle.SCATTER: 3}
_DENSITY_LEVEL_NAMES = (LazyString("Few rows"), LazyString("More rows"), LazyString("Most rows"))
# Excel shrinks the plot to fit any legend, so a legend with many names is abbreviated and placed on the right.
_MAX_NAME_WIDTH, _MAX_ABBREVIATED_NAME_WIDTH, _MAX_BOTTOM_LEGEND_ENTRIES = 60, 20, 6
_MAX_HORIZONTAL_LABELS_WIDTH = 60  # Longer axis labels, in total, are rotated so that Excel does not wrap them.
_TITLE_ROW, _NAME_ROW, _HEADING_ROW, _FIRST_ROW = range(1, 5)
_DASH_TYPES = ("solid", "dash", "round_dot", "dash_dot", "long_dash")  # In the order of `DASH_PATTERNS`.

type CellRange = list[str | int]  # XlsxWriter's range: sheet, first row, first column, last row, last column.


@dataclass(frozen=True)
class _ExcelSeries:
    name: str
    colour: str
    series_style: SeriesStyle
    points: Points
    pattern_index: int = 0


def escape_rich_text(text: str) -> str:
    """Append a space to text enclosed in <r>…</r>, which XlsxWriter would otherwise treat as rich-text XML."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


def _build_series_format(line: _ExcelSeries) -> dict[str, Any]:
    stroke: dict[str, Any] = {"none": True}
    marker: dict[str, Any] = {"type": "none"}
    if line.series_style in _LINE_WIDTHS:
        dashes = (
            "dash"
            if line.series_style is SeriesStyle.REFERENCE_LINE
            else _DASH_TYPES[line.pattern_index % len(_DASH_TYPES)]
        )
        stroke = {"color": line.colour, "width": _LINE_WIDTHS[line.series_style], "dash_type": dashes}
    if line.series_style in _MARKER_SIZES:
        colour_option = {"color": line.colour}
        marker = {
            "type": "circle",
            "size": _MARKER_SIZES[line.series_style],
            "fill": colour_option,
            "border": colour_option,
        }
    return {"line": stroke, "marker": marker}


def _iter_density_series(cloud: DensityGrid, levels: Array, drawing: ChartGeometry) -> Iterator[_ExcelSeries]:
    """Yield a scatter series per density shade, with a point for each non-empty cell of the grid `levels`."""
    (left, right), (bottom, top) = drawing.viewport.x, drawing.viewport.y
    shade_count, min_level = len(_DENSITY_LEVEL_NAMES), levels[levels > 0].min(initial=len(cloud.opacities) - 1)
    shades = np.digitize(levels, np.linspace(min_level, len(cloud.opacities), shade_count + 1)[:-1])
    for shade, name in enumerate(_DENSITY_LEVEL_NAMES, 1):
        row_indices, column_indices = np.nonzero(shades == shade)
        x = left + (column_indices + 0.5) * (right - left) / levels.shape[1]
        y = bottom + (row_indices + 0.5) * (top - bottom) / levels.shape[0]
        tint = (
            round(255 + (channel - 255) * (shade + 1) / (shade_count + 1))
            for channel in bytes.fromhex(cloud.colour[1:])
        )
        yield _ExcelSeries(str(name), f"#{bytes(tint).hex()}", SeriesStyle.SCATTER, Points(x, y))


def _build_mark_series(mark: Marker, x_range: Range, y_range: Range) -> _ExcelSeries:
    if mark.x is None:
        return _ExcelSeries("", style.TEXT_COLOUR, SeriesStyle.THIN_LINE, Points(np.array(x_range), np.full(2, mark.y)))
    if mark.y is None:
        return _ExcelSeries("", style.TEXT_COLOUR, SeriesStyle.THIN_LINE, Points(np.full(2, mark.x), np.array(y_range)))
    return _ExcelSeries("", style.TEXT_COLOUR, SeriesStyle.DOTS, Points(np.array([mark.x]), np.array([mark.y])))


def _round_axis_range(axis_range: Range) -> tuple[Range, float]:
    """Return `axis_range` with round ends instead of 2% padding, and the tick step.

    Excel counts ticks from the end of an axis.
    """
    step, padding = round_up_step((axis_range[1] - axis_range[0]) / 7), 0.02 * (axis_range[1] - axis_range[0])
    ticks = get_multiples(step, axis_range[0] + padding - step, axis_range[1] - padding + step)
    return (float(ticks[0]), float(ticks[-1])), step


class ChartDataSheet:
    """The worksheet that holds the charts' points. Each chart uses the next few columns, under its title."""

    def __init__(self, workbook: Workbook, sheet: Worksheet, font_size: int = 9) -> None:
        self._font = {"name": "Arial", "size": font_size, "bold": False, "color": style.TEXT_COLOUR}
        self._title_font = self._font | {"size": font_size + 2, "bold": True}
        self._workbook, self._sheet, self._next_column = workbook, sheet, 0
        self._title_format = workbook.add_format({"bold": True})
        self._heading_format = workbook.add_format(
            {"bold": True, "bg_color": style.PANEL_COLOUR, "text_wrap": True, "valign": "top"}
        )
        self._percent_format = workbook.add_format({"num_format": "0.0%"})
        note = _("The charts are drawn from the cells below. Each chart has its own columns, under its title.")
        sheet.write_string(0, 0, note)
        # The points would fill hundreds of pages when the whole workbook is printed.
        sheet.print_area(0, 0, 0, 5)
        sheet.freeze_panes(_FIRST_ROW, 0)

    def _write_label(self, row: int, text: str, cell_format: Format) -> CellRange:
        """Write `text` and return its cell, which a chart references since XlsxWriter may parse text as a formula."""
        self._sheet.write_string(row, self._next_column, escape_rich_text(sanitize_xml_text(text)), cell_format)
        return [self._sheet.name, row, self._next_column]

    def _add_column(
        self, heading: str, values: Sequence[float | str], number_format: NumberFormat = NumberFormat.AMOUNT
    ) -> CellRange:
        """Write `values` under `heading` in the next free column, and return their range."""
        column, cell_format = self._next_column, self._percent_format if number_format is NumberFormat.PERCENT else None
        self._write_label(_HEADING_ROW, heading, self._heading_format)
        for row, value in enumerate(values, _FIRST_ROW):
            if isinstance(value, str):
                self._sheet.write_string(row, column, escape_rich_text(sanitize_xml_text(value)))
            elif math.isfinite(value):
                self._sheet.write_number(row, column, value, cell_format)
        self._sheet.set_column(column, column, 14)
        self._next_column += 1
        return [self._sheet.name, _FIRST_ROW, column, _HEADING_ROW + len(values), column]

    def _add_error_bars(self, values: Array, low: Array, high: Array, number_format: NumberFormat) -> dict[str, Any]:
        """Write the interval columns after the column of `values`, and return XlsxWriter's error bar options.

        Excel draws error bars from distances, so formulas derive those from `low` and `high`.
        """
        value_column, error_bars = self._next_column - 1, {"type": "custom", "end_style": 0}
        cell_format = self._percent_format if number_format is NumberFormat.PERCENT else None
        sides = (
            ("minus", _("95% low"), low, _("Below"), values - low, "={value}-{limit}"),
            ("plus", _("95% high"), high, _("Above"), high - values, "={limit}-{value}"),
        )
        for side, heading, limits, distance_heading, distances, formula in sides:
            self._add_column(heading, limits.tolist(), number_format)
            column = self._next_column
            self._add_column(distance_heading, [])
            for index in np.flatnonzero(np.isfinite(distances)).tolist():
                row = _FIRST_ROW + index
                cells = {"value": xl_rowcol_to_cell(row, value_column), "limit": xl_rowcol_to_cell(row, column - 1)}
                self._sheet.write_formula(row, column, formula.format(**cells), cell_format, distances[index])
            cell_range = xl_range_abs(_FIRST_ROW, column, _HEADING_ROW + len(values), column)
            error_bars[f"{side}_values"] = f"='{self._sheet.name}'!{cell_range}"
            error_bars[f"{side}_data"] = np.nan_to_num(distances).tolist()
        return error_bars

    def _add_series(
        self, line: _ExcelSeries, categories: CellRange, axis: Axis, values: Array, limits: Array | None
    ) -> dict[str, Any]:
        """Write `values` and any interval `limits` to the sheet, and return XlsxWriter's series options."""
        name = self._write_label(_NAME_ROW, line.name or axis.label, self._title_format)
        value_range = self._add_column(axis.label, values.tolist(), axis.number_format)
        series = {"name": name, "categories": categories, "values": value_range} | _build_series_format(line)
        if limits is not None and np.isfinite(limits).any():
            error_bars = self._add_error_bars(values, limits[0], limits[1], axis.number_format) | {
                "line": {"color": line.colour}
            }
            series["y_error_bars"] = error_bars
        return series

    def _build_axis_options(self, axis: Axis, label_column: int, axis_range: Range | None = None) -> dict[str, Any]:
        """Return XlsxWriter's options for `axis`, whose title is the heading of `label_column`."""
        options: dict[str, Any] = {
            "name": [self._sheet.name, _HEADING_ROW, label_column],
            "name_font": self._font,
            "num_font": self._font,
        }
        options |= {"line": {"color": style.BORDER_COLOUR}, "label_position": "low"}
        if axis_range:
            (low, high), step = _round_axis_range(axis_range)
            number_format = f"#,##0.{'0' * get_tick_decimals(step, axis.number_format)}".rstrip(".")
            if axis.number_format is NumberFormat.PERCENT:
                number_format += "%"
            options |= {"min": low, "max": high, "major_unit": step, "num_format": number_format}
            options |= {"major_gridlines": {"visible": True, "line": {"color": style.BORDER_COLOUR, "width": 0.5}}}
        return options

    def _build_scatter_chart(
        self, marked_chart: MarkedChart, drawing: ChartGeometry, lines: list[_ExcelSeries]
    ) -> ExcelChart:
        chart, viewport, first_column = marked_chart.chart, drawing.viewport, self._next_column
        excel_chart = self._workbook.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
        for line in lines:
            (x, y), points = line.points.path, line.points
            limits = None if points.low is None or points.high is None else np.array([points.low, points.high])
            x_cells = self._add_column(chart.x.label, x.tolist(), chart.x.number_format)
            excel_chart.add_series(self._add_series(line, x_cells, chart.y, y, limits))
        excel_chart.set_x_axis(self._build_axis_options(chart.x, first_column, viewport.x))
        excel_chart.set_y_axis(self._build_axis_options(chart.y, first_column + 1, viewport.y))
        return excel_chart

    def _build_category_chart(
        self, marked_chart: MarkedChart, drawing: ChartGeometry, lines: list[_ExcelSeries]
    ) -> ExcelChart:
        """Return a column or line chart. Categories on the y axis are transposed, as Excel cannot plot dots there."""
        chart, first_column = marked_chart.chart, self._next_column
        is_transposed = not chart.x.categories
        category_axis, value_axis = (chart.y, chart.x) if is_transposed else (chart.x, chart.y)
        order = slice(None, None, -1 if is_transposed else 1)
        names = abbreviate_labels(category_axis.categories[order], _MAX_ABBREVIATED_NAME_WIDTH)
        categories = self._add_column(category_axis.label, names)
        bars, curves = self._workbook.add_chart({"type": "column"}), self._workbook.add_chart({"type": "line"})
        for line in lines:
            values, *limits = _align_to_categories(line, len(category_axis.categories), is_transposed)[:, order]
            series = self._add_series(line, categories, value_axis, values, np.array(limits))
            if line.series_style is SeriesStyle.AREA:
                bar_options = {key: value for key, value in series.items() if key not in ("line", "marker")}
                bars.add_series(bar_options | {"fill": {"color": line.colour}, "gap": 50})
            elif line.series_style is SeriesStyle.REFERENCE_LINE and np.isfinite(values).sum() == 1:
                # A single point draws no line.
                dash = {"type": "long_dash", "size": 20, "fill": {"color": line.colour}, "border": {"none": True}}
                curves.add_series(series | {"marker": dash})
            else:
                curves.add_series(series)
        excel_chart = bars if bars.series else curves
        if bars.series and curves.series:
            bars.combine(curves)
        rotation = -45 if sum(map(get_text_width, names)) > _MAX_HORIZONTAL_LABELS_WIDTH else 0
        excel_chart.set_x_axis(
            self._build_axis_options(category_axis, first_column)
            | {"text_axis": True, "num_font": self._font | {"rotation": rotation}}
        )
        low, high = drawing.viewport.x if is_transposed else drawing.viewport.y
        if not any((_align_to_categories(line, len(names), is_transposed) < 0).any() for line in lines):
            # The padding below zero would be rounded to a whole step.
            low = max(low, 0.0)
        excel_chart.set_y_axis(self._build_axis_options(value_axis, first_column + 1, (low, high)))
        return excel_chart

    def build_chart(self, marked_chart: MarkedChart) -> ExcelChart:
        """Write the points of `marked_chart` to the sheet, and return an Excel chart that references them."""
        chart = marked_chart.chart
        drawing = chart.compute_geometry(chart.get_full_viewport(WIDTH, HEIGHT))
        lines: list[_ExcelSeries] = []
        if chart.density and drawing.density_levels is not None:
            lines += _iter_density_series(chart.density, drawing.density_levels, drawing)
        max_name_width, legend_position = (
            (_MAX_NAME_WIDTH, "bottom")
            if len(chart.legend) <= _MAX_BOTTOM_LEGEND_ENTRIES
            else (_MAX_ABBREVIATED_NAME_WIDTH, "right")
        )
        names = abbreviate_labels([series.name for series in chart.series], max_name_width)
        for name, series, points in zip(names, chart.series, drawing.points, strict=True):
            lines.append(_ExcelSeries(name, series.colour, series.style, points, chart.get_pattern_index(series)))
        title = self._write_label(_TITLE_ROW, chart.title, self._title_format)
        if chart.x.categories or chart.y.categories:
            # Bars come first in a combined chart, and so in its legend.
            lines = sorted(
                (line for line in lines if len(line.points.x)),
                key=lambda line: line.series_style is not SeriesStyle.AREA,
            )
            excel_chart = self._build_category_chart(marked_chart, drawing, lines)
        else:
            x, y = (_round_axis_range(axis_range)[0] for axis_range in (drawing.viewport.x, drawing.viewport.y))
            lines += (_build_mark_series(mark, x, y) for mark in marked_chart.marks)
            lines = [line for line in lines if len(line.points.x)]
            excel_chart = self._build_scatter_chart(marked_chart, drawing, lines)
        self._next_column += 1
        unnamed_indices = [index for index, line in enumerate(lines) if not line.name]
        legend = {"position": legend_position, "font": self._font, "delete_series": unnamed_indices}
        excel_chart.set_legend({"none": True} if len(unnamed_indices) == len(lines) else legend)
        excel_chart.set_title({"name": title, "name_font": self._title_font})
        excel_chart.set_chartarea({"border": {"color": style.BORDER_COLOUR}})
        excel_chart.set_size({"width": WIDTH, "height": HEIGHT})
        return excel_chart


def _align_to_categories(line: _ExcelSeries, category_count: int, is_transposed: bool) -> Array:
    """Return a (3, `category_count`) array of value, lower limit and upper limit; NaN where there is none."""
    points, aligned = line.points, np.full((3, category_count), np.nan)
    positions, values = (points.y, points.x) if is_transposed else (points.x, points.y)
    if line.series_style is SeriesStyle.REFERENCE_LINE:
        aligned[0] = np.interp(np.arange(category_count), positions, values, np.nan, np.nan)
        return aligned
    for row, column in zip(aligned, (values, points.low, points.high), strict=True):
        if column is not None:
            row[np.round(positions).astype(int)] = column
    return aligned
