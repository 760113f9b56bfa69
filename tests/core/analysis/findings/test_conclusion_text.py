"""The wording of conclusions, each on data that is designed to provoke a statistically wrong one."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics

from core.analysis.comparison import metric_differences
from core.analysis.findings.registry import collect_findings
from core.stats.metrics.calibration import compute_band_deviance_p
from core.views import summaries
from core.views.conclusions import build_overview_verdict, has_conclusions
from core.views.overview import metric_tables
from tests.core.datasets import make_binary_dataset, make_evaluator, make_regression_dataset, make_subset
from tests.core.views import helpers

RNG = np.random.default_rng(0)
RISK, NOISE, UNIFORM_DRAWS = RNG.normal(size=6000), RNG.normal(size=(4, 6000)), RNG.random(6000)
TRUTH = special.expit(RISK - 1) > UNIFORM_DRAWS


def describe_calibration(scores, truth=TRUTH):
    (text,) = summaries.summarize_calibration(make_evaluator(make_binary_dataset(truth, scores)))
    return text


def describe_comparison(tmp_path, options="", **logits):
    frame = pd.DataFrame({"y": TRUTH * 1} | {name: special.expit(column) for name, column in logits.items()})
    scores = " ".join(f"--score {name}" for name in logits)
    return summaries.summarize_comparison(helpers.build_evaluator(tmp_path, frame, f"--truth y {scores} {options}"))


def test_nonlinear_miscalibration_is_reported():
    scores = np.random.default_rng(1).uniform(0.1, 0.9, 6000)
    assert "in some bands" in describe_calibration(
        scores, scores + 0.15 * np.cos(5 * np.pi * (scores - 0.1)) > UNIFORM_DRAWS
    )


def test_slope_and_intercept_errors_are_both_reported():
    text = describe_calibration(special.expit(2 * RISK - 0.5))
    assert "fewer events than it predicts" in text and "too extreme" in text


def test_uninformative_probabilities_are_reported_as_such():
    assert "do not rise with the event rate" in describe_calibration(special.expit(NOISE[0] - 1))


def test_band_test_matches_likelihood_ratio():
    scores, events, size = np.array([0.2, 0.5, 0.7]), np.array([30, 45, 80]), 100
    truth = (np.arange(size) < events[:, None]).ravel()
    deviance = 2 * (stats.binom.logpmf(events, size, events / size) - stats.binom.logpmf(events, size, scores)).sum()
    result = compute_band_deviance_p(
        make_subset(make_binary_dataset(truth, scores.repeat(size))).get_probabilities("a")
    )
    assert result == pytest.approx(stats.chi2.sf(deviance, 3))


def test_calibration_breaks_tie_between_equal_rankings(tmp_path):
    ranking_text, calibration_text = describe_comparison(tmp_path, a=RISK, b=RISK - 1)
    assert "do not differ" in ranking_text and calibration_text.startswith("“b” is better calibrated than “a”")


def test_many_models_share_one_sentence_with_corrected_p(tmp_path):
    other_models = {
        name: RISK + noise_scale * noise for name, noise_scale, noise in zip("bcd", (0.5, 1, 2), NOISE, strict=False)
    }
    (text,) = describe_comparison(tmp_path, "--scale a=score", a=RISK, **other_models)
    assert text.startswith("“a” ranks better than “b”")
    assert text.endswith("). It is also ahead of “c”, “d”.")


def test_significant_tiny_difference_is_described_as_very_small(tmp_path):
    for offset, is_small in ((0.002, True), (0.2, False)):
        (text,) = describe_comparison(tmp_path, "--scale a=score", a=RISK + offset * TRUTH, b=RISK)
        assert "ranks better" in text and ("very small" in text) == is_small


def test_auc_difference_interval_is_clipped_to_one(tmp_path):
    frame = pd.DataFrame({"y": [0, 0, 1, 1, 0, 1], "a": [1, 2, 8, 9, 3, 7], "b": [6, 2, 1, 9, 8, 3]})
    result = helpers.build_evaluator(
        tmp_path, frame, "--truth y --score a --score b --task binary"
    ).subset.compare_aucs("a", "b")
    assert (result.value, result.high) == pytest.approx((5 / 9, 1))


@pytest.mark.parametrize(
    ("key", "reference_metric"),
    [("spearman", lambda *pair: stats.spearmanr(*pair).statistic), ("median_ae", metrics.median_absolute_error)],
)
def test_forecasts_can_be_ranked_on_bootstrap_only_metric(tmp_path, key, reference_metric):
    frame = pd.DataFrame({"y": RISK, "a": RISK + NOISE[0], "b": RISK + NOISE[1] / 3}).head(150)
    options = f"--truth y --predicted a --predicted b --rank-by {key} --bootstrap 100"
    evaluator = helpers.build_evaluator(tmp_path, frame, options)
    result = metric_differences.compute_difference(
        evaluator, metric_differences.get_ranking_metric(evaluator), "a", "b"
    )
    assert result.value == pytest.approx(reference_metric(frame.y, frame.a) - reference_metric(frame.y, frame.b))
    assert result.p < 0.001 and collect_findings(evaluator)[0].model == "b"


def test_class_probabilities_can_be_ranked_on_their_auc(tmp_path):
    truth = np.digitize(RISK[:150], [-0.5, 0.5])
    signal = np.eye(3)[truth]
    probabilities = {
        name: special.softmax(strength * signal + NOISE[:3, :150].T, axis=1)
        for name, strength in (("lr", 1), ("rf", 2))
    }
    columns = {f"{name}_{label}": p[:, index] for name, p in probabilities.items() for index, label in enumerate("xyz")}
    frame = pd.DataFrame({"truth": np.array(list("xyz"))[truth]} | columns)
    evaluator = helpers.build_evaluator(tmp_path, frame, "--rank-by roc_auc_macro --bootstrap 100")
    result = metric_differences.compute_difference(
        evaluator, metric_differences.get_ranking_metric(evaluator), "rf", "lr"
    )
    lr, rf = (metrics.roc_auc_score(truth, p, multi_class="ovr") for p in probabilities.values())
    assert result.value == pytest.approx(rf - lr) and 0 < result.low < result.value < result.high


@pytest.mark.parametrize(("factor", "expected_count"), [(0.88, 1), (0.98, 0)])
def test_regression_overview_reports_only_material_bias(factor, expected_count):
    actual = 100 + 30 * RISK
    evaluator = make_evaluator(make_regression_dataset(actual, factor * actual + NOISE[0]))
    assert has_conclusions(evaluator)
    assert build_overview_verdict(evaluator).headline.text.count("12.0% too low") == expected_count


def test_large_report_replaces_spearman_with_note(monkeypatch):
    monkeypatch.setattr(metric_tables, "_MAX_SPEARMAN_ROWS", 100)
    table = metric_tables.build_metrics_table(make_evaluator(make_regression_dataset(RISK, RISK + NOISE[0])))
    assert "Spearman correlation" not in [row[0] for row in table.rows] and "Spearman" in table.notes[0]
