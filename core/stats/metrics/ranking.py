"""Threshold-independent ranking metrics and their confidence intervals."""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import partial

import numpy as np

from core.base.arrays import FloatArray, compute_dot_product
from core.base.concurrency import cache_on_instance, map_blocks
from core.base.i18n import LazyString
from core.stats import influence
from core.stats.intervals import (
    Estimate,
    Interval,
    compute_effective_size,
    compute_logit_interval,
    compute_wilson_interval,
)
from core.stats.metrics import threshold
from core.stats.metrics.definition import (
    NO_NEGATIVES,
    NO_POSITIVES,
    NO_ROWS,
    Metric,
    MetricFamily,
    UndefinedMetricError,
)
from core.stats.sweep import RocSteps, SortedScores, ThresholdSweep
from core.stats.variance import estimate_by_linearization, sum_unit_squares, use_normal_approximation

type StepSource = ThresholdSweep | RocSteps  # A resample has only steps.
_PARTIAL_AUC_MAX_FPR = 0.1
VARIANCE_TOLERANCE = 1e-30  # A smaller variance is rounding error.
_KOLMOGOROV_CRITICAL = 1.358  # The 95th percentile of Kolmogorov's distribution.


def _require_classes(source: StepSource, needs_negatives: bool = True) -> None:
    if not source.positives:
        raise UndefinedMetricError(NO_POSITIVES if source.negatives else NO_ROWS)
    if needs_negatives and not source.negatives:
        raise UndefinedMetricError(NO_NEGATIVES)


@cache_on_instance
def roc_auc(sweep: ThresholdSweep) -> float:
    _require_classes(sweep)
    pair_weight = sweep.positives * sweep.negatives
    return (
        pair_weight
        - sum(sweep.map_step_blocks(lambda steps: compute_dot_product(steps.tp_gain, steps.fp_before + steps.fp))) / 2
    ) / pair_weight


@cache_on_instance
def average_precision(sweep: ThresholdSweep) -> float:
    _require_classes(sweep, needs_negatives=False)
    return sum(sweep.map_step_blocks(_compute_precision_area)) / sweep.positives


def _compute_precision_area(steps: RocSteps) -> float:
    return compute_dot_product(steps.tp_gain, steps.tp / (steps.tp + steps.fp))


def partial_auc(sweep: ThresholdSweep) -> float:
    """Return the ROC area up to a false positive rate of 0.1, on McClish's scale, where chance is 0.5."""
    _require_classes(sweep)
    max_fp = _PARTIAL_AUC_MAX_FPR * sweep.negatives

    def compute_block_area(steps: RocSteps) -> float:
        # Each step raises the curve by its TP gain from its own FP onward, linearly across a tie.
        step_slice = slice(int(steps.fp_before.searchsorted(max_fp)))
        start, end = steps.fp_before[step_slice], steps.fp[step_slice]
        lengths = max_fp - (start + end) / 2
        clipped_indices = np.flatnonzero(end > max_fp)
        lengths[clipped_indices] = (max_fp - start[clipped_indices]) ** 2 / (
            2 * (end[clipped_indices] - start[clipped_indices])
        )
        return compute_dot_product(steps.tp_gain[step_slice], lengths)

    raw_area = sum(sweep.map_step_blocks(compute_block_area)) / (sweep.positives * sweep.negatives)
    chance_area = _PARTIAL_AUC_MAX_FPR**2 / 2
    return (1 + (raw_area - chance_area) / (_PARTIAL_AUC_MAX_FPR - chance_area)) / 2


def pr_auc_trapezoid(sweep: ThresholdSweep) -> float:
    def compute_left_area(steps: RocSteps) -> float:
        tp = steps.tp - steps.tp_gain
        flagged = tp + steps.fp_before
        # The curve starts from precision 1 at recall 0, as scikit-learn's does.
        return compute_dot_product(steps.tp_gain, np.divide(tp, flagged, out=np.ones_like(tp), where=flagged > 0))

    return (average_precision(sweep) + sum(sweep.map_step_blocks(compute_left_area)) / sweep.positives) / 2


def compute_separation(steps: RocSteps) -> tuple[FloatArray, FloatArray]:
    """Return FPR − TPR just before each step and TPR − FPR just after it.

    Both are multiplied by P × N, so that equal separations compare as exactly equal.
    """
    after = steps.tp * steps.negatives
    before = steps.fp_before * steps.positives - (after - steps.tp_gain * steps.negatives)
    return before, after - steps.fp * steps.positives


@cache_on_instance
def _locate_max_separation(sweep: ThresholdSweep) -> tuple[float, int, bool]:
    """Return the maximum separation, its step index, and True if it occurs after that step rather than before."""

    def search_block(block: slice) -> tuple[float, int, bool]:
        before, after = compute_separation(sweep.compute_steps(block))
        indices = int(before.argmax()), int(after.argmax())
        if before[indices[0]] > after[indices[1]]:
            return float(before[indices[0]]), block.start + indices[0], False
        return float(after[indices[1]]), block.start + indices[1], True

    return max(map_blocks(search_block, sweep.step_count), key=lambda candidate: candidate[0])


