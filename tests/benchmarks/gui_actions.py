"""Run the application on one file, perform the named actions, and print the duration of each as JSON.

Usage: gui_actions.py STEPS_AS_JSON FILE [the options of `evaluate`]. With the step `at once`, the file is opened at
start-up; otherwise once the application is idle.
"""

import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import main

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QFileDialog

from gui.shell import application


def measure_until_idle(window, action=lambda: None):
    """Run `action` and wait until `window` has been idle for 0.2 seconds.

    Return the seconds until the last job ended, the longest event loop stall in milliseconds, and the end timestamp.
    """
    loop, timer = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    start = last_busy_time = last_tick_time = time.time()
    max_stall = 0

    def on_tick():
        nonlocal last_busy_time, last_tick_time, max_stall
        now = time.time()
        # A late tick means that the GUI thread was busy.
        if not window.session.jobs.is_idle or now - last_tick_time > 0.008:
            last_busy_time = now
        max_stall, last_tick_time = max(max_stall, now - last_tick_time), now
        if now - last_busy_time > 0.2:
            loop.quit()

    timer.timeout.connect(on_tick)
    timer.start()
    QTimer.singleShot(0, action)
    loop.exec()
    return last_busy_time - start, 1000 * max_stall, last_busy_time


def _build_actions(window, directory):
    """Return a function for each step name. Exports are written to `directory`."""
    from core.analysis.thresholds.cutoff_rules import RULES
    from core.settings.evaluation_config import CutoffRule
    from core.views.pages import PAGES
    from gui.dialogs.exports import export_report

    session = window.session

    def trigger_menu_action(text):
        next(action for action in window.findChildren(QAction) if action.text().startswith(text)).trigger()

    def run_with_mock_save_dialog(name, trigger):
        QFileDialog.getSaveFileName = lambda *_: (str(directory / name), "")
        trigger()

    return {
        **{key: partial(session.update_display, page=key) for key in (*(page.key for page in PAGES.values()), "rows")},
        **{
            suffix: partial(
                run_with_mock_save_dialog,
                f"report.{suffix}",
                partial(export_report, window, session, {f".{suffix}": ""}),
            )
            for suffix in ("pdf", "docx", "html", "xlsx", "png", "svg")
        },
        "every row": partial(run_with_mock_save_dialog, "rows.csv", partial(trigger_menu_action, "Data…")),
        "every row to Excel": partial(run_with_mock_save_dialog, "rows.xlsx", partial(trigger_menu_action, "Data…")),
        "screenshot": partial(
            run_with_mock_save_dialog, "screen.png", partial(trigger_menu_action, "Save a screenshot")
        ),
        "copy summary": partial(trigger_menu_action, "Copy the one-page summary"),
        "analysis": partial(session.loader.save, directory / "saved.scorelens", True),
        "best cutoff": partial(trigger_menu_action, str(RULES[CutoffRule.F_BETA].name)),
        "sort rows": lambda: window.workbench.current_view.grid.horizontalHeader().setSortIndicator(
            5, Qt.AscendingOrder
        ),
        "reverse": lambda: session.loader.assign_roles(low_is_positive=session.evaluator.models[-1:]),
        "narrow": lambda: session.update_grouping(
            where=tuple(session.evaluator.grouping.periods[-1].subset.row_filter)
        ),
        "preview": partial(trigger_menu_action, "Columns"),
        "help": partial(trigger_menu_action, "Metrics and first steps"),
        "dark": partial(trigger_menu_action, "Dark"),
        "chinese": partial(trigger_menu_action, "简体中文"),
    }


def _run_steps(directory):
    """Open the file and run the steps given in `sys.argv`, printing one JSON line of timings for each."""
    from core.base.concurrency import Progress
    from core.cli.build_config import apply_input_options, apply_options
    from core.cli.options import parse_arguments
    from core.data.columns.store import ColumnStore
    from core.settings.analysis_config import AnalysisConfig, Inputs, Source

    steps, options = json.loads(sys.argv[1]), parse_arguments(sys.argv[2:])
    (window,) = (widget for widget in QApplication.topLevelWidgets() if hasattr(widget, "session"))
    window.resize(1366, 740)
    if "at once" in steps:
        steps.remove("at once")
    else:
        measure_until_idle(window)
    analysis_config = AnalysisConfig(Inputs(Source(options.file)))
    if sys.argv[3:]:
        analysis_config = apply_options(
            analysis_config, options, ColumnStore(apply_input_options(analysis_config.inputs, options), Progress())
        )
    open_file = partial(window.session.loader.start_analysis, analysis_config)
    for step in ("open", *steps):
        action = open_file if step == "open" else _build_actions(window, directory)[step]
        print(json.dumps([step, *measure_until_idle(window, action)]), flush=True)
        assert window.session.current_analysis and not window.notices.error, window.notices.error
    window.session.loader.saved_path = None
    window.close()
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["SCORELENS_HOME"] = home
        application._Application.exec = lambda _self: _run_steps(Path(home))
        application.create_exception_dialog = lambda fault, _advice: sys.exit(repr(fault))
        sys.exit(main._dispatch_command([], True))
