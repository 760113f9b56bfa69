"""Imports take longer than evaluating a small file, so no unnecessary module may be imported."""

import subprocess
import sys

import pytest

from scripts.environment import ROOT

_LIST_MODULES_SCRIPT = "import sys, main; main.main(); print(*sys.modules, file=sys.stderr)"
FORBIDDEN_MODULES = [
    *("PySide6", "pyqtgraph", "gui", "pandas", "docx", "xlsxwriter", "fastexcel", "pyreadstat", "polib", "psutil"),
    *("pyarrow.parquet", "pyarrow.orc", "pyarrow.dataset", "scipy.stats", "scipy.optimize", "olefile"),
    *("core.files.formats.typed", "core.files.joined"),
]
REPORT_ONLY_MODULES = [
    *("scipy", "numpy.random", "core.cli.outputs", "core.export.document.blocks", "core.export.json_report.serializer"),
    *("core.views.pages", "core.views.plotting", "core.analysis.findings", "core.analysis.persistence.saving"),
]


@pytest.mark.parametrize(
    ("options", "forbidden_modules"),
    [([], FORBIDDEN_MODULES), (["--metrics", "roc_auc,f1"], [*FORBIDDEN_MODULES, *REPORT_ONLY_MODULES])],
)
def test_a_plain_evaluation_imports_only_what_it_needs(tmp_path, options, forbidden_modules):
    (path := tmp_path / "scores.csv").write_text("y,score\n" + "".join(f"{row % 2},0.{row}\n" for row in range(200)))
    command = [sys.executable, "-c", _LIST_MODULES_SCRIPT, "evaluate", path, *options]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", check=True)
    assert "score" in process.stdout
    assert "core.cli.evaluate" in (imported_modules := process.stderr.split())
    assert [name for name in forbidden_modules if name in imported_modules] == []
