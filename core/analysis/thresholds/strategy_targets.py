"""Select the general cutoff at which a whole strategy meets a target for its approval rate or its bad rate."""

import numpy as np

from core.analysis.thresholds.cutoff_rules import CutoffProblem
from core.analysis.thresholds.strategy_totals import StrategyTotals
from core.base.arrays import FloatArray
from core.base.concurrency import map_blocks
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.stats.metrics.definition import NO_ROWS, UndefinedMetricError
from core.stats.sweep import ThresholdSweep


def select_strategy_threshold(totals: StrategyTotals, full_sweep: ThresholdSweep, cutoff: Cutoff) -> float:
    """Return the strictest threshold that meets an approval rate, or the most lenient that meets a bad rate.

    `full_sweep` holds the candidate scores. Raises `UndefinedMetricError` if none meets the target of `cutoff`.
    """
    keys = np.unique(np.concatenate([[full_sweep.key_flagging_none], *(part.keys for part in full_sweep.partitions)]))
    is_approval_target, grand_totals = cutoff.rule is CutoffRule.APPROVAL_RATE, totals.grand_totals

    def compute_rates(block: slice) -> FloatArray:
        approved = grand_totals - totals.get_totals_up_to(keys[block])
        with np.errstate(divide="ignore", invalid="ignore"):
            if is_approval_target:
                return np.asarray(approved.total / grand_totals.total)
            return np.asarray(approved.positives / approved.labeled)

    rates = np.concatenate(map_blocks(compute_rates, len(keys)))
    if np.isnan(rates).all():
        raise UndefinedMetricError(NO_ROWS)
    problem = CutoffProblem(full_sweep, cutoff.value, 1.0, 1.0, 1.0)
    if is_approval_target:
        feasible_indices, nearest_rate = np.flatnonzero(rates >= cutoff.value - problem.tolerance)[::-1], rates[0]
    else:
        feasible_indices, nearest_rate = np.flatnonzero(rates <= cutoff.value + problem.tolerance), np.nanmin(rates)
    if not len(feasible_indices):
        raise problem.build_unreachable_error(float(nearest_rate))
    return float(full_sweep.orient(keys[feasible_indices[0]]))
