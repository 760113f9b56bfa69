"""The report dialog's menus of further segment columns and of added cards."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu

from core.base.concurrency import Progress
from core.base.i18n import _
from core.export.document.additions import build_card_block
from core.settings.analysis_config import ReportCard
from gui.state.session import Session
from gui.widgets.basic import make_button

_MAX_LISTED_COLUMNS = 200
_MAX_BUTTON_TEXT_LENGTH = 36


def _escape_mnemonics(text: str) -> str:
    return text.replace("&", "&&")


class ReportAdditions:
    """Edits `segment_columns` and `cards`, calling `on_change` after each edit."""

    def __init__(self, session: Session, on_change: Callable[[], None]) -> None:
        analysis = session.analysis
        self._jobs, self._on_change = session.jobs, on_change
        self.segment_columns, self.cards = analysis.config.report.segment_columns, analysis.config.report.cards
        self.segment_button, self.card_button = make_button(""), make_button("")
        self._segment_menu, self._card_menu = QMenu(self.segment_button), QMenu(self.card_button)
        self.segment_button.setMenu(self._segment_menu)
        self.card_button.setMenu(self._card_menu)
        candidates = session.evaluator.grouping.column_index.attribute_columns[:_MAX_LISTED_COLUMNS]
        for column in dict.fromkeys([*self.segment_columns, *candidates]):
            action = self._segment_menu.addAction(_escape_mnemonics(column))
            action.setCheckable(True)
            action.setChecked(column in self.segment_columns)
            action.toggled.connect(partial(self._on_column_toggled, column))
        self.has_segment_columns = not self._segment_menu.isEmpty()
        self._update_buttons()

        def build_titles(_progress: Progress) -> dict[ReportCard, str]:
            return {card: build_card_block(analysis, card)[0] for card in analysis.config.report.cards}

        if self.cards:
            self._jobs.run((self.card_button, "titles"), build_titles, self._fill_card_menu)

    def cancel_jobs(self) -> None:
        self._jobs.cancel((self.card_button, "titles"))

    def _fill_card_menu(self, titles: dict[ReportCard, str]) -> None:
        for card, title in titles.items():
            action = self._card_menu.addAction(_escape_mnemonics(title))
            action.setCheckable(True)
            action.setChecked(True)
            action.toggled.connect(partial(self._on_card_toggled, card))

    def _update_buttons(self) -> None:
        text = _(", ").join(self.segment_columns) or _("Choose…")
        if len(text) > _MAX_BUTTON_TEXT_LENGTH:
            text = _("{n} selected", n=len(self.segment_columns))
        self.segment_button.setText(_escape_mnemonics(text))
        self.card_button.setText(_("{n} selected", n=len(self.cards)))

    def _on_column_toggled(self, column: str, is_checked: bool) -> None:
        others = tuple(other for other in self.segment_columns if other != column)
        self.segment_columns = (*others, column) if is_checked else others
        self._update_buttons()
        self._on_change()

    def _on_card_toggled(self, card: ReportCard, is_checked: bool) -> None:
        others = tuple(other for other in self.cards if other != card)
        self.cards = (*others, card) if is_checked else others
        self._update_buttons()
        self._on_change()
