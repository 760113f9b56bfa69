"""The formats that Arrow reads: Parquet, Feather and ORC."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from core.files.blob import Blob
from core.files.errors import translate_arrow_errors
from core.files.formats.typed import RawBatch, TypedReader
from core.settings.analysis_config import Source


@contextmanager
def _open_stream(blob: Blob) -> Iterator[IO[bytes]]:
    with translate_arrow_errors(blob.name), blob.open() as (stream, _get_read_fraction):
        yield stream


def _import_orc() -> Any:
    """Import the ORC library, which needs the IANA time zone database for timestamps. Windows has none."""
    import tzdata

    os.environ.setdefault("TZDIR", str(Path(tzdata.__file__).with_name("zoneinfo")))
    from pyarrow import orc

    return orc


def _find_int96_utc_columns(file: Any) -> set[str]:
    """Return the INT96 columns, in which Spark and Hive store unmarked UTC. Impala's hold local time."""
    if (file.metadata.created_by or "").startswith("impala"):
        return set()
    return {column.path for column in file.schema if column.physical_type == "INT96"}


class _SchemaReader(TypedReader):
    """Base reader for formats used for part files, where equal schemas identify parts of one table."""

    _MAGIC_BYTES: bytes

    @abstractmethod
    def _read_schema(self, stream: IO[bytes]) -> Any: ...

    def _read_blob_schema(self, blob: Blob) -> Any:
        with _open_stream(blob) as stream:
            return self._read_schema(stream)

    @cached_property
    def _schema(self) -> Any:
        return self._read_blob_schema(self._blob)

    def _read_field_names(self) -> list[str]:
        with translate_arrow_errors(self._blob.name):
            return list(self._schema.names)

    def _has_same_schema(self, blob: Blob) -> bool:
        return blob.read(len(self._MAGIC_BYTES)) == self._MAGIC_BYTES and bool(
            self._read_blob_schema(blob).equals(self._schema)
        )


class ParquetReader(_SchemaReader):
    _MAGIC_BYTES = b"PAR1"

    def _read_schema(self, stream: IO[bytes]) -> Any:
        from pyarrow import parquet

        return parquet.read_schema(stream)

    def _iter_record_batches(self, fields: list[str], batch_size: int) -> Iterator[RawBatch]:
        from pyarrow import parquet

        with _open_stream(self._blob) as stream:
            # In nanoseconds, the open-ended sentinel 9999-12-31 would overflow to another year.
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="ms")
            utc_fields, read_row_count = _find_int96_utc_columns(file).intersection(fields), 0
            for batch in file.iter_batches(batch_size, columns=fields):
                for field in utc_fields:
                    instants = batch[field].view(pa.timestamp("ms", batch[field].type.tz or "UTC"))
                    batch = batch.set_column(batch.schema.get_field_index(field), field, instants)
                read_row_count += len(batch)
                yield batch, read_row_count / file.metadata.num_rows


class FeatherReader(TypedReader):
    def _read_field_names(self) -> list[str]:
        with _open_stream(self._blob) as stream:
            return list(pa.ipc.open_file(stream).schema.names)

    def _iter_record_batches(self, fields: list[str], batch_size: int) -> Iterator[RawBatch]:
        field_indices = [index for index, field in enumerate(self._read_field_names()) if field in fields]
        with _open_stream(self._blob) as stream:
            file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(included_fields=field_indices))
            for index in range(file.num_record_batches):
                yield file.get_batch(index), (index + 1) / file.num_record_batches


class OrcReader(_SchemaReader):
    _MAGIC_BYTES = b"ORC"

    def _read_schema(self, stream: IO[bytes]) -> Any:
        return _import_orc().ORCFile(stream).schema

    def _iter_record_batches(self, fields: list[str], batch_size: int) -> Iterator[RawBatch]:
        with _open_stream(self._blob) as stream:
            file = _import_orc().ORCFile(stream)
            for index in range(file.nstripes):
                yield file.read_stripe(index, fields), (index + 1) / file.nstripes


READERS: dict[str, Callable[[Blob, Source], TypedReader]] = {
    "parquet": ParquetReader,
    "feather": FeatherReader,
    "orc": OrcReader,
}
