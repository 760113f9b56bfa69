"""Parse dates in common formats, and map them to calendar periods."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import islice
from typing import get_args

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.settings.evaluation_config import PeriodLength
from core.settings.roles import DateOrder

PERIODS: tuple[PeriodLength, ...] = get_args(PeriodLength)
_VALID_YEARS = range(1950, 2101)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME_PATTERN = "(" + "|".join(_MONTHS) + ")(?:uary|ruary|ch|il|y|ust|tember|t|ober|ember|e)?"
# A month name is rewritten as "m" and its number, since the names that strptime accepts depend on the locale.
_FORMATS: dict[str, PeriodLength] = {
    **dict.fromkeys(("%Y-%m-%d", "%d-m%m-%Y", "%d-m%m-%y", "m%m-%d-%Y"), "day"),
    **dict.fromkeys(("%Y-%m", "%m-%Y", "m%m-%Y", "m%m-%y", "%Y-m%m", "%Ym%m"), "month"),
}
_FORMATS_BY_DATE_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d-%m-%Y", "%d-%m-%y"),
    "month-first": ("%m-%d-%Y", "%m-%d-%y"),
}
# An Excel date without its format is a serial day number; this matches 1995 to 2050.
_EXCEL_SERIAL_PATTERN = r"(3[5-9]|4\d|5[0-4])\d{3}([.,]\d+)?"
_EXCEL_EPOCH = date(1899, 12, 30)
_WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class DateSpan:
    """The period of length `period` that starts on `start`."""

    start: date
    period: PeriodLength

    @classmethod
    def from_date(cls, day: date, period: PeriodLength) -> DateSpan:
        """Return the span of length `period` that contains `day`."""
        if period == "day":
            return cls(day, period)
        if period == "week":
            return cls(day - timedelta(day.weekday()), period)
        first_month = {"month": day.month, "quarter": day.month - (day.month - 1) % 3, "year": 1}[period]
        return cls(date(day.year, first_month, 1), period)

    @property
    def end(self) -> date:
        """The first day after the span."""
        max_days = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}[self.period]
        return DateSpan.from_date(self.start + timedelta(max_days), self.period).start

    def compare_date(self, day: date) -> int:
        """Return -1 if `day` is before the span, 0 if it is within it, and 1 if it is after it."""
        if day < self.start:
            return -1
        return int(day >= self.end)

    @property
    def name(self) -> str:
        if self.period == "quarter":
            return f"{self.start.year}Q{(self.start.month + 2) // 3}"
        return self.start.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[self.period])


def _normalize_date_text(text: str) -> str:
    """Return `text` with hyphens between its parts, month names as "m" and a number, and no time of day."""
    text = re.sub(r"[ t:]\d{1,2}:\d{2}.*", "", text.casefold())
    text = re.sub(_MONTH_NAME_PATTERN, lambda match: f"-m{_MONTHS.index(match[1]) + 1}-", text)
    # pandas writes 202401 as 202401.0 once a column has a blank in it.
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)?(\.0)?$", r"\1-\2-\3", text)
    return re.sub(r"[-/.年月, ]+", "-", text).strip("-日")


def _parse_period(text: str) -> DateSpan | None:
    """Parse normalised `text` as a quarter, ISO week, year or ISO date. Return None for any other form."""
    if match := re.fullmatch(r"(\d{4})(?:-?q|-第?)([1-4])(?:(?<=q\d)|季度)", text):
        return DateSpan(date(int(match[1]), 3 * int(match[2]) - 2, 1), "quarter")
    if match := re.fullmatch(r"q([1-4])-?(\d{4})", text):
        return DateSpan(date(int(match[2]), 3 * int(match[1]) - 2, 1), "quarter")
    if match := re.fullmatch(r"(\d{4})-?w(\d\d?)", text):
        return DateSpan(date.fromisocalendar(int(match[1]), int(match[2]), 1), "week")
    if re.fullmatch(r"\d{4}", text):
        return DateSpan(date(int(text), 1, 1), "year")
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return DateSpan(date.fromisoformat(text), "day")
    return None


def parse_span(text: str, order: DateOrder | None = None) -> DateSpan | None:
    """Return the day, week, month, quarter or year that `text` names, or None.

    Dates such as 01/02/2024 are parsed only if `order` is given.
    """
    normalized = _normalize_date_text(text)
    with suppress(ValueError):
        if span := _parse_period(normalized):
            return span if span.start.year in _VALID_YEARS else None
    for pattern in (*_FORMATS, *(_FORMATS_BY_DATE_ORDER[order] if order else ())):
        # strptime caches only five patterns, and recompiling one is slow.
        if ("m%m" in pattern) != ("m" in normalized):
            continue
        with suppress(ValueError):
            if (day := datetime.strptime(normalized, pattern).date()).year in _VALID_YEARS:
                return DateSpan(day, _FORMATS.get(pattern, "day"))
    return None


def _has_word(column: str, pattern: str) -> bool:
    """Return True if a whole word of the name `column` matches `pattern`: "date" is in applyDate, not in candidate."""
    return any(re.fullmatch(pattern, word, re.I) for word in _WORD_PATTERN.findall(column))


def parse_column(texts: Sequence[str], column: str, order: DateOrder | None) -> list[DateSpan | None]:
    """Return the span of each text, or None. Raise InputError if the order of day and month is ambiguous."""
    texts_with_digits = [text for text in texts if re.search(r"\d", text)]
    is_named_date = _has_word(column, r"(?!candidate|update|validate|mandate)\w*date(s|time)?") or "日期" in column
    if is_named_date and all(re.fullmatch(_EXCEL_SERIAL_PATTERN, text) for text in texts_with_digits):
        days = {text: DateSpan(_EXCEL_EPOCH + timedelta(int(text[:5])), "day") for text in texts_with_digits}
        return [days.get(text) for text in texts]
    orders = [order] if order else list(_FORMATS_BY_DATE_ORDER)
    candidates = [[parse_span(text, date_order) for text in texts] for date_order in orders]
    min_failure_count = min(candidate.count(None) for candidate in candidates)
    best, *tied = (candidate for candidate in candidates if candidate.count(None) == min_failure_count)
    for alternative in tied:
        for text, span, alternative_span in zip(texts, best, alternative, strict=True):
            if span != alternative_span:
                message = LazyString(
                    "In column “{column}”, {value} may have the day or the month first. Choose the date order.",
                    column=column,
                    value=text,
                )
                raise InputError(message, "date_order")
    return best


def is_date_column(cells: Sequence[str], column: str) -> bool:
    """Return True if at least 90% of a small sample of `cells` parse as dates.

    Bare years and months count only if the name `column` suggests a date.
    """
    texts = list(islice((cell.strip() for cell in cells[:400] if re.search(r"\d", cell)), 30))
    # A cheap check rules out most columns, which matters in a wide file.
    if not any(re.search(r"\d{4}|\d[-/.]\d+[-/.]\d|[A-Za-z]{3}[- ]\d\d", text) for text in texts):
        return False
    if any(re.fullmatch(r"-?\d{1,3}(\.\d{1,3}|\.\d{5,})?|0\.\d+", text) for text in texts[:3]):
        return False
    if all(len(text) == 4 for text in texts) and not (_has_word(column, "year") or "年" in column):
        return False
    # 2015.5 is far more often an amount than a month.
    is_bare = all(re.fullmatch(r"\d{4}([.,]\d)?", text) for text in texts)
    is_named_period = _has_word(column, r"(?!candidate|update|validate|mandate)\w*(year|month|date|period)")
    if is_bare and not (is_named_period or re.search("[年月]$|年[份月度]|月份|日期|时间", column)):
        return False
    max_failure_count = len(texts) // 10
    possible_orders = (
        order for order in _FORMATS_BY_DATE_ORDER if any(parse_column(texts[: max_failure_count + 1], column, order))
    )
    return any(parse_column(texts, column, order).count(None) <= max_failure_count for order in possible_orders)
