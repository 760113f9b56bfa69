"""Metrics of one probability column per class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.base.arrays import UNWEIGHTED, Array, FloatArray, Weights, compute_weighted_sum
from core.base.concurrency import cache_on_instance, map_blocks, map_items
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Estimate, Interval, compute_logit_interval
from core.stats.metrics.definition import NO_ROWS, Direction, Metric, MetricFamily, UndefinedMetricError
from core.stats.metrics.matrix import MACRO_FORMULA, WEIGHTED_FORMULA, average_over_classes
from core.stats.metrics.probability import PROBABILITY, build_infinite_loss_error, compute_log_losses
from core.stats.metrics.ranking import RANKING
from core.stats.sweep import ThresholdSweep
from core.stats.variance import RowTerms, compute_proportion_interval, estimate_by_linearization, estimate_mean

# Rows × classes. The macro AUC's interval ranks every class's scores again, which is too slow above this.
_MAX_PREDICTIONS_FOR_INTERVAL = 4_000_000


@dataclass(frozen=True)
class ClassScores:
    """The actual class of each row, and a column of scores for each class."""

    truth: Array
    probabilities: tuple[FloatArray, ...]
    weights: Weights = UNWEIGHTED

    def build_sweep(self, class_index: int) -> ThresholdSweep:
        """Return the one-vs-rest sweep of the class at `class_index`."""
        return ThresholdSweep.from_scores(self.truth == class_index, self.probabilities[class_index], self.weights)

    @cached_property
    def support(self) -> Array:
        return np.bincount(self.truth, self.weights.row_weights, len(self.probabilities))

    @cached_property
    def areas(self) -> dict[str, FloatArray]:
        """Each class's one-vs-rest AUC and average precision, by metric key; NaN where undefined."""
        keys = ("roc_auc", "average_precision")

        def compute_class_areas(index: int) -> list[float | None]:
            sweep = self.build_sweep(index)
            return [RANKING[key].evaluate(sweep, with_interval=False).value for key in keys]

        values = np.array(map_items(compute_class_areas, range(len(self.probabilities)), len(self.truth)), float)
        return dict(zip(keys, values.T, strict=True))

    def _compute_auc_influence(self, class_index: int) -> FloatArray:
        """Return each row's DeLong placement value less the class's AUC, divided by the weight of the row's side."""
        is_positive, row_weights = self.truth == class_index, self.weights.to_array(len(self.truth))
        _scores, ranks = np.unique(self.probabilities[class_index], return_inverse=True)
        positives, negatives = (np.bincount(ranks, row_weights * mask) for mask in (is_positive, ~is_positive))
        auc = self.areas["roc_auc"][class_index]
        positive_values = (np.cumsum(negatives) - negatives / 2) / negatives.sum() - auc
        negative_values = 1 - (np.cumsum(positives) - positives / 2) / positives.sum() - auc
        influence = np.where(
            is_positive, positive_values[ranks] / positives.sum(), negative_values[ranks] / negatives.sum()
        )
        return np.asarray(influence, float)

    def compute_macro_auc_interval(self) -> Interval | None:
        """Return the logit interval of the mean one-vs-rest AUC, allowing for the classes' sharing their rows."""
        class_indices = np.flatnonzero(~np.isnan(self.areas["roc_auc"])).tolist()
        auc = average_over_classes(self.areas["roc_auc"], None)
        if len(self.truth) * len(class_indices) > _MAX_PREDICTIONS_FOR_INTERVAL or not 1e-12 < auc < 1 - 1e-12:
            return None
        influence = np.zeros(len(self.truth))
        for class_index in class_indices:
            influence += self._compute_auc_influence(class_index)
        estimate = estimate_by_linearization(auc, [RowTerms.from_values(influence, self.weights)], len(class_indices))
        return compute_logit_interval(auc, estimate.variance) if estimate.has_variance else None

    def _get_block(self, row_slice: slice) -> tuple[FloatArray, FloatArray]:
        """Return the class × row score matrix for `row_slice`, and each row's score for its actual class."""
        block = np.array([column[row_slice] for column in self.probabilities])
        row_count = block.shape[1]
        return block, block.ravel().take(self.truth[row_slice].astype(np.intp) * row_count + np.arange(row_count))

    @cached_property
    def _zero_probability_cases(self) -> float | None:
        """The number of cases whose actual class has probability 0; None if the scores are not probabilities."""

        def count_block(row_slice: slice) -> float:
            block, actual_probabilities = self._get_block(row_slice)
            # Probabilities rounded to two decimals may each be off by 0.005.
            sums_to_one = np.abs(block.sum(axis=0) - 1) <= min(0.005 * len(block), 0.05) + 1e-9
            if not (sums_to_one.all() and (block >= 0).all()):
                return math.nan
            return compute_weighted_sum(actual_probabilities == 0, self.weights[row_slice].count)

        cases = sum(map_blocks(count_block, len(self.truth)))
        return None if math.isnan(cases) else cases

    def _compute_log_losses(self, row_slice: slice) -> FloatArray:
        return compute_log_losses(self._get_block(row_slice)[1])

    def _compute_squared_distances(self, row_slice: slice) -> FloatArray:
        block, actual_probabilities = self._get_block(row_slice)
        return np.asarray(
            np.einsum("ij,ij->j", block, block)
            - actual_probabilities * actual_probabilities
            + (1 - actual_probabilities) ** 2
        )

    def _compute_top_two_hits(self, row_slice: slice) -> FloatArray:
        """Return 1 where the actual class is among the top two scores. A tie gives the expected fraction."""
        block, actual_probabilities = self._get_block(row_slice)
        above, tied = (
            (block > actual_probabilities).sum(axis=0, dtype=np.int16),
            (block == actual_probabilities).sum(axis=0, dtype=np.int16),
        )
        return np.asarray(np.clip((2 - above) / tied, 0, 1))

    def build_terms(self, key: str) -> RowTerms:
        """Return the per-row terms of the metric `key`: "log_loss", "brier" or "top2_accuracy".

        Raises `UndefinedMetricError` if the metric is undefined on these rows.
        """
        if not len(self.truth):
            raise UndefinedMetricError(NO_ROWS)
        if key != "top2_accuracy" and self._zero_probability_cases is None:
            raise UndefinedMetricError(LazyString("The class scores are not probabilities that add up to 1."))
        if key == "log_loss" and self._zero_probability_cases:
            raise build_infinite_loss_error(self._zero_probability_cases)
        functions = {
            "log_loss": self._compute_log_losses,
            "brier": self._compute_squared_distances,
            "top2_accuracy": self._compute_top_two_hits,
        }
        return RowTerms(functions[key], len(self.truth), self.weights)

    @cache_on_instance
    def estimate_mean(self, key: str) -> Estimate:
        return estimate_mean([self.build_terms(key)])


