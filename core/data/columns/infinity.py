"""Infinity as Python, R and Java write it. Only a prediction limit may be infinite."""

import math

_INFINITIES = {
    sign + spelling: value
    for sign, value in (("", math.inf), ("+", math.inf), ("-", -math.inf), ("−", -math.inf))
    for spelling in ("inf", "infinity", "∞")
}


def parse_infinity(cell: str) -> float | None:
    """Return the signed infinity that `cell` spells, or None for any other text."""
    return _INFINITIES.get(cell.strip().casefold())
