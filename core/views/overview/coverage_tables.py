"""Descriptions of the evaluated data: dates, target definition and sample sizes."""

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.monitoring.group_summary import count_events, get_date_range
from core.base.formatting import make_count
from core.base.i18n import _
from core.views.phrases import format_group_name
from core.views.table import Cell, Column, Table


def format_date_range(evaluator: Evaluator, group: Group) -> str:
    """Return the first and last period of `group`, or "" if its rows have no dates."""
    if (dates := get_date_range(evaluator, group)) is None:
        return ""
    if dates.first == dates.last:
        return dates.first.name
    return _("{first} to {last}", first=dates.first.name, last=dates.last.name)


def describe_target(evaluator: Evaluator) -> str:
    """Return a sentence that names the truth column and its positive class, class count or numeric type."""
    if not evaluator.roles.truth:
        return _("None yet")
    return str(evaluator.task.describe_target(evaluator.dataset, evaluator.roles.truth))


def build_coverage_table(evaluator: Evaluator) -> Table:
    """Return the dates, counts and descriptive metrics of each sample, and of all rows that pass the filter."""
    metrics = evaluator.task.descriptive_metrics
    has_unlabeled = len(evaluator.overall_group.subset.unlabeled_rows) > 0
    table_rows: list[list[Cell]] = []
    for group in (*evaluator.samples, evaluator.overall_group):
        labeled_count = make_count(group.subset.labeled_case_count) if has_unlabeled else ""
        events: Cell = ""
        metric_values: list[Cell] = [""] * len(metrics)
        if group.subset.labeled_row_count:
            metric_values = [
                evaluator.evaluate_metric(metric, evaluator.model, group, with_interval=False) for metric in metrics
            ]
            if evaluator.dataset.positive is not None:
                events = make_count(count_events(evaluator, group))
        table_rows.append(
            [
                format_group_name(group),
                format_date_range(evaluator, group),
                make_count(group.subset.case_count),
                labeled_count,
                events,
                *metric_values,
            ]
        )
    columns = [
        Column("sample", _("Sample")),
        Column("dates", _("Dates")),
        Column("rows", _("Rows")),
        Column("labeled", _("With outcome")),
        Column("events", _("Events")),
        *map(Column.from_metric, metrics),
    ]
    notes = []
    if evaluator.overall_group.subset.labeled_row_count and evaluator.dataset.weights.weight is not None:
        notes.append(_("Counts of rows are unweighted; all other figures are weighted."))
    return Table("coverage", _("What the data covers"), columns, table_rows, notes).drop_empty_columns()
