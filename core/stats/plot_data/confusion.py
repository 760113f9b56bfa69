"""The grid of a confusion heat map."""

import math
from collections.abc import Callable

import numpy as np

from core.base.arrays import Array
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.plot_data.viewport import Viewport

_MAX_CELLS_PER_AXIS = 125


def build_confusion_grid(cells: ConfusionMatrix, class_count: int, level_count: int) -> Callable[[Viewport], Array]:
    """Return a function that computes the row-normalised `cells` in a viewport, as levels below `level_count`."""
    shares = cells.weight_sums / cells.actual_totals[cells.actual]
    # At a byte for each cell, even 5,000 classes take only 25 MB.
    intensities = np.zeros((class_count, class_count), np.uint8)
    intensities[::-1][cells.actual, cells.predicted] = np.ceil(np.sqrt(shares) * (level_count - 1))
    axis_range = -0.5, class_count - 0.5

    def compute_levels(viewport: Viewport) -> Array:
        """Max-pool the intensities within `viewport`, so that no confusion is lost when classes share a cell."""
        pooled = intensities
        for axis, (low, high) in enumerate((viewport.y, viewport.x)):
            cell_count = min(class_count, _MAX_CELLS_PER_AXIS) if (low, high) == axis_range else 4 * _MAX_CELLS_PER_AXIS
            starts = np.linspace(low + 0.5, high + 0.5, cell_count + 1).clip(0, class_count) + 1e-9
            visible = pooled.take(np.arange(min(math.ceil(starts[-1]), class_count)), axis)
            pooled = np.maximum.reduceat(visible, starts[:-1].astype(int), axis)
        return np.asarray(pooled)

    return compute_levels
