"""The offer of the previous run's analysis."""

import pytest
from PySide6.QtGui import QGuiApplication

from core.settings.analysis_config import ReportOptions
from core.settings.evaluation_config import Condition
from gui.shell.main_window import MainWindow
from tests.driver import WindowDriver


@pytest.fixture
def data_path(tmp_path):
    rows = [f"user{index}@example.com,{int(index % 7 > 3)},{index * 37 % 101 / 101}" for index in range(200)]
    path = tmp_path / "loans.csv"
    path.write_text("\n".join(["email,y,score", *rows]))
    return path


@pytest.fixture
def start_next_run(app, qapp, qtbot, monkeypatch):
    def start():
        window = MainWindow(qapp)
        qtbot.addWidget(window)
        window.show()
        return WindowDriver(window, qtbot, monkeypatch)

    return start


def read_stored_text(directory):
    return "".join(path.read_text("utf-8") for path in directory.glob("*.scorelens"))


def test_analysis_is_offered_after_a_crash(app, data_path, home_directory, qtbot, start_next_run):
    app.drop_files(data_path)
    app.enter_text(app.threshold_bar.field, "0.37")
    app.session.set_report_options(ReportOptions(opinion="Fit for use", author="Author name"))
    qtbot.waitUntil(lambda: "Fit for use" in read_stored_text(home_directory), timeout=60_000)
    assert not any(text in read_stored_text(home_directory) for text in ("example.com", "Author name"))
    next_run = start_next_run()  # The first window was never closed.
    next_run.click_button("Reopen")
    assert next_run.evaluator.threshold == 0.37
    assert next_run.get_summary() == app.get_summary()
    assert next_run.session.analysis.config.report.opinion == "Fit for use"
    assert next_run.session.loader.saved_path is None
    assert next_run.session.loader.has_unsaved_changes


def test_last_analysis_survives_opening_another_file_first(app, data_path, start_next_run):
    app.drop_files(data_path)
    app.enter_text(app.threshold_bar.field, "0.37")
    app.window.close()
    next_run = start_next_run()
    next_run.open_sample("credit")
    next_run.session.recovery.flush()
    next_run.trigger_action("Reopen the last analysis")
    assert (next_run.session.analysis.file_name, next_run.evaluator.threshold) == ("loans.csv", 0.37)


def test_filter_by_a_person_is_not_stored(app, data_path, home_directory):
    app.drop_files(data_path)
    app.session.update_grouping(where=(Condition("email", "!=", ("user3@example.com",)),))
    app.wait_until_idle()
    assert app.evaluator.config.slicing.where
    app.window.close()
    assert "example.com" not in read_stored_text(home_directory)


def test_pasted_data_is_not_stored(app, home_directory):
    QGuiApplication.clipboard().setText("y\tscore\n1\t0.8\n0\t0.3\n1\t0.2\n")
    app.trigger_action("Paste a table")
    assert app.session.current_analysis
    app.window.close()
    assert not read_stored_text(home_directory)


def test_damaged_copy_is_not_offered(home_directory, start_next_run):
    (home_directory / "current.scorelens").write_text('{"scorelens_analysis"')
    assert start_next_run().session.recovery.previous_file_name is None
