"""Read the merged cells and hidden rows of a worksheet, which the cell-reading library omits."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree

import olefile

type MergedRange = tuple[int, int, int]  # First row, last row and first column, zero-based.

_BLOCK_BYTES = 2**22
_ODF_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class SheetMetadata:
    merged_ranges: list[MergedRange] = field(default_factory=list)
    has_hidden_rows: bool = False


def _iter_overlapping_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield blocks of `stream` that overlap by 1,024 bytes, so that every tag is complete in at least one."""
    previous = b""
    while block := stream.read(_BLOCK_BYTES):
        yield previous[-1024:] + block
        previous = block


def _parse_column_letters(letters: bytes) -> int:
    """Return the zero-based index of spreadsheet column `letters`, such as 27 for b"AB"."""
    return sum((letter - ord("A") + 1) * 26**position for position, letter in enumerate(reversed(letters))) - 1


def _read_xlsx_metadata(stream: IO[bytes]) -> SheetMetadata:
    metadata = SheetMetadata()
    for block in _iter_overlapping_blocks(stream):
        if b"hidden" in block and re.search(rb"""<(\w+:)?row [^>]*hidden=["'](1|true)""", block):
            metadata.has_hidden_rows = True
        for column, first_row, last_row in re.findall(rb"""mergeCell ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']""", block):
            metadata.merged_ranges.append((int(first_row) - 1, int(last_row) - 1, _parse_column_letters(column)))
    return metadata


def _read_xlsb_metadata(stream: IO[bytes]) -> SheetMetadata:
    """Search an xlsb sheet for merge and filter records, since iterating over every cell record is slow."""
    data, metadata = stream.read(), SheetMetadata()
    # BrtBeginMergeCells, its count, and the BrtMergeCell records up to BrtEndMergeCells.
    if match := re.search(rb"\xb1\x01\x04.{4}((?:\xb0\x01\x10.{16})+)\xb2\x01\x00", data, re.S):
        metadata.merged_ranges = [
            (first_row, last_row, first_column)
            for first_row, last_row, first_column in struct.iter_unpack("<3xIII4x", match[1])
        ]
    # BrtBeginAFilter with its range, and then BrtBeginFilterColumn, which only a column with a condition has.
    metadata.has_hidden_rows = re.search(rb"\xa1\x01\x10.{16}\xa3\x01\x06", data, re.S) is not None
    return metadata


def _find_sheet_member(archive: zipfile.ZipFile, sheet_index: int) -> str:
    """Return the path of the archive member that holds the sheet at tab position `sheet_index`."""
    if "xl/workbook.bin" in archive.namelist():
        # Each BrtBundleSh record: two numbers, then the relation's id as counted UTF-16.
        records = re.finditer(
            rb"\x9c\x01(?:[\x80-\xff].|.).{8}(.)\0\0\0(?=(.{,64}))", archive.read("xl/workbook.bin"), re.S
        )
        ids = [record[2][: 2 * ord(record[1])].decode("utf-16-le") for record in records]
        relations = archive.read("xl/_rels/workbook.bin.rels")
    else:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        ids = [value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")]
        relations = archive.read("xl/_rels/workbook.xml.rels")
    targets = {relation.get("Id"): relation.attrib["Target"] for relation in ElementTree.fromstring(relations)}
    return str(PurePosixPath("/xl", targets[ids[sheet_index]])).removeprefix("/")


def _read_ods_metadata(archive: zipfile.ZipFile, sheet_index: int) -> SheetMetadata:
    metadata = SheetMetadata()
    with archive.open("content.xml") as stream:
        if not any(
            b"rows-spanned" in block or b"table:visibility" in block for block in _iter_overlapping_blocks(stream)
        ):
            return metadata
        stream.seek(0)
        current_sheet = row_index = 0
        for _event, element in ElementTree.iterparse(stream):
            if element.tag == f"{_ODF_TABLE_NAMESPACE}table":
                current_sheet, row_index = current_sheet + 1, 0
            elif element.tag == f"{_ODF_TABLE_NAMESPACE}table-row":
                if current_sheet == sheet_index:
                    metadata.has_hidden_rows |= element.get(f"{_ODF_TABLE_NAMESPACE}visibility", "visible") != "visible"
                    column_index = 0
                    for cell in element:
                        if row_span := cell.get(f"{_ODF_TABLE_NAMESPACE}number-rows-spanned"):
                            metadata.merged_ranges.append((row_index, row_index + int(row_span) - 1, column_index))
                        column_index += int(cell.get(f"{_ODF_TABLE_NAMESPACE}number-columns-repeated", 1))
                row_index += int(element.get(f"{_ODF_TABLE_NAMESPACE}number-rows-repeated", 1))
                element.clear()
    return metadata


def _iter_biff_records(stream: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield (type, body) for each record from the BOF at `offset` to its EOF. Charts nest their own pair."""
    depth = 0
    while True:
        record_type, length = struct.unpack_from("<HH", stream, offset)
        yield record_type, stream[offset + 4 : offset + 4 + length]
        offset += 4 + length
        depth += {0x0809: 1, 0x000A: -1}.get(record_type, 0)
        if not depth:
            return


def _read_xls_metadata(data: bytes, sheet_index: int) -> SheetMetadata:
    bound_sheet_record, row_record, merge_cells_record, zero_height_flag = 0x0085, 0x0208, 0x00E5, 0x20
    with olefile.OleFileIO(io.BytesIO(data)) as container:
        stream = container.openstream("Workbook").read()
    metadata = SheetMetadata()
    sheet_offsets = [
        int.from_bytes(body[:4], "little")
        for record_type, body in _iter_biff_records(stream, 0)
        if record_type == bound_sheet_record
    ]
    for record_type, body in _iter_biff_records(stream, sheet_offsets[sheet_index]):
        if record_type == merge_cells_record:
            metadata.merged_ranges += struct.iter_unpack("<HHH2x", body[2:])
        elif record_type == row_record and body[12] & zero_height_flag:
            metadata.has_hidden_rows = True
    return metadata


def read_sheet_metadata(data: bytes, sheet_index: int) -> SheetMetadata | None:
    """Return the metadata of the sheet at tab position `sheet_index`, or None for an unknown file layout."""
    try:
        if not data.startswith(b"PK"):
            return _read_xls_metadata(data, sheet_index)
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "content.xml" in archive.namelist():
                return _read_ods_metadata(archive, sheet_index)
            member_name = _find_sheet_member(archive, sheet_index)
            with archive.open(member_name) as stream:
                return _read_xlsb_metadata(stream) if member_name.endswith(".bin") else _read_xlsx_metadata(stream)
    except LookupError, ValueError, OSError, struct.error, ElementTree.ParseError:
        return None
