"""The interface shared by all file formats: named columns, read in batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import limits
from core.base.arrays import Array
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, Notice
from core.files.arrow_init import initialize_arrow
from core.settings.analysis_config import DecimalSeparator, Source

type Row = list[str]

BATCH_ROWS = 131_072
_SAMPLE_ROWS = 2_000
_SAMPLE_CELLS = 200_000

initialize_arrow()

NOT_IN_OUTCOMES = LazyString("id not in the outcomes file")
NOT_IN_MODEL = LazyString("id not in a model's file")
UNMATCHED_REASONS = (NOT_IN_OUTCOMES, NOT_IN_MODEL)  # Such a row is still data, and may match in a third file.


class ColumnType(Enum):
    """The type to which a column will be converted. A reader may use it to skip a conversion step."""

    NUMBER = auto()  # Returned as numbers, or as text with a decimal point.
    LABEL = auto()
    DATE = auto()  # A label without its time of day.
    TEXT = auto()


type RequestedColumns = Mapping[str, ColumnType]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table. A reader yields the same rows in the same order for any requested columns."""

    columns: dict[str, Any]
    line_numbers: range | Array
    read_fraction: float
    invalid_rows: dict[LazyString, Array] = field(default_factory=dict)  # Batch-relative indices, by exclusion reason.
    file: str = ""

    def take_rows(self, row_indices: Array) -> Batch:
        """Return a batch of the rows at `row_indices`, without `invalid_rows`."""
        columns = {name: column.take(row_indices) for name, column in self.columns.items()}
        return Batch(columns, to_line_array(self.line_numbers)[row_indices], self.read_fraction, file=self.file)

    def with_invalid_rows(self, invalid_rows: Mapping[LazyString, Array]) -> Batch:
        """Return a copy with `invalid_rows` added first, so that a total row is not counted as a short row."""
        return replace(
            self,
            invalid_rows={reason: row_indices for reason, row_indices in invalid_rows.items() if len(row_indices)}
            | self.invalid_rows,
        )


@dataclass(frozen=True)
class HeadSample:
    """The first rows as text, from which roles are inferred."""

    columns: dict[str, list[str]]
    line_numbers: list[int]


class TableReader(ABC):
    """An open table: its column names, a head sample, and all rows on request."""

    names: list[str]
    head: HeadSample
    source: Source  # With the inferred settings filled in.
    sheets: Sequence[str] = ()
    other_data_sheets: Sequence[str] = ()  # Empty if the sheet was requested by name.
    may_omit_columns = False  # Whether the format omits a column that is entirely blank.
    outcome_names: Sequence[str] = ()  # The columns that come from a separate file of outcomes.
    notices: Sequence[Notice] = ()  # Reading the rows may add to these.
    descriptions: Mapping[str, str] = {}  # The variable labels of SAS, SPSS and Stata.
    value_labels: Mapping[str, Mapping[Any, str]] = {}  # The label of each code, by column.

    @abstractmethod
    def iter_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]: ...

    def read_spread_rows(self, row_count: int) -> HeadSample | None:
        """Return about `row_count` rows from all over the table, or None if it can only be read in order."""
        return None

    def get_inferences(self) -> list[Inference]:
        """Return what was inferred about the file itself. Reading the rows may add to it."""
        return []

    def read_cells(self, names: Sequence[str], row_indices: Array, progress: Progress) -> list[Any]:
        """Return one text array per column in `names`, for the ascending `row_indices` only."""
        arrays_by_batch = [[pa.array([], pa.large_string())] * len(names)]
        for batch in self.iter_selected_batches(dict.fromkeys(names, ColumnType.TEXT), row_indices) if names else ():
            progress.report(LazyString("Reading the data"), batch.read_fraction)
            if len(batch.line_numbers):
                arrays_by_batch.append([to_text(batch.columns[name]).cast(pa.large_string()) for name in names])
        return [pa.concat_arrays(column) for column in zip(*arrays_by_batch, strict=True)]

    def iter_selected_batches(self, requested_columns: RequestedColumns, row_indices: Array) -> Iterator[Batch]:
        """Yield batches of the ascending `row_indices`, without `invalid_rows`. Other rows may be left unparsed."""
        for start, batch in iter_with_offsets(self.iter_batches(requested_columns)):
            yield batch.take_rows(to_batch_indices(row_indices, start, len(batch.line_numbers)))
            if not len(row_indices) or start + len(batch.line_numbers) > row_indices[-1]:
                return

    def get_decimal_separator(self, name: str) -> DecimalSeparator | None:
        """Return the decimal separator of column `name`, or None if it is unknown or differs between rows."""
        return "."

    def set_default_separator(self, separator: DecimalSeparator) -> None:  # noqa: B027
        """Set the decimal separator to use where a file itself indicates none."""


def filter_available_columns(table: TableReader, requested_columns: RequestedColumns) -> RequestedColumns:
    """Return the `requested_columns` that `table` has, or else its first column so that rows can be counted."""
    names = set(table.names)
    return {name: column_type for name, column_type in requested_columns.items() if name in names} or {
        table.names[0]: ColumnType.TEXT
    }


