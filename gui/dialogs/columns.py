"""The Columns dialog: column roles, outcome mapping and read options. It also resolves load errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSpinBox, QWidget

from core.base.concurrency import Progress
from core.base.i18n import _
from core.base.messages import InputError
from core.data.columns.store import ColumnStore
from core.data.load import drop_absent_columns, guess_roles
from core.export.document.audit import TASK_NAMES
from core.settings.analysis_config import Source
from core.settings.roles import MAX_SEASON_LENGTH, NO_COLUMN, ROLES, Role, Roles, TaskKind
from core.views.text_fitting import elide_middle
from gui.dialogs.files import ask_analysis_path, ask_open_path
from gui.dialogs.grade_orders import GradeOrderEditor
from gui.dialogs.horizon import HorizonEditor
from gui.dialogs.outcomes import OutcomeTable
from gui.dialogs.readings import ReadingList
from gui.dialogs.roles_table import RolesTable
from gui.state.load_job import ReusableSettings, RolePrompt
from gui.state.session import Session
from gui.widgets.basic import (
    Dialog,
    LayoutItem,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    resize_within_screen,
)
from gui.widgets.fields import ValueComboBox, make_text_field, to_options

_ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5", "shift_jis", "euc_kr", "cp1252", "cp1251", "cp1250")
_MAX_COLUMNS_WITHOUT_SEARCH = 15
# Values of `InputError.setting` for errors that are resolved by assigning a role to a column.
_ROLE_SETTINGS = ("truth", "truth_file", "renamed_truth", "scores", "duration")
# Those for errors that are raised before the inferred positive class is recorded.
_SETTINGS_BEFORE_POSITIVE = ("scores", "truth_file", "duration", "horizon")


class ColumnsDialog(Dialog):
    """Edit column roles and read options.

    `roles` holds the displayed roles. Only those that the user changes are requested; the others are inferred again.
    """

    def __init__(self, parent: QWidget, session: Session, prompt: RolePrompt) -> None:
        super().__init__(parent, _("Columns of {file}", file=Path(prompt.analysis_config.inputs.main.path).name))
        self._session, self._analysis_config = session, prompt.analysis_config
        self._inputs = prompt.analysis_config.inputs
        self._requested_roles = self.roles = prompt.analysis_config.roles
        self._columns: ColumnStore | None = None
        self._error: InputError | None = None
        session.dataset_closing.connect(self.reject)
        self.message = make_label(wrap=True)
        self.readings = ReadingList(self._apply_reading)
        self.horizon = HorizonEditor(self.roles.horizon, self._analysis_config.choices.is_frozen)
        self._banner = make_frame(
            "notice", make_column(self.message, self.horizon, self.readings, margins=(10, 8, 10, 8))
        )
        self.search = make_text_field(_("Find a column"), _("Find a column"))
        self.search.textChanged.connect(self._show_roles)
        self.grid = RolesTable()
        self.grid.role_selected.connect(self._set_role)
        self.outcomes = OutcomeTable(session)
        self._outcomes_card = make_frame("card", make_column(self.outcomes, margins=(12, 10, 12, 10)))
        self._outcomes_card.setFixedWidth(370)
        self._outcomes_card.hide()
        tables = make_row(
            (make_frame("card", make_column(self.search, self.grid, margins=(6, 6, 6, 6))), 1), self._outcomes_card
        )
        self.grade_orders = GradeOrderEditor()
        layout_items = (
            self._banner,
            (tables, 1),
            self.grade_orders,
            self._build_controls(),
            self._build_buttons(prompt),
        )
        self.setLayout(make_column(*layout_items, spacing=10, margins=(14, 14, 14, 14)))
        resize_within_screen(self, 1100, 600)
        self.grid.setFocus()
        self._show_error(prompt.error)
        if prompt.columns and prompt.error is None:
            self._show_columns(prompt.columns, session.analysis.load_result.roles)
        elif prompt.columns:
            self._reload_preview(prompt.columns, prompt.error)

    def _build_buttons(self, prompt: RolePrompt) -> LayoutItem:
        self.apply_button = make_button(_("Evaluate"), self._apply, "" if prompt.reusable_settings else "primary")
        self.apply_button.setDefault(not prompt.reusable_settings)
        self.add_outcomes_button = make_button(_("Add outcomes from a file…"), self._add_outcomes)
        action_buttons, error = [self.add_outcomes_button], prompt.error
        if reusable_settings := prompt.reusable_settings:
            text = _("Use the settings of “{file}”", file=elide_middle(reusable_settings.settings.data_file_name, 30))
            reuse_button = make_button(text, partial(self._reuse_settings, reusable_settings), "primary")
            reuse_button.setDefault(True)
            action_buttons.append(reuse_button)
        elif error and error.setting == "renamed_truth":
            action_buttons.append(
                make_button(_("No outcomes yet"), partial(self._apply_without_outcomes, error.candidates))
            )
        elif error and error.setting == "truth_file":
            action_buttons.append(make_button(_("Apply a saved analysis…"), self._apply_saved_analysis))
        elif error and error.setting == "model_column" and error.candidates:
            action_buttons = [
                make_button(_("Split by it"), partial(self._apply_without_model_column, error.candidates)),
                make_button(_("Pool the rows"), partial(self._apply_without_model_column, ())),
            ]
        return make_row(*action_buttons, None, make_button(_("Cancel"), self.reject), self.apply_button)

    def _build_labeled_row(self, *fields: QWidget) -> LayoutItem:
        self._field_containers = {field: QWidget() for field in fields}
        for field, container in self._field_containers.items():
            container.setLayout(make_column(make_label(field.accessibleName(), "small"), field, None, spacing=2))
        return make_row(*self._field_containers.values(), None, spacing=12)

    def _build_controls(self) -> LayoutItem:
        self.file = ValueComboBox(_("File"), lambda _index: self._update_controls())
        self.sheet = ValueComboBox(_("Sheet"), lambda sheet: self._set_read_options(sheet=sheet, header_row=None))
        self.header = QSpinBox(minimum=-1, maximum=2000)
        self.header.setSpecialValueText(_("Automatic"))
        self.header.setKeyboardTracking(False)
        self.header.setAccessibleName(_("Header row (0: none)"))
        self.header.valueChanged.connect(lambda line: self._set_read_options(header_row=None if line < 0 else line))
        self.encoding = ValueComboBox(_("Encoding"))
        self.encoding.setEditable(True)
        self.encoding.textActivated.connect(
            lambda name: self._set_read_options(encoding=None if name == _("Automatic") else name)
        )
        self.delimiter = ValueComboBox(_("Separator"), lambda delimiter: self._set_read_options(delimiter=delimiter))
        self.decimal = ValueComboBox(_("Decimal mark"), lambda decimal: self._set_read_options(decimal=decimal))
        self.task, self.date_order = ValueComboBox(_("Task")), ValueComboBox(_("Date order"))
        self.task.set_options([(None, _("Automatic")), *TASK_NAMES.items()], self.roles.task, fit_width=True)
        orders = [(None, _("Automatic")), ("day-first", _("Day first")), ("month-first", _("Month first"))]
        self.date_order.set_options(orders, self.roles.date_order, fit_width=True)
        self.season_length = QSpinBox(minimum=0, maximum=MAX_SEASON_LENGTH, value=self.roles.season_length or 0)
        self.season_length.setSpecialValueText(_("Automatic"))
        self.season_length.setAccessibleName(_("Season length"))
        self.join = ValueComboBox(_("Files matched by"), self._set_join_key)
        read_option_fields = (
            self.file,
            self.sheet,
            self.header,
            self.encoding,
            self.delimiter,
            self.decimal,
            self.join,
        )
        return self._build_labeled_row(self.task, self.date_order, self.season_length, *read_option_fields)

    @property
    def _source(self) -> Source:
        return self._inputs.sources[self.file.value or 0]

    def _update_controls(self) -> None:
        inputs, automatic = self._inputs, _("Automatic")
        self.file.set_options(
            enumerate(Path(source.path).name for source in inputs.sources), self.file.value, fit_width=True
        )
        source = self._source
        sheets, id_columns = self._get_sheet_and_id_options(source)
        self.sheet.set_options(to_options(sheets, automatic), source.sheet, fit_width=True)
        with QSignalBlocker(self.header):
            self.header.setValue(-1 if source.header_row is None else source.header_row)
        encodings = dict.fromkeys(filter(None, (*_ENCODINGS, source.encoding)))
        self.encoding.set_options(to_options(encodings, automatic), source.encoding, fit_width=True)
        delimiters = {None: automatic, ",": _("Comma"), ";": _("Semicolon"), "\t": _("Tab"), " ": _("Space"), "|": "|"}
        self.delimiter.set_options(delimiters.items(), source.delimiter, fit_width=True)
        self.decimal.set_options(
            [(None, automatic), (".", "1,234.5"), (",", "1.234,5")], source.decimal, fit_width=True
        )
        self.join.set_options(
            [*to_options(id_columns, automatic), (True, _("row order"))],
            inputs.by_row_order or inputs.id,
            fit_width=True,
        )
        is_text = self._columns is None or len(inputs.sources) > 1 or self._columns.table.source.delimiter is not None
        has_dated_amounts = self.roles.task is TaskKind.REGRESSION and bool(self.roles.date)
        self._field_containers[self.season_length].setVisible(has_dated_amounts or bool(self.season_length.value()))
        self._field_containers[self.delimiter].setVisible(is_text)
        self._field_containers[self.encoding].setVisible(is_text or not sheets)
        self._field_containers[self.file].setVisible(len(inputs.sources) > 1)
        self._field_containers[self.sheet].setVisible(len(sheets) > 1)
        self._field_containers[self.join].setVisible(bool(inputs.truth_file or inputs.model_files))

    def _get_sheet_and_id_options(self, source: Source) -> tuple[Sequence[str], Sequence[str]]:
        """Return the selectable sheets and id columns: the current error's candidates, or else the open table's."""
        sheets: Sequence[str] = ()
        id_columns: Sequence[str] = ()
        if self._columns:
            id_columns = self._columns.table.names
            if source is self._inputs.main:
                sheets = self._columns.table.sheets
        error_candidates = {self._error.setting: self._error.candidates} if self._error else {}
        return error_candidates.get("sheet") or sheets, error_candidates.get("id") or id_columns

    def _show_error(self, error: InputError | None) -> None:
        """Show `error` in the banner, or only the usage hint if it is None."""
        self._error = error
        lines = [str(error.text)] if error else []
        if error is None or error.setting in _ROLE_SETTINGS:
            lines.append(_("Click a column to change its role."))
        self.message.setText("\n".join(lines))
        self.readings.show_readings(error)
        self._update_controls()

    def _set_read_options(self, **changes: Any) -> None:
        """Apply `changes` to the selected source and reload the preview."""
        selected_source = self._source
        self._inputs = self._inputs.with_sources(
            lambda source: replace(source, **changes) if source is selected_source else source
        )
        self._reload_preview()

    def _set_join_key(self, key: str | bool | None) -> None:
        """Join the files on the id column `key`, by row order if it is True, or automatically if it is None."""
        self._inputs = replace(self._inputs, id=key if isinstance(key, str) else None, by_row_order=key is True)
        self._reload_preview()

    def _add_outcomes(self) -> None:
        if path := ask_open_path(self, _("Add outcomes from a file…")):
            self._inputs = replace(self._inputs, truth_file=Source(path))
            self._requested_roles = self._requested_roles.with_truth(None, self._analysis_config.choices.is_frozen)
            self._reload_preview()

    def _reuse_settings(self, offer: ReusableSettings) -> None:
        self._session.loader.reuse_settings(offer, self._inputs)
        self.accept()

    def _apply_without_outcomes(self, candidates: tuple[str, ...]) -> None:
        """Evaluate without a truth column, ignoring the columns in `candidates`."""
        roles = self._analysis_config.roles
        self._requested_roles = replace(roles, set_aside=(*roles.set_aside, *candidates))
        self._apply()

    def _apply_without_model_column(self, segments: tuple[str, ...]) -> None:
        """Evaluate the rows as one model, segmented by `segments`, instead of one model per value of a column."""
        analysis_config = self._analysis_config
        config = replace(analysis_config.choices, slicing=replace(analysis_config.choices.slicing, segments=segments))
        display = replace(analysis_config.display, page="segments") if segments else analysis_config.display
        self._analysis_config = replace(analysis_config, choices=config, display=display)
        self._requested_roles = replace(self._requested_roles, model_column=NO_COLUMN)
        self._apply()

    def _apply_reading(self, changes: dict[str, Any]) -> None:
        """Evaluate with the `Roles` fields in `changes`, which are one complete reading of the file."""
        roles = self._requested_roles
        if "truth" in changes:
            roles = roles.with_truth(changes["truth"])
        self._evaluate(replace(roles, **changes))

    def _apply_saved_analysis(self) -> None:
        if path := ask_analysis_path(self):
            self._session.loader.apply_saved_analysis(Path(path), self._inputs.main.path)
            self.accept()

    def _reload_preview(self, open_columns: ColumnStore | None = None, error: InputError | None = None) -> None:
        """Infer the roles in the background and show them with `error`.

        Reopens the files unless given `open_columns`.
        """
        inputs, requested_roles = self._inputs, self._requested_roles

        def infer_roles(progress: Progress) -> tuple[ColumnStore, Roles]:
            columns = open_columns or ColumnStore(inputs, progress)
            return columns, guess_roles(columns, requested_roles)

        def on_done(result: tuple[ColumnStore, Roles]) -> None:
            self._requested_roles = drop_absent_columns(self._requested_roles, result[0])
            self._columns = result[0]
            self._show_error(error)
            self._show_columns(*result)

        def on_error(load_error: InputError) -> None:
            self._columns = None
            self._outcomes_card.hide()
            self._show_error(load_error)
            self._show_roles()

        self._session.jobs.run((self, "preview"), infer_roles, on_done, on_error)

    def _show_columns(self, columns: ColumnStore, roles: Roles) -> None:
        is_horizon_asked = self._error is not None and self._error.setting == "horizon"
        if self._error and is_horizon_asked and roles.duration is None:
            roles = replace(roles, duration=self._error.candidates[0])
        self._columns, self.roles = columns, roles
        self._update_controls()
        self._show_roles()
        # The positive class is not inferred until both outcomes and models are known.
        is_positive_unknown = (
            self._error is not None and self._error.setting in _SETTINGS_BEFORE_POSITIVE and not roles.positive
        )
        if is_horizon_asked:
            self.horizon.field.setFocus()
        self._outcomes_card.setVisible(roles.truth in columns.table.names and not is_positive_unknown)
        self.outcomes.show_truth(columns, roles)

    def _show_roles(self) -> None:
        head = self._columns.table.head if self._columns else None
        self.search.setVisible(head is not None and len(head.columns) > _MAX_COLUMNS_WITHOUT_SEARCH)
        highlighted_columns = self._error.candidates if self._error else ()
        if self._error and self._error.setting in ("outcomes", "positive"):
            highlighted_columns = (str(self.roles.truth),)
        is_grade_order_error = self._error is not None and self._error.setting == "grade_order"
        self.grade_orders.show_orders(self.roles, highlighted_columns if is_grade_order_error else ())
        self.horizon.setVisible(bool(self.roles.duration))
        self.grid.show_columns(head, self.roles, highlighted_columns, self.search.text())

    def _set_role(self, name: str, role: Role | None) -> None:
        previous_roles, self.roles = self.roles, self.roles.with_role(name, role)
        changed_keys = {role.key for role in ROLES if previous_roles.get_columns(role) != self.roles.get_columns(role)}
        if changed_keys & {"scores", "predicted"}:
            changed_keys |= {"scores", "predicted"}
        self._requested_roles = replace(
            self._requested_roles, **{key: getattr(self.roles, key) for key in changed_keys}
        )
        self._show_roles()
        if "truth" in changed_keys and self.roles.truth:
            self._requested_roles = self._requested_roles.with_truth(
                self.roles.truth, self._analysis_config.choices.is_frozen
            )
            self._reload_preview(self._columns, self._error)

    def _apply(self) -> None:
        roles = replace(self._requested_roles, task=self.task.value, date_order=self.date_order.value)
        roles = replace(roles, grade_orders=self.grade_orders.orders, season_length=self.season_length.value() or None)
        if self.roles.duration:
            try:
                roles = replace(roles, duration=self.roles.duration, horizon=self.horizon.parse_horizon())
            except InputError as error:
                self.message.setText(str(error.text))
                self.horizon.field.setFocus()
                return
        if changes := self.outcomes.changes:
            roles = replace(roles, truth=self.roles.truth, **changes)
        self._evaluate(roles)

    def _evaluate(self, roles: Roles) -> None:
        columns = self._columns if self._columns and self._columns.inputs == self._inputs else None
        self._session.loader.revise_config(replace(self._analysis_config, inputs=self._inputs, roles=roles), columns)
        self.accept()
