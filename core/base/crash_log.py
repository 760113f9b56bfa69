"""The local log of internal errors and crashes.

An entry holds the traceback but not the exception message, which may quote the user's data.
"""

import faulthandler
import logging
import os
import platform
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path, PurePath

import platformdirs
import psutil

from core import __version__
from core.base.i18n import LazyString

_MAX_LOG_BYTES = 500_000


def get_log_path() -> Path:
    return Path(os.environ.get("SCORELENS_HOME") or platformdirs.user_log_dir("Scorelens", False)) / "scorelens.log"


def format_traceback(exception: BaseException) -> str:
    """Format the type and stack frames of `exception` and of its causes, omitting their messages."""
    lines, seen_ids = [], set()
    cause: BaseException | None = exception
    while cause is not None and id(cause) not in seen_ids:
        seen_ids.add(id(cause))
        lines.append(f"{type(cause).__module__}.{type(cause).__qualname__}")
        lines += [
            f"  {'/'.join(PurePath(frame.f_code.co_filename).parts[-3:])}, "
            f"line {line_number}, in {frame.f_code.co_qualname}"
            for frame, line_number in traceback.walk_tb(cause.__traceback__)
        ]
        cause = cause.__cause__ or cause.__context__
    return "\n".join(lines)


def write_log_entry(entry: str) -> LazyString:
    """Append `entry` to the log, and return a message that gives the log's path or says that writing failed."""
    path = get_log_path()
    heading = f"{datetime.now():%Y-%m-%d %H:%M:%S}  Scorelens {__version__}  {platform.platform()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(RotatingFileHandler(path, maxBytes=_MAX_LOG_BYTES, backupCount=1, encoding="utf-8")) as handler:
            handler.emit(logging.makeLogRecord({"msg": f"{heading}\n{entry}\n"}))
    except OSError:
        return LazyString("The log, {path}, could not be written.", path=path)
    return LazyString("The details are in {path}, which holds none of your data.", path=path)


def _is_process_running(marker_path: Path) -> bool:
    """Return True if the process that created `marker_path`, which is named after its PID, is still running."""
    try:
        # A process that started after the marker was written has only reused the PID.
        return bool(psutil.Process(int(marker_path.stem)).create_time() < marker_path.stat().st_mtime + 2)
    except psutil.Error, ValueError:
        return False


@contextmanager
def detect_crashes() -> Iterator[LazyString | None]:
    """Enable `faulthandler`, and yield a message if the previous run crashed, else None.

    A crashed process cannot report anything, so each run keeps a marker file and the next run logs any stale one.
    """
    directory, log_message = get_log_path().parent, None
    own_marker_path = directory / f"{os.getpid()}.running"
    with ExitStack() as cleanup:
        with suppress(OSError):
            for marker_path in directory.glob("*.running"):
                if marker_path == own_marker_path or not _is_process_running(marker_path):
                    log_message = write_log_entry(
                        f"The run before did not close normally.\n{marker_path.read_text('ascii', 'replace')}"
                    )
                    marker_path.unlink()
            directory.mkdir(parents=True, exist_ok=True)
            stream = own_marker_path.open("w")
            cleanup.callback(own_marker_path.unlink, missing_ok=True)
            faulthandler.enable(cleanup.enter_context(stream))
            cleanup.callback(faulthandler.disable)
        yield log_message and LazyString("Scorelens did not close normally last time. {log}", log=log_message)
