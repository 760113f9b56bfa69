"""The file's raw rows, filtered and sorted, beside the model's decision for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.analysis.evaluator import Evaluator
from core.analysis.performance.row_listing import (
    ListingFilter,
    build_result_columns,
    compute_listing_mask,
    get_added_headings,
    sort_rows_by_error,
)
from core.analysis.tasks.base import ResultColumn
from core.base.arrays import Array, take
from core.base.concurrency import Progress
from core.base.sorting import sort_indices
from core.export.rows.file_rows import CellCache, FileRows

type SortSpec = tuple[int, bool]  # (column index, is descending)


def format_decision_columns(evaluator: Evaluator, row_indices: Array) -> list[Any]:
    """Return the decision, result and any zone column of `row_indices` as Arrow string arrays."""

    def to_arrow_text(column: ResultColumn) -> Any:
        if column.labels is None:
            return pc.fill_null(pa.array(column.values, mask=np.isnan(column.values)).cast(pa.string()), "")
        return pa.array(list(map(str, column.labels))).take(column.values.astype(int))

    return list(map(to_arrow_text, build_result_columns(evaluator, row_indices)))


@dataclass(frozen=True)
class RowListing:
    """The rows of the Rows tab in display order, with their cached cells."""

    file_rows: FileRows
    evaluator: Evaluator
    row_indices: Array  # Into the dataset, in display order.
    cells: CellCache

    @classmethod
    def build(
        cls,
        file_rows: FileRows,
        evaluator: Evaluator,
        row_query: ListingFilter,
        sort_spec: SortSpec | None,
        progress: Progress | None = None,
    ) -> RowListing:
        """List the rows that match `row_query`, ordered by `sort_spec` or else with the worst errors first."""
        mask, added_column_count = compute_listing_mask(evaluator, row_query), len(get_added_headings(evaluator, ()))
        column_index, descending = sort_spec or (0, False)
        if sort_spec is None:
            order = sort_rows_by_error(evaluator)
        elif column_index >= added_column_count:
            order = file_rows.get_sort_order(column_index - added_column_count, progress or Progress())
        else:
            row_indices = np.flatnonzero(mask)
            order = (
                row_indices[sort_indices(build_result_columns(evaluator, row_indices)[column_index - 1].values)]
                if column_index
                else row_indices
            )
        listed_indices = order.compress(take(mask, order))
        return cls(file_rows, evaluator, listed_indices[::-1] if descending else listed_indices, file_rows.cells)

    def has_cached_rows(self, start: int, stop: int) -> bool:
        return self.cells.has_rows(self.row_indices[start:stop])

    def read_window(self, position: int, progress: Progress) -> CellCache:
        """Read the cells of as many listed rows as the cache holds, centred on `position`."""
        window_size = self.file_rows.max_cached_rows
        start = max(min(position - window_size // 2, len(self.row_indices) - window_size), 0)
        return self.file_rows.read_cells(self.row_indices[start : start + window_size], self.file_rows.names, progress)

    @cached_property
    def headings(self) -> list[str]:
        return [*get_added_headings(self.evaluator, self.file_rows.names), *self.file_rows.names]

    @cached_property
    def numeric_flags(self) -> list[bool]:
        text_flags = [False for _heading in get_added_headings(self.evaluator, ())[2:]]
        return [True, not self.evaluator.dataset.classes, *text_flags, *self.file_rows.numeric_flags]

    def get_columns(self, start: int, stop: int) -> list[Any]:
        """Return the listed rows `start` to `stop` as text columns: line number, decisions, then the file's."""
        row_indices = np.ascontiguousarray(self.row_indices[start:stop])
        lines = pa.array(self.file_rows.line_numbers[row_indices]).cast(pa.string())
        return [lines, *format_decision_columns(self.evaluator, row_indices), *self.cells.get_columns(row_indices)]

    def get_rows(self, start: int, stop: int) -> list[tuple[str, ...]]:
        """Return the listed rows `start` to `stop` as tuples of text."""
        return list(zip(*(column.to_pylist() for column in self.get_columns(start, stop)), strict=True))
