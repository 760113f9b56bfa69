"""Assign each row to the step of a strategy that decides it: a rule, a matrix cell, or a cutoff."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from core.analysis.thresholds.reject_rules import find_matching_rows
from core.base.arrays import Array, take
from core.base.cache import LruCache
from core.base.concurrency import cache_on_instance, map_blocks
from core.base.i18n import LazyString, _
from core.base.messages import InputError
from core.data.dataset import Dataset, Model
from core.data.filters import format_filter
from core.settings.evaluation_config import DecisionMatrix, RejectRule, SegmentCutoff, Strategy, ZoneKey
from core.stats.binning import Binning
from core.stats.sweep import orient

# Results are kept for the strategy in view and for one other, such as the frozen one.
CACHED_STRATEGY_COUNT = 2
NO_STEP = -1  # The step index of a row that has no score and that no rule hits.
# The sort keys up to which rows are rejected, and up to which they are not approved.
_KEYS_BY_ZONE = {"reject": (np.inf, np.inf), "review": (-np.inf, np.inf), "approve": (-np.inf, -np.inf)}


@dataclass(frozen=True)
class Step:
    """One step of a strategy. With no field set it is the general cutoff; with only `zone`, cells of the matrix."""

    zone: ZoneKey | None = None
    rule: RejectRule | None = None
    segment: SegmentCutoff | None = None

    def get_zone_keys(self, reject_key: Any, review_key: Any, low_is_positive: bool) -> tuple[Any, Any]:
        """Return the sort keys up to which this step's rows are rejected, and up to which they are not approved.

        The arguments are the keys of the general thresholds, and may be arrays. `review_key` is None without one.
        """
        if self.zone:
            return _KEYS_BY_ZONE[self.zone]
        if self.segment:
            reject_key = orient(self.segment.threshold, low_is_positive)
        if review_key is None:
            return reject_key, reject_key
        return reject_key, np.maximum(reject_key, review_key)


def format_rule(rule: RejectRule) -> str:
    """Return the flag's column name and the conditions of `rule`, such as "age < 21"."""
    return _("; ").join(filter(None, (rule.flag, format_filter(rule.conditions))))


def list_steps(strategy: Strategy) -> list[Step]:
    """Return the steps of `strategy` in order of precedence, ending with the general cutoff."""
    steps = [Step("reject", rule) for rule in strategy.rules]
    if strategy.matrix:
        steps += map(Step, get_args(ZoneKey))
    return [*steps, *(Step(segment=cutoff) for cutoff in strategy.segment_cutoffs), Step()]


def get_second_model(dataset: Dataset, matrix: DecisionMatrix) -> Model:
    """Return the model of the columns of `matrix`. Raise `InputError` if `dataset` lacks it."""
    for model in dataset.models:
        if model.column == matrix.second_score:
            return model
    raise InputError(
        LazyString("The decision matrix needs the score “{column}”.", column=matrix.second_score), "scores"
    )


def build_matrix_binning(model: Model, edges: tuple[float, ...]) -> Binning:
    return Binning(Binning.from_edges(edges, model.low_is_positive).edges, model.low_is_positive, grades=model.grades)


def assign_matrix_cells(dataset: Dataset, model: str, matrix: DecisionMatrix) -> Array:
    """Return each row's cell index, in row-major order; -1 for a row that lacks either score."""
    first, second = dataset.get_model(model), get_second_model(dataset, matrix)
    row_edges = np.array(build_matrix_binning(first, matrix.row_edges).edges)
    column_edges = np.array(build_matrix_binning(second, matrix.column_edges).edges)
    cell_indices = np.empty(dataset.rows_read, np.int16)

    def fill_block(block: slice) -> None:
        first_keys = orient(first.values[block], first.low_is_positive)
        second_keys = orient(second.values[block], second.low_is_positive)
        indices = row_edges.searchsorted(first_keys) * (len(column_edges) + 1) + column_edges.searchsorted(second_keys)
        cell_indices[block] = np.where(np.isnan(first_keys) | np.isnan(second_keys), -1, indices)

    map_blocks(fill_block, dataset.rows_read)
    return cell_indices


def _assign_matrix_steps(dataset: Dataset, model: str, matrix: DecisionMatrix, steps: list[Step]) -> Array:
    """Return the index in `steps` of each row's matrix zone; `NO_STEP` if its cell has none."""
    row_count, column_count = len(set(matrix.row_edges)) + 1, len(set(matrix.column_edges)) + 1
    step_by_cell = np.full(row_count * column_count + 1, NO_STEP, np.int16)  # The last entry is for cell -1.
    for cell in matrix.cells:
        if cell.row < row_count and cell.column < column_count:
            step_by_cell[cell.row * column_count + cell.column] = steps.index(Step(cell.zone))
    return take(step_by_cell, assign_matrix_cells(dataset, model, matrix))


def _compute_step_indices(dataset: Dataset, model: str, strategy: Strategy) -> Array:
    # Steps are written in reverse order of precedence, so that the first to match a row overwrites the others.
    steps = list_steps(strategy)
    step_indices = np.full(dataset.rows_read, len(steps) - 1, np.int16)
    for index, step in reversed(list(enumerate(steps))):
        if step.segment:
            step_indices[find_matching_rows(dataset, None, step.segment.conditions)] = index
    if strategy.matrix:
        matrix_steps = _assign_matrix_steps(dataset, model, strategy.matrix, steps)
        np.copyto(step_indices, matrix_steps, where=matrix_steps != NO_STEP)
    step_indices[np.isnan(dataset.get_model(model).values)] = NO_STEP
    for index, rule in reversed(list(enumerate(strategy.rules))):
        step_indices[find_matching_rows(dataset, rule.flag, rule.conditions)] = index
    return step_indices


@cache_on_instance
def _get_step_cache(_dataset: Dataset, _model: str) -> LruCache[Strategy, Array]:
    return LruCache(CACHED_STRATEGY_COUNT, lambda _indices: 1)


def get_step_indices(dataset: Dataset, model: str, strategy: Strategy) -> Array:
    """Return each row's index in `list_steps(strategy)`, or `NO_STEP`. It is independent of the general cutoff."""
    return _get_step_cache(dataset, model).get_or_compute(
        strategy, lambda: _compute_step_indices(dataset, model, strategy)
    )
