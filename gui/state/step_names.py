"""The name of an undo step, derived from the settings that it changes."""

from core.base.i18n import LazyString
from core.settings.analysis_config import AnalysisConfig
from core.settings.evaluation_config import ModelConfig
from core.settings.roles import Roles

# Keyed by field name, in order of precedence: a change of roles also resets cutoffs, and is named after the roles.
_STEP_NAMES = (
    ({"main", "appended", "truth_file", "model_files", "id", "by_row_order"}, LazyString("Change the data source")),
    ({"segments", "binned", "unbinned"}, LazyString("Change the segments")),
    ({"other_targets", "target_index"}, LazyString("Change the target")),
    ({"truth"}, LazyString("Change the truth column")),
    ({"task"}, LazyString("Change the task")),
    ({"positive", "also_positive", "leave_out"}, LazyString("Change the classes")),
    ({"scores", "predicted"}, LazyString("Change the models")),
    ({"low_is_positive", "high_is_positive"}, LazyString("Reverse a model")),
    ({"display_name"}, LazyString("Rename a model")),
    ({"roles"}, LazyString("Change the column roles")),
    ({"where"}, LazyString("Change the filter")),
    ({"headline"}, LazyString("Change the sample")),
    ({"baseline", "is_frozen"}, LazyString("Change the reference")),
    ({"period", "migration"}, LazyString("Change the period")),
    ({"terms", "reject_rules", "segment_cutoffs", "matrix"}, LazyString("Change the strategy")),
    ({"cutoff", "review_threshold"}, LazyString("Change the threshold")),
    ({"tolerance"}, LazyString("Change the tolerance")),
    ({"approvals"}, LazyString("Change the strategy")),
    ({"psi_edges", "table_edges", "banding", "variable_edges"}, LazyString("Change the bins")),
    ({"cost_fp", "cost_fn", "beta"}, LazyString("Change β or the costs")),
    ({"model", "comparison_model"}, LazyString("Select a model")),
    ({"variable"}, LazyString("Select a variable")),
    ({"rank_by", "trend", "segment_metrics"}, LazyString("Select a metric")),
    ({"limits"}, LazyString("Change the alert limits")),
    ({"vocabulary"}, LazyString("Change the field")),
    ({"decimals"}, LazyString("Change the decimal places")),
    ({"report"}, LazyString("Edit the report")),
)


def _find_changed_fields(before: object, after: object) -> set[str]:
    return {name for name, value in vars(after).items() if value != getattr(before, name)}


def get_step_name(before: AnalysisConfig, after: AnalysisConfig, old_roles: Roles, new_roles: Roles) -> LazyString:
    """Return the name of the most significant difference between `before` and `after`.

    `old_roles` and `new_roles` are the effective roles, since a change also makes inferred roles explicit.
    """
    pairs: list[tuple[object, object]] = [
        (before, after),
        (before.inputs, after.inputs),
        (old_roles, new_roles),
        (before.choices, after.choices),
        (before.choices.slicing, after.choices.slicing),
    ]
    old_models, new_models = before.choices.models, after.choices.models
    for column in old_models | new_models:
        pairs.append((old_models.get(column, ModelConfig()), new_models.get(column, ModelConfig())))
    changed_fields = {name for pair in pairs for name in _find_changed_fields(*pair)}
    return next((name for fields, name in _STEP_NAMES if fields & changed_fields), LazyString("Change a setting"))
