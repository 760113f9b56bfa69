"""Detect a file that occurs twice among the inputs, which would count each of its rows twice."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.blob import Blob, decompress
from core.files.concatenated import TablePart

_PREFIX_BYTES = 2**16


def _build_copy_error(name: str, original_name: str) -> InputError:
    text = LazyString(
        "“{file}” is the same as “{other}”, so each of its rows would count twice. Leave one out.",
        file=name,
        other=original_name,
    )
    return InputError(text)


def _have_same_content(first: Blob, second: Blob) -> bool:
    return decompress(first).has_same_bytes(decompress(second))


def reject_copied_tables(pieces: Sequence[TablePart], contents: Sequence[Sequence[Blob]]) -> None:
    """Raise InputError if two pieces have the same bytes after decompression. `contents` has each piece's files."""
    files_by_head: dict[object, list[Sequence[Blob]]] = {}
    for piece, files in zip(pieces, contents, strict=True):
        columns = piece.table.head.columns.values()
        if not any(columns):
            continue
        earlier = files_by_head.setdefault((piece.table.source.sheet, *(tuple(cells[:50]) for cells in columns)), [])
        for other_files in earlier:
            if len(files) == len(other_files) and all(map(_have_same_content, files, other_files, strict=True)):
                raise _build_copy_error(files[0].name, other_files[0].name)
        earlier.append(files)


def reject_copied_parts(pieces: Sequence[TablePart], files: Mapping[str, Blob]) -> None:
    """Raise InputError if a part of one partition has the content of another, under a name of a different pattern.

    A job may write equal parts, but their names differ only in numbers and UUIDs. A copy gains " (1)" or loses ".gz".
    """
    patterns = {piece.file: re.sub(r"[0-9a-f]+", "0", piece.file) for piece in pieces}
    if len(set(patterns.values())) == 1:
        return
    names_by_prefix: dict[int, dict[str, list[str]]] = {}
    for piece in pieces:
        if not piece.table.head.line_numbers:
            continue
        blob, pattern = files[piece.file], patterns[piece.file]
        names_by_pattern = names_by_prefix.setdefault(hash(decompress(blob).read(_PREFIX_BYTES)), {})
        for other_name in chain(*(names for other, names in names_by_pattern.items() if other != pattern)):
            if _have_same_content(blob, files[other_name]):
                raise _build_copy_error(piece.file, other_name)
        names_by_pattern.setdefault(pattern, []).append(piece.file)
