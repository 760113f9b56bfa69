"""The slow computations behind the diagnostics, with progress. Later calls only read cached results."""

from dataclasses import replace

from core.analysis.diagnostics import data_quality, feature_summary, score_shift, segment_degradation
from core.analysis.diagnostics.feature_binning import get_binned_variables, has_variables, is_binning_cached
from core.analysis.diagnostics.weak_spots import find_weak_spots
from core.analysis.evaluator import Evaluator
from core.analysis.performance import risk_curves
from core.analysis.training_sample import get_group_to_freeze
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.settings.evaluation_config import Snapshot


def should_show_variables(evaluator: Evaluator) -> bool:
    return evaluator.enabled_analyses.variables and has_variables(evaluator)


def should_show_weak_spots(evaluator: Evaluator) -> bool:
    return evaluator.enabled_analyses.weak_spots and evaluator.has_outcomes and has_variables(evaluator)


def should_show_changes(evaluator: Evaluator) -> bool:
    return evaluator.enabled_analyses.variables and bool(feature_summary.list_compared_groups(evaluator))


def prepare_variables(evaluator: Evaluator, progress: Progress) -> None:
    """Bin the variables, count them in each compared group, and detect feed failures."""
    get_binned_variables(evaluator, progress)
    groups = feature_summary.list_compared_groups(evaluator)
    for index, group in enumerate(groups):
        progress.report(LazyString("Counting the variables"), index / len(groups))
        feature_summary.get_group_bin_counts(evaluator, group)
    data_quality.detect_feed_failures(evaluator, progress)


def prepare_weak_spots(evaluator: Evaluator, progress: Progress) -> None:
    if should_show_weak_spots(evaluator):
        find_weak_spots(evaluator, evaluator.model, evaluator.subset, progress)


def prepare_changes(evaluator: Evaluator, progress: Progress) -> None:
    """Precompute the score-shift fits and the segment searches for the active model."""
    if should_show_changes(evaluator) and has_variables(evaluator):
        prepare_variables(evaluator, progress)
        for group in feature_summary.list_compared_groups(evaluator):
            score_shift.get_reference_fit(evaluator, evaluator.model, group, progress)
        segment_degradation.precompute_searches(evaluator, evaluator.model, progress)


def prepare_alerts(evaluator: Evaluator, progress: Progress) -> None:
    """Precompute the feed failures and the active model's weak spots."""
    if should_show_variables(evaluator):
        prepare_variables(evaluator, progress)
    prepare_weak_spots(evaluator, progress)


def prepare_report(evaluator: Evaluator, progress: Progress) -> None:
    """Precompute all diagnostics for every model."""
    for model_evaluator in evaluator.per_model_evaluators:
        prepare_alerts(model_evaluator, progress)
        prepare_changes(model_evaluator, progress)


def add_diagnostics_to_snapshot(
    evaluator: Evaluator, model: str, snapshot: Snapshot, progress: Progress | None
) -> Snapshot:
    """Return `snapshot`, a reference that is being frozen, with its risk curve and its variables.

    Without `progress` the caller cannot wait, so the variables are included only if they have been read.
    """
    if evaluator.get_reference(model).is_frozen:
        return snapshot
    group = get_group_to_freeze(evaluator.grouping, model)
    snapshot = replace(
        snapshot, curve=risk_curves.get_risk_curve(group.subset, model) if evaluator.has_scores else None
    )
    if not has_variables(evaluator) or not group.subset.row_count or not (progress or is_binning_cached(evaluator)):
        return snapshot
    get_binned_variables(evaluator, progress)
    fit, counts = (
        score_shift.get_score_fit(evaluator, model, group.subset, progress),
        feature_summary.get_group_bin_counts(evaluator, group),
    )
    channel_shares, variable_snapshots = data_quality.get_channel_shares(evaluator, group.subset), []
    for variable in feature_summary.take_variable_snapshots(evaluator, group):
        name = variable.bins.column
        rates = counts[name].event_rates if evaluator.dataset.positive is not None else ()
        effects = fit.effects.get(name, ()) if fit else ()
        variable_snapshots.append(
            replace(variable, event_rates=rates, effects=effects, usual_shares=channel_shares.get(name, ()))
        )
    return replace(snapshot, variables=tuple(variable_snapshots), score_moments=(fit.mean, fit.sd) if fit else None)
