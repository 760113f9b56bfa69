"""Conversion of a chart's series and axes to pyqtgraph items."""

from html import escape
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QGraphicsPixmapItem

from core.base.arrays import Array
from core.stats.plot_data.viewport import Points, Viewport
from core.views.chart import DASH_PATTERNS, Axis, ChartSeries, DensityGrid, SeriesStyle
from gui.widgets import theme

_LINE_WIDTHS = {SeriesStyle.LINE: 2.2, SeriesStyle.LINE_WITH_DOTS: 1.6, SeriesStyle.THIN_LINE: 1.3}
_DOT_SYMBOLS = ("o", "t1", "d")  # A circle, a triangle and a diamond, as in exports.


class ChartAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis item that takes its ticks from the chart model, so that the screen and the report agree."""

    def __init__(self, orientation: str) -> None:
        colours = theme.get_current()
        super().__init__(orientation, pen=pg.mkPen(colours.border), textPen=pg.mkPen(colours.muted))
        self._axis = Axis("", None)
        self._labels: dict[float, str] = {}
        self.enableAutoSIPrefix(False)
        self.setStyle(tickFont=theme.create_font(11), tickLength=0, tickAlpha=0.7, hideOverlappingLabels=False)
        self.setGrid(255)

    def boundingRect(self) -> QRectF:
        # With a grid, pyqtgraph drops any label that overhangs the plot, which 0% and 100% do.
        return QRectF(super().boundingRect()).adjusted(-20, -10, 20, 10)

    def set_axis(self, axis: Axis) -> None:
        self._axis = axis
        self.setLabel(escape(axis.label), color=theme.get_current().muted, **{"font-size": "12px"})

    def tickValues(self, low: float, high: float, pixels: float) -> list[tuple[float, list[float]]]:
        if not high > low or pixels < 1:
            return []
        self._labels = dict(self._axis.get_ticks((low, high), pixels, self.orientation == "bottom"))
        return [(1.0, list(self._labels))]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [self._labels.get(value, "") for value in values]


def _with_opacity(colour: str, opacity: float) -> QColor:
    translucent = QColor(colour)
    translucent.setAlphaF(opacity)
    return translucent


def get_dot_symbol(pattern_index: int) -> str:
    return _DOT_SYMBOLS[pattern_index % len(_DOT_SYMBOLS)]


def create_line_pen(colour: str, style: SeriesStyle, pattern_index: int, pixel_ratio: float) -> QPen:
    width = _LINE_WIDTHS.get(style, 1)
    pen: QPen = pg.mkPen(colour, width=pixel_ratio * width)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    dash_pattern = DASH_PATTERNS[pattern_index % len(DASH_PATTERNS)]
    if style is SeriesStyle.REFERENCE_LINE:
        pen.setStyle(Qt.PenStyle.DashLine)
    elif dash_pattern:
        pen.setDashPattern([length / width for length in dash_pattern])  # Qt measures them in pen widths.
    else:
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
    return pen


def _create_curve_item(series: ChartSeries, points: Points, pattern_index: int, pixel_ratio: float) -> Any:
    pen = create_line_pen(series.colour, series.style, pattern_index, pixel_ratio)
    if series.style is SeriesStyle.AREA:
        curve = pg.PlotCurveItem(
            *points.path, pen=pen, antialias=False, fillLevel=0, brush=_with_opacity(series.colour, 0.35)
        )
        curve.setSegmentedLineMode("off")
    else:
        curve = pg.PlotCurveItem(*points.path, pen=pen, antialias=True)
        # Stroking a wide, jagged path in one piece takes many times longer than segment by segment. A dash
        # pattern would restart at each segment, though.
        is_segmented = len(points.path[0]) > 200 and pen.style() == Qt.PenStyle.SolidLine
        curve.setSegmentedLineMode("on" if is_segmented else "off")
    curve.setZValue({SeriesStyle.LINE: 2, SeriesStyle.REFERENCE_LINE: -1}.get(series.style, 0))
    return curve


def create_series_items(series: ChartSeries, points: Points, pattern_index: int, pixel_ratio: float) -> list[Any]:
    """Return the line, error bar and point items of `series`. Pen widths, in device pixels, scale by `pixel_ratio`."""
    style, items = series.style, []
    if style not in (SeriesStyle.DOTS, SeriesStyle.SCATTER) and len(points.path[0]) > 1:
        items.append(_create_curve_item(series, points, pattern_index, pixel_ratio))
    if len(points.error_bars[0]):
        items.append(
            pg.PlotCurveItem(*points.error_bars, connect="pairs", pen=pg.mkPen(series.colour, width=pixel_ratio))
        )
    if style in (SeriesStyle.DOTS, SeriesStyle.SCATTER, SeriesStyle.LINE_WITH_DOTS):
        size, opacity = (5, 0.5) if style is SeriesStyle.SCATTER else (7, 1.0)
        symbol = get_dot_symbol(pattern_index)
        dots = pg.ScatterPlotItem(
            points.x,
            points.y,
            size=size if symbol == "o" else size + 2,
            symbol=symbol,
            pen=None,
            brush=_with_opacity(series.colour, opacity),
        )
        dots.setZValue(3)
        items.append(dots)
    return items


def create_density_item(levels: Array, density: DensityGrid, viewport: Viewport) -> Any:
    """Return a pixmap item that draws the grid of `levels` across `viewport`."""
    colour_table = np.array(
        [_with_opacity(density.colour, opacity).getRgb() for opacity in density.opacities], np.uint8
    )
    pixels, (height, width) = colour_table[levels], levels.shape
    item = QGraphicsPixmapItem(
        QPixmap.fromImage(QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888).copy())
    )
    (left, right), (bottom, top) = viewport.x, viewport.y
    item.setTransform(QTransform((right - left) / width, 0, 0, (top - bottom) / height, left, bottom))
    item.setZValue(-2)
    return item
