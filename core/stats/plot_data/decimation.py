"""Decimation of threshold curves to within a pixel, at a cost that depends on pixels rather than rows.

Every plotted quantity is monotonic in TP and in FP. Between two thresholds, the exact curve therefore stays inside the
bounding box of the four combinations of their counts. A segment is subdivided only while that box is visible and larger
than the tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.base.arrays import BoolArray, FloatArray
from core.stats.plot_data.viewport import Points, Viewport
from core.stats.sweep import ConfusionCounts, ThresholdSweep, sample_keys

type Quantity = Callable[[ConfusionCounts], FloatArray]

_BOX_TOLERANCE_PIXELS = 0.45
_CHORD_TOLERANCE_PIXELS = 0.3
_INITIAL_KEY_COUNT = 512
# Rows of a state array after the key, TP and FP: each class's row count up to and including the key, and before it.
_COUNTS_THROUGH_KEY, _COUNTS_BEFORE_KEY = slice(3, 5), slice(5, 7)


def simplify_polyline(x: FloatArray, y: FloatArray, viewport: Viewport) -> tuple[FloatArray, FloatArray]:
    """Simplify a polyline by Douglas-Peucker, splitting all segments at once. Fewer vertices paint much faster."""
    if len(x) < 3:
        return x, y
    pixel_x, pixel_y = viewport.to_pixels(x, y)
    keep_mask = np.zeros(len(x), bool)
    keep_mask[[0, -1]] = True
    # Keeping every 256th point bounds the number of iterations on a saw-tooth curve.
    keep_mask[::256] = True
    while True:
        vertices = np.flatnonzero(keep_mask)
        segment = np.minimum(keep_mask.cumsum() - 1, len(vertices) - 2)
        start, end = vertices[segment], vertices[segment + 1]
        run, rise = pixel_x[end] - pixel_x[start], pixel_y[end] - pixel_y[start]
        dx, dy = pixel_x - pixel_x[start], pixel_y - pixel_y[start]
        projection = np.clip((dx * run + dy * rise) / np.maximum(run * run + rise * rise, 1e-300), 0, 1)
        distance = np.where(keep_mask, 0.0, np.hypot(dx - projection * run, dy - projection * rise))
        farthest = (distance > _CHORD_TOLERANCE_PIXELS) & (
            distance == np.maximum.reduceat(distance, vertices[:-1])[segment]
        )
        if not farthest.any():
            return x[keep_mask], y[keep_mask]
        keep_mask |= farthest


@dataclass(frozen=True)
class CurveSampler:
    """A callable that samples `y` against `x` over the thresholds of `sweep`, at a viewport's resolution."""

    sweep: ThresholdSweep
    x: Quantity | None  # None plots the threshold itself.
    y: Quantity
    step_mode: Literal["none", "rise-first", "run-first"] = "none"
    beta: float = 1.0

    def _compute_coordinates(self, keys: FloatArray, tp: FloatArray, fp: FloatArray) -> tuple[FloatArray, FloatArray]:
        counts = self.sweep.build_counts(tp, fp, self.beta)
        return self.sweep.orient(keys) if self.x is None else self.x(counts), self.y(counts)

    def _compute_state(self, keys: FloatArray) -> FloatArray:
        """Return a column per key: the key, TP, FP, and each class's row count through the key and before it."""
        counts_through = [class_scores.count_rows_up_to(keys) for class_scores in self.sweep.partitions]
        weight_sums = (
            class_scores.get_prefix_weight(row_counts)
            for class_scores, row_counts in zip(self.sweep.partitions, counts_through, strict=True)
        )
        return np.array(
            [
                keys,
                *weight_sums,
                *counts_through,
                *(class_scores.keys.searchsorted(keys) for class_scores in self.sweep.partitions),
            ]
        )

    def _find_split_keys(self, start: FloatArray, end: FloatArray) -> FloatArray:
        """Return the median key of the class that has more rows strictly inside each segment."""
        first_indices, interior_counts = (
            start[_COUNTS_THROUGH_KEY].astype(np.intp),
            (end[_COUNTS_BEFORE_KEY] - start[_COUNTS_THROUGH_KEY]).astype(np.intp),
        )
        keys = np.empty(start.shape[1])
        for class_index, class_scores in enumerate(self.sweep.partitions):
            is_larger_class = interior_counts.argmax(axis=0) == class_index
            keys[is_larger_class] = class_scores.keys[
                (first_indices + interior_counts // 2)[class_index, is_larger_class]
            ]
        return keys

    def _needs_subdivision(self, start: FloatArray, end: FloatArray, viewport: Viewport) -> BoolArray:
        """Return a mask of the segments whose bounding box is visible and larger than the tolerance."""
        combinations = [(start, start), (start, end), (end, start), (end, end)]
        pixel_x, pixel_y = viewport.to_pixels(
            *self._compute_coordinates(*np.array([(a[0], a[1], b[2]) for a, b in combinations]).swapaxes(0, 1))
        )
        (left, right), (bottom, top) = (
            (coordinates.min(axis=0), coordinates.max(axis=0)) for coordinates in (pixel_x, pixel_y)
        )
        is_offscreen = (right < 0) | (left > viewport.width) | (top < 0) | (bottom > viewport.height)
        # Negated so that a NaN corner, which compares false, leaves the segment to be subdivided.
        return np.asarray(
            ~(is_offscreen | ((right - left <= _BOX_TOLERANCE_PIXELS) & (top - bottom <= _BOX_TOLERANCE_PIXELS)))
        )

    def __call__(self, viewport: Viewport) -> Points:
        if not self.sweep.row_count:
            return Points(np.empty(0), np.empty(0))
        keys = np.append(sample_keys(self.sweep.partitions, _INITIAL_KEY_COUNT), self.sweep.key_flagging_none)
        state = self._compute_state(np.unique(keys))
        states, start, end = [state], state[:, :-1], state[:, 1:]
        while (
            subdivide_mask := (end[_COUNTS_BEFORE_KEY] > start[_COUNTS_THROUGH_KEY]).any(axis=0)
            & self._needs_subdivision(start, end, viewport)
        ).any():
            start, end = start[:, subdivide_mask], end[:, subdivide_mask]
            state = self._compute_state(self._find_split_keys(start, end))
            states.append(state)
            start, end = np.hstack((start, state)), np.hstack((state, end))
        state = np.hstack(states)
        state = state[:, state[0].argsort()]
        x, y = self._compute_coordinates(*state[:3])
        defined = ~np.isnan(x + y)
        outline = self._build_step_path(x, y)
        outline_mask = ~np.isnan(outline[0] + outline[1])
        path = simplify_polyline(outline[0][outline_mask], outline[1][outline_mask], viewport)
        return Points(x[defined], y[defined], self.sweep.orient(state[0][defined]), outline=path)

    def _build_step_path(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self.step_mode == "rise-first":
            return np.repeat(x, 2)[:-1], np.repeat(y, 2)[1:]
        if self.step_mode == "run-first":
            return np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]
        return x, y
