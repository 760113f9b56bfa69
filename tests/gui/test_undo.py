"""Undo and redo of settings, through the Edit menu and its keys."""

import gc
import weakref

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from core.settings.analysis_config import ReportOptions
from gui.state import undo
from tests.gui.consistency import check_against_fresh_evaluation

CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def credit(app, qtbot):
    app.open_sample("credit")
    app.window.activateWindow()
    qtbot.waitUntil(app.window.isActiveWindow)
    return app


def press_undo(app):
    app.press_key(app.window.focusWidget(), Qt.Key.Key_Z, CONTROL)


def reverse_model(app):
    models = app.sidebar.models
    models.setCurrentItem(models.topLevelItem(0))
    app.press_key(models, Qt.Key.Key_R)


def test_undo_of_a_reversal_restores_the_figures_and_the_typed_threshold(credit):
    menus = credit.window.menus
    assert not menus.undo_action.isEnabled()
    credit.enter_text(credit.threshold_bar.field, "0.3")
    config, summary = credit.session.analysis.config, credit.get_summary()
    reverse_model(credit)
    reversed_summary = credit.get_summary()
    assert reversed_summary != summary
    assert menus.undo_action.text() == "Undo: Reverse a model"
    press_undo(credit)
    assert (credit.session.analysis.config, credit.get_summary()) == (config, summary)
    assert (menus.undo_action.text(), menus.redo_action.text()) == (
        "Undo: Change the threshold",
        "Redo: Reverse a model",
    )
    credit.press_key(credit.window, Qt.Key.Key_Y, CONTROL)
    assert credit.get_summary() == reversed_summary


def test_each_drag_is_one_step(credit):
    slider, thresholds = credit.threshold_bar.slider, []
    for start, end in ((30, 120), (200, 60)):
        thresholds.append(credit.evaluator.threshold)
        credit.drag_mouse(slider, QPoint(start, 10), QPoint(end, 10))
    plot = credit.find_plot("roc")
    thresholds.append(credit.evaluator.threshold)
    start = plot.to_widget_position(plot.markers[0].x, plot.markers[0].y).toPoint()
    credit.drag_mouse(plot.viewport(), start, plot.to_widget_position(0.3, 0.7).toPoint())
    assert credit.session.undo_history.stack.count() == 3
    for expected in reversed(thresholds):
        press_undo(credit)
        assert credit.evaluator.threshold == expected


def test_undo_key_works_in_the_field_that_made_the_change(credit):
    field, threshold = credit.threshold_bar.field, credit.evaluator.threshold
    field.setFocus()
    credit.enter_text(field, "0.3")
    press_undo(credit)
    assert credit.evaluator.threshold == float(field.text()) == threshold


def test_tabs_are_no_steps_and_undo_keeps_the_open_tab(credit):
    sample = credit.filter_bar.sample.currentText()
    credit.select_option(credit.filter_bar.sample, "All rows")
    credit.session.set_report_options(ReportOptions(title="Q3"))
    credit.select_tab("Segments")
    credit.trigger_action("Undo: Edit the report")
    assert credit.session.analysis.config.report.title == ""
    credit.trigger_action("Undo: Change the sample")
    assert (credit.filter_bar.sample.currentText(), credit.view.page.key) == (sample, "segments")
    assert credit.session.undo_history.stack.count() == 2
    check_against_fresh_evaluation(credit)


def test_cancelled_undo_keeps_its_step(credit, block_function):
    reverse_model(credit)
    config, release = credit.session.analysis.config, block_function(undo, "reconfigure_analysis")
    QTest.keyClick(credit.window, Qt.Key.Key_Z, CONTROL)
    QTest.keyClick(credit.window, Qt.Key.Key_Escape)
    release.set()
    credit.wait_until_idle()
    assert credit.session.analysis.config == config
    assert credit.window.menus.undo_action.text() == "Undo: Reverse a model"


def test_steps_hold_no_dataset_and_end_with_their_file(credit):
    dataset = weakref.ref(credit.evaluator.dataset)
    reverse_model(credit)
    gc.collect()
    assert dataset() is None
    credit.open_sample("credit")
    assert not credit.window.menus.undo_action.isEnabled()
