"""The intervals of F1, kappa and macro AUC against published formulas and the jackknife."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from core.base.arrays import Weights
from core.stats.metrics import AT_THRESHOLD, CLASS_PROBABILITY, MULTICLASS, ORDINAL
from core.stats.metrics.matrix import ConfusionMatrix, OrdinalMatrix
from core.stats.metrics.multiclass import ClassScores
from core.stats.sweep import ConfusionCounts

Z = stats.norm.ppf(0.975)


def compute_fleiss_interval(table, agreement):
    """Return the interval from equations 7 to 9 of Fleiss, Cohen and Everitt (1969)."""
    p = table / table.sum()
    rows, columns = p.sum(axis=1), p.sum(axis=0)
    observed, chance = (agreement * p).sum(), rows @ agreement @ columns
    mean_weights = (agreement @ columns)[:, None] + rows @ agreement
    squares = (p * (agreement * (1 - chance) - mean_weights * (1 - observed)) ** 2).sum()
    variance = (squares - (observed * chance - 2 * chance + observed) ** 2) / (table.sum() * (1 - chance) ** 4)
    return (observed - chance) / (1 - chance) + np.array([-Z, Z]) * variance**0.5


def build_matrix(table):
    actual, predicted = np.indices(table.shape).reshape(2, -1)
    return ConfusionMatrix.from_labels(actual, predicted, len(table), Weights(count=table.ravel() * 1.0))


def get_interval(metric, metric_input):
    metric_value = metric.evaluate(metric_input)
    return metric_value.low, metric_value.high


@pytest.mark.parametrize("seed", range(5))
def test_kappa_interval_equals_the_published_formula(seed):
    table = np.random.default_rng(seed).integers(1, 30, (4, 4)) + 25 * np.eye(4, dtype=int)
    matrix, distances = build_matrix(table), abs(np.arange(4)[:, None] - np.arange(4)) / 3
    expected = compute_fleiss_interval(table, np.eye(4))
    assert get_interval(MULTICLASS["kappa"], matrix.get_per_class_counts(1.0)) == pytest.approx(expected)
    for key, power in (("kappa_linear", 1), ("kappa_quadratic", 2)):
        expected = compute_fleiss_interval(table, 1 - distances**power)
        assert get_interval(ORDINAL[key], OrdinalMatrix(matrix, (0, 1, 2, 3))) == pytest.approx(expected)
    (tn, fp), (fn, tp) = table[:2, :2].tolist()
    expected = compute_fleiss_interval(table[:2, :2], np.eye(2))
    assert get_interval(AT_THRESHOLD["kappa"], ConfusionCounts(tp, fp, fn, tn)) == pytest.approx(expected)


def test_constant_prediction_has_no_kappa_interval():
    assert get_interval(AT_THRESHOLD["kappa"], ConfusionCounts(0, 0, 13, 57)) == (None, None)


def test_f1_interval_is_wilsons_for_the_jaccard_index():
    jaccard = np.array(stats.binomtest(30, 30 + 12 + 9).proportion_ci(method="wilson"))
    expected = 2 * jaccard / (1 + jaccard)
    assert get_interval(AT_THRESHOLD["f1"], ConfusionCounts(30, 12, 9, 200)) == pytest.approx(expected)


def test_macro_auc_variance_is_close_to_the_jackknifes():
    rng, row_count = np.random.default_rng(0), 120
    truth = rng.integers(0, 3, row_count)
    scores = special.softmax(rng.normal(size=(row_count, 3)) + np.eye(3)[truth], axis=1).round(2)

    def compute_macro_auc(rows):
        pairs = [(scores[rows & (truth == k), k], scores[rows & (truth != k), k]) for k in range(3)]
        return np.mean([np.mean(np.sign(a[:, None] - b)) / 2 + 0.5 for a, b in pairs])

    jackknife = [compute_macro_auc(np.arange(row_count) != index) for index in range(row_count)]
    auc = sk.roc_auc_score(np.eye(3)[truth], scores)
    margin = Z * np.sqrt((row_count - 1) * np.var(jackknife)) / (auc * (1 - auc))
    interval = get_interval(CLASS_PROBABILITY["roc_auc_macro"], ClassScores(truth, tuple(scores.T)))
    assert interval == pytest.approx(special.expit(special.logit(auc) + np.array([-margin, margin])), abs=0.002)
