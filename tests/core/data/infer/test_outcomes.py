"""Each value of the truth is positive, negative or left out."""

import pytest

from core.base.concurrency import Progress
from core.data.columns.outcome_rules import count_outcome_values
from tests.core.data.infer.tables import columns_file, inferred, undone
from tests.core.loading import get_exclusion_counts, get_load_error, load_file

PD = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
DAYS = [0, 0, 5, 0, 30, 31, 90, ""]


def outcomes(result):
    """Each row as +, - or a space for none."""
    dataset = result.dataset
    measured = [True] * dataset.rows_read if dataset.labeled is None else dataset.labeled
    return "".join("-+"[int(value)] if kept else " " for value, kept in zip(dataset.truth, measured, strict=True))


@pytest.mark.parametrize(("good", "bad", "mark"), [(0, 1, -1), ("good", "bad", "Indeterminate"), ("好", "坏", "灰")])
def test_a_grey_outcome_is_left_out(tmp_path, good, bad, mark):
    result = load_file(columns_file(tmp_path, y=[good, mark, good, bad, good, mark, bad, bad], pd=PD))
    assert (outcomes(result), get_exclusion_counts(result)) == ("- -+- ++", {"outcome left out": 2})


def test_a_mark_can_be_made_a_class(tmp_path):
    path = columns_file(tmp_path, label=[0, 1, 2, -100, 2], pred=[0, 1, 1, 2, 2])
    result = load_file(path)
    assert (result.dataset.classes, inferred(result)) == (("0", "1", "2"), ["-100 in “label” is no outcome"])
    assert undone(path, result).dataset.classes == ("-100", "0", "1", "2")


def test_a_mark_that_is_first_predicted_far_down_is_a_class(tmp_path):
    path = columns_file(tmp_path, label=[-1, 0, 1] * 1000, pred=[0, 0, 1] * 999 + [-1, 0, 1])
    assert load_file(path).dataset.rows_used == 3000


def test_a_third_value_is_a_question_with_three_answers(tmp_path):
    path = columns_file(tmp_path, bad=[0, 2, 0, 1, 0, 2, 1, 1], pd=PD)
    assert "leave out" in get_load_error(path)
    assert outcomes(load_file(path, leave_out=("2",))) == "- -+- ++"
    assert outcomes(load_file(path, positive="1")) == "---+--++"
    both = load_file(path, positive="1", also_positive=("2",))
    assert (outcomes(both), both.dataset.classes) == ("-+-+-+++", ("0", "1, 2"))
    assert "no class “3”" in get_load_error(path, leave_out=("3",))
    assert count_outcome_values(both.columns, "bad", Progress()).row_counts == {"0": 3, "1": 3, "2": 2}


@pytest.mark.parametrize(
    ("positive", "leave_out", "rows", "classes"),
    [
        (">30", None, "-----++ ", ("> 30", "≤ 30")),
        (">=30", None, "----+++ ", ("< 30", "≥ 30")),
        (">30", (">0",), "-- - ++ ", ("> 30", "≤ 0")),
        (">30", ("1..29",), "-- --++ ", ("> 30", "≤ 30")),
    ],
)
def test_an_outcome_can_be_a_condition_on_a_number(tmp_path, positive, leave_out, rows, classes):
    result = load_file(columns_file(tmp_path, days=DAYS, pd=PD), truth="days", positive=positive, leave_out=leave_out)
    assert (outcomes(result), result.dataset.classes) == (rows, classes)


def test_points_are_no_forecast_of_days(tmp_path):
    assert ">30" in get_load_error(columns_file(tmp_path, days=DAYS, score=range(600, 680, 10)), truth="days")
