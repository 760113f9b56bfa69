"""The conditions that define a weak spot."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from core.analysis.subset import Subset
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection, take
from core.base.cache import LruCache
from core.base.concurrency import Progress
from core.data.filters import Level
from core.data.variables import variable_bins
from core.data.variables.column_index import ColumnIndex
from core.data.variables.encoder import BinnedVariable
from core.files.table import ColumnType
from core.settings.feature_snapshots import VariableBins
from core.stats.weak_spots.screen import SearchAxis

LimitSide = Literal["low", "high"]
_READ_AHEAD_CELLS = 10_000_000


@dataclass(frozen=True)
class Clause:
    """A condition on a variable: one bin or, if `bin` is None, values in [`low`, `high`)."""

    bins: VariableBins
    bin: int | None = None
    low: float | None = None
    high: float | None = None

    @property
    def limits(self) -> dict[LimitSide, float]:
        sides: dict[LimitSide, float | None] = {"low": self.low, "high": self.high}
        return {side: limit for side, limit in sides.items() if limit is not None}

    def with_limit(self, side: LimitSide, limit: float | None) -> Clause:
        return replace(self, low=limit) if side == "low" else replace(self, high=limit)

    def merge(self, other: Clause) -> Clause | None:
        """Return the smallest clause that covers both; None unless they are one bin, or ranges of one variable."""
        if (self.bins, self.bin) != (other.bins, other.bin):
            return None
        low = None if self.low is None or other.low is None else min(self.low, other.low)
        high = None if self.high is None or other.high is None else max(self.high, other.high)
        return replace(self, low=low, high=high)

    @property
    def level(self) -> Level:
        if self.bin is None:
            return variable_bins.build_range_level(self.bins, self.low, self.high)
        return variable_bins.build_bin_levels(self.bins)[self.bin]

    @property
    def bin_mask(self) -> BoolArray:
        """The mask of the bins that satisfy this clause. Its limits must be bin edges."""
        bins, indices = self.bins, np.arange(self.bins.bin_count)
        if self.bin is not None:
            return np.asarray(indices == self.bin)
        first = 0 if self.low is None else bins.edges.index(self.low) + 1
        last = len(bins.edges) if self.high is None else bins.edges.index(self.high)
        return (indices >= first) & (indices <= last)


def build_search_axis(variable: BinnedVariable, selection: RowSelection) -> tuple[SearchAxis, list[Clause]] | None:
    """Return the variable's search axis and its clauses, or None if `selection` occupies fewer than two bins."""
    bins, codes = variable.bins, take(variable.codes, selection)
    nonempty_bins = np.flatnonzero(np.bincount(codes, minlength=bins.bin_count)).tolist()
    if len(nonempty_bins) < 2:
        return None
    if bins.categories is not None:
        simple, ranges = [Clause(bins, index) for index in nonempty_bins], []
    else:
        edges = [bins.edges[index - 1] for index in nonempty_bins[1:] if index < bins.value_bin_count]
        simple = [Clause(bins, index) for index in nonempty_bins if index >= bins.value_bin_count or not edges]
        simple += [*(Clause(bins, high=edge) for edge in edges), *(Clause(bins, low=edge) for edge in edges)]
        ranges = [Clause(bins, None, low, high) for low, high in combinations(edges, 2)]
    clauses = [*simple, *ranges]
    return SearchAxis(codes, np.array([clause.bin_mask for clause in clauses]), len(simple)), clauses


class ClauseMatcher:
    """Evaluate clauses on the labeled rows of a subset."""

    def __init__(self, column_index: ColumnIndex, coded_variables: tuple[BinnedVariable, ...], subset: Subset) -> None:
        self._column_index, self._labeled_rows, self._row_count = (
            column_index,
            subset.labeled_rows,
            subset.labeled_row_count,
        )
        self._codes = {variable.name: variable.codes for variable in coded_variables}
        # A slice has at most two clauses, and is evaluated many times before the next slice.
        self._value_cache = LruCache[str, FloatArray](2, lambda _values: 1)

    def _get_bin_codes(self, bins: VariableBins) -> Array:
        return take(self._codes[bins.column], self._labeled_rows)

    def prefetch_columns(self, needed: Iterable[Clause], likely: Iterable[Clause], progress: Progress) -> None:
        """Read the unread columns of the `needed` range clauses, and some `likely` ones in the same pass."""
        columns = self._column_index.columns
        unread_columns = [
            clause.bins.column for clause in needed if clause.limits and clause.bins.column not in columns.numbers
        ]
        if unread_columns:
            likely_columns = list(dict.fromkeys(clause.bins.column for clause in likely if clause.limits))
            columns.read(
                dict.fromkeys(
                    unread_columns + likely_columns[: _READ_AHEAD_CELLS // columns.row_count], ColumnType.NUMBER
                ),
                progress,
            )

    def read_values(self, bins: VariableBins) -> FloatArray:
        """Read the variable's numeric values, with NaN for missing and special values."""

        def read() -> FloatArray:
            values = take(self._column_index.read_numbers(bins.column).values, self._labeled_rows)
            return np.where(self._get_bin_codes(bins) < bins.value_bin_count, values, np.nan)

        return self._value_cache.get_or_compute(bins.column, read)

    def _match_clause(self, clause: Clause) -> BoolArray:
        if set(clause.limits.values()) <= set(clause.bins.edges):
            return clause.bin_mask.take(self._get_bin_codes(clause.bins))
        values, limits = self.read_values(clause.bins), clause.limits
        return (values >= limits.get("low", -np.inf)) & (values < limits.get("high", np.inf))

    def match(self, clauses: tuple[Clause, ...]) -> BoolArray:
        """Return the mask of the rows that satisfy all `clauses`; all True if there are none."""
        mask = np.ones(self._row_count, bool)
        for clause in clauses:
            mask &= self._match_clause(clause)
        return mask
