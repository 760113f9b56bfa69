"""A model's rows sorted by score and accumulated by count or by amount, so that any total is a lookup."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from core.analysis.censoring import resolve_horizon_outcomes
from core.analysis.subset import Subset
from core.base.arrays import Array, FloatArray, RowSelection, Weights, take
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, make_proportion
from core.stats.sweep import SortedScores, ThresholdSweep


@dataclass(frozen=True)
class ClassTotals:
    """Weight sums by outcome, as floats or arrays. `unlabeled` rows have a score but no outcome."""

    positives: Any
    negatives: Any
    unlabeled: Any
    # The part of the labeled weight that stands for censored rows, which `unlabeled` also counts.
    imputed: Any = field(default=0.0, kw_only=True)

    def __add__(self, other: ClassTotals) -> ClassTotals:
        return ClassTotals(
            self.positives + other.positives,
            self.negatives + other.negatives,
            self.unlabeled + other.unlabeled,
            imputed=self.imputed + other.imputed,
        )

    def __sub__(self, other: ClassTotals) -> ClassTotals:
        return ClassTotals(
            self.positives - other.positives,
            self.negatives - other.negatives,
            self.unlabeled - other.unlabeled,
            imputed=self.imputed - other.imputed,
        )

    @property
    def labeled(self) -> Any:
        return self.positives + self.negatives

    @property
    def total(self) -> Any:
        return self.labeled - self.imputed + self.unlabeled

    @property
    def event_rate(self) -> MetricValue:
        return make_proportion(float(self.positives), float(self.labeled))


@dataclass(frozen=True)
class CumulativeTotals:
    """Sorted scores of the labeled rows, by class, and of the unlabeled rows."""

    sweep: ThresholdSweep
    unlabeled: SortedScores
    unadjusted_sweep: ThresholdSweep | None = None  # Set if the weights of `sweep` are adjusted for censoring.

    @property
    def partitions(self) -> tuple[SortedScores, ...]:
        return (*(self.unadjusted_sweep or self.sweep).partitions, self.unlabeled)

    @property
    def grand_totals(self) -> ClassTotals:
        return self._build_totals(lambda partition: partition.weight_sum)

    def get_totals_up_to(self, key: Any) -> ClassTotals:
        """Return the totals of the rows whose sort key is at most `key`, which may be an array."""
        return self._build_totals(lambda partition: partition.get_weight_up_to(key))

    def _build_totals(self, get_weight: Callable[[SortedScores], Any]) -> ClassTotals:
        totals = ClassTotals(*map(get_weight, (*self.sweep.partitions, self.unlabeled)))
        if self.unadjusted_sweep is None:
            return totals
        return replace(totals, imputed=totals.labeled - sum(map(get_weight, self.unadjusted_sweep.partitions)))

    def get_totals_between(self, thresholds: Iterable[float]) -> list[ClassTotals]:
        """Return the totals of each interval delimited by the score `thresholds`, most positive first."""
        keys = (-np.inf, *sorted(map(self.sweep.orient, thresholds)), np.inf)
        return [upper - lower for lower, upper in pairwise(map(self.get_totals_up_to, keys))]


@cache_on_instance
def _get_known_outcomes(subset: Subset) -> tuple[Array, FloatArray] | None:
    """Return the ascending rows whose outcome at the horizon is known, scored or not, and their censoring weights."""
    row_indices = np.sort(subset.outcome_rows)
    outcomes = resolve_horizon_outcomes(subset.dataset, row_indices)
    return (row_indices[outcomes.is_known], outcomes.censoring_weights) if outcomes else None


def get_censoring_weights(subset: Subset, selection: RowSelection) -> FloatArray | None:
    """Return the censoring weight in `subset` of each selected row (0: unknown outcome), or None if unneeded."""
    if subset.dataset.follow_up is None or (known_outcomes := _get_known_outcomes(subset)) is None:
        return None
    known_rows, weights = known_outcomes
    row_indices = np.arange(subset.dataset.rows_read)[selection] if isinstance(selection, slice) else selection
    positions = known_rows.searchsorted(row_indices)
    is_known = np.pad(known_rows, (0, 1), constant_values=-1)[positions] == row_indices
    return np.asarray(np.where(is_known, np.append(weights, 0.0)[positions], 0.0))


def get_count_totals(subset: Subset, model: str) -> CumulativeTotals:
    """Return the cumulative totals of `model`, weighted by cases."""
    unlabeled = subset.get_score_distribution(model).partitions[2:]
    unadjusted = subset.for_model(model).unadjusted
    return CumulativeTotals(
        subset.get_sweep(model),
        unlabeled[0] if unlabeled else SortedScores(np.empty(0)),
        unadjusted.get_sweep(model) if unadjusted else None,
    )


def compute_amount_weights(subset: Subset, selection: RowSelection) -> Weights:
    """Return weights equal to each selected row's amount × its row weight. A missing amount counts as 0."""
    assert subset.dataset.amounts is not None
    amounts = np.nan_to_num(take(subset.dataset.amounts, selection))
    weights = subset.weights if selection is subset.labeled_rows else subset.dataset.weights[selection]
    row_weights = weights.row_weights
    return Weights(amounts if row_weights is None else amounts * row_weights)


def get_amount_totals(subset: Subset, model: str) -> CumulativeTotals | None:
    """Return the cumulative totals of `model`, weighted by amount; None if there is no amount column."""
    if subset.dataset.amounts is None:
        return None
    subset, scores = subset.for_model(model), subset.dataset.get_model(model)

    def compute() -> CumulativeTotals:
        sweep = ThresholdSweep.from_scores(
            subset.truth,
            scores.values,
            compute_amount_weights(subset, subset.labeled_rows),
            scores.low_is_positive,
            subset.labeled_rows,
        )
        scored_indices = subset.unlabeled_rows[~np.isnan(scores.values[subset.unlabeled_rows])]
        totals = CumulativeTotals(
            sweep,
            SortedScores.from_unsorted(
                sweep.orient(scores.values[scored_indices]), compute_amount_weights(subset, scored_indices)
            ),
        )
        if subset.unadjusted and (unadjusted_totals := get_amount_totals(subset.unadjusted, model)):
            totals = replace(totals, unadjusted_sweep=unadjusted_totals.sweep)
        # Compute the prefix sums here, instead of later on the GUI thread.
        _ = totals.grand_totals
        return totals

    return subset.get_or_compute(("amounts", model), compute)


def get_exposure_totals(subset: Subset, model: str) -> CumulativeTotals:
    """Return the totals that a margin and a loss rate apply to: amounts if there are any, else case counts."""
    return get_amount_totals(subset, model) or get_count_totals(subset, model)
