import numpy as np
import pytest
from scipy import stats

from core.stats.heterogeneity import compare_estimates, compare_rates
from core.stats.intervals import Estimate


def test_rate_test_matches_scipy():
    hits, sizes = np.array([30, 45, 12]), np.array([50, 60, 30])
    expected = stats.chi2_contingency([hits, sizes - hits], correction=False)
    test = compare_rates(list(hits / sizes), list(sizes))
    assert (test.chi_squared, test.degrees_of_freedom, test.p) == pytest.approx(
        (expected.statistic, expected.dof, expected.pvalue)
    )


def test_two_estimates_give_the_z_test():
    test = compare_estimates([Estimate(0.8, 0.0004), Estimate(0.73, 0.0009)])
    assert test.p == pytest.approx(2 * stats.norm.sf(0.07 / 0.0013**0.5))


def test_degenerate_groups_have_no_test():
    assert compare_rates([1.0, 1.0], [20, 30]) is None
    assert compare_rates([0.5], [20]) is None
    assert compare_estimates([Estimate(1.0, 0.0), Estimate(0.7, 0.01)]) is None
