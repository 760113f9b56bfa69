"""Rendering of documents to PDF, PNG, SVG and Word. Needs neither a window nor the GUI thread."""

import math
import os
from collections.abc import Sequence

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QGuiApplication, QImage, QPageSize, QPainter
from PySide6.QtSvg import QSvgGenerator

from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.export.document.blocks import Document, MarkedChart
from core.export.figures import svg
from core.export.figures.figure import RenderedFigure
from core.export.figures.svg_elements import sanitize_xml_text
from gui.painting.devices import MemoryBuffer, create_pdf_writer, encode_image, paint_on_white_image
from gui.painting.figures import encode_figure
from gui.painting.pagination import PagedDocument, paint_boxes
from gui.painting.typeset import LayoutBox, Typesetter

_MARGIN = 20
_MIN_IMAGE_WIDTH = 1800
_WORD_SCALE = 3  # About 370 dpi on A4.


def _render_pdf(document: Document, progress: Progress) -> bytes:
    buffer, paged_document = MemoryBuffer(), PagedDocument(document)
    writer = create_pdf_writer(buffer, QPageSize(QPageSize.PageSizeId.A4), document.title)
    # At screen resolution, text has the size that it was measured at.
    writer.setResolution(96)
    with QPainter(writer) as painter:
        for index in range(len(paged_document.pages)):
            progress.report(LazyString("Preparing the report"), index / len(paged_document.pages))
            if index:
                writer.newPage()
            paged_document.paint_page(painter, index, writer.width())
    return buffer.content


def _render_docx(document: Document, progress: Progress) -> bytes:
    from core.export.writers import word

    typesetter = Typesetter()

    def render_chart_png(picture: MarkedChart) -> bytes:
        with paint_on_white_image(QSize(svg.WIDTH, svg.HEIGHT), _WORD_SCALE) as (canvas, painter):
            typesetter.draw_chart(picture, painter)
        return encode_image(canvas)

    return word.render_document(document, render_chart_png, progress)


def _measure_boxes(boxes: Sequence[LayoutBox]) -> QSize:
    width = max(box.width for box in boxes if box.paint)
    return QSize(math.ceil(width) + 2 * _MARGIN, math.ceil(sum(box.height for box in boxes)) + 2 * _MARGIN)


def render_image(boxes: Sequence[LayoutBox]) -> QImage:
    """Render `boxes` as one image at least `_MIN_IMAGE_WIDTH` pixels wide. Raise `InputError` if it is too tall."""
    size = _measure_boxes(boxes)
    scale = max(2, math.ceil(_MIN_IMAGE_WIDTH / size.width()))
    if size.height() * scale > 32_000:
        raise InputError(LazyString("The table is too long for one picture. Export a report instead."))
    with paint_on_white_image(size, scale) as (rendered_image, painter):
        painter.translate(_MARGIN, _MARGIN)
        paint_boxes(painter, boxes)
    return rendered_image


def encode_boxes(boxes: Sequence[LayoutBox], suffix: str) -> bytes:
    """Return `boxes` as the bytes of a PNG file if `suffix` is ".png", otherwise of an SVG file."""
    if suffix == ".png":
        return encode_image(render_image(boxes))
    generator, buffer, size = QSvgGenerator(), MemoryBuffer(), _measure_boxes(boxes)
    generator.setOutputDevice(buffer)
    generator.setResolution(96)
    generator.setSize(size)
    generator.setViewBox(QRect(0, 0, size.width(), size.height()))
    generator.setTitle("Scorelens")
    with QPainter(generator) as painter:
        painter.fillRect(generator.viewBox(), Qt.GlobalColor.white)
        painter.translate(_MARGIN, _MARGIN)
        paint_boxes(painter, boxes)
    # Qt copies control characters from labels into the file, which is invalid XML.
    return sanitize_xml_text(buffer.content.decode(errors="replace")).encode()


def render_file(document: Document | RenderedFigure, suffix: str, progress: Progress) -> bytes:
    """Return `document` as the bytes of a file of type `suffix`."""
    if isinstance(document, RenderedFigure):
        return encode_figure(document, suffix)
    if suffix == ".pdf":
        return _render_pdf(document, progress)
    if suffix == ".docx":
        return _render_docx(document, progress)
    return encode_boxes(list(Typesetter().typeset_document(document)), suffix)


def render_file_headless(document: Document | RenderedFigure, suffix: str, progress: Progress) -> bytes:
    """Call `render_file`, first creating a QGuiApplication if there is none, as on the command line."""
    if QGuiApplication.instance() is None:
        # On Windows the offscreen platform finds no fonts, and the native one needs no screen.
        QGuiApplication(["scorelens"] if os.name == "nt" else ["scorelens", "-platform", "offscreen"])
    return render_file(document, suffix, progress)
