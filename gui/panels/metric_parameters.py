"""Inputs for the parameters of some summary metrics: an assumed prevalence and the class order."""

from PySide6.QtWidgets import QWidget

from core.analysis.evaluator import Evaluator
from core.analysis.tasks.labels import validate_class_order
from core.base.i18n import LazyString, _
from core.base.options import parse_name_list
from gui.state.session import Session
from gui.widgets.basic import make_row
from gui.widgets.fields import LabeledField, SettingField, parse_number


class MetricParameters(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.prevalence = SettingField("", self._on_prevalence_entered)
        self.prevalence.setPlaceholderText(_("such as 5%"))
        self.order = SettingField(_("Class order"), self._on_order_entered)
        self._labeled_prevalence, self._labeled_order = LabeledField(self.prevalence), LabeledField(self.order)
        self.setLayout(make_row(self._labeled_prevalence, self._labeled_order, margins=(4, 2, 0, 2)))
        self.hide()

    def _on_prevalence_entered(self, text: str) -> None:
        value = parse_number(text)
        if text and not (value and 0 < value < 1):
            self._session.error_occurred.emit(LazyString("A prevalence lies between 0 and 100%."))
            return
        self._session.error_occurred.emit(None)
        self._session.update_config(prevalence=value)

    def _on_order_entered(self, text: str) -> None:
        order = parse_name_list(text)
        validation_error = validate_class_order(self._session.evaluator.dataset.classes, order) if order else None
        self._session.error_occurred.emit(validation_error)
        if not validation_error:
            self._session.update_config(class_order=order)

    def update_inputs(self, evaluator: Evaluator) -> None:
        dataset, config = evaluator.dataset, evaluator.config
        self._labeled_prevalence.set_label(_("Predictive values at a prevalence of"))
        self._labeled_prevalence.setVisible(dataset.positive is not None)
        self.prevalence.show_text(f"{100 * config.prevalence:.10g}%" if config.prevalence else "")
        self._labeled_order.setVisible(dataset.positive is None)
        self.order.show_text(", ".join(config.class_order))
        self.order.setPlaceholderText(", ".join(dataset.classes[:6]))
