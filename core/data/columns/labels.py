"""Normalise free-form labels and encode them as classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from itertools import compress

import numpy as np

from core.base.arrays import Array, BoolArray, count_codes, take
from core.base.column_keywords import OPPOSITES
from core.data.columns.column_buffers import LabelColumn
from core.files.parsing.numbers import MISSING_TOKENS, NUMERIC_MISSING_TOKENS
from core.files.parsing.times import check_labels_are_not_times

# Codes for a cell without a class: it is blank, it holds another value, or its value occurs only in non-data rows.
BLANK_CODE, INVALID_CODE, UNUSED_CODE = -1, -2, -3
_MAX_TIME_SLOTS = 48
_MAX_CODES = 20
# With more letters than this in both cases, case is significant, as in character recognition.
_MAX_MIXED_CASE_LETTERS = 4
_BINARY_DIGITS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_FULL_PRECISION_CONTEXT = Context(MAX_PREC)
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d{1,3})?")


def normalize_label(text: str) -> str:
    """Return `text` without extra whitespace, full-width forms, or the quoting that forces text in Excel."""
    normalized = " ".join(re.sub("[\u200b\u200e\ufeff]", "", unicodedata.normalize("NFKC", text)).split())
    return re.sub(r"""^=?"(.*)"$|^'(.*?)'?$""", r"\1\2", normalized).strip()


def is_number(key: str) -> bool:
    return _NUMBER_PATTERN.fullmatch(key) is not None


def convert_boolean_to_digit(key: str) -> str:
    """Map "true" to "1" and "false" to "0". Any other key is unchanged."""
    return _BINARY_DIGITS.get(key, key)


def _parse_decimal(number: str) -> Decimal:
    return Decimal(number.replace(",", "."))


def _is_canonical_integer(text: str) -> bool:
    """Return True for ASCII digits with no leading zero: a fast path, since such ids need no normalisation."""
    return text.isdigit() and text.isascii() and text[0] != "0"


def to_label_key(text: str) -> str:
    """Return the canonical key that all spellings of a label share: case-folded text or a normalised number."""
    if _is_canonical_integer(text):
        return text
    key = normalize_label(text).casefold().replace("−", "-")
    if not is_number(key):
        return key
    return f"{_FULL_PRECISION_CONTEXT.plus(_parse_decimal(key).normalize(_FULL_PRECISION_CONTEXT)):f}"


def _to_code_key(text: str, key: str) -> str:
    """Return a numeric label's key with significant zeros kept: 01 and 1.10 stay; +1, 1.0 and 1.0e+00 are 1."""
    if _is_canonical_integer(text):
        return text
    normalized = normalize_label(text).casefold().replace("−", "-").removeprefix("+")
    if re.search(r"e[+-]|[.,]\d*e|^-?0?([.,]0*)?$", normalized):
        return key
    code = re.sub(r"\.0*$|,0{0,2}$", "", normalized).replace(",", ".")
    return re.sub(r"^(-?)\.", r"\g<1>0.", code)


def _map_texts_to_keys(columns: Sequence[Collection[str]]) -> dict[str, str]:
    """Map each text to its key. Spellings of one number share a key unless a single column uses several.

    In that case they are distinct codes, such as 01 and 001.
    """
    keys = {text: to_label_key(text) for column in columns for text in column}
    codes = {text: _to_code_key(text, key) for text, key in keys.items() if is_number(key)}
    ambiguous_keys: set[str] = set()
    for column in columns:
        distinct = {(keys[text], codes[text]) for text in column if text in codes}
        code_counts = Counter(key for key, _code in distinct)
        ambiguous_keys.update(key for key, count in code_counts.items() if count > 1)
    return keys | {text: code for text, code in codes.items() if keys[text] in ambiguous_keys}


def to_label_keys(texts: Sequence[str]) -> list[str]:
    """Return the key of each of one column's `texts`, keeping codes such as 01 and 001 distinct."""
    keys = _map_texts_to_keys([set(texts)])
    return [keys[text] for text in texts]


def resolve_label_key(name: str, keys: Container[str]) -> str:
    """Return the key of the class that the user calls `name`. An exact match in `keys`, such as 01, wins."""
    return name if name in keys else to_label_key(name)


def has_numeric_codes(cells: Sequence[str]) -> bool:
    """Return True if `cells` are a few codes, such as 1.1 and 1.10, that would be equal as numbers."""
    texts = set(cells)
    if len(texts) > max(_MAX_CODES, len(cells) / 5):
        return False
    codes = set(filter(is_number, _map_texts_to_keys([texts]).values()))
    values = set(map(_parse_decimal, codes))
    return len(values) < len(codes) and min(values) >= 1


def sort_label_keys(keys: Iterable[str]) -> list[str]:
    """Sort `keys` numerically if all are numbers, and otherwise as text."""
    keys = sorted(keys)
    return sorted(keys, key=_parse_decimal) if all(map(is_number, keys)) else keys


