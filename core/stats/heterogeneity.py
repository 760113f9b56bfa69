"""Tests of whether independent groups share one value of a metric."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.stats.intervals import Estimate, compute_chi_squared_p


@dataclass(frozen=True)
class HeterogeneityTest:
    chi_squared: float
    degrees_of_freedom: int

    @property
    def p(self) -> float:
        return compute_chi_squared_p(self.chi_squared, self.degrees_of_freedom)


def compare_estimates(estimates: Sequence[Estimate]) -> HeterogeneityTest | None:
    """Return Cochran's Q test of `estimates`, or None if there are under two or one has no variance."""
    if len(estimates) < 2 or not all(estimate.has_variance for estimate in estimates):
        return None
    values = np.array([estimate.value for estimate in estimates])
    precisions = np.array([1 / estimate.variance for estimate in estimates])
    deviations = values - np.average(values, weights=precisions)
    return HeterogeneityTest(float(precisions @ deviations**2), len(estimates) - 1)


def compare_rates(rates: Sequence[float], sizes: Sequence[float]) -> HeterogeneityTest | None:
    """Return Pearson's test of `rates` on samples of `sizes`, or None if there are under two or all are 0 or 1."""
    if len(rates) < 2 or max(rates) == 0 or min(rates) == 1:
        return None
    pooled_rate = float(np.average(rates, weights=sizes))
    variances = [pooled_rate * (1 - pooled_rate) / size for size in sizes]
    return compare_estimates(list(map(Estimate, rates, variances, strict=True)))
