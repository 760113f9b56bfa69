"""Tables of metrics by segment and by fold."""

from dataclasses import replace
from typing import Any

from core.analysis.evaluator import Evaluator
from core.analysis.findings.registry import collect_page_findings
from core.analysis.monitoring.stability import PSI, can_evaluate
from core.analysis.performance.cross_validation import summarize_folds
from core.analysis.performance.segments import (
    SegmentSummary,
    get_segment_groups,
    get_selected_segment_metrics,
    summarize_segments,
)
from core.analysis.performance.strategy import shows_impact_ratio
from core.base.formatting import MetricValue, make_count
from core.base.i18n import _
from core.data.filters import Level, format_level_name
from core.stats.metrics import AT_THRESHOLD, IMPACT, Metric
from core.stats.metrics.definition import Direction
from core.views.items import define_item, has_threshold
from core.views.phrases import format_group_columns, format_group_name
from core.views.table import Cell, CellIndex, Column, GroupLink, Shade, Table, blank_if_undefined


def _drop_interval(metric_value: MetricValue) -> Cell:
    return blank_if_undefined(replace(metric_value, low=None, high=None))


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_segment_table(evaluator: Evaluator) -> Table | None:
    """Return the selected metrics by segment or by fold. Folds are exchangeable, so they have no gap columns."""
    if not (segment_results := summarize_segments(evaluator)):
        return None
    parent_group, groups = get_segment_groups(evaluator)
    are_folds = groups is evaluator.folds
    selected_metrics = [
        metric for metric in get_selected_segment_metrics(evaluator) if can_evaluate(metric, parent_group)
    ]
    descriptives = [
        metric
        for metric in evaluator.task.descriptive_metrics
        if metric not in selected_metrics and can_evaluate(metric, parent_group)
    ]
    table_rows: list[list[Cell]] = []
    for segment in segment_results:
        row: list[Cell] = [format_group_name(segment.group), make_count(segment.group.subset.case_count)]
        row += (_drop_interval(segment.metric_values[metric]) for metric in descriptives)
        for metric in selected_metrics:
            row.append(segment.metric_values[metric] if can_evaluate(metric, segment.group) else "")
            row.append("" if are_folds else blank_if_undefined(segment.differences[metric]))
        table_rows.append([*row, segment.metric_values.get(PSI, "")])
    columns = [
        Column("group", format_group_columns(groups[0])),
        Column("rows", _("Rows")),
        *map(Column.from_metric, descriptives),
    ]
    for metric in selected_metrics:
        columns += [Column.from_metric(metric), Column(f"{metric.key}_gap", _("{metric} gap", metric=metric.name))]
    columns.append(Column.from_metric(PSI))
    if shows_impact_ratio(evaluator):
        impact_metrics: list[Metric[Any]] = [AT_THRESHOLD["approval_rate"], *IMPACT.metrics]
        for metric in impact_metrics:
            if metric not in selected_metrics:
                columns.append(Column.from_metric(metric))
                for row, group in zip(table_rows, groups, strict=True):
                    row.append(_drop_interval(evaluator.evaluate_metric(metric, evaluator.model, group)))
    alarm_groups = {finding.group for finding in collect_page_findings(evaluator, "segments") if finding.is_alarm}
    warning_rows = frozenset(index for index, group in enumerate(groups) if group in alarm_groups)
    title, notes = _("Segments"), [_("A gap is the segment's figure less that of all the other rows.")]
    if are_folds:
        title, notes = _("Folds"), []
    links = [GroupLink(group.levels) for group in groups]
    return Table("segments", title, columns, table_rows, notes, warning_rows, row_links=links).drop_empty_columns()


