"""Writes are atomic, and never overwrite an input."""

import errno
import os
from pathlib import Path

import pytest

from core.base.concurrency import Cancelled, Progress
from core.base.messages import InputError
from core.files import locking, writing
from core.files.writing import write_atomically
from core.settings.analysis_config import Inputs, Source


@pytest.fixture
def report_path(tmp_path):
    (path := tmp_path / "report.xlsx").write_text("old")
    return path


NO_INPUTS = Inputs(Source("elsewhere.csv"))


def assert_unchanged(path):
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("exception", "expected_type", "expected_message"),
    [
        (OSError(errno.ENOSPC, ""), InputError, "disk is full"),
        (OSError(errno.EROFS, ""), InputError, "read-only"),
        (Cancelled(), Cancelled, None),
    ],
)
def test_interrupted_write_keeps_the_existing_file(report_path, exception, expected_type, expected_message):
    with (
        pytest.raises(expected_type, match=expected_message),
        write_atomically(report_path, NO_INPUTS) as temporary_path,
    ):
        temporary_path.write_text("half")
        raise exception
    assert_unchanged(report_path)


def test_file_locked_by_another_program_is_unchanged(report_path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    monkeypatch.setattr(writing, "RETRY_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with (
        pytest.raises(InputError, match="open in another program"),
        write_atomically(report_path, NO_INPUTS) as temporary_path,
    ):
        temporary_path.write_text("new")
    assert_unchanged(report_path)


def test_an_input_is_never_overwritten_under_any_name(report_path):
    (alias := report_path.with_name("alias.xlsx")).hardlink_to(report_path)
    with (
        pytest.raises(InputError, match="is an input"),
        write_atomically(alias, Inputs(Source("a.csv"), truth_file=Source(str(report_path)))),
    ):
        pass
    assert report_path.read_text() == "old"


def test_writing_into_an_input_directory_is_rejected(report_path):
    with (
        pytest.raises(InputError, match="part of the data"),
        write_atomically(report_path.with_name("b.csv"), Inputs(Source(str(report_path.parent)))),
    ):
        pass
    assert_unchanged(report_path)


def mock_sharing_violations(monkeypatch, owner, name):
    """Make the first three calls of `owner.name` fail as they do on Windows while another process holds the file."""
    original = getattr(owner, name)
    errors = [PermissionError(errno.EACCES, "sharing violation")] * 3

    def call(*arguments, **options):
        if errors:
            raise errors.pop()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, call)
    return errors


@pytest.mark.parametrize("method", ["replace", "open"])
def test_a_write_is_retried_after_a_sharing_violation(report_path, monkeypatch, method):
    with write_atomically(report_path, NO_INPUTS) as temporary_path:
        temporary_path.write_text("new")
        pending_errors = mock_sharing_violations(monkeypatch, Path, method)
    assert not pending_errors
    assert report_path.read_text() == "new"


def test_opening_the_lock_file_is_retried_after_a_sharing_violation(report_path, monkeypatch):
    pending_errors = mock_sharing_violations(monkeypatch, os, "open")
    with locking.lock_file(report_path, Progress()):
        assert not pending_errors
    assert_unchanged(report_path)


def test_inputs_and_reports_are_distinguished_on_a_drive_without_inodes(report_path, monkeypatch):
    data_path = report_path.with_name("data.csv")
    data_path.write_text("y,p")
    inputs, original_stat = Inputs(Source(str(data_path))), os.stat

    def stat_without_inode(*arguments, **options):
        status = original_stat(*arguments, **options)
        return os.stat_result((status.st_mode, 0, *status[2:]), {"st_mtime_ns": status.st_mtime_ns})

    monkeypatch.setattr(os, "stat", stat_without_inode)
    with write_atomically(report_path, inputs) as temporary_path:
        temporary_path.write_text("new")
    assert report_path.read_text() == "new"
    with pytest.raises(InputError, match="is an input"):
        writing.check_target_not_input(data_path, inputs)
