"""The empty Word document that a report is written into: the user's template or a default one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as DamagedStream

import docx
from docx.document import Document as WordDocument
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_LINE_SPACING, WD_TAB_ALIGNMENT, WD_TAB_LEADER
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.parts.numbering import NumberingPart
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.styles import BabelFish

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.export import style
from core.files.errors import translate_io_errors

TABLE_STYLE = "Scorelens Table"
_LATIN_FONT, _EAST_ASIAN_FONT = "Arial", "Microsoft YaHei"
_LANGUAGE_TAGS = {"en": "en-GB", "zh": "zh-CN"}
# The parts that define a document's formatting. Any other part is content, which must not leak into a report.
_FORMATTING_PARTS = ("styles", "numbering", "settings", "theme", "fontTable", "header", "footer")


@dataclass(frozen=True)
class _ParagraphStyle:
    font_size: float | None = None  # All sizes are in points. None inherits the body text size.
    space_before: float = 0
    space_after: float = 0
    colour: str | None = None
    is_heading: bool = False
    outline_level: int | None = None  # Zero-based.
    is_built_in: bool = True


BODY_FONT_SIZE = 9.5
# The minimum line height in font sizes. It exceeds that of the Latin and Chinese fonts, so page breaks are predictable.
LINE_SPACING = 1.35
STYLES = {
    "Title": _ParagraphStyle(20, space_after=3, is_heading=True),
    "Subtitle": _ParagraphStyle(9, space_after=8, colour=style.MUTED_COLOUR),
    "Heading 1": _ParagraphStyle(14, 14, 4, style.ACCENT_COLOUR, is_heading=True, outline_level=0),
    "Heading 2": _ParagraphStyle(10, 10, 3, is_heading=True, outline_level=1),
    "TOC Heading": _ParagraphStyle(14, 14, 4, style.ACCENT_COLOUR, is_heading=True),
    "toc 1": _ParagraphStyle(space_after=2),
    "List Bullet": _ParagraphStyle(space_after=2),
    "Table Text": _ParagraphStyle(8.5, 1.5, 1.5, is_built_in=False),
    "Table Heading": _ParagraphStyle(8.5, 2, 2, is_heading=True, is_built_in=False),
    "Table Note": _ParagraphStyle(8, 2, colour=style.MUTED_COLOUR, is_built_in=False),
    "Chart": _ParagraphStyle(space_before=4, is_built_in=False),
    "Page Numbers": _ParagraphStyle(8, colour=style.MUTED_COLOUR, is_built_in=False),
}


def create_element(tag: str, attributes: str = "", content: str = "") -> Any:
    """Return a WordprocessingML element, for features that python-docx has no API for."""
    return parse_xml(f"<w:{tag} {nsdecls('w')} {attributes}>{content}</w:{tag}>")


def get_text_area_height(word_document: WordDocument) -> Emu:
    """Return the page height within the margins, taking A4's where a template has none."""
    section = word_document.sections[-1]
    margins = (abs(Mm(20) if margin is None else margin) for margin in (section.top_margin, section.bottom_margin))
    return Emu((section.page_height or Mm(297)) - sum(margins))


def get_text_area_width(word_document: WordDocument) -> Emu:
    """Return the page width of the last section, less its margins and gutter."""
    section = word_document.sections[-1]
    margins = (section.left_margin or 0) + (section.right_margin or 0) + (section.gutter or 0)
    return Emu((section.page_width or Mm(210)) - margins)


def _remove_elements(root: Any, xpath: str) -> None:
    for node in root.xpath(xpath):
        node.getparent().remove(node)


