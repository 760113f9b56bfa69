"""Each confidence interval, checked against a naive implementation of its definition."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from core.base import concurrency
from core.base.arrays import UNWEIGHTED, Weights
from core.stats.differences import ScoredRows, run_delong_test
from core.stats.intervals import Estimate
from core.stats.metrics import AT_THRESHOLD, CALIBRATION, MULTICLASS, PROBABILITY, RANKING, REGRESSION
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.metrics.probability import Probabilities
from core.stats.metrics.regression import RegressionErrors
from core.stats.sweep import ThresholdSweep
from tests.core.datasets import generate_scores

Z = stats.norm.ppf(0.975)


def compute_interval(metric, metric_input):
    metric_value = metric.evaluate(metric_input)
    return metric_value.low, metric_value.high


def compute_scipy_wilson(hits, row_count):
    return tuple(stats.binomtest(int(hits), int(row_count)).proportion_ci(method="wilson"))


def compute_numerical_precision_interval(truth, scores, weight):
    """Return the delta-method interval, from numerical derivatives of scikit-learn's average precision."""
    area = sk.average_precision_score(truth, scores, sample_weight=weight)
    perturbed_weights = [weight * (1 + 1e-6 * (np.arange(len(truth)) == row)) for row in range(len(truth))]
    slopes = (
        np.array(
            [
                sk.average_precision_score(truth, scores, sample_weight=row_weights) - area
                for row_weights in perturbed_weights
            ]
        )
        / 1e-6
    )
    kish_size = weight[truth].sum() ** 2 / (weight[truth] ** 2).sum()
    margin = Z * np.sqrt(max(slopes @ slopes, area * (1 - area) / kish_size)) / (area * (1 - area))
    return special.expit(special.logit(area) + np.array([-margin, margin]))


@pytest.mark.parametrize("decimals", [1, 12])
def test_average_precision_has_the_logit_interval(decimals, monkeypatch):
    monkeypatch.setattr(concurrency, "_BLOCK_ROWS", 4)
    truth, scores = generate_scores(1, 60, decimals, strength=2)
    truth[scores.argmax()] = False  # So that the delta method's variance is the larger.
    actual = compute_interval(RANKING["average_precision"], ThresholdSweep.from_scores(truth, scores))
    assert actual == pytest.approx(compute_numerical_precision_interval(truth, scores, np.ones(60)), abs=1e-5)


