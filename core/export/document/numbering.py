"""The numbers of a report's tables and figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from core.base.i18n import _
from core.export.document.blocks import Block, ChartBlock, FormTable, MarkedChart, Section
from core.views.table import Table


def _number_chart(marked_chart: MarkedChart, number: int) -> MarkedChart:
    title = _("Figure {number}. {title}", number=number, title=marked_chart.chart.title)
    return replace(marked_chart, chart=replace(marked_chart.chart, title=title))


def _number_block(block: Block, table_numbers: Iterator[int], figure_numbers: Iterator[int]) -> Block:
    if isinstance(block, ChartBlock):
        return replace(block, items=[_number_chart(marked_chart, next(figure_numbers)) for marked_chart in block.items])
    if isinstance(block, Table) and not isinstance(block, FormTable):
        return replace(block, title=_("Table {number}. {title}", number=next(table_numbers), title=block.title))
    return block


def number_exhibits(sections: Sequence[Section]) -> list[Section]:
    """Return `sections` with a running number in the title of each table and each chart. Forms have none."""
    table_numbers, figure_numbers = count(1), count(1)
    return [
        replace(section, blocks=[_number_block(block, table_numbers, figure_numbers) for block in section.blocks])
        for section in sections
    ]
