"""The rows that each reject rule hits, and their totals. Each computation visits only those rows."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from core.analysis.subset import Subset
from core.analysis.thresholds.cumulative_totals import ClassTotals, compute_amount_weights, get_censoring_weights
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection, count_codes, find_true_indices, take
from core.base.concurrency import Progress, cache_on_instance, map_items
from core.base.formatting import MetricValue
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.dataset import Dataset
from core.data.filters import BLANK
from core.data.infer.rule_flags import parse_flag
from core.data.variables.column_index import ColumnIndex
from core.settings.evaluation_config import Condition, GroupingConfig, RejectRule, Strategy

# The class codes, in the order of the fields of `ClassTotals`.
POSITIVE, NEGATIVE, UNLABELED = range(3)


def _resolve_condition(column_index: ColumnIndex, condition: Condition) -> Condition:
    return replace(condition, column=column_index.resolve_column_name(condition.column, "rule"))


def read_strategy_columns(column_index: ColumnIndex, strategy: Strategy, progress: Progress) -> None:
    """Read the columns of `strategy` in one pass. Raise `InputError` if one is absent."""
    flags = tuple(column_index.resolve_column_name(flag, "rule") for flag in strategy.flags)
    conditions = tuple(_resolve_condition(column_index, condition) for condition in strategy.conditions)
    column_index.read_columns(GroupingConfig(where=conditions, segments=flags, unbinned=flags), progress)


def _compute_flag_mask(column_index: ColumnIndex, column: str) -> BoolArray:
    """Return the mask of the rows in which the flag `column` is set. Raise `InputError` if it holds other values."""
    column = column_index.resolve_column_name(column, "rule")
    split = column_index.get_split(column, GroupingConfig(unbinned=(column,)))
    is_hit = []
    for level in split.levels:
        if level.name != BLANK and parse_flag(level.name) is None:
            text = LazyString(
                "Column “{column}” is not a flag: it holds “{value}”. Give the rule a condition.",
                column=column,
                value=level.name,
            )
            raise InputError(text, "rule")
        is_hit.append(bool(parse_flag(level.name)))
    # The last entry is for code -1, a row in no level.
    return take(np.array([*is_hit, False]), split.codes)


@cache_on_instance
def find_matching_rows(dataset: Dataset, flag: str | None, conditions: tuple[Condition, ...]) -> Array:
    """Return the indices of the rows in which `flag`, if given, is set and all `conditions` hold."""
    column_index = dataset.column_index
    assert column_index is not None
    masks = [column_index.compute_mask(_resolve_condition(column_index, condition)) for condition in conditions]
    if flag:
        masks.append(_compute_flag_mask(column_index, flag))
    return find_true_indices(reduce(np.logical_and, masks))


def compute_class_codes(truth: BoolArray, labeled_mask: BoolArray | None) -> Array:
    """Return `POSITIVE`, `NEGATIVE` or `UNLABELED` for each row. A `labeled_mask` of None means all rows."""
    codes = np.logical_not(truth).view(np.int8)
    if labeled_mask is not None:
        codes[~labeled_mask] = UNLABELED
    return codes


@cache_on_instance
def get_outcome_codes(dataset: Dataset) -> Array:
    """Return each row's class code. A rule needs no score, so any row with an outcome is labeled."""
    return compute_class_codes(dataset.truth, dataset.labeled if dataset.has_outcome is None else dataset.has_outcome)


@dataclass(frozen=True)
class RowTotals:
    """The totals of a set of rows. `amounts` is None if there is no amount column."""

    counts: ClassTotals
    amounts: ClassTotals | None

    def __add__(self, other: RowTotals) -> RowTotals:
        return RowTotals(self.counts + other.counts, self.amounts and other.amounts and self.amounts + other.amounts)


