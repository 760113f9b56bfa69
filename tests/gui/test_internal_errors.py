"""Internal errors are shown and logged, and the log contains no data values."""

import os
import subprocess
import sys
import threading

import pytest
from PySide6.QtCore import QTimer

import main
from core.analysis import pipeline
from core.base import crash_log
from gui.shell.exception_reporter import ExceptionReporter
from gui.state import load_job
from scripts.environment import ROOT
from tests.command_line import get_demo_path

SENSITIVE_VALUE = "张三" + "13800138000"


def raise_error(*_arguments, **_kwargs):
    try:
        float(SENSITIVE_VALUE)
    except ValueError as error:
        raise KeyError(SENSITIVE_VALUE) from error


@pytest.fixture
def reporter(qapp, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    reporter = ExceptionReporter(qapp)
    yield reporter
    reporter.dialog.close()
    reporter.deleteLater()


@pytest.mark.qt_no_exception_capture
@pytest.mark.parametrize("context", ["slot", "job", "thread"])
def test_exception_shows_a_dialog_and_logs_no_data(app, reporter, qtbot, monkeypatch, context):
    app.drop_files(get_demo_path("textbook"))
    if context == "slot":
        QTimer.singleShot(0, raise_error)
    elif context == "job":
        monkeypatch.setattr(load_job, "run_analysis", raise_error)
        app.drop_files(get_demo_path("credit"))
    else:
        threading.Thread(target=raise_error).start()
    qtbot.waitUntil(lambda: reporter.dialog is not None and reporter.dialog.isVisible())
    log = crash_log.get_log_path().read_text("utf-8")
    assert str(crash_log.get_log_path()) in reporter.dialog.text()
    assert all(fragment in log for fragment in ("KeyError", "ValueError", "test_internal_errors.py", "in raise_error"))
    assert "张三" not in log
    assert SENSITIVE_VALUE[2:] not in log
    assert app.get_summary()["AUC"] == "0.750"


@pytest.mark.qt_no_exception_capture
def test_repeated_exception_shows_one_dialog_if_the_log_is_unwritable(qapp, reporter, qtbot, monkeypatch):
    monkeypatch.setenv("SCORELENS_HOME", str(get_demo_path("textbook") / "not a folder"))
    QTimer.singleShot(0, raise_error)
    qtbot.waitUntil(lambda: reporter.dialog is not None)
    first_dialog = reporter.dialog
    QTimer.singleShot(0, raise_error)
    qtbot.wait(20)
    assert reporter.dialog is first_dialog
    assert "could not be written" in first_dialog.text()


def test_command_line_reports_an_exception_in_one_line(monkeypatch, capsys):
    monkeypatch.setattr(pipeline, "load_dataset", raise_error)
    monkeypatch.setattr(sys, "argv", ["scorelens", "evaluate", str(get_demo_path("textbook"))])
    assert main.main() == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert "KeyError" in crash_log.get_log_path().read_text("utf-8")


def test_the_command_line_needs_no_standard_streams(monkeypatch, tmp_path):
    code = "import sys, main; sys.stdout = sys.stderr = None; sys.exit(main.main())"
    arguments = ["evaluate", get_demo_path("textbook"), "--language", "zh", "--out", tmp_path / "report.html"]
    assert subprocess.run([sys.executable, "-c", code, *arguments], cwd=ROOT).returncode == 0
    assert "0.750" in (tmp_path / "report.html").read_text("utf-8")


def test_a_crash_is_reported_by_the_next_run_only(home_directory):
    code = "import os\nfrom core.base import crash_log\n"
    code += "with crash_log.detect_crashes() as crash:\n    print(crash, flush=True)\n    "

    def run_process(statement):
        return subprocess.run([sys.executable, "-c", code + statement], cwd=ROOT, capture_output=True, text=True).stdout

    # This process represents another window that is still open.
    (home_directory / f"{os.getpid()}.running").touch()
    assert run_process("os.abort()") == "None\n"
    assert "did not close normally" in run_process("pass")
    assert run_process("pass") == "None\n"
    assert "Aborted" in crash_log.get_log_path().read_text("utf-8")
