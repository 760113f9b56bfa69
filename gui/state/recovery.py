"""Keeps the settings of the open analysis on disk, so that the next run can offer them again."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from core.analysis.persistence.saving import save_recovery_copy
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.settings.analysis_config import AnalysisConfig
from core.settings.saved_analysis import ANALYSIS_SUFFIX, read_saved_analysis
from gui.state import preferences
from gui.state.session_state import SessionState

_WRITE_DELAY_MS = 2000


class RecoveryStore(QObject):
    """Writes this run's analysis to one file, and keeps the previous run's on offer in another."""

    def __init__(self, session: SessionState) -> None:
        super().__init__(session)
        self._session = session
        directory = Path(preferences.open_settings().fileName()).parent
        self._current_path = directory / f"current{ANALYSIS_SUFFIX}"
        self.previous_path = directory / f"previous{ANALYSIS_SUFFIX}"
        self.previous_file_name: str | None = None  # The data file of the previous run's analysis, if there is one.
        self._written_config: AnalysisConfig | None = None
        with suppress(OSError):
            self._current_path.replace(self.previous_path)
        with suppress(InputError):
            self.previous_file_name = read_saved_analysis(self.previous_path).data_file_name
        self._timer = QTimer(self, singleShot=True, interval=_WRITE_DELAY_MS)
        self._timer.timeout.connect(self._start_write)
        session.connect_settings_changed(self._schedule_write)

    def _schedule_write(self) -> None:
        self._timer.start()

    def _write_analysis(self, analysis: Analysis, progress: Progress) -> None:
        # If the analysis may not be stored or the directory is read-only, the previous copy stays.
        with suppress(InputError, OSError):
            self._current_path.parent.mkdir(parents=True, exist_ok=True)
            save_recovery_copy(analysis, self._current_path, progress)
        self._written_config = analysis.config

    def _start_write(self) -> None:
        work = partial(self._write_analysis, self._session.analysis)
        self._session.jobs.run_when_idle((self, "write"), work, lambda _result: None)

    def flush(self) -> None:
        """Write any change that is not yet on disk. Call it after the session's jobs have shut down."""
        self._timer.stop()
        analysis = self._session.current_analysis
        if analysis and analysis.config is not self._written_config:
            self._write_analysis(analysis, Progress())
