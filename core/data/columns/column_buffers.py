"""Buffers that accumulate whole columns batch by batch, directly in their final contiguous memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from core.base import limits
from core.base.arrays import Array, FloatArray
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.parsing.times import check_labels_are_not_times
from core.files.table import get_string_buffers, to_text

# Sorted copies and cumulative counts take several times the memory of the values.
_WORKING_COPIES = 3


@dataclass(frozen=True)
class NumericColumn:
    """A column read as numbers."""

    values: FloatArray  # NaN where the cell is blank or unparsable.
    unparsable_rows: Array  # Indices of the cells that are neither blank nor a number.
    unparsable_cells: dict[int, str]  # The text of the first few, by row index.


@dataclass(frozen=True)
class LabelColumn:
    """A dictionary-encoded column: its distinct texts, and each row's index into them."""

    codes: Array
    texts: list[str]


class TooManyLabelsError(InputError):
    """A column has more distinct values than the class limit. `setting` is the role it was requested for."""

    def __init__(self, column: str, distinct_count: int, is_lower_bound: bool = False, setting: str = "truth") -> None:
        text = LazyString(
            "Column “{column}” has {n} different values. The limits are {classes} classes and {groups} groups.",
            column=column,
            n=f"{distinct_count:,}+" if is_lower_bound else f"{distinct_count:,}",
            classes=f"{limits.MAX_CLASSES:,}",
            groups=limits.MAX_GROUPS,
        )
        super().__init__(text, setting)
        self.column = column


class _GrowableArray:
    def __init__(self, dtype: type) -> None:
        self._storage: Array = np.empty(0, dtype)
        self._size = 0

    @property
    def values(self) -> Array:
        return self._storage[: self._size]

    def extend(self, values: Array, read_fraction: float) -> None:
        """Append `values`, using `read_fraction` to estimate the final size when reallocating."""
        end, dtype = self._size + len(values), np.promote_types(self._storage.dtype, values.dtype)
        if end > len(self._storage) or dtype != self._storage.dtype:
            estimated_size = int(end / max(read_fraction, 1e-4) * (1.3 if read_fraction < 1 else 1))
            # Parts of very unequal size overestimate badly, and Windows commits even untouched memory.
            storage = np.empty(min(estimated_size, max(8 * end, 2**24)), dtype)
            storage[: self._size] = self.values
            self._storage = storage
        self._storage[self._size : end], self._size = values, end


class NumberBuffer:
    def __init__(self, _name: str) -> None:
        self._values, self._unparsable_rows, self._unparsable_cells = (
            _GrowableArray(np.float64),
            [np.empty(0, np.intp)],
            dict[int, str](),
        )

    def append(self, batch_values: NumericColumn, read_fraction: float) -> int:
        """Append `batch_values`, and return the estimated bytes that evaluating them will need."""
        start = len(self._values.values)
        self._values.extend(batch_values.values, read_fraction)
        self._unparsable_rows.append(batch_values.unparsable_rows + start)
        self._unparsable_cells |= {row + start: cell for row, cell in batch_values.unparsable_cells.items()}
        return batch_values.values.nbytes * _WORKING_COPIES

    def to_column(self) -> NumericColumn:
        return NumericColumn(self._values.values, np.concatenate(self._unparsable_rows), self._unparsable_cells)


class LabelBuffer:
    def __init__(self, name: str) -> None:
        self._name, self._codes, self._code_by_text = name, _GrowableArray(np.int8), dict[str, int]()

    def append(self, batch_values: LabelColumn, read_fraction: float) -> int:
        """Append `batch_values`, and return the estimated bytes needed. Raise if there are too many labels."""
        codes = [self._code_by_text.setdefault(text, len(self._code_by_text)) for text in batch_values.texts]
        if len(self._code_by_text) > 20 * limits.MAX_CLASSES:
            check_labels_are_not_times(batch_values.texts[:100])
            raise TooManyLabelsError(self._name, len(self._code_by_text), is_lower_bound=read_fraction < 1)
        recoded = np.array(codes, np.int8 if len(self._code_by_text) < 128 else np.int32).take(batch_values.codes)
        self._codes.extend(recoded, read_fraction)
        return recoded.nbytes * _WORKING_COPIES

    def to_column(self) -> LabelColumn:
        return LabelColumn(self._codes.values, list(self._code_by_text))


class TextBuffer:
    """A buffer for text columns. Numeric arrays stay unformatted until some of their cells are displayed."""

    def __init__(self, _name: str) -> None:
        self._primitive_arrays: list[Any] = []
        self._bytes, self._offsets = _GrowableArray(np.uint8), _GrowableArray(np.int64)
        self._offsets.extend(np.zeros(1, np.int64), 1)

    def append(self, batch_values: Any, read_fraction: float) -> int:
        """Append the Arrow array `batch_values`, and return the estimated bytes needed."""
        has_same_type = all(other.type == batch_values.type for other in self._primitive_arrays[:1])
        if pa.types.is_primitive(batch_values.type) and has_same_type and len(self._offsets.values) == 1:
            self._primitive_arrays.append(batch_values)
            return int(2 * batch_values.nbytes)
        for text in map(to_text, [*self._primitive_arrays, batch_values]):
            data, offsets = get_string_buffers(text)
            self._offsets.extend(offsets[1:].astype(np.int64) + len(self._bytes.values), read_fraction)
            self._bytes.extend(data, read_fraction)
        self._primitive_arrays.clear()
        return int(batch_values.nbytes + 4 * len(batch_values))

    def to_column(self) -> Any:
        if self._primitive_arrays:
            return pa.concat_arrays(self._primitive_arrays)
        offsets, data = self._offsets.values, self._bytes.values
        return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
