"""The script that creates the virtual environment."""

import ast
import sys
import venv
from pathlib import Path

import pytest

from scripts import environment


@pytest.fixture
def venv_directory(tmp_path, monkeypatch):
    directory = tmp_path / "venv"
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setattr(environment, "PYTHON", directory / environment.PYTHON.relative_to(environment.VENV))
    monkeypatch.setattr(environment, "VENV", directory)
    return directory


def test_an_environment_of_the_same_version_is_kept(venv_directory):
    venv.create(venv_directory, symlinks=sys.platform != "win32")
    (venv_directory / "installed-app.txt").touch()
    environment.create_environment()
    assert (venv_directory / "installed-app.txt").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="The old interpreter is a shell script.")
def test_an_environment_of_another_version_is_rebuilt(venv_directory):
    environment.PYTHON.parent.mkdir(parents=True)
    environment.PYTHON.write_text("#!/bin/sh\necho 3 11\n")
    environment.PYTHON.chmod(0o755)
    for name in ("pyvenv.cfg", "installed-app.txt"):
        (venv_directory / name).touch()
    environment.create_environment()
    assert environment.get_python_version(environment.PYTHON) == sys.version_info[:2]
    assert not (venv_directory / "installed-app.txt").exists()


def test_a_directory_that_is_no_environment_is_not_cleared(venv_directory):
    venv_directory.mkdir()
    (venv_directory / "loans.csv").touch()
    with pytest.raises(SystemExit, match="not a virtual environment"):
        environment.create_environment()
    assert (venv_directory / "loans.csv").exists()


def test_an_old_python_can_parse_the_script_and_report_the_required_version():
    assert ast.parse(Path(environment.__file__).read_bytes(), feature_version=(3, 10)).body
