"""The base class of panels that compute their content in the background, and only while visible."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from core.analysis.evaluator import Evaluator
from core.analysis.subset_cache import SubsetCache
from core.base.concurrency import Progress
from core.base.i18n import _
from core.base.messages import InputError
from gui.state.session import Session
from gui.widgets.basic import make_label, make_timer


class LazyView(QWidget):
    """A panel that is marked stale when the data or config changes, and refreshes once it is visible."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.is_ready = False
        # The cache that the content was built from. None while stale.
        self._subset_cache: SubsetCache | None = None
        self._overlay = make_label(variant="busy", wrap=True)
        self._overlay.setParent(self)
        self._overlay.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._overlay.hide()
        self._busy_timer = make_timer(self, 250, self._show_busy)
        session.dataset_changed.connect(self._on_dataset_changed)
        session.config_changed.connect(self.invalidate)
        session.threshold_changed.connect(self._on_threshold_changed)

    def make_builder(self) -> Callable[[Evaluator], Any]:
        """Return the function that builds the content on a worker thread. It must not access any widget."""
        raise NotImplementedError

    def show_content(self, content: Any) -> None:
        """Show `content`, the result of the function that `make_builder` returned."""
        raise NotImplementedError

    def update_threshold(self) -> None:
        """Update the view for a new threshold. Called on the GUI thread at every slider step, so it must be fast."""

    def release_data(self) -> None:
        """Drop references to the replaced dataset, which a hidden view would otherwise keep in memory."""

    def _on_dataset_changed(self) -> None:
        self.release_data()
        self.invalidate()

    def invalidate(self) -> None:
        """Mark the content stale, cancel its job, and refresh it now if the view is visible."""
        self.is_ready, self._subset_cache = False, None
        self.session.jobs.cancel((self, "prepare"))
        if self.isVisible():
            self._refresh_content()

    def showEvent(self, event: QShowEvent) -> None:
        # The view may be shown before it receives `dataset_changed`.
        if self._subset_cache is not self.session.evaluator.grouping.subset_cache:
            self.is_ready = False
            self._refresh_content()
        else:
            self._on_threshold_changed()

    def _refresh_content(self) -> None:
        self._subset_cache = self.session.evaluator.grouping.subset_cache
        # A transparent overlay blocks clicks on the stale content. It becomes visible only if the job is slow.
        self._show_overlay("")
        self._busy_timer.start()
        evaluator, build_content = self.session.evaluator, self.make_builder()

        def compute_content(_progress: Progress) -> Any:
            evaluator.prepare_slider()
            return build_content(evaluator)

        self.session.jobs.run((self, "prepare"), compute_content, self._on_content_ready, self._on_error)

    def _show_overlay(self, text: str) -> None:
        """Cover the view with `text`, or with a transparent click blocker if `text` is empty."""
        self._overlay.setText(text)
        self._overlay.setStyleSheet("" if text else "background: none")
        self._overlay.setGeometry(self.rect())
        self._overlay.raise_()
        self._overlay.show()

    def _show_busy(self) -> None:
        self._show_overlay(_("Working"))

    def _on_error(self, error: InputError) -> None:
        self._busy_timer.stop()
        self._show_overlay(str(error.text))

    def _on_content_ready(self, content: Any) -> None:
        self._busy_timer.stop()
        self._overlay.hide()
        self.is_ready = True
        self.show_content(content)
        self.update_threshold()

    def _on_threshold_changed(self) -> None:
        if self.is_ready and self.isVisible():
            self.update_threshold()
