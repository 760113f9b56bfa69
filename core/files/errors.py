"""Input errors shared by all readers."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager

import pyarrow as pa

from core.base.i18n import LazyString
from core.base.messages import OUT_OF_MEMORY, InputError

DECOMPRESSION_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


def build_unsupported_error(file_name: str, format_name: str) -> InputError:
    text = LazyString(
        "The format of “{file}” ({format}) is unsupported. Save the table as CSV, xlsx or Parquet.",
        file=file_name,
        format=format_name,
    )
    return InputError(text)


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "launch worker thread" in str(error)


def _build_unreadable_error(file_name: str, detail: str) -> InputError:
    return InputError(
        LazyString("“{file}” could not be read: {detail}", file=file_name, detail=detail.partition("\n")[0])
    )


@contextmanager
def translate_arrow_errors(file_name: str) -> Iterator[None]:
    """Wrap only the calls in which Arrow decodes the bytes of `file`. Anywhere else, an Arrow error is a bug."""
    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        if _is_out_of_memory(error):
            raise
        # A valid file may need a codec or a time zone that is not installed.
        if isinstance(error, NotImplementedError) or "time zone" in str(error).lower():
            raise _build_unreadable_error(file_name, str(error)) from None
        raise InputError.from_corrupt_file(file_name, str(error)) from None


@contextmanager
def translate_io_errors(file_name: str) -> Iterator[None]:
    """Translate I/O and decompression errors into InputError. Any other exception is internal, and propagates."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(
            LazyString("“{file}” was not found. It may have been moved.", file=error.filename or file_name)
        ) from None
    except PermissionError as error:
        text = LazyString(
            "“{file}” is locked by another program, or you may not read it.", file=error.filename or file_name
        )
        raise InputError(text) from None
    except DECOMPRESSION_ERRORS as error:
        raise InputError.from_corrupt_file(file_name, str(error)) from None
    except (MemoryError, pa.ArrowException) as error:
        if _is_out_of_memory(error):
            raise InputError(OUT_OF_MEMORY) from None
        raise
    except OSError as error:
        raise _build_unreadable_error(error.filename or file_name, error.strerror or str(error)) from None
