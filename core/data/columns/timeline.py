"""The time steps, series and lead times of forecasts, and the naive forecast that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.base.arrays import Array, FloatArray
from core.base.i18n import LazyString

# The season in steps, by the length of one step in days.
_SEASON_LENGTHS = {1 / 96: 96, 1 / 48: 48, 1 / 24: 24, 1: 7, 7: 52, 30.4: 12, 91.3: 4}
_WORKING_WEEK_DAYS = 5
_MAX_LONG_WEEKEND_DAYS = 4
_MIN_DATES_TO_DETECT_WEEKENDS = 10
# Months differ in length by less than this share of a step.
_STEP_TOLERANCE = 0.15
_MIN_REGULAR_SHARE = 0.6
# Restated values and the hour that repeats when clocks go back conflict in fewer cells than this share.
MAX_CONFLICT_SHARE = 0.02
# The grid of series by steps may have this many cells for each row, and always `_MIN_GRID_CAPACITY`.
_MAX_CELLS_PER_ROW, _MIN_GRID_CAPACITY = 10, 5_000_000


@dataclass(frozen=True)
class Timeline:
    """The distinct times of a column as `days` since year 1, ascending, and each row's index into them (-1: none)."""

    days: FloatArray
    codes: Array

    @cached_property
    def _is_usual_gap(self) -> Array:
        gaps = np.diff(self.days)
        return np.asarray(np.abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) <= _STEP_TOLERANCE)

    @cached_property
    def _step_days(self) -> float:
        return float(np.diff(self.days)[self._is_usual_gap].mean())

    @property
    def is_regular(self) -> bool:
        return bool(self._is_usual_gap.mean() >= _MIN_REGULAR_SHARE)

    @cached_property
    def _skips_weekends(self) -> bool:
        is_daily = self._step_days == 1 and len(self.days) >= _MIN_DATES_TO_DETECT_WEEKENDS
        return is_daily and bool(((self.days - 1) % 7 < _WORKING_WEEK_DAYS).all())

    @property
    def calendar_season_length(self) -> int:
        """The number of steps in the day, week or year that the spacing suggests, or 1."""
        if self._skips_weekends:
            return _WORKING_WEEK_DAYS
        matches = (length for days, length in _SEASON_LENGTHS.items() if abs(self._step_days / days - 1) < 0.05)
        return next(matches, 1)

    def _count_steps(self, gaps: FloatArray) -> FloatArray:
        """Convert `gaps` in days to steps. Between working days, a weekend or a holiday is no step."""
        if self._skips_weekends:
            return np.where(gaps <= _MAX_LONG_WEEKEND_DAYS, 1.0, gaps * _WORKING_WEEK_DAYS / 7)
        return gaps / self._step_days

    @cached_property
    def steps(self) -> Array:
        """The step of each of `days`, from 0. A date that is missing from the data skips a step."""
        return np.append(0, self._count_steps(np.diff(self.days)).round().clip(1).cumsum()).astype(np.int64)

    def compute_lead_times(self, origins: Timeline) -> FloatArray:
        """Return the number of steps from each row's time in `origins` to its own, or NaN if either is missing."""
        next_indices = self.days.searchsorted(origins.days, "right").clip(max=len(self.days) - 1)
        steps_to_next = np.ceil(self._count_steps(self.days[next_indices] - origins.days) - _STEP_TOLERANCE)
        origin_steps = self.steps[next_indices] - np.maximum(steps_to_next, origins.days < self.days[-1])
        lead_times = self.steps[self.codes] - origin_steps[origins.codes]
        return np.asarray(np.where((self.codes >= 0) & (origins.codes >= 0), lead_times, np.nan))


@dataclass(frozen=True)
class SeriesCodes:
    """Each row's index into `levels`, which hold one value for each series column."""

    codes: Array
    levels: Sequence[tuple[str, ...]]


class ActualGrid:
    """The actual value of each series at each step. A cell whose rows disagree has none."""

    def __init__(self, actual: FloatArray, timeline: Timeline, series: SeriesCodes) -> None:
        self._row_steps = np.where(timeline.codes >= 0, timeline.steps[timeline.codes], -1)
        shape = len(series.levels), int(timeline.steps[-1]) + 1
        self._cell_indices = series.codes.astype(np.int64) * shape[1] + self._row_steps
        is_known = (self._row_steps >= 0) & ~np.isnan(actual)
        lowest, highest = np.full(shape, np.inf), np.full(shape, -np.inf)
        np.minimum.at(lowest.reshape(-1), self._cell_indices[is_known], actual[is_known])
        np.maximum.at(highest.reshape(-1), self._cell_indices[is_known], actual[is_known])
        is_filled = lowest <= highest
        is_consistent = is_filled & np.isclose(lowest, highest, rtol=1e-6, atol=0)
        filled_count = max(int(np.count_nonzero(is_filled)), 1)
        self._values = np.where(is_consistent, lowest, np.nan).reshape(-1)
        self.is_consistent = bool(np.count_nonzero(is_consistent) >= (1 - MAX_CONFLICT_SHARE) * filled_count)
        self.has_repeated_cells = bool(np.count_nonzero(is_known) > filled_count)
        # The share of the filled cells that follow a filled cell.
        self.continuity = np.count_nonzero(is_filled[:, 1:] & is_filled[:, :-1]) / filled_count

    @staticmethod
    def is_within_capacity(timeline: Timeline, series: SeriesCodes) -> bool:
        capacity = max(_MAX_CELLS_PER_ROW * len(series.codes), _MIN_GRID_CAPACITY)
        return len(series.levels) * (int(timeline.steps[-1]) + 1) <= capacity

    def compute_naive_forecast(self, season_length: int, lead_times: FloatArray | None) -> FloatArray:
        """Return each row's actual value the fewest whole seasons earlier that cover its lead time, or NaN."""
        lags: FloatArray = np.array(float(season_length))
        if lead_times is not None:
            lags = season_length * np.ceil(np.maximum(lead_times, 1) / season_length)
        has_source = self._row_steps >= lags
        source_indices = np.where(has_source, self._cell_indices - lags, 0).astype(np.int64)
        return np.asarray(np.where(has_source, self._values[source_indices], np.nan))


@dataclass(frozen=True)
class NaiveForecast:
    values: FloatArray  # For each row; NaN if its series has no value that early.
    season_length: int


@dataclass(frozen=True)
class ForecastIndex:
    """What makes predicted amounts forecasts. Arrays have an entry for every row of the dataset."""

    series: SeriesCodes
    lead_times: FloatArray | None
    timeline: Timeline | None
    naive: NaiveForecast | LazyString  # Or the reason why there is none.
