"""Read the series and the lead time of forecasts, and infer them and the season length where they are not given."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import column_keywords as keywords
from core.base.arrays import Array, FloatArray
from core.base.concurrency import Progress, cache_on_instance
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, SuggestedAction, format_name_list
from core.data.columns.dates import is_date_column
from core.data.columns.levels import EncodedColumn, get_natural_sort_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.timeline import (
    MAX_CONFLICT_SHARE,
    ActualGrid,
    ForecastIndex,
    NaiveForecast,
    SeriesCodes,
    Timeline,
)
from core.data.dataset import Dataset, OutputType
from core.data.variables.column_index import ColumnIndex
from core.files.table import ColumnType, to_text
from core.settings.roles import NO_COLUMN, Roles

_SERIES, _ORIGIN = keywords.load_keywords("series"), keywords.load_keywords("forecast_origin")
_HORIZON, _LEAD_TIME = keywords.load_keywords("horizon"), keywords.load_keywords("lead_time")
_TIME_OF_DAY = r"[ T](?P<hour>\d{1,2}):(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)? ?(?P<half>[AaPp]?)"
_LEAD_TIME_CELL = re.compile(r"[^\d-]{0,8}(-?\d+(?:\.\d+)?)\D{0,12}")  # Such as 3, h3, t+3 or 3 weeks.
_MINUTES_PER_DAY = 1440
_MAX_TIMES_OF_DAY = 288
_MIN_DATES = 6
_MIN_CONTINUITY = 0.5
_MAX_PAIRED_COLUMNS, _MAX_SERIES_CANDIDATES = 6, 7
# A larger file is read again only for a column named like a series, or if its dates have equal row counts.
_MAX_ROWS_TO_SEARCH = 200_000
_NO_DATES = LazyString("The naive forecast needs a column with several dates.")
_CONFLICTING_VALUES = LazyString("One date has several actual values. Choose the columns that name the series.")
_SPARSE_SERIES = LazyString("The series have values on too few of the dates.")


@dataclass(frozen=True)
class ForecastReading:
    index: ForecastIndex
    roles: Roles
    inferences: tuple[Inference, ...]


def _is_origin(column: ColumnProfile) -> bool:
    return column.has_keyword(_ORIGIN) and is_date_column(column.cells, column.name)


def prefer_target_date(profile: TableProfile, roles: Roles) -> Roles:
    """Return `roles` with the date that is forecast, if their date is the one on which the forecast was made."""
    if not (roles.date and _is_origin(profile[roles.date])):
        return roles
    for column in profile.list_columns_except(roles.reserved_columns):
        if not (column.is_numeric or column.has_keyword(_ORIGIN)) and is_date_column(column.cells, column.name):
            return replace(roles, date=column.name)
    return roles


def _read_distinct_texts(column_index: ColumnIndex, column: str, progress: Progress) -> tuple[Array, pa.Array]:
    """Return each row's code and the distinct texts. Unlike labels, they may be any number."""
    texts = column_index.columns.read_without_caching(column, ColumnType.TEXT, progress)
    encoded = to_text(texts).dictionary_encode("encode")
    return encoded.indices.to_numpy(), encoded.dictionary.fill_null("")


def _read_minutes(column_index: ColumnIndex, column: str, progress: Progress) -> Array:
    """Return each row's time of day in minutes, or 0."""
    codes, texts = _read_distinct_texts(column_index, column, progress)
    minutes = np.zeros(len(texts), np.int64)
    for index, match in enumerate(pc.extract_regex(texts, _TIME_OF_DAY).to_pylist()):
        if match:
            hour = int(match["hour"])
            if match["half"]:
                hour = hour % 12 + 12 * (match["half"].lower() == "p")
            minutes[index] = 60 * hour + int(match["minute"])
    return np.asarray(minutes[codes])


def _has_times_of_day(column: ColumnProfile) -> bool:
    """Return True if the sample has more times of day than summer time explains, and few enough for a schedule."""
    matches = (re.search(_TIME_OF_DAY, cell) for cell in set(column.cells) if ":" in cell)
    return 2 < len({match.groups() for match in matches if match}) <= _MAX_TIMES_OF_DAY


