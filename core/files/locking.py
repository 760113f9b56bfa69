"""An exclusive lock for read-modify-write of a file, which also works on a shared drive.

The usual library, filelock, would leave its lock file in the user's directory.
"""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.writing import build_write_error, retry_while_in_use

TIMEOUT_SECONDS = 30.0
_LOCK_BUSY_ERRNOS = (errno.EAGAIN, errno.EACCES, errno.EDEADLK, errno.ENOENT)

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _open_lock_file(path: Path) -> int:
    descriptor = retry_while_in_use(lambda: os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
    # A lock file left by a killed process must stay writable for other users.
    with suppress(OSError):
        path.chmod(0o666)
    return descriptor


def _try_acquire_lock(path: Path) -> int | None:
    """Return the descriptor of the locked file, or None while another process holds the lock."""
    descriptor = _open_lock_file(path)
    try:
        _lock(descriptor)
        # The last holder may have removed the file after it was opened here.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return descriptor
    except OSError as error:
        if error.errno not in _LOCK_BUSY_ERRNOS:
            os.close(descriptor)
            raise
    os.close(descriptor)
    return None


def _release_lock(path: Path, descriptor: int) -> None:
    """Close and delete the lock file. Windows deletes only closed files; POSIX must delete it while locked."""
    if sys.platform != "win32":
        with suppress(OSError):
            path.unlink()
    os.close(descriptor)
    if sys.platform == "win32":
        with suppress(OSError):
            path.unlink()


@contextmanager
def lock_file(target: Path, progress: Progress) -> Iterator[None]:
    """Hold an OS-level lock on a file beside `target`, which is released even if the process is killed.

    Raise InputError if the lock is not acquired within `TIMEOUT_SECONDS`.
    """
    target = Path(os.path.realpath(target))
    lock_path, deadline = target.with_name(f".{target.name}.lock"), time.monotonic() + TIMEOUT_SECONDS
    try:
        while (descriptor := _try_acquire_lock(lock_path)) is None:
            if time.monotonic() > deadline:
                raise InputError(
                    LazyString("Someone else is saving “{file}”. Try again in a moment.", file=target.name)
                )
            progress.report(LazyString("Waiting for another save"))
            time.sleep(0.05)
    except OSError as error:
        raise build_write_error(error, target) from None
    try:
        yield
    finally:
        _release_lock(lock_path, descriptor)
