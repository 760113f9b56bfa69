"""Parse cells that list several labels, such as "sport;travel" or "['sport', 'travel']"."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from core.data.columns.labels import normalize_label, to_label_key
from core.files.parsing.numbers import MISSING_TOKENS

_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((.*)\)|set\(()\)")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
# In order of precedence: beside a semicolon, a comma is part of a label.
_SEPARATORS = (";", "|", "、", ",")


def find_separator(cells: Iterable[str]) -> str:
    """Return the first of the customary separators that occurs in `cells`, or else a space."""
    text = normalize_label("".join(set(cells)))
    return next((separator for separator in _SEPARATORS if separator in text), " ")


@lru_cache(maxsize=131_072)
def parse_label_set(cell: str, separator: str) -> dict[str, str] | None:
    """Return the spelling of each label in `cell` by its key, or None for a missing-value marker such as "NA"."""
    text = normalize_label(cell)
    if text and to_label_key(text) in MISSING_TOKENS:
        return None
    names = text.split(separator)
    if match := _BRACKETED.fullmatch(text):
        content = "".join(filter(None, match.groups()))
        names = [single or double for single, double in _QUOTED.findall(content)] or content.split(separator)
    return {to_label_key(name): name for name in map(normalize_label, names) if name}


def has_explicit_empty_set(cells: Iterable[str]) -> bool:
    """Return True if `cells` are written in brackets, so that an empty set is "[]" and a blank cell is missing."""
    return all(_BRACKETED.fullmatch(cell.strip()) for cell in cells if parse_label_set(cell, ","))


def are_label_sets(cells: Iterable[str]) -> bool:
    """Return True if `cells` combine labels freely. "Smith, John" and "red, large" are classes, and not sets."""
    distinct_cells = set(cells)
    separator = find_separator(distinct_cells)
    if separator == " " and not has_explicit_empty_set(distinct_cells):
        return False
    label_sets = {frozenset(labels) for cell in distinct_cells if (labels := parse_label_set(cell, separator))}
    set_counts = Counter(label for label_set in label_sets for label in label_set)
    single_labels = {label for label_set in label_sets if len(label_set) == 1 for label in label_set}
    combined_sets = [label_set for label_set in label_sets if len(label_set) > 1]
    # The members of a true set also occur alone, or in sets of another size.
    sizes_by_label = Counter(label for label, _size in {(label, len(s)) for s in label_sets for label in s})
    free_labels = {label for label, size_count in sizes_by_label.items() if size_count > 1}
    free_set_count = sum(label_set <= free_labels | single_labels for label_set in combined_sets)
    return free_set_count >= max(len(combined_sets) / 2, 1) and len(free_labels) >= len(set_counts) / 4