def merge_notices(tables: Iterable[TableReader]) -> list[Notice]:
    """Return the notices of all `tables`, deduplicated by text."""
    return list({str(notice.text): notice for table in tables for notice in table.notices}.values())


def collect_inferences(tables: Iterable[TableReader]) -> list[Inference]:
    """Return the inferences of `tables`, with only the first of those that have the same summary."""
    inferences: dict[str, Inference] = {}
    for table in tables:
        for inference in table.get_inferences():
            inferences.setdefault(str(inference.summary), inference)
    return list(inferences.values())


def iter_with_offsets(batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    """Yield each batch with the number of rows before it, as (offset, batch)."""
    offset = 0
    for batch in batches:
        yield offset, batch
        offset += len(batch.line_numbers)


def merge_batches(irregular_batch: Batch, regular_batch: Batch) -> Batch:
    """Merge two batches in line order. Only `irregular_batch` may have invalid rows."""
    lines = np.concatenate([irregular_batch.line_numbers, regular_batch.line_numbers])
    order = np.argsort(lines, kind="stable")
    columns = {
        name: pa.concat_arrays([cells, regular_batch.columns[name]]).take(order)
        for name, cells in irregular_batch.columns.items()
    }
    invalid_rows = {
        reason: lines[order].searchsorted(lines[row_indices])
        for reason, row_indices in irregular_batch.invalid_rows.items()
    }
    return Batch(columns, lines[order], regular_batch.read_fraction, invalid_rows)


def to_batch_indices(row_indices: Array, offset: int, row_count: int) -> Array:
    """Return the ascending `row_indices` in the `row_count` rows from `offset`, relative to `offset`."""
    first, last = row_indices.searchsorted([offset, offset + row_count])
    return row_indices[first:last] - offset


def to_line_array(lines: range | Array) -> Array:
    return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines


def compute_sample_size(column_count: int) -> int:
    """Return the number of rows in a head sample. Raise InputError if `column_count` exceeds the limit."""
    if column_count > limits.MAX_COLUMNS:
        raise InputError(
            LazyString(
                "The table has {n} columns; the limit is {limit}. Save only the columns that you need.",
                n=f"{column_count:,}",
                limit=f"{limits.MAX_COLUMNS:,}",
            )
        )
    return min(_SAMPLE_ROWS, max(50, _SAMPLE_CELLS // max(column_count, 1)))


def is_text_type(data_type: Any) -> bool:
    if pa.types.is_dictionary(data_type):
        return is_text_type(data_type.value_type)
    return bool(pa.types.is_string(data_type) or pa.types.is_large_string(data_type))


def get_string_buffers(texts: Any) -> tuple[Array, Array]:
    """Return the bytes of an Arrow string array, and the offsets of each cell's start and the last one's end."""
    _valid, offsets, data = texts.buffers()
    cell_offsets = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[cell_offsets[0] : cell_offsets[-1]], cell_offsets - cell_offsets[0]


def _format_nested_values(array: Any) -> Any:
    try:
        return pa.array(["" if value is None else str(value) for value in array.to_pylist()], pa.string())
    except ValueError, OverflowError, KeyError, pa.ArrowException:
        # A nested date or time zone cannot be represented in Python.
        return pc.if_else(array.is_valid(), "…", "")


def to_text(array: Any) -> Any:
    """Convert any Arrow array to strings, with "" for null."""
    if pa.types.is_dictionary(array.type):
        return pc.fill_null(to_text(array.dictionary).take(array.indices), "")
    if pa.types.is_nested(array.type):
        return _format_nested_values(array)
    try:
        text = array.cast(pa.string())
    except pa.ArrowNotImplementedError:
        return _format_nested_values(array)
    except pa.ArrowInvalid:
        # Binary values that are not UTF-8, such as a hashed id.
        return pa.array([value.hex() if value else "" for value in array.to_pylist()], pa.string())
    if text.null_count:
        text = pc.fill_null(text, "")
    if pa.types.is_floating(array.type) and pc.any(pc.match_substring(text, "e+")).as_py():
        # Arrow writes 12345678901 as 1.2345678901e+10, which no id would match.
        is_integer = pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**63))
        digits = pc.if_else(is_integer, array, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.coalesce(digits, text)
    if pa.types.is_decimal(array.type):
        # A warehouse's DECIMAL(38, 10) writes the id 7 as 7.0000000000, and 0 as 0E-10.
        return pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$|^(0)E-\d+$", r"\1\2")
    if pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    return text


def make_unique_names(header: Sequence[str]) -> list[str]:
    """Return unique column names for `header`, with "column N" for blank cells.

    Every copy of a duplicate is numbered, so that the bare name cannot silently refer to the first.
    """
    stems = [
        " ".join(cell.replace("\ufeff", "").split()) or f"column {position}" for position, cell in enumerate(header, 1)
    ]
    name_counts = Counter(stems)
    names: dict[str, None] = {}
    for stem in stems:
        numbered = (
            name
            for copy_number in count(1)
            if (name := f"{stem} ({copy_number})") not in names and name not in name_counts
        )
        names[stem if name_counts[stem] == 1 else next(numbered)] = None
    return list(names)
