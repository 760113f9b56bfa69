"""Calibration by band and the paired DeLong test, against hand-computed values and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import linear_model, metrics

from tests.core.views import synthetic
from tests.core.views.helpers import (
    are_all_points_visible,
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_chart_labels,
    get_column_cells,
    get_column_values,
    get_coordinates,
    get_interval,
    get_marker_coordinates,
    get_row_values,
    to_approx,
)
from tests.core.views.synthetic import TEN_LOANS, auc

# The riskiest grade has too few events, the middle one as many as it should, and the safest too many.
GRADES = pd.DataFrame({"y": [1, 0] * 3, "p": [0.8, 0.8, 0.4, 0.4, 0.1, 0.1], "n": [5, 15, 12, 18, 15, 35]})
PROBABILITIES, EVENTS, SIZES = np.array([0.8, 0.4, 0.1]), np.array([5, 12, 15]), np.array([20, 30, 50])


@pytest.fixture(params=[False, True], ids=["of default", "of repaying"])
def evaluator(request, tmp_path):
    options = "--truth y --positive 1 --score p --count n --threshold 0.5 --bands 0.3,0.7"
    if request.param:
        return build_evaluator(tmp_path, GRADES.assign(p=1 - GRADES.p), f"{options} --low-is-positive p")
    return build_evaluator(tmp_path, GRADES, f"{options} --high-is-positive p")


def test_reliability_plots_event_rate_against_probability(evaluator):
    chart = find_chart(evaluator, "reliability")
    assert get_chart_labels(chart) == ("Reliability", "Predicted risk", "Observed proportion")
    points = compute_series_points(chart)["p"]
    assert get_coordinates(points) == to_approx([[0.8, 0.25], [0.4, 0.4], [0.1, 0.3]])
    assert np.column_stack((points.low, points.high)).tolist() == to_approx(
        map(synthetic.compute_wilson_interval, EVENTS, SIZES, strict=True)
    )
    assert get_coordinates(compute_series_points(chart)["Ideal"]) == [[0, 0], [1, 1]]
    assert are_all_points_visible(chart)


def test_jeffreys_marks_only_the_band_with_too_many_events(evaluator):
    table = find_table(evaluator, "jeffreys")
    assert [row[1:5] for row in get_row_values(table)] == to_approx(
        [[20, 5, 0.8, 0.25], [30, 12, 0.4, 0.4], [50, 15, 0.1, 0.3]]
    )
    assert get_column_values(table, "Jeffreys p") == to_approx(
        stats.beta.cdf(PROBABILITIES, EVENTS + 0.5, SIZES - EVENTS + 0.5)
    )
    assert get_interval(get_column_cells(table, "Event rate")[0]) == to_approx(synthetic.compute_wilson_interval(5, 20))
    assert table.warning_rows == {2}


def test_calibration_metrics(evaluator):
    table = find_table(evaluator, "calibration")
    assert get_column_values(table, "Observed ÷ expected") == to_approx([32 / (16 + 12 + 5)])
    fit = linear_model.LogisticRegression(alpha=0, tol=1e-10).fit(special.logit(GRADES[["p"]]), GRADES.y, GRADES.n)
    assert get_column_values(table, "Calibration slope") == pytest.approx(fit.coef_[0], abs=1e-5)
    brier = metrics.brier_score_loss(GRADES.y, GRADES.p, sample_weight=GRADES.n)
    assert get_column_values(find_table(evaluator, "calibration_tests"), "Brier score") == to_approx([brier])


def test_the_decision_curve_marks_the_threshold(tmp_path):
    evaluator = build_evaluator(tmp_path, GRADES, "--truth y --score p --count n --threshold 0.3")
    chart = find_chart(evaluator, "decision_curve")
    assert get_chart_labels(chart) == ("Decision curve", "Threshold probability", "Net benefit")
    assert get_marker_coordinates(chart, evaluator) == [[0.3, None]]


def test_delong_difference_is_first_model_minus_second(tmp_path):
    rows = TEN_LOANS.assign(w=1)
    table = find_table(build_evaluator(tmp_path, rows, "--truth y --score a --score b"), "differences")
    class_placements = zip(*(synthetic.compute_placements(rows, model) for model in "ab"), strict=True)
    difference, standard_error = (
        auc(rows) - auc(rows, "b"),
        sum((a - b).var(ddof=1) / len(a) for a, b in class_placements) ** 0.5,
    )
    assert get_row_values(table)[0][3:5] == to_approx([difference, 2 * stats.norm.sf(difference / standard_error)])
    assert get_interval(table.rows[0][3]) == to_approx(stats.norm.interval(0.95, difference, standard_error))


@pytest.mark.parametrize("order", ["--score good --score poor", "--score poor --score good"])
def test_dominating_model_is_reported_in_either_order(tmp_path, order):
    rows = pd.DataFrame({"y": [1, 1, 1, 0, 0, 0], "good": [6, 5, 3, 4, 2, 1], "poor": [6, 4, 2, 5, 3, 1]})
    table = find_table(build_evaluator(tmp_path, rows, f"--truth y {order}"), "differences")
    assert table.notes[-2:] == [f"The {curve} curve of “good” encloses the other." for curve in ("ROC", "PR")]
