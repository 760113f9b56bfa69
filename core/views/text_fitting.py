"""Shortening of labels to a width. Widths are counted in characters, since the font is not known here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

# A hyphen before a digit is not a separator: it may be a minus sign or part of a date.
_WORD_SEPARATOR = re.compile(r"([_ ]+|-(?=[^\W\d]))")
# Below 1, because a legend also holds the names of reference lines.
_MIN_COMMON_WORD_SHARE = 0.75


def get_text_width(text: str) -> int:
    """Return the width of `text` in half-width characters. A Chinese character counts as two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def truncate_to_width(text: str, max_width: float) -> str:
    """Return `text` with its end replaced by an ellipsis if it is wider than `max_width` half-widths."""
    while get_text_width(text) > max(max_width, 1):
        text = f"{text[:-2]}…"
    return text


def elide_middle(name: str, max_length: int) -> str:
    """Shorten `name` to `max_length` characters by eliding its middle, since similar names differ at the end."""
    return name if len(name) <= max_length else f"{name[: max_length // 2]}…{name[-(max_length // 2 - 1) :]}"


def _split_words(name: str) -> list[str]:
    return _WORD_SEPARATOR.split(name)[::2]


def _remove_words(name: str, words: set[str]) -> str:
    """Remove `words` from `name` if it contains all of them. Interior words are replaced by an ellipsis."""
    if not words <= set(_split_words(name)):
        return name
    tokens = ["…" if token in words else token for token in _WORD_SEPARATOR.split(name)]
    return re.sub("[-_ ]*…[-_ …]*", "…", "".join(tokens)).strip("…") or name


def _elide_to_width(name: str, max_width: int) -> str:
    max_length = max_width
    while get_text_width(elide_middle(name, max_length)) > max_width and max_length > 4:
        max_length -= 1
    return elide_middle(name, max_length)


def abbreviate_labels(names: Sequence[str], max_width: int) -> list[str]:
    """Shorten each name to `max_width` half-widths, first removing the words that the long names share."""
    long_names = {name for name in names if get_text_width(name) > max_width}
    if len(long_names) > 1:
        counts = Counter(word for name in long_names for word in set(_split_words(name)))
        common_words = {
            word for word, count in counts.items() if word and count >= _MIN_COMMON_WORD_SHARE * len(long_names)
        }
        distinctive = [_remove_words(name, common_words) for name in names]
        if len(set(distinctive)) == len(set(names)):
            names = distinctive
    return [_elide_to_width(name, max_width) for name in names]
