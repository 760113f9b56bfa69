"""Render the report as a workbook: a sheet per section, full-precision numbers and native charts."""

import io
import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import xlsxwriter
from xlsxwriter.format import Format

from core.base.excel_escaping import truncate_cell_text
from core.base.formatting import MetricValue, NumberFormat, get_p_value_decimals
from core.base.i18n import _
from core.export import style
from core.export.document.blocks import Block, ChartBlock, Document, KeyMetricsBlock, MarkedChart, TextBlock
from core.export.figures.svg_elements import sanitize_xml_text
from core.export.writers.workbook_charts import HEIGHT, WIDTH, ChartDataSheet, escape_rich_text
from core.views.table import Cell, Column, Table, format_cell
from core.views.text_fitting import get_text_width

_DEFAULT_FONT = {"font_name": "Arial", "font_size": 10}
_A4_PAPER_CODE = 9
_PAGE_RATIO = 1.4  # The printable height as a multiple of the width.
_ROW_PIXELS, _LINE_PIXELS, _CHARACTER_PIXELS, _CHART_GAP = 21, 17, 7, 16
_MAX_LINES_PER_ROW = 30  # Excel's maximum row height.
# The following widths are in characters.
_LINE_LENGTH = 135  # As wide as two charts.
_MIN_WIDTH, _MAX_WIDTH, _PADDING = 8, 60, 3
_MAX_UNWRAPPED_HEADING_WIDTH = 17
# A sheet's tables share its columns, so longer text in a last column is merged up to the right edge instead.
_MAX_UNMERGED_CELL_WIDTH = 28

CellFormat = dict[str, object]  # The properties of an XlsxWriter format.


@dataclass(frozen=True)
class _WrappedCell:
    """A text cell whose height is known only once the column widths are."""

    row: int
    column: int
    text: str
    cell_format: CellFormat
    spans_columns: bool = True


def _build_number_format(metric_value: MetricValue) -> str:
    """Return an Excel number format with the same digits and sign as the text of `metric_value`."""
    text = metric_value.text
    if metric_value.number_format is NumberFormat.P_VALUE:
        zeros = "0" * get_p_value_decimals()
        limit = f"0.{zeros[1:]}1"
        return f'[<{limit}]"<{limit}";0.{zeros}'
    if metric_value.number_format is NumberFormat.EXACT or "e" in text:
        return "General"
    pattern = "#,##0" if "," in text or metric_value.number_format in (NumberFormat.COUNT, NumberFormat.MONEY) else "0"
    if decimals := text.rstrip("%").partition(".")[2]:
        pattern += "." + "0" * len(decimals)
    if text.endswith("%"):
        pattern += "%"
    return f"+{pattern};-{pattern}" if text.startswith("+") else pattern


def _build_interval_columns() -> list[Column]:
    return [Column("low", _("95% low")), Column("high", _("95% high"))]


def _build_interval_cells(metric_value: MetricValue) -> list[Cell]:
    return [
        MetricValue(metric_value.low, metric_value.number_format),
        MetricValue(metric_value.high, metric_value.number_format),
    ]


