"""Metric definitions, which the window, the command line, reports and help all read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import LazyString
from core.stats.intervals import Interval


class UndefinedMetricError(Exception):
    """A metric has no value on these rows. `reason` is shown to the user."""

    def __init__(self, reason: LazyString) -> None:
        super().__init__(reason)
        self.reason = reason


NO_ROWS = LazyString("No row has an outcome.")
NO_POSITIVES = LazyString("There are no positive rows.")
NO_NEGATIVES = LazyString("There are no negative rows.")
TOO_LARGE = LazyString("The values are too large to compute with.")


class Direction(Enum):
    """Which values of a metric are better."""

    HIGHER_IS_BETTER = auto()
    LOWER_IS_BETTER = auto()
    NEUTRAL = auto()


@dataclass(frozen=True, eq=False)
class Metric[S]:
    """A metric that is computed from an input of type S, with its labels, format and bounds."""

    key: str
    name: LazyString
    description: LazyString
    formula: LazyString | str
    compute: Callable[[S], float]
    compute_interval: Callable[[S], Interval | None] | None = None
    number_format: NumberFormat = NumberFormat.DECIMAL
    direction: Direction = Direction.HIGHER_IS_BETTER
    bounds: Interval = (0.0, 1.0)
    is_prominent: bool = False  # One of the few familiar metrics that are listed first.

    def evaluate(self, metric_input: S, with_interval: bool = True) -> MetricValue:
        """Return the value clipped to `bounds`, with its interval if requested, or the reason why it is undefined."""
        try:
            value = float(self.compute(metric_input))
            if not math.isfinite(value):
                raise UndefinedMetricError(TOO_LARGE)
        except UndefinedMetricError as error:
            return MetricValue(None, self.number_format, reason=error.reason)
        interval = self.compute_interval(metric_input) if with_interval and self.compute_interval else None
        if interval is None or not math.isfinite(interval[0] + interval[1]):
            return MetricValue(self._clip_to_bounds(value), self.number_format)
        low, high = map(self._clip_to_bounds, interval)
        # A zero-width interval from identical rows would overstate certainty, so it is omitted.
        if high - low <= 1e-13 * abs(value):
            return MetricValue(self._clip_to_bounds(value), self.number_format)
        return MetricValue(self._clip_to_bounds(value), self.number_format, low, high)

    def _clip_to_bounds(self, value: float) -> float:
        return min(max(float(value), self.bounds[0]), self.bounds[1])


@dataclass(frozen=True, eq=False)
class MetricFamily[S]:
    """Metrics that are computed from the same input type. Index it by metric key."""

    title: LazyString
    metrics: tuple[Metric[S], ...]

    def __getitem__(self, key: str) -> Metric[S]:
        return next(metric for metric in self.metrics if metric.key == key)


def divide_or_raise(numerator: float, denominator: float, reason: LazyString) -> float:
    """Return the quotient. Raise `UndefinedMetricError` with `reason` if `denominator` is not positive."""
    if denominator <= 0:
        raise UndefinedMetricError(reason)
    if math.isinf(denominator):
        raise UndefinedMetricError(TOO_LARGE)
    return numerator / denominator
