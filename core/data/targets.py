"""Load the dataset of every target. Each has its own classes and excluded rows, from the same columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.outcome_rules import NumericCondition
from core.data.dataset import Dataset, TargetSet
from core.data.load import LoadResult
from core.data.reshape.aggregated import get_original_columns
from core.settings.roles import NO_COLUMN, Roles, Target, TaskKind


def _format_target_names(targets: Sequence[Target]) -> tuple[str, ...]:
    """Return the label or the column of each target, with its classes where several share that column."""

    def format_name(target: Target) -> str:
        if target.is_label_set:
            return str(target.positive)
        if sum(other.truth == target.truth for other in targets) == 1:
            return target.truth
        if condition := NumericCondition.parse(target.positive):
            return f"{target.truth} {condition}"
        return replace(target, leave_out=None).outcome_id

    names = list(map(format_name, targets))
    return tuple(name if names.count(name) == 1 else t.outcome_id for name, t in zip(names, targets, strict=True))


def select_target(requested: Roles, load_result: LoadResult, index: int) -> Roles:
    """Return the `requested` roles with the target at `index` active, and the models read as in `load_result`."""
    roles, resolved = requested, load_result.roles
    if load_result.columns is get_original_columns(load_result.columns):
        high_columns = (*resolved.high_is_positive, *(n for n in resolved.scores if n not in resolved.low_is_positive))
        roles = replace(
            roles,
            scores=roles.scores if roles.models else resolved.scores,
            predicted=roles.predicted if roles.models else resolved.predicted,
            low_is_positive=resolved.low_is_positive,
            high_is_positive=tuple(dict.fromkeys(high_columns)),
        )
    roles = roles.with_targets(roles.targets, index)
    if requested.task is TaskKind.MULTILABEL:
        return replace(roles, task=TaskKind.MULTILABEL)
    return replace(roles, task=TaskKind.BINARY) if roles.task is TaskKind.MULTILABEL else roles


def _with_resolved_dimensions(roles: Roles, load_result: LoadResult) -> Roles:
    """Return `roles` with the columns that describe the rows as in `load_result`, so that none is inferred again."""
    if load_result.columns is not get_original_columns(load_result.columns):
        return roles
    keys = ("sample", "date", "fold", "model_column", "cluster", "count", "grade")
    changes: dict[str, Any] = {key: getattr(load_result.roles, key) or NO_COLUMN for key in keys}
    return replace(roles, **changes)


def _require_comparable(datasets: Sequence[Dataset], names: Sequence[str], is_multilabel: bool) -> None:
    for dataset, name in zip(datasets, names, strict=True):
        is_same_kind = dataset.output is datasets[0].output and len(dataset.models) == len(datasets[0].models)
        if dataset.rows_read != datasets[0].rows_read or (is_multilabel and not is_same_kind):
            text = LazyString(
                "“{name}” cannot be evaluated beside “{first}”, because its rows or predictions differ in kind.",
                name=name,
                first=names[0],
            )
            raise InputError(text, "truth")


def load_targets(roles: Roles, load_active: Callable[[Roles, bool], LoadResult]) -> LoadResult:
    """Return the result of the active target, whose dataset holds those of the other targets.

    `load_active` loads the active target of some roles. Its flag allows a truth that has no outcomes yet.
    """
    if not roles.other_targets:
        return load_active(roles, False)
    is_multilabel = roles.task is TaskKind.MULTILABEL

    def load_target(target_roles: Roles, outcomes_optional: bool = True) -> LoadResult:
        return load_active(
            replace(target_roles, task=TaskKind.BINARY) if is_multilabel else target_roles, outcomes_optional
        )

    active, active_index = load_target(roles), min(roles.target_index, len(roles.other_targets))
    results, shared_roles = [], _with_resolved_dimensions(roles, active)
    for index, name in enumerate(_format_target_names(roles.targets)):
        try:
            results.append(active if index == active_index else load_target(select_target(shared_roles, active, index)))
        except InputError as error:
            raise InputError(LazyString("Target “{name}”: {problem}", name=name, problem=error.text)) from None
    if not any(result.dataset.rows_used for result in results):
        load_target(roles, outcomes_optional=False)  # Raises InputError, unless a frozen reference needs no outcomes.
    targets = [result.roles.active_target for result in results]
    names = _format_target_names(targets)
    datasets = [result.dataset for result in results]
    _require_comparable(datasets, names, is_multilabel)
    resolved = active.roles.with_targets(targets, active_index)
    for result in results:
        resolved = replace(
            resolved,
            low_is_positive=tuple(dict.fromkeys(resolved.low_is_positive + result.roles.low_is_positive)),
            scales=result.roles.scales | resolved.scales,
            special=result.roles.special | resolved.special,
        )
    if is_multilabel:
        resolved = replace(resolved, task=TaskKind.MULTILABEL)
        datasets = [replace(dataset, is_label=True) for dataset in datasets]
    dataset = datasets.pop(active_index)
    target_set = TargetSet(names, active_index, tuple(datasets))
    return replace(active, roles=resolved, dataset=replace(dataset, targets=target_set))
