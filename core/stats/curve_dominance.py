"""Whether one curve dominates another, checked exactly at every vertex, and by how much."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from core.base.arrays import FloatArray
from core.stats.sweep import RocSteps, ThresholdSweep

_TOLERANCE = 1e-12


class Dominance(Enum):
    SAME = auto()
    FIRST = auto()
    SECOND = auto()
    CROSSING = auto()


@dataclass(frozen=True)
class CurveGaps:
    """The maximum by which the first curve exceeds the second, and by which the second exceeds the first."""

    first: float
    second: float

    @property
    def dominance(self) -> Dominance:
        if self.first > _TOLERANCE:
            return Dominance.CROSSING if self.second > _TOLERANCE else Dominance.FIRST
        return Dominance.SECOND if self.second > _TOLERANCE else Dominance.SAME


def _compute_roc_gaps(first: RocSteps, second: RocSteps) -> FloatArray:
    """Return the TPR of `first` minus that of `second`, at each vertex of `first`.

    Both curves are functions of the flagged weight, so the extreme gaps occur at vertices.
    """

    def get_vertices(steps: RocSteps) -> tuple[FloatArray, FloatArray]:
        fp, tp = steps.get_vertices()
        return tp + fp, tp / steps.positives

    flagged, tpr = get_vertices(first)
    return np.asarray(tpr - np.interp(flagged, *get_vertices(second)))


def _compute_precision_gaps(first: RocSteps, second: RocSteps) -> FloatArray:
    """Return the precision of `first` minus that of `second`, at each recall of `first`."""

    def compute_precision(steps: RocSteps) -> FloatArray:
        step_indices = steps.tp.searchsorted(first.tp * (1 - _TOLERANCE))
        return (steps.tp / (steps.tp + steps.fp)).take(step_indices, mode="clip")

    return compute_precision(first) - compute_precision(second)


def _compute_gap_ranges(first: ThresholdSweep, second: ThresholdSweep) -> FloatArray:
    """Return the minimum and maximum gap of `first` over `second` per block: a row for ROC, one for precision."""
    all_steps = second.compute_steps()
    flagged = all_steps.tp + all_steps.fp

    def compute_block(steps: RocSteps) -> list[list[float]]:
        # Use only the second curve's steps that overlap this block, so that the data stays in the CPU cache.
        def get_overlapping_steps(cumulative: FloatArray, low: float, high: float) -> RocSteps:
            start, stop = cumulative.searchsorted([low, high])
            return second.compute_steps(slice(max(start - 1, 0), stop + 2))

        first_flagged, last_flagged = steps.tp[0] - steps.tp_gain[0] + steps.fp_before[0], steps.tp[-1] + steps.fp[-1]
        roc_gaps = _compute_roc_gaps(steps, get_overlapping_steps(flagged, first_flagged, last_flagged))
        precision_gaps = _compute_precision_gaps(
            steps, get_overlapping_steps(all_steps.tp, steps.tp[0] * (1 - _TOLERANCE), steps.tp[-1])
        )
        return [[float(gaps.min()), float(gaps.max())] for gaps in (roc_gaps, precision_gaps)]

    return np.hstack(first.map_step_blocks(compute_block))


def compute_curve_gaps(a: ThresholdSweep, b: ThresholdSweep) -> tuple[CurveGaps, CurveGaps]:
    """Return the ROC gaps (recall at an equal flagged rate) and the PR gaps (precision at an equal recall)."""
    ranges = np.hstack((_compute_gap_ranges(a, b), -_compute_gap_ranges(b, a)))
    roc_gaps, precision_gaps = (CurveGaps(max(0.0, float(gaps.max())), max(0.0, -float(gaps.min()))) for gaps in ranges)
    return roc_gaps, precision_gaps
