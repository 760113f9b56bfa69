"""Parse formatted numbers: separators, percentages, currency symbols and missing-value tokens."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import limits
from core.base.arrays import Array, FloatArray
from core.files.parsing.float32 import widen_to_shortest_decimal
from core.files.table import to_text
from core.settings.analysis_config import DecimalSeparator

# These mean a missing value in any column.
MISSING_TOKENS = frozenset(
    {
        "",
        "n/a",
        "n.a.",
        "null",
        "(null)",
        "nan",
        "<na>",
        "nat",
        "\\n",
        ".",
        "?",
        "--",
        "—",
        "–",
        "(blank)",
        "缺失",
        "空",
    }
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv", "#wert!"}
)
# These mean a missing value in a numeric column, but may be a class in a text column.
NUMERIC_MISSING_TOKENS = frozenset({"na", "none", "-", "missing", "无"})
_ALL_MISSING_TOKENS = MISSING_TOKENS | NUMERIC_MISSING_TOKENS

# A number with an exponent has no thousands separator, which disambiguates 1,234E-05.
_DECIMAL_POINT_PATTERN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?)$"
_DECIMAL_COMMA_PATTERN = r"^[+-]?((\d+(,\d+)?|,\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?)$"
# Quotes, currency symbols, and the brackets in which Keras prints each score.
_AFFIX_PATTERN = r"""^[='"\[]+|['"\]]+$|^(?:rmb|cny|usd|eur)|(?:rmb|cny|usd|eur)$|[$€£¥元]"""


@dataclass(frozen=True)
class ParsedNumbers:
    """The result of parsing a column as numbers."""

    values: FloatArray  # NaN where the cell is blank or not a finite number.
    unparsable_rows: Array  # Indices of the cells that are neither blank nor a number.
    has_other_separator: bool = False  # Whether some cell parses only with the other decimal separator.


def strip_number_formatting(text: Any) -> tuple[Any, Any]:
    """Return each cell reduced to its sign, digits and separators, and a mask of the percentages."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–—‐]", "-")
        text = pc.replace_substring_regex(text, "[\u200b\u200e\ufeff]", "")
    text = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_trim_whitespace(text)), _AFFIX_PATTERN, "")
    is_percent = pc.ends_with(text, "%")
    text = pc.utf8_trim_whitespace(pc.utf8_rtrim(text, "%"))
    if pc.any(pc.match_substring_regex(text, r"[ '’(]|-$")).as_py():
        text = pc.replace_substring_regex(text, r"^\( *([\d., ]*\d) *\)$|^([\d.,]*\d)-$", r"-\1\2")
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, r"[ '’](\d{3})", r"\1"), "^- +", "-")
    return text, is_percent


def match_decimal_formats(text: Any) -> tuple[Any, Any]:
    """Return masks of the stripped cells that are valid with a decimal point, and with a decimal comma."""
    return pc.match_substring_regex(text, _DECIMAL_POINT_PATTERN), pc.match_substring_regex(
        text, _DECIMAL_COMMA_PATTERN
    )


def try_cast_numbers(array: Any, decimal_separator: DecimalSeparator) -> FloatArray | None:
    """Cast `array` directly to floats, which is the fast path. Return None if any cell needs cleaning."""
    if decimal_separator == "," and pa.types.is_string(array.type):
        if pc.any(pc.match_substring(array, ".")).as_py():
            return None
        array = pc.replace_substring(array, ",", ".")
    if pa.types.is_float32(array.type):
        return widen_to_shortest_decimal(array.to_numpy(zero_copy_only=False))
    if pa.types.is_decimal(array.type):
        # Arrow's direct cast can be one ULP away from the nearest double.
        array = array.cast(pa.string())
    try:
        # Arrow formats an error for every cell that fails, so a few cells are tried first.
        array[:16].cast(pa.float64(), safe=False)
        return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def _try_cast_percentages(text: Any, decimal_separator: DecimalSeparator) -> FloatArray | None:
    """Return `text` as fractions if every cell is a plain percentage, and otherwise None."""
    if not pc.all(pc.ends_with(text, "%")).as_py():
        return None
    return try_cast_numbers(pc.replace_substring(text, "%", "e-2"), decimal_separator)


def _parse_formatted_numbers(cells: Any, decimal_separator: DecimalSeparator) -> ParsedNumbers:
    """Parse `cells` after stripping their formatting. `decimal_separator` applies only to ambiguous cells."""
    text, is_percent = strip_number_formatting(cells)
    is_valid_with_point, is_valid_with_comma = match_decimal_formats(text)
    needs_other_separator = (
        pc.and_not(is_valid_with_point, is_valid_with_comma)
        if decimal_separator == ","
        else pc.and_not(is_valid_with_comma, is_valid_with_point)
    )
    uses_comma = (
        is_valid_with_comma if decimal_separator == "," else pc.and_not(is_valid_with_comma, is_valid_with_point)
    )
    without_points = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    digits = pc.if_else(uses_comma, without_points, pc.replace_substring(text, ",", ""))
    is_parsable = pc.and_not(
        pc.or_(is_valid_with_point, is_valid_with_comma), pc.and_(is_percent, pc.match_substring(text, "e"))
    )
    # An exponent, unlike a division, makes 35% exactly the same double as 0.35.
    digits = pc.if_else(is_percent, pc.binary_join_element_wise(digits, "e-2", ""), digits)
    values = pc.if_else(is_parsable, digits, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_missing = pc.is_in(text, pa.array(sorted(_ALL_MISSING_TOKENS)))
    unparsable_rows = np.flatnonzero(pc.invert(pc.or_(is_parsable, is_missing)).to_numpy(zero_copy_only=False))
    return ParsedNumbers(values, unparsable_rows, bool(pc.any(needs_other_separator).as_py()))


def parse_numbers(array: Any, decimal_separator: DecimalSeparator) -> ParsedNumbers:
    """Parse an Arrow array of any type as floats. Magnitudes above `limits.NUMBER` count as unparsable."""
    if pa.types.is_dictionary(array.type) or pa.types.is_large_string(array.type):
        array = to_text(array)
    values, unparsable_rows, has_other_separator = (
        try_cast_numbers(array, decimal_separator),
        np.empty(0, np.intp),
        False,
    )
    if values is None:
        text = to_text(array)
        values = _try_cast_percentages(text, decimal_separator)
    if values is None:
        # Only the formatted cells are cleaned, and each distinct string only once.
        is_plain = pc.match_substring_regex(text, rf"^-?\d+([{decimal_separator}]\d+)?$")
        values = np.array(try_cast_numbers(pc.if_else(is_plain, text, None), decimal_separator))
        formatted_rows = np.flatnonzero(pc.invert(is_plain).to_numpy(zero_copy_only=False))
        encoded = text.take(formatted_rows).dictionary_encode()
        cleaned, value_indices = (
            _parse_formatted_numbers(encoded.dictionary, decimal_separator),
            encoded.indices.to_numpy(),
        )
        values[formatted_rows], unparsable_rows = (
            cleaned.values[value_indices],
            formatted_rows[np.isin(value_indices, cleaned.unparsable_rows)],
        )
        has_other_separator = cleaned.has_other_separator
    if (is_out_of_range := np.abs(values) > limits.MAX_MAGNITUDE).any():
        values, unparsable_rows = (
            np.where(is_out_of_range, np.nan, values),
            np.union1d(unparsable_rows, np.flatnonzero(is_out_of_range)),
        )
    return ParsedNumbers(values, unparsable_rows, has_other_separator)


def parse_cells(cells: list[str], decimal_separator: DecimalSeparator | None = None) -> ParsedNumbers:
    return parse_numbers(pa.array(cells, pa.string()), decimal_separator or ".")
