import hashlib
import re
import shutil
import subprocess
import sys

import pytest

from core import __version__
from core.settings.demos import DEMOS, NEXT_MONTH_FILE
from scripts.environment import ROOT


def test_checksum_matches_the_archive(archive):
    digest, name = archive.with_name(f"{archive.name}.sha256").read_text().split()
    assert (digest, name) == (hashlib.sha256(archive.read_bytes()).hexdigest(), archive.name)


def test_samples_are_included(bundle):
    assert {file.name for file in (bundle.directory / "samples").iterdir()} == {
        NEXT_MONTH_FILE,
        *(sample.file for sample in DEMOS),
    }


def test_every_library_has_its_licence(bundle):
    directories = {
        directory.name.lower().replace("_", "-"): directory for directory in (bundle.directory / "licences").iterdir()
    }
    assert [name for name, directory in directories.items() if not any(directory.iterdir())] == []
    pinned_names = re.findall(r"^[\w-]+", (ROOT / "requirements" / "app.txt").read_text(), re.M)
    # tzdata is bundled only on Windows.
    for library in {"python", *pinned_names} - {"tzdata"}:
        assert any(re.match(rf"{library}-\d", name) for name in directories), library
    (qt_directory,) = (directory for name, directory in directories.items() if name.startswith("pyside6"))
    assert "LESSER GENERAL PUBLIC LICENSE" in (qt_directory / "LGPL-3.0.txt").read_text()
    assert f"the tag v{qt_directory.name.rpartition('-')[2]} of" in (qt_directory / "Qt.txt").read_text()
    assert "FreeType" in (qt_directory / "Qt-third-parties.txt").read_text("utf-8")
    assert "Sam Leffler" in (qt_directory / "libtiff.txt").read_text()
    (pyreadstat_directory,), (fastexcel_directory,) = (
        [directory for name, directory in directories.items() if name.startswith(library)]
        for library in ("pyreadstat", "fastexcel")
    )
    assert {"libiconv.txt", "LGPL-2.1.txt"} <= {file.name for file in pyreadstat_directory.iterdir()}
    assert re.search(r"^calamine [\d.]+: MIT", (fastexcel_directory / "crates.txt").read_text("utf-8"), re.M)
    assert (fastexcel_directory / "MIT.txt").exists()


def test_every_shared_library_resolves_its_symbols(bundle):
    if bundle.is_windows or bundle.is_single_file or sys.platform != "linux":
        pytest.skip("ldd needs an unpacked Linux bundle.")
    directory = bundle.directory / "_internal"
    # Extension modules take Python's symbols from the process.
    (libpython,) = directory.glob("libpython3*.so*")
    environment = {"LD_LIBRARY_PATH": ".", "LD_PRELOAD": f"./{libpython.name}"}
    libraries = [*directory.glob("*.so*"), *directory.glob("python3*/lib-dynload/*.so")]
    assert any(path.name.startswith("pyexpat") for path in libraries)
    process = subprocess.run(
        [shutil.which("ldd"), "-r", *libraries], env=environment, cwd=directory, capture_output=True, text=True
    )
    assert re.findall(r".*(?:undefined symbol|not found).*", process.stdout + process.stderr) == []


def test_no_development_tool_or_network_library_is_bundled(bundle):
    pins = [set((ROOT / "requirements" / f"{group}.txt").read_text().split()) for group in ("app", "peers")]
    tools = {pin.replace("==", "-") for pin in pins[1] - pins[0] if not pin.startswith(("pyinstaller", "typing"))}
    assert tools.isdisjoint(
        directory.name.lower().replace("_", "-") for directory in (bundle.directory / "licences").iterdir()
    )
    if sys.platform != "darwin":
        network_pattern = re.compile(r"Qt6Network|arrow_(flight|s3|gcs|azure)")
        assert [path.name for path in bundle.directory.rglob("*") if network_pattern.search(path.name)] == []
        assert not any(path.is_symlink() for path in bundle.directory.rglob("*"))


def test_windows_executables_embed_icon_and_version(bundle):
    if not bundle.is_windows:
        pytest.skip("Only Windows keeps these in the program.")
    for name, subsystem in (("scorelens", 2), ("scorelens-cli", 3))[: 1 if bundle.is_single_file else 2]:
        program = (bundle.directory / f"{name}.exe").read_bytes()
        assert __version__.encode("utf-16-le") in program
        assert (ROOT / "resources" / "icon.ico").read_bytes()[-500:] in program
        # PE subsystem: GUI or console.
        assert program[int.from_bytes(program[60:64], "little") + 92] == subsystem


def test_sandbox_has_no_network_and_no_write_access(bundle):
    if not bundle.launcher[:1] or not bundle.launcher[0].endswith("unshare"):
        pytest.skip("This system does not allow unprivileged network namespaces.")
    script = (
        "import os, socket, sys; print([name for _, name in socket.if_nameindex()], os.access(sys.argv[1], os.W_OK))"
    )
    sandbox_command = [argument for argument in bundle.launcher if argument != "wine"]
    process = subprocess.run(
        [*sandbox_command, sys.executable, "-c", script, bundle.directory], capture_output=True, text=True
    )
    assert process.stdout.strip() == "['lo'] False"
