from itertools import pairwise

import pytest
from pypdf import PdfReader
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from gui.dialogs.figure import FigureDialog
from tests.command_line import get_demo_path


@pytest.fixture
def dialog(app):
    """The figure dialog for the four-row textbook sample, whose AUC is 0.75."""
    app.drop_files(get_demo_path("textbook"))
    app.trigger_action("Export a figure…", next(iter(app.view.charts.values())))
    return app.window.findChild(FigureDialog)


def get_preview_image(dialog):
    return dialog.preview.pixmap().toImage()


def enter_text_in_dialog(app, field, text):
    """Enter `text` in `field`, and check that Enter did not close the dialog."""
    app.enter_text(field, text)
    assert field.window().isVisible()


def test_every_option_changes_the_preview(app, dialog):
    previews = [get_preview_image(dialog)]
    assert previews[0].width() / previews[0].height() == pytest.approx(0.85, abs=0.01)
    app.select_option(dialog.preset, "Slide (16:9)")
    previews.append(get_preview_image(dialog))
    assert (dialog.title.text(), dialog.status.text()) == ("ROC", "1,920 × 1,080 pixels")
    for checkbox in (dialog.areas_checkbox, dialog.marker_checkbox, dialog.square_checkbox, dialog.greyscale_checkbox):
        app.click_at(checkbox, QPoint(8, checkbox.height() // 2))
        previews.append(get_preview_image(dialog))
    for field in (dialog.title, dialog.x_label, dialog.y_label, dialog.legend_fields["y_score"]):
        enter_text_in_dialog(app, field, "Mine")
        previews.append(get_preview_image(dialog))
    for key, value in (("width", "200"), ("height", "150"), ("text_size", "12")):
        enter_text_in_dialog(app, dialog.size_fields[key], value)
        previews.append(get_preview_image(dialog))
    assert all(before != after for before, after in pairwise(previews))
    assert previews[-1].allGray()


@pytest.mark.parametrize(("format_name", "suffix"), [("PNG", "png"), ("TIFF", "tif")])
def test_image_size_and_dpi_match_the_resolution(app, dialog, tmp_path, format_name, suffix):
    enter_text_in_dialog(app, dialog.size_fields["dpi"], "300")
    app.select_option(dialog.file_format, format_name)
    app.mock_save_dialog(path := tmp_path / f"roc.{suffix}")
    app.click_button("Save…", dialog)
    image = QImage(str(path))
    assert (image.width(), image.height()) == (1004, 1181)
    assert image.dotsPerMeterX() * 0.0254 == pytest.approx(300, abs=0.05)
    assert dialog.status.text() == f"Saved “roc.{suffix}”."


def test_a_pdf_is_one_page_of_that_size_with_its_text(app, dialog, tmp_path):
    app.mock_save_dialog(path := tmp_path / "roc.pdf")
    app.click_button("Save…", dialog)
    (page,) = PdfReader(path).pages
    assert [side / 72 * 25.4 for side in page.mediabox[2:]] == pytest.approx([85, 100], abs=0.2)
    assert "AUC 0.750" in " ".join(page.extract_text().split()) and not page.images


def test_the_figure_and_its_points_go_to_the_clipboard(app, dialog):
    app.click_button("Copy as picture", dialog)
    assert QApplication.clipboard().image().width() == 2008
    app.click_button("Copy the points", dialog)
    points = [line.split("\t")[1:3] for line in QApplication.clipboard().text().splitlines()[1:]]
    assert points == [["0", "0"], ["0", "0.5"], ["0.5", "0.5"], ["0.5", "1"], ["1", "1"]]


def test_unrenderable_figure_shows_an_error_and_writes_no_file(app, dialog, tmp_path):
    enter_text_in_dialog(app, dialog.size_fields["text_size"], "36")
    assert "no room" in dialog.preview.text()
    for key, value in (("width", "500"), ("height", "500")):
        enter_text_in_dialog(app, dialog.size_fields[key], value)
    app.mock_save_dialog(path := tmp_path / "huge.png")
    app.click_button("Save…", dialog)
    assert "100 million pixels" in dialog.status.text() and not path.exists()


def test_the_export_menu_offers_the_charts_of_the_tab_and_recalls_the_preset(app, dialog):
    app.select_option(dialog.preset, "Journal, two columns")
    app.press_key(dialog, Qt.Key.Key_Escape)
    app.select_tab("Cutoff")
    app.trigger_action("Figure…")
    (dialog,) = (candidate for candidate in app.window.findChildren(FigureDialog) if candidate.isVisible())
    app.select_option(dialog.chart, "Cumulative gains")
    assert (dialog.size_fields["width"].value(), dialog.x_label.text()) == (175, "Share of rows flagged")
    assert dialog.areas_checkbox.isHidden() and list(dialog.legend_fields) == ["y_score", "Chance"]


def test_the_slide_is_saved_and_copied(app, tmp_path):
    app.drop_files(get_demo_path("textbook"))
    app.mock_save_dialog(path := tmp_path / "slide.png")
    app.trigger_action("Save the summary as a slide…")
    app.trigger_action("Copy the summary as a slide")
    assert QImage(str(path)).size().toTuple() == QApplication.clipboard().image().size().toTuple() == (1920, 1080)
