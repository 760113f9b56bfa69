"""Row-wise concatenation of several tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from core.base.i18n import LazyString
from core.base.messages import Inference, InputError
from core.files.table import (
    Batch,
    HeadSample,
    RequestedColumns,
    TableReader,
    collect_inferences,
    compute_sample_size,
    filter_available_columns,
    merge_notices,
)
from core.settings.analysis_config import DecimalSeparator

_MAX_SAMPLED_PARTS = 400
_MIN_SAMPLED_ROWS = 5


@dataclass(frozen=True)
class TablePart:
    """One of the concatenated tables."""

    table: TableReader
    file: str
    constant_columns: dict[str, str]  # Column values derived from the part's path.
    has_own_head: bool = True
    schema: frozenset[str] | None = None  # The case-folded column names of the Delta table that it belongs to.

    @property
    def column_names(self) -> list[str]:
        """The columns of `table`, without those outside `schema`, such as _change_type."""
        if self.schema is None:
            return self.table.names
        # A vector column is read as one column for each index.
        return [name for name in self.table.names if self.schema & {name.casefold(), _strip_index(name).casefold()}]


def _strip_index(name: str) -> str:
    return re.sub(r"\[\d+\]$", "", name)


def _map_column_names(names: Sequence[str], canonical_names: dict[str, str]) -> dict[str, str]:
    """Map each column's name in the concatenated table to its name in `table`.

    `canonical_names` maps case-folded names to their spelling in the first table.
    """
    local_names, table_names = {}, set(names)
    for name in names:
        canonical_name = canonical_names.get(name.casefold(), name)
        local_names[name if canonical_name in table_names else canonical_name] = name
    return local_names


class ConcatenatedReader(TableReader):
    """Concatenated tables. Columns match case-insensitively, and are blank in a part that lacks them."""

    def __init__(self, parts: Sequence[TablePart]) -> None:
        first = parts[0].table
        self.source, self.sheets = first.source, first.sheets
        self.descriptions, self.value_labels = first.descriptions, first.value_labels
        self.notices = merge_notices(part.table for part in parts)
        canonical_names = {name.casefold(): name for name in first.names}
        self._parts = [(part, _map_column_names(part.column_names, canonical_names)) for part in parts]
        for part, local_names in self._parts:
            if local_names.keys().isdisjoint(first.names):
                text = LazyString("“{file}” shares no column with “{first}”.", file=part.file, first=parts[0].file)
                raise InputError(text)
        self.names = list(
            {name: None for part, local_names in self._parts for name in (*local_names, *part.constant_columns)}
        )
        self._sampled_parts = [(part, local_names) for part, local_names in self._parts if part.has_own_head][
            :_MAX_SAMPLED_PARTS
        ]
        self.head = self._build_head()

    def _build_head(self) -> HeadSample:
        """Return a head sample with an equal number of rows from each sampled part."""
        head = HeadSample({name: [] for name in self.names}, [])
        rows_per_part = max(_MIN_SAMPLED_ROWS, compute_sample_size(len(self.names)) // len(self._sampled_parts))
        for part, local_names in self._sampled_parts:
            lines = part.table.head.line_numbers[:rows_per_part]
            head.line_numbers.extend(lines)
            for name, cells in head.columns.items():
                if name in local_names:
                    cells += part.table.head.columns[local_names[name]][:rows_per_part]
                else:
                    cells += [part.constant_columns.get(name, "")] * len(lines)
        return head

    def get_inferences(self) -> list[Inference]:
        return collect_inferences(part.table for part, _local_names in self._parts)

    def get_decimal_separator(self, name: str) -> DecimalSeparator | None:
        separators = {
            part.table.get_decimal_separator(local_names[name])
            for part, local_names in self._sampled_parts
            if name in local_names
        } - {None}
        return separators.pop() if len(separators) == 1 else None

    def set_default_separator(self, separator: DecimalSeparator) -> None:
        for part, _local_names in self._parts:
            part.table.set_default_separator(separator)

    def iter_batches(self, requested_columns: RequestedColumns) -> Iterator[Batch]:
        for index, (part, local_names) in enumerate(self._parts):
            local_columns = {
                local_names[name]: column_type for name, column_type in requested_columns.items() if name in local_names
            }
            for batch in part.table.iter_batches(filter_available_columns(part.table, local_columns)):
                columns = {name: batch.columns[local_names[name]] for name in requested_columns if name in local_names}
                for name in requested_columns.keys() - local_names.keys():
                    columns[name] = pa.repeat(part.constant_columns.get(name, ""), len(batch.line_numbers))
                read_fraction = (index + batch.read_fraction) / len(self._parts)
                yield replace(batch, columns=columns, read_fraction=read_fraction, file=batch.file or part.file)
        self.notices = merge_notices(part.table for part, _local_names in self._parts)
