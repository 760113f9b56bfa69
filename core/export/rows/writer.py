"""Write rows as a workbook, or as a CSV file whose cells Excel will not alter."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from core.analysis.evaluator import Evaluator
from core.analysis.performance.row_listing import get_added_headings, to_row_mask
from core.base import column_keywords, excel_escaping
from core.base.arrays import FloatArray
from core.base.concurrency import Progress, map_in_parallel
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.store import ColumnStore
from core.data.load import LoadResult
from core.export.rows.listing import RowListing, format_decision_columns
from core.files.errors import translate_io_errors
from core.files.parsing.decimal_separator import POSSIBLY_AMBIGUOUS_PATTERN
from core.files.parsing.numbers import parse_numbers
from core.files.table import BATCH_ROWS, ColumnType, to_line_array, to_text
from core.settings.analysis_config import DecimalSeparator
from core.views.phrases import format_decision_rule, format_zone_rule

ROW_SUFFIXES = (".csv", ".xlsx")
_MAX_EXCEL_ROWS, _MAX_EXCEL_COLUMNS = 1_048_575, 16_384
_CELLS_PER_BLOCK = 200_000

OutputBatch = tuple[list[pa.Array], float]  # The columns, and the fraction of all rows written.


@dataclass(frozen=True)
class _ExportColumn:
    heading: str
    is_id: bool = False
    decimal_separator: DecimalSeparator | None = None  # None for a non-numeric column.
    has_ambiguous_separator: bool = False


def _escape_for_excel(text: pa.Array, column_spec: _ExportColumn) -> pa.Array:
    """Prefix the cells that Excel would evaluate with an apostrophe, and those it would rewrite with a tab.

    This is the vectorised form of the per-cell escaping in `core.base.spreadsheet`.
    """
    rewritten_pattern = (
        excel_escaping.LOSSY_INTEGER_PATTERN
        if column_spec.decimal_separator
        else excel_escaping.AUTOCONVERTED_TEXT_PATTERN
    )
    if column_spec.is_id:
        rewritten_pattern = excel_escaping.AUTOCONVERTED_ID_PATTERN
    elif (
        column_spec.decimal_separator
        and pc.all(pc.match_substring_regex(text, excel_escaping.SAFE_NUMBER_PATTERN)).as_py()
    ):
        return text  # One search instead of the four that a minus sign would trigger.
    if not pc.any(pc.match_substring_regex(text, f"{excel_escaping.FORMULA_PATTERN}|{rewritten_pattern}")).as_py():
        return text
    is_number = pc.match_substring_regex(text, excel_escaping.NUMBER_PATTERN)
    is_formula = pc.and_not(pc.match_substring_regex(text, excel_escaping.FORMULA_PATTERN), is_number)
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    return pc.if_else(
        pc.match_substring_regex(text, rewritten_pattern), pc.binary_join_element_wise("\t", text, ""), text
    )


def _parse_exported_numbers(text: pa.Array, column_spec: _ExportColumn) -> FloatArray | None:
    """Return the cells as numbers, with NaN for those that must stay text, or None for a text column."""
    if column_spec.decimal_separator is None:
        return None
    stays_text = np.asarray(pc.match_substring_regex(text, excel_escaping.LOSSY_INTEGER_PATTERN))
    if column_spec.has_ambiguous_separator:
        stays_text = stays_text | np.asarray(pc.match_substring_regex(text, POSSIBLY_AMBIGUOUS_PATTERN))
    return np.where(stays_text, np.nan, parse_numbers(text, column_spec.decimal_separator).values)


def _write_workbook(
    path: Path, column_specs: list[_ExportColumn], batches: Iterable[OutputBatch], progress: Progress, row_count: int
) -> None:
    from core.export.rows.xlsx_stream import SheetColumn, build_row_xml, write_sheet

    rows_per_block, build_progress = max(1, _CELLS_PER_BLOCK // len(column_specs)), progress.create_subtask(0, 2)

    def iter_blocks() -> Iterator[tuple[list[pa.Array], int]]:
        """Yield (columns, one-based sheet row of their first cell) for each block of rows."""
        sheet_row = 2
        for columns, written_fraction in batches:
            for start in range(0, len(columns[0]), rows_per_block):
                build_progress.report(LazyString("Writing rows"), written_fraction)
                yield [column[start : start + rows_per_block] for column in columns], sheet_row + start
            sheet_row += len(columns[0])

    def build_block_xml(block: tuple[list[pa.Array], int]) -> bytes:
        columns, first_row = block
        texts = zip(map(to_text, columns), column_specs, strict=True)
        return build_row_xml(
            [SheetColumn(text, _parse_exported_numbers(text, column_spec)) for text, column_spec in texts], first_row
        )

    header = build_row_xml([SheetColumn(pa.array([column_spec.heading])) for column_spec in column_specs], 1)
    write_sheet(
        path,
        chain([header], map_in_parallel(build_block_xml, iter_blocks())),
        row_count + 1,
        len(column_specs),
        progress.create_subtask(1, 2),
    )


def _write_csv(
    path: Path, column_specs: list[_ExportColumn], batches: Iterable[OutputBatch], progress: Progress
) -> None:
    heading_texts = [column_spec.heading for column_spec in column_specs]

    def encode_batch(columns: list[pa.Array]) -> pa.Buffer:
        escaped_columns = [
            _escape_for_excel(to_text(column), column_spec)
            for column, column_spec in zip(columns, column_specs, strict=True)
        ]
        sink = pa.BufferOutputStream()
        csv.write_csv(
            pa.table(escaped_columns, names=heading_texts), sink, csv.WriteOptions(include_header=False, eol="\r\n")
        )
        return sink.getvalue()

    with path.open("wb") as stream:
        # Without a byte-order mark, Excel reads the file in the system code page.
        stream.write(codecs.BOM_UTF8)
        stream.write(encode_batch([pa.array([text]) for text in heading_texts]))
        for data, written_fraction in map_in_parallel(lambda batch: (encode_batch(batch[0]), batch[1]), batches):
            progress.report(LazyString("Writing rows"), written_fraction)
            stream.write(data)


def _build_export_column(column: ColumnProfile) -> _ExportColumn:
    if column.is_numeric and not column.is_id:
        # If the decimal separator is ambiguous, the cells that depend on it stay as text.
        separator = column.store.table.get_decimal_separator(column.name)
        return _ExportColumn(
            column.name, column_keywords.is_id(column.name), separator or ".", has_ambiguous_separator=separator is None
        )
    return _ExportColumn(column.name, column_keywords.is_id(column.name))


def _build_export_columns(evaluator: Evaluator, columns: ColumnStore) -> list[_ExportColumn]:
    """Return the columns that the export adds, followed by the file's own."""
    line_heading, decision_heading, result_heading, *zone_headings = get_added_headings(evaluator, columns.table.names)
    # The heading states the decision rule, since the file is read without the application.
    rule = format_decision_rule(evaluator, evaluator.model) if evaluator.has_scores else evaluator.model
    return [
        _ExportColumn(line_heading, decimal_separator="."),
        _ExportColumn(f"{decision_heading} ({rule})", decimal_separator=None if evaluator.dataset.classes else "."),
        _ExportColumn(result_heading),
        *(_ExportColumn(f"{name} ({format_zone_rule(evaluator, evaluator.model)})") for name in zone_headings[:1]),
        *map(_ExportColumn, zone_headings[1:]),
        *map(_build_export_column, TableProfile(columns).columns.values()),
    ]


