"""Paint devices, and their encoding as file contents."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QBuffer, QMarginsF, QSize, Qt
from PySide6.QtGui import QImage, QImageWriter, QPageSize, QPainter, QPdfWriter

from core import __version__
from core.base.i18n import LazyString
from core.base.messages import InputError

_LZW_COMPRESSION = 1


class MemoryBuffer(QBuffer):
    def __init__(self) -> None:
        super().__init__()
        self.open(QBuffer.OpenModeFlag.ReadWrite)

    @property
    def content(self) -> bytes:
        return bytes(self.data().data())


@contextmanager
def paint_on_white_image(size: QSize, scale: float = 1) -> Iterator[tuple[QImage, QPainter]]:
    """Yield a white image and its painter. The painter's coordinates span `size`; the image is `scale` times larger."""
    image = QImage(size * scale, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.white)
    with QPainter(image) as painter:
        painter.scale(scale, scale)
        yield image, painter


def encode_image(image: QImage, suffix: str = ".png") -> bytes:
    """Return `image` as the bytes of a PNG or LZW-compressed TIFF file, according to `suffix`."""
    buffer = MemoryBuffer()
    writer = QImageWriter(buffer, suffix[1:].encode())
    if suffix != ".png":
        writer.setCompression(_LZW_COMPRESSION)
    if not writer.write(image):
        raise InputError(LazyString("The system says: {detail}", detail=writer.errorString()))
    return buffer.content


def create_pdf_writer(buffer: MemoryBuffer, size: QPageSize, title: str) -> QPdfWriter:
    writer = QPdfWriter(buffer)
    writer.setPageSize(size)
    writer.setPageMargins(QMarginsF())
    writer.setTitle(title)
    writer.setCreator(f"Scorelens {__version__}")
    return writer
