"""The findings that injected faults give, and none for correct models. The benchmark measures the rates."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special

from core.analysis.findings.registry import collect_findings
from core.views.findings import format_finding
from core.views.summaries import build_report_summary, summarize_segments
from tests import fault_injection
from tests.core.datasets import make_binary_dataset, make_evaluator, with_samples
from tests.core.views import helpers
from tests.fault_injection import GroupDesign

MONTHS, SHOPS = GroupDesign("month", 24, 150), GroupDesign("shop", 8, 2000)


def list_alarms(evaluator):
    return [finding for finding in collect_findings(evaluator) if finding.is_alarm]


@pytest.mark.parametrize("design", [MONTHS, GroupDesign("shop", 8, 500)])
@pytest.mark.parametrize(
    "generate_dataset",
    [
        fault_injection.generate_probabilities,
        fault_injection.generate_labels,
        fault_injection.generate_poisson_like_errors,
    ],
)
def test_false_alarm_rate_is_low(generate_dataset, design):
    assert fault_injection.estimate_alarm_rate(generate_dataset, design, None, 20) <= 0.15


def test_excess_events_are_reported_with_ratio():
    evaluator = fault_injection.build_evaluator(
        fault_injection.generate_probabilities, GroupDesign(None, 1, 3000), "level"
    )
    (alarm,) = list_alarms(evaluator)
    dataset = evaluator.dataset
    assert alarm.ratio.value == pytest.approx(dataset.truth.sum() / dataset.models[0].values.sum())
    assert "more events than it predicts" in format_finding(alarm)


@pytest.mark.parametrize(
    ("logit_scale", "expected_text"), [(2.0, "too extreme"), (0.5, "under-confident"), (1.0, "is well calibrated")]
)
def test_summary_describes_calibration_slope(logit_scale, expected_text):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=4000)
    dataset = make_binary_dataset(rng.random(4000) < special.expit(logits), special.expit(logit_scale * logits))
    assert expected_text in build_report_summary(make_evaluator(dataset))[-1]


def test_significant_but_small_effect_is_no_alarm():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.1, 0.3, 200_000)
    assert not list_alarms(make_evaluator(make_binary_dataset(rng.random(200_000) < 1.05 * scores, scores)))


@pytest.mark.parametrize(
    "generate_dataset", [fault_injection.generate_proportional_errors, fault_injection.generate_poisson_like_errors]
)
def test_bias_is_reported_only_for_the_biased_segment(generate_dataset):
    evaluator = fault_injection.build_evaluator(generate_dataset, SHOPS, "level")
    (alarm,) = list_alarms(evaluator)
    actual, predicted = (
        values[SHOPS.fault_mask] for values in (evaluator.dataset.truth, evaluator.dataset.models[0].values)
    )
    assert f"predicts {1 - predicted.sum() / actual.sum():.1%} too low in “s02”" in format_finding(alarm)


def test_small_segment_with_large_relative_errors_is_worse():
    segment_alarms = list_alarms(
        fault_injection.build_evaluator(fault_injection.generate_proportional_errors, SHOPS, "drop")
    )
    assert [(finding.kind, finding.group.name) for finding in segment_alarms] == [("worse", "s02")]


def test_a_segment_with_narrow_scores_is_harder_and_no_alarm():
    evaluator = fault_injection.build_evaluator(fault_injection.generate_probabilities, GroupDesign("shop", 2, 20_000))
    (harder,) = (finding for finding in collect_findings(evaluator) if finding.kind == "harder")
    assert (harder.group.name, list_alarms(evaluator)) == ("s01", [])
    assert harder.expected.value == pytest.approx(harder.value.value, abs=0.02)


@pytest.mark.parametrize(("fault", "kind"), [("shift", "shifted"), ("gross drop", "worse")])
def test_persistent_change_is_detected_by_pooling_small_months(fault, kind):
    (alarm,) = (
        finding
        for finding in list_alarms(
            fault_injection.build_evaluator(fault_injection.generate_probabilities, GroupDesign("month", 24, 60), fault)
        )
        if finding.kind == kind
    )
    assert alarm.is_lasting and "2025-03" <= alarm.group.name <= "2025-07"


def test_small_groups_are_reported_as_inconclusive():
    text = " ".join(
        build_report_summary(
            fault_injection.build_evaluator(fault_injection.generate_probabilities, GroupDesign("month", 6, 50))
        )
    )
    assert "too few rows" in text and "too small" in text and "is stable" not in text
    text = " ".join(
        summarize_segments(
            fault_injection.build_evaluator(fault_injection.generate_probabilities, GroupDesign("shop", 4, 60))
        )
    )
    assert "runs from" in text and "too small" in text and "No segment" not in text


def test_random_splits_of_small_dataset_raise_no_alarm():
    rng = np.random.default_rng(0)
    truth = rng.random(113) < 0.36
    dataset = make_binary_dataset(truth, rng.exponential(100 + 150 * truth))
    splits = [with_samples(dataset, rng.choice(["train", "test"], 113)) for _ in range(10)]
    assert not any(list_alarms(make_evaluator(split)) for split in splits)


def test_autocorrelated_errors_are_not_reported_as_bias(tmp_path):
    alarm_counts = {"": 0, "--no-date": 0}
    for seed in range(12):
        errors = signal.lfilter([1], [1, -0.85], np.random.default_rng(seed).normal(0, 20, 200))
        frame = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=200), "actual": 200 + errors})
        frame["forecast"] = np.resize([199.5, 200.5], 200)
        for extra_options in alarm_counts:
            evaluator = helpers.build_evaluator(
                tmp_path, frame, f"--truth actual --predicted forecast --task regression {extra_options}"
            )
            alarm_counts[extra_options] += any(finding.kind == "biased" for finding in collect_findings(evaluator))
    assert alarm_counts[""] <= 2 < 4 <= alarm_counts["--no-date"]


def test_interval_undercoverage_is_an_alarm(tmp_path):
    rng = np.random.default_rng(0)
    forecast = rng.uniform(100, 200, 500)
    frame = pd.DataFrame({"actual": rng.normal(forecast, 10), "forecast": forecast})

    def list_alarm_texts(half_width):
        limits = frame.assign(forecast_p10=forecast - half_width, forecast_p90=forecast + half_width)
        return list(map(format_finding, list_alarms(helpers.build_evaluator(tmp_path, limits, ""))))

    coverage = ((frame.actual - forecast).abs() <= 7).mean()
    assert list_alarm_texts(7) == [
        f"The limits of “forecast” hold {coverage:.1%} of the actual values, where they claim 80.0%."
    ]
    assert list_alarm_texts(12.8) == []


def summarize_synthetic_model(shift=0.0, noise=0.0, inflation=0.0):
    """Return the summary text for a model with an out-of-time `shift` or `noise`, or with inflated log-odds."""
    rng = np.random.default_rng(0)
    is_oot = np.arange(20_000) % 2
    logits = rng.normal(-1.5, 1.2, len(is_oot)) + shift * is_oot
    truth = rng.random(len(is_oot)) < 1 / (1 + np.exp(-logits))
    scores = 1 / (1 + np.exp(-logits - inflation - noise * is_oot * rng.normal(size=len(is_oot))))
    return " ".join(
        build_report_summary(
            make_evaluator(with_samples(make_binary_dataset(truth, scores), np.array(["train", "oot"])[is_oot]))
        )
    )


def test_correct_model_raises_no_alarm():
    text = summarize_synthetic_model()
    assert "is stable" in text
    assert "worse" not in text
    assert "is well calibrated" in text


@pytest.mark.parametrize(
    ("fault", "expected_text"),
    [
        ({"shift": 1}, "shifted markedly"),
        ({"noise": 1}, "is worse in “oot” than in “train”"),
        ({"inflation": 0.6}, "poorly calibrated"),
    ],
)
def test_summary_describes_fault(fault, expected_text):
    assert expected_text in summarize_synthetic_model(**fault)
