"""Tables of metric values by model and by sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.analysis.evaluator import LABEL_FREE_METRICS, Evaluator
from core.analysis.findings.significance import has_enough_cases
from core.analysis.grouping import Group
from core.analysis.notices import build_calibration_notices
from core.base.formatting import MetricValue, NumberFormat, format_number, make_count
from core.base.i18n import _
from core.base.messages import format_name_list
from core.stats.metrics import (
    AT_THRESHOLD,
    CALIBRATION,
    DIAGNOSTIC,
    FAMILY_BY_METRIC,
    PROBABILITY,
    REGRESSION,
    STABILITY,
    Metric,
    MetricFamily,
)
from core.views.items import define_item
from core.views.phrases import build_threshold_cell, format_group_name
from core.views.table import Cell, Column, ModelLink, Table, build_data_columns

# Above this row count, ranking two columns takes about as much time and memory as the rest of a report.
_MAX_SPEARMAN_ROWS = 2_000_000
# The first metrics of the family measure miscalibration; the remaining ones are hypothesis tests.
_CALIBRATION_MEASURE_COUNT = 4
# With more models, the samples are compared on one metric only.
_MAX_MODELS_IN_DETAIL, _DETAILED_METRIC_COUNT = 3, 3


def format_family_title(evaluator: Evaluator, family: MetricFamily[Any]) -> str:
    return str(evaluator.task.get_family_title(family))


def format_metric_name(evaluator: Evaluator, metric: Metric[Any]) -> str:
    return f"{metric.name} (β = {evaluator.config.beta:g})" if metric.key.startswith("f_beta") else str(metric.name)


def format_calculation(evaluator: Evaluator, metric: Metric[Any]) -> str:
    """Return the formula of `metric` with the current counts substituted, or else the counts that it uses."""
    model = evaluator.model
    if metric in LABEL_FREE_METRICS:
        decision_counts = evaluator.get_metric_input(metric, model, evaluator.subset)
        flagged, not_flagged = (
            format_number(weight_sum, NumberFormat.COUNT) for weight_sum in (decision_counts.tp, decision_counts.tn)
        )
        return _("Flagged: {flagged}; not flagged: {others}", flagged=flagged, others=not_flagged)
    if FAMILY_BY_METRIC.get(metric) in (AT_THRESHOLD, DIAGNOSTIC, None):
        counts = evaluator.get_metric_input(metric, model, evaluator.subset)
        values = {
            name: format_number(getattr(counts, name.lower()), NumberFormat.COUNT) for name in ("TP", "FP", "FN", "TN")
        }
        values["β"] = f"{counts.beta:g}"
        substituted = re.sub("|".join(values), lambda match: values[match[0]], str(metric.formula))
        return f"= {substituted} = {evaluator.evaluate_metric(metric, model).text}"
    if evaluator.has_scores:
        positives, negatives = (
            format_number(class_scores.weight_sum, NumberFormat.COUNT)
            for class_scores in evaluator.subset.get_sweep(model).partitions
        )
        return _("Positives: {positives}; negatives: {negatives}", positives=positives, negatives=negatives)
    return _("Rows: {n}", n=f"{evaluator.subset.for_model(model).labeled_row_count:,}")


def build_metric_cell(
    evaluator: Evaluator, metric: Metric[Any], model: str, group: Group | None = None, with_interval: bool = True
) -> Cell:
    """Return the value of `metric`, or an empty cell if its family does not apply to `model` in `group`."""
    applies = metric not in FAMILY_BY_METRIC or FAMILY_BY_METRIC[metric] in evaluator.list_families(model, group)
    return evaluator.evaluate_metric(metric, model, group, with_interval) if applies else ""


def _collect_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the metrics that apply to any model, in order and without duplicates."""
    return list({metric: None for model in evaluator.models for metric in evaluator.iter_metrics(model)})


def _explain_undefined_values(metrics: Sequence[Metric[Any]], cells_by_model: list[list[Cell]]) -> list[str]:
    reasons = (
        _("{metric} is undefined. {reason}", metric=metric.name, reason=metric_value.reason)
        for metric_values in cells_by_model
        for metric, metric_value in zip(metrics, metric_values, strict=True)
        if isinstance(metric_value, MetricValue) and metric_value.reason
    )
    return list(dict.fromkeys(reasons))


def _build_metric_rows(
    evaluator: Evaluator, model_names: Sequence[str], metrics: Sequence[Metric[Any]]
) -> list[list[Cell]]:
    return [[build_metric_cell(evaluator, metric, model) for metric in metrics] for model in model_names]


def _build_model_table(
    evaluator: Evaluator, key: str, title: str, model_names: Sequence[str], metrics: Sequence[Metric[Any]]
) -> Table:
    metric_values = _build_metric_rows(evaluator, model_names, metrics)
    table_rows: list[list[Cell]] = [[model, *cells] for model, cells in zip(model_names, metric_values, strict=True)]
    columns = [Column("model", _("Model")), *map(Column.from_metric, metrics)]
    return Table(
        key,
        title,
        columns,
        table_rows,
        _explain_undefined_values(metrics, metric_values),
        row_links=list(map(ModelLink, model_names)),
    )


