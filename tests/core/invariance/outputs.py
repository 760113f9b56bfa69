"""Collect every output of an analysis as plain values by path, and compare two such collections."""

import json
import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from core.analysis.findings.registry import DETECTORS
from core.base.concurrency import Progress
from core.base.formatting import MetricValue
from core.base.i18n import override_locale
from core.export.document import front_matter
from core.export.document.blocks import KeyMetricsBlock, TextBlock
from core.export.document.one_page import build_one_page_summary
from core.export.document.outlines import resolve_outline
from core.export.json_report.serializer import render_json
from core.export.rows.writer import write_all_rows
from core.views.chart import SeriesStyle
from core.views.comparison.tables import build_leading_accuracy_table
from core.views.items import build_for_each_model
from core.views.pages import get_pages
from core.views.table import Table


@dataclass
class Outputs:
    values: dict = field(default_factory=dict)  # Numbers, text and None, by a path such as "/table/bands/0/rows/2/1".
    exported_rows: pd.DataFrame | None = None
    sources: set = field(default_factory=set)  # The task's class, and each page item and detector that gave output.

    def add(self, path, content):
        """Store each scalar of the nested `content` under `path` followed by its keys and indices."""
        if isinstance(content, MetricValue):
            content = {"value": content.value, "low": content.low, "high": content.high}
        if isinstance(content, np.ndarray):
            content = content.tolist()
        if isinstance(content, list | tuple):
            content = dict(enumerate(content))
        if isinstance(content, dict):
            for key, child in content.items():
                self.add(f"{path}/{key}", child)
        else:
            self.values[path] = content


def _serialize_table(table):
    return {
        "title": table.title,
        "columns": table.headings,
        "rows": table.rows,
        "notes": table.notes,
        "warning_rows": sorted(table.warning_rows),
    }


def _serialize_points(series, points):
    if series.style is SeriesStyle.SCATTER:
        # Neither the order of the dots nor their repetition is visible.
        return {"dots": np.unique(np.column_stack((points.x, points.y)), axis=0)}
    return {name: getattr(points, name) for name in ("x", "y", "thresholds", "low", "high")}


def _serialize_chart(chart, evaluator):
    geometry = chart.compute_geometry(chart.get_full_viewport(120, 80))
    series = [
        {"name": series.name, "area": series.compute_area and series.compute_area()} | _serialize_points(series, points)
        for series, points in zip(chart.series, geometry.points, strict=True)
    ]
    return {
        "title": chart.title,
        "categories": [chart.x.categories, chart.y.categories],
        "series": series,
        "markers": [{"x": marker.x, "y": marker.y} for marker in chart.get_markers(evaluator)],
    }


def _add_pages(outputs, evaluator):
    for page in get_pages(evaluator):
        outputs.add(f"/verdict/{page.key}", page.format_verdict(evaluator))
        if page.deferred_section and page.deferred_section.is_applicable(evaluator):
            outputs.add(f"/deferred_verdict/{page.key}", page.deferred_section.format_verdict(evaluator))
        for view_item in (*page.charts, *page.all_tables):
            for index, (content, model_evaluator) in enumerate(build_for_each_model(evaluator, [view_item])):
                outputs.sources.add(view_item)
                if isinstance(content, Table):
                    outputs.add(f"/table/{content.key}/{index}", _serialize_table(content))
                else:
                    outputs.add(f"/chart/{content.key}/{index}", _serialize_chart(content, model_evaluator))


def _add_clinical_table(outputs, evaluator):
    """Add the table that only the clinical profile lists on the Cutoff tab."""
    with override_locale(None, "clinical"):
        if evaluator.has_outcomes and (table := build_leading_accuracy_table(evaluator)):
            outputs.sources.add(build_leading_accuracy_table)
            outputs.add(f"/table/{table.key}/clinical", _serialize_table(table))


def _add_front_matter(outputs, analysis):
    """Add the parts that no page lists: the front matter of a report, and the text of the one-page summary."""
    outline = resolve_outline(analysis.evaluator, analysis.config.report)
    sections = [
        *front_matter.build_opening_sections(analysis, outline),
        front_matter.build_data_section(analysis, outline),
    ]
    (summary,) = build_one_page_summary(analysis, Progress()).sections
    for section in (*sections, replace(summary, title="One page")):
        for index, block in enumerate(section.blocks):
            if isinstance(block, Table):
                outputs.add(f"/report/{section.title}/{block.key}", _serialize_table(block))
            elif isinstance(block, KeyMetricsBlock | TextBlock):
                outputs.add(f"/report/{section.title}/{index}", block.items)


def collect_outputs(analysis, directory):
    """Return the JSON report with its findings, each page's content, a report's front matter and the exported rows."""
    evaluator, outputs = analysis.evaluator, Outputs()
    report = json.loads(render_json(analysis, Progress()))
    del report["tables"]  # `_add_pages` adds the same tables.
    outputs.add("/json", report)
    _add_pages(outputs, evaluator)
    _add_clinical_table(outputs, evaluator)
    _add_front_matter(outputs, analysis)
    outputs.sources.add(type(evaluator.task))
    outputs.sources.update(detector for detector in DETECTORS if detector.detect(evaluator, evaluator.model))
    write_all_rows(path := directory / "rows.csv", ".csv", analysis.load_result, evaluator, Progress())
    outputs.exported_rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    return outputs


def get_column_heading(values, path):
    """Return the heading of the table cell at `path`, or "" if `path` is not a cell's."""
    cell_match = re.match(r"(.*)/rows/\d+/(\d+)", path)
    return values.get(f"{cell_match[1]}/columns/{cell_match[2]}", "") if cell_match else ""


def are_equal(actual, expected):
    if isinstance(actual, int | float) and isinstance(expected, int | float):
        return math.isclose(actual, expected, rel_tol=1e-6, abs_tol=1e-9) or (
            math.isnan(actual) and math.isnan(expected)
        )
    return actual == expected


def list_differences(actual, expected, ignored_patterns=()):
    """Return (path, actual value, expected value) for each differing path that starts with no `ignored_patterns`."""
    differences = []
    for path in actual | expected:
        pair = actual.get(path, "<absent>"), expected.get(path, "<absent>")
        if not are_equal(*pair) and not any(re.match(pattern, path) for pattern in ignored_patterns):
            differences.append((path, *pair))
    return differences
