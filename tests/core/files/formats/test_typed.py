"""Typed columns give the same values as text, and an unused column of any type is ignored."""

import json
import time
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import feather, parquet

from core.base import limits
from core.base.concurrency import Progress
from core.files.table import ColumnType
from core.settings.analysis_config import Source
from tests.core.files.column_helpers import (
    get_input_error,
    join_reader_notices,
    open_columns,
    read_dates,
    read_labels,
    read_numbers,
)
from tests.core.loading import get_load_error, get_truth_prediction_pairs, load_file, write_file
from tests.formats import write_sample_table

UTC_TIMES_AROUND_CHINA_MIDNIGHT = [datetime(2024, 1, 31, 16, tzinfo=UTC), datetime(2024, 1, 31, 15, 59, tzinfo=UTC)]
UNUSUAL_COLUMNS = {
    "uuid": pa.array([uuid.uuid4().bytes] * 2, pa.uuid()),
    "far date": pa.array([2**31 - 1, 0], pa.date32()),
    "far time": pa.array([2**62, -(2**62)], pa.timestamp("us", "UTC")),
    "unknown zone": pa.array([5, None], pa.timestamp("ms", "Mars/Olympus")),
    "nested far date": pa.array([[2**31 - 1], None], pa.list_(pa.date32())),
    "nested zone": pa.array([{"at": 5}] * 2, pa.struct([("at", pa.timestamp("ms", "Mars/Olympus"))])),
    "half a character": pa.array([b"\xe5\xa4", b"ok"]).view(pa.string()),
    "map": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    "nothing": pa.nulls(2),
    "half": pa.array(np.float16([0.35, 1])),
    "bytes": pa.array([b"\xff", None], pa.binary_view()),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
}


def write_arrow_file(directory, columns, name="data.parquet", **options):
    write = parquet.write_table if name.endswith("parquet") else feather.write_feather
    write(pa.table(columns), directory / name, **options)
    return directory / name


@pytest.fixture
def set_time_zone(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("The zone of a running process cannot be changed here.")

    def apply_time_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield apply_time_zone
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("name", ["data.parquet", "data.feather"])
@pytest.mark.parametrize("kind", UNUSUAL_COLUMNS)
def test_column_of_any_arrow_type_can_be_read(tmp_path, kind, name):
    load_result = load_file(
        write_arrow_file(tmp_path, {"other": UNUSUAL_COLUMNS[kind], "y": [0, 1], "p": [0.1, 0.9]}, name)
    )
    for column_type in ColumnType:
        load_result.columns.read({"other": column_type}, Progress())
    assert (get_truth_prediction_pairs(load_result), len(load_result.columns.texts["other"])) == (
        [(0, 0.1), (1, 0.9)],
        2,
    )


def test_float32_scores_equal_their_csv_values(tmp_path):
    scores = np.float32([0.35, 0.1])
    vectors = pa.array([[0.65, 0.35], [0.9, 0.1]], pa.list_(pa.float32()))
    columns = open_columns(
        write_arrow_file(tmp_path, {"p": scores, "half": np.float16(scores), "probability": vectors})
    )
    pd.DataFrame({"p": scores}).to_stata(tmp_path / "a.dta")
    for source, name in (
        (columns, "p"),
        (columns, "half"),
        (columns, "probability[1]"),
        (open_columns(tmp_path / "a.dta"), "p"),
    ):
        assert read_numbers(source, name) == [0.35, 0.1]


@pytest.mark.parametrize(
    "ids",
    [
        pa.array(["70", "0"], pa.string_view()),
        pa.DictionaryArray.from_arrays(pa.array([0, 1], pa.uint32()), pa.array(["70", "0"], pa.string_view())),
        pa.array([Decimal(70), Decimal(0)], pa.decimal128(38, 10)),
        pa.array(["70.00", "0.00"]),
    ],
)
def test_ids_of_any_type_join(tmp_path, ids):
    outcomes = write_arrow_file(
        tmp_path, {"id": ids, "y": pa.array(["bad", "good"], pa.string_view())}, "outcomes.feather"
    )
    columns = open_columns(write_file(tmp_path, "id,p\n0,0.1\n70,0.9\n"), truth_file=Source(str(outcomes)))
    assert read_labels(columns, "y") == ["good", "bad"]


@pytest.mark.parametrize("options", [{}, {"use_deprecated_int96_timestamps": True, "store_schema": False}])
def test_utc_is_read_in_the_local_zone(tmp_path, set_time_zone, options):
    set_time_zone("CST-8")
    columns = open_columns(write_arrow_file(tmp_path, {"at": UTC_TIMES_AROUND_CHINA_MIDNIGHT}, **options))
    assert not join_reader_notices(columns)
    assert read_dates(columns, "at") == ["2024-02-01", "2024-01-31"]
    assert "UTC+08:00" in join_reader_notices(columns)


def test_utc_in_text_is_read_in_the_local_zone(tmp_path, set_time_zone):
    set_time_zone("CST-8")
    text = "at,y\n2024-01-31T16:00:00.000Z,0\n2024-01-31T16:00:00+08:00,1\n2024-01-31 16:00,1\nunknown,0\n"
    columns = open_columns(write_file(tmp_path, text))
    assert read_dates(columns, "at") == ["2024-02-01", "2024-01-31", "2024-01-31", "unknown"]
    assert "UTC+08:00" in join_reader_notices(columns)


def test_midnight_and_naive_timestamps_are_not_converted(tmp_path, set_time_zone):
    set_time_zone("EST5")
    columns = open_columns(
        write_arrow_file(tmp_path, {"day": [datetime(2024, 2, 1, tzinfo=UTC)], "at": [datetime(2024, 2, 1, 1)]})
    )
    assert (read_dates(columns, "day"), read_dates(columns, "at"), join_reader_notices(columns)) == (
        ["2024-02-01"],
        ["2024-02-01"],
        "",
    )


@pytest.mark.parametrize("name", ["Asia/Shanghai", "America/New_York", "Australia/Lord_Howe", "+05:45"])
def test_a_named_zone_agrees_with_pandas(tmp_path, name):
    timestamps = pd.date_range("2024-03-01 00:00:01", "2024-04-30", freq="37min", tz="UTC").tz_convert(name)
    columns = open_columns(write_arrow_file(tmp_path, {"at": timestamps}))
    assert read_labels(columns, "at") == timestamps.strftime("%Y-%m-%d %H:%M:%S").tolist()


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("2024/1/5 9:30", "2024/1/5"),
        ("1/5/2024 9:30:15 PM", "1/5/2024"),
        ("05JAN2024:09:30:00", "05JAN2024"),
        ("2024年1月5日 09:30", "2024年1月5日"),
        ("Slot 1 10:30", "Slot 1 10:30"),
        ("Gate 12 10:30", "Gate 12 10:30"),
        ("2024-01-05 09:30 shift", "2024-01-05 09:30 shift"),
    ],
)
def test_only_a_date_loses_its_time(tmp_path, cell, day):
    columns = open_columns(write_arrow_file(tmp_path, {"at": [cell]}))
    assert (read_dates(columns, "at"), read_labels(columns, "at")) == ([day], [cell])


