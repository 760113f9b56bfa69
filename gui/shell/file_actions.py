"""The File menu's actions: opening, adding and saving, with their dialogs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QMessageBox, QWidget

from core.base.i18n import LazyString, _
from core.files.formats.clipboard import build_pasted_source
from core.settings import saved_analysis
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from gui.dialogs.files import (
    ANALYSIS_PATTERNS,
    DATA_PATTERNS,
    ask_analysis_path,
    ask_directory,
    ask_open_path,
    ask_open_paths,
    ask_save_path,
)
from gui.state.session import Session

Button = QMessageBox.StandardButton

# Qt's name for the clipboard format in which Excel on Windows provides full-precision numbers.
_EXCEL_MIME_TYPE = 'application/x-qt-windows-mime;value="XML Spreadsheet"'


def get_local_paths(mime_data: QMimeData) -> list[str]:
    return [url.toLocalFile() for url in mime_data.urls() if url.isLocalFile()]


class FileActions:
    def __init__(self, parent: QWidget, session: Session) -> None:
        self._parent, self._session = parent, session
        session.reference_conflict.connect(self._confirm_reference_replacement)

    def _confirm_reference_replacement(self, message: LazyString, overwrite_reference: Callable[[], None]) -> None:
        box = QMessageBox(QMessageBox.Icon.Warning, _("Save analysis"), str(message), Button.Cancel, self._parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        replace_button = box.addButton(_("Replace the reference"), QMessageBox.ButtonRole.DestructiveRole)
        replace_button.clicked.connect(overwrite_reference)
        box.setDefaultButton(Button.Cancel)
        box.open()

    def confirm_discard(self, after_saving: Callable[[], object]) -> bool:
        """Return True if the analysis can be replaced now, asking the user if it has unsaved changes.

        If the user chooses to save, return False and call `after_saving` once the save has succeeded.
        """
        if not self._session.loader.has_unsaved_changes:
            return True
        question = _("The analysis has changed. Save it?")
        answer = QMessageBox.question(self._parent, "Scorelens", question, Button.Save | Button.Discard | Button.Cancel)
        if answer == Button.Save:
            self.save(after_saving)
        return answer == Button.Discard

    def confirm_close(self, after_saving: Callable[[], object]) -> bool:
        """Return True if the window can close, asking about unfinished writes and unsaved changes."""
        question = _("A file is still being written. Close anyway, without it?")
        if self._session.jobs.is_writing:
            answer = QMessageBox.question(self._parent, "Scorelens", question, Button.Yes | Button.No, Button.No)
            if answer != Button.Yes:
                return False
        return self.confirm_discard(after_saving)

    def _run_after_confirmation(self, action: Callable[[], object]) -> None:
        if self.confirm_discard(action):
            action()

    def open_paths(self, paths: Sequence[str]) -> None:
        if paths:
            self._run_after_confirmation(lambda: self._session.loader.open_paths(paths))

    def open_analysis(self, analysis_config: AnalysisConfig) -> None:
        self._run_after_confirmation(lambda: self._session.loader.start_analysis(analysis_config))

    def open_last_analysis(self) -> None:
        self._run_after_confirmation(self._session.open_last_analysis)

    def browse_files(self) -> None:
        self.open_paths(ask_open_paths(self._parent, _("Open"), f"{DATA_PATTERNS} {ANALYSIS_PATTERNS}"))

    def browse_directory(self) -> None:
        if directory := ask_directory(self._parent, _("Open a folder of part files")):
            self.open_paths([directory])

    def paste_table(self) -> None:
        mime_data = QGuiApplication.clipboard().mimeData() or QMimeData()
        if paths := get_local_paths(mime_data):
            self.open_paths(paths)
        elif "\n" in mime_data.text().strip():
            excel_xml = bytes(mime_data.data(_EXCEL_MIME_TYPE).data())
            self.open_analysis(
                AnalysisConfig(Inputs(build_pasted_source(_("Pasted table"), mime_data.text(), excel_xml)))
            )
        else:
            self._session.error_occurred.emit(
                LazyString("The clipboard holds no table. Copy the cells in Excel first.")
            )

    def add_outcomes(self) -> None:
        if path := ask_open_path(self._parent, _("Add outcomes from a file…")):
            self._session.loader.add_outcomes(Source(path))

    def add_models(self) -> None:
        if paths := ask_open_paths(self._parent, _("Add models from a file…")):
            self._session.loader.add_models(tuple(map(Source, paths)))

    def add_rows(self) -> None:
        if paths := ask_open_paths(self._parent, _("Add rows from a file…")):
            self._session.loader.add_rows(tuple(map(Source, paths)))

    def apply_saved_analysis(self) -> None:
        analysis_path = ask_analysis_path(self._parent)
        if not analysis_path:
            return
        current_path = self._session.current_analysis.config.inputs.main.path if self._session.current_analysis else ""
        if data_path := ask_open_path(self._parent, _("Choose the new data"), initial_path=current_path):
            self._run_after_confirmation(
                partial(self._session.loader.apply_saved_analysis, Path(analysis_path), data_path)
            )

    def monitor_portfolio(self) -> None:
        from gui.panels.portfolio import PortfolioWindow

        window = self._parent.findChild(PortfolioWindow) or PortfolioWindow(
            self._parent, self._session, self._open_model
        )
        window.show()
        window.raise_()

    def _open_model(self, analysis_path: Path, data_path: Path | None) -> None:
        """Open the analysis at `analysis_path` on `data_path`, or on its own data if that is None."""
        if data_path is None:
            self.open_paths([str(analysis_path)])
        else:
            self._run_after_confirmation(
                partial(self._session.loader.apply_saved_analysis, analysis_path, str(data_path))
            )

    def save(self, on_saved: Callable[[], object] | None = None) -> None:
        if self._session.loader.saved_path:
            self._session.loader.save(self._session.loader.saved_path, self._session.loader.freeze_on_save, on_saved)
        else:
            self._ask_and_save(on_saved)

    def save_as(self) -> None:
        self._ask_and_save(None)

    def _ask_and_save(self, then: Callable[[], object] | None) -> None:
        box = QMessageBox(
            QMessageBox.Icon.NoIcon,
            _("Save analysis"),
            _("The analysis holds every setting, and no rows."),
            Button.Save | Button.Cancel,
            self._parent,
        )
        freeze = QCheckBox(_("Freeze the cutoff, the bands and the reference's shares for new data"), box)
        freeze.setChecked(self._session.loader.freeze_on_save)
        box.setCheckBox(freeze)
        if box.exec() != Button.Save:
            return
        name = Path(self._session.analysis.file_name).stem
        if path := ask_save_path(self._parent, name, {saved_analysis.ANALYSIS_SUFFIX: _("Scorelens analysis")}):
            self._session.loader.save(path, freeze.isChecked(), then)
