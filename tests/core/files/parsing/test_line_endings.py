"""No row is lost to mixed line endings, or in a chunk with only irregular lines."""

import pytest

from core.base import limits
from core.files.parsing.totals import TOTAL_ROW
from core.files.table import ColumnType
from tests.core.files.column_helpers import open_columns, read_numbers
from tests.core.loading import write_file


@pytest.mark.parametrize("rows", [2, 900])
@pytest.mark.parametrize(("note", "end"), [("a", "\n"), ('"a\nb"', "\r")])
def test_carriage_return_rows_mixed_with_line_feeds(tmp_path, monkeypatch, rows, note, end):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 2048)
    lines = ["score,note", *(f"{row}.5,{note if row % 30 == 1 else 'c'}" for row in range(rows))]
    lines += [f"{row}.5,{'d' * 50}" for row in range(rows, 2 * rows)]
    columns = open_columns(write_file(tmp_path, ("\r".join(lines) + end).encode()))
    assert read_numbers(columns, "score") == [row + 0.5 for row in range(2 * rows)]


def test_a_chunk_in_which_every_row_is_short(tmp_path):
    assert read_numbers(open_columns(write_file(tmp_path, "y,p,note\n0,0.1\n1,0.9\n0,0.3\n")), "p") == [0.1, 0.9, 0.3]


def test_total_is_found_after_a_bare_carriage_return(tmp_path):
    text = "id,score\n1,0.5\r" + "".join(f"{row},0.5\n" for row in range(2, 20)) + "Sum,9.5\n"
    (batch,) = open_columns(write_file(tmp_path, text.encode())).table.iter_batches({"id": ColumnType.TEXT})
    assert batch.columns["id"].take(batch.invalid_rows[TOTAL_ROW]).to_pylist() == ["Sum"]
