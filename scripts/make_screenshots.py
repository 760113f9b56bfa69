"""Capture the manual's screenshots from the real window. Requires a screen of at least 1366 x 768."""

import os
import tempfile
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from core.analysis.persistence import saving
from core.settings.analysis_config import Inputs, Source
from core.settings.demos import DEMO_DIRECTORY, DEMOS, NEXT_MONTH_FILE
from core.settings.evaluation_config import Cutoff, CutoffRule
from gui.shell.application import configure_application
from gui.shell.main_window import MainWindow
from gui.state.load_job import ReusableSettings
from scripts.environment import ROOT


def main(directory: Path) -> None:
    os.environ["SCORELENS_HOME"] = str(directory)
    configure_application(application := QApplication([]))
    window, loop = MainWindow(application), QEventLoop()
    session = window.session
    window.resize(1366, 740)
    window.show()

    def wait_and_capture(name: str = "") -> None:
        """Run the event loop for 8 seconds, then save a screenshot as `docs/{name}.png` if `name` is given."""
        QTimer.singleShot(8000, loop.quit)
        loop.exec()
        if name:
            window.grab().save(str(ROOT / "docs" / f"{name}.png"))

    session.loader.start_analysis(DEMOS[0].analysis_config)
    wait_and_capture()
    session.threshold_controller.apply_rule(Cutoff(CutoffRule.KS))
    for language, name in (("zh", "window.zh"), ("en", "window")):
        window.set_preference("language", language)
        wait_and_capture(name)
    session.update_config(model="points")
    session.update_display(page="segments")
    wait_and_capture("segments")
    session.threshold_controller.apply_rule(Cutoff(CutoffRule.APPROVAL_RATE, 0.8))
    session.update_display(page="cutoff")
    wait_and_capture("cutoff")
    session.loader.reuse_settings(
        ReusableSettings(saving.to_saved_analysis(session.analysis, freeze=True)),
        Inputs(Source(str(DEMO_DIRECTORY / NEXT_MONTH_FILE))),
    )
    wait_and_capture()
    session.update_display(page="stability")
    window.set_preference("theme", "dark")
    wait_and_capture("stability")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
