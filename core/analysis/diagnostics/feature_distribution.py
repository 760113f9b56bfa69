"""The distribution of the selected variable over its bins, in each period or sample."""

from dataclasses import dataclass

import numpy as np

from core.analysis.diagnostics import feature_history
from core.analysis.diagnostics.feature_bins import list_nonempty_bins
from core.analysis.diagnostics.feature_summary import (
    get_focus_group,
    get_group_bin_counts,
    get_reference_variables,
    get_selected_variable,
)
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group, get_period_start
from core.analysis.monitoring import stability
from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance


@dataclass(frozen=True)
class BinDistribution:
    """One group's share of each non-empty bin."""

    name: str | None
    shares: list[float]
    changes: list[float]  # Differences from the reference; empty if there is none.
    missing_rate: float
    psi: float | None


@dataclass(frozen=True)
class DistributionTrend:
    is_over_time: bool  # False if the groups are samples.
    distributions: list[BinDistribution]


def _get_reference_weights(evaluator: Evaluator, group: Group) -> FloatArray | None:
    reference_variable = get_reference_variables(evaluator, group).get(get_selected_variable(evaluator).name)
    return (
        np.array(reference_variable.weight_sums) if reference_variable and any(reference_variable.weight_sums) else None
    )


def _build_distribution(
    evaluator: Evaluator,
    name: str | None,
    weight_sums: FloatArray,
    reference_weights: FloatArray | None,
    psi: float | None,
) -> BinDistribution:
    summary = get_selected_variable(evaluator)
    bin_indices, shares = list_nonempty_bins(evaluator, summary), weight_sums / weight_sums.sum()
    changes = (
        []
        if reference_weights is None
        else (shares - reference_weights / reference_weights.sum())[bin_indices].tolist()
    )
    return BinDistribution(
        name,
        shares[bin_indices].tolist(),
        changes,
        summary.variable.bins.compute_missing_rate(weight_sums.tolist()),
        psi,
    )


def _build_group_distribution(evaluator: Evaluator, group: Group) -> BinDistribution:
    summary = get_selected_variable(evaluator)
    weight_sums, drift = get_group_bin_counts(evaluator, group)[summary.name].total, summary.drifts.get(group)
    return _build_distribution(
        evaluator, group.name, weight_sums, _get_reference_weights(evaluator, group), drift.psi if drift else None
    )


def compare_with_reference(evaluator: Evaluator) -> tuple[BinDistribution, BinDistribution] | None:
    """Return the selected variable's distribution in the reference and in one group; None without a reference.

    That group is the one with the worst drift if it is large, else the focus group.
    """
    worst = get_selected_variable(evaluator).worst_drift
    group = worst.group if worst and worst.is_large else get_focus_group(evaluator)
    if group is None or (reference_weights := _get_reference_weights(evaluator, group)) is None:
        return None
    return _build_distribution(
        evaluator, evaluator.get_reference().input_name, reference_weights, None, None
    ), _build_group_distribution(evaluator, group)


@cache_on_instance
def compute_distribution_trend(evaluator: Evaluator) -> DistributionTrend:
    """Return the selected variable's distribution in the data's and the history's periods, else in the samples."""
    grouping, reference_weights = (
        evaluator.grouping,
        _get_reference_weights(evaluator, evaluator.grouping.overall_group),
    )
    history_periods = feature_history.get_variable_history(evaluator, get_selected_variable(evaluator).name)
    if reference_weights is None or not history_periods:
        groups = stability.list_trend_groups(evaluator)
        return DistributionTrend(
            groups is grouping.periods, [_build_group_distribution(evaluator, group) for group in groups]
        )
    by_name: dict[str | None, BinDistribution] = {
        name: _build_distribution(evaluator, name, np.array(period.weight_sums), reference_weights, period.psi)
        for name, period in history_periods.items()
    }
    for group in grouping.periods or [grouping.overall_group]:
        distribution = _build_group_distribution(evaluator, group)
        # Undated data may already be in the history under another name.
        if group.name or all(distribution.shares != other.shares for other in by_name.values()):
            by_name[group.name] = distribution
    return DistributionTrend(
        True, sorted(by_name.values(), key=lambda distribution: get_period_start(distribution.name))
    )
