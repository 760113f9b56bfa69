"""Correlations and variance inflation factors from a covariance matrix."""

import numpy as np

from core.base.arrays import FloatArray

# An eigenvalue of the correlation matrix below this is an exact linear dependency, up to rounding.
_MIN_EIGENVALUE = 1e-12
_MAX_FINITE_VIF = 1e8


def compute_correlations(covariances: FloatArray) -> FloatArray:
    """Return the correlation matrix of `covariances`, whose diagonal must be positive."""
    deviations = np.sqrt(np.diag(covariances))
    return np.asarray(np.clip(covariances / np.outer(deviations, deviations), -1.0, 1.0))


def compute_vif(correlations: FloatArray) -> FloatArray:
    """Return 1 ÷ (1 − R²) of each variable regressed on all others: infinity if they determine it exactly."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    factors = (eigenvectors**2 / np.maximum(eigenvalues, _MIN_EIGENVALUE)).sum(axis=1)
    return np.asarray(np.where(factors > _MAX_FINITE_VIF, np.inf, factors))
