"""Regression charts and tables, against hand-computed values."""

import numpy as np
import pandas as pd
import pytest

from core.analysis.performance.row_listing import ListingFilter, compute_listing_mask
from core.views.overview import metric_tables
from tests.core.views.helpers import (
    are_all_points_visible,
    build_evaluator,
    compute_series_points,
    find_chart,
    get_bar_heights,
    get_chart_labels,
    get_column_values,
    get_coordinates,
    get_marker_coordinates,
    to_approx,
)

# The errors of `a` are 2, -1, 4, 0 and 7; those of `b` are -3, -3, -3, -3 and 1.
SALES = pd.DataFrame(
    {"y": [10, 20, 30, 40, 50], "a": [12, 19, 34, 40, 57], "b": [7, 17, 27, 37, 51], "w": [1, 2, 3, 3, 1]}
)
OPTIONS = "--task regression --truth y --score a --score b --tolerance 2"


@pytest.fixture
def evaluator(tmp_path):
    return build_evaluator(tmp_path, SALES, f"{OPTIONS} --weight w")


def test_metrics_table(evaluator):
    table = metric_tables.build_metrics_table(evaluator)
    values_by_metric = dict(
        zip(
            get_column_values(table, "Metric"),
            zip(get_column_values(table, "a"), get_column_values(table, "b"), strict=True),
            strict=True,
        )
    )
    assert values_by_metric["MAE"] == pytest.approx((23 / 10, 28 / 10))
    assert values_by_metric["Bias"] == pytest.approx((19 / 10, -26 / 10))
    assert values_by_metric["MSE"] == pytest.approx((103 / 10, 82 / 10))
    assert values_by_metric["WAPE"] == pytest.approx((23 / 310, 28 / 310))
    assert values_by_metric["Within ±2"] == pytest.approx((6 / 10, 1 / 10))


def test_predicted_against_actual(evaluator):
    chart = find_chart(evaluator, "fit")
    assert get_chart_labels(chart) == ("Predicted against actual", "Actual", "Predicted")
    assert get_coordinates(compute_series_points(chart)["a"]) == [[10, 12], [20, 19], [30, 34], [40, 40], [50, 57]]
    assert all(x == y for x, y in get_coordinates(compute_series_points(chart)["Ideal"]))
    assert are_all_points_visible(chart)


def test_residuals_are_predicted_minus_actual(evaluator):
    chart = find_chart(evaluator.replace_config(model="b"), "residuals")
    assert get_chart_labels(chart) == ("Residuals", "Predicted", "Error")
    assert get_coordinates(compute_series_points(chart)["b"]) == [[7, -3], [17, -3], [27, -3], [37, -3], [51, 1]]
    assert compute_series_points(chart)["Ideal"].y.tolist() == [0, 0]
    assert get_marker_coordinates(chart, evaluator) == [[None, -2], [None, 2]]
    assert are_all_points_visible(chart)


def test_the_distribution_of_errors(evaluator):
    chart = find_chart(evaluator, "errors")
    assert get_chart_labels(chart) == ("Error distribution", "Error (predicted − actual)", "Share of rows")
    # The bins are 1 wide and closed on the right.
    assert get_bar_heights(compute_series_points(chart)["a"]) == pytest.approx(
        {-1.5: 0.2, -0.5: 0.3, 1.5: 0.1, 3.5: 0.3, 6.5: 0.1}
    )
    assert get_bar_heights(compute_series_points(chart)["b"]) == pytest.approx({-3.5: 0.9, 0.5: 0.1})
    assert get_marker_coordinates(chart, evaluator) == [[-2, None], [2, None]]


def test_the_share_within_each_tolerance(evaluator):
    chart = find_chart(evaluator, "within")
    assert get_chart_labels(chart) == ("Within the tolerance", "Tolerance (±)", "Share of rows")
    for model, shares in (("a", [0.3, 0.5, 0.6, 0.9, 1]), ("b", [0, 0.1, 0.1, 1, 1])):
        points = compute_series_points(chart)[model]
        assert list(np.interp([0.5, 1.5, 2.5, 5, 7.5], points.x, points.y)) == to_approx(shares)
    assert get_marker_coordinates(chart, evaluator) == [[2, None]]


def test_an_error_of_exactly_the_tolerance_is_within_it(evaluator):
    assert compute_listing_mask(evaluator, ListingFilter("errors")).tolist() == [False, False, True, False, True]


def test_many_rows_are_drawn_as_a_density_at_the_same_coordinates(tmp_path):
    frame = pd.DataFrame({"y": [0.0] * 3000 + [100.0] * 10, "a": [60.0] * 3000 + [30.0] * 10})
    chart = find_chart(build_evaluator(tmp_path, frame, "--task regression --truth y --score a"), "fit")
    levels = chart.compute_geometry(chart.get_full_viewport(600, 400)).density_levels
    x, y = (np.linspace(*axis.range, size) for axis, size in zip((chart.x, chart.y), levels.shape[::-1], strict=True))
    sparse_cell, dense_cell = sorted(zip(*np.nonzero(levels), strict=True), key=lambda cell_index: levels[cell_index])
    assert [x[dense_cell[1]], y[dense_cell[0]], x[sparse_cell[1]], y[sparse_cell[0]]] == pytest.approx(
        [0, 60, 100, 30], abs=1
    )
    assert levels[sparse_cell] < levels[dense_cell]
