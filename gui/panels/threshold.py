"""The slider bar, which sets the threshold for scores or the tolerance for regression."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QInputDialog, QMenu, QSlider, QStyle

from core.analysis.thresholds.cutoff_rules import RULES
from core.analysis.thresholds.slider import MAX_POSITION, Slider
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.views.phrases import format_cutoff_effect, format_decision_rule, format_zone_shares
from gui.panels.segment_cutoffs import FilterCutoffRow
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import ElidedLabel, format_tooltip, make_button, make_column, make_label
from gui.widgets.fields import NumberField

_STEPS_BY_KEY = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Down: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: 1,
    Qt.Key.Key_PageDown: -50,
    Qt.Key.Key_PageUp: 50,
}


class _RuleLabel(ElidedLabel):
    """A label with the decision rule, followed in small type by how its threshold was set."""

    basis = ""

    def show_rule(self, rule: str, basis: str = "") -> None:
        self.basis = basis
        self.setText(rule)
        self.setToolTip(format_tooltip(f"{rule}  {basis}"))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        basis_rect = self.rect().adjusted(self.fontMetrics().horizontalAdvance(self.text()) + 12, 0, 0, 0)
        with QPainter(self) as painter:
            font = theme.create_font(12)
            font.setBold(False)
            painter.setFont(font)
            painter.setPen(QColor(theme.get_current().muted))
            basis = painter.fontMetrics().elidedText(self.basis, Qt.TextElideMode.ElideRight, basis_rect.width())
            painter.drawText(basis_rect, self.alignment(), basis)


class _ThresholdSlider(QSlider):
    """A slider for one threshold, with its label and number field."""

    def __init__(self, session: Session, threshold_index: int) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setMaximum(MAX_POSITION)
        self._session, self._threshold_index = session, threshold_index
        self._is_dragging = False
        self.name_label = make_label(variant="title")
        self.field = NumberField(
            _("Threshold"), lambda value: session.threshold_controller.set_value(value, threshold_index), 112
        )
        self.valueChanged.connect(self._on_value_changed)
        session.undo_history.merge_gestures_of(self)

    def _on_value_changed(self, position: int) -> None:
        evaluator = self._session.evaluator
        if slider := evaluator.task.build_slider(evaluator, self._threshold_index):
            self._session.threshold_controller.set_value(slider.scale.to_value(position), self._threshold_index)

    def update_from(self, slider: Slider | None) -> None:
        """Show the name and value of `slider`, or hide the widgets if it is None."""
        for widget in (self.name_label, self, self.field):
            if widget.isHidden() != (slider is None):
                widget.setVisible(slider is not None)
        if slider is None:
            return
        name = str(slider.name)
        if name != self.name_label.text():
            self.name_label.setText(name)
            self.setAccessibleName(name)
            self.field.setAccessibleName(name)
        # The value may snap to a grade or stop at the other threshold, but a dragged handle stays under the pointer.
        if not self._is_dragging:
            with QSignalBlocker(self):
                self.setValue(slider.scale.to_position(slider.value))
        self.field.show_number(slider.value, slider.grades)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if steps := _STEPS_BY_KEY.get(Qt.Key(event.key())):
            self._session.threshold_controller.step_by(steps, self._threshold_index)
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Move the handle to the click position, so that the same press can drag it."""
        self._is_dragging, handle_width = True, 18
        span = self.width() - handle_width
        x = round(event.position().x()) - handle_width // 2
        if abs(x - QStyle.sliderPositionFromValue(0, MAX_POSITION, self.value(), span)) > handle_width // 2:
            self.setValue(QStyle.sliderValueFromPosition(0, MAX_POSITION, x, span))
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self._is_dragging, evaluator = False, self._session.evaluator
        self.update_from(evaluator.task.build_slider(evaluator, self._threshold_index))


