"""Percentile intervals from a seeded Poisson bootstrap, for metrics with no closed-form variance."""

from __future__ import annotations  # Evaluating np.random in an annotation would import it.

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, FloatArray, Weights
from core.base.concurrency import Progress, map_in_parallel
from core.base.i18n import LazyString
from core.stats import influence
from core.stats.differences import Difference, ScoredRows
from core.stats.intervals import Estimate, Interval, compute_normal_p
from core.stats.metrics import ranking
from core.stats.metrics.definition import UndefinedMetricError
from core.stats.sweep import RocSteps, SortedScores, ThresholdSweep

DEFAULT_RESAMPLE_COUNT = 1000
SEED = 0
_DRAWS_PER_BATCH = 500_000
_OVERHEAD_DRAWS = 2_000  # The fixed cost of one resample, in draws.

type Statistic = Callable[[FloatArray], float]  # Computes a metric from a resample's row weights.


class _RunResampler:
    """Resample one class in runs of sorted rows, delimited by `bounds`.

    Rows between the same two steps are exchangeable, so each run needs one draw and nothing is re-sorted. With sampling
    weights, each distinct weight in a run needs one draw.
    """

    def __init__(self, partition: SortedScores, bounds: Array) -> None:
        self._run_count = len(bounds) - 1
        self._nonempty_runs = np.flatnonzero(np.diff(bounds))
        self._starts = bounds[self._nonempty_runs]
        self._weight = partition.weights.weight
        if self._weight is None:
            self.case_counts: FloatArray = np.diff(partition.get_prefix_weight(bounds))[self._nonempty_runs]
        else:
            count = np.ones(len(partition.keys)) if partition.weights.count is None else partition.weights.count
            # Pool and sort by weight, so that the result is independent of row order and of aggregation to counts.
            run_indices = np.repeat(np.arange(self._run_count), np.diff(bounds))
            order = np.lexsort((self._weight, run_indices))
            weight = self._weight[order]
            pool_starts = np.flatnonzero(np.append(True, (np.diff(weight) != 0) | (np.diff(run_indices) != 0)))
            self._weight, self.case_counts = weight[pool_starts], np.add.reduceat(count[order], pool_starts)
            self._starts = pool_starts.searchsorted(self._starts)

    def resample(self, rng: np.random.Generator) -> FloatArray:
        """Return the weight sum of each run in one resample."""
        draws = rng.poisson(self.case_counts)
        weight_sums = np.zeros(self._run_count)
        weight_sums[self._nonempty_runs] = (
            draws if self._weight is None else np.add.reduceat(draws * self._weight, self._starts)
        )
        return weight_sums


@dataclass(frozen=True)
class _RowResampler:
    """Resample individual rows, or whole clusters if `weights` has them."""

    row_count: int
    weights: Weights

    def resample(self, rng: np.random.Generator) -> FloatArray:
        """Return the weight of each row in one resample."""
        weights = self.weights
        if weights.cluster is None:
            draws = rng.poisson(1.0 if weights.count is None else weights.count, self.row_count)
            return draws * (1.0 if weights.weight is None else weights.weight)
        draws = rng.poisson(1.0, int(weights.cluster.max()) + 1)[weights.cluster]
        return np.asarray(draws * weights.to_array(self.row_count))


