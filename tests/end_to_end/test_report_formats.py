"""Reports: consistent values across formats, pagination, the report dialog, and copied tables."""

import html
import re
from itertools import pairwise
from xml.etree import ElementTree

import docx
import openpyxl
import pytest
from pypdf import PdfReader
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from core.base.concurrency import Progress
from core.base.formatting import MetricValue
from core.export.document import report
from core.export.document.blocks import Document, Section, TextBlock
from core.views.table import Column, Table
from gui.dialogs.report import ReportDialog
from gui.painting.pagination import TEXT_HEIGHT, PagedDocument
from tests.command_line import get_demo_path
from tests.core.views.helpers import analyze_frame
from tests.core.views.synthetic import TEN_LOANS, UNWEIGHTED, auc, make_portfolio, make_shop_sales

LOANS = make_portfolio()
NUMBER_PATTERN = re.compile(r"[-+<]?[\d,]+(\.\d+)?%?")
CASES = {
    "scores": (UNWEIGHTED.to_input_frame(LOANS), UNWEIGHTED.build_options()),
    "labels": (
        LOANS[["region", "channel"]].assign(guess=LOANS.region.shift(fill_value="east")),
        "--truth region --predicted guess --group channel",
    ),
    "amounts": (make_shop_sales(), "--truth y --score a --group region"),
}


def remove_whitespace(text):
    return "".join(text.split())


