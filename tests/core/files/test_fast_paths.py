"""The fast paths for joins, wide files and JSON agree with plain Python."""

import csv
import io
import json
import random
from collections import Counter

import numpy as np
import pytest

from core.base import limits
from core.base.concurrency import Cancelled, Progress
from core.base.messages import InputError
from core.data.columns.store import ColumnStore
from core.files.formats import delimited
from core.files.formats.delimited import DelimitedReader
from core.files.parsing.column_projection import find_record_start_lines, select_columns
from core.files.parsing.text import Chunk
from core.files.table import ColumnType, merge_batches
from core.settings.analysis_config import Inputs, Source
from tests.core.files.column_helpers import (
    get_input_error,
    join_reader_notices,
    open_columns,
    read_labels,
    read_numbers,
)
from tests.core.loading import write_file

CELLS = ["", "1", "0.25", "online", "a,b", 'say "no"', "违约", "x" * 70]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 4096)


def format_csv(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def project_columns(text, column_count, column_indices):
    return select_columns(Chunk(text.encode(), "utf-8", 1, 1, True), ",", column_count, column_indices)


@pytest.mark.parametrize("seed", range(40))
def test_column_projection_matches_csv_module(seed):
    rng = random.Random(seed)
    column_count = rng.randint(2, 40)
    rows = [rng.choices(CELLS, k=column_count) for _ in range(rng.randint(1, 30))]
    text = format_csv(rows, lineterminator=rng.choice(["\n", "\r\n"]), quoting=rng.choice([0, csv.QUOTE_ALL]))
    column_indices = sorted(rng.sample(range(column_count), rng.randint(1, min(column_count, 3))))
    projected = project_columns(text.rstrip("\r\n") if seed % 2 else text, column_count, column_indices)
    assert list(csv.reader(io.StringIO(projected.decode()))) == [
        [*(row[i] for i in column_indices), ""] for row in rows
    ]


@pytest.mark.parametrize(
    "lines", ["1,2\n1,2,3,4\n", "1,2,3,4\n", '1,5" a,7",3\n', '1,"a\nb",3\n', "1,2\r3,4\n", "\n", '1,"2,3\n']
)
def test_irregular_text_is_not_projected(lines):
    assert project_columns(f"1,2,3\n{lines}1,2,3\n", 3, [0]) is None


@pytest.mark.parametrize("seed", range(12))
def test_malformed_wide_file_reads_the_same_without_projection(tmp_path, small_chunks, monkeypatch, seed):
    rng = random.Random(seed)
    header = [f"x{index}" for index in range(20)]
    rows = [[str(rng.randint(0, 9)) for _ in header] for _ in range(1500)]
    malformed = [header, [""] * 20, ["1"] * 21, ["1"] * 19, [], ["Subtotal"] + ["9"] * 19, ["two\nlines"] + ["1"] * 19]
    for row in rng.sample(malformed, 4):
        rows.insert(rng.randrange(300, len(rows)), row)
    path = write_file(tmp_path, format_csv([header, *rows]))

    def read():
        columns = open_columns(path)
        columns.read({"x7": ColumnType.LABEL, "x19": ColumnType.NUMBER}, Progress())
        invalid_rows = {str(reason): rows.tolist() for reason, rows in columns.invalid_rows.items()}
        return (
            read_labels(columns, "x7"),
            str(read_numbers(columns, "x19")),
            columns.get_line_numbers().tolist(),
            invalid_rows,
        )

    fast_result = read()
    monkeypatch.setattr(
        DelimitedReader, "_project_columns", lambda self, chunk, _wanted: (chunk.utf_8_bytes, self.names)
    )
    assert fast_result == read()


@pytest.mark.parametrize("seed", range(60))
def test_mixed_parser_matches_row_by_row_parser(tmp_path, small_chunks, monkeypatch, seed):
    rng = random.Random(seed)
    column_count, line_end = rng.choice([3, 20]), rng.choice(["\n", "\r\n"])
    rows = [
        [str(index), *rng.choices(["", "online", "a,b", 'say "no"', "华东"], k=column_count - 2), "0.5"]
        for index in range(400)
    ]
    malformed = [[], [""] * column_count, ["1"] * (column_count + 1), ["1"] * column_count + [""], ["7", "a,b"], ["  "]]
    for row in [[], *rng.choices(malformed, k=8)]:
        rows.insert(rng.randrange(100, len(rows) + 1), row)
    text = format_csv([[f"x{index}" for index in range(column_count)], *rows], lineterminator=line_end)
    path = write_file(tmp_path, text + "9,1" * (seed % 2), encoding=rng.choice(["utf-8", "gbk"]))

    def read():
        columns, last = open_columns(path), f"x{column_count - 1}"
        columns.read({"x1": ColumnType.LABEL, last: ColumnType.NUMBER}, Progress())
        invalid_rows = {str(reason): rows.tolist() for reason, rows in columns.invalid_rows.items()}
        selected_cells = columns.table.read_cells(["x0"], np.arange(0, 400, 7), Progress())[0].to_pylist()
        return (
            read_labels(columns, "x1"),
            str(read_numbers(columns, last)),
            columns.get_line_numbers().tolist(),
            invalid_rows,
            selected_cells,
        )

    merged = []
    monkeypatch.setattr(delimited, "merge_batches", lambda *batches: merged.append(batches) or merge_batches(*batches))
    fast_result = read()
    assert merged
    monkeypatch.setattr(delimited, "compute_complete_row_mask", lambda *_arguments: None)
    assert fast_result == read()


@pytest.mark.parametrize("delimiter", ",\t|")
@pytest.mark.parametrize("escape", [{}, {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}])
@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "utf-8-sig", "utf-16"])
def test_projection_is_correct_in_every_encoding(tmp_path, small_chunks, encoding, escape, delimiter):
    # In GBK, the second byte of 億 is a bar and that of 誠 a backslash.
    words = ["华东", "億", "誠", '誠"信"', "a", "誠,億"]
    rng = random.Random(0)
    rows = [[*rng.choices(words, k=69), str(index)] for index in range(400)]
    rows[300] = ["小计", *[""] * 68, "9"]
    text = format_csv([[f"列{index}" for index in range(70)], *rows], delimiter=delimiter, **escape)
    columns = open_columns(write_file(tmp_path, text, encoding=encoding))
    assert read_labels(columns, "列40") == [row[40] for row in rows]
    assert read_numbers(columns, "列69") == [int(row[69]) for row in rows]
    assert {str(reason): rows.tolist() for reason, rows in columns.invalid_rows.items()} == {"total row": [300]}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_selected_rows_match_the_full_table(tmp_path, small_chunks, line_end):
    rows = [[f"r{index}", "two\nlines" if index == 1700 and line_end != "\r" else "a,b"] for index in range(3000)]
    columns = open_columns(write_file(tmp_path, format_csv([["name", "note"], *rows], lineterminator=line_end)))
    row_indices = np.array([0, 1, 900, 1699, 1700, 1701, 2999])
    for _before_and_after_a_pass in range(2):
        cells = columns.table.read_cells(["name", "note"], row_indices, Progress())
        assert list(map(list, zip(*(column.to_pylist() for column in cells), strict=True))) == [
            rows[i] for i in row_indices
        ]
        read_labels(columns, "note")


