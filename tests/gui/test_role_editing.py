"""Inferred roles can be inspected and undone, and missing ones can be entered."""

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel, QLineEdit
from sklearn.metrics import roc_auc_score

from gui.dialogs.outcomes import EXCLUDED, POSITIVE
from tests.command_line import get_demo_path
from tests.core.data.infer.tables import SCORED, columns_file, table
from tests.driver import get_cell_texts
from tests.gui.test_opening import click_model

Y, P = map(np.array, zip(*SCORED, strict=True))
POINTS = (800 - 400 * P).round()


def get_open_dialog(app):
    return next(candidate for candidate in app.window.findChildren(QDialog) if candidate.isVisible())


def get_listed_models(app):
    models = app.sidebar.models
    return [models.topLevelItem(index).text(0) for index in range(models.topLevelItemCount())]


def trigger_model_action(app, model, text):
    click_model(app, model, -10)
    app.trigger_action(text, app.sidebar.models.menu)
    app.sidebar.models.menu.close()


def click_indicator(app, button):
    app.click_at(button, QPoint(7, button.height() // 2))


def test_minimal_file_has_no_inference_summary(app):
    app.drop_files(get_demo_path("textbook"))
    assert not app.filter_bar.isVisible()


def test_inference_summary_shows_reasons_and_undo_actions(app, tmp_path):
    app.drop_files(columns_file(tmp_path, bad=Y, points=POINTS))
    assert app.get_summary()["AUC"] == f"{roc_auc_score(Y, -POINTS):.3f}"
    app.click_at(app.sidebar.reading.links["Low “points” is positive"], QPoint(8, 8))
    popup = app.sidebar.reading.popup
    assert any("no probability" in text.text() for text in popup.findChildren(QLabel))
    app.click_button("High is positive", popup)
    assert app.get_summary()["AUC"] == f"{roc_auc_score(Y, POINTS):.3f}"
    assert not app.sidebar.reading.isVisible()


def test_third_outcome_value_prompts_for_a_mapping(app, tmp_path):
    app.drop_files(columns_file(tmp_path, bad=[0, 2, 1, 0, 1], pd=[0.1, 0.9, 0.35, 0.4, 0.8]))
    assert [row[1] for row in get_cell_texts(get_open_dialog(app).grid)] == ["Truth ▾", "Score ▾"]
    button_group = get_open_dialog(app).outcomes.button_groups["2"]
    get_open_dialog(app).activateWindow()
    button_group.checkedButton().setFocus()
    app.wait_until_idle()
    app.press_key(button_group.checkedButton(), Qt.Key.Key_Right)
    assert button_group.checkedId() == EXCLUDED
    app.click_button("Evaluate", get_open_dialog(app))
    assert app.get_summary()["AUC"] == "0.750"
    app.sidebar.positive.activated.emit(app.sidebar.positive.findText("Outcomes…"))
    app.wait_until_idle()
    click_indicator(app, get_open_dialog(app).table.button_groups["2"].button(POSITIVE))
    app.click_button("Evaluate", get_open_dialog(app))
    assert (app.sidebar.positive.currentText(), app.get_summary()["AUC"]) == ("1, 2", "0.833")


def test_outcome_condition_with_an_excluded_range(app, tmp_path):
    app.drop_files(columns_file(tmp_path, target=[0, 12, 45, 0, 90], score=[700, 500, 640, 620, 560]))
    outcomes = get_open_dialog(app).outcomes
    click_indicator(app, outcomes.use_condition)
    QTest.keyClicks(outcomes.bound, "30")
    QTest.keyClicks(outcomes.excluded_input, ">0")
    app.click_button("Evaluate", get_open_dialog(app))
    assert (app.evaluator.dataset.classes, app.evaluator.dataset.rows_used) == (("> 30", "≤ 0"), 4)


def test_a_typed_confusion_matrix(app):
    app.click_button("Type a confusion matrix")
    assert not get_open_dialog(app).apply_button.isEnabled()
    # Altman and Bland (1994).
    for cell_index, count in {(0, 0): "231", (0, 1): "27", (1, 0): "32", (1, 1): "54"}.items():
        QTest.keyClicks(get_open_dialog(app).cells[cell_index], count)
    app.click_button("Evaluate", get_open_dialog(app))
    assert (app.get_summary()["Recall"], app.get_summary()["Specificity"]) == ("89.5%", "62.8%")
    assert [row[:2] for row in get_cell_texts(app.view.matrix.grid)[:2]] == [["231", "27"], ["32", "54"]]
    app.select_option(app.sidebar.positive, "negative")
    assert app.get_summary()["Recall"] == "62.8%"


def test_typed_classes_keep_their_order(app):
    app.click_button("Type a confusion matrix")
    app.press_key(get_open_dialog(app).class_count, Qt.Key.Key_Up)
    for index, name in enumerate(["Low", "Medium", "High"]):
        get_open_dialog(app).name_fields[index].selectAll()
        QTest.keyClicks(get_open_dialog(app).name_fields[index], name)
        QTest.keyClicks(get_open_dialog(app).cells[index, index], f"{index + 1}0")
    QTest.keyClicks(get_open_dialog(app).cells[2, 1], "4")
    app.click_button("Evaluate", get_open_dialog(app))
    assert list(app.view.matrix.grid.content.headings) == ["Low", "Medium", "High", "Total"]
    assert [row[:3] for row in get_cell_texts(app.view.matrix.grid)[:3]] == [
        ["10", "0", "0"],
        ["0", "20", "0"],
        ["0", "4", "30"],
    ]


def test_model_list_keeps_unchecked_models_in_order(app, tmp_path):
    app.drop_files(table(tmp_path, "bad:y,age:age,pd:p,xgb:p2"))
    click_model(app, "pd", 10)
    assert (get_listed_models(app), app.evaluator.models) == (["pd", "xgb"], ("xgb",))
    click_model(app, "pd", 10)
    app.sidebar.add_menu.aboutToShow.emit()
    app.trigger_action("age", app.sidebar.add_menu)
    assert get_listed_models(app) == list(app.evaluator.models) == ["pd", "xgb", "age"]


def test_a_renamed_model_keeps_its_threshold(app, tmp_path):
    app.drop_files(columns_file(tmp_path, bad=Y, points=POINTS))
    app.enter_text(app.threshold_bar.field, "612")
    trigger_model_action(app, "points", "Rename…")
    field = get_open_dialog(app).findChild(QLineEdit)
    field.selectAll()
    QTest.keyClicks(field, "Old card")
    app.press_key(field, Qt.Key.Key_Return)
    assert (get_listed_models(app), app.threshold_bar.rule_label.text().count("Old card ≤ 612")) == (["Old card"], 1)


def test_marking_a_score_as_not_a_probability_hides_calibration(app):
    app.drop_files(get_demo_path("textbook"))
    trigger_model_action(app, app.evaluator.model, "Not a probability")
    assert "Calibration" not in app.tab_titles


def test_stacked_models_can_be_unchecked_and_pooled(app, tmp_path):
    app.drop_files(columns_file(tmp_path, y=[*Y, *Y], prob=[*P, *P[::-1]], model=["lr"] * 200 + ["rf"] * 200))
    click_model(app, "lr", 10)
    assert (get_listed_models(app), app.evaluator.models) == (["lr", "rf"], ("rf",))
    app.click_button("Reasons")
    app.click_button("Pool the rows", app.sidebar.reading.popup)
    assert (get_listed_models(app), app.evaluator.dataset.rows_used) == (["prob"], 400)


def test_models_that_cannot_be_paired_can_be_split(app, tmp_path):
    app.drop_files(columns_file(tmp_path, y=[*Y, *Y[:90:-1]], prob=[*P, *P[:90:-1]], model=["lr"] * 200 + ["rf"] * 109))
    app.click_button("Split by it", get_open_dialog(app))
    assert (app.evaluator.config.slicing.segments, app.evaluator.dataset.rows_used) == (("model",), 309)


def test_applying_an_unedited_columns_dialog_changes_nothing(app):
    app.drop_files(get_demo_path("credit_counts"))
    before = [line.text for line in app.sidebar.reading.lines]
    app.click_button("Columns")
    assert "Count ▾" in [row[1] for row in get_cell_texts(get_open_dialog(app).grid)]
    app.click_button("Evaluate", get_open_dialog(app))
    assert [line.text for line in app.sidebar.reading.lines] == before != []


def test_filter_bar_gets_its_own_row_only_with_samples(app, tmp_path):
    def get_view_top():
        return app.window.workbench.current_view.mapTo(app.window, QPoint()).y()

    app.drop_files(get_demo_path("textbook"))
    initial_top = get_view_top()
    app.drop_files(columns_file(tmp_path, bad=Y, points=POINTS, channel=["app", "branch"] * 100))
    assert app.filter_bar.add_button.isVisible() and app.sidebar.reading.isVisible()
    assert get_view_top() == initial_top
    app.drop_files(get_demo_path("credit"))
    assert get_view_top() > initial_top + 20
