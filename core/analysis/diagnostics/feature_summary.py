"""A summary of each input variable: its missing rate, information value and drift."""

from dataclasses import dataclass

import numpy as np

from core.analysis.diagnostics.feature_binning import get_binned_variables, get_frozen_variables
from core.analysis.diagnostics.feature_counts import BinCounts, get_bin_counts
from core.analysis.diagnostics.leakage import detect_leaks
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.monitoring import stability
from core.analysis.monitoring.alerts import get_psi_limit
from core.analysis.training_sample import get_input_reference
from core.base.concurrency import cache_on_instance
from core.data.variables.encoder import BinnedVariable
from core.settings.evaluation_config import AlertLimits
from core.settings.feature_snapshots import VariableSnapshot
from core.stats.metrics.stability import DistributionShift, PsiTest

LARGE_PSI = AlertLimits().psi.red  # The history keeps this limit, since its periods outlast the settings.
_ALPHA = 0.01  # Family-wise, over all variables and groups.


@dataclass(frozen=True)
class VariableDrift:
    """A variable's PSI in one group."""

    group: Group
    psi: float
    is_significant: bool
    red_limit: float

    @property
    def is_large(self) -> bool:
        return self.is_significant and self.psi > self.red_limit


@dataclass(frozen=True)
class VariableSummary:
    variable: BinnedVariable
    counts: BinCounts  # In the selected group.
    missing_rate: float  # Blank, unparsable or a special value.
    drifts: dict[Group, VariableDrift]
    worst_period: VariableDrift | None
    is_leak: bool

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def worst_drift(self) -> VariableDrift | None:
        return _find_worst_drift(list(self.drifts.values()))


def _find_worst_drift(drifts: list[VariableDrift]) -> VariableDrift | None:
    """Return the largest PSI, preferring significant ones, because a small period has a high PSI by chance."""
    return max(drifts, key=lambda drift: (drift.is_significant, drift.psi), default=None)


@cache_on_instance
def get_group_bin_counts(evaluator: Evaluator, group: Group) -> dict[str, BinCounts]:
    """Return every variable's bin counts in `group`, by name."""
    return get_bin_counts(group.subset, get_binned_variables(evaluator).variables)


def take_variable_snapshots(evaluator: Evaluator, group: Group) -> tuple[VariableSnapshot, ...]:
    """Return each variable's bins and weight sums in `group`, reading the variables unless they are cached."""
    counts, effective_size = get_group_bin_counts(evaluator, group), group.subset.effective_size
    return tuple(
        VariableSnapshot(variable.bins, tuple(counts[variable.name].total.tolist()), effective_size)
        for variable in get_binned_variables(evaluator).variables
    )


@cache_on_instance
def _get_live_reference_variables(evaluator: Evaluator, group: Group) -> dict[str, VariableSnapshot]:
    return {snapshot.bins.column: snapshot for snapshot in take_variable_snapshots(evaluator, group)}


def has_frozen_reference(evaluator: Evaluator) -> bool:
    return evaluator.get_reference().is_frozen


@cache_on_instance
def get_reference_variables(evaluator: Evaluator, group: Group) -> dict[str, VariableSnapshot]:
    """Return the variable snapshots that `group` is compared with, by column; empty if it has no reference."""
    if has_frozen_reference(evaluator):
        if evaluator.get_reference().is_like_for_like:
            return get_frozen_variables(evaluator, evaluator.model)
        return {}
    reference = get_input_reference(evaluator.grouping, evaluator.model, group)
    if reference and reference.subset.row_count:
        return _get_live_reference_variables(evaluator, reference)
    return {}


@cache_on_instance
def list_compared_groups(evaluator: Evaluator) -> list[Group]:
    """Return the samples, the periods and the selected group, keeping those that have a reference."""
    groups = dict.fromkeys([*stability.list_monitored_groups(evaluator), evaluator.selected_group])
    return [group for group in groups if evaluator.get_reference().applies_to(group)]


@cache_on_instance
def get_focus_group(evaluator: Evaluator) -> Group | None:
    """Return the group whose change is explained: the selected one if compared, else the last sample or period."""
    groups = list_compared_groups(evaluator)
    if evaluator.selected_group in groups:
        return evaluator.selected_group
    samples = [group for group in groups if group not in evaluator.grouping.periods]
    dated_periods = [group for group in groups if group in evaluator.grouping.dated_periods]
    return next(reversed(samples or dated_periods or groups), None)


def compute_drifts(evaluator: Evaluator, group: Group) -> dict[str, VariableDrift]:
    """Return each variable's PSI in `group` with its Bonferroni-corrected significance, by name."""
    alpha = _ALPHA / max(len(get_group_bin_counts(evaluator, group)) * len(list_compared_groups(evaluator)), 1)
    counts, drift_by_name = get_group_bin_counts(evaluator, group), {}
    for name, reference_variable in get_reference_variables(evaluator, group).items():
        if name in counts and reference_variable.cases:
            shift = DistributionShift(
                np.array(reference_variable.weight_sums), counts[name].total, evaluator.dataset.unit_case_weight
            )
            test = PsiTest(shift, reference_variable.cases, group.subset.effective_size)
            drift_by_name[name] = VariableDrift(
                group, test.shift.psi, bool(test.p < alpha), get_psi_limit(evaluator).red
            )
    return drift_by_name


@cache_on_instance
def summarize_variables(evaluator: Evaluator) -> list[VariableSummary]:
    """Return a summary of each variable, in file order."""
    variables, groups, periods = (
        get_binned_variables(evaluator).variables,
        list_compared_groups(evaluator),
        set(evaluator.grouping.periods),
    )
    group_drifts = [compute_drifts(evaluator, group) for group in groups]
    counts, leaked, summaries = (
        get_group_bin_counts(evaluator, evaluator.selected_group),
        detect_leaks(evaluator, evaluator.subset),
        [],
    )
    for variable in variables:
        name = variable.name
        drift_by_group = {
            drift_by_name[name].group: drift_by_name[name] for drift_by_name in group_drifts if name in drift_by_name
        }
        worst_period = _find_worst_drift([drift for group, drift in drift_by_group.items() if group in periods])
        missing_rate = variable.bins.compute_missing_rate(counts[name].total.tolist())
        summaries.append(
            VariableSummary(variable, counts[name], missing_rate, drift_by_group, worst_period, name in leaked)
        )
    return summaries


def rank_by_drift(evaluator: Evaluator) -> list[tuple[VariableSummary, VariableDrift]]:
    """Return the variables with a large drift, each with its worst drift, the largest PSI first."""
    drifted = [
        (summary, worst)
        for summary in summarize_variables(evaluator)
        if (worst := summary.worst_drift) and worst.is_large
    ]
    return sorted(drifted, key=lambda pair: -pair[1].psi)


def rank_by_information_value(evaluator: Evaluator) -> list[VariableSummary]:
    """Return the variables that have an IV and do not leak the outcome, the highest IV first."""
    candidates = (
        summary for summary in summarize_variables(evaluator) if summary.counts.iv is not None and not summary.is_leak
    )
    return sorted(candidates, key=lambda summary: -(summary.counts.iv or 0.0))


@cache_on_instance
def get_selected_variable(evaluator: Evaluator) -> VariableSummary:
    """Return the user's variable, else the one with the largest drift, else the highest IV, else the first."""
    requested = [summary for summary in summarize_variables(evaluator) if summary.name == evaluator.config.variable]
    drifted = [summary for summary, _drift in rank_by_drift(evaluator)]
    return (requested or drifted or rank_by_information_value(evaluator) or summarize_variables(evaluator))[0]
