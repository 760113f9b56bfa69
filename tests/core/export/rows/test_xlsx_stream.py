"""Rows as a workbook, read back by two other libraries."""

import csv
import tempfile

import fastexcel
import openpyxl
import pytest

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Cancelled, Progress
from core.export.rows import writer
from core.files.writing import write_atomically
from core.settings.analysis_config import AnalysisConfig, Inputs, Source

NOTES = [
    "=1+1",
    "<r>a</r> & b",
    "two  spaces",
    "007",
    "two\nlines",
    "这是一条备注",
    "",
    "1-30",
    "_x0041_",
    "bell\x07",
    "a\rb",
]


def write_csv(tmp_path, header, lines):
    with (path := tmp_path / "data.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *lines])
    return path


def test_text_stays_text_and_numbers_keep_full_precision(cli, tmp_path):
    lines = [[index % 2, 0.1 + index / 37, f"9{index:017}", note] for index, note in enumerate(NOTES)]
    cli.run_text(
        write_csv(tmp_path, ["y", "prob", "id", "a<b"], lines), "--rows-out", output_path := tmp_path / "rows.xlsx"
    )
    sheet = openpyxl.load_workbook(output_path).active
    assert (sheet.freeze_panes, sheet["G1"].value, sheet["G2"].data_type) == ("A2", "a<b", "s")
    assert [list(row[3:6]) for row in sheet.values][1:] == [line[:3] for line in lines]
    # openpyxl leaves Excel's escapes as they are.
    notes = fastexcel.read_excel(output_path).load_sheet(0).to_arrow()["a<b"].to_pylist()
    assert notes == [note or None for note in NOTES]


def test_unparsable_cells_of_a_numeric_column_stay_text(cli, tmp_path):
    cells = ["1.5", "", "n/a", "inf", "-2e30", "5%", *map(str, range(100))]
    lines = [[index % 2, index / 200, cell] for index, cell in enumerate(cells)]
    cli.run_text(
        write_csv(tmp_path, ["y", "prob", "income"], lines), "--rows-out", output_path := tmp_path / "rows.xlsx"
    )
    values = [row[-1] for row in openpyxl.load_workbook(output_path).active.values]
    assert values[1:7] == [1.5, None, "n/a", "inf", -2e30, 0.05]


@pytest.mark.parametrize(("character", "expected_count"), [("&", 32_767), ("坏", 32_767), ("𠮷", 16_383)])
def test_text_is_truncated_to_the_cell_limit(cli, tmp_path, character, expected_count):
    lines = [[0, 0.2, character * 40_000], [1, 0.7, "short"]]
    cli.run_text(write_csv(tmp_path, ["y", "prob", "note"], lines), "--rows-out", output_path := tmp_path / "rows.xlsx")
    assert openpyxl.load_workbook(output_path).active["F2"].value == character * expected_count


def test_filtered_rows_are_contiguous_across_blocks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_CELLS_PER_BLOCK", 40)
    data_path = write_csv(tmp_path, ["y", "prob", "side"], [[n % 2, n / 100, "ab"[n % 3 > 0]] for n in range(100)])
    cli.run_text(data_path, "--where", "side=b", "--rows-out", output_path := tmp_path / "rows.xlsx")
    workbook = openpyxl.load_workbook(output_path, read_only=True)
    assert workbook.active.calculate_dimension() == "A1:F67"
    assert [(row[0], row[4]) for row in workbook.active.values][1:] == [(n + 2, n / 100) for n in range(100) if n % 3]
    workbook.close()


@pytest.mark.parametrize("stop_at", [0.0, 0.6])
def test_a_cancelled_export_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, stop_at):
    data_path = write_csv(tmp_path, ["y", "prob"], [[n % 2, n / 100] for n in range(100)])
    analysis = run_analysis(AnalysisConfig(Inputs(Source(str(data_path)))), Progress())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (output_path := tmp_path / "rows.xlsx").write_text("old")

    def cancel(_stage, fraction):
        if fraction >= stop_at:
            raise Cancelled

    with pytest.raises(Cancelled), write_atomically(output_path, analysis.config.inputs) as temporary_path:
        writer.write_all_rows(temporary_path, ".xlsx", analysis.load_result, analysis.evaluator, Progress(cancel))
    assert (output_path.read_text(), sorted(tmp_path.iterdir())) == ("old", [data_path, output_path])
