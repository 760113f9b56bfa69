"""Files as other programs export them: compressed, copied, wrapped, or with missing cells."""

import gzip
import json
import math
import os
import subprocess
import sys
import zipfile
from compression import zstd
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from core.base import limits
from core.data.columns.dates import is_date_column
from core.settings.analysis_config import Source
from tests.core.files.column_helpers import get_input_error, open_columns, read_dates, read_labels, read_numbers
from tests.core.loading import (
    format_csv_lines,
    get_exclusion_counts,
    get_truth_prediction_pairs,
    load_file,
    make_scored_rows,
    write_file,
)

ROWS = make_scored_rows(40)
CSV_BYTES = f"y,p\n{format_csv_lines(ROWS)}".encode()
RECORDS = [{"y": y, "p": p} for y, p in ROWS]


def test_zstandard_is_decompressed(tmp_path):
    two_frames = zstd.compress(CSV_BYTES[:99]) + zstd.compress(CSV_BYTES[99:])
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, two_frames, "data.csv.zst"))) == ROWS
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("data.csv", CSV_BYTES)
    assert get_truth_prediction_pairs(load_file(path)) == ROWS


@pytest.mark.parametrize("data", [zstd.compress(CSV_BYTES)[:-9], b"\x28\xb5\x2f\xfd" + b"\xff" * 20], ids=len)
def test_invalid_zstandard_is_rejected(tmp_path, data):
    assert "damaged or cut short" in get_input_error(open_columns, write_file(tmp_path, data, "data.csv.zst"))


@pytest.mark.parametrize(
    ("header", "full_row", "short_row", "expected"),
    [
        ("y,x,p,note", "0,Firm {},0.5,ok", '1,"Acme, Inc.",0.3', "Acme, Inc."),
        ("y,x,a,p,note", "0,Firm {},0.2,0.5,ok", '1,"Acme, Inc.",0.7,0.3', "Acme, Inc."),
        ("x,y,p,amount", "Firm {},0,0.5,12", '"Acme, Inc.",1,0.3', "Acme, Inc."),
        ("y,p,x,note", "0,0.5,Firm {},ok", '1,0.3,"Acme, Inc."', "Acme, Inc."),
        ("y,p,x,fee", "0,0.5,{},7", '1,0.3,"1,234"', "1,234"),
    ],
)
def test_a_row_without_its_last_cell_keeps_a_quoted_comma(tmp_path, header, full_row, short_row, expected):
    columns = open_columns(write_file(tmp_path, "\n".join([header, *map(full_row.format, range(20)), short_row, ""])))
    assert (read_labels(columns, "x")[-1], read_numbers(columns, "p")[-1]) == (expected, 0.3)


@pytest.mark.parametrize("directory", ["", "month=1/"])
@pytest.mark.parametrize("name", ["part-1 (1).csv", "part-1 - 副本.csv", "part-1.csv.gz", "Copy of part-1.csv"])
def test_a_copied_part_is_rejected(tmp_path, directory, name):
    write_file(tmp_path, "y,p\n0,0.5\n", f"{directory}part-0.csv")
    write_file(tmp_path, CSV_BYTES, f"{directory}part-1.csv")
    write_file(tmp_path, gzip.compress(CSV_BYTES) if name.endswith(".gz") else CSV_BYTES, directory + name)
    message = get_input_error(open_columns, tmp_path)
    assert "count twice" in message and name in message


def test_a_compressed_copy_of_a_file_is_rejected(tmp_path):
    paths = write_file(tmp_path, CSV_BYTES, "jan.csv"), write_file(tmp_path, gzip.compress(CSV_BYTES), "jan.csv.gz")
    assert "count twice" in get_input_error(open_columns, *paths)
    assert "count twice" in get_input_error(open_columns, tmp_path)


def test_equal_parts_of_one_job_are_all_read(tmp_path):
    for name in ("part-0-1f3a.csv", "part-1-1f3a.csv", "part-0-c07e.csv"):
        write_file(tmp_path, "y,p\n0,0.5\n", name)
    write_file(tmp_path, gzip.compress(b"y,p\n0,0.5\n"), "month=2/part-0.csv.gz")
    assert read_numbers(open_columns(tmp_path), "p") == [0.5] * 4


def test_a_partition_key_is_percent_decoded(tmp_path):
    write_file(tmp_path, "p\n0.5\n", "%E6%B8%A0%E9%81%93=a%3Db/part-0.csv")
    assert read_labels(open_columns(tmp_path), "渠道") == ["a=b"]


def test_the_schema_of_a_delta_table_decides_its_columns(tmp_path):
    parts = [{"p": [0.1]}, {"p": [0.2], "_change_type": ["insert"]}, {"p": [0.3], "channel": ["web"], "age": [30]}]
    schema = json.dumps({"type": "struct", "fields": [{"name": name} for name in ("p", "channel", "age")]})
    actions = [{"metaData": {"schemaString": schema}}]
    for index, part in enumerate(parts):
        parquet.write_table(pa.table(part), tmp_path / f"part-{index}.parquet")
        actions.append({"add": {"path": f"part-{index}.parquet"}})
    write_file(tmp_path, "\n".join(map(json.dumps, actions)), f"_delta_log/{0:020}.json")
    columns = open_columns(tmp_path)
    assert columns.table.names == ["p", "channel", "age"]
    assert (read_numbers(columns, "p"), read_labels(columns, "channel")) == ([0.1, 0.2, 0.3], ["", "", "web"])
    assert read_numbers(columns, "age") == pytest.approx([math.nan, math.nan, 30], nan_ok=True)


