"""The value of each limit rule, and the evidence for it. Both come from two snapshots, so the history has them too."""

import math
from dataclasses import dataclass

import numpy as np

from core.analysis.reference import align_masses
from core.settings.evaluation_config import AlertLimit, Snapshot
from core.stats.intervals import Estimate, compute_normal_p
from core.stats.metrics.stability import DistributionShift, PsiTest

# With fewer rows or events, a value within the limit says little.
MIN_ROWS, MIN_EVENTS = 200, 20
# The significance level of each rule. It is small because it adds to the false alarms of the findings.
LIMIT_ALPHA = 0.004
# Keys of `Snapshot.metrics` for what the reference predicts for the labeled rows.
EXPECTED_EVENT_RATE, EXPECTED_AUC = "expected_event_rate", "expected_auc"
# If selective outcomes lower the expected AUC by more than this, the limits of KS do not apply.
_MAX_SELECTION_EFFECT = 0.01


@dataclass(frozen=True)
class Measurement:
    value: float
    has_enough_data: bool
    p_value: float  # Against no change from the reference; for KS, against the amber limit.
    variable: str | None = None  # The input variable that `value` describes, if any.

    @property
    def is_significant(self) -> bool:
        return self.p_value < LIMIT_ALPHA


def _get_effective_rows(snapshot: Snapshot) -> float:
    """Return the effective sample size of all rows. A reference of format 1 has only its band weights."""
    return max((snapshot.rows or sum(snapshot.weight_sums)) / snapshot.design_effect, 1.0)


def _get_class_counts(snapshot: Snapshot) -> tuple[float, float]:
    event_rate = snapshot.metrics.get("event_rate", 0.0)
    return round(snapshot.cases * event_rate, 6), round(snapshot.cases * (1 - event_rate), 6)


def measure_psi(current: Snapshot, baseline: Snapshot, _limit: AlertLimit) -> Measurement | None:
    if "psi" not in current.metrics:
        return None
    classes = tuple(dict.fromkeys((*current.classes, *baseline.classes)))
    actual = align_masses(current, classes)
    shift = DistributionShift(align_masses(baseline, classes), actual, float(actual.sum()) / max(current.rows, 1.0))
    p_value = PsiTest(shift, _get_effective_rows(baseline), _get_effective_rows(current)).p
    return Measurement(current.metrics["psi"], current.rows >= MIN_ROWS, p_value)


def measure_variable_psi(current: Snapshot, baseline: Snapshot, limit: AlertLimit) -> Measurement | None:
    """Return the largest PSI of a variable, preferring those that are significant and above the amber limit."""
    measurements = []
    for variable in baseline.variables:
        if variable.cases and (counts := current.variable_counts.get(variable.bins.column)):
            case_weight = sum(counts.weight_sums) / max(current.rows, 1.0)
            shift = DistributionShift(np.array(variable.weight_sums), np.array(counts.weight_sums), case_weight)
            p_value = PsiTest(shift, variable.cases, _get_effective_rows(current)).p * len(baseline.variables)
            measurements.append(Measurement(counts.psi, current.rows >= MIN_ROWS, p_value, variable.bins.column))
    return max(
        measurements, key=lambda item: (item.is_significant and item.value > limit.amber, item.value), default=None
    )


def measure_ks(current: Snapshot, baseline: Snapshot, limit: AlertLimit) -> Measurement | None:
    if "ks" not in current.metrics:
        return None
    if baseline.metrics.get("roc_auc", 0.0) - current.metrics.get(EXPECTED_AUC, 1.0) > _MAX_SELECTION_EFFECT:
        return None
    ks, class_counts = current.metrics["ks"], _get_class_counts(current)
    # KS is a difference of two proportions, which lie about KS ÷ 2 on either side of 0.5.
    variance = (1 - ks * ks) / 4 * current.design_effect * sum(1 / max(count, 1.0) for count in class_counts)
    p_value = Estimate(limit.amber - ks, variance).upper_p if variance else 1.0
    return Measurement(ks, min(class_counts) >= MIN_EVENTS, p_value)


def measure_auc_drop(current: Snapshot, baseline: Snapshot, _limit: AlertLimit) -> Measurement | None:
    if "roc_auc" not in current.metrics or "roc_auc" not in baseline.metrics:
        return None
    baseline_variance, variance = baseline.variance or 0.0, current.variance or math.nan
    if EXPECTED_AUC in current.metrics:
        # The reference is known less precisely on one side of the cutoff than on all of its rows.
        baseline_variance = max(baseline_variance, variance * current.rows / max(baseline.cases, 1.0))
    baseline_auc = current.metrics.get(EXPECTED_AUC, baseline.metrics["roc_auc"])
    drop = Estimate(baseline_auc - current.metrics["roc_auc"], variance + baseline_variance)
    p_value = drop.upper_p if drop.has_variance else 1.0
    return Measurement(drop.value, min(_get_class_counts(current)) >= MIN_EVENTS, p_value)


def measure_observed_expected(current: Snapshot, baseline: Snapshot, _limit: AlertLimit) -> Measurement | None:
    if "observed_expected" not in current.metrics:
        return None
    observed_rate = current.metrics.get("event_rate", 0.0)
    expected_rate = min(current.metrics.get(EXPECTED_EVENT_RATE, current.metrics.get("mean_probability", 0.0)), 1.0)
    variance = current.design_effect / max(current.cases, 1.0)
    if EXPECTED_EVENT_RATE in current.metrics:
        variance += baseline.design_effect / max(baseline.cases, 1.0)
    has_enough_events = round(current.cases * max(observed_rate, expected_rate), 6) >= MIN_EVENTS
    p_value = _compare_rates(observed_rate, expected_rate, variance)
    return Measurement(current.metrics["observed_expected"], has_enough_events, p_value)


def measure_approval_change(current: Snapshot, baseline: Snapshot, _limit: AlertLimit) -> Measurement | None:
    """Return the change in the approval rate, or None unless both snapshots have the same threshold."""
    if current.flagged is None or baseline.flagged is None or current.threshold != baseline.threshold:
        return None
    rate, baseline_rate = current.approval_rate, baseline.approval_rate
    if rate is None or baseline_rate is None:
        # The review zone has changed since the reference was frozen, so only the rejection rates are comparable.
        rate, baseline_rate = 1 - current.flagged, 1 - baseline.flagged
    variance = 1 / _get_effective_rows(current) + 1 / _get_effective_rows(baseline)
    return Measurement(rate - baseline_rate, current.rows >= MIN_ROWS, _compare_rates(rate, baseline_rate, variance))


def _compare_rates(first_rate: float, second_rate: float, variance: float) -> float:
    """Return the two-sided p-value of two rates on the arcsine scale. `variance` is the sum of 1 ÷ sample size."""
    first_angle, second_angle = 2 * np.arcsin(np.sqrt(np.clip([first_rate, second_rate], 0, 1)))
    return compute_normal_p((first_angle - second_angle) / math.sqrt(variance))
