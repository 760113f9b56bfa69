"""The reader for SAS, SPSS and Stata files."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.blob import Blob
from core.files.encoding import DetectedEncoding, detect_encoding
from core.files.formats.typed import RawBatch, TypedReader
from core.files.parsing.times import DAY_SECONDS, format_duration
from core.settings.analysis_config import Source

_TRANSPORT_RECORD_BYTES = 80
# Stata before release 118 and SAS transport files do not declare an encoding.
_UNDECLARED_ENCODING_PATTERN = rb"[\x66-\x73][\x00-\x02]\x01|<stata_dta><header><release>117|HEADER RECORD"
_RAW_ENCODING = "ISO-8859-1"  # Maps each byte to one character, so the stored bytes can be recovered.
_ENCODING_SAMPLE_ROWS = 200
_MAX_SECONDS = 3e11  # Past the year 9999, from any of the epochs.


@dataclass(frozen=True)
class _TimeFormat:
    """The conversion from a stored number to a time, for the display formats that match `pattern`."""

    pattern: str
    resolution: Literal["timestamp", "day", "month", "quarter", "time"]
    seconds: float = 0  # The stored unit is this many seconds, or else this many months.
    months: int = 0


_SAS_TIME_FORMATS = (
    _TimeFormat("DTMONYY|NLDATMYM", "month", 1),
    _TimeFormat(
        r"(DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|[EB]8601D[NTXZ]|IS8601D[NTZ]|EURDFDT)", "timestamp", 1
    ),
    _TimeFormat(r"(YYMM[CDNPS]?|MMYY[CDNPS]?|MONYY|YYMON|EURDFMY|NLDATEYM[A-Z]?)", "month", DAY_SECONDS),
    _TimeFormat(r"(YYQR?[CDNPS]?|NLDATEYQ[A-Z]?)", "quarter", DAY_SECONDS),
    _TimeFormat(
        r"(DATE|(YYMMDD|MMDDYY|DDMMYY)[BCDNPS]?|WEEKDAT[EX]|WORDDAT[EX]|NLDATE[A-Z]*|([EB]|IS)8601DA|EURDFD[DE]"
        r"|JULIAN|MINGUO|NENGO|YEAR|MONTH|MONNAME|QTR|WEEK[UVW])",
        "day",
        DAY_SECONDS,
    ),
    _TimeFormat(r"(TIME|TIMEAMPM|HHMM|TOD|([EB]|IS)8601TM)", "time", 1),
)
_SPSS_TIME_FORMATS = (
    _TimeFormat("MOYR", "month", 1),
    _TimeFormat("QYR", "quarter", 1),
    _TimeFormat("[AEJS]?DATE|WKYR|DATETIME|YMDHMS", "timestamp", 1),
    _TimeFormat("[DM]?TIME", "time", 1),
)
_STATA_TIME_FORMATS = (
    _TimeFormat("%-?t[cC].*", "timestamp", 0.001),
    _TimeFormat("%-?t?d.*", "day", DAY_SECONDS),
    _TimeFormat("%-?tm.*", "month", months=1),
    _TimeFormat("%-?tq.*", "quarter", months=3),
    _TimeFormat("%-?th.*", "month", months=6),
)
_EPOCH_AND_FORMATS_BY_READER = {
    "read_sav": ("1582-10-14", _SPSS_TIME_FORMATS),
    "read_dta": ("1960-01-01", _STATA_TIME_FORMATS),
}


def _convert_to_times(stored_values: Any, epoch: str, time_format: _TimeFormat) -> Any:
    """Convert offsets from `epoch` to Arrow timestamps, dates or text. Out-of-range values become null."""
    is_missing = ~(
        np.abs(stored_values * (time_format.seconds or time_format.months * 31 * DAY_SECONDS)) < _MAX_SECONDS
    )
    stored_values = np.where(is_missing, 0, stored_values)
    if time_format.months:
        timestamps = np.datetime64(epoch, "M") + (stored_values * time_format.months).astype("timedelta64[M]")
    else:
        timestamps = np.datetime64(epoch, "s") + np.round(stored_values * time_format.seconds).astype("timedelta64[s]")
    if time_format.resolution == "timestamp":
        return pa.array(timestamps, mask=is_missing)
    if time_format.resolution == "day":
        return pa.array(timestamps.astype("datetime64[D]"), mask=is_missing)
    if time_format.resolution == "time":
        distinct, value_indices = np.unique(stored_values.astype(np.int64), return_inverse=True)
        texts = list(map(format_duration, distinct.tolist()))
    else:
        distinct, value_indices = np.unique(timestamps.astype("datetime64[M]"), return_inverse=True)
        texts = distinct.astype(str).tolist()
        if time_format.resolution == "quarter":
            texts = [f"{month[:-3]}Q{(int(month[-2:]) + 2) // 3}" for month in texts]
    return pa.array(texts, pa.string()).take(pa.array(value_indices, mask=is_missing))


def _extract_raw_text(frame: Any, metadata: Any) -> bytes:
    """Return the stored bytes of the names, labels and strings that were read with `_RAW_ENCODING`."""
    texts = [*metadata.column_names, *metadata.column_labels]
    for labels in metadata.variable_value_labels.values():
        texts += labels.values()
    for field in frame:
        if metadata.readstat_variable_types.get(field) == "string":
            texts += frame[field].unique().tolist()
    return "\n".join(text for text in texts if isinstance(text, str)).encode(_RAW_ENCODING, "replace")


class StatisticsReader(TypedReader):
    """A reader that returns stored codes, without value labels. `function_name` is pyreadstat's reader."""

    def __init__(self, blob: Blob, source: Source, function_name: str) -> None:
        self._function_name = function_name
        self._detected_encoding: DetectedEncoding | None = None
        self._detects_encoding = not source.encoding and bool(re.match(_UNDECLARED_ENCODING_PATTERN, blob.read(64)))
        super().__init__(blob, source)

    def _get_detected_encoding(self) -> DetectedEncoding | None:
        return self._detected_encoding

    def _call_pyreadstat(self, **options: Any) -> Any:
        """Return pyreadstat's frame and metadata. An undeclared encoding is detected at the first non-ASCII text."""
        if not self._detects_encoding:
            return self._read_with_encoding(self.source.encoding, **options)
        if self._detected_encoding is None:
            frame, metadata = self._read_with_encoding(_RAW_ENCODING, **options)
            raw_text = _extract_raw_text(frame, metadata)
            if raw_text.isascii():
                return frame, metadata
            self._detected_encoding = detect_encoding(raw_text)
        return self._read_with_encoding(self._detected_encoding.name, **options)

    def _read_with_encoding(self, encoding: str | None, **options: Any) -> Any:
        import pyreadstat

        try:
            with self._blob.open() as (stream, _get_read_fraction):
                # A thread that does many tiny reads reacquires the GIL so often that the GUI thread starves.
                buffered = io.BufferedReader(stream, 2**19)  # type: ignore[type-var]
                # The library knows few date formats, and fails on a single out-of-range date.
                read = getattr(pyreadstat, self._function_name)
                return read(buffered, encoding=encoding, disable_datetime_conversion=True, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            text = LazyString(
                "The file is damaged or cut short, or needs its encoding named: {detail}", detail=str(error)
            )
            raise InputError(text, "encoding") from None

    def _check_transport_file_complete(self) -> None:
        """Raise InputError unless the size is a multiple of the 80-byte record. The format has no row count."""
        with self._blob.open() as (stream, _get_read_fraction):
            if stream.seek(0, io.SEEK_END) % _TRANSPORT_RECORD_BYTES:
                raise InputError.from_corrupt_file(self._blob.name, LazyString("its last record is incomplete"))

    def _read_field_names(self) -> list[str]:
        if self._function_name == "read_xport":
            self._check_transport_file_complete()
        if self._detects_encoding:
            # The column names alone are too small a sample.
            self._call_pyreadstat(row_limit=_ENCODING_SAMPLE_ROWS)
        metadata = self._metadata = self._call_pyreadstat(metadataonly=True)[1]
        if None in (fields := list(metadata.column_names)):
            raise InputError.from_corrupt_file(self._blob.name, LazyString("a column has no name"))
        self.descriptions = {name: label for name, label in metadata.column_names_to_labels.items() if label}
        self.value_labels = metadata.variable_value_labels
        return fields

    def _convert_column(self, field: str, values: Any) -> Any:
        """Convert the pandas Series `values` to Arrow, applying the date or time display format of `field`."""
        stored_type = self._metadata.readstat_variable_types.get(field)
        epoch, time_formats = _EPOCH_AND_FORMATS_BY_READER.get(self._function_name, ("1960-01-01", _SAS_TIME_FORMATS))
        display_format = (self._metadata.original_variable_types.get(field) or "").rstrip("0123456789.")
        for time_format in time_formats:
            if stored_type != "string" and re.fullmatch(time_format.pattern, display_format, re.I):
                return _convert_to_times(values.to_numpy(np.float64), epoch, time_format)
        # Strings have the object dtype, and so do integers once a value is missing.
        if values.dtype.kind not in "fiu":
            # Converted as a DataFrame: Arrow is initialised without pandas, and would iterate over a Series.
            return pa.Table.from_pandas(values.to_frame(), preserve_index=False)[0].combine_chunks()
        is_float32 = stored_type == "float"
        return pa.array(values.to_numpy(np.float32 if is_float32 else None), from_pandas=True)

    def _iter_record_batches(self, fields: list[str], batch_size: int) -> Iterator[RawBatch]:
        expected_row_count, offset = self._metadata.number_rows or 0, 0
        while len(frame := self._call_pyreadstat(usecols=fields, row_offset=offset, row_limit=batch_size)[0]):
            offset += len(frame)
            batch = pa.record_batch([self._convert_column(field, frame[field]) for field in frame], list(frame))
            # A transport file does not store its row count.
            yield batch, offset / max(expected_row_count, offset) if expected_row_count else 0.5
            if len(frame) < batch_size or offset == expected_row_count:
                return
            # Most of these formats are rescanned from the start for each batch, so the batch size must grow.
            if self._function_name != "read_dta":
                batch_size = max(batch_size, 2 * offset)
