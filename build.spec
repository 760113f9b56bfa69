"""The bundle for Windows, Linux or macOS. Run it through scripts/build, which also makes the archive.

One directory holds `scorelens`, for double-clicking, and `scorelens-cli`, which has a console. With `-- --single-file`,
it holds `scorelens` alone, with everything inside.
"""

import sys
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_data_files, collect_submodules

ROOT = Path(CONF["specpath"])
sys.path.insert(0, str(ROOT))

from core import __version__  # noqa: E402
from scripts import licences, trimming  # noqa: E402

single_file = "--single-file" in sys.argv
datas = [(ROOT / "resources", "resources")]
if sys.platform == "linux":
    # Windows and macOS have a Chinese font. Linux may not, and Chinese would then render blank without an error.
    font = next(Path("/usr/share/fonts").rglob("wqy-microhei.ttc"), None)
    datas.append((font or sys.exit("Install the font WenQuanYi Micro Hei first."), "resources/fonts"))

analysis = Analysis(
    [ROOT / "main.py"],
    datas=[(str(source), destination) for source, destination in datas]
    + collect_data_files("pptx", includes=["templates/default.pptx"]),
    hiddenimports=collect_submodules("pyreadstat"),
    excludes=trimming.EXCLUDED_MODULES,
    # python-docx opens "docx/parts/../templates", which outside Windows needs that directory to exist.
    module_collection_mode={"docx.parts": "pyz+py"},
)
files = trimming.remove_unused_entries(trimming.prefer_interpreter_libraries(analysis.binaries) + analysis.datas)
modules = PYZ(analysis.pure)
licences.collect_licences(
    [source for _destination, source, _typecode in (*files, *analysis.pure, *analysis.scripts) if source],
    Path(CONF["workpath"]) / "licences",
)


def build_windows_options(name):
    from PyInstaller.utils.win32 import versioninfo as info

    version = (*map(int, __version__.split(".")), 0)  # noqa: RUF048
    texts = {
        "ProductName": "Scorelens",
        "FileDescription": "Scorelens" if name == "scorelens" else "Scorelens command line",
        "OriginalFilename": f"{name}.exe",
        "ProductVersion": __version__,
        "FileVersion": __version__,
    }
    # US English in Unicode, which Windows falls back to in any language.
    table = info.StringTable("040904B0", [info.StringStruct(*pair) for pair in texts.items()])
    parts = [info.StringFileInfo([table]), info.VarFileInfo([info.VarStruct("Translation", [0x0409, 1200])])]
    return {
        "icon": str(ROOT / "resources/icon.ico"),
        "version": info.VSVersionInfo(info.FixedFileInfo(version, version), parts),
    }


def build_executable(name, *contents):
    platform_options = build_windows_options(name) if sys.platform == "win32" else {}
    console = name.endswith("-cli")
    # These start-up hooks would load Qt for every command, and serve multiprocessing, which is not used.
    unused_hooks = ("multiprocess", "pyside6") if console and sys.platform != "darwin" else ("multiprocess",)
    scripts = [script for script in analysis.scripts if not any(hook in script[0] for hook in unused_hooks)]
    # Packed with UPX, a program starts more slowly and triggers virus scanners.
    return EXE(
        modules,
        scripts,
        *contents,
        exclude_binaries=not contents,
        name=name,
        console=console,
        upx=False,
        **platform_options,
    )


if single_file:
    build_executable("scorelens", files)
else:
    collection = COLLECT(
        build_executable("scorelens"), build_executable("scorelens-cli"), files, name="scorelens", upx=False
    )
    if sys.platform == "darwin":
        document_type = {"CFBundleTypeName": "Table", "CFBundleTypeRole": "Viewer", "LSHandlerRank": "Alternate"}
        BUNDLE(
            collection,
            name="Scorelens.app",
            icon=str(ROOT / "resources/icon.icns"),
            version=__version__,
            info_plist={
                "CFBundleExecutable": "scorelens",
                "LSBackgroundOnly": False,
                "NSHighResolutionCapable": True,
                "CFBundleDocumentTypes": [document_type | {"LSItemContentTypes": ["public.data", "public.folder"]}],
            },
        )
