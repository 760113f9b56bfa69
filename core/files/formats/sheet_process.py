"""Read a worksheet in a child process.

The library cannot be interrupted, and it aborts the process on a damaged file or on one stray cell far from the table.
The program therefore starts a second copy of itself for reading.
"""

import atexit
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE
from typing import Any, cast

from core import RESOURCES_DIRECTORY
from core.base import column_keywords
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import OUT_OF_MEMORY, PASSWORD_PROTECTED, InputError, format_name_list
from core.files.errors import DECOMPRESSION_ERRORS
from core.files.formats.sheet_metadata import SheetMetadata, read_sheet_metadata
from core.files.formats.workbook_repair import replace_ods_errors, replace_xlsx_errors

type ReaderProcess = subprocess.Popen[bytes]

# Starting a process takes longer than reading a small workbook, so one is reused. After a large workbook it would
# retain memory.
_MAX_REUSE_BYTES = 10**6
_idle_processes: list[ReaderProcess] = []
_READY = "ready"


class WorkerError(RuntimeError):
    """An internal error in the child process. It says nothing about the workbook."""


@dataclass(frozen=True)
class Sheet:
    """The cells of one sheet, from its first row and its first used column."""

    name: str
    all_names: list[str]
    other_data_sheets: list[str]  # Other sheets with data, if this one was not requested by name.
    texts: list[Any]  # Every column, as text and as numbers.
    numbers: list[Any]
    column_indices: list[int]
    metadata: SheetMetadata | None


def _is_header_of_predictions(cells: list[str]) -> bool:
    """Return True if `cells` name both a model's output and a truth. A table of metrics has no such header."""
    names = list(filter(column_keywords.is_familiar, cells))
    truth_keywords = column_keywords.TRUTH | column_keywords.TARGET | column_keywords.EVENT
    outputs = list(filter(column_keywords.is_model_output, names))
    return bool(outputs) and any(truth_keywords.occurs_in(name) for name in names if name not in outputs)


def _detect_data_sheet(reader: Any) -> tuple[str, list[str]]:
    """Return the name of the sheet most like a table of predictions, and the names of other candidates."""
    ranks, widths = {}, {}
    for name in reader.sheet_names:
        sheet = reader.load_sheet(name, header_row=None, n_rows=20, dtypes="string")
        rows = list(zip(*sheet.to_arrow().to_pydict().values(), strict=True))
        keyword_count = max((sum(map(column_keywords.is_familiar, filter(None, row))) for row in rows), default=0)
        is_table = sheet.visible == "visible" and sheet.width > 1 and sheet.total_height > 2
        has_models = sheet.total_height > 20 and any(_is_header_of_predictions(list(filter(None, row))) for row in rows)
        ranks[name] = (is_table, has_models, keyword_count >= 2 or sheet.total_height > 100, sheet.total_height)
        widths[name] = sheet.width
    best_name = max(ranks, key=ranks.__getitem__)
    other_names = [
        name
        for name, (is_table, _has_models, is_likely, height) in ranks.items()
        # A continuation sheet may have no header, but it has the same width.
        if name != best_name and is_table and (is_likely or height > 20 or widths[name] == widths[best_name])
    ]
    return best_name, other_names


def _load_sheet(data: bytes, sheet_name: str | None) -> Sheet:
    """Load the sheet `sheet_name` from the workbook bytes, or the detected data sheet if it is None."""
    from fastexcel import read_excel

    sheet_names = (reader := read_excel(data)).sheet_names
    if not sheet_names:
        raise InputError(LazyString("The file is empty."))
    if sheet_name is not None and sheet_name not in sheet_names:
        text = LazyString(
            "There is no sheet “{name}”. The sheets are {names}.", name=sheet_name, names=format_name_list(sheet_names)
        )
        raise InputError(text, "sheet", sheet_names)
    name, other_names = (
        (sheet_name or sheet_names[0], []) if sheet_name or len(sheet_names) == 1 else _detect_data_sheet(reader)
    )

    def load_columns(dtype: Any) -> tuple[list[Any], list[int]]:
        sheet = read_excel(data).load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return list(sheet.to_arrow().columns), [column.absolute_index for column in sheet.selected_columns]

    with ThreadPoolExecutor(3) as pool:
        metadata_future = pool.submit(read_sheet_metadata, data, sheet_names.index(name))
        (texts, indices), (numbers, _indices) = pool.map(load_columns, ("string", "float"))
        return Sheet(name, sheet_names, other_names, texts, numbers, indices, metadata_future.result())


