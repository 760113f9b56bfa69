"""The session, the GUI's only mutable state. User actions call its methods, and views observe its signals."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from core.analysis.performance.row_listing import ListingFilter
from core.base.messages import SuggestedAction
from core.views.table import ClassLink, GroupLink, ModelLink, TargetLink, ThresholdLink, VariableLink
from gui.state.cutoff import ThresholdController
from gui.state.loader import AnalysisLoader
from gui.state.recovery import RecoveryStore
from gui.state.session_state import SessionState
from gui.state.undo import UndoHistory

if TYPE_CHECKING:  # The welcome page must not import the pages.
    from core.views.conclusions import Conclusion


class Session(SessionState):
    """The state together with its controllers, which load files and move the threshold."""

    evidence_requested = Signal()  # `evidence_keys` was set.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.loader = AnalysisLoader(self)
        self.threshold_controller = ThresholdController(self)
        self.undo_history = UndoHistory(self, self.loader)
        self.recovery = RecoveryStore(self)
        self.evidence_keys: tuple[str, ...] = ()  # Of the charts and tables, one of which the tab is yet to scroll to.

    def open_last_analysis(self) -> None:
        self.loader.open_recovery_copy(self.recovery.previous_path)

    def apply_suggested_action(self, action: SuggestedAction) -> None:
        if action.page:
            self.update_display(page=action.page)
        else:
            self.loader.assign_roles(**action.roles)

    def open_evidence(self, conclusion: Conclusion) -> None:
        """Activate the model of `conclusion`, open its tab, and scroll to the chart or table that shows it."""
        if conclusion.model and conclusion.model != self.evaluator.model:
            self.update_config(model=conclusion.model)
        self.update_display(page=conclusion.page_key or self.analysis.config.display.page)
        self.evidence_keys = conclusion.evidence_keys
        self.evidence_requested.emit()

    def _select_group(self, link: GroupLink) -> None:
        """Select the link's sample, and turn its other levels into filter conditions."""
        levels, grouping_config = dict(link.levels), self.grouping_config
        sample = levels.pop(str(self.evaluator.grouping.roles.sample), None)
        other_conditions = [condition for condition in grouping_config.where if condition.column not in levels]
        new_conditions = sorted(condition for level in levels.values() for condition in level.row_filter)
        self.update_grouping(
            where=(*other_conditions, *new_conditions), headline=sample.name if sample else grouping_config.headline
        )

    def follow_link(self, link: object) -> None:
        """Act on a clicked table link: list its rows, or select its group, variable, model, threshold or class."""
        if isinstance(link, ListingFilter):
            self.row_filter = link
            self.update_display(page="rows")
        elif isinstance(link, GroupLink):
            self._select_group(link)
        elif isinstance(link, VariableLink):
            self.update_config(variable=link.name)
            self.update_display(page="variables")
        elif isinstance(link, ModelLink):
            self.update_config(model=link.name)
        elif isinstance(link, TargetLink):
            self.loader.select_target(link.index)
        elif isinstance(link, ThresholdLink):
            self.threshold_controller.set_value(link.value)
        elif isinstance(link, ClassLink):
            self.loader.assign_roles(positive=link.name)
