"""The decimal separator is resolved per file, from the whole column."""

import random

import numpy as np
import pytest

from core.base import limits
from core.base.messages import InputError
from core.files.parsing.float32 import widen_to_shortest_decimal
from core.settings.analysis_config import Source
from tests.core.files.column_helpers import get_input_error, open_columns, read_numbers
from tests.core.loading import write_file


def write_amounts(directory, cells, delimiter=";", name="data.csv"):
    rows = "".join(f'r{index}{delimiter}"{cell}"\n' for index, cell in enumerate(cells))
    return write_file(directory, f"id{delimiter}actual\n{rows}", name)


def test_each_file_has_its_own_separator(tmp_path):
    commas = write_amounts(tmp_path, ["10,5", "1.250", "2,125"], name="commas.csv")
    dots = write_amounts(tmp_path, ["10.125", "20.125"], ",", "dots.csv")
    assert read_numbers(open_columns(commas, dots), "actual") == [10.5, 1250, 2.125, 10.125, 20.125]
    assert read_numbers(open_columns(dots, commas), "actual") == [10.125, 20.125, 10.5, 1250, 2.125]


def test_joined_file_has_its_own_separator(tmp_path):
    outcomes = Source(str(write_file(tmp_path, "id,sales\nr0,1.125\nr1,2.125\n", "outcomes.csv")))
    columns = open_columns(write_amounts(tmp_path, ["10,5", "1.250"]), truth_file=outcomes)
    assert (read_numbers(columns, "actual"), read_numbers(columns, "sales")) == ([10.5, 1250], [1.125, 2.125])


def test_small_part_inherits_the_separator_of_its_siblings(tmp_path):
    write_amounts(tmp_path, ["10,5"], name="part-0.csv")
    write_amounts(tmp_path, ["1.234"], name="part-1.csv")
    assert read_numbers(open_columns(tmp_path), "actual") == [10.5, 1234]


@pytest.mark.parametrize("delimiter", "\t;|")
def test_ambiguous_point_requires_an_explicit_separator(tmp_path, delimiter):
    path = write_amounts(tmp_path, ["39.350", "41.275", "-999"], delimiter)
    assert "39.350" in get_input_error(read_numbers, open_columns(path), "actual")
    assert read_numbers(open_columns(Source(str(path), decimal=",")), "actual") == [39350, 41275, -999]


def test_explicit_separator_is_the_default_for_appended_files(tmp_path):
    first, second = write_amounts(tmp_path, ["1.234"]), write_amounts(tmp_path, ["2.345"], name="more.csv")
    assert read_numbers(open_columns(Source(str(first), decimal=","), second), "actual") == [1234, 2345]


@pytest.mark.parametrize(("last", "first_value"), [("7,5", 1234), ("7.5", 1.234), ("1.000.000", 1234)])
def test_last_row_can_determine_the_separator(tmp_path, monkeypatch, last, first_value):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 500)
    assert read_numbers(open_columns(write_amounts(tmp_path, ["1.234"] * 200 + [last])), "actual")[0] == first_value


def test_separator_that_changes_within_a_file_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 500)
    path = write_amounts(tmp_path, ["10,5"] * 200 + ["10.125"] * 200 + ["10.25"])
    assert "10.125" in get_input_error(read_numbers, open_columns(path), "actual")


def test_unparsable_cell_is_preserved_among_decimal_commas(tmp_path):
    columns = open_columns(write_amounts(tmp_path, ["1,125", "oops", "", "0,5"]))
    assert read_numbers(columns, "actual")[::3] == [1.125, 0.5]
    assert columns.numbers["actual"].unparsable_cells == {1: "oops"}


@pytest.mark.parametrize("seed", range(60))
def test_amounts_round_trip_or_raise_a_separator_error(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 400)
    rng, paths, values = random.Random(seed), [], []
    for name in ("a.csv", "b.csv"):
        decimals, grouping, delimiter = rng.choice([0, 1, 3]), rng.choice(["", ","]), rng.choice("\t;|")
        file_values = sorted(round(rng.uniform(1, rng.choice([900, 3000])), decimals) for _ in range(120))
        cells = [f"{value:{grouping}.{decimals}f}" for value in file_values]
        if rng.random() < 0.5:
            cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
        paths.append(write_amounts(tmp_path, cells, delimiter, name))
        values += file_values
    try:
        assert read_numbers(open_columns(*paths), "actual") == values
    except InputError as error:
        assert error.setting == "decimal"


def test_float32_widens_to_the_decimal_that_numpy_prints():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**32, 20_000).astype(np.uint32).view(np.float32)
    values = np.concatenate([rng.random(20_000, np.float32), any_bits, np.float32([0, 0.35, 1, np.inf])])
    np.testing.assert_array_equal(widen_to_shortest_decimal(values), [float(str(value)) for value in values])
