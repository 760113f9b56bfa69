"""The Rows tab for a file that is too large to keep in memory."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from core.export.rows import file_rows

ROW_COUNT = 3000


def get_score_text(row):
    return f"0.{row * 7 % ROW_COUNT:04}"


@pytest.fixture
def path(app, tmp_path, monkeypatch):
    monkeypatch.setattr(file_rows, "MAX_CACHED_CELLS", 1)
    lines = [
        f"L{row},{'x,' * 30}note {ROW_COUNT - row:04},{row % 2},{get_score_text(row)}\n" for row in range(ROW_COUNT)
    ]
    header = ["loan_id", *(f"x{index}" for index in range(30)), "remark", "bad", "score"]
    (path := tmp_path / "wide.csv").write_text(",".join(header) + "\n" + "".join(lines))
    app.drop_files(path)
    app.session.update_display(page="rows")
    app.wait_until_idle()
    app.select_option(app.view.filter, "All rows")
    return path


def get_displayed_row(app, index):
    content = app.view.grid.content
    return {name: content.get_cell(index, column).text for column, name in enumerate(content.headings)}


def press_ctrl_key_in_grid(app, key):
    app.view.grid.setCurrentIndex(app.view.grid.model().index(0, 0))
    QTest.keyClick(app.view.grid, key, Qt.KeyboardModifier.ControlModifier)
    app.wait_until_idle()


def test_the_truth_and_the_score_are_in_view(app, path):
    grid = app.view.grid
    column = grid.content.headings.index("score")
    assert grid.content.headings[column - 2 : column + 2] == ["loan_id", "bad", "score", "x0"]
    assert grid.columnViewportPosition(column + 1) < grid.viewport().width()


def test_rows_are_read_as_they_come_into_view(app, path):
    assert len(app.view.listing.cells.row_indices) < ROW_COUNT / 5
    assert get_displayed_row(app, ROW_COUNT - 1)["loan_id"] == "…"
    press_ctrl_key_in_grid(app, Qt.Key.Key_End)
    for index in (ROW_COUNT - 10, ROW_COUNT - 1):
        cells = get_displayed_row(app, index)
        row = int(cells["Line"]) - 2
        assert (cells["loan_id"], cells["score"], cells["remark"]) == (
            f"L{row}",
            get_score_text(row),
            f"note {ROW_COUNT - row:04}",
        )


def test_sorting_includes_unloaded_rows(app, path):
    grid = app.view.grid
    grid.setCurrentIndex(grid.model().index(0, grid.content.headings.index("remark")))
    QTest.keyClick(grid, "s")
    app.wait_until_idle()
    assert [get_displayed_row(app, index)["loan_id"] for index in range(2)] == [
        f"L{ROW_COUNT - 1}",
        f"L{ROW_COUNT - 2}",
    ]


def test_unloaded_rows_are_exported_but_never_copied_as_blanks(app, path, tmp_path):
    QGuiApplication.clipboard().setText("before")
    press_ctrl_key_in_grid(app, Qt.Key.Key_C)
    assert QGuiApplication.clipboard().text() == "before"
    app.mock_save_dialog(target := tmp_path / "listed.csv")
    app.click_button(app.view.export_button.text())
    _header, *lines = target.read_text("utf-8-sig").replace('"', "").splitlines()
    assert sorted(line.split(",", 3)[3] for line in lines) == sorted(path.read_text().splitlines()[1:])


def test_a_file_that_has_changed_is_not_shown_beside_the_old_decisions(app, path):
    path.write_text(path.read_text().replace("L", "MM"))
    press_ctrl_key_in_grid(app, Qt.Key.Key_End)
    assert "changed" in str(app.window.notices.error)
    assert get_displayed_row(app, ROW_COUNT - 1)["loan_id"] == "…"
    assert app.view.retry_button.isVisible()
