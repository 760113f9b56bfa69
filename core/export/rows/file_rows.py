"""The raw cells of a loaded file. For a large file, only the rows near the visible ones are cached."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array, BoolArray
from core.base.concurrency import Progress, map_blocks
from core.base.sorting import sort_indices
from core.data.columns.profile import TableProfile
from core.data.load import LoadResult
from core.files.parsing.numbers import parse_numbers
from core.files.table import ColumnType

MAX_CACHED_CELLS = 1_200_000  # Slightly above the clipboard's limit.
_MIN_CACHED_ROWS = 512
_UNREAD_PLACEHOLDER = "…"


@dataclass(frozen=True)
class CellCache:
    """The text of the ascending `row_indices`, by column."""

    row_indices: Array
    texts: list[pa.Array]

    def _locate_rows(self, row_indices: Array) -> tuple[Array, BoolArray]:
        """Return each row's position in the cache, and a mask of the rows that are cached."""
        positions = self.row_indices.searchsorted(row_indices)
        return positions, self.row_indices.searchsorted(row_indices, "right") > positions

    def has_rows(self, row_indices: Array) -> bool:
        return len(row_indices) <= len(self.row_indices) and bool(self._locate_rows(row_indices)[1].all())

    def get_columns(self, row_indices: Array) -> list[pa.Array]:
        """Return the text of `row_indices` by column, with "…" for the rows that are not cached."""
        positions, is_cached = self._locate_rows(row_indices)
        take_indices = pa.array(positions, mask=~is_cached)
        return [pc.fill_null(text.take(take_indices), _UNREAD_PLACEHOLDER).cast(pa.string()) for text in self.texts]


def _order_columns(load_result: LoadResult, profile: TableProfile) -> list[str]:
    """Return the column names with the id, truth and models first, so that they are visible in a wide file."""
    roles = load_result.roles
    first_id = next((name for name, column in profile.columns.items() if column.is_id), None)
    leading_names = {first_id, roles.truth, *roles.models}
    return sorted(profile.columns, key=lambda name: name not in leading_names)


class FileRows:
    """Read and sort the raw rows of a loaded file. `names` are in display order."""

    def __init__(self, load_result: LoadResult, progress: Progress) -> None:
        self.load_result, columns = load_result, load_result.columns
        profile = TableProfile(columns)
        self.names = _order_columns(load_result, profile)
        self.numeric_flags = [profile[name].is_numeric and not profile[name].is_id for name in self.names]
        self.line_numbers = columns.get_line_numbers()
        self.max_cached_rows = max(MAX_CACHED_CELLS // len(self.names), _MIN_CACHED_ROWS)
        self._is_small = columns.row_count <= self.max_cached_rows
        # A small file is cached entirely; a large one starts with an empty cache.
        self.cells = CellCache(np.empty(0, np.intp), [pa.array([], pa.large_string())] * len(self.names))
        if self._is_small:
            self.cells = self.read_cells(np.arange(columns.row_count), self.names, progress)
        self._last_order: tuple[int, Array] | None = None

    def read_cells(self, row_indices: Array, names: list[str], progress: Progress) -> CellCache:
        sorted_indices = np.sort(row_indices)
        return CellCache(sorted_indices, self.load_result.columns.read_cells(names, sorted_indices, progress))

    def get_sort_order(self, column_index: int, progress: Progress) -> Array:
        """Return the row indices in ascending order of `column_index`, caching the latest result."""
        cached = self._last_order
        if cached is None or cached[0] != column_index:
            cached = self._last_order = column_index, self._compute_sort_order(column_index, progress)
        return cached[1]

    def _compute_sort_order(self, column_index: int, progress: Progress) -> Array:
        """Sort by the column numerically if it is numeric, and otherwise as text with digit strings padded."""
        name, columns = self.names[column_index], self.load_result.columns
        if self.numeric_flags[column_index] and name in columns.numbers:
            return sort_indices(columns.numbers[name].values)
        text = (
            self.cells.texts[column_index]
            if self._is_small
            else columns.read_without_caching(name, ColumnType.TEXT, progress)
        )
        if self.numeric_flags[column_index]:
            separator = columns.table.get_decimal_separator(name) or "."
            values = np.concatenate(
                map_blocks(lambda row_slice: parse_numbers(text[row_slice], separator).values, len(text))
            )
            return sort_indices(values)
        if pa.types.is_large_string(text.type) and pc.all(pc.utf8_is_digit(text)).as_py():
            text = pc.utf8_lpad(text, pc.max(pc.utf8_length(text)).as_py(), "0")
        return np.asarray(pc.sort_indices(text).to_numpy(), np.intp)
