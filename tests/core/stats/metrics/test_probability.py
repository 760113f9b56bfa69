import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from core.base.arrays import UNWEIGHTED, Weights
from tests.core.datasets import (
    WEIGHTINGS,
    compute_point_values,
    evaluate_all_metrics,
    generate_scores,
    generate_weights,
    make_binary_dataset,
    make_evaluator,
)


def assert_recalibration_matches_reference(truth, scores, weights=UNWEIGHTED, low_is_positive=False):
    logits, row_weights = special.logit(scores) * (-1 if low_is_positive else 1), weights.to_array(len(truth))
    standardized = (logits - logits.mean()) / logits.std()
    model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-13).fit(
        standardized[:, None], truth, row_weights
    )
    intercept = optimize.brentq(
        lambda shift: (truth - special.expit(logits + shift)) @ row_weights, -800, 800, xtol=1e-13
    )
    actual = compute_point_values(make_binary_dataset(truth, scores, weights, low_is_positive))
    assert actual["calibration_slope"] == pytest.approx(model.coef_[0, 0] / logits.std(), rel=1e-6)
    assert actual["calibration_intercept"] == pytest.approx(intercept, abs=1e-8)


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_agrees_with_scikit_learn(weighting, low_is_positive):
    truth, scores = generate_scores(0)
    weights = generate_weights(weighting, len(truth))
    probabilities, row_weights = 1 - scores if low_is_positive else scores, weights.to_array(len(truth))
    expected = {
        "brier": sk.brier_score_loss(truth, probabilities, sample_weight=row_weights),
        "log_loss": sk.log_loss(truth, probabilities, sample_weight=row_weights),
        "observed_expected": (truth @ row_weights) / (probabilities @ row_weights),
    }
    actual = compute_point_values(make_binary_dataset(truth, scores, weights, low_is_positive))
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)


def test_log_loss_floors_a_tiny_probability_as_scikit_learn_does():
    truth, scores = [1, 0, 1], [1e-300, 0.2, 0.7]
    assert compute_point_values(make_binary_dataset(truth, scores))["log_loss"] == pytest.approx(
        sk.log_loss(truth, scores), abs=1e-12
    )


@pytest.mark.parametrize("low_is_positive", [False, True])
def test_zero_probability_cases_are_counted_in_reason(low_is_positive):
    scores, weights = np.array([0, 1, 1, 0, 0.5]), Weights(count=np.array([2, 3, 7, 7, 7.0]))
    actual = evaluate_all_metrics(
        make_binary_dataset([1, 0, 1, 0, 1], 1 - scores if low_is_positive else scores, weights, low_is_positive)
    )
    assert all("rows: 5" in str(actual[key].reason) for key in ("log_loss", "calibration_slope"))


@pytest.mark.parametrize(("weighting", "low_is_positive"), [("none", False), ("both", False), ("count", True)])
@pytest.mark.parametrize("row_count", [60, 15_000])
def test_slope_and_intercept_agree_with_an_unpenalised_fit(row_count, weighting, low_is_positive):
    assert_recalibration_matches_reference(
        *generate_scores(2, row_count, 4), generate_weights(weighting, row_count), low_is_positive
    )


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("row_count", [200, 15_000])
@pytest.mark.parametrize(
    ("center", "scale"), [(-30, 1), (15, 1), (-300, 50), (0, 6), (0, -6), (-2, 1e-3), (-2, 1e-5), (-2, 1e-7)]
)
def test_fit_converges_on_badly_calibrated_scores(center, scale, row_count, low_is_positive):
    truth, scores = generate_scores(4, row_count, 12)
    assert_recalibration_matches_reference(
        truth, special.expit(center + scale * special.logit(scores)), low_is_positive=low_is_positive
    )


@pytest.mark.parametrize("low_is_positive", [False, True])
def test_fit_converges_on_subnormal_probability(low_is_positive):
    truth, scores = generate_scores(4)
    scores[1] = 5e-324
    assert_recalibration_matches_reference(truth, scores, low_is_positive=low_is_positive)


@pytest.mark.parametrize("row_count", [40, 12_000])
def test_fit_converges_on_nearly_separated_classes(row_count):
    truth = np.arange(row_count) >= row_count // 2
    truth[[row_count // 2 - 1, row_count // 2]] = True, False
    scores = np.linspace(0.01, 0.99, row_count)
    logits, slope = special.logit(scores), compute_point_values(make_binary_dataset(truth, scores))["calibration_slope"]
    # The rows are symmetric about 0.5, so the intercept is 0.
    assert slope == pytest.approx(
        optimize.brentq(lambda trial_slope: (truth - special.expit(trial_slope * logits)) @ logits, 0, 1e6)
    )


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.7, 0.8], [0.1, 0.5, 0.5, 0.8], [0.8, 0.7, 0.2, 0.1], [0.3] * 4])
def test_separated_or_constant_scores_have_an_intercept_but_no_slope(scores):
    actual = evaluate_all_metrics(make_binary_dataset([0, 0, 1, 1], scores))
    assert actual["calibration_slope"].reason
    assert special.expit(special.logit(scores) + actual["calibration_intercept"].value).sum() == pytest.approx(2)


@pytest.mark.parametrize("low_is_positive", [False, True])
def test_ece_is_mean_absolute_error_over_deciles(low_is_positive):
    truth, scores = generate_scores(5, decimals=12)
    band_errors = (truth - (1 - scores if low_is_positive else scores))[scores.argsort()].reshape(10, -1).mean(axis=1)
    assert compute_point_values(make_binary_dataset(truth, scores, low_is_positive=low_is_positive))[
        "ece"
    ] == pytest.approx(np.abs(band_errors).mean(), abs=1e-12)


def test_jeffreys_test():
    dataset = make_binary_dataset(np.arange(1000) < 15, np.full(1000, 0.01))
    (band,) = make_evaluator(dataset).subset.get_probabilities("a").decile_bands
    assert round(band.jeffreys_p, 5) == 0.06323
    assert band.jeffreys_p == pytest.approx(stats.beta.cdf(0.01, 15.5, 985.5), abs=1e-12)
