"""The log of excluded rows. Each is counted once, under the first reason that applies."""

from collections.abc import Iterable

import numpy as np

from core.base.arrays import Array, BoolArray
from core.base.i18n import LazyString
from core.data.columns.labels import BLANK_CODE, INVALID_CODE
from core.data.columns.store import MAX_EXAMPLES, ColumnStore
from core.data.dataset import Exclusion

MISSING_TRUTH = LazyString("missing truth")
MISSING_PREDICTION = LazyString("missing prediction")


class ExclusionLog:
    """Track which rows are still included, and why each of the others was excluded."""

    def __init__(self, columns: ColumnStore) -> None:
        self._columns = columns
        self.is_included: BoolArray = np.ones(columns.row_count, bool)
        self._rows_by_column: dict[str, list[Array]] = {}
        self._exclusions_by_reason: dict[str, Exclusion] = {}

    @property
    def exclusions(self) -> tuple[Exclusion, ...]:
        return tuple(self._exclusions_by_reason.values())

    def exclude(self, reason: LazyString, rows: Array, column: str = "") -> None:
        """Exclude `rows`, a mask or an array of indices, for `reason`. `column` supplies the example cells."""
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        self._rows_by_column.setdefault(column, []).append(rows)
        rows = rows[self.is_included[rows]]
        if not len(rows):
            return
        self.is_included[rows] = False
        existing = self._exclusions_by_reason.get(str(reason), Exclusion(reason, 0))
        examples = existing.examples + tuple(
            self._columns.build_example(row_index, column) for row_index in rows[:MAX_EXAMPLES].tolist()
        )
        self._exclusions_by_reason[str(reason)] = Exclusion(reason, existing.count + len(rows), examples[:MAX_EXAMPLES])

    def compute_valid_mask(self, columns: Iterable[str]) -> BoolArray:
        """Return the mask of the rows that are excluded neither as a whole nor for a cell in one of `columns`."""
        is_valid = np.ones(self._columns.row_count, bool)
        for column in ("", *columns):
            for row_indices in self._rows_by_column.get(column, ()):
                is_valid[row_indices] = False
        return is_valid

    def exclude_non_numeric(self, column: str, missing_reason: LazyString, unparsable_reason: LazyString) -> None:
        """Exclude the rows in which `column` is blank or not a number."""
        numbers = self._columns.numbers[column]
        self.exclude(unparsable_reason, numbers.unparsable_rows, column)
        self.exclude(missing_reason, np.isnan(numbers.values), column)

    def exclude_invalid_classes(
        self, column: str, codes: Array, missing_reason: LazyString, invalid_reason: LazyString
    ) -> None:
        """Exclude the rows whose entry in `codes` is blank or not a class."""
        self.exclude(missing_reason, codes == BLANK_CODE, column)
        self.exclude(invalid_reason, codes == INVALID_CODE, column)
