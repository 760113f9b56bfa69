"""The PowerPoint export, read back with python-pptx and openpyxl."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pptx
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score


@pytest.fixture
def scores():
    generator = np.random.default_rng(0)
    truth = generator.integers(0, 2, 60)
    return pd.DataFrame({"y": truth, "p": np.clip(0.35 + 0.3 * truth + generator.normal(0, 0.2, 60), 0.01, 0.99)})


def export_slides(cli, tmp_path, frame, *options):
    frame.to_csv(data_path := tmp_path / "data.csv", index=False)
    cli.run_text(data_path, "--out", tmp_path / "deck.pptx", *options)
    return list(pptx.Presentation(tmp_path / "deck.pptx").slides)


def get_charts(slide):
    return [shape.chart for shape in slide.shapes if shape.has_chart]


def open_embedded_sheet(chart):
    return openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)).worksheets[0]


def test_general_summary_slide_has_native_roc_precision_recall_and_confusion_matrix(cli, tmp_path, scores):
    slides = export_slides(cli, tmp_path, scores, "--threshold", "0.5")
    auc = roc_auc_score(scores.y, scores.p)
    slide = next(slide for slide in slides if f"{auc:.3f}" in slide.shapes.title.text)
    roc, precision_recall = get_charts(slide)
    assert precision_recall.element.xpath("c:chart/c:title//c:v/text()") == ["Precision–recall"]
    (series,) = roc.element.xpath(".//c:ser[c:tx//c:v='p']")
    x, y = (list(map(float, series.xpath(f"c:{tag}//c:v/text()"))) for tag in ("xVal", "yVal"))
    assert abs(np.trapezoid(y, x)) == pytest.approx(auc)
    matrix = [shape.table for shape in slide.shapes if shape.has_table][-1]
    counts = [[int(matrix.cell(row, column).text) for column in (1, 2)] for row in (1, 2)]
    assert counts == confusion_matrix(scores.y, scores.p >= 0.5).tolist()


def test_every_slide_has_a_title_and_no_picture_and_stays_within_its_bounds(cli, tmp_path, scores):
    for slide in export_slides(cli, tmp_path, scores.assign(q=scores.p**2), "--language", "zh"):
        assert slide.shapes.title.text
        assert not slide.element.xpath(".//p:pic")
        assert all(shape.left + shape.width <= 12_192_000 for shape in slide.shapes)
        assert all(shape.top + shape.height <= 6_858_000 for shape in slide.shapes)


def test_labels_stay_text_in_charts_and_their_workbooks(cli, tmp_path, scores):
    levels = ["=1+1", "007", "a\x01<b>&", "{=A1}", "http://a.example"]
    frame = pd.concat([scores.assign(region=level) for level in levels])
    slides = export_slides(cli, tmp_path, frame, "--group", "region", "--title", "=A1\x02<t>")
    assert slides[0].shapes.title.text == "=A1 <t>"
    charts = [chart for slide in slides for chart in get_charts(slide)]
    chart = next(chart for chart in charts if "007" in chart.element.xpath(".//c:cat/c:strRef//c:v/text()"))
    expected_labels = {level.replace("\x01", " ") for level in levels}
    assert set(chart.element.xpath(".//c:cat//c:v/text()")) == expected_labels
    cells = [cell for row in open_embedded_sheet(chart).iter_rows() for cell in row if cell.value in expected_labels]
    assert [(cell.data_type, cell.hyperlink) for cell in cells] == [("s", None)] * len(levels)


def test_numeric_looking_categories_are_cached_as_text(cli, tmp_path, scores):
    frame = pd.concat([scores.assign(region=level) for level in ("007", "010")])
    charts = [
        chart for slide in export_slides(cli, tmp_path, frame, "--group", "region") for chart in get_charts(slide)
    ]
    assert any(
        set(chart.element.xpath(".//c:cat/c:strRef/c:strCache//c:v/text()")) == {"007", "010"} for chart in charts
    )
