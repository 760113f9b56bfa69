"""Data for curves: counts at each cutoff, net benefit, smoothed calibration, and axis ranges."""

from dataclasses import dataclass

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance.band_table import compute_lift
from core.analysis.thresholds.cutoff_rules import round_threshold
from core.base.arrays import FloatArray
from core.stats.isotonic import fit_isotonic
from core.stats.metrics import threshold
from core.stats.metrics.diagnostic import compute_net_benefit
from core.stats.metrics.ranking import find_ks_threshold
from core.stats.sweep import ConfusionCounts, ThresholdSweep, find_quantile_keys

# A table lists every cutoff up to `MAX_CUTOFFS`. Above that, it lists `_SAMPLED_CUTOFF_COUNT` quantiles.
MAX_CUTOFFS, _SAMPLED_CUTOFF_COUNT = 2_000, 200
_CURVE_POINT_COUNT = 200
_ERROR_AXIS_QUANTILE = 0.995


@dataclass(frozen=True)
class CutoffCounts:
    """The confusion counts at each threshold, most positive first. `is_complete` is False if they are sampled."""

    thresholds: list[float]
    counts: list[ConfusionCounts]
    is_complete: bool


def _find_distinct_keys(sweep: ThresholdSweep) -> FloatArray | None:
    """Return the distinct sort keys, or None if there are more than `MAX_CUTOFFS`."""
    key_arrays = []
    for partition in sweep.partitions:
        # A small sample usually shows that there are too many, which avoids a pass over millions of rows.
        if len(np.unique(partition.keys[:: max(len(partition.keys) // (4 * MAX_CUTOFFS), 1)])) > MAX_CUTOFFS:
            return None
        key_arrays += [partition.keys[:1], partition.keys[1:][partition.keys[1:] != partition.keys[:-1]]]
    keys = np.unique(np.concatenate(key_arrays))
    return keys if len(keys) <= MAX_CUTOFFS else None


def compute_cutoff_counts(evaluator: Evaluator) -> CutoffCounts:
    """Return the active model's counts at every distinct score, or at 200 quantiles if there are too many."""
    sweep = evaluator.subset.get_sweep(evaluator.model)
    keys = _find_distinct_keys(sweep)
    is_complete = keys is not None
    if keys is None:
        keys = np.unique(
            find_quantile_keys(
                sweep.partitions, np.arange(1, _SAMPLED_CUTOFF_COUNT + 1) * sweep.weight_sum / _SAMPLED_CUTOFF_COUNT
            )
        )
    all_scores = evaluator.subset.get_full_sweep(evaluator.model)
    thresholds = [round_threshold(all_scores, score) for score in sweep.orient(keys).tolist()]
    return CutoffCounts(thresholds, [sweep.compute_counts(value) for value in thresholds], is_complete)


@dataclass(frozen=True)
class KsPoint:
    """The threshold of maximum KS, with the fraction of each class that it flags."""

    threshold: float
    tpr: float
    fpr: float


def find_ks_point(sweep: ThresholdSweep) -> KsPoint | None:
    """Return the point of maximum KS, or None unless both classes occur."""
    if not (sweep.positives and sweep.negatives):
        return None
    score = find_ks_threshold(sweep)
    counts = sweep.compute_counts(score)
    return KsPoint(score, threshold.recall(counts), threshold.fpr(counts))


def compute_max_lift(sweep: ThresholdSweep) -> float:
    """Return the maximum lift, at least 1. Cutoffs within the top 0.2% of rows are ignored as noise."""
    if not sweep.positives:
        return 1.0
    keys = find_quantile_keys(sweep.partitions, np.geomspace(0.002, 1, 40) * sweep.weight_sum)
    return float(
        compute_lift(sweep.build_counts(*(partition.get_weight_up_to(keys) for partition in sweep.partitions))).max(
            initial=1.0
        )
    )


@dataclass(frozen=True)
class DecisionCurves:
    """The net benefit at each threshold probability, for each model and for treating all rows."""

    threshold_probabilities: FloatArray
    benefit_by_model: dict[str, FloatArray]
    treat_all_benefit: FloatArray


def compute_decision_curves(evaluator: Evaluator) -> DecisionCurves:
    """Return the decision curves up to the 99.9th percentile of risk, and at least to twice the event rate."""
    models = filter(evaluator.dataset.has_probabilities, evaluator.models)
    probabilities_by_model = {model: evaluator.subset.get_probabilities(model) for model in models}
    sweep = next(iter(probabilities_by_model.values())).sweep
    upper_quantiles = [
        float(
            probabilities.to_positive_probability(
                find_quantile_keys(probabilities.sweep.partitions, np.array([sweep.weight_sum / 1000]))
            )[0]
        )
        for probabilities in probabilities_by_model.values()
    ]
    threshold_probabilities = np.linspace(
        0, min(max(*upper_quantiles, 2 * sweep.positives / sweep.weight_sum, 1e-6), 0.99), _CURVE_POINT_COUNT
    )
    benefit_by_model = {}
    for model, probabilities in probabilities_by_model.items():
        # For a reversed score, 1 - threshold can round to just below a score that ties with it.
        keys = probabilities.to_key(threshold_probabilities) + np.finfo(float).eps
        tp, fp = (partition.get_weight_up_to(keys) for partition in probabilities.sweep.partitions)
        benefit_by_model[model] = compute_net_benefit(tp, fp, sweep.weight_sum, threshold_probabilities)
    return DecisionCurves(
        threshold_probabilities,
        benefit_by_model,
        compute_net_benefit(sweep.positives, sweep.negatives, sweep.weight_sum, threshold_probabilities),
    )


def compute_isotonic_calibration(evaluator: Evaluator, model: str) -> tuple[list[float], list[float]]:
    """Return the mean probability and the event rate of each pool of the isotonic fit."""
    probabilities = evaluator.subset.get_probabilities(model)
    pools = probabilities.compute_bands(tuple(fit_isotonic(probabilities.sweep).last_keys[:-1].tolist()))
    return [pool.mean_probability for pool in pools], [pool.event_rate for pool in pools]


def compute_error_axis_limit(evaluator: Evaluator) -> float:
    """Return the largest 99.5th percentile of any model's absolute errors, or 1 if that is 0.

    An axis that included the outliers would flatten the chart.
    """
    limit = 0.0
    for model in evaluator.models:
        if (absolute_errors := evaluator.subset.get_errors(model).sorted_absolute).weight_sum:
            limit = max(
                limit,
                float(
                    find_quantile_keys(
                        [absolute_errors], np.array([_ERROR_AXIS_QUANTILE * absolute_errors.weight_sum])
                    )[0]
                ),
            )
    return limit or 1.0
