"""Reopenable byte sources: a file, an archive member or pasted text."""

import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from core.base import limits
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.encoding import detect_encoding

# The stream, and a function that returns the fraction read.
type OpenStream = tuple[IO[bytes], Callable[[], float]]

_UTF_8_NAME_FLAG = 0x800
# By magic number: the suffix, and the function that opens a compressed stream.
_DECOMPRESSORS: dict[bytes, tuple[str, Callable[[IO[bytes]], Any]]] = {
    b"\x1f\x8b": (".gz", gzip.open),
    b"\x28\xb5\x2f\xfd": (".zst", zstd.open),
}
# zipfile raises these for an unknown version or flag, and for a name that is wrongly marked as UTF-8.
_ZIP_HEADER_ERRORS = (NotImplementedError, UnicodeDecodeError)


@dataclass(frozen=True)
class Blob:
    """A named source of bytes that can be opened any number of times."""

    name: str
    open: Callable[[], AbstractContextManager[OpenStream]]

    def read(self, size: int = -1) -> bytes:
        with self.open() as (stream, _get_read_fraction):
            return stream.read(size)

    def has_same_bytes(self, other: Blob) -> bool:
        with self.open() as (stream, _get_read_fraction), other.open() as (other_stream, _get_other_read_fraction):
            while (block := stream.read(2**16)) == other_stream.read(2**16):
                if not block:
                    return True
        return False


def build_too_large_error(limit_bytes: int) -> InputError:
    text = LazyString(
        "Unpacked, the file is larger than the limit of {limit} GB. Save it as Parquet.", limit=limit_bytes // 2**30
    )
    return InputError(text)


def from_path(path: Path) -> Blob:
    """Return a blob that reads the file at `path`."""

    @contextmanager
    def open_stream() -> Iterator[OpenStream]:
        size = max(path.stat().st_size, 1)
        with path.open("rb") as stream:
            yield stream, lambda: stream.tell() / size

    return Blob(path.name, open_stream)


def wrap_bytes(name: str, data: bytes) -> Blob:
    @contextmanager
    def opened() -> Iterator[OpenStream]:
        stream = io.BytesIO(data)
        yield stream, lambda: stream.tell() / max(len(data), 1)

    return Blob(name, opened)


def from_text(name: str, text: str) -> Blob:
    """Return a blob that holds `text` encoded as UTF-8."""
    return wrap_bytes(name, text.encode())


def _wrap_compressed(blob: Blob, suffix: str, open_stream: Callable[[IO[bytes]], Any]) -> Blob:
    @contextmanager
    def opened() -> Iterator[OpenStream]:
        with blob.open() as (compressed_stream, get_read_fraction), open_stream(compressed_stream) as stream:

            def bounded() -> float:
                # The decompressed size is not declared, so it is extrapolated from the fraction read.
                if stream.tell() > limits.MAX_ARCHIVE_BYTES * max(get_read_fraction(), 0.001):
                    raise build_too_large_error(limits.MAX_ARCHIVE_BYTES)
                return get_read_fraction()

            yield cast(IO[bytes], stream), bounded

    return Blob(blob.name.removesuffix(suffix), opened)


def decompress(blob: Blob) -> Blob:
    """Return the content of a gzip or Zstandard blob, and any other blob unchanged."""
    start = blob.read(4)
    for magic_number, (suffix, open_stream) in _DECOMPRESSORS.items():
        if start.startswith(magic_number):
            return decompress(_wrap_compressed(blob, suffix, open_stream))
    return blob


def _decode_member_names(entries: list[zipfile.ZipInfo]) -> list[str]:
    """Decode the names that are not marked as UTF-8, which use the code page of the system that wrote the archive."""
    raw_names = {
        entry: entry.orig_filename.encode("cp437") for entry in entries if not entry.flag_bits & _UTF_8_NAME_FLAG
    }
    encoding = detect_encoding(b"\n".join(raw_names.values())).name
    names = {entry: entry.orig_filename for entry in entries}
    names |= {entry: raw_name.decode(encoding, "replace") for entry, raw_name in raw_names.items()}
    return [name.replace("\\", "/") for name in names.values()]


def list_zip_members(blob: Blob) -> dict[str, zipfile.ZipInfo]:
    """Return the file entries of a zip archive, keyed by path."""
    try:
        with blob.open() as (stream, _get_read_fraction), zipfile.ZipFile(stream) as archive:
            entries = archive.infolist()
    except _ZIP_HEADER_ERRORS as error:
        raise InputError.from_corrupt_file(blob.name, str(error)) from None
    members_by_name = dict(zip(_decode_member_names(entries), entries, strict=True))
    # Directory entries are dropped, except `_temporary/`, which marks an unfinished job.
    return {name: member for name, member in members_by_name.items() if name[-1:] not in "/" or "_temporary/" in name}


def extract_zip_member(blob: Blob, name: str, member: zipfile.ZipInfo) -> Blob:
    """Return a blob that streams `member` of the zip `blob`. Raise InputError if it exceeds the size limit."""
    if member.file_size > limits.MAX_ARCHIVE_BYTES:
        raise build_too_large_error(limits.MAX_ARCHIVE_BYTES)

    @contextmanager
    def open_stream() -> Iterator[OpenStream]:
        with (
            blob.open() as (compressed_stream, _get_read_fraction),
            zipfile.ZipFile(compressed_stream) as archive,
            ExitStack() as stack,
        ):
            try:
                stream = stack.enter_context(archive.open(member))
            except _ZIP_HEADER_ERRORS as error:
                raise InputError.from_corrupt_file(blob.name, str(error)) from None
            yield stream, lambda: stream.tell() / max(member.file_size, 1)

    return Blob(name, open_stream)
