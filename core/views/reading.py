"""How the file was read, as the short lines of the left panel."""

from dataclasses import dataclass

from core.analysis.pipeline import Analysis
from core.base.formatting import format_exact
from core.base.i18n import _
from core.base.messages import Inference
from core.data.variables.selection import detect_variable_types
from core.settings.roles import ROLES

# The left panel has a control for each of these.
_ROLES_WITH_CONTROLS = ("truth", "scores", "predicted", "weight", "count")


@dataclass(frozen=True)
class ReadingLine:
    label: str  # Empty for a decision that is not about a role, whose `text` is a sentence.
    text: str
    details: str  # For a tooltip.
    inferences: tuple[Inference, ...] = ()  # The decisions behind the line, each with its reason and undo action.


def _format_columns(columns: tuple[str, ...]) -> str:
    return columns[0] if len(columns) == 1 else _("{n} columns", n=len(columns))


def list_reading_lines(analysis: Analysis) -> list[ReadingLine]:
    """Return a line for each role in use, for the inputs, for the ignored columns, and for each other decision."""
    roles, evaluator = analysis.load_result.roles, analysis.evaluator
    exclusions = tuple(inference for inference in analysis.load_result.inferences if inference.ignored_columns)
    remaining = [inference for inference in analysis.load_result.inferences if not inference.ignored_columns]
    lines = []
    for role in ROLES:
        columns = roles.get_columns(role)
        if columns and role.key not in _ROLES_WITH_CONTROLS:
            inferences = tuple(item for item in remaining if item.undo_action.roles.keys() == {role.key})
            remaining = [item for item in remaining if item not in inferences]
            lines.append(ReadingLine(str(role.name), _format_columns(columns), _(", ").join(columns), inferences))
        if role.key == "duration" and (follow_up := evaluator.dataset.follow_up):
            lines.append(ReadingLine(_("Horizon"), format_exact(follow_up.horizon), _("In the duration's unit")))
    column_index = evaluator.dataset.column_index
    inputs = roles.features or tuple(detect_variable_types(column_index) if column_index else ())
    # A column that was rejected as a model may still be used as an input.
    input_exclusions = tuple(item for item in exclusions if set(item.ignored_columns) <= set(inputs))
    exclusions = tuple(item for item in exclusions if item not in input_exclusions)
    if inputs and not roles.features:
        lines.append(ReadingLine(_("Inputs"), _format_columns(inputs), _(", ").join(inputs), input_exclusions))
    if ignored := tuple(column for item in exclusions for column in item.ignored_columns if column not in inputs):
        lines.append(ReadingLine(_("Ignored"), _format_columns(ignored), _(", ").join(ignored), exclusions))
    return [*lines, *(ReadingLine("", item.heading, str(item.reason), (item,)) for item in remaining)]
