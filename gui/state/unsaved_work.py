"""Detects work that would be lost by leaving an analysis that was never saved."""

from dataclasses import dataclass
from operator import attrgetter

from core.analysis.pipeline import Analysis
from core.settings.analysis_config import ReportOptions
from core.settings.demos import DEMOS
from core.settings.roles import Roles

_get_typed_texts = attrgetter(
    "title", "notes", "opinion", "model_name", "model_version", "outcome_definition", "author", "reviewer", "approver"
)
# The roles of a smaller table are chosen again with one click.
_MIN_COLUMN_COUNT = 3


@dataclass(frozen=True)
class OpenedState:
    """The settings that opening the file again would restore without any input from the user."""

    report: ReportOptions
    requested_roles: Roles
    effective_roles: Roles | None  # None if the file opened only after the user had assigned roles.

    @classmethod
    def from_study(cls, analysis: Analysis) -> OpenedState:
        roles = analysis.config.roles
        is_demo = any(demo.analysis_config.inputs == analysis.config.inputs for demo in DEMOS)
        if roles.settled or roles == Roles() or is_demo:
            return cls(analysis.config.report, roles, analysis.load_result.roles)
        return cls(analysis.config.report, Roles(), None)


def has_unsaved_work(analysis: Analysis, opened: OpenedState) -> bool:
    """Return True if the user has typed report text or assigned column roles since `opened`."""
    if _get_typed_texts(analysis.config.report) != _get_typed_texts(opened.report):
        return True
    is_pasted = analysis.config.inputs.main.pasted is not None
    if is_pasted or len(analysis.load_result.columns.table.names) < _MIN_COLUMN_COUNT:
        return False
    return analysis.config.roles != opened.requested_roles and analysis.load_result.roles != opened.effective_roles
