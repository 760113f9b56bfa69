"""Two-row headers, and headers that are repeated among the data."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import column_keywords
from core.base.arrays import Array
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.files.parsing.numbers import MISSING_TOKENS, NUMERIC_MISSING_TOKENS
from core.files.table import Row, is_text_type, to_text

REPEATED_HEADER = LazyString("repeated header")
_NUMBER_PATTERN = r"^[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+|%)?$"


def _forward_fill_headings(headings: Row, subheadings: Row) -> Row:
    """Copy each heading across the columns it spans, since it is stored only in the first of them."""
    filled = list(headings)
    for column in range(1, len(filled)):
        if not filled[column] and subheadings[column] and subheadings[column - 1]:
            filled[column] = filled[column - 1]
    return filled


def merge_header_rows(upper: Row, lower: Row) -> Row:
    """Return the names in `lower`, prefixed from `upper` if blank, duplicated or lacking its role keyword."""
    width = max(len(upper), len(lower))
    upper, lower = ([cell.strip() for cell in row] + [""] * (width - len(row)) for row in (upper, lower))
    headings = _forward_fill_headings(upper, lower)
    first_column = next((column for column, name in enumerate(lower) if name), 0)
    is_title = any(upper[: first_column + 1]) and len(set(filter(None, upper))) == 1
    if is_title or any(re.search("^#|[:：]$", cell) for cell in upper):
        return lower
    name_counts = Counter(lower)
    header = []
    for heading, name in zip(headings, lower, strict=True):
        heading_indicates_role = (
            column_keywords.is_familiar(heading)
            and not column_keywords.is_familiar(name)
            and not column_keywords.GROUP.occurs_in(name)
        )
        if heading != name and (not name or name_counts[name] > 1 or heading_indicates_role):
            name = f"{heading} {name}".strip()
        header.append(name)
    return header


def is_subheader(header: Row, row: Row) -> bool:
    """Return True if `row` is all text and names columns that `header` leaves blank or names identically."""
    if any(re.match(_NUMBER_PATTERN, cell.strip()) for cell in row):
        return False
    missing_tokens = MISSING_TOKENS | NUMERIC_MISSING_TOKENS
    subnames = [cell.strip() if cell.strip().casefold() not in missing_tokens else "" for cell in row]
    headings = [cell.strip() for cell in header]
    neighbours = zip(headings, headings[1:], subnames, subnames[1:], strict=False)
    return any(
        heading and next_heading in ("", heading) and name and next_name and name != next_name
        for heading, next_heading, name, next_name in neighbours
    )


def _normalize_header_cells(texts: Any) -> Any:
    # Each concatenated file may start with its own byte-order mark, before a quote.
    return pc.utf8_lower(pc.utf8_trim(texts, ' \t"\ufeff'))


class RepeatedHeaderDetector:
    """Find header rows inside the data, as left by concatenated files or by the pages of a report."""

    def __init__(self, header: Mapping[str, str]) -> None:
        """Store `header`, which maps each column to its header cell and is empty for a headerless table."""
        self._header_cells = _normalize_header_cells(pa.array(header.values(), pa.string()))
        self._header = {name: cell for name, cell in zip(header, self._header_cells.to_pylist(), strict=True) if cell}
        self._header_cells = self._header_cells.filter(pc.not_equal(self._header_cells, ""))

    def may_contain_header(self, columns: Mapping[str, Any]) -> bool:
        """Return False if a cheap check of up to two `columns` rules out a header, which avoids a full parse."""
        arrays = [array for name, array in columns.items() if name in self._header]
        if not all(is_text_type(array.type) for array in arrays):
            return False
        for array in islice(arrays, 2):
            texts = array.dictionary if pa.types.is_dictionary(array.type) else array
            has_letters = np.frombuffer(texts.buffers()[2], np.uint8).max(initial=0) >= ord("A")
            if has_letters and pc.any(pc.is_in(_normalize_header_cells(texts), self._header_cells)).as_py():
                return True
        return not arrays and bool(self._header)

    def find_repeats(self, columns: Mapping[str, Any], lines: Sequence[int] | Array) -> Array:
        """Return the indices of the rows that repeat the header.

        Raise InputError for a different header, since the rows below it have other columns.
        """
        texts = {
            name: _normalize_header_cells(to_text(array)) for name, array in columns.items() if name in self._header
        }
        if len(texts) < min(2, len(self._header)) or not texts:
            return np.empty(0, np.intp)
        is_name = [pc.is_in(cells, self._header_cells) for cells in texts.values()]
        row_indices = np.flatnonzero(sum(map(np.asarray, is_name)) >= min(2, len(texts)))
        if not len(row_indices):
            return row_indices
        is_number = [pc.match_substring_regex(cells.take(row_indices), _NUMBER_PATTERN) for cells in texts.values()]
        has_name = reduce(
            pc.or_, map(pc.and_not, (mask.take(row_indices) for mask in is_name), is_number, strict=False)
        )
        has_value = reduce(
            pc.or_, map(pc.and_not, is_number, (mask.take(row_indices) for mask in is_name), strict=False)
        )
        row_indices = row_indices[np.asarray(pc.and_not(has_name, has_value))]
        header = [self._header[name] for name in texts]
        candidates = zip(*(cells.take(row_indices).to_pylist() for cells in texts.values()), strict=True)
        is_repeat = [
            _is_repeated_header(header, row, int(lines[index]))
            for index, row in zip(row_indices.tolist(), candidates, strict=True)
        ]
        return np.asarray(row_indices[is_repeat])


def _is_repeated_header(header: Row, row: Sequence[str], line: int) -> bool:
    """Return True if `row` repeats `header`. Raise InputError if it is a reordered or different header."""
    matching_count = sum(cell == name for cell, name in zip(row, header, strict=True))
    non_blank_cells = [
        cell for cell in row if (cell not in MISSING_TOKENS and cell not in NUMERIC_MISSING_TOKENS) or cell in header
    ]
    if matching_count == len(non_blank_cells):
        return True
    is_reordered = sorted(row) == sorted(header)
    if is_reordered or (
        len(set(non_blank_cells)) == len(header) and (matching_count or len(set(row) - set(header)) < len(row) / 2)
    ):
        text = LazyString(
            "Line {line} is a second header, with other columns or another order: {names}. "
            "Save the rows from there on as a file of their own, and add that.",
            line=line,
            names=format_name_list(row, 6),
        )
        raise InputError(text)
    return False
