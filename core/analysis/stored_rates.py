"""Conversion of rates to the form that a saved analysis stores."""

import math

from core.base.arrays import FloatArray


def to_stored_rates(rates: FloatArray) -> tuple[float | None, ...]:
    """Convert `rates` to the tuple that a snapshot stores, with None for NaN."""
    return tuple(None if math.isnan(rate) else rate for rate in rates.tolist())
