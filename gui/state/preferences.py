"""Preferences that persist between runs: paths and appearance, never data."""

import os
from pathlib import Path

from PySide6.QtCore import QLocale, QSettings

from core import RESOURCES_DIRECTORY
from core.base.i18n import LANGUAGES

_MAX_RECENT_FILES = 8


def open_settings() -> QSettings:
    """Return the user's settings file, which is in SCORELENS_HOME if that is set."""
    if home := os.environ.get("SCORELENS_HOME"):
        return QSettings(str(Path(home) / "Scorelens.ini"), QSettings.Format.IniFormat)
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "Scorelens", "Scorelens")


def get_recent_files() -> list[str]:
    stored = open_settings().value("recent", [], list)
    return [str(path) for path in stored] if isinstance(stored, list) else []


def add_recent_file(path: str) -> None:
    """Put `path` first in the recent files, unless it is relative or a bundled sample."""
    if Path(path).is_absolute() and not Path(path).is_relative_to(RESOURCES_DIRECTORY):
        open_settings().setValue("recent", list(dict.fromkeys([path, *get_recent_files()]))[:_MAX_RECENT_FILES])


def get_default_directory() -> Path:
    """Return the directory of the most recent file, or else the home directory."""
    if recent := get_recent_files():
        return Path(recent[0]).parent
    return Path.home()


def get_language() -> str:
    """Return the stored language code, or else "zh" or "en" according to the system locale."""
    stored_language = str(open_settings().value("language", ""))
    if stored_language in LANGUAGES:
        return stored_language
    system_language = next(iter(QLocale.system().uiLanguages()), "")
    return "zh" if system_language.startswith("zh") else "en"
