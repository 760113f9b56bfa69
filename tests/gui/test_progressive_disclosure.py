"""Each screen shows only the controls and content that apply to its data."""

import subprocess
import sys

import pandas as pd
import pytest
from PySide6.QtWidgets import QDialog

from gui.dialogs.matrix_entry import MatrixDialog
from gui.widgets.basic import make_label
from scripts.environment import ROOT
from tests.command_line import get_demo_path


def test_four_rows_get_no_strategy_and_no_second_table_of_cutoffs(app):
    app.drop_files(get_demo_path("textbook"))
    app.select_tab("Cutoff", show_more=False)
    assert get_visible_titles(app) == ["Metrics by threshold", "Cumulative gains", "Cumulative lift"]
    assert not app.view.controls.strategy_checkbox.isVisible()
    assert app.view.more_button.text() == "More: KS, Bands" and not app.view.verdict.isVisible()


def get_visible_titles(app):
    return [card.title.text() for card in (*app.view.charts.values(), *app.view.tables.values()) if card.isVisible()]


def test_two_column_file_collapses_advanced_items(app, tmp_path):
    pd.read_csv(get_demo_path("credit"), nrows=500)[["bad", "pd"]].set_axis(["y", "p"], axis=1).to_csv(
        tmp_path / "a.csv", index=False
    )
    app.drop_files(tmp_path / "a.csv")
    app.select_tab("Cutoff", show_more=False)
    assert get_visible_titles(app) == ["Metrics by threshold", "Cumulative gains", "Cumulative lift"]
    assert not app.view.verdict.isVisible() and not app.view.controls.strategy_checkbox.isVisible()
    app.click_button("More: KS, Bands, Every cutoff")
    assert app.find_table_card("cutoffs").isVisible() and app.view.controls.edges.isVisible()
    app.select_tab("Calibration", show_more=False)
    assert get_visible_titles(app) == ["Reliability", "Scores by class", "Calibration"]
    app.click_button("More: Decision curve, Tests of calibration")
    assert len(get_visible_titles(app)) == 6 and app.find_plot("decision_curve").markers
    app.trigger_action("Strategy: zones, amounts and profit", app.threshold_bar)
    assert app.view.controls.strategy_checkbox.isVisible() and app.find_table_card("zones").isVisible()


@pytest.mark.usefixtures("inferred_vocabulary")
def test_lending_overview_fits_without_scrolling(app):
    app.open_sample("credit")
    label, grid = app.view.verdict.headline.label, app.view.summary.grid
    assert label.visibleRegion().boundingRect() == label.rect()
    assert grid.verticalScrollBar().maximum() == 0
    app.select_tab("Cutoff")
    assert app.view.controls.strategy_checkbox.isVisible()


def test_the_welcome_page_imports_no_chart_dialog_or_export():
    code = "import sys, gui.shell.main_window; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    deferred_modules = {
        "pyqtgraph",
        "gui.panels.cards",
        "gui.dialogs.columns",
        "core.export.document.report",
        "core.views.pages",
    }
    assert "gui.panels.welcome" in imported and deferred_modules.isdisjoint(imported.split())


def test_another_file_starts_at_the_top_of_a_tab(app):
    app.drop_files(get_demo_path("credit"))
    app.select_tab("Cutoff")
    scroll_bar = app.view.scroll_area.verticalScrollBar()
    scroll_bar.setValue(100)
    assert scroll_bar.value() == 100
    app.drop_files(get_demo_path("credit_counts"))
    app.select_tab("Cutoff")
    assert app.view.scroll_area.verticalScrollBar().value() == 0


def test_three_classes_are_not_called_positive_and_negative(app):
    app.trigger_action("Type a confusion matrix…")
    dialog = app.window.findChild(MatrixDialog)
    dialog.name_fields[1].setText("dog")
    dialog.class_count.setValue(3)
    assert [field.text() for field in dialog.name_fields[:3]] == ["class 1", "dog", "class 3"]
    dialog.reject()


def test_score_prompt_hides_the_outcome_mapping(app, tmp_path):
    frame = pd.DataFrame({"outcome": ["Good", "Poor"] * 20, "wfns": [1, 4, 2, 3, 3] * 8, "ndka": range(3, 123, 3)})
    frame.assign(ndka=frame.ndka % 17 + 0.5).to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    dialog = app.window.findChild(QDialog)
    assert dialog.message.text().startswith("Which columns hold the scores")
    assert not dialog.outcomes.isVisible()
    dialog.reject()


def test_a_chinese_list_of_long_names_wraps(app):
    sentence = "、".join(f"“a_rather_long_model_name_{number}”" for number in range(12))
    verdict = make_label(sentence, wrap=True)
    assert verdict.text() == sentence
    assert verdict.minimumSizeHint().width() < 400
