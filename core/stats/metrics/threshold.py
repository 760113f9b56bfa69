"""Metrics of TP, FP, FN and TN. The formulas accept arrays too, so charts and cutoff rules share them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.base.arrays import FloatArray
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Interval, compute_effective_size, compute_wilson_interval
from core.stats.kappa import compute_kappa_gradient, compute_kappa_interval
from core.stats.metrics.definition import (
    NO_NEGATIVES,
    NO_POSITIVES,
    NO_ROWS,
    Direction,
    Metric,
    MetricFamily,
    divide_or_raise,
)
from core.stats.sweep import ConfusionCounts


@dataclass(frozen=True)
class Rate:
    """A rate hits ÷ (hits + misses), where `split` returns the hits and the misses of some counts."""

    split: Callable[[ConfusionCounts], tuple[Any, Any]]
    undefined_reason: LazyString

    def __call__(self, counts: ConfusionCounts) -> float:
        hits, misses = self.split(counts)
        return divide_or_raise(hits, hits + misses, self.undefined_reason if counts.total else NO_ROWS)

    @property
    def coefficients(self) -> tuple[FloatArray, FloatArray]:
        """The coefficients of TP, FP, FN and TN in the hits, and in the misses."""
        return self.split(ConfusionCounts(*np.eye(4)))

    def compute_array(self, counts: ConfusionCounts) -> FloatArray:
        """Return the rate elementwise for array-valued `counts`; NaN where it is undefined."""
        hits, misses = self.split(counts)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.divide(hits, hits + misses))

    def compute_sample_size(self, counts: ConfusionCounts) -> float:
        """Return the number of independent cases whose rate would have the same variance."""
        sample_size = compute_effective_size(*self.split(counts), *self.split(counts.squared_weights or counts))
        if (products := counts.cluster_products) is None:
            return sample_size
        hits, misses = self.coefficients
        sums = hits @ products @ hits, misses @ products @ misses, hits @ products @ misses
        return min(sample_size, compute_effective_size(*self.split(counts), *map(float, sums)))

    def with_design_effect(self, counts: ConfusionCounts, clustered: ConfusionCounts) -> ConfusionCounts:
        """Return `counts` with its variance inflated by this rate's cluster design effect in `clustered`."""
        if not clustered.total:
            return counts
        inflation = self.compute_sample_size(replace(clustered, cluster_products=None)) / self.compute_sample_size(
            clustered
        )
        tp, fp, fn, tn = (inflation * cell for cell in (counts.squared_weights or counts).cells)
        return replace(counts, squared_weights=ConfusionCounts(tp, fp, fn, tn))

    def compute_interval(self, counts: ConfusionCounts) -> Interval:
        return compute_wilson_interval(self(counts), self.compute_sample_size(counts))


def _split_f_beta(counts: ConfusionCounts) -> tuple[Any, Any]:
    # Beyond these limits F-beta already equals precision or recall, and beta² would underflow or overflow.
    beta_squared = min(max(counts.beta, 1e-50), 1e50) ** 2
    return (1 + beta_squared) * counts.tp, counts.fp + beta_squared * counts.fn


_NO_POSITIVES_OR_FLAGS = LazyString("No row is positive and none is flagged.")

accuracy = Rate(lambda c: (c.tp + c.tn, c.fp + c.fn), NO_ROWS)
precision = Rate(lambda c: (c.tp, c.fp), LazyString("No row is flagged as positive."))
recall = Rate(lambda c: (c.tp, c.fn), NO_POSITIVES)
specificity = Rate(lambda c: (c.tn, c.fp), NO_NEGATIVES)
fpr = Rate(lambda c: (c.fp, c.tn), NO_NEGATIVES)
fnr = Rate(lambda c: (c.fn, c.tp), NO_POSITIVES)
npv = Rate(lambda c: (c.tn, c.fn), LazyString("Every row is flagged as positive."))
flagged_rate = Rate(lambda c: (c.tp + c.fp, c.fn + c.tn), NO_ROWS)
approval_rate = Rate(lambda c: (c.fn + c.tn, c.tp + c.fp), NO_ROWS)
approved_bad_rate = Rate(lambda c: (c.fn, c.tn), npv.undefined_reason)
prevalence = Rate(lambda c: (c.tp + c.fn, c.fp + c.tn), NO_ROWS)
f1 = Rate(lambda c: (2 * c.tp, c.fp + c.fn), _NO_POSITIVES_OR_FLAGS)
_jaccard = Rate(lambda c: (c.tp, c.fp + c.fn), _NO_POSITIVES_OR_FLAGS)
f_beta = Rate(_split_f_beta, _NO_POSITIVES_OR_FLAGS)

CONSTANT_TRUTH_OR_PREDICTION = LazyString("All outcomes, or all predictions, are of one class.")
SINGLE_CLASS = LazyString("All outcomes and all predictions are of the same class.")


def _compute_mcc(counts: ConfusionCounts) -> float:
    margins = math.sqrt((counts.tp + counts.fp) * (counts.tp + counts.fn)) * math.sqrt(
        (counts.tn + counts.fp) * (counts.tn + counts.fn)
    )
    return divide_or_raise(
        counts.tp * counts.tn - counts.fp * counts.fn,
        margins,
        CONSTANT_TRUTH_OR_PREDICTION if counts.total else NO_ROWS,
    )


def _compute_kappa(counts: ConfusionCounts) -> float:
    chance_disagreement = (counts.tp + counts.fp) * (counts.fp + counts.tn) + (counts.tp + counts.fn) * (
        counts.fn + counts.tn
    )
    return divide_or_raise(
        2 * (counts.tp * counts.tn - counts.fp * counts.fn),
        chance_disagreement,
        SINGLE_CLASS if counts.total else NO_ROWS,
    )


