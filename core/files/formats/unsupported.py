"""Signatures of unsupported formats, so that the error message can name the format."""

import re
from collections.abc import Collection, Mapping

_FORMATS_BY_SIGNATURE = {
    rb"\x93NUMPY": "NumPy",
    rb"\x89HDF": "HDF5",
    rb"Obj\x01": "Avro",
    rb"SQLite format 3\0": "SQLite",
    rb".{8}DUCK[\0-\x7f]\0": "DuckDB",
    rb"\0\x01\0\0Standard (Jet|ACE)": "Access",
    rb"RD[XAB][23]\n|[XB]\n\0\0\0": "R",
    rb"MATLAB \d": "MATLAB",
    rb"FEA1": "Feather 1",
    rb"\xff\xff\xff\xff": "Arrow stream",
    rb"SEQ[\x04-\x06]|RCF\x01": "Hadoop",
    rb"\*\*COMPRESSED\*\*": "SAS CPORT",
    rb"7z\xbc\xaf": "7z",
    rb"Rar!\x1a": "RAR",
    rb"BZh\d1AY": "bzip2",
    rb"\xfd7zXZ": "xz",
    rb"\x04\x22\x4d\x18": "LZ4",
    rb"\x89LZO": "LZO",
    rb".{257}ustar[\0 ]": "tar",
    rb"%PDF-": "PDF",
    rb"\{\\rtf": "RTF",
    rb"\x89PNG": "PNG",
    rb"\xff\xd8\xff": "JPEG",
}
_FORMATS_BY_LEADING_TEXT = {
    rb"mime-version:|from: <saved by|content-type: multipart": "MHTML",
    rb"<(!doctype|html|head|body|meta|style|table|div|!--)": "HTML",
    rb"(\s*%[^\n]*\n)*\s*@relation\s": "ARFF",
    rb"<\?xml|<workbook": "XML",
    rb'\[\s*\[|\[\s*[-\d."][^\]]*,': "JSON […]",
    rb'(//|/\*|#)[^\n]*\n[\s\[]*\{\s*"': "JSONC",
    rb"```json": "Markdown",
}
_FORMATS_BY_SUFFIX = {
    ".arff": "ARFF",
    ".snappy": "Snappy",
    ".deflate": "Deflate",
    ".dbf": "dBase",
    ".por": "SPSS portable",
    ".pt": "PyTorch",
}
_FORMATS_BY_ZIP_MEMBER = {
    r".*\.npy": "NumPy npz",
    r"word/.*": "Word",
    r"ppt/.*": "PowerPoint",
    r"Index/.*\.iwa": "Numbers",
}
_ZIP_METHODS = {6: "zip, Implode", 9: "zip, Deflate64", 95: "zip, xz", 98: "zip, PPMd"}
_READABLE_ZIP_METHODS = (0, 8, 12, 14, 93)

PREFIX_BYTES = 512


def normalize_leading_text(file_prefix: bytes) -> bytes:
    """Return `file_prefix` in lower case, without NUL bytes, a byte-order mark or leading whitespace."""
    return file_prefix.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()


def match_signature(formats: Mapping[bytes, str], file_prefix: bytes) -> str | None:
    """Return the first value of `formats` whose pattern matches the start of `file_prefix`, or None."""
    return next((name for pattern, name in formats.items() if re.match(pattern, file_prefix, re.S)), None)


def detect_unsupported_format(file_prefix: bytes, suffix: str) -> str | None:
    """Return the name of the unsupported format that `file_prefix` or `suffix` indicates, or None."""
    return (
        match_signature(_FORMATS_BY_SIGNATURE, file_prefix)
        or match_signature(_FORMATS_BY_LEADING_TEXT, normalize_leading_text(file_prefix))
        or _FORMATS_BY_SUFFIX.get(suffix)
    )


def detect_unsupported_archive(members: Collection[str], compression_methods: Collection[int]) -> str | None:
    """Return the name of the zip-based format or compression method that is unsupported, or None."""
    for pattern, name in _FORMATS_BY_ZIP_MEMBER.items():
        matching = [member for member in members if re.fullmatch(pattern, member)]
        if len(matching) > len(members) / 3:
            return name
    unsupported_methods = [method for method in compression_methods if method not in _READABLE_ZIP_METHODS]
    return _ZIP_METHODS.get(unsupported_methods[0], f"zip, {unsupported_methods[0]}") if unsupported_methods else None
