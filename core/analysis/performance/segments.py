"""Each segment's metrics, compared with those of its complement."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.subset import Subset
from core.base.arrays import compute_weighted_sum, find_true_indices, take
from core.base.concurrency import cache_on_instance, map_items
from core.base.formatting import MetricValue
from core.stats.metrics import RANKING, STABILITY, Metric
from core.stats.metrics.definition import Direction
from core.stats.metrics.regression import RegressionErrors
from core.stats.sweep import ConfusionCounts, SortedScores, ThresholdSweep

# A metric on fewer cases is mostly noise.
MIN_GROUP_CASES = 30

# The denominator of each metric that is a mean, so that the complement's value can be derived by subtraction.
_MEAN_DENOMINATORS: dict[str, Callable[[RegressionErrors], float]] = {
    **dict.fromkeys(("mae", "mse", "bias"), lambda errors: errors.weight_sum),
    "wape": lambda errors: errors.compute_mean("size") * errors.weight_sum,
}


@dataclass(frozen=True)
class SegmentSummary:
    group: Group
    metric_values: dict[Metric[Any], MetricValue]
    differences: dict[Metric[Any], MetricValue]  # Each metric minus its value in the complement.


def list_segment_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the metrics that can be computed per segment for the active model."""
    return [*evaluator.task.list_metrics(evaluator.dataset, evaluator.model), *evaluator.task.descriptive_metrics]


def get_selected_segment_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the user's segment metrics, or the task's defaults if none applies."""
    metric_by_key = {metric.key: metric for metric in list_segment_metrics(evaluator)}
    return [metric_by_key[key] for key in evaluator.config.segment_metrics if key in metric_by_key] or list(
        evaluator.task.default_segment_metrics
    )


def get_segment_groups(evaluator: Evaluator) -> tuple[Group, list[Group]]:
    """Return the parent group and its segments, or its folds if no other segment column is set."""
    grouping = evaluator.grouping
    if grouping.config.segments in ((), (grouping.roles.fold,)):
        return grouping.overall_group, grouping.folds
    parent = grouping.overall_group if grouping.roles.sample in grouping.config.segments else grouping.selected_group
    return parent, grouping.get_segments(parent)


def find_worst_segments(evaluator: Evaluator, metric: Metric[Any], max_count: int) -> list[Group]:
    """Return up to `max_count` segments with enough cases, worst `metric` first; none for a neutral metric."""
    if metric.direction not in (Direction.HIGHER_IS_BETTER, Direction.LOWER_IS_BETTER):
        return []
    large_groups = [
        group for group in get_segment_groups(evaluator)[1] if group.subset.labeled_case_count >= MIN_GROUP_CASES
    ]
    metric_values = zip(
        large_groups, evaluator.evaluate_groups(metric, evaluator.model, large_groups, with_interval=False), strict=True
    )
    values = {group: metric_value.value for group, metric_value in metric_values if metric_value.value is not None}
    return sorted(values, key=values.__getitem__, reverse=metric.direction is Direction.LOWER_IS_BETTER)[:max_count]


def _subtract_totals(total: Any, subtotal: Any) -> Any:
    """Return `total` - `subtotal`, with a rounding residue set to zero."""
    remainder = total - subtotal
    return remainder * (remainder > 1e-12 * total)


def _compute_complement_counts(parent: ConfusionCounts, segment: ConfusionCounts) -> ConfusionCounts:
    tp, fp, fn, tn = map(_subtract_totals, parent.cells, segment.cells, strict=True)
    return ConfusionCounts(
        tp, fp, fn, tn, parent.beta, threshold_probability=parent.threshold_probability, prevalence=parent.prevalence
    )


def _count_concordant_pairs(first: SortedScores, second: SortedScores) -> float:
    """Return the weight of the pairs in which the row of `first` ranks as more positive. Ties count as half."""
    if len(first.keys) > len(second.keys):
        return first.weight_sum * second.weight_sum - _count_concordant_pairs(second, first)
    preceding_weight = second.get_prefix_weight(second.keys.searchsorted(first.keys))
    return compute_weighted_sum(
        second.weight_sum - (preceding_weight + second.get_weight_up_to(first.keys)) / 2, first.weights.row_weights
    )


def _compute_complement_auc(parent: ThresholdSweep, segment: ThresholdSweep) -> float | None:
    """Return the AUC of `parent` without `segment`, by subtracting pairs so that nothing is re-sorted."""
    pair_weight = _subtract_totals(parent.positives, segment.positives) * _subtract_totals(
        parent.negatives, segment.negatives
    )
    if not pair_weight:
        return None
    concordant_weight = (
        RANKING["roc_auc"].compute(parent) * parent.positives * parent.negatives
        - _count_concordant_pairs(segment.positive, parent.negative)
        - _count_concordant_pairs(parent.positive, segment.negative)
        + _count_concordant_pairs(segment.positive, segment.negative)
    )
    return float(concordant_weight / pair_weight)


def _build_complement(parent: Subset, segment: Subset) -> Subset:
    is_outside = np.ones(parent.dataset.rows_read, bool)
    is_outside[segment.row_selection] = False
    return Subset(
        parent.dataset,
        parent.row_filter,
        parent.to_dataset_indices(find_true_indices(take(is_outside, parent.row_selection))),
    )


def _evaluate_complement(evaluator: Evaluator, metric: Metric[Any], parent: Subset, segment: Subset) -> float | None:
    """Return the active model's `metric` on the rows of `parent` outside `segment`, or None if undefined."""
    model = evaluator.model
    parent_input, segment_input = (evaluator.get_metric_input(metric, model, subset) for subset in (parent, segment))
    if isinstance(parent_input, ConfusionCounts):
        return metric.evaluate(_compute_complement_counts(parent_input, segment_input), with_interval=False).value

    def compute() -> float | None:
        if metric.key == "roc_auc":
            return _compute_complement_auc(parent_input, segment_input)
        if metric.key not in _MEAN_DENOMINATORS:
            return evaluator.evaluate_subset(
                metric, model, _build_complement(parent, segment), with_interval=False
            ).value
        parent_mean, segment_mean = (
            evaluator.evaluate_subset(metric, model, subset, False).value for subset in (parent, segment)
        )
        if parent_mean is None or segment_mean is None:
            return None
        parent_total, segment_total = map(_MEAN_DENOMINATORS[metric.key], (parent_input, segment_input))
        complement_total = _subtract_totals(parent_total, segment_total)
        return (
            float((parent_mean * parent_total - segment_mean * segment_total) / complement_total)
            if complement_total
            else None
        )

    return segment.get_or_compute(("other rows", metric, model, parent.row_filter), compute)


