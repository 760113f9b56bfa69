"""Two-row headers, and headers and totals among the data."""

import pandas as pd
import pytest

from core.base import limits
from core.settings.analysis_config import Inputs, Source
from tests.core.files.column_helpers import open_columns
from tests.core.loading import (
    format_csv_lines,
    get_exclusion_counts,
    get_load_error,
    get_truth_prediction_pairs,
    load_file,
    make_scored_rows,
    write_file,
)

ROWS = make_scored_rows(60)
TWO_MODELS = format_csv_lines((y, p, round(1 - p, 4)) for y, p in ROWS)


@pytest.mark.parametrize("repeated_header", ["y,p", "Y, P", '\ufeff"y","p"'])
def test_every_repeated_header_is_counted(tmp_path, repeated_header):
    pages = f"{repeated_header}\n".join(format_csv_lines(ROWS[start : start + 5]) for start in range(0, 60, 5))
    load_result = load_file(write_file(tmp_path, f"y,p\n{pages}"))
    assert (get_truth_prediction_pairs(load_result), get_exclusion_counts(load_result)) == (
        ROWS,
        {"repeated header": 11},
    )


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_repeated_headers_in_other_formats(tmp_path, suffix):
    frame = pd.DataFrame([["cat", "dog"], ["dog", "dog"], ["actual", "pred"]] * 7, columns=["actual", "pred"])
    path = tmp_path / f"data.{suffix}"
    frame.to_excel(path, index=False) if suffix == "xlsx" else frame.to_parquet(path)
    load_result = load_file(path)
    assert (load_result.labels, get_exclusion_counts(load_result)) == (("cat", "dog"), {"repeated header": 7})


@pytest.mark.parametrize("second", ["y,score_b,score_a", "score_a,y,score_b", "y,score_a,score_c"])
def test_different_second_header_is_rejected(tmp_path, monkeypatch, second):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 300)
    path = write_file(tmp_path, f"y,score_a,score_b\n{TWO_MODELS}{second}\n{TWO_MODELS}")
    assert "Line 62 is a second header" in get_load_error(path, scores=("score_a",))


def test_labels_equal_to_column_names_are_not_a_header(tmp_path):
    text = "actual,predicted,cat,dog\n" + "cat,dog,0.4,0.6\ndog,cat,,\ndog,dog,NA,NA\ncat,cat,0.9,0.1\n" * 3
    assert load_file(write_file(tmp_path, text), truth="actual", predicted=("predicted",)).dataset.rows_used == 12


def test_a_repeated_header_does_not_shift_a_match_by_row_order(tmp_path):
    scores = write_file(tmp_path, "score\n0.1\nscore\n0.9\n", "scores.csv")
    outcomes = write_file(tmp_path, "label\n0\n1\n", "outcomes.csv")
    inputs = Inputs(Source(str(scores)), truth_file=Source(str(outcomes)), by_row_order=True)
    assert get_truth_prediction_pairs(load_file(inputs)) == [(0, 0.1), (1, 0.9)]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("y,score,\n,old,new", ["y", "score old", "score new"]),
        ("y,score,score\n,old,new", ["y", "score old", "score new"]),
        (",old,new\ny,score,score", ["y", "old score", "new score"]),
        ("是否违约,模型评分,\n,旧,新", ["是否违约", "模型评分 旧", "模型评分 新"]),
        ("outcome,models,\ny,score_a,score_b", ["y", "score_a", "score_b"]),
        ("Model scores,,\ny,old,new", ["y", "old", "new"]),
        ("y,score_a,score_b\n,%,points", ["y", "score_a", "score_b"]),
    ],
)
def test_a_header_of_two_rows(tmp_path, header, names):
    assert open_columns(write_file(tmp_path, f"{header}\n{TWO_MODELS}")).table.names == names


def test_title_beside_an_empty_column_is_not_a_heading(tmp_path):
    text = ",Scores,,\n,y,old,new\n" + "".join(f",{line}\n" for line in TWO_MODELS.splitlines())
    assert open_columns(write_file(tmp_path, text)).table.names[1:] == ["y", "old", "new"]


def test_explicit_header_row_is_not_merged(tmp_path):
    path = write_file(tmp_path, f",old,new\ny,score,score\n{TWO_MODELS}")
    assert open_columns(Source(str(path), header_row=2)).table.names == ["y", "score (1)", "score (2)"]


def make_regional_csv(subtotal_label):
    """Return CSV text for three regions, each followed by a row labelled with the `subtotal_label` template."""
    text = "region,actual,predicted\n"
    for region, row_count in (("East", 2500), ("West", 30), ("North", 30)):
        text += (
            format_csv_lines((region, i + 0.5, i) for i in range(row_count))
            + f"{subtotal_label.format(region)},50000,45000\n"
        )
    return text


@pytest.mark.parametrize("label", ["{} Total", "{} 汇总", "小计", "Subtotal", "Total"])
def test_subtotals_after_the_head_sample_are_found(tmp_path, label):
    load_result = load_file(write_file(tmp_path, make_regional_csv(label)))
    assert (load_result.dataset.rows_used, get_exclusion_counts(load_result)) == (2560, {"total row": 3})


def test_totals_of_concatenated_files_are_excluded(tmp_path):
    month = format_csv_lines((i, i + 0.5, i) for i in range(30)) + "Total,450,435\n"
    assert get_exclusion_counts(load_file(write_file(tmp_path, "id,actual,predicted\n" + month * 2))) == {
        "total row": 2
    }


def test_frequent_level_named_total_is_data(tmp_path):
    levels = {"total": 9_000, "food": 1_000, "toys": 500, "fuel": 800}
    rows = [(level, size + i + 0.5, size + i) for level, size in levels.items() for i in range(40)]
    load_result = load_file(write_file(tmp_path, "category,actual,predicted\n" + format_csv_lines(rows)))
    assert (load_result.dataset.rows_used, get_exclusion_counts(load_result)) == (160, {})


def test_value_ending_in_total_is_not_a_subtotal(tmp_path):
    kinds = ["loss", "loss total", "theft", "loss total", "total", "paid in total"] * 5 + ["theft"] * 6
    text = "kind,actual,predicted\n" + format_csv_lines((kind, i + 0.5, i) for i, kind in enumerate(kinds))
    assert get_exclusion_counts(load_file(write_file(tmp_path, text))) == {}


def test_pipe_separated_list_in_a_cell_does_not_hide_the_header(tmp_path):
    rows = format_csv_lines((i + 0.5, i, f"{i} | 7 | 9") for i in range(40))
    load_result = load_file(write_file(tmp_path, "actual,predicted,neighbours\n" + rows))
    assert (load_result.roles.truth, load_result.dataset.rows_used) == ("actual", 40)
