"""Metrics over all labels of a multi-label task, as scikit-learn defines them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from core.base.arrays import FloatArray
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.metrics.definition import NO_ROWS, Direction, Metric, MetricFamily, divide_or_raise
from core.stats.metrics.matrix import AVERAGED_RATES, MULTICLASS, average_over_classes
from core.stats.metrics.ranking import RANKING
from core.stats.sweep import ConfusionCounts, ThresholdSweep


@dataclass(frozen=True)
class LabelResults:
    """The results of one model on every label. The functions are called only by the metrics that need them."""

    counts: ConfusionCounts  # Arrays, with an entry for each label.
    sum_exact_matches: Callable[[], tuple[float, float]]  # The weight of the wholly correct rows, and of all rows.
    evaluate_labels: Callable[[Metric[ThresholdSweep]], FloatArray]  # NaN for a label where it is undefined.
    pool_scores: Callable[[], ThresholdSweep]  # Every pair of a row and a label as one row.


def _compute_hamming_loss(results: LabelResults) -> float:
    counts = results.counts
    return divide_or_raise(float(np.sum(counts.fp + counts.fn)), float(np.sum(counts.total)), NO_ROWS)


def _adapt_average(metric: Metric[ConfusionCounts]) -> Metric[LabelResults]:
    """Return a multiclass average for labels. It has no interval, because that assumes one class for each row."""
    return Metric(
        metric.key,
        metric.name,
        metric.description,
        metric.formula,
        lambda results: metric.compute(results.counts),
        number_format=metric.number_format,
    )


def _build_ranking_averages(metric: Metric[ThresholdSweep]) -> list[Metric[LabelResults]]:
    macro = Metric[LabelResults](
        f"{metric.key}_macro",
        LazyString("{metric}, macro", metric=metric.name),
        metric.description,
        LazyString("plain mean over the labels"),
        lambda results: average_over_classes(results.evaluate_labels(metric), None),
    )
    micro = replace(
        macro,
        key=f"{metric.key}_micro",
        name=LazyString("{metric}, micro", metric=metric.name),
        formula=LazyString("from the scores of all labels together"),
        compute=lambda results: metric.compute(results.pool_scores()),
    )
    return [micro, macro]


MULTILABEL = MetricFamily[LabelResults](
    LazyString("All labels"),
    (
        *(
            _adapt_average(MULTICLASS[f"{key}_{average}"])
            for key in AVERAGED_RATES
            for average in ("micro", "macro", "weighted")
        ),
        Metric(
            "hamming_loss",
            LazyString("Hamming loss"),
            LazyString("The share of the decisions on single labels that are wrong."),
            "(FP + FN) ÷ (TP + FP + FN + TN)",
            _compute_hamming_loss,
            direction=Direction.LOWER_IS_BETTER,
        ),
        Metric(
            "subset_accuracy",
            LazyString("Subset accuracy"),
            LazyString("The share of rows in which every label is right."),
            LazyString("correct rows ÷ all rows"),
            lambda results: divide_or_raise(*results.sum_exact_matches(), NO_ROWS),
            number_format=NumberFormat.PERCENT,
        ),
    ),
)
MULTILABEL_RANKING = MetricFamily[LabelResults](
    MULTILABEL.title,
    tuple(metric for key in ("roc_auc", "average_precision") for metric in _build_ranking_averages(RANKING[key])),
)
