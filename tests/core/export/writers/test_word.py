"""The structure of a Word report, read back from the file."""

import io
import struct
import zipfile
import zlib
from dataclasses import replace

import docx
import pytest
from docx.enum.section import WD_SECTION
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import qn
from docx.shared import Mm, Pt

from core.base.concurrency import Progress
from core.base.formatting import MetricValue, NumberFormat
from core.base.messages import InputError
from core.export.document.blocks import ChartBlock, Document, MarkedChart, Section, TableOfContents, TextBlock
from core.export.writers import table_layout, word
from core.export.writers.word_template import create_element
from core.views.chart import UNIT_RANGE, Axis, Chart
from core.views.table import Column, Table, build_data_columns
from tests.core.views.helpers import build_evaluator, find_table
from tests.core.views.synthetic import make_portfolio

TEXT_NEEDING_ESCAPES = '<w:p>&"{x}\x07'
RATES = Table(
    "rates",
    "Rates",
    [Column("name", "Name"), Column("rate", "Rate")],
    [
        [TEXT_NEEDING_ESCAPES, MetricValue(1 / 3, NumberFormat.PERCENT, 0.25, 0.5)],
        *([f"row {n}", MetricValue(n / 100, NumberFormat.PERCENT)] for n in range(19)),
    ],
    ["A note."],
    frozenset({1}),
)
CHARTS = ChartBlock(
    [MarkedChart(Chart(key, key, Axis("x", UNIT_RANGE), Axis("y", UNIT_RANGE), ()), ()) for key in "abc"]
)
SUMMARY = Section("Summary", [TextBlock(["A finding.", TEXT_NEEDING_ESCAPES], "Findings"), TableOfContents()], "1")
REPORT = Document("Review", "Subtitle", "zh", [SUMMARY, Section("Appendix A: More", [CHARTS, RATES])])


def make_pixel_png(grey_level):
    """Return a PNG of one pixel with `grey_level`."""

    def make_chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head, pixels = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0), zlib.compress(bytes([0, grey_level]))
    return b"\x89PNG\r\n\x1a\n" + make_chunk(b"IHDR", head) + make_chunk(b"IDAT", pixels) + make_chunk(b"IEND", b"")


def render_docx(template="", document=REPORT):
    content = word.render_document(
        replace(document, template=str(template)), lambda p: make_pixel_png(ord(p.chart.key)), Progress()
    )
    return io.BytesIO(content)


def find_paragraphs(word_document, style_name):
    return [paragraph for paragraph in word_document.paragraphs if paragraph.style.name == style_name]


def list_paragraph_texts(word_document, style_name):
    return [paragraph.text for paragraph in find_paragraphs(word_document, style_name)]


def list_field_codes(part):
    return [code.split()[0] for code in part.element.xpath("//w:instrText/text()")]


def test_headings_lists_and_fonts_are_styles():
    word_document = docx.Document(render_docx())
    assert list_paragraph_texts(word_document, "Title") == ["Review"]
    assert list_paragraph_texts(word_document, "Heading 1") == ["1\u2002Summary", "Appendix A: More"]
    assert list_paragraph_texts(word_document, "Heading 2") == ["Findings", "Rates"]
    assert list_paragraph_texts(word_document, "List Bullet") == [
        "A finding.",
        TEXT_NEEDING_ESCAPES.replace("\x07", " "),
    ]
    assert word_document.styles["Heading 1"].element.xpath("w:pPr/w:outlineLvl/@w:val") == ["0"]
    assert word_document.styles["Heading 2"].paragraph_format.keep_with_next
    assert word_document.styles["Normal"].element.xpath("w:rPr/w:rFonts/@w:eastAsia") == ["Microsoft YaHei"]
    assert list_field_codes(word_document.sections[0].footer.part) == ["PAGE", "NUMPAGES"]


