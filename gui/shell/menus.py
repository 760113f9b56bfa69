"""The menu bar."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QMessageBox

from core import __version__
from core.base.formatting import MAX_DECIMALS, MIN_DECIMALS
from core.base.i18n import LANGUAGES, Domain, _
from core.settings.demos import DEMOS
from core.views.profiles import PROFILES
from gui.shell.file_actions import FileActions
from gui.state import preferences
from gui.state.session import Session
from gui.widgets.basic import add_checkable_action, escape_ampersands

Key = QKeySequence.StandardKey


class WindowCommands(Protocol):
    """The members of the main window that the menus use."""

    session: Session
    file_actions: FileActions

    def show_columns_dialog(self) -> None: ...
    def show_matrix_dialog(self) -> None: ...
    def show_help(self) -> None: ...
    def focus_slider(self) -> None: ...
    def toggle_chart_expansion(self) -> None: ...
    def cancel_or_collapse(self) -> None: ...
    def cycle_tab(self, offset: int) -> None: ...
    def set_preference(self, key: str, value: str) -> None: ...
    def close(self) -> bool: ...


class MenuBar(QMenuBar):
    def __init__(self, window: WindowCommands) -> None:
        super().__init__()
        self._window = window
        self.export_menu = QMenu(_("Export"), self)  # Populated when the workbench is built.
        self._data_actions: list[QAction] = []
        self._populate_file_menu(self.addMenu(_("&File")))
        self._populate_edit_menu(self.addMenu(_("&Edit")))
        self._populate_view_menu(self.addMenu(_("&View")))
        self._populate_help_menu(self.addMenu(_("&Help")))
        window.session.dataset_changed.connect(self._enable_data_actions)

    def _add_action(
        self,
        menu: QMenu,
        text: str,
        callback: Callable[[], object],
        shortcut: Key | str = "",
        always_enabled: bool = False,
    ) -> QAction:
        """Add an action to `menu`. Unless `always_enabled`, it is disabled until data is loaded."""
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(shortcut))
        action.triggered.connect(lambda: callback())
        if not always_enabled:
            action.setEnabled(False)
            self._data_actions.append(action)
        return action

    def _enable_data_actions(self) -> None:
        self.export_menu.setEnabled(True)
        for action in self._data_actions:
            action.setEnabled(True)
        self._populate_vocabulary_menu()

    def _populate_vocabulary_menu(self) -> None:
        session = self._window.session
        domains = session.analysis.available_domains
        names: dict[Domain | None, str] = {domain: str(PROFILES[domain].name) for domain in domains}
        automatic = _("Automatic: {name}", name=names[session.analysis.inferred_domain])
        self.vocabulary_menu.setEnabled(len(domains) > 1)
        for action in self.vocabulary_menu.actions():
            # Deleted later, since one of these actions may have triggered this call.
            self.vocabulary_menu.removeAction(action)
            action.deleteLater()
        for domain, name in {None: automatic, **names}.items():
            is_selected = domain == session.evaluator.config.vocabulary
            add_checkable_action(self.vocabulary_menu, name, partial(session.set_vocabulary, domain), is_selected)

    def _populate_file_menu(self, menu: QMenu) -> None:
        window, session, file_actions = self._window, self._window.session, self._window.file_actions
        self._add_action(menu, _("Open a file…"), file_actions.browse_files, Key.Open, always_enabled=True)
        self._add_action(menu, _("Open a folder of part files…"), file_actions.browse_directory, always_enabled=True)
        self._add_action(menu, _("Paste a table"), file_actions.paste_table, Key.Paste, always_enabled=True)
        self._add_action(menu, _("Type a confusion matrix…"), window.show_matrix_dialog, always_enabled=True)
        self._recent_menu = menu.addMenu(_("Recent files"))
        self._recent_menu.aboutToShow.connect(self._populate_recent_menu)
        if session.recovery.previous_file_name:
            self._add_action(menu, _("Reopen the last analysis"), file_actions.open_last_analysis, always_enabled=True)
        samples = menu.addMenu(_("Samples (synthetic)"))
        for sample in DEMOS:
            self._add_action(
                samples,
                str(sample.title),
                partial(file_actions.open_analysis, sample.analysis_config),
                always_enabled=True,
            )
        self._add_action(menu, _("Reload"), session.loader.reload, Key.Refresh)
        menu.addSeparator()
        self._add_action(menu, _("Columns…"), window.show_columns_dialog, "Ctrl+I")
        self._add_action(menu, _("Add outcomes from a file…"), file_actions.add_outcomes)
        self._add_action(menu, _("Add models from a file…"), file_actions.add_models)
        self._add_action(menu, _("Add rows from a file…"), file_actions.add_rows)
        menu.addSeparator()
        self._add_action(menu, _("Save analysis"), file_actions.save, Key.Save)
        self._add_action(menu, _("Save analysis as…"), file_actions.save_as, "Ctrl+Shift+S")
        self._add_action(
            menu, _("Apply a saved analysis to new data…"), file_actions.apply_saved_analysis, always_enabled=True
        )
        self._add_action(menu, _("Monitor a portfolio…"), file_actions.monitor_portfolio, always_enabled=True)
        menu.addSeparator()
        menu.addMenu(self.export_menu)
        self.export_menu.setEnabled(False)
        menu.addSeparator()
        self._add_action(menu, _("Quit"), window.close, Key.Quit, always_enabled=True)

    def _populate_edit_menu(self, menu: QMenu) -> None:
        history = self._window.session.undo_history
        self.undo_action = self._add_action(menu, "", history.undo, always_enabled=True)
        self.redo_action = self._add_action(menu, "", history.redo, always_enabled=True)
        self.undo_action.setShortcuts(Key.Undo)
        redo_keys = [*QKeySequence.keyBindings(Key.Redo), QKeySequence("Ctrl+Y"), QKeySequence("Ctrl+Shift+Z")]
        # A sequence that is listed twice would be ambiguous, and trigger nothing.
        self.redo_action.setShortcuts(list({keys.toString(): keys for keys in redo_keys}.values()))
        history.changed.connect(self._update_undo_actions)
        self._update_undo_actions()

    def _update_undo_actions(self) -> None:
        history = self._window.session.undo_history
        undo_name, redo_name = history.undo_name, history.redo_name
        self.undo_action.setText(_("Undo: {step}", step=undo_name) if undo_name else _("Undo"))
        self.redo_action.setText(_("Redo: {step}", step=redo_name) if redo_name else _("Redo"))
        self.undo_action.setEnabled(undo_name is not None)
        self.redo_action.setEnabled(redo_name is not None)

    def _populate_recent_menu(self) -> None:
        self._recent_menu.clear()
        for path in preferences.get_recent_files():
            self._add_action(
                self._recent_menu,
                escape_ampersands(path),
                partial(self._window.file_actions.open_paths, [path]),
                always_enabled=True,
            )
        if self._recent_menu.isEmpty():
            self._recent_menu.addAction(_("none")).setEnabled(False)

    def _populate_view_menu(self, menu: QMenu) -> None:
        window = self._window
        self._add_action(menu, _("Next tab"), lambda: window.cycle_tab(1), Key.NextChild)
        self._add_action(menu, _("Previous tab"), lambda: window.cycle_tab(-1), "Ctrl+Shift+Tab")
        self._add_action(menu, _("Go to the slider"), window.focus_slider, "Ctrl+T")
        self._add_action(menu, _("Fill the window with a chart"), window.toggle_chart_expansion, "F11")
        self._add_action(menu, _("Cancel the running job"), window.cancel_or_collapse, "Esc", always_enabled=True)
        menu.addSeparator()
        self.vocabulary_menu = menu.addMenu(_("Field"))
        self.vocabulary_menu.setEnabled(False)
        self._populate_decimals_menu(menu.addMenu(_("Decimal places")))
        # The language menu must be found by someone who cannot read the current language.
        self._populate_preference_menu(menu.addMenu("Language / 语言"), "language", LANGUAGES)
        self._populate_preference_menu(menu.addMenu(_("Theme")), "theme", {"light": _("Light"), "dark": _("Dark")})

    def _populate_decimals_menu(self, menu: QMenu) -> None:
        session, group = self._window.session, QActionGroup(self)
        for decimals in range(MIN_DECIMALS, MAX_DECIMALS + 1):
            action = self._add_action(menu, str(decimals), partial(session.update_config, decimals=decimals))
            action.setCheckable(True)
            group.addAction(action)

        def check_current_value() -> None:
            if session.current_analysis:
                group.actions()[session.evaluator.config.decimals - MIN_DECIMALS].setChecked(True)

        menu.aboutToShow.connect(check_current_value)

    def _populate_preference_menu(self, menu: QMenu, key: str, options: dict[str, str]) -> None:
        group, stored_value = QActionGroup(self), preferences.open_settings().value(key, "")
        for value, text in {"": _("System default"), **options}.items():
            group.addAction(
                add_checkable_action(
                    menu, text, partial(self._window.set_preference, key, value), value == stored_value
                )
            )

    def _populate_help_menu(self, menu: QMenu) -> None:
        window = self._window
        about = f"Scorelens {__version__}\n\n{_('Scorelens works offline, and never changes your files.')}"
        self._add_action(menu, _("Metrics and first steps"), window.show_help, Key.HelpContents, always_enabled=True)
        self._add_action(
            menu,
            _("About Scorelens"),
            lambda: QMessageBox.about(self.window(), "Scorelens", about),
            always_enabled=True,
        )
