"""The mutable state of one load: excluded rows, inferences, notices and the resolved roles."""

from dataclasses import dataclass, field, replace
from typing import Any

from core.base.i18n import LazyString
from core.base.messages import Inference, Notice, SuggestedAction
from core.data.build.exclusion_log import ExclusionLog
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.settings.roles import Roles


@dataclass
class LoadContext:
    """The state shared by the steps that build a dataset.

    Undo actions are derived from `requested_roles`, so that applying one infers everything else again.
    """

    profile: TableProfile
    columns: ColumnStore
    requested_roles: Roles
    roles: Roles
    exclusion_log: ExclusionLog
    notices: list[Notice] = field(default_factory=list)
    inferences: list[Inference] = field(default_factory=list)

    def update_roles(self, **changes: Any) -> None:
        self.roles = replace(self.roles, **changes)

    def add_inference(self, summary: LazyString, reason: LazyString, undo: SuggestedAction) -> None:
        self.inferences.append(Inference(summary, reason, undo))
