"""The sidebar's list of models."""

from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QFont, QIcon, QKeyEvent, QPainter, QPixmap
from PySide6.QtWidgets import QFrame, QHeaderView, QInputDialog, QMenu, QSizePolicy, QTreeWidget, QTreeWidgetItem

from core.analysis.comparison.metric_differences import get_ranking_metric, list_comparable_metrics
from core.analysis.evaluator import Evaluator
from core.base.i18n import _
from core.data.dataset import Model
from core.settings.roles import ScoreScale, TaskKind
from core.stats.metrics import Metric
from core.views.plotting import palette
from core.views.text_fitting import abbreviate_labels, truncate_to_width
from gui.dialogs.scaling import ScalingDialog
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import add_checkable_action, format_tooltip

_NAME_COLUMN, _DIRECTION_COLUMN, _MENU_COLUMN, _VALUE_COLUMN = range(4)
_SOURCE_COLUMN_ROLE = Qt.ItemDataRole.UserRole
_ROW_HEIGHT = 24
_NAME_WIDTH = 12  # In half-width characters.
_COLUMN_BY_KEY = {
    Qt.Key.Key_Return: _NAME_COLUMN,
    Qt.Key.Key_Enter: _NAME_COLUMN,
    Qt.Key.Key_R: _DIRECTION_COLUMN,
    Qt.Key.Key_F2: _MENU_COLUMN,
}


def _make_dot_icon(colour: str | None) -> QIcon:
    pixmap = QPixmap(32, 32)
    pixmap.fill(Qt.GlobalColor.transparent)
    if colour:
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colour))
            painter.drawEllipse(6, 6, 20, 20)
    return QIcon(pixmap)


def get_list_metric(evaluator: Evaluator) -> Metric[Any] | None:
    """Return the metric shown beside each model, which no threshold changes. None if there is nothing to compare."""
    if len(evaluator.models) < 2 or not evaluator.has_outcomes:
        return None
    if evaluator.has_scores or not list_comparable_metrics(evaluator):
        return evaluator.task.primary_metric
    return get_ranking_metric(evaluator)


def _disambiguate_names(names: list[str]) -> list[str]:
    """Return `names`, abbreviated if truncating them to the list's width would make two of them identical."""
    if len({truncate_to_width(name, _NAME_WIDTH) for name in names}) == len(names):
        return names
    return abbreviate_labels(names, _NAME_WIDTH)


