"""Runs a Windows Python under Wine, with the pinned packages. Arguments are passed on to it.

The first run sets everything up in build/wine. It needs micromamba, which fetches that Python from conda-forge.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement

from scripts.environment import ROOT, require_programs

WINE_DIRECTORY = ROOT / "build" / "wine"
# conda-forge's 3.14.7 for Windows cannot be installed from Linux.
PYTHON_VERSION, ICU_VERSION = "3.14.6", "78.3"
ENVIRONMENT = {
    "WINEPREFIX": str(WINE_DIRECTORY / "prefix"),
    "WINEDEBUG": "-all",
    # No installers for .NET and Gecko, no menu entries, and no WMI, on which Python hangs.
    "WINEDLLOVERRIDES": "mscoree,mshtml,wbemprox,winemenubuilder.exe=;ucrtbase,mscms=n,b",
    "LANG": "C.UTF-8",
}
_WINDOWS_MARKERS = {
    "sys_platform": "win32",
    "os_name": "nt",
    "python_version": PYTHON_VERSION[:4],
    "python_full_version": PYTHON_VERSION,
}
_SITE_PACKAGES = WINE_DIRECTORY / "python" / "Lib" / "site-packages"
_COLOUR_FUNCTIONS = ("OpenColorProfileW", "CloseColorProfile", "GetColorProfileFromHandle", "WcsCreateIccProfile")


def run_wine(*arguments: str | Path, **extra_environment: str) -> None:
    """Run `wine` with `arguments`, relay its output, and exit with its status if that is not 0."""
    # A Windows program hangs on an error dialog unless its output is a pipe.
    with subprocess.Popen(
        ["wine", *arguments],
        env=os.environ | ENVIRONMENT | extra_environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        for line in process.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    if process.returncode:
        sys.exit(process.returncode)


def _run_command(*command: str | Path, stdin_text: str | None = None) -> str:
    """Run `command` in `WINE_DIRECTORY` and return its stdout. Raise `CalledProcessError` if it fails."""
    return subprocess.run(
        command, input=stdin_text, text=True, check=True, stdout=subprocess.PIPE, cwd=WINE_DIRECTORY
    ).stdout


def _read_windows_requirements(group: str) -> dict[str, str]:
    """Return the pinned requirements of `group` that apply on Windows, by package name.

    pip would evaluate the environment markers for the host platform.
    """
    requirements = map(Requirement, (ROOT / "requirements" / f"{group}.txt").read_text().splitlines())
    return {
        requirement.name: f"{requirement.name}{requirement.specifier}"
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate(_WINDOWS_MARKERS)
    }


def _install_python(requirements: list[str]) -> None:
    """Install Windows builds of Python and ICU from conda-forge, and `requirements` with pip."""
    for name, version in (("python", PYTHON_VERSION), ("icu", ICU_VERSION)):
        _run_command(
            "micromamba",
            "create",
            "-yq",
            "--platform=win-64",
            "-c",
            "conda-forge",
            "-p",
            WINE_DIRECTORY / name,
            f"{name}={version}",
        )
    # micromamba installs noarch packages in the Linux layout, and on Windows `lib` and `Lib` are the same directory.
    for linux_directory in ("lib", "bin"):
        shutil.rmtree(WINE_DIRECTORY / "python" / linux_directory, ignore_errors=True)
    target_options = (
        "--target",
        _SITE_PACKAGES,
        "--platform=win_amd64",
        f"--python-version={PYTHON_VERSION}",
        "--ignore-requires-python",
    )
    _run_command(
        sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", *target_options, *requirements
    )


def _link_dll(name: str, exports: list[str], *objects: str) -> Path:
    """Link `{name}.dll` from `objects` and the .def file entries `exports`, and return its path."""
    (WINE_DIRECTORY / f"{name}.def").write_text("\n".join([f"LIBRARY {name}.dll", "EXPORTS", *exports, ""]))
    _run_command("ld", "-mi386pep", "--shared", "--entry=0", f"--output={name}.dll", *objects, f"{name}.def")
    return WINE_DIRECTORY / f"{name}.dll"


def _install_missing_dlls() -> None:
    """Install the DLLs that Windows 10 has and Wine 8 lacks into Wine's system32, never into the bundle."""
    major = ICU_VERSION.partition(".")[0]
    imports = _run_command("objdump", "--private-headers", _SITE_PACKAGES / "PySide6" / "Qt6Core.dll")
    converters = sorted(set(re.findall(r"\b(?:ucnv|UCNV)_\w+", imports)))
    # Each colour function returns 0, which means that there is no profile.
    labels = "".join(f".globl {name}\n{name}:\n" for name in _COLOUR_FUNCTIONS)
    _run_command("as", "-o", "mscms.o", stdin_text=f"{labels}movl $0, %eax\nret\n")
    _run_command("objcopy", "--output-target=pe-x86-64", "mscms.o")
    for library in (
        _link_dll("icuuc", [f"{name} = icuuc{major}.{name}_{major}" for name in converters]),
        _link_dll("bcryptprimitives", ["ProcessPrng = advapi32.SystemFunction036"]),
        _link_dll("mscms", list(_COLOUR_FUNCTIONS), "mscms.o"),
        *(WINE_DIRECTORY / "icu" / "Library" / "bin" / f"icu{component}{major}.dll" for component in ("uc", "dt")),
        WINE_DIRECTORY / "python" / "ucrtbase.dll",
    ):
        destination = WINE_DIRECTORY / "prefix" / "drive_c" / "windows" / "system32" / library.name
        destination.unlink(missing_ok=True)
        shutil.copyfile(library, destination)


def _create_wine_environment() -> None:
    """Rebuild `WINE_DIRECTORY`, unless it already has this Python version and the pinned requirements."""
    requirements, stamp_path = list(_read_windows_requirements("dev").values()), WINE_DIRECTORY / "installed.txt"
    if stamp_path.exists() and stamp_path.read_text().split() == [PYTHON_VERSION, *requirements]:
        return
    if not shutil.which("micromamba"):
        sys.exit("A Windows build on Linux needs micromamba on the PATH.")
    shutil.rmtree(WINE_DIRECTORY, ignore_errors=True)
    WINE_DIRECTORY.mkdir(parents=True)
    _install_python(requirements)
    run_wine("winecfg", "-v", "win10")
    run_wine("reg", "add", r"HKCU\Software\Wine\WineDbg", "/f", "/v", "ShowCrashDialog", "/t", "REG_DWORD", "/d", "0")
    subprocess.run(["wineserver", "--wait"], env=os.environ | ENVIRONMENT, check=True)
    _install_missing_dlls()
    stamp_path.write_text("\n".join([PYTHON_VERSION, *requirements]))


def main() -> None:
    require_programs("wine", "xvfb-run", "xauth", "objdump")
    if "DISPLAY" not in os.environ:
        sys.exit(subprocess.run(["xvfb-run", "-a", sys.executable, "-m", "scripts.wine", *sys.argv[1:]]).returncode)
    _create_wine_environment()
    python = WINE_DIRECTORY / "python"
    run_wine(
        python / "python.exe", *sys.argv[1:], WINEPATH=f"Z:{python};Z:{python / 'Library' / 'bin'}", PYTHONUTF8="1"
    )


if __name__ == "__main__":
    main()
