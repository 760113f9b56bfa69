"""Read whole columns from a table on demand, each only once."""

import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array, BoolArray
from core.base.concurrency import Progress, map_in_parallel
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.column_buffers import LabelBuffer, LabelColumn, NumberBuffer, NumericColumn, TextBuffer
from core.data.sampling import draw_sample
from core.files.errors import translate_io_errors
from core.files.inputs import open_inputs
from core.files.parsing.numbers import parse_numbers
from core.files.parsing.times import strip_time_of_day
from core.files.provenance import Provenance
from core.files.table import Batch, ColumnType, RequestedColumns, TableReader, is_text_type, to_line_array, to_text
from core.settings.analysis_config import Inputs

MAX_EXAMPLES = 5
_MEMORY_CHECK_MIN_BYTES = 2**20
_BUFFER_CLASSES: dict[ColumnType, Any] = {
    ColumnType.NUMBER: NumberBuffer,
    ColumnType.LABEL: LabelBuffer,
    ColumnType.DATE: LabelBuffer,
    ColumnType.TEXT: TextBuffer,
}


def _get_available_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def _convert_to_labels(array: Any) -> LabelColumn:
    if pa.types.is_dictionary(array.type) and array.null_count:
        array = to_text(array)
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode("encode")
    return LabelColumn(array.indices.to_numpy(), to_text(array.dictionary).to_pylist())


def _convert_to_dates(array: Any) -> LabelColumn:
    """Return `array` as date labels. Dropping the time keeps each timestamp from becoming its own label."""
    if pa.types.is_timestamp(array.type):
        return _convert_to_labels(array.cast(pa.date32(), safe=False))
    if not is_text_type(array.type):
        return _convert_to_labels(array)
    if not pa.types.is_dictionary(array.type) or array.null_count:
        array = to_text(array).dictionary_encode()
    # Most columns have no time, and the regex would be recompiled for every batch.
    if not pc.any(pc.match_substring(to_text(array.dictionary), ":")).as_py():
        return _convert_to_labels(array)
    days = strip_time_of_day(to_text(array.dictionary)).dictionary_encode()
    return LabelColumn(days.indices.take(array.indices).to_numpy(), days.dictionary.to_pylist())


def _convert_to_numbers(array: Any) -> NumericColumn:
    parsed = parse_numbers(array, ".")
    example_indices = parsed.unparsable_rows[:MAX_EXAMPLES]
    cells = to_text(array.take(example_indices)).to_pylist() if len(example_indices) else []
    return NumericColumn(parsed.values, parsed.unparsable_rows, dict(zip(example_indices.tolist(), cells, strict=True)))


CONVERTERS: dict[ColumnType, Callable[[Any], Any]] = {
    ColumnType.NUMBER: _convert_to_numbers,
    ColumnType.LABEL: _convert_to_labels,
    ColumnType.DATE: _convert_to_dates,
    ColumnType.TEXT: lambda array: array,
}


@dataclass(frozen=True)
class ExcludedCell:
    """A cell that caused its row to be excluded."""

    line: int
    column: str
    value: str
    file: str = ""


@dataclass(frozen=True)
class Clusters:
    """The cluster code of each row, from the id `column`, and the number of distinct clusters."""

    column: str
    codes: Array
    count: int