@pytest.mark.parametrize("form", ["2024-03-01 {}:30", "{}:30:00", "0 days {}:30:00"])
def test_times_are_not_scored_as_classes(tmp_path, form):
    rows = "".join(f"{form.format(hour)},{form.format(hour + 12)}\n" for hour in range(1, 9))
    assert "times or durations" in get_load_error(write_file(tmp_path, f"actual,predicted\n{rows}"))


def test_many_distinct_times_are_rejected_but_a_few_slots_are_classes(tmp_path):
    rows = "".join(f"10:{minute:02},10:{minute + 2:02}\n" for minute in range(40))
    assert "times or durations" in get_load_error(write_file(tmp_path, f"actual,predicted\n{rows}"))
    slots = "actual,predicted\n" + "09:00,09:00\n12:00,09:00\n15:00,15:00\n" * 3
    assert load_file(write_file(tmp_path, slots)).labels == ("09:00", "12:00", "15:00")


def test_stored_durations_are_seconds_whatever_their_unit(tmp_path):
    minute = [timedelta(minutes=1)]
    columns = open_columns(
        write_arrow_file(tmp_path, {unit: pa.array(minute, pa.duration(unit)) for unit in ("ms", "ns")})
    )
    assert (read_numbers(columns, "ms"), read_numbers(columns, "ns")) == ([60], [60])
    assert "in seconds" in join_reader_notices(columns)


@pytest.mark.parametrize(("frequency", "first"), [("M", "2024-05"), ("Q", "2024Q2"), ("D", "2024-05-06")])
def test_pandas_periods(tmp_path, frequency, first):
    pd.DataFrame({"at": pd.PeriodIndex(["2024-05-06", None], freq=frequency)}).to_parquet(
        path := tmp_path / "a.parquet"
    )
    assert read_dates(open_columns(path), "at") == [first, ""]


