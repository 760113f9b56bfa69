"""Fixtures for the tests that need Qt. The core's tests do not use them."""

import gc
import os
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QMessageBox

from gui.painting.documents import render_file
from gui.shell.main_window import MainWindow
from gui.state import preferences
from tests.command_line import CommandLine
from tests.driver import WindowDriver


@pytest.fixture(scope="session", autouse=True)
def chinese_font(qapp):
    """Register the Chinese font on Windows, where the offscreen platform skips font collections."""
    if os.name == "nt":
        QFontDatabase.addApplicationFont(os.environ["QT_QPA_FONTDIR"] + "/msyh.ttc")


@pytest.fixture(scope="session", autouse=True)
def empty_clipboard(qapp):
    """Clear the clipboard on exit: the offscreen platform would free it after Python has shut down, and crash."""
    yield
    qapp.clipboard().clear()


def discard_changes(*_arguments):
    return QMessageBox.StandardButton.Discard


@pytest.fixture
def app(qtbot, qapp, monkeypatch):
    """A driver for a new window, which must leak no thread. pytest-qt catches exceptions in its slots and jobs."""
    preferences.open_settings().setValue("language", "en")
    qapp.setStyle("Fusion")
    monkeypatch.setattr(QMessageBox, "question", discard_changes)
    initial_threads = set(threading.enumerate())
    # As in the application, widgets must not be collected on a worker thread.
    gc.disable()
    window = MainWindow(qapp)
    window.resize(1366, 740)
    window.show()
    yield WindowDriver(window, qtbot, monkeypatch)
    monkeypatch.setattr(QMessageBox, "question", discard_changes)
    window.close()
    window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    assert {
        thread for thread in threading.enumerate() if not thread.name.startswith("scorelens-worker")
    } <= initial_threads


@pytest.fixture
def cli(capsys, qapp):
    return CommandLine(capsys, render_file)