def test_table_repeats_its_header_and_avoids_orphan_rows():
    (table,) = docx.Document(render_docx()).tables
    assert [[cell.text for cell in row.cells] for row in table.rows[:3]] == [
        ["Name", "Rate", ""],
        [TEXT_NEEDING_ESCAPES.replace("\x07", " "), "33.3%", "[25.0%, 50.0%]"],
        ["row 0", "0.0%", ""],
    ]
    assert [index for index, row in enumerate(table.rows) if row._tr.xpath("w:trPr/w:tblHeader")] == [0]
    assert [index for index, row in enumerate(table.rows) if row._tr.xpath("w:tc/w:tcPr/w:shd")] == [2]
    keep_next_rows = [index for index, row in enumerate(table.rows) if row._tr.xpath(".//w:keepNext")]
    assert keep_next_rows == [1, 2, 18, 19, 20]


def test_table_of_contents_links_to_the_headings():
    word_document = docx.Document(render_docx())
    bookmarks = [
        paragraph._p.xpath("w:bookmarkStart/@w:name")[0] for paragraph in find_paragraphs(word_document, "Heading 1")
    ]
    assert word_document.element.xpath("//w:hyperlink/@w:anchor") == bookmarks
    assert list_field_codes(word_document.part) == ["TOC", "PAGEREF", "PAGEREF"]
    assert word_document.settings.element.xpath("w:updateFields/@w:val") == ["true"]


def test_charts_are_placed_two_per_line_in_order():
    word_document = docx.Document(render_docx())
    assert [line._p.xpath(".//wp:docPr/@descr") for line in find_paragraphs(word_document, "Chart")] == [
        ["a", "b"],
        ["c"],
    ]
    embedded = [word_document.part.related_parts[key].blob for key in word_document.element.xpath("//a:blip/@r:embed")]
    assert embedded == [make_pixel_png(ord(key)) for key in "abc"]


def test_a_table_too_wide_for_the_page_continues_below_with_its_first_column():
    wide = Table(
        "wide",
        "",
        [Column("name", "Name"), *build_data_columns("name", "abcdef")],
        [["x", *(MetricValue(0.5) for _name in "abcdef")]],
    )
    fitted = table_layout.fit_table(wide, lambda text, size, _bold: len(text) * size, 300, (12, 10))
    assert [list(part) for part in fitted.column_blocks] == [[0, 1, 2, 3], [0, 4, 5, 6]]
    assert [sum(part.values()) for part in fitted.column_blocks] == pytest.approx([300, 300])


def test_a_diagnostic_table_stays_one_table(tmp_path):
    frame = make_portfolio()[["y", "a", "b"]].rename(columns={"a": "neuron_specific_enolase"})
    table = find_table(
        build_evaluator(tmp_path, frame, "--truth y --score neuron_specific_enolase --score b"), "diagnostic"
    )
    (word_document,) = docx.Document(render_docx(document=Document("", "", "en", [Section("", [table])]))).tables
    assert [cell.text.count("\n") for cell in word_document.rows[1].cells] == [0, 1, 0, 1, 1, 1, 1, 1, 1]


@pytest.fixture
def company_template():
    """Last year's report, whose second section inherits the header of the first."""
    template = docx.Document()
    template.styles["Heading 1"].font.size = Pt(31)
    # As Word writes it in Chinese.
    template.styles["Heading 1"].style_id = "1"
    template.sections[0].header.paragraphs[0].text = "Example Bank"
    template.sections[0].footer.paragraphs[0].text = "Internal"
    template.add_paragraph("Last year's secret")
    template.add_picture(io.BytesIO(make_pixel_png(7)))
    template.add_comment(template.paragraphs[0].runs, "A secret remark")
    template.core_properties.subject = "A secret subject"
    template.add_section(WD_SECTION.NEW_PAGE).left_margin = Mm(60)
    return template


def test_template_supplies_styles_but_no_content(tmp_path, company_template):
    company_template.save(path := tmp_path / "house.docx")
    word_document = docx.Document(content := render_docx(path))
    (section,) = word_document.sections
    assert [paragraph.style.font.size for paragraph in find_paragraphs(word_document, "Heading 1")] == [Pt(31)] * 2
    assert section.header.paragraphs[0].text == "Example Bank"
    assert (section.footer.paragraphs[0].text, list_field_codes(section.footer.part)) == (
        "Internal",
        ["PAGE", "NUMPAGES"],
    )
    text_area_width = section.page_width - Mm(60) - section.right_margin
    assert 0.9 * text_area_width < 2 * word_document.inline_shapes[0].width <= text_area_width
    with zipfile.ZipFile(content) as package:
        parts = list(map(package.read, package.namelist()))
    assert make_pixel_png(7) not in parts
    assert not any(b"secret" in part for part in parts)


