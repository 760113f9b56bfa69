"""Parse score bands such as "[480, 500)", "<480", "2-5%" and "600以上"."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from core.data.columns.labels import to_label_key
from core.data.columns.profile import ColumnProfile
from core.files.parsing.numbers import MISSING_TOKENS, NUMERIC_MISSING_TOKENS

_NUMBER = r"(-?(?:\d+\.?\d*|\.\d+))"
_RANGE = re.compile(rf"[(\[]?\s*(?:{_NUMBER}|-inf)\s*(?:,|-|–|~|to|至|到)\s*(?:{_NUMBER}|\+?inf)\s*[)\]]?")
_BELOW = re.compile(rf"[<≤]=?\s*{_NUMBER}|{_NUMBER}及?以下")
_ABOVE = re.compile(rf"[>≥]=?\s*{_NUMBER}|{_NUMBER}(?:\+|及?以上)")
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
_EPSILON = 1e-6


class _Band(NamedTuple):
    position: float
    open_side: int = 0  # -1 if it has no lower edge, and 1 if it has no upper one.


def _parse_band(text: str) -> _Band | None:
    text = re.sub("[%分]", "", unicodedata.normalize("NFKC", text)).replace("∞", "inf").strip().casefold()
    if match := re.fullmatch(rf"=?\s*{_NUMBER}", text):
        return _Band(float(match[1]))
    if match := _BELOW.fullmatch(text):
        return _Band(float(match[1] or match[2]) - _EPSILON, -1)
    if match := _ABOVE.fullmatch(text):
        return _Band(float(match[1] or match[2]), 1)
    match = _RANGE.fullmatch(text)
    if not match or not any(match.groups()):
        return None
    low, high = match.groups()
    if low is None:
        return _Band(float(high), -1)
    if high is None:
        return _Band(float(low), 1)
    return _Band((float(low) + float(high)) / 2)


def _parse_band_with_thousands(text: str) -> _Band | None:
    return _parse_band(_THOUSANDS.sub(lambda match: match[0].replace(",", ""), text))


def _parse_bands(texts: Sequence[str]) -> list[_Band | None]:
    """Read a comma as the separator of the edges, unless some band only parses with it as a thousands mark."""
    if all(_parse_band(text) or not _parse_band_with_thousands(text) for text in texts):
        return list(map(_parse_band, texts))
    return [_parse_band_with_thousands(text) or _parse_band(text) for text in texts]


def holds_bands(column: ColumnProfile) -> bool:
    """Return True if each nonblank cell of `column` is a band or a number."""
    nonblank = (cell for cell in column.cells if to_label_key(cell) not in MISSING_TOKENS | NUMERIC_MISSING_TOKENS)
    return not column.is_blank and all(_parse_band(cell) or _parse_band_with_thousands(cell) for cell in nonblank)


def compute_band_positions(texts: Sequence[str]) -> list[float | None]:
    """Return the midpoint, or the only edge, of each of `texts`; None for a text that is no band."""
    bands = _parse_bands(texts)
    counts = Counter(band.position for band in set(bands) if band)
    positions = {band: band.position for band in bands if band}
    for band in positions:
        # "(-inf, 600]" and "(600, inf)" have the same edge, and must not tie.
        if counts[band.position] > 1:
            positions[band] += band.open_side * _EPSILON
    return [positions[band] if band else None for band in bands]
