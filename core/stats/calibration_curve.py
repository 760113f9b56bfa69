"""A smooth calibration curve with a pointwise confidence band."""

from dataclasses import dataclass

import numpy as np

from core.base.arrays import FloatArray
from core.stats.intervals import Z_CRITICAL

_KNOT_QUANTILES = (0.1, 0.5, 0.9)
_MIN_GROUP_COUNT = 4  # One more than the coefficients.
_MAX_ITERATIONS = 30
_TOLERANCE = 1e-8
_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class CalibrationCurve:
    """The fitted event rate and its 95% limits at each predicted probability."""

    probabilities: FloatArray
    rates: FloatArray
    low: FloatArray
    high: FloatArray


def _apply_logistic(logits: FloatArray) -> FloatArray:
    return (1 + np.tanh(logits / 2)) / 2


def _build_spline_basis(values: FloatArray, knots: FloatArray) -> FloatArray:
    """Return the design matrix of a restricted cubic spline with three `knots`, including the intercept."""
    first, second, third = (np.maximum(values - knot, 0) ** 3 for knot in knots)
    curvature = first - (second * (knots[2] - knots[0]) - third * (knots[1] - knots[0])) / (knots[2] - knots[1])
    return np.column_stack([np.ones_like(values), values, curvature / (knots[2] - knots[0]) ** 2])


def fit_calibration_curve(probabilities: FloatArray, rates: FloatArray, sizes: FloatArray) -> CalibrationCurve | None:
    """Fit a logistic regression of the outcome on a spline of the predicted log-odds, by Newton's method.

    Each element is a group of rows: its mean predicted probability, its event rate and its effective sample size.
    Returns None if there are too few distinct groups, or if the classes are separated.
    """
    if len(probabilities) < _MIN_GROUP_COUNT:
        return None
    clipped = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    logits = np.log(clipped / (1 - clipped))
    knots = np.quantile(logits, _KNOT_QUANTILES)
    if not np.all(np.diff(knots) > 0):
        return None
    basis, coefficients = _build_spline_basis(logits, knots), np.zeros(3)
    for _iteration in range(_MAX_ITERATIONS):
        fitted_logits = basis @ coefficients
        fitted_rates = _apply_logistic(fitted_logits)
        information = basis.T @ (basis * (sizes * fitted_rates * (1 - fitted_rates))[:, None])
        if np.linalg.matrix_rank(information) < len(coefficients):
            return None
        covariance = np.linalg.inv(information)
        step = covariance @ basis.T @ (sizes * (rates - fitted_rates))
        if np.abs(step).max() < _TOLERANCE:
            margins = Z_CRITICAL * np.sqrt(np.einsum("ij,jk,ik->i", basis, covariance, basis))
            low, high = _apply_logistic(fitted_logits - margins), _apply_logistic(fitted_logits + margins)
            return CalibrationCurve(probabilities, fitted_rates, low, high)
        coefficients = coefficients + step
    return None
