"""The current analysis, the methods that replace it, and the signals that views observe."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from core.analysis.evaluator import Evaluator
from core.analysis.performance.row_listing import ListingFilter
from core.analysis.pipeline import Analysis
from core.analysis.thresholds.policy import Zone
from core.base.formatting import set_decimals
from core.base.i18n import Domain, LazyString, set_domain
from core.base.messages import InputError
from core.settings.analysis_config import DisplayConfig, ReportOptions
from core.settings.evaluation_config import EvaluationConfig, GroupingConfig, ModelConfig
from gui.state.dataclass_updates import accept_fields_of
from gui.state.jobs import JobRunner
from gui.state.load_job import prepare_evaluator
from gui.state.merge_config import pin_segment_column_roles


def _is_row_filter_valid(row_filter: ListingFilter, evaluator: Evaluator) -> bool:
    """Return False if `row_filter` needs a comparison model or a review zone that `evaluator` lacks."""
    if row_filter.kind == "swap":
        return evaluator.comparison_model is not None
    if row_filter.kind == "zone" and row_filter.zone is Zone.REVIEW:
        return evaluator.has_scores and Zone.REVIEW in evaluator.get_policy(evaluator.model).zones
    return True


class SessionState(QObject):
    dataset_changed = Signal()  # The data or the roles changed.
    config_changed = Signal()  # The `EvaluationConfig` changed, on the same data.
    threshold_changed = Signal()  # Only the threshold or the tolerance changed.
    display_changed = Signal()  # The page, row filter, display options or report options changed.
    dataset_closing = Signal()  # Another file is about to replace this one.
    path_changed = Signal(str)  # The path of the data, or of the analysis that it was opened from or saved to.
    role_prompt_requested = Signal(object)  # A `RolePrompt`.
    status_message = Signal(object)  # A `LazyString` that reports completed work.
    error_occurred = Signal(object)  # A `LazyString` that describes the error, or None to clear it.
    history_opened = Signal(object)  # The history of a saved analysis whose data file is missing.
    reference_conflict = Signal(object, object)  # A `Text` about a refused save, and the callback that forces it.
    exported = Signal(object)  # The path of the written file.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs = JobRunner(self)
        self.jobs.failed.connect(self._emit_error)
        self.current_analysis: Analysis | None = None
        self.row_filter = ListingFilter()
        self._submitted_changes: dict[str, Any] = {}  # The config changes that the running job is preparing.

    def connect_settings_changed(self, slot: Callable[[], None]) -> None:
        """Connect `slot` to every signal that follows a change of `analysis.config`."""
        for signal in (self.dataset_changed, self.config_changed, self.threshold_changed, self.display_changed):
            signal.connect(slot)

    @property
    def analysis(self) -> Analysis:
        assert self.current_analysis is not None
        return self.current_analysis

    @property
    def evaluator(self) -> Evaluator:
        return self.analysis.evaluator

    def _emit_error(self, error: InputError) -> None:
        self.error_occurred.emit(error.text)

    def report_saved(self, path: Path) -> None:
        self.status_message.emit(LazyString("Saved “{file}”.", file=path.name))

    def set_analysis(self, analysis: Analysis) -> None:
        """Replace the analysis after a change of data or roles. The caller must emit `dataset_changed`."""
        self.current_analysis, self.row_filter = analysis, ListingFilter()
        set_domain(analysis.domain)
        set_decimals(analysis.config.choices.decimals)
        for name in ("config", "cutoff"):
            self.jobs.cancel((self, name))

    def restore_analysis(self, analysis: Analysis) -> None:
        """Show `analysis`, which is the current file under the settings of an undo step."""
        if analysis.load_result is not self.analysis.load_result or analysis.domain != self.analysis.domain:
            self.set_analysis(analysis)
            self.dataset_changed.emit()
        else:
            self._show_reconfigured(analysis)

    def cancel_pending_changes(self) -> bool:
        """Cancel the changes of settings that are still being computed. Return True if there were any."""
        channels = [(self, name) for name in ("load", "config", "cutoff") if self.jobs.is_running((self, name))]
        for channel in channels:
            self.jobs.cancel(channel)
        if channels:
            self.jobs.aborted.emit()
        return bool(channels)

    def _show_reconfigured(self, analysis: Analysis) -> None:
        self.current_analysis = analysis
        set_decimals(analysis.config.choices.decimals)
        if not _is_row_filter_valid(self.row_filter, analysis.evaluator):
            self.row_filter = ListingFilter()
        self.config_changed.emit()

    def _set_evaluator(self, evaluator: Evaluator) -> None:
        if evaluator.config != self.evaluator.config:
            self._show_reconfigured(pin_segment_column_roles(self.analysis.with_evaluator(evaluator)))

    @accept_fields_of(EvaluationConfig)
    def update_config(self, **changes: Any) -> None:
        """Apply `changes` to the `EvaluationConfig` immediately. They must not need a pass over the rows."""
        self._set_evaluator(self.evaluator.replace_config(**changes))

    @accept_fields_of(ModelConfig)
    def configure_model(self, **changes: Any) -> None:
        """Change fields of the active model's `ModelConfig`."""
        self.update_config(models=self.evaluator.config.with_model(self.evaluator.model, **changes).models)

    def set_vocabulary(self, vocabulary: Domain | None) -> None:
        self.current_analysis = self.analysis.replace_config(vocabulary=vocabulary)
        set_domain(self.analysis.domain)
        self.dataset_changed.emit()

    @property
    def _pending_changes(self) -> dict[str, Any]:
        return self._submitted_changes if self.jobs.is_running((self, "config")) else {}

    @accept_fields_of(EvaluationConfig)
    def update_config_async(self, **changes: Any) -> None:
        """Prepare `changes` to the `EvaluationConfig` in the background, and apply them only if that succeeds."""
        self._submitted_changes = changes = self._pending_changes | changes
        evaluator = self.evaluator.replace_config(**changes)

        def on_done(_result: None) -> None:
            # The config may have changed while the job ran.
            self._set_evaluator(evaluator.with_config(replace(self.evaluator.config, **changes)))

        self.error_occurred.emit(None)
        self.jobs.run((self, "config"), partial(prepare_evaluator, evaluator), on_done, foreground=True)

    @property
    def pending_config(self) -> EvaluationConfig:
        """The config including any change still being prepared, so that rapid changes accumulate."""
        return replace(self.evaluator.config, **self._pending_changes)

    @property
    def grouping_config(self) -> GroupingConfig:
        """The `GroupingConfig` including any change still being prepared, so that rapid changes accumulate."""
        grouping_config: GroupingConfig = self._pending_changes.get("slicing", self.evaluator.config.slicing)
        return grouping_config

    @accept_fields_of(GroupingConfig)
    def update_grouping(self, **changes: Any) -> None:
        """Apply `changes` to the `GroupingConfig` in the background."""
        self.update_config_async(slicing=replace(self.grouping_config, **changes))

    def set_report_options(self, report: ReportOptions) -> None:
        self.current_analysis = replace(self.analysis, config=replace(self.analysis.config, report=report))
        self.display_changed.emit()

    @accept_fields_of(DisplayConfig)
    def update_display(self, **changes: Any) -> None:
        analysis_config = self.analysis.config
        self.current_analysis = replace(
            self.analysis, config=replace(analysis_config, display=replace(analysis_config.display, **changes))
        )
        self.display_changed.emit()
