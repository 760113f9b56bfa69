"""The primary metric of a group, with its variance and the value that the group's case mix would predict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.analysis import reference
from core.analysis.dependence.serial_correlation import adjust_for_serial_correlation
from core.analysis.evaluator import Evaluator
from core.analysis.findings.period_pooling import MIN_CLASS_CASES
from core.analysis.grouping import Group
from core.analysis.performance import risk_curves
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.analysis.subset import Subset
from core.analysis.tasks import RegressionTask
from core.base.concurrency import map_items
from core.settings.evaluation_config import Snapshot
from core.stats.case_mix import compute_expected_accuracy, compute_expected_auc
from core.stats.intervals import Estimate, pool_estimates


@dataclass(frozen=True)
class Performance:
    """The primary metric on some rows, and what their case mix alone would predict."""

    estimate: Estimate
    case_count: float
    case_mix: float  # The expected AUC or accuracy; for amounts, the logarithm of their mean size. NaN if unknown.


def _has_unlabeled_rows(frozen: Snapshot) -> bool:
    """Return True if the bands of `frozen` include rows, such as rejected applicants, that its AUC excludes.

    Only the risk curve then describes the case mix behind that AUC.
    """
    return frozen.cases < frozen.rows


def _compute_case_mix(evaluator: Evaluator, model: str, subset: Subset, baseline: Subset | Snapshot) -> float:
    """Return `Performance.case_mix` for `subset`, assuming that predictions mean what they mean in `baseline`."""
    if isinstance(evaluator.task, RegressionTask):
        return math.log(subset.get_errors(model).compute_mean("size"))
    if not evaluator.has_scores:
        if isinstance(baseline, Snapshot):
            return math.nan
        return compute_expected_accuracy(subset.get_confusion_matrix(model), baseline.get_confusion_matrix(model))
    if isinstance(baseline, Snapshot) and _has_unlabeled_rows(baseline):
        return risk_curves.predict_auc(baseline.curve, subset, model) if baseline.curve else math.nan
    binning = evaluator.get_binning(model)
    weight_sums = binning.sum_weights(subset.get_sweep(model).partitions)
    if isinstance(baseline, Snapshot):
        return compute_expected_auc(weight_sums, np.array(baseline.event_rates, float))
    return compute_expected_auc(weight_sums, baseline.compute_event_rates(model, binning))


def measure_performance(
    evaluator: Evaluator, model: str, group: Group, baseline: Subset | Snapshot
) -> Performance | None:
    """Return the performance of `model` in `group`, or None if the group has too few labeled cases to test."""
    subset, estimate = group.subset.for_model(model), reference.estimate_primary_metric(evaluator, model, group)
    if estimate is None or subset.labeled_case_count < MIN_GROUP_CASES or not estimate.has_variance:
        return None
    if evaluator.has_scores:
        minority_count = min(class_scores.case_count for class_scores in subset.get_sweep(model).partitions)
        if minority_count < MIN_CLASS_CASES:
            return None
        # The minority class limits how precisely the variance of an AUC is known.
        estimate = replace(estimate, degrees_of_freedom=2 * minority_count)
    elif isinstance(evaluator.task, RegressionTask):
        estimate = adjust_for_serial_correlation(
            estimate, subset, evaluator.grouping.unfiltered_subset, model, "absolute"
        )
    return Performance(estimate, subset.labeled_case_count, _compute_case_mix(evaluator, model, subset, baseline))


def measure_group_performances(
    evaluator: Evaluator, model: str, groups: Sequence[Group], baseline: Subset | Snapshot
) -> dict[Group, Performance]:
    """Return the performance of each group that is large enough to test, computed in parallel."""
    evaluator.evaluate_groups(
        evaluator.task.primary_metric, model, list(groups)
    )  # Fills the caches that the threads share.
    row_count = sum(group.subset.row_count for group in groups)
    performances = map_items(lambda group: measure_performance(evaluator, model, group, baseline), groups, row_count)
    return {group: performance for group, performance in zip(groups, performances, strict=True) if performance}


def read_frozen_performance(evaluator: Evaluator, frozen: Snapshot) -> Performance | None:
    """Return the performance stored in `frozen`, or None if it lacks the metric, its variance or enough cases."""
    value = frozen.metrics.get(evaluator.task.primary_metric.key)
    if value is None or not frozen.variance or frozen.cases < MIN_GROUP_CASES:
        return None
    case_mix = compute_expected_auc(np.array(frozen.weight_sums[:-1]), np.array(frozen.event_rates, float))
    if frozen.curve and _has_unlabeled_rows(frozen):
        case_mix = frozen.curve.expected_auc
    return Performance(Estimate(value, frozen.variance, frozen.cases - 1), frozen.cases, case_mix)


def average_performances(performances: Sequence[Performance]) -> Performance:
    """Return the case-weighted mean. A metric of the pooled rows would also reward separating the groups."""
    case_counts = [performance.case_count for performance in performances]
    case_mix = sum(performance.case_mix * performance.case_count for performance in performances) / sum(case_counts)
    estimate = pool_estimates([performance.estimate for performance in performances], case_counts)
    return Performance(estimate, sum(case_counts), case_mix)
