"""Directories, joins, typed files, limits and unreadable files."""

import gzip
import io
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from core.base import limits
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.data.columns.store import ColumnStore
from core.data.load import load_dataset
from core.settings.analysis_config import Inputs, Source
from core.settings.roles import Roles
from tests.core.files.test_format_equivalence import WRITERS
from tests.core.loading import (
    format_csv_lines,
    get_exclusion_counts,
    get_level_names,
    get_load_error,
    get_truth_prediction_pairs,
    join_notices,
    load_file,
    make_scored_rows,
    write_file,
)

ROWS = make_scored_rows(60)
FRAME = pd.DataFrame(ROWS, columns=["label", "score"])
CSV = "label,score\n" + format_csv_lines(ROWS)


def write_source(directory, name, text):
    return Source(str(write_file(directory, text, name)))


def write_joined_inputs(directory, scores, outcomes, **options):
    return Inputs(
        write_source(directory, "scores.csv", scores),
        truth_file=write_source(directory, "outcomes.csv", outcomes),
        **options,
    )


@pytest.mark.parametrize("header", ["label,score\n", ""])
def test_partitioned_directory_is_one_table(tmp_path, header):
    write_file(tmp_path, "", "_SUCCESS")
    write_file(tmp_path, header, "month=1/part-0.csv")
    write_file(tmp_path, header + format_csv_lines(ROWS[:25]), "month=1/part-1.csv")
    write_file(tmp_path, header + format_csv_lines(ROWS[25:]), "month=2/part-0.csv")
    load_result = load_file(tmp_path)
    assert (get_truth_prediction_pairs(load_result), get_level_names(load_result, "month")[:2]) == (ROWS, ("1", "2"))


def test_spark_vectors(tmp_path):
    dense = [{"type": 1, "size": None, "indices": None, "values": [1 - p, p]} for _y, p in ROWS]
    sparse = {"type": 0, "size": 2, "indices": [0], "values": [1.0]}
    table = {
        "label": [*(float(y) for y, _p in ROWS), 0.0],
        "features": [*dense, sparse],
        "rawPrediction": [*dense, sparse],
        "probability": [*dense, sparse],
        "prediction": [*(float(p > 0.5) for _y, p in ROWS), 0.0],
    }
    parquet.write_table(pa.table(table), tmp_path / "part-0.parquet")
    load_result = load_file(tmp_path)
    assert (get_truth_prediction_pairs(load_result), load_result.roles.scores) == (
        [*ROWS, (0, 0.0)],
        ("probability[1]",),
    )


def test_unused_columns_of_any_type_are_ignored(tmp_path):
    FRAME.assign(digest=b"\xff\xfe", score_reasons=[["age"]] * len(ROWS)).to_parquet(path := tmp_path / "a.parquet")
    assert get_truth_prediction_pairs(load_file(path)) == ROWS


def test_workbook_numbers_keep_every_digit(tmp_path):
    rows = [(0, 1.234567890123e-12), (1, 0.123456789012345), (1, 0.123456789012346)]
    pd.DataFrame(rows, columns=["y", "p"]).to_excel(path := tmp_path / "book.xlsx", index=False)
    assert get_truth_prediction_pairs(load_file(path)) == rows


def test_sheet_is_detected_or_selected_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as workbook:
        pd.DataFrame().to_excel(workbook, sheet_name="empty")
        FRAME.to_excel(workbook, sheet_name="train", index=False)
        FRAME[:20].to_excel(workbook, sheet_name="test", index=False)
    assert "“test”" in join_notices(load_file(path))
    assert get_truth_prediction_pairs(load_file(Source(str(path), sheet="test"))) == ROWS[:20]
    assert "“train”" in get_load_error(Source(str(path), sheet="oot"))


