"""Render a document as editable PowerPoint slides, with native text, tables and charts. Lengths are in points."""

import io
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from itertools import batched
from typing import Any, NamedTuple

from pptx.dml.color import RGBColor
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from core import __version__
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _
from core.export import style
from core.export.document.blocks import ChartBlock, Document, KeyMetricsBlock, MarkedChart, Section, TextBlock
from core.export.figures.svg_elements import sanitize_xml_text
from core.export.writers import slide_template, table_layout
from core.export.writers.slide_charts import add_chart
from core.export.writers.slide_template import CONTENT_WIDTH, MARGIN
from core.export.writers.text_metrics import estimate_line_count, estimate_text_width
from core.views.table import Table, format_cell

type _Panel = MarkedChart | Table | TextBlock

_BODY_TOP, _BODY_BOTTOM, _GAP = 96, 498, 18
_TILE_HEIGHT, _CAPTION_HEIGHT, _LINE_SPACING = 78, 28, 1.22
_TITLE_FONT_SIZES = (slide_template.TITLE_FONT_SIZE, 22, 20, 18, 16, 14)
_TEXT_FONT_SIZES, _TABLE_FONT_SIZES, _NOTE_FONT_SIZE = (18, 16, 15, 14, 13, 12, 11, 10), (14, 13, 12, 11, 10, 9, 8), 11
_MAX_PANELS, _MAX_TABLE_ROWS, _MAX_PROPERTY_LENGTH = 3, 13, 255
_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z“])|(?<=。)(?=.)")
_NO_STYLE_TABLE_ID = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"  # PowerPoint's "No Style, No Grid".


