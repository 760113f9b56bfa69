"""The logistic regression behind the calibration slope and intercept.

It is Newton's method on two parameters, written out because a general solver makes dozens of passes over ten million
rows, and this needs two.
"""

import math
from dataclasses import dataclass

import numpy as np

from core.base.arrays import FloatArray, compute_dot_product, sum_weights
from core.base.concurrency import map_blocks

type LogitSample = tuple[FloatArray, FloatArray | None]  # Sorted logits and their weights.

_COARSE_SAMPLE_SIZE = 4096
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class RecalibrationFit:
    """The log-odds of the outcome as a linear function of the predicted logit."""

    center: float  # The logit at which the line equals `level`.
    level: float
    slope: float
    information: FloatArray  # Fisher information: level², level × slope, slope².

    def predict_probabilities(self, logits: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-self.level - self.slope * (logits - self.center))))


def _coarsen_sample(sample: LogitSample) -> LogitSample:
    """Pool adjacent logits into a small sample whose fit is a good starting point."""
    logits, row_weights = sample
    starts = np.arange(0, len(logits), math.ceil(len(logits) / _COARSE_SAMPLE_SIZE))
    if row_weights is None:
        pool_weights = np.diff(starts, append=len(logits)) * 1.0
        return np.add.reduceat(logits, starts) / pool_weights, pool_weights
    pool_weights = np.add.reduceat(row_weights, starts)
    return np.add.reduceat(logits * row_weights, starts) / pool_weights, pool_weights


def _compute_derivatives(sample: LogitSample, sign: int, parameters: FloatArray, center: float) -> FloatArray:
    """Return the log-likelihood's two first derivatives and three negated second derivatives.

    `sign` is 1 for positives and -1 for negatives.
    """
    logits, row_weights = sample

    def compute_block(block: slice) -> list[float]:
        x = logits[block] - center
        with np.errstate(over="ignore"):
            miss = 1 / (1 + np.exp(sign * parameters[0] + sign * parameters[1] * x))
        residuals = miss if row_weights is None else miss * row_weights[block]
        curvatures = residuals * (1 - miss)
        return [
            sign * residuals.sum(),
            sign * compute_dot_product(residuals, x),
            curvatures.sum(),
            compute_dot_product(curvatures, x),
            compute_dot_product(curvatures * x, x),
        ]

    return np.asarray(np.sum(map_blocks(compute_block, len(logits)), axis=0))


def fit_recalibration(positive: LogitSample, negative: LogitSample, free_slope: bool) -> RecalibrationFit | None:
    """Fit the outcome on the logits, or return None if the fit does not converge.

    Unless `free_slope`, the slope is fixed at 1 and the level is the intercept.
    """
    center = 0.0
    if free_slope:
        # Centering preserves the precision that the slope needs when the logits barely differ.
        center = sum(float(logits[len(logits) // 2]) for logits, _row_weights in (positive, negative)) / 2
    return _fit_centered(positive, negative, free_slope, center)


def _fit_centered(
    positive: LogitSample, negative: LogitSample, free_slope: bool, center: float
) -> RecalibrationFit | None:
    """Run Newton's method on logits minus `center`. A large sample starts from the fit of a coarsened one."""
    odds = sum_weights(positive[1], len(positive[0])) / sum_weights(negative[1], len(negative[0]))
    parameters = np.array([np.log(odds), 0.0] if free_slope else [0.0, 1.0])
    if max(len(positive[0]), len(negative[0])) > _COARSE_SAMPLE_SIZE:
        coarse_fit = _fit_centered(_coarsen_sample(positive), _coarsen_sample(negative), free_slope, center)
        if coarse_fit is not None:
            parameters = np.array([coarse_fit.level, coarse_fit.slope])

    def sum_derivatives(point: FloatArray) -> FloatArray:
        return _compute_derivatives(positive, 1, point, center) + _compute_derivatives(negative, -1, point, center)

    current = sum_derivatives(parameters)
    for _iteration in range(_MAX_ITERATIONS):
        gradient, (aa, ab, bb) = current[:2], current[2:]
        if free_slope and aa * bb > ab * ab:
            step = np.array([[bb, -ab], [-ab, aa]]) @ gradient / (aa * bb - ab * ab)
        elif not free_slope:
            step = np.array([np.clip(gradient[0] / max(aa, 1e-200), -10, 10), 0.0])
        else:
            return None
        # The error after a Newton step is about the square of that step.
        if (np.abs(step) < 1e-6 + 1e-10 * np.abs(parameters)).all():
            level, slope = (parameters + step).tolist()
            return RecalibrationFit(center, level, slope, current[2:])
        # The log-likelihood is concave, so a gradient that points sharply against the step indicates overshoot.
        current = sum_derivatives(parameters + step)
        while current[:2] @ step < -0.5 * (gradient @ step):
            step /= 2
            current = sum_derivatives(parameters + step)
        parameters = parameters + step
    return None
