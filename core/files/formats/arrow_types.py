"""Normalise Arrow types to the few that the rest of the program handles."""

import json
import re
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.files.parsing.times import DAY_SECONDS, UNITS_PER_SECOND, to_epoch_seconds, to_local_time


def _parse_time_zone(name: str) -> tzinfo | None:
    """Return the named time zone, or None for UTC or an unknown name: neither identifies a local zone."""
    if re.fullmatch(r"(?i)(etc/)?(utc|gmt|z|zulu)|[+-]00:?00", name):
        return None
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        return None


def has_utc_timestamps(array: Any) -> bool:
    """Return True for timestamps in UTC or an unknown zone. All-midnight values are zone-free dates."""
    if not pa.types.is_timestamp(array.type) or not array.type.tz or _parse_time_zone(array.type.tz):
        return False
    return bool((to_epoch_seconds(array) % DAY_SECONDS).any()) or array.null_count == len(array)


def _get_period_frequency(field: Any) -> str | None:
    """Return the frequency of a pandas period field, or None for any other field.

    Arrow recognises the extension type only after pandas is imported, so the metadata is checked too.
    """
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return field.type.freq if getattr(field.type, "extension_name", "") == "pandas.period" else None


def _format_periods(ordinals: Any, frequency: str) -> Any:
    """Return pandas period `ordinals` as text, or unchanged if they are invalid for `frequency`."""
    import pandas as pd

    encoded = pc.if_else(pc.equal(ordinals, np.iinfo(np.int64).min), None, ordinals).dictionary_encode()
    try:
        periods = pd.PeriodIndex.from_ordinals(encoded.dictionary.to_numpy(), freq=frequency.replace("A-", "Y-"))
        texts = periods.astype(str) if re.match(r"M|[QYA]-", frequency) else periods.start_time.astype(str)
    except ValueError, OverflowError:
        return ordinals
    return pa.array(list(texts), pa.string()).take(encoded.indices)


def _repair_utf_8(array: Any) -> Any:
    """Return `array` with invalid UTF-8 replaced. A cell truncated by bytes may end mid-character."""
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        cells = array.cast(pa.large_binary()).to_pylist()
        return pa.array([None if cell is None else cell.decode(errors="replace") for cell in cells], pa.string())
    return array


def _normalize_type(array: Any, in_local_time: bool) -> Any:
    """Convert `array` to a basic Arrow type. `in_local_time` converts UTC timestamps to the system zone."""
    data_type = array.type
    if pa.types.is_dictionary(data_type):
        values = _normalize_type(array.dictionary, in_local_time)
        if not pa.types.is_string(values.type):
            return values.take(array.indices)
        return pa.DictionaryArray.from_arrays(array.indices.cast(pa.int32()), values)
    if isinstance(data_type, pa.BaseExtensionType):
        return _normalize_type(array.storage, in_local_time)
    if pa.types.is_string_view(data_type) or pa.types.is_large_string(data_type) or pa.types.is_string(data_type):
        return _repair_utf_8(array.cast(pa.string()))
    if pa.types.is_null(data_type):
        return array.cast(pa.string())
    if pa.types.is_binary_view(data_type):
        return array.cast(pa.binary())
    if pa.types.is_float16(data_type):
        values, value_indices = np.unique(array.to_numpy(zero_copy_only=False), return_inverse=True)
        return pa.array(values.astype(str).astype(np.float64)[value_indices], from_pandas=True)
    if pa.types.is_duration(data_type):
        return pc.divide(array.view(pa.int64()).cast(pa.float64(), safe=False), UNITS_PER_SECOND[data_type.unit])
    if pa.types.is_timestamp(data_type) and data_type.tz:
        zone = _parse_time_zone(data_type.tz)
        return to_local_time(array, zone) if zone or in_local_time else array.view(pa.timestamp(data_type.unit))
    return array


def normalize_array(array: Any, field: Any, in_local_time: bool) -> Any:
    """Return `array` with valid UTF-8, zone-free timestamps, durations in seconds and periods as text."""
    array = _normalize_type(array, in_local_time)
    frequency = _get_period_frequency(field)
    return _format_periods(array, frequency) if frequency else array
