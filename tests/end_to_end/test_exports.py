import csv
import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from pypdf import PdfReader
from PySide6.QtGui import QImage
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QLabel

from core.analysis.persistence import saving
from core.base.concurrency import Progress
from gui.dialogs.report import ReportDialog
from tests.command_line import get_demo_path
from tests.driver import get_cell_texts

MAIN_PATH = Path(__file__).parents[2] / "main.py"


def read_pdf_text(path):
    return "\n".join(page.extract_text() for page in PdfReader(path).pages)


def read_workbook_rows(path):
    return [row for sheet in openpyxl.load_workbook(path) for row in sheet.iter_rows(values_only=True)]


def test_window_json_pdf_html_and_xlsx_have_the_same_values(app, cli, tmp_path):
    app.drop_files(shutil.copy(get_demo_path("credit"), tmp_path))
    app.click_button("All metrics")
    app.enter_text(app.view.summary.beta, "2")
    app.enter_text(app.threshold_bar.field, "0.137")
    for format_name, suffix in (("PDF", "pdf"), ("Web page", "html"), ("Excel workbook", "xlsx")):
        app.trigger_action("Report…")
        dialog = next(dialog for dialog in app.window.findChildren(ReportDialog) if dialog.isVisible())
        dialog.title.setText("Annual review")
        dialog.sections["calibration"].setChecked(False)
        app.select_option(dialog.file_format, format_name)
        app.mock_save_dialog(tmp_path / f"report.{suffix}")
        app.click_button("Save", dialog)
    saving.save_analysis(app.session.analysis, tmp_path / "a.scorelens", False, Progress())
    result = next(entry for entry in cli.run_json(tmp_path / "a.scorelens")["results"] if entry["group"] == "oot")

    pdf_text = read_pdf_text(tmp_path / "report.pdf")
    html_text = re.sub(r"<[^>]+>", " ", (tmp_path / "report.html").read_text("utf-8"))
    workbook_rows = reversed(read_workbook_rows(tmp_path / "report.xlsx"))
    cells = {row[0]: row[1] for row in workbook_rows if not isinstance(row[1], str)}
    metric_keys = {"AUC": "roc_auc", "KS": "ks", "Precision": "precision", "F-beta (β = 2)": "f_beta", "MCC": "mcc"}
    for name, key in metric_keys.items():
        value, displayed_text = result["metrics"][key]["value"], app.get_summary()[name]
        assert displayed_text in (f"{value:.3f}", f"{value:.1%}")
        assert cells[name] == pytest.approx(value, rel=1e-15)
        for text in (pdf_text, html_text):
            assert re.search(rf"{re.escape(name)}\s+{re.escape(displayed_text)}", " ".join(text.split()))
    counts = [[f"{count:,}" for count in row] for row in result["confusion"]["counts"]]
    assert [row[:2] for row in get_cell_texts(app.view.matrix.grid)[:2]] == counts
    for text in (" ".join(pdf_text.split()), " ".join(html.unescape(html_text).split())):
        assert all(" ".join(row) in text for row in counts)
        assert "Annual review" in text
        assert "pd ≥ 0.137" in text
        assert "Jeffreys test by band" not in text


def read_rgb_pixels(path):
    image = QImage(str(path)).convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)[:, :, 2::-1].astype(int)


