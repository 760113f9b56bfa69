"""The threshold table, KS chart, decision curve and smoothed calibration, against hand-computed values."""

import numpy as np
import pandas as pd
import pytest

from core.analysis.comparison.swap_analysis import get_swap_thresholds
from core.views import summaries
from tests.core.views.helpers import (
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_coordinates,
    get_row_values,
    to_approx,
)

EIGHT_ROWS = pd.DataFrame({"y": [1, 0, 1, 1, 0, 0, 1, 0], "p": [0.9, 0.7, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1]})
OPTIONS = "--truth y --score p"


def test_threshold_table_has_one_row_per_distinct_score(tmp_path):
    table = find_table(build_evaluator(tmp_path, pd.concat([EIGHT_ROWS, EIGHT_ROWS]), OPTIONS), "cutoffs")
    assert [link.value for link in table.row_links] == [0.9, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1]
    assert get_row_values(table)[1] == to_approx([0.7, 4, 2, 2 / 4, 3 / 4, 2 / 3, 3 / 5, 2, 2 / 3])


def test_many_thresholds_are_subsampled_and_the_title_changes(tmp_path):
    frame = pd.DataFrame({"y": np.arange(4000) % 2, "p": np.arange(4000) / 4000})
    table = find_table(build_evaluator(tmp_path, frame, OPTIONS), "cutoffs")
    assert table.title != "Every cutoff"
    assert [row[1] + row[2] for row in get_row_values(table)] == list(range(20, 4001, 20))


@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_ks_chart_marks_its_maximum_and_has_one_gap(tmp_path, is_reversed):
    frame = EIGHT_ROWS.assign(y=1 - EIGHT_ROWS.y) if is_reversed else EIGHT_ROWS
    series = compute_series_points(find_chart(build_evaluator(tmp_path, frame, OPTIONS + " --positive 1"), "ks"))
    assert sorted(get_coordinates(series["KS 0.500 at 0.6"])) == [[0.6, 0.25], [0.6, 0.75]]
    assert len(series) == 4
    assert dict(map(tuple, get_coordinates(series["Gap"])))[0.6] == max(series["Gap"].y) == 0.5


def test_the_decision_curve_is_net_benefit_beside_flagging_all(tmp_path):
    series = compute_series_points(
        find_chart(build_evaluator(tmp_path, pd.concat([EIGHT_ROWS] * 4), OPTIONS), "decision_curve")
    )
    for risk, benefit, flag_all_benefit in zip(series["p"].x, series["p"].y, series["Flag all"].y, strict=True):
        flagged = EIGHT_ROWS.y[EIGHT_ROWS.p >= risk]
        assert benefit == pytest.approx((flagged.sum() - (1 - flagged).sum() * risk / (1 - risk)) / 8)
        assert flag_all_benefit == pytest.approx(0.5 - 0.5 * risk / (1 - risk))


def test_the_smooth_curve_joins_the_pools_of_the_isotonic_fit(tmp_path):
    series = compute_series_points(
        find_chart(build_evaluator(tmp_path, pd.concat([EIGHT_ROWS] * 4), OPTIONS), "reliability")
    )
    assert get_coordinates(series["p, smooth"]) == to_approx([[0.9, 1], [2 / 3, 2 / 3], [0.3, 1 / 3], [0.1, 0]])


@pytest.mark.parametrize(
    ("extra_options", "is_reported"),
    [
        ("--no-sample --best-for ks", True),
        ("--no-sample --threshold 0.6", False),
        ("--no-sample --best-for approval_rate=50%", False),
        ("--best-for ks", False),
        ("--best-for ks --headline train", True),
    ],
)
def test_cutoff_tuned_on_the_evaluation_rows_is_reported(tmp_path, extra_options, is_reported):
    frame = pd.concat([EIGHT_ROWS.assign(sample="train"), EIGHT_ROWS.assign(sample="test")])
    summary_text = " ".join(
        summaries.build_report_summary(build_evaluator(tmp_path, frame, f"{OPTIONS} {extra_options}"))
    )
    assert ("was chosen on rows that it is judged on" in summary_text) == is_reported


@pytest.mark.parametrize(("sign", "options"), [(1, ""), (-1, " --low-is-positive p")])
def test_a_rule_gives_the_fewest_digits_that_flag_the_same_rows_in_every_sample(tmp_path, sign, options):
    scores = sign * np.array([0.9, 0.61234567890123, 0.2, 0.1, 0.95, 0.6049, 0.3])
    frame = pd.DataFrame({"y": [1, 1, 0, 0, 1, 0, 0], "p": scores, "sample": ["train"] * 4 + ["test"] * 3})
    assert build_evaluator(tmp_path, frame, f"{OPTIONS} --best-for ks{options}").threshold == sign * 0.61


def test_listed_and_matched_thresholds_are_short_and_flag_the_same_rows(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": np.arange(40) % 2, "p": rng.random(40), "q": rng.random(40)})
    evaluator = build_evaluator(tmp_path, frame, OPTIONS + " --score q")
    listed_thresholds = [link.value for link in find_table(evaluator, "cutoffs").row_links]
    assert [(frame.p >= threshold).sum() for threshold in listed_thresholds] == list(range(1, 41))
    matched_threshold = get_swap_thresholds(evaluator)[1].threshold
    assert (frame.q >= matched_threshold).sum() == (frame.p >= evaluator.threshold).sum()
    assert all(threshold == round(threshold, 6) for threshold in (matched_threshold, *listed_thresholds[:-1]))
