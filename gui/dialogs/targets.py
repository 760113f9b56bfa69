"""The dialog that adds a target: another outcome column, or another condition on the same one."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from core.analysis.target_selection import add_target
from core.base.i18n import _
from core.settings.roles import Roles, Target
from gui.dialogs.outcomes import OutcomeTable
from gui.state.session import Session
from gui.widgets.basic import Dialog, make_button, make_column, make_frame, make_label, make_row
from gui.widgets.fields import ValueComboBox, to_options


class AddTargetDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, _("Add a target"))
        self._session, self._load_result = session, session.analysis.load_result
        session.dataset_closing.connect(self.reject)
        roles = self._load_result.roles
        self.table, self.truth = OutcomeTable(session), ValueComboBox(_("Truth"), self._show_truth)
        names = [name for name in self._load_result.columns.table.names if name not in roles.models]
        self.truth.set_options(to_options(names), roles.truth)
        add_button = make_button(_("Add"), self._add_target, "primary")
        add_button.setDefault(True)
        self.setLayout(
            make_column(
                make_row(make_label(_("Truth"), "muted"), (self.truth, 1)),
                (make_frame("card", make_column(self.table, margins=(12, 10, 12, 10))), 1),
                make_row(None, make_button(_("Cancel"), self.reject), add_button),
                spacing=10,
                margins=(14, 14, 14, 14),
            )
        )
        self.resize(440, 300)
        self._show_truth(str(roles.truth))

    def _show_truth(self, truth: str) -> None:
        """Show the values of `truth`, starting from the active target's classes if it is the same column."""
        active_target = self._load_result.roles.active_target
        self._target = Target(truth)
        if truth == active_target.truth:
            self._target = replace(active_target, scores=(), predicted=(), decisions=None)
        self.table.show_truth(self._load_result.columns, Roles().with_targets([self._target]))

    def _add_target(self) -> None:
        target = replace(self._target, **self.table.changes)
        if target.outcome_id not in (other.outcome_id for other in self._load_result.roles.targets):
            self._session.loader.revise_config(add_target(self._session.analysis, target))
        self.accept()
