"""Rendering of a figure's SVG to PNG, TIFF or PDF at its physical size."""

from PySide6.QtCore import QByteArray, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QImage, QPageSize, QPainter
from PySide6.QtSvg import QSvgRenderer

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.export.figures.figure import RenderedFigure
from core.export.figures.sizes import MM_PER_INCH
from core.export.figures.svg_elements import FONTS
from gui.painting.devices import MemoryBuffer, create_pdf_writer, encode_image, paint_on_white_image
from gui.painting.typeset import Typesetter

_MAX_PIXELS = 100_000_000


def _create_svg_renderer(artwork: RenderedFigure) -> QSvgRenderer:
    return QSvgRenderer(QByteArray(artwork.svg.replace(FONTS, Typesetter().chart_font, 1).encode()))


def render_figure_image(artwork: RenderedFigure, max_size: QSize | None = None) -> QImage:
    """Render the figure at its own resolution, or scaled to fit `max_size`."""
    size = QSize(*artwork.size.pixels)
    if max_size:
        size = size.scaled(max_size, Qt.AspectRatioMode.KeepAspectRatio)
    if size.width() * size.height() > _MAX_PIXELS:
        raise InputError(
            LazyString("That is more than 100 million pixels. Lower the resolution, or save as PDF or SVG.")
        )
    with paint_on_white_image(size) as (rendered_image, painter):
        _create_svg_renderer(artwork).render(painter)
    # Set after rendering, because Qt would scale the text by the resolution.
    dots_per_metre = round(1000 * artwork.size.dpi / MM_PER_INCH)
    rendered_image.setDotsPerMeterX(dots_per_metre)
    rendered_image.setDotsPerMeterY(dots_per_metre)
    return rendered_image


def encode_figure(artwork: RenderedFigure, suffix: str) -> bytes:
    """Return the figure as the bytes of a file of type `suffix`: ".pdf", ".png" or TIFF."""
    if suffix != ".pdf":
        return encode_image(render_figure_image(artwork), suffix)
    buffer, size = MemoryBuffer(), QSizeF(artwork.size.width, artwork.size.height)
    page = QPageSize(size, QPageSize.Unit.Millimeter, matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch)
    writer = create_pdf_writer(buffer, page, artwork.title)
    with QPainter(writer) as painter:
        _create_svg_renderer(artwork).render(painter, QRectF(0, 0, writer.width(), writer.height()))
    return buffer.content