def _read_timeline(dataset: Dataset, column: str, with_times: bool, progress: Progress) -> Timeline:
    column_index = dataset.column_index
    assert column_index is not None
    ordinals = np.array([span.start.toordinal() if span else 0 for span in column_index.parse_dates(column)])
    codes, _ranks = column_index.compute_date_ranks(column)
    minutes = ordinals * _MINUTES_PER_DAY
    if with_times:
        row_minutes = minutes[codes] + (ordinals[codes] > 0) * _read_minutes(column_index, column, progress)
        minutes, codes = np.unique(row_minutes, return_inverse=True)
    distinct_minutes = np.unique(minutes[minutes > 0])
    codes = np.where(minutes > 0, distinct_minutes.searchsorted(minutes), -1).astype(np.int32)[codes]
    if dataset.population is not None:
        codes[~dataset.population] = -1
    return Timeline(distinct_minutes / _MINUTES_PER_DAY, codes)


def _parse_lead_time(text: str) -> float:
    match = _LEAD_TIME_CELL.fullmatch(text.strip())
    return float(match[1]) if match else np.nan


class _ForecastReader:
    """Reads the columns of one dataset of amounts. `roles` are resolved, apart from the series and the lead time."""

    def __init__(self, dataset: Dataset, progress: Progress) -> None:
        assert dataset.column_index is not None
        self._dataset, self._column_index, self._progress = dataset, dataset.column_index, progress
        self._profile, self.roles = dataset.column_index.type_resolver.profile, dataset.column_index.roles
        self.timeline: Timeline | None = None
        self._with_times = False
        if self.roles.date:
            timeline = _read_timeline(dataset, self.roles.date, False, progress)
            if _has_times_of_day(self._profile[self.roles.date]):
                finer_timeline = _read_timeline(dataset, self.roles.date, True, progress)
                if len(finer_timeline.days) > 1 and finer_timeline.is_regular:
                    timeline, self._with_times = finer_timeline, True
            if len(timeline.days) > 1:
                self.timeline = timeline

    def _list_free_columns(self) -> list[ColumnProfile]:
        return self._profile.list_columns_except(replace(self.roles, cluster=None, features=()).reserved_columns)

    @cache_on_instance
    def _read_series_column(self, column: str) -> SeriesCodes:
        codes, texts = _read_distinct_texts(self._column_index, column, self._progress)
        row_counts = np.bincount(codes, minlength=len(texts)).tolist()
        spellings = EncodedColumn(column, codes, texts.to_pylist(), row_counts).get_canonical_spellings()
        names = sorted(set(spellings), key=lambda name: (get_natural_sort_key(name), name))
        index_by_name = {name: index for index, name in enumerate(names)}
        indices = np.array([index_by_name[spelling] for spelling in spellings], np.int32)
        return SeriesCodes(indices[codes], [(name,) for name in names])

    @cache_on_instance
    def read_series(self, columns: tuple[str, ...]) -> SeriesCodes:
        """Return a series for each combination of values of `columns`; one series if there is no column."""
        if not columns:
            return SeriesCodes(np.zeros(self._dataset.rows_read, np.int8), [()])
        series, *others = map(self._read_series_column, columns)
        for other in others:
            width = len(other.levels)
            pairs, codes = np.unique(series.codes.astype(np.int64) * width + other.codes, return_inverse=True)
            levels = [series.levels[pair // width] + other.levels[pair % width] for pair in pairs.tolist()]
            series = SeriesCodes(codes, levels)
        return series

    def _separates_sampled_values(self, columns: tuple[str, ...]) -> bool:
        """Return True if the sampled rows that agree in the date and in `columns` have one actual value."""
        keys = zip(*(self._profile[name].cells for name in (str(self.roles.date), *columns)), strict=True)
        actual = self._profile[str(self.roles.truth)].values.clip(-1e38, 1e38).astype(np.float32).tolist()
        pairs = {(key, value) for key, value in zip(keys, actual, strict=True) if not np.isnan(value)}
        return len(pairs) <= (1 + MAX_CONFLICT_SHARE) * len({key for key, _value in pairs})

    def _iter_series_candidates(self, timeline: Timeline) -> Iterator[tuple[str, ...]]:
        """Yield no column, then single columns and pairs: those named like a series first, then the coarsest."""
        yield ()
        # The first rows of a sorted file may all belong to one series.
        is_one_series_sampled = self._separates_sampled_values(())
        row_counts = np.bincount(timeline.codes + 1)[1:]
        is_searchable = self._dataset.rows_read <= _MAX_ROWS_TO_SEARCH or (np.diff(row_counts) == 0).mean() >= 0.5
        columns = [
            column
            for column in self._list_free_columns()
            if (_SERIES.matches(column.name) or (is_searchable and column.has_repeats))
            and (len(set(column.cells)) > 1 or is_one_series_sampled)
            and not (column.is_blank or column.is_fractional or _LEAD_TIME.matches(column.name))
            and not self._column_index.type_resolver.is_date(column.name)
        ]
        columns.sort(key=lambda column: (not _SERIES.matches(column.name), len(set(column.cells)), column.is_numeric))
        names = [column.name for column in columns]
        yield from combinations(names, 1)
        for pair in combinations(names[:_MAX_PAIRED_COLUMNS], 2):
            yield tuple(sorted(pair, key=list(self._profile.columns).index))

    def infer_series(self) -> tuple[str, ...] | None:
        """Return the columns whose series have one actual value on most dates, or None if the rows are no series."""
        timeline = self.timeline
        if timeline is None or len(timeline.days) < _MIN_DATES or not timeline.is_regular:
            return None
        candidates = self._iter_series_candidates(timeline) if self.roles.series is None else [self.roles.series]
        for columns in islice(filter(self._separates_sampled_values, candidates), _MAX_SERIES_CANDIDATES):
            grid = self.build_grid(columns)
            if isinstance(grid, ActualGrid) and grid.continuity >= _MIN_CONTINUITY:
                return columns
        return None

    @cache_on_instance
    def build_grid(self, columns: tuple[str, ...]) -> ActualGrid | LazyString:
        """Return the actual values of the series that `columns` name, or the reason why they have none."""
        series = self.read_series(columns)
        if self.timeline is None:
            return _NO_DATES
        if not ActualGrid.is_within_capacity(self.timeline, series):
            return _SPARSE_SERIES
        grid = ActualGrid(self._dataset.truth, self.timeline, series)
        return grid if grid.is_consistent else _CONFLICTING_VALUES

    def read_lead_times(self, column: str) -> FloatArray | None:
        """Return the numbers in `column`, or the steps since its dates. Raise InputError for invalid values.

        Return None for dates if the rows have a single date, which does not show the length of a step.
        """
        if self._column_index.type_resolver.is_date(column):
            if self.timeline is None and (self.roles.date or self.roles.settled):
                return None
            if self.timeline is None:
                raise InputError(LazyString("Lead times from “{column}” need a date column.", column=column), "date")
            origins = _read_timeline(self._dataset, column, self._with_times, self._progress)
            lead_times = self.timeline.compute_lead_times(origins)
        elif self._profile[column].is_numeric:
            lead_times = self._column_index.read_numbers(column).values
        else:
            codes, texts = _read_distinct_texts(self._column_index, column, self._progress)
            lead_times = np.array([_parse_lead_time(text) for text in texts.to_pylist()])[codes]
        known_values = lead_times[~np.isnan(lead_times)]
        if not len(known_values):
            raise InputError(LazyString("Column “{column}” holds no lead times.", column=column), "lead_time")
        if known_values.min() < 0:
            text = LazyString(
                "Column “{column}” gives a negative lead time: {value}.", column=column, value=f"{known_values.min():g}"
            )
            raise InputError(text, "lead_time")
        return lead_times

    def infer_lead_time(self, series_columns: tuple[str, ...] | None) -> str | None:
        """Return a column of lead times, else one of forecast origins. `series_columns` is None for no series.

        A name such as "lead_time" may also be a supplier's, so it needs an origin or several forecasts of one value.
        """
        columns = [column for column in self._list_free_columns() if column.name not in (series_columns or ())]
        origins, lead_time_keywords = [], _HORIZON
        if series_columns is not None:
            origins = list(filter(_is_origin, columns))
            grid = self.build_grid(series_columns)
            if origins or (isinstance(grid, ActualGrid) and grid.has_repeated_cells):
                lead_time_keywords = _LEAD_TIME
        named_columns = (
            column for column in columns if lead_time_keywords.matches(column.name) and not column.is_fractional
        )
        for column in chain(named_columns, origins):
            try:
                self.read_lead_times(column.name)
            except InputError:
                continue
            return column.name
        return None


def _select_naive_forecast(
    dataset: Dataset, grid: ActualGrid, season_length: int, lead_times: FloatArray | None
) -> NaiveForecast:
    """Return the seasonal naive forecast if it covers a third of the plain one's rows and has the lower MAE there."""
    plain, seasonal = (
        NaiveForecast(grid.compute_naive_forecast(length, lead_times), length) for length in (1, season_length)
    )
    # Backtest windows that do not touch have no value at their origins, but may have one a season earlier.
    if np.isnan(plain.values).all() and not np.isnan(seasonal.values).all():
        return seasonal
    weights = dataset.weights.to_array(dataset.rows_read)
    with np.errstate(over="ignore", invalid="ignore"):
        gains = weights * (np.abs(plain.values - dataset.truth) - np.abs(seasonal.values - dataset.truth))
        is_covering = 3 * weights[~np.isnan(gains)].sum() >= weights[~np.isnan(plain.values + dataset.truth)].sum()
        return seasonal if is_covering and np.nansum(gains) > 0 else plain


def _list_inferences(requested: Roles, roles: Roles) -> Iterator[Inference]:
    if roles.series and requested.series is None:
        yield Inference(
            LazyString("the series is named by {columns}", columns=format_name_list(roles.series)),
            LazyString("Each series has one actual value on each date."),
            SuggestedAction(LazyString("Don't use it"), "--no-series", {"series": ()}),
        )
    if roles.lead_time and requested.lead_time is None:
        yield Inference(
            LazyString("“{column}” gives the lead time", column=roles.lead_time),
            LazyString("Its name says so."),
            SuggestedAction(LazyString("Don't use it"), "--no-lead-time", {"lead_time": NO_COLUMN}),
        )
    if (roles.season_length or 1) > 1 and requested.season_length is None:
        yield Inference(
            LazyString("a season has {n} periods", n=roles.season_length),
            LazyString("The value of one season earlier is a better forecast than the latest value."),
            SuggestedAction(LazyString("No season"), "--season-length 1", {"season_length": 1}),
        )


def has_forecast_roles(roles: Roles) -> bool:
    return bool(roles.series or roles.lead_time or roles.season_length)


def read_forecast_index(dataset: Dataset, progress: Progress) -> ForecastReading | None:
    """Return the index and the completed roles, or None if `dataset` holds no forecasts.

    It holds forecasts if it has a series, a lead time or a season length, or one actual value on each regular date.
    """
    assert dataset.column_index is not None
    requested = dataset.column_index.roles
    is_declared = has_forecast_roles(requested)
    if dataset.output is not OutputType.VALUES or (requested.settled and not is_declared):
        return None
    reader = _ForecastReader(dataset, progress)
    series_columns, lead_time = requested.series, requested.lead_time
    if not requested.settled:
        series_columns = requested.series or reader.infer_series()
        if lead_time is None:
            lead_time = reader.infer_lead_time(series_columns if reader.timeline else None)
    if series_columns is None and not (lead_time or is_declared):
        return None
    series = reader.read_series(series_columns or ())
    lead_times = reader.read_lead_times(lead_time) if lead_time else None
    roles = replace(requested, series=series_columns or requested.series, lead_time=lead_time)
    grid = reader.build_grid(series_columns or ())
    naive: NaiveForecast | LazyString
    if not isinstance(grid, ActualGrid):
        naive = grid
    elif roles.season_length:
        naive = NaiveForecast(grid.compute_naive_forecast(roles.season_length, lead_times), roles.season_length)
    else:
        assert reader.timeline is not None
        naive = _select_naive_forecast(dataset, grid, reader.timeline.calendar_season_length, lead_times)
        roles = replace(roles, season_length=naive.season_length)
    index = ForecastIndex(series, lead_times, reader.timeline, naive)
    return ForecastReading(index, roles, tuple(_list_inferences(requested, roles)))
