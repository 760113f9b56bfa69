"""A chart's legend as rich text, with swatches drawn as the series are."""

from base64 import b64encode
from functools import cache
from html import escape

from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QBuffer, QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QResizeEvent
from PySide6.QtWidgets import QLabel, QSizePolicy

from core.views.chart import Chart, SeriesStyle
from core.views.text_fitting import abbreviate_labels
from gui.plots.items import create_line_pen, get_dot_symbol

_SWATCH_WIDTH, _SWATCH_HEIGHT, _PIXEL_RATIO = 24, 10, 2
_INDENT = 4
_SEPARATOR = "\u00a0" * 3


@cache
def _render_swatch(colour: str, style: SeriesStyle, pattern_index: int) -> tuple[str, int]:
    """Return an `img` element that shows a series' line and dot, and its width."""
    has_line = style not in (SeriesStyle.AREA, SeriesStyle.DOTS, SeriesStyle.SCATTER)
    width, middle = _SWATCH_WIDTH if has_line else _SWATCH_HEIGHT, _SWATCH_HEIGHT / 2
    image = QImage(width * _PIXEL_RATIO, _SWATCH_HEIGHT * _PIXEL_RATIO, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(_PIXEL_RATIO, _PIXEL_RATIO)
        if has_line:
            painter.setPen(create_line_pen(colour, style, pattern_index, _PIXEL_RATIO))
            painter.drawLine(QLineF(0, middle, width, middle))
        if style is SeriesStyle.AREA:
            painter.fillRect(QRectF(1, 1, width - 2, _SWATCH_HEIGHT - 2), QColor(colour))
        elif not has_line or style is SeriesStyle.LINE_WITH_DOTS:
            painter.translate(width / 2, middle)
            painter.scale(7, 7)
            painter.fillPath(Symbols[get_dot_symbol(pattern_index)], QColor(colour))
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    source = f"data:image/png;base64,{b64encode(buffer.data().data()).decode()}"
    return f'<img src="{source}" width="{width}" height="{_SWATCH_HEIGHT}">', width


class LegendLabel(QLabel):
    """A legend that wraps between its entries. Qt's own wrapping would part a swatch from its name."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, indent=_INDENT)
        self._entries: list[tuple[str, int, str]] = []  # The swatch's `img` element and width, and the name.
        self.setProperty("variant", "small")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def set_chart(self, chart: Chart) -> None:
        names = abbreviate_labels([series.name for series in chart.legend], 44 if len(chart.legend) < 3 else 26)
        self._entries = [
            (*_render_swatch(series.colour, series.style, chart.get_pattern_index(series)), name)
            for series, name in zip(chart.legend, names, strict=True)
        ]
        self._wrap_entries()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._wrap_entries()

    def _wrap_entries(self) -> None:
        lines: list[list[str]] = []
        metrics, line_width, remaining_width = self.fontMetrics(), self.width() - 2 * _INDENT, -1
        for swatch, swatch_width, name in self._entries:
            text = metrics.elidedText(f"\u00a0{name}", Qt.TextElideMode.ElideMiddle, line_width - swatch_width)
            width = swatch_width + metrics.horizontalAdvance(text)
            if width > remaining_width:
                lines.append([])
                remaining_width = line_width
            lines[-1].append(swatch + escape(text))
            remaining_width -= width + metrics.horizontalAdvance(_SEPARATOR)
        self.setText("<br>".join(map(_SEPARATOR.join, lines)))
