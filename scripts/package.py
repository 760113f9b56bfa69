"""Build the bundle for this platform, add the samples and README, and archive it with its checksum."""

import argparse
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from core import __version__
from core.settings.demos import DEMO_DIRECTORY
from scripts.environment import (
    BUNDLED_FONT,
    PINNED_VERSION,
    PINNED_VERSION_TEXT,
    ROOT,
    has_font,
    install_system_packages,
    require_programs,
)
from scripts.licences import ENCLOSURE_DIRECTORY

# Uncompressed modules load faster, and the archive compresses them anyway.
NO_COMPRESSION_ENVIRONMENT = {"PYINSTALLER_ZLIB_COMPRESSION_LEVEL": "0"}
_PLATFORM_NAMES = {"win32": "windows", "darwin": "macos"}


def _copy_tree(source: Path, target: Path) -> None:
    # The default `copy_function` calls a Windows API that Wine 8 lacks.
    shutil.copytree(source, target, symlinks=True, copy_function=shutil.copy)


def _run_pyinstaller(output_directory: Path, single_file: bool) -> None:
    """Build the bundle with PyInstaller and replace `output_directory` with it and its licences."""
    work_directory = ROOT / "build" / f"{sys.platform}-{output_directory.name}"
    dist_directory = work_directory / "dist"
    shutil.rmtree(dist_directory, ignore_errors=True)
    options = [
        "--noconfirm",
        "--clean",
        "--log-level=WARN",
        f"--distpath={dist_directory}",
        f"--workpath={work_directory}",
    ]
    spec = [str(ROOT / "build.spec"), *(["--", "--single-file"] if single_file else [])]
    subprocess.run(
        [sys.executable, "-m", "PyInstaller", *options, *spec],
        check=True,
        env=os.environ | ({} if single_file else NO_COMPRESSION_ENVIRONMENT),
    )
    if output_directory.exists():
        shutil.rmtree(output_directory)
    if sys.platform == "darwin" and not single_file:
        _copy_tree(dist_directory / "Scorelens.app", output_directory / "Scorelens.app")
        for name in ("scorelens", "scorelens-cli"):
            (output_directory / name).symlink_to(f"Scorelens.app/Contents/MacOS/{name}")
    else:
        _copy_tree(dist_directory if single_file else dist_directory / "scorelens", output_directory)
    _copy_tree(work_directory / "build" / "licences", output_directory / "licences")


def _create_archive(directory: Path) -> Path:
    """Archive `directory` next to itself, write a `.sha256` file, and return the archive's path."""
    # Python for macOS reports a universal platform, but the bundle targets only this architecture.
    machine = platform.machine() if sys.platform == "darwin" else sysconfig.get_platform().rpartition("-")[2]
    machine = machine.replace("amd64", "x86_64")
    name = f"{directory.name}-{__version__}-{_PLATFORM_NAMES.get(sys.platform, sys.platform)}-{machine}"
    # A zip would lose the executable bit.
    archive_format = "zip" if sys.platform == "win32" else "gztar"
    archive = Path(
        shutil.make_archive(str(directory.with_name(name)), archive_format, directory.parent, directory.name)
    )
    with archive.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    archive.with_name(f"{archive.name}.sha256").write_bytes(f"{digest}  {archive.name}\n".encode())
    return archive


def main() -> None:
    parser = argparse.ArgumentParser("scripts/build", description=__doc__)
    parser.add_argument("--single-file", action="store_true", help="one executable, which starts more slowly")
    parser.add_argument("--dist", type=Path, default=ROOT / "dist", help="where to put the directory and the archive")
    options = parser.parse_args()
    if sys.version_info[:2] != PINNED_VERSION:
        sys.exit(f"Bundles are built with Python {PINNED_VERSION_TEXT}. Install it, or name it in the variable PYTHON.")
    if sys.platform == "linux":
        require_programs("objdump")
        install_system_packages([] if has_font("WenQuanYi Micro Hei") else [BUNDLED_FONT])
    directory = options.dist.absolute() / ("scorelens-single" if options.single_file else "scorelens")
    _run_pyinstaller(directory, options.single_file)
    _copy_tree(DEMO_DIRECTORY, directory / "samples")
    # Older versions of Notepad need the BOM and CRLF line endings.
    (directory / "README.txt").write_text(
        (ENCLOSURE_DIRECTORY / "README.txt").read_text("utf-8"), "utf-8-sig", newline="\r\n"
    )
    archive = _create_archive(directory)
    print(f"Built {directory} and {archive.name} ({archive.stat().st_size / 1e6:.1f} MB).")


if __name__ == "__main__":
    main()
