"""Locate the table in a grid of text: title rows, header, data and trailing totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np

from core.base import column_keywords
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.parsing.headers import is_subheader, merge_header_rows
from core.files.parsing.numbers import parse_cells
from core.files.parsing.totals import is_total_row
from core.files.table import HeadSample, Row, make_unique_names

TAIL_ROWS = 6
_HEADER_SEARCH_ROWS = 60


@dataclass(frozen=True)
class TableLayout:
    """The column names, and the row indices of the header and of the first data row."""

    names: list[str]
    header_index: int | None
    first_data_index: int
    header_cells: dict[str, str]  # The raw cells of the header's last row, by column name.


def count_filled_cells(row: Row) -> int:
    return len(list(filter(str.strip, row)))


class _HeaderDetector:
    """The first non-empty rows, with each cell classified as a number or text, for locating the header."""

    def __init__(self, rows: Sequence[Row], column_count: int) -> None:
        self.indices = list(
            islice((index for index, row in enumerate(rows) if count_filled_cells(row)), 2 * _HEADER_SEARCH_ROWS)
        )
        self.rows = [(rows[index] + [""] * column_count)[:column_count] for index in self.indices]
        parsed = parse_cells([cell for row in self.rows for cell in row])
        self._is_number = ~np.isnan(parsed.values).reshape(-1, column_count)
        self._is_text = np.isin(np.arange(len(parsed.values)), parsed.unparsable_rows).reshape(-1, column_count)
        self.is_numeric_column = self._is_number.sum(axis=0) >= np.maximum(self._is_text.sum(axis=0) - 3, 1)
        self._value_counts = [
            Counter(cell.strip().casefold() for cell in column) for column in zip(*self.rows, strict=True)
        ]
        median_filled_count = np.median([count_filled_cells(row) for row in self.rows[len(self.rows) // 2 :]])
        min_filled_count = min(median_filled_count, max(2, median_filled_count / 2))
        self.wide_row_indices = [
            row_index for row_index, row in enumerate(self.rows) if count_filled_cells(row) >= min_filled_count
        ]

    def score_as_header(self, row_index: int) -> float:
        """Score a row as the header: 2 per role keyword, 1 per text cell above numbers, 0.25 per unique text.

        Each numeric cell subtracts 0.25.
        """
        score = -float(self._is_number[row_index].sum()) / 4
        row = self.rows[row_index]
        # A header may be repeated, and then so are its names.
        copy_count = self.rows.count(row) if len(set(filter(column_keywords.is_familiar, row))) > 1 else 1
        for column in np.flatnonzero(self._is_text[row_index]):
            cell = row[column].strip()
            is_unique = self._value_counts[column][cell.casefold()] == copy_count
            if column_keywords.is_familiar(cell) and (is_unique or self.is_numeric_column[column]):
                score += 2
            if self.is_numeric_column[column]:
                score += 1
            if is_unique:
                score += 0.25
        return score

    def has_text_in_numeric_column(self, row_index: int) -> bool:
        return bool(self._is_text[row_index][self.is_numeric_column].any())

    def is_data_row(self, row_index: int) -> bool:
        has_numbers = self._is_number[row_index][self.is_numeric_column].any()
        return (
            bool(has_numbers) and not self.has_text_in_numeric_column(row_index) and self.score_as_header(row_index) < 1
        )

    def is_index_header(self, row_index: int) -> bool:
        """Return True if the row is pandas' default header 0, 1, 2.

        In a two-column table, "0, 1" may be an outcome and a score, so the scores below must be fractional.
        """
        cells = [cell.strip() for cell in self.rows[row_index] if cell.strip()]
        if len(cells) < 2 or cells != [str(index) for index in range(len(cells))]:
            return False
        last_cells_below = [row[-1] for row in self.rows[row_index + 1 :]]
        return len(self.rows[row_index]) > 2 or (
            bool(last_cells_below) and all(re.search(r"\d[.,e]", cell) for cell in last_cells_below)
        )

    def find_header_index(self) -> int | None:
        """Return the index in `rows` of the most likely header, or None if no row scores high enough."""
        if self.is_index_header(self.wide_row_indices[0]):
            return self.wide_row_indices[0]
        if self.is_numeric_column.any():
            first_data_index = next(filter(self.is_data_row, self.wide_row_indices), _HEADER_SEARCH_ROWS)
            candidates = [row_index for row_index in self.wide_row_indices if row_index < first_data_index]
            best_index = max(
                candidates, key=lambda row_index: (self.score_as_header(row_index), row_index), default=None
            )
            return best_index if best_index is not None and self.score_as_header(best_index) >= 0.5 else None
        best_index = max(
            self.wide_row_indices[:20],
            key=lambda row_index: (
                self.score_as_header(row_index) >= 4,
                count_filled_cells(self.rows[row_index]),
                -row_index,
            ),
        )
        return (
            best_index if self.score_as_header(best_index) >= 0.25 * count_filled_cells(self.rows[best_index]) else None
        )


def _is_numbered_header_level(rows: Sequence[Row]) -> bool:
    """Return True if `rows` are a header, pandas' second header level of numbers, a blank row and indexed data."""
    if len(rows) < 4 or any(len(row) != len(rows[0]) for row in rows):
        return False
    header, level, blank, data = rows
    return (
        header[0] == level[0] == ""
        and all(map(str.isdigit, level[1:]))
        and not count_filled_cells(blank)
        and data[0] != ""
    )


