"""Number formatting for display. Exports also keep the unrounded value."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto

from core.base.i18n import LazyString, _

# Magnitudes outside this range are formatted in scientific notation.
_MIN_FIXED_POINT, _MAX_FIXED_POINT = 1e-5, 1e15

DEFAULT_DECIMALS, MIN_DECIMALS, MAX_DECIMALS = 3, 2, 6
_MIN_P_VALUE_DECIMALS = 3
_interface_decimals = DEFAULT_DECIMALS
# An export keeps its analysis's setting in its worker thread, whatever the window does meanwhile.
_local_decimals: ContextVar[int | None] = ContextVar("decimals", default=None)


def set_decimals(decimals: int) -> None:
    """Set the number of decimal places of `NumberFormat.DECIMAL` and `NumberFormat.P_VALUE`."""
    global _interface_decimals
    _interface_decimals = decimals


def get_decimals() -> int:
    return _local_decimals.get() or _interface_decimals


def get_p_value_decimals() -> int:
    return max(get_decimals(), _MIN_P_VALUE_DECIMALS)


@contextmanager
def override_decimals(decimals: int) -> Iterator[None]:
    """Override the number of decimal places for this context and its pool tasks."""
    with _local_decimals.set(decimals):
        yield


class NumberFormat(Enum):
    DECIMAL = auto()
    PERCENT = auto()
    COUNT = auto()
    AMOUNT = auto()  # In the data's own units, so of any magnitude.
    MEASURE = auto()  # Like AMOUNT, but keeps trailing zeros so that a column of values aligns.
    MONEY = auto()
    P_VALUE = auto()
    EXACT = auto()


def _format_percent(percent: float) -> str:
    if abs(percent) >= _MAX_FIXED_POINT:
        return f"{percent:.4g}%"
    # Add decimals so that a rare event does not round to 0.0%, or a value just under 100 to 100.0%.
    distance_from_bound = min(abs(percent), 10 * abs(100 - percent))
    decimals = 1
    if 1e-9 <= distance_from_bound < 0.95:
        decimals = min(6, 1 - math.floor(math.log10(distance_from_bound)))
    return f"{percent:,.{decimals}f}%"


def _format_count(value: float) -> str:
    if value == round(value):
        return f"{value:,.0f}"
    if value >= 10:
        return f"{value:,.1f}"
    return f"{value:.3g}"


def _format_p_value(value: float) -> str:
    decimals = get_p_value_decimals()
    if value < 10**-decimals:
        return f"<{10**-decimals:.{decimals}f}"
    return f"{value:.{decimals}f}"


def _format_significant(value: float, keep_zeros: bool) -> str:
    """Format `value` to about four significant digits. Trailing zeros are dropped unless `keep_zeros`."""
    if value and not _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT:
        return f"{value:.4g}"
    if abs(value) >= 10_000:
        return f"{value:,.0f}"
    decimals = max(1, 3 - math.floor(math.log10(abs(value) or 1)))
    text = f"{value:,.{decimals}f}"
    if keep_zeros:
        return text
    return text.replace(",", "").rstrip("0").rstrip(".")


def format_exact(value: float) -> str:
    """Format `value` with enough digits to parse back to the same float."""
    return repr(float(value)).removesuffix(".0")


def format_number(value: float, number_format: NumberFormat) -> str:
    if number_format is NumberFormat.PERCENT:
        return _format_percent(value * 100)
    if number_format is NumberFormat.COUNT:
        return _format_count(value)
    if number_format is NumberFormat.P_VALUE:
        return _format_p_value(value)
    if number_format is NumberFormat.MONEY:
        return f"{value:z,.2f}" if abs(value) < _MAX_FIXED_POINT else f"{value:.4g}"
    if number_format is NumberFormat.EXACT:
        return format_exact(value)
    if number_format is NumberFormat.DECIMAL:
        return f"{value:z.{get_decimals()}f}" if abs(value) < _MAX_FIXED_POINT else f"{value:.4g}"
    return _format_significant(value, keep_zeros=number_format is NumberFormat.MEASURE)


def find_shortest_decimal(low: float, high: float) -> float:
    """Return the midpoint of `low` and `high`, rounded to the fewest digits that keep it in that range.

    This keeps a dragged threshold readable.
    """
    if max(-low, high) > 1e307:  # Adding or rounding could overflow.
        return low / 2 + high / 2
    midpoint = (low + high) / 2
    if not high > low:
        return midpoint
    min_decimals = -math.ceil(math.log10(high - low))
    candidates = (round(midpoint, decimals) for decimals in range(min_decimals, min_decimals + 3))
    return next((value + 0.0 for value in candidates if low <= value <= high), midpoint)


@dataclass(frozen=True)
class MetricValue:
    """A metric's value with its 95% confidence interval, or the `reason` why it is undefined."""

    value: float | None
    number_format: NumberFormat = NumberFormat.DECIMAL
    low: float | None = None
    high: float | None = None
    reason: LazyString | None = None
    is_difference: bool = False  # A difference between two values, formatted with its sign.

    @property
    def text(self) -> str:
        if self.value is None:
            return _("undefined")
        text = format_number(self.value, self.number_format)
        if not self.is_difference:
            return text
        if self.number_format is NumberFormat.PERCENT and abs(self.value) < 1:
            # A small difference between two percentages needs no more decimals than they have.
            text = f"{100 * self.value:z.1f}%"
        return f"+{text}" if self.value > 0 and text.strip("0.%") else text

    @property
    def interval_text(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"[{format_number(self.low, self.number_format)}, {format_number(self.high, self.number_format)}]"

    def __str__(self) -> str:
        return f"{self.text} {self.interval_text}".rstrip()


def make_proportion(numerator: float, denominator: float) -> MetricValue:
    """Return `numerator` ÷ `denominator` in percent format. The value is None if `denominator` is 0."""
    return MetricValue(numerator / denominator if denominator else None, NumberFormat.PERCENT)


def make_count(value: float) -> MetricValue:
    """Return `value` as a `MetricValue` in count format."""
    return MetricValue(float(value), NumberFormat.COUNT)
