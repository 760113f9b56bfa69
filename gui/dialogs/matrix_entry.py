"""The dialog for entering a confusion matrix as counts."""

import csv
import io
from collections.abc import Callable

from PySide6.QtCore import QRegularExpression, Qt
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QGridLayout, QLabel, QLineEdit, QSpinBox, QWidget

from core.base.i18n import _
from core.data.columns.labels import to_label_key
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from gui.widgets.basic import Dialog, ElidedLabel, make_button, make_column, make_frame, make_label, make_row
from gui.widgets.fields import LabeledField, make_text_field

_MAX_CLASSES = 10
_CELL_WIDTH = 88


def _get_default_class_name(index: int, class_count: int) -> str:
    if class_count == 2 and index < 2:
        return (_("positive"), _("negative"))[index]
    return _("class {n}", n=index + 1)


class MatrixDialog(Dialog):
    """Enter a confusion matrix, which is then loaded like a pasted table."""

    def __init__(self, parent: QWidget, open_analysis: Callable[[AnalysisConfig], None]) -> None:
        super().__init__(parent, _("Confusion matrix"))
        self._open_analysis = open_analysis
        self.class_count = QSpinBox(minimum=2, maximum=_MAX_CLASSES)
        self.class_count.setAccessibleName(_("Classes"))
        self.name_fields: list[QLineEdit] = []
        self._headings: list[QLabel] = []
        self.cells: dict[tuple[int, int], QLineEdit] = {}
        self.hint_label = make_label(variant="small")
        self.apply_button = make_button(_("Evaluate"), self._apply, "primary")
        self.apply_button.setDefault(True)
        card = make_frame("card", make_column(self._build_grid(), margins=(14, 10, 14, 14)))
        buttons = make_row(
            LabeledField(self.class_count), None, make_button(_("Cancel"), self.reject), self.apply_button
        )
        layout = make_column(card, self.hint_label, buttons, spacing=10, margins=(14, 14, 14, 14))
        layout.setSizeConstraint(layout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        self.class_count.valueChanged.connect(self._update_default_names)
        self.class_count.valueChanged.connect(self._update_widgets)
        for field in (*self.name_fields, *self.cells.values()):
            field.textChanged.connect(self._update_widgets)
        self._update_widgets()
        self.cells[0, 0].setFocus()

    def _build_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.addWidget(make_label(_("Predicted"), "title"), 0, 1, 1, _MAX_CLASSES, Qt.AlignmentFlag.AlignLeft)
        grid.addWidget(make_label(_("Actual"), "title"), 1, 0)
        integer_validator = QRegularExpressionValidator(QRegularExpression(r"[0-9]{0,14}"), self)
        for actual in range(_MAX_CLASSES):
            name = _get_default_class_name(actual, 2)
            self.name_fields.append(make_text_field(_("Name of class {n}", n=actual + 1), "", name))
            self.name_fields[-1].setFixedWidth(120)
            heading = ElidedLabel(variant="muted")
            self._headings.append(heading)
            heading.setAlignment(Qt.AlignmentFlag.AlignCenter)
            grid.addWidget(heading, 1, 1 + actual)
            grid.addWidget(self.name_fields[-1], 2 + actual, 0)
        for actual in range(_MAX_CLASSES):
            for predicted in range(_MAX_CLASSES):
                cell = self.cells[actual, predicted] = make_text_field("", "0")
                cell.setValidator(integer_validator)
                cell.setAlignment(Qt.AlignmentFlag.AlignRight)
                cell.setFixedWidth(_CELL_WIDTH)
                grid.addWidget(cell, 2 + actual, 1 + predicted)
        return grid

    @property
    def _class_names(self) -> list[str]:
        return [field.text().strip() for field in self.name_fields[: self.class_count.value()]]

    def _get_counts(self) -> list[list[int]]:
        indices = range(self.class_count.value())
        return [[int(self.cells[actual, predicted].text() or 0) for predicted in indices] for actual in indices]

    def _update_default_names(self, class_count: int) -> None:
        """Rename the classes that still have a default name to the defaults for `class_count` classes."""
        for index, field in enumerate(self.name_fields):
            if field.text() in (_get_default_class_name(index, 2), _get_default_class_name(index, _MAX_CLASSES)):
                field.setText(_get_default_class_name(index, class_count))

    def _update_widgets(self) -> None:
        class_count = self.class_count.value()
        for index, (field, heading) in enumerate(zip(self.name_fields, self._headings, strict=True)):
            heading.setText(field.text())
            heading.setVisible(index < class_count)
            field.setVisible(index < class_count)
        for (actual, predicted), cell in self.cells.items():
            cell.setVisible(max(actual, predicted) < class_count)
            name = _(
                "Actual {actual}, predicted {predicted}",
                actual=self.name_fields[actual].text(),
                predicted=self.name_fields[predicted].text(),
            )
            cell.setAccessibleName(name)
        are_distinct = len(set(map(to_label_key, self._class_names)) - {""}) == class_count
        hint = _("Type the number of cases in each cell.") if are_distinct else _("Each class needs a name of its own.")
        self.hint_label.setText(hint)
        self.apply_button.setEnabled(are_distinct and any(map(any, self._get_counts())))

    def _apply(self) -> None:
        names, text = self._class_names, io.StringIO()
        table_rows = [[name, *counts] for name, counts in zip(names, self._get_counts(), strict=True)]
        csv.writer(text, csv.excel_tab).writerows([[_("actual \\ predicted"), *names], *table_rows])
        source = Source(_("Confusion matrix"), header_row=1, delimiter="\t", pasted=text.getvalue())
        self._open_analysis(AnalysisConfig(Inputs(source)))
        self.accept()
