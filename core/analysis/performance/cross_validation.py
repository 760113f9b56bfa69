"""Metrics and ROC curves averaged over cross-validation folds."""

import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.analysis.evaluator import Evaluator
from core.base.arrays import FloatArray
from core.stats.metrics import Metric
from core.stats.sweep import ThresholdSweep

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class FoldSummary:
    model: str
    metric: Metric[Any]
    mean: float
    sd: float  # The sample standard deviation.
    fold_count: int  # The number of folds in which the metric is defined.


def summarize_folds(evaluator: Evaluator, model: str, metric: Metric[Any]) -> FoldSummary | None:
    """Return the mean and SD of `metric` over the folds, or None if it is defined in fewer than two."""
    metric_values = (
        evaluator.evaluate_subset(metric, model, group.subset, with_interval=False)
        for group in evaluator.grouping.folds
    )
    values = [metric_value.value for metric_value in metric_values if metric_value.value is not None]
    if len(values) < 2:
        return None
    return FoldSummary(model, metric, statistics.mean(values), statistics.stdev(values), len(values))


def _interpolate_tpr(sweep: ThresholdSweep) -> FloatArray:
    fp, tp = sweep.compute_steps().get_vertices()
    # Offset slightly to the right, so that a vertical segment is read at its top despite rounding.
    fp_grid = (_FALSE_POSITIVE_RATES + 1e-12) * sweep.negatives
    return np.asarray(np.interp(fp_grid, fp, tp, left=0.0) / sweep.positives)


def compute_mean_roc(evaluator: Evaluator) -> tuple[FloatArray, FloatArray] | None:
    """Return an FPR grid and the folds' mean TPR on it, from the origin; None if no fold has both classes."""
    sweeps = (group.subset.get_sweep(evaluator.model) for group in evaluator.grouping.folds)
    curves = [_interpolate_tpr(sweep) for sweep in sweeps if sweep.positives and sweep.negatives]
    if not curves:
        return None
    return np.append(0.0, _FALSE_POSITIVE_RATES), np.append(0.0, np.mean(curves, axis=0))
