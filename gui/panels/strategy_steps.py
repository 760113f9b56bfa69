"""The controls for the steps that precede the general cutoff: rules, the decision matrix and segment cutoffs."""

from collections.abc import Iterable
from dataclasses import replace

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem, QWidget

from core.analysis.evaluator import Evaluator
from core.analysis.performance import strategy
from core.analysis.performance.decision_matrix import create_matrix
from core.analysis.thresholds.routing import format_rule
from core.base.i18n import _
from core.settings.evaluation_config import Condition, DecisionMatrix, RejectRule, ZoneKey
from core.views.table import Table
from gui.dialogs.filter import FilterDialog
from gui.panels.cards import TableCard
from gui.panels.controls import revert_on_abort
from gui.panels.segment_cutoffs import SegmentCutoffList, set_segment_cutoff
from gui.state.session import Session
from gui.widgets.basic import make_button, make_column, make_label, make_row
from gui.widgets.fields import LabeledField, ValueComboBox

_MAX_VISIBLE_RULES, _RULE_HEIGHT = 6, 22
_RULE_INDEX_ROLE = Qt.ItemDataRole.UserRole
_NEXT_ZONE: dict[ZoneKey | None, ZoneKey | None] = {
    None: "reject",
    "reject": "review",
    "review": "approve",
    "approve": None,
}


def _set_matrix(session: Session, matrix: DecisionMatrix | None) -> None:
    model = session.evaluator.model
    models = session.pending_config.with_model(model, matrix=matrix).models
    session.update_config_async(models=models, model=model, approvals=True)


class DecisionMatrixCard(TableCard):
    """The decision matrix, in which each click gives a cell its next zone."""

    def set_table(self, table: Table) -> None:
        hint = _("Click a cell to reject, review or approve it.")
        super().set_table(replace(table, notes=[hint, *table.notes]))
        self.grid.viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def _on_cell_activated(self, view_row: int, column: int) -> None:
        matrix = self.session.pending_config.get_model_config(self.session.evaluator.model).matrix
        if matrix and column:
            zones = {(cell.row, cell.column): cell.zone for cell in matrix.cells}
            zone = _NEXT_ZONE[zones.get((view_row, column - 1))]
            _set_matrix(self.session, matrix.with_cell(view_row, column - 1, zone))


