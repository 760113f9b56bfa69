"""Left join of two tables, by id or by row order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array, BoolArray
from core.base.concurrency import Progress, map_in_parallel
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, Notice, format_name_list
from core.files.hash_join import MATCHING_STAGE, BucketedBatch, BucketedIds, match_ids
from core.files.join_keys import (
    check_ids_agree,
    find_common_columns,
    find_id_candidates,
    normalize_ids,
    select_id_columns,
)
from core.files.table import (
    NOT_IN_MODEL,
    NOT_IN_OUTCOMES,
    UNMATCHED_REASONS,
    Batch,
    ColumnType,
    HeadSample,
    RequestedColumns,
    TableReader,
    collect_inferences,
    filter_available_columns,
    get_string_buffers,
    iter_with_offsets,
    merge_notices,
    to_text,
)
from core.settings.analysis_config import DecimalSeparator


def _trim_column(batch: Batch, name: str, column_type: ColumnType) -> Any:
    """Return column `name` of `batch` with whitespace trimmed, and null in the rows that are not data."""
    cells = batch.columns[name]
    if column_type is ColumnType.LABEL and pa.types.is_dictionary(cells.type) and not cells.null_count:
        trimmed_labels = pc.utf8_trim_whitespace(to_text(cells.dictionary))
        cells = pa.DictionaryArray.from_arrays(cells.indices, trimmed_labels)
    elif column_type is not ColumnType.NUMBER or not pa.types.is_float64(cells.type):
        cells = to_text(cells)
        # As signed bytes, non-ASCII bytes also compare below the space.
        if get_string_buffers(cells)[0].view(np.int8).min(initial=127) <= ord(" "):
            cells = pc.utf8_trim_whitespace(cells)
        cells = cells.dictionary_encode() if column_type is ColumnType.LABEL else cells
    is_data = _compute_data_mask(batch)
    return cells if is_data.all() else cells.take(pa.array(np.arange(len(cells)), mask=~is_data))


def _compute_data_mask(batch: Batch) -> BoolArray:
    """Return a mask of the batch's data rows. Rows that are only unmatched in a join count as data."""
    is_data = np.ones(len(batch.line_numbers), bool)
    for reason, row_indices in batch.invalid_rows.items():
        if reason not in UNMATCHED_REASONS:
            is_data[row_indices] = False
    return is_data


def _concatenate_arrays(arrays: Sequence[Any]) -> Any:
    """Concatenate `arrays`, as text unless they are all numeric or all dictionary-encoded."""
    types = {array.type for array in arrays}
    if len(types) != 1 or pa.string() in types:
        arrays = [to_text(array).cast(pa.large_string()) for array in arrays or [pa.array([], pa.string())]]
    return pa.concat_arrays(arrays)


def _take_rows(column: Any, row_indices: Any) -> Any:
    """Return `column` at `row_indices`. Unused labels are dropped, so that unmatched rows add no class."""
    if not pa.types.is_dictionary(column.type):
        return column.take(row_indices)
    used_codes = column.indices.take(row_indices).dictionary_encode("encode")
    return pa.DictionaryArray.from_arrays(used_codes.indices, to_text(column.dictionary.take(used_codes.dictionary)))


def _map_batches[T](
    table: TableReader, requested_columns: RequestedColumns, convert: Callable[[Batch], T], progress: Progress
) -> Iterator[T]:
    """Yield `convert` applied to each batch of `table`, in parallel and in order, reporting progress."""
    for read_fraction, converted in map_in_parallel(
        lambda batch: (batch.read_fraction, convert(batch)), table.iter_batches(requested_columns)
    ):
        progress.report(MATCHING_STAGE, read_fraction)
        yield converted


def _extract_ids(batch: Batch, name: str) -> Any:
    return normalize_ids(to_text(_trim_column(batch, name, ColumnType.TEXT)))


def _find_data_rows(table: TableReader, progress: Progress) -> Array:
    return np.flatnonzero(
        np.concatenate([[], *_map_batches(table, filter_available_columns(table, {}), _compute_data_mask, progress)])
    )


