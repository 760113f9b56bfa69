"""Cells copied from Excel. The text format has displayed values; "XML Spreadsheet" has full precision."""

import csv
import io
import re
from xml.etree import ElementTree

from core.base.i18n import LazyString
from core.base.messages import Notice
from core.files.table import HeadSample, Row
from core.settings.analysis_config import Source

_XML_NAMESPACE = "{urn:schemas-microsoft-com:office:spreadsheet}"


def _parse_xml_rows(xml: bytes) -> dict[int, tuple[bool, dict[int, str]]]:
    """Return (is hidden, numbers by column index) for each zero-based row index. Empty rows may be absent."""
    rows: dict[int, tuple[bool, dict[int, str]]] = {}
    row_index = -1
    for _event, row in ElementTree.iterparse(io.BytesIO(xml.rstrip(b"\0"))):
        if row.tag != f"{_XML_NAMESPACE}Row":
            continue
        row_index = int(row.get(f"{_XML_NAMESPACE}Index", row_index + 2)) - 1
        cells, column_index = {}, -1
        for cell in row.iterfind(f"{_XML_NAMESPACE}Cell"):
            column_index = int(cell.get(f"{_XML_NAMESPACE}Index", column_index + 2)) - 1
            data = cell.find(f"{_XML_NAMESPACE}Data")
            if data is not None and data.get(f"{_XML_NAMESPACE}Type") == "Number":
                cells[column_index] = repr(float(data.text or "")).removesuffix(".0")
            column_index += int(cell.get(f"{_XML_NAMESPACE}MergeAcross", 0))
        last_row_index = row_index + int(row.get(f"{_XML_NAMESPACE}Span", 0))
        rows |= dict.fromkeys(range(row_index, last_row_index + 1), (row.get(f"{_XML_NAMESPACE}Hidden") == "1", cells))
        row_index = last_row_index
        row.clear()
    return rows


def _extract_significant_digits(text: str) -> str:
    return re.sub(r"\D", "", text).strip("0")


def _is_rounded_form(displayed: str, number: str) -> bool:
    """Return True if `displayed` could be `number` rounded.

    Only the significant digits are compared, because cell formats move the decimal separator.
    """
    displayed_digits = _extract_significant_digits(re.sub(r"(?i)e[+-]\d+$", "", displayed))
    stored_digits = _extract_significant_digits(f"{float(number):.16e}".partition("e")[0]).ljust(
        len(displayed_digits), "0"
    )
    if not displayed_digits:
        return bool(displayed.strip())
    return int(displayed_digits) - int(stored_digits[: len(displayed_digits)]) in (0, 1) or (
        displayed_digits == "1" and stored_digits[0] in "56789"
    )


def _restore_precision(grid: list[Row], stored_numbers: list[dict[int, str]]) -> list[Row] | None:
    """Return `grid` with `stored_numbers` replacing the displayed values, or None if they do not match."""
    restored = [list(row) for row in grid]
    for index, numbers in enumerate(stored_numbers):
        for column_index, number in numbers.items():
            if (
                index >= len(restored)
                or column_index >= len(restored[index])
                or not _is_rounded_form(restored[index][column_index], number)
            ):
                return None
            # An identifier keeps the leading zeros that its cell format adds.
            if not re.fullmatch(r"0\d+", restored[index][column_index]):
                restored[index][column_index] = number
    return restored


def build_pasted_source(name: str, text: str, xml: bytes) -> Source:
    """Return a Source for clipboard `text`, with full-precision numbers wherever `xml` provides them."""
    try:
        rows_by_index = _parse_xml_rows(xml)
        grid = list(csv.reader(io.StringIO(text, newline=""), delimiter="\t"))
    except ElementTree.ParseError, ValueError, csv.Error:
        return Source(name, pasted=text)
    all_rows = [rows_by_index.get(index, (False, {})) for index in range(max(rows_by_index, default=-1) + 1)]
    # The text omits rows hidden by a filter, but includes rows hidden manually.
    for stored_numbers in ([cells for _hidden, cells in all_rows], [cells for hidden, cells in all_rows if not hidden]):
        if any(stored_numbers) and (restored := _restore_precision(grid, stored_numbers)):
            csv.writer(buffer := io.StringIO(), delimiter="\t").writerows(restored)
            return Source(name, delimiter="\t", decimal=".", pasted=buffer.getvalue())
    return Source(name, pasted=text)


def build_rounding_notices(head: HeadSample) -> dict[str, Notice]:
    """Return a notice for each pasted column that looks rounded: one fixed number of decimals, up to three."""
    notices = {}
    for name, cells in head.columns.items():
        matches = [re.fullmatch(r"-?\d+[.,](\d{1,3})|-?\d+%()", cell.strip()) for cell in cells if cell.strip()]
        if len(matches) > 20 and all(matches) and len({len(match[1] or "") for match in matches if match}) == 1:
            text = LazyString(
                "Pasted cells are as the sheet displayed them, and those of “{column}” look rounded. "
                "Open the workbook itself to use every digit.",
                column=name,
            )
            notices[name] = Notice(text)
    return notices
