"""Censored outcomes at a horizon, vintage cells and monthly snapshots, through the command line."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix, roc_auc_score

from tests.command_line import get_demo_path
from tests.survival_tables import compute_kaplan_meier, make_loans, make_patients, to_snapshots

PATIENTS, LOANS = make_patients(), make_loans()
AT_FIVE_YEARS = ("--truth", "event", "--score", "risk", "--duration", "time", "--horizon", 5)
AT_SIX_MONTHS = ("--score", "pd", "--duration", "mob", "--horizon", 6)
# From scikit-survival 0.28 on `PATIENTS`: cumulative_dynamic_auc, brier_score and concordance_index_censored.
SKSURV_VALUES = {"roc_auc": 0.7941217505636532, "brier": 0.18032783393217724, "c_index": 0.7370207323971373}


@pytest.fixture
def save(tmp_path):
    def save_frame(frame, name="data.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save_frame


def get_result(report, group=None):
    return next(result for result in report["results"] if result["group"] == group)


def get_values(report, keys, group=None):
    return {key: get_result(report, group)["metrics"][key]["value"] for key in keys}


def get_table(report, key):
    table = next(table for table in report["tables"] if table["key"] == key)
    return pd.DataFrame(table["rows"], columns=table["column_keys"])


def get_cells(report):
    return {(cell["cohort"], cell["age"]): cell["cumulative_event_rate"] for cell in report["vintage"]}


def compute_weights(frame, horizon=5):
    """Return the censoring weights, from a Kaplan–Meier estimate with the roles of the two endings swapped."""
    times = np.minimum(frame.time, horizon)
    uncensored = np.array([1 - compute_kaplan_meier(frame.time, frame.event == 0, time)[0] for time in times])
    return ((frame.event == 1) | (frame.time > horizon)) / uncensored


def test_metrics_match_scikit_survival_and_kaplan_meier(cli, save):
    report = cli.run_json(save(PATIENTS), *AT_FIVE_YEARS)
    assert get_values(report, SKSURV_VALUES) == approx(SKSURV_VALUES, abs=1e-10)
    expected_ratio = compute_kaplan_meier(PATIENTS.time, PATIENTS.event, 5)[0] / PATIENTS.risk.mean()
    assert get_values(report, ["observed_expected"]) == approx({"observed_expected": expected_ratio})
    assert (report["duration"], report["horizon"], report["vintage"]) == ("time", 5, [])
    assert not any(finding["alarm"] for finding in report["findings"])


def test_matrix_is_weighted_and_decision_counts_are_not(cli, save):
    report = cli.run_json(save(PATIENTS), *AT_FIVE_YEARS, "--threshold", 0.4, "--review-threshold", 0.2)
    is_case, is_flagged = (PATIENTS.event == 1) & (PATIENTS.time <= 5), PATIENTS.risk >= 0.4
    expected_matrix = confusion_matrix(is_case, is_flagged, sample_weight=compute_weights(PATIENTS))
    assert np.array(get_result(report)["confusion"]["counts"]) == approx(expected_matrix)
    assert get_values(report, ["flagged_rate"])["flagged_rate"] == approx(is_flagged.mean())
    reject_zone = next(zone for zone in report["zones"] if zone["zone"] == "reject")
    assert (reject_zone["count"], reject_zone["events"]) == approx((is_flagged.sum(), expected_matrix[1, 1]))


def test_rules_and_their_strategy_are_weighted(cli, save):
    frame = PATIENTS.assign(smoker=(PATIENTS.index % 4 == 0) * 1)
    report = cli.run_json(save(frame), *AT_FIVE_YEARS, "--threshold", 0.4, "--rule", "smoker")
    weights, is_case = compute_weights(frame), (frame.event == 1) & (frame.time <= 5)
    is_hit = frame.smoker == 1
    is_approved = ~is_hit & (frame.risk < 0.4)
    hit_rate, approved_rate = (np.average(is_case[mask], weights=weights[mask]) for mask in (is_hit, is_approved))
    assert (report["rules"][0]["hits"], report["rules"][0]["event_rate"]) == approx((150, hit_rate))
    zone = next(zone for zone in report["zones"] if zone["zone"] == "approve")
    assert (zone["count"], zone["event_rate"]) == approx((is_approved.sum(), approved_rate))
    expected_values = {"approval_rate": is_approved.mean(), "approved_bad_rate": approved_rate}
    assert get_values(report, expected_values) == approx(expected_values)


def test_predicted_labels_are_weighted_too(cli, save):
    frame = PATIENTS.assign(predicted=(PATIENTS.risk > 0.4).astype(int)).drop(columns="risk")
    report = cli.run_json(save(frame), "--truth", "event", "--predicted", "predicted", "--horizon", 5)
    is_case = (frame.event == 1) & (frame.time <= 5)
    expected_matrix = confusion_matrix(is_case, frame.predicted, sample_weight=compute_weights(frame))
    assert np.array(get_result(report)["confusion"]["counts"]) == approx(expected_matrix)


def test_each_sample_uses_its_own_censoring(cli, save):
    training = make_patients(seed=1, censoring_rate=0.01).assign(sample="train")
    report = cli.run_json(save(pd.concat([training, PATIENTS.assign(sample="test")])), *AT_FIVE_YEARS)
    assert get_values(report, SKSURV_VALUES, "test") == approx(SKSURV_VALUES, abs=1e-10)


def test_variable_bins_have_weighted_events_and_plain_counts(cli, save):
    frame = PATIENTS.assign(site=np.where(PATIENTS.index % 3, "north", "south"))
    (variable,) = cli.run_json(save(frame), *AT_FIVE_YEARS, "--variables")["variables"]
    events = (compute_weights(frame) * (frame.event == 1) * (frame.time <= 5)).groupby(frame.site).sum()
    assert {item["label"]: item["events"] for item in variable["bins"]} == approx(events.to_dict())
    assert {item["label"]: item["count"] for item in variable["bins"]} == approx({"north": 400, "south": 200})


def test_band_rates_are_kaplan_meier_estimates(cli, save):
    table = get_table(cli.run_json(save(PATIENTS), *AT_FIVE_YEARS, "--bands", "0.2,0.5"), "horizon_bands")
    bands = [PATIENTS.query(condition) for condition in ("risk >= 0.5", "0.2 <= risk < 0.5", "risk < 0.2")]
    expected_rates = [compute_kaplan_meier(band.time, band.event, 5)[0] for band in bands]
    assert [cell["value"] for cell in table.cumulative_event_rate] == approx(expected_rates)
    assert table.at_risk.tolist() == [(band.time >= 5).sum() for band in bands]


def test_vintage_has_each_matured_cell_and_no_other(cli, save):
    report = cli.run_json(save(LOANS), *AT_SIX_MONTHS)
    expected_cells = {
        (month, age): ((cohort.bad == 1) & (cohort.mob <= age)).mean()
        for month, cohort in LOANS.groupby("month")
        for age in range(1, cohort.mob.max() + 1)
    }
    assert get_cells(report) == approx(expected_cells)
    assert get_table(report, "vintage_triangle")["age:6"].tolist()[7:] == [""] * 5


def test_cohort_at_the_horizon_is_complete_and_a_younger_one_has_no_outcomes(cli, save):
    report, july = cli.run_json(save(LOANS), *AT_SIX_MONTHS), LOANS[LOANS.month == "2024-07"]
    assert get_values(report, ["roc_auc"], "2024-07")["roc_auc"] == approx(roc_auc_score(july.bad, july.pd))
    assert get_result(report, "2024-08")["rows_used"] == 0
    assert get_values(report, ["psi"], "2024-08")["psi"] > 0
    assert not any(finding["alarm"] or finding["kind"] == "immature" for finding in report["findings"])


@pytest.mark.parametrize(
    ("dropped_column", "options"),
    [
        ("report_month", ("--duration", "mob")),
        ("month", ("--duration", "mob")),
        ("mob", ("--duration", "report_month", "--date", "month")),
    ],
)
def test_snapshots_equal_one_row_for_each_loan(cli, save, dropped_column, options):
    expected = cli.run_json(save(LOANS, "loans.csv"), *AT_SIX_MONTHS)
    snapshots = to_snapshots(LOANS).drop(columns=dropped_column).sample(frac=1, random_state=0)
    report = cli.run_json(
        save(snapshots), "--truth", "dpd", "--positive", ">30", "--score", "pd", "--horizon", 6, *options
    )
    assert get_cells(report) == approx(get_cells(expected))
    for key in ("roc_auc", "c_index", "brier"):
        assert get_result(report)["metrics"][key] == approx(get_result(expected)["metrics"][key])
    assert report["rows"]["used"] == len(LOANS)


def test_saved_analysis_of_snapshots_reopens_with_the_same_cells(cli, save, tmp_path):
    analysis, options = tmp_path / "loans.scorelens", ("--truth", "dpd", "--positive", ">30", *AT_SIX_MONTHS)
    report = cli.run_json(save(to_snapshots(LOANS)), *options, "--save-analysis", analysis)
    assert cli.run_json(analysis)["vintage"] == report["vintage"]


def test_loans_without_their_early_snapshots_are_excluded(cli, save):
    snapshots = to_snapshots(LOANS).query("report_month >= '2024-04'")
    report = cli.run_json(save(snapshots), "--truth", "dpd", "--positive", ">30", *AT_SIX_MONTHS)
    assert {item["reason"]: item["count"] for item in report["rows"]["excluded"]}[
        "earlier snapshots are missing"
    ] == 300
    assert min(get_cells(report)) == ("2024-03", 1)


def test_two_durations_of_one_patient_are_no_snapshots(cli, save):
    report = cli.run_json(save(PATIENTS.assign(patient_id=PATIENTS.index // 2)), *AT_FIVE_YEARS)
    assert get_values(report, SKSURV_VALUES) == approx(SKSURV_VALUES, abs=1e-10)


CENSORED_FRAMES = {
    "time": PATIENTS,
    "plain names": PATIENTS.rename(columns={"event": "y", "risk": "score"}),
    "sorted": PATIENTS.sort_values("time"),
    "os_months": PATIENTS.rename(columns={"time": "os_months", "event": "death"}),
    "follow_up_days": PATIENTS.rename(columns={"time": "follow_up_days", "event": "y_true"}),
    "chinese": PATIENTS.rename(columns={"time": "随访时间", "event": "真实标签", "risk": "预测概率"}),
    "mob": LOANS,
    "snapshots": to_snapshots(LOANS).assign(bad=lambda frame: (frame.pop("dpd") > 30).astype(int)),
}


@pytest.mark.parametrize("name", CENSORED_FRAMES)
def test_censored_file_is_asked_for_its_horizon(cli, save, name):
    path = save(CENSORED_FRAMES[name])
    assert "--horizon" in cli.run_expecting_error(path)
    assert cli.run_json(path, "--horizon", 5)["horizon"] == 5
    assert cli.run_json(path, "--no-duration")["horizon"] is None


@pytest.mark.parametrize(
    ("truth", "column"), [("bad", "duration"), *product(["bad", "event"], ["time", "term", "mob", "follow_up"])]
)
def test_complete_outcomes_beside_a_time_column_are_not_asked(cli, save, truth, column):
    rng = np.random.default_rng(0)
    months = rng.integers(1, 60, 2000)
    risk = 1 / (1 + np.exp(1 + months / 25 + rng.normal(size=2000)))
    is_bad = rng.random(2000) < risk
    values = {
        "time": rng.uniform(0, 86_400, 2000),
        "term": np.where(is_bad, 12, 24) + 6 * rng.integers(0, 4, 2000),
        "duration": months + 12 * is_bad,
        "mob": months,  # An input of the model.
        "follow_up": np.where(is_bad, months, 60),
    }
    report = cli.run_json(save(pd.DataFrame({truth: is_bad * 1, "pd": risk, column: values[column]})))
    assert get_values(report, ["roc_auc"])["roc_auc"] == approx(roc_auc_score(is_bad, risk))
    assert "c_index" not in get_result(report)["metrics"]


@pytest.mark.parametrize(
    ("frame", "options", "expected_text"),
    [
        (PATIENTS.assign(time=PATIENTS.time.mask(PATIENTS.index == 7, -2.5)), AT_FIVE_YEARS, "has -2.5 on line 9"),
        (LOANS, (*AT_SIX_MONTHS[:-1], 18), "horizon 18 is beyond all follow-up: the longest “mob” is 12"),
        (LOANS, AT_SIX_MONTHS[:-2], "(--horizon)"),
        (LOANS.drop(columns="mob"), ("--horizon", 6), "(--duration)"),
        (LOANS.assign(mob=LOANS.mob.where(LOANS.bad == 1)), AT_SIX_MONTHS, "rows without an event"),
        (
            PATIENTS,
            ("--truth", "risk", "--predicted", "event", "--task", "regression", "--horizon", 5),
            "need an event",
        ),
    ],
)
def test_invalid_input_is_refused_with_its_value(cli, save, frame, options, expected_text):
    assert expected_text in cli.run_expecting_error(save(frame), *options)


def test_saved_analysis_keeps_the_horizon_and_accepts_young_loans(cli, save, tmp_path):
    analysis = tmp_path / "loans.scorelens"
    report = cli.run_json(save(LOANS), *AT_SIX_MONTHS, "--save-analysis", analysis)
    assert cli.run_json(analysis)["vintage"] == report["vintage"]
    young_loans = make_loans(seed=1, month_count=2).replace({"2024-01": "2025-01", "2024-02": "2025-02"})
    for index, frame in enumerate((young_loans, young_loans[["month", "pd"]])):
        result = get_result(cli.run_json(save(frame, f"young{index}.csv"), "--analysis", analysis))
        assert result["rows_used"] == 0 and result["metrics"]["psi"]["value"] < 0.1
    assert "(--duration)" in cli.run_expecting_error(
        save(young_loans.drop(columns="mob"), "b.csv"), "--analysis", analysis
    )
    assert "horizon of 6" in cli.run_expecting_error(tmp_path / "young0.csv", "--analysis", analysis, "--horizon", 1)


def test_plain_file_shows_nothing_of_it(cli):
    text = cli.run_text(get_demo_path("credit"))
    assert not [word for word in ("Vintage", "Time to event", "Harrell", "horizon") if word in text]
