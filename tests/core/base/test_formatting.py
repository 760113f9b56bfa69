import numpy as np
import pytest

from core.base.formatting import MetricValue, NumberFormat, find_shortest_decimal, format_number


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.0, NumberFormat.PERCENT, "0.0%"),
        (0.1234, NumberFormat.PERCENT, "12.3%"),
        (0.00012, NumberFormat.PERCENT, "0.012%"),
        (0.9996, NumberFormat.PERCENT, "99.96%"),
        (1.0, NumberFormat.PERCENT, "100.0%"),
        (1e30, NumberFormat.PERCENT, "1e+32%"),
        (1234567.0, NumberFormat.COUNT, "1,234,567"),
        (0.25, NumberFormat.COUNT, "0.25"),
        (1234.5, NumberFormat.MONEY, "1,234.50"),
        (-2e6, NumberFormat.MONEY, "-2,000,000.00"),
        (1e-9, NumberFormat.P_VALUE, "<0.001"),
        (-1e-9, NumberFormat.DECIMAL, "0.000"),
        (-2.5e40, NumberFormat.DECIMAL, "-2.5e+40"),
        (123456.7, NumberFormat.AMOUNT, "123,457"),
        (0.00123456, NumberFormat.AMOUNT, "0.001235"),
        (1e-300, NumberFormat.AMOUNT, "1e-300"),
        (600.0, NumberFormat.EXACT, "600"),
        (0.1 + 0.2, NumberFormat.EXACT, "0.30000000000000004"),
    ],
)
def test_format_number(value, number_format, expected):
    assert format_number(value, number_format) == expected


def test_find_shortest_decimal_drops_redundant_digits():
    assert [find_shortest_decimal(0.2991, 0.3004), find_shortest_decimal(587, 611), find_shortest_decimal(2, 2)] == [
        0.3,
        600,
        2,
    ]


@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1, 1e200, np.finfo(float).max])
def test_find_shortest_decimal_stays_in_range(scale):
    ranges = np.sort(np.random.default_rng(0).uniform(-1, 1, (300, 2)) * scale).tolist()
    assert all(low <= find_shortest_decimal(low, high) <= high for low, high in ranges)


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.004, NumberFormat.PERCENT, "+0.4%"),
        (-0.006, NumberFormat.PERCENT, "-0.6%"),
        (-0.0001, NumberFormat.PERCENT, "0.0%"),
        (0.0126, NumberFormat.DECIMAL, "+0.013"),
        (0.00001, NumberFormat.DECIMAL, "0.000"),
    ],
)
def test_difference_is_formatted_with_sign(value, number_format, expected):
    assert MetricValue(value, number_format, is_difference=True).text == expected
