"""A copied table as HTML, with the inline styles that Word, PowerPoint and Excel require for pasting."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from core.base.excel_escaping import escape_cell
from core.export import style

_CELL_CSS = f"padding:2pt 6pt;border:none;border-bottom:0.5pt solid {style.BORDER_COLOUR};color:{style.TEXT_COLOUR}"
# Tells Excel that a cell is text, so that the band 1-30 does not become a date.
_EXCEL_TEXT_CSS = r'mso-number-format:"\@"'


class CopiedCell(NamedTuple):
    text: str
    is_numeric: bool = False
    background: str | None = None


def _render_cell(cell: CopiedCell, tag: str) -> str:
    escaped_text = escape_cell(cell.text, is_label=tag == "th" or not cell.is_numeric)
    css_rules = [_CELL_CSS, "text-align:right;white-space:nowrap" if cell.is_numeric else "text-align:left"]
    if escaped_text != cell.text:
        css_rules.append(_EXCEL_TEXT_CSS)
    if background := style.PANEL_COLOUR if tag == "th" else cell.background:
        css_rules.append(f"background:{background}")
    # A formula keeps its apostrophe, for spreadsheets that ignore Excel's text-format rule.
    text = escaped_text if escaped_text == f"'{cell.text}" else cell.text
    return f"<{tag} style='{';'.join(css_rules)}'>{escape(text)}</{tag}>"


def render_table_html(headings: Sequence[CopiedCell], rows: Sequence[Sequence[CopiedCell]]) -> str:
    head = "".join(_render_cell(heading, "th") for heading in headings)
    body = "".join(f"<tr>{''.join(_render_cell(cell, 'td') for cell in row)}</tr>" for row in rows)
    table_css = "border-collapse:collapse;font-family:Arial,'Microsoft YaHei',sans-serif;font-size:10pt"
    return (
        f'<meta charset="utf-8"><table style="{table_css}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    )