class ColumnStore:
    """An open table, with a cache of the columns read so far for each ColumnType."""

    summary_columns: Collection[str] = ()  # In a table of bands, the columns that restate the band or its outcomes.
    matrix_class_order: Sequence[str] = ()  # The classes of a typed or pasted confusion matrix, in its order.

    def __init__(self, inputs: Inputs, progress: Progress, table: TableReader | None = None) -> None:
        self.inputs = inputs
        self.provenance = Provenance.from_inputs(inputs)
        self.table = table or open_inputs(inputs, progress)
        with translate_io_errors(Path(inputs.main.path).name):
            self.sample = draw_sample(self.table, self._count_bytes(), progress)
        self.row_count = 0
        self.invalid_rows: dict[LazyString, Array] = {}
        self.numbers: dict[str, NumericColumn] = {}
        self.labels: dict[str, LabelColumn] = {}
        self.dates: dict[str, LabelColumn] = {}
        self.texts: dict[str, Any] = {}
        # The cached result of `find_clusters` for each id column.
        self.clusters: dict[str, Clusters | None] = {}
        # The column profiles in use, by name. They refer to this store, so strong references would form a cycle.
        self.profiles: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._batch_offsets: list[int] = []
        self._batch_sources: list[tuple[range | Array, str]] = []

    def _count_bytes(self) -> int:
        return sum(size for size, _modified in self.provenance.file_stats.values())

    def locate_row(self, row_index: int) -> tuple[int, str]:
        """Return the line number and the file name of the row at `row_index`."""
        batch_index = bisect_right(self._batch_offsets, row_index) - 1
        lines, file_name = self._batch_sources[batch_index]
        return int(lines[row_index - self._batch_offsets[batch_index]]), file_name

    def get_line_numbers(self) -> Array:
        """Return each row's line number in its file."""
        lines = np.empty(self.row_count, np.uint32)
        for start, (batch_lines, _file) in zip(self._batch_offsets, self._batch_sources, strict=True):
            lines[start : start + len(batch_lines)] = to_line_array(batch_lines)
        return lines

    def build_example(self, row_index: int, column: str) -> ExcludedCell:
        """Return the cell at `row_index` of `column`, cut to 60 characters, for the report of excluded rows."""
        line, file_name = self.locate_row(row_index)
        cell = ""
        if column in self.numbers:
            value = self.numbers[column].values[row_index]
            cell = self.numbers[column].unparsable_cells.get(row_index, "" if np.isnan(value) else f"{value:g}")
        elif column in self.labels:
            cell = self.labels[column].texts[self.labels[column].codes[row_index]]
        return ExcludedCell(line, column, cell[:60], file_name)

    def compute_valid_row_mask(self) -> BoolArray:
        """Return a mask that is False for the totals, repeated headers and malformed rows found so far."""
        is_valid = np.ones(self.row_count, bool)
        for row_indices in self.invalid_rows.values():
            is_valid[row_indices] = False
        return is_valid

    @contextmanager
    def guard_read(self) -> Iterator[None]:
        """Raise InputError if an input has changed since it was opened, and translate I/O errors in the block."""
        with translate_io_errors(Path(self.inputs.main.path).name):
            self.provenance.require_current()
            yield

    @property
    def _caches(self) -> dict[ColumnType, dict[str, Any]]:
        return {
            ColumnType.NUMBER: self.numbers,
            ColumnType.LABEL: self.labels,
            ColumnType.DATE: self.dates,
            ColumnType.TEXT: self.texts,
        }

    def read(self, requested_columns: RequestedColumns, progress: Progress) -> None:
        """Read and cache, in one pass, the `requested_columns` that are not yet cached as the requested type."""
        caches = self._caches
        if all(name in caches[column_type] for name, column_type in requested_columns.items()):
            return
        # Several views may request one column concurrently.
        with self._lock:
            uncached = {
                name: column_type for name, column_type in requested_columns.items() if name not in caches[column_type]
            }
            if uncached:
                with self.guard_read():
                    for name, column in self._read_columns(uncached, progress).items():
                        caches[uncached[name]][name] = column

    def read_pairs(self, requested_columns: Sequence[tuple[str, ColumnType]], progress: Progress) -> None:
        """Read like `read`, but allow several types per column. Each additional type costs another pass."""
        self.read(dict(requested_columns), progress)
        for name, column_type in requested_columns:
            self.read({name: column_type}, progress)

    def read_without_caching(self, name: str, column_type: ColumnType, progress: Progress) -> Any:
        """Return column `name` as `column_type`, from the cache if it is there, without adding it."""
        if name in self._caches[column_type]:
            return self._caches[column_type][name]
        with self._lock, self.guard_read():
            return self._read_columns({name: column_type}, progress)[name]

    def read_cells(self, names: Sequence[str], row_indices: Array, progress: Progress) -> list[Any]:
        """Read the text of columns `names` at the ascending `row_indices` from the file, bypassing the cache."""
        with self.guard_read():
            cells = self.table.read_cells(names, row_indices, progress)
            self.provenance.require_current()
        return cells

    def add_blank_column(self, name: str) -> None:
        """Cache an all-blank column `name` in place of one that the table lacks."""
        self.labels[name] = LabelColumn(np.zeros(self.row_count, np.int32), [""])
        self.numbers[name] = NumericColumn(np.full(self.row_count, np.nan), np.empty(0, np.intp), {})

    def _read_columns(self, requested_columns: RequestedColumns, progress: Progress) -> dict[str, Any]:
        """Read all rows of `requested_columns`, and update `row_count` and `invalid_rows`.

        Raise MemoryError as soon as the projected size exceeds the available memory.
        """

        def convert_batch(batch: Batch) -> tuple[Batch, dict[str, Any]]:
            return batch, {
                name: CONVERTERS[column_type](batch.columns[name]) for name, column_type in requested_columns.items()
            }

        buffers = {name: _BUFFER_CLASSES[column_type](name) for name, column_type in requested_columns.items()}
        batch_offsets, batch_sources, invalid_rows = [], [], defaultdict(list)
        row_count, required_bytes, get_available_bytes = 0, 0, cache(_get_available_memory)
        for batch, columns in map_in_parallel(convert_batch, self.table.iter_batches(requested_columns)):
            progress.report(LazyString("Reading the data"), batch.read_fraction)
            required_bytes += sum(
                buffers[name].append(batch_values, batch.read_fraction) for name, batch_values in columns.items()
            )
            if required_bytes > _MEMORY_CHECK_MIN_BYTES and required_bytes > get_available_bytes() * max(
                batch.read_fraction, 0.02
            ):
                raise MemoryError
            for reason, invalid_indices in batch.invalid_rows.items():
                invalid_rows[reason].append(invalid_indices + row_count)
            batch_offsets.append(row_count)
            batch_sources.append((batch.line_numbers, batch.file))
            row_count += len(batch.line_numbers)
        if not row_count:
            raise InputError(LazyString("The table has a header but no rows."))
        self.profiles.clear()  # A full pass may change the decimal separator of a column.
        self.row_count, self._batch_offsets, self._batch_sources = row_count, batch_offsets, batch_sources
        # A row found invalid while reading one column is invalid for the others too.
        for reason, invalid_indices in self.invalid_rows.items():
            invalid_rows[reason].append(invalid_indices)
        self.invalid_rows = {
            reason: np.unique(np.concatenate(index_arrays)) for reason, index_arrays in invalid_rows.items()
        }
        return {name: column.to_column() for name, column in buffers.items()}
