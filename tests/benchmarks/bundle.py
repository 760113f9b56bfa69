"""Compare the Linux bundle with a minimal window bundled the same way, and with the source. Build it first."""

import os
import subprocess
import sys
import tempfile
import time

from scripts.environment import ROOT
from scripts.package import NO_COMPRESSION_ENVIRONMENT
from scripts.trimming import EXCLUDED_MODULES
from tests.benchmarks.common import MILLION, generate_loans
from tests.benchmarks.data import DATA_DIRECTORY, get_or_create_file
from tests.benchmarks.processes import build_evaluate_command, measure_command
from tests.desktop import start_desktop, wait_until

DIST_DIRECTORY = ROOT / "dist"
_MINIMAL_WINDOW_SCRIPT = """import pyqtgraph as pg
from PySide6.QtWidgets import QApplication
application = QApplication([])
window = pg.PlotWidget()
window.setWindowTitle("Scorelens")
window.resize(1366, 740)
window.show()
application.exec()
"""


def _build_minimal_bundle():
    """Bundle an empty pyqtgraph window, unless already built, and return the executable's path."""
    if not (program := DATA_DIRECTORY / "dist" / "bare" / "bare").exists():
        DATA_DIRECTORY.mkdir(parents=True, exist_ok=True)
        (DATA_DIRECTORY / "bare.py").write_text(_MINIMAL_WINDOW_SCRIPT)
        exclude_options = (f"--exclude-module={name}" for name in EXCLUDED_MODULES)
        subprocess.run(
            [sys.executable, "-m", "PyInstaller", *exclude_options, "bare.py"],
            cwd=DATA_DIRECTORY,
            capture_output=True,
            env=os.environ | NO_COMPRESSION_ENVIRONMENT,
        )
    return program


def _measure_startup(screen, program):
    """Return the seconds from launching `program` until its window is visible on `screen`."""
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        with subprocess.Popen(
            [program], env=os.environ | {"DISPLAY": screen.display, "SCORELENS_HOME": home}
        ) as process:
            wait_until(lambda: screen.run_xdotool("search", "--onlyvisible", "--name", "^Scorelens$"))
            seconds = time.perf_counter() - start
            process.terminate()
    time.sleep(0.5)
    return seconds


def benchmark_bundle():
    programs = [_build_minimal_bundle(), *DIST_DIRECTORY.glob("scorelens*/scorelens")]
    with start_desktop() as screen:
        rounds = [[_measure_startup(screen, program) for program in programs] for _ in range(7)]
    for program, seconds in zip(programs, min_seconds := list(map(min, zip(*rounds, strict=True))), strict=True):
        print(f"First window, {program.parent.name}: {seconds:.2f} s ({seconds / min_seconds[0]:.2f}x)")
    for row_count in (10_000, 10 * MILLION):
        source_command = build_evaluate_command(get_or_create_file(generate_loans, row_count))
        frozen_command = [DIST_DIRECTORY / "scorelens" / "scorelens-cli", *source_command[2:]]
        print(
            f"Evaluating {row_count:,} rows: frozen {measure_command(frozen_command, 7)}; from source "
            f"{measure_command(source_command, 7)}"
        )
    for archive in sorted((*DIST_DIRECTORY.rglob("scorelens-*.zip"), *DIST_DIRECTORY.glob("scorelens-*.tar.gz"))):
        print(f"{archive.name}: {archive.stat().st_size / 1e6:.1f} MB")
