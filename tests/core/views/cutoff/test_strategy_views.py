"""Zones, amounts, profit and the lending band table for ten applicants, against hand counts."""

import numpy as np
import pandas as pd
import pytest

from core.analysis.thresholds.cumulative_totals import get_amount_totals
from core.settings.evaluation_config import Cutoff, CutoffRule
from tests.core.views.helpers import (
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_column_values,
    get_coordinates,
    get_marker_coordinates,
    get_row_values,
    to_approx,
)

LOANS = pd.DataFrame(
    {
        "pd": [0.9, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05],
        "bad": pd.array([None, 1, 0, 1, 0, 1, 0, None, 1, 0], "Int8"),
        "amount": [100, 200, 300, 400, 5000, 60, 700, 800, 90, 1000],
    }
)
ZONE_OPTIONS = "--score pd --threshold 0.6 --review-threshold 0.3 --amount amount"
PROFIT_OPTIONS = "--margin 10% --loss-rate 50%"


def test_three_zones_by_count_and_by_amount(tmp_path):
    table = find_table(build_evaluator(tmp_path, LOANS, f"{ZONE_OPTIONS} {PROFIT_OPTIONS}"), "zones")
    assert get_row_values(table) == to_approx(
        [
            ["Approve", "< 0.3", 4, 0.4, 1, 1, 1 / 3, 2590, 2590 / 8650, 90, 90 / 1790, 170 - 45],
            ["Review", "[0.3, 0.6)", 3, 0.3, 0, 2, 2 / 3, 5460, 5460 / 8650, 460, 460 / 5460, 500 - 230],
            ["Reject", "≥ 0.6", 3, 0.3, 1, 1, 1 / 2, 600, 600 / 8650, 200, 200 / 500, 30 - 100],
            ["Total", "", 10, 1, 2, 4, 1 / 2, 8650, 1, 750, 750 / 7750, 700 - 375],
        ]
    )
    assert table.notes[0].startswith("Of the 4 approved rows, 1 have no outcome.")


def test_zones_of_a_reversed_score(tmp_path):
    frame = LOANS.assign(points=(1000 - 1000 * LOANS.pd).round())
    options = "--score points --low-is-positive points --threshold 400 --review-threshold 700"
    table = find_table(build_evaluator(tmp_path, frame, options), "zones")
    assert [row[:3] for row in get_row_values(table)[:3]] == [
        ["Approve", "> 700", 4],
        ["Review", "(400, 700]", 3],
        ["Reject", "≤ 400", 3],
    ]


def test_approval_curves_and_their_two_markers(tmp_path):
    evaluator = build_evaluator(tmp_path, LOANS, ZONE_OPTIONS)
    expected_by_count = [[1, 4 / 8], [0.9, 4 / 8], [0.8, 3 / 7], [0.7, 3 / 6], [0.6, 2 / 5], [0.5, 2 / 4], [0.4, 1 / 3]]
    expected_by_count += [[0.3, 1 / 2], [0.2, 1 / 2], [0.1, 0]]
    assert get_coordinates(compute_series_points(chart := find_chart(evaluator, "approvals"))["pd"]) == to_approx(
        expected_by_count
    )
    assert get_marker_coordinates(chart, evaluator) == to_approx([[0.7, 3 / 6], [0.4, 1 / 3]])
    markers_by_amount = get_marker_coordinates(find_chart(evaluator, "approvals_by_amount"), evaluator)
    assert markers_by_amount == to_approx([[8050 / 8650, 550 / 7250], [2590 / 8650, 90 / 1790]])


def test_profit_by_cutoff_and_its_maximum(tmp_path):
    evaluator = build_evaluator(tmp_path, LOANS, f"--score pd --amount amount {PROFIT_OPTIONS} --best-for profit")
    # Approving in order of increasing risk earns a cumulative 100, 55, 125, 95, 595, 395, 425 and 325.
    line, peak = list(compute_series_points(find_chart(evaluator, "profit")).values())[:2]
    assert line.y.tolist() == to_approx([325, 425, 395, 595, 95, 125, 55, 100, 0])
    assert (evaluator.threshold, get_coordinates(peak)) == (0.5, to_approx([[0.5, 595]]))
    # By count, the later loans never recover the loss on the bad loan at 0.1.
    assert build_evaluator(tmp_path, LOANS, f"--score pd {PROFIT_OPTIONS} --best-for profit").threshold == 0.1


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_earns_more_than_the_best(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"pd": rng.integers(1, 40, 300) / 100, "amount": rng.integers(0, 900, 300)})
    frame = frame.assign(bad=(rng.random(300) < frame.pd).astype(int), w=rng.random(300) + 0.5)
    evaluator = build_evaluator(
        tmp_path, frame, f"--score pd --amount amount --weight w {PROFIT_OPTIONS} --best-for profit"
    )
    profits = frame.w * frame.amount * np.where(frame.bad, -0.5, 0.1)
    max_profit = max(profits[frame.pd < threshold].sum() for threshold in (*frame.pd, 1))
    assert profits[frame.pd < evaluator.threshold].sum() == pytest.approx(max_profit)


