"""Parse delimited lines into records, with doubled, backslash-escaped or unescaped quotes."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from core.base import limits
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.byte_patterns import contains_pattern
from core.files.table import Row

HIVE_DELIMITER = "\x01"  # Hive's text has no quoting at all.

_SEPARATOR = r"[\t\n\r\x01 ,;|]"
_OPEN_CELL = r'"(?:[^"]|"")*'
_CELL = rf'(?:{_OPEN_CELL}"|[^"]*)'
_CELLS = rf"\A(?:\xef\xbb\xbf)?(?:{_CELL}{_SEPARATOR})*"
_NUMBER_PATTERN = re.compile(r"[\W_]*\d[\d\W]*(e[+-]?\d+)?", re.I)
_PROSE_DELIMITERS = ",;，"
_SENTINEL_LINE = "\ufdd0"  # An extra last line, which joins a record only if a quote is still open.
_SAMPLE_RECORDS = 500

csv.field_size_limit(16 * limits.MAX_LINE_BYTES)


def _score_quoting(data: bytes) -> int:
    """Return 2 if every quote in `data` belongs to a cell, 1 if only the last cell is unclosed, else 0."""
    for score, last_cell in ((2, _CELL), (1, _OPEN_CELL)):
        if contains_pattern(data, rf"{_CELLS}{last_cell}\z"):
            return score
    return 0


def normalize_escaped_quotes(data: bytes, encoding: str) -> bytes:
    """Convert Spark's backslash-escaped quotes to doubled quotes, if that makes the quoting more valid.

    `data` must start at a record boundary, and may end anywhere.
    """
    # In GBK, the backslash byte may be the second byte of a character.
    parts = data.decode(encoding, "surrogateescape").split("\\\\")
    doubled = "\\\\".join(part.replace('\\"', '""') for part in parts).encode(encoding, "surrogateescape")
    return doubled if _score_quoting(doubled) > _score_quoting(data) else data


def create_csv_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    quoting = csv.QUOTE_NONE if delimiter == HIVE_DELIMITER else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict, quoting=quoting)  # type: ignore[arg-type]


class RecordParser:
    """Parse records, distinguishing a multi-line cell from rows between two stray quotes by sampled rows."""

    def __init__(self, delimiter: str, head_lines: Sequence[str]) -> None:
        self._delimiter = delimiter
        records = [row for row in islice(create_csv_reader(head_lines, delimiter), _SAMPLE_RECORDS) if row]
        widths = Counter(map(len, records))
        self._column_count = max(widths, key=lambda width: (widths[width], width), default=1)
        self._complete_rows = [row for row in records if len(row) == self._column_count]

    @cached_property
    def _numeric_columns(self) -> set[int]:
        columns = enumerate(zip(*self._complete_rows, strict=True))
        return {
            index for index, cells in columns if 2 * sum(map(bool, map(_NUMBER_PATTERN.fullmatch, cells))) >= len(cells)
        }

    @cached_property
    def _typical_values(self) -> dict[int, set[str]]:
        """The sampled values of each numeric or low-cardinality column, which distinguish a row from free text."""
        columns = enumerate(map(set, zip(*self._complete_rows, strict=True)))
        max_distinct_count = len(self._complete_rows) / 2
        return {
            index: cells
            for index, cells in columns
            if index in self._numeric_columns or len(cells) <= max_distinct_count
        }

    def _split_unquoted(self, text: str) -> Row:
        return text.split() if self._delimiter == " " else text.rstrip("\r\n").split(self._delimiter)

    def parse_single_line(self, line: str) -> Row:
        """Parse `line` as one row, treating an unclosed quote as literal text."""
        reader = create_csv_reader([line, ""], self._delimiter)
        row: Row = next(reader)
        if reader.line_num > 1:
            row[-1:] = self._split_unquoted(f'"{row[-1]}')
        if len(row) != self._column_count and len(unquoted := self._split_unquoted(line)) == self._column_count:
            return unquoted
        return row

    def _resembles_data_row(self, row: Row, record: Row) -> bool:
        """Return True if most comparable cells of `row` are typical of their column.

        `record` is the result of parsing this line and its neighbours as one quoted record.
        """
        agreements = []
        for column, typical_values in self._typical_values.items():
            enclosing = record[column] if column < len(record) else ""
            if not re.search("[\r\n]", enclosing):
                cell = row[column]
                is_number = column in self._numeric_columns and _NUMBER_PATTERN.fullmatch(cell) is not None
                agreements.append(is_number or cell in typical_values or cell == enclosing)
        return not agreements or sum(agreements) > len(agreements) / 2

    def _has_valid_quoting(self, lines: Sequence[str]) -> bool:
        try:
            list(create_csv_reader(lines, self._delimiter, strict=True))
        except csv.Error:
            return False
        return True

    def _is_stray_quote(self, quoted_lines: Sequence[str], record: Row, line_number: int) -> bool:
        """Return True if `quoted_lines` are separate rows rather than one record. Raise InputError if ambiguous."""
        is_closed = self._has_valid_quoting(quoted_lines)
        if is_closed and sum(len(self._split_unquoted(text)) >= self._column_count for text in quoted_lines) < 2:
            return False
        rows = [self.parse_single_line(text) for text in quoted_lines if text.strip()]
        complete_rows = [row for row in rows if len(row) == self._column_count]
        if not is_closed:
            if len(complete_rows) > len(rows) / 2 and (len(quoted_lines) > 1 or quoted_lines[0].endswith(("\n", "\r"))):
                return True
            text = LazyString(
                "A quote opens on line {line} and does not close. The file may be cut short.", line=line_number
            )
            raise InputError(text)
        if self._column_count == 1:
            complete_rows = [row for row in complete_rows if _NUMBER_PATTERN.fullmatch(row[0])]
        data_row_count = sum(self._resembles_data_row(row, record) for row in complete_rows)
        # A free-text cell may have as many commas as a row, but rarely on three lines.
        min_row_count = 3 if self._delimiter in _PROSE_DELIMITERS else 2
        if data_row_count >= min_row_count and data_row_count > len(rows) / 2:
            return True
        if data_row_count < 2 and len(complete_rows) < max(10, 0.9 * len(rows)):
            return False
        text = LazyString(
            "The quotes on lines {first} and {last} enclose what may be rows or may be one cell. "
            "Remove them if they are stray, or save the table as xlsx or Parquet.",
            first=line_number,
            last=line_number + len(quoted_lines) - 1,
        )
        raise InputError(text)

    def iter_records(
        self, lines: Sequence[str], first_line: int, on_stray_quote: Callable[[int], None] | None = None
    ) -> Iterator[tuple[int, Row]]:
        """Yield (line number, row) for each record. `on_stray_quote` gets the line of each quote read as text."""
        start = 0
        while start < len(lines):
            offset = start
            reader = create_csv_reader(
                chain(map(lines.__getitem__, range(start, len(lines))), [_SENTINEL_LINE]), self._delimiter
            )
            for row in reader:
                if start == len(lines):
                    return
                end = offset + reader.line_num
                if end - start > 1 and self._is_stray_quote(lines[start:end], row, first_line + start):
                    if on_stray_quote:
                        on_stray_quote(first_line + start)
                    yield first_line + start, self.parse_single_line(lines[start])
                    start += 1
                    break
                if len(row) < self._column_count and end - start == 1 and '"' in lines[start]:
                    row = self._resolve_short_row(lines[start], row)
                yield first_line + start, row
                start = end

    def _count_typical_cells(self, row: Row) -> int:
        """Count the cells of `row` that resemble their column. A cell that contains a quote does not."""
        count = 0
        for index, cell in enumerate(row):
            is_number = index in self._numeric_columns and _NUMBER_PATTERN.fullmatch(cell) is not None
            if '"' not in cell and (is_number or cell in self._typical_values.get(index, ())):
                count += 1
        return count

    def _resolve_short_row(self, line: str, short_row: Row) -> Row:
        """Choose between omitted trailing cells and two stray quotes that merged several cells. Quoting wins a tie."""
        split_row = self.parse_single_line(line)
        if len(split_row) != self._column_count or not self._resembles_data_row(split_row, []):
            return short_row
        if self._count_typical_cells(split_row) > self._count_typical_cells(short_row):
            return split_row
        return short_row
