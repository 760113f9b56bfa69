import shutil

import docx
import openpyxl
import pptx
import pytest
from pypdf import PdfReader
from PySide6.QtGui import QImage
from PySide6.QtSvg import QSvgRenderer
from sklearn.metrics import roc_auc_score

from core import __version__
from core.settings.demos import DEMOS
from tests.formats import ROWS, WRITERS, write_sample_table


def test_version_is_printed(bundle):
    assert bundle.run_cli("--version").stdout.strip() == f"Scorelens {__version__}"


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_is_read(bundle, tmp_path, suffix):
    (result,) = bundle.evaluate(
        shutil.copy(write_sample_table(suffix, tmp_path), bundle.working_directory / f"评分 卡.{suffix}")
    )["results"]
    assert result["metrics"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(*zip(*ROWS, strict=True)), abs=1e-12)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_chinese_text_with_dates_is_read(bundle, encoding):
    lines = "".join(f"2026年{1 + index % 2}月{1 + index % 9}日,{'否是'[y]},{p}\n" for index, (y, p) in enumerate(ROWS))
    (path := bundle.working_directory / "数据.csv").write_text(f"日期,是否违约,违约概率\n{lines}", encoding)
    results = bundle.evaluate(path, "--group", "日期")["results"]
    assert [(result["group"], result["positive"]) for result in results] == [
        (None, "是"),
        ("2026-01", "是"),
        ("2026-02", "是"),
    ]


@pytest.mark.parametrize("sample", DEMOS, ids=lambda sample: sample.file)
def test_metrics_match_those_from_source(bundle, cli, sample):
    path = bundle.directory / "samples" / sample.file
    arguments = [path, "--horizon", str(sample.horizon)] if sample.horizon else [path]
    for frozen, source in zip(bundle.evaluate(*arguments)["results"], cli.run_json(*arguments)["results"], strict=True):
        for key, metric_value in source["metrics"].items():
            expected = (
                metric_value if metric_value["value"] is None else pytest.approx(metric_value, rel=1e-9, abs=1e-12)
            )
            assert frozen["metrics"][key] == expected, key


def test_figure_export_writes_tiff_and_uses_lending_terms(bundle):
    tiff_path, csv_path = bundle.working_directory / "roc.tif", bundle.working_directory / "roc.csv"
    bundle.evaluate(
        bundle.directory / "samples" / "credit.csv", "--figure", f"roc={tiff_path}", "--figure", f"roc={csv_path}"
    )
    assert QImage(str(tiff_path)).width() == 2008
    assert "Share of bads rejected" in csv_path.read_text("utf-8")


def test_every_export_is_written_in_chinese(bundle):
    output_paths = {
        suffix: bundle.working_directory / f"报告 一.{suffix}"
        for suffix in ("pdf", "docx", "html", "xlsx", "pptx", "png", "svg")
    }
    rows_path, analysis_path = bundle.working_directory / "明细.csv", bundle.working_directory / "分析.scorelens"
    options = [argument for path in output_paths.values() for argument in ("--out", path)]
    options += ["--rows-out", rows_path, "--save-analysis", analysis_path, "--language", "zh", "--group", "sample"]
    options += ["--outline", "short"]
    report = bundle.evaluate(bundle.directory / "samples" / "credit.csv", *options)
    headline_result = next(result for result in report["results"] if result["group"] == report["headline"])
    auc = f"{headline_result['metrics']['roc_auc']['value']:.3f}"
    texts = (
        "".join(page.extract_text() for page in PdfReader(output_paths["pdf"]).pages),
        docx.Document(output_paths["docx"]).element.xml,
        output_paths["html"].read_text("utf-8"),
        output_paths["svg"].read_text("utf-8"),
        str(list(openpyxl.load_workbook(output_paths["xlsx"]).active.values)),
    )
    assert all("模型评估" in text and auc in text for text in texts)
    shapes = [shape for slide in pptx.Presentation(output_paths["pptx"]).slides for shape in slide.shapes]
    assert any(shape.has_chart for shape in shapes)
    assert any(shape.has_text_frame and auc in shape.text for shape in shapes)
    assert QSvgRenderer(str(output_paths["svg"])).isValid()
    assert QImage(str(output_paths["png"])).width() >= 1800
    assert len(rows_path.read_text("utf-8-sig").splitlines()) == report["rows"]["read"] + 1
    assert bundle.evaluate(analysis_path, "--language", "zh")["results"] == report["results"]


def test_missing_file_exits_with_an_error_message(bundle):
    process = bundle.run_cli("evaluate", bundle.working_directory / "没有.csv")
    assert (process.returncode, process.stdout) == (2, "")
    assert "没有.csv” was not found" in process.stderr
