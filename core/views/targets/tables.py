"""The table of all targets, the averages over labels, and the sentence above them."""

from typing import Any

from core.analysis.descriptives import EVENT_RATE
from core.analysis.evaluator import Evaluator
from core.analysis.performance.targets import (
    TargetEvaluator,
    evaluate_multilabel,
    format_multilabel_model_name,
    get_shared_threshold,
    list_target_evaluators,
)
from core.base.formatting import MetricValue, format_exact, make_count
from core.base.i18n import _
from core.data.dataset import OutputType
from core.stats.metrics import AT_THRESHOLD, RANKING, REGRESSION, Metric
from core.stats.metrics.multilabel import MULTILABEL
from core.views.items import define_item
from core.views.table import Cell, Column, Shade, Table, TargetLink

_ACTIVE_SHADE = Shade(0.3, is_blue=True)
_LABEL_METRICS = tuple(AT_THRESHOLD[key] for key in ("precision", "recall", "f1"))
_RANKING_METRICS = (RANKING["ks"], RANKING["roc_auc"])
_ROW_METRICS = (MULTILABEL["hamming_loss"], MULTILABEL["subset_accuracy"])


def _is_multilabel(evaluator: Evaluator) -> bool:
    return evaluator.dataset.is_label


def _list_metrics(evaluator: Evaluator) -> tuple[Metric[Any], ...]:
    """Return the metrics that summarise one target, apart from its lifts."""
    if _is_multilabel(evaluator):
        ranking_metrics = (RANKING["roc_auc"], RANKING["average_precision"]) if evaluator.has_scores else ()
        return (EVENT_RATE, *_LABEL_METRICS, *ranking_metrics)
    if evaluator.has_scores:
        return (EVENT_RATE, *_RANKING_METRICS)
    if evaluator.dataset.output is OutputType.VALUES:
        return tuple(REGRESSION[key] for key in ("mae", "rmse", "r2", "wape", "bias"))
    return (*evaluator.task.descriptive_metrics, *evaluator.task.tracked_metrics)


def _evaluate_target(evaluator: Evaluator, target: TargetEvaluator, model: str) -> dict[Metric[Any], MetricValue]:
    group, primary_metric = target.get_group(evaluator.selected_group), target.evaluator.task.primary_metric
    values = {
        metric: target.evaluator.evaluate_metric(metric, model, group, with_interval=metric is primary_metric)
        for metric in _list_metrics(target.evaluator)
    }
    return values if _is_multilabel(evaluator) else values | target.evaluate_lifts(model, evaluator.selected_group)


@define_item(depends_on_threshold=_is_multilabel)
def build_target_table(evaluator: Evaluator) -> Table | None:
    """Return a row for each target and model, on the rows of the selected group that have that outcome."""
    targets = list_target_evaluators(evaluator)
    if not targets:
        return None
    entries = [
        (index, target, model, _evaluate_target(evaluator, target, model))
        for index, target in enumerate(targets)
        for model in target.evaluator.distinct_models
    ]
    metrics = list(dict.fromkeys(metric for *_keys, values in entries for metric in values))
    has_several_models = len({model for _index, _target, model, _values in entries}) > 1
    table_rows: list[list[Cell]] = []
    for _index, target, model, values in entries:
        case_count = target.get_group(evaluator.selected_group).subset.for_model(model).labeled_case_count
        cells = (values.get(metric, "") for metric in metrics)
        table_rows.append([target.name, model if has_several_models else "", make_count(case_count), *cells])
    columns = [
        Column("target", _("Label") if _is_multilabel(evaluator) else _("Target")),
        Column("model", _("Model")),
        Column("rows", _("Rows")),
        *map(Column.from_metric, metrics),
    ]
    table = Table(
        "targets",
        _("Each label") if _is_multilabel(evaluator) else _("Each target"),
        columns,
        table_rows,
        [_("Each uses the rows that have its outcome.")],
        shades={(row, 0): _ACTIVE_SHADE for row, entry in enumerate(entries) if entry[1].evaluator is evaluator},
        row_links=[TargetLink(index) for index, *_rest in entries],
        stacks_intervals=True,
    )
    return table.drop_empty_columns()


