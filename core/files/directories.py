"""Select the data files of a table that is stored as a directory, on disk or in an archive."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

import msgspec

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files import delta
from core.files.blob import Blob
from core.files.errors import build_unsupported_error

_PART_FILE_PATTERN = re.compile(r"part[-_.]?(\d|[mr]-)|\d{5,}_\d|data_\d+\.parquet|\d+_part_\d", re.I)
_UNFINISHED_JOB_PATTERN = re.compile(
    r"(^|/)(_temporary/|\.spark-staging|\.hive-staging|_tmp\.|_task_tmp\.)|\.(_COPYING_|crdownload|filepart|partial)$"
)
# The data files of these formats include rows that were later updated or deleted.
_UNSUPPORTED_TABLE_FORMATS = {
    "Iceberg": r"(^|/)metadata/[^/]*\.metadata\.json$",
    "Hudi": r"(^|/)\.hoodie/",
    "Paimon": r"(^|/)snapshot/snapshot-\d+$",
    "Hive ACID": r"(^|/)(base|delta|delete_delta)_\d{7}[^/]*/",
}


@dataclass(frozen=True)
class PartFile:
    """What the path of a data file, or its Delta log, says about its columns."""

    partition: dict[str, str]
    schema: frozenset[str] | None = None


def is_metadata_file(relative_path: PurePath) -> bool:
    """Return True for the markers and checksums that Spark, Office and file managers leave beside data."""
    is_hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in relative_path.parts)
    return is_hidden or relative_path.name.lower() in ("thumbs.db", "desktop.ini")


def _is_part_file(name: str) -> bool:
    """Return True if `name` follows a data warehouse's convention for the part files of one table."""
    return _PART_FILE_PATTERN.match(PurePosixPath(name).name) is not None


def is_partitioned_table(names: Collection[str]) -> bool:
    """Return True if the archive members `names` form one table, rather than several to choose from."""
    if any(delta.LOG_DIRECTORY in name.split("/") for name in names):
        return True
    data_files = [name for name in names if not is_metadata_file(PurePosixPath(name))]
    return bool(data_files) and all(_is_part_file(name) or _parse_partition_values(name) for name in data_files)


def are_parts_of_one_job(names: Collection[str]) -> bool:
    """Return True if all `names` follow the Spark or Hive convention for the parts of one write."""
    return all(PurePosixPath(name).name.startswith(("part-", "0000")) for name in names)


def list_files_recursively(directory: Path) -> list[Path]:
    """Return all files under `directory`, sorted. Unlike `rglob`, raise for an unlistable subdirectory."""

    def handle_walk_error(error: OSError) -> None:
        # The user may lack permission for directories such as ".Trash".
        relative_path = Path(error.filename).relative_to(directory)
        if not is_metadata_file(relative_path) or relative_path.name in (delta.LOG_DIRECTORY, "_temporary"):
            raise error

    files = []
    for parent, subdirectories, names in os.walk(directory, onerror=handle_walk_error, followlinks=True):
        # Between two tasks, a running job's `_temporary` directory holds no file.
        if "_temporary" in subdirectories and "_SUCCESS" not in names:
            raise _build_unfinished_job_error(Path(parent, "_temporary").relative_to(directory).as_posix())
        files += [Path(parent, name) for name in names]
    return sorted(files)


def check_not_delta_partition(directory: Path) -> None:
    """Raise InputError if `directory` is a `key=value` partition inside a Delta table."""
    directory = directory.absolute()
    while "=" in directory.name:
        directory = directory.parent
        if (directory / delta.LOG_DIRECTORY).is_dir():
            text = LazyString(
                "This folder is a part of the Delta table “{table}”. Open that folder.", table=directory.name
            )
            raise InputError(text)


def _parse_partition_values(name: str) -> dict[str, str]:
    """Return the column values encoded in the path's `key=value` directories, as Hive and Spark write them."""
    directories = (directory.partition("=") for directory in PurePosixPath(name).parent.parts if "=" in directory)
    return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, _sign, value in directories}


def _build_unfinished_job_error(name: str) -> InputError:
    text = LazyString(
        "The folder holds “{file}”, so the job that writes it has not finished and rows may be missing. "
        "Wait for the job, or run it again.",
        file=name,
    )
    return InputError(text)


def _find_overwritten_files(files: Mapping[str, Blob]) -> set[str]:
    """Return the paths that Databricks commit markers list as removed. Raise for an uncommitted write."""
    replaced = set()
    for name, blob in files.items():
        path = PurePosixPath(name)
        if path.name.startswith("_started_") and name.replace("_started_", "_committed_") not in files:
            raise _build_unfinished_job_error(name)
        if re.fullmatch(r"_committed_\d+", path.name):
            try:
                commit = msgspec.json.decode(blob.read(), type=dict[str, list[str]])
            except ValueError:
                raise _build_unfinished_job_error(name) from None
            replaced |= {str(path.parent / removed) for removed in commit.get("removed", ())}
    return replaced


def find_part_files(files: Mapping[str, Blob], directory_name: str) -> dict[str, PartFile]:
    """Return the partition values of each data file. `files` holds every file, keyed by relative path.

    Raise InputError for an unfinished job or an unsupported table format.
    """
    parts = {}
    log_prefix = f"{delta.LOG_DIRECTORY}/"
    delta_roots = {
        name.partition(log_prefix)[0]
        for name in files
        if f"/{log_prefix}" in f"/{name}" and not name.startswith("__MACOSX")
    }
    for delta_root in delta_roots:
        table_files = {
            name.removeprefix(delta_root): blob for name, blob in files.items() if name.startswith(delta_root)
        }
        snapshot = delta.read_snapshot(table_files)
        for name, partition in snapshot.partitions.items():
            parts[delta_root + name] = PartFile(_parse_partition_values(delta_root + name) | partition, snapshot.schema)
    non_delta_files = {name: blob for name, blob in files.items() if not name.startswith(tuple(delta_roots))}
    for name in non_delta_files:
        if match := _UNFINISHED_JOB_PATTERN.search(name):
            raise _build_unfinished_job_error(name[: match.end()].rstrip("/"))
        for format_name, pattern in _UNSUPPORTED_TABLE_FORMATS.items():
            if re.search(pattern, name):
                raise build_unsupported_error(directory_name, format_name)
    for name in non_delta_files.keys() - _find_overwritten_files(non_delta_files):
        if not is_metadata_file(PurePosixPath(name)):
            parts[name] = PartFile(_parse_partition_values(name))
    return {name: parts[name] for name in files if name in parts}
