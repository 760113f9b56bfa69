"""Grades in the window."""

import pandas as pd
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from sklearn.metrics import roc_auc_score

from gui.dialogs.columns import ColumnsDialog
from tests.command_line import get_demo_path
from tests.core.views.calibration.test_grade_views import GRADE_WORDS, make_firms, make_panel
from tests.driver import get_cell_texts


def test_the_sample_shows_each_grade_and_a_click_filters_by_it(app):
    frame = pd.read_csv(get_demo_path("ratings"))
    app.open_sample("ratings")
    app.select_tab("Calibration")
    grid = app.find_table_card("grades").grid
    assert [row[0] for row in get_cell_texts(grid)] == ["AAA", "AA", "A", "BBB", "BB", "B", "CCC"]
    assert get_cell_texts(grid)[2][3] == str(frame.default[frame.grade == "A"].sum())
    app.select_tab("Stability")
    years = frame.pivot(index="firm_id", columns="date", values="grade").set_axis(["before", "after"], axis=1)
    retention_rate = (years.after[years.before == "AAA"] == "AAA").mean()
    assert get_cell_texts(app.find_table_card("migration").grid)[0][2] == f"{retention_rate:.1%}"
    app.select_tab("Calibration")
    app.click_cell(grid, 2, 0)
    assert app.evaluator.subset.row_count == (frame.grade == "A").sum()


def test_the_threshold_of_letter_grades_is_a_grade(app, tmp_path):
    make_firms()[["grade", "bad"]].to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    app.enter_text(app.threshold_bar.field, "bbb")
    assert (app.threshold_bar.field.text(), app.get_summary()["Flagged"]) == ("BBB", "25.0%")
    app.press_key(app.threshold_bar.slider, Qt.Key.Key_Right)
    assert app.threshold_bar.field.text() == "B"
    app.press_key(app.threshold_bar.slider, Qt.Key.Key_Left)
    assert app.threshold_bar.field.text() == "BBB"
    slider = app.threshold_bar.slider
    app.drag_mouse(slider, QPoint(slider.width() // 2, 10), QPoint(slider.width() // 4, 10))
    assert app.threshold_bar.rule_label.text().endswith("if grade = A … B")


def test_unknown_grade_order_prompts_the_user(app, tmp_path):
    frame = make_firms(GRADE_WORDS)
    frame[["grade", "bad"]].to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    dialog = app.window.findChild(ColumnsDialog)
    app.click_cell(dialog.grid, dialog.grid.column_names.index("grade"), 1)
    app.trigger_action("Score", dialog.grid)
    dialog.grid.menu.close()
    app.click_button("Evaluate", dialog)
    dialog = next(dialog for dialog in app.window.findChildren(ColumnsDialog) if dialog.isVisible())
    QTest.keyClicks(dialog.grade_orders.fields["grade"], "platinum, gold, silver, bronze")
    app.click_button("Evaluate", dialog)
    assert app.get_summary()["AUC"] == f"{roc_auc_score(frame.bad, frame.pd):.3f}"


def test_the_periods_of_the_migration_can_be_chosen(app, tmp_path):
    make_panel().to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    app.select_tab("Stability")
    app.select_option(app.view.controls.start_period, "2025-02")
    assert get_cell_texts(app.find_table_card("migration").grid) == [["C", "1", "100.0%", "", "", ""]]
