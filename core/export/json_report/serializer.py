"""Serialise the results as strict JSON at full precision. See docs/command-line.md."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import partial
from itertools import combinations, product
from typing import Any

from core import __version__
from core.analysis.comparison.metric_differences import compute_all_differences
from core.analysis.diagnostics.precompute import prepare_report
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import DiagnosticFinding, Finding, MetricFinding
from core.analysis.findings.status import LimitBreach, collect_report_findings
from core.analysis.grouping import Group
from core.analysis.monitoring.stability import get_reference_name
from core.analysis.performance.confusion import MAX_DENSE_EXPORT_CLASSES, get_sparse_confusion
from core.analysis.performance.cross_validation import summarize_folds
from core.analysis.performance.targets import (
    count_complete_rows,
    evaluate_multilabel,
    format_multilabel_model_name,
    get_shared_threshold,
    list_target_evaluators,
)
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress, map_items
from core.base.formatting import MetricValue
from core.base.i18n import override_locale
from core.data.dataset import Dataset
from core.data.filters import describe_conditions
from core.export.document import report
from core.export.json_report import diagnostics, forecasts, lending, monitoring
from core.export.json_report.vintage import iter_vintage_entries
from core.stats.differences import Difference
from core.views.findings import format_findings
from core.views.table import Cell

_TABLES_SERIALIZED_ELSEWHERE = ("metrics", "confusion", "rows")


def _serialize_metric_value(metric_value: MetricValue) -> dict[str, Any]:
    """Return the value with its interval if it has one, or null with the reason if it is undefined."""
    if metric_value.value is None:
        return {"value": None, "reason": str(metric_value.reason or metric_value.text)}
    if metric_value.low is None:
        return {"value": metric_value.value}
    return {"value": metric_value.value, "low": metric_value.low, "high": metric_value.high}


def _serialize_cell(cell: Cell) -> str | float | dict[str, Any] | None:
    if not isinstance(cell, MetricValue):
        return cell
    return cell.value if cell.low is None else _serialize_metric_value(cell)


def _serialize_filter(group: Group) -> dict[str, str]:
    """Return the level or condition that defines `group`, by column name."""
    conditions = {
        column: description.removeprefix("= ")
        for column, description in describe_conditions(group.subset.row_filter, str).items()
    }
    return conditions | {column: level.name for column, level in group.levels.items()}


def _serialize_confusion(evaluator: Evaluator, model: str, group: Group) -> dict[str, Any]:
    """Return the confusion matrix: dense "counts", or sparse "cells" if there are too many classes."""
    nonzero_cells, labels = get_sparse_confusion(evaluator, model, group), evaluator.dataset.classes
    has_integer_counts = not (nonzero_cells.weight_sums % 1).any() and nonzero_cells.weight_sums.max(initial=0) < 2**62
    number_type = int if has_integer_counts else float
    if len(labels) <= MAX_DENSE_EXPORT_CLASSES:
        return {"labels": labels, "counts": nonzero_cells.to_dense().astype(number_type).tolist()}
    cells = zip(
        nonzero_cells.actual.tolist(),
        nonzero_cells.predicted.tolist(),
        nonzero_cells.weight_sums.astype(number_type).tolist(),
        strict=True,
    )
    return {"labels": labels, "cells": list(cells)}


def _serialize_result(evaluator: Evaluator, model: str, group: Group, metric_keys: Collection[str]) -> dict[str, Any]:
    dataset = evaluator.dataset
    result: dict[str, Any] = {
        "model": model,
        "group": group.name,
        "slice": _serialize_filter(group),
        "rows": group.subset.row_count,
        "rows_used": group.subset.for_model(model).labeled_row_count,
        "positive": dataset.positive_label,
        "threshold": evaluator.get_policy(model).threshold if evaluator.has_scores else None,
        "metrics": {
            key: _serialize_metric_value(metric_value)
            for key, metric_value in evaluator.evaluate_metrics_by_key(model, group, metric_keys).items()
        },
    }
    if evaluator.has_scores:
        result["low_is_positive"] = dataset.get_model(model).low_is_positive
    if evaluator.has_review_zone(model):
        result["review_threshold"] = evaluator.get_policy(model).thresholds[-1]
    if dataset.classes:
        result["confusion"] = _serialize_confusion(evaluator, model, group)
    return result


def _serialize_results(evaluator: Evaluator, metric_keys: Collection[str]) -> list[dict[str, Any]]:
    """Return an entry for each model and reported group, with only `metric_keys` if any are given."""
    if evaluator.dataset.is_label:
        return list(_iter_multilabel_results(evaluator, metric_keys))
    groups = evaluator.reported_groups
    entries = []
    for model in evaluator.models:
        # The all-rows group runs first and alone: it uses every core, and caches what the other groups share.
        entries.append(_serialize_result(evaluator, model, groups[0], metric_keys))
        serialize_group = partial(_serialize_result, evaluator, model, metric_keys=metric_keys)
        entries += map_items(serialize_group, groups[1:], evaluator.dataset.rows_read)
    return entries


def _iter_multilabel_results(evaluator: Evaluator, metric_keys: Collection[str]) -> Iterator[dict[str, Any]]:
    """Yield the metrics over all labels for each model and reported group."""
    for model, group in product(evaluator.models, evaluator.reported_groups):
        values = evaluate_multilabel(evaluator, model, group, metric_keys)
        yield {
            "model": format_multilabel_model_name(evaluator, model),
            "group": group.name,
            "slice": _serialize_filter(group),
            "rows": group.subset.row_count,
            "rows_used": count_complete_rows(evaluator, model, group),
            "positive": None,
            "threshold": get_shared_threshold(evaluator, model),
            "metrics": {metric.key: _serialize_metric_value(value) for metric, value in values.items()},
        }


def _iter_target_entries(evaluator: Evaluator, metric_keys: Collection[str]) -> Iterator[dict[str, Any]]:
    """Yield an entry for each target, model and reported group. Its rows are those that have that outcome."""
    for target in list_target_evaluators(evaluator):
        for model, group in product(target.evaluator.models, target.evaluator.reported_groups):
            values = target.evaluate_metrics(model, group, metric_keys)
            yield {
                "target": target.name,
                "model": model,
                "group": group.name,
                "slice": _serialize_filter(group),
                "rows": group.subset.for_model(model).labeled_row_count,
                "positive": target.evaluator.dataset.positive_label,
                "threshold": target.evaluator.get_policy(model).threshold if target.evaluator.has_scores else None,
                "metrics": {key: _serialize_metric_value(value) for key, value in values.items()},
            }


def _serialize_test(test: Difference, **extra_fields: float | None) -> dict[str, Any]:
    entry: dict[str, Any] = {"difference": test.value, "low": test.low, "high": test.high, **extra_fields, "p": test.p}
    if test.reason:
        entry["reason"] = str(test.reason)
    return entry


def _iter_auc_comparisons(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield the paired AUC test of each pair of models in each reported group."""
    if not evaluator.has_scores:
        return
    for group, (first_model, second_model) in product(evaluator.reported_groups, combinations(evaluator.models, 2)):
        test = group.subset.compare_aucs(first_model, second_model)
        yield {"a": first_model, "b": second_model, "group": group.name} | _serialize_test(test, z=test.z)


