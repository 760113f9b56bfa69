"""The isotonic fit of outcomes on scores, read from the convex hull of the ROC curve.

SciPy has one, but in `scipy.optimize`, which the bundles leave out, and it would need every row in one sorted array.
"""

from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, FloatArray
from core.base.concurrency import cache_on_instance, map_blocks
from core.stats.sweep import ThresholdSweep


@dataclass(frozen=True)
class IsotonicFit:
    """Pools of adjacent scores, most positive first, with decreasing event rates."""

    last_keys: FloatArray
    positives: FloatArray
    negatives: FloatArray

    @property
    def event_rates(self) -> FloatArray:
        return self.positives / (self.positives + self.negatives)

    @property
    def brier(self) -> float:
        """The Brier score of the pools' event rates, used as probabilities."""
        return float((self.event_rates * self.negatives).sum() / (self.positives + self.negatives).sum())


def _find_hull_candidates(fp: FloatArray, tp: FloatArray) -> Array:
    """Return the indices of points that may be on the upper hull. Each pass drops locally non-concave points."""
    indices = np.arange(len(fp))
    while len(indices) > 2:
        fp_steps, tp_steps = np.diff(fp), np.diff(tp)
        keep_mask = np.ones(len(indices), bool)
        # Points that coincide, because tiny weights round away, must not eliminate each other.
        keep_mask[1:-1] = tp_steps[:-1] * fp_steps[1:] > tp_steps[1:] * fp_steps[:-1]
        keep_mask[1:-1] |= (tp_steps[1:] == 0) & (fp_steps[1:] == 0)
        kept_indices = np.flatnonzero(keep_mask)
        indices, fp, tp = indices[kept_indices], fp[kept_indices], tp[kept_indices]
        if len(kept_indices) > 0.9 * len(keep_mask):  # Another pass would drop too few to be worth its cost.
            break
    return indices


def _find_upper_hull(fp: list[float], tp: list[float]) -> list[int]:
    """Return the indices of the points on the upper convex hull. The points must be sorted."""
    hull: list[int] = []
    for index, (x, y) in enumerate(zip(fp, tp, strict=True)):
        while len(hull) > 1:
            first, last = hull[-2:]
            if (tp[last] - tp[first]) * (x - fp[last]) > (y - tp[last]) * (fp[last] - fp[first]):
                break
            hull.pop()
        hull.append(index)
    return hull


@cache_on_instance
def fit_isotonic(sweep: ThresholdSweep) -> IsotonicFit:
    """Fit the isotonic regression of the outcome on the score. `sweep` must not be empty."""

    def find_block_vertices(block: slice) -> FloatArray:
        steps = sweep.compute_steps(block)
        indices = _find_hull_candidates(steps.fp, steps.tp)
        keys = sweep.positive.keys[sweep.step_bounds.positive_bounds[block.start + indices]]
        return np.array([steps.fp[indices], steps.tp[indices], keys])

    origin, end = [[0.0], [0.0], [-np.inf]], [[sweep.negatives], [sweep.positives], [sweep.key_range[1]]]
    fp, tp, keys = np.hstack([origin, *map_blocks(find_block_vertices, sweep.step_count), end])
    hull = _find_upper_hull(fp.tolist(), tp.tolist())
    positives, negatives = np.diff(tp[hull]), np.diff(fp[hull])
    is_nonempty = positives + negatives > 0
    return IsotonicFit(keys[hull[1:]][is_nonempty], positives[is_nonempty], negatives[is_nonempty])
