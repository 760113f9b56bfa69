"""Process set-up and the event loop of the GUI."""

import gc
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from core import RESOURCES_DIRECTORY
from core.base import cpu_check, crash_log
from core.base.i18n import LazyString, _, set_language
from gui.shell.exception_reporter import ExceptionReporter, create_exception_dialog
from gui.state import preferences

# Modules that the workbench needs but the welcome page does not, split into steps of about equal import time.
_DEFERRED_IMPORTS = ("gui.plots.items", "gui.dialogs.exports", "gui.panels.workbench")


class _Application(QApplication):
    file_dropped = Signal(list)

    def event(self, event: QEvent) -> bool:
        # macOS passes a file that was dropped on the icon as an event, and not as an argument.
        if isinstance(event, QFileOpenEvent):
            self.file_dropped.emit([event.file()])
        return super().event(event)


def _collect_garbage() -> None:
    gc.collect(2 if gc.get_count()[2] > 10 else 1)


def configure_application(application: QApplication) -> None:
    """Set the application's name, icon and style, and tune the GIL and the garbage collector for Qt."""
    application.setApplicationName("Scorelens")
    application.setWindowIcon(QIcon(str(RESOURCES_DIRECTORY / "icon.svg")))
    application.setStyle("Fusion")
    # The GUI thread acquires the GIL many times per repaint, and by default waits 5 ms each time.
    sys.setswitchinterval(0.0005)
    # Automatic collection runs on any thread, and freeing a widget on a worker thread crashes Qt.
    gc.disable()
    gc_timer = QTimer(application, interval=1000)
    gc_timer.timeout.connect(_collect_garbage)
    gc_timer.start()


def _run_incrementally(steps: list[Callable[[], object]], owner: QObject, delay_ms: int = 0) -> None:
    """Run one of `steps` per event loop iteration, so that the window stays responsive."""

    def run_next_step() -> None:
        steps[0]()
        _run_incrementally(steps[1:], owner)

    if steps:
        QTimer.singleShot(delay_ms, owner, run_next_step)


def _run_event_loop(application: _Application, paths: Sequence[str], last_crash: LazyString | None) -> int:
    # Imported here, so that an import error from a damaged library is shown in a dialog too.
    from gui.shell.main_window import MainWindow

    configure_application(application)
    window = MainWindow(application)
    window.show()
    application.file_dropped.connect(window.file_actions.open_paths)
    if last_crash:
        report_crash = partial(window.session.error_occurred.emit, last_crash)
        report_crash()
        if paths:
            # Loading a dataset clears the notice bar, so the message is emitted again.
            window.session.dataset_changed.connect(report_crash, Qt.ConnectionType.SingleShotConnection)
    window.file_actions.open_paths(paths)

    # These run after the first screen is painted, but before a file's results arrive.
    imports = [partial(import_module, name) for name in _DEFERRED_IMPORTS]
    # Objects created by then are long-lived, and scanning them would make each full collection a visible pause.
    _run_incrementally([*imports, window.warm_up, gc.freeze], window, 0 if paths else 80)
    return application.exec()


def run_window(paths: Sequence[str]) -> int:
    """Show the main window, open `paths` in it and return the exit code."""
    with crash_log.detect_crashes() as last_crash:
        application = _Application(sys.argv[:1])
        ExceptionReporter(application)
        try:
            set_language(preferences.get_language())
            return _run_event_loop(application, paths, last_crash)
        except Exception as exception:
            sys.__excepthook__(type(exception), exception, exception.__traceback__)
            if cpu_check.is_unsupported_cpu_error(exception):
                QMessageBox.critical(None, "Scorelens", str(cpu_check.UNSUPPORTED_CPU))
            else:
                create_exception_dialog(exception, _("It could not start. Unpack the whole archive again.")).exec()
            return 1


def show_message_box(text: str) -> None:
    """Show `text` in a message box, for the executable that has no console."""
    QApplication(sys.argv[:1])
    QMessageBox.information(None, "Scorelens", text)
