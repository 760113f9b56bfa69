"""JSON with one object for each row: on a line each, or together in an array, which an object may enclose."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from core.base import limits
from core.base.arrays import Array
from core.base.concurrency import map_in_parallel
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.files.blob import Blob, wrap_bytes
from core.files.byte_patterns import contains_pattern, escape_bytes, is_utf_8
from core.files.encoding import DetectedEncoding
from core.files.errors import build_unsupported_error
from core.files.formats.typed import RawBatch, TypedReader
from core.files.parsing.text import TextFile
from core.settings.analysis_config import Source

_MIN_RECORD_COUNT = 3  # An object with only shorter arrays is one row.
_BRACE_DEPTH_CHANGE = np.zeros(256, np.int8)
_BRACE_DEPTH_CHANGE[ord("{")], _BRACE_DEPTH_CHANGE[ord("}")] = 1, -1


def _build_invalid_json_error(detail: LazyString | str) -> InputError:
    return InputError(LazyString("The file is not valid JSON with one object for each row: {detail}", detail=detail))


@lru_cache(8)
def _build_struct_decoder(fields: tuple[str, ...], field_type: Any, forbid_unknown_fields: bool, is_array: bool) -> Any:
    """Return a function that decodes records into structs, which is several times faster than dictionaries.

    With `forbid_unknown_fields`, a key outside `fields` makes the function raise ValueError.
    """
    members = [(f"f{index}", field_type, msgspec.field(default=None, name=name)) for index, name in enumerate(fields)]
    return _build_records_decoder(
        msgspec.defstruct("Record", members, forbid_unknown_fields=forbid_unknown_fields, gc=False), is_array
    )


@lru_cache(8)
def _build_known_keys_pattern(fields: tuple[str, ...]) -> str:
    """Return a regex that matches JSON whose keys are all in `fields`. Unlike decoding, it runs in parallel."""
    keys = {json.dumps(field, ensure_ascii=is_escaped).encode() for field in fields for is_escaped in (True, False)}
    alternatives = "|".join(map(escape_bytes, keys))
    return rf'\A(?:[^"]|(?:{alternatives}) ?:|"(?:[^"\\]|\\.)*"\s*[,}}\]])*\z'


def _build_records_decoder(record_type: Any, is_array: bool) -> Any:
    """Return a function that decodes a JSON array, or JSON Lines, into a list of `record_type`."""
    return (
        msgspec.json.Decoder(list[record_type]).decode if is_array else msgspec.json.Decoder(record_type).decode_lines
    )


def _is_outside_strings(data: bytes, offsets: Array) -> Array:
    """Return a mask of the `offsets` that are not inside a string. `data` must start outside a string."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    quote_offsets = np.flatnonzero(np.frombuffer(data, np.uint8) == ord('"'))
    return np.asarray(quote_offsets.searchsorted(offsets) % 2 == 0)


def _find_object_ends(data: bytes) -> Array:
    """Return the end offset of each complete top-level object. `data` must start outside any object."""
    raw = np.frombuffer(data, np.uint8)
    braces = np.flatnonzero((raw == ord("{")) | (raw == ord("}")))
    braces = braces[_is_outside_strings(data, braces)]
    return np.asarray(braces[_BRACE_DEPTH_CHANGE[raw[braces]].cumsum() == 0] + 1)


def _normalize_json(data: bytes) -> bytes:
    """Replace invalid UTF-8, and the NaN and Infinity that Python's json module writes."""
    if not is_utf_8(data):
        data = data.decode(errors="replace").encode()
    if not contains_pattern(data, "NaN") and not contains_pattern(data, "Infinity"):
        return data
    # The odd indices hold the matches.
    segments = re.split(rb"(NaN|-?Infinity)", data)
    match_offsets = np.cumsum(list(map(len, segments)))[:-1:2]
    for index in (2 * np.flatnonzero(_is_outside_strings(data, match_offsets)) + 1).tolist():
        segments[index] = b"null" if segments[index] == b"NaN" else b'"%b"' % segments[index]
    return b"".join(segments)


def _find_record_arrays(document: bytes | msgspec.Raw) -> dict[str, msgspec.Raw]:
    """Return the arrays of objects in a JSON object, by key; if it has none, those in its nested objects."""
    members = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    arrays = {}
    for key, value in members.items():
        has_objects = re.match(rb"\[\s*\{", memoryview(value))
        if has_objects and len(msgspec.json.decode(value, type=list[msgspec.Raw])) >= _MIN_RECORD_COUNT:
            arrays[key] = value
    if arrays:
        return arrays
    for key, value in members.items():
        if re.match(rb"\{", memoryview(value)):
            arrays |= {f"{key}.{inner_key}": array for inner_key, array in _find_record_arrays(value).items()}
    return arrays


def _to_arrow_array(values: list[Any]) -> Any:
    """Return `values` as an Arrow array, falling back to strings for mixed types or overflow."""
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError:
        return pa.array([None if value is None else str(value) for value in values])


