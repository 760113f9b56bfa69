"""A directory or archive is read as one complete table, or rejected."""

import errno
import gzip
import io
import json
import os
import shutil
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from core.base.concurrency import Progress
from core.files.provenance import Provenance
from core.files.table import ColumnType
from core.settings.analysis_config import Inputs, Source
from tests.core.files.column_helpers import (
    get_input_error,
    join_reader_notices,
    open_columns,
    read_dates,
    read_labels,
    read_numbers,
)
from tests.core.loading import write_file


def write_part_file(directory, name, *values):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table({"score": values}), directory / name)


def write_delta_commit(directory, version, *actions):
    write_file(directory, "\n".join(map(json.dumps, actions)), f"_delta_log/{version:020}.json")


def make_add_action(path, **extra_fields):
    return {"add": {"path": path, "partitionValues": {}, **extra_fields}}


@pytest.fixture
def delta_table(tmp_path):
    directory = tmp_path / "table"
    for index in range(3):
        write_part_file(directory, f"part-{index}.parquet", index)
    write_delta_commit(directory, 0, {"protocol": {"minReaderVersion": 1}}, make_add_action("part-0.parquet"))
    write_delta_commit(directory, 1, {"remove": {"path": "part-0.parquet"}}, make_add_action("part-1.parquet"))
    return directory


def test_delta_table_is_read_at_its_latest_version(delta_table, tmp_path):
    assert read_numbers(open_columns(delta_table), "score") == [1]
    assert read_numbers(open_columns(shutil.make_archive(tmp_path / "a", "zip", tmp_path, "table")), "score") == [1]


def test_a_new_commit_changes_a_delta_table(delta_table):
    provenance = Provenance.from_inputs(Inputs(Source(str(delta_table))))
    write_delta_commit(delta_table, 2, make_add_action("part-2.parquet"))
    assert not provenance.is_current


def test_delta_checkpoint_replaces_earlier_commits(delta_table):
    add_type = pa.struct([("path", pa.string()), ("partitionValues", pa.map_(pa.string(), pa.string()))])
    actions = pa.table(
        {"add": pa.array([{"path": "part-1.parquet", "partitionValues": [("month", "1")]}, None], add_type)}
    )
    parquet.write_table(actions, delta_table / f"_delta_log/{1:020}.checkpoint.parquet")
    (delta_table / f"_delta_log/{0:020}.json").unlink()
    write_delta_commit(delta_table, 2, make_add_action("part%2D2.parquet", partitionValues={"month": "2"}))
    columns = open_columns(delta_table)
    assert (read_numbers(columns, "score"), read_labels(columns, "month")) == ([1, 2], ["1", "2"])


@pytest.mark.parametrize(
    ("version", "action", "cause"),
    [
        (2, make_add_action("part-1.parquet", deletionVector={"cardinality": 1}), "deletionVectors"),
        (2, {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "columnMapping"),
        (2, {"protocol": {"readerFeatures": ["catalogManaged"]}}, "catalogManaged"),
        (2, make_add_action("part-9.parquet"), "“part-9.parquet” is missing"),
        (3, make_add_action("part-2.parquet"), "version 2 is missing"),
        (2, {"add": {"size": 1}}, "log is damaged"),
    ],
)
def test_unreplayable_delta_log_is_rejected(delta_table, version, action, cause):
    write_delta_commit(delta_table, version, action)
    assert cause in get_input_error(open_columns, delta_table)


def test_partition_of_delta_table_is_rejected(delta_table):
    write_part_file(delta_table, "month=1/part-5.parquet", 5)
    assert "Delta table “table”" in get_input_error(open_columns, delta_table / "month=1")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("_temporary/0/part-1.parquet", "“_temporary”"),
        ("month=2/_temporary/0/part-1.parquet", "“month=2/_temporary”"),
        (".hive-staging_1/000000_0", "not finished"),
        ("part-1.parquet._COPYING_", "not finished"),
        ("_started_17", "not finished"),
        ("part-1.parquet", "empty"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("delete_delta_0000002_0000002_0000/bucket_00000", "Hive ACID"),
    ],
)
def test_incomplete_or_unsupported_directory_is_rejected(tmp_path, name, cause):
    write_part_file(tmp_path, "part-0.parquet", 0)
    write_file(tmp_path, "", name)
    assert cause in get_input_error(open_columns, tmp_path)


