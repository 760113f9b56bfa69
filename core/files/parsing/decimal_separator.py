"""Detect a column's decimal separator. Values such as 1,234 and 1.234 are ambiguous on their own."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.parsing.numbers import match_decimal_formats, strip_number_formatting
from core.files.table import get_string_buffers
from core.settings.analysis_config import DecimalSeparator

POSSIBLY_AMBIGUOUS_PATTERN = r"(^|[^\d.,])[1-9]\d{0,2}[.,]\d{3}($|[^\d.,])|[^\x00-\x7f]"
# Excludes negative numbers and 999, which are missing-value codes among decimals too.
_SMALL_INTEGER_PATTERN = r"^([1-8]\d{0,2}|9[0-8]\d?|99[0-8])$"


@dataclass(frozen=True)
class SeparatorEvidence:
    """What a set of cells indicates about the decimal separator. Combine batches with `|`."""

    confirmed: frozenset[DecimalSeparator] = frozenset()
    ambiguous_cell: str | None = None  # The first cell whose value depends on the separator.
    implied_by_thousands: frozenset[DecimalSeparator] = (
        frozenset()
    )  # The separator, if cells such as 1.200 are thousands.
    has_small_integer: bool = False

    def __or__(self, other: SeparatorEvidence) -> SeparatorEvidence:
        return SeparatorEvidence(
            self.confirmed | other.confirmed,
            self.ambiguous_cell or other.ambiguous_cell,
            self.implied_by_thousands | other.implied_by_thousands,
            self.has_small_integer or other.has_small_integer,
        )

    @property
    def separators(self) -> frozenset[DecimalSeparator]:
        """The confirmed separators, else those implied by thousands if the column also has small integers.

        No format writes decimals as both 900 and 1.200 in one column, so that point separates thousands.
        """
        if self.confirmed or not self.has_small_integer:
            return self.confirmed
        return self.implied_by_thousands


def may_contain(texts: Any, characters: str) -> bool:
    """Return True if `texts` contain any of `characters`, or non-ASCII bytes that may be full-width forms."""
    data = get_string_buffers(texts)[0].tobytes()
    return not data.isascii() or any(character.encode() in data for character in characters)


def _has_match(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def collect_separator_evidence(texts: Any) -> SeparatorEvidence:
    numbers, _percent = strip_number_formatting(texts.unique())
    is_valid_with_point, is_valid_with_comma = match_decimal_formats(numbers)
    proofs: dict[DecimalSeparator, Any] = {
        ".": pc.and_not(is_valid_with_point, is_valid_with_comma),
        ",": pc.and_not(is_valid_with_comma, is_valid_with_point),
    }
    ambiguous_cells = numbers.filter(
        pc.and_(pc.and_(is_valid_with_point, is_valid_with_comma), pc.match_substring_regex(numbers, "[.,]"))
    )
    round_thousands: dict[DecimalSeparator, str] = {".": r",\d\d0$", ",": r"\.\d\d0$"}
    return SeparatorEvidence(
        frozenset(separator for separator, proof in proofs.items() if pc.any(proof).as_py()),
        ambiguous_cells[0].as_py() if len(ambiguous_cells) else None,
        frozenset(separator for separator, pattern in round_thousands.items() if _has_match(ambiguous_cells, pattern)),
        _has_match(numbers, _SMALL_INTEGER_PATTERN),
    )


def has_ambiguous_cell(texts: Any) -> bool:
    """Return True if some cell, such as 1,234, has a different value under each decimal separator."""
    if not may_contain(texts, ".,"):
        return False
    return (
        collect_separator_evidence(
            texts.filter(pc.match_substring_regex(texts, POSSIBLY_AMBIGUOUS_PATTERN))
        ).ambiguous_cell
        is not None
    )


def build_ambiguous_separator_error(file_name: str, column: str, cell: str) -> InputError:
    text = LazyString(
        "In column “{column}” of “{file}”, the mark in {value} may separate decimals or thousands. "
        "Choose the decimal mark.",
        column=column,
        file=file_name,
        value=cell,
    )
    return InputError(text, "decimal")
