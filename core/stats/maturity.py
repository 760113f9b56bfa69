"""Detection of an event rate that falls steadily towards the last period, as when outcomes have not matured."""

import numpy as np

from core.base.arrays import FloatArray

_MIN_PERIODS = 4
_MAX_STARTS = 48
_EXPONENTS = (1, 2)  # Of the shapes of the decline: linear, and accelerating.
_MAX_FINAL_RATIO = 0.6  # The fitted ratio of the last period, relative to the mature level.
# In χ² units: by how much the decline must fit better than a constant ratio, and than the best single step.
_MIN_GAIN_OVER_CONSTANT, _MIN_GAIN_OVER_STEP = 16.0, 3.0
_MAX_MATURE_DECLINE = 0.05


def _fit_shapes(ratios: FloatArray, weights: FloatArray, shapes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Regress `ratios` on each row of `shapes` by weighted least squares. Return the slopes and the residual sums."""
    centered_ratios = ratios - np.average(ratios, weights=weights)
    centered_shapes = shapes - np.average(shapes, axis=1, weights=weights)[:, None]
    products = centered_shapes @ (weights * centered_ratios)
    slopes = products / (centered_shapes**2 @ weights)
    return slopes, centered_ratios**2 @ weights - slopes * products


def find_decline_start(observed: FloatArray, expected: FloatArray) -> int | None:
    """Return the index of the first period of a steady decline in `observed` ÷ `expected` that lasts to the end.

    Both are event counts by period, and `expected` must be positive. A step down is a change in calibration, and
    gives None.
    """
    period_count = len(observed)
    if period_count < _MIN_PERIODS or not observed.any():
        return None
    ratios, indices = observed / expected, np.arange(period_count)
    starts = np.unique(np.linspace(0, period_count - 3, _MAX_STARTS).astype(int))[:, None]
    ramps = np.maximum(indices - starts, 0) / (period_count - 1 - starts)
    shapes = np.concatenate([ramps**exponent for exponent in _EXPONENTS])
    slopes, residuals = _fit_shapes(ratios, expected, shapes)
    best = int(residuals.argmin())
    mean_ratio = float(np.average(ratios, weights=expected))
    level = mean_ratio - slopes[best] * np.average(shapes[best], weights=expected)
    if not (level > 0 and level + slopes[best] < _MAX_FINAL_RATIO * level):
        return None
    # Poisson's variance, or the residual variance where periods vary more than that.
    dispersion = max(mean_ratio, residuals[best] / (period_count - 3))
    constant_residual = (ratios - mean_ratio) ** 2 @ expected
    step_residual = _fit_shapes(ratios, expected, (indices >= indices[1:, None]) * 1.0)[1].min()
    if constant_residual - residuals[best] < _MIN_GAIN_OVER_CONSTANT * dispersion:
        return None
    if step_residual - residuals[best] < _MIN_GAIN_OVER_STEP * dispersion:
        return None
    return int(np.argmax(-slopes[best] * shapes[best] > _MAX_MATURE_DECLINE * level))
