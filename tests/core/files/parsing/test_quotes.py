"""With any quoting style, the rows round-trip or the file is rejected."""

import csv
import io
import random

import pytest

from core.base import limits
from core.base.messages import InputError
from tests.core.files.column_helpers import get_input_error, open_columns, read_labels
from tests.core.loading import (
    format_csv_lines,
    get_exclusion_counts,
    get_load_error,
    get_truth_prediction_pairs,
    join_notices,
    load_file,
    make_scored_rows,
    write_file,
)

NOTE_FRAGMENTS = [
    '"',
    '"',
    '""',
    "\\",
    '\\"',
    ",",
    ";",
    "\t",
    "|",
    "\n",
    " ",
    "see file",
    '24"',
    "0",
    "0.5",
    "ok",
    "备注",
]


def format_with_doubled_quotes(rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def format_with_backslash_escapes(rows, delimiter):
    def format_cell(text):
        if not any(character in text for character in (delimiter, '"', "\n")):
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "".join(delimiter.join(map(format_cell, row)) + "\n" for row in rows)


def format_without_quoting(rows, delimiter):
    return "".join(delimiter.join(cell.replace(delimiter, "").replace("\n", "") for cell in row) + "\n" for row in rows)


def make_table_with_notes(seed):
    """Return the text of a table with a column of random notes, and the (label, score) rows it encodes."""
    rng, rows = random.Random(seed), make_scored_rows(80, seed)
    format_rows = (format_with_doubled_quotes, format_with_backslash_escapes, format_without_quoting)[seed % 3]
    delimiter = rng.choice(",;\t|\x01" if format_rows is format_without_quoting else ",;\t|")
    note_column, note_probability = rng.randrange(3), rng.choice([0.03, 0.2, 1])
    table = [["label", "score"], *([str(y), str(p)] for y, p in rows)]
    for row in table:
        note = "".join(rng.choices(NOTE_FRAGMENTS, k=rng.randint(1, 4))) if rng.random() < note_probability else "ok"
        row.insert(note_column, "note" if row is table[0] else note)
    return format_rows(table, delimiter), rows


def test_rows_round_trip_or_the_file_is_rejected(tmp_path, monkeypatch):
    rejected_seeds = []
    for seed in range(300):
        monkeypatch.setattr(limits, "MAX_LINE_BYTES", 2**20 if seed % 2 else 600)
        text, rows = make_table_with_notes(seed)
        try:
            load_result = load_file(write_file(tmp_path, text), truth="label", scores=("score",))
        except InputError:
            rejected_seeds.append(seed)
        else:
            assert (seed, get_truth_prediction_pairs(load_result), get_exclusion_counts(load_result)) == (
                seed,
                rows,
                {},
            )
    assert len(rejected_seeds) < 25


def test_rows_between_two_stray_quotes_are_kept(tmp_path):
    rows = make_scored_rows(5000)
    notes = {100: '"see file', 3000: 'screen 24"'}
    load_result = load_file(
        write_file(tmp_path, "y,p,note\n" + format_csv_lines((*row, notes.get(i, "ok")) for i, row in enumerate(rows)))
    )
    assert get_truth_prediction_pairs(load_result) == rows
    assert "line 102" in join_notices(load_result)


@pytest.mark.parametrize("delimiter", "\t \x01")
def test_a_quote_may_be_a_token(tmp_path, delimiter):
    tokens = ["He", '"', "Kim", '"', '"', "Oslo", '"']
    text = "token label pred\n" + "".join(f"{token} O O\n" for token in tokens)
    assert read_labels(open_columns(write_file(tmp_path, text.replace(" ", delimiter))), "token") == tokens


def test_two_stray_quotes_on_one_line(tmp_path):
    text = 'note,y,p,size\nok,0,0.1,a\n"see,1,0.8,24"\nok,1,0.6,b\n'
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, text))) == [(0, 0.1), (1, 0.8), (1, 0.6)]


def test_sparks_escapes(tmp_path):
    text = 'note,y\n"said \\"no, thanks\\"",0\n"24\\"",1\nC:\\dir,0\n'
    assert read_labels(open_columns(write_file(tmp_path, text)), "note") == ['said "no, thanks"', '24"', "C:\\dir"]


def test_backslash_before_a_closing_quote_is_literal(tmp_path):
    assert read_labels(open_columns(write_file(tmp_path, 'path,y\n"C:\\a\\",0\n"C:\\b\\",1\n')), "path") == [
        "C:\\a\\",
        "C:\\b\\",
    ]


def test_prose_with_as_many_commas_as_a_row_is_one_cell(tmp_path):
    review = "Good, cheap, quick\nbut loud, hot, big\nin the end"
    table = [["text", "label", "pred"], *([review if i % 5 else "fine", "pos", "neg"] for i in range(30))]
    assert read_labels(open_columns(write_file(tmp_path, format_with_doubled_quotes(table, ","))), "text") == [
        row[0] for row in table[1:]
    ]


def test_ambiguous_multiline_cell_is_rejected(tmp_path):
    text = "y,p,note\n" + format_csv_lines((*row, "ok") for row in make_scored_rows(9)) + '0,0.2,"was\n1,0.9,before"\n'
    assert "lines 11 and 12" in get_load_error(write_file(tmp_path, text))


def test_unclosed_quote_is_rejected(tmp_path):
    text = (
        "y,p,note\n"
        + format_csv_lines((*row, "ok") for row in make_scored_rows(9))
        + '0,0.2,"called\nand was\ntold that'
    )
    assert "line 11" in get_input_error(open_columns, write_file(tmp_path, text))