def _write_rows(
    path: Path,
    suffix: str,
    column_specs: list[_ExportColumn],
    batches: Iterator[OutputBatch],
    row_count: int,
    progress: Progress,
) -> None:
    """Write `batches` as a workbook if `suffix` is .xlsx, else as CSV. Raise if a sheet cannot hold them."""
    if suffix.lower() != ".xlsx":
        _write_csv(path, column_specs, batches, progress)
    elif row_count > _MAX_EXCEL_ROWS or len(column_specs) > _MAX_EXCEL_COLUMNS:
        raise InputError(LazyString("That is more than an Excel sheet holds. Export it as CSV."))
    else:
        _write_workbook(path, column_specs, batches, progress, row_count)


def _iter_listed_batches(listing: RowListing, progress: Progress) -> Iterator[OutputBatch]:
    # In the file's column order.
    full_listing = replace(
        listing,
        cells=listing.file_rows.read_cells(
            listing.row_indices, listing.file_rows.load_result.columns.table.names, progress
        ),
    )
    for start in range(0, len(full_listing.row_indices), BATCH_ROWS):
        yield full_listing.get_columns(start, start + BATCH_ROWS), start / len(full_listing.row_indices)


def write_listed_rows(path: Path, suffix: str, listing: RowListing, progress: Progress) -> None:
    """Write the rows of `listing` in display order. `suffix` sets the format, as `path` may be temporary."""
    column_specs = _build_export_columns(listing.evaluator, listing.file_rows.load_result.columns)
    _write_rows(path, suffix, column_specs, _iter_listed_batches(listing, progress), len(listing.row_indices), progress)


def _iter_all_row_batches(columns: ColumnStore, evaluator: Evaluator) -> Iterator[OutputBatch]:
    """Yield the filtered rows with their decisions, streamed from the input file."""
    start, table = 0, columns.table
    filter_mask = to_row_mask(evaluator, evaluator.overall_group.subset.row_selection) if evaluator.row_filter else None
    with translate_io_errors(Path(columns.inputs.main.path).name):
        columns.provenance.require_current()
        for batch in table.iter_batches(dict.fromkeys(table.names, ColumnType.TEXT)):
            stop = start + len(batch.line_numbers)
            if stop > columns.row_count:
                break
            added_columns = [
                pa.array(to_line_array(batch.line_numbers)),
                *format_decision_columns(evaluator, np.arange(start, stop)),
            ]
            cells = [*added_columns, *(batch.columns[name] for name in table.names)]
            if filter_mask is not None:
                cells = [column.filter(filter_mask[start:stop]) for column in cells]
            yield cells, batch.read_fraction
            start = stop
        # A different row count is possible only if the file has changed.
        columns.provenance.require_current()


def write_all_rows(path: Path, suffix: str, load_result: LoadResult, evaluator: Evaluator, progress: Progress) -> None:
    """Write the rows of every sample that pass the filter, streaming so that the file need not fit in memory."""
    row_count = evaluator.overall_group.subset.row_count if evaluator.row_filter else load_result.columns.row_count
    _write_rows(
        path,
        suffix,
        _build_export_columns(evaluator, load_result.columns),
        _iter_all_row_batches(load_result.columns, evaluator),
        row_count,
        progress,
    )
