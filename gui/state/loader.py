"""Loading, reloading and saving of the session's analysis."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from core.analysis.persistence import saving
from core.analysis.persistence.history import HistoryUpdate
from core.analysis.persistence.reference_protection import REPLACE_REFERENCE
from core.analysis.target_selection import build_config_for_target
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.data.columns.store import Clusters, ColumnStore
from core.settings import saved_analysis
from core.settings.analysis_config import AnalysisConfig, DisplayConfig, Inputs, ReportOptions, Source
from core.settings.roles import Roles
from gui.state.dataclass_updates import accept_fields_of
from gui.state.load_job import (
    LoadOutcome,
    LoadSuccess,
    ReusableSettings,
    RolePrompt,
    get_reusable_columns,
    has_custom_settings,
    load_analysis,
    load_saved_analysis,
)
from gui.state.merge_config import drop_invalid_settings, merge_concurrent_changes
from gui.state.session_state import SessionState
from gui.state.unsaved_work import OpenedState, has_unsaved_work


class AnalysisLoader:
    def __init__(self, session: SessionState) -> None:
        self._session, self._channel = session, (session, "load")
        self.saved_path: Path | None = None
        self.freeze_on_save = True
        self.history_path: Path | None = None  # The saved analysis that the settings came from.
        self.reusable_settings: ReusableSettings | None = None  # The previous file's settings, while they are offered.
        self._previous_history_path: Path | None = None
        self._saved_config: AnalysisConfig | None = None
        self._as_opened: OpenedState | None = None
        self._generation = 0  # Incremented per dataset, so that a slow job can detect that it is stale.
        # The config being loaded, and the config displayed when the load began. None if another file is loading.
        self._pending_revision: tuple[AnalysisConfig, AnalysisConfig] | None = None

    @property
    def requested_config(self) -> AnalysisConfig:
        """The config including any change that is still loading, so that rapid changes accumulate."""
        if self._pending_revision and self._session.jobs.is_running(self._channel):
            return merge_concurrent_changes(*self._pending_revision, self._session.analysis)
        return self._session.analysis.config

    def _get_significant_settings(self) -> AnalysisConfig:
        """Return the config without what does not count as an unsaved change.

        That is the history, the display state, and the segment column that the Segments tab selects by itself.
        """
        analysis = self._session.analysis
        config = replace(analysis.config.choices.with_history(()), adds_to_history=False)
        if config.slicing.segments == (analysis.evaluator.grouping.column_index.suggested_segment,):
            config = replace(config, slicing=replace(config.slicing, segments=()))
        return replace(analysis.config, roles=analysis.load_result.roles, choices=config, display=DisplayConfig())

    @property
    def has_unsaved_changes(self) -> bool:
        """Without a saved file, only report text and column roles count: a look at a file is not worth a question."""
        if self._as_opened is None:
            return False
        if self.saved_path is not None:
            return self._get_significant_settings() != self._saved_config
        return has_unsaved_work(self._session.analysis, self._as_opened)

    def _start_load_job(
        self, work: Callable[[Progress], LoadOutcome], on_success: Callable[[LoadSuccess], None]
    ) -> None:
        def on_done(outcome: LoadOutcome) -> None:
            if isinstance(outcome, RolePrompt):
                self._session.role_prompt_requested.emit(outcome)
            elif isinstance(outcome, saving.HistoryOnlyAnalysis):
                self._session.history_opened.emit(outcome)
            else:
                on_success(outcome)
                self.detect_clusters()

        self._pending_revision = None
        self._session.jobs.run(self._channel, work, on_done, foreground=True)

    def detect_clusters(self) -> None:
        """Check for repeated ids once the window is idle, and reload the analysis if there are any."""
        session = self._session
        columns, column = session.analysis.load_result.columns, session.analysis.pending_cluster_column
        session.jobs.cancel((session, "clusters"))

        def on_done(clusters: Clusters | None) -> None:
            if clusters and session.analysis.load_result.columns is columns:
                self.revise_config(self.requested_config, columns)

        if column:
            session.jobs.run_when_idle((session, "clusters"), session.analysis.find_pending_clusters, on_done)

    def _switch_dataset(self, loaded: LoadSuccess, source_path: Path | None = None, is_saved: bool = False) -> None:
        """Replace the current dataset with `loaded`.

        `source_path` is the saved analysis whose history the data may be added to. `is_saved` means that the data is
        that analysis's own.
        """
        session = self._session
        session.dataset_closing.emit()
        session.set_analysis(loaded.analysis)
        self._generation += 1
        self.reusable_settings, self._previous_history_path, self.history_path = (
            loaded.reusable_settings,
            self.history_path,
            source_path,
        )
        self.saved_path, self._as_opened = None, OpenedState.from_study(loaded.analysis)
        if is_saved:
            self.saved_path, self._saved_config, self.freeze_on_save = (
                source_path,
                self._get_significant_settings(),
                loaded.was_frozen,
            )
        session.path_changed.emit(str(self.saved_path or loaded.analysis.config.inputs.main.path))
        session.dataset_changed.emit()

    def start_analysis(self, analysis_config: AnalysisConfig, columns: ColumnStore | None = None) -> None:
        """Load `analysis_config` as a new analysis. `columns` reuses files that are already open."""
        previous_analysis = self._session.current_analysis
        if previous_analysis and not (self.saved_path or has_custom_settings(previous_analysis)):
            previous_analysis = None
        self._start_load_job(
            partial(load_analysis, analysis_config, columns=columns, previous_analysis=previous_analysis),
            self._switch_dataset,
        )

    def open_paths(self, paths: Sequence[str]) -> None:
        """Open a saved analysis, or data files whose rows are concatenated."""
        first_path = Path(paths[0]).absolute()
        if first_path.suffix.lower() == saved_analysis.ANALYSIS_SUFFIX:
            self._start_load_job(
                partial(load_saved_analysis, first_path),
                partial(self._switch_dataset, source_path=first_path, is_saved=True),
            )
        else:
            main, *appended_sources = (Source(str(Path(path).absolute())) for path in paths)
            self.start_analysis(AnalysisConfig(Inputs(main, tuple(appended_sources))))

    def open_recovery_copy(self, path: Path) -> None:
        """Open the recovery copy at `path` as an analysis that has not been saved."""

        def on_loaded(loaded: LoadSuccess) -> None:
            self._switch_dataset(loaded)
            # The recovery copy is overwritten in time, so its report text counts as unsaved work.
            self._as_opened = replace(OpenedState.from_study(loaded.analysis), report=ReportOptions())

        self._start_load_job(partial(load_saved_analysis, path), on_loaded)

    def apply_saved_analysis(self, path: Path, data_path: str) -> None:
        """Run the analysis saved at `path` on the file at `data_path`."""

        def load_new_data(progress: Progress) -> LoadOutcome:
            analysis_config = saved_analysis.read_saved_analysis(path).build_config_for_file(data_path)
            # New data is opened for comparison with the reference, whichever tab was saved.
            if analysis_config.choices.frozen:
                analysis_config = replace(analysis_config, display=replace(analysis_config.display, page="stability"))
            return load_analysis(analysis_config, progress)

        self._start_load_job(load_new_data, partial(self._switch_dataset, source_path=path))

    def reuse_settings(self, settings: ReusableSettings, inputs: Inputs) -> None:
        """Load `inputs` with the previous file's `settings`."""
        # A file that cannot be opened without these settings has not replaced the previous file yet.
        source_path = self._previous_history_path if settings is self.reusable_settings else self.history_path
        self._start_load_job(
            lambda progress: load_analysis(settings.build_config(inputs, progress), progress),
            partial(self._switch_dataset, source_path=source_path),
        )

    def _load_revision(self, revised_config: AnalysisConfig, columns: ColumnStore | None = None) -> None:
        """Load `revised_config` for the current file, keeping the changes that the user makes meanwhile."""
        session, previous_config = self._session, self._session.analysis.config

        def on_loaded(loaded: LoadSuccess) -> None:
            analysis, grouping_config = loaded.analysis, session.grouping_config
            analysis_config = merge_concurrent_changes(analysis.config, previous_config, session.analysis)
            # A grouping change needs its own background job, which is started below.
            config = replace(analysis_config.choices, slicing=analysis.config.choices.slicing)
            if config != analysis.config.choices:
                analysis = analysis.with_evaluator(analysis.evaluator.with_config(config))
            session.set_analysis(replace(analysis, config=replace(analysis_config, choices=config)))
            session.dataset_changed.emit()
            if grouping_config != previous_config.choices.slicing:
                session.update_config_async(slicing=grouping_config)

        self._start_load_job(partial(load_analysis, revised_config, columns=columns), on_loaded)
        self._pending_revision = revised_config, previous_config

    def revise_config(self, analysis_config: AnalysisConfig, columns: ColumnStore | None = None) -> None:
        """Reload the current file with other roles or read options, or start a new analysis for another file."""
        current_analysis = self._session.current_analysis
        if current_analysis is None or analysis_config.inputs.main.path != current_analysis.config.inputs.main.path:
            self.start_analysis(analysis_config, columns)
            return
        if self._session.jobs.is_running(self._channel) and self._pending_revision is None:
            return  # Another file is loading, and this change was meant for the old one.
        columns = columns or get_reusable_columns(current_analysis, analysis_config.inputs)
        config = drop_invalid_settings(
            analysis_config.choices, current_analysis.load_result.roles, analysis_config.roles
        )
        self._load_revision(replace(analysis_config, choices=config), columns)

    @accept_fields_of(Roles)
    def assign_roles(self, **roles: Any) -> None:
        """Change `roles` and reload. Dependent roles are inferred again unless the user has set them."""
        analysis_config = self.requested_config
        changes: dict[str, Any] = {
            "truth": analysis_config.roles.truth or self._session.analysis.load_result.roles.truth
        }
        if "truth" in roles or "task" in roles:
            changes |= {"task": None, "positive": None, "also_positive": ()}
        if "truth" in roles:
            changes["leave_out"] = None
        new_roles = replace(analysis_config.roles, **changes | roles)
        scores = tuple(name for name in new_roles.scores if name != new_roles.truth)
        predicted = tuple(name for name in new_roles.predicted if name != new_roles.truth)
        self.revise_config(replace(analysis_config, roles=replace(new_roles, scores=scores, predicted=predicted)))

    def select_target(self, index: int) -> None:
        """Make the target at `index` the active one for all tabs."""
        analysis = self._session.analysis
        if analysis.evaluator.dataset.targets and index != self.requested_config.roles.target_index:
            self.revise_config(build_config_for_target(analysis, index))

    def rename_model(self, column: str, name: str) -> None:
        """Rename the model in `column`, keeping its cutoff and bands. An empty `name` restores the column's name."""
        analysis_config = self.requested_config
        self.revise_config(
            replace(
                analysis_config, choices=analysis_config.choices.with_display_names({column: name.strip() or column})
            )
        )

    def add_outcomes(self, source: Source) -> None:
        analysis_config = self.requested_config
        roles = analysis_config.roles.with_truth(None, analysis_config.choices.is_frozen)
        self.revise_config(
            replace(analysis_config, inputs=replace(analysis_config.inputs, truth_file=source), roles=roles)
        )

    def add_models(self, sources: tuple[Source, ...]) -> None:
        analysis_config = self.requested_config
        inputs = replace(analysis_config.inputs, model_files=analysis_config.inputs.model_files + sources)
        roles = replace(analysis_config.roles, scores=(), predicted=(), decisions=None)
        self.revise_config(replace(analysis_config, inputs=inputs, roles=roles))

    def add_rows(self, sources: tuple[Source, ...]) -> None:
        analysis_config = self.requested_config
        self.revise_config(
            replace(
                analysis_config,
                inputs=replace(analysis_config.inputs, appended=analysis_config.inputs.appended + sources),
            )
        )

    def reload(self) -> None:
        self._load_revision(self.requested_config.with_new_data())

    def _apply_history(self, recorded: HistoryUpdate) -> None:
        previous_analysis = self._session.analysis
        analysis = recorded.apply_to(previous_analysis)
        if analysis.config != previous_analysis.config:
            self._session.current_analysis = analysis
            self._session.config_changed.emit()

    @property
    def can_add_to_history(self) -> bool:
        if self.history_path is None or self._session.current_analysis is None:
            return False
        config = self._session.evaluator.config
        return config.adds_to_history and self._session.evaluator.model in config.frozen

    def add_to_history(self) -> None:
        analysis, path, generation = self._session.analysis, self.history_path, self._generation
        assert path is not None

        def on_done(recorded: HistoryUpdate) -> None:
            if generation == self._generation:
                self._apply_history(recorded)
                self._session.update_display(page="stability")
            self._session.report_saved(path)

        self._session.jobs.run_write(f"{path} history", partial(saving.add_to_history, analysis, path), on_done)

    def save(self, path: Path, freeze: bool, on_saved: Callable[[], object] | None = None) -> None:
        """Save the analysis and call `then`. If a stored reference would be replaced, ask for confirmation first."""
        analysis, settings, generation = self._session.analysis, self._get_significant_settings(), self._generation

        def on_done(recorded: HistoryUpdate) -> None:
            if generation == self._generation:
                self.saved_path, self._saved_config, self.freeze_on_save = path, settings, freeze
                self.history_path = path
                self._apply_history(recorded)
                self._session.path_changed.emit(str(path))
            self._session.report_saved(path)
            if on_saved:
                on_saved()

        def on_failed(error: InputError) -> None:
            if error.setting == REPLACE_REFERENCE:
                self._session.reference_conflict.emit(error.text, overwrite_reference)
            else:
                self._session.error_occurred.emit(error.text)

        def overwrite_reference() -> None:
            self._session.jobs.run_write(
                str(path), partial(saving.save_analysis, analysis, path, freeze, replace_reference=True), on_done
            )

        self._session.jobs.run_write(
            str(path), partial(saving.save_analysis, analysis, path, freeze), on_done, on_failed
        )