def test_running_job_between_tasks_is_rejected(tmp_path):
    write_part_file(tmp_path, "out/part-0.parquet", 0)
    (tmp_path / "out/_temporary/0").mkdir(parents=True)
    assert "_temporary" in get_input_error(open_columns, tmp_path / "out")
    assert "_temporary" in get_input_error(open_columns, shutil.make_archive(tmp_path / "a", "zip", tmp_path, "out"))


def test_files_that_databricks_replaced_are_skipped(tmp_path):
    write_part_file(tmp_path, "part-0.parquet", 0)
    write_part_file(tmp_path, "part-1.parquet", 1)
    write_file(tmp_path, "", "_started_17")
    write_file(tmp_path, '{"added":["part-1.parquet"],"removed":["part-0.parquet"]}', "_committed_17")
    assert read_numbers(open_columns(tmp_path), "score") == [1]


@pytest.mark.parametrize("code", [errno.EACCES, errno.ENOENT, errno.ENAMETOOLONG])
def test_unlistable_partition_is_rejected(tmp_path, monkeypatch, code):
    def mock_scandir(path, real_scandir=os.scandir):
        if str(path).endswith("month=2"):
            raise OSError(code, os.strerror(code), str(path))
        return real_scandir(path)

    write_part_file(tmp_path, "month=1/part-0.parquet", 0)
    write_part_file(tmp_path, "month=2/part-0.parquet", 1)
    monkeypatch.setattr(os, "scandir", mock_scandir)
    assert "month=2" in get_input_error(open_columns, tmp_path)


