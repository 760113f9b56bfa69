"""Export one chart as a figure for a paper or slide, at its printed size."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from core.analysis.evaluator import Evaluator
from core.base import excel_escaping
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.base.messages import InputError
from core.export.document.blocks import MarkedChart
from core.export.figures.sizes import MM_PER_INCH, POINTS_PER_INCH, FigureSize
from core.export.figures.svg import SvgPlot
from core.export.figures.svg_elements import FONT_SIZE, render_svg_document
from core.export.figures.svg_legend import PlotLayout
from core.export.style import TEXT_COLOUR
from core.views.chart import Axis, Chart, SeriesStyle

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".svg", ".pdf")
FIGURE_SUFFIXES = (*IMAGE_SUFFIXES, ".csv")
# The points table lists every threshold, unless they are closer than 1/_POINTS_RESOLUTION of the chart.
_POINTS_RESOLUTION = 10_000


@dataclass(frozen=True)
class FigureOptions:
    """The size, text and styling of an exported figure. None keeps the chart's own text."""

    size: FigureSize
    title: str | None = None
    x_label: str | None = None
    y_label: str | None = None
    series_names: dict[str, str] = field(default_factory=dict)  # By original name. "" hides the legend entry.
    show_areas: bool = True
    show_marker: bool = True
    is_square: bool = True
    is_greyscale: bool = False


@dataclass(frozen=True)
class RenderedFigure:
    """A finished SVG drawing, which can be converted to any image format."""

    svg: str
    size: FigureSize
    title: str


def can_be_square(chart: Chart) -> bool:
    """Return True if both axes have the same range, so that the diagonal is meaningful."""
    return chart.x.range == chart.y.range


def _apply_text_options(chart: Chart, options: FigureOptions) -> Chart:
    """Return `chart` with the title, axis labels and series names of `options`, and no de-emphasised model."""
    series = []
    for line in chart.series:
        # The window de-emphasises inactive models, but a figure has no active model.
        series_style = (
            SeriesStyle.LINE if line.style is SeriesStyle.THIN_LINE and line.name and line.compute_area else line.style
        )
        series.append(replace(line, name=options.series_names.get(line.name, line.name), style=series_style))
    chart = replace(chart, series=series)
    if options.title is not None:
        chart = replace(chart, title=options.title)
    if options.x_label is not None:
        chart = replace(chart, x=replace(chart.x, label=options.x_label))
    if options.y_label is not None:
        chart = replace(chart, y=replace(chart.y, label=options.y_label))
    return chart


def render_figure(chart: Chart, evaluator: Evaluator, options: FigureOptions) -> RenderedFigure:
    """Render `chart` as SVG at `options.size`. Raise InputError if the text leaves no room for the plot."""
    size, marks = options.size, chart.get_markers(evaluator) if options.show_marker else ()
    units_per_mm = POINTS_PER_INCH / MM_PER_INCH * FONT_SIZE / size.text_size
    marker_name = ""
    if evaluator.has_scores and any(mark.x is not None and mark.y is not None for mark in marks):
        thresholds = (
            format_number(value, NumberFormat.EXACT) for value in evaluator.get_policy(evaluator.model).thresholds
        )
        marker_name = _("Threshold {value}", value=_(", ").join(thresholds))
    layout = PlotLayout(
        size.width * units_per_mm,
        size.height * units_per_mm,
        is_square=options.is_square and can_be_square(chart),
        is_greyscale=options.is_greyscale,
        show_areas=options.show_areas,
        marker_name=marker_name,
        text_colour=TEXT_COLOUR,
    )
    labeled_chart = _apply_text_options(chart, options)
    plot = SvgPlot(MarkedChart(labeled_chart, marks), layout)
    if plot.is_too_small:
        raise InputError(
            LazyString("The text leaves no room for the chart. Make the figure larger or the text smaller.")
        )
    svg = render_svg_document(plot.elements, layout.width, layout.height, size_attributes=size.svg_attributes)
    if options.is_greyscale:
        # The default text colour is slightly blue.
        svg = svg.replace(f'="{TEXT_COLOUR}"', '="#000000"')
    return RenderedFigure(svg, size, labeled_chart.title or chart.title)


def _iter_series_columns(chart: Chart) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Yield (series name, cells by column key) for each series that is not a guide line."""

    def format_cells(values: np.ndarray, axis: Axis | None = None) -> list[str]:
        if axis and axis.categories:
            return [excel_escaping.escape_cell(axis.format_position(value), is_label=True) for value in values.tolist()]
        return [format_number(value, NumberFormat.EXACT) if np.isfinite(value) else "" for value in values.tolist()]

    viewport = chart.get_full_viewport(_POINTS_RESOLUTION, _POINTS_RESOLUTION)
    for series_number, series in enumerate(chart.series, 1):
        if series.style is not SeriesStyle.REFERENCE_LINE:
            points = series.get_points(viewport)
            optional_columns = {"threshold": points.thresholds, "low": points.low, "high": points.high}
            columns = {key: format_cells(values) for key, values in optional_columns.items() if values is not None}
            columns |= {"x": format_cells(points.x, chart.x), "y": format_cells(points.y, chart.y)}
            yield series.name or _("Series {number}", number=series_number), columns


def format_points_table(chart: Chart, options: FigureOptions, delimiter: str = ",") -> str:
    """Return the points of `chart` as delimited text, at full precision and with proportions as fractions."""
    # A series that is hidden from the legend keeps its original name here.
    chart = _apply_text_options(
        chart, replace(options, series_names={old: new for old, new in options.series_names.items() if new})
    )
    series_columns = list(_iter_series_columns(chart))
    if not any(columns["x"] for _name, columns in series_columns):
        raise InputError(LazyString("This chart has no points to list."))
    headings = {"x": chart.x.label or "x", "y": chart.y.label or "y"}
    optional_headings = {"threshold": _("Threshold"), "low": _("95% low"), "high": _("95% high")}
    headings |= {
        key: name for key, name in optional_headings.items() if any(key in columns for _name, columns in series_columns)
    }
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    writer.writerow(excel_escaping.escape_cell(name, is_label=True) for name in (_("Series"), *headings.values()))
    for name, columns in series_columns:
        blank_cells = [""] * len(columns["x"])
        rows = zip(*(columns.get(key, blank_cells) for key in headings), strict=True)
        writer.writerows((excel_escaping.escape_cell(name, is_label=True), *row) for row in rows)
    return buffer.getvalue()
