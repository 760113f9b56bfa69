"""Findings and intervals for rows that depend on each other in time. The benchmark measures the rates."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from core.analysis.findings.status import collect_report_findings
from core.stats.metrics import CALIBRATION, REGRESSION
from core.views.findings import format_finding
from tests import realistic_tables
from tests.core.views import helpers
from tests.realistic_tables import SCENARIOS

DEPENDENT_TABLES = ["seasonal", "autocorrelated", "panel", "correlated defaults"]


def list_findings(evaluator, kind):
    return [finding for finding in collect_report_findings(evaluator) if finding.kind == kind]


def make_months(row_counts, logit_shifts=0.0, odds_factors=1.0):
    rng = np.random.default_rng(0)
    logits = rng.normal(-1.5, 1.2, sum(row_counts)) + np.repeat(
        np.broadcast_to(logit_shifts, len(row_counts)), row_counts
    )
    true_logits = logits + np.repeat(np.broadcast_to(np.log(odds_factors), len(row_counts)), row_counts)
    months = pd.period_range("2024-01", periods=len(row_counts), freq="M").repeat(row_counts)
    truth = rng.random(len(logits)) < special.expit(true_logits)
    return pd.DataFrame({"month": months, "bad": truth * 1, "pd": special.expit(logits)})


@pytest.mark.parametrize("name", DEPENDENT_TABLES)
def test_sound_models_are_rarely_accused(name):
    assert SCENARIOS[name].count_accusations(5) <= 1


@pytest.mark.parametrize("name", DEPENDENT_TABLES)
def test_a_lasting_fault_is_found_and_dated(name):
    found_count, dated_count = SCENARIOS[name].count_detections(4)
    assert found_count == 4 and dated_count >= 3


def test_a_lasting_bias_is_one_alarm():
    findings = collect_report_findings(SCENARIOS["seasonal"].build_evaluator(True, 0))
    assert [(finding.kind, finding.group.name) for finding in findings if finding.is_alarm] == [("biased", "2025-05")]


def test_shocks_are_one_note_with_their_size():
    (note,) = list_findings(SCENARIOS["panel"].build_evaluator(False, 0), "varies")
    assert note.spread.value == pytest.approx(1.96 * 0.04, rel=0.35)
    assert f"±{note.spread.text}" in format_finding(note)


def test_the_interval_of_observed_expected_is_that_of_the_months(tmp_path):
    frame = realistic_tables.generate_correlated_defaults(np.random.default_rng(0), False)
    ratio = helpers.build_evaluator(tmp_path, frame, "").evaluate_metric(CALIBRATION["observed_expected"], "pd")
    totals = frame.groupby("month")[["bad", "pd"]].sum()
    low, high = stats.ttest_1samp(totals.bad / totals.pd, 1).confidence_interval()
    assert ratio.high - ratio.low == pytest.approx(high - low, rel=0.1)


def test_the_bias_interval_of_a_series_covers_zero():
    evaluators = [SCENARIOS["autocorrelated"].build_evaluator(False, seed) for seed in range(20)]
    biases = [evaluator.evaluate_metric(REGRESSION["bias"], "forecast") for evaluator in evaluators]
    assert sum(bias.low < 0 < bias.high for bias in biases) >= 17


def test_a_store_of_a_panel_can_be_biased_alone(tmp_path):
    frame = realistic_tables.generate_panel(np.random.default_rng(0), False)
    frame.loc[frame.store == "s7", "forecast"] *= 0.8
    (alarm,) = list_findings(helpers.build_evaluator(tmp_path, frame, "--group store"), "biased")
    assert [group.name for group in alarm.groups] == ["s7"]


def test_amounts_of_a_changing_population_are_no_series(tmp_path):
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(360, size=6000), "D")
    predicted = rng.normal(100, 10, 6000) + 15 * (dates.month == 12)
    frame = pd.DataFrame({"date": dates, "actual": rng.normal(predicted, 5), "predicted": predicted})
    (alarm,) = list_findings(helpers.build_evaluator(tmp_path, frame, ""), "shifted")
    assert alarm.group.name == "2024-12"


def test_a_tiny_first_period_is_pooled_with_the_next(tmp_path):
    frame = make_months([12, 1000, 1000, 1000, 1000], [0, 0, 0, 0, 1])
    evaluator = helpers.build_evaluator(tmp_path, frame, "")
    (alarm,) = list_findings(evaluator, "shifted")
    assert (alarm.group.name, alarm.against) == ("2024-05", "2024-01 – 2024-02")
    assert [period.reference and period.reference.subset.row_count for period in evaluator.grouping.periods] == [
        *[None] * 2,
        *[1012] * 3,
    ]
    chosen_reference = helpers.build_evaluator(tmp_path, frame, "--baseline 2024-01").grouping.periods[-1].reference
    assert chosen_reference.subset.row_count == 12


def test_an_odd_first_period_is_named_once_and_hides_no_later_shift(tmp_path):
    frame = make_months([1000] * 6, [1, 0, 0, 0, 0, 1])
    alarms = list_findings(helpers.build_evaluator(tmp_path, frame, ""), "shifted")
    assert sorted((group.name, alarm.against) for alarm in alarms for group in alarm.groups) == [
        ("2024-01", "2024-02"),
        ("2024-06", "2024-02"),
    ]


def test_periods_too_small_to_test_alone_are_tested_together(tmp_path):
    frame = make_months([20] * 48, odds_factors=[1] * 32 + [4] * 16)
    alarms = list_findings(helpers.build_evaluator(tmp_path, frame, ""), "miscalibrated")
    (lasting,) = (alarm for alarm in alarms if alarm.is_lasting)
    assert "2026-07" <= lasting.group.name <= "2026-11"


@pytest.mark.parametrize(
    ("odds_factors", "expected_month"),
    [([1] * 11 + [2.5], "2024-12"), ([1] * 4 + [2.5] + [1] * 7, "2024-05"), ([0.5, 2], "2024-02")],
)
def test_one_bad_month_is_named_alone(tmp_path, odds_factors, expected_month):
    frame = make_months([2000] * len(odds_factors), odds_factors=odds_factors)
    alarms = list_findings(helpers.build_evaluator(tmp_path, frame, ""), "miscalibrated")
    assert [(group.name, alarm.is_lasting) for alarm in alarms for group in alarm.groups if group.name] == [
        (expected_month, False)
    ]


@pytest.mark.parametrize("month_count", [6, 12])
def test_a_gradual_drift_is_found(tmp_path, month_count):
    frame = make_months([3000] * month_count, odds_factors=np.linspace(1, 2.2, month_count))
    evaluator = helpers.build_evaluator(tmp_path, frame, "")
    assert any(alarm.is_lasting for alarm in list_findings(evaluator, "miscalibrated"))
    assert not list_findings(evaluator, "varies")
