"""The visible area of a chart, the points computed for it, and round steps along its axes."""

import math
from dataclasses import dataclass

import numpy as np

from core.base.arrays import FloatArray

type Range = tuple[float, float]


@dataclass(frozen=True)
class Viewport:
    """The visible data ranges of a chart, and the size of its plot area in pixels."""

    x: Range
    y: Range
    width: float
    height: float

    def to_pixels(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Convert data coordinates to pixels, measured from the bottom left."""
        (left, right), (bottom, top) = self.x, self.y
        return (x - left) * (self.width / (right - left)), (y - bottom) * (self.height / (top - bottom))


@dataclass(frozen=True)
class Points:
    """The coordinates of a series, with an optional threshold and confidence interval for each point."""

    x: FloatArray
    y: FloatArray
    thresholds: FloatArray | None = None
    low: FloatArray | None = None
    high: FloatArray | None = None
    outline: tuple[FloatArray, FloatArray] | None = None  # The path to draw, if it differs from `x` and `y`.
    horizontal: bool = False  # Whether `low` and `high` are x coordinates.

    @property
    def path(self) -> tuple[FloatArray, FloatArray]:
        return self.outline or (self.x, self.y)

    @property
    def error_bars(self) -> tuple[FloatArray, FloatArray]:
        """The x and y coordinates of the intervals, as consecutive pairs of endpoints."""
        if self.low is None or self.high is None:
            return np.empty(0), np.empty(0)
        has_interval = ~np.isnan(self.low)
        endpoints = np.column_stack((self.low, self.high))[has_interval].ravel()
        if self.horizontal:
            return endpoints, np.repeat(self.y[has_interval], 2)
        return np.repeat(self.x[has_interval], 2), endpoints


def round_up_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step * (1 - 1e-9))


def get_multiples(step: float, low: float, high: float) -> FloatArray:
    """Return the multiples of `step` from `low` to `high`, rounded so that 3 x 0.1 equals a parsed 0.3."""
    factors = np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return np.round(factors * step, 1 - math.floor(math.log10(step))) + 0.0