def format_like_excel(cell):
    """Format `cell` with its own number format, so that a wrong format fails the comparison."""
    number_format, value = cell.number_format, cell.value
    if number_format == "General":
        return f"{value:g}"
    if number_format.startswith("[<0.001]"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    decimal_count = len(number_format.split(";")[0].rstrip("%").partition(".")[2])
    return format(
        value, f"z{',' if ',' in number_format else ''}.{decimal_count}{'%' if '%' in number_format else 'f'}"
    )


@pytest.mark.parametrize(("case", "language"), [("scores", "en"), ("labels", "zh"), ("amounts", "en")])
def test_every_numeric_row_in_word_is_in_every_other_format(cli, tmp_path, case, language):
    frame, options = CASES[case]
    frame.to_csv(data_path := tmp_path / "data.csv", index=False)
    output_options = [
        argument for suffix in ("docx", "pdf", "html", "xlsx") for argument in ("--out", tmp_path / f"r.{suffix}")
    ]
    cli.run_text(data_path, *options.split(), *output_options, "--outline", "validation", "--language", language)
    tables = docx.Document(tmp_path / "r.docx").tables
    rows = [[cell.text for cell in row.cells] for table in tables for row in table.rows[1:]]
    rows = [row for row in rows if any(map(NUMBER_PATTERN.fullmatch, row[1:]))]
    assert len(rows) > 25
    pdf_text = remove_whitespace(
        "".join(page_content.extract_text() for page_content in PdfReader(tmp_path / "r.pdf").pages)
    )
    page_content = remove_whitespace(html.unescape(re.sub(r"<[^>]+>", "", (tmp_path / "r.html").read_text("utf-8"))))
    sheets = openpyxl.load_workbook(tmp_path / "r.xlsx").worksheets[:-1]
    lines = ([cell for cell in row if cell.value is not None] for sheet in sheets for row in sheet)
    workbook_text = "\n".join(
        "".join(str(cell.value) if cell.data_type == "s" else format_like_excel(cell) for cell in line)
        for line in lines
    )
    workbook_text = re.sub(r"[\[\], +]", "", workbook_text)
    for row in rows:
        # A wide table may be split into parts, each of which repeats the first column.
        row_text = remove_whitespace("".join(row[1:]))
        assert row_text in pdf_text, row
        assert row_text in page_content, row
        # A workbook has the models' alert statuses in adjacent columns, followed by the alert limits.
        expected_in_workbook = remove_whitespace("".join(row[1:3])) if row[1].startswith(("○", "▲", "■")) else row_text
        assert re.sub(r"[\[\],+]", "", expected_in_workbook) in workbook_text, row
    if case == "scores":
        expected = [
            f"{auc(UNWEIGHTED.to_reference_frame(LOANS[LOANS['sample'] == name])):.3f}"
            for name in ("oot", "test", "train")
        ]
        assert ["a", "AUC", *expected] in rows
        json_metrics = {
            entry["group"]: entry["metrics"]
            for entry in cli.run_json(data_path, *options.split())["results"]
            if entry["model"] == "a"
        }
        assert [f"{json_metrics[name]['roc_auc']['value']:.3f}" for name in ("oot", "test", "train")] == expected


def test_pdf_table_of_contents_has_correct_page_numbers(cli, tmp_path):
    UNWEIGHTED.to_input_frame(LOANS).to_csv(data_path := tmp_path / "data.csv", index=False)
    cli.run_text(data_path, *UNWEIGHTED.build_options().split(), "--active-model", "a", "--out", tmp_path / "r.pdf")
    pages = [
        list(map(remove_whitespace, page.extract_text().splitlines())) for page in PdfReader(tmp_path / "r.pdf").pages
    ]
    for heading in ("1Summary", "5Stability", "AppendixB:Model“b”", "AppendixD:Auditrecord"):
        (page_number,) = (page_number for page_number, lines in enumerate(pages, 1) if heading in lines)
        assert any(f"{heading}{page_number}" in lines for lines in pages[:2])


@pytest.mark.parametrize("case", CASES)
def test_no_page_is_a_third_blank(qapp, tmp_path, case):
    frame, options = CASES[case]
    for outline in ("short", "validation", "monitoring"):
        pagination = PagedDocument(
            report.build_report(analyze_frame(tmp_path, frame, f"{options} --outline {outline}"), Progress())
        )
        # The first page and the body of a formal report end with a deliberate page break.
        for page, next_page in pairwise(pagination.pages):
            assert next_page[0].starts_page or sum(box.height for box in page) > 2 / 3 * TEXT_HEIGHT


def test_page_break_keeps_a_heading_with_its_table(qapp):
    table = Table(
        "t",
        "Title",
        [Column("name", "Name"), Column("value", "Value")],
        [[f"row {index}", MetricValue(0.5)] for index in range(30)],
    )
    heading_page_indices = set()
    for line_count in range(40, 62):
        sections = [Section("First", [TextBlock(["Text"] * line_count)]), Section("Second", [table])]
        pages = PagedDocument(Document("Report", "", "en", sections)).pages
        index = next(
            index for index, page in enumerate(pages) if any(strip.section_heading == "Second" for strip in page)
        )
        row_counts = [sum(strip.header is not None for strip in page) for page in pages]
        assert row_counts[index] >= 3
        assert min(filter(None, row_counts)) >= 3
        heading_page_indices.add(index)
    assert heading_page_indices == {0, 1}


def test_a_report_never_replaces_its_template(cli, tmp_path):
    docx.Document().save(template := tmp_path / "house.docx")
    original_bytes = template.read_bytes()
    assert "never overwritten" in cli.run_expecting_error(
        get_demo_path("textbook"), "--template", template, "--out", template
    )
    assert template.read_bytes() == original_bytes


def open_report_dialog(app):
    app.trigger_action("Report…")
    return next(dialog for dialog in app.window.findChildren(ReportDialog) if dialog.isVisible())


def get_preview_headings(dialog):
    return [
        strip.section_heading for page in dialog.preview.paged_document.pages for strip in page if strip.section_heading
    ]


def test_preview_tracks_the_dialog_and_word_uses_the_template(app, tmp_path):
    template = docx.Document()
    template.sections[0].header.paragraphs[0].text = "Example Bank"
    template.save(tmp_path / "house.docx")
    app.drop_files(get_demo_path("textbook"))
    dialog = open_report_dialog(app)
    assert (dialog.outline.currentText(), dialog.opinion.isVisible()) == ("Short evaluation", False)
    assert get_preview_headings(dialog)[:2] == ["Summary", "Overview"]
    app.select_option(dialog.outline, "Validation report")
    assert get_preview_headings(dialog)[1:3] == ["2\u2002Data", "3\u2002Performance"]
    previous_image = dialog.preview.images[0]
    QTest.keyClicks(dialog.text_inputs["model_version"], "3.1")
    QTest.keyClicks(dialog.opinion, "Fit for use.")
    app.wait_until_idle()
    assert dialog.preview.images[0] != previous_image
    app.press_key(dialog.sections["overview"], Qt.Key.Key_Space)
    assert "3\u2002Performance" not in get_preview_headings(dialog)
    app.press_key(dialog.preview, Qt.Key.Key_PageDown)
    app.press_key(dialog.preview, Qt.Key.Key_PageDown)
    assert min(dialog.preview.images) > 0
    app.select_option(dialog.file_format, "Word")
    app.mock_open_dialog(tmp_path / "house.docx")
    app.click_button("Choose…", dialog)
    app.mock_save_dialog(tmp_path / "r.docx")
    app.click_button("Save", dialog)
    document = docx.Document(tmp_path / "r.docx")
    assert document.sections[0].header.paragraphs[0].text == "Example Bank"
    assert "Fit for use." in [paragraph.text for paragraph in document.paragraphs]
    assert document.tables[0].cell(1, 1).text == "3.1"


def test_closing_the_dialog_keeps_what_was_typed_and_changes_nothing_else(app):
    app.drop_files(get_demo_path("credit"))
    original_config = app.session.analysis.config
    app.press_key(open_report_dialog(app), Qt.Key.Key_Escape)
    assert app.session.analysis.config == original_config
    QTest.keyClicks((dialog := open_report_dialog(app)).opinion, "Half a thought")
    app.press_key(dialog, Qt.Key.Key_Escape)
    options = app.session.analysis.config.report
    assert (options.opinion, options.outline, options.appendices) == ("Half a thought", None, None)


def test_copied_table_is_formatted_and_escaped(app, tmp_path):
    labels = {0: "1-30", 1: "=<b>x"}
    frame = TEN_LOANS.assign(actual=TEN_LOANS.y.map(labels), predicted=(TEN_LOANS.a >= 0.5).astype(int).map(labels))
    frame[["actual", "predicted"]].to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    app.press_key(app.view.matrix.grid, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    mime_data = QApplication.clipboard().mimeData()
    table = ElementTree.fromstring(re.search("<table.*</table>", mime_data.html())[0])
    header, *rows = ([(cell.text, cell.get("style")) for cell in row] for row in table.iter("tr"))
    assert {row[0][0]: [text for text, _style in row[1:]] for row in rows}.items() >= {
        "Total": ["5", "5", "10"]
    }.items()
    assert {text for text, style in header if "mso-number-format" in style} == {"1-30", "'=<b>x"}
    assert all("text-align:right" in style and "border-bottom" in style for _text, style in rows[0][1:])
    assert mime_data.text().splitlines()[-1] == "Total\t5\t5\t10"
