"""Background jobs. On each channel the latest request wins, and stale results are discarded."""

import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import shiboken6
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from core.base.concurrency import Cancelled, Progress
from core.base.i18n import LazyString
from core.base.messages import INTERNAL_ERROR, OUT_OF_MEMORY, InputError

type Channel = tuple[QObject, str]
_PROGRESS_INTERVAL_SECONDS = 0.05


@dataclass(eq=False)
class _Job:
    channel: Channel
    work: Callable[[Progress], Any]
    on_done: Callable[[Any], None]
    on_error: Callable[[InputError], None] | None
    foreground: bool
    progress: Progress = field(default_factory=Progress)


class JobRunner(QObject):
    """Runs jobs on worker threads and calls their callbacks on the GUI thread.

    A channel is an (owner, name) pair. A new job cancels the previous job of its channel.
    """

    progress_changed = Signal(object, object)  # The stage of a foreground job, and its completed fraction or None.
    finished = Signal()  # The last foreground job succeeded, failed or was cancelled.
    aborted = Signal()  # A foreground job failed, or the user cancelled it.
    failed = Signal(object)
    _progress_reported = Signal(object, object, object)
    _job_ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: dict[Channel, _Job] = {}
        self._queued: dict[Channel, _Job] = {}
        self._idle_jobs: dict[Channel, _Job] = {}
        self._threads: dict[_Job, threading.Thread] = {}
        self._progress_reported.connect(self._relay_progress, Qt.ConnectionType.QueuedConnection)
        # One result is delivered per event loop iteration, so that a burst of results cannot block user input.
        self._completed: deque[tuple[_Job, object, InputError | None]] = deque()
        self._delivery_timer = QTimer(self, singleShot=True, interval=1)
        self._delivery_timer.timeout.connect(self._deliver_next_result)
        self._job_ended.connect(self._delivery_timer.start, Qt.ConnectionType.QueuedConnection)

    @property
    def is_idle(self) -> bool:
        return not (self._threads or self._idle_jobs)

    def is_running(self, channel: Channel) -> bool:
        return channel in self._running and not self._running[channel].progress.cancelled

    @property
    def is_writing(self) -> bool:
        return any(owner is self and self.is_running((owner, name)) for owner, name in self._running)

    def run[T](
        self,
        channel: Channel,
        work: Callable[[Progress], T],
        on_done: Callable[[T], None],
        on_error: Callable[[InputError], None] | None = None,
        foreground: bool = False,
    ) -> None:
        """Run `work` on a thread, cancelling the channel's previous job, and pass its result to `on_done`.

        A `foreground` job shows its progress, can be cancelled by the user, and starts immediately. Other jobs wait for
        the channel's running thread, so that dragging cannot accumulate threads. An `InputError` goes to `on_error`, or
        by default to the `failed` signal.
        """
        job = _Job(channel, work, on_done, on_error, foreground)
        self.cancel(channel)
        if foreground or channel not in self._running:
            self._start_job(job)
        else:
            self._queued[channel] = job

    def run_write[T](
        self,
        target: str,
        work: Callable[[Progress], T],
        on_done: Callable[[T], None],
        on_error: Callable[[InputError], None] | None = None,
    ) -> None:
        """Run a foreground job that writes `target`.

        It outlives its dialog, and closing the window prompts about it.
        """
        self.run((self, target), work, on_done, on_error, foreground=True)

    def run_when_idle[T](self, channel: Channel, work: Callable[[Progress], T], on_done: Callable[[T], None]) -> None:
        """Run `work` once no other job is running, so that it does not compete with work that the user waits for."""
        self.cancel(channel)
        self._idle_jobs[channel] = _Job(channel, work, on_done, None, foreground=False)
        self._delivery_timer.start()

    def cancel(self, channel: Channel) -> None:
        self._idle_jobs.pop(channel, None)
        self._queued.pop(channel, None)
        if job := self._running.get(channel):
            job.progress.cancelled = True
            self._emit_finished_if_last(job)

    def cancel_foreground(self) -> None:
        for job in list(self._running.values()):
            if job.foreground:
                self.cancel(job.channel)
                self.aborted.emit()

    def shut_down(self) -> None:
        """Cancel all jobs and wait for their threads to end."""
        self._idle_jobs.clear()
        for channel in list(self._running):
            self.cancel(channel)
        for thread in self._threads.values():
            thread.join()

    def _start_job(self, job: _Job) -> None:
        if job.foreground:
            # A reference cycle would keep the job's data in memory until the next garbage collection.
            job.progress = Progress(self._make_progress_callback(weakref.ref(job)))
            self.progress_changed.emit(LazyString("Working"), None)
        self._running[job.channel] = job
        self._threads[job] = threading.Thread(target=self._execute_job, args=(job,))
        self._threads[job].start()

    def _make_progress_callback(self, job_ref: weakref.ref[_Job]) -> Callable[[LazyString, float | None], None]:
        last_stage, last_time = "", 0.0

        def report(stage: LazyString, fraction: float | None) -> None:
            nonlocal last_stage, last_time
            # Throttled, because each report repaints the progress bar.
            if stage.message != last_stage or time.monotonic() - last_time > _PROGRESS_INTERVAL_SECONDS:
                last_stage, last_time = stage.message, time.monotonic()
                self._progress_reported.emit(job_ref(), stage, fraction)

        return report

    def _execute_job(self, job: _Job) -> None:
        result, error = None, None
        try:
            result = job.work(job.progress)
        except Cancelled:
            pass
        except InputError as input_error:
            error = InputError(
                input_error.text, input_error.setting, input_error.candidates, input_error.answers
            )  # A copy, without the traceback and its frames' data.
        except MemoryError:
            error = InputError(OUT_OF_MEMORY)
        except Exception as exception:
            sys.excepthook(type(exception), exception, exception.__traceback__)
            error = InputError(INTERNAL_ERROR)
        self._completed.append((job, result, error))
        self._job_ended.emit()

    def _relay_progress(self, job: _Job, stage: LazyString, fraction: float | None) -> None:
        if not job.progress.cancelled and job in self._threads:
            self.progress_changed.emit(stage, fraction)

    def _emit_finished_if_last(self, job: _Job) -> None:
        has_foreground_jobs = any(other.foreground and not other.progress.cancelled for other in self._running.values())
        if job.foreground and not has_foreground_jobs:
            self.finished.emit()

    def _deliver_next_result(self) -> None:
        """Call the callback of one completed job, or start an idle job if nothing is running."""
        if not self._completed:
            if self._idle_jobs and not self._threads:
                self._start_job(self._idle_jobs.popitem()[1])
            return
        job, result, error = self._completed.popleft()
        self._delivery_timer.start()
        self._threads.pop(job).join()
        if self._running.get(job.channel) is job:
            del self._running[job.channel]
            if next_job := self._queued.pop(job.channel, None):
                self._start_job(next_job)
        self._emit_finished_if_last(job)
        if job.progress.cancelled or not shiboken6.isValid(job.channel[0]):
            return
        if error is None:
            job.on_done(result)
            return
        if job.foreground:
            self.aborted.emit()
        if job.on_error:
            job.on_error(error)
        else:
            self.failed.emit(error)
