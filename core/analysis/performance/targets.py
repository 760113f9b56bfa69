"""Evaluate several targets side by side, and average over the labels of a multi-label task."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from core.analysis.descriptives import EVENT_RATE
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group, Grouping
from core.analysis.subset import Subset
from core.analysis.subset_cache import SubsetCache
from core.base import column_keywords as keywords
from core.base.arrays import BoolArray, FloatArray, Weights, sum_weights
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue
from core.data.dataset import Dataset
from core.settings.evaluation_config import ALL_SAMPLES, Cutoff, CutoffRule, EvaluationConfig
from core.stats.metrics import Metric
from core.stats.metrics.multilabel import MULTILABEL, MULTILABEL_RANKING, LabelResults
from core.stats.metrics.top_lift import TOP_LIFT
from core.stats.sweep import ConfusionCounts, ThresholdSweep


@dataclass(frozen=True)
class TargetEvaluator:
    """The evaluator of one target, under the settings of the active one."""

    name: str
    evaluator: Evaluator

    def get_group(self, group: Group) -> Group:
        """Return this target's rows of `group`, which is a group of the active target."""
        subset = self.evaluator.grouping.subset_cache.get_subset(group.subset.row_filter)
        return Group(group.name, subset, group.levels, group.reference and self.get_group(group.reference))

    def evaluate_lifts(self, model: str, group: Group) -> dict[Metric[Any], MetricValue]:
        """Return the lift at each top fraction of the active target's `group`; empty if there are no scores."""
        if not self.evaluator.has_scores:
            return {}
        sweep = self.get_group(group).subset.get_sweep(model)
        return {metric: metric.evaluate(sweep) for metric in TOP_LIFT.metrics}

    def evaluate_metrics(self, model: str, group: Group, keys: Collection[str]) -> dict[str, MetricValue]:
        """Return `evaluate_metrics_by_key` for one of this target's own groups, with its event rate and lifts."""
        values = self.evaluator.evaluate_metrics_by_key(model, group, keys)
        extra_values = self.evaluate_lifts(model, group)
        if self.evaluator.dataset.positive is not None and (not keys or EVENT_RATE.key in keys):
            extra_values[EVENT_RATE] = self.evaluator.evaluate_metric(EVENT_RATE, model, group, with_interval=not keys)
        return values | {metric.key: value for metric, value in extra_values.items() if not keys or metric.key in keys}


@cache_on_instance
def _get_other_caches(subset_cache: SubsetCache) -> list[SubsetCache]:
    """Return a cache for each other target. They share the active column index, so their groups are the same."""
    active = subset_cache.dataset
    assert active.targets is not None
    return [SubsetCache(replace(other, column_index=active.column_index)) for other in active.targets.other_datasets]


@cache_on_instance
def _get_other_groupings(grouping: Grouping) -> list[Grouping]:
    config = replace(grouping.config, headline=grouping.selected_group.name or ALL_SAMPLES)
    return [Grouping(subset_cache, config) for subset_cache in _get_other_caches(grouping.subset_cache)]


def build_target_config(evaluator: Evaluator, dataset: Dataset) -> EvaluationConfig:
    """Return the settings for `dataset`, another target's: labels take the active label's model and thresholds."""
    config = evaluator.config
    if not (dataset.is_label and evaluator.has_scores):
        return config
    for active_model, model in zip(evaluator.models, dataset.models, strict=True):
        threshold, frozen = evaluator.get_policy(active_model).threshold, evaluator.config.frozen
        if model.name in frozen and active_model in frozen and threshold == frozen[active_model].threshold:
            threshold = frozen[model.name].threshold or threshold
        has_cutoff = active_model in evaluator.config.cutoffs
        config = config.with_model(model.name, cutoff=Cutoff(CutoffRule.FIXED, threshold) if has_cutoff else None)
    return replace(config, model=config.model and dataset.models[evaluator.models.index(evaluator.model)].name)


@cache_on_instance
def _get_other_evaluators(evaluator: Evaluator) -> list[Evaluator]:
    evaluators = []
    for grouping in _get_other_groupings(evaluator.grouping):
        config = build_target_config(evaluator, grouping.subset_cache.dataset)
        evaluators.append(Evaluator(grouping, replace(config, slicing=grouping.config), evaluator.enabled_analyses))
    return evaluators


def list_target_evaluators(evaluator: Evaluator) -> list[TargetEvaluator]:
    """Return every target in order, or an empty list if there is only one."""
    targets = evaluator.dataset.targets
    if targets is None:
        return []
    evaluators = list(_get_other_evaluators(evaluator))
    evaluators.insert(targets.active_index, evaluator)
    return list(map(TargetEvaluator, targets.names, evaluators, strict=True))


def format_multilabel_model_name(evaluator: Evaluator, model: str) -> str:
    """Return the name of `model` for all labels: "prob" for "prob_sport" and "prob_travel"."""
    index = evaluator.models.index(model)
    names = [target.evaluator.models[index] for target in list_target_evaluators(evaluator)]
    if len(set(names)) == 1:
        return model
    common_words = [word for word in keywords.tokenize(names[0]) if all(word in keywords.tokenize(n) for n in names)]
    return "_".join(common_words) or ", ".join(names)


