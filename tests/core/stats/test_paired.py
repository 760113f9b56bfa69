import numpy as np
import pytest
from scipy import signal, stats
from sklearn import metrics as sk

from core.base.arrays import UNWEIGHTED, Weights
from core.stats.differences import Difference, apply_holm_correction
from core.stats.paired import TimeIndex, build_probability_losses, run_mcnemar_test, run_paired_loss_test
from core.stats.variance import RowTerms, estimate_newey_west_mean
from tests.core.datasets import generate_scores

CORRECT_A, CORRECT_B = np.array([True, True, False, False]), np.array([True, False, True, False])


def test_mcnemar_on_the_table_of_fagerland_lydersen_and_laake():
    """Airway hyper-responsiveness in 21 children, before and after a transplant."""
    result = run_mcnemar_test(CORRECT_A, CORRECT_B, Weights(count=np.array([1.0, 1, 7, 12])))
    assert (result.value, result.p) == pytest.approx((-6 / 21, stats.binomtest(1, 8).pvalue))
    assert (result.low, result.high) == pytest.approx((-0.508, -0.013), abs=5e-4)


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 0), (0, 5), (4, 4), (480, 530)])
def test_mcnemar_is_the_exact_binomial_test(only_a, only_b):
    row_indices = np.repeat(np.arange(4), [3, only_a, only_b, 2])
    result = run_mcnemar_test(CORRECT_A[row_indices], CORRECT_B[row_indices], UNWEIGHTED)
    assert result.p == pytest.approx(stats.binomtest(only_a, only_a + only_b).pvalue if only_b else 1)
    assert result.low < result.value < result.high


def test_decisions_in_clusters_are_tested_on_each_clusters_mean():
    correct_a, correct_b = np.random.default_rng(0).random((2, 30, 5)) < 0.7
    result = run_mcnemar_test(correct_a.ravel(), correct_b.ravel(), Weights(cluster=np.arange(150) // 5))
    assert result.p == pytest.approx(stats.ttest_rel(correct_a.mean(axis=1), correct_b.mean(axis=1)).pvalue)


def test_losses_get_the_paired_t_test():
    a, b = np.random.default_rng(0).exponential(size=(2, 25))
    result, expected = (
        run_paired_loss_test(RowTerms.from_values(a, UNWEIGHTED), RowTerms.from_values(b, UNWEIGHTED)),
        stats.ttest_rel(a, b),
    )
    assert (result.value, result.p) == pytest.approx((a.mean() - b.mean(), expected.pvalue))
    assert (result.low, result.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_equal_losses_have_zero_difference_and_no_interval():
    losses = RowTerms.from_values(np.arange(5.0), UNWEIGHTED)
    assert run_paired_loss_test(losses, losses) == Difference(0.0, None, None, 0.0, 1.0)


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize(("key", "reference"), [("brier", sk.brier_score_loss), ("log_loss", sk.log_loss)])
def test_the_rows_losses_average_to_scikit_learns(key, reference, low_is_positive):
    truth, scores = generate_scores(0)
    losses = build_probability_losses(
        key, truth, 1 - scores if low_is_positive else scores, low_is_positive, UNWEIGHTED
    )
    assert losses.sum_weighted() / len(truth) == pytest.approx(reference(truth, scores))


def test_a_series_has_newey_and_wests_variance():
    series = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=200))
    result, deviations = estimate_newey_west_mean(series, np.ones(200)), series - series.mean()
    rho = deviations[1:] @ deviations[:-1] / (deviations @ deviations)
    width = np.ceil(1.1447 * (4 * rho**2 / (1 - rho**2) ** 2 * 200) ** (1 / 3)) + 1
    lags = np.abs(np.arange(200)[:, None] - np.arange(200))
    long_run = deviations @ np.clip(1 - lags / width, 0, 1) @ deviations
    assert 5 < width < 15
    assert result.variance == pytest.approx(long_run / 200**2 / (1 - width / 200 + (width / 200) ** 2 / 3))


def test_diebold_mariano_controls_false_positives_under_autocorrelation():
    rng, zero_losses = np.random.default_rng(1), RowTerms.from_values(np.zeros(300), UNWEIGHTED)
    false_positive_counts = np.zeros(2)
    for _ in range(300):
        dates = rng.permutation(300)
        differences = RowTerms.from_values(signal.lfilter([1], [1, -0.7], rng.normal(size=300))[dates], UNWEIGHTED)
        false_positive_counts += (
            run_paired_loss_test(differences, zero_losses).p < 0.05,
            run_paired_loss_test(differences, zero_losses, TimeIndex(dates, 300)).p < 0.05,
        )
    assert false_positive_counts[0] > 90 and false_positive_counts[1] < 30


def test_holm():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert apply_holm_correction([]) == []


def test_negative_scale_swaps_interval_limits():
    assert Difference(1.0, 0.5, 2.0, 3.0, 0.01).scale(-2) == Difference(-2.0, -4.0, -1.0, -3.0, 0.01)
