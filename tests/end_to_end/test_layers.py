import subprocess
import sys

from scripts.environment import ROOT


def test_core_tests_do_not_import_qt():
    code = "import sys, pytest; sys.modules['PySide6'] = None; sys.exit(pytest.main(sys.argv[1:]))"
    command = [sys.executable, "-c", code, "-p", "no:pytest-qt", "--setup-plan", "-q", "tests/core"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout[-2000:]
