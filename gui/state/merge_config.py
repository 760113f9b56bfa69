"""Reconciliation of the user's config with a change of roles, and with edits made while it loads."""

from dataclasses import replace

from core.analysis.pipeline import Analysis
from core.settings.analysis_config import AnalysisConfig
from core.settings.evaluation_config import CutoffRule, EvaluationConfig
from core.settings.roles import Roles, ScoreScale
from gui.state.dataclass_updates import apply_field_changes


def _find_rescaled_columns(old_roles: Roles, new_roles: Roles) -> set[str]:
    """Those whose scores now run the other way, are divided by 100 or no longer, or rank their grades otherwise."""
    was_low, high = set(old_roles.low_is_positive), set(new_roles.high_is_positive)
    columns = (was_low & high) | (set(new_roles.low_is_positive) - high - was_low)
    for column, scale in new_roles.scales.items():
        if (scale is ScoreScale.PERCENT) != (old_roles.scales.get(column) is ScoreScale.PERCENT):
            columns.add(column)
    for column in old_roles.grade_ranks:
        if old_roles.grade_orders.get(column) != new_roles.grade_orders.get(column):
            columns.add(column)
    return columns


def drop_invalid_settings(config: EvaluationConfig, old_roles: Roles, new_roles: Roles) -> EvaluationConfig:
    """Return `config` without the thresholds and the matrices of rescaled models, and with resampling off.

    A threshold means something else on a rescaled score, and resampling runs only on request.
    """
    rescaled_columns = _find_rescaled_columns(old_roles, new_roles)
    for column, model_config in config.models.items():
        if matrix := model_config.matrix:
            is_removed = new_roles.scores and matrix.second_score not in new_roles.scores
            if is_removed or not rescaled_columns.isdisjoint((column, matrix.second_score)):
                config = config.with_columns([column], matrix=None)
    for column in rescaled_columns & config.models.keys():
        cutoff = config.models[column].cutoff
        if cutoff and cutoff.rule is CutoffRule.FIXED:
            cutoff = None
        config = config.with_columns([column], cutoff=cutoff, review_threshold=None, segment_cutoffs=())
    return replace(config, resamples=0)


def pin_segment_column_roles(analysis: Analysis) -> Analysis:
    """Make the inferred role of each segment column explicit, since inference skips segment columns."""
    roles, effective_roles = analysis.config.roles, analysis.load_result.roles
    for column in analysis.config.choices.slicing.segments:
        if role := effective_roles.get_role(column):
            roles = replace(roles, **{role.key: getattr(effective_roles, role.key)})
    return replace(analysis, config=replace(analysis.config, roles=roles))


def merge_concurrent_changes(
    revised: AnalysisConfig, previous_config: AnalysisConfig, current_analysis: Analysis
) -> AnalysisConfig:
    """Return `revised` with the changes that the user has made between `previous_config` and `current_analysis`."""
    current_config, old_roles, new_roles = current_analysis.config, current_analysis.load_result.roles, revised.roles

    def adapt_to_new_roles(config: EvaluationConfig) -> EvaluationConfig:
        columns = config.models | revised.choices.models
        names = {column: revised.choices.get_display_name(column) for column in columns}
        return drop_invalid_settings(config.with_display_names(names), old_roles, new_roles)

    return replace(
        revised,
        choices=apply_field_changes(
            revised.choices, adapt_to_new_roles(previous_config.choices), adapt_to_new_roles(current_config.choices)
        ),
        display=apply_field_changes(revised.display, previous_config.display, current_config.display),
        report=apply_field_changes(revised.report, previous_config.report, current_config.report),
    )