def _clear_content(word_document: WordDocument) -> None:
    """Remove all content, keeping the last section's page setup and its own or inherited headers and footers."""
    section_properties = word_document.element.body.get_or_add_sectPr()
    references = word_document.element.xpath("//w:headerReference | //w:footerReference")
    active_references = {(reference.tag, reference.get(qn("w:type"))): reference for reference in references}
    _remove_elements(section_properties, "w:headerReference | w:footerReference | w:cols")
    for reference in active_references.values():
        section_properties.insert(0, reference)
    word_document.element.body.clear_content()
    used_ids = {reference.get(qn("r:id")) for reference in active_references.values()}
    for relationship_id, relation in list(word_document.part.rels.items()):
        part_type = relation.reltype.rpartition("/")[2]
        if part_type not in _FORMATTING_PARTS or (
            part_type in ("header", "footer") and relationship_id not in used_ids
        ):
            del word_document.part.rels[relationship_id]
    # Printer settings and a page background refer to parts that were just removed.
    for reference in word_document.element.xpath("//*[@r:id]"):
        if reference.get(qn("r:id")) not in word_document.part.rels:
            reference.getparent().remove(reference)
    for relationship_id, relation in list(word_document.part.package.rels.items()):
        if relation.reltype in (RELATIONSHIP_TYPE.THUMBNAIL, RELATIONSHIP_TYPE.CORE_PROPERTIES):
            del word_document.part.package.rels[relationship_id]
    _remove_elements(
        word_document.settings.element, "w:footnotePr | w:endnotePr | w:trackRevisions | w:documentProtection"
    )


def _set_min_line_height(paragraph_format: Any, font_size: float) -> None:
    paragraph_format.line_spacing = Pt(LINE_SPACING * font_size)
    paragraph_format.line_spacing_rule = WD_LINE_SPACING.AT_LEAST


def _create_default_document(language: str) -> WordDocument:
    word_document = docx.Document()
    _clear_content(word_document)
    for name in STYLES.keys() - {"List Bullet"}:
        if name in word_document.styles:
            word_document.styles[name].delete()
    word_document.styles["List Bullet"].paragraph_format.space_after = Pt(STYLES["List Bullet"].space_after)
    _remove_elements(word_document.styles["List Bullet"].element, "w:pPr/w:contextualSpacing")
    normal = word_document.styles["Normal"]
    normal.font.name, normal.font.size = _LATIN_FONT, Pt(BODY_FONT_SIZE)
    normal.element.rPr.rFonts.set(qn("w:eastAsia"), _EAST_ASIAN_FONT)
    normal.element.rPr.append(create_element("lang", f'w:val="{_LANGUAGE_TAGS[language]}" w:eastAsia="zh-CN"'))
    normal.paragraph_format.space_after = Pt(4)
    _set_min_line_height(normal.paragraph_format, BODY_FONT_SIZE)
    section = word_document.sections[0]
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = section.top_margin = Mm(18)
    section.bottom_margin, section.footer_distance = Mm(20), Mm(10)
    # Otherwise Word opens the file in compatibility mode.
    for setting in word_document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")
    return word_document


def _normalize_style_names(word_document: WordDocument) -> None:
    """Respell the styles that a report uses. Word ignores the case of a style name, but python-docx does not."""
    canonical_names = {name.casefold(): BabelFish.ui2internal(name) for name in STYLES}
    for name_element in word_document.styles.element.xpath("w:style/w:name"):
        name = name_element.get(qn("w:val"), "")
        name_element.set(qn("w:val"), canonical_names.get(name.casefold(), name))


def _load_template(path: Path) -> WordDocument:
    """Return the .docx at `path` without its content. Raise InputError if it cannot be read."""
    with translate_io_errors(path.name), path.open("rb") as stream:
        try:
            word_document = docx.Document(stream)
        except BadZipFile, DamagedStream, KeyError, ValueError, SyntaxError:
            text = LazyString(
                "“{file}” cannot be the template. Open it in Word and save it as a .docx.", file=path.name
            )
            raise InputError(text, "template") from None
    _clear_content(word_document)
    _normalize_style_names(word_document)
    return word_document