class _SheetWriter:
    """Write blocks one below the other. `finish` then sets the column widths, row heights and page breaks."""

    def __init__(self, workbook: xlsxwriter.Workbook, title: str) -> None:
        self._workbook = workbook
        self._sheet = workbook.add_worksheet(title)
        self._sheet.hide_gridlines(2)
        # Rows have a fixed height, since charts are anchored to them.
        self._sheet.set_default_row(0.75 * _ROW_PIXELS)
        self._sheet.set_paper(_A4_PAPER_CODE)
        self._sheet.set_margins(left=0.5, right=0.5)
        self._sheet.fit_to_pages(1, 0)
        self._sheet.set_footer("&L&A&R&P / &N")
        self._formats: dict[object, Format] = {}
        self._widths: dict[int, int] = {}
        self._wrapped_cells: list[_WrappedCell] = []
        self._block_start_rows: list[int] = []  # The rows at which a printed page may begin.
        self.pending_charts: list[tuple[int, int, MarkedChart]] = []  # (row, position in row, chart)
        self.row = 0

    def _get_format(self, cell_format: CellFormat) -> Format:
        key = tuple(cell_format.items())
        if key not in self._formats:
            self._formats[key] = self._workbook.add_format({"valign": "vcenter"} | cell_format)
        return self._formats[key]

    def _write_text(self, row: int, column: int, text: str, cell_format: CellFormat) -> None:
        # write_string, unlike write, never interprets text as a formula or a link.
        self._sheet.write_string(row, column, escape_rich_text(truncate_cell_text(text)), self._get_format(cell_format))

    def _widen_column(self, column: int, character_count: int) -> None:
        self._widths[column] = max(self._widths.get(column, _MIN_WIDTH), min(character_count, _MAX_WIDTH))

    def add_heading(self, text: str, font_size: int = 12) -> None:
        self._block_start_rows.append(self.row)
        if text:
            self._write_text(self.row, 0, text, {"bold": True, "font_size": font_size})
            self._sheet.set_row_pixels(self.row, max(_ROW_PIXELS, 2 * font_size))
            self.row += 1

    def add_paragraph(self, text: str, colour: str = style.TEXT_COLOUR) -> None:
        self._wrapped_cells.append(_WrappedCell(self.row, 0, text, {"font_color": colour}))
        self.row += 1

    def _write_cell(self, column: int, cell: Cell, cell_format: CellFormat, spans_columns: bool) -> None:
        if spans_columns:
            self._wrapped_cells.append(_WrappedCell(self.row, column, format_cell(cell), cell_format))
            return
        if isinstance(cell, MetricValue) and cell.value is not None:
            number_format = self._get_format(cell_format | {"num_format": _build_number_format(cell)})
            self._sheet.write_number(self.row, column, cell.value, number_format)
        else:
            self._write_text(self.row, column, format_cell(cell), cell_format)
        self._widen_column(column, get_text_width(format_cell(cell)))

    def _write_column(self, table: Table, column: int, header_row: int) -> None:
        name, cells = table.headings[column], [row[column] for row in table.rows]
        cell_format: CellFormat = {"align": "left", "indent": 2 if column else 0}
        spans_columns = False
        if table.is_numeric(column):
            cell_format = {"align": "right"}
        elif column == len(table.columns) - 1:
            spans_columns = any(get_text_width(format_cell(cell)) > _MAX_UNMERGED_CELL_WIDTH for cell in cells)
        if any(name == added.label for added in _build_interval_columns()):
            cell_format["font_color"] = style.MUTED_COLOUR
        self._wrapped_cells.append(
            _WrappedCell(
                header_row, column, name, cell_format | {"bold": True, "bg_color": style.PANEL_COLOUR}, spans_columns
            )
        )
        self._widen_column(column, min(get_text_width(name), _MAX_UNWRAPPED_HEADING_WIDTH))
        cell_format |= {"bottom": 1, "bottom_color": style.BORDER_COLOUR}
        for index, cell in enumerate(cells):
            self.row = header_row + 1 + index
            background = style.get_cell_background(table, index, column)
            self._write_cell(
                column, cell, cell_format | {"bg_color": background} if background else cell_format, spans_columns
            )

    def add_table(self, table: Table) -> None:
        table = table.with_interval_columns(_build_interval_columns(), _build_interval_cells)
        self.add_heading(table.title)
        header_row = self.row
        for column in range(len(table.columns)):
            self._write_column(table, column, header_row)
        self.row += 1
        for note in table.notes:
            self.add_paragraph(note, style.MUTED_COLOUR)
        self.row += 1

    def _reserve_chart_rows(self, block: ChartBlock) -> None:
        # A heat map only substitutes for a matrix, which a sheet holds in full.
        marked_charts = [
            marked_chart
            for marked_chart in block.items
            if not (marked_chart.chart.x.categories and marked_chart.chart.y.categories)
        ]
        for index, marked_chart in enumerate(marked_charts):
            if index % 2 == 0:
                self._block_start_rows.append(self.row)
                self.row += HEIGHT // _ROW_PIXELS + 2
            self.pending_charts.append((self._block_start_rows[-1], index % 2, marked_chart))

    def add_block(self, block: Block) -> None:
        if isinstance(block, KeyMetricsBlock):
            self.add_table(
                Table(
                    "key_figures",
                    block.model,
                    [Column("metric", _("Metric")), Column("value", _("Value"))],
                    block.items,
                )
            )
        elif isinstance(block, TextBlock):
            self.add_heading(block.title)
            for item in block.items:
                self.add_paragraph(item)
            self.row += 1
        elif isinstance(block, ChartBlock):
            self.add_heading(block.title)
            self._reserve_chart_rows(block)
        elif isinstance(block, Table):
            self.add_table(block)

    def _set_page_breaks(self, line_counts: dict[int, int], width_pixels: float) -> None:
        """Set page breaks between blocks, so that no chart is split across pages."""
        lines_per_page, used_lines, breaks = _PAGE_RATIO * width_pixels / _ROW_PIXELS, 0, []
        for start, end in pairwise([*self._block_start_rows, self.row]):
            heights = [line_counts.get(row, 1) for row in range(start, end)]
            # A block taller than a page only needs room for its heading and a few rows.
            required_at_start = sum(heights) if sum(heights) <= lines_per_page else 5
            for row, height in enumerate(heights, start):
                required_lines = required_at_start if row == start else height
                if used_lines and used_lines + required_lines > lines_per_page:
                    breaks.append(row)
                    used_lines = 0
                used_lines += height
        self._sheet.set_h_pagebreaks(breaks)

    def _write_wrapped_cells(self, widths: list[int]) -> dict[int, int]:
        """Write the wrapped cells and return each row's line count, which Excel does not compute when merged."""
        right_edge_column = next(column for column, length in enumerate(accumulate(widths)) if length >= _LINE_LENGTH)
        line_counts: dict[int, int] = {}
        for cell in self._wrapped_cells:
            last_column, cell_format = (
                max(right_edge_column, cell.column) if cell.spans_columns else cell.column,
                cell.cell_format | {"text_wrap": True},
            )
            if last_column > cell.column:
                self._sheet.merge_range(cell.row, cell.column, cell.row, last_column, "", self._get_format(cell_format))
            self._write_text(cell.row, cell.column, cell.text, cell_format)
            line_count = math.ceil((get_text_width(cell.text) + _PADDING) / sum(widths[cell.column : last_column + 1]))
            line_counts[cell.row] = min(max(line_count, line_counts.get(cell.row, 1)), _MAX_LINES_PER_ROW)
        return line_counts

    def finish(self) -> None:
        widths = [self._widths[column] + _PADDING for column in range(len(self._widths))]
        while sum(widths) < _LINE_LENGTH:
            widths.append(_MIN_WIDTH + _PADDING)
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        line_counts = self._write_wrapped_cells(widths)
        for row, line_count in line_counts.items():
            self._sheet.set_row_pixels(row, _ROW_PIXELS + _LINE_PIXELS * (line_count - 1))
        self._set_page_breaks(line_counts, _CHARACTER_PIXELS * sum(widths))

    def insert_charts(self, data_sheet: ChartDataSheet) -> None:
        for row, position, marked_chart in self.pending_charts:
            # Offset from the top of the row, or the chart's border would show at the bottom of the previous page.
            options: CellFormat = {"x_offset": position * (WIDTH + _CHART_GAP), "y_offset": 4, "object_position": 2}
            options["description"] = sanitize_xml_text(marked_chart.chart.title)
            self._sheet.insert_chart(row, 0, data_sheet.build_chart(marked_chart), options)


def render_document(document: Document) -> bytes:
    """Return `document` as the bytes of an .xlsx file."""
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True, "default_format_properties": _DEFAULT_FONT}) as workbook:
        workbook.set_properties({"title": sanitize_xml_text(document.title)})
        sheets = [_SheetWriter(workbook, section.title) for section in document.sections]
        sheets[0].add_heading(document.title, 16)
        sheets[0].add_paragraph(document.subtitle, style.MUTED_COLOUR)
        sheets[0].row += 1
        if document.metadata_table:
            sheets[0].add_table(document.metadata_table)
        for sheet, section in zip(sheets, document.sections, strict=True):
            for block in section.blocks:
                sheet.add_block(block)
            sheet.finish()
        if any(sheet.pending_charts for sheet in sheets):
            data_sheet = ChartDataSheet(workbook, workbook.add_worksheet(_("Chart data")))
            for sheet in sheets:
                sheet.insert_charts(data_sheet)
    return output.getvalue()
