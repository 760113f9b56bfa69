"""Columns that hold a vector in each row: plain lists, and the dense and sparse vectors of Spark ML."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.files.parsing.numbers import parse_numbers


def _is_spark_vector(array: Any) -> bool:
    return bool(pa.types.is_struct(array.type) and {"type", "size", "indices", "values"} <= set(array.type.names))


def get_vector_length(array: Any) -> int:
    """Return the maximum vector length in `array`, or 0 if it does not hold numeric vectors."""
    if _is_spark_vector(array):
        return max(
            pc.max(pc.struct_field(array, "size")).as_py() or 0, get_vector_length(pc.struct_field(array, "values"))
        )
    is_list = (
        pa.types.is_list(array.type) or pa.types.is_large_list(array.type) or pa.types.is_fixed_size_list(array.type)
    )
    if is_list and (pa.types.is_floating(array.type.value_type) or pa.types.is_integer(array.type.value_type)):
        return pc.max(pc.list_value_length(array)).as_py() or 0
    return 0


def extract_vector_element(array: Any, index: int) -> Any:
    """Return element `index` of each row's vector. Positions absent from a sparse vector are zero."""
    is_spark_vector = _is_spark_vector(array)
    vectors = pc.struct_field(array, "values") if is_spark_vector else array
    lengths = pc.fill_null(pc.list_value_length(vectors), 0).to_numpy()
    row_indices = np.repeat(np.arange(len(array)), lengths)
    positions = np.arange(len(row_indices)) - (lengths.cumsum() - lengths)[row_indices]
    elements = np.full(len(array), np.nan)
    if is_spark_vector:
        is_sparse = pc.fill_null(pc.equal(pc.struct_field(array, "type"), 0), False).to_numpy(zero_copy_only=False)
        elements[is_sparse] = 0.0
        positions[is_sparse[row_indices]] = pc.list_flatten(pc.struct_field(array, "indices")).to_numpy()
    values = parse_numbers(pc.list_flatten(vectors), ".").values
    elements[row_indices[positions == index]] = values[positions == index]
    return pa.array(elements, from_pandas=True)
