"""Codes for no measurement, marks for no outcome, and the names of interval columns."""

import numpy as np
import pytest

from core.data.columns.prediction_intervals import parse_bound
from core.data.columns.values import detect_special_values, is_predicted
from core.data.infer.outcomes import detect_unknown_outcome_labels

RNG = np.random.default_rng(0)
PROBABILITIES = RNG.random(300).round(4)
POINTS = RNG.normal(600, 60, 300).round()
MARGINS = RNG.normal(0, 2, 300).round(1)


@pytest.mark.parametrize(
    ("values", "added", "special"),
    [
        (PROBABILITIES, [-999] * 9, (-999,)),
        (PROBABILITIES, [-1] * 9 + [99] * 2, (-1, 99)),
        (POINTS, [-1] * 9 + [-2] * 4 + [9999] * 3, (-2, -1, 9999)),
        (MARGINS, [-9999, -9999, np.nan], (-9999,)),
        (np.arange(1, 6), [-1, -1], (-1,)),
        (PROBABILITIES, [-999], ()),
        (PROBABILITIES, [-500] * 9, ()),
        (MARGINS, [-1] * 30, ()),
        (np.tanh(MARGINS / 4), [-1] * 30, ()),
        (np.arange(200, 999), [999] * 90, ()),
        (np.arange(0, 100), [98, 99] * 9, ()),
        (np.arange(0, 4), [-1] * 9, ()),
        (np.ones(9), [-1] * 9, ()),
        ([], [np.nan], ()),
    ],
)
def test_a_code_repeats_and_lies_apart(values, added, special):
    assert detect_special_values(np.append(values, added).astype(float)) == special


def test_a_price_of_999_is_predicted_and_a_code_is_not():
    actual = np.array([20.0, 35, 50, 999, 999])
    assert is_predicted(999, actual, np.array([22.0, 30, 55, 940, 1010]))
    assert not is_predicted(999, actual, np.array([22.0, 30, 55, 41, 28]))


@pytest.mark.parametrize(
    ("classes", "predicted", "marks"),
    [
        ("-1 0 1", "", "-1"),
        ("-1 0 1", "-1 0 1", ""),
        ("-1 1", "", ""),
        ("0 1 2", "", ""),
        ("-100 0 1 2", "0 1 2", "-100"),
        ("-999 -1 1", "", "-999"),
        ("-2 -1 0 1 2", "-2 0 1 2", ""),
        ("0 1 99", "", "99"),
        ("1 50 96 99", "1 50 96", ""),
        ("bad good grey", "", "grey"),
        ("blue red grey", "blue red", ""),
        ("cat dog unknown", "cat dog", "unknown"),
        ("cat unknown", "cat", ""),
        ("好 坏 未知", "", "未知"),
    ],
)
def test_a_mark_is_no_class_unless_it_is_predicted(classes, predicted, marks):
    assert detect_unknown_outcome_labels(classes.split(), predicted.split()) == marks.split()


@pytest.mark.parametrize(
    ("name", "is_upper", "level"),
    [
        ("forecast_p10", False, 0.8),
        ("q95", True, 0.9),
        ("pred_0.025", False, 0.95),
        ("ETS-hi-80", True, 0.8),
        (".pred_lower", False, None),
        ("预测上限", True, None),
    ],
)
def test_a_bound_is_known_by_its_name(name, is_upper, level):
    assert (parse_bound(name).is_upper, parse_bound(name).level) == (is_upper, level)


@pytest.mark.parametrize("name", ["forecast", "forecast_p50", "forecast_q1", "step10"])
def test_other_names_bound_nothing(name):
    assert parse_bound(name) is None


def test_zero_is_a_code_only_beside_points():
    assert detect_special_values(np.append(POINTS, [0, 0]), are_scores=True) == (0,)
    assert detect_special_values(np.append(POINTS, [0, 0])) == ()
    assert detect_special_values(np.append(POINTS - 400, [0, 0]).clip(0), are_scores=True) == ()