@pytest.mark.parametrize("spelling", ["{}", "{:020}", "客户{}", "{}" + "-" * 70, "loan-{}-of-2024-01-01"])
def test_join_matches_dictionary_lookup(tmp_path, small_chunks, spelling):
    rng = random.Random(1)
    left, right = ([rng.randrange(1, 3000) for _ in range(2000)] for _side in range(2))
    scores = "id,p\n" + "".join(f"{spelling.format(key)},0.5\n" for key in left) + ",0.5\n"
    outcomes = "id,y,amount\n" + "".join(f" {spelling.format(key)},c{key % 7},{key}.5\n" for key in right) + ",c9,1\n"
    columns = open_columns(
        write_file(tmp_path, scores), truth_file=Source(str(write_file(tmp_path, outcomes, "other.csv")))
    )
    right_ids = set(right)
    expected = [f"c{key % 7}" if key in right_ids else "" for key in left] + [""]
    assert read_labels(columns, "y") == expected
    assert set(columns.labels["y"].texts) == set(expected)
    assert columns.table.head.columns["y"][:50] == expected[:50]
    np.testing.assert_equal(
        read_numbers(columns, "amount")[:-1], [key + 0.5 if key in right_ids else np.nan for key in left]
    )
    unmatched_ids = list(dict.fromkeys(key for key in left if key not in right_ids))
    duplicate_ids = [key for key, row_count in Counter(right).items() if row_count > 1]
    assert f": {len(unmatched_ids):,}, such as “{spelling.format(unmatched_ids[0])[:20]}" in join_reader_notices(
        columns
    )
    assert (
        f"“other.csv”: {len(duplicate_ids):,}, such as “{spelling.format(duplicate_ids[0])[:20]}"
        in join_reader_notices(columns)
    )


