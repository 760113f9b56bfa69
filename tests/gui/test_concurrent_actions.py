"""Actions taken while a job is running. Each test blocks the job on an event for as long as it needs."""

import shutil

from PySide6.QtWidgets import QMessageBox

from core.analysis import pipeline
from core.analysis.persistence import saving
from core.analysis.subset import Subset
from core.settings import saved_analysis
from gui.panels import rows
from gui.state import load_job
from tests.command_line import get_demo_path


def test_consecutive_role_changes_accumulate(app, block_function):
    app.drop_files(get_demo_path("credit"))
    release_event = block_function(load_job, "run_analysis")
    app.session.loader.assign_roles(sample="channel")
    app.session.loader.assign_roles(low_is_positive=("points",))
    release_event.set()
    app.wait_until_idle()
    assert (
        app.session.analysis.load_result.roles.sample,
        app.evaluator.dataset.get_model("points").low_is_positive,
    ) == (
        "channel",
        True,
    )


def test_role_change_for_the_old_file_does_not_cancel_the_new_load(app, block_function):
    app.drop_files(get_demo_path("credit"))
    release_event = block_function(load_job, "run_analysis")
    app.session.loader.open_paths([str(get_demo_path("textbook"))])
    app.session.loader.assign_roles(sample="channel")
    release_event.set()
    app.wait_until_idle()
    assert app.session.analysis.file_name == "textbook.csv"


def test_cancelled_change_reverts_the_sidebar(app, block_function):
    app.drop_files(get_demo_path("credit"))
    release_event = block_function(pipeline, "load_dataset")
    app.sidebar.weight.setCurrentText("points")
    app.session.loader.assign_roles(weight="points")
    app.session.jobs.cancel_foreground()
    release_event.set()
    app.wait_until_idle()
    assert app.sidebar.weight.currentText() == "none"


def test_slow_save_does_not_set_the_next_files_saved_path(app, block_function, tmp_path, qtbot):
    app.drop_files(get_demo_path("credit"))
    release_event = block_function(saving, "save_analysis")
    app.session.loader.save(tmp_path / "a.scorelens", True)
    with qtbot.waitSignal(app.session.dataset_changed):
        app.session.loader.open_paths([str(get_demo_path("textbook"))])
    release_event.set()
    app.wait_until_idle()
    assert app.session.loader.saved_path is None
    assert "credit.csv" in (tmp_path / "a.scorelens").read_text("utf-8")


def test_closing_asks_while_a_file_is_being_written(app, block_function, tmp_path, monkeypatch):
    app.drop_files(get_demo_path("textbook"))
    release_event = block_function(saving, "save_analysis")
    app.session.loader.save(tmp_path / "a.scorelens", True)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    assert not app.window.close()
    release_event.set()
    app.wait_until_idle()
    assert (tmp_path / "a.scorelens").exists()


def test_pending_bootstrap_is_not_applied_to_another_dataset(app, block_function, qtbot):
    app.drop_files(get_demo_path("credit"))
    release_event = block_function(Subset, "run_bootstrap")
    app.session.update_config_async(resamples=10)
    with qtbot.waitSignal(app.session.dataset_changed):
        app.session.loader.open_paths([str(get_demo_path("textbook"))])
    release_event.set()
    app.wait_until_idle()
    assert app.evaluator.config.resamples == 0


def test_cancelled_row_loading_can_be_retried(app, block_function, qtbot):
    app.drop_files(get_demo_path("textbook"))
    release_event = block_function(rows, "FileRows")
    app.session.update_display(page="rows")
    qtbot.waitUntil(app.window.status.cancel_button.isVisible)
    app.session.jobs.cancel_foreground()
    release_event.set()
    app.wait_until_idle()
    app.click_button("Read the rows")
    assert len(app.view.listing.row_indices) == 1


def test_settings_can_be_saved_after_the_data_file_is_deleted(app, tmp_path):
    app.drop_files(shutil.copy(get_demo_path("textbook"), tmp_path))
    (tmp_path / "textbook.csv").unlink()
    app.session.loader.save(tmp_path / "a.scorelens", True)
    app.wait_until_idle()
    assert saved_analysis.read_saved_analysis(tmp_path / "a.scorelens").sha256 == ()
