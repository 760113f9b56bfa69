"""Decomposition of an AUC change into population and model effects, and estimates for unlabeled groups."""

import math
from dataclasses import dataclass

from core.analysis import reference
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.monitoring import stability
from core.analysis.performance import risk_curves
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.base.concurrency import cache_on_instance
from core.stats.intervals import Z_CRITICAL, Estimate


@dataclass(frozen=True)
class AucChange:
    """A group's AUC minus the reference's, with its components."""

    group: Group
    total: float
    distribution_effect: float  # The change expected from the scores alone, under the reference's risk curve.
    variance: float  # Of `model_effect`.
    mix_effect: float | None = None  # From the reference's weak spots growing or shrinking; None if not computed.

    @property
    def model_effect(self) -> Estimate:
        """The part of the change that the score distribution and the mix do not explain."""
        return Estimate(self.total - self.distribution_effect - (self.mix_effect or 0.0), self.variance)

    def is_notable(self, min_effect_size: float) -> bool:
        """Return True if the distribution effect reaches `min_effect_size`, or the total does and is significant."""
        return abs(self.distribution_effect) >= min_effect_size or abs(self.total) >= max(
            min_effect_size, Z_CRITICAL * math.sqrt(self.variance)
        )


@dataclass(frozen=True)
class PerformanceEstimate:
    """The expected event rate and AUC of an unlabeled group, if the reference's risk curve still holds."""

    group: Group
    event_rate: float
    auc: float


def _compute_effective_overlap(evaluator: Evaluator, model: str, group: Group) -> float:
    """Return the reference's effective sample fraction after reweighting it to the bands of `group`."""
    shift = reference.compute_shift(evaluator, model, group)
    assert shift is not None
    reference_shares, current_shares = (
        weight_sums[:-1] / weight_sums[:-1].sum() for weight_sums in (shift.expected, shift.actual)
    )
    return min(
        1.0,
        1
        / max(float((current_shares[reference_shares > 0] ** 2 / reference_shares[reference_shares > 0]).sum()), 1e-9),
    )


@cache_on_instance
def compute_auc_change(evaluator: Evaluator, model: str, group: Group) -> AucChange | None:
    """Return the AUC change without `mix_effect`, which needs a search; None if either side has too few cases."""
    curve = risk_curves.get_reference_curve(evaluator, model, group)
    if (
        curve is None
        or group.subset.for_model(model).labeled_case_count < MIN_GROUP_CASES
        or not evaluator.get_reference(model).is_like_for_like
    ):
        return None
    reference_snapshot, current = (
        evaluator.get_reference(model).get_snapshot(group),
        reference.estimate_primary_metric(evaluator, model, group),
    )
    if (
        reference_snapshot is None
        or current is None
        or reference_snapshot.variance is None
        or "roc_auc" not in reference_snapshot.metrics
    ):
        return None
    distribution_effect = risk_curves.predict_auc(curve, group.subset, model) - curve.expected_auc
    # The curve is less certain where the reference has few rows with similar scores.
    effective_cases = reference_snapshot.cases * _compute_effective_overlap(evaluator, model, group)
    variance = current.variance + max(
        reference_snapshot.variance,
        current.variance * group.subset.for_model(model).labeled_case_count / max(effective_cases, 1.0),
    )
    if math.isnan(distribution_effect):
        return None
    return AucChange(group, current.value - reference_snapshot.metrics["roc_auc"], distribution_effect, variance)


def estimate_unlabeled_groups(evaluator: Evaluator, model: str) -> list[PerformanceEstimate]:
    """Return the expected performance of each sample and period that has no labeled row."""
    estimates = []
    for group in stability.list_monitored_groups(evaluator):
        if group.subset.labeled_row_count:
            continue
        curve = risk_curves.get_reference_curve(evaluator, model, group)
        if curve and (expected := risk_curves.predict_event_rate_and_auc(curve, group.subset, model)):
            estimates.append(PerformanceEstimate(group, *expected))
    return estimates