def compute_max_separation(sweep: ThresholdSweep) -> float:
    """Return the maximum |TPR − FPR|, multiplied by P × N."""
    return max(0.0, _locate_max_separation(sweep)[0])


def ks(sweep: ThresholdSweep) -> float:
    _require_classes(sweep)
    return compute_max_separation(sweep) / (sweep.positives * sweep.negatives)


def find_ks_threshold(sweep: ThresholdSweep) -> float:
    """Return a score at which |TPR − FPR| is largest."""
    _require_classes(sweep)
    _separation, step, is_after_step = _locate_max_separation(sweep)
    key = sweep.get_step_key(step)
    return float(sweep.orient(key if is_after_step else sweep.get_key_before(key)))


def break_even(source: StepSource) -> float:
    """Return the precision among the top P rows, where P is the positive weight. It equals the recall there."""
    _require_classes(source, needs_negatives=False)
    rank = source.positives

    def search_block(steps: RocSteps) -> float | None:
        step = bisect_left(range(len(steps.tp)), rank, key=lambda index: steps.tp[index] + steps.fp[index])
        if step == len(steps.tp):
            return None
        tp_before = steps.tp[step] - steps.tp_gain[step]
        remaining_weight = max(rank - tp_before - steps.fp_before[step], 0.0)
        tie_weight = steps.tp_gain[step] + (steps.fp[step] - steps.fp_before[step])
        tp = tp_before + (steps.tp_gain[step] * remaining_weight / tie_weight if tie_weight else 0.0)
        return min(float(tp) / rank, 1.0)

    return next(value for value in source.map_step_blocks(search_block) if value is not None)


def compute_class_variance(partition: SortedScores, squared_deviations: float) -> float:
    """Return one class's term of DeLong's variance, given the `squared_deviations` of its placement values."""
    return partition.case_count / (partition.case_count - 1) * squared_deviations / partition.weight_sum**2


def has_variance(sweep: ThresholdSweep) -> bool:
    """Return True if each class has at least two cases, which a variance estimate requires."""
    return min(partition.case_count for partition in sweep.partitions) >= 2


@cache_on_instance
def estimate_auc(sweep: ThresholdSweep) -> Estimate:
    """Return the AUC with DeLong's variance, or Obuchowski's for clustered rows."""
    auc, placements = roc_auc(sweep), partial(influence.compute_placements, sweep)
    if not has_variance(sweep):
        return Estimate(auc)
    if not sweep.is_clustered:
        variance = sum(
            map(
                compute_class_variance,
                sweep.partitions,
                influence.sum_squares_by_class(sweep, placements, auc),
                strict=True,
            )
        )
        return Estimate(auc, variance, sweep.positive.case_count + sweep.negative.case_count - 1)
    columns = influence.expand_to_rows(sweep, placements)
    deviations = [
        (column - auc) / partition.weight_sum for column, partition in zip(columns, sweep.partitions, strict=True)
    ]
    return estimate_by_linearization(auc, influence.to_row_terms(sweep, deviations))


def _compute_kish_size(partition: SortedScores) -> float:
    """Return Kish's effective sample size of `partition`."""
    return compute_effective_size(partition.weight_sum, 0.0, partition.squared_weight_sum, 0.0)


def _compute_effective_class_sizes(sweep: ThresholdSweep) -> list[float]:
    """Return each class's effective sample size, assuming that rows in a cluster are perfectly correlated."""
    counts = sweep.compute_counts(sweep.orient(sweep.key_range[1]))
    return [threshold.recall.compute_sample_size(counts), threshold.fpr.compute_sample_size(counts)]


def _compute_auc_interval(sweep: ThresholdSweep) -> Interval | None:
    estimate = estimate_auc(sweep)
    if math.isnan(estimate.variance):
        return None
    if estimate.variance > VARIANCE_TOLERANCE:
        return use_normal_approximation(estimate, sweep.positive.weights).interval
    # An AUC's variance is at most that of a rate among the smaller class's cases (Birnbaum and Klose).
    return compute_wilson_interval(estimate.value, min(_compute_effective_class_sizes(sweep)))


def _compute_ks_interval(sweep: ThresholdSweep) -> Interval | None:
    """Return Smirnov's lower bound, since a maximum is biased upward, and Newcombe's upper bound."""
    if not has_variance(sweep):
        return None
    counts, rates = sweep.compute_counts(find_ks_threshold(sweep)), (threshold.recall, threshold.fpr)
    sizes = [_compute_kish_size(partition) for partition in sweep.partitions]
    if sweep.is_clustered:
        sizes = [min(size, rate.compute_sample_size(counts)) for size, rate in zip(sizes, rates, strict=True)]
    (lower, lower_size), (upper, upper_size) = sorted(zip((rate(counts) for rate in rates), sizes, strict=True))
    upper_margin = math.hypot(
        compute_wilson_interval(upper, upper_size)[1] - upper, lower - compute_wilson_interval(lower, lower_size)[0]
    )
    return ks(sweep) - _KOLMOGOROV_CRITICAL * math.sqrt(1 / lower_size + 1 / upper_size), ks(sweep) + upper_margin


