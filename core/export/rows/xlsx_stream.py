"""Write a one-sheet workbook of up to a million rows. XlsxWriter builds the workbook, and Arrow the cells.

XlsxWriter alone would make several Python calls for every cell.
"""

import io
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from core.base.arrays import FloatArray
from core.base.concurrency import Progress
from core.base.excel_escaping import MAX_CELL_LENGTH, truncate_cell_text
from core.base.i18n import LazyString

_SHEET_MEMBER = "xl/worksheets/sheet1.xml"
_BLOCK_BYTES = 2**22
# Excel encodes characters that XML forbids as _x001B_, so literal text of that form must be escaped too.
_INVALID_XML_PATTERN = "[\0-\x08\x0b-\x1f\ufffe\uffff]"
_ESCAPE_SEQUENCE_PATTERN = "x[0-9A-Fa-f]{4}_"


@dataclass(frozen=True)
class SheetColumn:
    """A slice of a column. A cell without a finite number is written as text, and so never as a formula."""

    texts: pa.Array
    numbers: FloatArray | None = None


def _escape_cell_text(texts: pa.Array) -> pa.Array:
    """Truncate `texts` to Excel's cell limit, and escape them for sheet XML."""
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > MAX_CELL_LENGTH:
        texts = pa.array([truncate_cell_text(text) for text in texts.to_pylist()])
    if pc.any(pc.match_substring_regex(texts, f"{_INVALID_XML_PATTERN}|_{_ESCAPE_SEQUENCE_PATTERN}")).as_py():
        escape_pattern = re.compile(f"{_INVALID_XML_PATTERN}|_(?={_ESCAPE_SEQUENCE_PATTERN})")
        texts = pa.array(
            [escape_pattern.sub(lambda match: f"_x{ord(match[0]):04X}_", text) for text in texts.to_pylist()]
        )
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        texts = pc.replace_substring(texts, character, entity)
    return texts


def _build_cell_xml(cells: SheetColumn, column_index: int, row_numbers: pa.Array) -> pa.Array:
    """Return the `<c>` element of each cell, or null for an empty cell."""
    tag_start, cell_xml = f'<c r="{xl_col_to_name(column_index)}', pa.nulls(len(row_numbers), pa.string())
    is_text = np.asarray(pc.not_equal(cells.texts, ""))
    if cells.numbers is not None:
        is_number = np.isfinite(cells.numbers)
        digits = pa.array(cells.numbers, mask=~is_number).cast(pa.string())
        cell_xml = pc.binary_join_element_wise(tag_start, row_numbers, '"><v>', digits, "</v></c>", "")
        is_text = is_text & ~is_number
    if not is_text.any():
        return cell_xml
    text_opening = '" t="inlineStr"><is><t>'
    if pc.any(pc.match_substring_regex(cells.texts, r"\s")).as_py():
        text_opening = '" t="inlineStr"><is><t xml:space="preserve">'
    text_xml = pc.binary_join_element_wise(
        tag_start, row_numbers, text_opening, _escape_cell_text(cells.texts), "</t></is></c>", ""
    )
    return pc.if_else(is_text, text_xml, cell_xml)


def build_row_xml(columns: Sequence[SheetColumn], first_row: int) -> bytes:
    """Return the `<row>` elements for `columns`, numbered from the one-based `first_row`."""
    row_numbers = pa.array(np.arange(len(columns[0].texts)) + first_row).cast(pa.string())
    cells = [_build_cell_xml(column, index, row_numbers) for index, column in enumerate(columns)]
    row_elements = pc.binary_join_element_wise(
        '<row r="', row_numbers, '">', *cells, "</row>", "", null_handling="replace"
    )
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(row_elements)], row_elements), "")
    return bytes(joined[0].as_buffer())


def _create_empty_workbook(column_count: int) -> zipfile.ZipFile:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, column_count - 1, 14)
    return zipfile.ZipFile(content)


def _iter_blocks(stream: IO[bytes], total_bytes: int, progress: Progress) -> Iterator[bytes]:
    stream.seek(0)
    while block := stream.read(_BLOCK_BYTES):
        progress.report(LazyString("Writing rows"), stream.tell() / total_bytes)
        yield block


def write_sheet(path: Path, row_xml: Iterable[bytes], row_count: int, column_count: int, progress: Progress) -> None:
    """Write a workbook to `path` from the XML of all rows, in order. `progress` covers only compression."""
    template = _create_empty_workbook(column_count)
    dimension_xml = f'<dimension ref="A1:{xl_col_to_name(column_count - 1)}{row_count}"/>'.encode()
    xml_prefix, xml_suffix = (
        template.read(_SHEET_MEMBER).replace(b'<dimension ref="A1"/>', dimension_xml).split(b"<sheetData/>")
    )
    # Excel and LibreOffice may reject Zip64, so the size is measured first to use it only where required.
    with tempfile.TemporaryFile() as sheet_file:
        sheet_file.write(xml_prefix + b"<sheetData>")
        sheet_file.writelines(row_xml)
        sheet_file.write(b"</sheetData>" + xml_suffix)
        size = sheet_file.tell()
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name in template.namelist():
                if name != _SHEET_MEMBER:
                    archive.writestr(name, template.read(name))
            with archive.open(_SHEET_MEMBER, "w", force_zip64=size >= 2**31 - 1) as member_stream:
                member_stream.writelines(_iter_blocks(sheet_file, size, progress))
