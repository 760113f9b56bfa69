"""Undo and redo of the analysis's settings. The stack holds configs, never a dataset or a result."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QKeyEvent, QUndoCommand, QUndoStack

from core.analysis.pipeline import Analysis
from core.base.i18n import LazyString
from core.settings.analysis_config import AnalysisConfig
from core.settings.roles import Roles
from gui.state.load_job import reconfigure_analysis
from gui.state.loader import AnalysisLoader
from gui.state.session_state import SessionState
from gui.state.step_names import get_step_name

_NO_GESTURE = -1  # Qt never merges commands with this id.
_GESTURE_STARTS = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick, QEvent.Type.KeyPress)
_GESTURE_ENDS = (QEvent.Type.MouseButtonRelease, QEvent.Type.KeyRelease)


def _with_untracked_state(config: AnalysisConfig, current: AnalysisConfig) -> AnalysisConfig:
    """Return `config` with the parts of `current` that undo leaves alone: the open tab and the recorded history."""
    choices = replace(config.choices, adds_to_history=current.choices.adds_to_history)
    if choices.history != current.choices.history:
        choices = choices.with_history(current.choices.history)
    return replace(config, choices=choices, display=current.display)


def _is_automatic_change(before: AnalysisConfig, analysis: Analysis) -> bool:
    """Return True if the only change since `before` is the column that the Segments tab selects by itself."""
    choices = analysis.config.choices
    if before.choices.slicing.segments or not choices.slicing.segments:
        return False
    if choices.slicing.segments != (analysis.evaluator.grouping.column_index.suggested_segment,):
        return False
    return before.choices == replace(choices, slicing=replace(choices.slicing, segments=()))


class _Step(QUndoCommand):
    """The settings before and after one change. `UndoHistory` applies them, since that is a background job."""

    def __init__(self, name: LazyString, before: AnalysisConfig, after: AnalysisConfig, gesture_id: int) -> None:
        super().__init__()
        self.name, self.before, self.after, self._gesture_id = name, before, after, gesture_id

    def id(self) -> int:
        return self._gesture_id

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _Step) or other.name is not self.name:
            return False
        self.after = other.after
        self.setObsolete(self.after == self.before)
        return True


class UndoHistory(QObject):
    """Records each change of the session's settings as a step, by observing the session's signals."""

    changed = Signal()  # `undo_name` or `redo_name` may have changed.

    def __init__(self, session: SessionState, loader: AnalysisLoader) -> None:
        super().__init__(session)
        self._loader = loader
        self._session, self._channel = session, (session, "undo")
        self.stack = QUndoStack(self)
        self.stack.indexChanged.connect(self.changed)
        self._recorded: tuple[AnalysisConfig, Roles] | None = None  # The displayed config, and its effective roles.
        self._displayed_index = 0  # It differs from the stack's index while a step is being restored.
        self._gesture_id, self._gesture_count = _NO_GESTURE, 0
        session.dataset_closing.connect(self._clear_steps)
        session.jobs.aborted.connect(self._on_job_aborted)
        session.connect_settings_changed(self._record_change)

    def _get_step(self, index: int) -> _Step:
        step = self.stack.command(index)
        assert isinstance(step, _Step)
        return step

    @property
    def undo_name(self) -> LazyString | None:
        return self._get_step(self.stack.index() - 1).name if self.stack.canUndo() else None

    @property
    def redo_name(self) -> LazyString | None:
        return self._get_step(self.stack.index()).name if self.stack.canRedo() else None

    def merge_gestures_of(self, widget: QObject) -> None:
        """Record the changes of one drag or one held key in `widget` as a single step."""
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.isAutoRepeat():
            return False
        if event.type() in _GESTURE_STARTS:
            self._gesture_count += 1
            self._gesture_id = self._gesture_count
        elif event.type() in _GESTURE_ENDS or event.type() == QEvent.Type.FocusOut:
            self._gesture_id = _NO_GESTURE
        return False

    def _clear_steps(self) -> None:
        self._session.jobs.cancel(self._channel)
        self._recorded, self._displayed_index = None, 0
        self.stack.clear()

    def _record_change(self) -> None:
        analysis = self._session.analysis
        recorded, self._recorded = self._recorded, (analysis.config, analysis.load_result.roles)
        if recorded is None:
            return
        before = _with_untracked_state(recorded[0], analysis.config)
        is_step = before != analysis.config and not _is_automatic_change(before, analysis)
        is_reloaded = recorded[1] is not analysis.load_result.roles
        if is_step or is_reloaded:
            # A step that is still being restored would discard the new settings or data.
            self._session.jobs.cancel(self._channel)
            self.stack.setIndex(self._displayed_index)
        if is_step:
            name = get_step_name(before, analysis.config, recorded[1], analysis.load_result.roles)
            self.stack.push(_Step(name, before, analysis.config, self._gesture_id))
            self._displayed_index = self.stack.index()

    def _on_job_aborted(self) -> None:
        if not self._session.jobs.is_running(self._channel):
            self.stack.setIndex(self._displayed_index)

    @property
    def _is_reading_data(self) -> bool:
        """Whether a load is running that changes no setting, such as a reload. Undo must not cancel that."""
        session = self._session
        return session.jobs.is_running((session, "load")) and self._loader.requested_config == session.analysis.config

    def undo(self) -> None:
        """Restore the settings before the last step, or cancel a change that is still being computed."""
        if self._is_reading_data or self._session.cancel_pending_changes():
            return
        if self.stack.canUndo():
            self.stack.undo()
            self._restore_config(self._get_step(self.stack.index()).before)

    def redo(self) -> None:
        if self.stack.canRedo() and not self._is_reading_data:
            self._session.cancel_pending_changes()
            self.stack.redo()
            self._restore_config(self._get_step(self.stack.index() - 1).after)

    def _restore_config(self, config: AnalysisConfig) -> None:
        session = self._session
        self._gesture_id = _NO_GESTURE
        work = partial(reconfigure_analysis, session.analysis, _with_untracked_state(config, session.analysis.config))
        session.error_occurred.emit(None)
        session.jobs.run(self._channel, work, self._show_restored, foreground=True)

    def _show_restored(self, analysis: Analysis) -> None:
        # The user may have changed the tab, or saved, while the job ran.
        config = _with_untracked_state(analysis.config, self._session.analysis.config)
        if config.choices != analysis.config.choices:
            analysis = analysis.with_choices(config.choices)
        self._recorded, self._displayed_index = None, self.stack.index()
        self._session.restore_analysis(replace(analysis, config=config))
        self._loader.detect_clusters()
