"""Render the report as an editable Word document, with heading styles, tables and page number fields."""

import io
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from html import escape
from itertools import count
from typing import Any

from docx.oxml.ns import qn
from docx.oxml.shape import CT_Inline
from docx.shared import Emu

from core import __version__
from core.base.concurrency import Progress, map_in_parallel
from core.base.i18n import LazyString, _
from core.export import style
from core.export.document.blocks import (
    Block,
    ChartBlock,
    Document,
    FormTable,
    KeyMetricsBlock,
    MarkedChart,
    StatusBlock,
    TableOfContents,
    TextBlock,
)
from core.export.figures.svg_elements import sanitize_xml_text
from core.export.writers import table_layout
from core.export.writers.text_metrics import estimate_text_width
from core.export.writers.word_pages import CHART_WIDTH_FRACTION, FORM_ROW_HEIGHT, TABLE_FONT_SIZES, PageEstimator
from core.export.writers.word_template import (
    TABLE_STYLE,
    create_blank_document,
    create_element,
    get_text_area_height,
    get_text_area_width,
)
from core.views.table import Table, format_cell

_TWIPS_PER_POINT = 20
_MAX_TITLE_LENGTH = 70  # In the footer.
# The schema orders these after updateFields, and every document has some of them.
_SETTINGS_AFTER_UPDATE_FIELDS = (
    "hdrShapeDefaults",
    "compat",
    "docVars",
    "rsids",
    "mathPr",
    "themeFontLang",
    "clrSchemeMapping",
)


def _build_run_xml(text: str, properties: str = "") -> str:
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(sanitize_xml_text(text))}</w:t></w:r>'


def _build_field_delimiters(code: str, wrapper: str = "{}") -> tuple[str, str]:
    """Return the XML runs before and after the displayed result of field `code`."""
    begin, separate, end = (f'<w:fldChar w:fldCharType="{kind}"/>' for kind in ("begin", "separate", "end"))
    parts = begin, f'<w:instrText xml:space="preserve"> {code} </w:instrText>', separate, end
    *start_runs, end_run = (f"<w:r>{wrapper.format(part)}</w:r>" for part in parts)
    return "".join(start_runs), end_run


def _build_field_xml(code: str, result_text: str = "") -> str:
    start, end = _build_field_delimiters(code)
    return start + _build_run_xml(result_text) + end


def _build_shading_xml(colour: str | None) -> str:
    return f'<w:shd w:val="clear" w:color="auto" w:fill="{colour[1:]}"/>' if colour else ""


def _build_colour_xml(colour: str) -> str:
    return f'<w:color w:val="{colour[1:]}"/>'


def _build_font_size_xml(points: float) -> str:
    return f'<w:sz w:val="{2 * points:.0f}"/>'


_WORD_ONLY_WRAPPER = (
    '<mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:w15="http://schemas.microsoft.com/office/word/2012/wordml">'
    '<mc:Choice Requires="w15">{}</mc:Choice><mc:Fallback/></mc:AlternateContent>'
)
_TAB, _LINE_BREAK = "<w:r><w:tab/></w:r>", "<w:r><w:br/></w:r>"
_KEEP_NEXT, _PAGE_BREAK_BEFORE = "<w:keepNext/>", "<w:pageBreakBefore/>"
_NO_NUMBERING = '<w:numPr><w:numId w:val="0"/></w:numPr>'
_MUTED_COLOUR_XML = _build_colour_xml(style.MUTED_COLOUR)


