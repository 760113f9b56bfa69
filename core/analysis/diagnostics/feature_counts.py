"""The weight sum of each outcome in each bin of each variable."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from core.analysis.stored_rates import to_stored_rates
from core.analysis.subset import Subset, compute_event_mask
from core.analysis.thresholds.cumulative_totals import ClassTotals
from core.base.arrays import FloatArray, take
from core.base.concurrency import map_blocks, map_items
from core.data.variables.encoder import BinnedVariable
from core.stats import woe
from core.stats.crosstab import cross_tabulate


@dataclass(frozen=True)
class BinCounts(ClassTotals):
    """A variable's class totals, as arrays over its bins."""

    case_weight: float

    @cached_property
    def iv(self) -> float | None:
        return woe.compute_information_value(self.positives, self.negatives, self.case_weight)

    @property
    def woe(self) -> list[float | None]:
        if self.iv is None:
            return [None] * len(self.positives)
        values = woe.compute_woe(self.positives, self.negatives, self.case_weight).tolist()
        return [value if weight_sum else None for value, weight_sum in zip(values, self.labeled, strict=True)]

    @property
    def event_rates(self) -> tuple[float | None, ...]:
        with np.errstate(invalid="ignore"):
            return to_stored_rates(self.positives / self.labeled)


def _compute_bin_counts(subset: Subset, variables: tuple[BinnedVariable, ...]) -> dict[str, BinCounts]:
    dataset, row_weights = subset.dataset, subset.dataset.weights[subset.row_selection].row_weights
    # 0 for an unlabeled or unscored row, 1 for a negative, 2 for a positive.
    states = 1 + compute_event_mask(dataset, take(dataset.truth, subset.row_selection)).astype(np.uint8)
    adjusted_weights = None
    if subset.unadjusted:
        weights_by_row = np.zeros(dataset.rows_read)
        weights_by_row[subset.labeled_rows] = subset.weights.row_weights
        adjusted_weights = take(weights_by_row, subset.row_selection)
        states *= adjusted_weights > 0
    elif dataset.labeled is not None:
        states *= take(dataset.labeled, subset.row_selection)

    def count_variable(variable: BinnedVariable) -> BinCounts:
        codes, bin_count = take(variable.codes, subset.row_selection), variable.bins.bin_count

        def count_block(weights: FloatArray | None, block: slice) -> FloatArray:
            return cross_tabulate(
                (states[block], codes[block]), (3, bin_count), None if weights is None else weights[block]
            )

        def count_states(weights: FloatArray | None) -> FloatArray:
            return np.asarray(np.sum(map_blocks(partial(count_block, weights), subset.row_count), axis=0))

        unlabeled, negatives, positives = count_states(row_weights)
        if adjusted_weights is None:
            return BinCounts(positives, negatives, unlabeled, dataset.unit_case_weight)
        labeled = negatives + positives
        negatives, positives = count_states(adjusted_weights)[1:]
        imputed = negatives + positives - labeled
        return BinCounts(positives, negatives, unlabeled, dataset.unit_case_weight, imputed=imputed)

    all_counts = map_items(count_variable, variables, subset.row_count * len(variables) // 10)
    return {variable.name: counts for variable, counts in zip(variables, all_counts, strict=True)}


def get_bin_counts(subset: Subset, variables: tuple[BinnedVariable, ...]) -> dict[str, BinCounts]:
    """Return the bin counts of `variables` on `subset`, by variable name. The result is cached on `subset`."""
    return subset.get_or_compute(
        ("bin counts", *(variable.bins for variable in variables)), lambda: _compute_bin_counts(subset, variables)
    )