class RuleList(QWidget):
    """The rules in order. Each is switched by its check box, and moved by dragging or with the buttons."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._rules: list[RejectRule] = []  # Each item stores its index in this list.
        self.list = QListWidget()
        self.list.setAccessibleName(_("Rules"))
        self.list.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFixedWidth(300)
        self.list.itemChanged.connect(self._apply_items)
        self.list.model().rowsMoved.connect(self._apply_items)
        self.list.currentRowChanged.connect(self._update_buttons)
        self._buttons = (
            make_button(_("Move up"), lambda: self._move_current(-1), "link"),
            make_button(_("Move down"), lambda: self._move_current(1), "link"),
            make_button(_("+ Condition"), self._open_condition_dialog, "link"),
            make_button(_("Remove the rule"), self._remove_current, "link"),
        )
        hint = make_label(_("Ticked rules reject in this order, before the cutoff. Drag to reorder."), "small", True)
        self.setLayout(make_row(self.list, (make_column(hint, make_row(*self._buttons, None), None, spacing=2), 1)))

    def _read_items(self) -> list[RejectRule]:
        return [
            replace(self._rules[item.data(_RULE_INDEX_ROLE)], is_enabled=item.checkState() == Qt.CheckState.Checked)
            for item in map(self.list.item, range(self.list.count()))
        ]

    def _apply_rules(self, rules: Iterable[RejectRule]) -> None:
        self._session.update_config_async(reject_rules=tuple(dict.fromkeys(rules)), approvals=True)

    def _apply_items(self) -> None:
        self._apply_rules(self._read_items())

    def add_rule(self, condition: Condition) -> None:
        self._apply_rules([*self._read_items(), RejectRule(conditions=(condition,))])

    def _move_current(self, offset: int) -> None:
        index = self.list.currentRow()
        self.list.insertItem(index + offset, self.list.takeItem(index))
        self.list.setCurrentRow(index + offset)
        self._apply_items()

    def _remove_current(self) -> None:
        self.list.takeItem(self.list.currentRow())
        self._apply_items()

    def _open_condition_dialog(self) -> None:
        rules, index = self._read_items(), self.list.currentRow()

        def add_condition(condition: Condition) -> None:
            rules[index] = replace(rules[index], conditions=(*rules[index].conditions, condition))
            self._apply_rules(rules)

        FilterDialog(self, self._session, _("Reject rule"), add_condition).open()

    def _update_buttons(self) -> None:
        index, last_index = self.list.currentRow(), self.list.count() - 1
        states = index > 0, 0 <= index < last_index, index >= 0, index >= 0
        for button, is_enabled in zip(self._buttons, states, strict=True):
            button.setEnabled(is_enabled)

    def show_rules(self, rules: list[RejectRule]) -> None:
        if rules != self._read_items():
            current_index = self.list.currentRow()
            self.list.clear()
            self._rules = rules
            for index, rule in enumerate(rules):
                item = QListWidgetItem(format_rule(rule))
                item.setData(_RULE_INDEX_ROLE, index)
                item.setCheckState(Qt.CheckState.Checked if rule.is_enabled else Qt.CheckState.Unchecked)
                item.setSizeHint(QSize(0, _RULE_HEIGHT))
                self.list.addItem(item)
            self.list.setCurrentRow(min(current_index, len(rules) - 1))
        if rules:
            visible_count = min(max(len(rules), 2), _MAX_VISIBLE_RULES)
            self.list.setFixedHeight(visible_count * _RULE_HEIGHT + 2 * self.list.frameWidth() + 2)
        self._update_buttons()
        self.setVisible(bool(rules))


class StrategyStepControls(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.rules, self.segment_cutoffs = RuleList(session), SegmentCutoffList(session)
        self.second_score = ValueComboBox(_("Decision matrix with"), self._select_second_score)
        self._labeled_second_score = LabeledField(self.second_score)
        self._add_buttons = (
            make_button(_("+ Rule"), self._open_rule_dialog, "link"),
            make_button(_("+ Segment cutoff"), self._open_segment_dialog, "link"),
        )
        top_row = make_row(*self._add_buttons, self._labeled_second_score, None)
        self.setLayout(make_column(top_row, self.rules, self.segment_cutoffs, spacing=4, margins=(4, 0, 0, 0)))
        revert_on_abort(session, self.second_score)
        session.jobs.aborted.connect(self._restore_controls)

    def _open_rule_dialog(self) -> None:
        FilterDialog(self, self._session, _("Reject rule"), self.rules.add_rule).open()

    def _open_segment_dialog(self) -> None:
        session = self._session

        def add_cutoff(condition: Condition) -> None:
            set_segment_cutoff(session, [condition], session.evaluator.threshold)

        FilterDialog(self, session, _("Segment with its own cutoff"), add_cutoff).open()

    def _select_second_score(self, column: str | None) -> None:
        evaluator = self._session.evaluator
        matrix = evaluator.config.get_model_config(evaluator.model).matrix
        if column is None:
            _set_matrix(self._session, None)
        elif matrix is None or matrix.second_score != column:
            _set_matrix(self._session, create_matrix(evaluator, evaluator.config.get_display_name(column)))

    def _restore_controls(self) -> None:
        """Show the applied settings again, since a failed or cancelled change was not applied."""
        if self.isVisible():
            self.update_controls(self._session.evaluator)

    def update_controls(self, evaluator: Evaluator) -> None:
        rules, has_columns = strategy.list_rules(evaluator), bool(evaluator.grouping.column_index.attribute_columns)
        self.rules.show_rules(rules)
        self.segment_cutoffs.update_from(evaluator)
        # The labels follow the field, which can change after the buttons are built.
        for button, label in zip(self._add_buttons, (_("+ Rule"), _("+ Segment cutoff")), strict=True):
            button.setText(label)
            button.setVisible(has_columns)
        options: list[tuple[str | None, str]] = [(None, _("none"))]
        options += ((model.column, model.name) for model in evaluator.dataset.models if model.name != evaluator.model)
        matrix = evaluator.config.get_model_config(evaluator.model).matrix
        self.second_score.set_options(options, matrix and matrix.second_score, fit_width=True)
        self._labeled_second_score.setVisible(len(options) > 1)
        is_relevant = bool(rules) or strategy.is_strategy_enabled(evaluator)
        self.setVisible(is_relevant)
