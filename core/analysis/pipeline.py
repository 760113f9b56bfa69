"""The pipeline from settings to an evaluated analysis, shared by the GUI and the command line."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from core.analysis.comparison.metric_differences import list_comparable_metrics, rank_models
from core.analysis.evaluator import Evaluator
from core.analysis.grade_assignment import get_grade_column, get_grade_split
from core.analysis.notices import build_calibration_notices, collect_notices, iter_empty_band_notices
from core.base.concurrency import Progress
from core.base.i18n import Domain, LazyString
from core.base.messages import Inference, InputError, Notice
from core.data.columns.clusters import find_clusters
from core.data.columns.profile import TableProfile
from core.data.columns.store import Clusters, ColumnStore
from core.data.dataset import Dataset, Model, OutputType
from core.data.empty_label_sets import reopen_for_empty_sets
from core.data.immature_outcomes import exclude_immature_outcomes
from core.data.infer.offers import list_basic_inferences
from core.data.infer.rule_flags import set_aside_rule_flags
from core.data.infer.targets import infer_targets
from core.data.infer.vocabulary import guess_domain
from core.data.load import LoadResult, load_dataset
from core.data.recurring_ids import is_recurring_id, list_id_candidates
from core.data.reshape.aggregated import get_original_columns
from core.data.sheets import select_sheet
from core.data.targets import load_targets
from core.settings.analysis_config import AnalysisConfig
from core.settings.evaluation_config import EvaluationConfig, Strategy
from core.settings.roles import Role, Roles

# A table with at most this many cells is fast enough to read again for its ids.
_MAX_EAGER_CLUSTER_CELLS = 400_000


@dataclass(frozen=True)
class Analysis:
    """A completed analysis: its settings, the loaded data and the evaluator."""

    config: AnalysisConfig  # As requested; `load_result.roles` has the inferred roles.
    load_result: LoadResult
    evaluator: Evaluator
    extra_notices: tuple[Notice, ...] = ()

    @property
    def file_name(self) -> str:
        return Path(self.config.inputs.main.path).name

    @property
    def available_domains(self) -> tuple[Domain, ...]:
        """The fields that suit the task. Lending and clinical terms name two classes, so they need a positive one."""
        dataset = self.load_result.dataset
        if dataset.output is OutputType.VALUES:
            return "general", "forecasting"
        if dataset.positive is None:
            return ("general",)
        return "general", "lending", "clinical"

    @property
    def inferred_domain(self) -> Domain:
        roles = self.load_result.roles
        if "lending" in self.available_domains:
            return guess_domain(roles, self.load_result.columns.table.names)
        if self.load_result.dataset.forecast_index:
            return "forecasting"
        return "general"

    @property
    def domain(self) -> Domain:
        """The field, which selects the terminology and the profile: the user's if it suits the task."""
        selected_domain = self.config.choices.vocabulary
        if selected_domain and selected_domain in self.available_domains:
            return selected_domain
        return self.inferred_domain

    @property
    def pending_cluster_column(self) -> str | None:
        """The column that may hold cluster ids, if reading it was deferred."""
        return _find_unread_cluster_column(self.load_result, self.config.roles)

    def find_pending_clusters(self, progress: Progress) -> Clusters | None:
        """Read every column that may hold cluster ids, and return the clusters that a reload would attach."""
        for column in _list_cluster_columns(self.load_result, self.config.roles):
            find_clusters(self.load_result.columns, column, progress)
        return _find_clusters(self.load_result, self.config.roles, progress)

    def list_inferences(self) -> list[Inference]:
        """Return the inferred truth, task and field, followed by `load_result.inferences`."""
        field = None
        is_guessed = self.load_result.dataset.positive is not None or self.inferred_domain != "general"
        if is_guessed and self.config.choices.vocabulary is None:
            field = self.inferred_domain
        basic = list_basic_inferences(self.config.roles, self.load_result.roles, field)
        summaries = {str(inference.summary) for inference in self.load_result.inferences}
        return [*(item for item in basic if str(item.summary) not in summaries), *self.load_result.inferences]

    def list_notices(self) -> list[Notice]:
        return [*self.extra_notices, *collect_notices(self.evaluator)]

    def list_report_notices(self) -> list[Notice]:
        """Return `list_notices` plus the notices about groups other than the selected one."""
        return [
            *self.list_notices(),
            *iter_empty_band_notices(self.evaluator),
            *build_calibration_notices(self.evaluator),
        ]

    def with_evaluator(self, evaluator: Evaluator) -> Analysis:
        """Return a copy with `evaluator`, and with `config` updated to its settings."""
        return replace(self, config=replace(self.config, choices=evaluator.config), evaluator=evaluator)

    def with_choices(self, config: EvaluationConfig) -> Analysis:
        return self.with_evaluator(self.evaluator.with_config(config))

    def replace_config(self, **changes: Any) -> Analysis:
        """Return a copy whose `EvaluationConfig` has the fields in `changes` replaced."""
        return self.with_evaluator(self.evaluator.replace_config(**changes))


