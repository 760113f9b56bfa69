"""The options that define a strategy: reject rules, segment cutoffs and the decision matrix."""

import argparse
import re
from collections.abc import Callable
from dataclasses import replace
from typing import cast, get_args

from core.analysis.performance.decision_matrix import create_matrix
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.cli.option_types import parse_condition, parse_threshold
from core.data.columns.profile import TableProfile
from core.settings.evaluation_config import Condition, EvaluationConfig, MatrixCell, RejectRule, SegmentCutoff, ZoneKey

type ThresholdResolver = Callable[[Analysis, str, float | str, str], float]


def parse_segment_threshold(text: str) -> tuple[str, float | str]:
    """Parse "CONDITION:X" into the text of the condition and the threshold, splitting at the last ":"."""
    segment, separator, threshold = text.rpartition(":")
    if not separator or not threshold:
        raise ValueError(text)
    parse_condition(segment)
    return segment, parse_threshold(threshold)


def parse_matrix_cell(text: str) -> MatrixCell:
    """Parse "ROW,COLUMN=ZONE", with bands numbered from 1."""
    match = re.fullmatch(rf"([1-9]\d*),([1-9]\d*)=({'|'.join(get_args(ZoneKey))})", text)
    if not match:
        raise ValueError(text)
    return MatrixCell(int(match[1]) - 1, int(match[2]) - 1, cast(ZoneKey, match[3]))


def add_strategy_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("strategy", "All but --decision-matrix are repeatable.").add_argument
    add("--rule", metavar="RULE", action="append", help="reject by a flag column, or by conditions joined with ' & '")
    add(
        "--segment-threshold",
        metavar="COL=LEVEL:X",
        type=parse_segment_threshold,
        action="append",
        help="a cutoff for one segment",
    )
    add("--decision-matrix", metavar="MODEL", help="cross the active model's bands with this score's")
    add(
        "--matrix-cell",
        metavar="ROW,COLUMN=ZONE",
        type=parse_matrix_cell,
        action="append",
        help="reject, review or approve one cell; bands are numbered from 1, riskiest first",
    )


def _parse_conditions(text: str, profile: TableProfile, option_name: str) -> tuple[Condition, ...]:
    """Parse conditions joined by " & ". If any part is no condition, as in "job=R & D", `text` is a single one."""
    try:
        conditions = [parse_condition(part) for part in text.split(" & ")]
    except ValueError:
        conditions = [parse_condition(text)]
    return tuple(
        replace(condition, column=profile.resolve_column_name(condition.column, option_name))
        for condition in conditions
    )


def _parse_rule(text: str, profile: TableProfile) -> RejectRule:
    """Parse a flag's column name or conditions. A column may be named like a condition, as in "age<21"."""
    if text in profile.columns or not re.match(r".+[=<>]", text, re.S):
        return RejectRule(profile.resolve_column_name(text, "rule"))
    return RejectRule(conditions=_parse_conditions(text, profile, "rule"))


def apply_rule_options(
    config: EvaluationConfig, options: argparse.Namespace, profile: TableProfile
) -> EvaluationConfig:
    """Return `config` with the rules of --rule in place of any saved ones."""
    if not options.rule:
        return config
    rules = tuple(dict.fromkeys(_parse_rule(text, profile) for text in options.rule))
    return replace(config, reject_rules=rules, approvals=True)


def _require_values(analysis: Analysis, conditions: tuple[Condition, ...], option_name: str) -> None:
    """Raise `InputError` for a label that the data lacks. A saved strategy is not checked: a month may lack a level."""
    try:
        for condition in conditions:
            analysis.evaluator.grouping.column_index.require_values(condition)
    except InputError as error:
        raise InputError(error.text, option_name) from None


def _build_segment_cutoffs(
    analysis: Analysis, model: str, options: argparse.Namespace, resolve_threshold: ThresholdResolver
) -> tuple[SegmentCutoff, ...]:
    profile, cutoffs = TableProfile(analysis.load_result.columns), list[SegmentCutoff]()
    for text, value in options.segment_threshold:
        conditions = _parse_conditions(text, profile, "segment_threshold")
        _require_values(analysis, conditions, "segment_threshold")
        if any(set(cutoff.conditions) == set(conditions) for cutoff in cutoffs):
            raise InputError(LazyString("“{segment}” has two cutoffs.", segment=text), "segment_threshold")
        threshold = resolve_threshold(analysis, model, value, "segment_threshold")
        cutoffs.append(SegmentCutoff(conditions, threshold))
    return tuple(cutoffs)


def _apply_matrix_options(analysis: Analysis, options: argparse.Namespace) -> Analysis:
    evaluator = analysis.evaluator
    matrix = evaluator.config.get_model_config(evaluator.model).matrix
    other_models = [model for model in evaluator.models if model != evaluator.model]
    second_model = evaluator.config.get_display_name(options.decision_matrix or "")
    if second_model in other_models:
        matrix = create_matrix(evaluator, second_model)
    elif options.decision_matrix or matrix is None:
        text = LazyString(
            "A decision matrix of “{model}” needs a second score. There are {names}.",
            model=evaluator.model,
            names=format_name_list(other_models) or LazyString("none"),
        )
        raise InputError(text, "decision_matrix")
    row_count, column_count = len(matrix.row_edges) + 1, len(matrix.column_edges) + 1
    for cell in options.matrix_cell or ():
        if cell.row >= row_count or cell.column >= column_count:
            text = LazyString("The matrix has {rows} rows and {columns} columns.", rows=row_count, columns=column_count)
            raise InputError(text, "matrix_cell")
        matrix = matrix.with_cell(cell.row, cell.column, cell.zone)
    return analysis.with_choices(evaluator.config.with_model(evaluator.model, matrix=matrix))


def apply_strategy_steps(
    analysis: Analysis, options: argparse.Namespace, resolve_threshold: ThresholdResolver
) -> Analysis:
    """Validate --rule, and apply the segment cutoffs and the matrix to the active model.

    If one --threshold serves all models then they share a scale, and all get the segment cutoffs.
    """
    for rule in analysis.evaluator.config.reject_rules if options.rule else ():
        _require_values(analysis, rule.conditions, "rule")
    has_matrix = options.decision_matrix or options.matrix_cell
    if not (options.segment_threshold or has_matrix):
        return analysis
    evaluator = analysis.evaluator
    analysis = analysis.replace_config(model=evaluator.model, approvals=True)
    if options.segment_threshold:
        for model in evaluator.models if len(options.threshold or ()) == 1 else [evaluator.model]:
            cutoffs = _build_segment_cutoffs(analysis, model, options, resolve_threshold)
            analysis = analysis.with_choices(analysis.evaluator.config.with_model(model, segment_cutoffs=cutoffs))
    if has_matrix:
        analysis = _apply_matrix_options(analysis, options)
    analysis.evaluator.prepare_strategies(Progress())
    return analysis
