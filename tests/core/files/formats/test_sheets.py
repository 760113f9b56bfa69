"""Workbooks and pasted cells: merged cells, hidden rows, further sheets, error cells and durations."""

import struct
import zipfile
from datetime import timedelta

import openpyxl
import pandas as pd
import pytest

from core.files.formats.clipboard import build_pasted_source
from core.settings.analysis_config import Source
from tests.core.files.column_helpers import join_reader_notices, open_columns, read_labels, read_numbers
from tests.core.loading import get_truth_prediction_pairs, join_notices, load_file
from tests.formats import FIXTURES, ROWS

SEGMENTS = ["retail"] * 20 + ["sme"] * 30


def write_workbook(rows, path, merged_ranges=(), hidden_rows=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cells in merged_ranges:
        workbook.active.merge_cells(cells)
    for row in hidden_rows:
        workbook.active.row_dimensions[row].hidden = True
    workbook.save(path)
    return path


def rewrite_sheet_members(path, target, transform):
    """Copy the workbook at `path` to `target`, applying `transform` to the bytes of each worksheet."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(target, "w") as output_archive:
        for name in archive.namelist():
            output_archive.writestr(
                name, transform(archive.read(name)) if "worksheets/sheet" in name else archive.read(name)
            )
    return target


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_merged_cell_applies_to_all_its_rows(tmp_path, suffix):
    frame = pd.DataFrame(ROWS, columns=["label", "score"]).assign(segment=SEGMENTS, id=range(50))
    with pd.ExcelWriter(path := tmp_path / f"book.{suffix}") as workbook:
        pd.DataFrame([["Notes"]]).to_excel(workbook, sheet_name="About", index=False, header=False)
        frame.set_index(["segment", "id"]).to_excel(workbook, sheet_name="Data", startrow=2, startcol=1)
    columns = open_columns(path)
    assert (read_labels(columns, "segment"), join_reader_notices(columns)) == (SEGMENTS, "")


def test_merged_cells_and_a_hidden_row_in_xls():
    # Written with xlwt: the synthetic rows, from column B of a second sheet.
    columns = open_columns(FIXTURES / "merged.xls")
    assert read_labels(columns, "segment") == SEGMENTS
    assert "hidden" in join_reader_notices(columns)


@pytest.mark.parametrize("suffix", ["xls", "xlsb"])
def test_plain_sheet_has_no_notice(suffix):
    assert join_reader_notices(open_columns(FIXTURES / f"scored.{suffix}")) == ""


def test_merged_cells_in_xlsb(tmp_path):
    end_of_cells = b"\x92\x01\x00"
    merge = b"\xb1\x01\x04\x01\0\0\0" + b"\xb0\x01\x10" + struct.pack("<4I", 1, 3, 1, 1) + b"\xb2\x01\x00"
    path = rewrite_sheet_members(
        FIXTURES / "scored.xlsb", tmp_path / "a.xlsb", lambda data: data.replace(end_of_cells, end_of_cells + merge)
    )
    assert read_numbers(open_columns(path), "score")[:4] == [ROWS[0][1]] * 3 + [ROWS[3][1]]


def test_a_merged_header_keeps_both_models(tmp_path):
    rows = [["Validation"], ["label", "score"], [None, "old", "new"], *([y, p, p / 2] for y, p in ROWS)]
    load_result = load_file(write_workbook(rows, tmp_path / "a.xlsx", ["A1:C1", "A2:A3", "B2:C2"]))
    assert (load_result.roles.scores, get_truth_prediction_pairs(load_result)) == (("score old", "score new"), ROWS)


def test_hidden_rows_are_read_with_a_notice(tmp_path):
    load_result = load_file(write_workbook([("y", "p"), *ROWS], tmp_path / "a.xlsx", hidden_rows=[3, 4]))
    assert get_truth_prediction_pairs(load_result) == ROWS
    assert "hidden" in join_notices(load_result)


def test_other_data_sheets_add_a_notice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as workbook:
        pd.DataFrame(ROWS, columns=["y", "p"]).to_excel(workbook, sheet_name="first", index=False)
        pd.DataFrame(ROWS[:9]).to_excel(workbook, sheet_name="continued", index=False, header=False)
        pd.DataFrame(ROWS[:9], columns=["label", "score"]).to_excel(workbook, sheet_name="other")
    assert "more data in “continued”, “other”" in join_reader_notices(open_columns(path))


def test_two_sheets_of_one_workbook_can_be_appended(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as workbook:
        for name in ("jan", "feb"):
            pd.DataFrame(ROWS, columns=["y", "p"]).to_excel(workbook, sheet_name=name, index=False)
    columns = open_columns(Source(str(path), sheet="jan"), Source(str(path), sheet="feb"))
    assert len(set(read_labels(columns, "file"))) == 2


@pytest.mark.parametrize("cell", [b"<v>#SPILL!</v>", b'<f t="array" ref="C2">A2:A9</f><v>#CALC!</v>'])
def test_spill_and_calc_errors_do_not_fail_the_read(tmp_path, cell):
    path = write_workbook([("y", "p", "note"), *((*row, "#N/A") for row in ROWS)], tmp_path / "a.xlsx")
    assert (
        get_truth_prediction_pairs(
            load_file(rewrite_sheet_members(path, tmp_path / "b.xlsx", lambda data: data.replace(b"<v>#N/A</v>", cell)))
        )
        == ROWS
    )


def test_durations_remain_distinct(tmp_path):
    rows = [("wait", "y"), *((timedelta(hours=hours, minutes=30), 0) for hours in (0, 5, 25, 2400))]
    assert read_labels(open_columns(write_workbook(rows, tmp_path / "a.xlsx")), "wait") == [
        "00:30:00",
        "05:30:00",
        "25:30:00",
        "2400:30:00",
    ]


def make_spreadsheet_xml(rows, hidden=()):
    def format_cell(value):
        return f'<Cell><Data ss:Type="{"String" if isinstance(value, str) else "Number"}">{value}</Data></Cell>'

    body = "".join(
        f'<Row ss:Hidden="{int(i in hidden)}">{"".join(map(format_cell, row))}</Row>' for i, row in enumerate(rows)
    )
    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    sheet = f"<Worksheet><Table>{body}</Table></Worksheet>"
    return f'<Workbook xmlns="{namespace}" xmlns:ss="{namespace}">{sheet}</Workbook>\0'.encode()


def format_displayed_text(rows, number_format="{:.2f}"):
    return "y\tp\r\n" + "".join(f"{y}\t{number_format.format(p)}\r\n" for y, p in rows)


@pytest.mark.parametrize("form", ["{:.2f}", "{:.0%}", "{:.0f}", "{:.1E}"])
def test_pasted_cells_have_full_precision(form):
    load_result = load_file(
        build_pasted_source("pasted", format_displayed_text(ROWS, form), make_spreadsheet_xml([("y", "p"), *ROWS]))
    )
    assert (get_truth_prediction_pairs(load_result), "rounded" in join_notices(load_result)) == (ROWS, False)


def test_pasted_cells_omit_filtered_rows():
    source = build_pasted_source(
        "pasted", format_displayed_text(ROWS[3:]), make_spreadsheet_xml([("y", "p"), *ROWS], hidden={1, 2, 3})
    )
    assert get_truth_prediction_pairs(load_file(source)) == ROWS[3:]


@pytest.mark.parametrize("xml", [b"", b"<broken", make_spreadsheet_xml([("y", "p"), *ROWS[::-1]])], ids=len)
def test_pasted_text_without_matching_xml_adds_a_rounding_notice(xml):
    load_result = load_file(build_pasted_source("pasted", format_displayed_text(ROWS), xml))
    assert get_truth_prediction_pairs(load_result) == [(y, float(f"{p:.2f}")) for y, p in ROWS]
    assert "“p” look rounded" in join_notices(load_result)