def test_workbook_subtotals_and_dates(tmp_path):
    days = [pd.Timestamp(2024, month, day) for month in (1, 2) for day in range(1, 11)]
    rows = [["华东" if day.month == 1 else "华北", day, day.day + 0.5, day.day] for day in days]
    rows = [*rows[:10], ["华东 汇总", None, 60, 55], *rows[10:], ["华北 汇总", None, 60, 55], ["总计", None, 120, 110]]
    pd.DataFrame(rows, columns=["地区", "日期", "实际值", "预测值"]).to_excel(path := tmp_path / "b.xlsx", index=False)
    load_result = load_file(path)
    assert (get_exclusion_counts(load_result), get_level_names(load_result, "日期")) == (
        {"total row": 3},
        ("2024-01", "2024-02"),
    )


def test_join_reports_unmatched_ids_of_both_files(tmp_path):
    load_result = load_file(
        write_joined_inputs(tmp_path, "id,score\n007,0.1\n7,0.9\n8,0.5\n", "ID,bad\n7.0,1\n007,0\n9,1\n007,0\n")
    )
    assert (get_truth_prediction_pairs(load_result), get_exclusion_counts(load_result)) == (
        [(0, 0.1), (1, 0.9)],
        {"id not in the outcomes file": 1},
    )
    assert all(f"“{id_}”" in join_notices(load_result) for id_ in ("8", "9", "007"))


def test_each_model_file_keeps_its_own_unmatched_ids(tmp_path):
    main = write_source(tmp_path, "main.csv", "id,bad,score\n1,0,0.1\n2,1,0.9\n3,0,0.2\n4,1,0.8\n")
    first = write_source(tmp_path, "first.csv", "id,score_a\n2,0.7\n3,0.3\n4,0.6\n")
    second = write_source(tmp_path, "second.csv", "id,score_b\n1,0.4\n3,0.2\n4,0.9\n")
    load_result = load_file(Inputs(main, model_files=(first, second)))
    assert get_exclusion_counts(load_result) == {"id not in a model's file": 2}
    assert "only in “second.csv”" not in join_notices(load_result)
    assert load_result.columns.numbers["score_b"].values[0] == 0.4


def test_a_join_whose_first_rows_have_no_outcome(tmp_path):
    scores = "id,forecast\n" + format_csv_lines((i, i + 0.25) for i in range(2600))
    load_result = load_file(
        write_joined_inputs(tmp_path, scores, "id,sales\n" + format_csv_lines((i, i + 0.5) for i in range(2500, 2600)))
    )
    assert get_truth_prediction_pairs(load_result) == [(i + 0.5, i + 0.25) for i in range(2500, 2600)]


def test_an_outcomes_file_with_features(tmp_path):
    outcomes = "id,age,has_car,target\n" + format_csv_lines((i, 20 + i % 9, i % 2, y) for i, (y, _p) in enumerate(ROWS))
    scores = "id,target\n" + format_csv_lines((i, p) for i, (_y, p) in enumerate(ROWS))
    assert get_truth_prediction_pairs(load_file(write_joined_inputs(tmp_path, scores, outcomes))) == ROWS


def test_index_column_is_not_a_join_key(tmp_path):
    assert "id column" in get_load_error(write_joined_inputs(tmp_path, ",score\n0,0.1\n1,0.9\n", ",label\n0,1\n1,0\n"))


def test_join_by_row_order_must_be_requested(tmp_path):
    files = "score\n" + format_csv_lines(row[1:] for row in ROWS), "label\n" + format_csv_lines(row[:1] for row in ROWS)
    assert "row order" in get_load_error(write_joined_inputs(tmp_path, *files))
    assert get_truth_prediction_pairs(load_file(write_joined_inputs(tmp_path, *files, by_row_order=True))) == ROWS
    assert "61" in get_load_error(write_joined_inputs(tmp_path, files[0], files[1] + "1\n", by_row_order=True))


def test_id_with_conflicting_outcomes_is_rejected(tmp_path):
    assert "“B”" in get_load_error(
        write_joined_inputs(tmp_path, "id,score\nA,0.1\nB,0.9\n", "id,label\nA,0\nB,1\nB,0\n")
    )


