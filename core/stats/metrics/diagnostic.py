"""Diagnostic test metrics: likelihood ratios, predictive values at a given prevalence, and net benefit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.base.arrays import FloatArray
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Estimate, Interval
from core.stats.metrics import threshold
from core.stats.metrics.definition import (
    NO_ROWS,
    Direction,
    Metric,
    MetricFamily,
    UndefinedMetricError,
    divide_or_raise,
)
from core.stats.sweep import ConfusionCounts

_NO_FALSE_POSITIVES = LazyString("No negative row is flagged.")
_NO_TRUE_NEGATIVES = LazyString("Every negative row is flagged.")
_NO_FALSE_NEGATIVES = LazyString("Every positive row is flagged.")


@dataclass(frozen=True)
class LikelihoodRatio:
    """The ratio of a rate among the positives to a rate among the negatives."""

    numerator: threshold.Rate
    denominator: threshold.Rate
    undefined_reason: LazyString

    def __call__(self, counts: ConfusionCounts) -> float:
        return divide_or_raise(self.numerator(counts), self.denominator(counts), self.undefined_reason)

    def compute_interval(self, counts: ConfusionCounts) -> Interval | None:
        """Return the 95% interval by the log method, or None if the ratio is 0."""
        if not (value := self(counts)):
            return None

        def compute_log_gradient(rate: threshold.Rate) -> FloatArray:
            hits, misses = rate.split(counts)
            hit_coefficients, miss_coefficients = rate.coefficients
            return np.asarray(hit_coefficients / hits - (hit_coefficients + miss_coefficients) / (hits + misses))

        return _compute_log_interval(
            value, counts, (compute_log_gradient(self.numerator) - compute_log_gradient(self.denominator)).tolist()
        )


def _compute_log_interval(value: float, counts: ConfusionCounts, log_gradient: list[float]) -> Interval | None:
    """Return the delta-method interval of `value`, given its logarithm's gradient in TP, FP, FN and TN."""
    return Estimate(value, value * value * counts.compute_variance(log_gradient)).log_interval


lr_positive = LikelihoodRatio(threshold.recall, threshold.fpr, _NO_FALSE_POSITIVES)
lr_negative = LikelihoodRatio(threshold.fnr, threshold.specificity, _NO_TRUE_NEGATIVES)


def _compute_odds_ratio(counts: ConfusionCounts) -> float:
    return divide_or_raise(
        lr_positive(counts) * threshold.specificity(counts), threshold.fnr(counts), _NO_FALSE_NEGATIVES
    )


def _compute_odds_ratio_interval(counts: ConfusionCounts) -> Interval | None:
    if not min(counts.cells) > 0:
        return None
    return _compute_log_interval(
        _compute_odds_ratio(counts), counts, [1 / counts.tp, -1 / counts.fp, -1 / counts.fn, 1 / counts.tn]
    )


def _require_prevalence(counts: ConfusionCounts) -> float:
    if counts.prevalence is None:
        raise UndefinedMetricError(LazyString("No other prevalence was given."))
    return counts.prevalence


def _build_predictive_value(rate: threshold.Rate) -> Callable[[ConfusionCounts], float]:
    """Return a function that evaluates `rate` on the counts rescaled to `counts.prevalence`."""

    def compute_at_prevalence(counts: ConfusionCounts) -> float:
        prevalence = _require_prevalence(counts)
        tp, fn = prevalence * threshold.recall(counts), prevalence * threshold.fnr(counts)
        return rate(
            ConfusionCounts(
                tp, (1 - prevalence) * threshold.fpr(counts), fn, (1 - prevalence) * threshold.specificity(counts)
            )
        )

    return compute_at_prevalence


def _compute_post_test_interval(likelihood_ratio: LikelihoodRatio, counts: ConfusionCounts) -> Interval | None:
    """Return Mercaldo's logit interval: the likelihood ratio's interval transformed by Bayes' rule."""
    if not likelihood_ratio.denominator(counts) or (limits := likelihood_ratio.compute_interval(counts)) is None:
        return None
    prevalence = _require_prevalence(counts)
    low, high = (prevalence * limit / (prevalence * limit + 1 - prevalence) for limit in limits)
    return low, high