def test_a_stata_date_column_may_have_a_missing_value(tmp_path):
    # Stata counts days from 1960, and stores a missing long as 2147483621.
    frame = pd.DataFrame({"date": pd.Series([23742, 123456, 23773], dtype="int32")})
    frame.to_stata(path := tmp_path / "data.dta", write_index=False, version=118)
    data = path.read_bytes().replace(b"%12.0g", b"%td\0\0\0")
    path.write_bytes(data.replace((123456).to_bytes(4, "little"), (2147483621).to_bytes(4, "little")))
    assert read_dates(open_columns(path), "date") == ["2025-01-01", "", "2025-02-01"]


@pytest.mark.parametrize("error_text", ["#N/A", "#DIV/0!", "#NV", "#¡VALOR!"])
def test_an_ods_error_cell_saved_by_excel_is_missing(tmp_path, error_text):
    rows = [*ROWS, (0, 0), (1, 777)]
    pd.DataFrame(rows, columns=["y", "p"]).to_excel(original := tmp_path / "original.ods", index=False, engine="odf")
    with zipfile.ZipFile(original) as archive, zipfile.ZipFile(path := tmp_path / "data.ods", "w") as copy:
        for name in archive.namelist():
            member = archive.read(name).replace(b'"777.0"', b'"0"').replace(b">777.0<", f">{error_text}<".encode())
            copy.writestr(name, member)
    result = load_file(path)
    assert (get_truth_prediction_pairs(result), get_exclusion_counts(result)) == (rows[:-1], {"missing score": 1})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("candidate_salary", False),
        ("mandate_amount", False),
        ("applyDate", True),
        ("APP_DATE", True),
        ("申请日期", True),
    ],
)
def test_excel_serial_numbers_are_dates_only_under_a_whole_word(name, expected):
    assert is_date_column(["43370", "41109", "45000"], name) is expected


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"model": "v2", "predictions": RECORDS, "classes": [0, 1, 2], "loss": math.nan},
        {"code": 0, "data": {"rows": RECORDS}},
        {"schema": {"fields": [{"name": name} for name in "abc"]}, "data": RECORDS},
    ],
)
def test_a_json_object_around_an_array_of_records(tmp_path, monkeypatch, document, indent):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 200)
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, json.dumps(document, indent=indent)))) == ROWS


def test_several_arrays_of_records_need_a_choice(tmp_path):
    path = write_file(tmp_path, json.dumps({"train": RECORDS[:30], "test": RECORDS[30:]}))
    assert "“train”, “test”" in get_input_error(open_columns, path)
    assert get_truth_prediction_pairs(load_file(Source(str(path), sheet="test"))) == ROWS[30:]


def test_json_lines_with_nested_records_are_not_unwrapped(tmp_path):
    lines = (json.dumps(record | {"items": [{"a": 1}] * 3}) for record in RECORDS)
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, "\n".join(lines)))) == ROWS


def test_nan_and_infinity_are_replaced_only_outside_json_strings(tmp_path):
    note = 'said "x": NaN, [Infinity] \\'
    records = [record | {"history": [math.nan, 1.5, -math.inf], "note": note} for record in RECORDS]
    result = load_file(write_file(tmp_path, json.dumps(records)))
    assert (get_truth_prediction_pairs(result), set(read_labels(result.columns, "note"))) == (ROWS, {note})


@pytest.mark.parametrize("block_bytes", [300, 2048, 2**21])
def test_excel_for_mac_with_line_feeds_in_every_row(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", block_bytes)
    rows = make_scored_rows(2000)
    lines = ["address,y,p", *(f'"12 High Street\nFlat 3\nTown",{y},{p}' for y, p in rows)]
    result = load_file(write_file(tmp_path, "\r".join(lines)))
    assert (get_truth_prediction_pairs(result), get_exclusion_counts(result)) == (rows, {})


def test_orc_timestamps_use_the_bundled_time_zones(tmp_path):
    orc.write_table(pa.table({"date": [datetime(2025, 1, 31, 12)]}), path := tmp_path / "data.orc")
    script = (
        "import os, sys; from tests.core.files.column_helpers import open_columns, read_dates;"
        "print(*read_dates(open_columns(sys.argv[1]), 'date'), os.environ['TZDIR'])"
    )
    environment = {name: value for name, value in os.environ.items() if name != "TZDIR"}
    root = Path(__file__).parents[3]
    output = subprocess.check_output([sys.executable, "-c", script, path], env=environment, cwd=root, text=True)
    day, directory = output.strip().split(" ", 1)
    assert day == "2025-01-31"
    assert Path(directory).parent.name == "tzdata" and Path(directory, "Asia", "Shanghai").is_file()
