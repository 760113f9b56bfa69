"""Weight of evidence, information value, and reversals of a variable's bin order between samples."""

import numpy as np

from core.base.arrays import FloatArray
from core.stats.metrics.stability import DistributionShift, compute_smoothed_shares

# The difference, in standard errors, that orders two bins in the reference, and that reverses them elsewhere.
_MIN_ORDERED_Z, _MIN_REVERSED_Z = 2.0, 2.6


def compute_woe(positives: FloatArray, negatives: FloatArray, case_weight: float = 1.0) -> FloatArray:
    """Return ln(share of negatives ÷ share of positives) per bin. An empty cell counts as half a case."""
    return np.asarray(
        np.log(compute_smoothed_shares(negatives, case_weight) / compute_smoothed_shares(positives, case_weight))
    )


def compute_information_value(positives: FloatArray, negatives: FloatArray, case_weight: float = 1.0) -> float | None:
    """Return the PSI between the two classes' bin weights, or None unless both classes occur."""
    if not (positives.sum() and negatives.sum()):
        return None
    return DistributionShift(positives, negatives, case_weight).psi


def _compute_pairwise_z(events: FloatArray, cases: FloatArray) -> FloatArray:
    """Return the matrix of differences in event rate between bins, in standard errors."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = events / cases
        pooled_rates = np.add.outer(events, events) / np.add.outer(cases, cases)
        variances = pooled_rates * (1 - pooled_rates) * np.add.outer(1 / cases, 1 / cases)
        return np.asarray(np.nan_to_num(np.subtract.outer(rates, rates) / np.sqrt(variances)))


def compute_max_reversal(reference: tuple[FloatArray, FloatArray], sample: tuple[FloatArray, FloatArray]) -> float:
    """Return the largest difference in event rate in `sample` between two bins that `reference` orders the other way.

    `reference` and `sample` each hold the events and the cases per bin. The result is 0 if no pair is reversed.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        reference_gaps, gaps = (
            np.subtract.outer(events / cases, events / cases) for events, cases in (reference, sample)
        )
    return float(gaps[(reference_gaps < 0) & (gaps > 0)].max(initial=0.0))


def find_reversed_bins(reference: tuple[FloatArray, FloatArray], sample: tuple[FloatArray, FloatArray]) -> set[int]:
    """Return the bins whose order against another bin is significantly reversed in `sample`.

    `reference` and `sample` each hold the events and the cases per bin.
    """
    is_reversed = (_compute_pairwise_z(*reference) > _MIN_ORDERED_Z) & (_compute_pairwise_z(*sample) < -_MIN_REVERSED_Z)
    return set(np.argwhere(is_reversed).ravel().tolist())
