"""The bar that opens a tab: one verdict, and a drop-down list of the other findings behind it."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFrame, QSizePolicy, QVBoxLayout

from core.base.i18n import _
from core.settings.evaluation_config import AlertLevel
from core.views.conclusions import Conclusion, Verdict
from core.views.stability.status_tables import STATUS_LABELS
from gui.state.session import Session
from gui.widgets.basic import (
    LinkFrame,
    clear_layout,
    make_button,
    make_column,
    make_label,
    make_row,
    make_scroll_area,
    show_popup_at,
)

_MAX_LIST_HEIGHT = 440
_LIST_MARGIN, _SCROLL_BAR_WIDTH = 6, 12
_SYMBOLS = {AlertLevel.RED: "■", AlertLevel.AMBER: "▲", AlertLevel.GREEN: "○"}
_NOTE_SYMBOL = "•"


def _format_counts(verdict: Verdict) -> str:
    """Return the numbers of alarms and of notes behind the headline."""
    alarm_count = sum(conclusion.is_alarm for conclusion in verdict.others)
    note_count = len(verdict.others) - alarm_count
    texts = []
    if alarm_count:
        texts.append(_("1 alarm") if alarm_count == 1 else _("{n} alarms", n=alarm_count))
    if note_count:
        texts.append(_("1 note") if note_count == 1 else _("{n} notes", n=note_count))
    return _(", ").join(texts)


class FindingLine(LinkFrame):
    """A finding with its severity in colour and shape. The whole line is the link to its evidence."""

    def __init__(self, conclusion: Conclusion, is_headline: bool = False, status: AlertLevel | None = None) -> None:
        """An amber, red or green `status` is shown in place of the conclusion's own level."""
        super().__init__(conclusion.text)
        self.conclusion = conclusion
        level, symbol = conclusion.level, _SYMBOLS.get(conclusion.level, _NOTE_SYMBOL)
        if status and status in _SYMBOLS:
            level, symbol = status, str(STATUS_LABELS[status])
        self.symbol = make_label(symbol, level.value if level in _SYMBOLS else "muted")
        self.symbol.setMinimumWidth(13)
        self.symbol.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.label = make_label(conclusion.text, "title" if is_headline else "", wrap=True)
        self.setLayout(make_row(self.symbol, (self.label, 1), margins=(5, 3, 5, 3)))
        if level in _SYMBOLS:
            self.setAccessibleName(f"{STATUS_LABELS[level]} {conclusion.text}")
        if not (conclusion.evidence_keys or conclusion.page_key):  # Its evidence is the tab that it is on.
            self.setObjectName("")
            self.unsetCursor()
            self.setFocusPolicy(Qt.FocusPolicy.NoFocus)


class VerdictBar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.verdict: Verdict | None = None
        self.headline: FindingLine | None = None
        self.lines: list[FindingLine] = []  # Those of the list, built when it opens.
        self.setObjectName("card")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.list_button = make_button("", self._show_list, "link")
        self._headline_layout, self._list_layout = make_column(), make_column(spacing=0)
        self.header = make_row((self._headline_layout, 1), self.list_button, margins=(6, 3, 6, 3))
        self.setLayout(self.header)
        list_area = make_scroll_area(self._list_layout)
        list_area.setObjectName("transparent")
        list_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.popup = QFrame(self, Qt.WindowType.Popup)
        self.popup.setObjectName("decisions")
        # A click on the button closes the list, and must not open it again.
        self.popup.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)
        self.popup.setLayout(make_column(list_area, margins=(_LIST_MARGIN,) * 4))
        self.hide()

    @property
    def conclusions(self) -> list[Conclusion]:
        """The headline and the other findings, whether or not the list is open."""
        return [self.verdict.headline, *self.verdict.others] if self.verdict else []

    def show_verdict(self, verdict: Verdict | None) -> None:
        """Show `verdict`, or hide the bar if it is None."""
        self.setEnabled(True)
        if verdict != self.verdict:
            self.verdict, self.headline = verdict, None
            clear_layout(self._headline_layout)
            if verdict:
                self.headline = FindingLine(verdict.headline, is_headline=True, status=verdict.status)
                self._add_line(self.headline, self._headline_layout)
                self.list_button.setText(f"{_format_counts(verdict)} ▾")
                self.list_button.setVisible(bool(verdict.others))
            if self.popup.isVisible():
                self._show_list()
        self.setVisible(verdict is not None)

    def _add_line(self, line: FindingLine, layout: QVBoxLayout) -> None:
        line.activated.connect(self.popup.hide)
        line.activated.connect(partial(self._session.open_evidence, line.conclusion))
        layout.addWidget(line)
        line.show()

    def _show_list(self) -> None:
        clear_layout(self._list_layout)
        self.lines = [FindingLine(conclusion) for conclusion in self.conclusions[1:]]
        if not self.lines:
            self.popup.hide()
            return
        for line in self.lines:
            self._add_line(line, self._list_layout)
        height = self._list_layout.totalHeightForWidth(self.width() - 2 * _LIST_MARGIN - _SCROLL_BAR_WIDTH)
        self.popup.setFixedSize(self.width(), min(height + 2 * _LIST_MARGIN + 2, _MAX_LIST_HEIGHT))
        show_popup_at(self.popup, self.mapToGlobal(QPoint(0, self.height())))
