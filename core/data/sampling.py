"""Draw the rows from which columns are profiled, from the whole table wherever that is cheap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.files.file_reader import FileReader
from core.files.table import Batch, ColumnType, TableReader, compute_sample_size, to_text

# A table within both limits is read whole for its sample.
_MAX_SMALL_BYTES = 2 * 2**20
_MAX_SMALL_CELLS = 1_000_000


@dataclass(frozen=True)
class RowSample:
    """The text of the sampled cells, by column. `is_head` is True if they are only the table's first rows."""

    cells: dict[str, list[str]]
    is_head: bool = False


def _read_valid_rows(table: TableReader, names: Sequence[str], progress: Progress) -> Iterator[Batch]:
    """Yield the batches of `table` without totals, repeated headers and malformed rows."""
    for batch in table.iter_batches(dict.fromkeys(names, ColumnType.TEXT)):
        progress.report(LazyString("Reading the data"), batch.read_fraction)
        row_mask = np.ones(len(batch.line_numbers), bool)
        for row_indices in batch.invalid_rows.values():
            row_mask[row_indices] = False
        yield batch if row_mask.all() else batch.take_rows(np.flatnonzero(row_mask))


def _sample_small_table(table: TableReader, progress: Progress) -> RowSample | None:
    """Return a sample that depends on the set of rows and not on their order, or None above _MAX_SMALL_CELLS."""
    parts, cell_count = [], 0
    for batch in _read_valid_rows(table, table.names, progress):
        cell_count += len(batch.line_numbers) * len(table.names)
        if cell_count > _MAX_SMALL_CELLS * max(batch.read_fraction, 0.5):
            return None
        parts.append(pa.table({name: to_text(batch.columns[name]) for name in table.names}))
    if not cell_count:
        return None
    rows, size = pa.concat_tables(parts), compute_sample_size(len(table.names))
    if len(rows) > size:
        order = pc.sort_indices(rows, [(index, "ascending") for index in range(len(table.names))]).to_numpy()
        rows = rows.take(order[np.random.default_rng(0).choice(len(rows), size, replace=False)])
    return RowSample(rows.to_pydict())


def draw_sample(table: TableReader, byte_count: int, progress: Progress) -> RowSample:
    """Return rows from the whole of `table`, or its first rows if it is large and can only be read in order."""
    head, size = table.head, compute_sample_size(len(table.names))
    if byte_count > _MAX_SMALL_BYTES:
        spread_rows = table.read_spread_rows(size)
        return RowSample((spread_rows or head).columns, is_head=spread_rows is None)
    if isinstance(table, FileReader) and len(head.line_numbers) < size:
        return RowSample(head.columns)
    return _sample_small_table(table, progress) or RowSample(head.columns, is_head=True)


def draw_sample_in_full_pass(table: TableReader, names: Sequence[str], progress: Progress) -> RowSample:
    """Return a uniform sample of the columns in `names`. The other columns keep the cells of the first rows."""
    generator, size = np.random.default_rng(0), compute_sample_size(len(table.names))
    priorities, cells = np.empty(0), {name: pa.array([], pa.string()) for name in names}
    for batch in _read_valid_rows(table, names, progress):
        new_priorities = generator.random(len(batch.line_numbers))
        row_indices = np.flatnonzero(new_priorities < (priorities[-1] if len(priorities) == size else 1))
        priorities = np.append(priorities, new_priorities[row_indices])
        kept = np.argsort(priorities)[:size]
        priorities = priorities[kept]
        for name in names:
            cells[name] = pa.concat_arrays([cells[name], to_text(batch.columns[name].take(row_indices))]).take(kept)
    if not len(priorities):
        return RowSample(table.head.columns)
    head_cells = {
        name: list(islice(cycle(column or [""]), len(priorities))) for name, column in table.head.columns.items()
    }
    return RowSample(head_cells | {name: column.to_pylist() for name, column in cells.items()})
