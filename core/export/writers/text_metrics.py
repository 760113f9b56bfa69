"""Estimates of the size of text in Word and PowerPoint, whose fonts are unknown until the file is opened."""

import math

from core.views.text_fitting import get_text_width

_NARROW_CHARACTERS, _WIDE_CHARACTERS = frozenset(" .,:;'|![]()/-fijlrtI"), frozenset("%mwMW@…—→↓★▲■○")


def _estimate_character_width(character: str) -> float:
    if character in _NARROW_CHARACTERS:
        return 0.32
    if character in _WIDE_CHARACTERS or (not character.isascii() and get_text_width(character) == 2):
        return 1.0
    return 0.72 if character.isupper() else 0.59


def estimate_text_width(text: str, font_size: float, is_bold: bool) -> float:
    """Return an overestimate of the width of `text`, in the unit of `font_size`."""
    return sum(map(_estimate_character_width, text)) * font_size * (1.05 if is_bold else 1.0)


def estimate_line_count(text: str, font_size: float, width: float, is_bold: bool = False) -> int:
    """Return the number of lines of `text` when it is wrapped to `width`."""
    return sum(
        max(math.ceil(estimate_text_width(line, font_size, is_bold) / max(width, font_size)), 1)
        for line in text.split("\n")
    )
