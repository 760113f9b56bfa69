"""Edge cases in which a file could be misread, or must be rejected."""

import json

import pytest
import xlsxwriter

from core.base.concurrency import Cancelled, Progress
from core.files.format_detection import open_source
from core.settings.analysis_config import Source
from core.settings.roles import TaskKind
from tests.core.loading import (
    get_exclusion_counts,
    get_level_names,
    get_load_error,
    get_truth_prediction_pairs,
    load_file,
    make_scored_rows,
    write_file,
)
from tests.formats import ROWS, write_sample_table


def test_a_lone_unicode_minus_is_read_as_utf_8(tmp_path):
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, "y,score\n0,−1.5\n1,0.8\n"))) == [
        (False, -1.5),
        (True, 0.8),
    ]


def test_metric_footer_is_not_a_class(tmp_path):
    load_result = load_file(
        write_file(tmp_path, "actual,predicted\ncat,cat\ndog,cat\nfox,fox\ndog,dog\nAccuracy,75%\n")
    )
    assert (load_result.dataset.classes, get_exclusion_counts(load_result)) == (("cat", "dog", "fox"), {"total row": 1})


def test_one_column_can_be_both_group_and_weight(tmp_path):
    load_result = load_file(write_file(tmp_path, "y,p,k\n0,0.1,1\n1,0.8,2\n"), weight="k")
    assert (get_level_names(load_result, "k")[:2], load_result.dataset.weights.weight.tolist()) == (("1", "2"), [1, 2])


@pytest.mark.parametrize("weight", ["1e200", "1e-200"])
def test_weights_that_would_overflow_are_rejected(tmp_path, weight):
    assert "line 3" in get_load_error(write_file(tmp_path, f"y,p,w\n0,0.1,1\n1,0.8,{weight}\n"), weight="w")


def test_the_largest_double_is_infinity(tmp_path):
    load_result = load_file(write_file(tmp_path, "y,score\n0,0.1\n1,0.8\n1,1.7976931348623157e308\n"))
    assert get_exclusion_counts(load_result) == {"score is not a number": 1}


def test_continuous_truth_is_rejected_for_binary_task(tmp_path):
    rows = "".join(f"{index}.5,{index}\n" for index in range(30))
    assert "holds amounts" in get_load_error(write_file(tmp_path, f"actual,predicted\n{rows}"), task=TaskKind.BINARY)


def test_binary_data_with_workbook_suffix_is_reported_as_damaged(tmp_path):
    assert "damaged" in get_load_error(write_file(tmp_path, bytes(range(256)), "a.xlsx"))


def test_digit_predictions_for_boolean_truth_are_not_a_footer(tmp_path):
    assert get_exclusion_counts(load_file(write_file(tmp_path, "actual,pred\nTRUE,1\nFALSE,0\nTRUE,0\n"))) == {}


def test_duplicate_column_name_must_be_disambiguated(tmp_path):
    path = write_file(tmp_path, "y,p,p\n0,0.1,0.9\n1,0.9,0.1\n")
    assert "“p (2)”" in get_load_error(path, scores=("p",))
    assert get_truth_prediction_pairs(load_file(path, scores=("p (2)",))) == [(False, 0.9), (True, 0.1)]


def test_decimal_separator_is_inferred_from_another_column(tmp_path):
    path = write_file(tmp_path, 'actual,predicted\n"1,200","1,300"\n"2,500","2,400"\n900,"1,000"\n')
    assert get_truth_prediction_pairs(load_file(path)) == [(1200, 1300), (2500, 2400), (900, 1000)]


def test_probabilities_that_match_no_class_are_listed_as_ignored(tmp_path):
    path = write_file(tmp_path, "actual,predicted,p1,p2,p3\ncat,cat,.7,.2,.1\ndog,cat,.5,.4,.1\nfox,fox,.1,.1,.8\n")
    summaries = " ".join(str(inference.summary) for inference in load_file(path).inferences)
    assert all(f"“{name}”" in summaries for name in ("p1", "p2", "p3"))


def test_cell_at_the_sheet_limit_gives_an_error_message(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([("y", "score"), *make_scored_rows(9)]):
            sheet.write_row(row_index, 0, row)
        sheet.write("XFD1048576", "x")
    assert "stray cell" in get_load_error(path)


def test_reading_a_workbook_can_be_cancelled(tmp_path):
    def cancel_once_reading(stage, _fraction):
        if stage.message == "Reading the data":
            raise Cancelled

    progress = Progress(cancel_once_reading)
    with pytest.raises(Cancelled):
        open_source(Source(str(write_sample_table("xlsx", tmp_path))), progress)


def test_json_fields_may_have_any_names(tmp_path):
    lines = (json.dumps({"y": y, 'the "new"\\score': p}) for y, p in ROWS)
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, "\n".join(lines), "data.jsonl"))) == ROWS
