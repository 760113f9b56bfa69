"""Atomic writes that never overwrite an input. Every file that Scorelens writes goes through here."""

import errno
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.provenance import list_source_files
from core.settings.analysis_config import Inputs

RETRY_TIMEOUT_SECONDS = 2.0
_RETRY_INTERVAL_SECONDS = 0.02


def retry_while_in_use[R](operation: Callable[[], R]) -> R:
    """Call `operation`, and retry it on PermissionError for up to `RETRY_TIMEOUT_SECONDS`.

    Windows raises that error while a virus scanner or an indexer has the file open, or while its deletion is pending.
    """
    deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return operation()
        time.sleep(_RETRY_INTERVAL_SECONDS)
    return operation()


def _get_file_identity(path: Path) -> tuple[object, ...]:
    """Return a key that is equal for all paths of one existing file."""
    status = path.stat()
    if status.st_ino:
        return status.st_dev, status.st_ino
    # Some network and cloud drives report inode 0 for every file.
    return path.resolve().name.casefold(), status.st_size, status.st_mtime_ns


def _is_same_file(first: Path, second: Path) -> bool:
    """Return True if both paths name one file, even if it does not exist. I/O errors are left to the write."""
    with suppress(OSError):
        return _get_file_identity(first) == _get_file_identity(second)
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def check_target_not_input(target: Path, inputs: Inputs) -> None:
    """Raise InputError if `target` is an input file, or lies inside an input directory."""
    for source in (source for source in inputs.sources if source.pasted is None):
        files = [Path(source.path)]
        with suppress(OSError):
            files = list_source_files(source)
        if any(_is_same_file(file, target) for file in files):
            raise InputError(
                LazyString("“{file}” is an input, and is never overwritten. Choose another name.", file=target.name)
            )
        if Path(os.path.realpath(target)).is_relative_to(os.path.realpath(source.path)):
            raise InputError(
                LazyString(
                    "“{file}” would become part of the data in that folder. Choose another folder.", file=target.name
                )
            )


def check_targets_distinct(targets: Sequence[Path]) -> None:
    """Raise InputError if two of `targets` are the same file."""
    for first, second in combinations(targets, 2):
        if _is_same_file(first, second):
            raise InputError(
                LazyString("“{file}” is named for two exports. Give each a name of its own.", file=second.name)
            )


def _describe_write_error(error: OSError, target: Path) -> LazyString:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return LazyString("The disk is full.")
    if not os.path.isdir(target.parent):  # noqa: PTH112  (Path.is_dir raises on a share that has dropped.)
        return LazyString("The folder does not exist.")
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        return LazyString("The file is open in another program, such as Excel, or it or its folder is read-only.")
    return LazyString("The system says: {detail}", detail=error.strerror or str(error))


def build_write_error(error: OSError, target: Path) -> InputError:
    return InputError(
        LazyString("“{file}” was not written. {cause}", file=target.name, cause=_describe_write_error(error, target))
    )


@contextmanager
def write_atomically(target: Path, inputs: Inputs) -> Iterator[Path]:
    """Yield a temporary path beside `target`, and rename it to `target` when the block succeeds.

    Raise InputError if `target` is one of `inputs` or cannot be written.
    """
    check_target_not_input(target, inputs)
    target = Path(os.path.realpath(target))
    temporary_path = target.with_name(f".{uuid.uuid4().hex[:12]}.unfinished")
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError
        temporary_path.touch(target.stat().st_mode if target.exists() else 0o666)
        yield temporary_path
        with retry_while_in_use(lambda: temporary_path.open("rb+")) as stream:
            os.fsync(stream.fileno())
        retry_while_in_use(lambda: temporary_path.replace(target))
    except OSError as error:
        raise build_write_error(error, target) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()
