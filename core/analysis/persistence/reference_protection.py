"""Prevents a save from discarding a frozen reference that the user did not ask to replace."""

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.settings.evaluation_config import Snapshot
from core.settings.saved_analysis import SavedAnalysis

# The `InputError.setting` of a refused save.
REPLACE_REFERENCE = "replace_reference"


def is_same_distribution(snapshot: Snapshot | None, other: Snapshot) -> bool:
    """Return True if both snapshots have the same filter, bands and band weights."""
    keys = ("where", "low_is_positive", "edges", "classes", "weight_sums")
    return snapshot is not None and all(getattr(snapshot, key) == getattr(other, key) for key in keys)


def _get_definition(saved: SavedAnalysis, column: str) -> object:
    """Return the settings that determine the reference of `column` on given data, or None if it has no reference.

    Default bin edges are excluded: a later release may compute them differently, which must not split a history.
    """
    roles, choices = saved.analysis.roles, saved.analysis.choices
    config = choices.models.get(column)
    if config is None or config.reference is None:
        return None
    keys = ("name", "where", "low_is_positive", "threshold", "review_threshold", "strategy", "rows", "cases")
    return (
        [getattr(config.reference, key) for key in keys],
        (roles.truth, roles.positive, roles.also_positive, roles.weight),
        (config.psi_edges, choices.variable_edges),
    )


def preserve_references(saved: SavedAnalysis, existing: SavedAnalysis, file_name: str) -> SavedAnalysis:
    """Return `saved`, ready to overwrite `existing`. Raise InputError if a reference of `existing` would be lost.

    A reference may be frozen again from the same data until a history depends on it, as it is during development.
    """
    choices, existing_choices = saved.analysis.choices, existing.analysis.choices
    has_same_inputs = bool(saved.sha256) and saved.sha256 == existing.sha256 and not existing_choices.is_frozen
    for column, config in existing_choices.models.items():
        if config.reference is None:
            continue
        new_reference = choices.models[column].reference if column in choices.models else None
        has_same_scores = is_same_distribution(new_reference, config.reference)
        if choices.is_frozen and has_same_scores:
            continue
        is_same_data = has_same_inputs or has_same_scores
        if is_same_data and not existing_choices.history:
            continue
        if not is_same_data or _get_definition(saved, column) != _get_definition(existing, column):
            text = LazyString(
                "“{file}” holds the frozen reference “{reference}”, which this save would replace. "
                "Save under another name, or ask to replace it.",
                file=file_name,
                reference=config.reference.name,
            )
            raise InputError(text, REPLACE_REFERENCE)
        keys = ("reference", "opening_series", "other_references", "other_opening_series")
        choices = choices.with_columns([column], **{key: getattr(config, key) for key in keys})
    return saved.with_choices(choices)
