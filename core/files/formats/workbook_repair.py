"""Rewrite the error cells that the workbook library rejects or misreads, in a copy in memory."""

import io
import re
import zipfile
from collections.abc import Callable

_XLSX_ERROR_VALUE = re.compile(rb"""( t=["']e["'][^>]*>(?:<[^>]*f\b[^>]*>[^<]*(?:</[^>]*>)?)?<(?:\w+:)?v>)[^<]*""")
# The text is localised, as in #NV and #¡DIV/0!. A number displayed as #0 or #### is not an error.
_ODS_ERROR_CELL = re.compile(rb"(<table:table-cell\b[^>]*(?<!/))>\s*<text:p>#[^<#\d][^<]*</text:p>")
_ODS_VALUE_ATTRIBUTE = re.compile(rb"""\s(?:office|calcext):(?:\w+-)?value(?:-type)?=(?:"[^"]*"|'[^']*')""")


def _rewrite_members(data: bytes, rewrite: Callable[[bytes], bytes]) -> bytes:
    output = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as archive,
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy,
    ):
        for name in archive.namelist():
            copy.writestr(name, rewrite(archive.read(name)))
    return output.getvalue()


def replace_xlsx_errors(data: bytes) -> bytes:
    """Replace every error value with #N/A. The library rejects newer ones, such as #SPILL! and #CALC!."""
    return _rewrite_members(data, lambda member: _XLSX_ERROR_VALUE.sub(rb"\1#N/A", member))


def _replace_ods_cell(match: re.Match[bytes]) -> bytes:
    if not re.search(rb"""office:value=["']0["']""", match[1]):
        return match[0]
    return _ODS_VALUE_ATTRIBUTE.sub(b"", match[1]) + b' office:value-type="string"><text:p>#N/A</text:p>'


def replace_ods_errors(data: bytes) -> bytes:
    """Turn the error cells of an ODS file into the text #N/A. Return any other workbook unchanged.

    Excel stores an error cell as the number 0, with the error only in its displayed text.
    """
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "content.xml" not in archive.namelist() or b"<text:p>#" not in archive.read("content.xml"):
            return data
    return _rewrite_members(data, lambda member: _ODS_ERROR_CELL.sub(_replace_ods_cell, member))
