"""Load a dataset from open columns and the requested roles, inferring the roles that are not given."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from core.base import column_keywords as keywords
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, Notice, SuggestedAction
from core.data.build.builder import build_dataset
from core.data.build.context import LoadContext
from core.data.build.exclusion_log import ExclusionLog
from core.data.build.grades import resolve_graded_scores
from core.data.build.planning import ExtraColumns, plan_and_read, plan_outcomes
from core.data.build.renamed_truth import find_renamed_truth
from core.data.columns.clusters import select_id_column_type
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.dataset import Dataset, OutputType
from core.data.forecast_roles import has_forecast_roles, prefer_target_date, read_forecast_index
from core.data.infer.dimensions import confirm_dimensions, detect_cluster_column, infer_dimensions
from core.data.infer.grades import find_grade
from core.data.infer.name_evidence import classify_output_name
from core.data.infer.offers import build_truth_inference, list_ignored_columns, list_possible_models, list_role_offers
from core.data.infer.questions import infer_models, infer_truth
from core.data.infer.stacked import detect_model_column
from core.data.reshape.aggregated import (
    ReshapeResult,
    get_original_columns,
    reshape_class_counts,
    reshape_confusion_matrix,
)
from core.data.reshape.counts import detect_count_column
from core.data.reshape.unstack import unstack_models
from core.data.sample_check import is_sample_typical, list_role_columns
from core.data.sampling import draw_sample_in_full_pass
from core.data.variables.column_index import ColumnIndex, ColumnTypeResolver
from core.files.table import ColumnType
from core.settings.evaluation_config import GroupingConfig
from core.settings.roles import NO_COLUMN, ROLES, Role, Roles, ValueType


@dataclass(frozen=True)
class LoadResult:
    """A dataset, with the columns and resolved roles that it was built from."""

    columns: ColumnStore
    roles: Roles
    dataset: Dataset
    labels: tuple[str, ...]  # Every truth class, even when one is evaluated against the rest.
    possible_models: tuple[str, ...]
    inferences: tuple[Inference, ...] = ()


def _resolve_column_names(profile: TableProfile, roles: Roles) -> Roles:
    """Return `roles` with each column spelled as in the file. A saved decision column may be absent."""

    def resolve_role_column(name: str, role: Role) -> str | None:
        if role.key == "model_column":
            return name
        if roles.settled and role.key == "decisions" and name not in profile.columns:
            return None
        return profile.resolve_column_name(name, role.key, profile.table.outcome_names if role.key == "truth" else ())

    def resolve_setting_column(name: str) -> list[str]:
        return [name if roles.settled else profile.resolve_column_name(name, "scores")]

    return roles.with_columns_renamed(resolve_role_column).with_settings_renamed(resolve_setting_column)


def _list_extra_columns(profile: TableProfile, roles: Roles, grouping_config: GroupingConfig) -> ExtraColumns:
    """Return the (name, type) of the columns needed besides the truth and the models."""
    numeric_columns = [name for role in ROLES if role.holds is ValueType.NUMBERS for name in roles.get_columns(role)]
    return [
        *((name, ColumnType.NUMBER) for name in numeric_columns),
        *ColumnTypeResolver(profile, roles).iter_required_columns(grouping_config),
    ]


def _list_non_models(profile: TableProfile, names: Sequence[str]) -> list[str]:
    """Return the `names` that cannot be models. A model must stay one when split by, or an input would replace it."""
    columns = [profile[name] for name in names if name in profile.columns]
    model_names = {c.name for c in columns if c.is_fractional or classify_output_name(profile, c)}
    model_names -= {column.name for column in columns if keywords.MODEL_NAME.matches(column.name)}
    return [name for name in names if name not in model_names]


def _reshape_table(
    profile: TableProfile,
    cached_columns: ColumnStore,
    roles: Roles,
    grouping_config: GroupingConfig,
    progress: Progress,
) -> ReshapeResult | None:
    """Return the table reshaped to one row per case or matrix cell, or None if it needs no reshaping."""
    columns = get_original_columns(cached_columns)
    if matrix := reshape_confusion_matrix(columns, roles):
        return matrix
    if count_table := reshape_class_counts(profile, roles, progress):
        # Bands cannot be paired, so this call only raises if several models would otherwise be pooled.
        _unstack_if_needed(
            TableProfile(count_table.columns), count_table.columns, count_table.roles, grouping_config, progress
        )
        return count_table
    return _unstack_if_needed(profile, cached_columns, roles, grouping_config, progress)


def _unstack_if_needed(
    profile: TableProfile,
    cached_columns: ColumnStore,
    roles: Roles,
    grouping_config: GroupingConfig,
    progress: Progress,
) -> ReshapeResult | None:
    """Return the table with its stacked models side by side, or None if it has no model column."""
    if not (roles.model_column or detect_model_column(profile, roles)):
        return None
    # A column used for a split or filter must be kept.
    grouping_columns = (*grouping_config.segments, *(condition.column for condition in grouping_config.where))
    respelled_roles = roles.with_columns_renamed(lambda name, _role: profile.match_column_name(name) or name)
    set_aside = (*roles.set_aside, *_list_non_models(profile, grouping_columns))
    inferred_roles = infer_dimensions(profile, replace(respelled_roles, set_aside=set_aside))

    def list_extra_columns() -> ExtraColumns:
        return _list_extra_columns(profile, inferred_roles.restrict_to(profile.columns), GroupingConfig())

    reshaped = unstack_models(profile, inferred_roles, list_extra_columns, cached_columns, progress)
    dimensions: dict[str, Any] = {key: getattr(roles, key) for key in ("sample", "date", "fold", "set_aside")}
    return reshaped and replace(reshaped, roles=replace(reshaped.roles, **dimensions))


def _infer_truth(profile: TableProfile, roles: Roles, inferences: list[Inference]) -> Roles:
    """Return `roles` with a truth column, appending to `inferences` if the choice is not obvious."""
    if roles.truth:
        return roles
    truth, reason = infer_truth(profile, roles)
    if reason:
        inferences.append(build_truth_inference(truth, reason))
    return replace(roles, truth=truth)


def _infer_count(profile: TableProfile, roles: Roles, inferences: list[Inference]) -> Roles:
    """Return `roles` with a detected count column, if they allow one, and append it to `inferences`."""
    if roles.count is not None or roles.weight or roles.settled:
        return roles
    count = detect_count_column(profile, roles)
    if count is None:
        return roles
    reason = LazyString("Each prediction and outcome has one row, so the rows are no single cases.")
    undo = SuggestedAction(LazyString("One case per row"), "--no-count", {"count": NO_COLUMN})
    inferences.append(Inference(LazyString("“{column}” counts the cases", column=count), reason, undo))
    return replace(roles, count=count)


def _infer_grade(profile: TableProfile, roles: Roles, inferences: list[Inference]) -> Roles:
    """Return `roles` with a detected grade column, if there is one, and append it to `inferences`."""
    match = find_grade(profile, roles)
    if match is None:
        return roles
    grade, reason = match
    undo = SuggestedAction(LazyString("No grades"), "--no-grade", {"grade": NO_COLUMN})
    inferences.append(Inference(LazyString("“{column}” is the grade", column=grade), reason, undo))
    return replace(roles, grade=grade)


def _attach_column_index(load_result: LoadResult, profile: TableProfile, requested_roles: Roles) -> LoadResult:
    """Add the column index, and drop an inferred sample, date or fold that its full column does not confirm."""
    dataset, roles = load_result.dataset, load_result.roles
    column_index = ColumnIndex(load_result.columns, ColumnTypeResolver(profile, roles), dataset)
    inferences, notices, dropped_roles = list(load_result.inferences), list(dataset.notices), dict[str, Any]()
    for key, verdict in confirm_dimensions(column_index, requested_roles):
        if isinstance(verdict, Inference):
            inferences.append(verdict)
        else:
            dropped_roles[key] = None
            notices += filter(None, [verdict])
    if dropped_roles:
        roles = replace(roles, **dropped_roles)
        column_index = ColumnIndex(load_result.columns, ColumnTypeResolver(profile, roles), dataset)
    dataset = replace(dataset, column_index=column_index, notices=tuple(notices))
    return replace(load_result, roles=roles, dataset=dataset, inferences=tuple(inferences))


def _attach_forecast_index(load_result: LoadResult, profile: TableProfile, progress: Progress) -> LoadResult:
    """Add the series, the lead times and their roles, if the dataset holds forecasts."""
    reading = read_forecast_index(load_result.dataset, progress)
    if reading is None and has_forecast_roles(load_result.roles):
        text = LazyString("The series, lead time and season length are ignored: they apply only to amounts.")
        dataset = replace(load_result.dataset, notices=(*load_result.dataset.notices, Notice(text)))
        return replace(load_result, dataset=dataset)
    if reading is None:
        return load_result
    dataset = replace(load_result.dataset, column_index=None, forecast_index=reading.index)
    column_index = ColumnIndex(load_result.columns, ColumnTypeResolver(profile, reading.roles), dataset)
    return replace(
        load_result,
        roles=reading.roles,
        dataset=replace(dataset, column_index=column_index),
        inferences=(*load_result.inferences, *reading.inferences),
    )


def _load_from_sample(
    columns: ColumnStore,
    requested_roles: Roles,
    progress: Progress,
    outcomes_optional: bool,
    grouping_config: GroupingConfig,
    with_ids: bool,
) -> LoadResult:
    profile, roles = TableProfile(get_original_columns(columns), progress), requested_roles
    notices, inferences = list[Notice](), list[Inference]()
    if reshaped := _reshape_table(profile, columns, requested_roles, grouping_config, progress):
        columns, profile, roles, inferences = (
            reshaped.columns,
            TableProfile(reshaped.columns, progress),
            reshaped.roles,
            list(reshaped.inferences),
        )
    else:
        columns = get_original_columns(columns)
    if roles.settled and roles.truth and roles.truth not in profile.columns:
        if found := find_renamed_truth(profile, roles):
            text = LazyString("The file has no column “{old}”, so “{new}” is the truth.", old=roles.truth, new=found)
            roles, notices = replace(roles, truth=found), [Notice(text)]
        elif outcomes_optional:
            profile = profile.with_cells(str(roles.truth), [""] * profile.row_count)
    roles = infer_dimensions(profile, _resolve_column_names(profile, roles))
    # A column to split by is no truth and no count.
    set_aside = (*roles.set_aside, *_list_non_models(profile, grouping_config.segments))
    split_roles = replace(roles, set_aside=(*roles.set_aside, *grouping_config.segments))
    split_roles = _infer_count(profile, _infer_truth(profile, split_roles, inferences), inferences)
    roles = replace(split_roles, set_aside=set_aside)
    roles = resolve_graded_scores(profile, roles, inferences, progress)
    others = _list_extra_columns(profile, roles, grouping_config)
    if with_ids and (ids := detect_cluster_column(profile, roles)):
        others.append((ids, select_id_column_type(profile, ids)))
    plan = plan_and_read(profile, roles, others, progress)

    account = LoadContext(profile, columns, requested_roles, plan.roles, ExclusionLog(columns), notices, inferences)
    dataset, labels = build_dataset(account, plan, outcomes_optional)
    resolved_roles = replace(account.roles, set_aside=requested_roles.set_aside)
    resolved_roles = replace(resolved_roles, cluster=detect_cluster_column(profile, resolved_roles))
    if dataset.output is OutputType.VALUES and requested_roles.date is None:
        resolved_roles = prefer_target_date(profile, resolved_roles)
    if dataset.output is OutputType.SCORES:
        resolved_roles = _infer_grade(profile, resolved_roles, inferences)
    possible = list_possible_models(
        profile, replace(resolved_roles, scores=plan.roles.scores, set_aside=()), dataset.output
    )
    inferences += list_ignored_columns(plan, profile, resolved_roles)
    inferences += get_original_columns(columns).table.get_inferences()
    notices = [*get_original_columns(columns).table.notices, *notices, *list_role_offers(profile, plan.roles)]
    load_result = LoadResult(
        columns, resolved_roles, replace(dataset, notices=tuple(notices)), labels, possible, tuple(inferences)
    )
    return _attach_forecast_index(_attach_column_index(load_result, profile, requested_roles), profile, progress)


def load_dataset(
    columns: ColumnStore,
    requested_roles: Roles,
    progress: Progress,
    outcomes_optional: bool = False,
    grouping_config: GroupingConfig = GroupingConfig(),  # noqa: B008
    with_ids: bool = False,
) -> LoadResult:
    """Infer the roles that `requested` leaves open, and read the dataset.

    With `outcomes_optional`, the truth may be absent: next month's PSI needs none. The columns of `slicing` are read in
    the same pass as the others, and `with_ids` so is that of the clusters. If only the first rows could be sampled
    and they prove atypical, the roles are inferred again from a sample of all rows.
    """
    load_columns = partial(
        _load_from_sample, columns, requested_roles, progress, outcomes_optional, grouping_config, with_ids
    )
    original = get_original_columns(columns)
    if not original.sample.is_head or requested_roles.settled:
        return load_columns()
    try:
        load_result = load_columns()
        if is_sample_typical(TableProfile(original, progress)):
            return load_result
    except InputError as error:
        if error.setting not in ("truth", "truth_file", "scores", "outcomes"):
            raise
    original.sample = draw_sample_in_full_pass(original.table, list_role_columns(TableProfile(original)), progress)
    return load_columns()


def drop_absent_columns(roles: Roles, columns: ColumnStore) -> Roles:
    """Return `roles` without the columns that neither the file nor its reshaped table has."""
    available_names = {*columns.table.names, *get_original_columns(columns).table.names}
    return roles.restrict_to(available_names).with_settings_renamed(
        lambda name: [name] if name in available_names else []
    )


def guess_roles(columns: ColumnStore, requested_roles: Roles) -> Roles:
    """As much as the sampled rows settle, for a preview. Columns that the table lacks are forgotten."""
    profile = TableProfile(columns)
    roles = infer_dimensions(profile, requested_roles.restrict_to(profile.columns))
    with suppress(InputError):
        roles = _infer_count(profile, _infer_truth(profile, roles, []), [])
        if not roles.models:
            classes = profile[str(roles.truth)].classes
            # The models may be clear even if the outcome definition is still ambiguous.
            model_columns = infer_models(profile, roles, classes)
            roles_without_models, roles = (
                roles,
                replace(roles, scores=model_columns.scores, predicted=model_columns.predicted),
            )
            planned_roles = plan_outcomes(profile, roles_without_models, classes).roles
            roles = replace(
                roles, scores=planned_roles.scores, predicted=planned_roles.predicted, leave_out=planned_roles.leave_out
            )
    return roles
