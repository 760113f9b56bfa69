"""Reads the month of a file without dates from its name."""

import re

from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list

# Matches 2026-01, 202601, 20260131 and 2026年1月, with any prefix that marks them as a version.
_MONTH_PATTERN = re.compile(
    r"(?P<version>(?:(?<![^\W_])(?:v|ver|version|rev|release|build)|(?<![a-z])v|(?-i:(?<=[a-z])V)|版本)[-_. ]?)?"
    r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_.年]?(?P<month>0[1-9]|1[0-2]|(?<=\D)[1-9](?!\d))(?:\d\d)?(?!\d)",
    re.IGNORECASE,
)


def _find_months(file_name: str, include_versions: bool = False) -> set[str]:
    matches = (match for match in _MONTH_PATTERN.finditer(file_name) if include_versions or not match["version"])
    return {f"{match['year']}-{int(match['month']):02}" for match in matches}


def detect_month(file_name: str, reference_name: str) -> str | None:
    """Return the month in `file_name` as YYYY-MM, or None if it has none. Raise InputError if it is ambiguous.

    Among several months, one that `reference_name` holds too is the model's version.
    """
    months = _find_months(file_name)
    if len(months) > 1:
        months = (months - _find_months(reference_name, include_versions=True)) or months
    if len(months) > 1:
        text = LazyString(
            "“{file}” has no dates, and its month could be any of {months}. Leave only one month in its name.",
            file=file_name,
            months=format_name_list(sorted(months)),
        )
        raise InputError(text, "month")
    return next(iter(months), None)
