"""The report as one self-contained web page."""

from html import escape

from core.base.formatting import MetricValue
from core.base.i18n import _
from core.export import style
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
from core.export.figures.svg_elements import FONTS
from core.views.table import Table, format_cell

_STYLESHEET = f"""
body {{ font: 14px/1.5 {FONTS}; color: {style.TEXT_COLOUR}; background: #fff; max-width: 920px; margin: 32px auto;
  padding: 0 20px }}
h1 {{ font-size: 26px; margin: 0 }}
h2 {{ font-size: 19px; color: {style.ACCENT_COLOUR}; border-bottom: 1px solid {style.BORDER_COLOUR};
  margin: 36px 0 14px }}
h3 {{ font-size: 14px; margin: 22px 0 6px }}
p {{ margin: 4px 0; white-space: pre-wrap }}
small, .note {{ color: {style.MUTED_COLOUR}; font-size: 12px }}
.figures {{ display: flex; flex-wrap: wrap; gap: 8px }}
.figures div {{ flex: 1; background: {style.PANEL_COLOUR}; border-radius: 6px; padding: 10px 12px;
  white-space: nowrap }}
.figures b {{ display: block; font-size: 22px }}
.status {{ padding: 12px 16px; font-size: 16px }}
.status b {{ font-size: 22px; margin-right: 16px }}
.alarm {{ list-style: none; font-weight: 600 }}
.alarm span {{ float: left; margin-left: -20px }}
.charts {{ display: grid; grid-template-columns: 1fr 1fr; gap: 16px }}
svg {{ width: 100%; height: auto; break-inside: avoid }}
.table {{ overflow-x: auto }}
table {{ border-collapse: collapse; min-width: 50%; font-size: 13px; font-variant-numeric: tabular-nums }}
th, td {{ padding: 4px 10px; border-bottom: 1px solid {style.BORDER_COLOUR}; text-align: left }}
th {{ background: {style.PANEL_COLOUR} }}
tr {{ break-inside: avoid }}
.n {{ text-align: right; white-space: pre }}
.form {{ width: 100%; table-layout: fixed; margin-top: 10px }}
.form td {{ height: 30px }}
h2, h3 {{ break-after: avoid }}
nav a {{ display: block; color: inherit; text-decoration: none; padding: 2px 0 }}
"""


def _render_cell(table: Table, row_index: int, column_index: int) -> str:
    cell = table.rows[row_index][column_index]
    text, attributes = escape(format_cell(cell)), ""
    is_interval = not table.headings[column_index]
    if is_interval:
        text = f"<small>{text}</small>"
    if is_interval or isinstance(cell, MetricValue):
        attributes = ' class="n"'
    if background := style.get_cell_background(table, row_index, column_index):
        attributes += f' style="background:{background}"'
    return f"<td{attributes}>{text}</td>"


def _render_title(text: str) -> str:
    return f"<h3>{escape(text)}</h3>" if text else ""


def _render_table(table: Table) -> str:
    table = table.to_print_layout()
    head = "".join(
        f'<th class="{"n" if table.is_numeric(index) else ""}">{escape(name)}</th>'
        for index, name in enumerate(table.headings)
    )
    body = ""
    for row in range(len(table.rows)):
        cells = "".join(_render_cell(table, row, column) for column in range(len(table.columns)))
        body += f"<tr>{cells}</tr>\n"
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in table.notes)
    opening_tag = '<table class="form">' if isinstance(table, FormTable) else "<table>"
    table_html = f"{opening_tag}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'{_render_title(table.title)}<div class="table">{table_html}</div>{notes}'


def _render_item(block: TextBlock, text: str) -> str:
    if level := block.alarm_levels.get(text):
        bullet, colour = style.get_bullet(level)
        return f'<li class="alarm"><span style="color:{colour}">{bullet}</span>{escape(text)}</li>'
    return f"<li>{escape(text)}</li>" if block.bulleted else f"<p>{escape(text)}</p>"


def _render_block(block: Block, document: Document) -> str:
    if isinstance(block, TableOfContents):
        links = (
            f'<a href="#s{index}">{escape(section.heading)}</a>' for index, section in enumerate(document.sections)
        )
        return f"<nav><h2>{_('Contents')}</h2>{''.join(links)}</nav>"
    if isinstance(block, ChartBlock):
        return f'{_render_title(block.title)}<div class="charts">{"".join(map(svg.render_chart, block.items))}</div>'
    if isinstance(block, StatusBlock):
        colour, background = style.get_status_colours(block.level)
        label = f'<b style="color:{colour}">{escape(block.label)}</b>'
        return f'<p class="status" style="background:{background}">{label} {escape(block.text)}</p>'
    if isinstance(block, KeyMetricsBlock):
        tiles = "".join(
            f"<div>{escape(name)}<b>{escape(metric_value.text)}</b><small>{metric_value.interval_text}</small></div>"
            for name, metric_value in block.items
        )
        return f'<h3>{escape(block.model)}</h3><div class="figures">{tiles}</div>'
    if isinstance(block, TextBlock):
        items = "".join(_render_item(block, item) for item in block.items)
        return _render_title(block.title) + (f"<ul>{items}</ul>" if block.bulleted else items)
    return _render_table(block)


def render_document(document: Document) -> str:
    sections = "\n".join(
        f'<h2 id="s{index}">{escape(section.heading)}</h2>\n'
        + "\n".join(_render_block(block, document) for block in section.blocks)
        for index, section in enumerate(document.sections)
    )
    metadata_html = _render_table(document.metadata_table) if document.metadata_table else ""
    return (
        f'<!DOCTYPE html>\n<html lang="{document.language}"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(document.title)}</title>'
        f'<style>{_STYLESHEET}</style></head><body>\n<h1>{escape(document.title)}</h1><p class="note">'
        f"{escape(document.subtitle)}</p>{metadata_html}\n{sections}\n</body></html>\n"
    )
