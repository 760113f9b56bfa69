"""The dialog that sets the scaling of a column of points."""

from dataclasses import astuple

from PySide6.QtWidgets import QDialogButtonBox, QFormLayout, QWidget

from core.base.formatting import format_exact
from core.base.i18n import _
from core.settings.roles import Scaling
from gui.state.session import Session
from gui.widgets.basic import Dialog, make_column, make_label
from gui.widgets.fields import make_text_field, parse_number

Button = QDialogButtonBox.StandardButton


class ScalingDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, column: str) -> None:
        super().__init__(parent, _("Scale of {model}", model=column))
        self._session, self._column = session, column
        session.dataset_closing.connect(self.reject)
        labels = _("Base score"), _("Good-to-bad odds at the base score"), _("Points to double the odds (PDO)")
        self.fields = [make_text_field(label) for label in labels]
        form = QFormLayout()
        for label, field, example in zip(labels, self.fields, ("600", "50", "20"), strict=True):
            field.setPlaceholderText(example)
            form.addRow(make_label(label), field)
        if scaling := session.loader.requested_config.roles.scalings.get(column):
            for field, value in zip(self.fields, astuple(scaling), strict=True):
                field.setText(format_exact(value))
        self.error_label = make_label(wrap=True)
        buttons = QDialogButtonBox(Button.Ok | Button.Cancel)
        buttons.accepted.connect(self._apply_scaling)
        buttons.rejected.connect(self.reject)
        self.setLayout(make_column(form, self.error_label, buttons, margins=(16, 12, 16, 12)))

    def _apply_scaling(self) -> None:
        numbers = (parse_number(field.text()) for field in self.fields)
        try:
            base, odds, pdo = (number for number in numbers if number is not None)
            scaling = Scaling(base, odds, pdo)
        except ValueError:
            self.error_label.setText(_("Enter three numbers. The odds and the PDO must be above 0."))
            return
        loader = self._session.loader
        loader.assign_roles(scalings=loader.requested_config.roles.scalings | {self._column: scaling})
        self.accept()
