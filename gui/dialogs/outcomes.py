"""The editor that maps each value of the truth column to positive, negative or excluded."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QGridLayout, QRadioButton, QWidget

from core.base.i18n import _
from core.base.options import parse_name_list
from core.data.columns.labels import to_label_key
from core.data.columns.outcome_rules import NumericCondition, OutcomeCounts, count_outcome_values
from core.data.columns.store import ColumnStore
from core.settings.roles import Roles
from gui.state.session import Session
from gui.widgets.basic import (
    Dialog,
    ElidedLabel,
    clear_layout,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
)
from gui.widgets.fields import ValueComboBox, make_text_field

POSITIVE, NEGATIVE, EXCLUDED = range(3)


class OutcomeTable(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.button_groups: dict[str, QButtonGroup] = {}
        self._initial_settings: dict[str, Any] = {}
        self._title = ElidedLabel(variant="title")
        self._grid = QGridLayout()
        self._grid.setHorizontalSpacing(12)
        self._note = make_label(_("With no positive value, each is a class of its own."), "small", wrap=True)
        self._value_area = make_scroll_area(make_column(self._grid, self._note, None))
        self._value_area.setStyleSheet("QScrollArea, QScrollArea > QWidget > QWidget { background: transparent }")
        self.use_condition = QCheckBox(_("Positive if the number is"))
        self.use_condition.toggled.connect(self._update_input_mode)
        self.sign = ValueComboBox(_("Comparison"))
        self.sign.set_options([(sign, sign) for sign in ">≥<≤"], ">", fit_width=True)
        self.bound = make_text_field(_("Limit"), "30")
        self.excluded_input = make_text_field(_("Otherwise left out if it is"), _("such as >0 or 1..30"))
        self.bound.setFixedWidth(64)
        self._condition = QWidget()
        excluded_row = make_row(
            make_label(self.excluded_input.accessibleName()), (self.excluded_input, 1), margins=(20, 0, 0, 0)
        )
        self._condition.setLayout(
            make_column(make_row(self.use_condition, self.sign, self.bound, None), excluded_row, spacing=4)
        )
        self.setLayout(make_column(self._title, (self._value_area, 100), self._condition, None))

    def show_truth(self, columns: ColumnStore, roles: Roles) -> None:
        """Count the values of the truth column in the background, then show their mapping under `roles`."""
        truth = str(roles.truth)
        self._title.setText(_("Outcomes in “{column}”", column=truth))

        def on_done(values: OutcomeCounts) -> None:
            self._show_mapping(values, roles)

        self._session.jobs.run(
            (self, "outcomes"), lambda progress: count_outcome_values(columns, truth, progress), on_done
        )

    def _populate_values(self, values: OutcomeCounts, roles: Roles) -> None:
        clear_layout(self._grid)
        self.button_groups = {}
        headings = [_("Count"), _("Positive"), _("Negative"), _("Left out")]
        for column_index, heading in enumerate(headings if values.row_counts else (), 1):
            self._grid.addWidget(make_label(heading, "muted"), 0, column_index, Qt.AlignmentFlag.AlignRight)
        outcome_by_key = {to_label_key(name): EXCLUDED for name in roles.leave_out or ()}
        outcome_by_key |= {to_label_key(name): POSITIVE for name in (roles.positive, *roles.also_positive) if name}
        for row_index, (name, row_count) in enumerate(values.row_counts.items(), 1):
            self._grid.addWidget(ElidedLabel(name), row_index, 0)
            self._grid.addWidget(make_label(f"{row_count:,}"), row_index, 1, Qt.AlignmentFlag.AlignRight)
            group = self.button_groups[name] = QButtonGroup(self)
            for outcome, heading in enumerate(headings[1:]):
                radio_button = QRadioButton()
                radio_button.setChecked(outcome == outcome_by_key.get(to_label_key(name), NEGATIVE))
                if not radio_button.isChecked():
                    # Tab stops only at the checked button; the arrow keys reach the others.
                    radio_button.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
                radio_button.setAccessibleName(f"{name}: {heading}")
                group.addButton(radio_button, outcome)
                self._grid.addWidget(radio_button, row_index, 2 + outcome, Qt.AlignmentFlag.AlignCenter)
        self._grid.setColumnStretch(0, 1)
        self._grid.setColumnMinimumWidth(0, 70)

    def _show_mapping(self, values: OutcomeCounts, roles: Roles) -> None:
        self._populate_values(values, roles)
        condition = NumericCondition.parse(roles.positive) if values.are_numbers else None
        if condition:
            self.sign.setCurrentText(condition.sign)
            self.bound.setText(condition.bound)
            self.excluded_input.setText(", ".join(roles.leave_out or ()))
        self.use_condition.setChecked(condition is not None)
        self._condition.setVisible(values.are_numbers and len(values.row_counts) not in (1, 2))
        self._update_input_mode()
        self._initial_settings = self._get_role_settings()

    def _update_input_mode(self) -> None:
        use_condition = self.use_condition.isChecked()
        for field in (self.sign, self.bound, self.excluded_input):
            field.setEnabled(use_condition)
        self._value_area.setVisible(bool(self.button_groups) and not use_condition)
        self._note.setVisible(len(self.button_groups) > 2 and not use_condition)

    def _get_role_settings(self) -> dict[str, Any]:
        if self.use_condition.isChecked():
            excluded_ranges = parse_name_list(self.excluded_input.text())
            positive = f"{self.sign.value} {self.bound.text().strip() or self.bound.placeholderText()}"
            return {"positive": positive, "also_positive": (), "leave_out": excluded_ranges}
        positives = tuple(name for name, group in self.button_groups.items() if group.checkedId() == POSITIVE)
        excluded_values = tuple(name for name, group in self.button_groups.items() if group.checkedId() == EXCLUDED)
        return {"positive": next(iter(positives), None), "also_positive": positives[1:], "leave_out": excluded_values}

    @property
    def changes(self) -> dict[str, Any]:
        """The `Roles` fields that the editor sets, or {} if it is unchanged. `task` is reset, to be inferred again."""
        settings = self._get_role_settings()
        if not self._initial_settings or settings == self._initial_settings:
            return {}
        return settings | {"task": None}


class OutcomeDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, _("Outcomes"))
        self._session = session
        session.dataset_closing.connect(self.reject)
        self.table = OutcomeTable(session)
        apply_button = make_button(_("Evaluate"), self._apply, "primary")
        apply_button.setDefault(True)
        card = make_frame("card", make_column(self.table, margins=(12, 10, 12, 10)))
        buttons = make_row(None, make_button(_("Cancel"), self.reject), apply_button)
        self.setLayout(make_column((card, 1), buttons, spacing=10, margins=(14, 14, 14, 14)))
        load_result = session.analysis.load_result
        row_count = min(len(load_result.labels) + len(load_result.roles.leave_out or ()), 12)
        self.resize(440, 190 if row_count == 2 else 250 + 26 * row_count)
        self.table.show_truth(load_result.columns, load_result.roles)

    def _apply(self) -> None:
        if changes := self.table.changes:
            self._session.loader.assign_roles(**changes)
        self.accept()
