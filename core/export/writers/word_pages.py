"""An estimate of Word's page breaks, for readers that do not update the page numbers of the contents."""

from collections.abc import Iterator
from dataclasses import replace

from core.export.document.blocks import (
    Block,
    ChartBlock,
    Document,
    FormTable,
    KeyMetricsBlock,
    StatusBlock,
    TableOfContents,
    TextBlock,
)
from core.export.figures import svg
from core.export.writers import table_layout
from core.export.writers.pagination import PageBox, get_section_page_numbers, paginate
from core.export.writers.text_metrics import estimate_line_count, estimate_text_width
from core.export.writers.word_template import BODY_FONT_SIZE, LINE_SPACING, STYLES
from core.views.table import Table

# In points.
TABLE_FONT_SIZES = (8.5, 8.0, 7.5, 7.0)
FORM_ROW_HEIGHT = 24
CHART_WIDTH_FRACTION = 0.495
_BORDER_HEIGHT, _KEY_METRICS_HEIGHT, _STATUS_HEIGHT = 0.5, 64, 34
# `estimate_text_width` overestimates Latin text by this factor.
_LATIN_OVERESTIMATE = 1.14


class PageEstimator:
    """Lays out a document in the default styles, on pages whose text area is `width` by `height` points."""

    def __init__(self, document: Document, width: float, height: float) -> None:
        self._document, self._width, self._height = document, width, height
        self._width_scale = 1.0 if document.language == "zh" else _LATIN_OVERESTIMATE

    def _measure_paragraph(self, style_name: str, text: str, keep_with_next: bool = False) -> PageBox:
        paragraph_style = STYLES[style_name]
        size = paragraph_style.font_size or BODY_FONT_SIZE
        line_count = estimate_line_count(text, size, self._width * self._width_scale)
        height = paragraph_style.space_before + line_count * size * LINE_SPACING + paragraph_style.space_after
        return PageBox(height, keep_with_next=keep_with_next or paragraph_style.is_heading)

    def _iter_table_boxes(self, table: Table) -> Iterator[PageBox]:
        table = table.to_print_layout()
        fitted = table_layout.fit_table(table, estimate_text_width, self._width, TABLE_FONT_SIZES)
        line_height = TABLE_FONT_SIZES[0] * LINE_SPACING
        header_padding, padding = (
            2 * STYLES[name].space_before + _BORDER_HEIGHT for name in ("Table Heading", "Table Text")
        )
        for index, widths in enumerate(fitted.column_blocks):
            if index:
                yield self._measure_paragraph("Table Note", "")
            header_lines, *row_lines = table_layout.count_row_lines(table, widths, fitted.font_size / self._width_scale)
            header = PageBox(header_lines * line_height + header_padding, keep_with_next=True)
            yield header
            for row_index, line_count in enumerate(row_lines):
                height = max(line_count * line_height + padding, FORM_ROW_HEIGHT * isinstance(table, FormTable))
                yield PageBox(
                    height, keep_with_next=table_layout.should_keep_with_next(table, row_index), header=header
                )
        for number, note in enumerate(table.notes, 1):
            yield self._measure_paragraph("Table Note", note, number < len(table.notes))

    def _iter_block_boxes(self, block: Block) -> Iterator[PageBox]:
        if isinstance(block, ChartBlock | TextBlock | Table) and block.title:
            yield self._measure_paragraph("Heading 2", block.title)
        if isinstance(block, ChartBlock):
            height = CHART_WIDTH_FRACTION * self._width * svg.HEIGHT / svg.WIDTH + STYLES["Chart"].space_before + 2
            yield from (PageBox(height) for _chart in block.items[::2])
        elif isinstance(block, TextBlock):
            yield from (self._measure_paragraph("List Bullet", item) for item in block.items)
        elif isinstance(block, Table):
            yield from self._iter_table_boxes(block)
        elif isinstance(block, KeyMetricsBlock):
            yield from (self._measure_paragraph("Heading 2", block.model), PageBox(_KEY_METRICS_HEIGHT))
        elif isinstance(block, StatusBlock):
            yield PageBox(_STATUS_HEIGHT)
        elif isinstance(block, TableOfContents):
            yield replace(self._measure_paragraph("TOC Heading", ""), starts_page=True)
            yield from (self._measure_paragraph("toc 1", section.heading) for section in self._document.sections)

    def estimate_page_numbers(self) -> dict[str, int]:
        """Return each section's first page by its heading, if every section but the first starts a page."""
        document = self._document
        boxes = [
            self._measure_paragraph("Title", document.title),
            self._measure_paragraph("Subtitle", document.subtitle),
        ]
        if document.metadata_table:
            boxes += self._iter_table_boxes(document.metadata_table)
        for index, section in enumerate(document.sections):
            heading = self._measure_paragraph("Heading 1", section.heading)
            boxes.append(replace(heading, starts_page=index > 0, section_heading=section.heading))
            for block in section.blocks:
                boxes += self._iter_block_boxes(block)
        return get_section_page_numbers(paginate(boxes, self._height))