@pytest.mark.parametrize("scaling", ["1", "2"])
def test_exported_marker_is_drawn_at_its_coordinates(tmp_path, scaling):
    """Locate both the grid lines and the marker in the pixels, so that the test assumes nothing about the layout."""
    script = f"""
from PySide6.QtWidgets import QApplication, QLabel
from core.views.overview.binary_charts import build_roc_chart
from core.export.document.blocks import ChartBlock, MarkedChart
from core.settings.demos import DEMOS
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from gui.painting import documents
from gui.painting import typeset
application = QApplication([])
assert application.devicePixelRatio() == {scaling}
evaluator = run_analysis(DEMOS[0].analysis_config, Progress()).evaluator
evaluator = evaluator.apply_cutoffs({{"pd": Cutoff(CutoffRule.FIXED, 0.1)}}, ())
chart = build_roc_chart(evaluator)
strips = list(typeset.Typesetter().typeset_block(ChartBlock([MarkedChart(chart, chart.get_markers(evaluator))])))
documents.render_image(strips).save({str(tmp_path / "roc.png")!r})
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=MAIN_PATH.parent, env=os.environ | {"QT_SCALE_FACTOR": scaling}
    )
    pixels = read_rgb_pixels(tmp_path / "roc.png")
    assert pixels.shape[1] >= 1600
    assert (pixels[0] == 255).all()
    grid_mask = (pixels == (0xE6, 0xE9, 0xEE)).all(axis=2)
    grid_columns, grid_rows = (np.flatnonzero(grid_mask.mean(axis=axis) > 0.3) for axis in (0, 1))
    left, right, top, bottom = grid_columns[0] + 1, grid_columns[-1] - 1, grid_rows[0] + 1, grid_rows[-1] - 1
    marker_mask = (pixels == (0x1D, 0x27, 0x33)).all(axis=2)[top:bottom, left:right]
    y, x = (np.mean([indices.min(), indices.max()]) for indices in np.nonzero(marker_mask))
    loans = np.genfromtxt(get_demo_path("credit"), delimiter=",", names=True, usecols=("bad", "pd"))
    loans = loans[np.loadtxt(get_demo_path("credit"), str, delimiter=",", skiprows=1, usecols=1) == "oot"]
    predicted_positive = loans["pd"] >= 0.1
    assert x == pytest.approx(predicted_positive[loans["bad"] == 0].mean() * (right - left), abs=2)
    assert y == pytest.approx((1 - predicted_positive[loans["bad"] == 1].mean()) * (bottom - top), abs=2)


def test_cards_and_summary_export_to_clipboard_and_files(app, tmp_path):
    app.drop_files(get_demo_path("credit"))
    for card in (next(iter(app.view.charts.values())), app.view.matrix):
        QApplication.clipboard().clear()
        app.trigger_action("Copy as picture", card)
        assert QApplication.clipboard().image().width() >= 1600
    app.mock_save_dialog(path := tmp_path / "matrix.svg")
    app.trigger_action("Save as picture…", app.view.matrix)
    assert QSvgRenderer(str(path)).isValid()
    assert "Confusion matrix" in path.read_text("utf-8")
    for action in ("Copy the one-page summary", "Copy a screenshot"):
        QApplication.clipboard().clear()
        app.trigger_action(action)
        assert QApplication.clipboard().image().width() >= 1600


@pytest.mark.parametrize("name", ["credit", "screening", "animals", "house_prices"])
def test_chinese_pdf_has_extractable_text(cli, tmp_path, name):
    cli.run_text(get_demo_path(name), "--language", "zh", "--out", tmp_path / "a.pdf", "--out", tmp_path / "a.html")
    text = read_pdf_text(tmp_path / "a.pdf")
    assert "审计记录" in text
    chinese_pattern = re.compile("[\u4e00-\u9fff]")
    assert set(chinese_pattern.findall((tmp_path / "a.html").read_text("utf-8"))) <= set(chinese_pattern.findall(text))
    assert not any(page.images for page in PdfReader(tmp_path / "a.pdf").pages)


def test_user_text_is_escaped_in_every_output(app, cli, tmp_path):
    data_path = tmp_path / "a.csv"
    data_path.write_text(
        "id,y,=1+1,<b>x,note\n007,0,0.1,0.2,=cmd()\n900000000000000001,0,0.4,0.1,中文\n3,1,0.35,0.6,-0.5\n4,1,0.8,0.7,@a\n5,,0.9,0.9,\n",
        "utf-8",
    )
    output_options = [
        argument for suffix in ("pdf", "html", "xlsx") for argument in ("--out", tmp_path / f"r.{suffix}")
    ]
    cli.run_text(
        data_path,
        "--score",
        "=1+1",
        "--score",
        "<b>x",
        "--active-model",
        "=1+1",
        "--title",
        "<i>t",
        *output_options,
        "--rows-out",
        tmp_path / "rows.csv",
    )
    assert "<b>x" in read_pdf_text(tmp_path / "r.pdf")
    html_text = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;b&gt;x" in html_text
    assert not re.search(r"<b>x|<i>t|<script|(src|href)=", html_text)
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "r.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert (tmp_path / "rows.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["id"] for row in rows] == ["\t007", "\t900000000000000001", "3", "4", "5"]
    assert [row["note"] for row in rows] == ["'=cmd()", "中文", "-0.5", "'@a", ""]
    assert [(row["Decision (Predict y = 1 if =1+1 ≥ 0.5)"], row["Result"]) for row in rows[2:]] == [
        ("0", "FN"),
        ("1", "TP"),
        ("1", "left out"),
    ]
    assert "'=1+1" in rows[0]
    app.drop_files(data_path)
    assert "&lt;b&gt;x" in "".join(label.text() for label in next(iter(app.view.charts.values())).findChildren(QLabel))


def test_the_command_line_imports_only_what_it_needs(tmp_path):
    def capture_import_log(*options):
        command = [sys.executable, "-X", "importtime", MAIN_PATH, "evaluate", get_demo_path("textbook"), *options]
        headless_environment = {
            name: value for name, value in os.environ.items() if name not in ("QT_QPA_PLATFORM", "DISPLAY")
        }
        return subprocess.run(
            command, check=True, capture_output=True, text=True, encoding="utf-8", env=headless_environment
        ).stderr

    assert not re.search(
        "PySide6|pandas[.]core", capture_import_log("--out", tmp_path / "a.html", "--out", tmp_path / "a.xlsx")
    )
    assert "PySide6" in capture_import_log("--out", tmp_path / "a.pdf")
    assert "0.750" in read_pdf_text(tmp_path / "a.pdf")


def test_rows_tab_shows_role_columns_first_and_exports_in_file_order(app, tmp_path):
    (path := tmp_path / "wide.csv").write_text("note,id,y,score\na,7,1,0.2\nb,8,0,0.1\nc,9,1,0.9\n")
    app.drop_files(path)
    app.select_tab("Rows")
    assert get_cell_texts(app.view.grid) == [["2", "0", "FN", "7", "1", "0.2", "a"]]
    app.mock_save_dialog(output_path := tmp_path / "rows.csv")
    app.click_button("Export these rows")
    assert output_path.read_text("utf-8-sig").splitlines()[1:] == ['"2","0","FN","a","7","1","0.2"']


def test_excel_row_export_parses_the_source_decimal_separator(cli, tmp_path):
    (path := tmp_path / "sales.csv").write_text("id;actual;predicted\n007;1.250;1.100,5\n8;900;n/a\n9;2.000;1.990,25\n")
    cli.run_text(path, "--rows-out", output_path := tmp_path / "rows.xlsx")
    rows = [(row[0], row[1], *row[3:]) for row in openpyxl.load_workbook(output_path).active.values][1:]
    assert rows == [(2, -149.5, "007", 1250, 1100.5), (3, None, "8", 900, "n/a"), (4, -9.75, "9", 2000, 1990.25)]
