"""The main window. Modules that the welcome page does not need are imported on first use."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import shiboken6
from PySide6.QtCore import QByteArray, QLibraryInfo, QTimer, QTranslator
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QWidget

from core.analysis.persistence.saving import HistoryOnlyAnalysis
from core.base.i18n import set_domain, set_language
from gui.panels.notices import NoticeBar
from gui.panels.status_bar import StatusBar
from gui.panels.welcome import WelcomePage
from gui.shell.file_actions import FileActions, get_local_paths
from gui.shell.menus import MenuBar
from gui.state import preferences
from gui.state.load_job import RolePrompt
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import make_column, make_timer, resize_within_screen

if TYPE_CHECKING:
    from gui.panels.workbench import Workbench


class MainWindow(QMainWindow):
    def __init__(self, application: QApplication) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._application = application
        self._qt_translator = QTranslator(self)
        self.session = Session(self)
        self.file_actions = FileActions(self, self.session)
        self.setWindowTitle("Scorelens")
        self._repopulate_timer = make_timer(self, 1, self._repopulate_widgets)
        self._build_widgets()
        self.session.dataset_changed.connect(self._on_dataset_changed)
        self.session.dataset_closing.connect(self._ensure_workbench)
        self.session.role_prompt_requested.connect(self._show_role_prompt)
        self.session.path_changed.connect(self._on_path_changed)
        self.session.history_opened.connect(self._show_history)
        self.session.connect_settings_changed(self._update_modified_flag)
        application.styleHints().colorSchemeChanged.connect(self._build_widgets)
        geometry = preferences.open_settings().value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            resize_within_screen(self, 1440, 860)

    def _build_widgets(self) -> None:
        """Create or recreate all widgets, as after a language or theme change. All state is in the session."""
        if old_widget := self.centralWidget():
            # Deleted immediately, or a new theme would restyle it first. Reparenting it would also restyle it.
            shiboken6.delete(old_widget)
        self._set_language(preferences.get_language())
        theme.apply_theme(self._application, str(preferences.open_settings().value("theme", "")))
        self.menus = MenuBar(self)
        self.notices = NoticeBar(self.session)
        self.status = StatusBar(self.session)
        self._workbench: Workbench | None = None
        self._stack = QStackedWidget()
        self._stack.addWidget(WelcomePage(self.session, self.file_actions.browse_files, self.show_matrix_dialog))
        central = QWidget()
        central.setLayout(make_column(self.notices, (self._stack, 1), spacing=6, margins=(8, 4, 8, 0)))
        self.setMenuBar(self.menus)
        self.setStatusBar(self.status)
        self.setCentralWidget(central)
        if self.session.current_analysis:
            # The widgets are populated in a later event loop iteration, so that neither step is a noticeable pause.
            self.setUpdatesEnabled(False)
            self._ensure_workbench()
            self._repopulate_timer.start()

    def _set_language(self, language: str) -> None:
        set_language(language)
        self._application.removeTranslator(self._qt_translator)
        directory = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
        if language == "zh" and self._qt_translator.load("qtbase_zh_CN", directory):
            self._application.installTranslator(self._qt_translator)

    @property
    def workbench(self) -> Workbench:
        """The workbench, built on first use."""
        if self._workbench is None:
            from gui.panels.workbench import Workbench
            from gui.shell.export_menu import populate_export_menu

            self._workbench = Workbench(self.session, self.menus.export_menu)
            self._workbench.sidebar.columns_dialog_requested.connect(self.show_columns_dialog)
            self._workbench.sidebar.model_file_requested.connect(self.file_actions.add_models)
            self._stack.addWidget(self._workbench)
            populate_export_menu(self.menus.export_menu, self._workbench, self, self.session)
        return self._workbench

    def _ensure_workbench(self) -> None:
        """Build the workbench, which must be connected before `dataset_changed` is emitted."""
        _ = self.workbench

    def _repopulate_widgets(self) -> None:
        self.setUpdatesEnabled(True)
        self.session.dataset_changed.emit()

    def warm_up(self) -> None:
        """Initialise charts, fonts and styles now, so that the first results do not stall the window.

        This must run on the GUI thread: PySide creates each class on first use, and crashes if two threads do so at
        once.
        """
        from gui.plots.view import PlotView

        self.workbench.grab()
        plot = PlotView(self.session.jobs)
        plot.grab()
        plot.deleteLater()
        # The first significance test would otherwise import it while the first charts are being painted.
        self.session.jobs.run_when_idle(
            (self, "warm up"), lambda _progress: import_module("scipy.special"), lambda _: None
        )

    def set_preference(self, key: str, value: str) -> None:
        """Store the preference `key` and rebuild the widgets."""
        preferences.open_settings().setValue(key, value)
        # Deferred, because rebuilding deletes the menu that called this.
        QTimer.singleShot(0, self, self._build_widgets)

    def _on_dataset_changed(self) -> None:
        if self._stack.currentWidget() is not self.workbench:
            # Below the tabs, so that showing or hiding a notice does not move them under the pointer.
            self.workbench.main_layout.insertWidget(2, self.notices)
            self._stack.setCurrentWidget(self.workbench)
            self.focus_slider()

    def _on_path_changed(self, path: str) -> None:
        preferences.add_recent_file(path)
        self.setWindowTitle(f"{Path(path).name}[*] – Scorelens")
        self._update_modified_flag()
        self.focus_slider()

    def _update_modified_flag(self) -> None:
        has_changes = self.session.loader.has_unsaved_changes
        # Setting the flag rewrites the title, and this runs at every slider step.
        if has_changes != self.isWindowModified():
            self.setWindowModified(has_changes)

    def _show_role_prompt(self, prompt: RolePrompt) -> None:
        from gui.dialogs.columns import ColumnsDialog

        analysis = self.session.current_analysis
        is_other_file = analysis and prompt.analysis_config.inputs.main.path != analysis.config.inputs.main.path
        if is_other_file:
            # The current dataset's vocabulary does not apply to another file.
            set_domain("general")
        dialog = ColumnsDialog(self, self.session, prompt)
        if is_other_file:
            dialog.finished.connect(self._restore_vocabulary)
        dialog.open()

    def _restore_vocabulary(self) -> None:
        set_domain(self.session.analysis.domain)
        # Views that refreshed behind the dialog used the dialog's vocabulary.
        self.session.config_changed.emit()

    def show_columns_dialog(self) -> None:
        analysis = self.session.analysis
        self._show_role_prompt(RolePrompt(analysis.config, analysis.load_result.columns, None))

    def show_matrix_dialog(self) -> None:
        from gui.dialogs.matrix_entry import MatrixDialog

        MatrixDialog(self, self.file_actions.open_analysis).open()

    def show_help(self) -> None:
        from gui.dialogs.help import HelpDialog

        HelpDialog(self).show()

    def _show_history(self, saved_history: HistoryOnlyAnalysis) -> None:
        from gui.panels.history import HistoryWindow

        HistoryWindow(self, self.session, saved_history).open()

    def focus_slider(self) -> None:
        if self.workbench.threshold_bar.slider.isVisible():
            self.workbench.threshold_bar.slider.setFocus()
        else:
            self.workbench.tabs.setFocus()

    def toggle_chart_expansion(self) -> None:
        self.workbench.toggle_chart_expansion()

    def cancel_or_collapse(self) -> None:
        """Handle Esc: cancel the foreground jobs, and return from a chart that fills the window."""
        self.session.jobs.cancel_foreground()
        if self._workbench:
            self._workbench.collapse_chart()

    def cycle_tab(self, offset: int) -> None:
        tabs = self.workbench.tabs
        tabs.setCurrentIndex((tabs.currentIndex() + offset) % tabs.count())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_local_paths(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.file_actions.open_paths(get_local_paths(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.file_actions.confirm_close(self.close):
            event.ignore()
            return
        preferences.open_settings().setValue("geometry", self.saveGeometry())
        self.hide()
        self.session.jobs.shut_down()
        self.session.recovery.flush()
