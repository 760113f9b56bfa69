"""Conversion between an `Analysis` and its saved file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from core.analysis.diagnostics.feature_history import preload_variables
from core.analysis.persistence.history import HistoryUpdate, compute_opening_periods, update_history
from core.analysis.persistence.reference_protection import is_same_distribution, preserve_references
from core.analysis.persistence.target_references import freeze_references, with_other_references
from core.analysis.pipeline import Analysis
from core.analysis.privacy.anonymizer import Anonymizer
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice
from core.data.columns.labels import to_label_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.store import ColumnStore
from core.files.errors import translate_io_errors
from core.files.locking import lock_file
from core.files.provenance import Provenance
from core.files.writing import check_target_not_input, write_atomically
from core.settings.analysis_config import AnalysisConfig, Inputs
from core.settings.evaluation_config import MonitoringHistory, Snapshot
from core.settings.migrations import FORMAT_VERSION
from core.settings.roles import ROLES, TaskKind
from core.settings.saved_analysis import SavedAnalysis, read_saved_analysis


def to_saved_analysis(analysis: Analysis, freeze: bool, progress: Progress | None = None) -> SavedAnalysis:
    """Return the savable form of `analysis`, with every inferred setting made explicit.

    With `freeze`, it includes each model's reference. Unread variables are read for that only if `progress` is given.
    """
    evaluator, roles = analysis.evaluator, analysis.load_result.roles
    references = freeze_references(analysis, progress) if freeze else {}
    unassigned_columns = tuple(
        name for name in analysis.load_result.columns.table.names if roles.get_role(name) is None
    )
    config = analysis.config.choices.with_all_models(reference=None, other_references=())
    config = replace(config, default_model=config.default_model or config.get_column(evaluator.model))
    if not (freeze and config.is_frozen):
        config = replace(config.with_all_models(opening_series=None, other_opening_series=()), is_frozen=False)
    for model, snapshot in references.items():
        config = config.with_model(model, reference=snapshot)
    if progress and not config.is_frozen:
        for series in compute_opening_periods(analysis, references):
            config = config.with_columns([series.column], opening_series=series)
    if freeze:
        config = with_other_references(analysis, config, progress)
    special = roles.special | evaluator.grouping.column_index.get_special_segments(config.slicing)
    roles = replace(roles, settled=True, set_aside=unassigned_columns, special=special)
    return SavedAnalysis(FORMAT_VERSION, replace(analysis.config, roles=roles, choices=config), ())


def _read_existing(path: Path) -> SavedAnalysis | None:
    """Return the analysis that a save to `path` would overwrite, or None if there is no file or an empty one.

    Raises InputError for any other file that cannot be read: whatever damaged it, it may hold years of history.
    """
    with translate_io_errors(path.name):
        if not path.is_file() or not path.stat().st_size:
            return None
    try:
        return read_saved_analysis(path)
    except InputError as error:
        text = LazyString("{problem} It may hold a history, so save under another name.", problem=error.text)
        raise InputError(text) from None


def _with_history(saved: SavedAnalysis, history: MonitoringHistory) -> SavedAnalysis:
    return saved.with_choices(replace(saved.analysis.choices.with_history(history), adds_to_history=False))


def _with_absent_roles(saved: SavedAnalysis, existing: SavedAnalysis, column_names: list[str]) -> SavedAnalysis:
    """Return `saved` with the roles from `existing` whose columns are not in `column_names`.

    One month's file may lack a column that the next has again.
    """
    roles, existing_roles = saved.analysis.roles, existing.analysis.roles
    for role in (role for role in ROLES if role.is_optional and (role.several or getattr(roles, role.key) is None)):
        for column in existing_roles.get_columns(role):
            if column not in column_names:
                roles = roles.with_role(column, role)
    absent_columns = (name for name in existing_roles.set_aside if name not in column_names)
    roles = replace(roles, set_aside=(*roles.set_aside, *absent_columns))
    return replace(saved, analysis=replace(saved.analysis, roles=roles))


def _anonymize(saved: SavedAnalysis, anonymizer: Anonymizer) -> SavedAnalysis:
    return saved.with_choices(anonymizer.anonymize(saved.analysis.choices))


def _write_analysis(
    saved: SavedAnalysis, recording: HistoryUpdate, path: Path, analysis: Analysis, anonymizer: Anonymizer
) -> HistoryUpdate:
    """Write `saved` with the history of `recording`, and return `recording` as it was stored."""
    saved = _anonymize(_with_history(saved, recording.history), anonymizer)
    content = saved.to_json(path)
    with write_atomically(path, analysis.config.inputs) as temporary_path:
        temporary_path.write_bytes(content)
    notices = (*recording.notices, *anonymizer.build_notices(analysis.evaluator.config))
    return HistoryUpdate(saved.analysis.choices.history, notices)


def _anonymize_study(analysis: Analysis, anonymizer: Anonymizer, progress: Progress) -> Analysis:
    """Return `study` under its anonymized references, so that its periods join the anonymized series on disk."""
    config = anonymizer.anonymize(analysis.evaluator.config)
    if config != analysis.evaluator.config:
        analysis = analysis.with_choices(config)
    if config.adds_to_history:
        preload_variables(analysis.evaluator, progress)
    return analysis


def _get_present_references(analysis: Analysis, saved: SavedAnalysis) -> dict[str, Snapshot]:
    """Return the references in `saved` of the models in `study`, keyed by their display names in `study`."""
    configs = saved.analysis.choices.models
    references = {column: config.reference for column, config in configs.items() if config.reference}
    return {
        model.name: references[model.column]
        for model in analysis.evaluator.dataset.models
        if model.column in references
    }


def _reject_pasted_data(inputs: Inputs) -> None:
    if any(source.pasted is not None for source in inputs.sources):
        raise InputError(
            LazyString("An analysis holds no rows, so pasted data must be saved as a file and opened first.")
        )


def save_recovery_copy(analysis: Analysis, path: Path, progress: Progress) -> None:
    """Overwrite `path` with the anonymized settings of `analysis`, without the names of the report's signatories.

    Raises InputError for pasted data, and for a filter that selects a person.
    """
    config, provenance = analysis.config, analysis.load_result.columns.provenance
    _reject_pasted_data(config.inputs)
    anonymizer = Anonymizer(analysis.evaluator)
    anonymizer.reject_personal_filters(config.choices, config.report.cards)
    report = replace(config.report, author="", reviewer="", approver="")
    saved = to_saved_analysis(replace(analysis, config=replace(config, report=report)), config.choices.is_frozen)
    if provenance.is_current:
        saved = replace(saved, sha256=tuple(provenance.compute_digests(progress)))
    content = _anonymize(saved, anonymizer).to_json(path)
    with write_atomically(path, config.inputs) as temporary_path:
        temporary_path.write_bytes(content)


def save_analysis(
    analysis: Analysis, path: Path, freeze: bool, progress: Progress, replace_reference: bool = False
) -> HistoryUpdate:
    """Write the settings of `study` to `path`, keeping every period of the history that is stored there.

    Raises InputError if that would discard a stored reference, unless `replace_reference` is True.
    """
    inputs, adds_to_history = analysis.config.inputs, analysis.evaluator.config.adds_to_history
    _reject_pasted_data(inputs)
    check_target_not_input(path, inputs)
    # Save the settings even if the data file has changed. With no hash, reopening will report the change.
    provenance = analysis.load_result.columns.provenance
    if provenance.is_current:
        digests = tuple(provenance.compute_digests(progress))
        saved = replace(to_saved_analysis(analysis, freeze, progress), sha256=digests)
    else:
        saved = to_saved_analysis(analysis, freeze)
    if adds_to_history:
        preload_variables(analysis.evaluator, progress)
    anonymizer = Anonymizer(analysis.evaluator)
    anonymizer.reject_personal_filters(analysis.evaluator.config, analysis.config.report.cards)
    saved, anonymous_study = _anonymize(saved, anonymizer), _anonymize_study(analysis, anonymizer, progress)
    with lock_file(path, progress):
        existing = _read_existing(path)
        existing = existing and _anonymize(existing, anonymizer)
        if existing and not replace_reference:
            saved = preserve_references(saved, existing, path.name)
        if existing and analysis.evaluator.config.frozen:
            saved = _with_absent_roles(saved, existing, list(analysis.load_result.columns.table.names))
        disk_history = existing.analysis.choices.history if existing else ()
        recording = update_history(
            anonymous_study, _get_present_references(analysis, saved) if adds_to_history else {}, disk_history
        )
        return _write_analysis(saved, recording, path, analysis, anonymizer)


def add_to_history(analysis: Analysis, path: Path, progress: Progress) -> HistoryUpdate:
    """Add the data's periods to the analysis at `path`, leaving its settings unchanged."""
    preload_variables(analysis.evaluator, progress)
    anonymizer = Anonymizer(analysis.evaluator)
    anonymous_study = _anonymize_study(analysis, anonymizer, progress)
    evaluator = anonymous_study.evaluator
    references = {model: snapshot for model, snapshot in evaluator.config.frozen.items() if model in evaluator.models}
    with lock_file(path, progress):
        existing = _anonymize(read_saved_analysis(path), anonymizer)
        recording = update_history(anonymous_study, references, existing.analysis.choices.history)
        return _write_analysis(existing, recording, path, analysis, anonymizer)


