"""Spline logistic regression of the outcome on the score alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.base.arrays import FloatArray
from core.stats import bands
from core.stats.sweep import SortedScores, find_quantile_keys

# Rows are pooled in equal steps of normal quantile, which are finest in the tails, where rare events occur.
_POOL_STEP_COUNT, _MAX_POOL_Z = 200, 4.0
_MAX_KNOT_Z, _MIN_KNOTS, _MAX_KNOTS = 2.5, 3, 21
_MAX_ITERATIONS = 50


def to_probability(log_odds: FloatArray) -> FloatArray:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -35, 35))))


@dataclass(frozen=True)
class ScorePools:
    """Runs of adjacent sort keys. Pool i ends at `edges[i]`, and `keys[i]` is its median key."""

    edges: FloatArray
    keys: FloatArray
    partition_weights: list[FloatArray]  # For each partition, its weight sum per pool.

    @classmethod
    def from_partitions(cls, partitions: Sequence[SortedScores]) -> ScorePools:
        """Pool the rows of all `partitions` by normal quantile, dropping empty pools."""
        from scipy.special import ndtr

        total_weight = sum(partition.weight_sum for partition in partitions)
        quantiles = np.append(ndtr(np.linspace(-_MAX_POOL_Z, _MAX_POOL_Z, _POOL_STEP_COUNT)), np.inf)
        end_keys = find_quantile_keys(partitions, quantiles * total_weight)
        # A key that spans several steps gets its own pool, so that adjacent keys are not merged with it.
        frequent_keys = end_keys[1:][end_keys[1:] == end_keys[:-1]]
        edges = np.union1d(end_keys, np.nextafter(frequent_keys, -np.inf))
        partition_weights = [bands.sum_band_weights(partition, tuple(edges.tolist()))[:-1] for partition in partitions]
        pool_weights = np.sum(partition_weights, axis=0)
        is_nonempty = pool_weights > 0
        keys = find_quantile_keys(partitions, (np.cumsum(pool_weights) - pool_weights / 2)[is_nonempty])
        lower_bounds = np.nextafter(np.append(-np.inf, edges[is_nonempty][:-1]), np.inf)
        return cls(
            edges[is_nonempty],
            np.clip(keys, lower_bounds, edges[is_nonempty]),
            [weight_sums[is_nonempty] for weight_sums in partition_weights],
        )

    @property
    def weight_sums(self) -> FloatArray:
        return np.asarray(np.sum(self.partition_weights, axis=0))


def build_spline_basis(weight_sums: FloatArray, minority_case_count: float) -> FloatArray:
    """Return a linear spline basis in the pools' normal ranks, with ∛`minority_case_count` knots (3 to 21)."""
    from scipy.special import ndtri

    rank = ndtri(np.clip((np.cumsum(weight_sums) - weight_sums / 2) / weight_sums.sum(), 1e-9, 1 - 1e-9))
    knots = np.linspace(-_MAX_KNOT_Z, _MAX_KNOT_Z, int(np.clip(minority_case_count ** (1 / 3), _MIN_KNOTS, _MAX_KNOTS)))
    return np.column_stack([np.ones(len(weight_sums)), rank, np.maximum(rank[:, None] - knots, 0)])


def build_spline_penalties(basis: FloatArray) -> FloatArray:
    """Return ridge penalties that are negligible for the intercept and the slope, and larger for each knot.

    The knot penalty keeps the log-odds finite in a range with no events.
    """
    return np.append([1e-6, 1e-2], np.full(basis.shape[1] - 2, 2.0))


def fit_ridge_logistic(
    basis: FloatArray, events: FloatArray, cases: FloatArray, penalties: FloatArray
) -> tuple[FloatArray, float]:
    """Return ridge logistic coefficients, found by Newton's method, and their penalised deviance.

    `events` and `cases` are counts per row of `basis`, whose first column must be all ones.
    """

    def compute_deviance(coefficients: FloatArray) -> float:
        log_odds = basis @ coefficients
        return float(2 * (cases @ np.logaddexp(0, log_odds) - events @ log_odds) + penalties @ coefficients**2)

    coefficients = np.zeros(basis.shape[1])
    coefficients[0] = np.log((events.sum() + 0.5) / (cases.sum() - events.sum() + 0.5))
    best_deviance = compute_deviance(coefficients)
    for _iteration in range(_MAX_ITERATIONS):
        risk = to_probability(basis @ coefficients)
        gradient = basis.T @ (events - cases * risk) - penalties * coefficients
        step = np.linalg.solve((basis.T * (cases * risk * (1 - risk))) @ basis + np.diag(penalties), gradient)
        if gradient @ step < 1e-6:
            break
        new_deviance = compute_deviance(coefficients + step)
        while new_deviance > best_deviance and np.abs(step).max() > 1e-9:
            step /= 2
            new_deviance = compute_deviance(coefficients + step)
        coefficients, best_deviance = coefficients + step, new_deviance
    return coefficients, best_deviance


def fit_pool_log_odds(events: FloatArray, cases: FloatArray) -> FloatArray:
    """Return each pool's spline-smoothed log-odds, given its effective numbers of `events` and `cases`."""
    basis = build_spline_basis(cases, float(min(events.sum(), cases.sum() - events.sum())))
    return np.asarray(basis @ fit_ridge_logistic(basis, events, cases, build_spline_penalties(basis))[0])
