"""Makes the plan from the sampled rows, reads its columns, and makes it again from what they hold."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from core.base import column_keywords as keywords
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.data.build.summary_rows import compute_predicted_row_mask
from core.data.columns.column_buffers import TooManyLabelsError
from core.data.columns.labels import encode_classes, resolve_label_key, sort_label_keys, to_label_key
from core.data.columns.outcome_rules import NumericCondition, NumericOutcomeRule
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.dataset import OutputType
from core.data.infer.models import Plan, build_plan
from core.data.infer.name_evidence import classify_output_name
from core.data.infer.outcomes import build_unknown_class_error, detect_unknown_outcome_labels, is_unknown_outcome
from core.files.table import ColumnType
from core.settings.roles import Roles, TaskKind

type ExtraColumns = list[tuple[str, ColumnType]]  # Columns to read in the same pass as the plan's.
_MAX_LIKELY_CLASSES = 200


def _collect_predicted_labels(profile: TableProfile, roles: Roles, classes: Collection[str]) -> set[str]:
    """Return the labels that some model predicts, has a column named after, or approaches numerically."""
    model_columns = [profile[name] for name in roles.models]
    output_columns = [
        column
        for column in profile.columns.values()
        if column.name != roles.truth and classify_output_name(profile, column)
    ]
    labels: set[str] = set()
    classes = [key for key in classes if is_unknown_outcome(key) or keywords.GREY.matches(key)]
    for column in model_columns or output_columns:
        labels |= {key for key in classes if column.name.casefold().endswith(key)}
        if column.name in column.store.labels:
            labels |= set(map(to_label_key, column.store.labels[column.name].texts))
        elif not column.is_fractional and not keywords.is_score(column.title):
            labels |= column.classes
        if column.is_fractional and column.numbers.min() < -0.5 and keywords.is_prediction(column.title):
            labels.add("-1")
    return labels | {key for key in classes if key in map(str.casefold, profile.columns)}


def _resolve_excluded_outcomes(profile: TableProfile, roles: Roles, classes: Collection[str]) -> tuple[str, ...]:
    """Return the truth values to exclude: those in `roles`, or else unpredicted unknown-outcome markers."""
    if roles.leave_out is not None or roles.settled:
        return roles.leave_out or ()
    # A continuous truth has no indeterminate class, and its codes are handled as special values.
    if len(classes) > _MAX_LIKELY_CLASSES and profile[str(roles.truth)].is_fractional:
        return ()
    positives = {to_label_key(name) for name in (roles.positive, *roles.also_positive) if name}
    value_labels = profile[str(roles.truth)].value_labels
    return tuple(
        detect_unknown_outcome_labels(
            classes, _collect_predicted_labels(profile, roles, classes) | positives, value_labels
        )
    )


def plan_outcomes(profile: TableProfile, roles: Roles, classes: Collection[str]) -> Plan:
    """Return the plan after applying any numeric outcome rule and excluding indeterminate outcomes."""
    truth = profile[str(roles.truth)]
    if roles.is_label_set:
        return Plan(roles, OutputType.SCORES if roles.scores else OutputType.LABELS)
    if rule := NumericOutcomeRule.from_roles(profile, roles):
        labels = rule.to_labels(truth.values)
        masked_profile = profile.with_cells(truth.name, [("0", "1", "")[code] for code in labels.codes])
        base_plan = build_plan(masked_profile, replace(roles, task=TaskKind.BINARY), ("0", "1"))
        scores = base_plan.roles.scores or base_plan.roles.predicted
        roles = replace(base_plan.roles, scores=scores, predicted=())
        return replace(base_plan, roles=roles, output=OutputType.SCORES, number_rule=rule)
    excluded_values = _resolve_excluded_outcomes(profile, roles, classes)
    excluded_keys = {resolve_label_key(name, classes) for name in excluded_values}
    if not excluded_keys & set(classes):
        return build_plan(profile, roles, classes)
    cells = ["" if key in excluded_keys else cell for cell, key in zip(truth.cells, truth.keys, strict=True)]
    base_plan = build_plan(
        profile.with_cells(truth.name, cells), roles, [key for key in classes if key not in excluded_keys]
    )
    if base_plan.output is OutputType.VALUES:
        return base_plan
    return replace(base_plan, roles=replace(base_plan.roles, leave_out=excluded_values))


def _find_truth_classes(columns: ColumnStore, truth: str, initial_plan: Plan | None) -> Collection[str]:
    """Return the class keys of the whole `truth` column, from rows with a prediction if there is a plan."""
    row_mask, has_scores = None, True
    if initial_plan and initial_plan.output is not OutputType.VALUES:
        row_mask, has_scores = (
            compute_predicted_row_mask(columns, initial_plan),
            initial_plan.output is OutputType.SCORES,
        )
    return encode_classes([columns.labels[truth]], row_mask, has_scores).keys


def _is_truth_clearly_numeric(profile: TableProfile, roles: Roles, initial_plan: Plan | None) -> bool:
    """Return True if the truth must be read as numbers. Integers with few values may still be classes."""
    truth = profile[str(roles.truth)]
    if roles.task is TaskKind.REGRESSION or NumericOutcomeRule.from_roles(profile, roles):
        return True
    if initial_plan is None:
        return truth.is_fractional
    if initial_plan.output is not OutputType.VALUES:
        return False
    has_fractions = any(profile[name].is_fractional for name in initial_plan.column_kinds)
    return len(truth.classes) > _MAX_LIKELY_CLASSES or truth.is_formatted_amount or has_fractions


def _resample_blank_columns(profile: TableProfile, roles: Roles, progress: Progress) -> None:
    """Profile the filled rows if the sample misses them, as it may the few forecasts after a long history."""
    truth = profile[str(roles.truth)]
    outputs = [
        column for name, column in profile.columns.items() if column is not truth and keywords.is_model_output(name)
    ]
    columns = [truth, *([profile[name] for name in roles.models] or outputs)]
    if any(column.is_blank for column in columns):
        profile.resample_columns([column.name for column in dict.fromkeys(columns + outputs)], progress)


def _require_classes(roles: Roles, columns: ColumnStore) -> None:
    """Raise InputError if an excluded or additional positive value is not in the truth, as after a typo."""
    keys = set(map(to_label_key, columns.labels[str(roles.truth)].texts))
    for name in (*(roles.leave_out or ()), *roles.also_positive):
        if to_label_key(name) not in keys and not roles.settled:
            raise build_unknown_class_error(name, sort_label_keys(filter(None, keys)), "outcomes")


def _iter_other_target_columns(profile: TableProfile, roles: Roles) -> Iterator[tuple[str, ColumnType]]:
    """Yield the columns of the other targets with their likely types, so that one pass reads all targets."""
    for target in roles.other_targets:
        if target.truth not in profile.table.names:
            continue
        truth = profile[target.truth]
        is_numeric = truth.is_numeric and (truth.is_fractional or truth.is_varied) and not target.is_label_set
        column_type = ColumnType.LABEL
        if is_numeric or target.task is TaskKind.REGRESSION or NumericCondition.parse(target.positive):
            column_type = ColumnType.NUMBER
        column_types = dict.fromkeys((target.truth, *target.predicted), column_type)
        column_types |= dict.fromkeys(target.scores, ColumnType.NUMBER)
        yield from (item for item in column_types.items() if item[0] in profile.table.names)


def plan_and_read(profile: TableProfile, roles: Roles, extra_columns: ExtraColumns, progress: Progress) -> Plan:
    """The sample may show only some classes. Planning from them lets one pass read all columns.

    The plan is then made again from the whole truth, and only a changed plan costs a second pass.
    """
    columns, truth, current_plan = profile.store, str(roles.truth), None
    extra_columns = [*_iter_other_target_columns(profile, roles), *extra_columns]
    if truth in columns.table.names:
        _resample_blank_columns(profile, roles, progress)
    with suppress(InputError):
        current_plan = plan_outcomes(profile, roles, profile[truth].classes)
    if truth not in columns.table.names:
        current_plan = current_plan or plan_outcomes(profile, roles, ())
        predictions = [
            (name, column_type) for name, column_type in current_plan.all_column_kinds.items() if name != truth
        ]
        columns.read_pairs([*extra_columns, *predictions], progress)
        columns.add_blank_column(truth)
    elif roles.is_label_set or _is_truth_clearly_numeric(profile, roles, current_plan):
        current_plan = current_plan or plan_outcomes(profile, roles, profile[truth].classes)
    else:
        requested_columns = (current_plan.all_column_kinds if current_plan else {}) | {truth: ColumnType.LABEL}
        try:
            columns.read_pairs([*extra_columns, *requested_columns.items()], progress)
        except TooManyLabelsError as error:
            if roles.task or roles.positive or not profile[truth].is_numeric:
                if error.column != truth:
                    error.setting = (
                        "scores" if current_plan and error.column in current_plan.all_column_kinds else "group"
                    )
                raise
            return plan_and_read(profile, replace(roles, task=TaskKind.REGRESSION), extra_columns, progress)
        _require_classes(roles, columns)
        current_plan = plan_outcomes(profile, roles, _find_truth_classes(columns, truth, current_plan))
    columns.read_pairs([*extra_columns, *current_plan.all_column_kinds.items()], progress)
    return current_plan