def is_monitored_by(analysis: Analysis, path: Path) -> bool:
    """Return True if `study` is new data, and `path` stores the frozen reference of at least one of its models."""
    config = analysis.evaluator.config
    existing = _read_existing(path)
    if existing is None or not config.adds_to_history:
        return False
    references = _get_present_references(analysis, existing)
    return any(is_same_distribution(config.frozen.get(model), snapshot) for model, snapshot in references.items())


@dataclass(frozen=True)
class HistoryOnlyAnalysis:
    """A saved analysis whose data file is missing, with the message that says so."""

    analysis_config: AnalysisConfig
    text: LazyString


def _find_missing_source(saved: SavedAnalysis) -> str | None:
    for source in saved.analysis.inputs.sources:
        with translate_io_errors(Path(source.path).name):
            if not Path(source.path).exists():
                return source.path
    return None


def get_history_only(saved: SavedAnalysis) -> HistoryOnlyAnalysis | None:
    """Return a history-only view if `saved` has a history and its data is missing, else None."""
    if not saved.analysis.choices.history:
        return None
    missing_path = _find_missing_source(saved)
    if missing_path is None:
        return None
    return HistoryOnlyAnalysis(
        saved.analysis, LazyString("“{file}” was not found, so only the history is shown.", file=missing_path)
    )


