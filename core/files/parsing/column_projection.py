"""Select lines and columns of regular delimited text without parsing it, to reduce Arrow's input.

Arrow copies every cell before it drops any, and does not report line numbers. No cell is interpreted here: the output
parses as the whole text would, and ambiguous text is rejected.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from core.base.arrays import Array, BoolArray
from core.files.byte_patterns import contains_pattern
from core.files.parsing.bitmaps import (
    Bitmap,
    RankSelectIndex,
    compute_quoted_mask,
    count_set_bits,
    find_set_offsets,
    shift_to_next_offset,
)
from core.files.parsing.quotes import HIVE_DELIMITER
from core.files.parsing.text import Chunk, to_utf_8

# In GBK, "|" or a letter may be the second byte of a character. These delimiters never are.
_MULTIBYTE_SAFE_DELIMITERS = (HIVE_DELIMITER, "\t", " ", ",", ";")


def _prepare_for_search(chunk: Chunk, delimiter: str) -> Chunk:
    """Return `chunk` with a final newline, decoded if a multibyte character could contain `delimiter`."""
    if delimiter not in _MULTIBYTE_SAFE_DELIMITERS and chunk.encoding != "utf-8":
        chunk = replace(chunk, raw_bytes=chunk.utf_8_bytes, encoding="utf-8")
    if not chunk.raw_bytes.endswith(b"\n"):
        chunk = replace(chunk, raw_bytes=chunk.raw_bytes + b"\n")
    return chunk


def _has_mid_cell_opening_quote(quotes: Bitmap, quoted_mask: Bitmap, cell_ends: Bitmap) -> bool:
    return bool((quotes & quoted_mask & ~shift_to_next_offset(cell_ends | quotes)).any())


def _has_bare_carriage_return(chunk: Chunk) -> bool:
    return contains_pattern(chunk.raw_bytes, r"\r[^\n]")


def find_record_start_lines(chunk: Chunk, delimiter: str, column_count: int) -> Array | None:
    """Return the line number on which each record starts, for a chunk with multi-line cells.

    Return None if a quote is misplaced, or if two lines of one record are each as wide as a row. `RecordParser` handles
    those cases.
    """
    chunk = _prepare_for_search(chunk, delimiter)
    delimiters, newlines, quotes, returns = map(chunk.get_bitmap, (delimiter, "\n", '"', "\r"))
    quoted_mask, line_ends = compute_quoted_mask(quotes), find_set_offsets(newlines)
    mid_cell_closing_quotes = shift_to_next_offset(quotes & ~quoted_mask) & ~(delimiters | newlines | quotes | returns)
    mid_cell_closing_quotes[0] &= ~np.uint64(1)
    if count_set_bits(quotes) % 2 or mid_cell_closing_quotes.any() or _has_bare_carriage_return(chunk):
        return None
    if _has_mid_cell_opening_quote(quotes, quoted_mask, delimiters | newlines):
        return None
    starts = np.append(0, np.flatnonzero(RankSelectIndex(quotes).count_before(line_ends[:-1]) % 2 == 0) + 1)
    is_wide = np.diff(RankSelectIndex(delimiters).count_before(line_ends), prepend=0) >= column_count - 1
    if (np.add.reduceat(is_wide, starts, dtype=np.intp) > 1).any():
        return None
    return np.asarray(starts + chunk.first_line)


def _concatenate_byte_ranges(data: bytes, starts: Array, stops: Array) -> Any:
    """Return an Arrow buffer with the ranges `data[start:stop]` concatenated."""
    bounds = np.stack([starts.ravel(), stops.ravel()], axis=1).astype(np.int32)
    ranges_and_gaps = pa.Array.from_buffers(
        pa.binary(), bounds.size - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    )
    ranges = ranges_and_gaps.take(np.arange(0, bounds.size, 2))
    return ranges.buffers()[2][: int((stops - starts).sum())]


def select_lines(chunk: Chunk, line_indices: Array) -> Chunk:
    """Return `chunk` with only the ascending, zero-based `line_indices`; empty if its lines lack line feeds."""
    line_offsets = np.append(0, find_set_offsets(chunk.get_bitmap("\n")) + 1)
    if not chunk.raw_bytes.endswith(b"\n"):
        line_offsets = np.append(line_offsets, len(chunk.raw_bytes))
    if len(line_offsets) != chunk.line_count + 1:
        return replace(chunk, raw_bytes=b"")
    return replace(
        chunk,
        raw_bytes=_concatenate_byte_ranges(
            chunk.raw_bytes, line_offsets[line_indices], line_offsets[line_indices + 1]
        ).to_pybytes(),
    )


def _find_cell_ends(chunk: Chunk, delimiter: str) -> Bitmap | None:
    """Return the bitmap of unquoted delimiters and newlines; None if a quote is misplaced or spans lines."""
    newlines = chunk.get_bitmap("\n")
    cell_ends = chunk.get_bitmap(delimiter) | newlines
    if delimiter == HIVE_DELIMITER or not chunk.has_quotes:
        return cell_ends
    quotes = chunk.get_bitmap('"')
    quoted_mask = compute_quoted_mask(quotes)
    if _has_mid_cell_opening_quote(quotes, quoted_mask, cell_ends) or (quoted_mask & newlines).any():
        return None
    return cell_ends & ~quoted_mask


def compute_complete_row_mask(chunk: Chunk, delimiter: str, column_count: int) -> BoolArray | None:
    """Return a mask of the lines that have `column_count` cells and more than just delimiters.

    Return None if lines and records do not correspond one to one.
    """
    chunk = _prepare_for_search(chunk, delimiter)
    cell_ends, line_ends = _find_cell_ends(chunk, delimiter), find_set_offsets(chunk.get_bitmap("\n"))
    if cell_ends is None or _has_bare_carriage_return(chunk):
        return None
    cell_counts = np.diff(RankSelectIndex(cell_ends).count_before(line_ends), prepend=-1)
    return np.asarray((cell_counts == column_count) & (np.diff(line_ends, prepend=-1) > column_count + len("\r")))


def _find_column_runs(column_indices: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the first and the last index of each run of adjacent columns, which is copied as one range."""
    selected = set(column_indices)
    run_starts = [column for column in column_indices if column - 1 not in selected]
    run_ends = [column for column in column_indices if column + 1 not in selected]
    return run_starts, run_ends


