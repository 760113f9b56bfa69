"""The dialog that builds one condition, for the row filter or for a strategy."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from core.base.concurrency import Progress
from core.base.i18n import _
from core.base.messages import InputError
from core.data.filters import BLANK, OPERATOR_SYMBOLS, Split, format_level_name
from core.files.table import ColumnType
from core.settings.evaluation_config import Condition, GroupingConfig
from gui.state.session import Session
from gui.widgets.basic import Dialog, make_button, make_column, make_label, make_row
from gui.widgets.fields import ValueComboBox, make_text_field, to_options

_VALUE_ROLE = Qt.ItemDataRole.UserRole


class FilterDialog(Dialog):
    """Build a filter condition. Categories and periods are checked in a list; numbers and bounds are typed."""

    def __init__(
        self, parent: QWidget, session: Session, title: str = "", on_apply: Callable[[Condition], object] | None = None
    ) -> None:
        """`on_apply` receives the condition. By default it is added to the row filter."""
        super().__init__(parent, title or _("Filter"))
        self._on_apply = on_apply
        self._session = session
        self.column = ValueComboBox(_("Column"), lambda _name: self._update_operators())
        self.operator = ValueComboBox(_("Condition"), lambda _operator: self._update_values())
        self.value_input = make_text_field(_("Value"))
        self.value_list = QListWidget()
        self.value_list.setAccessibleName(_("Values"))
        self.value_list.itemChanged.connect(self._update_apply_button)
        self.value_input.textChanged.connect(self._update_apply_button)
        self._hint = make_label(variant="small", wrap=True)
        self.apply_button = make_button(_("Apply"), self._apply, "primary")
        self.apply_button.setDefault(True)
        buttons = make_row(None, make_button(_("Cancel"), self.reject), self.apply_button)
        layout_items = (
            make_row((self.column, 1), self.operator),
            self.value_input,
            (self.value_list, 100),
            self._hint,
            None,
            buttons,
        )
        self.setLayout(make_column(*layout_items, margins=(14, 14, 14, 14)))
        self.resize(400, 340)
        variables = session.evaluator.grouping.column_index
        columns = dict.fromkeys([*variables.attribute_columns, *session.analysis.load_result.columns.table.names])
        self.column.set_options(to_options(columns), variables.suggested_segment)
        self._update_operators()
        session.dataset_changed.connect(self.reject)

    @property
    def _column_type(self) -> ColumnType:
        return self._session.evaluator.grouping.column_index.type_resolver.get_split_type(
            self.column.value, GroupingConfig()
        )

    def _update_operators(self) -> None:
        options = {"=": _("is"), "!=": _("is not")}
        column_types = self._session.evaluator.grouping.column_index.type_resolver
        if self._column_type is ColumnType.DATE or column_types.is_number(self.column.value):
            options |= {operator: OPERATOR_SYMBOLS[operator] for operator in (">=", ">", "<=", "<")}
        self.operator.set_options(
            options.items(), ">=" if self._column_type is ColumnType.NUMBER else "=", fit_width=True
        )
        self._update_values()

    def _update_values(self) -> None:
        use_list = self._column_type is not ColumnType.NUMBER and self.operator.value in ("=", "!=")
        self.value_list.clear()
        self._set_input_mode(use_list)
        self._session.jobs.cancel((self, "values"))
        if use_list:
            variables, name = self._session.evaluator.grouping.column_index, self.column.value
            grouping_config = GroupingConfig(segments=(name,), period=self._session.grouping_config.period)

            def read_levels(progress: Progress) -> Split:
                variables.read_columns(grouping_config, progress)
                return variables.get_split(name, grouping_config)

            self._session.jobs.run(
                (self, "values"), read_levels, self._populate_values, self._on_levels_error, foreground=True
            )

    def _set_input_mode(self, use_list: bool) -> None:
        """Show the checkable value list if `use_list`, otherwise the text input and its hint."""
        self.value_list.setVisible(use_list)
        self.value_input.setVisible(not use_list)
        hints = {
            ColumnType.DATE: _("A day, a month, a quarter or a year, such as 2025-09-30, 2025-09, 2025Q3 or 2025."),
            ColumnType.NUMBER: _("A number. With “is” or “is not”, leave it empty for the blank cells."),
        }
        self._hint.setText("" if use_list else hints.get(self._column_type, ""))
        self._update_apply_button()

    def _on_levels_error(self, error: InputError) -> None:
        """Fall back to the text input, typically because the column has too many values to list."""
        self._set_input_mode(False)
        self._hint.setText(str(error.text))

    def _populate_values(self, split: Split) -> None:
        for level in split.levels:
            (condition,) = level.row_filter
            list_item = QListWidgetItem(format_level_name(level.name), self.value_list)
            list_item.setData(_VALUE_ROLE, condition.values[0])
            list_item.setCheckState(Qt.CheckState.Unchecked)

    def _get_selected_values(self) -> tuple[str, ...]:
        if self.value_list.isHidden():
            if entered_text := self.value_input.text().strip():
                return (entered_text,)
            return (BLANK,) if self.operator.value in ("=", "!=") else ()
        list_items = map(self.value_list.item, range(self.value_list.count()))
        return tuple(
            list_item.data(_VALUE_ROLE) for list_item in list_items if list_item.checkState() == Qt.CheckState.Checked
        )

    def _update_apply_button(self) -> None:
        self.apply_button.setEnabled(bool(self._get_selected_values()))

    def _apply(self) -> None:
        new_condition = Condition(self.column.value, self.operator.value, self._get_selected_values())
        (self._on_apply or self._add_to_filter)(new_condition)
        self.accept()

    def _add_to_filter(self, new_condition: Condition) -> None:
        # A second lower bound, upper bound or value list on the same column replaces the first.
        where = self._session.grouping_config.where
        other_conditions = [
            condition
            for condition in where
            if (condition.column, condition.operator[0]) != (new_condition.column, new_condition.operator[0])
        ]
        self._session.update_grouping(where=(*other_conditions, new_condition))
