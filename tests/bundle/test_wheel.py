"""Installation with pip from a wheel and from git. Each creates an environment, so it needs a package index."""

import json
import os
import subprocess
import sys
import venv

import pytest
from pypdf import PdfReader

from scripts.environment import ROOT
from tests.command_line import get_demo_path


def run_command(*command, directory):
    """Run `command` in `directory`, assert that it succeeds, and return its stdout."""
    process = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace")
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_pip_installs_a_working_program_and_no_core_or_gui(tmp_path, route):
    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, directory=tmp_path)
        (source,) = tmp_path.glob("scorelens-*.whl")
    elif not (ROOT / ".git").exists():
        pytest.skip("The source tree is not a git clone.")
    venv.create(tmp_path / "new", with_pip=True)
    scripts_directory = tmp_path / "new" / ("Scripts" if os.name == "nt" else "bin")
    run_command(scripts_directory / "python", "-m", "pip", "install", "--no-compile", source, directory=tmp_path)

    options = ("--format", "json", "--language", "zh", "--out", "report.pdf")
    report = json.loads(
        run_command(
            scripts_directory / "scorelens", "evaluate", get_demo_path("textbook"), *options, directory=tmp_path
        )
    )
    assert report["results"][0]["metrics"]["roc_auc"]["value"] == 0.75
    assert "模型评估" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
    script = "import importlib.util as u; print([*filter(u.find_spec, ('core', 'gui', 'main', 'scorelens'))])"
    assert run_command(scripts_directory / "python", "-c", script, directory=tmp_path).strip() == "['scorelens']"
