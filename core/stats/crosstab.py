"""Weighted cross-tabulation of several columns of codes."""

import math
from collections.abc import Sequence

import numpy as np

from core.base.arrays import Array, FloatArray


def cross_tabulate(columns: Sequence[Array], shape: Sequence[int], row_weights: FloatArray | None) -> FloatArray:
    """Return the sum of `row_weights` for each combination of codes, or the row count if it is None.

    The codes of `columns[i]` run from 0 to `shape[i]` - 1.
    """
    cell_count = math.prod(shape)
    # A narrow dtype keeps the temporary array small.
    cell_indices: Array = columns[0].astype(np.uint16 if cell_count < 2**16 else np.intp)
    for column, width in zip(columns[1:], shape[1:], strict=True):
        cell_indices *= width
        np.add(cell_indices, column, out=cell_indices, casting="unsafe")
    return np.bincount(cell_indices, row_weights, cell_count).reshape(shape) * 1.0
