"""The job that computes the Overview tab's verdict in the background, after the first screen."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject

from core.analysis.diagnostics.feature_binning import is_cheap_to_bin
from core.analysis.diagnostics.precompute import prepare_report, should_show_variables
from core.analysis.findings.status import disable_diagnostics
from core.base.concurrency import Progress
from core.base.i18n import _
from core.views.conclusions import Conclusion, Verdict, build_overview_verdict, has_conclusions
from gui.panels.verdict import VerdictBar
from gui.state.session import Session
from gui.widgets.basic import make_button

# Above this count of rows times models, the tests would slow the slider for seconds, so they run only on request.
_MAX_AUTOMATIC_PREDICTIONS = 4_000_000


class OverviewVerdictJob(QObject):
    def __init__(self, session: Session, bar: VerdictBar) -> None:
        super().__init__(bar)
        self._session, self._bar, self._channel = session, bar, (self, "verdict")
        self.request_button = make_button("", partial(self._compute_verdict, is_requested=True), "link")
        bar.header.insertWidget(1, self.request_button)
        self.request_button.hide()

    def cancel(self) -> None:
        self._session.jobs.cancel(self._channel)

    def start(self) -> None:
        """Compute the verdict, or on large data show a button that computes it."""
        evaluator = self._session.evaluator
        self.request_button.hide()
        if not has_conclusions(evaluator):
            self.cancel()
            self._bar.show_verdict(None)
        elif evaluator.dataset.rows_read * len(evaluator.models) <= _MAX_AUTOMATIC_PREDICTIONS:
            if self._bar.verdict is None:
                # The bar takes its space at once, so that the charts do not move when the verdict arrives.
                self._bar.show_verdict(Verdict(Conclusion(_("Checking…")), ()))
                self._bar.setEnabled(False)
            self._compute_verdict(is_requested=False)
        else:
            self.cancel()
            self._bar.show_verdict(Verdict(Conclusion(_("On this many rows, the checks run on request.")), ()))
            self._offer_request(_("Run the checks"))

    def _offer_request(self, text: str) -> None:
        self.request_button.setText(text)
        self.request_button.show()

    def _compute_verdict(self, is_requested: bool) -> None:
        """Show the verdict without the diagnostics, then with them if they are fast or `is_requested`."""
        evaluator = self._session.evaluator
        run_job = partial(self._session.jobs.run, self._channel, foreground=is_requested)

        def show_complete_verdict(verdict: Verdict) -> None:
            self.request_button.hide()
            self._bar.show_verdict(verdict)

        def build_complete_verdict(progress: Progress) -> Verdict:
            prepare_report(evaluator, progress)
            return build_overview_verdict(evaluator)

        def show_partial_verdict(verdict: Verdict) -> None:
            # The diagnostics may still raise an alarm, so no status is shown without them.
            verdict = replace(verdict, status=None)
            if not (is_requested or is_cheap_to_bin(evaluator)):
                self._bar.show_verdict(verdict)
                self._offer_request(_("Check the variables too"))
                return
            # After a move of the slider, the previous verdict is complete and stays until the new one is.
            if is_requested or not self._bar.isEnabled():
                self._bar.show_verdict(verdict)
            run_job(build_complete_verdict, show_complete_verdict, lambda _error: self._bar.show_verdict(verdict))

        on_done = show_partial_verdict if should_show_variables(evaluator) else show_complete_verdict
        run_job(lambda _progress: build_overview_verdict(disable_diagnostics(evaluator)), on_done)