def test_the_band_table_with_odds_amounts_and_a_total(tmp_path):
    evaluator = build_evaluator(tmp_path, LOANS, "--score pd --amount amount --table-bands 0.25,0.55")
    assert [row[:13] for row in get_row_values(find_table(evaluator, "bands"))] == to_approx(
        [
            ["≥ 0.55", 2, 2 / 8, 1, 1, 1 / 2, 1, 1 / 4, 1, 0, 500, 200, 200 / 500],
            ["[0.25, 0.55)", 3, 3 / 8, 2, 1, 2 / 3, 1 / 2, 3 / 4, 4 / 3, 1 / 4, 5460, 460, 460 / 5460],
            ["< 0.25", 3, 3 / 8, 1, 2, 1 / 3, 2, 1, 2 / 3, 0, 1790, 90, 90 / 1790],
            ["Total", 8, 1, 4, 4, 1 / 2, 1, "", "", "", 7750, 750, 750 / 7750],
        ]
    )
    assert get_row_values(find_table(evaluator, "cumulative_bands")) == to_approx(
        [
            ["≥ 0.55", 2 / 8, 1 / 2, 4 / 8, 0.7, 3 / 6],
            ["[0.25, 0.55)", 5 / 8, 3 / 5, 3 / 6, 0.4, 1 / 3],
            ["< 0.25", 1, 4 / 8, 1 / 3, 0, ""],
        ]
    )
    lines = compute_series_points(find_chart(evaluator, "band_rates"))
    assert lines["By count"].y.tolist() == to_approx([1 / 2, 2 / 3, 1 / 3])
    assert lines["By amount"].y.tolist() == to_approx([200 / 500, 460 / 5460, 90 / 1790])


