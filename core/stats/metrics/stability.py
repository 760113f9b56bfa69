"""The population stability index (PSI) and its significance test."""

import math
from dataclasses import dataclass

import numpy as np

from core.base.arrays import BoolArray, FloatArray
from core.base.i18n import LazyString
from core.stats.intervals import compute_chi_squared_p
from core.stats.metrics.definition import Direction, Metric, MetricFamily, UndefinedMetricError


def compute_smoothed_shares(weight_sums: FloatArray, case_weight: float) -> FloatArray:
    """Normalise `weight_sums`, counting an empty band as half of `case_weight` so that its log is finite."""
    shares = np.where(weight_sums > 0, weight_sums, case_weight / 2) / weight_sums.sum()
    # A tiny weight must not underflow to a share of zero.
    return np.asarray(np.maximum(shares, 1e-300))


@dataclass(frozen=True)
class DistributionShift:
    """The reference and current weight sum of each band. The last band holds the unscored rows."""

    expected: FloatArray
    actual: FloatArray
    case_weight: float = 1.0  # Below 1 if weights are scaled down, where a count of 0.5 would dominate them.

    @property
    def nonempty_mask(self) -> BoolArray:
        return (self.expected > 0) | (self.actual > 0)

    @property
    def has_empty_band(self) -> bool:
        return bool(((self.expected > 0) != (self.actual > 0)).any())

    def compute_psi_terms(self) -> FloatArray:
        """Return each band's contribution to the PSI."""
        if not (self.expected.sum() and self.actual.sum()):
            raise UndefinedMetricError(LazyString("The group or its reference has no rows."))
        expected, actual = (
            compute_smoothed_shares(weight_sums, self.case_weight) for weight_sums in (self.expected, self.actual)
        )
        return np.where(self.nonempty_mask, (actual - expected) * np.log(actual / expected), 0.0)

    @property
    def psi(self) -> float:
        return float(self.compute_psi_terms().sum())


@dataclass(frozen=True)
class PsiTest:
    """The significance test of a shift, given the effective sample size of each side."""

    shift: DistributionShift
    reference_size: float
    current_size: float

    @property
    def _degrees_of_freedom(self) -> int:
        return max(int(np.count_nonzero(self.shift.nonempty_mask)) - 1, 1)

    @property
    def null_mean(self) -> float:
        """The expected PSI of an unchanged population."""
        return self._degrees_of_freedom * (1 / self.reference_size + 1 / self.current_size)

    @property
    def p(self) -> float:
        """The p-value, from the null distribution χ²(bands − 1) × (1/n + 1/n₀).

        Sparse bands inflate the PSI, so the smaller of it and Pearson's statistic is used.
        """
        expected, actual = (
            weight_sums[self.shift.nonempty_mask] / weight_sums.sum()
            for weight_sums in (self.shift.expected, self.shift.actual)
        )
        pooled_shares = (expected * self.reference_size + actual * self.current_size) / (
            self.reference_size + self.current_size
        )
        pearson = float(((actual - expected) ** 2 / pooled_shares).sum())
        return compute_chi_squared_p(
            min(self.shift.psi, pearson) / self.null_mean * self._degrees_of_freedom, self._degrees_of_freedom
        )


STABILITY = MetricFamily[DistributionShift](
    LazyString("Stability"),
    (
        Metric(
            "psi",
            LazyString("PSI"),
            LazyString(
                "How far the predictions have shifted from the reference. By custom, over 0.25 is a large shift."
            ),
            LazyString("Σ (share − reference share) × ln(share ÷ reference share) over the bands"),
            lambda shift: shift.psi,
            direction=Direction.LOWER_IS_BETTER,
            bounds=(0.0, math.inf),
            is_prominent=True,
        ),
    ),
)
