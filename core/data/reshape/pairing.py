"""Pair the rows of stacked models into cases."""

from collections.abc import Sequence

import numpy as np

from core.base.arrays import Array, FloatArray


def _renumber(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


def assign_case_indices(models: Array, keys: Sequence[Array], by_order: bool) -> Array | None:
    """Each row's case: the nth row with some key is the same case in every model. The arrays are codes.

    None if keys that are to tell the cases, and not only to divide the rows, repeat within a model.
    """
    key = np.zeros(len(models), np.int64)
    for codes in keys:
        key = _renumber(key * (int(codes.max()) + 1) + codes)
    groups = key * (int(models.max()) + 1) + models
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if not by_order and len(starts) < 0.9 * len(models):
        return None
    occurrence = np.empty(len(models), np.int64)
    occurrence[order] = np.arange(len(models)) - np.repeat(starts, np.diff(np.append(starts, len(models))))
    if not occurrence.any():
        return key
    return _renumber(key * (int(occurrence.max()) + 1) + occurrence)


def find_first_rows(cases: Array) -> Array:
    """Return the index of the first row of each case."""
    first = np.empty(int(cases.max()) + 1, np.intp)
    first[cases[::-1]] = np.arange(len(cases))[::-1]
    return first


def is_constant_per_case(cases: Array, values: FloatArray) -> bool:
    """Return True if each case has one value in all its rows."""
    return bool(np.allclose(values, values[find_first_rows(cases)][cases], rtol=1e-5, equal_nan=True))


def are_same_cases(cases: Array, models: Array, outcomes: FloatArray, outcomes_needed: bool) -> bool:
    """Return True if most cases occur in every model, each with one outcome."""
    sizes = np.bincount(cases)
    shared = sizes[cases] == np.count_nonzero(np.bincount(models))
    known = outcomes[shared & ~np.isnan(outcomes)]
    if shared.mean() < 0.5 or (outcomes_needed and (not len(known) or known.min() == known.max())):
        return False
    return is_constant_per_case(cases, outcomes)


def have_same_values(models: Array, values: FloatArray) -> bool:
    """Return True if every model has the same `values`, in any order."""
    first, *others = (np.sort(values[models == model]) for model in range(int(models.max()) + 1))
    return all(np.array_equal(first, other, equal_nan=True) for other in others)
