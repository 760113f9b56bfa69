"""The snapshot of a group that the alert rules read, with what the reference predicts for its labeled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from core.analysis import reference
from core.analysis.descriptives import MEAN_PROBABILITY
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.monitoring.measurements import EXPECTED_AUC, EXPECTED_EVENT_RATE
from core.analysis.performance import risk_curves
from core.analysis.selective_outcomes import has_selective_outcomes
from core.analysis.training_sample import adjust_group
from core.settings.evaluation_config import Snapshot
from core.stats.bands import sum_class_weights
from core.stats.metrics import CALIBRATION, STABILITY, Metric


def _compute_expected_rate(evaluator: Evaluator, model: str, group: Group, baseline: Snapshot) -> float | None:
    """Return the event rate of the labeled rows if each band had its event rate in `baseline`."""
    positives, negatives = sum_class_weights(group.subset.get_sweep(model), evaluator.get_binning(model).edges)
    band_weights, rates = positives + negatives, np.array(baseline.event_rates, float)
    if len(rates) != len(band_weights) or np.isnan(rates).all():
        return None
    # A band with no outcomes in the reference gets the rate interpolated from its neighbours.
    known_indices = np.flatnonzero(~np.isnan(rates))
    rates = np.interp(np.arange(len(rates)), known_indices, rates[known_indices])
    return float(np.average(rates, weights=band_weights))


def _compute_expectations(evaluator: Evaluator, model: str, group: Group, current: Snapshot) -> dict[str, float]:
    """Return the expected event rate of points or grades, and the expected AUC if only the safer rows have outcomes.

    In that case both come from the reference's risk curve at the labeled rows' scores, which restricts the reference
    to the approved side of any cutoff without a band edge there.
    """
    baseline = evaluator.get_reference(model).get_snapshot(group)
    if baseline is None or "event_rate" not in current.metrics:
        return {}
    expectations: dict[str, float] = {}
    expected_rate = _compute_expected_rate(evaluator, model, group, baseline)
    subset = group.subset
    if has_selective_outcomes(subset, model) and (curve := risk_curves.get_reference_curve(evaluator, model, group)):
        pools = risk_curves.get_score_pools(subset, model)
        expected_rate = float(np.average(risk_curves.predict_risk(curve, pools.keys), weights=pools.weight_sums))
        case_mix_effect = risk_curves.predict_auc(curve, subset, model) - curve.expected_auc
        if "roc_auc" in baseline.metrics and np.isfinite(case_mix_effect):
            expectations[EXPECTED_AUC] = baseline.metrics["roc_auc"] + case_mix_effect
    if expected_rate and not evaluator.dataset.has_probabilities(model):
        expectations[EXPECTED_EVENT_RATE] = expected_rate
        expectations["observed_expected"] = current.metrics["event_rate"] / expected_rate
    return expectations


def build_alert_snapshot(evaluator: Evaluator, model: str, group: Group) -> Snapshot:
    """Return the snapshot of `group`, with the additional metrics that the alert rules read."""
    group = adjust_group(evaluator.grouping, model, group)
    metrics: list[Metric[Any]] = [STABILITY["psi"]]
    if evaluator.dataset.has_probabilities(model) and group.subset.labeled_row_count:
        metrics = [MEAN_PROBABILITY, CALIBRATION["observed_expected"], *metrics]
    values = {metric.key: evaluator.evaluate_metric(metric, model, group, False).value for metric in metrics}
    snapshot = reference.take_snapshot(evaluator, model, group)
    defined_values = {key: value for key, value in values.items() if value is not None}
    if evaluator.has_scores:
        defined_values |= _compute_expectations(evaluator, model, group, snapshot)
    return replace(snapshot, metrics=snapshot.metrics | defined_values)
