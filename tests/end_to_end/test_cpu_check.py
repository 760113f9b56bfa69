"""A CPU that numpy does not support is reported as such, not as an internal error."""

import gc
import sys

import pytest

import main
from core.base import cpu_check

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has /proc/cpuinfo.")


@pytest.mark.parametrize(
    ("lines", "is_too_old"),
    [
        ("model name: QEMU Virtual CPU\nflags\t: fpu sse sse2 pni\n", True),
        ("flags\t: fpu sse sse2 sse4_1 sse4_2 popcnt\n", False),
        ("Features\t: fp asimd\n", False),
    ],
)
def test_cpu_support_is_detected_from_cpuinfo_flags(tmp_path, monkeypatch, lines, is_too_old):
    (path := tmp_path / "cpuinfo").write_text(lines)
    monkeypatch.setattr(cpu_check, "_CPUINFO_PATH", path)
    assert cpu_check.is_cpu_unsupported() is is_too_old


def raise_numpy_baseline_error(*_arguments):
    raise RuntimeError("NumPy was built with baseline optimizations: \n(X86_V2) but your machine doesn't support:")


@pytest.mark.parametrize(
    ("name", "replacement"),
    [("core.base.cpu_check.is_cpu_unsupported", lambda: True), ("main._dispatch_command", raise_numpy_baseline_error)],
    ids=["cpu check", "numpy error"],
)
def test_error_message_names_the_cpu_requirement(monkeypatch, capsys, name, replacement):
    monkeypatch.setattr(name, replacement)
    monkeypatch.setattr(gc, "disable", lambda: None)
    monkeypatch.setattr(sys, "argv", ["scorelens", "evaluate", "a.csv"])
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert main.main() == 1
    assert capsys.readouterr().err.startswith("scorelens: Scorelens needs a processor with SSE4.2")