def test_unreachable_network_share_is_named_in_the_error(tmp_path, monkeypatch):
    def raise_host_down(*_arguments, **_options):
        raise OSError(errno.EHOSTDOWN, "Host is down")

    columns = open_columns(path := write_file(tmp_path, "y,p\n0,0.1\n1,0.9\n"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", raise_host_down)
        messages = [
            get_input_error(open_columns, path),
            get_input_error(read_numbers, columns, "p"),
            get_input_error(columns.provenance.compute_digests, Progress()),
        ]
        is_current = columns.provenance.is_current
    assert (set(messages), is_current) == ({"“data.csv” could not be read: Host is down"}, False)


def make_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_zip_of_hive_parts(tmp_path):
    files = {"t/_SUCCESS": "", "t/month=1/000000_0": "0\x010.1\n1\x010.8\n", "t/month=2/000000_0": "1\x010.9\n"}
    columns = open_columns(write_file(tmp_path, make_zip(files), "a.zip"))
    assert (read_numbers(columns, "column 2"), read_labels(columns, "month")) == ([0.1, 0.8, 0.9], ["1", "1", "2"])


def test_names_in_a_zip_made_on_chinese_windows(tmp_path):
    data = make_zip({"AAAA.csv": "y,p\n0,0.1\n", "BBBB.csv": "y,p\n1,0.9\n"})
    path = write_file(
        tmp_path, data.replace(b"AAAA", "一月".encode("gbk")).replace(b"BBBB", "二月".encode("gbk")), "a.zip"
    )
    assert "“一月.csv”, “二月.csv”" in get_input_error(open_columns, path)
    assert read_numbers(open_columns(Source(str(path), sheet="二月.csv")), "p") == [0.9]


def make_npz():
    np.savez(buffer := io.BytesIO(), y=np.ones(3))
    return buffer.getvalue()


def make_deflate64_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", "y,p\n")
        archive.infolist()[0].compress_type = 9
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (make_npz(), "NumPy npz"),
        (make_deflate64_zip(), "zip, Deflate64"),
        (b"MIME-Version: 1.0\r\nX-Document-Type: Workbook\r\n", "MHTML"),
        (b"\xef\xbb\xbf\r\n<html><table>", "HTML"),
        (b"\xfd7zXZ\0", "xz"),
        (b'{"y":{"0":0,"1":1,"2":0},"p":{"0":0.1,"1":0.9,"2":0.3}}', "JSON {…}"),
        (b'{\n "y": [0, 1, 0],\n "p": [0.1, 0.9, 0.3]\n}\n', "JSON {…}"),
        (b'// exported\n{"y":0,"p":0.1}\n', "JSONC"),
        (b"[[0,0.1],[1,0.9]]", "JSON […]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_is_named(tmp_path, content, name):
    assert f"({name}) is unsupported" in get_input_error(open_columns, write_file(tmp_path, content, "data.xls"))


def test_duplicate_file_is_rejected(tmp_path):
    path, copy = (write_file(tmp_path, "y,p\n0,0.1\n1,0.9\n", name) for name in ("jan.csv", "jan (1).csv"))
    assert "“jan.csv” is the same as “jan.csv”" in get_input_error(open_columns, path, path)
    assert "“jan (1).csv” is the same as “jan.csv”" in get_input_error(open_columns, path, copy)
    assert "count twice" in get_input_error(open_columns, tmp_path)


def test_files_with_only_a_common_prefix_are_appended(tmp_path):
    first, second = (write_file(tmp_path, "y,p\n" + "0,0.1\n" * 99 + f"1,{p}\n", f"{p}.csv") for p in (0.8, 0.9))
    assert read_numbers(open_columns(first, second), "p")[99::100] == [0.8, 0.9]


@pytest.mark.parametrize(
    ("ids", "other_ids", "cause"),
    [
        ("abc", "acb", "row 2 is “b”, but “c”"),
        ("abc", "xyz", "row 1"),
        ("123", "321", "row 1"),
        ("abc", "ABC", None),
        (["07", "08", "09"], "789", None),
        ("846", "012", None),
    ],
)
def test_join_by_row_order_checks_the_ids(tmp_path, ids, other_ids, cause):
    main = write_file(tmp_path, "id,p\n" + "".join(f"{id_},0.5\n" for id_ in ids))
    other = write_file(tmp_path, "id,y\n" + "".join(f"{id_},1\n" for id_ in other_ids), "other.csv")
    options = {"truth_file": Source(str(other)), "by_row_order": True}
    if cause:
        assert cause in get_input_error(open_columns, main, **options)
    else:
        assert read_numbers(open_columns(main, **options), "y") == [1, 1, 1]


def test_saved_analysis_on_unreachable_share_reports_the_cause(tmp_path, monkeypatch, cli):
    def mock_stat(path, real_stat=Path.stat, **options):
        if path.name == "data.csv":
            raise OSError(errno.EHOSTDOWN, "Host is down")
        return real_stat(path, **options)

    cli.run_text(write_file(tmp_path, "y,p\n0,0.1\n1,0.9\n"), "--save-analysis", tmp_path / "a.scorelens")
    monkeypatch.setattr(Path, "stat", mock_stat)
    assert "Host is down" in cli.run_expecting_error(tmp_path / "a.scorelens")


def write_job_output(directory, suffix, modify_part):
    """Write 60 parts of 100 rows. `modify_part` changes the 32nd, which the reader does not sample."""
    directory.mkdir()
    for index in range(60):
        table = pa.table({"place": ["华东"] * 100, "score": np.arange(100) + 100 * index + 0.5})
        table, path = modify_part(table) if index == 31 else table, directory / f"part-{index:05}.{suffix}"
        if suffix == "parquet":
            parquet.write_table(table, path)
        elif suffix == "orc":
            orc.write_table(table, path)
        else:
            table.to_pandas().to_csv(path, index=False, header=suffix != "txt", encoding="gbk", sep=";", decimal=",")
    return directory


@pytest.mark.parametrize("suffix", ["parquet", "orc", "csv", "csv.gz", "txt"])
def test_unsampled_parts_are_read_completely(tmp_path, suffix):
    columns = open_columns(write_job_output(tmp_path / "out", suffix, lambda table: table[:7]))
    place_column, score_column = columns.table.names
    assert read_numbers(columns, score_column) == [row + 0.5 for row in range(6000) if not 3107 <= row < 3200]
    assert set(read_labels(columns, place_column)) == {"华东"}
    assert columns.locate_row(3102) == (4 if "csv" in suffix else 3, f"part-00031.{suffix}")
    sampled_parts = {int(float(cell.replace(",", "."))) // 100 for cell in columns.table.head.columns[score_column]}
    assert {0, 59} <= sampled_parts
    assert 31 not in sampled_parts


@pytest.mark.parametrize("suffix", ["parquet", "orc", "csv"])
def test_a_part_with_its_columns_in_another_order_is_read_by_their_names(tmp_path, suffix):
    columns = open_columns(write_job_output(tmp_path / "out", suffix, lambda table: table.select([1, 0])))
    assert read_numbers(columns, "score") == [row + 0.5 for row in range(6000)]


@pytest.mark.parametrize("suffix", ["parquet", "orc", "csv", "txt"])
def test_unsampled_part_with_other_columns_is_rejected(tmp_path, suffix):
    directory = write_job_output(tmp_path / "out", suffix, lambda table: table.append_column("more", table["score"]))
    assert f"“part-00031.{suffix}” has other columns" in get_input_error(lambda: open_columns(directory))


def test_head_covers_every_low_cardinality_partition(tmp_path):
    for sample, part_count in {"dev": 31, "train": 1, "valid": 31}.items():
        for index in range(part_count):
            write_part_file(tmp_path, f"group={sample}/part-{index:05}.parquet", *range(100))
    assert set(open_columns(tmp_path).table.head.columns["group"]) == {"dev", "train", "valid"}


def test_total_keyword_used_as_value_in_one_part_is_data(tmp_path):
    directory = write_job_output(
        tmp_path / "out", "csv", lambda table: table.set_column(0, "place", pa.array(["平均"] * 100))
    )
    assert not any(
        batch.invalid_rows for batch in open_columns(directory).table.iter_batches({"score": ColumnType.NUMBER})
    )


def test_an_empty_gzip_part_is_skipped(tmp_path):
    write_file(tmp_path, gzip.compress(b""), "part-00000.csv.gz")
    write_file(tmp_path, gzip.compress(b"y,p\n0,0.1\n1,0.9\n"), "part-00001.csv.gz")
    assert read_numbers(open_columns(tmp_path), "p") == [0.1, 0.9]


def test_parts_in_several_encodings_are_each_read_in_their_own(tmp_path):
    places = ["北京市朝阳区", "上海市浦东新区", "广东省深圳市", "没有填写"] * 25
    for index in range(60):
        text = "p,place\n" + "".join(f"0.5,{place}\n" for place in places)
        write_file(tmp_path, text.encode("gbk" if index < 31 else "utf-8"), f"part-{index:05}.csv")
    assert read_labels(open_columns(tmp_path), "place") == places * 60


def test_utc_timestamp_in_unsampled_part_is_converted(tmp_path):
    for index in range(60):
        timestamp = "2024-01-31T20:00:00.000Z" if index == 31 else ""
        write_file(tmp_path, "p,date\n" + f"0.5,{timestamp}\n" * 100, f"part-{index:05}.csv")
    columns = open_columns(tmp_path)
    assert read_dates(columns, "date")[3100] == str(datetime(2024, 1, 31, 20, tzinfo=UTC).astimezone().date())
    assert "UTC" in join_reader_notices(columns)
