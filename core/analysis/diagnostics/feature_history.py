"""The variables' bin counts and PSI in the history of a saved analysis."""

from collections.abc import Sequence

from core.analysis.diagnostics import feature_summary
from core.analysis.diagnostics.feature_binning import (
    get_binned_variables,
    get_frozen_variables,
    has_variables,
    is_binning_cached,
)
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.base.concurrency import Progress
from core.settings.evaluation_config import MonitoringSeries, Snapshot
from core.settings.feature_snapshots import VariablePeriod


def can_read_variables(evaluator: Evaluator) -> bool:
    return has_variables(evaluator) and (
        is_binning_cached(evaluator) or evaluator.grouping.column_index.columns.provenance.is_current
    )


def preload_variables(evaluator: Evaluator, progress: Progress) -> None:
    """Read the variables that the history records, so that this slow step runs before the file is locked."""
    if any(frozen.variables for frozen in evaluator.config.frozen.values()) and can_read_variables(evaluator):
        get_binned_variables(evaluator, progress)


def summarize_period_variables(evaluator: Evaluator, group: Group) -> dict[str, VariablePeriod]:
    """Return each variable's counts in `group`, and its PSI against the active model's frozen reference.

    The result is empty if no variable is frozen or the data file can no longer be read.
    """
    if not get_frozen_variables(evaluator, evaluator.model) or not can_read_variables(evaluator):
        return {}
    return count_variables(evaluator, group)


def count_variables(evaluator: Evaluator, group: Group) -> dict[str, VariablePeriod]:
    """Return the counts in `group` and the PSI of each variable that its reference has."""
    counts = feature_summary.get_group_bin_counts(evaluator, group)
    return {
        name: VariablePeriod(
            tuple(counts[name].total.tolist()),
            drift.psi,
            drift.is_significant and drift.psi > feature_summary.LARGE_PSI,
        )
        for name, drift in feature_summary.compute_drifts(evaluator, group).items()
    }


def get_variable_bin_keys(reference: Snapshot) -> list[object]:
    """Return a value that is equal for two references if their variables' bin counts are comparable."""
    return [
        (variable.bins.column, variable.bins.edges, variable.bins.special, variable.bins.categories)
        for variable in reference.variables
    ]


def get_variable_history(evaluator: Evaluator, name: str) -> dict[str, VariablePeriod]:
    """Return the variable `name` in each period recorded against the current reference, by period name."""
    frozen_variable = get_frozen_variables(evaluator, evaluator.model).get(name)
    history = (series for series in evaluator.config.history if series.model == evaluator.model)
    periods = (
        period for series in history if frozen_variable in series.reference.variables for period in series.periods
    )
    return {period.name: period.variable_counts[name] for period in periods if name in period.variable_counts}


def rank_history_variables(history: Sequence[MonitoringSeries]) -> list[str]:
    """Return the names of all variables in `history`, sorted by their worst period's drift, largest first."""
    entries = (pair for series in history for period in series.periods for pair in period.variable_counts.items())
    ranked = sorted(entries, key=lambda pair: (pair[1].is_large, pair[1].psi), reverse=True)
    return list(dict.fromkeys(name for name, _period in ranked))
