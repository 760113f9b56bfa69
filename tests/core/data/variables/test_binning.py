"""A variable's bins on data other than the reference."""

import numpy as np
import pytest

from core.data.columns.column_buffers import NumericColumn
from core.data.variables.variable_bins import assign_numeric_bins, build_bin_levels, fit_numeric_bins


def assign_bins(reference, values):
    """Return the name of the bin of each of `values`."""
    reference = np.array(reference, float)
    bins = fit_numeric_bins("x", reference, np.ones(len(reference), bool), (), None)
    levels = build_bin_levels(bins)
    return [
        levels[code].name
        for code in assign_numeric_bins(bins, NumericColumn(np.array(values, float), np.empty(0, int), {}))
    ]


@pytest.mark.parametrize(
    ("reference", "values", "expected"),
    [
        ([0] * 50, [-1, 0, 1e-9, 3], ["< 0", "0", "> 0", "> 0"]),
        ([0.35] * 50, [0.34, 0.35, 0.36], ["< 0.35", "0.35", "> 0.35"]),
        ([12, 24, 36] * 20, [6, 12, 18, 36, 48], ["< 12", "12", "(12, 24)", "36", "> 36"]),
        ([0] * 950 + list(range(500, 550)), [0, 200, 520], ["0", "(0, 500)", "≥ 500"]),
    ],
)
def test_a_value_that_fills_a_bin_has_open_bins_on_both_sides(reference, values, expected):
    assert assign_bins(reference, values) == expected


@pytest.mark.parametrize("distinct_count", [1, 7, 60, 1000])
@pytest.mark.parametrize("digits", [2, 17])
def test_a_float32_round_trip_moves_no_row(distinct_count, digits):
    generator = np.random.default_rng(0)
    values = generator.choice(generator.normal(size=distinct_count).round(digits), 2000)
    rounded_values = values.astype(np.float32)
    assert assign_bins(values, rounded_values) == assign_bins(values, values)
    assert assign_bins(rounded_values, values) == assign_bins(rounded_values, rounded_values)
