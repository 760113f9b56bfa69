"""Conversion of grid cells to clipboard data: plain text, and HTML for Word, PowerPoint and Excel."""

import csv
import io

from PySide6.QtCore import QMimeData

from core.base.excel_escaping import escape_cell
from core.export.writers.clipboard import CopiedCell, render_table_html
from gui.widgets import theme
from gui.widgets.grid_content import GridContent

# A larger selection is meant for a spreadsheet, which parses plain text much faster.
_MAX_HTML_CELLS = 5_000


def _format_tsv(content: GridContent, row_range: range, column_range: range) -> str:
    corner = [""] if content.row_headings else []
    lines = [corner + [escape_cell(content.headings[column], is_label=True) for column in column_range]]
    for row in row_range:
        line = [escape_cell(heading, is_label=True) for heading in content.row_headings[row : row + 1]]
        line += [
            escape_cell(content.get_cell(row, column).text, not content.numeric[column]) for column in column_range
        ]
        lines.append(line)
    text = io.StringIO()
    csv.writer(text, csv.excel_tab, lineterminator="\n").writerows(lines)
    return text.getvalue()


def _format_html(content: GridContent, row_range: range, column_range: range) -> str:
    # The dark theme's colours would hide the text on a white page.
    include_backgrounds = theme.get_current() is theme.LIGHT

    def convert_cell(row: int, column: int) -> CopiedCell:
        styled_cell = content.get_cell(row, column)
        return CopiedCell(
            styled_cell.text, content.numeric[column], styled_cell.background if include_backgrounds else None
        )

    corner = [CopiedCell("")] if content.row_headings else []
    headings = [CopiedCell(content.headings[column], content.numeric[column]) for column in column_range]
    lines = [
        [*map(CopiedCell, content.row_headings[row : row + 1]), *(convert_cell(row, column) for column in column_range)]
        for row in row_range
    ]
    return render_table_html(corner + headings, lines)


def build_mime_data(content: GridContent, row_range: range, column_range: range) -> QMimeData:
    """Return the cells with their headings as TSV, and also as HTML up to `_MAX_HTML_CELLS` cells."""
    data = QMimeData()
    data.setText(_format_tsv(content, row_range, column_range))
    if len(row_range) * len(column_range) <= _MAX_HTML_CELLS:
        data.setHtml(_format_html(content, row_range, column_range))
    return data
