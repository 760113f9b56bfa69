"""The "Read as" section of the left panel. A line opens a popup with its reasons and undo actions."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QSizePolicy, QWidget

from core.base.i18n import _
from core.base.messages import Inference, SuggestedAction
from core.views.reading import ReadingLine, list_reading_lines
from gui.state.session import Session
from gui.widgets.basic import (
    ElidedLabel,
    LinkFrame,
    clear_layout,
    format_tooltip,
    make_button,
    make_column,
    make_label,
    make_row,
    make_scroll_area,
    show_popup_at,
)

_POPUP_WIDTH = 520
_LABEL_WIDTH = 72


class ReadingPanel(QWidget):
    """Hidden if the file has nothing but a truth and models, and nothing was inferred about those."""

    columns_dialog_requested = Signal()
    field_menu_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.links: dict[str, LinkFrame] = {}  # By the line's label, or by its text if it has none.
        self.lines: list[ReadingLine] = []
        self._line_layout = make_column(spacing=0)
        self._why_button = make_button(_("Reasons"), self.show_popup, "link")
        area = make_scroll_area(make_column(self._line_layout, None))
        area.setObjectName("transparent")
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        header = make_row(make_label(_("Read as"), "muted"), None, self._why_button)
        self.setLayout(make_column(header, (area, 1), spacing=2, margins=(0, 8, 0, 0)))
        self.popup = QFrame(self, Qt.WindowType.Popup)
        self.popup.setObjectName("decisions")
        self._grid = QGridLayout(self.popup)
        self._grid.setContentsMargins(14, 8, 10, 12)
        self._grid.setVerticalSpacing(1)
        self._grid.setColumnStretch(0, 1)
        session.dataset_changed.connect(self._update_lines)
        self.hide()

    def _update_lines(self) -> None:
        self.popup.hide()
        self.setEnabled(False)
        analysis = self._session.analysis
        # Listing the inputs profiles every column.
        self._session.jobs.run((self, "lines"), lambda _progress: list_reading_lines(analysis), self._show_lines)

    def _show_lines(self, lines: list[ReadingLine]) -> None:
        clear_layout(self._line_layout)
        self.lines = lines
        self.setEnabled(True)
        self.links = {line.label or line.text: self._add_line(line) for line in self.lines}
        self._why_button.setVisible(bool(self._session.analysis.list_inferences()))
        self.setVisible(bool(self.lines))

    def _add_line(self, line: ReadingLine) -> LinkFrame:
        link = LinkFrame(f"{line.label} {line.text}".strip())
        if line.label:
            label, value = ElidedLabel(line.label, "muted"), ElidedLabel(line.text)
            label.setFixedWidth(_LABEL_WIDTH)
            label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
            value.setToolTip(format_tooltip(line.details))
            link.setLayout(make_row(label, (value, 1), spacing=4, margins=(6, 3, 2, 3)))
        else:
            link.setToolTip(format_tooltip(line.details))
            link.setLayout(make_row(make_label(line.text, wrap=True), margins=(6, 3, 2, 3)))
        if line.inferences:
            link.activated.connect(partial(self._show_inferences, line.inferences, link))
        else:
            link.activated.connect(self.columns_dialog_requested)
        self._line_layout.addWidget(link)
        return link

    def show_popup(self) -> None:
        """Show every inference, including those of the truth, the task and the field."""
        self._show_inferences(self._session.analysis.list_inferences(), self._why_button)

    def _show_inferences(self, inferences: Sequence[Inference], anchor: QWidget) -> None:
        clear_layout(self._grid)
        for index, inference in enumerate(inferences):
            title = make_label(inference.heading, "title", wrap=True)
            title.setContentsMargins(0, 8, 0, 0)
            self._grid.addWidget(title, 2 * index, 0)
            self._grid.addWidget(make_label(str(inference.reason), "muted", wrap=True), 2 * index + 1, 0)
            undo_button = make_button(
                str(inference.undo_action.label), partial(self._undo_inference, inference.undo_action), "link"
            )
            self._grid.addWidget(undo_button, 2 * index, 1, 2, 1, Qt.AlignmentFlag.AlignRight)
        self.popup.setFixedSize(_POPUP_WIDTH, self._grid.totalHeightForWidth(_POPUP_WIDTH))
        show_popup_at(self.popup, anchor.mapToGlobal(QPoint(anchor.width() + 4, 0)))

    def _undo_inference(self, action: SuggestedAction) -> None:
        self.popup.hide()
        if action.option.startswith("--vocabulary"):
            self.field_menu_requested.emit()
        elif action.needs_user_input:
            self.columns_dialog_requested.emit()
        else:
            self._session.apply_suggested_action(action)
