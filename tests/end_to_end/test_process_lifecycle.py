"""Memory release over repeated reloads, and termination during a save or a job."""

import gc
import subprocess
import sys
import weakref

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from core.settings import saved_analysis
from scripts.environment import ROOT
from tests.command_line import get_demo_path


def test_reload_frees_old_data_and_leaks_no_qobjects(app):
    def count_qobjects():
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        return len(app.window.findChildren(QObject))

    app.open_sample("credit")
    object_counts = []
    for _round in range(3):
        weak_references = (
            weakref.ref(app.evaluator.dataset.models[0].values),
            weakref.ref(app.evaluator.grouping.subset_cache),
        )
        for tab in app.tab_titles:
            app.select_tab(tab)
        app.select_tab("Overview")
        app.trigger_action("Reload")
        # Reference counting alone must free the data, since the garbage collector runs only every few seconds. Hidden
        # tabs must release their references too.
        assert not gc.isenabled()
        assert [reference() is None for reference in weak_references] == [True, True]
        object_counts.append(count_qobjects())
    assert object_counts[1] == object_counts[2]


_KILL_DURING_WRITE_SCRIPT = """
import os, pathlib, sys, main

def write_half_then_kill(path, data):
    with path.open("wb") as stream:
        stream.write(data[: len(data) // 2])
    os.kill(os.getpid(), 9)

pathlib.Path.write_bytes = write_half_then_kill
main.main()
"""


@pytest.mark.parametrize(("option", "name"), [("--save-analysis", "a.scorelens"), ("--out", "a.xlsx")])
def test_kill_during_save_keeps_the_previous_file(cli, tmp_path, option, name):
    arguments = [get_demo_path("credit"), option, path := tmp_path / name]
    cli.run_text(*arguments)
    original_bytes = path.read_bytes()
    command = [sys.executable, "-c", _KILL_DURING_WRITE_SCRIPT, "evaluate", *arguments, "--threshold", "0.2"]
    assert abs(subprocess.run(command, cwd=ROOT).returncode) == 9
    assert path.read_bytes() == original_bytes
    assert list(tmp_path.glob(f"*{path.suffix}")) == [path]
    cli.run_text(*arguments, "--threshold", "0.2")
    assert path.read_bytes() != original_bytes
    assert option == "--out" or saved_analysis.read_saved_analysis(path).analysis.choices.cutoffs["pd"].value == 0.2


_CLOSE_DURING_JOB_SCRIPT = """
import sys, main
from PySide6.QtCore import QTimer
from gui.state.loader import AnalysisLoader

start_analysis = AnalysisLoader.start_analysis

def start_then_close(loader, *arguments):
    start_analysis(loader, *arguments)
    session = loader._session
    session.dataset_changed.connect(lambda: session.update_config_async(resamples=10**6))
    signal = session.jobs.progress_changed if sys.argv[2:] == ["early"] else session.dataset_changed
    signal.connect(lambda *_: QTimer.singleShot(0, session.parent().close))

AnalysisLoader.start_analysis = start_then_close
sys.exit(main._dispatch_command(sys.argv[1:2], True))
"""


@pytest.mark.parametrize("moment", ["early", "late"])
def test_closing_during_a_job_exits_cleanly(home_directory, moment):
    command = [sys.executable, "-c", _CLOSE_DURING_JOB_SCRIPT, get_demo_path("credit"), moment]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (process.returncode, "Traceback" in process.stderr) == (0, False)
    recovery_copies = ["current.scorelens"] if moment == "late" else []  # Only a loaded analysis is copied.
    assert sorted(path.name for path in home_directory.iterdir()) == ["Scorelens.ini", *recovery_copies]
