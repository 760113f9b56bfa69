"""Diagnostic and calibration metrics, checked against reference implementations and worked examples."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

from core.base import concurrency
from core.stats.isotonic import fit_isotonic
from core.stats.metrics import CALIBRATION, RANKING
from core.stats.metrics.calibration import compute_calibration_in_the_large_p
from core.stats.metrics.diagnostic import AT_PREVALENCE, BENEFIT, DIAGNOSTIC
from core.stats.metrics.probability import Probabilities
from core.stats.sweep import ConfusionCounts, ThresholdSweep
from tests.core.datasets import WEIGHTINGS, generate_scores, generate_weights


def get_value_and_interval(metric_value):
    return metric_value.value, metric_value.low, metric_value.high


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("decimals", [1, 12])
def test_partial_auc_agrees_with_scikit_learn(decimals, weighting):
    (truth, scores), weights = generate_scores(0, decimals=decimals), generate_weights(weighting, 300)
    sweep = ThresholdSweep.from_scores(truth, scores, weights)
    expected = sk.roc_auc_score(truth, scores, sample_weight=weights.row_weights, max_fpr=0.1)
    assert RANKING["partial_auc"].evaluate(sweep).value == pytest.approx(expected, abs=1e-12)


def test_likelihood_and_odds_ratios_agree_with_scipy():
    counts = ConfusionCounts(231.0, 32.0, 27.0, 54.0)
    for key, flagged in (("lr_positive", (231, 32)), ("lr_negative", (27, 54))):
        risk = stats.contingency.relative_risk(flagged[0], 258, flagged[1], 86)
        expected = risk.relative_risk, *risk.confidence_interval()
        assert get_value_and_interval(DIAGNOSTIC[key].evaluate(counts)) == pytest.approx(expected)
    odds = stats.contingency.odds_ratio([[231, 32], [27, 54]], kind="sample")
    assert get_value_and_interval(DIAGNOSTIC["odds_ratio"].evaluate(counts)) == pytest.approx(
        (odds.statistic, *odds.confidence_interval())
    )


def test_empty_cell_gets_no_continuity_correction():
    metric_values = [metric.evaluate(ConfusionCounts(5.0, 0.0, 0.0, 9.0)) for metric in DIAGNOSTIC.metrics]
    assert [get_value_and_interval(metric_value) for metric_value in metric_values] == [
        (None, None, None),
        (0, None, None),
        (None, None, None),
    ]
    assert metric_values[0].reason and metric_values[2].reason


def test_predictive_values_at_another_prevalence():
    """Of 1,000 people 100 are ill: 90 of them test positive, as do 180 of the 900 others."""
    ppv, npv = (
        metric.evaluate(ConfusionCounts(45.0, 10.0, 5.0, 40.0, prevalence=0.1)) for metric in AT_PREVALENCE.metrics
    )
    assert (ppv.value, npv.value) == pytest.approx((90 / 270, 720 / 730))
    margins = 1.959964 * np.array([-1, 1])
    odds = 90 / 180 * np.exp(margins * np.sqrt(0.1 / (0.9 * 50) + 0.8 / (0.2 * 50)))
    assert (ppv.low, ppv.high) == pytest.approx(odds / (1 + odds))
    odds = 720 / 10 * np.exp(margins * np.sqrt(0.9 / (0.1 * 50) + 0.2 / (0.8 * 50)))
    assert (npv.low, npv.high) == pytest.approx(odds / (1 + odds))


def test_net_benefit():
    """At a threshold of 0.2, four false positives cancel one true positive."""
    gains = np.repeat([1, -0.25, 0], [30, 20, 50])
    expected = 0.25, *stats.norm.interval(0.95, 0.25, gains.std() / 10)
    assert get_value_and_interval(
        BENEFIT["net_benefit"].evaluate(ConfusionCounts(30.0, 20.0, 10.0, 40.0, threshold_probability=0.2))
    ) == pytest.approx(expected)


@pytest.mark.parametrize("low_is_positive", [False, True])
def test_the_calibration_tests_follow_their_formulas(low_is_positive):
    y, p = generate_scores(1, 200, 12, strength=0.7)
    probabilities = Probabilities(
        ThresholdSweep.from_scores(y, 1 - p if low_is_positive else p, low_is_positive=low_is_positive), True
    )
    z = (y - p) @ (1 - 2 * p) / np.sqrt((1 - 2 * p) ** 2 @ (p * (1 - p)))
    assert CALIBRATION["spiegelhalter_p"].evaluate(probabilities).value == pytest.approx(2 * stats.norm.sf(abs(z)))
    observed, expected = (column[p.argsort()].reshape(10, -1).sum(axis=1) for column in (y, p))
    statistic = stats.chisquare([*observed, *(20 - observed)], [*expected, *(20 - expected)]).statistic
    assert CALIBRATION["hosmer_lemeshow_p"].evaluate(probabilities).value == pytest.approx(stats.chi2.sf(statistic, 10))
    z = (y - p).sum() / np.sqrt(p @ (1 - p))
    assert z < 0 and compute_calibration_in_the_large_p(probabilities) == pytest.approx(2 * stats.norm.sf(abs(z)))


def test_calibration_in_the_large_is_not_overstated_for_few_events():
    probabilities = Probabilities(ThresholdSweep.from_scores(np.arange(300) < 10, np.full(300, 0.01)), True)
    assert compute_calibration_in_the_large_p(probabilities) == pytest.approx(2 * stats.binom.sf(9, 300, 0.01), rel=0.5)


@pytest.mark.parametrize("weighting", ["none", "both"])
@pytest.mark.parametrize(("decimals", "strength"), [(1, 1), (12, 1), (12, -1), (2, 30)])
def test_the_isotonic_fit_agrees_with_scikit_learn(decimals, strength, weighting, monkeypatch):
    monkeypatch.setattr(concurrency, "_BLOCK_ROWS", 32)
    (truth, scores), weights = generate_scores(2, 600, decimals, strength), generate_weights(weighting, 600)
    row_weights, sweep = weights.to_array(600), ThresholdSweep.from_scores(truth, scores, weights)
    expected, pools = IsotonicRegression().fit_transform(scores, truth, sample_weight=row_weights), fit_isotonic(sweep)
    assert pools.event_rates[pools.last_keys.searchsorted(-scores)] == pytest.approx(expected, abs=1e-12)
    gain = np.average((scores - truth) ** 2 - (expected - truth) ** 2, weights=row_weights)
    assert CALIBRATION["miscalibration"].evaluate(Probabilities(sweep, True)).value == pytest.approx(gain, abs=1e-12)
