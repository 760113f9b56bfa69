"""The base reader of a single file, which resolves its decimal separators and time zone before any join."""

import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.concurrency import cache_on_instance, map_in_parallel
from core.base.messages import Inference, Notice
from core.files.blob import Blob
from core.files.encoding import DetectedEncoding
from core.files.parsing.decimal_separator import (
    SeparatorEvidence,
    build_ambiguous_separator_error,
    collect_separator_evidence,
    has_ambiguous_cell,
    may_contain,
)
from core.files.parsing.numbers import parse_numbers
from core.files.parsing.times import UTC_TIMESTAMP_PATTERN, build_local_time_notice, to_local_dates
from core.files.table import (
    Batch,
    ColumnType,
    RequestedColumns,
    TableReader,
    compute_sample_size,
    is_text_type,
    to_text,
)
from core.settings.analysis_config import DecimalSeparator, Source

# Comma-separated text, Hive text and the typed formats never use a point as the thousands separator.
_DECIMAL_POINT_DELIMITERS = (",", "\x01", None)


class FileReader(TableReader):
    """Base class for readers of one file. Subclasses supply the raw cells through `_iter_raw_batches`."""

    def __init__(self, blob: Blob, source: Source) -> None:
        self._blob, self.source = blob, source
        # Reported once the column is requested as anything but text.
        self._column_notices: dict[str, Notice] = {}
        self._default_separator: DecimalSeparator | None = None
        self._full_scan_evidence: dict[str, SeparatorEvidence] = {}
        self._scan_lock = threading.Lock()
        self._notice_lock = threading.Lock()

    @abstractmethod
    def _iter_raw_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]: ...

    def _get_detected_encoding(self) -> DetectedEncoding | None:
        """Return None if the user or the format named the encoding, or if the text read so far is ASCII."""
        return None

    def get_inferences(self) -> list[Inference]:
        encoding = self._get_detected_encoding()
        if encoding is None:
            return []
        return encoding.build_inferences(self._blob.name)

    def _has_same_schema(self, blob: Blob) -> bool:
        """Return True if `blob` has this file's format and columns. Formats without a cheap check return False."""
        return False

    def create_sibling_reader(self, blob: Blob) -> Self | None:
        """Return a reader for `blob`, another part of the same job, or None if its schema may differ.

        The new reader reuses this reader's head sample, which saves reading its own.
        """
        if not self._has_same_schema(blob):
            return None
        sibling = copy(self)
        sibling._set_blob(blob)
        return sibling

    def _set_blob(self, blob: Blob) -> None:
        self._blob, self._full_scan_evidence = blob, {}

    def iter_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        return self._convert_batches(requested_columns, self._iter_raw_batches(requested_columns))

    def _convert_batches(self, requested_columns: RequestedColumns, raw_batches: Iterator[Batch]) -> Iterator[Batch]:
        """Return `raw_batches` with number columns normalised and UTC timestamps converted to local dates."""
        converters: dict[str, Callable[[str, Any], Any]] = {}
        for name, column_type in requested_columns.items():
            if column_type is ColumnType.NUMBER:
                converters[name] = self._normalize_numbers
            if column_type is ColumnType.DATE and self._has_utc_timestamp_text(name):
                converters[name] = self._convert_to_local_dates
                self._add_notice(build_local_time_notice(name))
            if column_type is not ColumnType.TEXT and name in self._column_notices:
                self._add_notice(self._column_notices[name])

        def convert_batch(batch: Batch) -> Batch:
            columns = {name: convert(name, batch.columns[name]) for name, convert in converters.items()}
            return replace(batch, columns=batch.columns | columns)

        return map_in_parallel(convert_batch, raw_batches)

    def _add_notice(self, notice: Notice) -> None:
        """Add `notice` unless one with the same text exists, since every pass over the rows repeats them."""
        with self._notice_lock:
            if all(str(existing.text) != str(notice.text) for existing in self.notices):
                self.notices = [*self.notices, notice]

    def _has_utc_timestamp_text(self, name: str) -> bool:
        """Return True if the column holds UTC timestamps as text. All-midnight values are zone-free dates."""
        return any(
            re.match(UTC_TIMESTAMP_PATTERN, cell) and cell[11:16] != "00:00"
            for cell in self._sample_cells_with_digits(name)
        )

    def _sample_cells_with_digits(self, name: str) -> list[str]:
        """Return the column's head cells or, if they contain no digit, the first later cells that do.

        The head sample may be blank, or may come from a sibling part.
        """
        if re.search(r"\d", "".join(self.head.columns[name])):
            return self.head.columns[name]
        for batch in self._iter_raw_batches({name: ColumnType.TEXT}):
            texts = to_text(batch.columns[name])
            if cells := texts.filter(pc.match_substring_regex(texts, r"\d"))[: compute_sample_size(1)].to_pylist():
                return list(cells)
        return []

    def _convert_to_local_dates(self, _name: str, array: Any) -> Any:
        return to_local_dates(to_text(array))

    @cache_on_instance
    def _collect_head_evidence(self, name: str) -> SeparatorEvidence:
        return collect_separator_evidence(pa.array(self.head.columns[name], pa.string()))

    @cached_property
    def head_separators(self) -> frozenset[DecimalSeparator]:
        """The decimal separators that the head sample indicates, in any column."""
        cells = [cell for column in self.head.columns.values() for cell in column[:200]]
        if proved := collect_separator_evidence(pa.array(cells, pa.string())).confirmed:
            return proved
        candidate_columns = [name for name, column in self.head.columns.items() if re.search("[.,]", "".join(column))]
        return frozenset(
            separator for name in candidate_columns for separator in self._collect_head_evidence(name).separators
        )

    def set_default_separator(self, separator: DecimalSeparator) -> None:
        self._default_separator = separator

    def _resolve_separator(self, evidence: SeparatorEvidence) -> DecimalSeparator | None:
        """Return the decimal separator indicated by `evidence`, else by the file's other columns, else the default.

        Return None if both separators are indicated, or if none is and there is no default.
        """
        separators = evidence.separators
        if self.source.delimiter in _DECIMAL_POINT_DELIMITERS and "," not in (evidence.ambiguous_cell or ""):
            # A worksheet's numeric cells are formatted with a point, whatever separator its text cells use.
            is_stored_number = evidence.ambiguous_cell and self.source.delimiter is None
            separators = evidence.confirmed
            if is_stored_number or not separators:
                separators |= {"."}
        separators = separators or self.head_separators
        if not separators:
            return self._default_separator
        return next(iter(separators)) if len(separators) == 1 else None

    def get_decimal_separator(self, name: str) -> DecimalSeparator | None:
        return self.source.decimal or self._resolve_separator(
            self._full_scan_evidence.get(name) or self._collect_head_evidence(name)
        )

    @cache_on_instance
    def _get_provisional_separator(self, name: str) -> DecimalSeparator | None:
        """Return the separator to parse with until a cell contradicts it.

        With None, the first ambiguous cell triggers a scan of the whole column.
        """
        if self.source.decimal:
            return self.source.decimal
        evidence = self._collect_head_evidence(name)
        separator = self._resolve_separator(evidence)
        return separator if separator == "." or evidence.separators else None

    def _scan_column(self, name: str) -> SeparatorEvidence:
        """Return the cached separator evidence of the whole column, which costs an extra pass over the file."""
        with self._scan_lock:
            if name not in self._full_scan_evidence:
                texts = (to_text(batch.columns[name]) for batch in self._iter_raw_batches({name: ColumnType.TEXT}))
                self._full_scan_evidence[name] = reduce(
                    or_, map_in_parallel(collect_separator_evidence, texts), SeparatorEvidence()
                )
            return self._full_scan_evidence[name]

    def _resolve_separator_by_scan(self, name: str, provisional_separator: DecimalSeparator | None) -> DecimalSeparator:
        """Return the decimal separator that the whole column indicates, or a point by default.

        Raise InputError if a cell is ambiguous and the scan is inconclusive or contradicts `provisional_separator`.
        """
        evidence = self._scan_column(name)
        separator = self._resolve_separator(evidence)
        if evidence.ambiguous_cell and (separator is None or provisional_separator not in (None, separator)):
            raise build_ambiguous_separator_error(self._blob.name, name, evidence.ambiguous_cell)
        return separator or "."

    def _normalize_numbers(self, name: str, array: Any) -> Any:
        """Return `array` as numbers, or as text with a decimal point. Unparsable cells keep their text."""
        if not is_text_type(array.type):
            return array
        texts, separator = to_text(array), self._get_provisional_separator(name)
        if separator is None and has_ambiguous_cell(texts):
            separator = self._resolve_separator_by_scan(name, None)
        if separator != "," and not may_contain(texts, ","):
            return texts
        parsed = parse_numbers(texts, separator or ".")
        if separator and parsed.has_other_separator and not self.source.decimal:
            self._resolve_separator_by_scan(name, separator)
        if not len(parsed.unparsable_rows):
            return pa.array(parsed.values)
        is_unparsable = np.zeros(len(texts), bool)
        is_unparsable[parsed.unparsable_rows] = True
        return pc.if_else(is_unparsable, texts, pa.array(parsed.values).cast(pa.string()))
