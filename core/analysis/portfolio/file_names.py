"""Split a data file's name into its dates and the rest."""

import re
from dataclasses import dataclass
from typing import Self

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_MONTH_NAME = "|".join(f"{name}|{name[:3]}" for name in _MONTH_NAMES)
# Matches 2026-01, 20260131, 2026年1月, jan2026, 2026Q1, 2026-W05 and 2026, but not the version v202601.
_DATE_PATTERN = re.compile(
    rf"(?:(?<![a-z])(?P<name_before>{_MONTH_NAME})[-_. ]?)?"
    r"(?<!\d)(?<![-_. ]v)(?P<year>(?:19|20)\d\d)"
    r"(?:(?P<separator>[-_.年]?)(?P<month>0[1-9]|1[0-2]|(?<=\D)[1-9](?!\d))"
    r"(?:(?:(?P=separator)|月)(?P<day>[0-3]\d)日?)?月?"
    rf"|[-_. ]?(?P<name_after>{_MONTH_NAME})(?![a-z])"
    r"|[-_. ]?(?P<part>q[1-4]|h[12]|w[0-5]\d)|年)?(?!\d)"
)
_SUFFIX_PATTERN = re.compile(r"(\.[a-z][a-z0-9]*)?(\.(gz|zst|zip|bz2|xz))?$")


def _format_date(match: re.Match[str]) -> str:
    """Return the matched date as YYYY, YYYY-MM, YYYY-MM-DD, YYYY-Qn, YYYY-Hn or YYYY-Wnn."""
    month = match["month"]
    if name := match["name_before"] or match["name_after"]:
        month = str([month_name[:3] for month_name in _MONTH_NAMES].index(name[:3]) + 1)
    parts = (match["year"], month, match["day"], match["part"])
    return "-".join(part.zfill(2) for part in parts if part).upper()


def get_month(date: str) -> str:
    """Return `date` without its day."""
    return "-".join(date.split("-")[:2])


@dataclass(frozen=True)
class DatedName:
    words: tuple[str, ...]  # In lower case, without the dates, the separators and the suffix.
    dates: tuple[str, ...]

    @classmethod
    def from_file_name(cls, file_name: str) -> Self:
        stem = _SUFFIX_PATTERN.sub("", file_name.casefold(), count=1)
        words = re.findall(r"[^\W_]+", _DATE_PATTERN.sub(" ", stem))
        return cls(tuple(words), tuple(map(_format_date, _DATE_PATTERN.finditer(stem))))

    def match_date(self, original: DatedName) -> str | None:
        """Return this name's date, or "" if it has none. Return None unless only that differs from `original`.

        Among several dates, those that `original` has too identify the model, as a version does.
        """
        new_dates = [date for date in self.dates if date not in original.dates] or self.dates[-1:]
        if self.words != original.words or len(set(map(get_month, new_dates))) > 1:
            return None
        return max(new_dates, default="")
