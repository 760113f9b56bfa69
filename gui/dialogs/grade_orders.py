"""Inputs for a user-defined order of each grade column."""

from PySide6.QtWidgets import QLineEdit, QWidget

from core.base.i18n import _
from core.base.options import parse_name_list
from core.settings.roles import Roles
from gui.widgets.basic import clear_layout, make_column
from gui.widgets.fields import LabeledField, make_text_field


class GradeOrderEditor(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, QLineEdit] = {}
        self._layout = make_column()
        self.setLayout(self._layout)
        self.hide()

    def show_orders(self, roles: Roles, extra_columns: tuple[str, ...]) -> None:
        """Show an input for each grade column of `roles` and of `extra_columns`, keeping text already entered."""
        entered_texts = {name: field.text() for name, field in self.fields.items()}
        clear_layout(self._layout)
        self.fields = {}
        for name in dict.fromkeys(filter(None, (*extra_columns, *roles.grade_ranks, roles.grade))):
            caption, ranks = _("Grades of “{column}”, from the best", column=name), roles.grade_ranks.get(name, {})
            current_order = ", ".join(sorted(ranks, key=ranks.__getitem__)) or _("Automatic")
            custom_order = ", ".join(roles.grade_orders.get(name, ()))
            self.fields[name] = make_text_field(caption, current_order, entered_texts.get(name, custom_order))
            self._layout.addWidget(LabeledField(self.fields[name]))
        self.setVisible(bool(self.fields))

    @property
    def orders(self) -> dict[str, tuple[str, ...]]:
        entered_orders = {name: parse_name_list(field.text()) for name, field in self.fields.items()}
        return {name: order for name, order in entered_orders.items() if order}
