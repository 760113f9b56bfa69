"""Rendered charts, with positions converted back to data coordinates through their tick labels."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from core.base.formatting import MetricValue, NumberFormat
from core.export.document.blocks import MarkedChart
from core.export.figures import svg
from core.views.chart import Axis, Chart, ChartSeries, DensityGrid, Marker, SeriesStyle, make_static_points
from core.views.plotting.series import build_metric_series

RED, GREEN = "#ff0000", "#00ff00"
X, Y = Axis("Across", (10, 30)), Axis("Up", (0, 1), NumberFormat.PERCENT)


class ParsedChart:
    def __init__(self, series=(), marks=(), cloud=None):
        marked_chart = MarkedChart(Chart("key", "Title", X, Y, series, density=cloud), marks)
        self.root = ElementTree.fromstring(re.sub(' xmlns=".*?"', "", svg.render_chart(marked_chart)))
        self.texts = {text.text: text for text in self.root.iter("text")}

    def to_data_coordinates(self, svg_x, svg_y):
        left, right = (float(self.texts[label].get("x")) for label in ("10", "20"))
        # A label's baseline is slightly below its grid line.
        bottom, top = (float(self.texts[label].get("y")) - 4 for label in ("0%", "100%"))
        return [10 + 10 * (float(svg_x) - left) / (right - left), (bottom - float(svg_y)) / (bottom - top)]

    def find_lines(self, colour):
        paths = self.root.findall(f"path[@stroke='{colour}']")
        return [
            [self.to_data_coordinates(*corner.split()) for corner in re.split("[ML]", path.get("d"))[1:]]
            for path in paths
        ]

    def find_dots(self, xpath):
        return [self.to_data_coordinates(dot.get("cx"), dot.get("cy")) for dot in self.root.findall(xpath)]


def approximate(expected):
    return pytest.approx(np.array(expected, float), abs=0.02)


def test_a_line_passes_through_its_points_and_is_named_in_its_colour():
    parsed_chart = ParsedChart(
        [ChartSeries("Model", RED, SeriesStyle.LINE, make_static_points([10, 15, 30], [0.2, 0.9, 0.4]))]
    )
    (line,) = parsed_chart.find_lines(RED)
    assert line == approximate([[10, 0.2], [15, 0.9], [30, 0.4]])
    assert parsed_chart.root.find(f"g/g/path[@stroke='{RED}']") is not None
    assert {"Title", "Model"} <= set(parsed_chart.texts)
    assert "rotate" in parsed_chart.texts["Up"].get("transform")
    assert parsed_chart.texts["Across"].get("transform") is None


@pytest.mark.parametrize(
    ("figure", "place", "sideways", "dot", "whisker"),
    [
        (MetricValue(0.5, low=0.3, high=0.6), 12, False, [12, 0.5], [[12, 0.3], [12, 0.6]]),
        (MetricValue(20, low=14, high=22), 0.7, True, [20, 0.7], [[14, 0.7], [22, 0.7]]),
    ],
)
def test_an_interval_runs_through_its_dot(figure, place, sideways, dot, whisker):
    parsed_chart = ParsedChart([build_metric_series("", RED, SeriesStyle.DOTS, [figure], [place], sideways)])
    assert parsed_chart.find_dots("g/circle") == approximate([dot])
    assert parsed_chart.find_lines(RED) == approximate([whisker])


def test_marks_are_dots_or_lines_and_omitted_out_of_range():
    marks = [Marker(25, 0.3, GREEN), Marker(15, None, GREEN), Marker(None, 0.8, GREEN), Marker(40, None, GREEN)]
    parsed_chart = ParsedChart(marks=marks)
    assert parsed_chart.find_dots("circle") == approximate([[25, 0.3]])
    assert parsed_chart.find_lines(svg.TEXT_COLOUR) == approximate([[[15, 1], [15, 0]], [[10, 0.8], [30, 0.8]]])


def test_line_is_clipped_at_the_frame():
    parsed_chart = ParsedChart(
        [ChartSeries("", RED, SeriesStyle.LINE, make_static_points([10, 14, 20, 24, 40], [0.5, 1.5, 1.5, 0.5, 0.5]))]
    )
    assert parsed_chart.root.find(f"path[@stroke='{RED}']").get("d").count("M") == 2
    assert parsed_chart.find_lines(RED) == approximate([[[10, 0.5], [12, 1], [22, 1], [24, 0.5], [30, 0.5]]])


def test_twenty_long_names_leave_room_for_the_plot():
    names = [f"gradient_boosting_with_monotone_constraints_v{number}" for number in range(20)]
    parsed_chart = ParsedChart(
        [ChartSeries(name, RED, SeriesStyle.LINE, make_static_points([10, 30], [0, 1])) for name in names]
    )
    assert float(parsed_chart.texts["0%"].get("y")) - float(parsed_chart.texts["100%"].get("y")) > 120
    assert {f"v{number}" for number in range(20)} <= set(parsed_chart.texts)


def test_a_density_has_its_first_row_at_the_bottom():
    parsed_chart = ParsedChart(
        cloud=DensityGrid(GREEN, lambda _viewport: np.array([[0, 0, 0, 1], [0, 0, 0, 0]]), (0, 0.5))
    )
    group = parsed_chart.root.find("g[@fill]")
    left, bottom, width, height = map(float, re.findall(r"-?[\d.]+", group.get("transform")))
    assert [(path.get("d"), path.get("fill-opacity")) for path in group] == [("M3 0H4v1H3z", "0.5")]
    corners = [
        parsed_chart.to_data_coordinates(left + 3 * width, bottom),
        parsed_chart.to_data_coordinates(left + 4 * width, bottom + height),
    ]
    assert corners == approximate([[25, 0], [30, 0.5]])
