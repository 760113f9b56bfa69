"""PSI at the limits of floating-point range."""

import math

import numpy as np

from core.stats.metrics.stability import DistributionShift


def test_a_share_that_would_underflow_leaves_the_psi_finite():
    assert 100 < DistributionShift(np.array([5e-324, 10.0]), np.array([5.0, 5.0])).psi < math.inf
