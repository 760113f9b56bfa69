"""Pagination of a document into A4 pages, shared by the PDF export and the preview."""

from collections.abc import Iterable

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter

from core.export import style
from core.export.document.blocks import Document
from core.export.writers.pagination import get_section_page_numbers, paginate
from gui.painting.devices import paint_on_white_image
from gui.painting.typeset import TEXT_WIDTH, LayoutBox, Typesetter

# In millimetres.
PAGE_WIDTH, PAGE_HEIGHT, _MARGIN, _BOTTOM_MARGIN = 210, 297, 15, 10
# In the typesetter's units.
_UNITS_PER_MM = TEXT_WIDTH / (PAGE_WIDTH - 2 * _MARGIN)
_FOOTER_HEIGHT = 34
TEXT_HEIGHT = (PAGE_HEIGHT - _MARGIN - _BOTTOM_MARGIN) * _UNITS_PER_MM - _FOOTER_HEIGHT


def paint_boxes(painter: QPainter, boxes: Iterable[LayoutBox]) -> None:
    """Paint `boxes` one below another, starting at the painter's origin."""
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
    top = 0.0
    for box in boxes:
        if box.paint:
            painter.save()
            painter.translate(0, top)
            box.paint(painter)
            painter.restore()
        top += box.height


class PagedDocument:
    """A document split into pages. Construction is fast, because charts are drawn only when a page is painted."""

    def __init__(self, document: Document) -> None:
        self._title, self._typesetter = document.title, Typesetter()
        self.pages = paginate(list(self._typesetter.typeset_document(document)), TEXT_HEIGHT)
        self._typesetter.page_numbers = get_section_page_numbers(self.pages)

    def paint_page(self, painter: QPainter, index: int, width: float) -> None:
        """Paint page `index`, including its margins and footer, scaled to `width`."""
        scale, typesetter = width / (PAGE_WIDTH * _UNITS_PER_MM), self._typesetter
        painter.save()
        painter.scale(scale, scale)
        painter.translate(_MARGIN * _UNITS_PER_MM, _MARGIN * _UNITS_PER_MM)
        paint_boxes(painter, self.pages[index])
        footer, font = QRectF(0, TEXT_HEIGHT + 14, TEXT_WIDTH, 18), typesetter.get_font(11)
        typesetter.draw_text(painter, footer, self._title[:70], font, style.MUTED_COLOUR)
        number = f"{index + 1} / {len(self.pages)}"
        typesetter.draw_text(painter, footer, number, font, style.MUTED_COLOUR, Qt.AlignmentFlag.AlignRight.value)
        painter.restore()

    def render_page_image(self, index: int, width: int) -> QImage:
        with paint_on_white_image(QSize(width, round(width * PAGE_HEIGHT / PAGE_WIDTH))) as (image, painter):
            self.paint_page(painter, index, width)
        return image
