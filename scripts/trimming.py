"""The modules and files excluded from a bundle. tests/bundle verifies that none of them is needed."""

import re
import sys
from pathlib import Path, PurePath

from PyInstaller.depend.bindepend import get_imports

# A PyInstaller TOC entry: (destination in the bundle, source path, typecode).
type Entry = tuple[str, str, str]

EXCLUDED_MODULES = [
    # Installed for development, and imported by some library if it finds them.
    *("click", "defusedxml", "joblib", "mypy", "odf", "openpyxl", "packaging", "polars", "pygments", "pytest"),
    *("_pytest", "rich", "setuptools", "sklearn", "threadpoolctl", "matplotlib", "jinja2"),
    # Scorelens never uses the network.
    *("PySide6.QtNetwork", "pyarrow.flight", "pyarrow._flight"),
    *(() if sys.platform == "linux" else ("ssl", "_ssl")),  # On Linux, Arrow imports it to read any Parquet file.
    *(f"pyarrow._{store}" for store in ("azurefs", "gcsfs", "hdfs", "s3fs")),
    *("curses", "readline", "sqlite3", "tkinter", "PySide6.QtTest", "PySide6.QtDBus", "pyarrow.tests"),
    *(
        f"scipy.{submodule}"
        for submodule in ("fft", "integrate", "interpolate", "ndimage", "optimize", "signal", "spatial")
    ),
    *(f"lxml.{submodule}" for submodule in ("builder", "html", "includes", "isoschematron", "objectify", "sax")),
    # python-pptx imports PIL.Image and PIL.ImageFont, but the slides hold no image and measure no font.
    *(f"PIL.{submodule}" for submodule in ("_avif", "_imagingcms", "_imagingft", "_imagingmath", "_imagingmorph")),
    *(f"PIL.{submodule}" for submodule in ("_imagingtk", "_webp", "ImageQt", "ImageShow", "ImageTk")),
    *("scipy.sparse", "scipy.stats", "pydoc_data", "pyqtgraph.flowchart", "pyqtgraph.examples"),
    *(f"pyarrow.{prefix}{submodule}" for prefix in ("", "_") for submodule in ("acero", "dataset", "substrait")),
    *("pyarrow._dataset_orc", "pyarrow._dataset_parquet", "pyarrow._dataset_parquet_encryption"),
]
_UNUSED_FILE_PATTERN = re.compile(
    r"pyarrow/(include|includes|src|tests)/|pyarrow/.*\.(pxd|pxi|pyx|h|lib)$|peegee|opengl32sw"
    r"|plugins/(tls|networkinformation|generic|egldeviceintegrations|xcbglintegrations|wayland-graphics[^/]*)/"
    r"|plugins/imageformats/(?!(lib)?q(svg|tiff))"
    r"|plugins/platforms/(lib)?q(vnc|linuxfb|eglfs|minimal|vkkhr|direct2d)|libqgtk3"
    r"|lxml/isoschematron/|docx/templates/default-docx-template/|pptx/templates/.*\.emf$"
    r"|PySide6/(Qt/)?translations/(?!qtbase_zh_CN)"
    # Windows 10 has its own.
    r"|(^|/)(ucrtbase\.dll|api-ms-win-|icu(uc|dt)\d*\.dll|bcryptprimitives|mscms)"
)
_DYNAMICALLY_LOADED_PATTERN = re.compile(
    r"/plugins/|\.(cpython-[\w-]+|abi3)\.so$|\.pyd$|(^|/)(lib)?python[\d.]+\.(so|dll)"
)


def _get_destination(entry: Entry) -> str:
    return PurePath(entry[0]).as_posix()


def _get_lowercase_name(path: str) -> str:
    return PurePath(path).name.lower()


def prefer_interpreter_libraries(entries: list[Entry]) -> list[Entry]:
    """Return `entries` with each top-level shared library taken from the interpreter's directory, if it has one.

    A bundle holds one library of each name, and PyInstaller keeps the first that it resolves. The system's older
    libexpat, found through Qt's fontconfig, lacks symbols that the interpreter's own extension modules import.
    """
    library_directory = Path(sys.base_prefix, "lib")
    return [
        (name, str(library_directory / name), kind)
        if kind == "BINARY" and (library_directory / name).is_file()
        else (name, source, kind)
        for name, source, kind in entries
    ]


def remove_unused_entries(entries: list[Entry]) -> list[Entry]:
    """Return `entries` without the unused files and the shared libraries that only those files import."""
    entries = [entry for entry in entries if not _UNUSED_FILE_PATTERN.search(_get_destination(entry))]
    if sys.platform == "darwin":
        # A framework is a directory of files and symlinks, which must stay intact.
        return entries
    # A USB stick's file system has no symlinks, and each library resolves its dependencies without them.
    entries = [entry for entry in entries if entry[2] != "SYMLINK"]
    unreferenced = {
        entry
        for entry in entries
        if entry[2] == "BINARY" and not _DYNAMICALLY_LOADED_PATTERN.search(_get_destination(entry))
    }
    pending = [entry for entry in entries if entry[2] in ("BINARY", "EXTENSION") and entry not in unreferenced]
    while pending and unreferenced:
        imported_names = {_get_lowercase_name(name) for name, _path in get_imports(pending.pop()[1])}
        pending += (
            dependencies := {entry for entry in unreferenced if _get_lowercase_name(entry[0]) in imported_names}
        )
        unreferenced -= dependencies
    return [entry for entry in entries if entry not in unreferenced]