def _drop_absent_columns(analysis_config: AnalysisConfig, columns: ColumnStore) -> AnalysisConfig:
    """Return the config without the saved optional roles, segments and baseline whose columns are absent.

    An absent filter column raises `InputError` instead, because dropping it would evaluate different rows.
    """
    column_names, grouping_config = (
        {*columns.table.names, *get_original_columns(columns).table.names},
        analysis_config.choices.slicing,
    )

    def keep_if_present(name: str, role: Role) -> str | None:
        return None if role.is_optional and analysis_config.roles.settled and name not in column_names else name

    for condition in grouping_config.where:
        if condition.column not in column_names:
            TableProfile(columns).resolve_column_name(condition.column, "where")
    is_baseline_absent = grouping_config.baseline is not None and grouping_config.baseline.column not in (
        *column_names,
        None,
    )
    segments = tuple(name for name in grouping_config.segments if name in column_names)
    grouping_config = replace(
        grouping_config, segments=segments, baseline=None if is_baseline_absent else grouping_config.baseline
    )
    return replace(
        analysis_config,
        roles=analysis_config.roles.with_columns_renamed(keep_if_present),
        choices=replace(analysis_config.choices, slicing=grouping_config),
    )


def _list_cluster_columns(load_result: LoadResult, requested_roles: Roles) -> list[str]:
    """Return the columns that may hold cluster ids: the one with that role, then those that its values suggest."""
    roles, column_index = load_result.roles, load_result.dataset.column_index
    names = [roles.cluster] if roles.cluster else []
    if requested_roles.cluster is None and column_index:
        names += list_id_candidates(column_index, replace(roles, series=None).reserved_columns)
    follow_up = load_result.dataset.follow_up
    # Only one snapshot of each id is evaluated.
    return [name for name in names if not (follow_up and name == follow_up.snapshot_id)]


def _find_clusters(load_result: LoadResult, requested_roles: Roles, progress: Progress) -> Clusters | None:
    """Return the clusters of the first column whose ids repeat. One with no role must hold a recurring id."""
    for column in _list_cluster_columns(load_result, requested_roles):
        clusters = find_clusters(load_result.columns, column, progress)
        if clusters and (column == load_result.roles.cluster or is_recurring_id(load_result.dataset, clusters)):
            return clusters
    return None


def _find_unread_cluster_column(load_result: LoadResult, requested_roles: Roles) -> str | None:
    """Return the first column that `_find_clusters` may have to read, or None if it needs no pass over the file."""
    cached_clusters = load_result.columns.clusters
    if cached_clusters.get(load_result.roles.cluster or ""):
        return None
    columns = _list_cluster_columns(load_result, requested_roles)
    return next((column for column in columns if column not in cached_clusters), None)


def _attach_clusters(load_result: LoadResult, requested_roles: Roles, progress: Progress, wait: bool) -> LoadResult:
    """Return `load_result` with clusters attached, if `wait` is set or they are cached or cheap to read."""
    columns = load_result.columns
    is_small = columns.row_count * len(columns.table.names) <= _MAX_EAGER_CLUSTER_CELLS
    if not (wait or is_small) and _find_unread_cluster_column(load_result, requested_roles):
        return load_result
    clusters = _find_clusters(load_result, requested_roles, progress)
    if clusters is None:
        return load_result
    return replace(
        load_result,
        roles=replace(load_result.roles, cluster=clusters.column),
        dataset=load_result.dataset.map_targets(lambda dataset: dataset.with_clusters(clusters)),
    )


def _apply_display_names(dataset: Dataset, config: EvaluationConfig) -> Dataset:
    """Return `dataset` with each model under its display name. Raise InputError if two models share one."""
    models: list[Model] = []
    for model in dataset.models:
        name = config.get_display_name(model.column)
        if any(other.name == name for other in models):
            raise InputError(LazyString("Two models cannot both be called “{name}”.", name=name))
        models.append(model if name == model.name else replace(model, name=name, renamed_from=model.column))
    return replace(dataset, models=tuple(models))


def _release_display_names(config: EvaluationConfig, dataset: Dataset) -> EvaluationConfig:
    """Reset the display name of each model that `dataset` lacks, if one of its models now has that name."""
    columns = {model.name: model.column for model in dataset.models}
    for column, model_config in config.models.items():
        if model_config.display_name and columns.get(model_config.display_name, column) != column:
            config = config.with_columns([column], display_name=None).with_history(config.history)
    return config