def sum_cell_totals(
    subset: Subset, selection: RowSelection, weights: FloatArray | None, cells: Array | int = 0, cell_count: int = 1
) -> list[ClassTotals]:
    """Return the totals of the selected rows of `subset` in each cell. `weights` and `cells` are aligned with them."""
    codes = take(get_outcome_codes(subset.dataset), selection)
    censoring_weights = get_censoring_weights(subset, selection)
    if censoring_weights is not None:
        codes = np.where(censoring_weights > 0, codes, UNLABELED)
    codes = 3 * cells + codes

    def sum_by_code(values: FloatArray | None) -> FloatArray:
        sums = count_codes(codes, 3 * cell_count) if values is None else np.bincount(codes, values, 3 * cell_count)
        return sums.astype(float).reshape(cell_count, 3)

    sums = adjusted_sums = sum_by_code(weights)
    if censoring_weights is not None:
        adjusted_sums = sum_by_code(censoring_weights if weights is None else censoring_weights * weights)
    imputed_sums = (adjusted_sums - sums)[:, :UNLABELED].sum(axis=1)
    columns = np.column_stack((adjusted_sums[:, :UNLABELED], sums[:, UNLABELED], imputed_sums))
    return [ClassTotals(*totals, imputed=imputed) for *totals, imputed in columns.tolist()]


def _sum_rows(subset: Subset, selection: RowSelection) -> RowTotals:
    dataset = subset.dataset

    def sum_by_class(weights: FloatArray | None) -> ClassTotals:
        return sum_cell_totals(subset, selection, weights)[0]

    counts = sum_by_class(dataset.weights[selection].row_weights)
    if dataset.amounts is None:
        return RowTotals(counts, None)
    return RowTotals(counts, sum_by_class(compute_amount_weights(subset, selection).row_weights))


@cache_on_instance
def get_population_totals(subset: Subset) -> RowTotals:
    """Return the totals of all rows of `subset`, with or without a score."""
    return _sum_rows(subset, subset.row_selection)


def _find_hits(subset: Subset, rules: tuple[RejectRule, ...]) -> list[Array]:
    """Return, for each of `rules`, the dataset indices of the rows of `subset` that it hits."""
    hits = [find_matching_rows(subset.dataset, rule.flag, rule.conditions) for rule in rules]
    if isinstance(subset.row_selection, slice):
        return hits
    is_selected = np.zeros(subset.dataset.rows_read, bool)
    is_selected[subset.row_selection] = True
    return [indices[take(is_selected, indices)] for indices in hits]


def compute_lift(totals: ClassTotals, population: ClassTotals) -> MetricValue:
    """Return the event rate of `totals` ÷ that of `population`."""
    rate, population_rate = totals.event_rate.value, population.event_rate.value
    if rate is None or not population_rate:
        return MetricValue(None)
    return MetricValue(rate / population_rate)


@dataclass(frozen=True)
class RuleSummary:
    rule: RejectRule
    hits: RowTotals
    unique_hits: RowTotals  # Hit by no other rule.
    incremental_hits: RowTotals  # Hit by no earlier rule.


@cache_on_instance
def summarize_rules(subset: Subset, rules: tuple[RejectRule, ...]) -> list[RuleSummary]:
    """Return the totals of each of `rules` on `subset`, in order."""
    hits, incremental_hits = _find_hits(subset, rules), []
    is_hit, is_shared = np.zeros((2, subset.dataset.rows_read), bool)
    for indices in hits:
        was_hit = take(is_hit, indices)
        incremental_hits.append(indices[~was_hit])
        is_shared[indices[was_hit]] = True
        is_hit[incremental_hits[-1]] = True

    def summarize_rule(index: int) -> RuleSummary:
        incremental = incremental_hits[index]
        selections = hits[index], incremental[~take(is_shared, incremental)], incremental
        return RuleSummary(rules[index], *(_sum_rows(subset, selection) for selection in selections))

    return map_items(summarize_rule, range(len(rules)), subset.row_count)
