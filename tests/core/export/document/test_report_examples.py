"""The content of a report, and its values in each output format."""

import hashlib
import io
import re
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from core.base.concurrency import Progress
from core.base.formatting import MetricValue, NumberFormat
from core.export.document.blocks import ChartBlock, Document, KeyMetricsBlock, Section, TextBlock
from core.export.document.one_page import build_one_page_summary
from core.export.document.report import build_report, build_workbook_report
from core.export.writers import html, text, workbook
from core.views.table import Column, Shade, Table
from tests.core.views import synthetic
from tests.core.views.helpers import analyze_frame, analyze_with_frozen_reference, get_row_values, to_approx
from tests.core.views.synthetic import (
    TEN_LOANS,
    UNWEIGHTED,
    WEIGHTED_POINTS,
    auc,
    make_portfolio,
    make_shop_sales,
    parametrize_variants,
)

LOANS = make_portfolio()


def find_blocks(report, block_type):
    return [block for section in report.sections for block in section.blocks if isinstance(block, block_type)]


def get_key_metrics(report):
    return {name: metric_value.value for name, metric_value in find_blocks(report, KeyMetricsBlock)[0].items}


def list_charts(report):
    return [marked_chart for block in find_blocks(report, ChartBlock) for marked_chart in block.items]


@parametrize_variants
def test_key_metrics_use_the_held_out_sample(tmp_path, variant):
    analysis = analyze_frame(tmp_path, variant.to_input_frame(LOANS), variant.build_options(edges=(0.5,)))
    train, rows = (variant.to_reference_frame(LOANS[LOANS["sample"] == name]) for name in ("train", "oot"))
    labeled = synthetic.select_labeled(rows)
    expected = {
        "AUC": auc(rows),
        "Average precision": average_precision_score(labeled.y, labeled.a, sample_weight=labeled.w),
        "Gini": 2 * auc(rows) - 1,
        "Precision": synthetic.precision(rows),
        "Recall": synthetic.recall(rows),
        "PSI": synthetic.compute_psi_terms(
            *(synthetic.compute_band_weights(sample_rows, [0.5]) for sample_rows in (train, rows))
        ).sum(),
    }
    for report in (
        build_report(analysis, Progress()),
        build_one_page_summary(analysis.replace_config(model="a"), Progress()),
    ):
        assert get_key_metrics(report) == pytest.approx(expected)
        assert find_blocks(report, KeyMetricsBlock)[0].model == "a · sample “oot”"
        assert "Showing sample “oot”" in report.subtitle


def test_lending_key_metrics_include_approvals(tmp_path):
    analysis = analyze_frame(
        tmp_path, UNWEIGHTED.to_input_frame(TEN_LOANS), "--truth y --score a --best-for approval_rate=0.7"
    )
    key_metrics = get_key_metrics(build_one_page_summary(analysis, Progress()))
    assert [key_metrics["AUC"], key_metrics["Approval rate"], key_metrics["Bad rate of approved"]] == to_approx(
        [19.5 / 24, 0.7, 2 / 7]
    )


def test_regression_key_metrics_and_charts(tmp_path):
    rows = make_shop_sales().drop(columns="date")
    report = build_one_page_summary(analyze_frame(tmp_path, rows, "--truth y --score a --weight w"), Progress())
    assert get_key_metrics(report)["MAE"] == pytest.approx(synthetic.mae(rows))
    assert [marked_chart.chart.key for marked_chart in list_charts(report)] == ["fit", "residuals", "errors", "within"]


def test_the_one_page_summary_is_of_the_active_model(tmp_path):
    analysis = analyze_frame(tmp_path, UNWEIGHTED.to_input_frame(TEN_LOANS), UNWEIGHTED.build_options()).replace_config(
        model="b"
    )
    report = build_one_page_summary(analysis, Progress())
    assert get_key_metrics(report)["AUC"] == pytest.approx(auc(UNWEIGHTED.to_reference_frame(TEN_LOANS), "b"))
    marks = {
        marked_chart.chart.key: [marked_chart.marks[0].x, marked_chart.marks[0].y]
        for marked_chart in list_charts(report)
    }
    assert marks == {"roc": [3 / 6, 2 / 4], "pr": [2 / 4, 2 / 5], "distribution": [0.5, None], "ks": [0.5, None]}
    assert get_row_values(report.tables[0])[:2] == [["0", 3, 3, 6], ["1", 2, 2, 4]]


