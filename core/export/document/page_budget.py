"""Upper estimates of the share of an A4 page that blocks take, in both PDF and Word."""

import math
from collections.abc import Iterable, Iterator

from core.export.document.blocks import Block, ChartBlock, KeyMetricsBlock, TextBlock
from core.views.table import Table, format_cell
from core.views.text_fitting import get_text_width

_LINE_HEIGHT, _HEADING_HEIGHT, _CHART_ROW_HEIGHT, _KEY_METRICS_HEIGHT = 0.0205, 0.04, 0.28, 0.12
_TEXT_LINE_WIDTH, _TABLE_LINE_WIDTH = 105, 125  # In half-width characters.


def _count_lines(texts: Iterable[str]) -> int:
    return sum(math.ceil(get_text_width(text) / _TEXT_LINE_WIDTH) or 1 for text in texts)


def _count_table_lines(table: Table) -> int:
    """Return the line count of `table`. A table wider than the page wraps, or continues below."""
    table = table.with_separate_intervals()
    text_rows = [[format_cell(cell) for cell in row] for row in table.rows]
    width = sum(max(map(get_text_width, column)) + 3 for column in zip(*text_rows, strict=True))
    lines_per_row = max(math.ceil(width / _TABLE_LINE_WIDTH), 1 + table.stacks_intervals)
    return (len(text_rows) + 2) * lines_per_row + _count_lines(table.notes)


def _estimate_block(block: Block) -> float:
    if isinstance(block, KeyMetricsBlock):
        return _KEY_METRICS_HEIGHT
    if isinstance(block, TextBlock):
        return _HEADING_HEIGHT + _LINE_HEIGHT * _count_lines(block.items)
    if isinstance(block, Table):
        return _HEADING_HEIGHT + _LINE_HEIGHT * _count_table_lines(block)
    return _HEADING_HEIGHT


def _iter_heights(blocks: Iterable[Block]) -> Iterator[float]:
    """Yield the height of each unbreakable piece: a row of two charts, or any other block."""
    for block in blocks:
        if isinstance(block, ChartBlock):
            yield from [_CHART_ROW_HEIGHT] * math.ceil(len(block.items) / 2)
        else:
            yield _estimate_block(block)


def estimate_page_count(sections: Iterable[Iterable[Block]]) -> int:
    """Return the number of pages that `sections` fill under their headings."""
    page_count, used_height = 1, 0.0
    for blocks in sections:
        for index, piece_height in enumerate(_iter_heights(blocks)):
            height = piece_height + (0.0 if index else _HEADING_HEIGHT)
            if used_height and used_height + height > 1:
                page_count, used_height = page_count + 1, 0.0
            full_page_count, used_height = divmod(used_height + height, 1)
            page_count += int(full_page_count)
    return page_count