def test_undersampled_negatives_lower_the_precision_limit():
    truth, scores = generate_scores(1, 60, 2, strength=2)
    weight = np.where(truth, 1.0, 20.0)
    low = compute_numerical_precision_interval(np.append(truth, False), np.append(scores, 2), np.append(weight, 20))[0]
    actual = compute_interval(RANKING["average_precision"], ThresholdSweep.from_scores(truth, scores, Weights(weight)))
    assert actual == pytest.approx((low, compute_numerical_precision_interval(truth, scores, weight)[1]), abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_ks_has_smirnovs_lower_and_newcombes_upper_limit(sign):
    truth, scores = generate_scores(2, 400, 12, strength=sign)
    test = stats.ks_2samp(scores[truth], scores[~truth])
    sides = scores[truth], scores[~truth]
    (q, q_limits), (p, p_limits) = sorted(
        (
            np.mean(side > test.statistic_location),
            compute_scipy_wilson(np.sum(side > test.statistic_location), len(side)),
        )
        for side in sides
    )
    low = test.statistic - stats.kstwobign.ppf(0.95) * np.sqrt(sum(1 / len(side) for side in sides))
    high = test.statistic + np.hypot(p_limits[1] - p, q - q_limits[0])
    assert compute_interval(RANKING["ks"], ThresholdSweep.from_scores(truth, scores)) == pytest.approx(
        (low, high), abs=1e-4
    )


@pytest.mark.parametrize("key", ["roc_auc", "average_precision"])
def test_perfect_ranking_of_few_rows_has_wilson_interval(key):
    assert compute_interval(
        RANKING[key], ThresholdSweep.from_scores(np.arange(25) >= 15, np.arange(25.0))
    ) == pytest.approx(compute_scipy_wilson(10, 10))


def test_a_constant_score_has_an_interval_with_width():
    assert compute_interval(
        RANKING["roc_auc"], ThresholdSweep.from_scores(np.arange(30) < 10, np.ones(30))
    ) == pytest.approx(compute_scipy_wilson(5, 10))


def test_rmse_lower_limit_is_at_least_mae_lower_limit_with_outlier():
    errors = RegressionErrors(np.zeros(400), np.append(np.resize([10.0, -20.0], 399), 900))
    assert 10 < compute_interval(REGRESSION["mae"], errors)[0] <= compute_interval(REGRESSION["rmse"], errors)[0]


def test_constant_errors_have_no_interval():
    errors = RegressionErrors(np.zeros(9), np.full(9, 0.1))
    assert {compute_interval(metric, errors) for metric in REGRESSION.metrics} == {(None, None)}


def test_brier_score_and_observed_over_expected_have_log_intervals():
    truth, scores = generate_scores(3)
    metric_input, spread = Probabilities(ThresholdSweep.from_scores(truth, scores), True), np.array([-Z, Z])
    losses = (truth - scores) ** 2
    expected = losses.mean() * np.exp(spread * stats.sem(losses) / losses.mean())
    assert compute_interval(PROBABILITY["brier"], metric_input) == pytest.approx(expected)
    ratio = truth.sum() / scores.sum()
    expected = ratio * np.exp(spread * stats.sem(truth - ratio * scores) / truth.mean())
    assert compute_interval(CALIBRATION["observed_expected"], metric_input) == pytest.approx(expected)


def test_observed_over_expected_with_no_events_has_wilsons_upper_limit():
    metric_input = Probabilities(ThresholdSweep.from_scores(np.zeros(50, bool), np.full(50, 0.04)), True)
    assert compute_interval(CALIBRATION["observed_expected"], metric_input) == pytest.approx(
        (0, compute_scipy_wilson(0, 50)[1] / 0.04)
    )


@pytest.mark.parametrize("weight", [None, 7.0])
def test_slope_and_intercept_have_the_wald_intervals_of_a_glm(weight):
    truth, scores = generate_scores(3)
    metric_input = Probabilities(
        ThresholdSweep.from_scores(truth, scores, Weights(weight and np.full(300, weight))), True
    )
    design, line = np.column_stack([np.ones(300), special.logit(scores)]), np.zeros(2)
    for _ in range(20):
        fitted = special.expit(design @ line)
        covariance = np.linalg.inv(design.T * (fitted * (1 - fitted)) @ design)
        line += covariance @ design.T @ (truth - fitted)
    expected = stats.norm.interval(0.95, line[1], covariance[1, 1] ** 0.5)
    assert compute_interval(CALIBRATION["calibration_slope"], metric_input) == pytest.approx(expected, rel=1e-5)
    shift = CALIBRATION["calibration_intercept"].evaluate(metric_input).value
    fitted = special.expit(design[:, 1] + shift)
    expected = stats.norm.interval(0.95, shift, (fitted @ (1 - fitted)) ** -0.5)
    assert compute_interval(CALIBRATION["calibration_intercept"], metric_input) == pytest.approx(expected, rel=1e-5)


def generate_panel_data(seed=0, customer_count=40):
    """Return truth, tied scores and cluster codes for customers with one to eight shuffled rows each."""
    rng = np.random.default_rng(seed)
    cluster = rng.permutation(np.repeat(np.arange(customer_count) * 2, rng.integers(1, 9, customer_count)))
    risk, customer_noise = rng.normal(size=(2, 2 * customer_count))[:, cluster]
    truth = risk + 0.4 * rng.normal(size=len(cluster)) > 0.3
    return truth, (risk + customer_noise + 0.3 * rng.normal(size=len(cluster))).round(1), cluster


def compute_obuchowski_interval(truth, cluster, pairs):
    auc, influence = pairs.mean(), np.zeros(len(truth))
    influence[truth] = (pairs.mean(axis=1) - auc) / truth.sum()
    influence[~truth] = (pairs.mean(axis=0) - auc) / (~truth).sum()
    totals = [influence[cluster == code].sum() for code in set(cluster)]
    return stats.t.interval(0.95, len(totals) - 1, auc, np.sqrt(np.var(totals, ddof=1) * len(totals)))


def test_clustered_auc_and_paired_test_match_obuchowski():
    truth, scores, cluster = generate_panel_data()
    other_scores, weights = np.random.default_rng(1).normal(scores), Weights(cluster=cluster)
    a, b = (
        ScoredRows(ThresholdSweep.from_scores(truth, column, weights), truth, column)
        for column in (scores, other_scores)
    )
    wins_a, wins_b = ((np.sign(column[truth, None] - column[~truth]) + 1) / 2 for column in (scores, other_scores))
    assert compute_interval(RANKING["roc_auc"], a.sweep) == pytest.approx(
        compute_obuchowski_interval(truth, cluster, wins_a)
    )
    actual = run_delong_test(a, b, weights)
    assert (actual.low, actual.high) == pytest.approx(compute_obuchowski_interval(truth, cluster, wins_a - wins_b))


@pytest.mark.parametrize("threshold", [-9, -0.5, 0.2, 1.0, 9])
def test_cluster_products_match_per_cluster_counts(threshold):
    truth, scores, cluster = generate_panel_data()
    weights = Weights(np.random.default_rng(0).uniform(1, 3, len(truth)), cluster=cluster)
    flagged = scores >= threshold
    masks = truth & flagged, ~truth & flagged, truth & ~flagged, ~truth & ~flagged
    cells = np.array([np.bincount(cluster, weights.weight * mask) for mask in masks])
    assert ThresholdSweep.from_scores(truth, scores, weights).compute_counts(
        threshold
    ).cluster_products == pytest.approx(cells @ cells.T, abs=1e-8)
    assert ConfusionMatrix.from_labels(truth * 1, flagged * 1, 2, weights).get_class_counts(
        1, 1
    ).cluster_products == pytest.approx(cells @ cells.T, abs=1e-8)


def test_clustered_duplicates_do_not_narrow_intervals():
    truth, scores = generate_scores(4, 400)

    def compute_widths(copies):
        row_indices = np.tile(np.arange(400), copies)
        weights = Weights(cluster=row_indices) if copies > 1 else UNWEIGHTED
        sweep = ThresholdSweep.from_scores(truth[row_indices], scores[row_indices], weights)
        family_inputs = [
            (RANKING, sweep),
            (AT_THRESHOLD, sweep.compute_counts(0.4)),
            (PROBABILITY, Probabilities(sweep, True)),
            (CALIBRATION, Probabilities(sweep, True)),
            (REGRESSION, RegressionErrors(truth[row_indices] + 1.0, scores[row_indices], weights)),
            (
                MULTICLASS,
                ConfusionMatrix.from_labels(
                    truth[row_indices] * 1, (scores[row_indices] > 0.4) * 1, 2, weights
                ).get_per_class_counts(1),
            ),
        ]
        metric_values = {
            metric: metric.evaluate(metric_input) for family, metric_input in family_inputs for metric in family.metrics
        }
        widths = {
            metric: metric_value.high - metric_value.low
            for metric, metric_value in metric_values.items()
            if metric_value.low is not None
        }
        return widths | {
            metric: metric_value.value for metric, metric_value in metric_values.items() if metric.key.endswith("_p")
        }

    original, duplicated = compute_widths(1), compute_widths(12)
    assert len(original) > 25
    for metric, width in original.items():
        assert duplicated[metric] == pytest.approx(width, rel=0.01), metric.key


@pytest.mark.parametrize("statistic", [0.1, 2.0, -6.0])
def test_p_value_matches_student_t_for_large_degrees_of_freedom(statistic):
    assert Estimate(statistic, 1.0, 30_000).p == pytest.approx(2 * stats.t.sf(abs(statistic), 30_000), rel=1e-6)
