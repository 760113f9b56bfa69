"""The background part of loading data. It returns an analysis ready to show, or a prompt for the user."""

from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from core.analysis.comparison import metric_differences
from core.analysis.diagnostics.feature_binning import is_cheap_to_bin
from core.analysis.evaluator import Evaluator
from core.analysis.notices import collect_notices
from core.analysis.persistence import saving
from core.analysis.pipeline import Analysis, run_analysis
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.store import ColumnStore
from core.files.provenance import Provenance
from core.settings import saved_analysis
from core.settings.analysis_config import AnalysisConfig, Inputs
from core.settings.evaluation_config import EvaluationConfig, GroupingConfig
from core.settings.saved_analysis import SavedAnalysis


@dataclass(frozen=True)
class ReusableSettings:
    """The previous file's settings, offered for the next file. A saved analysis adds only variables and history."""

    settings: SavedAnalysis
    # A large file's variables are read only if the offer is accepted. None of its rows are kept until then.
    deferred_provenance: Provenance | None = None

    def build_config(self, inputs: Inputs, progress: Progress) -> AnalysisConfig:
        """Return these settings applied to `inputs`, first rereading the previous file if that was deferred."""
        settings = self.settings
        if self.deferred_provenance and self.deferred_provenance.is_current:
            settings = saving.to_saved_analysis(run_analysis(settings.analysis, progress), True, progress)
        return replace(settings.build_config_for_file(inputs.main.path), inputs=inputs)


@dataclass(frozen=True)
class LoadSuccess:
    analysis: Analysis
    reusable_settings: ReusableSettings | None  # The previous file's settings, if they are compatible with this file.
    was_frozen: bool = False  # For a saved analysis: whether it was saved with a frozen reference.


@dataclass(frozen=True)
class RolePrompt:
    """A config that the user must complete in the Columns dialog, with the columns if the file could be opened."""

    analysis_config: AnalysisConfig
    columns: ColumnStore | None
    error: InputError | None
    reusable_settings: ReusableSettings | None = None


type LoadOutcome = LoadSuccess | RolePrompt | saving.HistoryOnlyAnalysis


def precompute_metrics(evaluator: Evaluator) -> None:
    """Cache what the slider reads on the GUI thread, and what several views would otherwise compute concurrently."""
    evaluator.prepare_slider()
    collect_notices(evaluator)
    for metric in evaluator.iter_metrics(evaluator.model):
        if evaluator.is_prominent(metric):
            evaluator.evaluate_metric(metric, evaluator.model)


def prepare_evaluator(evaluator: Evaluator, progress: Progress) -> None:
    """Make the passes over the rows that a change of `evaluator.config` needs."""
    # The allocator would otherwise retain the memory of every earlier filter's arrays.
    psutil.heap_trim()
    evaluator.prepare(progress)
    metric_differences.precompute_bootstrap(evaluator, progress)
    precompute_metrics(evaluator)


def get_reusable_columns(analysis: Analysis, inputs: Inputs) -> ColumnStore | None:
    """Return the columns of `analysis` if they were read from `inputs` and the files have not changed since."""
    columns = analysis.load_result.columns
    if inputs == analysis.config.inputs and columns.provenance.is_current:
        return columns
    return None


def _get_dataset_settings(config: AnalysisConfig) -> object:
    """Return the settings from which a dataset is built."""
    names = {column: model.display_name for column, model in config.choices.models.items() if model.display_name}
    return config.inputs, config.roles, config.choices.is_frozen, names


def reconfigure_analysis(analysis: Analysis, config: AnalysisConfig, progress: Progress) -> Analysis:
    """Return `analysis` under `config`, building its dataset again only if `config` needs another."""
    if _get_dataset_settings(config) == _get_dataset_settings(analysis.config):
        analysis = replace(analysis.with_choices(config.choices), config=config)
    else:
        columns = get_reusable_columns(analysis, config.inputs)
        analysis = run_analysis(config, progress, columns, wait_for_clusters=False)
    prepare_evaluator(analysis.evaluator, progress)
    return analysis


