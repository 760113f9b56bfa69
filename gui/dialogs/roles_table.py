"""The table of a file's columns, each with its role and some of its values."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from PySide6.QtCore import Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu

from core.base.i18n import LazyString, _
from core.files.table import HeadSample
from core.settings.roles import ROLES, Role, Roles, ValueType
from gui.widgets import theme
from gui.widgets.basic import add_checkable_action, format_tooltip
from gui.widgets.grid import Grid
from gui.widgets.grid_content import EMPTY_CONTENT, GridContent, StyledCell

NAME_COLUMN, ROLE_COLUMN, VALUES_COLUMN = range(3)
_MAX_PREVIEW_VALUES = 8
_OUTCOME, _MODELS, _WEIGHTS, _GROUPS, _VARIABLES = _HEADINGS = (
    LazyString("Outcome"),
    LazyString("Models"),
    LazyString("Weights and amounts"),
    LazyString("Groups and time"),
    LazyString("Variables"),
)
# A role is listed under the heading for its type of values, unless its key is listed here.
_HEADING_BY_VALUE_TYPE = {ValueType.BY_TASK: _MODELS, ValueType.NUMBERS: _WEIGHTS}
_HEADING_BY_ROLE_KEY = {
    "truth": _OUTCOME,
    "duration": _OUTCOME,
    "grade": _MODELS,
    "model_column": _MODELS,
    "features": _VARIABLES,
}


def _group_roles() -> dict[LazyString, list[Role | None]]:
    """Return every role under its heading, and last None, for no role."""
    groups: dict[LazyString, list[Role | None]] = {heading: [] for heading in _HEADINGS}
    for role in ROLES:
        groups[_HEADING_BY_ROLE_KEY.get(role.key) or _HEADING_BY_VALUE_TYPE.get(role.holds, _GROUPS)].append(role)
    groups[_VARIABLES].append(None)
    return groups


def _format_value_preview(cells: list[str]) -> str:
    distinct = dict.fromkeys(" ".join(cell.split())[:40] for cell in cells[:400])
    preview_values = [value or _("(blank)") for value in islice(distinct, _MAX_PREVIEW_VALUES)]
    if len(distinct) > len(preview_values):
        preview_values.append("…")
    return "  ·  ".join(preview_values)


def _format_role(role: Role | None) -> str:
    return str(role.name) if role else _("Other")


class RolesTable(Grid):
    """A list of columns. A click or Enter on a row opens a menu of roles for that column."""

    role_selected = Signal(str, object)  # The column name, and its new role or None.

    def __init__(self) -> None:
        super().__init__(_("Columns"))
        self.column_names: list[str] = []
        self._roles = Roles()
        self.menu = QMenu(self)
        self.menu.setStyleSheet("QMenu { menu-scrollable: 1 }")
        self._role_actions = QActionGroup(self)  # Exclusive, since a column has one role.
        self.horizontalHeader().setStretchLastSection(True)
        self.cell_activated.connect(self._show_role_menu)

    def show_columns(
        self, head: HeadSample | None, roles: Roles, highlighted_columns: Sequence[str], search: str
    ) -> None:
        """List the columns whose names contain `search`, with `highlighted_columns` first and highlighted."""
        if head is None:
            self.set_content(EMPTY_CONTENT)
            return
        highlighted = {name for name in highlighted_columns if name in head.columns}
        matches = [name for name in head.columns if search.casefold() in name.casefold()]
        names = self.column_names = sorted(matches, key=lambda name: name not in highlighted)
        self._roles, colours = roles, theme.get_current()

        def get_cell(row: int, column: int) -> StyledCell:
            name = names[row]
            role, background = roles.get_role(name), colours.warning if name in highlighted else None
            if column == NAME_COLUMN:
                return StyledCell(name, background, bold=role is not None)
            if column == ROLE_COLUMN:
                foreground = colours.accent if role else colours.muted
                return StyledCell(f"{_format_role(role)} ▾", background, foreground, bold=role is not None)
            return StyledCell(_format_value_preview(head.columns[name]), background, colours.muted)

        def get_tooltip(row: int, column: int) -> str:
            return format_tooltip(get_cell(row, column).text) if column != ROLE_COLUMN else ""

        self.set_content(
            GridContent(len(names), [_("Column"), _("Role"), _("First values")], [False] * 3, get_cell, get_tooltip)
        )
        self.fit_columns([150, 130, 0])

    def _distribute_width(self) -> None:
        """Give the remaining width to the values column, regardless of its contents."""
        for column, width in enumerate(self._widths[:VALUES_COLUMN]):
            self.setColumnWidth(column, width)
        self.setColumnWidth(VALUES_COLUMN, 120)

    def _show_role_menu(self, row: int, _column: int) -> None:
        name = self.column_names[row]
        current_role = self._roles.get_role(name)
        self.menu.clear()
        for heading, roles in _group_roles().items():
            self.menu.addAction(str(heading)).setEnabled(False)
            for role in roles:
                select_role = partial(self.role_selected.emit, name, role)
                self._role_actions.addAction(
                    add_checkable_action(self.menu, _format_role(role), select_role, role == current_role)
                )
            self.menu.addSeparator()
        corner = self.visualRect(self.model().index(row, ROLE_COLUMN)).bottomLeft()
        self.menu.popup(self.viewport().mapToGlobal(corner))
