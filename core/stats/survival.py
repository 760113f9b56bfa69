"""Kaplan–Meier curves and inverse probability of censoring weights, for right-censored durations.

A row that is censored at the time of an event was still at risk of it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, take
from core.base.sorting import sort_indices
from core.stats.intervals import Interval, compute_wilson_interval


def encode_durations(durations: FloatArray) -> tuple[FloatArray, Array]:
    """Return the ascending distinct `durations`, and each row's index into them."""
    order = sort_indices(durations)
    sorted_durations = take(durations, order)
    is_first = np.diff(sorted_durations, prepend=-np.inf) > 0
    codes = np.empty(len(durations), np.intp)
    codes[order] = np.cumsum(is_first) - 1
    return sorted_durations[is_first], codes


def _sum_from_each(values: FloatArray) -> FloatArray:
    """Return an array of length n + 1 whose entry i is the sum of `values[i:]`."""
    return np.append(np.cumsum(values[::-1])[::-1], 0.0)


@dataclass(frozen=True)
class CumulativeRate:
    """1 − Kaplan–Meier at one time. `at_risk` is the weight sum of the rows whose duration is at least that time."""

    value: float
    interval: Interval
    at_risk: float


@dataclass(frozen=True)
class LifeTable:
    """The weight sums of the events and of the censored rows at each of the ascending distinct `times`."""

    times: FloatArray
    events: FloatArray
    censored: FloatArray
    squared_events: FloatArray  # Sums of squared weights.
    squared_censored: FloatArray

    @classmethod
    def from_codes(cls, times: FloatArray, codes: Array, has_event: BoolArray, weights: Weights) -> LifeTable:
        """Build the table from the output of `encode_durations`."""
        cell_codes = 2 * codes + ~has_event
        sums = squares = np.bincount(cell_codes, weights.row_weights, 2 * len(times)) * 1.0
        if weights.weight is not None:
            squares = np.bincount(cell_codes, weights.squared_weights, 2 * len(times)) * 1.0
        return cls(times, sums[::2], sums[1::2], squares[::2], squares[1::2])

    @classmethod
    def from_durations(cls, durations: FloatArray, has_event: BoolArray, weights: Weights) -> LifeTable:
        return cls.from_codes(*encode_durations(durations), has_event, weights)

    @cached_property
    def _at_risk(self) -> FloatArray:
        """The weight sum at risk at each time, followed by 0."""
        return _sum_from_each(self.events + self.censored)

    @cached_property
    def _survivors(self) -> FloatArray:
        """The weight sum that is at risk at each time and has no event at it."""
        return self._at_risk[1:] + self.censored

    @cached_property
    def cumulative_rates(self) -> FloatArray:
        """1 − Kaplan–Meier at each time."""
        return 1 - np.cumprod(self._survivors / self._at_risk[:-1])

    @cached_property
    def _log_variances(self) -> FloatArray:
        """The variance of ln(Kaplan–Meier) at each time, by linearization. With unit weights it is Greenwood's."""
        inverse_survivors = np.divide(1, self._survivors, out=np.zeros(len(self.times)), where=self._survivors > 0)
        compensator = np.cumsum(self.events / self._at_risk[:-1] * inverse_survivors)
        ended = self.squared_events * (inverse_survivors - compensator) ** 2 + self.squared_censored * compensator**2
        return np.cumsum(ended) + self._squared_at_risk[1:] * compensator**2

    @cached_property
    def _squared_at_risk(self) -> FloatArray:
        return _sum_from_each(self.squared_events + self.squared_censored)

    def estimate_rate(self, time: float) -> CumulativeRate | None:
        """Return 1 − Kaplan–Meier at `time`, or None if no duration reaches `time`.

        The interval is Wilson's, at the sample size that gives Greenwood's variance.
        """
        risk_index = int(self.times.searchsorted(time))
        if risk_index == len(self.times):
            return None
        at_risk = float(self._at_risk[risk_index])
        rate, sample_size = 0.0, at_risk**2 / float(self._squared_at_risk[risk_index])
        index = int(self.times.searchsorted(time, "right")) - 1
        if index >= 0:
            rate = float(self.cumulative_rates[index])
        if 0 < rate < 1:
            sample_size = rate / ((1 - rate) * float(self._log_variances[index]))
        return CumulativeRate(rate, compute_wilson_interval(rate, sample_size), at_risk)

    def compute_uncensored_probabilities(self) -> FloatArray:
        """Return the Kaplan–Meier probability of not being censored before each time."""
        return np.append(1.0, np.cumprod(self._at_risk[1:-1] / self._survivors[:-1]))


def compute_censoring_weights(
    durations: FloatArray, has_event: BoolArray, weights: Weights, horizon: float
) -> FloatArray:
    """Return 1 ÷ the probability of being followed to each row's event or to `horizon`; 0 if it is censored earlier.

    Under these weights, the event rate by `horizon` is 1 − Kaplan–Meier, and the weight sum is that of all rows.
    """
    is_known = has_event | (durations >= horizon)
    times, codes = encode_durations(np.minimum(durations, horizon))
    probabilities = LifeTable.from_codes(times, codes, has_event, weights).compute_uncensored_probabilities()
    return is_known / take(probabilities, codes)
