"""Harrell's concordance index of a score and right-censored durations, in O(n log n)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, compute_dot_product, compute_prefix_sums, take
from core.base.i18n import LazyString
from core.base.sorting import sort_indices
from core.stats.intervals import Interval, compute_logit_interval
from core.stats.metrics.definition import Metric, MetricFamily, divide_or_raise
from core.stats.survival import encode_durations
from core.stats.variance import RowTerms, estimate_by_linearization

_NO_PAIRS = LazyString("No row is followed beyond another row's event.")


def _sum_preceding_higher(ranks: Array, weights: FloatArray) -> FloatArray:
    """Return, for each row, the sum of `weights` over the preceding rows with a higher entry in `ranks`.

    This is a wavelet matrix. A stable partition by each bit of the rank, from the highest, keeps rows with the same
    higher bits adjacent, and among those a row with bit 1 outranks one with bit 0. The running sums also include all
    earlier groups. That excess depends only on the rank, so a leading sentinel row of each rank measures it.
    """
    rank_count = int(ranks.max(initial=0)) + 1
    keys = np.concatenate((np.arange(rank_count), ranks)) << 32 | np.arange(rank_count + len(ranks))
    weights = np.concatenate((np.zeros(rank_count), weights))
    sums = np.zeros(len(keys))
    for bit in reversed(range((rank_count - 1).bit_length())):
        is_set = (keys & 1 << 32 + bit) != 0
        low_indices, high_indices = np.flatnonzero(~is_set), np.flatnonzero(is_set)
        order, low_count = np.concatenate((low_indices, high_indices)), len(low_indices)
        keys = keys.take(order, mode="wrap")
        weights, sums = weights.take(order, mode="wrap"), sums.take(order, mode="wrap")
        low_indices -= np.arange(low_count)  # The number of preceding rows with bit 1.
        sums[:low_count] += compute_prefix_sums(weights[low_count:]).take(low_indices, mode="wrap")
    row_sums = np.empty(len(keys))
    row_sums[keys & 0xFFFFFFFF] = sums
    return row_sums[rank_count:] - take(row_sums, ranks)


def _sum_to_run_start(values: FloatArray, is_run_start: BoolArray) -> FloatArray:
    """Return, for each row, the sum of the non-negative `values` of the preceding rows in its run."""
    prefix_sums = compute_prefix_sums(values)[:-1]
    return prefix_sums - np.maximum.accumulate(prefix_sums * is_run_start)


def _sum_over_higher_ranks(keys: FloatArray, ranks: Array, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return two sums of `weights` for each row: over the rows with a higher rank and a lower key, and with any key.

    An equal key counts half in the first. Rows must be sorted by ascending `keys`, then by descending `ranks`.
    """
    sums = _sum_preceding_higher(ranks, weights)
    is_new_key = np.diff(keys, prepend=-np.inf) != 0
    if not is_new_key.all():
        is_new_rank = is_new_key | (np.diff(ranks, prepend=-1) != 0)
        sums -= (_sum_to_run_start(weights, is_new_key) - _sum_to_run_start(weights, is_new_rank)) / 2
    rank_sums = np.bincount(ranks, weights)
    return sums, take(np.append(np.cumsum(rank_sums[:0:-1])[::-1], 0.0), ranks)


@dataclass(frozen=True)
class Concordance:
    """Rows in ascending order of risk. An event is comparable with every row that has a higher `time_ranks`."""

    risks: FloatArray
    time_ranks: Array
    has_event: BoolArray
    weights: Weights

    @classmethod
    def from_durations(
        cls, durations: FloatArray, has_event: BoolArray, risks: FloatArray, weights: Weights
    ) -> Concordance:
        """Two events at one time are not comparable, and a row that is censored at that time outlasts both."""
        times, codes = encode_durations(durations)
        event_time_counts = np.cumsum(np.bincount(codes[has_event], minlength=len(times)) > 0)
        time_ranks = take(event_time_counts, codes) - has_event
        order = sort_indices(-1.0 * time_ranks)
        order = take(order, sort_indices(take(risks, order)))
        return cls(take(risks, order), take(time_ranks, order), take(has_event, order), weights[order])

    @cached_property
    def _event_weights(self) -> FloatArray:
        return self.weights.to_array(len(self.risks)) * self.has_event

    @cached_property
    def _later_sums(self) -> tuple[FloatArray, FloatArray]:
        """For each row, the concordant and the total weight of the rows that outlast it."""
        return _sum_over_higher_ranks(self.risks, self.time_ranks, self.weights.to_array(len(self.risks)))

    @cached_property
    def _pair_weight(self) -> float:
        return compute_dot_product(self._event_weights, self._later_sums[1])

    def compute_index(self) -> float:
        """Return the fraction of the comparable pairs in which the earlier event has the higher risk."""
        concordant_weight = compute_dot_product(self._event_weights, self._later_sums[0])
        return divide_or_raise(concordant_weight, self._pair_weight, _NO_PAIRS)

    def compute_interval(self) -> Interval | None:
        """Return the logit interval with the infinitesimal jackknife variance, or None at an index of 0 or 1."""
        index = self.compute_index()
        if not 1e-12 < index < 1 - 1e-12:
            return None
        # Reversing both orders gives each row's sums over the events that it outlasts.
        reversed_ranks = self.time_ranks.max() - self.time_ranks[::-1]
        concordant, total = _sum_over_higher_ranks(-self.risks[::-1], reversed_ranks, self._event_weights[::-1])
        influences = (concordant - index * total)[::-1]
        influences += self.has_event * (self._later_sums[0] - index * self._later_sums[1])
        estimate = estimate_by_linearization(index, [RowTerms.from_values(influences, self.weights)], self._pair_weight)
        return compute_logit_interval(index, estimate.variance) if estimate.has_variance else None


CONCORDANCE = MetricFamily[Concordance](
    LazyString("Time to event"),
    (
        Metric(
            "c_index",
            LazyString("Harrell's C"),
            LazyString("How often the row whose event comes first has the riskier score, over the whole follow-up."),
            LazyString("concordant pairs ÷ pairs in which one row's event comes first; tied scores count half"),
            Concordance.compute_index,
            Concordance.compute_interval,
            is_prominent=True,
        ),
    ),
)
