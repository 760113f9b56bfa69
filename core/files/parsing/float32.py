"""Convert float32 values to the float64 of their shortest decimal representation."""

import numpy as np
import pyarrow as pa

from core.base.arrays import FloatArray

# Powers of ten up to 1e22 are exact doubles, so an integer divided by one is the nearest double to the decimal.
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
_MIN_DIGITS, _MAX_DIGITS = 6, 9
_BLOCK_SIZE = 16_384


def _widen_block(values: FloatArray) -> FloatArray:
    exact = values.astype(np.float64)
    decimal_places = _MIN_DIGITS - 1 - np.floor(np.log10(np.abs(exact)))
    in_range = (decimal_places >= 0) & (decimal_places < len(_POWERS_OF_TEN) - (_MAX_DIGITS - _MIN_DIGITS))
    power = _POWERS_OF_TEN.take(decimal_places.astype(np.intp), mode="clip")
    for _digits in range(_MIN_DIGITS, _MAX_DIGITS):
        needs_another_digit = (np.rint(exact * power) / power).astype(np.float32) != values
        power *= 1 + 9 * needs_another_digit.view(np.int8)
    result: FloatArray = np.rint(exact * power) / power
    if (is_extreme := ~in_range & np.isfinite(decimal_places)).any():
        result[is_extreme] = pa.array(values[is_extreme]).cast(pa.string()).cast(pa.float64())
    return result


def widen_to_shortest_decimal(values: FloatArray) -> FloatArray:
    """Return each float32 as the shortest decimal that rounds to it, as a CSV of the same data would hold.

    A bitwise widening would turn 0.35 into 0.3499999940, which misses a threshold of 0.35. Order and ties are
    preserved. Converting through text gives the same result several times more slowly.
    """
    block_starts = range(0, max(len(values), 1), _BLOCK_SIZE)
    with np.errstate(all="ignore"):
        return np.concatenate([_widen_block(values[start : start + _BLOCK_SIZE]) for start in block_starts])
