"""The status bar: row counts, status messages and job progress."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QProgressBar, QStatusBar

from core.base.i18n import LazyString, _
from core.views.overview.row_counts import build_row_count_table, format_rows_used
from core.views.phrases import describe_selection
from gui.state.session import Session
from gui.widgets.basic import Dialog, ElidedLabel, make_button, make_column, make_label, make_timer


@contextmanager
def _use_system_libraries() -> Iterator[None]:
    """Temporarily unset LD_LIBRARY_PATH in a Linux bundle, so that child programs do not load its libraries."""
    bundle_library_path = os.environ.pop("LD_LIBRARY_PATH", None) if getattr(sys, "frozen", False) else None
    try:
        yield
    finally:
        if bundle_library_path:
            os.environ["LD_LIBRARY_PATH"] = bundle_library_path


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.setContentsMargins(8, 0, 8, 0)
        self.rows_label = ElidedLabel(variant="muted")
        self.details_button = make_button(_("Rows left out…"), self._show_row_counts, "link")
        self.stage_label = make_label(variant="muted")
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setFixedWidth(180)
        self.cancel_button = make_button(_("Cancel"), session.jobs.cancel_foreground, "link")
        self._message = make_label(variant="muted")
        self._message_timer = make_timer(self, 15_000, self._clear_message)
        self.open_export_button = make_button(_("Open it"), self._open_export, "link")
        self._export_path = Path()
        self.addWidget(self.rows_label, 1)
        for widget in (
            self._message,
            self.open_export_button,
            self.stage_label,
            self._progress_bar,
            self.cancel_button,
            self.details_button,
        ):
            self.addPermanentWidget(widget)
        self.details_button.hide()
        self._clear_message()
        self._hide_progress()
        self.setMinimumHeight(26)
        session.dataset_changed.connect(self._update_row_counts)
        session.config_changed.connect(self._update_row_counts)
        session.exported.connect(self._on_exported)
        session.status_message.connect(self._show_message)
        session.error_occurred.connect(self._on_error)
        session.dataset_closing.connect(self._clear_message)
        session.jobs.progress_changed.connect(self._show_progress)
        session.jobs.finished.connect(self._hide_progress)

    def _update_row_counts(self) -> None:
        evaluator = self._session.evaluator
        dataset, text = evaluator.dataset, format_rows_used(evaluator.dataset)
        if selection_text := describe_selection(evaluator):
            row_count = evaluator.subset.labeled_row_count or evaluator.subset.row_count
            text += "  ·  " + _("Showing {n}: {rows}", n=f"{row_count:,}", rows=selection_text)
        self.rows_label.setText(text)
        self.details_button.setVisible(bool(dataset.exclusions))

    def _show_message(self, text: LazyString) -> None:
        self._clear_message()
        self._message.setText(str(text))
        self._message_timer.start()

    def _on_error(self, error: LazyString | None) -> None:
        """Clear the status message, so that an earlier “Saved” is not shown beside a save error."""
        if error:
            self._clear_message()

    def _clear_message(self) -> None:
        self._message.clear()
        self.open_export_button.hide()

    def _on_exported(self, path: Path) -> None:
        self._export_path = path
        self.open_export_button.show()

    def _open_export(self) -> None:
        with _use_system_libraries():
            QDesktopServices.openUrl(QUrl.fromLocalFile(self._export_path))

    def _show_progress(self, stage: LazyString, fraction: float | None) -> None:
        self.stage_label.setText(str(stage))
        self._progress_bar.setRange(0, 0 if fraction is None else 100)
        self._progress_bar.setValue(round(100 * (fraction or 0)))
        for widget in (self.stage_label, self._progress_bar, self.cancel_button):
            widget.show()

    def _hide_progress(self) -> None:
        for widget in (self.stage_label, self._progress_bar, self.cancel_button):
            widget.hide()

    def _show_row_counts(self) -> None:
        # Imported lazily, since the welcome page does not need the cards.
        from gui.panels.cards import TableCard

        dialog, card = Dialog(self, _("Rows read and used")), TableCard(self._session)
        dialog.setLayout(make_column(card, None, margins=(10, 10, 10, 10)))
        card.set_table(build_row_count_table(self._session.evaluator.dataset))
        dialog.resize(card.grid.natural_width + 60, 0)
        dialog.open()
