"""A workbook's charts are native, and the cells that they reference hold the right values."""

import io

import numpy as np
import openpyxl
import pytest

from core.base.concurrency import Progress
from core.export.document import report
from core.export.writers import workbook
from tests.core.views.helpers import analyze_frame, to_approx
from tests.core.views.synthetic import TEN_LOANS, UNWEIGHTED, auc, make_portfolio, select_labeled

LOANS = make_portfolio()


class ParsedWorkbook:
    def __init__(self, directory, frame, options):
        content = workbook.render_document(
            report.build_workbook_report(analyze_frame(directory, frame, options), Progress())
        )
        self.workbook = openpyxl.load_workbook(io.BytesIO(content))
        charts = (chart for sheet in self.workbook for chart in sheet._charts)
        self.charts = {self.get_values(chart.title.tx.strRef)[0]: chart for chart in charts}

    def get_cells(self, reference):
        sheet, _separator, cell_address = reference.f.rpartition("!")
        cell_or_range = self.workbook[sheet.strip("'")][cell_address.replace("$", "")]
        return [row[0] for row in cell_or_range] if isinstance(cell_or_range, tuple) else [cell_or_range]

    def get_values(self, reference):
        return [cell.value for cell in self.get_cells(reference)]

    def get_series(self, title):
        return {self.get_values(series.tx.strRef)[0]: series for series in self.charts[title].series}


def test_a_curve_is_drawn_from_its_cells(tmp_path):
    parsed = ParsedWorkbook(tmp_path, UNWEIGHTED.to_input_frame(TEN_LOANS), UNWEIGHTED.build_options())
    series = parsed.get_series("ROC")
    x, y = parsed.get_values(series["a"].xVal.numRef), parsed.get_values(series["a"].yVal.numRef)
    assert np.trapezoid(y, x) == pytest.approx(19.5 / 24)
    marker = parsed.charts["ROC"].series[-1]
    assert parsed.get_values(marker.xVal.numRef) + parsed.get_values(marker.yVal.numRef) == to_approx([2 / 6, 3 / 4])
    scaling = parsed.charts["ROC"].y_axis.scaling
    assert (scaling.min, scaling.max) == (0, 1)
    assert [entry.idx for entry in parsed.charts["ROC"].legend.legendEntry] == [3]


def test_trend_has_gaps_for_missing_outcomes_and_formula_error_bars(tmp_path):
    parsed = ParsedWorkbook(tmp_path, UNWEIGHTED.to_input_frame(LOANS), UNWEIGHTED.build_options())
    line, months = (
        parsed.get_series("AUC over time")["a"],
        UNWEIGHTED.to_reference_frame(LOANS).groupby(LOANS.date.str[:7]),
    )
    assert parsed.get_values(line.cat.strRef) == list(months.groups)
    assert parsed.get_values(line.val.numRef) == to_approx(
        [auc(rows) if len(select_labeled(rows)) else None for _month, rows in months]
    )
    value, sheet = parsed.get_cells(line.val.numRef)[0], parsed.workbook["Chart data"]
    for side in (line.errBars.minus, line.errBars.plus):
        larger, smaller = (sheet[cell_address] for cell_address in parsed.get_values(side.numRef)[0][1:].split("-"))
        assert value is (larger if side is line.errBars.minus else smaller)
        assert larger.value - smaller.value == pytest.approx(float(side.numRef.numCache.pt[0].v))
        assert 0.02 < larger.value - smaller.value < 0.1
    assert parsed.get_values(parsed.get_series("Volume over time")["Rows"].val.numRef) == [300] * 6


def test_ranking_chart_is_transposed_with_the_best_first(tmp_path):
    parsed = ParsedWorkbook(tmp_path, UNWEIGHTED.to_input_frame(TEN_LOANS), UNWEIGHTED.build_options())
    worse, better = parsed.charts["AUC by model"].series
    assert parsed.get_values(better.cat.strRef) == ["a", "b"]
    assert parsed.get_values(better.val.numRef) == to_approx([19.5 / 24, None])
    assert parsed.get_values(worse.val.numRef) == to_approx([None, auc(UNWEIGHTED.to_reference_frame(TEN_LOANS), "b")])


def test_density_plot_becomes_a_few_scatter_series(tmp_path):
    actual = np.random.default_rng(0).normal(50, 10, 4000)
    frame = TEN_LOANS.iloc[:0, :0].assign(y=actual, a=actual / 2)
    parsed = ParsedWorkbook(tmp_path, frame, "--truth y --score a")
    series = parsed.get_series("Predicted against actual")
    x, y = (np.array(parsed.get_values(side.numRef)) for side in (series["Few rows"].xVal, series["Few rows"].yVal))
    assert y == pytest.approx(x / 2, abs=0.6)
    assert np.mean(parsed.get_values(series["Most rows"].xVal.numRef)) == pytest.approx(50, abs=2)


def test_a_name_that_looks_like_a_formula_stays_text_in_a_chart(tmp_path):
    parsed = ParsedWorkbook(
        tmp_path, TEN_LOANS[["y", "a"]].rename(columns={"a": "=Summary!A1"}), "--truth y --score =Summary!A1"
    )
    (name,) = parsed.get_cells(parsed.get_series("ROC")["=Summary!A1"].tx.strRef)
    (label,) = parsed.get_cells(parsed.charts["Scores by class"].x_axis.title.tx.strRef)
    assert [(cell.value, cell.data_type) for cell in (name, label)] == [("=Summary!A1", "s")] * 2


def test_no_printed_page_ends_within_a_chart(tmp_path):
    sheet = ParsedWorkbook(tmp_path, UNWEIGHTED.to_input_frame(LOANS), UNWEIGHTED.build_options()).workbook["Stability"]
    breaks = [page_break.id for page_break in sheet.row_breaks.brk]
    assert breaks
    assert not [row for row in breaks for chart in sheet._charts if chart.anchor._from.row < row <= chart.anchor.to.row]


def test_an_axis_starts_at_zero_where_nothing_is_negative(tmp_path):
    parsed = ParsedWorkbook(tmp_path, UNWEIGHTED.to_input_frame(LOANS), UNWEIGHTED.build_options(edges=[0.5]))
    assert parsed.charts["PSI over time"].y_axis.scaling.min == 0
