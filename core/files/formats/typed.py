"""Formats whose columns carry their own names and types."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from core.base import column_keywords
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice
from core.files.blob import Blob
from core.files.file_reader import FileReader
from core.files.formats.arrow_types import has_utc_timestamps, normalize_array
from core.files.formats.vectors import extract_vector_element, get_vector_length
from core.files.parsing.headers import REPEATED_HEADER, RepeatedHeaderDetector
from core.files.parsing.times import build_local_time_notice
from core.files.parsing.totals import TOTAL_ROW, find_subtotal_columns, find_subtotal_rows
from core.files.table import (
    BATCH_ROWS,
    Batch,
    HeadSample,
    RequestedColumns,
    compute_sample_size,
    make_unique_names,
    to_text,
)
from core.settings.analysis_config import Source

_BATCH_CELLS, _MIN_BATCH_ROWS = 2**21, 2**12
RawBatch = tuple[Any, float]  # An Arrow record batch, and the fraction of the file read.


class TypedReader(FileReader):
    """Base reader for typed formats. A probability vector, as from Spark ML, becomes one column per element."""

    def __init__(self, blob: Blob, source: Source) -> None:
        super().__init__(blob, source)
        fields = self._read_field_names()
        sample_size = compute_sample_size(len(fields))
        self._unreadable_fields: set[str] = set()
        head_arrays = self._read_decodable_head_arrays(fields, sample_size)
        column_sources: list[tuple[str, int | None]] = []
        for field in fields:
            length = (
                get_vector_length(head_arrays[field][1])
                if field in head_arrays and column_keywords.SCORE.occurs_in(field)
                else 0
            )
            column_sources += [(field, index) for index in range(length)] or [(field, None)]
        self.names = make_unique_names(
            [field if index is None else f"{field}[{index}]" for field, index in column_sources]
        )
        self._column_sources = dict(zip(self.names, column_sources, strict=True))
        self._utc_fields = {field for field, (_type, array) in head_arrays.items() if has_utc_timestamps(array)}
        row_count = max((len(array) for _type, array in head_arrays.values()), default=0)
        columns: dict[str, list[str]] = {
            name: to_text(self._extract_column(head_arrays, name, row_count)).to_pylist() if row_count else []
            for name in self.names
        }
        self.head = HeadSample(columns, list(range(1, row_count + 1)))
        self._add_conversion_notices(head_arrays)
        # A table that was converted from a report still has its headers and subtotals.
        self._header_detector = RepeatedHeaderDetector({name: name for name in self.names})
        self._subtotal_columns = find_subtotal_columns(self.head)

    @abstractmethod
    def _read_field_names(self) -> list[str]: ...

    @abstractmethod
    def _iter_record_batches(self, fields: list[str], batch_size: int) -> Iterator[RawBatch]:
        """Yield consecutive record batches of `fields`, of about `batch_size` rows where the format allows."""

    def _read_head_arrays(self, fields: list[str], row_count: int) -> dict[str, tuple[Any, Any]]:
        """Return (Arrow field, array) by name for up to `row_count` rows of the first non-empty batch."""
        with closing(self._iter_record_batches(fields, row_count)) as record_batches:  # type: ignore[type-var]
            return next(
                (
                    _index_by_field_name(record_batch[:row_count])
                    for record_batch, _read_fraction in record_batches
                    if len(record_batch)
                ),
                {},
            )

    def _read_decodable_head_arrays(self, fields: list[str], row_count: int) -> dict[str, tuple[Any, Any]]:
        """Read the head of `fields`, skipping undecodable ones unless their names suggest they have a role."""
        try:
            return self._read_head_arrays(fields, row_count)
        except pa.ArrowException, InputError:
            head_arrays: dict[str, tuple[Any, Any]] = {}
            for field in fields:
                try:
                    head_arrays |= self._read_head_arrays([field], row_count)
                except pa.ArrowException, InputError:
                    if column_keywords.is_familiar(field) or column_keywords.MODEL.occurs_in(field):
                        raise
                    self._unreadable_fields.add(field)
            if not head_arrays:
                raise
            return head_arrays

    def _add_conversion_notices(self, head_arrays: dict[str, tuple[Any, Any]]) -> None:
        for name, (field, _index) in self._column_sources.items():
            if field in self._unreadable_fields:
                self._add_notice(
                    Notice(LazyString("Column “{column}” cannot be read, and is left blank.", column=name))
                )
            elif field in self._utc_fields:
                self._column_notices[name] = build_local_time_notice(name)
            elif field in head_arrays and pa.types.is_duration(head_arrays[field][1].type):
                self._column_notices[name] = Notice(
                    LazyString("The durations in “{column}” are in seconds.", column=name)
                )

    def _extract_column(self, arrays: dict[str, tuple[Any, Any]], name: str, row_count: int) -> Any:
        """Return column `name` from `arrays`: normalised, one element of a vector, or blank if unreadable."""
        field, index = self._column_sources[name]
        if field in self._unreadable_fields:
            return pa.repeat("", row_count)
        arrow_field, array = arrays[field]
        if index is not None:
            return extract_vector_element(array, index)
        array = normalize_array(array, arrow_field, field in self._utc_fields)
        return to_text(array) if pa.types.is_nested(array.type) else array

    def _iter_raw_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        column_names = list(dict.fromkeys([*requested_columns, *self._subtotal_columns]))
        readable_fields = [
            field for field, _index in self._column_sources.values() if field not in self._unreadable_fields
        ]
        fields = (
            list({self._column_sources[name][0] for name in column_names} - self._unreadable_fields)
            or readable_fields[:1]
        )
        next_line = 1
        # Hundreds of columns at once would make a batch of gigabytes.
        batch_size = min(BATCH_ROWS, max(_BATCH_CELLS // len(fields), _MIN_BATCH_ROWS))
        for record_batch, read_fraction in self._iter_record_batches(fields, batch_size):
            for start in range(0, len(record_batch), batch_size):
                batch_slice = record_batch[start : start + batch_size]
                arrays, lines = _index_by_field_name(batch_slice), range(next_line, next_line + len(batch_slice))
                columns = {name: self._extract_column(arrays, name, len(batch_slice)) for name in column_names}
                invalid_rows = {
                    TOTAL_ROW: find_subtotal_rows({name: columns[name] for name in self._subtotal_columns}, self.head)
                }
                if len(columns) > 1 and self._header_detector.may_contain_header(columns):
                    invalid_rows[REPEATED_HEADER] = self._header_detector.find_repeats(columns, lines)
                yield Batch(columns, lines, read_fraction).with_invalid_rows(invalid_rows)
                next_line = lines.stop


def _index_by_field_name(record_batch: Any) -> dict[str, tuple[Any, Any]]:
    """Return (Arrow field, array) for each column of `record_batch`, keyed by name."""
    return {field.name: (field, array) for field, array in zip(record_batch.schema, record_batch.columns, strict=True)}
