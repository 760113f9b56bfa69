"""The entry point: starts the window or the command line."""

import gc
import os
import sys
from pathlib import Path
from typing import Any

USAGE = """usage: scorelens [FILE]                     open the window
       scorelens evaluate FILE [options]    print the results, or write a report (see evaluate --help)
       scorelens monitor DIRECTORY --data DIRECTORY    add new files to every saved analysis (see monitor --help)
       scorelens --version"""


def _render_file(*arguments: Any) -> bytes:
    """Render a PDF, Word file or image. Qt is imported only here, so that other outputs start faster."""
    from gui.painting.documents import render_file_headless

    return render_file_headless(*arguments)


def _report_unsupported_cpu(has_console: bool) -> int:
    """Report that the CPU is too old and return exit code 1.

    Qt needs the same CPU instructions, so it cannot be used to read the language; the dialog shows both.
    """
    from core.base.cpu_check import UNSUPPORTED_CPU
    from core.base.i18n import LANGUAGES, override_locale

    texts = []
    for language in LANGUAGES:
        with override_locale(language):
            texts.append(str(UNSUPPORTED_CPU))
    if sys.platform == "win32" and not has_console:
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, "\n\n".join(texts), "Scorelens", 0)
    print(f"scorelens: {texts[0]}", file=sys.stderr)
    return 1


def _print_usage_or_version(arguments: list[str], has_console: bool) -> int:
    from core import __version__

    text = f"Scorelens {__version__}" if arguments == ["--version"] else USAGE
    print(text)
    if not has_console:
        from gui.shell.application import show_message_box

        show_message_box(text)
    return 0 if arguments[0] in ("--version", "--help", "-h") else 2


def _dispatch_command(arguments: list[str], has_console: bool) -> int:
    """Run the command that `arguments` select, or the window, and return the exit code."""
    # Imports create many objects but no garbage, and collecting during them takes a tenth of the start-up time.
    gc.disable()
    from core.base import cpu_check

    if cpu_check.is_cpu_unsupported():
        return _report_unsupported_cpu(has_console)
    if arguments[:1] == ["evaluate"]:
        from core.cli.evaluate import run_command

        gc.freeze()
        gc.enable()
        return run_command(arguments[1:], _render_file)
    if arguments[:1] == ["monitor"]:
        from core.cli.monitor import run_monitor_command

        gc.freeze()
        gc.enable()
        return run_monitor_command(arguments[1:], _render_file)
    if arguments == ["--serve-sheet"]:
        from core.files.formats.sheet_process import serve_requests

        return serve_requests()
    if arguments and arguments[0].startswith("-"):
        return _print_usage_or_version(arguments, has_console)
    from gui.shell.application import run_window

    return run_window(arguments)


def main() -> int:
    # In a wheel, `core` and `gui` are nested beside this file, and not importable otherwise.
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    # Nothing here multiplies large matrices, and BLAS's idle threads would spin on the cores that read the file.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The windowed executable on Windows has no standard streams.
    has_console = sys.stdout is not None or sys.platform != "win32"
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:
            setattr(sys, stream, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
    try:
        return _dispatch_command(sys.argv[1:], has_console)
    except Exception as exception:
        from core.base import cpu_check, crash_log
        from core.base.messages import INTERNAL_ERROR

        if cpu_check.is_unsupported_cpu_error(exception):
            return _report_unsupported_cpu(has_console)
        message = f"{INTERNAL_ERROR} {crash_log.write_log_entry(crash_log.format_traceback(exception))}"
        if sys.argv[1:2] not in (["evaluate"], ["monitor"]):
            # Qt itself did not load. PyInstaller's launcher shows this in a dialog of its own.
            raise RuntimeError(message) from exception
        print(f"scorelens: {message} {exception!r}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
