"""Variance corrections for rows that form a time series with serially correlated errors."""

import numpy as np

from core.analysis.subset import Subset
from core.base.arrays import count_codes, take
from core.data.columns.timeline import NaiveForecast
from core.data.dataset import OutputType
from core.stats.intervals import Estimate
from core.stats.metrics.regression import ErrorTerm
from core.stats.paired import TimeIndex, estimate_time_series_mean

_MIN_DATES = 20
# A panel of amounts has at least this many dates, and this share of them has the same number of rows.
_MIN_PANEL_DATES, _MIN_REGULAR_SHARE = 12, 0.8


def is_time_series(subset: Subset) -> bool:
    """Return True if the rows follow the same units over time, and so are no samples of a population.

    That is forecasts of series, one row on each of at least 20 dates, or amounts with recurring ids or with a constant
    row count per date.
    """

    def compute() -> bool:
        column_index = subset.dataset.column_index
        if column_index is None or not column_index.roles.date or not subset.row_count:
            return False
        if subset.dataset.forecast_index and isinstance(subset.dataset.forecast_index.naive, NaiveForecast):
            return True
        codes, time_ranks = column_index.compute_date_ranks(column_index.roles.date)
        row_counts = np.bincount(time_ranks, count_codes(take(codes, subset.row_selection), len(time_ranks)))
        row_counts = row_counts[row_counts > 0]
        if subset.dataset.output is not OutputType.VALUES:
            return len(row_counts) == subset.row_count >= _MIN_DATES
        if subset.dataset.weights.cluster is not None:
            return len(row_counts) > 1
        modal_date_count = int(np.unique_counts(row_counts).counts.max())
        return len(row_counts) >= _MIN_PANEL_DATES and modal_date_count >= _MIN_REGULAR_SHARE * len(row_counts)

    return subset.get_or_compute("is time series", compute)


def get_time_index(subset: Subset) -> TimeIndex | None:
    """Return the time index of the labeled rows, or None if they are not a time series.

    They are one if they span at least 20 dates, and are either regression forecasts or one row per date.
    """

    def compute() -> TimeIndex | None:
        column_index = subset.dataset.column_index
        if column_index is None or not column_index.roles.date:
            return None
        codes, time_ranks = column_index.compute_date_ranks(column_index.roles.date)
        if subset.dataset.output is not OutputType.VALUES and len(time_ranks) < subset.labeled_row_count:
            return None
        row_ranks = take(time_ranks, take(codes, subset.labeled_rows))
        is_present = np.bincount(row_ranks) > 0
        date_count = int(np.count_nonzero(is_present))
        if date_count < _MIN_DATES or (subset.dataset.output is not OutputType.VALUES and date_count < len(row_ranks)):
            return None
        return TimeIndex(take((is_present.cumsum() - 1).astype(np.int32), row_ranks), date_count)

    return subset.get_or_compute("dates", compute)


def _estimate_variance_inflation(subset: Subset, model: str, term: ErrorTerm) -> Estimate:
    """Return the factor by which serial correlation inflates the variance of the mean of the error `term`.

    The result also carries the degrees of freedom.
    """

    def compute() -> Estimate:
        if time_index := get_time_index(subset):
            errors = subset.get_errors(model)
            serial, independent = (
                estimate_time_series_mean(errors.build_terms(term), time_index),
                errors.estimate_term_mean(term),
            )
            if serial.has_variance and independent.has_variance:
                return Estimate(
                    max(serial.variance / independent.variance, 1.0), degrees_of_freedom=serial.degrees_of_freedom
                )
        return Estimate(1.0)

    return subset.get_or_compute(("variance inflation", model, term), compute)


def adjust_for_serial_correlation(
    estimate: Estimate, subset: Subset, parent: Subset, model: str, term: ErrorTerm
) -> Estimate:
    """Return `estimate`, which is based on the error `term` in `subset`, with its time-series variance."""
    subset, parent = subset.for_model(model), parent.for_model(model)
    inflation = _estimate_variance_inflation(subset, model, term)
    factor, time_index = inflation.value, get_time_index(parent)
    # One month of a single series is too short to reveal its autocorrelation, so use the whole series too.
    if time_index and time_index.count == parent.labeled_row_count:
        factor = max(factor, _estimate_variance_inflation(parent, model, term).value)
    return Estimate(
        estimate.value, estimate.variance * factor, min(estimate.degrees_of_freedom, inflation.degrees_of_freedom)
    )