def select_columns(chunk: Chunk, delimiter: str, column_count: int, column_indices: Sequence[int]) -> bytes | None:
    """Return UTF-8 text with only the ascending `column_indices`, each cell followed by a delimiter.

    Return None unless every line is one record of `column_count` cells.
    """
    chunk = _prepare_for_search(chunk, delimiter)
    if (bitmap := _find_cell_ends(chunk, delimiter)) is None:
        return None
    line_ends, cell_ends = find_set_offsets(chunk.get_bitmap("\n")), RankSelectIndex(bitmap)
    preceding_cell_counts = column_count * np.arange(len(line_ends))
    if (
        cell_ends.count_before(line_ends) != preceding_cell_counts + column_count - 1
    ).any() or _has_bare_carriage_return(chunk):
        return None
    first_cells, last_cells = (preceding_cell_counts[:, None] + ends for ends in _find_column_runs(column_indices))
    previous_ends, stops = cell_ends.select_offsets(np.array([np.maximum(first_cells - 1, 0), last_cells]))
    starts = np.where(first_cells > 0, previous_ends + 1, 0)
    if column_indices[-1] == column_count - 1:
        stops[:, -1] -= np.frombuffer(chunk.raw_bytes, np.uint8)[line_ends - 1] == ord("\r")
    # Each run is copied with one extra byte, which is overwritten with the delimiter.
    text = np.array(np.frombuffer(_concatenate_byte_ranges(chunk.raw_bytes, starts, stops + 1), np.uint8))
    ends = np.cumsum(stops + 1 - starts).reshape(stops.shape)
    text[ends - 1] = ord(delimiter)
    return to_utf_8(np.insert(text, ends[:, -1], ord("\n")).tobytes(), chunk.encoding)
