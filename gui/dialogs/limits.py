"""The dialog that edits the amber and red limits of each alert rule."""

from PySide6.QtWidgets import QDialogButtonBox, QGridLayout, QWidget

from core.analysis.monitoring.alerts import ALERT_RULES
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.settings.evaluation_config import AlertLimit, AlertLimits
from gui.state.session import Session
from gui.widgets.basic import Dialog, make_column, make_label
from gui.widgets.fields import make_text_field, parse_number

Button = QDialogButtonBox.StandardButton
_HINTS = {
    "psi": LazyString("above"),
    "ks": LazyString("below"),
    "auc_fall": LazyString("above"),
    "observed_expected": LazyString("off by this factor, either way"),
    "approval_change": LazyString("either way; 0.05 is five points"),
}


class LimitsDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, _("Limits"))
        self._session = session
        session.dataset_closing.connect(self.reject)
        grid, level_names = QGridLayout(), (_("Amber"), _("Red"))
        self.fields = {
            rule.key: [make_text_field(f"{rule.name}: {level_name}") for level_name in level_names]
            for rule in ALERT_RULES
        }
        for column_index, level_name in enumerate(level_names, 1):
            grid.addWidget(make_label(level_name, "title"), 0, column_index)
        for row_index, rule in enumerate(ALERT_RULES, 1):
            grid.addWidget(make_label(str(rule.name)), row_index, 0)
            for column_index, field in enumerate(self.fields[rule.key], 1):
                field.setFixedWidth(72)
                grid.addWidget(field, row_index, column_index)
            grid.addWidget(make_label(str(_HINTS[rule.key]), "muted"), row_index, 3)
        self.error_label = make_label(wrap=True)
        buttons = QDialogButtonBox(Button.Ok | Button.Cancel | Button.RestoreDefaults)
        buttons.accepted.connect(self._apply)
        buttons.rejected.connect(self.reject)
        buttons.button(Button.RestoreDefaults).clicked.connect(lambda: self._show_limits(AlertLimits()))
        self.setLayout(make_column(grid, self.error_label, buttons, margins=(16, 12, 16, 12)))
        self._show_limits(session.evaluator.config.limits or AlertLimits())

    def _show_limits(self, limits: AlertLimits) -> None:
        for key, (amber, red) in self.fields.items():
            amber.setText(format_number(getattr(limits, key).amber, NumberFormat.EXACT))
            red.setText(format_number(getattr(limits, key).red, NumberFormat.EXACT))

    def _apply(self) -> None:
        limits = {}
        for rule in ALERT_RULES:
            amber, red = (parse_number(field.text()) for field in self.fields[rule.key])
            if amber is None or red is None:
                self.error_label.setText(_("The levels of “{check}” must be numbers.", check=rule.name))
                return
            limits[rule.key] = AlertLimit(amber, red)
            if validation_error := rule.validate_limit(limits[rule.key]):
                self.error_label.setText(str(validation_error))
                return
        self._session.update_config(limits=AlertLimits(**limits))
        self.accept()