def _add_bullets(word_document: WordDocument, paragraph_style: Any) -> None:
    if not any(relation.reltype == RELATIONSHIP_TYPE.NUMBERING for relation in word_document.part.rels.values()):
        name = PackURI("/word/numbering.xml")
        part = NumberingPart(name, CONTENT_TYPE.WML_NUMBERING, create_element("numbering"), word_document.part.package)
        word_document.part.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
    numbering = word_document.part.numbering_part.element
    abstract_id = 1 + max(map(int, numbering.xpath("w:abstractNum/@w:abstractNumId")), default=0)
    level_xml = (
        '<w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/><w:lvlText w:val="•"/>'
        '<w:pPr><w:ind w:left="360" w:hanging="360"/></w:pPr></w:lvl>'
    )
    numbering.insert_element_before(
        create_element("abstractNum", f'w:abstractNumId="{abstract_id}"', level_xml), "w:num"
    )
    paragraph_style.element.pPr.get_or_add_numPr().get_or_add_numId().val = numbering.add_num(abstract_id).numId


def _add_style(word_document: WordDocument, name: str, style_spec: _ParagraphStyle) -> None:
    used_ids = set(word_document.styles.element.xpath("w:style/@w:styleId"))
    new_style: Any = word_document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, style_spec.is_built_in)
    while new_style.style_id in used_ids:
        new_style.style_id += "0"
    new_style.base_style, new_style.quick_style = word_document.styles.default(WD_STYLE_TYPE.PARAGRAPH), True
    new_style.font.bold = style_spec.is_heading
    if style_spec.font_size:
        new_style.font.size = Pt(style_spec.font_size)
    if style_spec.colour:
        new_style.font.color.rgb = RGBColor.from_string(style_spec.colour[1:])
    # A template's body text is often indented, justified and snapped to a grid, none of which suits these.
    new_style.element.get_or_add_pPr().append(create_element("snapToGrid", 'w:val="0"'))
    paragraph_format = new_style.paragraph_format
    new_style.element.pPr.insert(0, create_element("keepNext", f'w:val="{style_spec.is_heading:d}"'))
    paragraph_format.space_before, paragraph_format.space_after = (
        Pt(style_spec.space_before),
        Pt(style_spec.space_after),
    )
    _set_min_line_height(paragraph_format, style_spec.font_size or BODY_FONT_SIZE)
    paragraph_format.alignment = WD_ALIGN_PARAGRAPH.LEFT
    new_style.element.pPr.get_or_add_ind().set(qn("w:firstLineChars"), "0")
    if name == "List Bullet":
        paragraph_format.left_indent, paragraph_format.first_line_indent = Pt(18), Pt(-18)
        _add_bullets(word_document, new_style)
    else:
        paragraph_format.first_line_indent = Pt(0)
    if name in ("toc 1", "Page Numbers"):
        leader = WD_TAB_LEADER.DOTS if name == "toc 1" else WD_TAB_LEADER.SPACES
        paragraph_format.tab_stops.add_tab_stop(get_text_area_width(word_document), WD_TAB_ALIGNMENT.RIGHT, leader)
    if style_spec.outline_level is not None:
        new_style.element.pPr.append(create_element("outlineLvl", f'w:val="{style_spec.outline_level}"'))


def _add_table_style(word_document: WordDocument) -> None:
    border_attributes = f'w:val="single" w:sz="4" w:space="0" w:color="{style.BORDER_COLOUR[1:]}"'
    new_style: Any = word_document.styles.add_style(TABLE_STYLE, WD_STYLE_TYPE.TABLE)
    new_style.element.append(
        create_element(
            "tblPr", "", f"<w:tblBorders><w:bottom {border_attributes}/><w:insideH {border_attributes}/></w:tblBorders>"
        )
    )
    header_shading = f'<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="{style.PANEL_COLOUR[1:]}"/></w:tcPr>'
    new_style.element.append(create_element("tblStylePr", 'w:type="firstRow"', header_shading))


def create_blank_document(template: str, language: str) -> WordDocument:
    """Return an empty document with every style a report uses. Styles that `template` defines are kept."""
    word_document = _load_template(Path(template)) if template else _create_default_document(language)
    for name, style_spec in STYLES.items():
        if name not in word_document.styles:
            _add_style(word_document, name, style_spec)
    if TABLE_STYLE not in word_document.styles:
        _add_table_style(word_document)
    return word_document
