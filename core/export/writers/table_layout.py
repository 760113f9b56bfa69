"""Fit a table to the page width, in any unit and with any text-measuring function."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from core.export.document.blocks import FormTable
from core.export.writers.text_metrics import estimate_line_count
from core.views.table import Table, format_cell

TextMeasurer = Callable[[str, float, bool], float]  # (text, font size, is bold) -> width.
ColumnWidths = dict[int, float]  # By column index.

# In multiples of the font size.
PADDING, _INDENT = 0.54, 1.5
_MAX_UNWRAPPED_TEXT_WIDTH, _MAX_UNWRAPPED_HEADING_WIDTH = 11.5, 8.5
_MAX_TEXT_WIDTH_WITH_STACKED_INTERVALS = 5.0  # These rows have two lines anyway, so wrapping costs nothing.
# A narrow table is stretched to this fraction of the page, and a wider one to the full width.
_NARROW_TABLE_FRACTION = 0.55
# A table with up to the first number of rows is never split across pages; a longer one keeps the second number
# together at each end.
_MAX_UNSPLIT_ROWS, _MIN_ROWS_TOGETHER = 12, 3


@dataclass(frozen=True)
class FittedTable:
    font_size: float
    column_blocks: list[ColumnWidths]  # Overflow columns continue below, repeating the first column.
    numeric_flags: list[bool]  # Numeric columns are right-aligned.
    indents: list[float]


def _compute_indents(table: Table, numeric_flags: Sequence[bool], font_size: float) -> list[float]:
    """Return each column's indent: text after a numeric column is indented, unless it is an interval."""
    indents = [0.0] * len(numeric_flags)
    for column in range(1, len(numeric_flags)):
        if table.headings[column] and numeric_flags[column - 1] and not numeric_flags[column]:
            indents[column] = _INDENT * font_size
    return indents


def _compute_column_widths(
    table: Table, numeric_flags: Sequence[bool], measure_text: TextMeasurer, font_size: float, available_width: float
) -> list[float]:
    """Return the column widths. Numbers never wrap; spare width unwraps the columns that need the least."""
    widths, preferred_widths = [], []
    max_text_width = _MAX_TEXT_WIDTH_WITH_STACKED_INTERVALS if table.stacks_intervals else _MAX_UNWRAPPED_TEXT_WIDTH
    for index, (name, indent) in enumerate(
        zip(table.headings, _compute_indents(table, numeric_flags, font_size), strict=True)
    ):
        margins = (2 * PADDING + 0.16) * font_size + indent
        lines = (line for row in table.rows for line in format_cell(row[index]).splitlines())
        widest_cell = max((measure_text(line, font_size, False) for line in lines), default=0)
        word = max((measure_text(word, font_size, True) for word in name.split()), default=0)
        cannot_wrap = numeric_flags[index] or not name
        cell_width = widest_cell if cannot_wrap else min(widest_cell, max_text_width * font_size)
        widths.append(max(cell_width, min(word, _MAX_UNWRAPPED_HEADING_WIDTH * font_size)) + margins)
        preferred_widths.append(max(widest_cell, measure_text(name, font_size, True)) + margins)
    spare_width = max(available_width - sum(widths), 0)
    for index in sorted(range(len(widths)), key=lambda index: preferred_widths[index] - widths[index]):
        extra = min(preferred_widths[index] - widths[index], spare_width)
        widths[index] += extra
        spare_width -= extra
    return widths


def _distribute_spare_width(table: Table, widths: ColumnWidths, available_width: float) -> ColumnWidths:
    """Widen the columns to the target width. Unnamed interval columns get none, to stay near their values."""
    used_width, equal_width = sum(widths.values()), available_width / len(widths)
    if isinstance(table, FormTable) and max(widths.values()) <= equal_width:
        return dict.fromkeys(widths, equal_width)
    if used_width <= _NARROW_TABLE_FRACTION * available_width and not isinstance(table, FormTable):
        available_width *= _NARROW_TABLE_FRACTION
    named_columns = [column for column in widths if table.headings[column]]
    extra_width = max(available_width - used_width, 0) / max(len(named_columns), 1)
    return {column: width + extra_width if column in named_columns else width for column, width in widths.items()}


def fit_table(
    table: Table, measure_text: TextMeasurer, available_width: float, font_sizes: Sequence[float]
) -> FittedTable:
    """Lay out `table` at the first of `font_sizes` that fits, or else in column blocks at the second size."""
    max_width, numeric_flags = available_width + 0.5, [table.is_numeric(column) for column in range(len(table.columns))]
    for font_size in (*font_sizes, font_sizes[1]):
        widths = _compute_column_widths(table, numeric_flags, measure_text, font_size, available_width)
        if sum(widths) <= max_width:
            break
    column_blocks = [{0: widths[0]}]
    for column, width in enumerate(widths[1:], 1):
        required_width = width
        if column + 1 < len(widths) and not table.headings[column + 1]:  # Keep its interval column with it.
            required_width += widths[column + 1]
        if (
            table.headings[column]
            and len(column_blocks[-1]) > 1
            and sum(column_blocks[-1].values()) + required_width > max_width
        ):
            column_blocks.append({0: widths[0]})
        column_blocks[-1][column] = width
    return FittedTable(
        font_size,
        [_distribute_spare_width(table, block_widths, available_width) for block_widths in column_blocks],
        numeric_flags,
        _compute_indents(table, numeric_flags, font_size),
    )


def count_row_lines(table: Table, widths: ColumnWidths, font_size: float) -> list[int]:
    """Return the estimated line count of the header and of each row, in the columns of `widths`."""
    text_rows = [table.headings, *([format_cell(cell) for cell in row] for row in table.rows)]
    return [
        max(
            estimate_line_count(texts[column], font_size, width - 2 * PADDING * font_size, is_bold=index == 0)
            for column, width in widths.items()
        )
        for index, texts in enumerate(text_rows)
    ]


def split_rows(table: Table, max_row_count: int) -> Iterator[Table]:
    """Yield `table` in parts of at most `max_row_count` rows, each with its own shading."""
    for start in range(0, len(table.rows), max_row_count):
        yield replace(
            table,
            rows=table.rows[start : start + max_row_count],
            warning_rows=frozenset(row - start for row in table.warning_rows if row >= start),
            shades={(row - start, column): shade for (row, column), shade in table.shades.items() if row >= start},
            cell_links={},
        )


def should_keep_with_next(table: Table, row_index: int) -> bool:
    """Return True if no page break may follow the row at `row_index`."""
    row_count = len(table.rows)
    if row_index == row_count - 1:
        return bool(table.notes)
    return (
        row_count <= _MAX_UNSPLIT_ROWS
        or row_index < _MIN_ROWS_TOGETHER - 1
        or row_index >= row_count - _MIN_ROWS_TOGETHER
    )