def _compute_f1_interval(counts: ConfusionCounts) -> Interval:
    """Return Wilson's interval of the proportion J = TP ÷ (TP + FP + FN), mapped to F1 = 2J ÷ (1 + J)."""
    low, high = _jaccard.compute_interval(counts)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _compute_kappa_interval(counts: ConfusionCounts) -> Interval | None:
    cells = np.array(counts.cells, float)
    tp, fp, fn, tn = cells / cells.sum()
    chance_costs = np.tile([fn + tn, tp + fp], 2) + np.repeat([fp + tn, tp + fn], 2)
    kappa, gradient = compute_kappa_gradient(np.array([0, 1, 1, 0]), chance_costs, cells)
    return compute_kappa_interval(kappa, counts.compute_variance(gradient.tolist()))


def _build_rate_metric(
    key: str,
    name: LazyString,
    description: LazyString,
    formula: LazyString | str,
    rate: Rate,
    direction: Direction = Direction.HIGHER_IS_BETTER,
    is_prominent: bool = False,
) -> Metric[ConfusionCounts]:
    return Metric(
        key,
        name,
        description,
        formula,
        rate,
        rate.compute_interval,
        NumberFormat.PERCENT,
        direction,
        is_prominent=is_prominent,
    )


AT_THRESHOLD = MetricFamily[ConfusionCounts](
    LazyString("At this threshold"),
    (
        _build_rate_metric(
            "accuracy",
            LazyString("Accuracy"),
            LazyString("The share of all rows that are classified correctly."),
            "(TP + TN) ÷ (TP + FP + FN + TN)",
            accuracy,
            is_prominent=True,
        ),
        _build_rate_metric(
            "precision",
            LazyString("Precision"),
            LazyString("The share of flagged rows that are positive."),
            "TP ÷ (TP + FP)",
            precision,
            is_prominent=True,
        ),
        _build_rate_metric(
            "recall",
            LazyString("Recall"),
            LazyString("The share of positive rows that are flagged. Also called sensitivity or TPR."),
            "TP ÷ (TP + FN)",
            recall,
            is_prominent=True,
        ),
        _build_rate_metric(
            "specificity",
            LazyString("Specificity"),
            LazyString("The share of negative rows that are not flagged. Also called TNR."),
            "TN ÷ (TN + FP)",
            specificity,
            is_prominent=True,
        ),
        Metric(
            "f1",
            LazyString("F1"),
            LazyString("The harmonic mean of precision and recall."),
            "2 × TP ÷ (2 × TP + FP + FN)",
            f1,
            _compute_f1_interval,
            is_prominent=True,
        ),
        Metric(
            "f_beta",
            LazyString("F-beta"),
            LazyString("Like F1, with recall counting β times as much as precision."),
            "(1 + β²) × TP ÷ ((1 + β²) × TP + FP + β² × FN)",
            f_beta,
        ),
        _build_rate_metric(
            "fpr",
            LazyString("False positive rate"),
            LazyString("The share of negative rows that are flagged."),
            "FP ÷ (FP + TN)",
            fpr,
            direction=Direction.LOWER_IS_BETTER,
        ),
        _build_rate_metric(
            "fnr",
            LazyString("False negative rate"),
            LazyString("The share of positive rows that are missed."),
            "FN ÷ (FN + TP)",
            fnr,
            direction=Direction.LOWER_IS_BETTER,
        ),
        _build_rate_metric(
            "npv",
            LazyString("NPV"),
            LazyString("Negative predictive value: the share of unflagged rows that are negative."),
            "TN ÷ (TN + FN)",
            npv,
        ),
        Metric(
            "balanced_accuracy",
            LazyString("Balanced accuracy"),
            LazyString("The mean of recall and specificity."),
            "(TP ÷ (TP + FN) + TN ÷ (TN + FP)) ÷ 2",
            lambda counts: (recall(counts) + specificity(counts)) / 2,
            number_format=NumberFormat.PERCENT,
        ),
        Metric(
            "mcc",
            LazyString("MCC"),
            LazyString("Matthews' correlation between outcome and prediction. Guessing gives 0."),
            "(TP × TN − FP × FN) ÷ √((TP + FP)(TP + FN)(TN + FP)(TN + FN))",
            _compute_mcc,
            bounds=(-1.0, 1.0),
        ),
        Metric(
            "kappa",
            LazyString("Cohen's kappa"),
            LazyString("Agreement between outcome and prediction beyond what chance would give."),
            "2 × (TP × TN − FP × FN) ÷ ((TP + FP)(FP + TN) + (TP + FN)(FN + TN))",
            _compute_kappa,
            _compute_kappa_interval,
            bounds=(-1.0, 1.0),
        ),
        _build_rate_metric(
            "flagged_rate",
            LazyString("Flagged"),
            LazyString("The share of all rows that are flagged as positive."),
            LazyString("flagged rows ÷ rows with a score"),
            flagged_rate,
            direction=Direction.NEUTRAL,
            is_prominent=True,
        ),
        _build_rate_metric(
            "approval_rate",
            LazyString("Approval rate"),
            LazyString("The share of all rows that are not flagged."),
            LazyString("unflagged rows ÷ rows with a score"),
            approval_rate,
            direction=Direction.NEUTRAL,
        ),
        _build_rate_metric(
            "approved_bad_rate",
            LazyString("Bad rate of approved"),
            LazyString("The share of unflagged rows that are positive."),
            "FN ÷ (FN + TN)",
            approved_bad_rate,
            direction=Direction.LOWER_IS_BETTER,
        ),
    ),
)