def _run_resamples(
    statistic: Callable[[np.random.Generator], float], draw_count: int, resample_count: int, progress: Progress
) -> FloatArray:
    """Evaluate `statistic` on `resample_count` resamples of `draw_count` draws, and return the finite values."""
    batch_size = max(1, _DRAWS_PER_BATCH // (draw_count + _OVERHEAD_DRAWS))

    def run_batch(start: int) -> list[float]:
        rng, values = np.random.default_rng([SEED, start]), []
        for _index in range(min(batch_size, resample_count - start)):
            try:
                values.append(statistic(rng))
            except UndefinedMetricError:
                values.append(np.nan)
        return values

    values: list[float] = []
    for batch_values in map_in_parallel(run_batch, range(0, resample_count, batch_size)):
        values += batch_values
        progress.report(LazyString("Resampling"), len(values) / resample_count)
    return np.compress(np.isfinite(values), values)


def _compute_percentile_interval(value: float, resampled: FloatArray) -> Interval | None:
    """Return the 95% percentile interval, widened to contain `value`; None if `resampled` has no spread."""
    if len(resampled) < 2:
        return None
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    if high - low <= 1e-12:
        return None
    return min(low, value), max(high, value)


def _build_sorted_statistic(
    sweep: ThresholdSweep, row_indices: list[Array], compute: Callable[[ThresholdSweep], float]
) -> Statistic:
    """Return a statistic that reweights `sweep`. `row_indices` maps each class's sorted keys to their rows."""

    def reweight(partition: SortedScores, row_weights: FloatArray) -> SortedScores:
        drawn_indices = np.flatnonzero(row_weights)
        return SortedScores(partition.keys[drawn_indices], Weights(count=row_weights[drawn_indices]))

    def evaluate(row_weights: FloatArray) -> float:
        positive, negative = (
            reweight(partition, row_weights[indices])
            for partition, indices in zip(sweep.partitions, row_indices, strict=True)
        )
        return compute(ThresholdSweep(positive, negative, sweep.low_is_positive))

    return evaluate


def build_ranking_statistic(scored_rows: ScoredRows, compute: Callable[[ThresholdSweep], float]) -> Statistic:
    """Return a statistic that evaluates the ranking metric `compute` on a resample without re-sorting."""
    return _build_sorted_statistic(scored_rows.sweep, scored_rows.get_sorted_row_indices(), compute)


def _resample_break_even_by_cluster(sweep: ThresholdSweep, resample_count: int, progress: Progress) -> FloatArray:
    resampler = _RowResampler(sweep.row_count, sweep.positive.weights.concatenate(sweep.negative.weights))
    statistic = _build_sorted_statistic(
        sweep, np.split(np.arange(sweep.row_count), [len(sweep.positive.keys)]), ranking.break_even
    )
    return _run_resamples(lambda rng: statistic(resampler.resample(rng)), sweep.row_count, resample_count, progress)


def _resample_break_even_by_run(sweep: ThresholdSweep, resample_count: int, progress: Progress) -> FloatArray:
    positive = _RunResampler(sweep.positive, sweep.step_bounds.positive_bounds)
    negative = _RunResampler(sweep.negative, influence.get_negative_bounds(sweep, slice(0, sweep.step_count)))

    def evaluate_resample(rng: np.random.Generator) -> float:
        tp_gain, fp = positive.resample(rng), negative.resample(rng).cumsum()
        nonempty_steps = np.flatnonzero(tp_gain)
        tp = tp_gain[nonempty_steps].cumsum()
        positives = float(tp[-1]) if len(nonempty_steps) else 0.0
        return ranking.break_even(
            RocSteps(
                tp_gain[nonempty_steps],
                tp,
                fp[2 * nonempty_steps],
                fp[2 * nonempty_steps + 1],
                positives,
                float(fp[-1]),
            )
        )

    return _run_resamples(
        evaluate_resample, len(positive.case_counts) + len(negative.case_counts), resample_count, progress
    )


def compute_bootstrap_intervals(sweep: ThresholdSweep, resample_count: int, progress: Progress) -> dict[str, Interval]:
    """Return bootstrap intervals by metric key. Only the break-even point, which has no formula, gets one."""
    if not ranking.has_variance(sweep):
        return {}
    resample = _resample_break_even_by_cluster if sweep.is_clustered else _resample_break_even_by_run
    interval = _compute_percentile_interval(ranking.break_even(sweep), resample(sweep, resample_count, progress))
    return {"break_even": interval} if interval else {}


def run_paired_bootstrap(
    statistic_a: Statistic,
    statistic_b: Statistic,
    row_count: int,
    weights: Weights,
    resample_count: int,
    progress: Progress,
) -> Difference:
    """Test `statistic_a` - `statistic_b` by evaluating both on the same resamples.

    The p-value comes from the standard deviation of the resampled differences, as in pROC.
    """
    original_weights = weights.to_array(row_count)
    try:
        value = statistic_a(original_weights) - statistic_b(original_weights)
    except UndefinedMetricError as error:
        return Difference(reason=error.reason)
    resampler = _RowResampler(row_count, weights)

    def evaluate_resample(rng: np.random.Generator) -> float:
        row_weights = resampler.resample(rng)
        return statistic_a(row_weights) - statistic_b(row_weights)

    resampled = _run_resamples(evaluate_resample, row_count, resample_count, progress)
    if (interval := _compute_percentile_interval(value, resampled)) is None:
        return Difference.from_estimate(Estimate(round(value, 12), 0.0))
    z = value / float(resampled.std(ddof=1))
    return Difference(value, *interval, z, compute_normal_p(z))
