"""User actions that race with background jobs, and views that outlive their data."""

import shutil

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from core.analysis.evaluator import Evaluator
from gui.dialogs.report import ReportDialog
from gui.state import load_job
from tests.command_line import get_demo_path
from tests.driver import get_cell_texts


def release_and_wait(app, release_event):
    release_event.set()
    app.wait_after_action = True
    app.wait_until_idle()


def test_a_model_that_is_being_renamed_keeps_its_threshold(app, block_function):
    app.drop_files(get_demo_path("credit"))
    app.enter_text(app.threshold_bar.field, "0.2")
    release_event, app.wait_after_action = block_function(load_job, "run_analysis"), False
    app.session.loader.rename_model("pd", "New card")
    app.select_tab("Cutoff")
    app.enter_text(app.threshold_bar.field, "0.3")
    release_and_wait(app, release_event)
    assert (app.evaluator.model, app.evaluator.threshold, app.view.page.key) == ("New card", 0.3, "cutoff")


def test_switching_tabs_during_a_reload_does_not_restore_the_old_opinion(app, block_function):
    app.drop_files(get_demo_path("credit"))
    app.trigger_action("Report…")
    dialog = app.window.findChild(ReportDialog)
    QTest.keyClicks(dialog.opinion, "Sound.")
    app.click_button("Close", dialog)
    release_event, app.wait_after_action = block_function(load_job, "run_analysis"), False
    app.trigger_action("Reload")
    app.select_tab("Cutoff")
    release_and_wait(app, release_event)
    report = app.session.analysis.config.report
    assert (report.opinion, report.earlier_opinion) == ("", "Sound.")


def test_a_dialog_about_one_file_does_not_write_to_the_next(app, block_function):
    app.drop_files(get_demo_path("credit"))
    release_event, app.wait_after_action = block_function(load_job, "run_analysis"), False
    app.drop_files(get_demo_path("textbook"))
    app.trigger_action("Report…")
    QTest.keyClicks(app.window.findChild(ReportDialog).opinion, "Sound.")
    release_and_wait(app, release_event)
    for dialog in app.window.findChildren(ReportDialog):
        dialog.reject()
    assert (app.session.analysis.file_name, app.session.analysis.config.report.opinion) == ("textbook.csv", "")


def test_arriving_results_do_not_overwrite_text_being_edited(app):
    app.drop_files(get_demo_path("credit"))
    app.select_tab("Cutoff")
    controls, app.wait_after_action = app.view.controls, False
    app.enter_text(controls.cost_fp, "2")
    controls.cost_fn.selectAll()
    QTest.keyClicks(controls.cost_fn, "1")
    QTest.keyClicks(controls.cost_fn, "5")
    app.wait_after_action = True
    app.wait_until_idle()
    app.press_key(controls.cost_fn, Qt.Key.Key_Return)
    assert (app.evaluator.config.cost_fp, app.evaluator.config.cost_fn) == (2, 15)


def test_cancelled_period_change_reverts_the_combo_box(app, block_function):
    app.drop_files(get_demo_path("credit"))
    app.select_tab("Stability")
    release_event, app.wait_after_action = block_function(Evaluator, "prepare"), False
    app.select_option(app.view.controls.period, "Quarter")
    app.click_button("Cancel")
    release_and_wait(app, release_event)
    assert app.view.controls.period.currentText() == "Month"


def test_sort_column_is_kept_when_the_zone_column_is_removed(app, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,p\n" + "0,0.4\n1,0.8\n0,0.1\n1,0.35\n" * 10)
    app.drop_files(path)
    app.select_tab("Cutoff")
    app.session.update_config(approvals=True)
    app.select_tab("Rows")
    app.select_option(app.view.filter, "All rows")
    app.click_heading(app.view.grid, "p")
    app.select_tab("Cutoff")
    app.click_at(app.view.controls.strategy_checkbox, QPoint(8, app.view.controls.strategy_checkbox.height() // 2))
    app.select_tab("Rows")
    assert [row[-1] for row in get_cell_texts(app.view.grid)][::10] == ["0.1", "0.35", "0.4", "0.8"]
    assert app.view.grid.get_sort_order(5) == (4, False)


def test_saved_message_persists_after_other_jobs_finish(app, tmp_path):
    app.drop_files(shutil.copy(get_demo_path("credit"), tmp_path))
    app.mock_save_dialog(tmp_path / "screen.png")
    app.trigger_action("Save a screenshot…")
    app.select_tab("Segments")
    assert app.window.status.open_export_button.isVisible()