def _compute_boyd_interval(sweep: ThresholdSweep, leading_negative_weight: float = 0.0) -> Interval:
    """Return Boyd's logit interval for average precision, with a variance of at least the delta method's.

    `leading_negative_weight` is extra negative weight that ranks before all rows.
    """
    area = average_precision(sweep)
    if leading_negative_weight:
        area = sum(
            sweep.map_step_blocks(
                lambda steps: _compute_precision_area(replace(steps, fp=steps.fp + leading_negative_weight))
            )
        )
        area /= sweep.positives
    if not 0 < area < 1 - 1e-12:
        return compute_wilson_interval(min(area, 1.0), _compute_effective_class_sizes(sweep)[0])
    influence_function = influence.build_average_precision_influence(sweep, area, leading_negative_weight)
    squares, inflation = sum(influence.sum_squares_by_class(sweep, influence_function)), 1.0
    if sweep.is_clustered and squares:
        inflation = max(
            sum_unit_squares(influence.to_row_terms(sweep, influence.expand_to_rows(sweep, influence_function)))[0]
            / squares,
            1.0,
        )
    if leading_negative_weight:
        slope = sum(
            sweep.map_step_blocks(
                lambda steps: compute_dot_product(
                    steps.tp_gain, steps.tp / (steps.tp + steps.fp + leading_negative_weight) ** 2
                )
            )
        )
        squares += (leading_negative_weight * slope) ** 2
    variance = max(squares / sweep.positives**2, area * (1 - area) / _compute_kish_size(sweep.positive))
    return compute_logit_interval(area, variance * inflation)


def _compute_average_precision_interval(sweep: ThresholdSweep) -> Interval | None:
    if not has_variance(sweep):
        return None
    low, high = _compute_boyd_interval(sweep)
    positive_weights, negative_weights = (partition.weights.weight for partition in sweep.partitions)
    if (
        positive_weights is not None
        and negative_weights is not None
        and negative_weights.max() > positive_weights.min()
    ):
        # If negatives are undersampled, most samples miss the few that rank among the top positives.
        low = min(low, _compute_boyd_interval(sweep, float(negative_weights.max()))[0])
    return low, high


def _compute_gini_interval(sweep: ThresholdSweep) -> Interval | None:
    interval = _compute_auc_interval(sweep)
    if interval is None:
        return None
    return 2 * interval[0] - 1, 2 * interval[1] - 1


RANKING = MetricFamily[ThresholdSweep](
    LazyString("Ranking"),
    (
        Metric(
            "roc_auc",
            LazyString("AUC"),
            LazyString("The chance that a positive row scores as more positive than a negative one. 0.5 is guessing."),
            LazyString("area under the ROC curve, a tie counting as a half; DeLong interval"),
            roc_auc,
            _compute_auc_interval,
            is_prominent=True,
        ),
        Metric(
            "gini",
            LazyString("Gini"),
            LazyString("AUC on a scale where guessing is 0. Also called the accuracy ratio."),
            "2 × AUC − 1",
            lambda sweep: 2 * roc_auc(sweep) - 1,
            _compute_gini_interval,
            bounds=(-1.0, 1.0),
            is_prominent=True,
        ),
        Metric(
            "ks",
            LazyString("KS"),
            LazyString("The widest gap between the cumulative score distributions of the two classes."),
            LazyString("largest |TPR − FPR| over all distinct scores"),
            ks,
            _compute_ks_interval,
            is_prominent=True,
        ),
        Metric(
            "average_precision",
            LazyString("Average precision"),
            LazyString("The area under the precision–recall steps. Guessing gives the share of positives."),
            LazyString("Σ (gain in recall × precision) over all distinct scores"),
            average_precision,
            _compute_average_precision_interval,
            is_prominent=True,
        ),
        Metric(
            "partial_auc",
            LazyString("Partial AUC"),
            LazyString("The AUC where at most a tenth of the negative rows are flagged. 0.5 is guessing."),
            LazyString("area under the ROC curve up to a false positive rate of 0.1, with McClish's standardisation"),
            partial_auc,
        ),
        Metric(
            "pr_auc_trapezoid",
            LazyString("PR area (trapezoid)"),
            LazyString("The area under straight lines between precision–recall points. Ties make it too flattering."),
            LazyString("Σ (gain in recall × mean of the precisions before and after)"),
            pr_auc_trapezoid,
        ),
        Metric(
            "break_even",
            LazyString("Break-even point"),
            LazyString("The value at which precision equals recall."),
            LazyString("positives among the top P rows ÷ P, where P is the number of positives"),
            break_even,
        ),
    ),
)
