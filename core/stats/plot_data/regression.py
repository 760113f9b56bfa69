"""Density grids and the tolerance curve of regression errors."""

from collections.abc import Callable

import numpy as np

from core.base.arrays import Array, FloatArray
from core.base.concurrency import WORKER_COUNT, map_items
from core.stats.metrics.regression import RegressionErrors
from core.stats.plot_data.decimation import simplify_polyline
from core.stats.plot_data.viewport import Points, Range, Viewport

# Maps (actual, predicted) to (x, y).
type Projection = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]

_GRID_COLUMNS, _GRID_ROWS = 168, 120
_BLOCK_SIZE = 65_536


def project_actual_predicted(actual: FloatArray, predicted: FloatArray) -> tuple[FloatArray, FloatArray]:
    return actual, predicted


def project_predicted_error(actual: FloatArray, predicted: FloatArray) -> tuple[FloatArray, FloatArray]:
    return predicted, predicted - actual


def compute_density(errors: RegressionErrors, project: Projection, x: Range, y: Range, level_count: int) -> Array:
    """Return each grid cell's level below `level_count`, from its weighted row count, within the ranges `x` and `y`."""
    grid, cell_count = Viewport(x, y, _GRID_COLUMNS, _GRID_ROWS), (_GRID_COLUMNS + 2) * (_GRID_ROWS + 2)

    # `map_blocks` would allocate a grid for every block; this allocates one for each worker.
    def count_blocks(starts: range) -> FloatArray:
        counts = np.zeros(cell_count)
        for row_slice in (slice(start, start + _BLOCK_SIZE) for start in starts):
            grid_x, grid_y = grid.to_pixels(*project(errors.actual[row_slice], errors.predicted[row_slice]))
            # A one-cell border collects the rows outside the viewport.
            column, row = (
                np.clip(grid_x + 1, 0, _GRID_COLUMNS + 1).astype(int),
                np.clip(grid_y + 1, 0, _GRID_ROWS + 1).astype(int),
            )
            counts += np.bincount(row * (_GRID_COLUMNS + 2) + column, errors.weights[row_slice].row_weights, cell_count)
        return counts

    starts = range(0, len(errors.actual), _BLOCK_SIZE)
    worker_counts = map_items(
        count_blocks, [starts[worker::WORKER_COUNT] for worker in range(WORKER_COUNT)], len(errors.actual)
    )
    counts = np.sum(worker_counts, axis=0).reshape(_GRID_ROWS + 2, _GRID_COLUMNS + 2)[1:-1, 1:-1]
    intensity = np.cbrt(counts / (counts.max() or 1.0))
    return np.asarray(np.ceil(intensity * (level_count - 1)).astype(np.uint8))


def build_tolerance_curve(errors: RegressionErrors) -> Callable[[Viewport], Points]:
    """Return a function that computes the share of rows within each tolerance of a viewport's x range."""

    def compute_points(viewport: Viewport) -> Points:
        if not len(errors.actual):
            return Points(np.empty(0), np.empty(0))
        x = np.linspace(max(viewport.x[0], 0), max(viewport.x[1], 0), int(2 * viewport.width))
        y = errors.compute_fraction_within(x)
        return Points(x, y, outline=simplify_polyline(x, y, viewport))

    return compute_points
