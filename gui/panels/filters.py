"""The filter bar: the sample selector, and the filter conditions as chips."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from core.base.i18n import _
from core.data.filters import describe_conditions
from core.settings.evaluation_config import ALL_SAMPLES
from core.views.phrases import format_group_name
from core.views.text_fitting import elide_middle
from gui.dialogs.filter import FilterDialog
from gui.panels.controls import revert_on_abort
from gui.state.session import Session
from gui.widgets.basic import clear_layout, format_tooltip, make_button, make_row
from gui.widgets.fields import LabeledField, ValueComboBox

# More chips would make the window wider than a small screen.
_MAX_CHIPS = 4


class FilterBar(QWidget):
    own_row_needed = Signal(bool)  # False if the bar has only its links, and so fits beside the tabs.

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.sample = ValueComboBox(_("Sample"), lambda name: session.update_grouping(headline=name))
        self._labeled_sample, self._chips = LabeledField(self.sample), make_row(spacing=4)
        self.add_button = make_button(_("+ Filter"), lambda: FilterDialog(self, session).open(), "link")
        self.setLayout(make_row(self._labeled_sample, self._chips, self.add_button, None, margins=(4, 0, 0, 0)))
        for signal in (session.dataset_changed, session.config_changed):
            signal.connect(self._update_widgets)
        revert_on_abort(session, self.sample)

    def _update_samples(self) -> None:
        evaluator = self._session.evaluator
        samples = [(group.name, format_group_name(group)) for group in evaluator.grouping.samples]
        self.sample.set_options(
            [*samples, (ALL_SAMPLES, _("All rows"))], evaluator.selected_group.name or ALL_SAMPLES, fit_width=True
        )
        self._labeled_sample.setVisible(bool(samples))

    def _remove_conditions(self, columns: list[str]) -> None:
        where = self._session.grouping_config.where
        self._session.update_grouping(where=tuple(condition for condition in where if condition.column not in columns))

    def _add_chip(self, text: str, full_text: str, columns: list[str]) -> None:
        """Add a chip that removes the conditions on `columns` when clicked. Its tooltip shows `full_text`."""
        chip = make_button(f"{text}  ×", partial(self._remove_conditions, columns), "chip")
        chip.setToolTip(format_tooltip(_("Remove the filter {filter}", filter=full_text)))
        self._chips.addWidget(chip)

    def _update_widgets(self) -> None:
        grouping = self._session.evaluator.grouping
        self._update_samples()
        clear_layout(self._chips)
        texts = {
            column: f"{column} {condition_text}"
            for column, condition_text in describe_conditions(grouping.row_filter).items()
        }
        chip_count = len(texts) if len(texts) <= _MAX_CHIPS else _MAX_CHIPS - 1
        for column in list(texts)[:chip_count]:
            self._add_chip(elide_middle(texts[column], min(80 // chip_count, 40)), texts[column], [column])
        if overflow_columns := list(texts)[chip_count:]:
            self._add_chip(
                _("{n} more", n=len(overflow_columns)),
                "; ".join(texts[column] for column in overflow_columns),
                overflow_columns,
            )
        self.add_button.setVisible(bool(texts or grouping.column_index.attribute_columns))
        self.own_row_needed.emit(bool(texts or grouping.samples))
        self.setVisible(bool(texts or grouping.column_index.attribute_columns))
