"""Interval coverage, with a margin three standard errors below the 93% that skewed errors reach.

The benchmark uses more samples.
"""

import pytest

from tests.coverage_simulation import DESIGNS, simulate_coverage


@pytest.mark.parametrize("design", ["1,000 rows", "Goods weighted 20", "250 customers × 12"])
def test_intervals_have_nominal_coverage(design):
    coverage_by_key = simulate_coverage(DESIGNS[design], trial_count=250, population_size=150_000)
    assert len(coverage_by_key) > 30
    assert {key: fraction for key, fraction in coverage_by_key.items() if fraction < 0.88} == {}
    assert sum(coverage_by_key.values()) / len(coverage_by_key) == pytest.approx(0.95, abs=0.015)