def format_thresholds_note(evaluator: Evaluator) -> str:
    """Return a note on how each threshold was set. A rule that several models share is stated once."""
    models_by_basis: dict[str, list[str]] = {}
    for model in evaluator.models:
        models_by_basis.setdefault(str(evaluator.get_policy(model).rationale), []).append(model)
    bases = list(models_by_basis)
    if len(bases) > 1:
        bases = [
            _("{name}: {value}", name=format_name_list(model_names, len(model_names)), value=basis)
            for basis, model_names in models_by_basis.items()
        ]
    return _("How each threshold was set: {bases}.", bases=_("; ").join(bases))


def build_metrics_table(evaluator: Evaluator) -> Table:
    metrics = [metric for metric in _collect_metrics(evaluator) if FAMILY_BY_METRIC[metric] is not CALIBRATION]
    omits_spearman = REGRESSION["spearman"] in metrics and evaluator.subset.labeled_row_count > _MAX_SPEARMAN_ROWS
    if omits_spearman:
        metrics.remove(REGRESSION["spearman"])
    metric_values = _build_metric_rows(evaluator, evaluator.models, metrics)
    table_rows: list[list[Cell]] = [
        [format_metric_name(evaluator, metric), *cells] for metric, *cells in zip(metrics, *metric_values, strict=True)
    ]
    notes = _explain_undefined_values(metrics, metric_values)
    if omits_spearman:
        notes.append(_("Spearman's correlation is slow on so many rows. It is under All metrics, and in JSON."))
    if evaluator.has_scores:
        notes.insert(0, format_thresholds_note(evaluator))
        thresholds = [
            build_threshold_cell(evaluator, model, evaluator.get_policy(model).threshold) for model in evaluator.models
        ]
        table_rows.insert(metrics.index(AT_THRESHOLD.metrics[0]), [_("Threshold"), *thresholds])
    elif not evaluator.dataset.classes:
        name = _("Within ±{tolerance}", tolerance=format_number(evaluator.tolerance, NumberFormat.AMOUNT))
        table_rows.append([name, *(evaluator.compute_within_tolerance(model) for model in evaluator.models)])
    if evaluator.dataset.has_partial_coverage:
        coverages = map(evaluator.subset.compute_coverage, evaluator.models)
        table_rows.insert(0, [_("Rows covered"), *(MetricValue(share, NumberFormat.PERCENT) for share in coverages)])
        notes.insert(0, _("Each model is evaluated on the rows that it covers. Comparisons use the common rows."))
    return Table(
        "metrics",
        _("Metrics, with 95% intervals"),
        [Column("metric", _("Metric")), *build_data_columns("model", evaluator.models)],
        table_rows,
        notes,
    )


@define_item()
def build_calibration_metrics_table(evaluator: Evaluator) -> Table:
    model_names = list(filter(evaluator.dataset.has_probabilities, evaluator.models))
    table = _build_model_table(
        evaluator, "calibration", _("Calibration"), model_names, CALIBRATION.metrics[:_CALIBRATION_MEASURE_COUNT]
    )
    return replace(table, notes=[*table.notes, *(str(notice.text) for notice in build_calibration_notices(evaluator))])


@define_item()
def build_calibration_tests_table(evaluator: Evaluator) -> Table | None:
    if not has_enough_cases(evaluator):
        return None
    model_names = list(filter(evaluator.dataset.has_probabilities, evaluator.models))
    metrics = (PROBABILITY["brier"], *CALIBRATION.metrics[_CALIBRATION_MEASURE_COUNT:])
    return _build_model_table(evaluator, "calibration_tests", _("Tests of calibration"), model_names, metrics)


def get_headline_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the leading metrics that do not depend on the threshold, excluding the stability metrics."""
    excluded_families = (STABILITY, *evaluator.task.threshold_families)
    return [
        metric
        for metric in _collect_metrics(evaluator)
        if metric.is_prominent and FAMILY_BY_METRIC[metric] not in excluded_families
    ]


def build_sample_comparison_table(evaluator: Evaluator) -> Table | None:
    """Return each model's first headline metrics by sample, or None if under two samples have labeled rows."""
    other_samples = [group for group in reversed(evaluator.samples) if group is not evaluator.selected_group]
    groups = [group for group in (evaluator.selected_group, *other_samples) if group.subset.labeled_row_count]
    if len(groups) < 2:
        return None
    heading = _("With outcome") if any(len(group.subset.unlabeled_rows) for group in groups) else _("Rows")
    table_rows: list[list[Cell]] = []
    is_partial = evaluator.dataset.has_partial_coverage
    for model in evaluator.models if is_partial else evaluator.models[:1]:
        case_counts = (make_count(group.subset.for_model(model).labeled_case_count) for group in groups)
        table_rows.append([model if is_partial else "", heading, *case_counts])
    metric_count = _DETAILED_METRIC_COUNT if len(evaluator.models) <= _MAX_MODELS_IN_DETAIL else 1
    for model in evaluator.models:
        for index, metric in enumerate(get_headline_metrics(evaluator)[:metric_count]):
            metric_values = (
                build_metric_cell(evaluator, metric, model, group, with_interval=False) for group in groups
            )
            table_rows.append(["" if index else model, str(metric.name), *metric_values])
    return Table(
        "side_by_side",
        _("Samples side by side"),
        [
            Column("model", _("Model")),
            Column("metric", _("Metric")),
            *(Column(f"sample:{group.name or ''}", format_group_name(group)) for group in groups),
        ],
        table_rows,
    )
