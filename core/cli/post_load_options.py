"""Options that can be applied or validated only after the data is loaded."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from core.analysis.comparison import metric_differences
from core.analysis.diagnostics.feature_binning import get_frozen_variables
from core.analysis.evaluator import EnabledAnalyses
from core.analysis.grades.migration import get_migration
from core.analysis.performance.segments import list_segment_metrics
from core.analysis.pipeline import Analysis
from core.analysis.target_selection import activate_target
from core.analysis.tasks.labels import validate_class_order
from core.analysis.thresholds.policy import clamp_review_threshold
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.cli.strategy_options import apply_strategy_steps
from core.data.variables.selection import detect_variable_types
from core.files.table import ColumnType
from core.settings.evaluation_config import ALL_SAMPLES, BandingConfig, Baseline, Cutoff, CutoffRule, ProfitTerms
from core.settings.roles import ScoreScale
from core.stats.metrics import Metric
from core.views.phrases import format_zone_rule

_MAX_LISTED_NAMES = 50  # Enough for every metric or chart.


def build_unknown_name_error(kind: LazyString, name: str, known_names: Sequence[str], option_name: str) -> InputError:
    """Return the error for an unknown `name` of this `kind`, listing `known_names`."""
    names = format_name_list(known_names, _MAX_LISTED_NAMES) or LazyString("none")
    return InputError(
        LazyString("There is no {kind} “{name}”. There are {names}.", kind=kind, name=name, names=names), option_name
    )


def select_named_target(analysis: Analysis, name: str) -> Analysis:
    """Return `analysis` with the target `name` active. Spaces in `name` are ignored."""
    targets = analysis.evaluator.dataset.targets
    names = targets.names if targets else ()
    for index, target_name in enumerate(names):
        if target_name.replace(" ", "") == name.replace(" ", ""):
            return activate_target(analysis, index)
    raise build_unknown_name_error(LazyString("target"), name, names, "active_target")


def _configure_models(analysis: Analysis, **changes: Any) -> Analysis:
    """Return `study` with `changes` applied to the `ModelConfig` of each of its models."""
    columns = [model.column for model in analysis.evaluator.dataset.models]
    return analysis.with_choices(analysis.evaluator.config.with_columns(columns, **changes))


def _apply_grouping_options(analysis: Analysis, options: Namespace) -> Analysis:
    """Validate --period, and resolve --headline and --baseline against the groups in the data."""
    grouping, grouping_config = analysis.evaluator.grouping, analysis.evaluator.config.slicing
    if options.period and not (
        grouping.roles.date or any(map(grouping.column_index.type_resolver.is_date, grouping_config.segments))
    ):
        raise InputError(LazyString("Periods need a column of dates."), "date")
    if options.headline is not None:
        samples = {str(group.name).casefold(): group.name for group in grouping.samples}
        if (headline := ({"all": ALL_SAMPLES} | samples).get(options.headline.casefold())) is None:
            raise build_unknown_name_error(
                LazyString("sample"), options.headline, [str(name) for name in samples.values()], "headline"
            )
        grouping_config = replace(grouping_config, headline=headline)
    if options.reference is None:
        return analysis.replace_config(slicing=grouping_config)
    if grouping.explicit_baseline is None:
        raise build_unknown_name_error(
            LazyString("group"),
            options.reference,
            [group.name for group in grouping.reported_groups if group.name],
            "baseline",
        )
    column, level = grouping.explicit_baseline
    return analysis.replace_config(
        slicing=replace(grouping_config, baseline=Baseline(column, level.name)), is_frozen=False
    )


def _resolve_threshold(analysis: Analysis, model: str, value: float | str, option_name: str) -> float:
    """Convert a threshold `value`, which may be a grade name or a percentage, to the units of `model`."""
    if isinstance(value, str):
        for rank, name in analysis.evaluator.dataset.get_model(model).grades:
            if name.casefold() == value.casefold():
                return rank
        raise InputError(LazyString("“{value}” is no score of “{model}”.", value=value, model=model), option_name)
    # For a column in percent, a threshold above 1 must itself be in percent.
    is_percent = (
        analysis.load_result.roles.scales.get(analysis.evaluator.dataset.get_model(model).column) is ScoreScale.PERCENT
    )
    return round(value / 100, 15) if is_percent and value > 1 else value


def _build_threshold_count_error(analysis: Analysis, option_name: str) -> InputError:
    names = format_name_list(analysis.evaluator.models)
    return InputError(
        LazyString("Give one threshold or rule, or one threshold for each of {names}.", names=names), option_name
    )


def _resolve_thresholds(analysis: Analysis, options: Namespace, option_name: str) -> dict[str, float]:
    """Return the threshold of each model, from an option given either once or once per model."""
    values, models = getattr(options, option_name), analysis.evaluator.models
    if len(values) not in (1, len(models)):
        raise _build_threshold_count_error(analysis, option_name)
    return {
        model: _resolve_threshold(analysis, model, value, option_name) for model, value in zip(models, cycle(values))
    }


def _apply_profit_options(analysis: Analysis, options: Namespace) -> Analysis:
    """Apply --margin and --loss-rate, completing them from the saved terms. Raise InputError if one is missing."""
    if options.margin is None and options.loss_rate is None:
        return analysis
    margin, loss_rate = options.margin, options.loss_rate
    if saved_terms := analysis.evaluator.config.terms:
        margin, loss_rate = margin or saved_terms.margin, loss_rate or saved_terms.loss_rate
    if not (margin and loss_rate):
        raise InputError(LazyString("A profit needs a margin and a loss rate."), "loss_rate" if margin else "margin")
    return analysis.replace_config(terms=ProfitTerms(margin, loss_rate))


def _apply_review_thresholds(analysis: Analysis, options: Namespace) -> Analysis:
    if not options.review_threshold:
        return analysis
    evaluator, review_thresholds = analysis.evaluator, _resolve_thresholds(analysis, options, "review_threshold")
    choices = evaluator.config
    for model, review_threshold in review_thresholds.items():
        policy = evaluator.get_policy(model)
        if clamp_review_threshold(review_threshold, policy.threshold, policy.low_is_positive) != review_threshold:
            text = LazyString(
                "{rule}, so a review must start on the other side of that.", rule=format_zone_rule(evaluator, model)
            )
            raise InputError(text, "review_threshold")
        choices = choices.with_model(model, review_threshold=review_threshold)
    return analysis.with_choices(replace(choices, approvals=True))


def _check_migration(analysis: Analysis, periods: tuple[str, ...]) -> None:
    """Raise InputError unless `periods` are two periods between which a grade migration can be computed."""
    migration_matrix = get_migration(analysis.evaluator)
    if migration_matrix is None or len(periods) != 2:
        raise InputError(LazyString("A migration needs two periods, with grades and ids that recur."), "migration")
    for name in periods:
        if name not in migration_matrix.periods:
            raise build_unknown_name_error(LazyString("period"), name, migration_matrix.periods, "migration")


def _apply_strategy_options(analysis: Analysis, options: Namespace) -> Analysis:
    """Apply the options for table bands, profit, cutoffs and review thresholds, and validate --migration."""
    if options.migration:
        _check_migration(analysis, options.migration)
    lending_options: tuple[str, ...] = ("amount", "grade", "review_threshold", "margin", "loss_rate", "table_bands")
    lending_options += ("rule", "segment_threshold", "decision_matrix", "matrix_cell")
    if not analysis.evaluator.has_scores and (
        given_options := [name for name in lending_options if getattr(options, name)]
    ):
        raise InputError(LazyString("This option needs the scores of one positive class."), given_options[0])
    if isinstance(options.table_bands, BandingConfig):
        analysis = _configure_models(analysis, table_edges=None).replace_config(banding=options.table_bands)
    elif options.table_bands:
        analysis = _configure_models(analysis, table_edges=options.table_bands)
    analysis = _apply_profit_options(analysis, options)
    analysis = apply_strategy_steps(analysis, options, _resolve_threshold)
    analysis = _apply_cutoff_options(analysis, options)
    return _apply_review_thresholds(analysis, options)


def _apply_cutoff_options(analysis: Analysis, options: Namespace) -> Analysis:
    models = analysis.evaluator.models
    if options.threshold and options.best_for:
        raise _build_threshold_count_error(analysis, "best_for")
    if options.threshold:
        thresholds = _resolve_thresholds(analysis, options, "threshold")
        cutoffs = {model: Cutoff(CutoffRule.FIXED, threshold) for model, threshold in thresholds.items()}
    elif options.best_for:
        cutoffs = dict.fromkeys(models, options.best_for)
    else:
        return analysis
    return analysis.with_evaluator(analysis.evaluator.apply_cutoffs(cutoffs, models))


def _check_metric_available(key: str, available_metrics: Sequence[Metric[Any]], option_name: str) -> None:
    keys = [metric.key for metric in available_metrics]
    if key not in keys:
        raise build_unknown_name_error(LazyString("metric"), key, keys, option_name)


def _check_metric_options(analysis: Analysis, options: Namespace) -> None:
    evaluator = analysis.evaluator
    for key in options.segment_metrics or ():
        _check_metric_available(key, list_segment_metrics(evaluator), "segment_metrics")
    if options.rank_by:
        _check_metric_available(options.rank_by, metric_differences.list_comparable_metrics(evaluator), "rank_by")
    if options.prevalence and evaluator.dataset.positive is None:
        raise InputError(LazyString("A prevalence needs one positive class."), "prevalence")
    if options.class_order and (
        validation_error := validate_class_order(evaluator.dataset.classes, options.class_order)
    ):
        raise InputError(validation_error, "class_order")


def _resolve_variable(analysis: Analysis, name: str, option_name: str, allowed_types: tuple[ColumnType, ...]) -> str:
    """Return the column that `name` refers to. Raise InputError unless it is a variable of `allowed_types`."""
    column_index = analysis.evaluator.grouping.column_index
    candidates = [
        column for column, column_type in detect_variable_types(column_index).items() if column_type in allowed_types
    ]
    if (column := column_index.resolve_column_name(name, option_name)) not in candidates:
        raise build_unknown_name_error(
            LazyString("variable") if ColumnType.LABEL in allowed_types else LazyString("variable of numbers"),
            name,
            candidates,
            option_name,
        )
    return column


def _apply_variable_options(analysis: Analysis, options: Namespace) -> Analysis:
    edges = {
        _resolve_variable(analysis, name, "variable_edges", (ColumnType.NUMBER,)): requested_edges
        for name, requested_edges in options.edited_edges
    }
    if frozen_names := [
        name for name in edges if name in get_frozen_variables(analysis.evaluator, analysis.evaluator.model)
    ]:
        raise InputError(LazyString("The bins of “{variable}” are frozen.", variable=frozen_names[0]), "variable_edges")
    analysis = analysis.replace_config(variable_edges=analysis.evaluator.config.variable_edges | edges)
    if options.shown_variable:
        analysis = analysis.replace_config(
            variable=_resolve_variable(
                analysis, options.shown_variable, "variable", (ColumnType.NUMBER, ColumnType.LABEL)
            )
        )
    # A report or a status rests on the same analyses as in the window.
    is_judged = bool(
        options.out or options.slide or options.analysis or options.fail_on or analysis.evaluator.config.frozen
    )
    has_variables, has_weak_spots = options.variables, options.weak_spots
    if has_variables is None:
        has_variables = is_judged or bool(edges or options.shown_variable)
    if has_weak_spots is None:
        has_weak_spots = is_judged
    enabled_analyses = EnabledAnalyses(has_variables, has_weak_spots)
    return analysis.with_evaluator(replace(analysis.evaluator, enabled_analyses=enabled_analyses))


def _resolve_report_segments(analysis: Analysis, options: Namespace) -> Analysis:
    """Return `analysis` with the columns of --report-segments as the file spells them. Raise InputError for others."""
    if not options.segment_columns:
        return analysis
    column_index = analysis.evaluator.grouping.column_index
    columns = tuple(column_index.resolve_column_name(name, "report_segments") for name in options.segment_columns)
    report = replace(analysis.config.report, segment_columns=columns)
    return replace(analysis, config=replace(analysis.config, report=report))


def apply_post_load_options(analysis: Analysis, options: Namespace, progress: Progress) -> Analysis:
    """Apply the options that name a level or metric or that omit the model's name, then run any bootstrap."""
    analysis = _resolve_report_segments(_apply_grouping_options(analysis, options), options)
    if options.model and options.model not in analysis.evaluator.models:
        raise build_unknown_name_error(LazyString("model"), options.model, analysis.evaluator.models, "active_model")
    if options.edges:
        analysis = _configure_models(analysis, psi_edges=options.edges).replace_config(is_frozen=False)
    _check_metric_options(analysis, options)
    analysis = _apply_strategy_options(_apply_variable_options(analysis, options), options)
    analysis.evaluator.run_bootstrap(analysis.evaluator.grouping.reported_groups, progress)
    return analysis
