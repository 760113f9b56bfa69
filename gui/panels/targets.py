"""The sidebar's list of targets, which selects, adds and removes one."""

from PySide6.QtWidgets import QWidget

from core.analysis.target_selection import remove_active_target
from core.base.i18n import _
from core.data.columns.outcome_rules import NumericCondition
from gui.dialogs.targets import AddTargetDialog
from gui.state.session import Session
from gui.widgets.fields import ValueComboBox

_ADD, _REMOVE = "add", "remove"


class TargetComboBox(ValueComboBox):
    def __init__(self, session: Session, dialog_parent: QWidget) -> None:
        super().__init__(_("Target"), self._on_entry_selected)
        self._session, self._dialog_parent = session, dialog_parent

    @property
    def can_add_target(self) -> bool:
        """Whether the table has an unassigned column, or a truth whose values allow another definition."""
        load_result = self._session.analysis.load_result
        roles = load_result.roles
        has_free_column = not all(map(roles.get_role, load_result.columns.table.names))
        has_other_definition = bool(roles.leave_out or NumericCondition.parse(roles.positive))
        return not roles.is_label_set and (has_free_column or has_other_definition)

    def open_add_dialog(self) -> None:
        AddTargetDialog(self._dialog_parent, self._session).open()

    def _on_entry_selected(self, entry: int | str) -> None:
        if isinstance(entry, int):
            self._session.loader.select_target(entry)
        elif entry == _REMOVE:
            self._session.loader.revise_config(remove_active_target(self._session.analysis))
        else:
            self.update_options()
            self.open_add_dialog()

    def update_options(self) -> None:
        targets = self._session.evaluator.dataset.targets
        if targets is None:
            return
        options: list[tuple[int | str, str]] = list(enumerate(targets.names))
        if not self._session.analysis.load_result.roles.is_label_set:
            options += [(_ADD, _("Add a target…")), (_REMOVE, _("Remove this target"))]
        self.set_options(options, targets.active_index)
