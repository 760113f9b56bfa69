"""The delimited-text reader. Arrow parses regular chunks; only irregular ones are parsed row by row."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from core.base import limits
from core.base.arrays import Array
from core.base.concurrency import cache_on_instance, map_in_parallel
from core.base.i18n import LazyString
from core.base.messages import Notice
from core.files.blob import Blob
from core.files.byte_patterns import contains_pattern, escape_bytes, is_utf_8
from core.files.encoding import DetectedEncoding
from core.files.file_reader import FileReader
from core.files.parsing.column_projection import (
    compute_complete_row_mask,
    find_record_start_lines,
    select_columns,
    select_lines,
)
from core.files.parsing.delimiters import infer_delimiter
from core.files.parsing.headers import REPEATED_HEADER, RepeatedHeaderDetector
from core.files.parsing.layout import TAIL_ROWS, build_head_sample, count_filled_cells, find_layout
from core.files.parsing.numbers import try_cast_numbers
from core.files.parsing.quotes import HIVE_DELIMITER, RecordParser
from core.files.parsing.text import Chunk, TextFile, build_decoding_error, build_not_text_error, is_binary
from core.files.parsing.totals import TOTAL_ROW, find_subtotal_rows, is_total_row, may_contain_subtotals
from core.files.table import (
    Batch,
    ColumnType,
    HeadSample,
    RequestedColumns,
    Row,
    compute_sample_size,
    get_string_buffers,
    merge_batches,
    to_batch_indices,
    to_line_array,
)
from core.settings.analysis_config import Source

TOO_MANY_CELLS = LazyString("more cells than the header")
TOO_FEW_CELLS = LazyString("row cut short")
_MIN_PROJECTION_RATIO = 5  # File columns per requested column from which projecting before parsing is faster.
_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
_ARROW_TYPES = {
    ColumnType.NUMBER: pa.float64(),
    ColumnType.LABEL: _DICTIONARY_TYPE,
    ColumnType.DATE: _DICTIONARY_TYPE,
    ColumnType.TEXT: pa.string(),
}
# A cell truncated by bytes may end mid-character. Any other invalid byte indicates a wrong encoding.
_MISDECODED_PATTERN = "^\ufffd|\ufffd."


def _split_lines(data: bytes) -> list[str]:
    # Python's csv module on Windows can end lines with \r\r\n, which is still one line end.
    return list(io.StringIO(data.decode(errors="replace").replace("\r\r\n", "\n"), newline=""))


def _read_first_line(blob: Blob) -> bytes:
    with blob.open() as (stream, _get_read_fraction):
        return stream.readline(limits.MAX_LINE_BYTES)


class DelimitedReader(FileReader):
    def __init__(self, blob: Blob, source: Source) -> None:
        super().__init__(blob, source if source.pasted is None else replace(source, encoding="utf-8"))
        self._set_blob(blob)
        with closing(self._file.iter_chunks(limits.MAX_LINE_BYTES)) as chunks:  # type: ignore[type-var]
            data = next((chunk.utf_8_bytes for chunk in chunks), b"")
        if is_binary(data):
            raise build_not_text_error()
        lines = _split_lines(data)
        self._delimiter = source.delimiter or infer_delimiter(lines)
        self._parser = RecordParser(self._delimiter, lines)
        max_column_count = max((line.count(self._delimiter) + 1 for line in lines[:100]), default=1)
        records = list(
            islice(
                self._parser.iter_records(lines, 1),
                compute_sample_size(max_column_count if self._delimiter != " " else 1) + 20,
            )
        )
        line_numbers, rows = [line_number for line_number, _row in records], [row for _line_number, row in records]
        layout = find_layout(rows, line_numbers, source.header_row)
        header_row = 0 if layout.header_index is None else line_numbers[layout.header_index]
        self.names = layout.names
        self.source = replace(source, encoding=self._file.encoding, delimiter=self._delimiter, header_row=header_row)
        if not is_utf_8(data):
            self._check_decoding(pa.array(self.names), [header_row] * len(self.names))
        self._header_detector = RepeatedHeaderDetector(layout.header_cells)
        self._head_rows = rows[layout.first_data_index :]
        self._first_data_line = line_numbers[layout.first_data_index] if self._head_rows else len(lines) + 1
        self.head = build_head_sample(self.names, self._head_rows, line_numbers[layout.first_data_index :])
        # A pasted table with an explicit decimal separator already has full precision.
        if source.pasted is not None and not source.decimal:
            from core.files.formats.clipboard import build_rounding_notices

            self._column_notices = build_rounding_notices(self.head)
        # Arrow would keep both the padding before a quote and the quote itself.
        has_padded_quote = re.search(re.escape(self._delimiter.encode()) + b' +"', data[:65_536])
        self._can_use_arrow = self._delimiter.isascii() and not has_padded_quote

    def _set_blob(self, blob: Blob) -> None:
        super()._set_blob(blob)
        # All parts of a job share one encoding, so the one detected for a part applies to its siblings.
        self._file = TextFile(blob, self.source.encoding)
        self._line_numbers_by_chunk: list[range | Array] = []
        self._last_filled_line = 0  # Blank rows are read up to this line.

    def _get_detected_encoding(self) -> DetectedEncoding | None:
        return self._file.detected_encoding

    def _has_same_schema(self, blob: Blob) -> bool:
        first_line, other_first_line = _read_first_line(self._blob), _read_first_line(blob)
        if self.source.header_row:
            return self.source.header_row == 1 and first_line == other_first_line
        delimiter = self._delimiter.encode()
        return self._first_data_line == 1 and first_line.count(delimiter) == other_first_line.count(delimiter) > 0

    def read_spread_rows(self, row_count: int) -> HeadSample | None:
        lines = self._file.read_spread_lines(row_count)
        rows = [row for row in map(self._parser.parse_single_line, lines) if len(row) == len(self.names)]
        # A quoted cell with a line break makes a line no record.
        if len(rows) < 0.9 * row_count:
            return None
        return build_head_sample(self.names, rows, range(len(rows)))

    def _iter_chunks(self) -> Iterator[Chunk]:
        """Return the file's chunks, up to four times larger for a wide table to amortise per-chunk overhead."""
        return self._file.iter_chunks(limits.MAX_LINE_BYTES * min(1 + len(self.names) // 64, 4))

    @cache_on_instance
    def _is_plain_numeric(self, name: str) -> bool:
        """Return True if the head sample shows that Arrow can parse the column as numbers without cleaning."""
        cells = self.head.columns[name]
        cells_with_digits = [cell.strip() for cell in cells if cell[-1:].isdigit() or any(map(str.isdigit, cell))]
        return (
            self._get_provisional_separator(name) == "."
            and try_cast_numbers(pa.array(cells_with_digits, pa.string()), ".") is not None
        )

    def _resolve_parse_types(self, requested_columns: RequestedColumns) -> RequestedColumns:
        """Return `requested_columns` with number columns that need cleaning changed to text."""
        formatted_columns = [
            name
            for name, column_type in requested_columns.items()
            if column_type is ColumnType.NUMBER and not self._is_plain_numeric(name)
        ]
        return {**requested_columns, **dict.fromkeys(formatted_columns, ColumnType.TEXT)}

    def _find_last_filled_line(self) -> int:
        """Return the number of the file's last line that has a non-blank cell."""
        last_line, blank_bytes = 0, b' \t\r\n"' + self._delimiter.encode()
        for chunk in self._iter_chunks():
            if filled_bytes := chunk.utf_8_bytes.rstrip(blank_bytes):
                last_line = chunk.first_line + len(_split_lines(filled_bytes)) - 1
        return last_line

    def _iter_raw_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        requested_columns = self._resolve_parse_types(requested_columns)
        if self.source.keeps_blank_rows and not self._last_filled_line:
            self._last_filled_line = self._find_last_filled_line()

        def parse_chunk(chunk: Chunk) -> tuple[Batch, list[int]]:
            stray_quote_lines: list[int] = []
            return self._parse_chunk(self._skip_header(chunk), requested_columns, stray_quote_lines), stray_quote_lines

        is_reported, line_numbers_by_chunk = False, []
        for batch, stray_quote_lines in map_in_parallel(parse_chunk, self._iter_chunks()):
            line_numbers_by_chunk.append(batch.line_numbers)
            if stray_quote_lines and not is_reported:
                text = LazyString(
                    "The quote on line {line} of “{file}” does not enclose a cell, so it was read as text.",
                    line=stray_quote_lines[0],
                    file=self._blob.name,
                )
                self._add_notice(Notice(text))
                is_reported = True
            yield batch
        self._line_numbers_by_chunk = line_numbers_by_chunk

    def iter_selected_batches(self, requested_columns: RequestedColumns, row_indices: Array) -> Iterator[Batch]:
        """Return batches of `row_indices` only. After one full pass, only their lines are parsed."""
        if not self._line_numbers_by_chunk:
            return super().iter_selected_batches(requested_columns, row_indices)
        parse_types = self._resolve_parse_types(requested_columns)

        def parse_selected_rows(chunk_info: tuple[Chunk, range | Array, int]) -> Batch:
            chunk, lines, start = chunk_info
            chunk, local_indices = self._skip_header(chunk), to_batch_indices(row_indices, start, len(lines))
            if not len(local_indices):
                return Batch(
                    dict.fromkeys(requested_columns, pa.array([], pa.string())), local_indices, chunk.read_fraction
                )
            if isinstance(lines, range) and (
                selected_batch := self._parse_regular(select_lines(chunk, local_indices), parse_types)
            ):
                return replace(selected_batch, line_numbers=local_indices + lines.start)
            return self._parse_cells(chunk, parse_types, []).take_rows(local_indices)

        starts = accumulate(map(len, self._line_numbers_by_chunk), initial=0)
        chunks = zip(self._iter_chunks(), self._line_numbers_by_chunk, starts, strict=False)
        return self._convert_batches(requested_columns, map_in_parallel(parse_selected_rows, chunks))

    def _skip_header(self, chunk: Chunk) -> Chunk:
        """Return `chunk` without the lines before the first data line."""
        skip_count = self._first_data_line - chunk.first_line
        if skip_count <= 0:
            return chunk
        remainder = re.split(rb"\r{0,2}\n|\r", chunk.raw_bytes, maxsplit=skip_count)[skip_count:]
        return replace(chunk, raw_bytes=b"".join(remainder), first_line=self._first_data_line)

    def _parse_chunk(self, chunk: Chunk, requested_columns: RequestedColumns, stray_quote_lines: list[int]) -> Batch:
        """Parse `chunk` and mark its repeated headers and total rows as invalid."""
        batch = self._parse_cells(chunk, requested_columns, stray_quote_lines)
        header_rows = total_rows = np.empty(0, np.intp)
        may_have_header = self._header_detector.may_contain_header(batch.columns)
        may_have_subtotals = may_contain_subtotals(chunk.raw_bytes, chunk.encoding)
        if may_have_header or may_have_subtotals:
            all_columns_batch = self._parse_cells(chunk, dict.fromkeys(self.names, ColumnType.TEXT), [])
            if may_have_header:
                header_rows = self._header_detector.find_repeats(
                    all_columns_batch.columns, all_columns_batch.line_numbers
                )
            if may_have_subtotals:
                total_rows = np.setdiff1d(find_subtotal_rows(all_columns_batch.columns, self.head), header_rows)
        if chunk.is_last:
            total_rows = np.union1d(total_rows, self._find_trailing_totals(chunk, batch))
        return batch.with_invalid_rows({REPEATED_HEADER: header_rows, TOTAL_ROW: total_rows})

    def _find_trailing_totals(self, chunk: Chunk, batch: Batch) -> Array:
        """Return the indices in `batch` of the labelled total rows at the end of the file's last `chunk`."""
        tail = _split_lines(chunk.utf_8_bytes[-65_536:])
        numbered = enumerate(tail, -len(tail))
        last_lines = [(line_number, line) for line_number, line in numbered if re.search(r"\w", line)][-TAIL_ROWS - 1 :]
        rows = [(line_number, self._parser.parse_single_line(line)) for line_number, line in last_lines]
        # The head sample, which may come from a sibling part, may lack words that are ordinary values here.
        body = self._head_rows + [row for _line_number, row in rows[:-TAIL_ROWS]]
        total_offsets = np.array(
            [line_number for line_number, row in rows[-TAIL_ROWS:] if is_total_row(row, body)], np.intp
        )
        if not len(total_offsets):
            return total_offsets
        # The row-by-row parser also counts line endings that differ from the file's own.
        line_count = chunk.line_count if isinstance(batch.line_numbers, range) else len(_split_lines(chunk.utf_8_bytes))
        return np.flatnonzero(np.isin(to_line_array(batch.line_numbers), chunk.first_line + line_count + total_offsets))

    def _parse_cells(self, chunk: Chunk, requested_columns: RequestedColumns, stray_quote_lines: list[int]) -> Batch:
        """Parse `chunk` with the fastest applicable parser.

        The line number of each quote that is read as text is appended to `stray_quote_lines`.
        """
        return (
            self._parse_regular(chunk, requested_columns)
            or self._parse_mixed(chunk, requested_columns)
            or self._parse_irregular(chunk, requested_columns, stray_quote_lines)
        )

    def _parse_mixed(self, chunk: Chunk, requested_columns: RequestedColumns) -> Batch | None:
        """Parse full-width lines with Arrow and the others row by row.

        Return None unless each line is one record and Arrow accepts the full-width lines.
        """
        if not self._can_use_arrow or self._delimiter == " ":
            return None
        is_complete = compute_complete_row_mask(chunk, self._delimiter, len(self.names))
        if is_complete is None or is_complete.all() or not is_complete.any():
            return None
        regular_lines, irregular_lines = np.flatnonzero(is_complete), np.flatnonzero(~is_complete)
        regular_batch = self._parse_regular(
            select_lines(chunk, regular_lines), dict.fromkeys(requested_columns, ColumnType.TEXT)
        )
        if regular_batch is None:
            return None
        irregular_batch = self._parse_irregular(
            select_lines(chunk, irregular_lines), requested_columns, [], irregular_lines + chunk.first_line
        )
        return merge_batches(irregular_batch, replace(regular_batch, line_numbers=regular_lines + chunk.first_line))

    def _parse_regular(self, chunk: Chunk, requested_columns: RequestedColumns) -> Batch | None:
        """Parse `chunk` with Arrow. Return None unless every record is one complete, non-blank row."""
        if not self._can_use_arrow or not chunk.raw_bytes:
            return None
        if self._delimiter == " " and contains_pattern(chunk.raw_bytes, r"(?m)  |\t|^ | \r?$"):
            return None
        data, names = self._project_columns(chunk, requested_columns)
        table = self._parse_with_arrow(data, names, requested_columns)
        if table is None and ColumnType.NUMBER in requested_columns.values():
            table = self._parse_with_arrow(data, names, dict.fromkeys(requested_columns, ColumnType.TEXT))
        if table is None or (lines := self._compute_line_numbers(chunk, table.num_rows)) is None:
            return None
        columns = {name: table[name].chunk(0) for name in requested_columns}
        if all(map(_has_blank_cell, columns.values())) and contains_pattern(chunk.raw_bytes, self._blank_line_pattern):
            return None
        return Batch(columns, lines, chunk.read_fraction)

    def _compute_line_numbers(self, chunk: Chunk, row_count: int) -> range | Array | None:
        """Return the start line of each of the `row_count` rows Arrow parsed, or None if that is uncertain."""
        data = chunk.raw_bytes
        # Arrow treats the end of the text as closing an open quote.
        ends_in_quotes = data.count(b'"', data.rfind(b"\n", 0, -1) + 1) % 2
        if row_count == chunk.line_count and not ends_in_quotes:
            return range(chunk.first_line, chunk.first_line + row_count)
        if self._delimiter in (" ", HIVE_DELIMITER) or not chunk.has_quotes:
            return None
        lines = find_record_start_lines(chunk, self._delimiter, len(self.names))
        return lines if lines is not None and len(lines) == row_count else None

    @property
    def _blank_line_pattern(self) -> str:
        return rf'(?:\A|[\r\n])[ \t"{escape_bytes(self._delimiter.encode())}]+(?:[\r\n]|\z)'

    def _project_columns(self, chunk: Chunk, requested_columns: RequestedColumns) -> tuple[Any, list[str]]:
        """Return the bytes for Arrow and their column names, without unrequested columns if the table is wide."""
        if len(self.names) >= _MIN_PROJECTION_RATIO * (len(requested_columns) + 1):
            column_indices = [index for index, name in enumerate(self.names) if name in requested_columns]
            if projected := select_columns(chunk, self._delimiter, len(self.names), column_indices):
                # The empty cell after each line's last delimiter gets the name "", which no real column has.
                return projected, [*(self.names[index] for index in column_indices), ""]
        return chunk.utf_8_bytes, self.names

    def _parse_with_arrow(self, data: Any, names: list[str], requested_columns: RequestedColumns) -> Any:
        """Return `data` as an Arrow table of `requested_columns`, or None if Arrow rejects it."""
        try:
            return arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                arrow_csv.ParseOptions(
                    delimiter=self._delimiter, quote_char=False if self._delimiter == HIVE_DELIMITER else '"'
                ),
                arrow_csv.ConvertOptions(
                    include_columns=list(requested_columns),
                    column_types={name: _ARROW_TYPES[column_type] for name, column_type in requested_columns.items()},
                    null_values=["", "NA", "N/A", "n/a", "NULL", "null", "#N/A"],
                ),
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None

    def _parse_irregular(
        self,
        chunk: Chunk,
        requested_columns: RequestedColumns,
        stray_quote_lines: list[int],
        source_line_numbers: Array | None = None,
    ) -> Batch:
        """Parse `chunk` row by row, and mark rows with too many or too few cells as invalid.

        `source_line_numbers` gives the chunk's line numbers if they are not consecutive in the file.
        """
        column_count = len(self.names)
        records = self._parser.iter_records(_split_lines(chunk.utf_8_bytes), chunk.first_line, stray_quote_lines.append)
        if source_line_numbers is not None:
            records = ((int(source_line_numbers[number - chunk.first_line]), row) for number, row in records)
        records_with_cells = [
            (line_number, row)
            for line_number, row in records
            if "".join(row).strip(" \t") or (len(row) >= column_count and line_number < self._last_filled_line)
        ]
        lines = np.array([line_number for line_number, _row in records_with_cells], np.int64)
        rows = [row for _line_number, row in records_with_cells]
        if self._delimiter == "|" and (self._file.encoding or "").lower().startswith(("gb", "cp936")):
            rows = [row if len(row) >= column_count else _resplit_gbk_row(row, column_count) for row in rows]
        long_rows = [
            index
            for index, row in enumerate(rows)
            if len(row) > column_count and count_filled_cells(row[column_count:])
        ]
        short_rows = [index for index, row in enumerate(rows) if len(row) < column_count]
        for index in short_rows:
            rows[index] += [""] * (column_count - len(rows[index]))
        # Programs do omit trailing empty cells. But with a space delimiter the missing cell cannot be identified, and
        # a single short last row without a line ending indicates a truncated file.
        is_truncated = short_rows == [len(rows) - 1] and not chunk.utf_8_bytes.endswith((b"\n", b"\r"))
        if not is_truncated and self._delimiter != " ":
            short_rows = []
        positions = {name: position for position, name in enumerate(self.names) if name in requested_columns}
        columns = {name: pa.array([row[position] for row in rows], pa.string()) for name, position in positions.items()}
        if not is_utf_8(chunk.utf_8_bytes):
            for name, column_type in requested_columns.items():
                if column_type in (ColumnType.LABEL, ColumnType.DATE):
                    self._check_decoding(columns[name], lines)
        invalid_rows = {TOO_MANY_CELLS: np.array(long_rows), TOO_FEW_CELLS: np.array(short_rows)}
        return Batch(columns, lines, chunk.read_fraction).with_invalid_rows(invalid_rows)

    def _check_decoding(self, cells: Any, lines: Sequence[int] | Array) -> None:
        """Raise InputError if any of `cells` has invalid bytes, other than a truncated last character."""
        if len(misdecoded_rows := np.flatnonzero(pc.match_substring_regex(cells, _MISDECODED_PATTERN))):
            raise build_decoding_error(self._file.encoding or "UTF-8", int(lines[int(misdecoded_rows[0])]))


def _resplit_gbk_row(short_row: Row, column_count: int) -> Row:
    """Split `short_row` again at the byte level, and return the result if it has `column_count` cells.

    In GBK, a truncated character and the following "|" decode as one rare character, which merges two cells.
    """
    encoded = "\n".join(short_row).encode("gb18030")
    row = [cell.decode("gb18030", "replace") for cell in re.split(rb"[\n|]", encoded)]
    return row if len(row) == column_count else short_row


def _has_blank_cell(column: Any) -> bool:
    if pa.types.is_floating(column.type):
        return bool(column.null_count)
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    data, offsets = get_string_buffers(values)
    if data.min(initial=255) > ord(" "):
        return not np.diff(offsets).all()
    return bool(pc.any(pc.equal(pc.ascii_trim_whitespace(values), "")).as_py())
