"""Combo boxes and text fields. Their callbacks fire only for user input, never for programmatic updates."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QWheelEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.files.parsing.numbers import parse_cells
from core.settings.evaluation_config import MAX_POSITIVE, MIN_POSITIVE
from gui.widgets.basic import make_label, make_row


class ValueComboBox(QComboBox):
    """A combo box that associates a value with each text."""

    def __init__(self, name: str, on_selected: Callable[[Any], object] | None = None) -> None:
        super().__init__(maxVisibleItems=20)
        self.setAccessibleName(name)
        self._values: list[Any] = []
        self._texts: list[str] = []
        self._applied_index = 0
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        if on_selected:
            self.activated.connect(lambda index: on_selected(self._values[index]))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore the wheel, so that scrolling the page cannot change the analysis."""
        event.ignore()

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def set_options(self, options: Iterable[tuple[Any, object]], current: Any, fit_width: bool = False) -> None:
        """Set the (value, text) `options` and select `current`. `fit_width` sizes the box to its widest text."""
        pairs = list(options)
        self._values, texts = [value for value, _text in pairs], [str(text) for _value, text in pairs]
        # Items are rebuilt only if they changed, so that an open popup keeps its position.
        if texts != self._texts:
            self._texts = texts
            self.clear()
            self.addItems(texts)
        self._applied_index = self._values.index(current) if current in self._values else 0
        self.restore_selection()
        max_text_width = max(map(self.fontMetrics().horizontalAdvance, texts[:200]), default=0)
        self.view().setMinimumWidth(min(max_text_width + 30, 420))
        if fit_width:
            self.setFixedWidth(min(max_text_width + 40, 320))

    def restore_selection(self) -> None:
        """Reselect the value last passed to `set_options`, unless the popup is open."""
        if not self.view().isVisible():
            self.setCurrentIndex(self._applied_index)


def to_options(names: Iterable[str], none_label: str = "") -> list[tuple[str | None, str]]:
    """Return `names` as combo box options. A non-empty `none_label` adds a first option whose value is None."""
    options: list[tuple[str | None, str]] = [(name, name) for name in names]
    if none_label:
        options.insert(0, (None, none_label))
    return options


def make_text_field(name: str, placeholder: str = "", text: str = "") -> QLineEdit:
    """Return a line edit with the accessible name `name` and no callback, for a dialog to read when it closes."""
    widget = QLineEdit(text, placeholderText=placeholder)
    widget.setAccessibleName(name)
    return widget


class SettingField(QLineEdit):
    """A line edit for a setting. It reports modified text on Enter or when it loses focus."""

    def __init__(self, name: str, on_entered: Callable[[str], object]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._on_entered = on_entered
        self.editingFinished.connect(self._on_editing_finished)

    def event(self, event: QEvent) -> bool:
        """Leave the undo and redo keys to the Edit menu, unless the user is editing the text."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and not self.isModified():
            keys = QKeySequence.StandardKey
            if event.matches(keys.Undo) or event.matches(keys.Redo):
                return False
        return super().event(event)

    def _on_editing_finished(self) -> None:
        if self.isModified():
            self.setModified(False)
            self._on_entered(self.text().strip())

    def show_text(self, text: str) -> None:
        """Show `text` unless the user is editing. Identical text is not set again, which preserves the selection."""
        if not self.isModified() and text != self.text():
            self.setText(text)
            self.setCursorPosition(0)


def parse_number(text: str) -> float | None:
    """Parse `text` by the rules for a file's cells. Return None if it is not a number."""
    value = float(parse_cells([text]).values[0])
    return None if math.isnan(value) else value


class NumberField(SettingField):
    """A field for an exact number. Invalid input reverts to the last valid value."""

    def __init__(
        self, name: str, on_entered: Callable[[float], object], width: int = 60, positive: bool = False
    ) -> None:
        super().__init__(name, self._parse_input)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setFixedWidth(width)
        self.setToolTip(_("Type a number and press Enter."))
        self._on_number_entered, self._must_be_positive, self._last_valid_text = on_entered, positive, ""
        self._names: dict[float, str] = {}

    def show_number(self, value: float, names: Iterable[tuple[float, str]] = ()) -> None:
        """Show `value`. Values listed in `names` as (value, name) are displayed, and may be entered, by name."""
        self._names = dict(names)
        self._last_valid_text = self._names.get(value) or format_number(value, NumberFormat.EXACT)
        self.show_text(self._last_valid_text)

    def _parse_input(self, text: str) -> None:
        by_name = {name.casefold(): value for value, name in self._names.items()}
        value = by_name.get(text.casefold(), parse_number(text))
        if value is None or (self._must_be_positive and not MIN_POSITIVE < value < MAX_POSITIVE):
            self.show_text(self._last_valid_text)
        elif text != self._last_valid_text:
            self._on_number_entered(value)


class LabeledField(QWidget):
    """A field preceded by a label with its accessible name, shown and hidden together."""

    def __init__(self, field: QWidget) -> None:
        super().__init__()
        self._field, self._caption = field, make_label(field.accessibleName(), "muted")
        self.setLayout(make_row(self._caption, (field, 1)))

    def set_label(self, name: str) -> None:
        """Set the label and the field's accessible name, for names that depend on the data or the vocabulary."""
        self._field.setAccessibleName(name)
        self._caption.setText(name)
