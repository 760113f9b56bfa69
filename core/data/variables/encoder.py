"""Encode each variable as one bin index byte per row, streaming so that a wide table is never held as floats."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, RowSelection
from core.base.concurrency import Progress, map_items
from core.base.i18n import LazyString
from core.data.columns.column_buffers import LabelBuffer, LabelColumn, NumericColumn
from core.data.columns.store import CONVERTERS, ColumnStore
from core.data.filters import Level, RowFilter
from core.data.variables import variable_bins
from core.files.table import ColumnType
from core.settings.feature_snapshots import VariableBins

# A table of up to this many cells is read once. For a larger one, a first pass samples this many to fit the bins.
_MAX_IN_MEMORY_CELLS = 12_000_000
_MIN_SAMPLED_ROWS = 5_000
_STAGE = LazyString("Reading the variables")

ConvertedColumns = dict[str, NumericColumn | LabelColumn]
type ConvertedBatches = Iterator[tuple[slice, ConvertedColumns]]


@dataclass(frozen=True)
class BinningSpec:
    """The settings that determine a variable's bins."""

    column_type: ColumnType
    reference: RowFilter
    special: tuple[float, ...] | None = None
    edges: tuple[float, ...] | None = None
    frozen: VariableBins | None = None


@dataclass(frozen=True, eq=False)
class BinnedVariable:
    """A variable's bins, and the bin index of every row of the table."""

    bins: VariableBins
    codes: Array

    @property
    def name(self) -> str:
        return self.bins.column

    @property
    def is_mostly_text(self) -> bool:
        """Whether a column that its head sample typed as numeric has more unparsable cells than numbers."""
        if self.bins.categories is not None:
            return False
        unparsable_count = np.count_nonzero(self.codes == self.bins.unparsable_index)
        return bool(unparsable_count and unparsable_count > np.count_nonzero(self.codes < self.bins.unparsable_index))

    @cached_property
    def levels(self) -> list[Level]:
        return variable_bins.build_bin_levels(self.bins)


def _sample_row_indices(selection: RowSelection, row_count: int, max_count: int) -> Array:
    """Return up to `max_count` row indices from `selection`, sampled with a fixed seed."""
    row_indices = np.arange(row_count) if isinstance(selection, slice) else selection
    if len(row_indices) <= max_count:
        return row_indices
    # A fixed stride could match the table's period, and sample the same month of every customer.
    return row_indices[np.random.default_rng(0).choice(len(row_indices), max_count, replace=False, shuffle=False)]


def _take_rows(cells: NumericColumn | LabelColumn, row_indices: Array) -> FloatArray | LabelColumn:
    if isinstance(cells, NumericColumn):
        return cells.values[row_indices]
    used_codes, codes = np.unique(cells.codes[row_indices], return_inverse=True)
    return LabelColumn(codes, [cells.texts[code] for code in used_codes.tolist()])


def _fit_column_bins(
    name: str, spec: BinningSpec, batch_samples: list[Any], is_reference: BoolArray, counts: FloatArray | None
) -> VariableBins:
    """Fit the bins of column `name` on `batch_samples`, the rows that `_take_rows` took from each batch."""
    if spec.column_type is ColumnType.NUMBER:
        return variable_bins.fit_numeric_bins(
            name, np.concatenate(batch_samples), is_reference, spec.special, spec.edges, counts=counts
        )
    labels = LabelBuffer(name)
    for batch_sample in batch_samples:
        labels.append(batch_sample, read_fraction=1.0)
    return variable_bins.fit_category_bins(name, labels.to_column(), is_reference, counts)