@pytest.fixture
def two_samples():
    scores = np.r_[np.arange(1, 201) ** 2, np.arange(50, 250) ** 2] / 1e5
    return pd.DataFrame({"pd": scores, "bad": np.arange(400) % 3 // 2, "sample": np.repeat(["train", "test"], 200)})


def test_twenty_bands_and_equal_widths_are_fixed_on_the_reference(tmp_path, two_samples):
    train = two_samples.pd[:200]
    quantile_table = find_table(build_evaluator(tmp_path, two_samples, "--table-bands 20 --headline train"), "bands")
    assert get_column_values(quantile_table, "Count") == [10] * 20 + [200]
    equal_width_table = find_table(build_evaluator(tmp_path, two_samples, "--table-bands 10-equal"), "bands")
    inner_edges = np.linspace(train.min(), train.max(), 11)[1:-1]
    assert (
        get_column_values(equal_width_table, "Count")[:-1]
        == np.bincount(np.digitize(two_samples.pd[200:], inner_edges))[::-1].tolist()
    )


@pytest.mark.parametrize("options", ["--table-bands 20", "--table-bands 0.1,", "--amount amount"])
def test_neither_the_bands_of_the_table_nor_an_amount_change_any_metric(cli, tmp_path, two_samples, options):
    amounts = ["", "-5", "n/a", *range(397)]
    two_samples.assign(amount=amounts).to_csv(path := tmp_path / "a.csv", index=False)
    assert cli.run_json(path, *options.split())["results"] == cli.run_json(path)["results"]


def test_invalid_amounts_are_reported_and_excluded_from_totals(tmp_path):
    evaluator = build_evaluator(tmp_path, LOANS.assign(amount=[1, "", -999, "?", 2, 3, 4, 5, 6, 7]), ZONE_OPTIONS)
    assert get_amount_totals(evaluator.subset, "pd").grand_totals.total == 28
    assert any(str(notice.text).startswith("In 3 rows, from line 3 on") for notice in evaluator.dataset.notices)


def test_swaps_have_amounts(tmp_path):
    frame = LOANS.assign(rival=[0.9, 0.1, 0.8, 0.1, 0.7, 0.1, 0.1, 0.1, 0.1, 0.1])
    table = find_table(
        build_evaluator(tmp_path, frame, "--score pd --score rival --threshold 0.6 --amount amount"), "swaps"
    )
    assert get_column_values(table, "Amount") == [200, 5000, 300, 2250]
    assert get_column_values(table, "Event amount") == [200, 0, 0, 550]


def test_strategy_views_are_hidden_by_default(tmp_path):
    evaluator = build_evaluator(tmp_path, LOANS, "--score pd")
    assert [find_table(evaluator, key) for key in ("zones", "cumulative_bands")] == [None] * 2
    assert [find_chart(evaluator, key) for key in ("approvals", "profit", "band_rates")] == [None] * 3
    assert "Odds" not in find_table(evaluator, "bands").headings


def test_each_exported_row_has_its_zone(cli, tmp_path):
    LOANS.assign(pd=LOANS.pd.mask(LOANS.pd == 0.4)).to_csv(path := tmp_path / "a.csv", index=False)
    cli.run_text(path, *ZONE_OPTIONS.split(), "--rows-out", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv", keep_default_na=False)
    zones = rows["Zone (Reject if pd ≥ 0.6; review if ≥ 0.3)"].tolist()
    assert zones == ["Reject"] * 3 + ["Review", "", "Review"] + ["Approve"] * 4


def test_saved_zones_apply_to_a_month_without_outcomes_or_amounts(cli, tmp_path):
    LOANS.to_csv(path := tmp_path / "a.csv", index=False)
    cli.run_text(path, *ZONE_OPTIONS.split(), "--save-analysis", analysis_path := tmp_path / "a.scorelens")
    pd.DataFrame({"pd": [0.1, 0.3, 0.35, 0.8]}).to_csv(path := tmp_path / "b.csv", index=False)
    output = cli.run_json(path, "--analysis", analysis_path)
    assert [(zone["zone"], zone["count"], zone["amount"]) for zone in output["zones"]] == [
        ("approve", 1, None),
        ("review", 2, None),
        ("reject", 1, None),
    ]
    assert "zones" in [table["key"] for table in output["tables"]]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--threshold 0.3 --review-threshold 0.6", "Reject if pd ≥ 0.3, so a review must start on the other side"),
        ("--margin 8%", "needs a margin and a loss rate. (--loss-rate)"),
        ("--best-for profit", "needs a margin and a loss rate"),
        ("--amount name", "“name” holds no amounts"),
        ("--table-bands 15", "--table-bands"),
    ],
)
def test_invalid_strategy_options_are_rejected(cli, tmp_path, options, expected_message):
    LOANS.assign(name="x").to_csv(path := tmp_path / "a.csv", index=False)
    assert expected_message in cli.run_expecting_error(path, "--score", "pd", *options.split())


def test_reviewed_rows_count_as_approved_in_no_metric(cli, tmp_path):
    LOANS.to_csv(path := tmp_path / "a.csv", index=False)
    metrics = cli.run_json(path, *ZONE_OPTIONS.split(), "--save-analysis", analysis_path := tmp_path / "a.scorelens")[
        "results"
    ][0]
    rates = [metrics["metrics"][key]["value"] for key in ("approval_rate", "approved_bad_rate", "flagged_rate")]
    assert rates == to_approx([0.4, 1 / 3, 0.3])
    pd.DataFrame({"pd": [0.1, 0.3, 0.35, 0.8] * 5}).to_csv(path := tmp_path / "2025-02.csv", index=False)
    # With a different review zone only the rejection rate is comparable, and the history keeps the frozen zone.
    for options, change in (([], 0.25 - 0.4), (["--review-threshold", 0.5], 0.3 - 0.25), ([], 0.25 - 0.4)):
        output = cli.run_json(path, "--analysis", analysis_path, "--save-analysis", analysis_path, *options)
        assert [output["status"][-1]["value"], output["history"][0]["approval_rate"]] == to_approx([change, 0.25])


@pytest.mark.parametrize(("target", "thresholds"), [(0.5, (0.6, 0.4)), (0.8, (0.7, 0.7))])
def test_a_target_for_approvals_moves_the_review_threshold(tmp_path, target, thresholds):
    evaluator = build_evaluator(tmp_path, LOANS, ZONE_OPTIONS).apply_cutoffs(
        {"pd": Cutoff(CutoffRule.APPROVAL_RATE, target)}, ("pd",)
    )
    assert evaluator.get_policy("pd").thresholds == thresholds
