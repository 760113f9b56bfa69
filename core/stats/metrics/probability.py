"""Losses and calibration bands of predicted probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from core.base.arrays import FloatArray, compute_weighted_sum
from core.base.concurrency import cache_on_instance
from core.base.i18n import LazyString
from core.stats import bands
from core.stats.intervals import Estimate, Interval, compute_effective_size, compute_wilson_interval
from core.stats.logit_link import LogitLink, compute_sigmoid
from core.stats.metrics.definition import (
    NO_NEGATIVES,
    NO_POSITIVES,
    NO_ROWS,
    Direction,
    Metric,
    MetricFamily,
    UndefinedMetricError,
)
from core.stats.sweep import SortedScores, ThresholdSweep
from core.stats.variance import RowTerms, compute_design_effect, estimate_mean, use_normal_approximation

type KeyFunction = Callable[[FloatArray], FloatArray]


def compute_log_losses(actual_probabilities: FloatArray) -> FloatArray:
    """Return -ln of each probability that was assigned to the actual class, clipped at machine epsilon.

    A double cannot represent a distance from 1 below epsilon, so scikit-learn and yardstick clip there, and users
    compare against them. An exact zero is rejected elsewhere.
    """
    return np.asarray(0.0 - np.log(np.maximum(actual_probabilities, np.finfo(float).eps)))


def build_infinite_loss_error(case_count: float) -> UndefinedMetricError:
    """Return the error for `case_count` cases whose actual class has probability 0."""
    return UndefinedMetricError(
        LazyString("Predictions that are certain and wrong make it infinite (rows: {n}).", n=f"{case_count:,.0f}")
    )


@dataclass(frozen=True)
class CalibrationBand:
    """The predicted probability and the observed events in one band."""

    index: int
    weight_sum: float
    events: float
    mean_probability: float
    effective_size: float

    @property
    def event_rate(self) -> float:
        return self.events / self.weight_sum

    @property
    def interval(self) -> Interval:
        return compute_wilson_interval(self.event_rate, self.effective_size)

    @property
    def jeffreys_p(self) -> float:
        """The one-sided Jeffreys p-value, which is small if the band has more events than predicted."""
        from scipy.special import betainc

        events = self.event_rate * self.effective_size
        return float(betainc(events + 0.5, self.effective_size - events + 0.5, self.mean_probability))

    @property
    def binomial_p(self) -> float:
        """The binomial probability of at least this many events at `mean_probability`."""
        from scipy.special import betainc

        events = self.event_rate * self.effective_size
        if not events:
            return 1.0
        return float(betainc(events, self.effective_size - events + 1, self.mean_probability))


@dataclass(frozen=True)
class Probabilities:
    """A sweep whose scores are probabilities of the positive class, or their complements if low is positive.

    With a `link`, its keys are linear in the log-odds instead.
    """

    sweep: ThresholdSweep
    is_in_range: bool  # Checked on the whole column, so that all groups agree.
    followed_mean: float | None = None  # The mean probability, including the censored rows that the sweep lacks.
    link: LogitLink | None = None

    def to_positive_probability(self, keys: FloatArray) -> FloatArray:
        """Convert sort `keys` to probabilities of the positive class."""
        if self.link:
            return compute_sigmoid(self.link.to_logits(keys))
        return 1 - keys if self.sweep.low_is_positive else -keys

    def to_negative_probability(self, keys: FloatArray) -> FloatArray:
        """Convert sort `keys` to probabilities of the negative class."""
        if self.link:
            return compute_sigmoid(-self.link.to_logits(keys))
        return keys if self.sweep.low_is_positive else 1 + keys

    def to_key(self, probability: FloatArray) -> FloatArray:
        if self.link:
            return self.link.to_keys(probability)
        return 1 - probability if self.sweep.low_is_positive else -probability

    def compute_mean(self, partitions: Sequence[SortedScores], weight_sum: float) -> float:
        """Return the mean probability of the rows of `partitions`, whose weights add up to `weight_sum`."""
        if self.link:
            terms = (_build_key_terms(partition, self.to_positive_probability) for partition in partitions)
            return sum(partition_terms.sum_weighted() for partition_terms in terms) / weight_sum
        key_sum = sum(compute_weighted_sum(partition.keys, partition.weights.row_weights) for partition in partitions)
        return float(self.to_positive_probability(np.array(key_sum / weight_sum)))

    def build_terms(self, positive_function: KeyFunction, negative_function: KeyFunction) -> list[RowTerms]:
        """Return the row terms of the positives and the negatives, applying each class's function to its keys."""
        return [
            _build_key_terms(self.sweep.positive, positive_function),
            _build_key_terms(self.sweep.negative, negative_function),
        ]

    def build_miss_terms(self, function: KeyFunction) -> list[RowTerms]:
        """Return row terms that apply `function` to each row's probability of the class that did not occur."""
        return self.build_terms(
            lambda keys: function(self.to_negative_probability(keys)),
            lambda keys: function(self.to_positive_probability(keys)),
        )

    def _slice_partitions(self, row_slices: Sequence[slice]) -> list[SortedScores]:
        return [
            SortedScores(partition.keys[row_slice], partition.weights[row_slice])
            for partition, row_slice in zip(self.sweep.partitions, row_slices, strict=True)
        ]

    def build_residuals(
        self, scale: float = 1.0, row_slices: tuple[slice, ...] = (slice(None), slice(None))
    ) -> list[RowTerms]:
        """Return outcome − `scale` × probability, for the `row_slices` of the positives and the negatives."""
        positive, negative = self._slice_partitions(row_slices)
        return [
            _build_key_terms(positive, lambda keys: 1 - scale * self.to_positive_probability(keys)),
            _build_key_terms(negative, lambda keys: -scale * self.to_positive_probability(keys)),
        ]

    def require_valid(self, both_classes: bool = False) -> None:
        """Raise `UndefinedMetricError` unless there are rows, scores are in [0, 1], and any required class occurs."""
        if not self.is_in_range:
            raise UndefinedMetricError(LazyString("The scores are not probabilities: some lie outside 0 to 1."))
        if not self.sweep.row_count:
            raise UndefinedMetricError(NO_ROWS)
        if both_classes and not (self.sweep.positives and self.sweep.negatives):
            raise UndefinedMetricError(NO_NEGATIVES if self.sweep.positives else NO_POSITIVES)

    def find_interior_rows(self, partition: SortedScores) -> slice:
        """Return the slice of `partition` whose probabilities are strictly between 0 and 1."""
        if self.link:
            return slice(0, len(partition.keys))
        key_of_one = 0.0 if self.sweep.low_is_positive else -1.0
        return slice(int(partition.count_rows_up_to(key_of_one)), int(partition.keys.searchsorted(key_of_one + 1)))

    def require_finite_loss(self) -> None:
        """Raise `UndefinedMetricError` if any row's actual class has probability 0."""
        positive, negative = self.sweep.partitions
        positive_stop, negative_start = self.find_interior_rows(positive).stop, self.find_interior_rows(negative).start
        case_count = positive.weights[positive_stop:].count_cases(len(positive.keys) - positive_stop)
        case_count += negative.weights[:negative_start].count_cases(negative_start)
        if case_count:
            raise build_infinite_loss_error(case_count)

    def _estimate_mean_loss(self, terms: list[RowTerms]) -> Estimate:
        return use_normal_approximation(estimate_mean(terms), self.sweep.positive.weights)

    @cache_on_instance
    def estimate_brier(self) -> Estimate:
        self.require_valid()
        return self._estimate_mean_loss(self.build_miss_terms(np.square))

    @cache_on_instance
    def estimate_log_loss(self) -> Estimate:
        self.require_valid()
        self.require_finite_loss()
        return self._estimate_mean_loss(
            self.build_terms(
                lambda keys: compute_log_losses(self.to_positive_probability(keys)),
                lambda keys: compute_log_losses(self.to_negative_probability(keys)),
            )
        )

    @cached_property
    def decile_bands(self) -> list[CalibrationBand]:
        return self.compute_bands(bands.compute_quantile_edges(self.sweep.partitions))

    @cache_on_instance
    def compute_bands(self, edges: bands.Edges) -> list[CalibrationBand]:
        """Return the non-empty calibration bands between the sort-key `edges`."""
        positives, negatives = bands.sum_class_weights(self.sweep, edges)
        positive_squares, negative_squares = (
            bands.sum_band_squared_weights(partition, edges) for partition in self.sweep.partitions
        )
        slices = [
            [slice(*pair) for pair in pairwise(bands.get_row_bounds(partition, edges))]
            for partition in self.sweep.partitions
        ]
        calibration_bands = []
        for index, row_slices in enumerate(zip(*slices, strict=True)):
            weight_sum = float(positives[index] + negatives[index])
            if not weight_sum:
                continue
            probability = float(np.clip(self.compute_mean(self._slice_partitions(row_slices), weight_sum), 0, 1))
            sample_size = compute_effective_size(
                positives[index], negatives[index], positive_squares[index], negative_squares[index]
            )
            if self.sweep.is_clustered:
                sample_size = min(
                    sample_size, weight_sum / compute_design_effect(self.build_residuals(row_slices=row_slices))
                )
            calibration_bands.append(
                CalibrationBand(index, weight_sum, float(positives[index]), probability, sample_size)
            )
        return calibration_bands


def _build_key_terms(partition: SortedScores, function: KeyFunction) -> RowTerms:
    return RowTerms(lambda block: function(partition.keys[block]), len(partition.keys), partition.weights)


PROBABILITY = MetricFamily[Probabilities](
    LazyString("Probabilities"),
    (
        Metric(
            "brier",
            LazyString("Brier score"),
            LazyString("The mean squared distance between probability and outcome. Lower is better."),
            LazyString("mean of (p − y)², where y is 1 for a positive row and otherwise 0"),
            lambda probabilities: probabilities.estimate_brier().value,
            lambda probabilities: probabilities.estimate_brier().log_interval,
            direction=Direction.LOWER_IS_BETTER,
            is_prominent=True,
        ),
        Metric(
            "log_loss",
            LazyString("Log loss"),
            LazyString("How surprising the outcomes are, given the probabilities. Lower is better."),
            LazyString("mean of −ln(probability given to the actual class)"),
            lambda probabilities: probabilities.estimate_log_loss().value,
            lambda probabilities: probabilities.estimate_log_loss().log_interval,
            direction=Direction.LOWER_IS_BETTER,
            bounds=(0.0, math.inf),
            is_prominent=True,
        ),
    ),
)