def _build_area_metrics(key: str) -> list[Metric[ClassScores]]:
    """Return the macro and weighted one-vs-rest averages of the ranking metric `key`."""
    binary_metric = RANKING[key]
    macro, weighted = (
        LazyString("{metric}, macro", metric=binary_metric.name),
        LazyString("{metric}, weighted", metric=binary_metric.name),
    )
    return [
        Metric(
            f"{key}_macro",
            macro,
            binary_metric.description,
            MACRO_FORMULA,
            lambda scores: average_over_classes(scores.areas[key], None),
            ClassScores.compute_macro_auc_interval if key == "roc_auc" else None,
            is_prominent=True,
        ),
        Metric(
            f"{key}_weighted",
            weighted,
            binary_metric.description,
            WEIGHTED_FORMULA,
            lambda scores: average_over_classes(scores.areas[key], scores.support),
        ),
    ]


def _build_loss_metric(
    key: str, formula: LazyString | str, upper_bound: float, is_prominent: bool
) -> Metric[ClassScores]:
    return Metric(
        key,
        PROBABILITY[key].name,
        PROBABILITY[key].description,
        formula,
        lambda scores: scores.estimate_mean(key).value,
        lambda scores: scores.estimate_mean(key).log_interval,
        direction=Direction.LOWER_IS_BETTER,
        bounds=(0.0, upper_bound),
        is_prominent=is_prominent,
    )


CLASS_PROBABILITY = MetricFamily[ClassScores](
    LazyString("Class probabilities"),
    (
        *_build_area_metrics("roc_auc"),
        *_build_area_metrics("average_precision"),
        _build_loss_metric("log_loss", PROBABILITY["log_loss"].formula, math.inf, is_prominent=True),
        _build_loss_metric(
            "brier", LazyString("mean of Σ (p − y)² over the classes, so from 0 to 2"), 2.0, is_prominent=False
        ),
        Metric(
            "top2_accuracy",
            LazyString("Top-2 accuracy"),
            LazyString("The share of rows whose actual class is one of the two likeliest."),
            LazyString("rows with the actual class first or second ÷ all rows; a tie adds its expected share"),
            lambda scores: scores.estimate_mean("top2_accuracy").value,
            lambda scores: compute_proportion_interval(
                scores.estimate_mean("top2_accuracy"), scores.weights, len(scores.truth)
            ),
            NumberFormat.PERCENT,
        ),
    ),
)
