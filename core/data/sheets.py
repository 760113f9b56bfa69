"""Choose a workbook's sheet by its best reading, where the headers alone led to no clear one."""

from dataclasses import replace

from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, SuggestedAction
from core.base.options import format_option
from core.data.columns.association import MIN_ROWS
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.infer import weights
from core.data.infer.dimensions import infer_dimensions
from core.data.infer.questions import select_reading
from core.data.reshape.counts import detect_class_counts
from core.data.reshape.matrix import find_matrix
from core.settings.roles import Roles

_MAX_COMPARED_SHEETS = 5


def _score_sheet(columns: ColumnStore, progress: Progress) -> float:
    """Return the score of the sheet's best reading, or 0 if it is in doubt or its model is not named as one."""
    profile = TableProfile(columns, progress)
    try:
        reading = select_reading(profile, infer_dimensions(profile, Roles()))
    except InputError:
        return 0
    is_clear = any(model.is_named for model in reading.selection.models) and weights.MISMATCHES.isdisjoint(reading.fit)
    return reading.score if is_clear else 0


def select_sheet(columns: ColumnStore, roles: Roles, progress: Progress) -> tuple[ColumnStore, Inference | None]:
    """Return `columns`, or those of another sheet if only that one has a clear reading, with the inference."""
    table, inputs = columns.table, columns.inputs
    if not table.other_data_sheets or len(inputs.sources) > 1 or roles.truth or roles.models:
        return columns, None
    if _score_sheet(columns, progress) or find_matrix(table) or detect_class_counts(TableProfile(columns)):
        return columns, None
    best_columns, best_score = columns, 0.0
    for name in table.other_data_sheets[:_MAX_COMPARED_SHEETS]:
        try:
            other_columns = ColumnStore(replace(inputs, main=replace(inputs.main, sheet=name)), progress)
        except InputError:
            continue
        # A short table of results, one row per model, can look like predictions.
        if len(other_columns.table.head.line_numbers) < MIN_ROWS / 2:
            continue
        score = _score_sheet(other_columns, progress)
        if score > best_score:
            best_columns, best_score = other_columns, score
    if best_columns is columns:
        return columns, None
    summary = LazyString("sheet “{name}” holds the predictions", name=best_columns.table.source.sheet)
    reason = LazyString("Sheet “{name}” has no clear truth and model.", name=table.source.sheet)
    option = format_option("--sheet", str(table.source.sheet))
    return best_columns, Inference(
        summary, reason, SuggestedAction(LazyString("Choose another…"), option, needs_user_input=True)
    )
