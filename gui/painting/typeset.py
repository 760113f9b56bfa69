"""Layout of a document's blocks as a vertical sequence of boxes. Page breaks fall only between boxes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QByteArray, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontMetricsF, QPainter
from PySide6.QtSvg import QSvgRenderer

from core.base.i18n import LazyString, _, get_language
from core.base.messages import InputError
from core.export import style
from core.export.document.blocks import (
    Block,
    ChartBlock,
    Document,
    FormTable,
    KeyMetricsBlock,
    MarkedChart,
    Section,
    StatusBlock,
    TableOfContents,
    TextBlock,
)
from core.export.figures import svg
from core.export.writers import table_layout
from core.export.writers.pagination import PageBox
from core.views.table import Table, format_cell
from gui.widgets import theme

TEXT_WIDTH = 860
_TABLE_FONT_SIZES = (13, 12, 11, 10)
_FORM_ROW_HEIGHT, _STATUS_HEIGHT = 36, 60
_WRAP = Qt.TextFlag.TextWordWrap.value
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft.value, Qt.AlignmentFlag.AlignRight.value
_MIDDLE = Qt.AlignmentFlag.AlignVCenter.value


@dataclass(frozen=True)
class LayoutBox(PageBox):
    # Paints with the origin at the box's top left. None for a spacer.
    paint: Callable[[QPainter], None] | None = None
    width: float = TEXT_WIDTH

    @property
    def is_spacer(self) -> bool:
        return self.paint is None


class Typesetter:
    def __init__(self) -> None:
        self._base_font = theme.create_font(13)
        if get_language() == "zh" and not QFontDatabase.families(QFontDatabase.WritingSystem.SimplifiedChinese):
            # Qt would silently draw placeholder boxes and omit the text from a PDF.
            raise InputError(LazyString("No Chinese font is installed. Install one, or export as a web page."))
        self._base_font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        # A ligature would be extracted from a PDF as one unexpected character.
        self._base_font.setFeature(QFont.Tag("liga"), 0)
        # Qt's SVG reader takes one family, not a list.
        self.chart_font, *chinese_families = self._base_font.families()
        if chinese_families and get_language() == "zh":
            self.chart_font = chinese_families[0]
        self._metrics: dict[tuple[float, bool], QFontMetricsF] = {}
        self.page_numbers: dict[str, int] = {}  # By section heading. Filled in after pagination.

    def get_font(self, size: int, bold: bool = False) -> QFont:
        font = QFont(self._base_font)
        font.setPixelSize(size)
        font.setWeight(QFont.Weight.Bold if bold else QFont.Weight.Normal)
        return font

    @staticmethod
    def _get_wrap_flags(text: str, font: QFont, width: float) -> int:
        """Return the flag to wrap at word boundaries, or anywhere if a word of `text` is wider than `width`."""
        has_overlong_word = any(
            QFontMetricsF(font).horizontalAdvance(word) > width for word in text.split() if word.isascii()
        )
        return Qt.TextFlag.TextWrapAnywhere.value if has_overlong_word else _WRAP

    def _measure_height(self, text: str, font: QFont, width: float) -> float:
        metrics = QFontMetricsF(font)
        if metrics.horizontalAdvance(text) <= width and "\n" not in text:
            return metrics.height()
        return metrics.boundingRect(QRectF(0, 0, width, 1e6), self._get_wrap_flags(text, font, width), text).height()

    def draw_text(
        self, painter: QPainter, box: QRectF, text: str, font: QFont, colour: str, align: int = _LEFT
    ) -> None:
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(
            box, align | self._get_wrap_flags(text, font, box.width()) | Qt.TextFlag.TextDontClip.value, text
        )

    def typeset_paragraph(
        self, text: str, font: QFont, colour: str = style.TEXT_COLOUR, bullet: tuple[str, str] | None = None
    ) -> LayoutBox:
        """Return the box for `text`. `bullet` is a character and its colour."""
        indent = 20 if bullet else 0
        box = QRectF(indent, 0, TEXT_WIDTH - indent, self._measure_height(text, font, TEXT_WIDTH - indent))

        def paint(painter: QPainter) -> None:
            if bullet:
                self.draw_text(painter, QRectF(2, 0, indent, box.height()), bullet[0], font, bullet[1])
            self.draw_text(painter, box, text, font, colour)

        return LayoutBox(box.height() + 5, paint, min(TEXT_WIDTH, QFontMetricsF(font).horizontalAdvance(text) + indent))

    def _typeset_heading(self, text: str, size: int = 14, colour: str = style.TEXT_COLOUR) -> LayoutBox:
        return replace(self.typeset_paragraph(text, self.get_font(size, bold=True), colour), keep_with_next=True)

    def _typeset_key_metrics(self, block: KeyMetricsBlock) -> Iterator[LayoutBox]:
        width = (TEXT_WIDTH + 8) / max(len(block.items), 1)

        def paint(painter: QPainter) -> None:
            for index, (name, metric_value) in enumerate(block.items):
                painter.fillRect(QRectF(index * width, 0, width - 8, 82), QColor(style.PANEL_COLOUR))
                for top, text, font, colour in (
                    (8, name, self.get_font(13), style.MUTED_COLOUR),
                    (26, metric_value.text, self.get_font(23, bold=True), style.TEXT_COLOUR),
                    (59, metric_value.interval_text, self.get_font(12), style.MUTED_COLOUR),
                ):
                    self.draw_text(painter, QRectF(index * width + 10, top, TEXT_WIDTH, 30), text, font, colour)

        yield self._typeset_heading(block.model)
        yield LayoutBox(82, paint)

    def _typeset_status(self, block: StatusBlock) -> LayoutBox:
        colour, background = style.get_status_colours(block.level)
        label_width = self._measure_width(block.label, 24, is_bold=True) + 40

        def paint(painter: QPainter) -> None:
            painter.fillRect(QRectF(0, 0, TEXT_WIDTH, _STATUS_HEIGHT), QColor(background))
            box = QRectF(16, 0, TEXT_WIDTH - 32, _STATUS_HEIGHT)
            self.draw_text(painter, box, block.label, self.get_font(24, bold=True), colour, _MIDDLE)
            box.setLeft(label_width)
            self.draw_text(painter, box, block.text, self.get_font(17), style.TEXT_COLOUR, _MIDDLE)

        return LayoutBox(_STATUS_HEIGHT, paint)

    def draw_chart(self, picture: MarkedChart, painter: QPainter, left: float = 0) -> None:
        svg_text = svg.render_chart(picture, self.chart_font)
        QSvgRenderer(QByteArray(svg_text.encode())).render(painter, QRectF(left, 0, svg.WIDTH, svg.HEIGHT))

    def _typeset_charts(self, block: ChartBlock) -> Iterator[LayoutBox]:
        def paint(pair: Sequence[MarkedChart], painter: QPainter) -> None:
            for index, picture in enumerate(pair):
                self.draw_chart(picture, painter, index * (TEXT_WIDTH - svg.WIDTH))

        if block.title:
            yield self._typeset_heading(block.title)
        for start in range(0, len(block.items), 2):
            pair = block.items[start : start + 2]
            if start:
                yield LayoutBox(12)
            yield LayoutBox(svg.HEIGHT, partial(paint, pair), TEXT_WIDTH if len(pair) == 2 else svg.WIDTH)

    def _measure_width(self, text: str, size: float, is_bold: bool) -> float:
        if (size, is_bold) not in self._metrics:
            self._metrics[size, is_bold] = QFontMetricsF(self.get_font(round(size), is_bold))
        return self._metrics[size, is_bold].horizontalAdvance(text)

    def _typeset_row(
        self, table: Table, columns: table_layout.ColumnWidths, index: int | None, fitted: table_layout.FittedTable
    ) -> LayoutBox:
        """Return the box for row `index` of `table`, or for its header if `index` is None."""
        texts = table.headings if index is None else [format_cell(cell) for cell in table.rows[index]]
        font, width = self.get_font(round(fitted.font_size), bold=index is None), sum(columns.values())
        padding = table_layout.PADDING * fitted.font_size
        text_widths = {
            column: column_width - 2 * padding - fitted.indents[column] for column, column_width in columns.items()
        }
        height = max(self._measure_height(texts[column], font, text_widths[column]) for column in columns) + 7
        if isinstance(table, FormTable) and index is not None:
            height = max(height, _FORM_ROW_HEIGHT)

        def paint(painter: QPainter) -> None:
            left = 0.0
            for column, column_width in columns.items():
                background = style.PANEL_COLOUR if index is None else style.get_cell_background(table, index, column)
                if background:
                    # One unit too wide, or PDF viewers would show a seam between cells.
                    painter.fillRect(QRectF(left, 0, min(column_width + 1, width - left), height), QColor(background))
                box = QRectF(left + padding + fitted.indents[column], 0, text_widths[column], height)
                colour = style.TEXT_COLOUR if table.headings[column] else style.MUTED_COLOUR
                alignment = _RIGHT if fitted.numeric_flags[column] else _LEFT
                self.draw_text(painter, box, texts[column], font, colour, _MIDDLE | alignment)
                left += column_width
            painter.fillRect(QRectF(0, height - 0.8, width, 0.8), QColor(style.BORDER_COLOUR))

        return LayoutBox(height, paint, width)

    def _typeset_table(self, table: Table) -> Iterator[LayoutBox]:
        table = table.to_print_layout()
        fitted = table_layout.fit_table(table, self._measure_width, TEXT_WIDTH, _TABLE_FONT_SIZES)
        if table.title:
            yield self._typeset_heading(table.title)
        for part_index, columns in enumerate(fitted.column_blocks):
            header = replace(self._typeset_row(table, columns, None, fitted), keep_with_next=True)
            if part_index:
                yield LayoutBox(12)
            yield header
            for index in range(len(table.rows)):
                row = self._typeset_row(table, columns, index, fitted)
                yield replace(row, header=header, keep_with_next=table_layout.should_keep_with_next(table, index))
        yield LayoutBox(5, keep_with_next=bool(table.notes))
        for index, note in enumerate(table.notes, 1):
            yield replace(
                self.typeset_paragraph(note, self.get_font(12), style.MUTED_COLOUR),
                keep_with_next=index < len(table.notes),
            )

    def _typeset_contents(self, sections: Sequence[Section]) -> Iterator[LayoutBox]:
        def paint(heading: str, painter: QPainter) -> None:
            box = QRectF(0, 0, TEXT_WIDTH, 24)
            self.draw_text(painter, box, heading, self.get_font(14), style.TEXT_COLOUR, _MIDDLE | _LEFT)
            self.draw_text(
                painter, box, str(self.page_numbers[heading]), self.get_font(14), style.TEXT_COLOUR, _MIDDLE | _RIGHT
            )
            painter.fillRect(QRectF(0, box.height() - 0.8, TEXT_WIDTH, 0.8), QColor(style.BORDER_COLOUR))

        yield replace(self._typeset_heading(_("Contents"), 20, style.ACCENT_COLOUR), starts_page=True)
        for index, section in enumerate(sections):
            keep_with_next = index < 2 or len(sections) - 3 <= index < len(sections) - 1
            yield LayoutBox(24, partial(paint, section.heading), keep_with_next=keep_with_next)

    def typeset_block(self, block: Block) -> Iterator[LayoutBox]:
        if isinstance(block, ChartBlock):
            yield from self._typeset_charts(block)
        elif isinstance(block, KeyMetricsBlock):
            yield from self._typeset_key_metrics(block)
        elif isinstance(block, StatusBlock):
            yield self._typeset_status(block)
        elif isinstance(block, TextBlock):
            if block.title:
                yield self._typeset_heading(block.title)
            for item in block.items:
                level = block.alarm_levels.get(item)
                font, bullet = self.get_font(14, bold=bool(level)), style.get_bullet(level) if block.bulleted else None
                # A box cannot break across pages, so a very long paragraph is split into several.
                for start in range(0, max(len(item), 1), 2000):
                    yield self.typeset_paragraph(item[start : start + 2000], font, bullet=bullet)
        elif isinstance(block, Table) and not block.too_large_to_print:
            yield from self._typeset_table(block)

    def typeset_document(self, document: Document) -> Iterator[LayoutBox]:
        yield self._typeset_heading(document.title, 27)
        yield self.typeset_paragraph(document.subtitle, self.get_font(13), style.MUTED_COLOUR)
        if document.metadata_table:
            yield LayoutBox(6)
            yield from self._typeset_table(document.metadata_table)
        for section in document.sections:
            yield LayoutBox(10)
            if section.title:
                yield replace(
                    self._typeset_heading(section.heading, 20, style.ACCENT_COLOUR),
                    section_heading=section.heading,
                    starts_page=section.starts_page,
                )
            for block in section.blocks:
                if isinstance(block, TableOfContents):
                    yield from self._typeset_contents(document.sections)
                else:
                    yield from self.typeset_block(block)
                yield LayoutBox(16)