class ThresholdBar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("card")
        self.slider, self.review_slider = _ThresholdSlider(session, 0), _ThresholdSlider(session, 1)
        self.field = self.slider.field
        self.optimize_button = make_button(_("Best for…"))
        self.rules_menu = QMenu(self)
        self.optimize_button.setMenu(self.rules_menu)
        self.rule_label, self.effect_label, self.zones_label = (
            _RuleLabel(variant="title"),
            ElidedLabel(variant="small"),
            ElidedLabel(variant="title"),
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(12, 4, 12, 4)
        grid.setHorizontalSpacing(10)
        grid.setVerticalSpacing(2)
        for row_index, slider in enumerate((self.slider, self.review_slider)):
            for column_index, widget in enumerate((slider.name_label, slider, slider.field)):
                grid.addWidget(widget, row_index, column_index)
        grid.addWidget(self.optimize_button, 0, 3)
        grid.addLayout(make_column(self.rule_label, self.effect_label, spacing=0), 0, 4)
        grid.addWidget(self.zones_label, 1, 4)
        self.filter_cutoff = FilterCutoffRow(session)
        grid.addWidget(self.filter_cutoff, 2, 0, 1, 5)
        grid.setColumnStretch(1, 5)
        grid.setColumnStretch(4, 8)
        session.dataset_changed.connect(self._on_dataset_changed)
        session.config_changed.connect(self._on_config_changed)
        session.threshold_changed.connect(self._update_threshold)

    def _populate_rules_menu(self) -> None:
        """Rebuild the menu of cutoff rules, whose entries depend on the vocabulary and the config."""
        self.rules_menu.clear()
        for rule, rule_spec in RULES.items():
            if rule is CutoffRule.RECALL:
                self.rules_menu.addSeparator()
            # A margin and a loss rate replace the two costs.
            if rule is not (CutoffRule.COST if self._session.evaluator.config.terms else CutoffRule.PROFIT):
                self.rules_menu.addAction(
                    f"{rule_spec.name}{'…' if rule_spec.default_target else ''}", partial(self._apply_rule, rule)
                )
        self.rules_menu.addSeparator()
        self.rules_menu.addAction(_("Strategy: zones, amounts and profit"), self._show_strategy)

    def _show_strategy(self) -> None:
        self._session.update_config(approvals=True)
        self._session.update_display(page="cutoff")

    def _apply_rule(self, rule: CutoffRule) -> None:
        """Set the threshold by `rule`, first asking for a target percentage if the rule takes one."""
        rule_spec = RULES[rule]
        if rule_spec.default_target is None:
            self._session.threshold_controller.apply_rule(Cutoff(rule))
            return
        previous_cutoff = self._session.evaluator.config.cutoffs.get(self._session.evaluator.model)
        dialog = QInputDialog(self)
        dialog.setInputMode(QInputDialog.InputMode.DoubleInput)
        dialog.setLabelText(f"{rule_spec.name} (%)")
        dialog.setWindowTitle(_("Best for…"))
        dialog.setDoubleRange(0, 100)
        dialog.setDoubleValue(
            100
            * (previous_cutoff.value if previous_cutoff and previous_cutoff.rule is rule else rule_spec.default_target)
        )
        dialog.doubleValueSelected.connect(
            lambda percent: self._session.threshold_controller.apply_rule(Cutoff(rule, round(percent / 100, 6)))
        )
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session.dataset_closing.connect(dialog.reject)
        dialog.open()

    def _on_config_changed(self) -> None:
        """Prepare the slider in the background, since a change of settings may need a pass over the rows."""
        evaluator = self._session.evaluator
        self._populate_rules_menu()
        self._session.jobs.run(
            (self, "prepare"), lambda _progress: evaluator.prepare_slider(), lambda _result: self._update_threshold()
        )

    def _on_dataset_changed(self) -> None:
        evaluator = self._session.evaluator
        self.setVisible(evaluator.task.build_slider(evaluator) is not None)
        self.optimize_button.setVisible(evaluator.has_scores)
        self._populate_rules_menu()
        self._update_threshold()

    def _update_threshold(self) -> None:
        evaluator = self._session.evaluator
        slider = evaluator.task.build_slider(evaluator)
        if slider is None:
            return
        review_slider = evaluator.task.build_slider(evaluator, 1)
        self.slider.update_from(slider)
        self.review_slider.update_from(review_slider)
        self.filter_cutoff.update_from(evaluator)
        self.zones_label.setVisible(review_slider is not None)
        if review_slider:
            self.zones_label.setText(format_zone_shares(evaluator))
        if evaluator.has_scores:
            self.rule_label.show_rule(
                format_decision_rule(evaluator, evaluator.model), str(evaluator.get_policy(evaluator.model).rationale)
            )
            self.effect_label.setText(format_cutoff_effect(evaluator))
        else:
            shares = {model: evaluator.compute_within_tolerance(model).text for model in evaluator.models}
            tolerance = format_number(slider.value, NumberFormat.AMOUNT)
            self.rule_label.show_rule(
                _("{share} of rows are within ±{tolerance}", share=shares[evaluator.model], tolerance=tolerance)
            )
            self.effect_label.setText("; ".join(f"{model}: {share}" for model, share in shares.items()))