def _compute_gap_shades(
    metric: Metric[Any], segments_by_cell: dict[CellIndex, SegmentSummary], min_cases: int
) -> dict[CellIndex, Shade]:
    """Shade each cell that has at least `min_cases` in proportion to its gap in `metric`."""
    gaps = {}
    for cell_index, segment in segments_by_cell.items():
        if segment.group.subset.case_count >= min_cases and (gap := segment.differences[metric].value):
            gaps[cell_index] = gap
    max_gap, high_is_blue = max(map(abs, gaps.values()), default=1.0), metric.direction is not Direction.LOWER_IS_BETTER
    return {cell_index: Shade(abs(gap) / max_gap, (gap > 0) == high_is_blue) for cell_index, gap in gaps.items()}


def _get_present_levels(evaluator: Evaluator, segment_results: list[SegmentSummary], column: str) -> list[Level]:
    """Return the levels of `column` that occur in `segment_results`, in the column's level order."""
    present = {segment.group.levels[column] for segment in segment_results}
    return [level for level in evaluator.list_levels(column) if level in present]


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_segment_heat_map(evaluator: Evaluator) -> Table | None:
    """Return the first selected metric as a shaded two-way table, if exactly two columns define the segments."""
    if len(evaluator.config.slicing.segments) != 2 or not (segment_results := summarize_segments(evaluator)):
        return None
    metric, (row_variable, column_variable) = (
        get_selected_segment_metrics(evaluator)[0],
        evaluator.config.slicing.segments,
    )
    row_levels, column_levels = (
        _get_present_levels(evaluator, segment_results, row_variable),
        _get_present_levels(evaluator, segment_results, column_variable),
    )
    table_rows: list[list[Cell]] = [[format_level_name(level.name), *[""] * len(column_levels)] for level in row_levels]
    segments_by_cell = {}
    for segment in segment_results:
        row, column = (
            row_levels.index(segment.group.levels[row_variable]),
            1 + column_levels.index(segment.group.levels[column_variable]),
        )
        table_rows[row][column] = _drop_interval(segment.metric_values[metric])
        segments_by_cell[row, column] = segment
    min_cases = evaluator.task.min_shaded_cases
    if metric.direction is Direction.NEUTRAL:
        note = _(
            "Blue is higher than in the other rows, and orange lower. Cells of under {n} rows have no colour.",
            n=min_cases,
        )
    else:
        note = _(
            "Blue is better than in the other rows, and orange worse. Cells of under {n} rows have no colour.",
            n=min_cases,
        )
    return Table(
        "crossed",
        _("{chart} by {column}", chart=metric.name, column=f"{row_variable} / {column_variable}"),
        [
            Column("level", f"{row_variable} ↓  {column_variable} →"),
            *(Column(f"level:{level.name}", format_level_name(level.name)) for level in column_levels),
        ],
        table_rows,
        [note],
        shades=_compute_gap_shades(metric, segments_by_cell, min_cases),
        cell_links={cell_index: GroupLink(segment.group.levels) for cell_index, segment in segments_by_cell.items()},
    )


@define_item(depends_on_threshold=has_threshold)
def build_fold_summary_table(evaluator: Evaluator) -> Table | None:
    if get_segment_groups(evaluator)[1] is not evaluator.folds:
        return None
    table_rows: list[list[Cell]] = []
    for model in evaluator.models:
        applicable = {*evaluator.iter_metrics(model), *evaluator.task.descriptive_metrics}
        for metric in get_selected_segment_metrics(evaluator):
            if metric in applicable and (fold_summary := summarize_folds(evaluator, model, metric)):
                summary_cells = (
                    MetricValue(fold_summary.mean, metric.number_format),
                    MetricValue(fold_summary.sd, metric.number_format),
                    make_count(fold_summary.fold_count),
                )
                table_rows.append([model, str(metric.name), *summary_cells])
    columns = [
        Column("model", _("Model")),
        Column("metric", _("Metric")),
        Column("mean", _("Mean")),
        Column("sd", _("SD")),
        Column("folds", _("Folds")),
    ]
    return Table("folds", _("Mean ± SD over the folds"), columns, table_rows) if table_rows else None
