"""Regex searches in megabytes of text. Unlike the `re` module, they take linear time and release the GIL."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def escape_bytes(data: bytes) -> str:
    """Return a regex that matches exactly the bytes `data`."""
    return "".join(f"\\x{byte:02x}" for byte in data)


def _wrap_as_arrow_array(data: bytes, data_type: Any) -> Any:
    """Return `data` as a one-element Arrow array of `data_type`, without copying."""
    offsets = np.array([0, len(data)], np.int32)
    return pa.Array.from_buffers(data_type, 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def contains_pattern(data: bytes, pattern: str) -> bool:
    """Return True if the regex `pattern` matches anywhere in `data`. Each byte counts as one character."""
    return bool(pc.match_substring_regex(_wrap_as_arrow_array(data, pa.binary()), pattern)[0].as_py())


def is_utf_8(data: bytes) -> bool:
    try:
        _wrap_as_arrow_array(data, pa.string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def is_ascii(data: bytes) -> bool:
    return bool(np.frombuffer(data, np.uint8).max(initial=0) < 0x80)