def test_a_template_that_numbers_its_headings_is_not_numbered_twice(tmp_path, company_template):
    company_template.styles["Heading 1"].element.pPr.get_or_add_numPr().get_or_add_numId().val = 5
    company_template.save(path := tmp_path / "house.docx")
    headings = find_paragraphs(docx.Document(render_docx(path)), "Heading 1")
    assert [(heading.text, heading._p.xpath("w:pPr//w:numId/@w:val")) for heading in headings] == [
        ("Summary", []),
        ("Appendix A: More", ["0"]),
    ]


def test_missing_styles_are_added_to_a_template(tmp_path):
    template = docx.Document()
    for word_style in list(template.styles):
        if word_style.name != "Normal":
            word_style.delete()
    template.part.rels.pop(next(key for key, rel in template.part.rels.items() if rel.reltype.endswith("numbering")))
    template.sections[0].footer.paragraphs[0]._p.append(create_element("fldSimple", r'w:instr=" PAGE \* MERGEFORMAT "'))
    template.save(path := tmp_path / "bare.docx")
    word_document = docx.Document(render_docx(path))
    assert len(find_paragraphs(word_document, "Heading 1")) == len(find_paragraphs(word_document, "List Bullet")) == 2
    assert word_document.part.numbering_part.element.xpath("//w:numFmt/@w:val") == ["bullet"]
    assert len(word_document.sections[0].footer.paragraphs) == 1


def test_a_templates_printer_settings_leave_no_dangling_id(tmp_path, company_template):
    part = Part(PackURI("/word/printerSettings/printerSettings1.bin"), "application/octet-stream", b"printer")
    reference = create_element("printerSettings")
    reference.set(qn("r:id"), company_template.part.relate_to(part, RELATIONSHIP_TYPE.PRINTER_SETTINGS))
    company_template.element.body.sectPr.append(reference)
    company_template.save(tmp_path / "house.docx")
    report = docx.Document(render_docx(tmp_path / "house.docx"))
    assert not report.element.xpath("//w:printerSettings")
    assert set(report.element.xpath("//@r:id")) <= report.part.rels.keys()


def test_styles_named_as_in_libreoffice_are_used_and_not_duplicated(tmp_path):
    template = docx.Document()
    template.styles["Heading 1"].font.size = Pt(31)
    template.styles["Heading 1"].element.name_val = "Heading 1"
    template.styles["Heading 2"].element.name_val = "Heading 2"
    template.styles["TOC Heading"].element.name_val = "Contents Heading"
    template.save(tmp_path / "house.docx")
    report = docx.Document(render_docx(tmp_path / "house.docx"))
    assert [paragraph.style.font.size for paragraph in find_paragraphs(report, "Heading 1")] == [Pt(31)] * 2
    assert len({style.name.casefold() for style in report.styles}) == len(report.styles)
    assert len({style.style_id for style in report.styles}) == len(report.styles)


def test_an_earlier_report_serves_as_a_template(tmp_path):
    (path := tmp_path / "earlier.docx").write_bytes(render_docx().read())
    word_document = docx.Document(render_docx(path, replace(REPORT, title="Next")))
    assert word_document.sections[0].footer.part.element.xpath("//w:fldSimple//w:t/text()") == ["Next"]
    assert len(word_document.tables) == 1


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(None, "not found"), (b"text", "save it as"), (b"PK\x05\x06" + bytes(18), "save it as")],
)
def test_invalid_template_is_rejected(tmp_path, content, expected_message):
    if content:
        (tmp_path / "house.docx").write_bytes(content)
    with pytest.raises(InputError) as caught:
        render_docx(tmp_path / "house.docx")
    assert expected_message in str(caught.value.text)
