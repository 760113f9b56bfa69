"""A detected encoding is shown under "Read as", from where it can be changed."""

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QLabel

from gui.dialogs.columns import ColumnsDialog
from tests.core.loading import write_file


def test_a_detected_encoding_can_be_changed(app, tmp_path):
    app.drop_files(write_file(tmp_path, "y,score,région\n0,0.1,a\n1,0.8,a\n0,0.3,b\n1,0.6,b\n", encoding="cp1252"))
    app.click_at(app.sidebar.reading.links["Windows-1252 encoding"], QPoint(8, 8))
    decisions = app.sidebar.reading.popup
    assert any("“région”" in label.text() for label in decisions.findChildren(QLabel))
    app.click_button("Choose another…", decisions)
    dialog = app.window.findChild(ColumnsDialog)
    app.select_option(dialog.encoding, "cp1251")
    app.click_button("Evaluate", dialog)
    assert "rйgion" in app.window.session.analysis.load_result.columns.table.names
    assert "Windows-1252 encoding" not in app.sidebar.reading.links