def test_one_page_summary_keeps_an_alarm_despite_many_comparisons(tmp_path):
    loans = UNWEIGHTED.to_input_frame(LOANS).assign(c=LOANS.b**2, d=LOANS.b**3, e=LOANS.b**0.5)
    report = build_one_page_summary(
        analyze_frame(tmp_path, loans, f"{UNWEIGHTED.build_options()} --score c --score d --score e --active-model a"),
        Progress(),
    )
    assert any(item.startswith("“a” is worse in “oot”") for item in find_blocks(report, TextBlock)[0].items)


def test_the_one_page_of_scores_with_no_outcomes_shows_their_shift(tmp_path):
    loans = UNWEIGHTED.to_input_frame(LOANS).drop(columns=["sample", "date"])
    analysis = analyze_with_frozen_reference(tmp_path, loans.head(900), UNWEIGHTED.build_options(), loans.tail(300))
    assert [marked_chart.chart.key for marked_chart in list_charts(build_one_page_summary(analysis, Progress()))] == [
        "shift",
        "distribution",
    ]


def test_each_model_has_its_own_tables_and_marks(tmp_path):
    analysis = analyze_frame(
        tmp_path, UNWEIGHTED.to_input_frame(TEN_LOANS), f"{UNWEIGHTED.build_options()} --threshold 0.3 --omit compare"
    )
    report = build_workbook_report(analysis, Progress())
    titles = [section.title for section in report.sections]
    assert titles == ["Summary", "Overview", "Cutoff", "Calibration", "Audit record"]
    matrices = {table.title: get_row_values(table)[0] for table in report.tables if table.key == "confusion"}
    assert matrices == {"Confusion matrix · a": ["0", 4, 2, 6], "Confusion matrix · b": ["0", 2, 4, 6]}
    histograms = [marked_chart for marked_chart in list_charts(report) if marked_chart.chart.key == "distribution"]
    titles_and_thresholds = [(marked_chart.chart.title, marked_chart.marks[0].x) for marked_chart in histograms]
    assert titles_and_thresholds == [("Scores by class · a", 0.5), ("Scores by class · b", 0.3)]


def test_the_audit_record_gives_what_is_needed_to_repeat_the_run(tmp_path):
    options = f"{WEIGHTED_POINTS.build_options(edges=(0.2, 0.6))} --where region=east"
    report = build_report(analyze_frame(tmp_path, WEIGHTED_POINTS.to_input_frame(LOANS), options), Progress())
    tables = {table.key: table for table in report.tables}
    assert get_row_values(tables["files"]) == [
        ["data.csv", hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()]
    ]
    expected = {
        "Truth": "y",
        "Weight": "w",
        "Positive class": "1",
        "Reference": "train",
        "Showing": "sample “oot”; region = east",
        "Direction of a": "low is positive",
        "Threshold of b": "Predict y = 1 if b ≤ 600 (Fixed)",
        "Band edges of a": "560, 720",
    }
    assert expected.items() <= dict(get_row_values(tables["settings"])).items()


@pytest.mark.parametrize("sign", [1, -1])
def test_band_edges_have_few_digits_and_give_the_same_bands_in_every_sample(tmp_path, sign):
    train = np.random.default_rng(0).random(200)
    # One test row lies just beyond the rounding margin of the median edge, so that edge needs its digits.
    scores = np.append(train, [np.sort(train)[100] * (1 - 6e-7), 0.3, 0.7])
    rows = pd.DataFrame({"y": np.arange(203) % 2, "p": sign * scores, "sample": ["train"] * 200 + ["test"] * 3})
    direction = "--high-is-positive p" if sign > 0 else "--low-is-positive p"
    report = build_report(analyze_frame(tmp_path, rows, f"--truth y --score p {direction}"), Progress())
    edges_text = dict(get_row_values(next(table for table in report.tables if table.key == "settings")))[
        "Band edges of p"
    ]
    edges = sorted(sign * float(edge) for edge in edges_text.split(", "))
    assert np.digitize(scores, edges).tolist() == np.digitize(scores, np.sort(train)[20::20]).tolist()
    assert [edge == float(f"{edge:.6g}") for edge in edges] == [True] * 4 + [False] + [True] * 4


