"""The sorted scores of each step of a strategy, so that its totals at any general cutoff are lookups."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from core.analysis.subset import Subset
from core.analysis.thresholds.cumulative_totals import (
    ClassTotals,
    CumulativeTotals,
    compute_amount_weights,
    get_amount_totals,
    get_censoring_weights,
    get_count_totals,
)
from core.analysis.thresholds.reject_rules import UNLABELED, compute_class_codes, get_outcome_codes
from core.analysis.thresholds.routing import CACHED_STRATEGY_COUNT, Step, get_step_indices, list_steps
from core.base.arrays import Array, FloatArray, Weights, group_indices_by_code, take
from core.base.cache import LruCache
from core.base.concurrency import cache_on_instance
from core.base.sorting import sort_indices
from core.settings.evaluation_config import Strategy
from core.stats.sweep import ConfusionCounts, SortedScores, ThresholdSweep, orient


@dataclass(frozen=True, kw_only=True)
class StrategyTotals(CumulativeTotals):
    """Cumulative totals in which a key stands for the general cutoff, and the other steps keep their decisions.

    `sweep` and `unlabeled` hold all scored rows, whatever their step.
    """

    strata: tuple[tuple[Step, CumulativeTotals], ...]  # All rules share one. The general cutoff's is last.
    has_review: bool = False  # If True, a key stands for the review threshold, which also applies in segments.

    @property
    def general(self) -> CumulativeTotals:
        """The totals of the rows that the general cutoff decides."""
        return self.strata[-1][1]

    @property
    def grand_totals(self) -> ClassTotals:
        return reduce(add, (totals.grand_totals for _step, totals in self.strata))

    def get_totals_up_to(self, key: Any) -> ClassTotals:
        """Return the totals of the rows that are not approved at `key`, which may be an array."""
        keys = key, key if self.has_review else None, self.sweep.low_is_positive
        return reduce(add, (totals.get_totals_up_to(step.get_zone_keys(*keys)[1]) for step, totals in self.strata))

    def _get_zone_keys(self, step: Step, thresholds: tuple[float, ...]) -> tuple[float, float]:
        review_key = self.sweep.orient(thresholds[1]) if len(thresholds) > 1 else None
        return step.get_zone_keys(self.sweep.orient(thresholds[0]), review_key, self.sweep.low_is_positive)

    def sum_zones_by_step(self, thresholds: tuple[float, ...]) -> list[tuple[ClassTotals, ClassTotals, ClassTotals]]:
        """Return the rejected, reviewed and approved totals of each stratum, at the general `thresholds`."""
        zone_totals = []
        for step, totals in self.strata:
            rejected, unapproved = map(totals.get_totals_up_to, self._get_zone_keys(step, thresholds))
            zone_totals.append((rejected, unapproved - rejected, totals.grand_totals - unapproved))
        return zone_totals

    def sum_zones(self, thresholds: tuple[float, ...]) -> list[ClassTotals]:
        """Return the rejected, reviewed and approved totals at the general `thresholds`."""
        return [reduce(add, totals) for totals in zip(*self.sum_zones_by_step(thresholds), strict=True)]

    def count_approvals(self, thresholds: tuple[float, ...], include_unlabeled: bool) -> ConfusionCounts:
        """Return counts in which the rows that are not approved are flagged. Unlabeled rows count as negatives."""
        sums = np.zeros((2, 2, 3))  # By power of the weight, then flagged or approved, then class.
        for step, totals in self.strata:
            key = self._get_zone_keys(step, thresholds)[1]
            partitions = totals.partitions if include_unlabeled else totals.sweep.partitions
            for class_code, partition in enumerate(partitions):
                stop, end = int(partition.count_rows_up_to(key)), len(partition.keys)
                for power, get_sum in enumerate((partition.get_prefix_weight, partition.get_prefix_squared_weight)):
                    sums[power, :, class_code] += get_sum(stop), get_sum(end) - get_sum(stop)
        if include_unlabeled:
            sums[:, :, 1] += sums[:, :, 2]
        counts, squares = (ConfusionCounts(tp, fp, fn, tn) for tp, fp, fn, tn in sums[:, :, :2].reshape(2, 4).tolist())
        return replace(counts, squared_weights=squares)


@dataclass(frozen=True)
class _SortedRows:
    """The rows of one class in order of score, with unscored rows last under an infinite key."""

    row_indices: Array
    scores: SortedScores
    amounts: Weights | None
    censoring_weights: FloatArray | None


@cache_on_instance
def _sort_rows(subset: Subset, model_name: str) -> list[_SortedRows]:
    """Sort the rows of each class once, so that a change of strategy only has to partition them."""
    dataset, model = subset.dataset, subset.dataset.get_model(model_name)
    keys = orient(take(model.values, subset.row_selection), model.low_is_positive)
    is_unscored, labeled_mask = np.isnan(keys), subset.labeled_mask
    codes = compute_class_codes(
        take(dataset.truth, subset.row_selection),
        None if labeled_mask is None else take(labeled_mask, subset.row_selection),
    )
    if is_unscored.any():
        np.copyto(codes, take(get_outcome_codes(dataset), subset.row_selection), where=is_unscored)
        keys = np.where(is_unscored, np.inf, keys)
    censoring_weights = get_censoring_weights(subset, subset.row_selection)
    if censoring_weights is not None:
        codes[censoring_weights == 0] = UNLABELED
    sorted_rows = []
    for positions in group_indices_by_code(codes, 3):
        positions = take(positions, sort_indices(take(keys, positions)))
        row_indices = subset.to_dataset_indices(positions)
        weights = replace(dataset.weights, cluster=None)[row_indices]
        amounts = None if dataset.amounts is None else compute_amount_weights(subset, row_indices)
        class_weights = None if censoring_weights is None else take(censoring_weights, positions)
        sorted_rows.append(
            _SortedRows(row_indices, SortedScores(take(keys, positions), weights), amounts, class_weights)
        )
    return sorted_rows


def _adjust_for_censoring(partition: SortedScores, censoring_weights: FloatArray) -> SortedScores:
    weight = censoring_weights if partition.weights.weight is None else censoring_weights * partition.weights.weight
    return SortedScores(partition.keys, replace(partition.weights, weight=weight))


def _build_cumulative_totals(
    partitions: list[SortedScores], censoring_weights: list[FloatArray], low_is_positive: bool
) -> CumulativeTotals:
    """Return the totals of the three `partitions`. `censoring_weights` has an array for each, or is empty."""
    positive, negative, unlabeled = partitions
    totals = CumulativeTotals(ThresholdSweep(positive, negative, low_is_positive), unlabeled)
    if censoring_weights:
        positive, negative = map(_adjust_for_censoring, (positive, negative), censoring_weights, strict=False)
        totals = CumulativeTotals(ThresholdSweep(positive, negative, low_is_positive), unlabeled, totals.sweep)
    # Compute the prefix sums here, instead of later on the GUI thread.
    _ = [(partition.weight_sum, partition.squared_weight_sum) for partition in (*partitions, positive, negative)]
    return totals


type _Strata = tuple[tuple[Step, CumulativeTotals], ...]


def _build_strata(subset: Subset, model: str, strategy: Strategy) -> tuple[_Strata, _Strata]:
    """Return the strata by count and by amount. The second is empty if there are no amounts."""
    steps = [Step("reject"), *list_steps(strategy)[len(strategy.rules) :]]
    # The last entry is for `NO_STEP`.
    stratum_by_step = np.array([*[0] * len(strategy.rules), *range(1, len(steps)), -1], np.int16)
    if len(steps) < np.iinfo(np.int8).max:
        stratum_by_step = stratum_by_step.astype(np.int8)
    stratum_indices = take(stratum_by_step, get_step_indices(subset.dataset, model, strategy))
    counts, amounts = ([list[SortedScores]() for _step in steps] for _measure in range(2))
    censoring_weights = [list[FloatArray]() for _step in steps]
    for rows in _sort_rows(subset, model):
        for index, positions in enumerate(group_indices_by_code(take(stratum_indices, rows.row_indices), len(steps))):
            keys = take(rows.scores.keys, positions)
            counts[index].append(SortedScores(keys, rows.scores.weights[positions]))
            if rows.censoring_weights is not None:
                censoring_weights[index].append(take(rows.censoring_weights, positions))
            if rows.amounts:
                amounts[index].append(SortedScores(keys, rows.amounts[positions]))
    low_is_positive = subset.dataset.get_model(model).low_is_positive

    def pair_with_steps(partitions_by_step: list[list[SortedScores]]) -> _Strata:
        return tuple(
            (step, _build_cumulative_totals(partitions, weights, low_is_positive))
            for step, partitions, weights in zip(steps, partitions_by_step, censoring_weights, strict=True)
            if partitions
        )

    return pair_with_steps(counts), pair_with_steps(amounts)


@cache_on_instance
def _get_strata_cache(_subset: Subset, _model: str) -> LruCache[Strategy, tuple[_Strata, _Strata]]:
    return LruCache(CACHED_STRATEGY_COUNT, lambda _strata: 1)


def get_strategy_totals(subset: Subset, model: str, strategy: Strategy, by_amount: bool = False) -> StrategyTotals:
    """Return the totals of `model` on `subset` under `strategy`.

    With `by_amount` they are weighted by amount if there is an amount column. Otherwise they count cases.
    """
    subset = subset.for_model(model)
    amount_totals = get_amount_totals(subset, model) if by_amount else None
    overall = amount_totals or get_count_totals(subset, model)
    strata: _Strata = ((Step(), overall),)
    if strategy:
        cache = _get_strata_cache(subset, model)
        strata = cache.get_or_compute(strategy, lambda: _build_strata(subset, model, strategy))[bool(amount_totals)]
    return StrategyTotals(overall.sweep, overall.unlabeled, overall.unadjusted_sweep, strata=strata)
