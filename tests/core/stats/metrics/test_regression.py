import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from core.base.arrays import Weights
from core.stats.metrics.regression import RegressionErrors
from tests.core.datasets import (
    WEIGHTINGS,
    compute_point_values,
    evaluate_all_metrics,
    generate_regression_dataset,
    generate_weights,
    make_regression_dataset,
)


@pytest.mark.parametrize("row_count", [300, 301])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_agrees_with_scikit_learn(weighting, row_count):
    dataset = generate_regression_dataset(row_count, generate_weights(weighting, row_count), row_count)
    actual, predicted, row_weights = dataset.truth, dataset.models[0].values, dataset.weights.to_array(row_count)
    references = {
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
        "mae": sk.mean_absolute_error,
        "mape": sk.mean_absolute_percentage_error,
        "r2": sk.r2_score,
        "median_ae": sk.median_absolute_error,
    }
    expected = {key: reference(actual, predicted, sample_weight=row_weights) for key, reference in references.items()}
    expected["max_error"] = sk.max_error(actual, predicted)
    expected["bias"] = np.average(predicted - actual, weights=row_weights)
    expected["wape"] = (np.abs(predicted - actual) @ row_weights) / (np.abs(actual) @ row_weights)
    computed = compute_point_values(dataset)
    assert {key: computed[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)


def test_intervals_of_means_agree_with_scipy_and_mape_excludes_zeros():
    actual, predicted = np.array([0, 20, 40, 50, 0, 80, 30, 60.0]), np.array([9, 31, 33, 69, 8, 91, 39, 50.0])
    computed, error = evaluate_all_metrics(make_regression_dataset(actual, predicted)), predicted - actual
    relative = np.abs(error[actual != 0] / actual[actual != 0])
    for key, terms in {"bias": error, "mae": np.abs(error), "mse": error**2, "mape": relative}.items():
        limits = np.array(stats.ttest_1samp(terms, 0).confidence_interval())
        if key == "mse":  # Satterthwaite's degrees of freedom, from the kurtosis.
            degrees_of_freedom = min(2 * len(terms) / (stats.kurtosis(terms, fisher=False) - 1), len(terms) - 1)
            assert degrees_of_freedom < len(terms) - 1
            limits = np.array(stats.t.interval(0.95, degrees_of_freedom, terms.mean(), stats.sem(terms)))
        if key != "bias":  # The same margin, on the scale of the logarithm.
            limits = terms.mean() * np.exp(limits / terms.mean() - 1)
        if key == "mse":
            limits[0] = max(limits[0], computed["mae"].low ** 2)
        expected = terms.mean(), *limits
        assert (computed[key].value, computed[key].low, computed[key].high) == pytest.approx(expected)


@pytest.mark.parametrize("weight", [0.1, 0.3, 1 / 7])
@pytest.mark.parametrize("row_count", [6, 10, 30, 1000])
def test_equal_weights_leave_the_median_midway_between_two_rows(row_count, weight):
    computed = compute_point_values(
        make_regression_dataset(np.zeros(row_count), np.arange(row_count), Weights(np.full(row_count, weight)))
    )
    assert computed["median_ae"] == (row_count - 1) / 2


def test_max_error_includes_row_with_tiny_weight():
    assert (
        compute_point_values(make_regression_dataset([1, 2, 3], [2, 4, 103], Weights(np.array([1, 1, 1e-20]))))[
            "max_error"
        ]
        == 100
    )


def test_an_error_equal_to_the_tolerance_is_within_it():
    assert RegressionErrors(np.array([1.0, 1.0]), np.array([1.1, 1.2])).compute_fraction_within(0.1) == 0.5


@pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e100, 1e153, 1e200, 5e306])
def test_extreme_magnitudes_give_correct_value_or_reason(scale):
    unscaled = generate_regression_dataset(0)
    computed = evaluate_all_metrics(make_regression_dataset(unscaled.truth * scale, unscaled.models[0].values * scale))
    for key, value in compute_point_values(unscaled).items():
        if key == "spearman":  # Scaling rounds, which breaks a few ties.
            assert computed[key].value == pytest.approx(value, abs=1e-3)
            continue
        expected = value * (1 if key in ("r2", "mape", "wape") else scale) * (scale if key == "mse" else 1)
        assert computed[key].reason or computed[key].value == pytest.approx(expected, rel=1e-9, abs=0), key
    assert computed["max_error"].value


def test_overflowing_error_is_undefined():
    assert evaluate_all_metrics(make_regression_dataset([1e308, -1e308, 1], [-1e308, 1e308, 2]))["mae"].reason
