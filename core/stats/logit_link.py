"""Probabilities from sort keys that are linear in the log-odds, as scorecard points are."""

from dataclasses import dataclass

import numpy as np

from core.base.arrays import FloatArray


def compute_sigmoid(logits: FloatArray) -> FloatArray:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits)))


@dataclass(frozen=True)
class LogitLink:
    """The log-odds of the positive class are `intercept` + `slope` × key."""

    intercept: float
    slope: float

    def to_logits(self, keys: FloatArray) -> FloatArray:
        return self.intercept + self.slope * keys

    def to_keys(self, probabilities: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.asarray((np.log(probabilities) - np.log1p(-probabilities) - self.intercept) / self.slope)