def _compute_npv_interval(counts: ConfusionCounts) -> Interval | None:
    limits = _compute_post_test_interval(lr_negative, counts)
    if limits is None:
        return None
    return 1 - limits[1], 1 - limits[0]


def compute_net_benefit(tp: Any, fp: Any, weight_sum: float, threshold_probability: Any) -> Any:
    """Return the net benefit at `threshold_probability`. The arguments may be floats or arrays."""
    return (tp - fp * threshold_probability / (1 - threshold_probability)) / weight_sum


def _estimate_net_benefit(counts: ConfusionCounts) -> Estimate:
    if not counts.total:
        raise UndefinedMetricError(NO_ROWS)
    if counts.threshold_probability is None or not 0 <= counts.threshold_probability < 1:
        raise UndefinedMetricError(LazyString("The threshold is not a probability below 1."))
    value = compute_net_benefit(counts.tp, counts.fp, counts.total, counts.threshold_probability)
    utilities = 1.0, -counts.threshold_probability / (1 - counts.threshold_probability), 0.0, 0.0
    return Estimate(value, counts.compute_variance([(utility - value) / counts.total for utility in utilities]))


DIAGNOSTIC = MetricFamily[ConfusionCounts](
    LazyString("As a diagnostic test"),
    (
        Metric(
            "lr_positive",
            LazyString("LR+"),
            LazyString("Positive likelihood ratio: what being flagged multiplies the odds of being positive by."),
            "(TP ÷ (TP + FN)) ÷ (FP ÷ (FP + TN))",
            lr_positive,
            lr_positive.compute_interval,
            NumberFormat.MEASURE,
            bounds=(0.0, math.inf),
        ),
        Metric(
            "lr_negative",
            LazyString("LR−"),
            LazyString("Negative likelihood ratio: what not being flagged multiplies the odds of being positive by."),
            "(FN ÷ (TP + FN)) ÷ (TN ÷ (FP + TN))",
            lr_negative,
            lr_negative.compute_interval,
            NumberFormat.MEASURE,
            Direction.LOWER_IS_BETTER,
            bounds=(0.0, math.inf),
        ),
        Metric(
            "odds_ratio",
            LazyString("Odds ratio"),
            LazyString("The odds of being positive among flagged rows over those among the others. Guessing gives 1."),
            "(TP × TN) ÷ (FP × FN)",
            _compute_odds_ratio,
            _compute_odds_ratio_interval,
            NumberFormat.MEASURE,
            bounds=(0.0, math.inf),
        ),
    ),
)

AT_PREVALENCE = MetricFamily[ConfusionCounts](
    LazyString("At another prevalence"),
    (
        Metric(
            "precision_at_prevalence",
            LazyString("Precision at that prevalence"),
            LazyString(
                "The precision (PPV) that the same recall and specificity give where positives are that common."
            ),
            LazyString("π × recall ÷ (π × recall + (1 − π) × (1 − specificity)), where π is the prevalence"),
            _build_predictive_value(threshold.precision),
            lambda counts: _compute_post_test_interval(lr_positive, counts),
            NumberFormat.PERCENT,
            is_prominent=True,
        ),
        Metric(
            "npv_at_prevalence",
            LazyString("NPV at that prevalence"),
            LazyString("The NPV that the same recall and specificity give where positives are that common."),
            LazyString("(1 − π) × specificity ÷ ((1 − π) × specificity + π × (1 − recall)), where π is the prevalence"),
            _build_predictive_value(threshold.npv),
            _compute_npv_interval,
            NumberFormat.PERCENT,
            is_prominent=True,
        ),
    ),
)

BENEFIT = MetricFamily[ConfusionCounts](
    LazyString("Decision analysis"),
    (
        Metric(
            "net_benefit",
            LazyString("Net benefit"),
            LazyString("True positives per row, less false positives at the price that the threshold implies."),
            LazyString("(TP − FP × t ÷ (1 − t)) ÷ (TP + FP + FN + TN), where t is the threshold as a probability"),
            lambda counts: _estimate_net_benefit(counts).value,
            lambda counts: _estimate_net_benefit(counts).interval,
            bounds=(-math.inf, 1.0),
        ),
    ),
)
