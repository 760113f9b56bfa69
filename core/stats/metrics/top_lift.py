"""Lift among the highest scores."""

from functools import partial

import numpy as np

from core.base.i18n import LazyString
from core.stats.metrics.definition import NO_POSITIVES, Metric, MetricFamily, UndefinedMetricError
from core.stats.sweep import ThresholdSweep, find_quantile_keys, sum_weights_up_to


def _compute_top_lift(sweep: ThresholdSweep, fraction: float) -> float:
    """Return the event rate of the top `fraction` of the weight ÷ that of all rows. Tied rows count pro rata."""
    if not sweep.positives:
        raise UndefinedMetricError(NO_POSITIVES)
    top_weight = fraction * sweep.weight_sum
    (key,) = find_quantile_keys(sweep.partitions, np.array([top_weight]))
    keys = np.array([np.nextafter(key, -np.inf), key])
    event_weight = np.interp(
        top_weight, sum_weights_up_to(sweep.partitions, keys), sweep.positive.get_weight_up_to(keys)
    )
    return float(event_weight / (fraction * sweep.positives))


TOP_LIFT = MetricFamily[ThresholdSweep](
    LazyString("Lift"),
    tuple(
        Metric(
            f"lift_top_{percent}",
            LazyString("Lift, top {percent}%", percent=percent),
            LazyString("How many times as common events are among the highest scores as among all rows."),
            LazyString("event rate of the top rows ÷ event rate of all rows"),
            partial(_compute_top_lift, fraction=percent / 100),
            bounds=(0.0, 100 / percent),
        )
        for percent in (1, 5, 10)
    ),
)
