"""The pages of a report in PDF and Word, and what the window adds to them."""

import docx
import pptx
from pypdf import PdfReader

from core.base.concurrency import Progress
from core.export.document.report import build_report
from core.settings.evaluation_config import Condition
from gui.dialogs.report import ReportDialog
from gui.painting.documents import render_file
from tests.core.export.document.test_committee import OPTIONS, build_broken_month_report, make_applications
from tests.core.views.helpers import analyze_frame


def test_monthly_body_is_at_most_four_pages_and_is_signed_on_the_first(tmp_path, qapp):
    broken_month = build_broken_month_report(tmp_path)
    (path := tmp_path / "month.pdf").write_bytes(render_file(broken_month, ".pdf", Progress()))
    texts = [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]
    assert all(word in texts[0] for word in ("Red", "Opinion", "Approved by"))
    assert "Table 1." not in texts[0]
    assert next(index for index, text in enumerate(texts) if text.startswith("Appendix A")) <= 4


def test_word_contents_have_page_numbers_before_any_field_is_updated(tmp_path, qapp):
    analysis = analyze_frame(tmp_path, make_applications(300, 0), f"{OPTIONS} --outline validation")
    document = build_report(analysis, Progress())
    (path := tmp_path / "report.docx").write_bytes(render_file(document, ".docx", Progress()))
    entries = [item.text.split("\t") for item in docx.Document(path).paragraphs if item.style.name == "toc 1"]
    assert [heading for heading, _page in entries] == [section.heading for section in document.sections]
    page_numbers = [int(page) for _heading, page in entries]
    assert page_numbers[:2] == [1, 3]
    assert page_numbers == sorted(set(page_numbers))


def test_card_reaches_the_report_and_slides_with_its_filter_until_it_is_unticked(app, tmp_path):
    frame = make_applications(400, 0)[["y", "p"]].assign(
        region=["north", "south"] * 200, shop=["a"] * 200 + ["b"] * 200
    )
    frame.to_csv(data_path := tmp_path / "data.csv", index=False)
    app.drop_files(data_path)
    app.session.update_grouping(where=(Condition("region", "=", ("north",)),))
    app.wait_until_idle()
    app.trigger_action("Add to the report", next(iter(app.view.charts.values())))
    app.trigger_action("Add to the report", app.view.matrix)
    app.session.update_grouping(where=())
    app.wait_until_idle()
    app.mock_save_dialog(tmp_path / "deck.pptx")
    app.trigger_action("Save as PowerPoint…")
    titles = [slide.shapes.title.text for slide in pptx.Presentation(tmp_path / "deck.pptx").slides]
    assert titles[-2:] == ["ROC · region = north", "Confusion matrix · region = north"]

    app.trigger_action("Report…")
    dialog = app.window.findChild(ReportDialog)
    app.trigger_action("ROC · region = north", dialog)
    app.trigger_action("shop", dialog)
    app.mock_save_dialog(tmp_path / "report.pdf")
    app.click_button("Save…", dialog)
    text = " ".join(" ".join(page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages).split())
    assert "Confusion matrix · region = north" in text
    assert "Segments by shop" in text
    assert "ROC · region = north" not in text
