"""An internal error is never reported as a damaged file."""

import subprocess
import sys

import pyarrow as pa
import pytest

from core.files.formats import sheet_process, typed
from tests.core.files.column_helpers import get_input_error, open_columns
from tests.core.loading import write_file
from tests.formats import write_sample_table


@pytest.fixture
def patch_child(monkeypatch, tmp_path):
    """Return a function that makes the workbook process run `statement` before it serves requests."""

    def patch(statement):
        script = (
            f"import sys\nfrom core.files.formats import sheet_process\n{statement}\nsheet_process.serve_requests()"
        )
        command, pipe = [sys.executable, "-c", script], subprocess.PIPE
        root = sheet_process.RESOURCES_DIRECTORY.parent
        monkeypatch.setattr(
            sheet_process, "_start_process", lambda: subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=root)
        )

    monkeypatch.setenv("SCORELENS_HOME", str(tmp_path))
    sheet_process._stop_idle_processes()
    yield patch
    sheet_process._stop_idle_processes()


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("sys.exit(127)", "before it was ready"),
        ("sys.modules['fastexcel'] = None", "ModuleNotFoundError"),
        ("sheet_process.read_sheet_metadata = lambda *arguments: __import__('missing_library')", "missing_library"),
        ("sheet_process._load_sheet = lambda *arguments: {}['password']", "KeyError"),
    ],
)
def test_an_error_in_the_workbook_process_is_internal(tmp_path, patch_child, statement, expected):
    patch_child(statement)
    with pytest.raises(sheet_process.WorkerError, match=expected):
        open_columns(write_sample_table("xlsx", tmp_path))


@pytest.mark.parametrize("error_type", [ImportError, NotImplementedError, pa.ArrowInvalid, pa.ArrowTypeError])
def test_an_error_outside_the_decoder_propagates(tmp_path, monkeypatch, error_type):
    def raise_error(*_arguments):
        raise error_type("bug")

    monkeypatch.setattr(typed, "normalize_array", raise_error)
    with pytest.raises(error_type):
        open_columns(write_sample_table("parquet", tmp_path))


@pytest.mark.parametrize("suffix", ["parquet", "feather", "xlsx"])
def test_a_truncated_file_is_reported_as_damaged(tmp_path, suffix):
    data = write_sample_table(suffix, tmp_path).read_bytes()
    assert "damaged" in get_input_error(
        open_columns, write_file(tmp_path, data[: len(data) // 2], f"truncated.{suffix}")
    )