@dataclass(frozen=True)
class _Label:
    evaluator: Evaluator
    model: str
    subset: Subset  # Labeled where the label has an outcome and `model` has a prediction.


def _list_labels(evaluator: Evaluator, model: str, group: Group) -> list[_Label]:
    labels = []
    for target in list_target_evaluators(evaluator):
        label_model = target.evaluator.models[evaluator.models.index(model)]
        labels.append(_Label(target.evaluator, label_model, target.get_group(group).subset.for_model(label_model)))
    return labels


def get_shared_threshold(evaluator: Evaluator, model: str) -> float | None:
    """Return the threshold of `model` on all labels; None if they have different ones, or no scores."""
    if not evaluator.has_scores:
        return None
    labels = _list_labels(evaluator, model, evaluator.selected_group)
    thresholds = {label.evaluator.get_policy(label.model).threshold for label in labels}
    return thresholds.pop() if len(thresholds) == 1 else None


def _find_complete_rows(labels: list[_Label]) -> BoolArray:
    """Return the mask of the dataset's rows that are labeled in all of `labels`."""
    label_counts = np.zeros(labels[0].evaluator.dataset.rows_read, np.int16)
    for label in labels:
        label_counts[label.subset.labeled_rows] += 1
    return np.asarray(label_counts == len(labels))


def count_complete_rows(evaluator: Evaluator, model: str, group: Group) -> int:
    """Return the number of rows in `group` that have an outcome and a prediction of `model` for every label."""
    return int(np.count_nonzero(_find_complete_rows(_list_labels(evaluator, model, group))))


def _sum_exact_matches(labels: list[_Label]) -> tuple[float, float]:
    """Return the weight of the rows in which every label is right, and of those that have every label."""
    dataset = labels[0].evaluator.dataset
    is_complete = _find_complete_rows(labels)
    is_exact = is_complete.copy()
    for label in labels:
        task, labeled_rows = label.evaluator.classification_task, label.subset.labeled_rows
        is_exact[labeled_rows] &= task.compute_correct_mask(label.evaluator, label.model, label.subset)
    exact_rows, complete_rows = np.flatnonzero(is_exact), np.flatnonzero(is_complete)
    return (
        sum_weights(dataset.weights[exact_rows].row_weights, len(exact_rows)),
        sum_weights(dataset.weights[complete_rows].row_weights, len(complete_rows)),
    )


def _pool_scores(labels: list[_Label]) -> ThresholdSweep:
    def compute() -> ThresholdSweep:
        truth = np.concatenate([label.subset.truth for label in labels])
        keys = np.concatenate([label.subset.get_sort_keys(label.model) for label in labels])
        weights = reduce(Weights.concatenate, (replace(label.subset.weights, cluster=None) for label in labels))
        return ThresholdSweep.from_scores(truth, keys, weights, True)

    return labels[0].subset.get_or_compute(("pooled_labels", labels[0].model), compute)


def _evaluate_labels(labels: list[_Label], metric: Metric[ThresholdSweep]) -> FloatArray:
    values = [label.evaluator.evaluate_subset(metric, label.model, label.subset, False).value for label in labels]
    return np.array(values, float)


def evaluate_multilabel(
    evaluator: Evaluator, model: str, group: Group, keys: Collection[str] = ()
) -> dict[Metric[LabelResults], MetricValue]:
    """Return the metrics over all labels of `model` on `group`: those in `keys`, or all if it is empty."""
    labels = _list_labels(evaluator, model, group)
    cells = [
        label.evaluator.classification_task.compute_counts(label.evaluator, label.model, label.subset).cells
        for label in labels
    ]
    tp, fp, fn, tn = np.array(cells, float).T
    results = LabelResults(
        ConfusionCounts(tp, fp, fn, tn, evaluator.config.beta),
        partial(_sum_exact_matches, labels),
        partial(_evaluate_labels, labels),
        partial(_pool_scores, labels),
    )
    return {
        metric: metric.evaluate(results)
        for metric in list_multilabel_metrics(evaluator)
        if not keys or metric.key in keys
    }


def list_multilabel_metrics(evaluator: Evaluator) -> tuple[Metric[LabelResults], ...]:
    if evaluator.has_scores:
        return (*MULTILABEL.metrics, *MULTILABEL_RANKING.metrics)
    return MULTILABEL.metrics


def list_target_metric_keys(evaluator: Evaluator) -> list[str]:
    """Return the keys of the metrics that exist only with several targets."""
    if evaluator.dataset.targets is None:
        return []
    metrics: list[Metric[Any]] = [*TOP_LIFT.metrics, EVENT_RATE]
    if evaluator.dataset.is_label:
        metrics += list_multilabel_metrics(evaluator)
    return [metric.key for metric in metrics]
