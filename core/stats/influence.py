"""Influence functions of ranking metrics, which give their variance. Rows of one step share a value."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from core.base.arrays import Array, FloatArray, compute_dot_product
from core.base.concurrency import map_blocks
from core.stats.sweep import ThresholdSweep
from core.stats.variance import RowTerms

type RunValues = tuple[FloatArray, Array]  # Values, and the bounds of the sorted rows that share each.
type Influence = Callable[[slice], tuple[RunValues, RunValues]]  # Maps a block of steps to each class's values.


def compute_placements(sweep: ThresholdSweep, block: slice) -> tuple[RunValues, RunValues]:
    """Return DeLong's placement values of the positives and the negatives in a `block` of steps.

    A negative's value changes only at a positive's key, so both arrays are proportional to the block's length.
    """
    steps, bounds = sweep.compute_steps(block), get_negative_bounds(sweep, block)
    positive_values = 1 - (steps.fp_before + steps.fp) / (2 * steps.negatives)
    negative_values = np.ones(len(bounds) - 1)
    negative_values[:-1:2] = (steps.tp - steps.tp_gain) / steps.positives
    negative_values[1::2] = (steps.tp - steps.tp_gain / 2) / steps.positives
    return (positive_values, sweep.step_bounds.positive_bounds[block.start : block.stop + 1]), (negative_values, bounds)


def get_negative_bounds(sweep: ThresholdSweep, block: slice) -> Array:
    """Return row bounds that split a block's negatives: before step 1, tied with it, before step 2, and so on.

    Negatives after every step belong to the last block.
    """
    step_bounds = sweep.step_bounds
    bounds = np.empty(2 * (block.stop - block.start) + 2, np.intp)
    bounds[0] = step_bounds.negatives_through[block.start - 1] if block.start else 0
    bounds[1:-1:2], bounds[2:-1:2] = step_bounds.negatives_before[block], step_bounds.negatives_through[block]
    bounds[-1] = len(sweep.negative.keys) if block.stop == sweep.step_count else bounds[-2]
    return bounds


def build_average_precision_influence(
    sweep: ThresholdSweep, area: float, leading_negative_weight: float = 0.0
) -> Influence:
    """Return the derivative of average precision in each row's weight, multiplied by the positive weight.

    `area` is the average precision. `leading_negative_weight` is extra negative weight that ranks before all rows.
    """

    def compute_slopes(block: slice) -> tuple[FloatArray, FloatArray, FloatArray]:
        steps = sweep.compute_steps(block)
        flagged = steps.tp + steps.fp + leading_negative_weight
        precision, gain_fraction = steps.tp / flagged, steps.tp_gain / flagged
        negative_slopes = gain_fraction * precision
        return precision, gain_fraction - negative_slopes, negative_slopes

    def sum_slopes(block: slice) -> tuple[int, FloatArray]:
        _precision, positive_slopes, negative_slopes = compute_slopes(block)
        return block.start, np.array([positive_slopes.sum(), negative_slopes.sum()])

    starts, sums = zip(*reversed(map_blocks(sum_slopes, sweep.step_count)), strict=True)
    suffix_sums = dict(zip(starts, accumulate(sums, initial=np.zeros(2)), strict=False))

    def compute_block(block: slice) -> tuple[RunValues, RunValues]:
        precision, positive_slopes, negative_slopes = compute_slopes(block)
        later_positive_slope, later_negative_slope = suffix_sums[block.start]
        positive_values = precision + np.cumsum(positive_slopes[::-1])[::-1] + (later_positive_slope - area)
        negative_values = np.append(-later_negative_slope - np.cumsum(negative_slopes[::-1])[::-1], 0.0)
        positive_bounds = sweep.step_bounds.positive_bounds[block.start : block.stop + 1]
        bounds = get_negative_bounds(sweep, block)
        return (positive_values, positive_bounds), (negative_values, np.append(bounds[::2], bounds[-1]))

    return compute_block


def sum_squares_by_class(sweep: ThresholdSweep, influence: Influence, center: float = 0.0) -> list[float]:
    """Return Σ (weight × (value − `center`))² over the cases of each class."""

    def compute_block(block: slice) -> list[float]:
        return [
            compute_dot_product((values - center) ** 2, np.diff(partition.get_prefix_squared_weight(bounds)))
            for partition, (values, bounds) in zip(sweep.partitions, influence(block), strict=True)
        ]

    return list(np.sum(map_blocks(compute_block, sweep.step_count), axis=0).tolist())


def expand_to_rows(sweep: ThresholdSweep, influence: Influence) -> list[FloatArray]:
    """Return the influence value of every positive and every negative row, in sorted order."""
    columns: list[FloatArray] = [np.empty(len(partition.keys)) for partition in sweep.partitions]

    def fill_block(block: slice) -> None:
        for column, (values, bounds) in zip(columns, influence(block), strict=True):
            column[bounds[0] : bounds[-1]] = np.repeat(values, np.diff(bounds))

    map_blocks(fill_block, sweep.step_count)
    return columns


def to_row_terms(sweep: ThresholdSweep, columns: list[FloatArray]) -> list[RowTerms]:
    """Pair each class's values in `columns` with that class's weights in `sweep`."""
    return [
        RowTerms.from_values(column, partition.weights)
        for column, partition in zip(columns, sweep.partitions, strict=True)
    ]