def _iter_metric_differences(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield each metric's difference between models, for labeled groups other than periods and folds."""
    if len(evaluator.models) < 2:
        return
    for group in evaluator.reported_groups:
        if group.subset.labeled_row_count and group not in evaluator.periods and group not in evaluator.folds:
            for first_model, second_model, metric, test in compute_all_differences(evaluator, group.subset):
                yield {
                    "a": first_model,
                    "b": second_model,
                    "group": group.name,
                    "metric": metric.key,
                } | _serialize_test(test)


def _serialize_finding(finding: Finding) -> dict[str, Any]:
    entry = {
        "kind": finding.kind,
        "alarm": finding.is_alarm,
        "model": finding.model,
        "group": finding.group.name,
        "groups": [group.name for group in finding.groups],
        "slice": _serialize_filter(finding.group),
        "metric": finding.metric.key if isinstance(finding, MetricFinding) else None,
        "against": finding.against,
        "onward": finding.is_lasting,
    }
    if isinstance(finding, DiagnosticFinding):
        entry["columns"] = finding.columns
    if isinstance(finding, LimitBreach):
        entry["check"] = finding.rule.key
    values = {name: metric_value.value for name, metric_value in finding.metric_values.items()}
    return entry | {"figures": values, "text": format_findings([finding])[0]}


def _iter_fold_summaries(evaluator: Evaluator, metric_keys: Collection[str]) -> Iterator[dict[str, Any]]:
    for model in evaluator.models:
        for family in evaluator.task.list_families(evaluator.dataset, model):
            for metric in (metric for metric in family.metrics if not metric_keys or metric.key in metric_keys):
                if fold_summary := summarize_folds(evaluator, model, metric):
                    yield {"model": model, "metric": metric.key, "mean": fold_summary.mean, "sd": fold_summary.sd}


def _iter_finding_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    for finding in collect_report_findings(evaluator):
        yield _serialize_finding(finding)


def _serialize_row_counts(dataset: Dataset) -> dict[str, Any]:
    """Return the numbers of rows read, used and excluded, with the exclusion reasons in English."""
    with override_locale("en", "general"):
        excluded = [
            {
                "reason": str(exclusion.reason),
                "count": exclusion.count,
                "examples": list(map(asdict, exclusion.examples)),
            }
            for exclusion in dataset.exclusions
        ]
    return {"read": dataset.rows_read, "used": dataset.rows_used, "excluded": excluded}


def _iter_table_entries(analysis: Analysis, progress: Progress) -> Iterator[dict[str, Any]]:
    with override_locale("en", "general"):
        tables = report.build_plain_report(analysis, progress).tables
    for table in tables:
        if table.key not in _TABLES_SERIALIZED_ELSEWHERE:
            rows = [list(map(_serialize_cell, row)) for row in table.rows]
            yield {
                "key": table.key,
                "title": table.title,
                "columns": table.headings,
                "column_keys": table.column_keys,
                "rows": rows,
            }


def render_json(analysis: Analysis, progress: Progress, metric_keys: Collection[str] = ()) -> str:
    """Return the JSON report. With `metric_keys`, only those metrics are computed and slow lists are empty."""
    # The order of the models in a script's input must not depend on their results.
    analysis = analysis.with_evaluator(analysis.evaluator.without_default_model())
    evaluator, inferences = analysis.evaluator, analysis.load_result.inferences
    prepare_report(evaluator, progress)

    def collect_if_full_report(entries: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
        return [] if metric_keys else list(entries)

    content = {
        "version": __version__,
        "task": evaluator.dataset.task,
        "truth": analysis.load_result.roles.truth,
        "duration": evaluator.dataset.follow_up and evaluator.dataset.follow_up.column,
        "horizon": evaluator.dataset.follow_up and evaluator.dataset.follow_up.horizon,
        "baseline": get_reference_name(evaluator),
        "headline": evaluator.selected_group.name,
        "rows": _serialize_row_counts(evaluator.dataset),
        "results": _serialize_results(evaluator, metric_keys),
        "comparisons": collect_if_full_report(_iter_auc_comparisons(evaluator)),
        "differences": collect_if_full_report(_iter_metric_differences(evaluator)),
        "findings": collect_if_full_report(_iter_finding_entries(evaluator)),
        **diagnostics.serialize_diagnostics(evaluator),
        "folds": list(_iter_fold_summaries(evaluator, metric_keys)),
        "lead_times": collect_if_full_report(forecasts.iter_lead_time_entries(evaluator)),
        "series": collect_if_full_report(forecasts.iter_series_entries(evaluator)),
        "zones": collect_if_full_report(lending.iter_zone_entries(evaluator)),
        "rules": collect_if_full_report(lending.iter_rule_entries(evaluator)),
        "incremental": collect_if_full_report(lending.iter_incremental_entries(evaluator)),
        "grades": collect_if_full_report(lending.iter_grade_entries(evaluator)),
        "migration": collect_if_full_report(lending.iter_migration_entries(evaluator)),
        "vintage": collect_if_full_report(iter_vintage_entries(evaluator)),
        "status": collect_if_full_report(monitoring.iter_status_entries(evaluator)),
        "history": list(monitoring.iter_history_entries(evaluator.config)),
        "inferences": [
            {"decision": inference.heading, "reason": str(inference.reason), "undo": inference.undo_action.option}
            for inference in analysis.list_inferences()
        ],
        "notices": [*map(str, inferences), *(str(notice.text) for notice in analysis.list_report_notices())],
        "tables": collect_if_full_report(_iter_table_entries(analysis, progress)),
    }
    if targets := evaluator.dataset.targets:
        content |= {"active_target": targets.active_name, "targets": list(_iter_target_entries(evaluator, metric_keys))}
    # Only ASCII survives a pipe that is read in a code page such as 936.
    return json.dumps(content, allow_nan=False) + "\n"
