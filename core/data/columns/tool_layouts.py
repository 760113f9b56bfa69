"""Recognize the output of known tools from the `layouts` of resources/column_keywords.toml."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from core.base.column_keywords import KEYWORD_FILE
from core.settings.roles import TaskKind


@dataclass(frozen=True)
class ToolLayout:
    """Regular expressions that must match a whole column name. `ignored` takes precedence over `predictions`."""

    name: str = ""
    required: Sequence[str] = ()
    truth: str = ""
    predictions: str = ""
    ignored: str = ""
    task: TaskKind | None = None

    def is_truth(self, column_name: str) -> bool:
        return bool(re.fullmatch(self.truth, column_name))

    def is_ignored(self, column_name: str) -> bool:
        return bool(re.fullmatch(self.ignored, column_name))

    def is_prediction(self, column_name: str) -> bool:
        is_other = self.is_truth(column_name) or self.is_ignored(column_name)
        return not is_other and bool(re.fullmatch(self.predictions, column_name))


def detect_layout(column_names: Sequence[str]) -> ToolLayout:
    """Return the first layout whose `required` patterns all match a column, or else an empty layout."""
    for entry in KEYWORD_FILE["layouts"]:
        if all(any(map(re.compile(pattern).fullmatch, column_names)) for pattern in entry["required"]):
            return ToolLayout(**entry | {"task": entry.get("task") and TaskKind(entry["task"])})
    return ToolLayout()
