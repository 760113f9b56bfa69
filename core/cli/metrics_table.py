"""The table that `--metrics` prints."""

from collections.abc import Iterator, Sequence
from itertools import product

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.performance.targets import evaluate_multilabel, format_multilabel_model_name, list_target_evaluators
from core.analysis.pipeline import Analysis
from core.base.formatting import MetricValue
from core.base.i18n import _
from core.data.filters import format_filter
from core.export.writers.text import iter_table_lines
from core.views.overview.row_counts import format_rows_used
from core.views.phrases import format_group_name
from core.views.table import Cell, Column, Table


def _iter_results(
    evaluator: Evaluator, metric_keys: Sequence[str]
) -> Iterator[tuple[str, str, Group, dict[str, MetricValue]]]:
    """Yield the target's name, the model, the group and the metrics. A single target has an empty name."""
    for model, group in product(evaluator.models, evaluator.grouping.reported_groups):
        if evaluator.dataset.is_label:
            values = evaluate_multilabel(evaluator, model, group, metric_keys)
            name = format_multilabel_model_name(evaluator, model)
            yield _("All labels"), name, group, {metric.key: value for metric, value in values.items()}
        elif evaluator.dataset.targets is None:
            yield "", model, group, evaluator.evaluate_metrics_by_key(model, group, metric_keys)
    for target in list_target_evaluators(evaluator):
        for model, group in product(target.evaluator.models, target.evaluator.reported_groups):
            if metric_values := target.evaluate_metrics(model, group, metric_keys):
                yield target.name, model, group, metric_values


def format_metrics_table(analysis: Analysis, metric_keys: Sequence[str]) -> str:
    """Return a text table of `metric_keys` for each model and reported group, with the notices below it."""
    evaluator = analysis.evaluator
    table_rows: list[list[Cell]] = []
    for target, model, group, metric_values in _iter_results(evaluator, metric_keys):
        cells = (metric_values.get(key, "") for key in metric_keys)
        table_rows.append([*filter(None, [target]), model, format_group_name(group), *cells])
    columns = [Column("model", _("Model")), Column("group", _("Group")), *(Column(key, key) for key in metric_keys)]
    if evaluator.dataset.targets:
        columns.insert(0, Column("target", _("Target")))
    notes = [
        *map(str, analysis.load_result.inferences),
        *(str(notice.text) for notice in analysis.list_report_notices()),
    ]
    if evaluator.grouping.row_filter:
        notes.insert(0, _("Only rows with {filter} are counted.", filter=format_filter(evaluator.grouping.row_filter)))
    table = Table(
        "metrics",
        format_rows_used(evaluator.dataset),
        columns,
        table_rows,
        notes,
    )
    return "\n".join(iter_table_lines(table)).lstrip() + "\n"