class JsonReader(TypedReader):
    may_omit_columns = True

    def __init__(self, blob: Blob, source: Source, is_array: bool) -> None:
        self._is_array = is_array
        self._file = self._records_file = TextFile(blob, source.encoding)
        if not is_array and self._is_single_object():
            self._select_enclosed_array(blob, source)
        super().__init__(blob, source)

    def _get_detected_encoding(self) -> DetectedEncoding | None:
        return self._file.detected_encoding

    def _is_single_object(self) -> bool:
        with closing(self._file.iter_blocks(limits.MAX_LINE_BYTES)) as blocks:  # type: ignore[type-var]
            block, _encoding, _done, is_last = next(blocks)
        object_ends = _find_object_ends(block)
        return not len(object_ends) or (is_last and not block[object_ends[0] :].strip())

    def _select_enclosed_array(self, blob: Blob, source: Source) -> None:
        """Read the records from the array that the file's only object encloses, if any. The file is held in memory."""
        document = _normalize_json(
            b"".join(block for block, *_details in self._file.iter_blocks(limits.MAX_LINE_BYTES))
        )
        try:
            arrays = _find_record_arrays(document)
        except (msgspec.DecodeError, RecursionError) as error:
            raise _build_invalid_json_error(str(error)) from None
        if not arrays:
            return
        key = next(iter(arrays))
        if len(arrays) > 1:
            if source.sheet not in arrays:
                text = LazyString(
                    "Choose one of the file's arrays of records: {names}.", names=format_name_list(arrays)
                )
                raise InputError(text, "sheet", arrays)
            key, self.sheets = source.sheet, list(arrays)
        self._is_array = True
        self._records_file = TextFile(wrap_bytes(blob.name, bytes(arrays[key])), "utf-8")

    def _iter_json_blocks(self) -> Iterator[tuple[bytes, float]]:
        """Yield blocks that are each valid JSON, with the fraction read, so the file need not fit in memory."""
        remainder, separator = b"", b"["
        for block, _encoding, read_fraction, is_last in self._records_file.iter_blocks(limits.MAX_LINE_BYTES):
            data = remainder + block
            end = int(_find_object_ends(data).max(initial=0)) if self._is_array else data.rfind(b"\n") + 1
            if is_last and not self._is_array:
                end = len(data)
            data, remainder = data[:end], data[end:]
            if len(remainder) > limits.MAX_LINE_BYTES + len(block):
                raise _build_invalid_json_error(
                    LazyString("an object is longer than the limit of {limit} MB", limit=limits.MAX_LINE_BYTES // 2**20)
                )
            if not data or data.isspace():
                continue
            if self._is_array:
                data, separator = b"[%b]" % data.strip().removeprefix(separator), b","
            yield data, read_fraction
        if self._is_array and re.sub(rb"\s", b"", remainder) not in (b"]", b",]", b"[]"):
            raise InputError.from_corrupt_file(self._blob.name, LazyString("its array does not end"))

    def _iter_sanitized_blocks(self) -> Iterator[tuple[bytes, float]]:
        """Yield the JSON blocks with invalid UTF-8 replaced, NaN as null and Infinity as a string."""
        for data, read_fraction in self._iter_json_blocks():
            yield _normalize_json(data), read_fraction

    def _decode_dictionaries(self, data: bytes) -> list[dict[str, Any]]:
        try:
            return list(_build_records_decoder(dict[str, Any], self._is_array)(data))
        except (ValueError, RecursionError) as error:
            raise _build_invalid_json_error(str(error)) from None

    def _has_only_fields(self, data: bytes, fields: tuple[str, ...]) -> bool:
        if contains_pattern(data, _build_known_keys_pattern(fields)):
            return True
        try:  # The regex also sees the keys of nested objects, which are not fields.
            _build_struct_decoder(fields, msgspec.Raw, True, self._is_array)(data)
        except ValueError, RecursionError:
            return False
        return True

    def _read_field_names(self) -> list[str]:
        # Spark omits null fields, so the outcome may first appear late in the file.
        fields: tuple[str, ...] = ()

        def check_block(chunk: tuple[bytes, float]) -> tuple[bytes, bool]:
            return chunk[0], bool(fields) and self._has_only_fields(chunk[0], fields)

        for data, has_only_known_fields in map_in_parallel(check_block, self._iter_sanitized_blocks()):
            # The preceding chunks may have added this chunk's fields since it was checked.
            if has_only_known_fields or (fields and self._has_only_fields(data, fields)):
                continue
            records = self._decode_dictionaries(data)
            if not fields and len(records) == 1 and _is_column_oriented(records[0]):
                raise build_unsupported_error(self._blob.name, "JSON {…}")
            fields = tuple(dict.fromkeys(chain(fields, *records)))
        if not fields:
            raise InputError(LazyString("The file is empty."))
        return list(fields)

    def _decode_columns(self, data: bytes, fields: tuple[str, ...]) -> list[list[Any]]:
        """Return one list of values for each of `fields`, with None where a record lacks the field."""
        try:
            records = _build_struct_decoder(fields, Any, False, self._is_array)(data)
        except ValueError:  # The struct decoder rejects a field name with a quote or backslash.
            records = self._decode_dictionaries(data)
            return [[record.get(field) for record in records] for field in fields]
        return [list(map(attrgetter(f"f{index}"), records)) for index in range(len(fields))]

    def _iter_record_batches(self, fields: list[str], batch_size: int) -> Iterator[RawBatch]:
        for data, read_fraction in self._iter_sanitized_blocks():
            yield (
                pa.record_batch(list(map(_to_arrow_array, self._decode_columns(data, tuple(fields)))), fields),
                read_fraction,
            )


def _is_column_oriented(only_object: dict[str, Any]) -> bool:
    """Return True if `only_object` holds whole columns, as pandas writes by default, rather than one row."""
    return any(isinstance(value, dict | list) and len(value) > 2 for value in only_object.values())