@pytest.mark.parametrize(
    ("suffix", "display_format", "number", "day"),
    [
        ("xpt", "YYMMN6.", 23400, "2024-01"),
        ("xpt", "MONYY7.", 23400, "2024-01"),
        ("xpt", "YYQ6.", 23400, "2024Q1"),
        ("xpt", "DATE9.", 23400, "2024-01-25"),
        ("xpt", "DATETIME20.", 23400 * 86400 + 60, "2024-01-25"),
        ("xpt", "DATE9.", 1e12, ""),
        ("xpt", "BEST12.", 23400, "23400"),
        ("dta", "%tm", 768, "2024-01"),
        ("dta", "%tq", 257, "2024Q2"),
        ("dta", "%td", 23400, "2024-01-25"),
        ("dta", "%tc", 23400 * 86400e3, "2024-01-25"),
        ("sav", "MOYR8", 13923446400, "2024-01"),
        ("sav", "DATE11", 13923446400, "2024-01-01"),
    ],
)
def test_sas_stata_and_spss_date_formats(tmp_path, suffix, display_format, number, day):
    write = {"xpt": pyreadstat.write_xport, "dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav}[suffix]
    frame = pd.DataFrame({"stamp": [float(number), None], "y": [0, 1]})
    write(frame, path := tmp_path / f"a.{suffix}", variable_format={"stamp": display_format})
    assert read_dates(open_columns(path), "stamp") == [day, ""]


def test_truncated_transport_file_is_rejected(tmp_path):
    path = write_sample_table("xpt", tmp_path)
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in get_load_error(path)


def test_a_column_that_cannot_be_decoded_is_left_blank(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"y": [0, 1], "p": [0.1, 0.9], "note": "aXXb"}), path := tmp_path / "a.sav")
    path.write_bytes(path.read_bytes().replace(b"aXXb", b"a\xff\xffb"))
    load_result = load_file(path)
    assert (get_truth_prediction_pairs(load_result), read_labels(load_result.columns, "note")) == (
        [(0, 0.1), (1, 0.9)],
        ["", ""],
    )
    assert "“note” cannot be read" in join_reader_notices(load_result.columns)


@pytest.mark.parametrize("delimiter", ",|")
@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_truncated_character_at_the_end_of_a_cell_is_replaced(tmp_path, encoding, delimiter):
    text = "备注,标签,概率\n备注,好,0.1\n备#,坏,0.9\n".replace(",", delimiter)
    path = write_file(tmp_path, text.encode(encoding).replace(b"#", "注".encode(encoding)[:1]))
    columns = open_columns(Source(str(path), encoding=encoding))
    assert (read_labels(columns, "标签"), read_numbers(columns, "概率")) == (["好", "坏"], [0.1, 0.9])
    assert read_labels(columns, "备注") == ["备注", "备\ufffd"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
@pytest.mark.parametrize("cut_every", [20, 500])
def test_encoding_is_detected_despite_truncated_characters(tmp_path, encoding, cut_every):
    lines = [f"{'好坏'[row % 2]},0.5,电话无人接听".encode(encoding) for row in range(600)]
    lines[::cut_every] = [line[:-1] for line in lines[::cut_every]]
    path = write_file(tmp_path, b"\n".join(["标签,概率,备注".encode(encoding), *lines]))
    assert read_labels(open_columns(path), "标签") == ["好", "坏"] * 300


def test_labels_invalid_in_the_given_encoding_are_rejected(tmp_path):
    path = write_file(tmp_path, "y,p\n好,0.1\n坏,0.9\n", encoding="gbk")
    assert "Line 2 is not valid" in get_input_error(read_labels, open_columns(Source(str(path), encoding="utf-8")), "y")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_in_many_blocks(tmp_path, monkeypatch, indent):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 200)
    records = [{"note": '}, {"\\', "more": [{"a": 1}, {"a": 2}], "p": index} for index in range(500)]
    text = json.dumps(records, indent=indent)
    assert read_numbers(open_columns(write_file(tmp_path, text)), "p") == list(range(500))
    assert "cut short" in get_input_error(open_columns, write_file(tmp_path, text[:-30]))


def test_months_start_at_local_midnight(tmp_path, set_time_zone, cli):
    set_time_zone("CST-8")
    path = write_arrow_file(
        tmp_path,
        {"apply_time": UTC_TIMES_AROUND_CHINA_MIDNIGHT * 20, "y": [0, 0, 1, 1] * 10, "p": [0.1, 0.2, 0.8, 0.9] * 10},
    )
    report = cli.run_json(path, "--group", "apply_time", "--metrics", "roc_auc")
    assert {load_result["group"]: load_result["rows"] for load_result in report["results"]} == {
        None: 40,
        "2024-01": 20,
        "2024-02": 20,
    }
    assert "UTC+08:00" in " ".join(report["notices"])
