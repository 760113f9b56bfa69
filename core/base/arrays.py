"""Array type aliases, row weights, and parallel versions of basic numpy operations."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.base.concurrency import map_blocks

type Array = NDArray[Any]
type FloatArray = NDArray[np.floating[Any]]
type BoolArray = NDArray[np.bool_]
type RowSelection = Array | slice

# Up to the first limit, one comparison pass per code is faster. Above the second, blockwise counting does not pay.
_MAX_CODES_PER_PASS, _MAX_BLOCKWISE_CODES = 8, 1024


@dataclass(frozen=True)
class Weights:
    """Per-row weights: a row represents `count` identical cases, each with sampling weight `weight`.

    None means all ones. Rows with the same `cluster` code (from 0), such as one customer's, are not independent.
    """

    weight: FloatArray | None = None
    count: FloatArray | None = None
    cluster: Array | None = None

    @property
    def _columns(self) -> tuple[Array | None, ...]:
        return self.weight, self.count, self.cluster

    def __getitem__(self, selection: RowSelection) -> Weights:
        return Weights(*(None if column is None else take(column, selection) for column in self._columns))

    def split_by_mask(self, mask: BoolArray) -> list[Weights]:
        """Return the weights of the rows where `mask` is True, and those of the other rows."""
        split_columns = ((None, None) if column is None else split_by_mask(column, mask) for column in self._columns)
        return [Weights(*columns) for columns in zip(*split_columns, strict=True)]

    @cached_property
    def row_weights(self) -> FloatArray | None:
        """The weight of each row in a point estimate: `weight` × `count`. None means all ones."""
        if self.weight is None:
            return self.count
        if self.count is None:
            return self.weight
        return self.weight * self.count

    @cached_property
    def squared_weights(self) -> FloatArray | None:
        """The weight of each row in a variance: `weight`² × `count`. None means all ones."""
        if self.weight is None or self.row_weights is None:
            return self.count
        return self.row_weights * self.weight

    @property
    def is_iid(self) -> bool:
        """True if there are no sampling weights or clusters, so that the textbook variance formulas apply."""
        return self.weight is None and self.cluster is None

    def to_array(self, row_count: int) -> FloatArray:
        """Return `row_weights`, or `row_count` ones if the rows are unweighted."""
        return np.ones(row_count) if self.row_weights is None else self.row_weights

    def concatenate(self, other: Weights) -> Weights:
        """Return these weights with `other` appended. Both must come from the same table."""
        pairs = zip(self._columns, other._columns, strict=True)
        return Weights(*(None if a is None or b is None else np.concatenate((a, b)) for a, b in pairs))

    def count_cases(self, row_count: int) -> float:
        """Return the sum of `count`, or `row_count` if there is no count column."""
        return sum_weights(self.count, row_count)


UNWEIGHTED = Weights()
FULL_SLICE = slice(None)


def sum_weights(row_weights: FloatArray | None, row_count: int) -> float:
    """Return the sum of `row_weights`, or `row_count` if it is None."""
    return float(row_count if row_weights is None else row_weights.sum())


def compute_weighted_sum(values: Array, row_weights: FloatArray | None) -> float:
    return float(values.sum()) if row_weights is None else compute_dot_product(values, row_weights)


def compute_dot_product(left: Array, right: Array) -> float:
    # BLAS would start its own threads, which would compete with the worker pool for cores.
    return float(np.einsum("i,i->", left, right))


def count_codes(codes: Array, code_count: int) -> Array:
    """Return the number of occurrences of each code from 0 to `code_count` - 1.

    Unlike one call of `np.bincount`, this avoids casting ten million narrow codes to intp at once.
    """
    if code_count <= _MAX_CODES_PER_PASS:
        return np.array([np.count_nonzero(codes == code) for code in range(code_count)])
    if code_count > _MAX_BLOCKWISE_CODES:
        return np.bincount(codes, minlength=code_count)
    return np.asarray(sum(map_blocks(lambda block: np.bincount(codes[block], minlength=code_count), len(codes))))


def take(values: Array, selection: RowSelection) -> Array:
    """Return `values[selection]`, computed in parallel and without casting a whole narrow index to intp."""
    if isinstance(selection, slice) or selection.dtype == bool:
        return values[selection]
    result = np.empty(len(selection), values.dtype)
    map_blocks(lambda block: values.take(selection[block], out=result[block], mode="wrap"), len(selection))
    return result


def is_any_of(codes: Array, target_codes: list[int]) -> BoolArray:
    """Return a mask of the `codes` in `target_codes`. For one target, `==` is much faster than `np.isin`."""
    if len(target_codes) == 1:
        return np.asarray(codes == target_codes[0])
    return np.isin(codes, target_codes)


def split_by_mask(
    values: FloatArray, mask: BoolArray, negate: bool = False, selection: RowSelection = FULL_SLICE
) -> tuple[FloatArray, FloatArray]:
    """Split `values[selection]` into the values where `mask` is True and those where it is False.

    The values are negated if `negate` is set. It runs in parallel and makes no intermediate copy.
    """
    if isinstance(selection, slice):
        values = values[selection]
    blocks = map_blocks(lambda row_slice: (row_slice.start, np.count_nonzero(mask[row_slice])), len(mask))
    starts, counts = zip(*blocks, strict=True)
    true_counts_before = dict(zip(starts, accumulate(counts, initial=0), strict=False))
    outputs = np.empty(sum(counts), values.dtype), np.empty(len(mask) - sum(counts), values.dtype)

    def fill_block(row_slice: slice) -> None:
        true_count_before = true_counts_before[row_slice.start]
        block = values[row_slice] if isinstance(selection, slice) else values.take(selection[row_slice], mode="wrap")
        if negate:
            block = -block
        offsets, masks = (true_count_before, row_slice.start - true_count_before), (mask[row_slice], ~mask[row_slice])
        for output, start, output_mask in zip(outputs, offsets, masks, strict=True):
            indices = np.flatnonzero(output_mask)
            block.take(indices, out=output[start : start + len(indices)], mode="wrap")

    map_blocks(fill_block, len(mask))
    return outputs


def compute_prefix_sums(values: FloatArray) -> FloatArray:
    """Return an array of length n + 1 whose entry i is the sum of the first i `values`."""
    prefix_sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=prefix_sums[1:])
    return prefix_sums


def _get_index_dtype(row_count: int) -> type:
    return np.int32 if row_count < 2**31 else np.int64


def find_true_indices(mask: BoolArray) -> Array:
    """Return `np.flatnonzero(mask)`, computed in parallel and as int32 where the indices fit."""
    index_dtype = _get_index_dtype(len(mask))
    return np.concatenate(
        map_blocks(lambda block: np.flatnonzero(mask[block]).astype(index_dtype) + block.start, len(mask))
    )


def group_indices_by_code(codes: Array, code_count: int) -> list[Array]:
    """Return the ascending row indices of each code from 0 to `code_count` - 1."""
    index_dtype = _get_index_dtype(len(codes))

    def group_block(block: slice) -> list[Array]:
        order = np.argsort(codes[block], kind="stable")
        bounds = codes[block].searchsorted(np.arange(code_count + 1, dtype=codes.dtype), sorter=order)
        return np.split(order.astype(index_dtype) + block.start, bounds)[1:-1]

    return [np.concatenate(block_indices) for block_indices in zip(*map_blocks(group_block, len(codes)), strict=True)]
