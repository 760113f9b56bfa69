"""Measures of association between two numeric columns, which skip rows with a missing value."""

import numpy as np

from core.base.arrays import FloatArray
from core.base.sorting import is_rank_equivalent

# With fewer rows, an identity can hold by chance.
MIN_ROWS = 30


def drop_missing(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the rows in which both arrays have a number."""
    row_mask = ~np.isnan(first + second)
    return first[row_mask], second[row_mask]


def compute_correlation(first: FloatArray, second: FloatArray) -> float:
    """Return Pearson's r, or 0 where it is undefined."""
    first, second = drop_missing(first, second)
    if len(first) < 3 or not np.ptp(first) or not np.ptp(second):
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def compute_r_squared(actual: FloatArray, predicted: FloatArray) -> float:
    """Return the coefficient of determination, or 0 where it is undefined."""
    actual, predicted = drop_missing(actual, predicted)
    if len(actual) < 3 or not actual.var():
        return 0.0
    return float(1 - np.mean((actual - predicted) ** 2) / actual.var())


def compute_ranks(values: FloatArray) -> FloatArray:
    """Return the mid-ranks of `values`, from 1. NaN stays NaN."""
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") + 1) / 2
    return np.where(np.isnan(values), np.nan, ranks)


def is_monotone_transform(first: FloatArray, second: FloatArray) -> bool:
    """Return True if two scores rank the rows alike up to rounding, as points, ranks and logits of a probability do."""
    first, second = drop_missing(first, second)
    if len(first) < MIN_ROWS or abs(compute_correlation(first, second)) < 0.2:
        return False
    if min(len(np.unique(first)), len(np.unique(second))) < 3:
        return False
    return (
        is_rank_equivalent(first, second)
        or abs(compute_correlation(compute_ranks(first), compute_ranks(second))) > 0.9999
    )