@cache_on_instance
def summarize_segments(evaluator: Evaluator) -> list[SegmentSummary]:
    """Return the active model's metrics in each segment, with their differences from its complement."""
    parent, groups = get_segment_groups(evaluator)
    model, selected_metrics = evaluator.model, get_selected_segment_metrics(evaluator)
    listed_metrics = list(dict.fromkeys((*evaluator.task.descriptive_metrics, *selected_metrics)))

    def subtract_complement(metric: Metric[Any], group: Group, value: float | None) -> float | None:
        if value is None:
            return None
        complement_value = _evaluate_complement(evaluator, metric, parent.subset, group.subset)
        return None if complement_value is None else value - complement_value

    def summarize_segment(group: Group) -> SegmentSummary:
        psi = STABILITY.metrics if STABILITY in evaluator.list_families(model, group) else ()
        metric_values = {metric: evaluator.evaluate_metric(metric, model, group) for metric in (*listed_metrics, *psi)}
        differences = {
            metric: MetricValue(
                subtract_complement(metric, group, metric_values[metric].value),
                metric.number_format,
                is_difference=True,
            )
            for metric in selected_metrics
        }
        return SegmentSummary(group, metric_values, differences)

    # Evaluate the parent first, so that shared results are not computed by every thread.
    for metric in listed_metrics:
        evaluator.evaluate_metric(metric, model, parent)
    return map_items(summarize_segment, groups, parent.subset.row_count)
