"""Parallel mapping, memoisation, progress reporting and cancellation."""

import math
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, cast

from core.base.i18n import LazyString

WORKER_COUNT = min(os.cpu_count() or 1, 8)
# Below this row count, dispatching to threads costs more than it saves.
_MIN_PARALLEL_ROWS = 200_000
# Temporary arrays of this many doubles fit in the CPU cache.
_BLOCK_ROWS = 65_536


class Cancelled(Exception):
    """Raised by `Progress.report` after the job has been cancelled."""


class Progress:
    """Report a job's stage to a listener, and carry its cancellation flag."""

    def __init__(self, listener: Callable[[LazyString, float | None], None] | None = None) -> None:
        self._listener = listener
        self.cancelled = False

    def report(self, stage: LazyString, fraction: float | None = None) -> None:
        """Send `stage` and the completed `fraction` to the listener. Raise `Cancelled` if the job is cancelled."""
        if self.cancelled:
            raise Cancelled
        if self._listener:
            self._listener(stage, fraction)

    def create_subtask(self, index: int, count: int) -> Progress:
        """Return the `Progress` for step `index` of `count` equal steps of this job."""
        return Progress(lambda stage, fraction: self.report(stage, (index + (fraction or 0)) / count))


_POOL = ThreadPoolExecutor(WORKER_COUNT, "scorelens-worker")


class _PoolTask[R]:
    """A call on the shared pool. A waiter runs it inline if it has not started, so nesting cannot deadlock."""

    def __init__[T](self, function: Callable[[T], R], item: T) -> None:
        # The caller's context carries the report's language and vocabulary into the worker thread.
        self._call: Callable[[], R] | None = partial(copy_context().run, function, item)
        try:
            self._future: Future[R] = _POOL.submit(self._run)
        except RuntimeError as error:
            # Python reports a failure to allocate a thread's stack with this message.
            if "can't start new thread" in str(error):
                raise MemoryError from error
            raise

    def _run(self) -> R:
        # A cancelled entry stays in the pool's queue for a while, and must not keep its argument alive.
        call, self._call = self._call, None
        assert call is not None
        return call()

    def get_result(self) -> R:
        if self._future.cancel():
            return self._run()
        return self._future.result()

    def cancel_or_wait(self) -> None:
        if not self._future.cancel():
            wait([self._future])
        self._call = None


def map_in_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` for each item in order, computed on the thread pool.

    Only about 2 × `WORKER_COUNT` items are read ahead, so memory use stays constant.
    """
    pending: deque[_PoolTask[R]] = deque()
    try:
        for item in items:
            pending.append(_PoolTask(function, item))
            if len(pending) > 2 * WORKER_COUNT:
                yield pending.popleft().get_result()
        while pending:
            yield pending.popleft().get_result()
    finally:
        for task in pending:
            task.cancel_or_wait()


def map_items[T, R](function: Callable[[T], R], items: Iterable[T], row_count: int) -> list[R]:
    """Return `function(item)` for each item, in parallel if the work's `row_count` is large enough."""
    if row_count < _MIN_PARALLEL_ROWS:
        return [function(item) for item in items]
    return list(map_in_parallel(function, items))


def map_blocks[R](function: Callable[[slice], R], row_count: int) -> list[R]:
    """Apply `function` to consecutive cache-sized slices of `row_count` rows, and return the results in order.

    There is always at least one slice, even if it is empty.
    """
    blocks = [slice(start, min(start + _BLOCK_ROWS, row_count)) for start in range(0, max(row_count, 1), _BLOCK_ROWS)]
    batch_size = math.ceil(len(blocks) / WORKER_COUNT)
    batches = [blocks[start : start + batch_size] for start in range(0, len(blocks), batch_size)]
    batch_results = map_items(lambda batch: [function(block) for block in batch], batches, row_count)
    return [result for results in batch_results for result in results]


def cache_on_instance[F: Callable[..., Any]](function: F) -> F:
    """Decorate `function` to cache its results on its first argument, so that they are freed with it."""

    @wraps(function)
    def call_cached(instance: object, *arguments: Hashable) -> Any:
        cache = instance.__dict__.setdefault("_memoised", {})
        key = (function, arguments)
        if key not in cache:
            cache[key] = function(instance, *arguments)
        return cache[key]

    return cast(F, call_cached)