def _validate_frozen_direction(analysis_config: AnalysisConfig, model: Model) -> None:
    """Raise `InputError` if the direction or grade order of `model` differs from its frozen reference's."""
    frozen = analysis_config.choices.frozen.get(model.name)
    if frozen is None:
        return
    if frozen.low_is_positive != model.low_is_positive:
        text = LazyString(
            "“{model}” was frozen in the other direction. Unfreeze its reference to reverse it.", model=model.name
        )
        raise InputError(text)
    ranks = {name: rank for rank, name in model.grades}
    saved_ranks = analysis_config.roles.grade_ranks.get(model.column, {})
    if any(ranks.get(name, rank) != rank for name, rank in saved_ranks.items()):
        text = LazyString(
            "“{model}” was frozen with its grades in another order. Unfreeze its reference first.", model=model.name
        )
        raise InputError(text)


def _rank_all_models(evaluator: Evaluator) -> tuple[str, ...]:
    """Return every model, best first. The rows are those selected by default, so that no filter changes the order."""
    if len(evaluator.models) > 1:
        evaluator = evaluator.with_config(EvaluationConfig())
        if evaluator.has_outcomes and list_comparable_metrics(evaluator):
            return tuple(dict.fromkeys((*rank_models(evaluator), *evaluator.models)))
    return evaluator.models


def run_analysis(
    analysis_config: AnalysisConfig,
    progress: Progress,
    columns: ColumnStore | None = None,
    wait_for_clusters: bool = True,
) -> Analysis:
    """Load the data of `analysis_config`, infer any missing roles, and prepare the evaluator.

    Pass the `columns` of the same inputs to reuse what has been read. Without `wait_for_clusters`, the search for
    repeated ids in a large file is deferred.
    """
    store = columns or ColumnStore(analysis_config.inputs, progress)
    store, sheet_inference = select_sheet(store, analysis_config.roles, progress)
    if sheet_inference:
        analysis_config = replace(analysis_config, inputs=store.inputs)
    analysis_config = _drop_absent_columns(analysis_config, store)
    config = analysis_config.choices
    profile = TableProfile(get_original_columns(store), progress)
    roles = set_aside_rule_flags(profile, analysis_config.roles, Strategy(config.reject_rules).flags)
    roles, target_inference = infer_targets(profile, roles)

    def load_active_target(target_roles: Roles, outcomes_optional: bool) -> LoadResult:
        nonlocal store
        store = reopen_for_empty_sets(store, target_roles, progress)
        outcomes_optional |= config.is_frozen
        return load_dataset(store, target_roles, progress, outcomes_optional, config.slicing, wait_for_clusters)

    try:
        load_result = load_targets(roles, load_active_target)
    except InputError:
        if target_inference is None:
            raise
        # The columns only looked like targets, so infer one truth or ask for it.
        roles, target_inference = analysis_config.roles, None
        load_result = load_targets(roles, load_active_target)
    if sheet_inference:
        load_result = replace(load_result, inferences=(sheet_inference, *load_result.inferences))
    if target_inference:
        load_result = replace(load_result, inferences=(target_inference, *load_result.inferences))
        analysis_config = replace(analysis_config, display=replace(analysis_config.display, page="targets"))
    analysis_config = replace(analysis_config, roles=roles)
    load_result = replace(
        load_result, dataset=load_result.dataset.map_targets(partial(_apply_display_names, config=config))
    )
    config = _release_display_names(config, load_result.dataset)
    if roles.other_targets:
        model_columns = [model.column for model in load_result.dataset.models]
        config = config.with_references_for(roles, model_columns)
    analysis_config = replace(analysis_config, choices=config)
    for model in load_result.dataset.models:
        _validate_frozen_direction(analysis_config, model)
    if analysis_config.roles.grade and get_grade_column(load_result.dataset):
        get_grade_split(load_result.dataset)  # Raises InputError for an invalid grade column or order.
    event_rates = (snapshot.metrics.get("event_rate") for snapshot in config.frozen.values())
    exclude_immature = partial(exclude_immature_outcomes, reference_event_rate=next(event_rates, None))
    load_result = replace(load_result, dataset=load_result.dataset.map_targets(exclude_immature))
    load_result = _attach_clusters(load_result, analysis_config.roles, progress, wait_for_clusters)
    evaluator = Evaluator.from_dataset(load_result.dataset, config)
    evaluator.prepare(progress)
    if not analysis_config.roles.settled:
        evaluator = replace(evaluator, model_ranking=_rank_all_models(evaluator))
    return Analysis(analysis_config, load_result, evaluator)
