"""The chart widget, with zoom, hover labels and draggable markers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QRegion,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsView

from core.base.formatting import NumberFormat, find_shortest_decimal, format_number
from core.base.i18n import _
from core.stats.plot_data.viewport import Points, Viewport
from core.views.chart import Axis, Chart, ChartGeometry, Marker, SeriesStyle
from gui.plots.items import ChartAxis, create_density_item, create_series_items
from gui.plots.overlay import paint_focus_frame, paint_hover_label, paint_marker
from gui.state.jobs import JobRunner
from gui.widgets import theme
from gui.widgets.basic import make_timer

_NO_CHART = Chart("", "", Axis("", None), Axis("", None), ())
_DRAG_RADIUS_PIXELS, _HOVER_RADIUS_PIXELS = 12, 60
_TOP_MARGIN, _RIGHT_MARGIN = 6, 16
_STEP_KEYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Down: -1, Qt.Key.Key_Up: 1}


class _NearestPoint(NamedTuple):
    """The point of a series that lies nearest to the pointer."""

    distance: float
    name: str
    points: Points
    point_index: int


class PlotView(pg.GraphicsView):  # type: ignore[misc]
    """A chart view that caches the rendered scene in a pixmap, so that moving a marker has a constant cost."""

    marker_dragged = Signal(float, int)  # The new value, and the threshold index.
    marker_stepped = Signal(int, int)
    zoom_changed = Signal(bool)

    def __init__(self, jobs: JobRunner) -> None:
        self._scene_pixmap: QPixmap | None = None
        self.hover_label: tuple[QPointF, str] | None = None
        self._dragged_marker: Marker | None = None
        self._threshold_index = 0  # The threshold dragged last, which the arrow keys move.
        self._pen_ratio = 1.0
        # If True, wheel events scroll the page unless the chart has focus or Ctrl is held.
        self.ignores_wheel = False
        self.chart: Chart | None = None
        self.chart_geometry: ChartGeometry | None = None
        self._rendered_chart = _NO_CHART
        self.markers: Sequence[Marker] = ()
        self._axes = {side: ChartAxis(side) for side in ("left", "bottom")}
        self._items: list[Any] = []
        super().__init__(background=theme.get_current().card)
        # pyqtgraph's PlotItem would do this, but also builds dozens of hidden controls, and is slow to add curves to.
        self._jobs, self._view_box, graphics_layout = jobs, pg.ViewBox(enableMenu=False), pg.GraphicsLayout()
        graphics_layout.setContentsMargins(0, _TOP_MARGIN, _RIGHT_MARGIN, 0)
        graphics_layout.setSpacing(0)
        graphics_layout.addItem(self._view_box, 0, 1)
        for axis, grid_cell in zip(self._axes.values(), ((0, 0), (1, 1)), strict=True):
            graphics_layout.addItem(axis, *grid_cell)
            axis.linkToView(self._view_box)
            axis.setZValue(-1000)
        self.setCentralItem(graphics_layout)
        # Dropped files are handled by the window.
        self.setAcceptDrops(False)
        self._view_box.disableAutoRange()
        self.setMinimumSize(140, 130)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._redraw_timer = make_timer(self, 15, self._redraw)
        self._view_box.sigRangeChangedManually.connect(self._on_range_changed)
        self._view_box.sigResized.connect(self._on_range_changed)
        self.scene().changed.connect(self._on_scene_changed)

    def sizeHint(self) -> QSize:
        return QSize(200, 130)

    def set_chart(self, chart: Chart) -> None:
        """Show `chart`, resetting the zoom only if its axes differ from those of the previous chart."""
        previous_chart, self.chart = self.chart, chart
        self.setAccessibleName(chart.title)
        self._axes["bottom"].set_axis(chart.x)
        self._axes["left"].set_axis(chart.y)
        if previous_chart is None or (previous_chart.x, previous_chart.y) != (chart.x, chart.y):
            full_viewport = chart.get_full_viewport(1, 1)
            limits: dict[str, Any] = {"yMin": None, "yMax": None, "minYRange": None}
            spans = {"x": full_viewport.x, "y": full_viewport.y} if chart.y.range else {"x": full_viewport.x}
            for name, (low, high) in spans.items():
                min_span = max((high - low) * 1e-7, abs(high) * 1e-12)
                limits |= {f"{name}Min": low, f"{name}Max": high, f"min{name.upper()}Range": min_span}
            self._view_box.setLimits(**limits)
            self._view_box.setMouseEnabled(True, chart.y.range is not None)
            self.reset_zoom()
        self._redraw_timer.start()

    def release_data(self) -> None:
        self.chart = self.chart_geometry = None
        self._rendered_chart = _NO_CHART

    def reset_zoom(self) -> None:
        if self.chart:
            full_viewport = self.chart.get_full_viewport(1, 1)
            self._view_box.setRange(
                xRange=full_viewport.x, yRange=full_viewport.y if self.chart.y.range else None, padding=0
            )
            self._on_range_changed()

    def zoom(self, factor: float) -> None:
        self._view_box.scaleBy(x=factor, y=factor if self.chart and self.chart.y.range else None)
        self._on_range_changed()

    def get_visible_viewport(self) -> Viewport:
        x, y = self._view_box.viewRange()
        return Viewport((x[0], x[1]), (y[0], y[1]), max(self._view_box.width(), 10), max(self._view_box.height(), 10))

    def _on_range_changed(self) -> None:
        self._scene_pixmap = self.hover_label = None
        self._redraw_timer.start()

    def _on_scene_changed(self) -> None:
        self._scene_pixmap = None
        self.viewport().update()

    def _fit_plot_area(self, is_square: bool) -> None:
        """Centre a square plot area in the widget if `is_square`, and otherwise let the plot area fill it."""
        x_margin = y_margin = 0.0
        if is_square:
            width = self.centralWidget.width() - _RIGHT_MARGIN - self._axes["left"].maximumWidth()
            height = self.centralWidget.height() - _TOP_MARGIN - self._axes["bottom"].maximumHeight()
            x_margin, y_margin = max(width - height, 0) / 2, max(height - width, 0) / 2
        margins = (x_margin, _TOP_MARGIN + y_margin, _RIGHT_MARGIN + x_margin, y_margin)
        if margins != self.centralWidget.layout.getContentsMargins():
            self.centralWidget.setContentsMargins(*margins)
            self.centralWidget.layout.activate()

    def _redraw(self) -> None:
        """Compute the chart's geometry for the visible range in the background."""
        chart = self.chart
        if chart is None:
            return
        self._fit_plot_area(chart.is_square)
        visible_viewport, pixel_ratio = self.get_visible_viewport(), self.devicePixelRatioF()
        full_viewport = chart.get_full_viewport(
            visible_viewport.width * pixel_ratio, visible_viewport.height * pixel_ratio
        )
        is_unzoomed = np.ptp(visible_viewport.x) > 0.999 * np.ptp(full_viewport.x)
        if chart.y.range:
            is_unzoomed = is_unzoomed and np.ptp(visible_viewport.y) > 0.999 * np.ptp(full_viewport.y)
        self.zoom_changed.emit(not is_unzoomed)
        viewport = (
            full_viewport
            if is_unzoomed
            else Viewport(visible_viewport.x, visible_viewport.y, full_viewport.width, full_viewport.height)
        )
        self._jobs.run(
            (self, "draw"),
            lambda _progress: chart.compute_geometry(viewport),
            lambda geometry: self._on_geometry_ready(chart, geometry),
        )

    def _on_geometry_ready(self, chart: Chart, geometry: ChartGeometry) -> None:
        if chart is not self.chart:
            return
        self.chart_geometry, self._rendered_chart = geometry, chart
        if chart.y.range is None:
            self._view_box.setYRange(*geometry.viewport.y, padding=0)
        self._rebuild_items(self.devicePixelRatioF())

    def _rebuild_items(self, pixel_ratio: float) -> None:
        self._pen_ratio = pixel_ratio
        geometry = self.chart_geometry
        if geometry is None:
            return
        for item in self._items:
            self.scene().removeItem(item)
        chart, self._items = self._rendered_chart, []
        if chart.density and geometry.density_levels is not None:
            self._items.append(create_density_item(geometry.density_levels, chart.density, geometry.viewport))
        for series, points in zip(chart.series, geometry.points, strict=True):
            self._items += create_series_items(series, points, chart.get_pattern_index(series), pixel_ratio)
        for item in self._items:
            item.setParentItem(self._view_box.childGroup)

    def set_markers(self, markers: Sequence[Marker]) -> None:
        region = QRegion()
        for marker in (*self.markers, *markers):
            region += self._get_marker_rect(marker).adjusted(-9, -9, 9, 9).toAlignedRect()
        self.markers = markers
        self.viewport().update(region)

    def to_widget_position(self, x: float, y: float) -> QPointF:
        """Convert data coordinates to widget pixels, clamped so that a distant marker cannot overflow them."""
        plot_rect = self._view_box.mapRectToScene(self._view_box.rect())
        pixel_x, pixel_y = self.get_visible_viewport().to_pixels(x, y)  # type: ignore[arg-type]
        return QPointF(
            plot_rect.left() + min(max(float(pixel_x), -1e5), 1e5),
            plot_rect.bottom() - min(max(float(pixel_y), -1e5), 1e5),
        )

    def _get_marker_rect(self, marker: Marker) -> QRectF:
        """Return the marker's extent in widget pixels: a point, or a line across the plot."""
        visible_viewport = self.get_visible_viewport()
        left, right = visible_viewport.x if marker.x is None else (marker.x, marker.x)
        bottom, top = visible_viewport.y if marker.y is None else (marker.y, marker.y)
        return QRectF(self.to_widget_position(left, top), self.to_widget_position(right, bottom))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            # A screenshot paints at a higher pixel ratio than the screen.
            self._paint(painter, max(self.devicePixelRatioF(), painter.deviceTransform().m11()))

    def _paint(self, painter: QPainter, pixel_ratio: float) -> None:
        area = self.viewport().rect()
        if self._scene_pixmap is None or self._scene_pixmap.size() != area.size() * pixel_ratio:
            if pixel_ratio != self._pen_ratio:
                self._rebuild_items(pixel_ratio)
            scene_pixmap = QPixmap(area.size() * pixel_ratio)
            scene_pixmap.setDevicePixelRatio(pixel_ratio)
            scene_pixmap.fill(QColor(theme.get_current().card))
            self.scene().prepareForPaint()
            with QPainter(scene_pixmap) as pixmap_painter:
                QGraphicsView.render(self, pixmap_painter, QRectF(area), area)
            self._scene_pixmap = scene_pixmap
        painter.drawPixmap(0, 0, self._scene_pixmap)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        plot_rect = self._view_box.mapRectToScene(self._view_box.rect()).adjusted(-1, -1, 1, 1)
        for marker in self.markers:
            extent = self._get_marker_rect(marker)
            if plot_rect.contains(extent.center()):
                paint_marker(painter, marker, extent)
        if self.hasFocus() and self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
            paint_focus_frame(painter, area)
        if self.hover_label:
            paint_hover_label(painter, area, *self.hover_label)

    def _find_nearest_point(self, position: QPointF, marker_series_only: bool) -> _NearestPoint | None:
        if self.chart_geometry is None:
            return None
        visible_viewport, target = self.get_visible_viewport(), self._view_box.mapSceneToView(position)
        x, y = visible_viewport.to_pixels(target.x(), target.y())
        candidates = []
        for series, points in zip(self._rendered_chart.series, self.chart_geometry.points, strict=True):
            if (
                len(points.x)
                and series.style is not SeriesStyle.REFERENCE_LINE
                and (series.has_marker or not marker_series_only)
            ):
                pixel_x, pixel_y = visible_viewport.to_pixels(points.x, points.y)
                distances = np.hypot(pixel_x - x, pixel_y - y)
                candidates.append(_NearestPoint(float(distances.min()), series.name, points, int(distances.argmin())))
        return min(candidates, key=lambda nearest: nearest.distance, default=None)

    def _find_marker_at(self, position: QPointF) -> Marker | None:
        margins = (-_DRAG_RADIUS_PIXELS, -_DRAG_RADIUS_PIXELS, _DRAG_RADIUS_PIXELS, _DRAG_RADIUS_PIXELS)
        candidates = [
            marker for marker in self.markers if self._get_marker_rect(marker).adjusted(*margins).contains(position)
        ]
        # If two coincide, prefer the review marker: it can be dragged away alone, whereas the other would move both.
        candidates.sort(
            key=lambda marker: (
                (self._get_marker_rect(marker).center() - position).manhattanLength(),
                -marker.threshold_index,
            )
        )
        return next(iter(candidates), None)

    def _drag_marker(self, marker: Marker, position: QPointF) -> None:
        nearest = self._find_nearest_point(position, marker_series_only=True)
        if nearest:
            assert nearest.points.thresholds is not None
            self.marker_dragged.emit(float(nearest.points.thresholds[nearest.point_index]), marker.threshold_index)
            return
        visible_viewport, target = self.get_visible_viewport(), self._view_box.mapSceneToView(position)
        if marker.x is None:
            value, (low, high), pixels = target.y(), visible_viewport.y, visible_viewport.height
        else:
            value, (low, high), pixels = target.x(), visible_viewport.x, visible_viewport.width
        value, half_pixel = min(max(value, low), high), (high - low) / pixels / 2
        self.marker_dragged.emit(find_shortest_decimal(value - half_pixel, value + half_pixel), marker.threshold_index)

    def _get_hover_label(self, position: QPointF) -> tuple[QPointF, str] | None:
        """Return the anchor and text for the nearest point, or for the pointer itself over a density grid."""
        if self.chart_geometry is None or not self._view_box.sceneBoundingRect().contains(position):
            return None
        chart, nearest = self._rendered_chart, self._find_nearest_point(position, marker_series_only=False)
        if nearest and nearest.distance < _HOVER_RADIUS_PIXELS:
            points, point_index = nearest.points, nearest.point_index
            x, y, lines = float(points.x[point_index]), float(points.y[point_index]), [nearest.name]
            if nearest.name and points.thresholds is not None and points.thresholds[point_index] != x:
                lines.append(f"{_('Threshold')}: {format_number(points.thresholds[point_index], NumberFormat.AMOUNT)}")
        elif chart.density:
            target = self._view_box.mapSceneToView(position)
            x, y, lines = target.x(), target.y(), []
        else:
            return None
        lines += [f"{chart.x.label}: {chart.x.format_position(x)}", f"{chart.y.label}: {chart.y.format_position(y)}"]
        return self.to_widget_position(x, y), "\n".join(lines)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_marker = (
            self._find_marker_at(event.position()) if event.button() == Qt.MouseButton.LeftButton else None
        )
        if self._dragged_marker:
            self._threshold_index = self._dragged_marker.threshold_index
        self.hover_label = None
        self.viewport().update()
        if self._dragged_marker is None and event.button() == Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_marker:
            self._drag_marker(self._dragged_marker, event.position())
        elif event.buttons():
            super().mouseMoveEvent(event)
        else:
            hovered_marker = self._find_marker_at(event.position())
            self.viewport().setCursor(Qt.CursorShape.OpenHandCursor if hovered_marker else Qt.CursorShape.ArrowCursor)
            self.hover_label = self._get_hover_label(event.position())
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragged_marker is None and event.button() == Qt.MouseButton.LeftButton:
            super().mouseReleaseEvent(event)
        self._dragged_marker = None

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.ignores_wheel and not (self.hasFocus() or event.modifiers() & Qt.KeyboardModifier.ControlModifier):
            event.ignore()
        else:
            super().wheelEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_zoom()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    focusOutEvent = focusInEvent

    def leaveEvent(self, event: QEvent) -> None:
        self.hover_label = None
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps = _STEP_KEYS.get(Qt.Key(event.key()))
        # A chart without markers may not show the session's data, so it must not move the threshold.
        if steps and self.markers:
            self.marker_stepped.emit(
                steps, self._threshold_index if any(marker.threshold_index for marker in self.markers) else 0
            )
        elif factor := {"+": 0.7, "=": 0.7, "-": 1 / 0.7}.get(event.text()):
            self.zoom(factor)
        elif event.text() == "0":
            self.reset_zoom()
        else:
            event.ignore()
