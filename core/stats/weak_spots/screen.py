"""Screening of all slices of one or two conditions, from one small table per pair of variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray
from core.base.concurrency import Progress, map_items
from core.base.i18n import LazyString
from core.stats.weak_spots.slice_test import STRATUM_COUNT, SliceTest

# This many variables, the most deviant first, are paired with each other. The first few are also paired with every
# other variable, which keeps the cost linear in the number of variables.
_MAX_PAIRED_VARIABLES, _MAX_FULLY_PAIRED_VARIABLES = 32, 4
_BLOCK_ROWS = 131_072


@dataclass(frozen=True)
class SearchAxis:
    """A variable to search: each row's bin code, and a condition × bin mask of the bins that satisfy each."""

    codes: Array
    conditions: BoolArray
    simple_condition_count: int  # The first conditions are simple; the rest are two-sided and are not paired.

    @property
    def bin_count(self) -> int:
        return int(self.conditions.shape[1])


@dataclass(frozen=True)
class SliceCandidate:
    statistic: float
    conditions: tuple[tuple[int, int], ...]  # (axis index, condition index) pairs.


def count_slices(axes: Sequence[SearchAxis]) -> int:
    """Return the number of all possible slices, screened or not, for the multiple-testing correction.

    The screen uses the outcomes, so it does not reduce the correction.
    """
    simple_counts = [axis.simple_condition_count for axis in axes]
    return (
        sum(len(axis.conditions) for axis in axes)
        + (sum(simple_counts) ** 2 - sum(count**2 for count in simple_counts)) // 2
    )


def _sum_cell_weights(test: SliceTest, offsets: Array, codes: Array, cell_count: int) -> FloatArray:
    """Return the weight sum of each cell, where a row's cell index is its offset plus its code."""
    row_weights, cells = test.weights.row_weights, np.zeros(cell_count)
    for start in range(0, len(codes), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        cells += np.bincount(
            offsets[block] + codes[block], None if row_weights is None else row_weights[block], cell_count
        )
    return cells


def compute_screen_sums(test: SliceTest, codes: Array, code_count: int) -> FloatArray:
    """Return the sums that `compute_screen_statistic` takes, with one column per code."""
    cells = _sum_cell_weights(test, test.strata.codes * np.uint16(code_count), codes, (STRATUM_COUNT + 1) * code_count)
    return np.asarray(test.strata.terms.T @ cells.reshape(STRATUM_COUNT + 1, code_count))


def _find_best_single_slices(test: SliceTest, axes: Sequence[SearchAxis], axis_index: int) -> list[SliceCandidate]:
    """Return the best simple condition on one axis, and its best condition overall if that differs."""
    axis = axes[axis_index]
    statistics = test.compute_screen_statistic(
        compute_screen_sums(test, axis.codes, axis.bin_count) @ axis.conditions.T
    )
    condition_indices = dict.fromkeys(
        (int(statistics[: axis.simple_condition_count].argmax()), int(statistics.argmax()))
    )
    return [
        SliceCandidate(float(statistics[condition_index]), ((axis_index, condition_index),))
        for condition_index in condition_indices
    ]


def _compute_max_deviation(test: SliceTest, axis: SearchAxis) -> float:
    """Return the largest statistic of the axis's simple slices, ignoring effect size.

    A slightly deviant slice may contain a strongly deviant one.
    """
    sums = compute_screen_sums(test, axis.codes, axis.bin_count) @ axis.conditions[: axis.simple_condition_count].T
    return float(test.compute_screen_statistic(sums, ignore_effect_size=True).max())


def _find_best_pair_slices(
    test: SliceTest, axes: Sequence[SearchAxis], anchor_index: int, partner_indices: Sequence[int]
) -> list[SliceCandidate]:
    """Return the best two-condition slice of the anchor axis with each partner axis."""
    anchor, width = axes[anchor_index], max(axes[index].bin_count for index in partner_indices)
    cell_count = (STRATUM_COUNT + 1) * anchor.bin_count * width
    index_dtype = np.uint16 if cell_count < 2**16 else np.uint32
    offsets = (test.strata.codes * index_dtype(anchor.bin_count) + anchor.codes) * index_dtype(width)
    anchor_conditions, candidates = anchor.conditions[: anchor.simple_condition_count] * 1.0, []
    for index in partner_indices:
        partner = axes[index]
        cells = _sum_cell_weights(test, offsets, partner.codes, cell_count).reshape(STRATUM_COUNT + 1, -1)
        by_bins = (test.strata.terms.T @ cells).reshape(-1, anchor.bin_count, width)[:, :, : partner.bin_count]
        by_conditions = anchor_conditions @ by_bins @ (partner.conditions[: partner.simple_condition_count].T * 1.0)
        statistics = test.compute_screen_statistic(by_conditions)
        anchor_condition, partner_condition = divmod(int(statistics.argmax()), partner.simple_condition_count)
        candidates.append(
            SliceCandidate(
                float(statistics[anchor_condition, partner_condition]),
                ((anchor_index, anchor_condition), (index, partner_condition)),
            )
        )
    return candidates


def screen_slices(test: SliceTest, axes: Sequence[SearchAxis], progress: Progress) -> list[SliceCandidate]:
    """Return the best slices of each variable and of each screened pair of variables."""
    row_count = len(test.strata.codes)  # This also caches the strata, which every thread would otherwise compute.
    order = list(range(len(axes)))
    single_candidates = map_items(lambda index: _find_best_single_slices(test, axes, index), order, row_count)
    if len(axes) > _MAX_PAIRED_VARIABLES:
        deviations = map_items(lambda axis: _compute_max_deviation(test, axis), axes, row_count)
        order.sort(key=deviations.__getitem__, reverse=True)
    tasks = []
    for rank, anchor_index in enumerate(order[:_MAX_PAIRED_VARIABLES]):
        stop = len(order) if rank < _MAX_FULLY_PAIRED_VARIABLES else _MAX_PAIRED_VARIABLES
        partners = order[rank + 1 : stop]
        tasks += [
            (anchor_index, partners[start : start + _MAX_PAIRED_VARIABLES])
            for start in range(0, len(partners), _MAX_PAIRED_VARIABLES)
        ]

    def screen_pairs(step: int) -> list[SliceCandidate]:
        progress.report(LazyString("Looking for weak spots"), step / len(tasks))
        return _find_best_pair_slices(test, axes, *tasks[step])

    return [
        candidate
        for candidates in (*single_candidates, *map_items(screen_pairs, range(len(tasks)), row_count))
        for candidate in candidates
    ]
