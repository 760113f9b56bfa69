"""Detect the encoding of text that does not declare one."""

import codecs
import locale
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from core.base.i18n import LazyString
from core.base.messages import Inference, SuggestedAction
from core.files.byte_patterns import is_utf_8

# Keyed by a pattern for the Windows code page or the POSIX locale name. Each further candidate is a source of errors.
_CANDIDATES_BY_LOCALE = {
    "cp936|zh_(CN|SG)": ("gb18030", "cp1252"),
    "cp950|zh_(TW|HK|MO)": ("cp950", "gb18030", "cp1252"),
    "cp932|ja_": ("cp932", "gb18030", "cp1252"),
    "cp949|ko_": ("cp949", "gb18030", "cp1252"),
    "cp1251|(ru|uk|be|bg)_": ("cp1251", "gb18030", "cp1252"),
    "cp1250|(pl|cs|sk|hu|sl|hr|ro)_": ("cp1250", "gb18030"),  # Too similar to cp1252 for the detector.
}
_DEFAULT_CANDIDATES = ("gb18030", "cp950", "cp1252")
_UTF_16_CANDIDATES = ("utf_16", "utf_16_le", "utf_16_be")
_DISPLAY_NAMES = {"gb18030": "GBK", "cp950": "Big5", "cp932": "Shift JIS", "cp949": "EUC-KR"}
# The byte after a non-ASCII byte may belong to the same character.
_WORD_PATTERN = re.compile(rb"(?:[\x80-\xff][0-9@-~]?|[A-Za-z])+")
_SAMPLE_LINE_COUNT = 500
_SAMPLE_BYTES = 2048
_WORD_SEPARATOR = b" 0000 "  # Without digits around it, the detector rejects a lone symbol such as €.
_MAX_WORD_LENGTH = 20


@dataclass(frozen=True)
class DetectedEncoding:
    """A codec name, and a word of the file decoded with it, by which the user can check the detection."""

    name: str
    sample_word: str = ""

    def build_inferences(self, file_name: str) -> list[Inference]:
        """Return the entry for "Read as". UTF-8 has none."""
        if self.name == "utf-8":
            return []
        display_name = _DISPLAY_NAMES.get(self.name, self.name.upper().replace("CP", "Windows-"))
        summary = LazyString("{encoding} encoding", encoding=display_name)
        reason = LazyString("“{file}” is not UTF-8. Sample text: “{word}”.", file=file_name, word=self.sample_word)
        return [
            Inference(
                summary,
                reason,
                SuggestedAction(LazyString("Choose another…"), "--encoding NAME", needs_user_input=True),
            )
        ]


def get_candidate_encodings() -> tuple[str, ...]:
    """Return the legacy encodings that are likely under the system's language."""
    system_locale = f"{locale.getencoding()} {locale.setlocale(locale.LC_CTYPE)}"
    for pattern, candidates in _CANDIDATES_BY_LOCALE.items():
        if re.search(rf"\b(?:{pattern})", system_locale):
            return candidates
    return _DEFAULT_CANDIDATES


def is_utf_16(data: bytes) -> bool:
    """Return True if `data` starts with a UTF-16 byte order mark, or over an eighth of its first bytes are zero."""
    start = data[:4096]
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or start.count(0) > len(start) / 8


def _sample_words(data: bytes) -> bytes:
    """Return the frequent non-ASCII words of `data`, most frequent first, repeated to about `_SAMPLE_BYTES`.

    The detector reads only a few spans of its input, and in a score file those may hold nothing but digits.
    """
    lines = islice((line for line in data.splitlines() if not line.isascii()), _SAMPLE_LINE_COUNT)
    counts = Counter(word for line in lines for word in _WORD_PATTERN.findall(line) if not word.isascii())
    min_count = max(counts.values()) / 10
    words = b"".join(word + _WORD_SEPARATOR for word, count in counts.most_common(100) if count >= min_count)
    return words * (1 + _SAMPLE_BYTES // len(words))


def detect_encoding(data: bytes) -> DetectedEncoding:
    """Return the encoding of `data`, which must end on a character boundary unless it is UTF-16.

    If no candidate fits, the result is UTF-8, and the reader rejects the invalid text of any column in use.
    """
    if is_utf_16(data):
        sample, candidates = data[: min(_SAMPLE_BYTES, len(data) // 2 * 2)], list(_UTF_16_CANDIDATES)
    elif is_utf_8(data):
        return DetectedEncoding("utf-8")
    else:
        sample, candidates = _sample_words(data), ["utf_8", *get_candidate_encodings()]

    import charset_normalizer

    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=1.0)
    # Matches are ordered by quality, and min returns the first of equals: the system's own encoding.
    match = min(sorted(matches, key=lambda match: candidates.index(match.encoding)), default=None)
    if match is None:
        return DetectedEncoding("utf-8")
    sample_word = next(iter(re.findall(r"[^\s,;|\"\ufeff]+", str(match))), "")
    return DetectedEncoding(codecs.lookup(match.encoding).name, sample_word[:_MAX_WORD_LENGTH])
