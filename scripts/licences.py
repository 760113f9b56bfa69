"""Collect the licence files of every bundled component, by querying the package manager that owns each file."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from itertools import chain
from pathlib import Path

from scripts.environment import ROOT

type ComponentLicences = Iterator[tuple[str, list[Path]]]  # Yields (component name, licence file paths).

ENCLOSURE_DIRECTORY = ROOT / "scripts" / "enclosures"
_LICENCE_PATTERN = re.compile(r"licen[cs]e|copying|notice|authors", re.I)
# Notices for third-party code that a wheel contains but ships no licence file for.
_QT_LICENCE_FILES = (
    "Qt.txt",
    "Qt-third-parties.txt",
    "libtiff.txt",
    "LGPL-3.0.txt",
    "GPL-3.0.txt",
    "Apache-2.0.txt",
    "Unicode-3.0.txt",
)
_EXTRA_LICENCE_FILES = {
    "pyside6_essentials": _QT_LICENCE_FILES,
    "shiboken6": _QT_LICENCE_FILES,
    "pyreadstat": ("libiconv.txt", "LGPL-2.1.txt", "Zlib.txt"),
}


def _collect_crate_licences(sbom_path: Path, directory: Path) -> list[Path]:
    """Write `crates.txt`, listing the Rust crates in a wheel's CycloneDX SBOM, to `directory`.

    Return its path, followed by the available text of each licence that the crates may be used under.
    """
    lines, licences = ["The Rust crates inside, each with its licence and its authors.", ""], set[str]()
    for crate in json.loads(sbom_path.read_bytes())["components"]:
        expression = " AND ".join(licence["expression"] for licence in crate["licenses"])
        licences.update(re.findall(r"[\w.-]+", expression))
        lines.append(f"{crate['name']} {crate['version']}: {expression}. {crate.get('author', '')}".rstrip())
    (listing_path := directory / "crates.txt").write_text("\n".join([*lines, ""]), "utf-8")
    return [
        listing_path,
        *(text_path for name in sorted(licences) if (text_path := ENCLOSURE_DIRECTORY / f"{name}.txt").exists()),
    ]


def _render_enclosure(name: str, version: str, directory: Path) -> Path:
    """Copy the enclosure `name` to `directory` with `{version}` substituted, and return the new path."""
    (path := directory / name).write_text(
        (ENCLOSURE_DIRECTORY / name).read_text("utf-8").replace("{version}", version), "utf-8"
    )
    return path


def _iter_wheel_licences(sources: set[Path], temporary_directory: Path) -> ComponentLicences:
    """Yield the licence files of each installed distribution that owns a file in `sources`."""
    for distribution in metadata.distributions():
        files = {file: Path(str(file.locate())) for file in distribution.files or ()}
        if sources.isdisjoint(files.values()):
            continue
        name, version = distribution.name.lower().replace("-", "_"), distribution.version
        licence_paths = [
            path for file, path in files.items() if ".dist-info" in str(file) and _LICENCE_PATTERN.search(str(file))
        ]
        licence_paths += (
            _render_enclosure(file_name, version, temporary_directory)
            for file_name in _EXTRA_LICENCE_FILES.get(name, ())
        )
        if name == "fastexcel":
            licence_paths += _collect_crate_licences(
                next(path for path in files.values() if path.name.endswith(".cyclonedx.json")), temporary_directory
            )
        yield f"{distribution.name}-{version}", licence_paths


def _iter_python_licences() -> ComponentLicences:
    search_directories = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    yield (
        f"Python-{sys.version.split()[0]}",
        [file for search_directory in search_directories for file in search_directory.glob("LICENSE*.txt")],
    )


def _iter_conda_licences(sources: set[Path]) -> ComponentLicences:
    """Yield the licence files of each conda package, other than Python, that owns a file in `sources`."""
    prefix = Path(sys.base_prefix)
    sources = {path.resolve() for path in sources}
    for metadata_path in prefix.glob("conda-meta/*.json"):
        package = json.loads(metadata_path.read_bytes())
        files = ((prefix / file).resolve() for file in package["files"])
        if package["name"] != "python" and not sources.isdisjoint(files):
            directory = Path(package["extracted_package_dir"]) / "info" / "licenses"
            yield f"{package['name']}-{package['version']}", [file for file in directory.rglob("*") if file.is_file()]


def _iter_system_licences(sources: set[Path]) -> ComponentLicences:
    """Yield the licence files of each dpkg or rpm package that owns a file in `sources`."""
    # The package database may list a library under either /lib or /usr/lib.
    system_paths = [str(path.resolve()).removeprefix("/usr") for path in sources if path.is_relative_to("/lib")]
    system_paths += [str(path.resolve()).removeprefix("/usr") for path in sources if path.is_relative_to("/usr")]
    system_paths = [path for path in system_paths if "-packages/" not in path]
    if shutil.which("dpkg-query"):
        query, directory_template = (
            ["dpkg-query", "--search", *(f"*{path}" for path in system_paths)],
            "/usr/share/doc/{}",
        )
    elif shutil.which("rpm"):
        query = ["rpm", "--queryformat=%{NAME}:\n", "-qf", *(f"/usr{path}" for path in system_paths)]
        directory_template = "/usr/share/licenses/{}"
    else:
        return
    query_output = subprocess.run(query, capture_output=True, text=True).stdout
    for name in set(re.findall(r"^([\w.+-]+):", query_output, re.M)):
        files = Path(directory_template.format(name)).glob("*")
        yield name, [file for file in files if file.name == "copyright" or _LICENCE_PATTERN.search(file.name)]
    # Debian's notices refer to these instead of repeating them.
    if common_licences := list(Path("/usr/share/common-licenses").glob("*")):
        yield "common-licenses", common_licences


def _copy_licence_files(files: list[Path], directory: Path) -> None:
    """Copy `files` to `directory`, prefixing a duplicate name with its parent's. Warn if `files` is empty."""
    directory.mkdir(parents=True, exist_ok=True)
    if not files:
        print(f"No licence file was found for {directory.name}.", file=sys.stderr)
    for file in files:
        name_exists = (directory / file.name).exists()
        shutil.copyfile(file, directory / (f"{file.parent.name}-{file.name}" if name_exists else file.name))


def collect_licences(bundled_paths: Iterable[str], output_directory: Path) -> None:
    """Recreate `output_directory` with a subdirectory of licences for each component in `bundled_paths`."""
    sources = set(map(Path, bundled_paths))
    shutil.rmtree(output_directory, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, files in chain(
            _iter_python_licences(),
            _iter_wheel_licences(sources, Path(temporary_directory)),
            _iter_conda_licences(sources),
            _iter_system_licences(sources),
        ):
            _copy_licence_files(files, output_directory / name)
