"""Apply command-line options to the settings. Each option is named after the field that it sets."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.cli.options import is_report_or_figure_requested
from core.cli.strategy_options import apply_rule_options
from core.cli.target_options import apply_target_options
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.infer.dimensions import assign_split_roles
from core.settings.analysis_config import AnalysisConfig, Inputs, ReportOptions, Source
from core.settings.evaluation_config import AlertLimits, Baseline, Condition, EvaluationConfig, GroupingConfig
from core.settings.roles import NO_COLUMN, ROLES, Roles
from core.stats.metrics import FORECAST


def override_fields[S: (Source, Roles, GroupingConfig, EvaluationConfig, ReportOptions)](
    settings: S, options: Namespace
) -> S:
    """Return `settings` with each field replaced by the option of the same name, if that was given."""
    changes: dict[str, Any] = {}
    for field in fields(settings):
        if (value := getattr(options, field.name, None)) is not None:
            changes[field.name] = tuple(value) if isinstance(value, list) else value
    return replace(settings, **changes)


def apply_input_options(inputs: Inputs, options: Namespace) -> Inputs:
    """Return `inputs` with the options for reading, appending and joining files applied."""

    def build_sources(paths: list[str] | None) -> tuple[Source, ...]:
        return tuple(Source(path, encoding=options.encoding) for path in paths or ())

    return replace(
        inputs,
        main=override_fields(inputs.main, options),
        appended=build_sources(options.append) or inputs.appended,
        model_files=build_sources(options.model_file) or inputs.model_files,
        truth_file=Source(options.truth_file, encoding=options.encoding) if options.truth_file else inputs.truth_file,
        id=options.id or inputs.id,
        month=options.month or inputs.month,
        by_row_order=options.by_row_order or inputs.by_row_order,
    )


def _apply_role_options(roles: Roles, options: Namespace, profile: TableProfile) -> Roles:
    """Return `roles` with the column options applied. Raise InputError if one names an absent column."""
    # A saved analysis may name columns that this file lacks, but an option may not.
    for role in ROLES:
        if not role.several and (name := getattr(options, role.key)):
            profile.resolve_column_name(name, role.key, profile.table.outcome_names)
    if options.scores or options.predicted:
        targets = tuple(replace(target, scores=(), predicted=(), decisions=None) for target in roles.other_targets)
        roles = replace(roles, scores=(), predicted=(), other_targets=targets)
    if options.no_outcomes:
        roles = replace(roles, set_aside=tuple(profile.columns))
    needs_periods = options.period or options.reference or options.fail_on or options.save_analysis
    needs_dates = (
        needs_periods or options.lead_time or any(metric.key in options.metrics for metric in FORECAST.metrics)
    )
    if options.metrics and not (needs_dates or is_report_or_figure_requested(options)):
        # With only --metrics, dates and folds are not inferred, or the values would repeat for every period.
        roles = replace(roles, date=roles.date or NO_COLUMN, fold=roles.fold or NO_COLUMN)
    roles = override_fields(apply_target_options(roles, options, profile), options)
    scalings = {profile.resolve_column_name(name, "scaling"): scaling for name, scaling in options.scaling or ()}
    roles = replace(roles, scalings=roles.scalings | scalings)
    return _apply_grade_orders(_apply_value_options(roles, options), options, profile)


def _apply_grade_orders(roles: Roles, options: Namespace, profile: TableProfile) -> Roles:
    """Apply --grade-order. An order without a column applies to the grade and to each non-numeric score."""
    orders = dict(roles.grade_orders)
    for column, order in options.orders:
        column_names = [column]
        if not column:
            column_names = [
                name for name in roles.scores if not profile[profile.resolve_column_name(name, "scores")].is_numeric
            ]
            if roles.grade:
                column_names.append(roles.grade)
        if not column_names:
            raise InputError(LazyString("Say which column holds the grades."), "grade")
        orders |= {profile.resolve_column_name(name, "grade_order"): order for name in column_names}
    return replace(roles, grade_orders=orders)


def _apply_value_options(roles: Roles, options: Namespace) -> Roles:
    """Apply the options that interpret column values. Per-column options keep other columns' saved settings."""
    if options.matrix_rows:
        roles = replace(roles, rows_are_actual=options.matrix_rows == "actual")
    special: dict[str, tuple[float, ...]] = {}
    for column, codes in options.codes or ():
        special[column] = special.get(column, ()) + codes
    return replace(
        roles,
        high_is_positive=tuple(name for name in roles.high_is_positive if name not in (options.low_is_positive or ())),
        scales=roles.scales | dict(options.scale or ()),
        special=roles.special | special,
    )


def _merge_conditions(conditions: list[Condition], profile: TableProfile) -> tuple[Condition, ...]:
    """Resolve the column names of `conditions`, and merge `=` conditions on one column into an OR."""
    merged: dict[object, Condition] = {}
    for condition in conditions:
        condition = replace(condition, column=profile.resolve_column_name(condition.column, "where"))
        key = (condition.column, "=") if condition.operator == "=" else condition
        if key in merged:
            condition = replace(condition, values=tuple(dict.fromkeys(merged[key].values + condition.values)))
        merged[key] = condition
    return tuple(merged.values())


def _apply_grouping_options(
    grouping_config: GroupingConfig, options: Namespace, profile: TableProfile
) -> GroupingConfig:
    grouping_config = override_fields(grouping_config, options)
    if options.binned:
        grouping_config = replace(
            grouping_config, binned=tuple(profile.resolve_column_name(name, "binned") for name in options.binned)
        )
    if options.unbinned:
        grouping_config = replace(
            grouping_config, unbinned=tuple(profile.resolve_column_name(name, "unbinned") for name in options.unbinned)
        )
    if options.reference is not None:
        grouping_config = replace(grouping_config, baseline=Baseline(None, options.reference))
    if options.where:
        grouping_config = replace(grouping_config, where=_merge_conditions(options.where, profile))
    return grouping_config


def apply_options(analysis_config: AnalysisConfig, options: Namespace, columns: ColumnStore) -> AnalysisConfig:
    """Return `analysis_config` with every option that can be applied before the rows are read."""
    profile = TableProfile(columns)
    roles, grouping_config = (
        _apply_role_options(analysis_config.roles, options, profile),
        _apply_grouping_options(analysis_config.choices.slicing, options, profile),
    )
    if options.group:
        group_columns = list(dict.fromkeys(profile.resolve_column_name(name, "group") for name in options.group))
        if len(group_columns) > 2:
            raise InputError(LazyString("At most two columns can be crossed."), "group")
        explicit_roles = [role.key for role in ROLES if getattr(options, role.key) is not None]
        roles, segments = assign_split_roles(profile, roles, group_columns, explicit_roles)
        grouping_config = replace(grouping_config, segments=segments)
    config = analysis_config.choices.with_display_names(dict(options.renames or ()))
    config = replace(override_fields(config, options), slicing=grouping_config)
    config = apply_rule_options(config, options, profile)
    if options.replace_reference:
        config = replace(config, is_frozen=False)
    if config.is_frozen and analysis_config.roles.horizon not in (None, roles.horizon):
        text = LazyString(
            "The reference was frozen at a horizon of {value}. Another horizon needs a new reference.",
            value=f"{analysis_config.roles.horizon:g}",
        )
        raise InputError(text, "replace_reference")
    if options.levels or options.fail_on:
        config = replace(config, limits=replace(config.limits or AlertLimits(), **dict(options.levels or ())))
    return replace(
        analysis_config,
        inputs=columns.inputs,
        roles=roles,
        choices=config,
        report=override_fields(analysis_config.report, options),
    )
