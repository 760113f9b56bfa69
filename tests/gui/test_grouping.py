"""Samples, filters, segments and periods, driven by clicks and keys."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QDialog
from sklearn.metrics import roc_auc_score

from gui.dialogs.filter import FilterDialog
from tests.command_line import get_demo_path
from tests.driver import get_cell_texts

LOANS = pd.read_csv(get_demo_path("credit"))
OOT = LOANS[LOANS["sample"] == "oot"]


def format_auc(rows):
    labeled = rows.dropna(subset="bad")
    return f"{roc_auc_score(labeled.bad, labeled.pd):.3f}"


def get_column_texts(card, heading):
    """Return the texts in the column `heading` of `card`, keyed by the first cell of each row."""
    column_index = list(card.grid.content.headings).index(heading)
    return {row[0]: row[column_index] for row in get_cell_texts(card.grid)}


def add_filter(app, column, operator=None, text=None, checked_values=()):
    app.click_button("+ Filter")
    dialog = next(dialog for dialog in app.window.findChildren(FilterDialog) if dialog.isVisible())
    app.select_option(dialog.column, column)
    if operator:
        app.select_option(dialog.operator, operator)
    for index in range(dialog.value_list.count()):
        if (list_item := dialog.value_list.item(index)).text() in checked_values:
            app.click_at(
                dialog.value_list.viewport(), QPoint(10, dialog.value_list.visualItemRect(list_item).center().y())
            )
    app.enter_text(dialog.value_input, text) if text else app.click_button("Apply", dialog)


def test_two_column_file_has_no_grouping_controls(app):
    app.open_sample("textbook")
    assert not app.filter_bar.add_button.isVisible()
    assert not {"Segments", "Stability"} & set(app.tab_titles)
    assert len(app.view.summary.grid.content.headings) == 3


def test_held_out_sample_is_selected_with_the_others_beside_it(app):
    app.open_sample("credit")
    app.click_button("All metrics")
    heading, first_row, *_rest = get_cell_texts(app.view.summary.grid)
    assert heading[1:] == ["pd", "95% interval", "points", "test", "train"]
    assert [first_row[1], *first_row[4:]] == [
        format_auc(LOANS[LOANS["sample"] == name]) for name in ("oot", "test", "train")
    ]
    threshold = app.evaluator.threshold
    app.select_option(app.filter_bar.sample, "All rows")
    assert (app.get_summary()["AUC"], app.evaluator.threshold) == (format_auc(LOANS), threshold)


def test_filter_chips_apply_to_every_tab_and_are_removed_individually(app):
    app.open_sample("credit")
    add_filter(app, "channel", checked_values=("app", "broker"))
    add_filter(app, "points", "<", "650")
    filtered = OOT[(OOT.channel != "branch") & (OOT.points < 650)]
    assert app.get_summary()["AUC"] == format_auc(filtered)
    app.select_tab("Rows")
    app.select_option(app.view.filter, "All rows")
    assert len(app.view.listing.row_indices) == len(filtered)
    app.select_tab("Overview")
    app.click_button("channel = app, broker")
    assert app.get_summary()["AUC"] == format_auc(OOT[OOT.points < 650])


def test_filter_matching_no_rows_is_rejected_and_changes_nothing(app):
    app.open_sample("credit")
    add_filter(app, "points", ">", "5000")
    assert "No row has points > 5000" in str(app.window.notices.error)
    assert app.get_summary()["AUC"] == format_auc(OOT)


def test_segments_sort_follow_the_slider_and_become_the_filter(app):
    app.open_sample("credit")
    app.select_tab("Segments")
    card = app.find_table_card("segments")
    assert get_column_texts(card, "AUC") == {name: format_auc(rows) for name, rows in OOT.groupby("channel")}
    app.enter_text(app.threshold_bar.field, "0.2")
    assert get_column_texts(card, "Flagged") == {
        name: f"{(rows.pd >= 0.2).mean():.1%}" for name, rows in OOT.groupby("channel")
    }
    app.trigger_action("Gini", app.view.controls)
    assert app.find_plot("by_segment").chart.title == "Gini by channel"
    app.click_heading(card.grid, "Rows")
    assert [row[0] for row in get_cell_texts(card.grid)] == list(OOT.channel.value_counts(ascending=True).index)
    app.click_cell(card.grid, 0, 0)
    app.select_tab("Overview")
    assert app.get_summary()["AUC"] == format_auc(OOT[OOT.channel == "broker"])


def test_two_columns_cross_and_a_cell_becomes_the_filter(app):
    app.open_sample("credit")
    app.select_tab("Segments")
    app.select_option(app.view.controls.second_column, "month")
    cell = OOT[(OOT.channel == "branch") & (OOT.month == "2025-10")]
    assert get_column_texts(app.find_table_card("crossed"), "2025-10")["branch"] == format_auc(cell)
    app.click_cell(app.find_table_card("crossed").grid, 1, 2)
    app.select_tab("Overview")
    assert app.get_summary()["AUC"] == format_auc(cell)


def test_one_click_switches_between_bins_and_codes(app):
    app.open_sample("credit")
    app.select_tab("Segments")
    app.select_option(app.view.controls.first_column, "points")
    assert len(get_cell_texts(app.find_table_card("segments").grid)) == 10
    app.click_button("Keep each value")
    assert len(get_cell_texts(app.find_table_card("segments").grid)) == OOT.points.nunique()


def test_too_many_segments_is_rejected_and_the_control_reverts(app):
    app.open_sample("credit")
    app.select_tab("Segments")
    combo_box = app.view.controls.first_column
    combo_box.setCurrentText("loan_id")
    combo_box.activated.emit(combo_box.currentIndex())
    app.wait_until_idle()
    assert ("at most 500" in str(app.window.notices.error), combo_box.currentText()) == (True, "channel")


def test_periods_change_length_and_reference(app):
    app.open_sample("credit")
    app.select_tab("Stability")
    assert get_column_texts(app.find_table_card("periods"), "AUC")["2025-03"] == format_auc(
        LOANS[LOANS.month == "2025-03"]
    )
    app.select_option(app.view.controls.period, "Quarter")
    app.select_option(app.view.controls.reference, "2025Q2")
    assert list(get_column_texts(app.find_table_card("periods"), "AUC")) == [
        "2025Q1",
        "2025Q2 (reference)",
        "2025Q3",
        "2025Q4",
    ]
    app.select_option(app.view.controls.trend, "Flagged")
    app.enter_text(app.threshold_bar.field, "0.2")
    shares = (LOANS.pd >= 0.2).groupby(pd.to_datetime(LOANS.month).dt.quarter).mean()
    np.testing.assert_allclose(app.find_plot("trend").chart_geometry.points[0].y, shares)


def test_unlabeled_month_shows_its_rows_and_label_free_metrics(app):
    app.open_sample("credit")
    app.select_tab("Stability")
    app.click_cell(app.find_table_card("periods").grid, 11, 0)
    december = LOANS[LOANS.month == "2025-12"]
    assert {"Overview", "Cutoff", "Calibration", "Compare"}.isdisjoint(app.tab_titles)
    assert get_column_texts(app.find_table_card("periods"), "Mean score") == {"2025-12": f"{december.pd.mean():.4f}"}
    for title in app.tab_titles[:-1]:
        app.select_tab(title)
        assert not any(
            "undefined" in row
            for card in app.view.tables.values()
            if card.isVisible()
            for row in get_cell_texts(card.grid)
        )
        assert all(len(card.plot.chart_geometry.points[0].x) for card in app.view.charts.values() if card.isVisible())
    app.select_tab("Rows")
    assert len(app.view.listing.row_indices) == len(december)


@pytest.mark.parametrize(
    ("name", "metric"), [("house_prices", "WAPE"), ("animals", "Accuracy"), ("screening", "Accuracy")]
)
def test_every_task_has_samples_segments_and_periods(app, tmp_path, name, metric):
    table = pd.read_csv(get_demo_path(name))
    indices = np.arange(len(table))
    table = table.assign(
        split=np.where(indices % 4, "train", "test"), month=[f"2025-0{1 + index % 3}" for index in indices]
    )
    table.assign(region=np.where(indices % 5, "east", "west")).to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    held_out = table[(indices % 4 == 0) & (indices % 5 == 0)]
    if metric == "WAPE":
        expected = (held_out.pred_boosted - held_out.actual_price).abs().sum() / held_out.actual_price.sum()
    else:
        expected = (held_out.actual == held_out.predicted).mean()
    app.select_tab("Segments")
    assert get_column_texts(app.find_table_card("segments"), metric)["west"] == f"{expected:.1%}"
    app.select_tab("Stability")
    assert len(get_column_texts(app.find_table_card("periods"), metric)) == 3


def test_truth_candidates_in_new_data_can_be_dismissed(app, cli, tmp_path):
    cli.run_text(get_demo_path("credit"), "--save-analysis", tmp_path / "a.scorelens")
    OOT[["pd", "points"]].assign(x1=OOT.index % 2, x2=OOT.index // 2 % 2).to_csv(tmp_path / "new.csv", index=False)
    app.mock_open_dialog(tmp_path / "a.scorelens", tmp_path / "new.csv")
    app.trigger_action("Apply a saved analysis to new data…")
    app.click_button("No outcomes yet", app.window.findChild(QDialog))
    assert (app.session.analysis.file_name, app.evaluator.has_outcomes) == ("new.csv", False)


@pytest.mark.parametrize("column", ["pred_boosted", "actual_price"])
def test_segment_column_keeps_its_model_or_truth_role_on_reload(app, column):
    app.open_sample("house_prices")
    app.select_tab("Segments")
    app.select_option(app.view.controls.first_column, column)
    before = app.evaluator.dataset
    app.trigger_action("Reload")
    assert app.evaluator.dataset is not before
    assert (app.sidebar.truth.currentText(), app.evaluator.models) == ("actual_price", ("pred_boosted", "pred_linear"))
