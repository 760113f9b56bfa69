"""Date parsing, periods, and the detection of date columns."""

from datetime import date

import pandas as pd
import pytest

from core.data.columns.dates import DateSpan, is_date_column, parse_span


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        ("2025-09-03|2025/9/3 10:30|20250903|03SEP2025|3-Sep-25|September 3, 2025|2025年9月3日", "2025-09-03"),
        ("2025-09|202509|09/2025|Sep 2025|Sep-25|2025年9月|2025M09|2025.09", "2025-09"),
        ("2025Q3|2025-q3|Q3 2025|2025年第3季度|2025年3季度", "2025Q3"),
        ("2025-W36|2025W36", "2025-W36"),
        ("2025|2025年", "2025"),
    ],
)
def test_date_formats_parse_to_the_same_span(texts, name):
    assert {text: parse_span(text).name for text in texts.split("|")} == dict.fromkeys(texts.split("|"), name)


@pytest.mark.parametrize("text", ["2025-02-30", "9999-12-31", "202513", "0.2025", "market 12", "1234"])
def test_invalid_dates_are_not_parsed(text):
    assert parse_span(text) is None


@pytest.mark.parametrize(
    ("period", "code"), [("day", "D"), ("week", "W"), ("month", "M"), ("quarter", "Q"), ("year", "Y")]
)
def test_period_bounds_match_pandas(period, code):
    for day in pd.date_range(date(2023, 12, 20), date(2025, 1, 10), freq="3D"):
        span, expected = DateSpan.from_date(day.date(), period), day.to_period(code)
        assert (span.start, span.end) == (expected.start_time.date(), (expected + 1).start_time.date())
        assert parse_span(span.name) == span


@pytest.mark.parametrize(
    ("cells", "column", "expected"),
    [
        (["2019", "2020"], "year", True),
        (["2019", "2020"], "price", False),
        (["2019.5", "3120.25"], "income", False),
        (["2019.5", "1998.2", "2050"], "price", False),
        (["2019,5", "1998,2"], "monthly_payment", False),
        (["2019", "1998"], "年收入", False),
        (["2024.1", "2024.2"], "月份", True),
        (["2024.01", "2024.02"], "batch", True),
    ],
)
def test_numbers_that_look_like_years(cells, column, expected):
    assert is_date_column(cells, column) == expected
