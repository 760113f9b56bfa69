"""Output is preserved through a pipe, a shell and each file format."""

import json
import shlex
import tracemalloc
from collections import Counter

import openpyxl
import pytest

from core.base import limits
from tests.core.loading import format_csv_lines, make_scored_rows, write_file

ROWS = make_scored_rows(60)


def test_json_is_ascii(tmp_path, cli):
    path = write_file(tmp_path, "是否违约,违约概率\n" + format_csv_lines(("否是"[y], p) for y, p in ROWS))
    output_text = cli.run_text(path, "--format", "json")
    assert output_text.isascii()
    assert json.loads(output_text)["results"][0]["positive"] == "是"


@pytest.mark.parametrize("second", [("--rows-out", "both.xlsx"), ("--out", "folder/../both.xlsx")])
def test_two_exports_to_one_path_are_rejected(tmp_path, cli, second):
    path = write_file(tmp_path, "y,p\n" + format_csv_lines(ROWS))
    message = cli.run_expecting_error(path, "--out", tmp_path / "both.xlsx", second[0], tmp_path / second[1])
    assert "“both.xlsx” is named for two exports" in message
    assert not (tmp_path / "both.xlsx").exists()


def test_suggested_option_can_be_pasted_into_a_shell(tmp_path, cli):
    path = write_file(tmp_path, "y,p,sample weight\n" + format_csv_lines((*row, 1.5 + row[0]) for row in ROWS))
    (suggestion,) = (
        line.partition(": ")[0] for line in cli.run_text(path).splitlines() if line.startswith("  --weight")
    )
    (result,) = cli.run_json(path, *shlex.split(suggestion))["results"]
    assert sum(result["confusion"]["counts"][1]) == 2.5 * sum(y for y, _p in ROWS)


@pytest.mark.parametrize("rows", [50, 500])
def test_too_many_predicted_labels_name_their_own_option(tmp_path, monkeypatch, cli, rows):
    monkeypatch.setattr(limits, "MAX_CLASSES", 5)
    path = write_file(tmp_path, "label,pred\n" + format_csv_lines((f"c{row % 3}", f"c{row}") for row in range(rows)))
    message = cli.run_expecting_error(path, "--truth", "label", "--predicted", "pred")
    assert "“pred”" in message
    assert message.endswith("--predicted)\n")


def test_confusion_matrix_of_thousands_of_classes_is_sparse(tmp_path, cli):
    pairs = [(f"c{row % 3000:04}", f"c{(row + row // 6000) % 3000:04}") for row in range(7000)]
    path = write_file(tmp_path, "label,pred\n" + format_csv_lines(pairs))
    tracemalloc.start()
    report = cli.run_json(path, "--metrics", "accuracy")
    _now, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 8 / 2
    confusion = report["results"][0]["confusion"]
    labels = confusion["labels"]
    assert {(labels[actual], labels[predicted]): n for actual, predicted, n in confusion["cells"]} == Counter(pairs)
    cli.run_text(path, "--out", tmp_path / "report.xlsx")
    rows = (row[:3] for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet.values)
    assert {row[:2]: row[2] for row in rows if row[:2] in set(pairs[:5] + pairs[-5:])} == {
        pair: pairs.count(pair) for pair in pairs[:5] + pairs[-5:]
    }


def test_exported_labels_stay_text_in_excel(tmp_path, cli):
    path = write_file(tmp_path, "y,p,overdue\n0,0.10,1-30\n1,0.80,current\n0,0.30,paid\n")
    cli.run_text(path, "--rows-out", tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text("utf-8-sig").splitlines()[1].endswith('"0.10","\t1-30"')


def test_exported_cell_with_ambiguous_separator_stays_text(tmp_path, cli):
    path = write_file(tmp_path, "y;score;income\n0;300;1.234\n1;700;2.345\n0;400;0\n")
    cli.run_text(path, "--rows-out", tmp_path / "rows.xlsx")
    assert [row[-1] for row in openpyxl.load_workbook(tmp_path / "rows.xlsx").active.values][1:] == [
        "1.234",
        "2.345",
        0,
    ]
