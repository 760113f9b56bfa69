"""Find the bounds of prediction intervals: yhat_lower and yhat_upper, p10 and p90, lo-80 and hi-80."""

import re
from dataclasses import dataclass

from core.base import column_keywords as keywords
from core.data.columns.infinity import parse_infinity
from core.data.columns.profile import ColumnProfile, TableProfile

_QUANTILE = re.compile(r"(?:(?<![a-z])(?:q|p|quantile|percentile)[ _.-]?(\d+(?:\.\d+)?)|(?<![\d.])(0\.\d+))$")


@dataclass(frozen=True)
class Bound:
    """One side of an interval. `level` is the share of outcomes that the whole interval should hold."""

    is_upper: bool
    level: float | None
    prediction: frozenset[str]  # The rest of the name.


@dataclass(frozen=True)
class IntervalColumns:
    lower: str
    upper: str
    level: float | None


def _get_model_words(name: str) -> frozenset[str]:
    return frozenset(keywords.remove_keywords(name, keywords.LOWER_BOUND, keywords.UPPER_BOUND, keywords.BOUND_FILLER))


def parse_bound(name: str) -> Bound | None:
    """Return the bound that `name` describes. The median is none, and p1 and q2 are more likely numbering."""
    if quantile := _QUANTILE.search(name.casefold()):
        digits = quantile[1] or quantile[2]
        share = float(digits) if digits.startswith("0.") else float(digits) / 100
        if not 0 < share < 1 or share == 0.5 or digits in ("1", "2", "3", "4"):
            return None
        return Bound(share > 0.5, round(abs(2 * share - 1), 6), _get_model_words(name[: quantile.start()]))
    if keywords.LOWER_BOUND.occurs_in(name) == keywords.UPPER_BOUND.occurs_in(name):
        return None
    levels = [word for word in keywords.tokenize(name) if word.isdigit() and 50 <= int(word) < 100]
    level = int(levels[0]) / 100 if levels else None
    return Bound(keywords.UPPER_BOUND.occurs_in(name), level, _get_model_words(name) - set(levels))


def find_interval_columns(
    profile: TableProfile, truth: str, models: tuple[str, ...]
) -> dict[str, list[IntervalColumns]]:
    """Return each model's pairs of bounds, widest first. Bounds that name no model belong to a single model."""
    free = [name for name in profile.columns if name != truth and name not in models]
    bounds = {bound: name for name in free if (bound := parse_bound(name)) and _holds_limits(profile[name])}
    intervals: dict[str, list[IntervalColumns]] = {}
    for bound, lower in sorted(bounds.items(), key=lambda item: -(item[0].level or 1)):
        upper = bounds.get(Bound(True, bound.level, bound.prediction))
        if bound.is_upper or upper is None or (profile[lower].values > profile[upper].values).mean() > 0.1:
            continue
        owners = [model for model in models if bound.prediction == _get_model_words(model)]
        owners = owners or [model for model in models if bound.prediction < _get_model_words(model)]
        # A day's high and low bound no prediction.
        is_price = {lower.casefold(), upper.casefold()} in ({"low", "high"}, {"min", "max"})
        if len(owners) == 1 and not is_price:
            intervals.setdefault(owners[0], []).append(IntervalColumns(lower, upper, bound.level))
    return intervals


def _holds_limits(column: ColumnProfile) -> bool:
    """Return True if `column` holds numbers. One side of a one-sided interval may be infinite in every row."""
    return column.is_numeric or any(map(parse_infinity, column.cells))