TABLE = Table(
    "example",
    "Example",
    [Column("name", "Name"), Column("rows", "Rows"), Column("rate", "Rate")],
    [
        ["first", MetricValue(1200.0, NumberFormat.COUNT), MetricValue(1 / 3, NumberFormat.PERCENT, 0.25, 0.5)],
        ["second", MetricValue(7.0, NumberFormat.COUNT), MetricValue(None)],
    ],
    ["A note."],
    warning_rows=frozenset({1}),
)
# The second shade is on a text cell, which the interval column before it shifts to the right.
SHADED = Table(
    "shaded",
    "Shaded",
    [Column("a", "A"), Column("b", "B")],
    [[MetricValue(1.0, low=0.5, high=2.0), "■ Red"]],
    shades={(0, 0): Shade(1, True), (0, 1): Shade(1)},
)
SUMMARY_BLOCKS = (
    KeyMetricsBlock("model", [("AUC", MetricValue(0.8, NumberFormat.DECIMAL, 0.7, 0.9))]),
    TextBlock(["A finding."], "Findings"),
)
REPORT = Document("Title", "Subtitle", "en", [Section("Summary", SUMMARY_BLOCKS), Section("Tables", [TABLE, SHADED])])


def is_blue(colour):
    red, _green, blue = bytes.fromhex(colour[-6:])
    return blue > red


def test_workbook_has_numbers_followed_by_their_intervals():
    workbook_file = openpyxl.load_workbook(io.BytesIO(workbook.render_document(REPORT)))
    assert workbook_file.sheetnames == ["Summary", "Tables"]
    summary_rows = [row[:4] for row in workbook_file["Summary"].values if any(row)]
    assert summary_rows[3:5] == [("Metric", "Value", "95% low", "95% high"), ("AUC", 0.8, 0.7, 0.9)]
    assert [row[0] for row in summary_rows] == ["Title", "Subtitle", "model", "Metric", "AUC", "Findings", "A finding."]
    sheet = workbook_file["Tables"]
    assert [[cell or None for cell in row[:5]] for row in sheet.values][1:5] == [
        ["Name", "Rows", "Rate", "95% low", "95% high"],
        ["first", 1200, 1 / 3, 0.25, 0.5],
        ["second", 7, "undefined", None, None],
        ["A note.", None, None, None, None],
    ]
    assert [sheet[cell_address].number_format for cell_address in ("B3", "C3", "D3")] == ["#,##0", "0.0%", "0.0%"]
    assert [sheet[cell_address].fill.fill_type for cell_address in ("A3", "A4")] == [None, "solid"]
    assert [is_blue(sheet[cell_address].fill.fgColor.rgb) for cell_address in ("A9", "D9")] == [True, False]


def test_workbook_wraps_long_text_and_signs_differences():
    described = Table(
        "a",
        "",
        [Column("item", "Item"), Column("description", "Description")],
        [["Outcome", "A long description. " * 12]],
    )
    gaps = Table(
        "b",
        "",
        [Column("name", "Name"), Column("a_model_with_a_very_long_name", "a_model_with_a_very_long_name")],
        [["x", MetricValue(0.004, NumberFormat.PERCENT, is_difference=True)]],
    )
    content = workbook.render_document(Document("Title", "", "en", [Section("Sheet", [described, gaps])]))
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    assert sheet.column_dimensions["B"].width < 25
    assert "B5" in sheet.merged_cells and sheet.row_dimensions[5].height > 25 < sheet.row_dimensions[7].height
    assert (sheet["B8"].value, sheet["B8"].number_format) == (0.004, "+0.0%;-0.0%")


def test_html_shows_each_value_beside_its_interval():
    page = html.render_document(REPORT)
    assert "AUC<b>0.800</b><small>[0.700, 0.900]</small>" in page
    assert "<li>A finding.</li>" in page
    assert '<p class="note">A note.</p>' in page
    table, shaded = map(ElementTree.fromstring, re.findall("<table>.*?</table>", page, re.S))
    assert [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")] == [
        ["Name", "Rows", "Rate", ""],
        ["first", "1,200", "33.3%", "[25.0%, 50.0%]"],
        ["second", "7", "undefined", ""],
    ]
    assert [bool(row.find("td").get("style")) for row in table.find("tbody")] == [False, True]
    backgrounds = [cell.get("style") for cell in shaded.iter("td")]
    assert (is_blue(backgrounds[0]), backgrounds[1], is_blue(backgrounds[2])) == (True, None, False)


def test_text_table_aligns_numbers():
    assert list(text.iter_table_lines(TABLE)) == [
        "",
        "Example",
        "  Name     Rows       Rate",
        "  first   1,200      33.3%  [25.0%, 50.0%]",
        "! second      7  undefined",
        "  A note.",
    ]