def select_class_keys(keys_by_column: Sequence[Collection[str]], has_scores: bool) -> set[str]:
    """Return the keys that are classes, given the keys seen in the truth and in each predicted column.

    `has_scores` means that the models give scores, which implies two classes.
    """
    keys = {key for column in keys_by_column for key in column} - MISSING_TOKENS
    definite_keys = keys - NUMERIC_MISSING_TOKENS  # The others, such as "none", may be classes or missing values.
    numeric_keys = {key for key in definite_keys if is_number(key)}
    common_keys = set.intersection(*map(set, keys_by_column)) if len(keys_by_column) > 1 else set()
    # Beside two numeric classes, a word is invalid unless every column has it.
    if (
        len(numeric_keys) == 2
        and common_keys.isdisjoint(definite_keys - numeric_keys)
        and all(numeric_keys & set(column) for column in keys_by_column)
    ):
        return numeric_keys
    if definite_keys and numeric_keys == definite_keys:
        return definite_keys
    is_conventional_pair = any(definite_keys == {positive, negative} for positive, negative in OPPOSITES.items())
    if (
        len(definite_keys) == 2
        and (has_scores or is_conventional_pair)
        and common_keys.isdisjoint(keys - definite_keys)
    ):
        return definite_keys
    return keys


@dataclass(frozen=True)
class EncodedClasses:
    """The classes that several label columns share."""

    keys: list[str]
    names: list[str]
    codes: list[Array]  # Per column: a class index, BLANK_CODE, INVALID_CODE or UNUSED_CODE.


def _compute_column_keys(columns: Sequence[LabelColumn]) -> list[list[str]]:
    """Return the key of each distinct text, per column. Among 0 and 1, true and false become digits."""
    texts = {normalize_label(text) for column in columns for text in column.texts}
    letters = {text for text in texts if len(text) == 1}
    if sum(letter.islower() and letter.upper() in letters for letter in letters) > _MAX_MIXED_CASE_LETTERS:
        return [[normalize_label(text) for text in column.texts] for column in columns]
    keys = _map_texts_to_keys([column.texts for column in columns])
    non_missing_keys = set(keys.values()) - MISSING_TOKENS - NUMERIC_MISSING_TOKENS
    has_mixed_spellings = not any(non_missing_keys <= pair for pair in ({"true", "false"}, {"yes", "no"}))
    if has_mixed_spellings and set(map(convert_boolean_to_digit, non_missing_keys)) <= {"0", "1"}:
        keys = {text: convert_boolean_to_digit(key) for text, key in keys.items()}
    return [[keys[text] for text in column.texts] for column in columns]


def _select_spellings(
    columns: Sequence[LabelColumn], keys: Sequence[list[str]], counts_by_column: Sequence[Array]
) -> dict[str, str]:
    """Return each key's most frequent spelling, independently of the row order."""
    spelling_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for column, column_keys, counts in zip(columns, keys, counts_by_column, strict=True):
        for text, key, row_count in zip(column.texts, column_keys, counts.tolist(), strict=True):
            # Normalising would replace Chinese punctuation.
            spelling = normalize_label(text) if text.isascii() or is_number(key) else " ".join(text.split())
            spelling_counts[key][spelling] += row_count
    return {key: min(counter, key=lambda text: (-counter[text], text)) for key, counter in spelling_counts.items()}


def _are_likely_continuous(keys_by_column: Sequence[set[str]], row_count: int) -> bool:
    """Return True if the truth has many or rarely repeated labels, or most predicted labels never occur in it."""
    actual, *predictions = keys_by_column
    has_many_labels = len(actual) > min(_MAX_TIME_SLOTS, max(2, row_count / 2))
    return has_many_labels or any(len(keys - actual) > len(keys) / 2 for keys in predictions)


def encode_classes(
    columns: Sequence[LabelColumn],
    row_mask: BoolArray | None,
    has_scores: bool,
    extra_keys: Collection[str] = (),
    order: Sequence[str] = (),
) -> EncodedClasses:
    """Encode `columns`, the truth followed by the predictions, with one shared list of classes.

    Only rows in `row_mask` define classes, so that a footnote in the truth column is not one. `extra_keys` are classes
    even without rows. Classes are sorted, except that text labels follow `order` if it lists them.
    """
    keys = _compute_column_keys(columns)
    selection = slice(None) if row_mask is None or row_mask.all() else row_mask
    counts_by_column = [count_codes(column.codes[selection], len(column.texts)) for column in columns]
    keys_by_column = [
        set(compress(column_keys, counts)) for column_keys, counts in zip(keys, counts_by_column, strict=True)
    ]
    if _are_likely_continuous(keys_by_column, counts_by_column[0].sum()):
        check_labels_are_not_times(keys_by_column[0] - MISSING_TOKENS)
    sorted_keys = sort_label_keys(select_class_keys(keys_by_column, has_scores) | set(extra_keys))
    if order and not all(map(is_number, sorted_keys)):
        position_by_key = {to_label_key(label): position for position, label in enumerate(order)}
        sorted_keys.sort(key=lambda key: position_by_key.get(key, len(position_by_key)))
    index_by_key = {key: position for position, key in enumerate(sorted_keys)}
    spellings = _select_spellings(columns, keys, counts_by_column)

    def encode_key(key: str, present_keys: set[str]) -> int:
        if key in index_by_key:
            return index_by_key[key]
        if key in MISSING_TOKENS or key in NUMERIC_MISSING_TOKENS:
            return BLANK_CODE
        return INVALID_CODE if key in present_keys else UNUSED_CODE

    dtype = np.int8 if len(sorted_keys) < 120 else np.int32
    codes = [
        take(np.array([encode_key(key, present_keys) for key in column_keys], dtype), column.codes)
        for column, column_keys, present_keys in zip(columns, keys, keys_by_column, strict=True)
    ]
    return EncodedClasses(
        sorted_keys, [key if is_number(key) else spellings.get(key, key) for key in sorted_keys], codes
    )
