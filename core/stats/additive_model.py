"""Additive least squares on the bins of many variables, in time linear in the number of variables."""

from collections.abc import Sequence

import numpy as np

from core.base.arrays import Array, FloatArray, compute_dot_product
from core.base.concurrency import Progress
from core.base.i18n import LazyString

_MAX_ITERATIONS = 60
_TOLERANCE = 1e-7


def fit_bin_effects(
    values: FloatArray, row_weights: FloatArray, codes: Sequence[Array], bin_counts: Sequence[int], progress: Progress
) -> list[FloatArray]:
    """Regress `values` on every variable's bin `codes` jointly, and return each variable's effect per bin.

    Each variable's effects have a weighted mean of 0. The solver is conjugate gradients, because the normal equations
    would need a table for every pair of variables. Each bin has a ridge penalty of 1, which splits an effect evenly
    between duplicate variables, so `row_weights` must be scaled to a mean of 1 per case.
    """
    offsets = np.cumsum([0, *bin_counts])

    def sum_by_bin(row_values: FloatArray) -> FloatArray:
        return np.concatenate(
            [np.bincount(column, row_values, bin_count) for column, bin_count in zip(codes, bin_counts, strict=True)]
        )

    def predict_centered(effects: FloatArray) -> FloatArray:
        sums = np.zeros(len(values))
        for column, offset in zip(codes, offsets, strict=False):
            sums += effects[offset:].take(column)
        return np.asarray(sums - np.average(sums, weights=row_weights))

    bin_weight_sums = sum_by_bin(row_weights)
    effects, gradient = (
        np.zeros(offsets[-1]),
        sum_by_bin(row_weights * (values - np.average(values, weights=row_weights))),
    )
    direction = gradient / (bin_weight_sums + 1)
    initial_norm = norm = compute_dot_product(gradient, direction)
    for iteration in range(_MAX_ITERATIONS):
        progress.report(LazyString("Finding what changed"), iteration / _MAX_ITERATIONS)
        if norm <= _TOLERANCE * initial_norm:
            break
        matrix_product = sum_by_bin(row_weights * predict_centered(direction)) + direction
        step_size = norm / compute_dot_product(direction, matrix_product)
        effects, gradient = effects + step_size * direction, gradient - step_size * matrix_product
        previous_norm, norm = norm, compute_dot_product(gradient, gradient / (bin_weight_sums + 1))
        direction = gradient / (bin_weight_sums + 1) + norm / previous_norm * direction
    pairs = zip(np.split(effects, offsets[1:-1]), np.split(bin_weight_sums, offsets[1:-1]), strict=True)
    return [
        np.where(weight_sums > 0, effect - np.average(effect, weights=weight_sums), 0.0)
        for effect, weight_sums in pairs
    ]
