"""Descriptive statistics of a group, defined as metrics so that they can be charted and tabulated."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from core.analysis.subset import Subset
from core.base.arrays import compute_weighted_sum
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.data.dataset import OutputType
from core.stats.metrics import Metric, MetricFamily, threshold
from core.stats.metrics.definition import Direction, UndefinedMetricError, divide_or_raise
from core.stats.sweep import ConfusionCounts, SortedScores, orient


@dataclass(frozen=True)
class PredictionMeans:
    """Means of one model's predictions on a subset."""

    subset: Subset
    model: str

    def _compute_mean(self, partitions: tuple[SortedScores, ...]) -> float:
        key_sum = sum(compute_weighted_sum(partition.keys, partition.weights.row_weights) for partition in partitions)
        mean = divide_or_raise(
            key_sum, sum(partition.weight_sum for partition in partitions), LazyString("No row has a score.")
        )
        return float(orient(mean, self.subset.dataset.get_model(self.model).low_is_positive))

    def compute_scored_mean(self) -> float:
        """Return the mean prediction over all scored rows, labeled or not."""
        return self._compute_mean(self.subset.get_score_distribution(self.model).partitions)

    def compute_labeled_mean(self) -> float:
        """Return the mean prediction over the labeled rows, or over all rows if none is labeled.

        Including rejected applicants would raise the mean far above the observed outcomes.
        """
        if not self.subset.for_model(self.model).labeled_row_count:
            return self.compute_scored_mean()
        if self.subset.dataset.output is OutputType.SCORES:
            followed_mean = self.subset.get_followed_mean(self.model)
            if followed_mean is not None:
                return followed_mean
            return self._compute_mean(self.subset.get_sweep(self.model).partitions)
        return self.compute_mean_actual() + self.subset.get_errors(self.model).compute_mean("error")

    def compute_mean_probability(self) -> float:
        """Return the mean probability of the positive class, over the same rows as `compute_labeled_mean`."""
        probabilities = self.subset.get_probabilities(self.model)
        if probabilities.followed_mean is not None:
            return probabilities.followed_mean
        partitions: tuple[SortedScores, ...] = probabilities.sweep.partitions
        if not probabilities.sweep.row_count:
            partitions = self.subset.get_score_distribution(self.model).partitions
        if not (weight_sum := sum(partition.weight_sum for partition in partitions)):
            raise UndefinedMetricError(LazyString("No row has a score."))
        return probabilities.compute_mean(partitions, weight_sum)

    def compute_mean_actual(self) -> float:
        return self.subset.get_errors(self.model).compute_mean("actual")


def _build_mean_metric(
    key: str,
    name: LazyString,
    description: LazyString,
    compute: Callable[[PredictionMeans], float],
    number_format: NumberFormat = NumberFormat.MEASURE,
) -> Metric[PredictionMeans]:
    return Metric(
        key, name, description, description, compute, None, number_format, Direction.NEUTRAL, (-math.inf, math.inf)
    )


_SCORED_MEAN_DESCRIPTION = LazyString("The mean over all rows that have a score.")
_LABELED_MEAN_DESCRIPTION = LazyString("The mean over the rows that have an outcome; over all rows where none has one.")

MEAN_SCORE = _build_mean_metric(
    "mean_score", LazyString("Mean score"), _SCORED_MEAN_DESCRIPTION, PredictionMeans.compute_scored_mean
)
MEAN_PROBABILITY = _build_mean_metric(
    "mean_probability",
    LazyString("Mean probability"),
    _LABELED_MEAN_DESCRIPTION,
    PredictionMeans.compute_mean_probability,
    NumberFormat.PERCENT,
)
MEAN_PREDICTED = _build_mean_metric(
    "mean_predicted", LazyString("Mean predicted"), _LABELED_MEAN_DESCRIPTION, PredictionMeans.compute_labeled_mean
)
MEAN_ACTUAL = _build_mean_metric(
    "mean_actual", LazyString("Mean actual"), _LABELED_MEAN_DESCRIPTION, PredictionMeans.compute_mean_actual
)
EVENT_RATE = Metric[ConfusionCounts](
    "event_rate",
    LazyString("Event rate"),
    LazyString("The share of rows with an outcome that are positive."),
    "(TP + FN) ÷ (TP + FP + FN + TN)",
    threshold.prevalence,
    threshold.prevalence.compute_interval,
    NumberFormat.PERCENT,
    Direction.NEUTRAL,
)
MEANS = MetricFamily[PredictionMeans](LazyString("Means"), (MEAN_SCORE, MEAN_PROBABILITY, MEAN_PREDICTED, MEAN_ACTUAL))