def _read_with_repairs(data: bytes, sheet_name: str | None) -> Sheet:
    from fastexcel import CalamineError

    try:
        return _load_sheet(replace_ods_errors(data), sheet_name)
    except CalamineError as error:
        if "cell error value" not in str(error):
            raise
        return _load_sheet(replace_xlsx_errors(data), sheet_name)


def _handle_request(data: bytes, file: str, sheet_name: str | None) -> Sheet | InputError:
    """Return the sheet, or the reason why `file` is rejected. An internal error propagates."""
    from fastexcel import FastExcelError

    try:
        return _read_with_repairs(data, sheet_name)
    except InputError as error:
        return error
    except MemoryError:
        return InputError(OUT_OF_MEMORY)
    except (FastExcelError, *DECOMPRESSION_ERRORS) as error:
        if "password" in str(error).lower():
            return InputError(PASSWORD_PROTECTED)
        return InputError.from_corrupt_file(file, str(error))


def _send_response(response: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(response))
    sys.stdout.flush()


def serve_requests() -> int:
    """Answer requests in the child process until its input closes.

    `_READY` precedes each response, so that the parent can tell a failed start from a crash on the workbook.
    """
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        try:
            request = pickle.load(sys.stdin.buffer)
            import fastexcel  # noqa: F401

            _send_response(_READY)
            _send_response(_handle_request(*request))
        except Exception as error:
            from core.base import crash_log

            crash_log.write_log_entry(crash_log.format_traceback(error))
            _send_response(WorkerError(f"{type(error).__name__}: {error}"))
    return 0


def _start_process() -> ReaderProcess:
    script = [] if getattr(sys, "frozen", False) else [str(RESOURCES_DIRECTORY.with_name("main.py"))]
    try:
        return subprocess.Popen([sys.executable, *script, "--serve-sheet"], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    except OSError as error:
        raise WorkerError("The workbook process could not be started.") from error


def _stop_process(process: ReaderProcess) -> None:
    process.kill()
    with suppress(OSError), process:
        pass


@atexit.register
def _stop_idle_processes() -> None:
    while _idle_processes:
        _stop_process(_idle_processes.pop())


def _request_sheet(process: ReaderProcess, data: bytes, file: str, sheet_name: str | None) -> Sheet | InputError | None:
    """Return None if `child` crashed while it parsed the workbook. Raise WorkerError for an internal error."""
    assert process.stdin and process.stdout
    response = None
    try:
        pickle.dump((data, file, sheet_name), process.stdin)
        process.stdin.flush()
        response = pickle.load(process.stdout)
        if response == _READY:
            response = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        if response == _READY:
            return None
        raise WorkerError("The workbook process exited before it was ready.") from error
    if isinstance(response, WorkerError):
        raise response
    return cast(Sheet | InputError, response)


def read_sheet(data: bytes, file_name: str, sheet_name: str | None, progress: Progress) -> Sheet:
    """Read `sheet_name`, or the detected data sheet if it is None, in a cancellable child process."""
    try:
        process = _idle_processes.pop()
    except IndexError:
        process = _start_process()
    if process.poll() is not None:
        _stop_process(process)
        process = _start_process()
    response = None
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_request_sheet, process, data, file_name, sheet_name)
        try:
            while not future.done():
                progress.report(LazyString("Reading the data"))
                wait([future], 0.02)
            response = future.result()
        finally:
            if response is not None and len(data) < _MAX_REUSE_BYTES and not _idle_processes:
                _idle_processes.append(process)
            else:
                _stop_process(process)
    if isinstance(response, Sheet):
        return response
    if isinstance(response, InputError):
        raise response
    text = LazyString(
        "“{file}” is damaged, or a stray cell far from the table makes its sheet too large for memory. "
        "Copy the table into a new workbook, or save it as CSV.",
        file=file_name,
    )
    raise InputError(text)
