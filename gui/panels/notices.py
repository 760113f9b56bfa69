"""The bar of notices and errors, each with a button for its suggested action."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from core.base.i18n import LazyString, _
from core.base.messages import Notice
from gui.state.session import Session
from gui.widgets.basic import clear_layout, make_button, make_column, make_frame, make_label, make_row

_MAX_COLLAPSED_ENTRIES, _MAX_EXPANDED_ENTRIES = 2, 8


@dataclass(frozen=True)
class _NoticeEntry:
    text: LazyString
    action: tuple[str, Callable[[], None]] | None = None  # The button's label and callback.


class NoticeBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.error: LazyString | None = None
        self.notices: list[Notice] = []
        self._dismissed: set[str] = set()
        self._is_expanded = False
        self._layout = make_column(spacing=4)
        self.setLayout(self._layout)
        self.hide()
        session.dataset_changed.connect(self._on_dataset_changed)
        session.config_changed.connect(self._refresh_notices)
        session.error_occurred.connect(self._set_error)
        session.status_message.connect(self._clear_error)
        session.dataset_closing.connect(self._reset_state)

    def _reset_state(self) -> None:
        self._dismissed, self._is_expanded = set(), False

    def _on_dataset_changed(self) -> None:
        self.error, self.notices = None, []
        self._rebuild_entries()
        self._refresh_notices()

    def _refresh_notices(self) -> None:
        analysis = self._session.analysis
        self._session.jobs.run((self, "notices"), lambda _progress: analysis.list_notices(), self._set_notices)

    def _set_notices(self, notices: list[Notice]) -> None:
        self.notices = notices
        self._rebuild_entries()

    def _set_error(self, error: LazyString | None) -> None:
        if error is not self.error:
            self.error = error
            self._rebuild_entries()

    def _clear_error(self) -> None:
        self._set_error(None)

    def _dismiss_notice(self, text: LazyString) -> None:
        self._dismissed.add(str(text))
        self._rebuild_entries()

    def _expand(self) -> None:
        self._is_expanded = True
        self._rebuild_entries()

    def _build_entries(self) -> list[_NoticeEntry]:
        """Return the entries not yet dismissed: offers to reuse settings or extend the history, then the notices."""
        session, loader, entries = self._session, self._session.loader, []
        if reusable_settings := loader.reusable_settings:
            text = LazyString(
                "The settings, cutoff and reference of “{file}” suit this file too.",
                file=reusable_settings.settings.data_file_name,
            )
            reuse_settings = partial(loader.reuse_settings, reusable_settings, session.analysis.config.inputs)
            entries.append(_NoticeEntry(text, (_("Use them"), reuse_settings)))
        if loader.history_path and loader.can_add_to_history:
            text = LazyString("“{file}” can keep this data's figures, without its rows.", file=loader.history_path.name)
            entries.append(_NoticeEntry(text, (_("Add to its history"), loader.add_to_history)))
        for notice in self.notices:
            if action := notice.action:
                entries.append(
                    _NoticeEntry(notice.text, (str(action.label), partial(session.apply_suggested_action, action)))
                )
            else:
                entries.append(_NoticeEntry(notice.text))
        return [entry for entry in entries if str(entry.text) not in self._dismissed]

    def _add_line(self, frame_name: str, text: LazyString, buttons: list[QWidget], dismiss: Callable[[], None]) -> None:
        message, close_button = make_label(str(text), wrap=True), make_button("×", dismiss, "link")
        message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        close_button.setAccessibleName(_("Dismiss"))
        self._layout.addWidget(
            make_frame(frame_name, make_row((message, 1), *buttons, close_button, margins=(10, 3, 4, 3)))
        )

    def _rebuild_entries(self) -> None:
        clear_layout(self._layout)
        if self.error:
            self._add_line("error", self.error, [], self._clear_error)
        entries = self._build_entries()
        visible_entries = entries[: _MAX_EXPANDED_ENTRIES if self._is_expanded else _MAX_COLLAPSED_ENTRIES]
        for entry in visible_entries:
            buttons: list[QWidget] = []
            if entry.action:
                buttons.append(make_button(*entry.action, "link"))
            if entry is visible_entries[-1] and len(entries) > len(visible_entries) and not self._is_expanded:
                buttons.append(make_button(_("{n} more", n=len(entries) - len(visible_entries)), self._expand, "link"))
            self._add_line("notice", entry.text, buttons, partial(self._dismiss_notice, entry.text))
        self.setVisible(bool(self._layout.count()))
