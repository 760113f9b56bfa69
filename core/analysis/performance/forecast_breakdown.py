"""The errors of forecasts by lead time and by series, and their values over time, for the selected group."""

from dataclasses import dataclass

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset
from core.base.arrays import Array, FloatArray, take
from core.base.concurrency import cache_on_instance
from core.data.columns.timeline import ForecastIndex, NaiveForecast
from core.stats.variance import ignore_overflow


@dataclass(frozen=True)
class GroupErrors:
    """One model's errors, with an entry for each group. An undefined value is NaN."""

    case_counts: FloatArray
    volumes: FloatArray  # The sum of the absolute actual values.
    mae: FloatArray
    bias: FloatArray
    wape: FloatArray
    percent_bias: FloatArray
    relative_mae: FloatArray


def get_forecast_index(evaluator: Evaluator) -> ForecastIndex:
    assert evaluator.dataset.forecast_index is not None
    return evaluator.dataset.forecast_index


def _divide(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        quotients = numerators / denominators
    return np.where(np.isfinite(quotients), quotients, np.nan)


@ignore_overflow
def _compute_group_errors(subset: Subset, model: str, row_codes: Array, group_count: int) -> GroupErrors:
    """Aggregate the labeled rows of `subset` by `row_codes`, which cover the dataset. Code -1 is no group."""
    index, codes = subset.dataset.forecast_index, take(row_codes, subset.labeled_rows).astype(np.intp) + 1
    assert index is not None
    weights, errors = subset.weights.to_array(len(codes)), subset.get_predictions(model) - subset.truth

    def sum_by_group(values: FloatArray | float) -> FloatArray:
        return np.bincount(codes, weights * values, group_count + 1)[1:] * 1.0

    relative_mae = np.full(group_count, np.nan)
    if isinstance(index.naive, NaiveForecast):
        naive_errors = np.abs(take(index.naive.values, subset.labeled_rows) - subset.truth)
        has_naive = ~np.isnan(naive_errors)
        relative_mae = _divide(sum_by_group(np.abs(errors) * has_naive), sum_by_group(np.nan_to_num(naive_errors)))
    weight_sums, volumes = sum_by_group(1.0), sum_by_group(np.abs(subset.truth))
    error_sums, absolute_sums = sum_by_group(errors), sum_by_group(np.abs(errors))
    return GroupErrors(
        np.bincount(codes, subset.weights.count, group_count + 1)[1:] * 1.0,
        volumes,
        _divide(absolute_sums, weight_sums),
        _divide(error_sums, weight_sums),
        _divide(absolute_sums, volumes),
        _divide(error_sums, volumes),
        relative_mae,
    )


@cache_on_instance
def _encode_lead_times(index: ForecastIndex) -> tuple[FloatArray, Array]:
    """Return the distinct lead times, ascending, and each row's index into them (-1: none)."""
    if index.lead_times is None:
        return np.empty(0), np.full(len(index.series.codes), -1, np.int8)
    is_known = ~np.isnan(index.lead_times)
    lead_times = np.unique(index.lead_times[is_known])
    return lead_times, np.where(is_known, lead_times.searchsorted(index.lead_times), -1).astype(np.int32)


def compute_lead_time_errors(evaluator: Evaluator, model: str) -> tuple[FloatArray, GroupErrors]:
    """Return the distinct lead times, and the errors of `model` at each on its own rows."""
    subset, (lead_times, codes) = evaluator.subset.for_model(model), _encode_lead_times(get_forecast_index(evaluator))
    return lead_times, subset.get_or_compute(
        ("lead time errors", model), lambda: _compute_group_errors(subset, model, codes, len(lead_times))
    )


def compute_series_errors(evaluator: Evaluator, model: str, on_common_rows: bool = False) -> GroupErrors:
    """Return the errors of `model` in each series, on its own rows or on those that every model predicts."""
    subset = evaluator.subset.common if on_common_rows else evaluator.subset.for_model(model)
    series = get_forecast_index(evaluator).series
    return subset.get_or_compute(
        ("series errors", model), lambda: _compute_group_errors(subset, model, series.codes, len(series.levels))
    )


def find_series_winners(evaluator: Evaluator) -> Array:
    """Return, for each series, the index of the model with the lowest MAE on the common rows; -1 if none is alone."""
    maes = np.array([compute_series_errors(evaluator, model, on_common_rows=True).mae for model in evaluator.models])
    is_lowest = maes <= maes.min(axis=0) * (1 + 1e-9)
    return np.where(is_lowest.sum(axis=0) == 1, is_lowest.argmax(axis=0), -1)


@dataclass(frozen=True)
class TimeCourse:
    """The mean actual value and forecasts at each of `days`; NaN where there is none."""

    days: FloatArray
    actual: FloatArray
    forecasts: dict[str, FloatArray]
    series_count: int
    omits_longer_lead_times: bool


@ignore_overflow
def _compute_time_course(subset: Subset) -> TimeCourse:
    dataset, index = subset.dataset, subset.dataset.forecast_index
    assert index is not None and index.timeline is not None
    rows = np.arange(dataset.rows_read)[subset.row_selection]
    rows = dated_rows = rows[index.timeline.codes[rows] >= 0]
    date_count = len(index.timeline.days)
    if index.lead_times is not None:
        codes, lead_times = index.timeline.codes[rows], np.nan_to_num(index.lead_times[rows], nan=np.inf)
        shortest = np.full(date_count, np.inf)
        np.minimum.at(shortest, codes, np.where(dataset.has_any_prediction(rows), lead_times, np.inf))
        rows = rows[lead_times <= shortest[codes]]
    codes, weights = index.timeline.codes[rows], dataset.weights[rows].to_array(len(rows))
    if dataset.labeled is not None:
        # On a date with complete rows, every line shows those rows, so that the lines are comparable.
        has_complete_rows = np.bincount(codes, dataset.labeled[rows], date_count) > 0
        weights = weights * (dataset.labeled[rows] | ~has_complete_rows[codes])
    is_present = np.bincount(codes, minlength=date_count) > 0

    def compute_means(values: FloatArray) -> FloatArray:
        sums = np.bincount(codes, weights * np.nan_to_num(values[rows]), date_count) * 1.0
        return _divide(sums, np.bincount(codes, weights * ~np.isnan(values[rows]), date_count) * 1.0)[is_present]

    return TimeCourse(
        index.timeline.days[is_present],
        compute_means(dataset.truth),
        {model.name: compute_means(model.values) for model in dataset.models},
        int(np.count_nonzero(np.bincount(index.series.codes[rows]))),
        len(rows) < len(dated_rows),
    )


def compute_time_course(evaluator: Evaluator) -> TimeCourse | None:
    """Return the values by date, averaged over the series at each date's shortest lead time; None without dates."""
    if get_forecast_index(evaluator).timeline is None:
        return None
    subset = evaluator.subset
    return subset.get_or_compute("time course", lambda: _compute_time_course(subset))
