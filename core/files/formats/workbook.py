"""The reader for Excel and OpenDocument worksheets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice, format_name_list
from core.files.blob import Blob
from core.files.file_reader import FileReader
from core.files.formats.sheet_metadata import MergedRange
from core.files.formats.sheet_process import Sheet, read_sheet
from core.files.parsing.headers import REPEATED_HEADER, RepeatedHeaderDetector
from core.files.parsing.layout import TAIL_ROWS, build_head_sample, find_layout
from core.files.parsing.times import DAY_SECONDS, format_duration
from core.files.parsing.totals import TOTAL_ROW, find_subtotal_rows, is_total_row
from core.files.table import Batch, RequestedColumns, Row, compute_sample_size, to_text
from core.settings.analysis_config import Source

_TIMESTAMP_PATTERN = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
# Excel counts days from one of two epochs, and includes a nonexistent 29 February 1900.
_WINDOWS_EPOCH, _LEAP_DAY, _MAC_EPOCH = (np.datetime64(day, "s") for day in ("1899-12-31", "1900-03-01", "1904-01-01"))


def _take_rows(columns: list[Any], indices: Any) -> list[Row]:
    return [list(row) for row in zip(*(column.take(indices).to_pylist() for column in columns), strict=True)]


def _restore_precision(text: Any, numbers: Any) -> Any:
    """Return `text`, with the value from `numbers` wherever the two differ numerically.

    Read as text, a number is truncated to nine decimals; read as a number, a long id loses digits.
    """
    is_numeric = pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$")
    is_truncated = pc.fill_null(pc.not_equal(pc.if_else(is_numeric, text, None).cast(pa.float64()), numbers), False)
    return pc.if_else(is_truncated, to_text(numbers), text) if pc.any(is_truncated).as_py() else text


def _format_durations(text: Any) -> Any:
    """Rewrite timestamps just after Excel's epoch, which are durations or times of day, in the form 25:30:00."""
    if not pc.any(pc.or_(pc.starts_with(text, "1899-12-3"), pc.starts_with(text, "190"))).as_py():
        return text
    is_timestamp = pc.match_substring_regex(text, _TIMESTAMP_PATTERN)
    timestamps = pc.strptime(pc.utf8_slice_codeunits(text.filter(is_timestamp), 0, 19), "%Y-%m-%d %H:%M:%S", "s", True)
    timestamps = timestamps.to_numpy(zero_copy_only=False)
    if not len(timestamps) or not timestamps.max() < np.datetime64("1905"):
        return text
    seconds = (timestamps - _WINDOWS_EPOCH).astype(np.int64) + np.where(timestamps >= _LEAP_DAY, DAY_SECONDS, 0)
    if timestamps.min() >= _MAC_EPOCH:
        seconds = (timestamps - _MAC_EPOCH).astype(np.int64)
    return pc.replace_with_mask(text, is_timestamp, pa.array(map(format_duration, seconds.tolist()), pa.string()))


def _map_merged_rows(merged_ranges: list[MergedRange], row_count: int) -> dict[int, Array]:
    """Return, for each column with merged cells, the index of the row that supplies each row's value."""
    source_rows: dict[int, Array] = {}
    for first_row, last_row, column in merged_ranges:
        if column not in source_rows:
            source_rows[column] = np.arange(row_count)
        source_rows[column][first_row : last_row + 1] = first_row
    return source_rows


def _iter_sheet_notices(sheet: Sheet) -> Iterator[Notice]:
    if sheet.other_data_sheets:
        other_names = format_name_list(sheet.other_data_sheets)
        yield Notice(
            LazyString(
                "Only sheet “{name}” was read. There is more data in {names}.", name=sheet.name, names=other_names
            )
        )
    if sheet.metadata is None:
        yield Notice(
            LazyString("Merged cells and hidden rows could not be looked for in sheet “{name}”.", name=sheet.name)
        )
    elif sheet.metadata.has_hidden_rows:
        text = LazyString(
            "Sheet “{name}” has rows that are hidden, or filtered out. They were read like the others.", name=sheet.name
        )
        yield Notice(text)


class WorkbookReader(FileReader):
    def __init__(self, blob: Blob, source: Source, progress: Progress) -> None:
        super().__init__(blob, source)
        sheet = read_sheet(blob.read(), blob.name, source.sheet, progress)
        self.sheets, self.notices = sheet.all_names, list(_iter_sheet_notices(sheet))
        self.other_data_sheets = sheet.other_data_sheets
        if not sheet.texts:
            raise InputError(LazyString("Sheet “{name}” is empty.", name=sheet.name), "sheet", self.sheets)
        texts, numbers = [_format_durations(to_text(text)) for text in sheet.texts], list(sheet.numbers)
        non_empty_rows = np.flatnonzero(reduce(pc.or_, (pc.match_substring_regex(text, r"\S") for text in texts)))
        source_rows = _map_merged_rows(sheet.metadata.merged_ranges if sheet.metadata else [], len(texts[0]))
        for position, column_index in enumerate(sheet.column_indices):
            if column_index in source_rows:
                texts[position], numbers[position] = (
                    texts[position].take(source_rows[column_index]),
                    numbers[position].take(source_rows[column_index]),
                )
        head_indices = non_empty_rows[: compute_sample_size(len(texts)) + 20]
        head_columns = [
            _restore_precision(text.take(head_indices), number.take(head_indices))
            for text, number in zip(texts, numbers, strict=True)
        ]
        rows, lines = _take_rows(head_columns, np.arange(len(head_indices))), (head_indices + 1).tolist()
        layout = find_layout(rows, lines, source.header_row)
        data_rows = rows[layout.first_data_index :]
        self.names = layout.names
        self.head = build_head_sample(self.names, data_rows, lines[layout.first_data_index :])
        self.source = replace(
            source, sheet=sheet.name, header_row=0 if layout.header_index is None else lines[layout.header_index]
        )
        data_indices = non_empty_rows[layout.first_data_index :]
        if source.keeps_blank_rows and len(data_indices):
            first_index = data_indices[0] if layout.header_index is None else lines[layout.header_index]
            data_indices = np.arange(first_index, data_indices[-1] + 1)
        self._line_numbers = data_indices + 1
        self._texts = {name: text.take(data_indices) for name, text in zip(self.names, texts, strict=True)}
        self._stored_numbers = {
            name: number.take(data_indices) for name, number in zip(self.names, numbers, strict=True)
        }
        self._invalid_rows = self._find_non_data_rows(RepeatedHeaderDetector(layout.header_cells), data_rows)

    def _find_non_data_rows(
        self, header_detector: RepeatedHeaderDetector, head_rows: list[Row]
    ) -> dict[LazyString, Array]:
        """Return the indices of repeated headers and total rows, keyed by exclusion reason."""
        tail = np.arange(len(self._line_numbers))[-TAIL_ROWS:]
        totals = tail[[is_total_row(row, head_rows) for row in _take_rows(list(self._texts.values()), tail)]]
        return {
            REPEATED_HEADER: header_detector.find_repeats(self._texts, self._line_numbers),
            TOTAL_ROW: np.union1d(totals, find_subtotal_rows(self._texts, self.head)),
        }

    def _iter_raw_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        columns = {
            name: _restore_precision(self._texts[name], self._stored_numbers[name]) for name in requested_columns
        }
        yield Batch(columns, self._line_numbers, 1.0).with_invalid_rows(self._invalid_rows)
