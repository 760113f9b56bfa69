"""Helpers that evaluate a small frame as the command line does, and read tables and charts as plain values."""

from dataclasses import replace

import numpy as np
import pytest

from core.analysis.persistence import saving
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.base.formatting import MetricValue
from core.cli.build_config import apply_input_options, apply_options
from core.cli.options import parse_arguments
from core.cli.post_load_options import apply_post_load_options
from core.data.columns.store import ColumnStore
from core.settings import saved_analysis
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.views.pages import get_pages


def analyze_frame(directory, frame, options, name="data.csv", analysis_path=None):
    """Write `frame` as CSV and analyse it with the command-line `options`, under `analysis_path` if given."""
    frame.to_csv(path := directory / name, index=False)
    arguments = parse_arguments([str(path), *options.split()])
    base_config = (
        saved_analysis.read_saved_analysis(analysis_path).build_config_for_file(str(path))
        if analysis_path
        else AnalysisConfig(Inputs(Source(str(path))))
    )
    columns = ColumnStore(apply_input_options(base_config.inputs, arguments), Progress())
    analysis = run_analysis(apply_options(base_config, arguments, columns), Progress(), columns)
    # The examples describe the first model, whichever is the best.
    analysis = analysis.with_evaluator(replace(analysis.evaluator, model_ranking=()))
    return apply_post_load_options(analysis, arguments, Progress())


def build_evaluator(directory, frame, options):
    return analyze_frame(directory, frame, options).evaluator


def analyze_with_frozen_reference(directory, reference_frame, options, new_frame, new_options=""):
    """Save a frozen analysis of `reference_frame` and return its application to `new_frame`."""
    saving.save_analysis(
        analyze_frame(directory, reference_frame, options, "old.csv"),
        path := directory / "model.scorelens",
        True,
        Progress(),
    )
    return analyze_frame(directory, new_frame, new_options, "new.csv", path)


def _find_by_key(evaluator, key, items):
    contents = (item(evaluator) for item in items)
    return next((content for content in contents if content is not None and content.key == key), None)


def find_table(evaluator, key):
    """Return the table `key` from the applicable pages, or None if no tab shows it."""
    return _find_by_key(evaluator, key, (item for page in get_pages(evaluator) for item in page.all_tables))


def find_chart(evaluator, key):
    return _find_by_key(evaluator, key, (item for page in get_pages(evaluator) for item in page.charts))


def get_cell_value(cell):
    return cell.value if isinstance(cell, MetricValue) else cell


def get_row_values(table):
    return [list(map(get_cell_value, row)) for row in table.rows]


def get_column_cells(table, heading):
    return [row[list(table.headings).index(heading)] for row in table.rows]


def get_column_values(table, heading):
    return list(map(get_cell_value, get_column_cells(table, heading)))


def to_approx(expected):
    """Wrap each value of a possibly nested list of numbers and text in `pytest.approx`."""
    return [to_approx(value) if isinstance(value, list) else pytest.approx(value, abs=1e-9) for value in expected]


def get_interval(metric_value):
    return [metric_value.low, metric_value.high]


def compute_series_points(chart):
    """Return the points of each series, keyed by name. Of several series with one name, the last is kept."""
    geometry = chart.compute_geometry(chart.get_full_viewport(600, 400))
    return {series.name: points for series, points in zip(chart.series, geometry.points, strict=True)}


def get_coordinates(points):
    return np.column_stack((points.x, points.y)).tolist()


def to_approx_pairs(x, y):
    return to_approx(np.column_stack((x, y)).tolist())


def get_bar_heights(points):
    """Return the height of each non-empty bar, keyed by its centre."""
    return {round(x, 9): y for x, y in get_coordinates(points) if y}


def get_chart_labels(chart):
    return chart.title, chart.x.label, chart.y.label


def get_marker_coordinates(chart, evaluator):
    return [[marker.x, marker.y] for marker in chart.get_markers(evaluator)]


def are_all_points_visible(chart):
    """Return True if every point, except those of reference lines, is within the axis ranges."""
    geometry = chart.compute_geometry(chart.get_full_viewport(600, 400))
    (left, right), (bottom, top) = geometry.viewport.x, geometry.viewport.y
    data = [
        points
        for series, points in zip(chart.series, geometry.points, strict=True)
        if series.style.name != "REFERENCE_LINE"
    ]
    return all(left <= x <= right and bottom <= y <= top for points in data for x, y in get_coordinates(points))
