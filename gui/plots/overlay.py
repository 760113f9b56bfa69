"""Overlays painted on a rendered chart, which can move without the chart being redrawn."""

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from core.views.chart import Marker
from gui.widgets import theme


def paint_marker(painter: QPainter, marker: Marker, extent: QRectF) -> None:
    """Paint a dot on a curve, or a line with a handle. The review threshold's marker is hollow."""
    outline_colour, radius = QColor(theme.get_current().foreground), 6.0
    painter.setPen(QPen(outline_colour, 1.5))
    painter.setBrush(QColor(marker.colour))
    if marker.x is None or marker.y is None:
        radius = 4.5
        painter.setPen(QPen(outline_colour, 1.2))
        painter.drawLine(extent.topLeft(), extent.bottomRight())
    if marker.threshold_index:
        painter.setPen(QPen(QColor(marker.colour), 2.0))
        painter.setBrush(QColor(theme.get_current().card))
    painter.drawEllipse(extent.topRight(), radius, radius)


def paint_hover_label(painter: QPainter, area: QRect, point: QPointF, text: str) -> None:
    """Circle `point` and draw `text` in a box beside it, within `area`."""
    colours = theme.get_current()
    box = QRectF(painter.fontMetrics().boundingRect(area, 0, text)).adjusted(0, 0, 14, 8)
    x = point.x() + 12
    if x + box.width() >= area.width():
        x = point.x() - 12 - box.width()
    box.moveTo(max(x, 0), max(min(point.y() + 12, area.height() - box.height() - 1), 0))
    painter.setBrush(QColor(colours.card))
    painter.setPen(QColor(colours.muted))
    painter.drawRoundedRect(box, 4, 4)
    painter.setPen(QPen(QColor(colours.foreground), 1.2))
    painter.drawEllipse(point, 3.5, 3.5)
    painter.drawText(box.adjusted(7, 4, 0, 0), 0, text)


def paint_focus_frame(painter: QPainter, area: QRect) -> None:
    painter.setPen(QColor(theme.get_current().accent))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(QRectF(area).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