def has_custom_settings(analysis: Analysis) -> bool:
    """Return True if the user has set anything worth reusing. Selecting a segment or a sample does not count."""
    config = replace(analysis.config.choices, slicing=GroupingConfig(), variable=None)
    return (
        analysis.load_result.roles.settled
        or config != EvaluationConfig()
        or bool(analysis.config.roles.low_is_positive)
    )


def _find_reusable_settings(
    previous_analysis: Analysis | None, analysis_config: AnalysisConfig, columns: ColumnStore | None, progress: Progress
) -> ReusableSettings | None:
    """Return the settings of `previous_analysis` if they fit `columns` and the new file has none of its own.

    Users often open next month's file directly instead of applying a saved analysis.
    """
    if previous_analysis is None or columns is None or analysis_config != AnalysisConfig(analysis_config.inputs):
        return None
    saved_settings = saving.to_saved_analysis(previous_analysis, freeze=True)
    if not saving.is_compatible_data(saved_settings, columns):
        return None
    provenance = previous_analysis.load_result.columns.provenance
    if provenance.is_current and is_cheap_to_bin(previous_analysis.evaluator):
        return ReusableSettings(saving.to_saved_analysis(previous_analysis, True, progress))
    return ReusableSettings(saved_settings, deferred_provenance=provenance)


def _add_file_name(file_name: str, error: InputError) -> InputError:
    """Prefix `error` with `file_name` unless it quotes a name, since another file's results may be on screen."""
    if "“" in str(error.text):
        return error
    return InputError(LazyString("“{file}”: {problem}", file=file_name, problem=error.text))


def _reword_missing_truth_error(error: InputError) -> InputError:
    """Reword a missing-outcomes error to say that the previous file's settings allow monitoring without them."""
    if error.setting not in ("truth", "truth_file") or error.candidates:
        return error
    text = LazyString("No outcomes were found. With the last file's settings, this one can be monitored without them.")
    return InputError(text, "truth_file")


def load_analysis(
    analysis_config: AnalysisConfig,
    progress: Progress,
    columns: ColumnStore | None = None,
    previous_analysis: Analysis | None = None,
) -> LoadSuccess | RolePrompt:
    """Run `analysis_config`, or return a `RolePrompt` if the Columns dialog can resolve its error.

    `previous_analysis` is given if its settings may be offered for this file.
    """
    try:
        columns = columns or ColumnStore(analysis_config.inputs, progress)
        analysis = run_analysis(analysis_config, progress, columns, wait_for_clusters=False)
    except InputError as error:
        if error.setting in (None, "where", "group"):  # The Columns dialog cannot fix these errors.
            raise _add_file_name(Path(analysis_config.inputs.main.path).name, error) from None
        if reusable_settings := _find_reusable_settings(previous_analysis, analysis_config, columns, progress):
            return RolePrompt(analysis_config, columns, _reword_missing_truth_error(error), reusable_settings)
        return RolePrompt(analysis_config, columns, error)
    precompute_metrics(analysis.evaluator)
    return LoadSuccess(analysis, _find_reusable_settings(previous_analysis, analysis_config, columns, progress))


def load_saved_analysis(path: Path, progress: Progress) -> LoadOutcome:
    """Run the analysis saved at `path` on its own data, or return only its history if that data is missing."""
    stored_analysis = saved_analysis.read_saved_analysis(path)
    if history := saving.get_history_only(stored_analysis):
        return history
    analysis_config, remarks = saving.reopen_analysis(stored_analysis, progress)
    outcome = load_analysis(analysis_config, progress)
    if isinstance(outcome, RolePrompt):
        return outcome
    return LoadSuccess(
        replace(outcome.analysis, extra_notices=remarks), None, was_frozen=bool(stored_analysis.for_new_data)
    )
