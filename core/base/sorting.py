"""Fast argsort and other order statistics for large arrays."""

import numpy as np

from core.base.arrays import Array, FloatArray
from core.base.concurrency import map_blocks

_INT64_MAX = 2**63 - 1
_RANK_SAMPLE_SIZE = 2_000


def sort_indices(values: FloatArray) -> Array:
    """Return the stable `np.argsort` of `values`, with NaN last, at the speed of a plain sort.

    Each value's leading bits are packed with its row index and sorted as one integer. The few neighbours that differ
    only in the discarded low bits are re-sorted afterwards.
    """
    index_mask = (1 << len(values).bit_length()) - 1
    packed = np.empty(len(values), np.int64)

    def pack_block(row_slice: slice) -> None:
        bits = np.add(values[row_slice], 0.0, dtype=np.float64).view(np.int64)  # Adding 0.0 normalises -0.0.
        bits[np.isnan(values[row_slice])] = _INT64_MAX
        # As integers, negative doubles sort in reverse.
        packed[row_slice] = (bits ^ (bits >> 63) & _INT64_MAX) & ~index_mask | np.arange(
            row_slice.start, row_slice.stop
        )

    def find_unsorted_prefixes(row_slice: slice) -> Array:
        """Return the leading bits of adjacent values that share those bits and are out of order."""
        block = packed[row_slice.start : row_slice.stop + 1]
        same_prefix = np.flatnonzero((block[1:] ^ block[:-1]).view(np.uint64) <= index_mask)
        is_reversed = values[block[same_prefix] & index_mask] > values[block[same_prefix + 1] & index_mask]
        return np.asarray(block[same_prefix[is_reversed]] & ~index_mask)

    map_blocks(pack_block, len(values))
    packed.sort()
    prefixes = np.unique(np.concatenate(map_blocks(find_unsorted_prefixes, len(values))))
    starts, stops = packed.searchsorted(prefixes), packed.searchsorted(prefixes | index_mask, "right")
    lengths = stops - starts
    # All ranges, concatenated.
    positions = np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    packed &= index_mask
    packed[positions] = packed[positions][np.argsort(values[packed[positions]], kind="stable")]
    return packed


def is_rank_equivalent(first: FloatArray, second: FloatArray, min_row_count: int = 10) -> bool:
    """Return True if two scores rank the rows identically or in reverse, as scorecard points and their PD do.

    At most 2,000 evenly spaced rows are compared. The result is False for a constant score, or for fewer than
    `min_row_count` rows with both scores.
    """
    step = len(first) // _RANK_SAMPLE_SIZE + 1
    first, second = first[::step], second[::step]
    is_valid = ~np.isnan(first + second)
    if np.count_nonzero(is_valid) < min_row_count or not np.ptp(first[is_valid]) or not np.ptp(second[is_valid]):
        return False
    # Rounding creates ties, but never reverses an order.
    for sign in (1, -1):
        ordered = sign * second[is_valid][np.lexsort((sign * second[is_valid], first[is_valid]))]
        if (np.diff(ordered) >= 0).all():
            return True
    return False


def compute_min_max(values: FloatArray) -> tuple[float, float]:
    """Return the minimum and the maximum of `values`, ignoring NaN. Both are NaN if there is no number."""
    if not len(values):
        return np.nan, np.nan
    block_ranges = np.array(
        map_blocks(lambda block: (np.fmin.reduce(values[block]), np.fmax.reduce(values[block])), len(values))
    )
    return float(np.fmin.reduce(block_ranges[:, 0])), float(np.fmax.reduce(block_ranges[:, 1]))