def test_a_join_can_be_cancelled_at_every_stage(tmp_path, small_chunks):
    scores = write_file(tmp_path, "id,p\n" + "".join(f"{index},0.5\n" for index in range(5000)))
    outcomes = write_file(tmp_path, "id,y\n" + "".join(f"{index},1\n" for index in range(5000)), "other.csv")
    inputs = Inputs(Source(str(scores)), truth_file=Source(str(outcomes)))

    def make_cancelling_progress(should_cancel):
        def on_progress(_stage, fraction):
            progress.cancelled = should_cancel(fraction or 0)

        return (progress := Progress(on_progress))

    for cancel_fraction in (0.1, 0.5, 0.8):
        with pytest.raises(Cancelled) as caught:
            ColumnStore(
                inputs,
                make_cancelling_progress(lambda fraction, cancel_fraction=cancel_fraction: fraction > cancel_fraction),
            )
        assert "_match_by_id" in [entry.name for entry in caught.traceback]
    # The outcomes are read before the first joined row is ready.
    batches = ColumnStore(inputs, Progress()).table.iter_batches({"y": ColumnType.LABEL})
    assert [len(next(batches).line_numbers) for _ in range(3)] == [0, 0, 0]


@pytest.mark.parametrize("late", ["y", "my_score", "是否违约", 'a"b', "p "])
@pytest.mark.parametrize("escaped", [True, False])
def test_json_field_that_first_appears_late_is_found(tmp_path, small_chunks, late, escaped):
    records = [{"score": 0.5, "p": 1, "客户": f'x", "{late}": 1', "tags": {"inner": [1, "a"]}} for _ in range(900)]
    for record in records[450:]:
        del record["tags"]
    records[800][late] = "1"
    text = "\n".join(json.dumps(record, ensure_ascii=escaped) for record in records)
    columns = open_columns(write_file(tmp_path, text, "data.jsonl"))
    assert len(columns.table.names) == 5
    assert read_labels(columns, columns.table.names[-1]) == [""] * 800 + ["1"] + [""] * 99


def test_invalid_json_late_in_the_file_is_rejected(tmp_path, small_chunks):
    lines = ['{"y": 1, "p": 0.5, "n": 1}'] * 2000
    lines[1500] = '{"y": 1, "p": 0.5, "n": 1 2}'
    assert "not valid JSON" in get_input_error(
        lambda: read_numbers(open_columns(write_file(tmp_path, "\n".join(lines), "a.jsonl")), "p")
    )


@pytest.mark.parametrize("seed", range(150))
def test_multiline_fast_path_matches_row_by_row_parser(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    notes = ['"a\nb"', '"a,b\r\nc"', '"say ""no""\n"', "ok", '""', '"\n\n"']
    malformed = ['"', '5" pipe', '"a"b', '"x\n1,0.5,y\n0,0.5,z"', '"a\rb"', "a\n", '"a\nb" ']
    cells = rng.choices(notes, k=30)
    for cell in rng.choices(malformed, k=seed % 3):
        cells[rng.randrange(30)] = cell
    text = "y,p,note\n" + "".join(f"{index % 2},0.{index},{cell}\n" for index, cell in enumerate(cells))
    path = write_file(tmp_path, text.removesuffix("\n") if seed % 2 else text)

    def read():
        try:
            columns = open_columns(path)
            return read_labels(columns, "note"), columns.get_line_numbers().tolist(), join_reader_notices(columns)
        except InputError as error:
            return str(error.text)

    start_line_results = []
    monkeypatch.setattr(
        delimited,
        "find_record_start_lines",
        lambda *arguments: start_line_results.append(find_record_start_lines(*arguments)) or start_line_results[-1],
    )
    fast_result = read()
    assert seed % 3 or start_line_results[0] is not None
    monkeypatch.setattr(delimited, "find_record_start_lines", lambda *_arguments: None)
    assert fast_result == read()


def test_selected_rows_use_the_decimal_separator_of_their_file(tmp_path, small_chunks):
    columns = open_columns(
        write_file(tmp_path, "name;amount\n" + "".join(f"r{row};{row + 1}.250,5\n" for row in range(900)))
    )
    read_labels(columns, "name")
    batches = list(columns.table.iter_selected_batches({"amount": ColumnType.NUMBER}, np.array([1, 898])))
    assert [value for batch in batches for value in batch.columns["amount"].to_pylist()] == [2250.5, 899250.5]
    assert [line for batch in batches for line in batch.line_numbers] == [3, 900]
