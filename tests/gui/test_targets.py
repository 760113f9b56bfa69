"""Selecting, adding and removing targets in the window. All data is synthetic."""

import pytest
from sklearn import metrics

from gui.dialogs.columns import ColumnsDialog
from gui.dialogs.targets import AddTargetDialog
from tests.driver import get_cell_texts
from tests.target_tables import OUTCOMES, make_label_columns, make_label_sets, make_outcomes


@pytest.fixture
def open_table(app, tmp_path):
    def open_frame(frame):
        frame.to_csv(path := tmp_path / "data.csv", index=False)
        app.drop_files(path)
        return frame

    return open_frame


def get_table_rows(app, key):
    return get_cell_texts(app.find_table_card(key).grid)


def format_auc(frame, truth):
    matured = frame.dropna(subset=truth)
    return f"{metrics.roc_auc_score(matured[truth], matured.pd):.3f}"


def test_click_activates_target_for_all_tabs_and_can_be_undone(app, open_table):
    frame = open_table(make_outcomes()[["pd", *OUTCOMES]])
    assert [row[:2] for row in get_table_rows(app, "targets")] == [
        [name, str(frame[name].count())] for name in OUTCOMES
    ]
    app.click_cell(app.find_table_card("targets").grid, 2, 0)
    assert app.sidebar.target.currentText() == "mob6_dpd30"
    app.select_tab("Overview")
    assert app.get_summary()["AUC"] == format_auc(frame, "mob6_dpd30")
    app.trigger_action("Undo: Change the target")
    assert app.sidebar.target.currentText() == "fpd30"


def test_one_outcome_shows_no_target_control(app, open_table):
    open_table(make_outcomes()[["pd", "fpd30"]])
    assert "Targets" not in app.tab_titles
    assert not app.sidebar.target.isVisible()
    assert app.sidebar.task.findText("Multi-label") < 0
    assert not app.sidebar.target.can_add_target


def test_condition_is_added_and_removed(app, open_table):
    frame = open_table(make_outcomes()[["pd", "fpd30", "dpd"]].rename(columns={"fpd30": "bad"}))
    app.sidebar.add_menu.aboutToShow.emit()
    app.trigger_action("Add a target…", app.sidebar.add_menu)
    dialog = app.window.findChild(AddTargetDialog)
    app.select_option(dialog.truth, "dpd")
    dialog.table.use_condition.click()
    dialog.table.excluded_input.setText("1..30")
    app.click_button("Add", dialog)
    assert [row[:2] for row in get_table_rows(app, "targets")] == [
        ["bad", str(len(frame))],
        ["dpd", str(sum(~frame.dpd.between(1, 30)))],
    ]
    app.sidebar.target.activated.emit(app.sidebar.target.findText("Remove this target"))
    app.wait_until_idle()
    assert "Targets" not in app.tab_titles
    assert app.evaluator.dataset.positive_label == "> 30"


def test_labels_share_the_threshold_across_a_selection(app, open_table):
    frame = open_table(make_label_columns())
    app.enter_text(app.threshold_bar.field, "0.3")
    app.select_option(app.sidebar.target, "true_travel")
    expected = metrics.f1_score(frame.filter(like="true_"), frame.filter(like="prob_") >= 0.3, average="micro")
    assert (app.evaluator.model, app.evaluator.threshold) == ("prob_travel", 0.3)
    assert get_table_rows(app, "label_averages")[0][3] == f"{expected:.3f}"


def test_label_sets_become_classes(app, open_table):
    sets = open_table(make_label_sets().map(str))
    app.select_option(app.sidebar.target, "travel")
    assert app.evaluator.dataset.truth.sum() == sets.true_labels.str.contains("travel").sum()
    app.select_option(app.sidebar.task, app.sidebar.task.itemText(1))
    assert len(app.evaluator.dataset.classes) == len(set(sets.to_numpy().ravel()))


@pytest.mark.parametrize(
    "frame",
    [make_outcomes()[["pd", *OUTCOMES]], make_label_columns(), make_label_sets().map(str)],
    ids=["outcomes", "columns", "sets"],
)
def test_columns_dialog_keeps_the_targets(app, open_table, frame):
    open_table(frame)
    expected = get_table_rows(app, "targets")
    app.click_button("Columns…", app.sidebar)
    app.click_button("Evaluate", app.window.findChild(ColumnsDialog))
    assert get_table_rows(app, "targets") == expected
