"""Whether a model is any use: no skill, leakage, the naive forecast, and the defaults that compare models."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

from core.analysis.comparison.metric_differences import get_ranking_metric, rank_models
from core.analysis.findings.registry import collect_findings
from core.analysis.notices import collect_notices
from core.base.arrays import Weights
from core.stats.paired import run_balanced_accuracy_test
from core.views.conclusions import build_overview_verdict, has_conclusions
from core.views.findings import format_finding
from tests import skill_tables
from tests.core.datasets import make_binary_dataset, make_evaluator, make_regression_dataset
from tests.core.views.helpers import build_evaluator

LABEL_OPTIONS = "--truth y --predicted a --predicted b"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def list_findings(evaluator, kind):
    return [finding for finding in collect_findings(evaluator) if finding.kind == kind]


def evaluate_scores(frame):
    return make_evaluator(make_binary_dataset(frame.bad, frame.score))


def generate_labels(rng, truth, recall, false_positive_rate):
    return (rng.random(len(truth)) < np.where(truth, recall, false_positive_rate)) * 1


@pytest.mark.parametrize(
    ("row_count", "auc", "expected_kinds"),
    [(3000, 0.5, ["no_skill"]), (60, 0.66, ["too_few"]), (20, 0.5, []), (3000, 0.6, []), (3000, 0.9999, ["leak"])],
)
def test_scores_are_judged_by_the_interval_of_their_auc(rng, row_count, auc, expected_kinds):
    evaluator = evaluate_scores(skill_tables.generate_binormal_scores(rng, row_count, auc))
    findings = [finding for finding in collect_findings(evaluator) if finding.metric.key == "roc_auc"]
    assert [finding.kind for finding in findings] == expected_kinds
    assert any(finding.is_alarm for finding in findings) == (expected_kinds == ["no_skill"])


def test_the_overview_of_two_columns_shows_only_an_alarm_of_no_skill(rng):
    assert not has_conclusions(make_evaluator(make_binary_dataset([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])))
    assert not has_conclusions(evaluate_scores(skill_tables.generate_binormal_scores(rng, 3000, 0.75)))
    evaluator = evaluate_scores(skill_tables.generate_binormal_scores(rng, 3000, 0.5))
    assert has_conclusions(evaluator)
    assert "little or no better than chance" in build_overview_verdict(evaluator).headline.text


@pytest.mark.parametrize(("auc", "is_suggested"), [(0.495, False), (0.3, True)])
def test_noise_is_not_suggested_to_be_reversed(rng, auc, is_suggested):
    frame = skill_tables.generate_binormal_scores(rng, 3000, auc)
    frame["score"] *= np.sign(0.5 - metrics.roc_auc_score(frame.bad, frame.score))
    notices = collect_notices(evaluate_scores(frame))
    assert any("may run the other way" in str(notice.text) for notice in notices) == is_suggested


def test_a_constant_score_has_no_skill():
    assert list_findings(make_evaluator(make_binary_dataset(np.arange(500) % 5 == 0, np.full(500, 3.0))), "no_skill")


def test_a_screen_for_a_rare_class_has_skill_despite_its_low_kappa(tmp_path, rng):
    truth = rng.random(20_000) < 0.005
    frame = pd.DataFrame({"y": truth * 1, "a": generate_labels(rng, truth, 0.85, 0.3)})
    frame["b"] = generate_labels(rng, truth, 0.3, 0.3)
    assert metrics.cohen_kappa_score(frame.y, frame.a) < 0.04
    findings = list_findings(build_evaluator(tmp_path, frame, LABEL_OPTIONS), "no_skill")
    assert [finding.model for finding in findings] == ["b"]


@pytest.mark.parametrize(("slope", "noise", "has_skill"), [(0, 1, False), (0, 0, False), (0.1, 0, True)])
def test_amounts_need_an_r2_above_zero(rng, slope, noise, has_skill):
    signal = slope * rng.normal(size=5000)
    actual, predicted = 10 + signal + rng.normal(size=5000), 10 + signal + noise * rng.normal(size=5000)
    findings = list_findings(make_evaluator(make_regression_dataset(actual, predicted)), "no_skill")
    expected_values = [] if has_skill else [metrics.r2_score(actual, predicted)]
    assert [finding.value.value for finding in findings] == pytest.approx(expected_values)


def test_a_forecast_worse_than_the_previous_value_is_a_note_in_any_row_order(tmp_path, rng):
    frame = skill_tables.generate_random_walk(rng, 400, lag=5)
    (finding,) = list_findings(build_evaluator(tmp_path, frame.sample(frac=1, random_state=0), ""), "no_skill")
    assert not finding.is_alarm
    assert finding.reference.value == pytest.approx(frame.actual.diff().abs().mean())
    assert finding.value.value == pytest.approx((frame.actual - frame.forecast)[1:].abs().mean())
    assert "assumes a lead time of one period" in format_finding(finding)


@pytest.mark.parametrize("store_count", [3, 25])
def test_a_panel_is_compared_with_the_previous_value_of_each_store(tmp_path, rng, store_count):
    walks = [skill_tables.generate_random_walk(rng, 60, lag=4).assign(store=f"s{i}") for i in range(store_count)]
    frame = pd.concat(walks, ignore_index=True)
    evaluator = build_evaluator(tmp_path, frame, "")
    (finding,) = (finding for finding in collect_findings(evaluator) if finding.priority == 0)
    assert finding.reference.value == pytest.approx(frame.groupby("store").actual.diff().abs().mean())


def test_a_forecast_that_misses_the_weekly_season_is_compared_with_last_week(tmp_path, rng):
    frame = skill_tables.generate_random_walk(rng, 350, lag=1)
    frame["actual"] = 100 + np.tile([0, 40, 0, 40, 0, 40, 20], 50) + rng.normal(size=350)
    frame["forecast"] = frame.actual + rng.normal(0, 6, 350)
    (finding,) = list_findings(build_evaluator(tmp_path, frame, ""), "no_skill")
    assert (finding.lag.value, finding.reference.value) == pytest.approx((7, frame.actual.diff(7).abs().mean()))


def test_the_true_mean_of_an_unpredictable_series_is_not_accused(tmp_path, rng):
    frame = skill_tables.generate_random_walk(rng, 400, lag=1)
    frame = frame.assign(actual=rng.normal(100, 5, 400), forecast=rng.normal(100, 0.1, 400))
    assert not list_findings(build_evaluator(tmp_path, frame, "--truth actual --predicted forecast"), "no_skill")


@pytest.mark.parametrize("options", ["", "--rank-by accuracy"])
def test_a_model_that_flags_no_row_never_wins(tmp_path, rng, options):
    truth = rng.random(4000) < 0.05
    frame = pd.DataFrame({"y": truth * 1, "a": 0, "b": generate_labels(rng, truth, 0.7, 0.15)})
    evaluator = build_evaluator(tmp_path, frame, f"{LABEL_OPTIONS} {options}")
    assert rank_models(evaluator) == ["b", "a"]
    assert [finding.model for finding in list_findings(evaluator, "better")] == ([] if options else ["b"])
    assert "predicts “0” for every row" in format_finding(list_findings(evaluator, "no_skill")[0])


@pytest.mark.parametrize(("event_rate", "expected_key"), [(0.4, "accuracy"), (0.2, "balanced_accuracy")])
def test_imbalanced_labels_are_ranked_by_balanced_accuracy(tmp_path, rng, event_rate, expected_key):
    truth = rng.random(1000) < event_rate
    frame = pd.DataFrame({"y": truth * 1} | {name: generate_labels(rng, truth, 0.7, 0.2) for name in "ab"})
    assert get_ranking_metric(build_evaluator(tmp_path, frame, LABEL_OPTIONS)).key == expected_key


@pytest.mark.parametrize(("zero_share", "expected_key"), [(0.2, "mae"), (0.8, "rmse")])
def test_mostly_zero_amounts_are_ranked_by_rmse(tmp_path, rng, zero_share, expected_key):
    means = rng.gamma(2, 50, 1000)
    frame = pd.DataFrame(
        {"y": means * (rng.random(1000) > zero_share), "a": means / 100, "b": means * (1 - zero_share)}
    )
    evaluator = build_evaluator(tmp_path, frame, LABEL_OPTIONS)
    assert (get_ranking_metric(evaluator).key, rank_models(evaluator)[0]) == (expected_key, "b")


def test_balanced_accuracy_test_matches_scikit_learn_and_holds_its_level(rng):
    p_values = []
    for _ in range(400):
        truth = rng.choice(3, 200, p=[0.85, 0.1, 0.05])
        a, b = (np.where(rng.random(200) < 0.7, truth, (truth + 1) % 3) for _ in range(2))
        difference = run_balanced_accuracy_test(a == truth, b == truth, truth, Weights())
        p_values.append(difference.p)
    expected = metrics.balanced_accuracy_score(truth, a) - metrics.balanced_accuracy_score(truth, b)
    assert difference.value == pytest.approx(expected)
    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.075


def test_a_lead_in_accuracy_that_costs_recall_is_a_trade_off(tmp_path, rng):
    truth = rng.random(4000) < 0.35
    frame = pd.DataFrame({"y": truth * 1, "a": generate_labels(rng, truth, 0.55, 0.02)})
    frame["b"] = generate_labels(rng, truth, 0.9, 0.3)
    (finding,) = list_findings(build_evaluator(tmp_path, frame, LABEL_OPTIONS), "trade_off")
    assert (finding.model, finding.other_metric.key) == ("a", "recall")
    assert finding.reference.value == pytest.approx(metrics.recall_score(frame.y, frame.b))


@pytest.mark.parametrize(("noise_of_a", "is_reversed"), [(1.5, True), (0.0, False)])
def test_a_winner_that_loses_in_most_segments_is_a_trade_off(tmp_path, rng, noise_of_a, is_reversed):
    product, risk = rng.integers(0, 3, 6000), rng.normal(size=6000)
    is_bad = rng.random(6000) < special.expit(2 * product + risk - 3)
    frame = pd.DataFrame({"y": is_bad * 1, "product": np.array(list("pqr"))[product], "b": risk})
    frame["a"] = 3 * product + risk + noise_of_a * rng.normal(size=6000)
    evaluator = build_evaluator(tmp_path, frame, "--truth y --score a --score b --group product")
    texts = [format_finding(finding) for finding in list_findings(evaluator, "trade_off")]
    assert ["“a” leads “b” overall, but is behind in 3 of 3 segments" in text for text in texts] == [True] * is_reversed


def test_one_default_threshold_rule_serves_all_models(tmp_path, rng):
    frame = skill_tables.generate_loans(rng, 4000, mean_logit=-0.7)
    frame["weak"] = special.expit(0.2 * special.logit(frame.pd) - 0.5 + rng.normal(0, 0.1, 4000))
    false_positive_rates, recalls, _ = metrics.roc_curve(frame.bad, frame.pd)
    assert build_evaluator(tmp_path, frame, "--truth bad --score pd").get_policy("pd").threshold == 0.5
    evaluator = build_evaluator(tmp_path, frame, "--truth bad --score pd --score weak")
    counts = evaluator.get_counts("pd")
    youden = counts.tp / (counts.tp + counts.fn) - counts.fp / (counts.fp + counts.tn)
    assert youden == pytest.approx((recalls - false_positive_rates).max())
    assert evaluator.replace_config(shares_default_threshold_rule=False).get_policy("pd").threshold == 0.5