class VariableEncoder:
    """Bin variables, caching the latest result for each."""

    def __init__(self, columns: ColumnStore, counts: FloatArray | None) -> None:
        self._columns = columns
        self._counts = counts  # The number of cases in each row; None for one each.
        self._cache: dict[str, tuple[BinningSpec, BinnedVariable]] = {}
        self._lock = threading.Lock()

    @property
    def has_cached_variables(self) -> bool:
        return bool(self._cache)

    def find_uncached(self, specs: Mapping[str, BinningSpec]) -> dict[str, BinningSpec]:
        """Return the entries of `specs` that have no cached result for the same spec."""
        return {name: spec for name, spec in specs.items() if self._cache.get(name, (None,))[0] != spec}

    def encode_variables(
        self,
        specs: Mapping[str, BinningSpec],
        case_rows: RowSelection,
        reference_rows: RowSelection,
        progress: Progress,
    ) -> list[BinnedVariable]:
        """Return the binned variable for each of `specs`, reading only the uncached ones.

        Bins are fitted on `reference_rows`, a subset of `case_rows`.
        """
        with self._lock:
            if uncached := self.find_uncached(specs):
                with self._columns.guard_read():
                    variables = self._fit_and_encode(uncached, case_rows, reference_rows, progress)
                    mostly_text_names = [
                        variable.name
                        for variable in variables
                        if not uncached[variable.name].frozen and variable.is_mostly_text
                    ]
                    if mostly_text_names:
                        text_specs = {
                            name: replace(uncached[name], column_type=ColumnType.LABEL) for name in mostly_text_names
                        }
                        variables += self._fit_and_encode(text_specs, case_rows, reference_rows, progress)
                for variable in variables:
                    self._cache[variable.name] = uncached[variable.name], variable
            return [self._cache[name][1] for name in specs]

    def _iter_converted_batches(
        self, specs: Mapping[str, BinningSpec], progress: Progress, row_indices: Array | None = None
    ) -> ConvertedBatches:
        """Yield (row slice, converted columns) per batch. With `row_indices`, slices index into those rows only."""
        requested_columns, start = {name: spec.column_type for name, spec in specs.items()}, 0

        def convert_column(arrays: dict[str, Any], name: str) -> Any:
            return CONVERTERS[requested_columns[name]](arrays[name])

        table = self._columns.table
        for batch in (
            table.iter_batches(requested_columns)
            if row_indices is None
            else table.iter_selected_batches(requested_columns, row_indices)
        ):
            progress.report(_STAGE, batch.read_fraction)
            row_count = len(batch.line_numbers)
            if not row_count:
                continue
            cells = map_items(
                partial(convert_column, batch.columns), requested_columns, row_count * len(requested_columns)
            )
            yield slice(start, start + row_count), dict(zip(requested_columns, cells, strict=True))
            start += row_count

    def _fit_and_encode(
        self,
        specs: Mapping[str, BinningSpec],
        case_rows: RowSelection,
        reference_rows: RowSelection,
        progress: Progress,
    ) -> list[BinnedVariable]:
        """Fit the bins that are not frozen, then encode every row. A large table takes two passes."""
        row_count = self._columns.row_count
        bins = {name: spec.frozen for name, spec in specs.items() if spec.frozen}
        unfitted_specs = {name: spec for name, spec in specs.items() if name not in bins}
        if not unfitted_specs:
            return self._apply_bins(bins, self._iter_converted_batches(specs, progress))
        is_small = row_count * len(specs) <= _MAX_IN_MEMORY_CELLS
        max_sample_size = row_count if is_small else max(_MAX_IN_MEMORY_CELLS // len(specs) // 2, _MIN_SAMPLED_ROWS)
        is_sampled, is_reference = np.zeros(row_count, bool), np.zeros(row_count, bool)
        is_reference[reference_rows] = True
        # Special values and categories may occur only outside the reference.
        for selection in (case_rows, reference_rows):
            is_sampled[_sample_row_indices(selection, row_count, max_sample_size)] = True
        if is_small:
            buffered_batches = list(self._iter_converted_batches(specs, progress))
            fit_batches, encode_batches, is_used_for_fit = iter(buffered_batches), iter(buffered_batches), is_sampled
        else:
            fit_batches = self._iter_converted_batches(
                unfitted_specs, progress.create_subtask(0, 2), np.flatnonzero(is_sampled)
            )
            encode_batches, is_used_for_fit = (
                self._iter_converted_batches(specs, progress.create_subtask(1, 2)),
                is_sampled[is_sampled],
            )
        counts = None if self._counts is None else self._counts[is_sampled]
        bins |= self._fit_bins(unfitted_specs, fit_batches, is_used_for_fit, is_reference[is_sampled], counts)
        return self._apply_bins(bins, encode_batches)

    def _fit_bins(
        self,
        specs: Mapping[str, BinningSpec],
        batches: ConvertedBatches,
        is_sampled: BoolArray,
        is_reference: BoolArray,
        counts: FloatArray | None,
    ) -> dict[str, VariableBins]:
        samples_by_column: dict[str, list[Any]] = {name: [] for name in specs}
        for row_slice, cells in batches:
            sampled_indices = np.flatnonzero(is_sampled[row_slice])
            for name in specs:
                samples_by_column[name].append(_take_rows(cells[name], sampled_indices))

        def fit_column(name: str) -> VariableBins:
            return _fit_column_bins(name, specs[name], samples_by_column.pop(name), is_reference, counts)

        return dict(zip(specs, map_items(fit_column, specs, len(is_reference) * len(specs)), strict=True))

    def _apply_bins(self, bins: dict[str, VariableBins], batches: ConvertedBatches) -> list[BinnedVariable]:
        """Assign every row of `batches` to `bins`, and drop single-value labels from bins that hold other values."""
        codes = {name: np.empty(self._columns.row_count, np.uint8) for name in bins}
        mixed_points: dict[str, set[float]] = {name: set() for name in bins}

        def encode_column(row_slice: slice, cells: ConvertedColumns, name: str) -> None:
            column = cells[name]
            if isinstance(column, LabelColumn):
                codes[name][row_slice] = variable_bins.assign_category_bins(bins[name], column)
            else:
                codes[name][row_slice] = variable_bins.assign_numeric_bins(bins[name], column)
                mixed_points[name] |= variable_bins.find_mixed_points(bins[name], column.values, codes[name][row_slice])

        for row_slice, cells in batches:
            map_items(partial(encode_column, row_slice, cells), bins, (row_slice.stop - row_slice.start) * len(bins))
        return [
            BinnedVariable(variable_bins.remove_points(bins[name], mixed_points[name]), codes[name]) for name in bins
        ]