@pytest.mark.parametrize("header", ["id,label,score", "id,label,prob"])
def test_a_model_file_that_repeats_the_outcomes(tmp_path, header):
    body = [(i, *row) for i, row in enumerate(ROWS)]
    main = write_source(tmp_path, "old.csv", "id,label,score\n" + format_csv_lines(body))
    other = write_source(tmp_path, "xgb.csv", f"{header}\n" + format_csv_lines(body[::-1]))
    first, second = load_file(Inputs(main, model_files=(other,))).dataset.models
    assert first.values.tolist() == second.values.tolist()


@pytest.mark.parametrize("header", ["score,label", "Score,LABEL"])
def test_appended_columns_are_matched_by_name(tmp_path, header):
    later = write_source(tmp_path, "feb.csv", f"{header}\n" + format_csv_lines(row[::-1] for row in ROWS))
    load_result = load_file(Inputs(write_source(tmp_path, "jan.csv", CSV), appended=(later,)))
    assert (get_truth_prediction_pairs(load_result), set(get_level_names(load_result, "file"))) == (
        ROWS * 2,
        {"jan", "feb"},
    )


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet", "feather", "jsonl", "jsonl.gz", "sav", "dta"])
@pytest.mark.parametrize("kept_fraction", [0.3, 0.9])
def test_truncated_file_is_rejected(tmp_path, suffix, kept_fraction):
    WRITERS[suffix](FRAME, path := tmp_path / f"data.{suffix}")
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept_fraction) + 3])
    assert any(cause in get_load_error(path) for cause in ("cut short", "not valid JSON"))


def make_encrypted_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", CSV)
        archive.infolist()[0].flag_bits |= 1
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n\r\n", "empty"),
        (b"y,p\n", "no rows"),
        (b'y,p\n0,0.1\n1,"0.', "quote"),
        (gzip.compress(CSV.encode(), mtime=0)[:-20], "cut short"),
        (make_encrypted_zip(), "password"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        (b"\x80\x04\x95", "pickle"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "(PNG) is unsupported"),
        (bytes(range(256)), "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, cause):
    assert cause in get_load_error(write_file(tmp_path, content))


def test_a_locked_file(tmp_path, monkeypatch):
    def raise_permission_error(*_arguments):
        raise PermissionError

    path = write_file(tmp_path, CSV)
    monkeypatch.setattr(Path, "open", raise_permission_error)
    assert "locked" in get_load_error(path)


def test_file_deleted_after_opening_is_reported(tmp_path):
    path = write_file(tmp_path, CSV)
    columns = ColumnStore(Inputs(Source(str(path))), Progress())
    path.unlink()
    with pytest.raises(InputError) as caught:
        load_dataset(columns, Roles(), Progress())
    assert "vanished" in str(caught.value.text)
    assert "not found" in get_load_error(path)


@pytest.mark.parametrize(
    ("limit", "text", "roles"),
    [
        ("MAX_COLUMNS", "y,p,a,b,c\n0,0.1,1,1,1\n", {}),
        ("MAX_LINE_BYTES", "y,p\n0,0.1\n1," + "9" * 20_000 + "\n", {}),
        ("MAX_CLASSES", "y,pred\n" + format_csv_lines((c, c) for c in "abcde"), {}),
        ("MAX_MODELS", "y,pd_a,pd_b,pd_c,pd_d,pd_e\n0,.1,.1,.1,.1,.1\n1,.2,.2,.2,.2,.2\n", {}),
        ("MAX_ARCHIVE_BYTES", gzip.compress(CSV.encode()), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_exceeding_a_limit_is_rejected(tmp_path, monkeypatch, limit, text, roles):
    monkeypatch.setattr(limits, limit, 4)
    assert "limit" in get_load_error(write_file(tmp_path, text), **roles)


def test_too_many_groups_are_rejected(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(limits, "MAX_GROUPS", 4)
    path = write_file(tmp_path, "y,p,g\n" + format_csv_lines((*row, c) for row, c in zip(ROWS, "abcde", strict=False)))
    assert cli.run_expecting_error(path, "--group", "g").endswith("at most 4. (--group)\n")
