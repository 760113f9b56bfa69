"""File dialogs, native where the platform has them."""

import re
from pathlib import Path

from PySide6.QtCore import QFileInfo
from PySide6.QtWidgets import QFileDialog, QWidget

from core.base.i18n import _
from gui.state import preferences

ANALYSIS_PATTERNS = "*.scorelens"
DATA_PATTERNS = (
    "*.csv *.tsv *.txt *.dat *.gz *.zst *.zip *.xlsx *.xlsm *.xlsb *.xls *.ods "
    "*.parquet *.feather *.orc *.json *.jsonl *.sas7bdat *.xpt *.sav *.dta"
)


def _build_name_filters(patterns: str) -> str:
    return f"{_('Supported files')} ({patterns});;{_('All files')} (*)"


def ask_open_path(parent: QWidget, title: str, patterns: str = DATA_PATTERNS, initial_path: str = "") -> str:
    """Return the path of the file that the user selects, or "" if the user cancels."""
    return QFileDialog.getOpenFileName(
        parent, title, initial_path or str(preferences.get_default_directory()), _build_name_filters(patterns)
    )[0]


def ask_open_paths(parent: QWidget, title: str, patterns: str = DATA_PATTERNS) -> list[str]:
    return QFileDialog.getOpenFileNames(
        parent, title, str(preferences.get_default_directory()), _build_name_filters(patterns)
    )[0]


def ask_analysis_path(parent: QWidget) -> str:
    return ask_open_path(parent, _("Choose the saved analysis"), ANALYSIS_PATTERNS)


def ask_directory(parent: QWidget, title: str, initial_path: str = "") -> str:
    return QFileDialog.getExistingDirectory(parent, title, initial_path or str(preferences.get_default_directory()))


def ask_save_path(parent: QWidget, name: str, file_types: dict[str, str]) -> Path | None:
    """Return the path to save to, or None if the user cancels.

    `file_types` maps each suffix to its display name; the first is the default. A missing suffix is appended.
    """
    filters = {f"{type_name} (*{suffix})": suffix for suffix, type_name in file_types.items()}
    suggested_path = preferences.get_default_directory() / (
        re.sub(r'[\\/:*?"<>|]', " ", name).strip() + next(iter(file_types))
    )
    while True:
        selected_path, selected_filter = QFileDialog.getSaveFileName(
            parent, _("Save"), str(suggested_path), ";;".join(filters)
        )
        if not selected_path:
            return None
        if Path(selected_path).suffix.lower() in file_types:
            return Path(selected_path)
        suggested_path = Path(selected_path + filters.get(selected_filter, next(iter(file_types))))
        # The dialog has not confirmed overwriting the path with the suffix, so it reopens if that path exists.
        # Unlike Path.exists, this does not raise on a disconnected network share.
        if not QFileInfo.exists(str(suggested_path)):
            return suggested_path
