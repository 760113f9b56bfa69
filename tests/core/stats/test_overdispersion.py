"""The variance of period shocks: it equals the textbook estimate, and a fault does not inflate it."""

import numpy as np
import pytest

from core.stats.intervals import Estimate
from core.stats.overdispersion import estimate_shock_variance

POSITIONS = np.arange(24)


def test_equal_periods_give_the_sample_variance_less_the_sampling_variance():
    values = np.random.default_rng(1).normal(0, 3, 24)
    shocks = estimate_shock_variance(values, np.ones(24))
    assert shocks.variance == pytest.approx(values.var(ddof=1) - 1)
    assert shocks.is_significant
    assert shocks.add_to(Estimate(values.mean(), 1 / 24), 1 / 24).variance == pytest.approx(values.var(ddof=1) / 24)


@pytest.mark.parametrize(
    "fault",
    [POSITIONS >= 16, POSITIONS == 23, (POSITIONS > 5) & (POSITIONS < 10), np.isin(POSITIONS, [3, 15]), POSITIONS / 12],
    ids=["step", "last period", "run", "two periods", "trend"],
)
def test_a_fault_is_not_a_shock(fault):
    values = np.random.default_rng(0).normal(size=24) + 30 * fault
    assert estimate_shock_variance(values, np.ones(24)).variance < 0.5


def test_unequal_periods_recover_the_variance():
    rng = np.random.default_rng(0)
    variances = np.resize([0.1, 1.0, 25.0], 24)
    estimates = [estimate_shock_variance(rng.normal(0, np.sqrt(4 + variances)), variances).variance for _ in range(200)]
    assert np.mean(estimates) == pytest.approx(4, rel=0.1)


def test_too_few_usable_periods_give_no_shocks():
    values = np.array([9.0, -9, 9, -9, 9, np.nan, 3])
    assert estimate_shock_variance(values, np.array([1.0, 1, 1, 1, 1, 1, 0])).variance == 0
