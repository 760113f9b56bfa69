"""Render the report as plain text for a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from core.views.table import Table, format_cell
from core.views.text_fitting import get_text_width

if TYPE_CHECKING:
    from core.export.document.blocks import Document


def _pad_cell(text: str, width: int, is_numeric: bool) -> str:
    padding = " " * (width - get_text_width(text))
    return padding + text if is_numeric else text + padding


def iter_table_lines(table: Table) -> Iterator[str]:
    """Yield `table` as aligned lines of text, with "!" before each warning row."""
    table = table.with_separate_intervals()
    grid = [list(table.headings), *([format_cell(cell) for cell in row] for row in table.rows)]
    widths = [max(map(get_text_width, column)) for column in zip(*grid, strict=True)]
    numeric_flags = [table.is_numeric(column) for column in range(len(widths))]
    yield from ("", table.title)
    for index, row in enumerate(grid, -1):
        warning_marker = "!" if index in table.warning_rows else " "
        yield f"{warning_marker} {'  '.join(map(_pad_cell, row, widths, numeric_flags, strict=True))}".rstrip()
    yield from (f"  {note}" for note in table.notes)


def render_document(document: Document) -> str:
    from core.export.document.blocks import TextBlock

    lines = [document.title, document.subtitle]
    if document.metadata_table:
        lines += iter_table_lines(document.metadata_table)
    for section in document.sections:
        lines += ["", f"== {section.title} =="]
        for block in section.blocks:
            if isinstance(block, TextBlock):
                lines += ["", block.title, *(f"  - {item}" for item in block.items)]
            elif isinstance(block, Table) and not block.too_large_to_print:
                lines += iter_table_lines(block)
    return "\n".join(lines) + "\n"
