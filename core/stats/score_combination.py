"""A cross-fitted logistic combination of two scores' normal ranks.

The fits run on a grid of class weights, so the rows are passed over once. A row's fold follows from its scores, so the
result does not depend on the order of the rows, or on whether equal rows are given as counts.
"""

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray
from core.stats.crosstab import cross_tabulate
from core.stats.logit_link import compute_sigmoid

_FOLD_COUNT = 5
_GRID = np.linspace(-4, 4, 65)  # In normal ranks.
_MAX_ITERATIONS = 50
# Keeps the fit finite if the scores are collinear or separate the classes. The weights add up to 1.
_RIDGE_PENALTY = 1e-7


def _compute_ranks(keys: FloatArray, row_weights: FloatArray | None) -> tuple[Array, FloatArray]:
    """Return the dense rank of each of `keys`, and the normal quantile of its weighted midrank."""
    from scipy.special import ndtri

    dense_ranks = np.unique(keys, return_inverse=True)[1]
    weight_sums = np.bincount(dense_ranks, row_weights)
    midranks = (np.cumsum(weight_sums) - weight_sums / 2) / weight_sums.sum()
    return dense_ranks, np.clip(ndtri(midranks.clip(0, 1)), -8, 8)[dense_ranks]


def _to_grid_indices(normal_ranks: FloatArray) -> Array:
    indices = np.rint((normal_ranks - _GRID[0]) / (_GRID[1] - _GRID[0]))
    return np.asarray(indices.clip(0, len(_GRID) - 1).astype(np.intp))


def _fit_logistic(class_weights: FloatArray) -> FloatArray:
    """Return the intercept and a slope for each grid axis of `class_weights`, whose last axis is the class."""
    cell_weights = class_weights.sum(axis=-1)
    cells = np.nonzero(cell_weights)
    design = np.column_stack([np.ones(len(cells[0])), *(_GRID[indices] for indices in cells)])
    weights, positives = cell_weights[cells] / cell_weights.sum(), class_weights[..., 1][cells] / cell_weights.sum()
    coefficients = np.zeros(design.shape[1])
    for _iteration in range(_MAX_ITERATIONS):
        predicted = compute_sigmoid(design @ coefficients)
        gradient = design.T @ (positives - weights * predicted) - _RIDGE_PENALTY * coefficients
        information = design.T * (weights * predicted * (1 - predicted)) @ design
        step = np.linalg.solve(information + _RIDGE_PENALTY * np.eye(len(coefficients)), gradient)
        coefficients += step / max(1.0, float(np.abs(step).max()) / 4)
        if np.abs(step).max() < 1e-10:
            break
    return coefficients


def combine_scores(
    truth: BoolArray, first_keys: FloatArray, second_keys: FloatArray, row_weights: FloatArray | None
) -> FloatArray:
    """Return each row's log-odds from both scores, or from the first alone where `second_keys` is NaN.

    A fold adds only its fit's difference from its own fit of the first score, so that the folds' differing event rates
    do not shift their rows against each other. `second_keys` must have at least one value.
    """
    first_dense_ranks, first_ranks = _compute_ranks(first_keys, row_weights)
    first_cells, is_covered = _to_grid_indices(first_ranks), ~np.isnan(second_keys)
    covered_weights = None if row_weights is None else row_weights[is_covered]
    second_dense_ranks, second_ranks = _compute_ranks(second_keys[is_covered], covered_weights)
    folds = first_dense_ranks.copy()
    folds[is_covered] += second_dense_ranks
    folds %= _FOLD_COUNT
    covered_folds, size = folds[is_covered], len(_GRID)
    first_sums = cross_tabulate([folds, first_cells, truth], (_FOLD_COUNT, size, 2), row_weights)
    joint_sums = cross_tabulate(
        [covered_folds, first_cells[is_covered], _to_grid_indices(second_ranks), truth[is_covered]],
        (_FOLD_COUNT, size, size, 2),
        covered_weights,
    )
    adjustments = np.zeros((3, _FOLD_COUNT))
    for fold in range(_FOLD_COUNT):
        training_sums = np.delete(joint_sums, fold, axis=0).sum(axis=0)
        if training_sums.sum(axis=(0, 1)).all():
            adjustments[:, fold] = _fit_logistic(training_sums)
            adjustments[:2, fold] -= _fit_logistic(np.delete(first_sums, fold, axis=0).sum(axis=0))
    intercept, slope = _fit_logistic(first_sums.sum(axis=0))
    logits = intercept + slope * first_ranks
    offsets, first_slopes, second_slopes = adjustments[:, covered_folds]
    logits[is_covered] += offsets + first_slopes * first_ranks[is_covered] + second_slopes * second_ranks
    return np.asarray(logits)
