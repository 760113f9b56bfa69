"""Freeze a reference for each target, since a model's metrics differ by outcome."""

from dataclasses import replace

from core.analysis.diagnostics.precompute import add_diagnostics_to_snapshot
from core.analysis.persistence.history import compute_opening_periods
from core.analysis.pipeline import Analysis
from core.analysis.target_selection import iter_other_targets
from core.base.concurrency import Progress
from core.settings.evaluation_config import EvaluationConfig, Snapshot


def freeze_references(analysis: Analysis, progress: Progress | None) -> dict[str, Snapshot]:
    """Return the reference of each model for the active target. Unread variables are read only with `progress`."""
    evaluator, references = analysis.evaluator, {}
    for model in evaluator.models:
        reference = evaluator.get_reference(model)
        snapshot = add_diagnostics_to_snapshot(evaluator, model, reference.freeze(analysis.file_name), progress)
        if evaluator.dataset.targets or not reference.is_frozen:
            snapshot = replace(snapshot, outcome=analysis.load_result.roles.active_target.outcome_id)
        references[model] = snapshot
    return references


def with_other_references(analysis: Analysis, config: EvaluationConfig, progress: Progress | None) -> EvaluationConfig:
    """Return `config`, which has the active target's references, with those of the other targets."""
    for target_analysis in iter_other_targets(analysis):
        references = freeze_references(target_analysis, progress)
        for model, snapshot in references.items():
            model_config = config.get_model_config(model)
            if model_config.reference is None:
                config = config.with_model(model, reference=snapshot)
            else:
                config = config.with_model(model, other_references=(*model_config.other_references, snapshot))
        if progress and not config.is_frozen:
            for series in compute_opening_periods(target_analysis, references):
                earlier_series = config.models[series.column].other_opening_series
                config = config.with_columns([series.column], other_opening_series=(*earlier_series, series))
    return config
