"""No two statements of one report contradict each other: findings, tab verdicts, status and tables."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest

from core.analysis.diagnostics.weak_spots import find_weak_spots
from core.analysis.findings.model_comparison import ModelDifference, compare_models
from core.base.i18n import override_locale
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.views.pages import get_pages
from tests.core.views.helpers import (
    analyze_with_frozen_reference,
    build_evaluator,
    find_table,
    get_column_cells,
    get_column_values,
)

DEFECTS = ("none", "level", "slope", "band", "segment", "month", "shift", "gaps")
# Each pair of patterns makes opposite claims about one model.
OPPOSITE_CLAIMS = (
    ("“{model}” is well calibrated", "“{model}” is (poorly calibrated|miscalibrated)"),
    ("No weak spot of “{model}”", "“{model}” (is weak|is worse|has broken) where"),
    ("“{model}” (is|ranks) better than “{other}”", "“{other}” (is|ranks) better than “{model}”"),
    ("“{model}” (is|ranks) better than “{other}”", "“{model}” and “{other}” (do not differ|cannot be compared)"),
)


def make_frame(seed, defect="none", row_count=6000):
    """Return synthetic loans with three probability models, of which `first` has `defect`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "month": rng.choice(["2025-01", "2025-02", "2025-03"][: 2 + seed % 2], row_count),
            "channel": rng.choice(["app", "branch", "web"], row_count),
            "age": rng.integers(20, 70, row_count),
        }
    )
    is_late = frame.month == "2025-02"
    log_odds = rng.normal(-1.2, 1.2, row_count) + (defect == "shift") * is_late
    true_log_odds = {
        "level": log_odds + 0.5,
        "slope": 0.6 * log_odds - 0.4,
        "band": log_odds + 0.7 * (np.abs(log_odds + 1.35) < 0.15),
        "segment": np.where(frame.channel == "web", -1.0, log_odds),
        "month": log_odds + 0.9 * is_late,
    }.get(defect, log_odds)
    frame = frame.assign(y=1 * (rng.random(row_count) < expit(true_log_odds)), first=expit(log_odds))
    for model, noise in (("second", 0.2), ("third", 0.3)):
        frame[model] = expit(log_odds + noise * rng.normal(size=row_count))
    if defect == "gaps":
        frame.loc[log_odds < -1.5, "second"] = np.nan
    return frame


@pytest.mark.parametrize("is_monitored", [False, True])
@pytest.mark.parametrize(("seed", "defect"), list(enumerate(DEFECTS)))
def test_no_two_statements_of_a_report_contradict_each_other(cli, tmp_path, seed, defect, is_monitored):
    options, models = (
        "--truth y --score first --score second --score third --group channel",
        ("first", "second", "third"),
    )
    frame = make_frame(seed, defect)
    if is_monitored:
        reference_frame = make_frame(100 + seed).drop(columns="month")
        evaluator = analyze_with_frozen_reference(tmp_path, reference_frame, options, frame, "--date month").evaluator
        arguments = [tmp_path / "new.csv", "--analysis", tmp_path / "model.scorelens", "--date", "month"]
    else:
        evaluator, arguments = build_evaluator(tmp_path, frame, options), [tmp_path / "data.csv", *options.split()]
    report = cli.run_json(*arguments, "--weak-spots")
    findings = report["findings"]
    verdicts = [text for page in get_pages(evaluator) if page.format_verdict for text in page.format_verdict(evaluator)]
    statements = "\n".join([*verdicts, *(finding["text"] for finding in findings)])
    assert verdicts and findings
    for pair in combinations(models, 2):
        for model, other in (pair, pair[::-1]):
            for patterns in OPPOSITE_CLAIMS:
                claims = [re.search(pattern.format(model=model, other=other), statements) for pattern in patterns]
                assert not all(claims), claims

    for model in models:
        kinds = {(finding["kind"], finding["alarm"]) for finding in findings if finding["model"] == model}
        lights = {entry["check"]: entry["status"] for entry in report["status"] if entry["model"] == model}
        if is_monitored and any(is_alarm for _kind, is_alarm in kinds):
            assert {"amber", "red"} & set(lights.values())
        for kind, check in (("calibrated", "observed_expected"), ("stable", "psi"), ("no_weak_spot", "segment")):
            if (kind, False) in kinds:
                assert lights.get(check) not in ("amber", "red")
        assert len(re.findall(f"“{model}” is poorly calibrated in 2025.*elsewhere", "\n".join(set(verdicts)))) < 2

    for spot in report["weak_spots"]:
        if ratio := re.search(r"([\d.]+) times the expected", spot["text"]):
            assert float(ratio[1]) == pytest.approx(spot["value"] / spot["expected"], abs=0.051)

    for lead in (finding for finding in compare_models(evaluator) if isinstance(finding, ModelDifference)):
        table = find_table(evaluator.replace_config(model=lead.model, comparison_model=lead.other_model), "differences")
        p_value, difference = (get_column_cells(table, heading)[0] for heading in ("p", "Difference"))
        pair = lead.model, lead.other_model
        (text,) = (
            entry["text"]
            for entry in findings
            if (entry["model"], entry["against"], entry["kind"]) == (*pair, lead.kind)
        )
        assert re.search(rf"\(p [=<] {p_value.text.lstrip('<')}[,)]", text)
        assert (difference.low > 0) == (p_value.value < 0.05)
        assert get_column_values(table, "Better")[0] == (lead.model if lead.kind == "better" else "")


