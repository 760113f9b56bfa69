"""The first page of a report, the numbers of its exhibits, and where it cites lines."""

import re

import numpy as np
import pandas as pd
import pytest

from core.base.concurrency import Progress
from core.export.document.blocks import ChartBlock, FormTable, StatusBlock, TextBlock
from core.export.document.report import build_report
from core.export.writers import html
from tests.core.views.helpers import analyze_frame, analyze_with_frozen_reference

OPTIONS = "--truth y --score p"


def make_applications(row_count, seed):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{index}": generator.normal(size=row_count).round(2) for index in range(5)})
    frame["p"] = 1 / (1 + np.exp(1 - frame.x0 - frame.x1))
    return frame.assign(y=(generator.random(row_count) < frame.p).astype(int))


def build_broken_month_report(directory):
    """Return the report of a month in which one input is stuck and the outcomes no longer follow the scores."""
    month = make_applications(1500, 1).assign(x2=0.0, y=make_applications(1500, 2).y)
    analysis = analyze_with_frozen_reference(directory, make_applications(3000, 0), OPTIONS, month)
    return build_report(analysis, Progress())


@pytest.fixture
def broken_month(tmp_path):
    return build_broken_month_report(tmp_path)


def test_first_page_leads_with_the_status_and_the_broken_feed(broken_month):
    status, findings = broken_month.sections[0].blocks[:2]
    assert isinstance(status, StatusBlock)
    assert status.label == "■ Red"
    assert "“x2”" in findings.items[0]
    assert len(findings.items) <= 5
    are_alarms = [text in findings.alarm_levels for text in findings.items]
    assert are_alarms[:2] == [True, True]
    assert are_alarms == sorted(are_alarms, reverse=True)


def test_tables_and_figures_are_numbered_in_order(broken_month):
    blocks = [block for section in broken_month.sections for block in section.blocks]
    titles_by_kind = {
        "Table": [table.title for table in broken_month.tables if not isinstance(table, FormTable)],
        "Figure": [item.chart.title for block in blocks if isinstance(block, ChartBlock) for item in block.items],
    }
    for kind, titles in titles_by_kind.items():
        assert len(titles) > 3
        assert [title.split(".")[0] for title in titles] == [f"{kind} {index + 1}" for index in range(len(titles))]


@pytest.mark.parametrize("outline", ["short", "validation", "monitoring"])
def test_line_numbers_are_only_in_the_audit_record(tmp_path, outline):
    frame = make_applications(200, 0)[["y", "p"]].astype({"y": "Int64"})
    frame.loc[10, "y"], frame.loc[20, "p"] = None, 1.2
    analysis = analyze_frame(tmp_path, frame, f"{OPTIONS} --outline {outline}")
    body, _heading, audit = html.render_document(build_report(analysis, Progress())).rpartition("Audit record</h2>")
    assert not re.search(r"\blines? \d", body)
    assert "line 12" in audit


def test_two_column_file_has_no_status_banner_or_signatures(tmp_path):
    analysis = analyze_frame(tmp_path, make_applications(300, 0)[["y", "p"]], OPTIONS)
    blocks = build_report(analysis, Progress()).sections[0].blocks
    assert not any(isinstance(block, StatusBlock | FormTable) for block in blocks)
    assert any("has an AUC" in block.items[0] for block in blocks if isinstance(block, TextBlock))
