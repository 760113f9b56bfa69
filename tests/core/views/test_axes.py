"""Axis ranges, and the patterns that tell series apart without colour."""

import re

import pytest

from core.base.formatting import MetricValue
from core.export.document.blocks import MarkedChart
from core.export.figures.svg import render_chart
from core.views.chart import UNIT_RANGE, Axis, Chart, ChartSeries, SeriesStyle, get_value_range, make_static_points


@pytest.mark.parametrize("value", [0.6, 0.78, 0.996])
def test_negligible_change_takes_a_small_part_of_the_axis(value):
    low, high = get_value_range([MetricValue(value), MetricValue(value + 0.003)])
    assert low < value < value + 0.003 < high < 1.02
    assert 0.003 / (high - low) < 0.05


def test_one_long_error_bar_does_not_stretch_the_axis():
    typical_values = [MetricValue(value, low=value - 0.02, high=value + 0.02) for value in (0.1, 0.12, 0.15)]
    low, high = get_value_range([*typical_values, MetricValue(0.2, low=0.03, high=1.5)])
    assert low < 0.08 and 0.2 < high < 0.3


def test_error_bars_of_similar_length_are_whole():
    low, high = get_value_range([MetricValue(0.7, low=0.6, high=0.8), MetricValue(0.72, low=0.5, high=0.9)])
    assert low < 0.5 and high > 0.9


def test_exported_lines_have_distinct_dashes_on_a_square_plot():
    points, axis = make_static_points([0, 1], [0, 1]), Axis("", UNIT_RANGE)
    series = [ChartSeries(colour, colour, SeriesStyle.LINE, points) for colour in ("#111111", "#222222", "#444444")]
    svg = render_chart(MarkedChart(Chart("roc", "ROC", axis, axis, series, is_square=True), []))
    lines = re.findall(r'd="M([\d.]+) ([\d.]+)L([\d.]+) ([\d.]+)" fill="none"[^>]*linejoin="round"([^>]*)>', svg)
    assert len({dashes for *_ends, dashes in lines}) == 3
    left, bottom, right, top = map(float, lines[0][:4])
    assert right - left == pytest.approx(bottom - top, abs=0.2)