def test_overlapping_weak_spots_expect_the_rate_without_their_own_effect(tmp_path):
    rng, row_count = np.random.default_rng(0), 30_000
    frame = pd.DataFrame({name: rng.choice(["no", "yes"], row_count, p=[0.75, 0.25]) for name in ("arrears", "owner")})
    frame.loc[(frame.arrears == "yes") & (rng.random(row_count) < 0.4), "owner"] = "yes"
    log_odds = rng.normal(-2, 1, row_count)
    effects = {"arrears": 1.5 * (frame.arrears == "yes"), "owner": 0.8 * (frame.owner == "yes")}
    true_log_odds = log_odds + sum(effects.values())
    frame = frame.assign(pd=expit(log_odds), y=1 * (rng.random(row_count) < expit(true_log_odds)))
    evaluator = build_evaluator(tmp_path, frame, "--truth y --score pd")
    spots = find_weak_spots(evaluator, "pd", evaluator.subset).spots
    assert len(spots) == 2
    for spot in spots:
        ((column, level),) = spot.levels.items()
        row_mask = frame[column] == level.name
        assert level.name == "yes"
        assert spot.test_result.value == pytest.approx(frame.y[row_mask].mean())
        assert spot.test_result.expected == pytest.approx(
            expit(true_log_odds - effects[column])[row_mask].mean(), rel=0.06
        )


def test_one_deviating_band_is_named_instead_of_calling_the_model_calibrated(cli, tmp_path):
    frame = make_frame(1, "band", 20_000)
    frame[["y", "first"]].to_csv(path := tmp_path / "a.csv", index=False)
    (finding,) = (entry for entry in cli.run_json(path)["findings"] if "calibrated" in entry["kind"])
    bands = frame.groupby(pd.qcut(frame["first"], 10))[["y", "first"]].mean()
    worst_band = bands.loc[(bands.y / bands["first"]).idxmax()]
    assert (finding["kind"], finding["alarm"]) == ("miscalibrated", False)
    assert [finding["figures"][name] for name in ("observed", "predicted")] == pytest.approx(
        list(worst_band), abs=0.005
    )


def test_points_and_their_pd_are_one_model_except_in_the_json_results(cli, tmp_path):
    frame = make_frame(0, "shift").rename(columns={"first": "pd"})
    frame["points"] = (600 - 29 * logit(frame.pd)).round()
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    options = path, "--truth", "y", "--score", "points", "--score", "pd"
    report, text = cli.run_json(*options), cli.run_text(*options)
    assert {result["model"] for result in report["results"]} == {"points", "pd"}
    assert [finding["model"] for finding in report["findings"] if finding["kind"] == "shifted"] == ["points"]
    assert [finding["model"] for finding in report["findings"] if finding["kind"] == "calibrated"] == ["pd"]
    assert "★" not in text and "Swap" not in text
    assert text.count("Confusion matrix") == 1


@pytest.mark.parametrize(
    ("cutoffs", "champion"), [({}, "first"), ({"second": Cutoff(CutoffRule.FIXED, 0.3)}, "second")]
)
@pytest.mark.parametrize("active_model", ["first", "second"])
def test_the_champion_has_the_chosen_cutoff_or_else_is_the_first(tmp_path, cutoffs, champion, active_model):
    evaluator = build_evaluator(tmp_path, make_frame(0), "--truth y --score first --score second").apply_cutoffs(
        cutoffs, ()
    )
    with override_locale("en", "lending"):
        table = find_table(evaluator.replace_config(model=active_model), "swaps")
    assert table.rows[0][0] == f"Swap in: rejected only by {champion}"


def test_a_review_zone_removes_the_approval_target_from_the_audit_record(cli, tmp_path):
    make_frame(0)[["y", "first"]].to_csv(path := tmp_path / "a.csv", index=False)
    options = path, "--best-for", "approval_rate=75%"
    assert "at least 75" in cli.run_text(*options)
    assert "at least 75" not in cli.run_text(*options, "--review-threshold", "0.25")


def test_a_special_value_states_both_of_its_counts(cli, tmp_path):
    frame = make_frame(0)[["y", "first"]].astype(float)
    frame.loc[:298, "first"], frame.loc[:13, "y"] = -999, np.nan
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    exclusion = cli.run_json(path)["rows"]["excluded"][-1]
    assert exclusion["count"] == 285
    assert "besides 14 of its 299 rows" in exclusion["reason"]


def test_the_bin_order_does_not_hold_under_an_insignificant_reversal(tmp_path):
    counts = {("train", "a"): (20, 200), ("train", "b"): (60, 200), ("test", "a"): (13, 40), ("test", "b"): (8, 40)}
    records = [
        (sample, region, int(index < event_count))
        for (sample, region), (event_count, row_count) in counts.items()
        for index in range(row_count)
    ]
    frame = pd.DataFrame(records, columns=["sample", "region", "y"]).assign(pd=np.random.default_rng(0).random(480))
    table = find_table(build_evaluator(tmp_path, frame, "--truth y --score pd --variables"), "bin_order")
    assert table.notes == ["In test, bins change order by up to 12 points, which is not significant."]


@pytest.mark.parametrize(("day_count", "kind"), [(4, "alike"), (60, "better")])
def test_a_constant_margin_gets_the_sign_test(cli, tmp_path, day_count, kind):
    actual = np.random.default_rng(0).integers(100, 200, day_count)
    frame = pd.DataFrame({"date": pd.date_range("2025-01-01", periods=day_count), "actual": actual})
    frame.assign(near=actual + 2, far=actual + 5).to_csv(path := tmp_path / "a.csv", index=False)
    report = cli.run_json(
        path, "--truth", "actual", "--task", "regression", "--predicted", "near", "--predicted", "far"
    )
    (finding,) = (finding for finding in report["findings"] if finding["against"] == "far")
    assert (finding["kind"], finding["figures"]["p"]) == (kind, pytest.approx(binomtest(0, day_count).pvalue))