def _infer_header(rows: Sequence[Row], lines: Sequence[int], column_count: int) -> tuple[int | None, int, Row]:
    """Return the index of the header's last row, the index of the first data row, and the header cells."""
    detector = _HeaderDetector(rows, column_count)
    row_index = detector.find_header_index()
    if row_index is None:
        return None, detector.indices[detector.wide_row_indices[0]], []

    def is_adjacent_to_next(upper_index: int) -> bool:
        return (
            0 <= upper_index < len(detector.rows) - 1
            and lines[detector.indices[upper_index + 1]] == lines[detector.indices[upper_index]] + 1
        )

    if (
        is_adjacent_to_next(row_index)
        and detector.has_text_in_numeric_column(row_index + 1)
        and is_subheader(*detector.rows[row_index : row_index + 2])
    ):
        row_index += 1
    header_index = detector.indices[row_index]
    if _is_numbered_header_level(rows[header_index : header_index + 4]):
        return header_index, header_index + 3, list(rows[header_index])
    if is_adjacent_to_next(row_index - 1):
        return (
            header_index,
            header_index + 1,
            merge_header_rows(rows[detector.indices[row_index - 1]], rows[header_index]),
        )
    return header_index, header_index + 1, list(rows[header_index])


def find_layout(rows: Sequence[Row], lines: Sequence[int], header_row: int | None) -> TableLayout:
    """Return the layout of `rows`, whose line numbers are `lines`.

    `header_row` is the line number that the user gave, 0 for no header, or None to infer it.
    """
    non_empty_rows = [row for row in rows if any(map(str.strip, row))]
    if not non_empty_rows:
        raise InputError(LazyString("The file is empty."))
    column_count = Counter(len(row) for row in non_empty_rows[len(non_empty_rows) // 3 :]).most_common(1)[0][0]
    if header_row is None:
        header_index, first_data_index, cells = _infer_header(
            rows, lines, max(column_count, *map(len, non_empty_rows[:_HEADER_SEARCH_ROWS]))
        )
    elif header_row == 0:
        header_index, first_data_index, cells = None, 0, []
    elif header_row in lines and count_filled_cells(rows[lines.index(header_row)]):
        header_index = lines.index(header_row)
        first_data_index, cells = header_index + 1, list(rows[header_index])
    else:
        raise InputError(LazyString("Row {row} is empty, so it cannot be the header.", row=header_row), "header_row")
    if header_index is None:
        return TableLayout(make_unique_names([""] * column_count), None, first_data_index, {})
    # A title above may be wider than the table.
    cells = cells[: max(column_count, len(rows[header_index]))]
    data_rows = [row for row in rows[first_data_index:] if any(map(str.strip, row))]
    if data_rows and all(len(row) == len(cells) + 1 for row in data_rows) and any(row[-1].strip() for row in data_rows):
        # R omits the row-name column from the header. A decimal comma looks the same, but has duplicate values.
        if len({row[0] for row in data_rows}) == len(data_rows) > 2:
            cells.insert(0, "row")
    elif not any(count_filled_cells(row[len(cells) :]) for row in data_rows):
        cells += [""] * (column_count - len(cells))
    column_names = make_unique_names(cells)
    return TableLayout(
        column_names, header_index, first_data_index, dict(zip(column_names, rows[header_index], strict=False))
    )


def build_head_sample(column_names: list[str], rows: Sequence[Row], lines: Sequence[int]) -> HeadSample:
    """Return `rows` as a head sample, without blank rows, repeated headers, or trailing totals and notes."""
    min_filled_count = 2 if any(count_filled_cells(row) > 1 for row in rows) else 1

    def is_data_row(index: int) -> bool:
        row = rows[index]
        if not any(map(str.strip, row)):
            return False
        if row[0].strip() == column_names[0] and [cell.strip() for cell in row] == column_names:
            return False
        return index < len(rows) - TAIL_ROWS or (
            count_filled_cells(row) >= min_filled_count and not is_total_row(row, rows)
        )

    kept_indices = list(filter(is_data_row, range(len(rows))))
    # The names come first, so that there are all the columns even where every row is short.
    by_column = zip_longest(column_names, *(rows[index] for index in kept_indices), fillvalue="")
    columns = {name: list(cells[1:]) for name, cells in zip(column_names, by_column, strict=False)}
    return HeadSample(columns, [lines[index] for index in kept_indices])
