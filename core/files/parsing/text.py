"""Read a text file as chunks of complete records, which threads can parse independently."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

from core.base import limits
from core.base.concurrency import cache_on_instance
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.blob import Blob
from core.files.byte_patterns import contains_pattern, is_ascii
from core.files.encoding import DetectedEncoding, detect_encoding, is_utf_16
from core.files.parsing.bitmaps import Bitmap, build_bitmap, compute_quoted_mask, count_set_bits, find_set_offsets
from core.files.parsing.quotes import normalize_escaped_quotes

# No multibyte character in these contains a newline or quote byte, so they can be split before decoding.
_SPLITTABLE_ENCODINGS = ("gb18030", "gbk", "gb2312", "cp1252")
_LINES_PER_OFFSET = 4
_MAX_TYPICAL_LINE_BYTES = 16_384
_MULTIBYTE_RANGE = bytes(range(0x30, 0x100))  # Every byte that can be part of a multibyte character.

# Encoded with "surrogateescape", this is the byte FF, which UTF-8 never holds.
codecs.register_error("scorelens.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


def to_utf_8(raw_bytes: bytes, encoding: str) -> bytes:
    """Transcode `raw_bytes` to UTF-8. Bytes that are invalid in `encoding` remain invalid in the result."""
    if encoding == "utf-8" or is_ascii(raw_bytes):
        return raw_bytes
    return raw_bytes.decode(encoding, "scorelens.mark").encode(errors="surrogateescape")


@dataclass(frozen=True)
class Chunk:
    """A block of complete records. Decoding GBK is slow, so it is deferred until columns have been projected."""

    raw_bytes: bytes
    encoding: str
    first_line: int
    read_fraction: float
    is_last: bool

    @cached_property
    def utf_8_bytes(self) -> bytes:
        return to_utf_8(self.raw_bytes, self.encoding)

    @cache_on_instance
    def get_bitmap(self, character: str) -> Bitmap:
        """Return the cached bitmap of the offsets of `character` in `raw_bytes`."""
        return build_bitmap(self.raw_bytes, character)

    @cached_property
    def has_quotes(self) -> bool:
        return contains_pattern(self.raw_bytes, '"')

    @cached_property
    def newline(self) -> str:
        """The row terminator. Excel for Mac ends rows with CR, but the lines within a cell with LF."""
        sample = self.raw_bytes[:_MAX_TYPICAL_LINE_BYTES]
        # The search for line endings holds the GIL, and the usual chunk has no CR outside CRLF.
        if b"\n" in sample and sample.count(b"\r") == sample.count(b"\r\n"):
            return "\n"
        unquoted = re.sub(rb'"[^"]*"', b"", sample)
        # The sample may end inside a quoted cell, or inside a line ending of several bytes.
        line_endings = re.findall(rb"\r{0,2}\n|\r", unquoted.partition(b'"')[0].rstrip(b"\r"))
        has_mostly_returns = 2 * line_endings.count(b"\r") > len(line_endings)
        return "\r" if has_mostly_returns or b"\n" not in self.raw_bytes else "\n"

    @cached_property
    def line_count(self) -> int:
        is_unterminated = bool(self.raw_bytes) and not self.raw_bytes.endswith(self.newline.encode())
        return count_set_bits(self.get_bitmap(self.newline)) + is_unterminated


def build_not_text_error() -> InputError:
    text = LazyString(
        "The file is not a table: its format is unsupported, or it is text whose encoding must be chosen."
    )
    return InputError(text, "encoding")


def build_decoding_error(encoding: str, line: int) -> InputError:
    text = LazyString(
        "Line {line} is not valid {encoding} text. Choose the file's encoding.", line=line, encoding=encoding
    )
    return InputError(text, "encoding")


def _find_last_record_end(chunk: Chunk) -> int:
    """Return the offset after the last unquoted newline or, if a stray quote leaves none, the last newline."""
    end = chunk.raw_bytes.rfind(chunk.newline.encode()) + 1
    if not chunk.has_quotes or (count_set_bits(chunk.get_bitmap('"')) - chunk.raw_bytes.count(b'"', end)) % 2 == 0:
        return end
    unquoted_newlines = find_set_offsets(chunk.get_bitmap(chunk.newline) & ~compute_quoted_mask(chunk.get_bitmap('"')))
    return int(unquoted_newlines[-1]) + 1 if len(unquoted_newlines) else end


def is_binary(data: bytes) -> bool:
    """Return True if the decoded `data` has more control characters than a few corrupt cells would explain."""
    prefix = data[:4096]
    return is_utf_16(prefix) or len(re.findall(b"[\x02-\x08]", prefix)) > 2 + len(prefix) / 100


def _read_block(stream: IO[bytes], size: int) -> bytes:
    """Read about `size` bytes, up to a line end, which saves the caller two copies of the block."""
    if not isinstance(stream, io.BufferedReader):
        return stream.read(size) + stream.readline(_MAX_TYPICAL_LINE_BYTES)
    # In an uncompressed file, seeking ahead saves a third copy.
    start = stream.tell()
    stream.seek(start + size)
    rest_of_line = stream.readline(_MAX_TYPICAL_LINE_BYTES)
    stream.seek(start)
    return stream.read(size + len(rest_of_line))


class TextFile:
    def __init__(self, blob: Blob, encoding: str | None) -> None:
        self._blob = blob
        try:
            "".encode(encoding or "utf-8")
        except LookupError, ValueError:
            raise InputError(LazyString("“{name}” is not a known encoding.", name=encoding), "encoding") from None
        # None while the text is pure ASCII, which every candidate encoding except UTF-16 decodes identically.
        self.encoding = encoding
        self.detected_encoding: DetectedEncoding | None = None

    def _detect_encoding(self, block: bytes, next_block: bytes) -> None:
        # A block may end inside a character.
        sample = block + next_block[:4096]
        if len(next_block) > 4096:
            sample = sample.rstrip(_MULTIBYTE_RANGE)
        self.detected_encoding = detect_encoding(sample)
        self.encoding = self.detected_encoding.name

    def iter_blocks(
        self, size: int, passthrough_encodings: Collection[str] = ()
    ) -> Iterator[tuple[bytes, str, float, bool]]:
        """Yield (block, encoding, fraction read, is last) for blocks of about `size` bytes, split anywhere.

        Blocks are transcoded to UTF-8 unless the file's encoding is in `passthrough_encodings`.
        """
        decoder: codecs.IncrementalDecoder | None = None
        is_first = True
        with self._blob.open() as (stream, get_read_fraction):
            block = _read_block(stream, size)
            while block:
                next_block = _read_block(stream, size)
                if self.encoding is None and (not is_ascii(block) or (is_first and is_utf_16(block))):
                    self._detect_encoding(block, next_block)
                encoding = codecs.lookup(self.encoding or "utf-8").name
                if encoding not in ("utf-8", *passthrough_encodings):
                    try:
                        decoder = decoder or codecs.getincrementaldecoder(encoding)("scorelens.mark")
                        block = decoder.decode(block, not next_block).encode(errors="surrogateescape")
                    except UnicodeError:
                        raise build_decoding_error(encoding, 1) from None
                    encoding = "utf-8"
                if is_first:
                    block = block.removeprefix("\ufeff".encode(encoding, "ignore"))
                yield block, encoding, get_read_fraction(), not next_block
                block, is_first = next_block, False

    def read_spread_lines(self, line_count: int) -> list[str]:
        """Return about `line_count` lines from evenly spaced offsets, or none if the file cannot be read that way."""
        encoding, lines = self.encoding or "ascii", []
        with self._blob.open() as (stream, _done):
            if not isinstance(stream, io.BufferedReader) or b"\0" in "\n".encode(encoding):
                return []
            size, offset_count = stream.seek(0, io.SEEK_END), line_count // _LINES_PER_OFFSET + 1
            for index in range(offset_count):
                stream.seek(int(size * (index + 0.5) / offset_count))
                partial_line = stream.readline(limits.MAX_LINE_BYTES)
                if len(partial_line) == limits.MAX_LINE_BYTES:
                    return []
                lines += [stream.readline(limits.MAX_LINE_BYTES) for _ in range(_LINES_PER_OFFSET)]
        try:
            return [line.decode(encoding) for line in lines]
        except UnicodeError:
            return []

    def iter_chunks(self, size: int) -> Iterator[Chunk]:
        """Yield chunks of complete records, of about `size` bytes each."""
        remainder, line = b"", 1
        for block, encoding, read_fraction, is_last in self.iter_blocks(size, _SPLITTABLE_ENCODINGS):
            chunk = Chunk(remainder + block, encoding, line, read_fraction, is_last)
            if chunk.has_quotes and contains_pattern(chunk.raw_bytes, r'\\"'):
                chunk = replace(chunk, raw_bytes=normalize_escaped_quotes(chunk.raw_bytes, encoding))
            end = len(chunk.raw_bytes) if is_last else _find_last_record_end(chunk)
            if remainder := chunk.raw_bytes[end:]:
                chunk = replace(chunk, raw_bytes=chunk.raw_bytes[:end])
            if len(remainder) > limits.MAX_LINE_BYTES and not end:
                limit = limits.MAX_LINE_BYTES // 2**20
                raise InputError(
                    LazyString("Line {line} is longer than the limit of {limit} MB.", line=line, limit=limit)
                )
            if chunk.raw_bytes:
                line += chunk.line_count
                yield chunk
