"""Times of day in text and in timestamps, and time zone conversion."""

import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice

_MONTH_PATTERN = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_PATTERN = (
    r"\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}日?|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}|\d{8}"
    rf"|\d{{1,2}}[-/ ]?{_MONTH_PATTERN}[-/ ]?\d{{2,4}}|{_MONTH_PATTERN}[-/ ]\d{{1,2}}(?:, |[-/ ])\d{{4}}"
)
_TIME_OF_DAY_PATTERN = r"\d{1,2}:\d{2}(?::\d{2}(?:[.,:]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|[a-z]{3,4}|[+-]\d\d(?::?\d\d)?))?"
_DATETIME_PATTERN = rf"(?i)^\s*({_DATE_PATTERN})(?:,? +|[t:])(?:[上下]午 ?)?{_TIME_OF_DAY_PATTERN}\s*$"
# A timestamp, a time of day, or a duration as Excel, pandas and OpenDocument write it.
_TIME_VALUE_PATTERN = re.compile(
    rf"(?:(?:{_DATE_PATTERN})[ t:]|-?\d+ days?,? \+?|-?\d*){_TIME_OF_DAY_PATTERN}|pt\d+h\d+m[\d.]+s", re.I
)
UTC_TIMESTAMP_PATTERN = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z| UTC| ?\+00(:?00)?)$"

DAY_SECONDS = 86_400
UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_QUARTER_HOUR_SECONDS = 900
# Windows cannot convert to local time before 1970 or in the far future.
_SUPPORTED_EPOCH_RANGE = (2 * DAY_SECONDS, 2**33)


def strip_time_of_day(texts: Any) -> Any:
    """Remove the time from each date-time in `texts`. Other text, such as "Slot 1 10:30", is unchanged."""
    return pc.replace_substring_regex(texts, _DATETIME_PATTERN, r"\1")


def format_duration(seconds: int) -> str:
    """Format a duration or a time of day as HH:MM:SS. The hours may exceed 23."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _get_utc_offset(zone: tzinfo | None, epoch_second: int) -> int:
    """Return the UTC offset of `zone` in seconds at `epoch_second`. None is the system zone."""
    offset = datetime.fromtimestamp(epoch_second, UTC).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _compute_period_offsets(get_offset: Callable[[int], int], seconds: Array, period_seconds: int) -> Array:
    """Return the UTC offset at the start of the period that contains each of `seconds`."""
    starts = pa.array(seconds // period_seconds * period_seconds).dictionary_encode()
    offsets = np.array([get_offset(second) for second in starts.dictionary.to_pylist()], np.int64)
    return np.asarray(offsets[starts.indices.to_numpy()])


def to_epoch_seconds(timestamps: Any) -> Array:
    """Return `timestamps` as integer seconds since 1970, with 0 for null."""
    return np.asarray(pc.fill_null(timestamps.view(pa.int64()), 0).to_numpy() // UNITS_PER_SECOND[timestamps.type.unit])


def to_local_time(timestamps: Any, zone: tzinfo | None) -> Any:
    """Convert UTC `timestamps` to naive local times in `zone`. None is the system zone.

    Arrow's own conversion needs a time zone database that older versions of Windows lack.
    """
    get_offset = lru_cache(None)(partial(_get_utc_offset, zone))
    seconds = to_epoch_seconds(timestamps).clip(*_SUPPORTED_EPOCH_RANGE)
    offsets = _compute_period_offsets(get_offset, seconds, DAY_SECONDS)
    is_transition_day = offsets != _compute_period_offsets(get_offset, seconds + DAY_SECONDS, DAY_SECONDS)
    offsets[is_transition_day] = _compute_period_offsets(get_offset, seconds[is_transition_day], _QUARTER_HOUR_SECONDS)
    return pc.add(timestamps.view(pa.timestamp(timestamps.type.unit)), pa.array(offsets, pa.duration("s")))


def to_local_dates(texts: Any) -> Any:
    """Replace each UTC timestamp in `texts` with its date in the system zone. Other cells are unchanged."""
    minutes = pc.replace_substring(pc.utf8_slice_codeunits(texts, 0, 16), "T", " ")
    utc_texts = pc.if_else(pc.match_substring_regex(texts, UTC_TIMESTAMP_PATTERN), minutes, None)
    instants = pc.strptime(utc_texts, "%Y-%m-%d %H:%M", "s", error_is_null=True)
    return pc.coalesce(to_local_time(instants, None).cast(pa.date32()).cast(pa.string()), texts)


def build_local_time_notice(column: str) -> Notice:
    offset = f"{datetime.now().astimezone():%z}"
    text = LazyString(
        "The times in “{column}” are stored in UTC. They were read in this computer's time zone, {zone}.",
        column=column,
        zone=f"UTC{offset[:3]}:{offset[3:5]}",
    )
    return Notice(text)


def check_labels_are_not_times(labels: Collection[str]) -> None:
    """Raise InputError if most `labels` are times or durations.

    As classes, a prediction that is one minute off would be as wrong as one that is a day off.
    """
    times = [label for label in labels if _TIME_VALUE_PATTERN.fullmatch(label)]
    if len(times) > len(labels) / 2:
        text = LazyString(
            "The outcomes are times or durations, such as {value}, which are neither classes nor amounts. "
            "Give the truth and the predictions as numbers, such as minutes.",
            value=min(times),
        )
        raise InputError(text)
