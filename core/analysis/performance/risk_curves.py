"""A reference's risk curve and its predictions for other rows, all computed from sorted scores."""

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.subset import Subset
from core.analysis.training_sample import adjust_group
from core.base.arrays import FloatArray
from core.settings.feature_snapshots import RiskCurve
from core.stats.case_mix import compute_expected_auc
from core.stats.risk_curve import ScorePools, fit_pool_log_odds, to_probability

_MIN_CASES = 20
# The curve is stored at these normal ranks. It is saved with an analysis, so the most extreme few rows are excluded.
_STORED_NORMAL_RANKS = np.linspace(-3.25, 3.25, 27)
_EXCLUDED_TAIL_CASES = 5


def predict_risk(curve: RiskCurve, keys: FloatArray) -> FloatArray:
    """Return the event probability that `curve` gives at each of the sort `keys`."""
    return to_probability(np.interp(keys, curve.keys, curve.log_odds))


def get_score_pools(subset: Subset, model: str) -> ScorePools:
    """Return the score pools of the labeled rows, with the positives and the negatives as partitions."""
    return subset.get_or_compute(
        ("pools", model), lambda: ScorePools.from_partitions(subset.get_sweep(model).partitions)
    )


def _fit_risk_curve(subset: Subset, model: str) -> RiskCurve | None:
    from scipy.special import ndtr

    minority = min(subset.get_sweep(model).partitions, key=lambda partition: partition.case_count)
    if minority.case_count < _MIN_CASES:
        return None
    pools, cases_per_weight = get_score_pools(subset, model), minority.weight_sum / minority.squared_weight_sum
    log_odds = fit_pool_log_odds(cases_per_weight * pools.partition_weights[0], cases_per_weight * pools.weight_sums)
    margin = _EXCLUDED_TAIL_CASES / subset.for_model(model).labeled_case_count
    quantiles = np.clip(ndtr(_STORED_NORMAL_RANKS), margin, 1 - margin)
    stored_indices = np.unique((np.cumsum(pools.weight_sums) / pools.weight_sums.sum()).searchsorted(quantiles))
    keys, log_odds = pools.keys[stored_indices], log_odds[stored_indices]
    auc = compute_expected_auc(pools.weight_sums, to_probability(np.interp(pools.keys, keys, log_odds)))
    return RiskCurve(tuple(keys.tolist()), tuple(log_odds.tolist()), auc)


def get_risk_curve(subset: Subset, model: str) -> RiskCurve | None:
    """Return the risk curve fitted on `subset`, or None if a class has fewer than 20 cases."""
    return subset.get_or_compute(("risk curve", model), lambda: _fit_risk_curve(subset, model))


def get_reference_curve(evaluator: Evaluator, model: str, group: Group) -> RiskCurve | None:
    """Return the frozen risk curve, else that of the live reference of `group`, else None."""
    if not evaluator.has_scores:
        return None
    if frozen := evaluator.get_reference(model).stored:
        return frozen.curve
    group = adjust_group(evaluator.grouping, model, group)
    return get_risk_curve(group.reference.subset, model) if group.reference else None


def predict_auc(curve: RiskCurve, subset: Subset, model: str) -> float:
    """Return the AUC that the labeled rows would have if their outcomes followed `curve`."""
    pools = get_score_pools(subset, model)
    return compute_expected_auc(pools.weight_sums, predict_risk(curve, pools.keys))


def predict_event_rate_and_auc(curve: RiskCurve, subset: Subset, model: str) -> tuple[float, float] | None:
    """Return the event rate and the AUC that `curve` predicts for all scored rows, or None if there are none."""
    partitions = subset.get_score_distribution(model).partitions
    if not any(len(partition.keys) for partition in partitions):
        return None
    pools = subset.get_or_compute(("pools of all", model), lambda: ScorePools.from_partitions(partitions))
    risk = predict_risk(curve, pools.keys)
    return float(np.average(risk, weights=pools.weight_sums)), compute_expected_auc(pools.weight_sums, risk)