def reopen_analysis(saved: SavedAnalysis, progress: Progress) -> tuple[AnalysisConfig, tuple[Notice, ...]]:
    """Return the config for the saved analysis's own data, with a notice if the data has changed.

    Raises `InputError` if a source file is missing.
    """
    inputs = saved.analysis.inputs
    if missing_path := _find_missing_source(saved):
        text = LazyString(
            "The analysis needs “{file}”, which was not found. Put it back, or apply the analysis to another file.",
            file=missing_path,
        )
        raise InputError(text)
    if tuple(Provenance.from_inputs(inputs).compute_digests(progress)) == saved.sha256:
        return saved.analysis, ()
    return saved.analysis.with_new_data(), (Notice(LazyString("The data has changed since this analysis was saved.")),)


def _matches_frozen_scale(column: ColumnProfile, frozen: Snapshot) -> bool:
    """Return True if the column's median is near the frozen bands, and its spread within 20 times of theirs.

    For labels, it must share a class with `frozen`.
    """
    if frozen.classes:
        return not column.classes.isdisjoint(map(to_label_key, frozen.classes))
    if not column.is_numeric or len(frozen.edges) < 2:
        return column.is_numeric
    low, high = min(frozen.edges), max(frozen.edges)
    p10, median, p90 = np.quantile(column.numbers, [0.1, 0.5, 0.9]).tolist()
    is_near = low - (high - low) <= median <= high + (high - low)
    return bool(is_near and (high - low) / 20 <= p90 - p10 <= (high - low) * 20)


def _matches_saved_outcome(column: ColumnProfile, saved: SavedAnalysis) -> bool:
    """Return True if the values of `column` are plausible for the saved task and positive class."""
    roles = saved.analysis.roles
    if column.is_blank:
        return True
    if roles.task is TaskKind.REGRESSION:
        return column.is_numeric and len(column.classes) > 2
    if roles.task is TaskKind.MULTICLASS:
        return not column.is_fractional
    # The first rows may contain only one class.
    return len(column.classes) < 2 or (len(column.classes) <= 3 and to_label_key(str(roles.positive)) in column.classes)


def is_compatible_data(saved: SavedAnalysis, columns: ColumnStore) -> bool:
    """Return True if `columns` look like new output of the saved models. Outcomes and dates may be absent."""
    profile, analysis_config = TableProfile(columns), saved.build_config_for_file("")
    roles = analysis_config.roles
    required_columns = [
        name
        for role in ROLES
        if not role.is_optional and role.key not in ("truth", "decisions")
        for name in roles.get_columns(role)
    ]
    required_columns += [condition.column for condition in analysis_config.choices.slicing.where]
    if not set(required_columns) <= profile.columns.keys():
        return False
    if roles.truth in profile.columns and not _matches_saved_outcome(profile[roles.truth], saved):
        return False
    references = {analysis_config.choices.get_column(model): snapshot for model, snapshot in saved.for_new_data.items()}
    frozen = {column: snapshot for column, snapshot in references.items() if column in profile.columns}
    return all(_matches_frozen_scale(profile[column], snapshot) for column, snapshot in frozen.items())
