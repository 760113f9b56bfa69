"""Readers for reshaped tables: selected rows of a file, with computed columns."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from core.base.arrays import Array
from core.files.table import (
    Batch,
    ColumnType,
    HeadSample,
    RequestedColumns,
    TableReader,
    compute_sample_size,
    filter_available_columns,
    iter_with_offsets,
    to_line_array,
    to_text,
)
from core.settings.analysis_config import DecimalSeparator


class InMemoryReader(TableReader):
    """A small in-memory table that replaces `table` and keeps its source."""

    def __init__(self, table: TableReader, columns: Mapping[str, Any], lines: list[int]) -> None:
        self._columns = dict(columns)
        self.names, self.source, self.sheets = list(columns), table.source, table.sheets
        self.head = HeadSample({name: to_text(array).to_pylist() for name, array in columns.items()}, lines)

    def iter_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        yield Batch({name: self._columns[name] for name in requested_columns}, np.array(self.head.line_numbers), 1.0)


class ReshapedReader(TableReader):
    """The ascending, possibly repeated `row_indices` of `table`, with columns dropped and added."""

    def __init__(
        self, table: TableReader, row_indices: Array, dropped_columns: set[str], added_columns: Mapping[str, Any]
    ) -> None:
        self._table, self._row_indices, self._added_columns = table, row_indices, dict(added_columns)
        self.names = [*(name for name in table.names if name not in dropped_columns), *added_columns]
        self.source, self.sheets = table.source, table.sheets
        self.outcome_names, self.descriptions = table.outcome_names, table.descriptions
        self.value_labels = table.value_labels
        self.head = self._read_head()

    def get_decimal_separator(self, name: str) -> DecimalSeparator | None:
        return "." if name in self._added_columns else self._table.get_decimal_separator(name)

    def _read_head(self) -> HeadSample:
        head, sample_size = HeadSample({name: [] for name in self.names}, []), compute_sample_size(len(self.names))
        with closing(self.iter_batches(dict.fromkeys(self.names, ColumnType.TEXT))) as batches:  # type: ignore[type-var]
            for batch in batches:
                invalid_indices = np.concatenate([np.empty(0, np.intp), *batch.invalid_rows.values()])
                valid_indices = np.setdiff1d(np.arange(len(batch.line_numbers)), invalid_indices)[
                    : sample_size - len(head.line_numbers)
                ]
                head.line_numbers.extend(to_line_array(batch.line_numbers)[valid_indices].tolist())
                for name, cells in head.columns.items():
                    cells += to_text(batch.columns[name].take(valid_indices)).to_pylist()
                if len(head.line_numbers) == sample_size:
                    break
        return head

    def iter_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        source_columns = {
            name: column_type for name, column_type in requested_columns.items() if name not in self._added_columns
        }
        for start, batch in iter_with_offsets(
            self._table.iter_batches(filter_available_columns(self._table, source_columns))
        ):
            first, last = self._row_indices.searchsorted([start, start + len(batch.line_numbers)])
            local_indices = self._row_indices[first:last] - start
            if not len(local_indices):
                continue
            columns = {name: batch.columns[name].take(local_indices) for name in source_columns}
            columns |= {
                name: array[first:last] for name, array in self._added_columns.items() if name in requested_columns
            }
            invalid_rows = {
                reason: np.flatnonzero(np.isin(local_indices, invalid_indices))
                for reason, invalid_indices in batch.invalid_rows.items()
            }
            yield Batch(
                columns,
                to_line_array(batch.line_numbers)[local_indices],
                last / len(self._row_indices),
                invalid_rows,
                batch.file,
            )
            if last == len(self._row_indices):
                return