class ModelList(QTreeWidget):
    """A list in which the checkbox includes a model, its name activates it and its arrow reverses its direction.

    An unchecked model keeps its row, so that the rows do not move under the pointer.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(columnCount=4)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self._session = session
        self._role_by_column: dict[str, str | None] = {}  # None for a column that cannot be unchecked.
        self._target_key: object = None  # Identifies the file and target that the listed models predict.
        self.menu = QMenu(self)
        self.setAccessibleName(_("Models"))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        self.header().setMinimumSectionSize(18)
        self.setColumnWidth(_DIRECTION_COLUMN, 20)
        self.setColumnWidth(_MENU_COLUMN, 22)
        self.header().moveSection(_VALUE_COLUMN, _NAME_COLUMN + 1)
        self.header().setSectionResizeMode(_VALUE_COLUMN, QHeaderView.ResizeMode.ResizeToContents)
        self._values: dict[str, str] = {}  # The formatted main metric, by source column.
        session.dataset_changed.connect(self.update_values)
        session.config_changed.connect(self.update_values)
        self._check_state_changed = False
        self.itemChanged.connect(self._on_check_state_changed)
        self.itemClicked.connect(self._on_item_clicked)

    @property
    def trailing_width(self) -> int:
        """The width of the columns to the right of the values."""
        return self.columnWidth(_DIRECTION_COLUMN) + self.columnWidth(_MENU_COLUMN) + 3

    def sizeHint(self) -> QSize:
        return QSize(120, self.topLevelItemCount() * _ROW_HEIGHT + 2)

    def minimumSizeHint(self) -> QSize:
        return QSize(120, _ROW_HEIGHT)

    def _get_included_models(self) -> dict[str, Model]:
        """Return the evaluated models, keyed by source column."""
        return {model.column: model for model in self._session.evaluator.dataset.models}

    @property
    def _model_role(self) -> str:
        return "scores" if self._session.evaluator.has_scores else "predicted"

    def _update_roles(self) -> None:
        analysis = self._session.analysis
        roles, names = analysis.load_result.roles, analysis.load_result.columns.table.names
        target_key = (analysis.config.inputs.main, roles.truth, roles.model_column, analysis.load_result.dataset.output)
        if target_key != self._target_key:
            self._target_key, self._role_by_column = target_key, {}
        unused_columns = set(names) - roles.reserved_columns
        self._role_by_column = {
            name: role
            for name, role in self._role_by_column.items()
            if name in unused_columns or name in self._get_included_models()
        }
        # One class's probability column cannot be removed without the others.
        is_class_probability = roles.task is TaskKind.MULTICLASS and self._session.evaluator.has_scores
        for name in self._get_included_models():
            role = roles.get_role(name)
            self._role_by_column[name] = role.key if role and not is_class_probability else None

    def rebuild_items(self) -> None:
        self._update_roles()
        current_row, scroll_position, included_models = (
            self.currentIndex().row(),
            self.verticalScrollBar().value(),
            self._get_included_models(),
        )
        with QSignalBlocker(self):
            self.clear()
            names = [self._session.evaluator.config.get_display_name(name) for name in self._role_by_column]
            for name, text in zip(self._role_by_column, _disambiguate_names(names), strict=True):
                self._add_model_item(name, text, included_models.get(name))
            if item := self.topLevelItem(current_row):
                self.setCurrentItem(item)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scroll_position)
        self.updateGeometry()
        self.setColumnHidden(_DIRECTION_COLUMN, not self._session.evaluator.has_scores)
        self._show_values(self._values)

    def update_values(self) -> None:
        """Compute each model's main metric in the background."""
        evaluator = self._session.evaluator

        def format_values(_progress: object) -> dict[str, str]:
            metric = get_list_metric(evaluator)
            if metric is None:
                return {}
            return {
                model.column: evaluator.evaluate_metric(metric, model.name, with_interval=False).text
                for model in evaluator.dataset.models
            }

        self._session.jobs.run((self, "values"), format_values, self._show_values)

    def _show_values(self, values: dict[str, str]) -> None:
        self._values = values
        self.setColumnHidden(_VALUE_COLUMN, not values)
        with QSignalBlocker(self):
            for item in self.findItems("", Qt.MatchFlag.MatchContains):
                item.setText(_VALUE_COLUMN, values.get(item.data(_NAME_COLUMN, _SOURCE_COLUMN_ROLE), ""))
                item.setTextAlignment(_VALUE_COLUMN, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def _add_model_item(self, name: str, text: str, model: Model | None) -> None:
        evaluator, colours = self._session.evaluator, theme.get_current()
        item = QTreeWidgetItem(self, [text, "", ""])
        item.setData(_NAME_COLUMN, _SOURCE_COLUMN_ROLE, name)
        item.setSizeHint(_NAME_COLUMN, QSize(0, _ROW_HEIGHT))
        item.setCheckState(_NAME_COLUMN, Qt.CheckState.Checked if model else Qt.CheckState.Unchecked)
        item.setIcon(_NAME_COLUMN, _make_dot_icon(palette.get_model_colour(evaluator, model.name) if model else None))
        item.setToolTip(_NAME_COLUMN, format_tooltip(name))
        if model is None:
            return
        item.setText(_MENU_COLUMN, "···")
        item.setForeground(_MENU_COLUMN, QColor(colours.muted))
        if model.name == evaluator.model:
            item.setFont(_NAME_COLUMN, QFont(self.font().families(), weight=QFont.Weight.DemiBold))
            for column_index in range(self.columnCount()):
                item.setBackground(column_index, QColor(colours.selection))
        if self._role_by_column[name] != "decisions" and evaluator.has_scores:
            item.setText(_DIRECTION_COLUMN, "↓" if model.low_is_positive else "↑")
            item.setForeground(_DIRECTION_COLUMN, QColor(colours.accent))
            direction = _("low is positive") if model.low_is_positive else _("high is positive")
            direction_tooltip = _("Direction: {direction}. Click, or press R, to reverse.", direction=direction)
            item.setToolTip(_DIRECTION_COLUMN, direction_tooltip)

    def _get_checked_columns(self, role: str) -> tuple[str, ...]:
        """Return the checked columns that have `role`. Reads the items, so that a change still loading is included."""
        items = self.findItems("", Qt.MatchFlag.MatchContains)
        checked_columns = [
            item.data(_NAME_COLUMN, _SOURCE_COLUMN_ROLE)
            for item in items
            if item.checkState(_NAME_COLUMN) == Qt.CheckState.Checked
        ]
        return tuple(name for name in checked_columns if self._role_by_column[name] == role)

    @property
    def addable_columns(self) -> list[str]:
        return [name for name in self._session.analysis.load_result.possible_models if name not in self._role_by_column]

    def add_model(self, name: str) -> None:
        self._assign_models((*self._get_checked_columns(self._model_role), name))

    def _assign_models(self, models: tuple[str, ...]) -> None:
        roles = self._session.analysis.load_result.roles
        if not self._session.evaluator.has_scores:
            self._session.loader.assign_roles(scores=roles.scores, predicted=models)
            return
        unlisted_decisions = (name for name in roles.decisions or () if name not in self._role_by_column)
        decisions = (*unlisted_decisions, *self._get_checked_columns("decisions"))
        self._session.loader.assign_roles(scores=models, predicted=(), decisions=decisions)

    def _on_check_state_changed(self, item: QTreeWidgetItem) -> None:
        self._check_state_changed = True
        name, models = item.data(_NAME_COLUMN, _SOURCE_COLUMN_ROLE), self._get_checked_columns(self._model_role)
        has_probabilities = self._session.analysis.load_result.roles.scores and not self._session.evaluator.has_scores
        if self._role_by_column[name] and (models or has_probabilities):
            self._assign_models(models)
            return
        with QSignalBlocker(self):
            item.setCheckState(
                _NAME_COLUMN, Qt.CheckState.Checked if name in self._get_included_models() else Qt.CheckState.Unchecked
            )

    def _on_item_clicked(self, item: QTreeWidgetItem, column_index: int) -> None:
        model = self._get_included_models().get(item.data(_NAME_COLUMN, _SOURCE_COLUMN_ROLE))
        was_checkbox_click, self._check_state_changed = self._check_state_changed, False
        if was_checkbox_click:
            return
        if model is None:
            item.setCheckState(_NAME_COLUMN, Qt.CheckState.Checked)
            self._check_state_changed = False
        elif column_index == _MENU_COLUMN:
            self._show_model_menu(item)
        elif column_index == _DIRECTION_COLUMN and item.text(_DIRECTION_COLUMN):
            self._reverse_direction(model.column, model.low_is_positive)
        else:
            self._session.update_config(model=model.name)

    def _reverse_direction(self, name: str, low_is_positive: bool) -> None:
        requested_roles = self._session.loader.requested_config.roles
        # Take into account a reversal that is still loading.
        low_is_positive = name not in requested_roles.high_is_positive and (
            low_is_positive or name in requested_roles.low_is_positive
        )
        low_columns = tuple(other for other in requested_roles.low_is_positive if other != name)
        high_columns = tuple(other for other in requested_roles.high_is_positive if other != name)
        if low_is_positive:
            self._session.loader.assign_roles(low_is_positive=low_columns, high_is_positive=(*high_columns, name))
        else:
            self._session.loader.assign_roles(low_is_positive=(*low_columns, name), high_is_positive=high_columns)

    def _set_scale(self, name: str, scale: ScoreScale) -> None:
        roles = self._session.loader.requested_config.roles
        scalings = {column: scaling for column, scaling in roles.scalings.items() if column != name}
        self._session.loader.assign_roles(scales=roles.scales | {name: scale}, scalings=scalings)

    def _show_rename_dialog(self, name: str, display_name: str) -> None:
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle(_("Rename a model"))
        dialog.setLabelText(_("Name"))
        dialog.setTextValue(display_name)
        dialog.textValueSelected.connect(partial(self._session.loader.rename_model, name))
        self._session.dataset_closing.connect(dialog.reject)
        dialog.open()

    def _show_model_menu(self, item: QTreeWidgetItem) -> None:
        name = item.data(_NAME_COLUMN, _SOURCE_COLUMN_ROLE)
        model = self._get_included_models().get(name)
        if model is None:
            return
        self.menu.clear()
        self.menu.addAction(_("Rename…"), partial(self._show_rename_dialog, name, model.name))
        if item.text(_DIRECTION_COLUMN):
            self.menu.addAction(_("Reverse it"), partial(self._reverse_direction, name, model.low_is_positive))
            self.menu.addSeparator()
            default_scale = ScoreScale.PROBABILITY if model.is_probability else ScoreScale.SCORE
            texts = {
                ScoreScale.PROBABILITY: _("A probability"),
                ScoreScale.PERCENT: _("A probability in percent"),
                ScoreScale.SCORE: _("Not a probability"),
            }
            current_scale = self._session.analysis.load_result.roles.scales.get(name, default_scale)
            for scale, text in texts.items():
                is_checked = scale is current_scale and model.scaling is None
                add_checkable_action(self.menu, text, partial(self._set_scale, name, scale), is_checked)
            if not (model.is_probability or model.grades):
                add_checkable_action(
                    self.menu,
                    _("Points with a scaling…"),
                    lambda: ScalingDialog(self, self._session, name).open(),
                    model.scaling is not None,
                )
        self.menu.popup(self.viewport().mapToGlobal(self.visualItemRect(item).bottomRight()))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        item = self.itemAt(event.pos()) if by_mouse else self.currentItem()
        if item:
            self._show_model_menu(item)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        item = self.currentItem()
        if item and event.key() in _COLUMN_BY_KEY:
            self._on_item_clicked(item, _COLUMN_BY_KEY[Qt.Key(event.key())])
        else:
            super().keyPressEvent(event)
            self._check_state_changed = False