class _WordWriter:
    def __init__(self, document: Document, render_png: Callable[[MarkedChart], bytes], progress: Progress) -> None:
        self._document, self._render_png, self._progress = document, render_png, progress
        self._word_document = create_blank_document(document.template, document.language)
        self._text_width = get_text_area_width(self._word_document)
        # A localised Word gives its styles different ids, but keeps their names.
        self._style_ids = {
            word_style.name: escape(word_style.style_id or "") for word_style in self._word_document.styles
        }
        self._picture_ids = count(100_000)
        # A template may number its headings automatically.
        self._has_numbered_headings = bool(self._word_document.styles["Heading 1"].element.xpath("w:pPr/w:numPr"))

    def _build_paragraph_xml(self, style_name: str | None, content: str, properties: str = "") -> str:
        """Return the inner XML of a paragraph. A `style_name` of None is the body text style."""
        style_xml = f'<w:pStyle w:val="{self._style_ids[style_name]}"/>' if style_name else ""
        return f"<w:pPr>{style_xml}{properties}</w:pPr>{content}"

    def _append_element(self, tag: str, content: str) -> Any:
        new_element = create_element(tag, "", content)
        self._word_document.element.body.sectPr.addprevious(new_element)
        return new_element

    def _add_paragraph(self, style_name: str | None, text: str, properties: str = "") -> None:
        self._append_element("p", self._build_paragraph_xml(style_name, _build_run_xml(text), properties))

    def _add_subheading(self, text: str) -> None:
        if text:
            self._add_paragraph("Heading 2", text, _KEEP_NEXT)

    def _build_cell_xml(
        self, width: float, paragraphs: Sequence[str], background: str | None, vertical_alignment: str = "center"
    ) -> str:
        properties = f'<w:tcW w:w="{width * _TWIPS_PER_POINT:.0f}" w:type="dxa"/>'
        properties += f'{_build_shading_xml(background)}<w:vAlign w:val="{vertical_alignment}"/>'
        content = "".join(f"<w:p>{paragraph_xml}</w:p>" for paragraph_xml in paragraphs)
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content}</w:tc>"

    def _append_table_element(self, widths: Sequence[float], rows: Sequence[str], font_size: float, title: str) -> None:
        margin = f'w:w="{table_layout.PADDING * font_size * _TWIPS_PER_POINT:.0f}" w:type="dxa"'
        properties = (
            f'<w:tblStyle w:val="{self._style_ids[TABLE_STYLE]}"/>'
            f'<w:tblW w:w="{sum(widths) * _TWIPS_PER_POINT:.0f}" w:type="dxa"/>'
            f'<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left {margin}/><w:right {margin}/></w:tblCellMar>'
            f'<w:tblLook w:val="0620" w:firstRow="1"/><w:tblCaption w:val="{escape(sanitize_xml_text(title))}"/>'
        )
        columns = "".join(f'<w:gridCol w:w="{width * _TWIPS_PER_POINT:.0f}"/>' for width in widths)
        self._append_element("tbl", f"<w:tblPr>{properties}</w:tblPr><w:tblGrid>{columns}</w:tblGrid>{''.join(rows)}")

    def _build_row_xml(
        self,
        table: Table,
        column_widths: table_layout.ColumnWidths,
        row_index: int | None,
        fitted: table_layout.FittedTable,
    ) -> str:
        """Return the XML of row `row_index` or, if it is None, of the header that repeats on each page."""
        if row_index is None:
            style_name, texts, keep_next_xml, properties = "Table Heading", table.headings, "", "<w:tblHeader/>"
        else:
            style_name, texts, properties = "Table Text", list(map(format_cell, table.rows[row_index])), ""
            keep_next_xml = _KEEP_NEXT if table_layout.should_keep_with_next(table, row_index) else ""
            if isinstance(table, FormTable):
                properties = f'<w:trHeight w:val="{FORM_ROW_HEIGHT * _TWIPS_PER_POINT}"/>'
        cells = []
        for column, width in column_widths.items():
            run_properties = "" if table.headings[column] else _MUTED_COLOUR_XML
            if fitted.font_size != TABLE_FONT_SIZES[0]:
                run_properties += _build_font_size_xml(fitted.font_size)
            alignment = '<w:jc w:val="right"/>' if fitted.numeric_flags[column] else ""
            if indent := fitted.indents[column]:
                alignment = f'<w:ind w:left="{indent * _TWIPS_PER_POINT:.0f}"/>'
            lines = _LINE_BREAK.join(_build_run_xml(line, run_properties) for line in texts[column].split("\n"))
            paragraph = self._build_paragraph_xml(style_name, lines, keep_next_xml + alignment)
            cells.append(
                self._build_cell_xml(
                    width,
                    [paragraph],
                    None if row_index is None else style.get_cell_background(table, row_index, column),
                )
            )
        return f"<w:tr><w:trPr><w:cantSplit/>{properties}</w:trPr>{''.join(cells)}</w:tr>"

    def _add_table(self, table: Table) -> None:
        table = table.to_print_layout()
        fitted = table_layout.fit_table(table, estimate_text_width, self._text_width.pt, TABLE_FONT_SIZES)
        self._add_subheading(table.title)
        for number, column_widths in enumerate(fitted.column_blocks):
            if number:
                # Word would merge two adjacent tables.
                self._add_paragraph("Table Note", "")
            rows = [
                self._build_row_xml(table, column_widths, index, fitted) for index in (None, *range(len(table.rows)))
            ]
            self._append_table_element(list(column_widths.values()), rows, fitted.font_size, table.title)
        for number, note in enumerate(table.notes, 1):
            self._add_paragraph("Table Note", note, _KEEP_NEXT if number < len(table.notes) else "")

    def _add_key_metrics(self, block: KeyMetricsBlock) -> None:
        if not block.items:
            return
        width, cells = self._text_width.pt / len(block.items), []
        for name, metric_value in block.items:
            runs = (
                _build_run_xml(name, _MUTED_COLOUR_XML),
                _build_run_xml(metric_value.text, f"<w:b/>{_build_font_size_xml(14)}"),
                _build_run_xml(metric_value.interval_text or "\xa0", _MUTED_COLOUR_XML + _build_font_size_xml(8)),
            )
            cells.append(
                self._build_cell_xml(
                    width, [self._build_paragraph_xml("Table Text", run) for run in runs], style.PANEL_COLOUR, "bottom"
                )
            )
        self._add_subheading(block.model)
        row = f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{''.join(cells)}</w:tr>"
        self._append_table_element([width] * len(cells), [row], TABLE_FONT_SIZES[0], block.model)
        self._add_paragraph("Table Note", "")

    def _add_status(self, block: StatusBlock) -> None:
        colour, background = style.get_status_colours(block.level)
        label = _build_run_xml(f"{block.label}\u2003", f"<w:b/>{_build_colour_xml(colour)}{_build_font_size_xml(16)}")
        content = label + _build_run_xml(block.text, _build_font_size_xml(11))
        paragraph = self._build_paragraph_xml("Table Text", content, '<w:spacing w:before="120" w:after="120"/>')
        row = f"<w:tr>{self._build_cell_xml(self._text_width.pt, [paragraph], background)}</w:tr>"
        self._append_table_element([self._text_width.pt], [row], 14, block.label)

    def _add_text(self, block: TextBlock) -> None:
        """Add the paragraphs of `block`. An alarm is bold, and has the symbol of its level instead of a bullet."""
        self._add_subheading(block.title)
        for item in block.items:
            if level := block.alarm_levels.get(item):
                bullet, colour = style.get_bullet(level)
                content = _build_run_xml(bullet, _build_colour_xml(colour)) + _TAB + _build_run_xml(item, "<w:b/>")
                properties = f'{_NO_NUMBERING}<w:ind w:left="360" w:hanging="360"/>'
                self._append_element("p", self._build_paragraph_xml("List Bullet", content, properties))
            else:
                self._add_paragraph("List Bullet" if block.bulleted else None, item)

    def _add_charts(self, block: ChartBlock) -> None:
        """Add the charts of `block` as PNG images, two per paragraph."""
        self._add_subheading(block.title)
        for index, (marked_chart, png_bytes) in enumerate(
            zip(block.items, map_in_parallel(self._render_png, block.items), strict=True)
        ):
            self._progress.report(LazyString("Preparing the report"))
            if index % 2 == 0:
                paragraph = self._append_element("p", self._build_paragraph_xml("Chart", ""))
            relationship_id, image = self._word_document.part.get_or_add_image(io.BytesIO(png_bytes))
            size = image.scaled_dimensions(Emu(int(CHART_WIDTH_FRACTION * self._text_width)))
            # python-docx's add_picture would search the whole document for a free id, and miss those of a header.
            inline = CT_Inline.new_pic_inline(next(self._picture_ids), relationship_id, image.filename, *size)
            inline.attrib.update(dict.fromkeys(("distT", "distB", "distL", "distR"), "0"))
            inline.docPr.set("descr", sanitize_xml_text(marked_chart.chart.title))
            paragraph.add_r().add_drawing(inline)

    def _add_table_of_contents(self) -> None:
        """Add the table of contents, with estimated page numbers that Word updates once editing is enabled."""
        self._add_paragraph("TOC Heading", _("Contents"), _PAGE_BREAK_BEFORE)
        estimator = PageEstimator(self._document, self._text_width.pt, get_text_area_height(self._word_document).pt)
        page_numbers = estimator.estimate_page_numbers()
        sections = self._document.sections
        # LibreOffice updates page references automatically, but only outside the TOC field that Word uses.
        start, end = _build_field_delimiters(r'TOC \o "1-1" \h \z', _WORD_ONLY_WRAPPER)
        for index, section in enumerate(sections):
            page_field = _build_field_xml(rf"PAGEREF _Toc{index + 1:09} \h", str(page_numbers[section.heading]))
            entry = _build_run_xml(section.heading) + _TAB + page_field
            content = f'<w:hyperlink w:anchor="_Toc{index + 1:09}">{entry}</w:hyperlink>'
            if index == 0:
                content = start + content
            if index == len(sections) - 1:
                self._append_element("p", self._build_paragraph_xml("toc 1", content + end))
            else:
                self._append_element("p", self._build_paragraph_xml("toc 1", content, _KEEP_NEXT))
        settings = self._word_document.settings.element
        if settings.find(qn("w:updateFields")) is None:
            following_tags = (
                f"m:{name}" if name == "mathPr" else f"w:{name}" for name in _SETTINGS_AFTER_UPDATE_FIELDS
            )
            settings.insert_element_before(create_element("updateFields", 'w:val="true"'), *following_tags)

    def _add_block(self, block: Block) -> None:
        if isinstance(block, ChartBlock):
            self._add_charts(block)
        elif isinstance(block, KeyMetricsBlock):
            self._add_key_metrics(block)
        elif isinstance(block, TableOfContents):
            self._add_table_of_contents()
        elif isinstance(block, TextBlock):
            self._add_text(block)
        elif isinstance(block, StatusBlock):
            self._add_status(block)
        else:
            self._add_table(block)

    def _add_page_numbers(self, title: str) -> None:
        """Add page numbers to the footer, unless the template's header or footer already has them."""
        section = self._word_document.sections[-1]
        parts = [part for part in (section.header, section.footer) if not part.is_linked_to_previous]
        field_codes = (code for part in parts for code in part.part.element.xpath("//w:instrText/text() | //@w:instr"))
        # The template may be an earlier report, whose footer shows its own title.
        for part in parts:
            for text_node in part.part.element.xpath("//w:fldSimple[@w:instr='TITLE']//w:t"):
                text_node.text = title
        if any("PAGE" in code.upper().split() for code in field_codes):
            return
        footers = [section.footer]
        if self._word_document.settings.odd_and_even_pages_header_footer:
            footers.append(section.even_page_footer)
        for footer in footers:
            if footer.is_linked_to_previous:
                # A new footer comes with an empty paragraph.
                footer.part.element.remove(footer.paragraphs[0]._p)
            # With a template, its footer text is kept and no title is added.
            label = (
                "" if self._document.template else f'<w:fldSimple w:instr="TITLE">{_build_run_xml(title)}</w:fldSimple>'
            )
            footer_xml = (
                label + _TAB + _build_field_xml("PAGE", "1") + _build_run_xml(" / ") + _build_field_xml("NUMPAGES", "1")
            )
            footer.part.element.append(create_element("p", "", self._build_paragraph_xml("Page Numbers", footer_xml)))

    def write(self) -> bytes:
        """Write the whole document, and return the bytes of the .docx file."""
        document = self._document
        self._add_paragraph("Title", document.title)
        self._add_paragraph("Subtitle", document.subtitle)
        if document.metadata_table:
            self._add_table(document.metadata_table)
        has_contents = any(TableOfContents() in section.blocks for section in document.sections)
        for index, section in enumerate(document.sections, 1):
            self._progress.report(LazyString("Preparing the report"), index / len(document.sections))
            heading, properties = section.heading, _KEEP_NEXT
            # With a page for each section, a small error in a section's estimated length changes no page number.
            if section.starts_page or (has_contents and index > 1):
                properties += _PAGE_BREAK_BEFORE
            if self._has_numbered_headings and section.number:
                heading = section.title
            elif self._has_numbered_headings and document.sections[0].number:
                # An appendix has a letter instead.
                properties += _NO_NUMBERING
            bookmark_start = f'<w:bookmarkStart w:id="{index}" w:name="_Toc{index:09}"/>'
            content = f'{bookmark_start}{_build_run_xml(heading)}<w:bookmarkEnd w:id="{index}"/>'
            self._append_element("p", self._build_paragraph_xml("Heading 1", content, properties))
            for block in section.blocks:
                self._add_block(block)
        core_properties = self._word_document.core_properties
        core_properties.title, core_properties.language = (
            sanitize_xml_text(document.title)[:_MAX_TITLE_LENGTH],
            document.language,
        )
        self._add_page_numbers(core_properties.title)
        core_properties.last_modified_by, core_properties.created = f"Scorelens {__version__}", datetime.now(UTC)
        output = io.BytesIO()
        self._word_document.save(output)
        return output.getvalue()


def render_document(document: Document, render_png: Callable[[MarkedChart], bytes], progress: Progress) -> bytes:
    """Return `document` as .docx bytes. `render_png` rasterises one chart, which requires Qt."""
    return _WordWriter(document, render_png, progress).write()