class _Bounds(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    def to_emu(self) -> tuple[int, int, int, int]:
        return Pt(self.left), Pt(self.top), Pt(self.width), Pt(self.height)


def _add_run(paragraph: Any, text: str, size: float, colour: str = style.TEXT_COLOUR, is_bold: bool = False) -> None:
    """Append `text` to `paragraph`, with a line break for each newline."""
    for index, line in enumerate(sanitize_xml_text(text).splitlines() or [""]):
        if index:
            paragraph.add_line_break()
        run = paragraph.add_run()
        run.text, font = line, run.font
        font.size, font.bold, font.color.rgb, font.name = Pt(size), is_bold, RGBColor.from_string(colour[1:]), "Arial"
    # An empty cell would otherwise be as tall as the default font.
    paragraph.font.size = Pt(size)


def _iter_paragraphs(text_frame: Any) -> Iterator[Any]:
    """Yield the empty first paragraph of `text_frame`, then new ones without end."""
    yield text_frame.paragraphs[0]
    while True:
        yield text_frame.add_paragraph()


def _add_text_frame(slide: Any, bounds: _Bounds) -> Any:
    text_frame = slide.shapes.add_textbox(*bounds.to_emu()).text_frame
    text_frame.word_wrap, text_frame.margin_left, text_frame.margin_right = True, 0, 0
    return text_frame


def _estimate_height(texts: Sequence[str], size: float, width: float, is_bold: bool = False) -> float:
    return _LINE_SPACING * size * sum(estimate_line_count(text, size, width, is_bold) for text in texts)


def _add_findings(slide: Any, block: TextBlock, bounds: _Bounds) -> None:
    """Add `block` as a list in the largest font that fits. An alarm's bullet has the shape and colour of its level."""
    indent = 22
    for size in _TEXT_FONT_SIZES:
        if _estimate_height(block.items, size, bounds.width - indent) + 0.7 * size * len(block.items) <= bounds.height:
            break
    for text, paragraph in zip(block.items, _iter_paragraphs(_add_text_frame(slide, bounds)), strict=False):
        bullet, colour = style.get_bullet(block.alarm_levels.get(text))
        paragraph.space_after = Pt(0.7 * size)
        properties = paragraph._p.get_or_add_pPr()
        properties.attrib.update({"marL": str(Pt(indent)), "indent": str(-Pt(indent))})
        properties.append(parse_xml(f'<a:buClr {nsdecls("a")}><a:srgbClr val="{colour[1:]}"/></a:buClr>'))
        properties.append(parse_xml(f'<a:buChar {nsdecls("a")} char="{bullet}"/>'))
        _add_run(paragraph, text, size)


def _add_grid(slide: Any, bounds: _Bounds, widths: Sequence[float], heights: Sequence[float]) -> Any:
    """Add a table with no style, whose columns have `widths` and whose rows have `heights`."""
    grid = slide.shapes.add_table(len(heights), len(widths), *bounds.to_emu()).table
    grid._tbl.tblPr[0].text, grid.horz_banding = _NO_STYLE_TABLE_ID, False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Pt(width)
    for row, height in zip(grid.rows, heights, strict=True):
        row.height = Pt(height)
    return grid


def _style_cell(cell: Any, background: str | None, padding: float) -> None:
    cell.vertical_anchor, cell.margin_top, cell.margin_bottom = MSO_ANCHOR.MIDDLE, Pt(2), Pt(2)
    cell.margin_left = cell.margin_right = Pt(padding)
    fill = '<a:solidFill {}><a:srgbClr val="{}"/></a:solidFill>'.format
    properties = cell._tc.get_or_add_tcPr()
    properties.append(parse_xml(f'<a:lnB {nsdecls("a")} w="9525">{fill("", style.BORDER_COLOUR[1:])}</a:lnB>'))
    if background:
        properties.append(parse_xml(fill(nsdecls("a"), background[1:])))


def _add_key_metrics(slide: Any, block: KeyMetricsBlock, bounds: _Bounds) -> None:
    grid = _add_grid(slide, bounds, [bounds.width / len(block.items)] * len(block.items), [bounds.height])
    grid.first_row = False
    for cell, (name, metric_value) in zip(grid.iter_cells(), block.items, strict=True):
        _style_cell(cell, style.PANEL_COLOUR, 10)
        _add_run(cell.text_frame.paragraphs[0], name, 12, style.MUTED_COLOUR)
        _add_run(cell.text_frame.add_paragraph(), metric_value.text, 24, is_bold=True)
        _add_run(cell.text_frame.add_paragraph(), metric_value.interval_text or " ", 11, style.MUTED_COLOUR)


def _fit_table(table: Table, width: float, height: float) -> tuple[table_layout.FittedTable, list[float]]:
    """Return the layout and row heights of `table` in the largest font at which it fits `width` by `height`."""
    for size in _TABLE_FONT_SIZES:
        fitted = table_layout.fit_table(table, estimate_text_width, width, (size, size))
        widths = {column: width for block in fitted.column_blocks for column, width in block.items()}
        # Columns that overflow at the smallest size are narrowed, since a slide has no room to continue below.
        scale = width / sum(widths.values())
        widths = {column: column_width * scale for column, column_width in widths.items()}
        line_counts = table_layout.count_row_lines(table, widths, size)
        heights = [line_count * _LINE_SPACING * size + 0.7 * size for line_count in line_counts]
        if len(fitted.column_blocks) == 1 and sum(heights) <= height:
            break
    return replace(fitted, column_blocks=[widths]), heights


def _add_table(slide: Any, table: Table, bounds: _Bounds) -> None:
    table = table.to_print_layout()
    _add_run(
        _add_text_frame(slide, bounds._replace(height=_CAPTION_HEIGHT)).paragraphs[0], table.title, 14, is_bold=True
    )
    notes_height = _estimate_height(table.notes, _NOTE_FONT_SIZE, bounds.width) + 8
    fitted, heights = _fit_table(table, bounds.width, bounds.height - _CAPTION_HEIGHT - notes_height)
    bounds = bounds._replace(top=bounds.top + _CAPTION_HEIGHT, height=sum(heights))
    grid = _add_grid(slide, bounds, list(fitted.column_blocks[0].values()), heights)
    text_rows = [table.headings, *([format_cell(cell) for cell in row] for row in table.rows)]
    for row_index, (row, texts) in enumerate(zip(grid.rows, text_rows, strict=True), -1):
        for column, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            background = style.PANEL_COLOUR if row_index < 0 else style.get_cell_background(table, row_index, column)
            _style_cell(cell, background, table_layout.PADDING * fitted.font_size)
            cell.margin_left += Pt(fitted.indents[column])
            paragraph = cell.text_frame.paragraphs[0]
            paragraph.alignment = PP_ALIGN.RIGHT if fitted.numeric_flags[column] else PP_ALIGN.LEFT
            colour = style.TEXT_COLOUR if table.headings[column] else style.MUTED_COLOUR
            _add_run(paragraph, text or " ", fitted.font_size, colour, is_bold=row_index < 0)
    if table.notes:
        text_frame = _add_text_frame(slide, bounds._replace(top=bounds.top + bounds.height + 4, height=notes_height))
        for note, paragraph in zip(table.notes, _iter_paragraphs(text_frame), strict=False):
            _add_run(paragraph, note, _NOTE_FONT_SIZE, style.MUTED_COLOUR)


def _add_panel(slide: Any, panel: _Panel, bounds: _Bounds) -> None:
    if isinstance(panel, Table):
        _add_table(slide, panel, bounds)
    elif isinstance(panel, TextBlock):
        _add_findings(slide, panel, bounds)
    else:
        if panel.chart.is_square:
            # The title and the legend take more height than the y axis takes width.
            bounds = bounds._replace(
                width=min(bounds.width, bounds.height), height=min(bounds.height, bounds.width + 70)
            )
        add_chart(slide.shapes, panel, bounds.to_emu())


def _iter_panel_groups(section: Section) -> Iterator[Sequence[_Panel]]:
    """Yield the panels of each slide of `section`. A long table continues over slides of its own."""
    panels: list[_Panel] = []
    long_tables = []
    for block in section.blocks:
        if isinstance(block, ChartBlock):
            panels += block.items
        elif isinstance(block, Table) and len(block.rows) > _MAX_TABLE_ROWS:
            long_tables.append(block)
        elif isinstance(block, Table) or (isinstance(block, TextBlock) and block.items):
            panels.append(block)
    yield from batched(panels, _MAX_PANELS, strict=False)
    for table in long_tables:
        yield from ([part] for part in table_layout.split_rows(table, _MAX_TABLE_ROWS))


def _set_title(slide: Any, text: str) -> None:
    """Set the title placeholder's text, reducing the master's font size only if `text` needs it."""
    for size in _TITLE_FONT_SIZES:
        if _estimate_height([text], size, CONTENT_WIDTH, is_bold=True) <= slide_template.TITLE_HEIGHT - 6:
            break
    run = slide.shapes.title.text_frame.paragraphs[0].add_run()
    run.text = " ".join(sanitize_xml_text(text).splitlines())
    if size != slide_template.TITLE_FONT_SIZE:
        run.font.size = Pt(size)


def _add_footer(slide: Any, text: str, slide_number: int) -> None:
    bounds = _Bounds(MARGIN, _BODY_BOTTOM + 8, CONTENT_WIDTH - 60, 22)
    _add_run(_add_text_frame(slide, bounds).paragraphs[0], text, 10, style.MUTED_COLOUR)
    for placeholder in slide.slide_layout.placeholders:
        if placeholder.placeholder_format.type == PP_PLACEHOLDER.SLIDE_NUMBER:
            element = deepcopy(placeholder.element)
            element.xpath(".//p:cNvPr")[0].set("id", str(max(shape.shape_id for shape in slide.shapes) + 1))
            element.xpath(".//a:fld/a:t")[0].text = str(slide_number)
            slide.shapes.element.append(element)


def _add_section(presentation: Any, section: Section, footer: str) -> None:
    """Add the slides of `section`. The first sentence of its title is their title, and the rest goes below it."""
    title, *details = _SENTENCE_BREAK.split(section.title, maxsplit=1)
    key_metrics = [block for block in section.blocks if isinstance(block, KeyMetricsBlock) and block.items]
    for panels in list(_iter_panel_groups(section)) or [[]]:
        slide = presentation.slides.add_slide(presentation.slide_layouts.get_by_name(slide_template.CONTENT_LAYOUT))
        _set_title(slide, title)
        top: float = _BODY_TOP
        for detail in details:
            bounds = _Bounds(MARGIN, top - 12, CONTENT_WIDTH, _estimate_height(details, 14, CONTENT_WIDTH) + 8)
            _add_run(_add_text_frame(slide, bounds).paragraphs[0], detail, 14, style.MUTED_COLOUR)
            top += bounds.height
        if key_metrics:
            _add_key_metrics(slide, key_metrics.pop(), _Bounds(MARGIN, top, CONTENT_WIDTH, _TILE_HEIGHT))
            top += _TILE_HEIGHT + _GAP
        # Beside one chart, a table gets the larger share of the width.
        shares = [1.4 if isinstance(panel, Table) and len(panels) == 2 else 1.0 for panel in panels]
        left: float = MARGIN
        for panel, share in zip(panels, shares, strict=True):
            width = (CONTENT_WIDTH - _GAP * (len(panels) - 1)) * share / sum(shares)
            _add_panel(slide, panel, _Bounds(left, top, width, _BODY_BOTTOM - top))
            left += width + _GAP
        _add_footer(slide, footer, len(presentation.slides))


def _add_cover(presentation: Any, document: Document) -> None:
    slide = presentation.slides.add_slide(presentation.slide_layouts.get_by_name(slide_template.COVER_LAYOUT))
    _add_run(slide.shapes.title.text_frame.paragraphs[0], document.title, 40, style.ACCENT_COLOUR, is_bold=True)
    lines = [document.subtitle]
    if table := document.metadata_table:
        fields = zip(table.headings, table.rows[0], strict=True)
        lines += (_("{name}: {value}", name=name, value=value) for name, value in fields if value)
    for line, paragraph in zip(lines, _iter_paragraphs(slide.placeholders[1].text_frame), strict=False):
        paragraph.alignment = PP_ALIGN.LEFT
        _add_run(paragraph, line, 16, style.MUTED_COLOUR)


def render_document(document: Document, progress: Progress) -> bytes:
    """Return `document` as .pptx bytes: a cover, then each section under its title."""
    presentation = slide_template.create_blank_presentation()
    _add_cover(presentation, document)
    for index, section in enumerate(document.sections):
        progress.report(LazyString("Preparing the report"), index / len(document.sections))
        _add_section(presentation, section, document.subtitle)
    properties = presentation.core_properties
    properties.title, properties.language = sanitize_xml_text(document.title)[:_MAX_PROPERTY_LENGTH], document.language
    properties.last_modified_by, properties.comments = f"Scorelens {__version__}", ""
    properties.created = properties.modified = datetime.now(UTC)
    output = io.BytesIO()
    presentation.save(output)
    return output.getvalue()
