"""The complete readings that a question about roles offers, each with a button that evaluates it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from core.base.i18n import _
from core.base.messages import InputError
from gui.widgets.basic import clear_layout, make_button, make_column, make_label, make_row


class ReadingList(QWidget):
    """One row for each of `InputError.answers`. `on_select` receives the `Roles` fields of the chosen reading."""

    def __init__(self, on_select: Callable[[dict[str, Any]], object]) -> None:
        super().__init__()
        self._on_select = on_select
        self._rows = make_column(spacing=4)
        self.setLayout(self._rows)
        self.hide()

    def show_readings(self, error: InputError | None) -> None:
        """List the answers of `error`, or hide the list if it has none."""
        clear_layout(self._rows)
        answers = error.answers if error else ()
        for answer in answers:
            button = make_button(_("Use this"), partial(self._on_select, answer.roles))
            button.setAccessibleName(str(answer.label))
            self._rows.addLayout(make_row(button, (make_label(str(answer.label), wrap=True), 1), spacing=10))
        self.setVisible(bool(answers))
