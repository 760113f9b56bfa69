"""Resolve the current files of a Delta table, whose directory also keeps overwritten and deleted ones."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

import msgspec

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.blob import Blob
from core.files.errors import translate_arrow_errors
from core.files.table import make_unique_names

LOG_DIRECTORY = "_delta_log"
_ACTIONS = ("add", "metaData", "protocol", "sidecar")
# These features either do not affect reading, or are checked where the table actually uses them.
_ACCEPTED_READER_FEATURES = {"timestampNtz", "vacuumProtocolCheck", "deletionVectors", "columnMapping", "v2Checkpoint"}


class _FileAction(msgspec.Struct, rename="camel"):
    path: str
    partition_values: dict[str, str | None] | None = None
    deletion_vector: dict[str, object] | None = None


class _Metadata(msgspec.Struct, rename="camel"):
    schema_string: str | None = None
    configuration: dict[str, str | None] | None = None


class _Protocol(msgspec.Struct, rename="camel"):
    reader_features: list[str] | None = None


class _Action(msgspec.Struct, rename="camel"):
    add: _FileAction | None = None
    remove: _FileAction | None = None
    meta_data: _Metadata | None = None
    protocol: _Protocol | None = None
    sidecar: object = None


class _Field(msgspec.Struct):
    name: str


class _Schema(msgspec.Struct):
    fields: list[_Field]


@dataclass(frozen=True)
class DeltaSnapshot:
    """The current version of a Delta table."""

    partitions: dict[str, dict[str, str]]  # The partition values of each data file, by relative path.
    schema: frozenset[str] | None  # The case-folded column names, or None if the log has no schema.


def _build_unreadable_error(cause: LazyString | str) -> InputError:
    text = LazyString(
        "This Delta table cannot be read from its folder ({cause}). Write it out as plain Parquet or CSV.", cause=cause
    )
    return InputError(text)


def _find_latest_checkpoint(log_files: Mapping[str, Blob]) -> tuple[int, list[Blob]]:
    """Return the version and part files of the latest complete checkpoint, or (-1, []) if there is none."""
    parts: dict[tuple[int, int], list[Blob]] = {}
    for name, blob in log_files.items():
        if match := re.fullmatch(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet", name):
            parts.setdefault((int(match[1]), int(match[2] or 1)), []).append(blob)
    complete_checkpoints = [
        (version, blobs) for (version, expected_part_count), blobs in parts.items() if len(blobs) == expected_part_count
    ]
    return max(complete_checkpoints, key=lambda checkpoint: checkpoint[0], default=(-1, []))


def _iter_log_actions(log_files: Mapping[str, Blob]) -> Iterator[_Action]:
    """Yield the actions of the latest checkpoint, then those of every later commit in version order."""
    from pyarrow import parquet

    checkpoint_version, checkpoint = _find_latest_checkpoint(log_files)
    for blob in checkpoint:
        with translate_arrow_errors(blob.name):
            file = parquet.ParquetFile(io.BytesIO(blob.read()))
            # An action's statistics may have any type and are not needed.
            paths = [column.path for column in file.schema if column.path.startswith(_ACTIONS)]
            fields = [path for path in paths if not re.match(r"add\.(stats|partitionValues_parsed)", path)]
            records = file.read(fields).to_pylist(maps_as_pydicts="lossy")
        yield from msgspec.convert(records, list[_Action])
    commits = {int(name[:20]): blob for name, blob in log_files.items() if re.fullmatch(r"\d{20}\.json", name)}
    for version in range(checkpoint_version + 1, max([0, checkpoint_version, *commits]) + 1):
        if version not in commits:
            raise _build_unreadable_error(LazyString("version {version} is missing from its log", version=version))
        actions = msgspec.json.Decoder(_Action).decode_lines(commits[version].read())
        # One commit may remove a file and add it again.
        yield from sorted(actions, key=lambda action: action.add is not None)


def _parse_schema(metadata: _Metadata) -> frozenset[str] | None:
    if not metadata.schema_string:
        return None
    fields = msgspec.json.decode(metadata.schema_string, type=_Schema).fields
    return frozenset(name.casefold() for name in make_unique_names([field.name for field in fields])) or None


def _replay_log(log_files: Mapping[str, Blob]) -> DeltaSnapshot:
    files, metadata = {}, _Metadata()
    for action in _iter_log_actions(log_files):
        if action.add:
            files[unquote(action.add.path)] = action.add
        if action.remove:
            files.pop(unquote(action.remove.path), None)
        if action.meta_data:
            metadata = action.meta_data
        if action.protocol:
            unsupported_features = set(action.protocol.reader_features or ()) - _ACCEPTED_READER_FEATURES
            if unsupported_features:
                raise _build_unreadable_error(min(unsupported_features))
        if action.sidecar:
            raise _build_unreadable_error("v2Checkpoint")
    if (metadata.configuration or {}).get("delta.columnMapping.mode", "none") != "none":
        raise _build_unreadable_error("columnMapping")
    if any(file.deletion_vector for file in files.values()):
        raise _build_unreadable_error("deletionVectors")
    partitions = {
        path: {key: value or "" for key, value in (file.partition_values or {}).items()} for path, file in files.items()
    }
    return DeltaSnapshot(partitions, _parse_schema(metadata))


def read_snapshot(files: Mapping[str, Blob]) -> DeltaSnapshot:
    """Replay the log of a Delta table. `files` has everything in its directory, by relative path."""
    log_files = {
        name.removeprefix(f"{LOG_DIRECTORY}/"): blob for name, blob in files.items() if name.startswith(LOG_DIRECTORY)
    }
    try:
        snapshot = _replay_log(log_files)
    except msgspec.DecodeError, UnicodeDecodeError:
        raise _build_unreadable_error(LazyString("its log is damaged")) from None
    if missing := snapshot.partitions.keys() - files.keys():
        raise _build_unreadable_error(LazyString("“{file}” is missing", file=min(missing)))
    return snapshot
