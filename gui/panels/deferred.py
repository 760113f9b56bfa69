"""Panels for slow, cancellable work that reads every variable without blocking the rest of the page."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from core.analysis.diagnostics.feature_binning import is_cheap_to_bin
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _
from core.base.messages import InputError
from core.views.diagnostics.sections import DeferredSection
from core.views.table import Table
from gui.panels.cards import TableCard
from gui.state.session import Session
from gui.widgets.basic import make_button, make_column, make_label, make_row, make_timer

# Lets the page's charts paint first: work on every core would stall them noticeably.
_SLOW_WORK_DELAY_MS = 170
_FAST_WORK_DELAY_MS = 40
_MAX_FAST_ROWS = 100_000


class JobPlaceholder(QWidget):
    """A status line shown while a job runs. It reports a cancellation or an error."""

    def __init__(self, session: Session, description: LazyString, resume: Callable[[], object]) -> None:
        super().__init__()
        self._session, self._description = session, description
        self.status_label, self.resume_button = (
            make_label(variant="muted", wrap=True),
            make_button(_("Resume"), resume, "link"),
        )
        self.setLayout(make_row((self.status_label, 1), self.resume_button, margins=(4, 0, 0, 0)))
        self.hide()
        # Most results are cached and arrive before the timeout, so the layout does not shift for them.
        self._show_timer = make_timer(self, 200, self.show)
        session.jobs.finished.connect(self._on_jobs_finished)

    def run_job(self, work: Callable[[Progress], Any], on_done: Callable[[Any], None]) -> None:
        def on_result(result: Any) -> None:
            self._dismiss()
            on_done(result)

        self._session.jobs.run((self, "deferred"), work, on_result, self._on_error, foreground=True)
        self._set_status(f"{self._description}…", can_resume=False)
        self._show_timer.start()

    def _dismiss(self) -> None:
        self._show_timer.stop()
        self.hide()

    def cancel_job(self) -> None:
        self._dismiss()
        self._session.jobs.cancel((self, "deferred"))

    def _set_status(self, text: str, can_resume: bool) -> None:
        self.status_label.setText(text)
        self.resume_button.setVisible(can_resume)

    def _on_jobs_finished(self) -> None:
        """Set the "stopped" status. It is seen only after a cancel: a result hides it and an error replaces it."""
        self._set_status(_("{work}: stopped.", work=self._description), can_resume=True)

    def _on_error(self, error: InputError) -> None:
        self._set_status(str(error.text), can_resume=False)


class DeferredPanel(QWidget):
    """The leading tables of a `DeferredSection`. The page shows its `sentences` and `trailing_cards` itself."""

    content_changed = Signal()

    def __init__(self, session: Session, section: DeferredSection) -> None:
        super().__init__()
        self._session, self._section = session, section
        self.placeholder = JobPlaceholder(session, section.progress_text, self._run_job)
        self.sentences: list[str] = []
        self.tables = {
            view_item: TableCard(session) for view_item in (*section.leading_tables, *section.trailing_tables)
        }
        self.trailing_cards = [self.tables[view_item] for view_item in section.trailing_tables]
        self.setLayout(make_column(self.placeholder, *(self.tables[view_item] for view_item in section.leading_tables)))
        self._start_timer = make_timer(self, _SLOW_WORK_DELAY_MS, self._run_job)
        self.clear_content()

    def clear_content(self) -> None:
        self.mark_stale()
        for widget in (self, *self.tables.values()):
            widget.hide()

    def mark_stale(self) -> None:
        """Cancel the job and grey out the stale content. It stays visible so that the layout does not shift."""
        self._start_timer.stop()
        self.placeholder.cancel_job()
        self.sentences = []
        for widget in self.tables.values():
            widget.setEnabled(False)

    def schedule_job(self) -> None:
        """Schedule the section's job after a short delay, or clear the panel if the section does not apply."""
        evaluator = self._session.evaluator
        if not self._section.is_applicable(evaluator):
            self.clear_content()
        elif evaluator.dataset.rows_read <= _MAX_FAST_ROWS and is_cheap_to_bin(evaluator):
            self._start_timer.start(_FAST_WORK_DELAY_MS)
        else:
            self._start_timer.start(_SLOW_WORK_DELAY_MS)

    def _run_job(self) -> None:
        evaluator, section, view_items = self._session.evaluator, self._section, list(self.tables)

        def build_content(progress: Progress) -> tuple[list[str], list[Table | None]]:
            section.prepare(evaluator, progress)
            return section.format_verdict(evaluator), [view_item(evaluator) for view_item in view_items]

        self.show()
        self.placeholder.run_job(build_content, self._show_content)

    def _show_content(self, content: tuple[list[str], list[Table | None]]) -> None:
        self.sentences, tables = content
        self.setVisible(any(tables[: len(self._section.leading_tables)]))
        for card, table in zip(self.tables.values(), tables, strict=True):
            card.setEnabled(True)
            card.setVisible(table is not None)
            if table:
                card.set_table(table)
        self.content_changed.emit()
