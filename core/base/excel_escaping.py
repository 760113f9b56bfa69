"""Escaping that keeps user text as text when Excel reads it from a CSV file or the clipboard.

A leading apostrophe prevents formula evaluation. A leading tab, which Excel hides, prevents conversion to a number.
"""

import re

NUMBER_PATTERN = r"^\s*[+-]?(\d[\d,]*\.?\d*|\.\d+)([eE][+-]?\d+)?%?\s*$"
SAFE_NUMBER_PATTERN = r"^(-?(0|[1-9]\d{0,10})(\.\d+)?(e-\d+)?)?$"  # Or blank. Neither needs escaping.
FORMULA_PATTERN = r"^\s*[=+\-@＝＋－＠]"
LOSSY_INTEGER_PATTERN = r"^(0\d+|\d{12,})$"
AUTOCONVERTED_ID_PATTERN = r"^(0\d+|\d{12,}|\d+[-/:.eE][\d/:.-]+|[A-Za-z]{3,4}-?\d{1,4})$"
# Excel converts the band 1-30 to 30 January, the odds 3:1 to a time, and the code 1.10 to 1.1.
_MONTH_PATTERN = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
AUTOCONVERTED_TEXT_PATTERN = (
    rf"^(0\d+|\d{{12,}}|\d{{1,2}}[-/]\d{{1,4}}|\d+:\d|\d+[eE]\d+|\d+\.\d+0|{_MONTH_PATTERN}[- ]?\d{{1,2}})$"
)
_MONTH_OR_RATIO_PATTERN = r"^(\d{4}[-/]\d{1,2}|\d+:\d+)$"

MAX_CELL_LENGTH = 32_767  # In UTF-16 code units, so an emoji or a rare Chinese character counts twice.


def truncate_cell_text(text: str) -> str:
    """Truncate `text` to `MAX_CELL_LENGTH` without splitting a surrogate pair."""
    return text.encode("utf-16-le", "replace")[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore")


def escape_cell(text: str, is_label: bool = False) -> str:
    """Escape `text` for Excel. A number stays numeric, unless `is_label` requires the text to stay verbatim."""
    if re.match(FORMULA_PATTERN, text) and not re.match(NUMBER_PATTERN, text):
        return f"'{text}"
    pattern = f"{AUTOCONVERTED_TEXT_PATTERN}|{_MONTH_OR_RATIO_PATTERN}" if is_label else LOSSY_INTEGER_PATTERN
    return f"\t{text}" if re.match(pattern, text) else text
