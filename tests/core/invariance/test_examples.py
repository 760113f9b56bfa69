"""Direct examples for values that would be equally wrong on both sides of an invariance."""

import pandas as pd
import pytest

from tests.core.views.synthetic import TEN_LOANS


def write_frame(directory, frame):
    frame.to_csv(path := directory / "data.csv", index=False)
    return path


def test_excluded_range_includes_both_ends(cli, tmp_path):
    frame = pd.DataFrame({"dpd": [0, 0, 0, 1, 15, 30, 31, 90], "score": [0.1, 0.2, 0.6, 0.3, 0.4, 0.5, 0.4, 0.9]})
    options = "--truth dpd --score score --positive >30 --leave-out 1..30 --threshold 0.5"
    report = cli.run_json(write_frame(tmp_path, frame), *options.split())
    assert report["rows"]["used"] == 5
    metrics = report["results"][0]["metrics"]
    assert (metrics["recall"]["value"], metrics["specificity"]["value"]) == pytest.approx((1 / 2, 2 / 3))


def test_zone_amounts_are_weighted_sums(cli, tmp_path):
    loans = TEN_LOANS.assign(amount=range(100, 1100, 100))
    options = "--truth y --score a --weight w --amount amount --threshold 0.65 --review-threshold 0.35"
    zones = cli.run_json(write_frame(tmp_path, loans), *options.split())["zones"]
    zone_names = pd.cut(loans.a, [0, 0.35, 0.65, 1], labels=["approve", "review", "reject"])
    for key, amounts in {"amount": loans.amount, "event_amount": loans.amount * loans.y}.items():
        expected = (amounts * loans.w).groupby(zone_names).sum().to_dict()
        assert {zone["zone"]: zone[key] for zone in zones} == pytest.approx(expected)


def test_migration_sums_the_weights_of_the_start_period(cli, tmp_path):
    start = TEN_LOANS.assign(loan_id=range(10), date="2024-01-15", grade=list("CCCBBBAAAA"))
    end = start.assign(date="2024-02-15", grade=list("CBBBCAAABA"), w=7)
    options = "--truth y --score a --weight w --date date --grade grade --cluster loan_id"
    entries = cli.run_json(write_frame(tmp_path, pd.concat([start, end])), *options.split())["migration"]
    expected = start.w.groupby([start.grade, end.grade]).sum().to_dict()
    assert {(entry["from"], entry["to"]): entry["count"] for entry in entries} == expected


def test_numeric_segments_of_counts_equal_those_of_the_expanded_file(cli, tmp_path):
    frame = pd.DataFrame(
        {"age": range(20, 80), "y": [0, 1] * 30, "score": [0.2, 0.7, 0.4] * 20, "n": [9] * 20 + [1] * 40}
    )
    options = ["--truth", "y", "--score", "score", "--group", "age", "--metrics", "accuracy"]
    counted = cli.run_json(write_frame(tmp_path, frame), *options, "--count", "n")
    expanded = cli.run_json(write_frame(tmp_path, frame.loc[frame.index.repeat(frame.n)]), *options, "--no-count")
    assert len(counted["results"]) > 9
    assert [result["group"] for result in counted["results"]] == [result["group"] for result in expanded["results"]]
