"""Dialogs for unhandled exceptions, since a windowed executable has no console to show them."""

import sys
import threading
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QMessageBox

from core.base import crash_log
from core.base.i18n import _
from core.base.messages import INTERNAL_ERROR


def create_exception_dialog(exception: BaseException, advice: str) -> QMessageBox:
    """Write `exception` to the crash log and return a message box that shows it with `advice`."""
    log_entry = crash_log.format_traceback(exception)
    message_box = QMessageBox(
        QMessageBox.Icon.Critical, "Scorelens", f"{INTERNAL_ERROR} {advice}\n\n{crash_log.write_log_entry(log_entry)}"
    )
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    message_box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    message_box.setDetailedText(f"{exception!r}\n\n{log_entry}")
    return message_box


class ExceptionReporter(QObject):
    """Installs exception hooks that report every unhandled exception, from any thread."""

    _exception_raised = Signal(object)

    def __init__(self, application: QApplication) -> None:
        super().__init__(application)
        self.dialog: QMessageBox | None = None
        self._reported_entries: set[str] = set()
        self._exception_raised.connect(self._report_exception, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = self._handle_exception
        threading.excepthook = lambda hook_args: self._exception_raised.emit(hook_args.exc_value)

    def _handle_exception(
        self, exception_type: type[BaseException], exception: BaseException, traceback: TracebackType | None
    ) -> None:
        sys.__excepthook__(exception_type, exception, traceback)
        self._exception_raised.emit(exception)

    def _report_exception(self, exception: BaseException) -> None:
        # An exception in a paint event recurs whenever its dialog closes, which would leave no chance to save.
        if (log_entry := crash_log.format_traceback(exception)) in self._reported_entries and "paint" in log_entry:
            return
        if self.dialog and self.dialog.isVisible():
            if log_entry not in self._reported_entries:
                crash_log.write_log_entry(log_entry)
        else:
            self.dialog = create_exception_dialog(
                exception, _("Your files are unchanged. Save the analysis, and start Scorelens again.")
            )
            self.dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
            self.dialog.show()
        self._reported_entries.add(log_entry)
