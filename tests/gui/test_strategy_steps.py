"""Rules, segment cutoffs and the decision matrix, driven as a user would."""

import pytest
from PySide6.QtCore import QModelIndex, QPoint, Qt

from gui.dialogs.filter import FilterDialog
from tests.driver import get_cell_texts
from tests.strategy_loans import assign_zones, make_applications


@pytest.fixture
def frame(app, tmp_path):
    frame = make_applications().dropna()
    frame.drop(columns="cases").to_csv(tmp_path / "loans.csv", index=False)
    app.drop_files(tmp_path / "loans.csv")
    app.window.session.loader.assign_roles(
        scores=("points", "bureau_score"), low_is_positive=("points", "bureau_score")
    )
    app.wait_until_idle()
    app.window.session.update_config(model="points")
    app.select_tab("Cutoff")
    app.enter_text(app.threshold_bar.field, "530")
    return frame


def toggle_rule(app, index):
    rule_list = app.view.controls.steps.rules.list
    rect = rule_list.visualItemRect(rule_list.item(index))
    app.click_at(rule_list.viewport(), QPoint(rect.left() + 10, rect.center().y()))


def fill_condition(app, column, operator, value):
    (dialog,) = (dialog for dialog in app.window.findChildren(FilterDialog) if dialog.isVisible())
    app.select_option(dialog.column, column)
    app.select_option(dialog.operator, operator)
    if dialog.value_list.isVisible():
        dialog.value_list.findItems(value, Qt.MatchFlag.MatchExactly)[0].setCheckState(Qt.CheckState.Checked)
    else:
        dialog.value_input.setText(value)
    app.click_button("Apply", dialog)


def get_rows(app, key):
    return get_cell_texts(app.find_table_card(key).grid)


def get_approved_count(app):
    return int(get_rows(app, "zones")[0][1].replace(",", ""))


def test_rules_are_switched_added_and_reordered(app, frame):
    steps = app.view.controls.steps
    toggle_rule(app, 0)
    toggle_rule(app, 1)
    app.click_button("+ Rule", steps)
    fill_condition(app, "age", "<", "21")
    app.click_button("+ Segment cutoff", steps)
    fill_condition(app, "channel", "is", "partner")
    app.enter_text(*steps.segment_cutoffs.fields.values(), "555")
    assert get_approved_count(app) == (assign_zones(frame, 530) == "approve").sum()
    app.enter_text(app.threshold_bar.field, "541")
    approved = assign_zones(frame, 541) == "approve"
    assert get_approved_count(app) == approved.sum()
    assert app.threshold_bar.effect_label.text().startswith(f"Approves {approved.mean():.1%}")
    assert app.find_plot("approvals").markers[0].x == pytest.approx(approved.mean())

    # A drop calls `moveRow`. The offscreen platform has no drag and drop.
    steps.rules.list.model().moveRow(QModelIndex(), 2, QModelIndex(), 0)
    app.wait_until_idle()
    assert get_rows(app, "waterfall")[1][:2] == ["age < 21", str((frame.age < 21).sum())]
    steps.rules.list.setCurrentRow(0)
    app.click_button("Move down", steps)
    assert [row[0] for row in get_rows(app, "rules")] == ["rule_inquiries", "age < 21", "rule_blacklist"]
    toggle_rule(app, 1)
    assert get_approved_count(app) == (assign_zones(frame.assign(age=30), 541) == "approve").sum()
    app.window.session.undo_history.undo()
    app.wait_until_idle()
    assert get_approved_count(app) == approved.sum()


def test_cutoff_typed_for_a_filter_applies_only_there(app, frame):
    assert not app.threshold_bar.filter_cutoff.isVisible()
    app.click_button("+ Filter")
    fill_condition(app, "channel", "is", "partner")
    app.enter_text(app.threshold_bar.filter_cutoff.field, "555")
    assert get_approved_count(app) == ((frame.channel == "partner") & (frame.points > 555)).sum()
    app.window.session.update_grouping(where=())
    app.wait_until_idle()
    assert get_approved_count(app) == (frame.points > 530 + 25 * (frame.channel == "partner")).sum()


def test_matrix_cell_cycles_through_the_zones(app, frame):
    controls = app.view.controls
    assert controls.cost_fp.isVisible()
    app.select_option(controls.steps.second_score, "bureau_score")
    assert (controls.cost_fp.isVisible(), controls.strategy.margin.isVisible()) == (False, True)
    matrix = app.evaluator.config.get_model_config("points").matrix
    is_in_cell = (frame.points <= matrix.row_edges[0]) & (frame.bureau_score <= matrix.column_edges[0])
    other_count = (~is_in_cell & (frame.points > 530)).sum()
    expected_counts = {"Reject": other_count, "Review": other_count, "Approve": other_count + is_in_cell.sum()}
    for zone, expected_count in expected_counts.items():
        app.click_cell(app.find_table_card("decision_matrix").grid, 0, 1)
        assert get_rows(app, "decision_matrix")[0][1].startswith(f"{zone} · {is_in_cell.sum()} ·")
        assert get_approved_count(app) == expected_count
    app.click_cell(app.find_table_card("decision_matrix").grid, 0, 1)
    assert not app.evaluator.config.get_strategy("points")
