"""Order-based metrics: top-2 accuracy, weighted kappa, Spearman's correlation, and interval coverage."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from core.base import concurrency
from core.base.arrays import Weights
from core.stats.metrics import CLASS_PROBABILITY, REGRESSION
from core.stats.metrics.matrix import ORDINAL, ConfusionMatrix, OrdinalMatrix
from core.stats.metrics.multiclass import ClassScores
from core.stats.metrics.regression import PREDICTION_INTERVALS, RegressionErrors
from tests.core.datasets import WEIGHTINGS, generate_weights


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_top_two_accuracy_agrees_with_scikit_learn(weighting):
    rng, weights = np.random.default_rng(0), generate_weights(weighting, 200)
    truth, scores = rng.integers(0, 4, 200), rng.dirichlet(np.ones(4), 200)
    metric_value = CLASS_PROBABILITY["top2_accuracy"].evaluate(ClassScores(truth, tuple(scores.T), weights))
    assert metric_value.value == pytest.approx(
        sk.top_k_accuracy_score(truth, scores, sample_weight=weights.row_weights)
    )


def test_top_two_tie_counts_its_expected_fraction():
    scores = ClassScores(np.array([1]), tuple(np.array([[0.7], [0.1], [0.1], [0.1]])))
    assert CLASS_PROBABILITY["top2_accuracy"].evaluate(scores).value == pytest.approx(1 / 3)


@pytest.mark.parametrize("kind", ["linear", "quadratic"])
def test_weighted_kappa_agrees_with_scikit_learn_in_the_given_order(kind):
    rng, weights, ranks = np.random.default_rng(0), generate_weights("both", 200), np.array([2, 0, 3, 1])
    truth = rng.integers(0, 4, 200)
    predicted = np.where(rng.random(200) < 0.5, truth, rng.integers(0, 4, 200))
    matrix, metric = ConfusionMatrix.from_labels(truth, predicted, 4, weights), ORDINAL[f"kappa_{kind}"]
    expected = sk.cohen_kappa_score(ranks[truth], ranks[predicted], weights=kind, sample_weight=weights.row_weights)
    assert metric.evaluate(OrdinalMatrix(matrix, tuple(ranks))).value == pytest.approx(expected)
    assert metric.evaluate(OrdinalMatrix(matrix, None)).reason


@pytest.mark.parametrize("decimals", [0, 12])
@pytest.mark.parametrize("weighting", ["none", "count"])
def test_spearman_agrees_with_scipy(weighting, decimals, monkeypatch):
    monkeypatch.setattr(concurrency, "_BLOCK_ROWS", 16)
    rng, weights = np.random.default_rng(0), generate_weights(weighting, 200)
    actual = rng.normal(size=200).round(decimals)
    predicted = np.exp(rng.normal(actual)).round(decimals)
    row_indices = np.repeat(np.arange(200), 1 if weights.count is None else weights.count.astype(int))
    expected = stats.spearmanr(actual[row_indices], predicted[row_indices]).statistic
    assert REGRESSION["spearman"].evaluate(RegressionErrors(actual, predicted, weights)).value == pytest.approx(
        expected
    )


def test_coverage_is_inclusive_and_excludes_rows_without_limits():
    actual, low, high = np.array([[1, 5, 9, 4, 7], [1, 2, 3, 5, np.nan], [3, 5, 8, 6, 9]], float)
    errors = RegressionErrors(actual, actual, Weights(count=np.array([1.0, 2, 1, 1, 9])), (low, high))
    coverage, width = (metric.evaluate(errors) for metric in PREDICTION_INTERVALS.metrics)
    assert (coverage.value, width.value) == pytest.approx((3 / 5, (2 + 6 + 5 + 1) / 5))
    assert (coverage.low, coverage.high) == pytest.approx(tuple(stats.binomtest(3, 5).proportion_ci(method="wilson")))
