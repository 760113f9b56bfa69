"""Fixtures that unpack the built archive into a read-only directory with a Chinese name.

The bundle runs with no Python on the PATH and no network.
"""

import getpass
import json
import os
import shutil
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from core import __version__
from scripts import wine
from scripts.environment import ROOT
from tests.desktop import start_desktop

# In these namespaces there is no network, and a read-only directory is enforced even for root.
_SANDBOX_COMMAND = ["unshare", "--user", "--map-user=1000", "--map-group=1000", "--net"]


def pytest_addoption(parser):
    parser.addoption("--archive", type=Path, help="the archive to test; a Windows one runs under Wine")


def _set_writable(directory, writable):
    for path in (path for path in (directory, *directory.rglob("*")) if not path.is_symlink()):
        path.chmod(path.stat().st_mode & ~0o222 | stat.S_IWUSR * writable)


class Bundle:
    """Run the executables of an unpacked bundle in a minimal environment, under Wine if necessary."""

    def __init__(self, directory, working_directory):
        self.directory, self.working_directory, self.settings_directory = (
            directory,
            working_directory,
            working_directory / "settings",
        )
        self.is_windows = (directory / "scorelens.exe").exists()
        self.uses_wine = self.is_windows and os.name != "nt"
        self.is_single_file = directory.name.endswith("single")
        inherited_variables = ("SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", "LOCALAPPDATA", "APPDATA")
        self.environment = {name: os.environ[name] for name in inherited_variables if name in os.environ}
        self.environment |= {"PATH": str(working_directory), "HOME": str(working_directory), "LANG": "C.UTF-8"}
        self.launcher = []
        if sys.platform == "linux" and subprocess.run([*_SANDBOX_COMMAND, "true"], capture_output=True).returncode == 0:
            self.launcher = [shutil.which("unshare"), *_SANDBOX_COMMAND[1:]]
        if self.uses_wine:
            # Wine is a shell script, and a Windows program does not see this PATH.
            self.environment |= wine.ENVIRONMENT | {"PATH": os.environ["PATH"], "USER": getpass.getuser()}
            self.launcher.append("wine")
        self.environment["SCORELENS_HOME"] = self.to_native_path(self.settings_directory)

    def to_native_path(self, path):
        """Return `path` as the bundle sees it, which under Wine is on drive Z:."""
        return "Z:" + str(path).replace("/", "\\") if self.uses_wine else str(path)

    def build_command(self, name, *arguments):
        program = self.directory / f"{'scorelens' if self.is_single_file else name}{'.exe' * self.is_windows}"
        return [
            *self.launcher,
            program,
            *(self.to_native_path(argument) if isinstance(argument, Path) else argument for argument in arguments),
        ]

    def run_cli(self, *arguments):
        command = self.build_command("scorelens-cli", *arguments)
        return subprocess.run(
            command,
            env=self.environment,
            cwd=self.working_directory,
            input="",
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    def evaluate(self, *arguments):
        """Run `evaluate` with `arguments`, assert that it succeeds, and return the parsed JSON."""
        process = self.run_cli("evaluate", *arguments, "--format", "json")
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    @contextmanager
    def launch_window(self, *arguments, **environment):
        """Start the GUI without standard streams, as a double-click does. Yield the process, and kill it on exit."""
        command = self.build_command("scorelens", *arguments)
        if os.name != "nt" and not self.uses_wine:
            command = ["/bin/sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command]
        output = subprocess.PIPE if self.uses_wine else None
        process = psutil.Popen(
            command, env=self.environment | environment, cwd=self.directory, stdout=output, stderr=output
        )
        with process:
            try:
                yield process
            finally:
                with suppress(psutil.NoSuchProcess):
                    for member in [*process.children(recursive=True), process]:
                        member.kill()


@pytest.fixture(scope="session")
def archive(request):
    archive_paths = (path.with_suffix("") for path in (ROOT / "dist").glob(f"scorelens-{__version__}-*.sha256"))
    return request.config.getoption("archive") or next(archive_paths, None) or pytest.fail("Run scripts/build first.")


@pytest.fixture(scope="session")
def bundle_directory(archive, tmp_path_factory):
    """The unpacked, read-only bundle. Teardown asserts that no file was added or removed."""
    extraction_directory = tmp_path_factory.mktemp("stick") / "模型 验证"
    shutil.unpack_archive(archive, extraction_directory, **({} if archive.suffix == ".zip" else {"filter": "tar"}))
    (directory,) = extraction_directory.iterdir()
    initial_paths = set(directory.rglob("*"))
    _set_writable(directory, False)
    yield directory
    _set_writable(directory, True)
    assert set(directory.rglob("*")) == initial_paths
    shutil.rmtree(extraction_directory)


@pytest.fixture
def bundle(bundle_directory, tmp_path):
    (working_directory := tmp_path / "我的 数据").mkdir()
    return Bundle(bundle_directory, working_directory)


@pytest.fixture(scope="session")
def screen():
    if sys.platform != "linux":
        pytest.skip("Only on Linux can the tests press keys from outside.")
    with start_desktop() as virtual_desktop:
        yield virtual_desktop
