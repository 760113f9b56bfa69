"""The sidebar, which says how the file was read, and changes the field, the task and the main roles."""

from functools import partial
from typing import Final, Literal

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QLabel, QMenu

from core.base.i18n import _
from core.data.columns.outcome_rules import NumericCondition
from core.data.dataset import OutputType
from core.export.document.audit import TASK_NAMES
from core.settings.roles import NO_COLUMN, TaskKind
from core.views.profiles import PROFILES
from gui.dialogs.outcomes import OutcomeDialog
from gui.panels.model_list import ModelList, get_list_metric
from gui.panels.reading import ReadingPanel
from gui.panels.scrolling_page import is_minimal_dataset
from gui.panels.targets import TargetComboBox
from gui.state.session import Session
from gui.widgets.basic import ElidedLabel, escape_ampersands, make_button, make_column, make_label, make_row, make_timer
from gui.widgets.fields import ValueComboBox, to_options

_EDIT_OUTCOMES: Final = True  # The value of the entry that opens the outcome dialog.
_MAX_MENU_MODELS = 30


class Sidebar(QFrame):
    columns_dialog_requested = Signal()
    model_file_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("card")
        self.setFixedWidth(232)
        self._file_label = ElidedLabel(variant="title")
        self.field = ValueComboBox(_("Field"), session.set_vocabulary)
        self.task = ValueComboBox(_("Task"), lambda task: session.loader.assign_roles(task=task))
        self.truth = ValueComboBox(_("Truth"), lambda name: session.loader.assign_roles(truth=name))
        self.target = TargetComboBox(session, self)
        self.positive = ValueComboBox(_("Positive"), self._on_positive_selected)
        self.weight = ValueComboBox(_("Weight"), lambda name: session.loader.assign_roles(weight=name))
        self.count = ValueComboBox(_("Count"), lambda name: session.loader.assign_roles(count=name or NO_COLUMN))
        self.models = ModelList(session)
        self.reading = ReadingPanel(session)
        self.reading.columns_dialog_requested.connect(self.columns_dialog_requested)
        self.reading.field_menu_requested.connect(self.field.showPopup)
        self._captions: dict[ValueComboBox, QLabel] = {}
        self._upper_form, self._lower_form = (
            self._build_form(self.field, self.task, self.target, self.truth, self.positive),
            self._build_form(self.weight, self.count),
        )
        self.add_button = make_button(_("+ Add…"), variant="link")
        self.add_menu = QMenu(self)
        self.add_menu.setStyleSheet("QMenu { menu-scrollable: 1 }")
        self.add_menu.aboutToShow.connect(self._populate_add_menu)
        self.add_button.setMenu(self.add_menu)
        columns_button = make_button(_("Columns…"), self.columns_dialog_requested.emit, "link")
        self._model_caption = ElidedLabel(variant="small")
        self._model_caption.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        captions = make_row(make_label(_("Models"), "muted"), (self._model_caption, 1))
        layout_items = (
            self._file_label,
            self._upper_form,
            captions,
            self.models,
            make_row(self.add_button, None, columns_button),
            self._lower_form,
            (self.reading, 100),
            None,
        )
        self.setLayout(make_column(*layout_items, spacing=6, margins=(10, 10, 10, 10)))
        # Coalesced and deferred: the model list must not be rebuilt while it handles the click that caused the
        # change.
        self._refresh_timer = make_timer(self, 2, self.update_widgets)
        # `jobs.finished` reverts a selection whose job failed or was cancelled.
        for signal in (session.dataset_changed, session.config_changed, session.jobs.finished):
            signal.connect(self._refresh_timer.start)

    def _build_form(self, *combo_boxes: ValueComboBox) -> QFormLayout:
        form = QFormLayout()
        form.setSpacing(6)
        for combo_box in combo_boxes:
            self._captions[combo_box] = make_label(combo_box.accessibleName(), "muted")
            self._captions[combo_box].setMinimumWidth(56)
            form.addRow(self._captions[combo_box], combo_box)
        return form

    def _on_positive_selected(self, name: str | Literal[True] | None) -> None:
        if name is _EDIT_OUTCOMES:
            OutcomeDialog(self, self._session).open()
            self._refresh_timer.start()
        elif name != self._session.loader.requested_config.roles.positive or name is None:
            self._session.loader.assign_roles(positive=name, also_positive=())

    def _populate_add_menu(self) -> None:
        self.add_menu.clear()
        for name in self.models.addable_columns[:_MAX_MENU_MODELS]:
            self.add_menu.addAction(escape_ampersands(name), partial(self.models.add_model, name))
        if len(self.models.addable_columns) > _MAX_MENU_MODELS:
            self.add_menu.addAction(_("Columns…"), self.columns_dialog_requested.emit)
        self.add_menu.addSeparator()
        self.add_menu.addAction(_("From a file…"), self.model_file_requested.emit)
        if self.target.can_add_target:
            self.add_menu.addSeparator()
            self.add_menu.addAction(_("Add a target…"), self.target.open_add_dialog)

    def _update_classes(self) -> None:
        load_result = self._session.analysis.load_result
        roles = load_result.roles
        options: list[tuple[object, str]] = [*to_options(load_result.labels)]
        if roles.also_positive or NumericCondition.parse(roles.positive):
            options = [(roles.positive, str(load_result.dataset.positive_label))]
        if roles.task is TaskKind.MULTICLASS:
            options.insert(0, (None, _("All classes")))
        self.positive.set_options([*options, (_EDIT_OUTCOMES, _("Outcomes…"))], roles.positive)
        # These labels depend on the vocabulary.
        for combo_box, name in ((self.truth, _("Truth")), (self.positive, _("Positive"))):
            combo_box.setAccessibleName(name)
            self._captions[combo_box].setText(name)
        has_classes = load_result.dataset.output is not OutputType.VALUES and not roles.is_label_set
        self._upper_form.setRowVisible(self.positive, has_classes)

    def update_widgets(self) -> None:
        if self._session.current_analysis is None:
            return
        analysis, evaluator = self._session.analysis, self._session.evaluator
        roles, table = analysis.load_result.roles, analysis.load_result.columns.table
        self._file_label.setText(
            f"{analysis.file_name} › {table.source.sheet}" if len(table.sheets) > 1 else analysis.file_name
        )
        self.field.set_options([(key, PROFILES[key].name) for key in analysis.available_domains], analysis.domain)
        # For a file of two columns, the View menu suffices.
        self._upper_form.setRowVisible(self.field, self.field.count() > 1 and not is_minimal_dataset(analysis))
        has_targets = evaluator.dataset.targets is not None
        tasks = [task for task in TASK_NAMES if has_targets or task is not TaskKind.MULTILABEL]
        self.task.set_options([(task, TASK_NAMES[task]) for task in tasks], roles.task)
        self.target.update_options()
        self._upper_form.setRowVisible(self.target, has_targets)
        self._upper_form.setRowVisible(self.truth, not has_targets)
        self.truth.set_options(to_options(dict.fromkeys([*table.names, str(roles.truth)])), roles.truth)
        self._update_classes()
        metric = get_list_metric(evaluator)
        self._model_caption.setContentsMargins(0, 0, self.models.trailing_width if metric else 0, 0)
        if metric:
            self._model_caption.setText(str(metric.name))
        elif not evaluator.has_scores:
            self._model_caption.setText("")
        elif evaluator.dataset.get_model(evaluator.model).low_is_positive:
            self._model_caption.setText(f"{_('low is positive')} ↓")
        else:
            self._model_caption.setText(f"{_('high is positive')} ↑")
        self.models.rebuild_items()
        for combo_box, name in ((self.weight, roles.weight), (self.count, roles.count)):
            combo_box.set_options(to_options(table.names, _("none")), name)
            self._lower_form.setRowVisible(combo_box, bool(name))