class JoinedReader(TableReader):
    """A left join: every row of the left table, with the right table's columns added."""

    def __init__(
        self,
        left: TableReader,
        right: TableReader,
        id_column: str | None,
        by_row_order: bool,
        is_outcome_file: bool,
        progress: Progress,
    ) -> None:
        self._left, self._right, self._progress = left, right, progress
        self._right_file_name = Path(right.source.path).name
        self.source, self.sheets = left.source, left.sheets
        self.descriptions = {**right.descriptions, **left.descriptions}
        self.value_labels = {**right.value_labels, **left.value_labels}
        self._unmatched_reason = NOT_IN_OUTCOMES if is_outcome_file else NOT_IN_MODEL
        self._join_notices: list[Notice] = []
        self._duplicate_row_pairs, self._duplicate_ids = np.empty((2, 0), np.intp), pa.array([], pa.string())
        right_id = None
        if by_row_order:
            self._right_index_by_left_row = self._match_by_order(id_column)
        else:
            left_id, right_id = select_id_columns(left, right, id_column)
            self._right_index_by_left_row = self._match_by_id(left_id, right_id)
        self._added_columns = {
            f"{name} ({self._right_file_name})" if name in left.names else name: name
            for name in right.names
            if name != right_id
        }
        self.names = [*left.names, *self._added_columns]
        self.outcome_names = list(self._added_columns) if is_outcome_file else left.outcome_names
        self.head = self._build_head()
        self.notices = [*merge_notices([left, right]), *self._join_notices]

    def get_inferences(self) -> list[Inference]:
        return collect_inferences([self._left, self._right])

    def get_decimal_separator(self, name: str) -> DecimalSeparator | None:
        return (
            self._right.get_decimal_separator(self._added_columns[name])
            if name in self._added_columns
            else self._left.get_decimal_separator(name)
        )

    def _match_by_order(self, id_column: str | None) -> Array:
        """Pair the n-th data rows of both tables. Return the right row index for each left row, or -1."""
        left_rows, right_rows = (
            _find_data_rows(self._left, self._progress),
            _find_data_rows(self._right, self._progress),
        )
        if len(left_rows) != len(right_rows):
            text = LazyString(
                "The files cannot be matched by row order: one has {left} rows and the other {right}.",
                left=f"{len(left_rows):,}",
                right=f"{len(right_rows):,}",
            )
            raise InputError(text, "id")
        common_columns = find_common_columns(self._left, self._right)
        for name in find_id_candidates(common_columns, id_column):
            left_ids, right_ids = (
                _concatenate_arrays(
                    list(
                        _map_batches(
                            table,
                            {column_name: ColumnType.TEXT},
                            partial(_extract_ids, name=column_name),
                            self._progress,
                        )
                    )
                )
                for table, column_name in ((self._left, name), (self._right, common_columns[name]))
            )
            check_ids_agree(name, self._right_file_name, left_ids.take(left_rows), right_ids.take(right_rows))
        right_indices = np.full(left_rows.max(initial=0) + 1, -1)
        right_indices[left_rows] = right_rows
        return right_indices

    def _read_bucketed_ids(self, table: TableReader, name: str, step: int) -> BucketedIds:
        """Read id column `name` of `table` into hash buckets, as `step` of three progress steps."""
        progress = self._progress.create_subtask(step, 3)
        return BucketedIds(
            _map_batches(
                table,
                {name: ColumnType.TEXT},
                lambda batch: BucketedBatch.from_ids(_extract_ids(batch, name)),
                progress,
            )
        )

    def _match_by_id(self, left_id: str, right_id: str) -> Array:
        """Return the right row index for each left row, or -1, and record notices on unmatched and duplicate ids."""
        left, right = self._read_bucketed_ids(self._left, left_id, 0), self._read_bucketed_ids(self._right, right_id, 1)
        result = match_ids(left, right, self._progress.create_subtask(2, 3))
        if result.right_indices.max(initial=-1) < 0:
            text = LazyString(
                "No id is in both files. One has {left}; the other has {right}.",
                left=format_name_list(left.get_ids(result.only_left.example_rows)),
                right=format_name_list(right.get_ids(result.only_right.example_rows)),
            )
            raise InputError(text, "id")
        self._duplicate_row_pairs, self._duplicate_ids = result.duplicate_row_pairs, result.duplicate_ids
        left_file_name, right_file_name = Path(self.source.path).name, self._right_file_name
        for description, ids, summary in (
            (LazyString("Ids that are only in “{file}”", file=left_file_name), left, result.only_left),
            (LazyString("Ids that are only in “{file}”", file=right_file_name), right, result.only_right),
            (LazyString("Ids that repeat in “{file}”", file=left_file_name), left, result.duplicates_left),
            (LazyString("Ids that repeat in “{file}”", file=right_file_name), right, result.duplicates_right),
        ):
            if summary.count:
                text = LazyString(
                    "{what}: {n}, such as {ids}.",
                    what=description,
                    n=f"{summary.count:,}",
                    ids=format_name_list(ids.get_ids(summary.example_rows)),
                )
                self._join_notices.append(Notice(text))
        return result.right_indices

    def _get_right_indices(self, left_indices: Array) -> Array:
        """Return the right row matched to each of `left_indices`, or -1 where there is none."""
        return np.where(
            left_indices < len(self._right_index_by_left_row),
            self._right_index_by_left_row.take(left_indices, mode="clip"),
            -1,
        )

    def _read_right_cells(self, names: Sequence[str], right_indices: Array, progress: Progress) -> list[Any]:
        """Return the text of the added columns `names` at `right_indices`; blank where the index is -1."""
        distinct_indices = np.unique(right_indices[right_indices >= 0])
        columns = self._right.read_cells([self._added_columns[name] for name in names], distinct_indices, progress)
        positions = pa.array(distinct_indices.searchsorted(right_indices), mask=right_indices < 0)
        return [pc.utf8_trim_whitespace(to_text(column.take(positions))) for column in columns]

    def read_cells(self, names: Sequence[str], row_indices: Array, progress: Progress) -> list[Any]:
        left_names = [name for name in names if name not in self._added_columns]
        added_names = [name for name in names if name in self._added_columns]
        columns = self._left.read_cells(left_names, row_indices, progress.create_subtask(0, 2))
        columns += self._read_right_cells(
            added_names, self._get_right_indices(row_indices), progress.create_subtask(1, 2)
        )
        by_name = dict(zip(left_names + added_names, columns, strict=True))
        return [by_name[name] for name in names]

    def _build_head(self) -> HeadSample:
        left_head = self._left.head
        first_batch_lines = next(
            (
                batch.line_numbers
                for batch in self._left.iter_batches(filter_available_columns(self._left, {}))
                if len(batch.line_numbers)
            ),
            (),
        )
        index_by_line = {line: index for index, line in enumerate(first_batch_lines[:10_000])}
        left_indices = np.array(
            [index_by_line.get(line, len(self._right_index_by_left_row)) for line in left_head.line_numbers], np.intp
        )
        added_columns = self._read_right_cells(
            list(self._added_columns), self._get_right_indices(left_indices), self._progress
        )
        cells = {name: column.to_pylist() for name, column in zip(self._added_columns, added_columns, strict=True)}
        return HeadSample(left_head.columns | cells, left_head.line_numbers)

    def _check_duplicates_agree(self, name: str, column: Any) -> None:
        """Raise InputError if right rows with the same id have different values in `column`, ignoring case."""
        earlier, later = (pc.utf8_lower(to_text(column.take(row_indices))) for row_indices in self._duplicate_row_pairs)
        if len(earlier) and len(ids := self._duplicate_ids.filter(pc.not_equal(earlier, later)).unique()):
            text = LazyString(
                "In “{file}”, these ids have more than one value of “{column}”: {ids}. Keep one row for each.",
                file=self._right_file_name,
                column=name,
                ids=format_name_list(ids[:13].to_pylist()),
            )
            raise InputError(text)

    def iter_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        added_columns = {
            name: right_name for name, right_name in self._added_columns.items() if name in requested_columns
        }
        arrays_by_column: dict[str, list[Any]] = {name: [] for name in added_columns}

        def trim_batch(batch: Batch) -> list[Any]:
            return [
                _trim_column(batch, right_name, requested_columns[name]) for name, right_name in added_columns.items()
            ]

        if added_columns:
            for columns in map_in_parallel(
                trim_batch,
                self._right.iter_batches({added_columns[name]: requested_columns[name] for name in added_columns}),
            ):
                for name, column in zip(added_columns, columns, strict=True):
                    arrays_by_column[name].append(column)
                # No row is ready yet, but an empty batch lets the consumer cancel.
                yield Batch(dict.fromkeys(requested_columns, pa.array([], pa.string())), range(0), 0.0)
        right_columns = {name: _concatenate_arrays(arrays_by_column.pop(name)) for name in added_columns}
        if ColumnType.LABEL in requested_columns.values() or ColumnType.NUMBER in requested_columns.values():
            for name, column in right_columns.items():
                self._check_duplicates_agree(added_columns[name], column)

        def join_batch(offset_and_batch: tuple[int, Batch]) -> Batch:
            start, batch = offset_and_batch
            right_indices = self._get_right_indices(np.arange(start, start + len(batch.line_numbers)))
            take_indices = pa.array(right_indices, mask=right_indices < 0)
            columns = batch.columns | {name: _take_rows(column, take_indices) for name, column in right_columns.items()}
            is_unmatched = right_indices < 0
            is_unmatched[batch.invalid_rows.get(self._unmatched_reason, [])] = True
            unmatched = {self._unmatched_reason: np.flatnonzero(is_unmatched)} if is_unmatched.any() else {}
            return replace(batch, columns=columns, invalid_rows=batch.invalid_rows | unmatched)

        yield from map_in_parallel(
            join_batch,
            iter_with_offsets(self._left.iter_batches(filter_available_columns(self._left, requested_columns))),
        )
        self.notices = [*merge_notices([self._left, self._right]), *self._join_notices]
