"""Sets of byte offsets in a text, stored as one bit per byte. An array of offsets would cost ten times more."""

import numpy as np
import pyarrow as pa

from core.base.arrays import Array

Bitmap = Array  # 64 offsets per word, lowest bit first, with one spare offset past the end.

_ONE = np.uint64(1)
_SHIFT_WIDTHS = tuple(map(np.uint64, (32, 16, 8, 4, 2, 1)))


def build_bitmap(data: bytes, character: str) -> Bitmap:
    """Return the bitmap of the offsets at which the ASCII `character` occurs in `data`."""
    # Arrow's allocator reuses its pages, whereas the system allocator would zero new ones for every chunk.
    is_match = np.frombuffer(pa.allocate_buffer(64 * (len(data) // 64 + 1)), bool)
    np.equal(np.frombuffer(data, np.uint8), ord(character), out=is_match[: len(data)])
    is_match[len(data) :] = False
    return np.packbits(is_match, bitorder="little").view("<u8")


def count_set_bits(bitmap: Bitmap) -> int:
    return int(np.bitwise_count(bitmap).sum(dtype=np.uint32))


def shift_to_next_offset(bitmap: Bitmap) -> Bitmap:
    """Return the bitmap of the offsets directly after those in `bitmap`, plus offset 0."""
    return np.asarray(bitmap << _ONE | np.append(_ONE, bitmap[:-1] >> np.uint64(63)))


def compute_quoted_mask(quotes: Bitmap) -> Bitmap:
    """Return the bitmap of offsets from each opening quote up to its closing one: the prefix XOR of `quotes`."""
    parity = quotes.copy()
    for step in _SHIFT_WIDTHS:
        parity ^= parity << step
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> np.uint64(63))
    return parity


def find_set_offsets(bitmap: Bitmap) -> Array:
    """Return the offsets of all set bits in ascending order, unpacking only the nonzero words."""
    nonzero_words = np.flatnonzero(bitmap != 0)
    bits = np.flatnonzero(np.unpackbits(bitmap[nonzero_words].view(np.uint8), bitorder="little").view(bool))
    return np.asarray(64 * nonzero_words[bits >> 6] + (bits & 63))


class RankSelectIndex:
    """Rank and select queries on the set bits of a bitmap."""

    def __init__(self, bitmap: Bitmap) -> None:
        self._bitmap = bitmap
        self._cumulative_counts = np.zeros(len(bitmap) + 1, np.int32)
        np.cumsum(np.bitwise_count(bitmap), dtype=np.int32, out=self._cumulative_counts[1:])

    def count_before(self, offsets: Array) -> Array:
        """Return the number of set bits before each of `offsets`."""
        lower_bits_mask = (_ONE << (offsets & 63).astype(np.uint64)) - _ONE
        return np.asarray(
            self._cumulative_counts[offsets >> 6] + np.bitwise_count(self._bitmap[offsets >> 6] & lower_bits_mask)
        )

    def select_offsets(self, ranks: Array) -> Array:
        """Return the offset of the set bit with each zero-based rank, by binary search for its word and bit."""
        word_indices = self._cumulative_counts.searchsorted(ranks.astype(np.int32), "right") - 1
        bits, rank_in_word, bit_indices = (
            self._bitmap[word_indices],
            ranks - self._cumulative_counts[word_indices],
            np.zeros(ranks.shape, np.uint64),
        )
        for step in _SHIFT_WIDTHS:
            bit_indices += step * (np.bitwise_count(bits & ((_ONE << (bit_indices + step)) - _ONE)) <= rank_in_word)
        return np.asarray(64 * word_indices + bit_indices.astype(np.intp))