@define_item(depends_on_threshold=_is_multilabel)
def build_label_average_table(evaluator: Evaluator) -> Table | None:
    """Return a row for each model and kind of average over the labels."""
    if not _is_multilabel(evaluator):
        return None
    metrics = [metric for metric in _list_metrics(evaluator) if metric is not EVENT_RATE]
    table_rows: list[list[Cell]] = []
    columns = [Column("average", _("Average")), Column("model", _("Model")), *map(Column.from_metric, metrics)]
    for model in evaluator.models:
        values = {m.key: value for m, value in evaluate_multilabel(evaluator, model, evaluator.selected_group).items()}
        name = format_multilabel_model_name(evaluator, model) if len(evaluator.models) > 1 else ""
        for key, title in (("micro", _("Micro")), ("macro", _("Macro"))):
            row_cells = (values[metric.key] if key == "micro" else "" for metric in _ROW_METRICS)
            table_rows.append([title, name, *(values[f"{metric.key}_{key}"] for metric in metrics), *row_cells])
    notes = [_("Micro pools the decisions on all labels. Macro is the mean of the labels where a metric is defined.")]
    if evaluator.has_scores:
        threshold = get_shared_threshold(evaluator, evaluator.model)
        if threshold is not None:
            notes.append(_("All labels share the threshold {threshold}.", threshold=format_exact(threshold)))
        else:
            notes.append(_("Each label has its own threshold until one is chosen for all."))
    columns += map(Column.from_metric, _ROW_METRICS)
    return Table("label_averages", _("All labels"), columns, table_rows, notes).drop_empty_columns()


TABLE_ITEMS = (build_label_average_table, build_target_table)


def format_active_target(evaluator: Evaluator) -> str:
    """Return the sentence that names the active target. The dataset must have several."""
    assert evaluator.dataset.targets is not None
    return _("All other results are for “{target}”.", target=evaluator.dataset.targets.active_name)


def introduce_targets(evaluator: Evaluator) -> list[str]:
    """Return the sentences that open a report on several targets, or an empty list if there is one."""
    if evaluator.dataset.targets is None:
        return []
    return [" ".join([*summarize_targets(evaluator), format_active_target(evaluator)])]


def summarize_targets(evaluator: Evaluator) -> list[str]:
    """Return one sentence: the averages over the labels, or the range of the primary metric over the targets."""
    targets = list_target_evaluators(evaluator)
    if _is_multilabel(evaluator):
        values = evaluate_multilabel(evaluator, evaluator.model, evaluator.selected_group, ("f1_micro", "f1_macro"))
        micro, macro = (value.text for value in values.values())
        return [
            _("Over {n} labels, micro F1 is {micro} and macro F1 is {macro}.", n=len(targets), micro=micro, macro=macro)
        ]
    metric = evaluator.task.primary_metric
    values_by_name = {
        target.name: target.evaluator.evaluate_metric(
            metric, target.evaluator.model, target.get_group(evaluator.selected_group), with_interval=False
        )
        for target in targets
        if target.evaluator.task.primary_metric is metric
    }
    names = sorted(
        (n for n, v in values_by_name.items() if v.value is not None), key=lambda n: values_by_name[n].value or 0
    )
    # Errors in different units have no order.
    if len(names) < 2 or not evaluator.dataset.classes:
        return [_("{n} targets are evaluated, each on its own rows.", n=len(targets))]
    return [
        _(
            "{metric} ranges from {low} for “{low_target}” to {high} for “{high_target}”.",
            metric=metric.name,
            low=values_by_name[names[0]].text,
            low_target=names[0],
            high=values_by_name[names[-1]].text,
            high_target=names[-1],
        )
    ]
