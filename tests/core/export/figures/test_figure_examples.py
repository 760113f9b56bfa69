"""Figures and the slide, read back from their SVG and their points."""

import csv
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.export.figures.figure import FigureOptions, format_points_table, render_figure
from core.export.figures.sizes import PRESETS
from core.settings.demos import DEMOS
from core.views.pages import get_pages
from tests.command_line import get_demo_path

RANDOM = np.random.default_rng(5)
TRUTH = (RANDOM.random(300) < 0.3).astype(int)
WEAK, STRONG = ((1 / (1 + np.exp(1 - RANDOM.normal(size=300) - gap * TRUTH))).round(3) for gap in (0.5, 2))
BOTH_SCORES_OPTIONS = ("--score", "weak", "--score", "strong")


@pytest.fixture
def data_path(tmp_path):
    lines = "".join(f"{y},{weak},{strong}\n" for y, weak, strong in zip(TRUTH, WEAK, STRONG, strict=True))
    (path := tmp_path / "two.csv").write_text(f"y,weak,strong\n{lines}")
    return path


class ParsedFigure:
    def __init__(self, path):
        self.source = path.read_text("utf-8")
        self.root = ElementTree.fromstring(re.sub(' xmlns=".*?"', "", self.source))
        self.texts = [text.text for text in self.root.iter("text") if text.text]
        self.joined_text = " ".join(self.texts)

    @property
    def plot_size(self):
        left, top, bottom, right = map(
            float, re.search(r'"M([\d.]+) ([\d.]+)V([\d.]+)H([\d.]+)"', self.source).groups()
        )
        return right - left, bottom - top


@pytest.fixture
def export_figure(cli, data_path, tmp_path):
    def export_and_parse(*options, chart="roc"):
        cli.run_text(data_path, *BOTH_SCORES_OPTIONS, "--figure", f"{chart}={tmp_path / 'figure.svg'}", *options)
        return ParsedFigure(tmp_path / "figure.svg")

    return export_and_parse


def compute_delong_interval(scores):
    """Return the 95% DeLong interval of the AUC, computed directly from all positive-negative pairs."""
    wins = np.sign(scores[TRUTH == 1, None] - scores[TRUTH == 0]) / 2 + 0.5
    standard_error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    return wins.mean() - 1.959964 * standard_error, wins.mean() + 1.959964 * standard_error


def test_the_legend_gives_each_area_with_its_interval(export_figure):
    for name, scores in (("weak", WEAK), ("strong", STRONG)):
        low, high = compute_delong_interval(scores)
        assert f"{name}: AUC {roc_auc_score(TRUTH, scores):.3f} (95% CI {low:.3f}–{high:.3f})" in export_figure().texts
    assert (
        f"Average precision {average_precision_score(TRUTH, STRONG):.3f} (95% CI"
        in export_figure(chart="pr").joined_text
    )
    assert "AUC" not in export_figure("--figure-without", "areas").joined_text


@pytest.mark.parametrize(
    ("preset", "size", "points", "has_title"),
    [("column", (85, 100), 8, False), ("two-columns", (175, 110), 9, False), ("slide", (338.7, 190.5), 18, True)],
)
def test_a_preset_sets_the_size_on_the_page_and_the_plot_is_square(export_figure, preset, size, points, has_title):
    drawing = export_figure("--figure-preset", preset)
    assert (drawing.root.get("width"), drawing.root.get("height")) == tuple(f"{side}mm" for side in size)
    points_per_unit = size[0] / 25.4 * 72 / float(drawing.root.get("viewBox").split()[2])
    tick = next(text for text in drawing.root.iter("text") if text.text == "100%")
    assert float(tick.get("font-size")) * points_per_unit == pytest.approx(points, abs=0.01)
    assert ("ROC" in drawing.texts) == has_title
    assert drawing.plot_size[0] == pytest.approx(drawing.plot_size[1], abs=0.2)


def test_the_plot_fills_the_figure_unless_it_is_square(export_figure):
    width, height = export_figure("--figure-preset", "slide", "--figure-without", "square").plot_size
    assert width > 1.7 * height


def test_custom_texts_are_applied_and_escaped(export_figure):
    texts = "--figure-title", "<b>&", "--figure-x-label", "1 − Sp", "--figure-y-label", "Se"
    drawing = export_figure(*texts, "--figure-name", "weak=Old", "--figure-name", "Chance=")
    assert {"<b>&", "1 − Sp", "Se"} <= set(drawing.texts)
    assert (
        "Old: AUC" in drawing.joined_text and "weak" not in drawing.joined_text and "Chance" not in drawing.joined_text
    )


def test_long_series_name_keeps_its_area_in_the_legend(export_figure):
    drawing = export_figure("--figure-name", f"weak={'logistic regression ' * 5}")
    assert any(text.startswith(f"AUC {roc_auc_score(TRUTH, WEAK):.3f}") and text[-1] == ")" for text in drawing.texts)


@pytest.mark.parametrize("preset", PRESETS)
def test_twelve_long_names_leave_the_plot_half_of_the_height(cli, tmp_path, preset):
    scores = {f"prob_model{n}_tuned_with_bureau_features": (WEAK * n + STRONG * (11 - n)) / 11 for n in range(12)}
    pd.DataFrame({"y": TRUTH} | scores).to_csv(data := tmp_path / "twelve.csv", index=False)
    cli.run_text(data, "--metrics", "roc_auc", "--figure", f"roc={tmp_path / 'roc.svg'}", "--figure-preset", preset)
    drawing = ParsedFigure(tmp_path / "roc.svg")
    assert drawing.plot_size[1] > float(drawing.root.get("viewBox").split()[3]) / 2
    for number, values in enumerate(scores.values()):
        assert re.search(rf"model{number}\w* \({roc_auc_score(TRUTH, values):.3f}\)", drawing.joined_text)
    assert "In brackets: AUC" in drawing.texts
    assert len({line.get("stroke") for line in drawing.root.findall("path[@stroke-width='2']")}) == 12


def test_a_legend_beside_the_plot_holds_its_whole_interval(export_figure):
    drawing = export_figure("--figure-preset", "two-columns", "--figure-grey", "--language", "zh")
    assert "…" not in drawing.joined_text and drawing.joined_text.count("95% CI") == 2


def test_marker_is_labelled_and_can_be_omitted(export_figure):
    assert "Threshold 0.25" in export_figure("--threshold", "0.25").texts
    drawing = export_figure("--threshold", "0.25", "--figure-without", "marker")
    assert "Threshold" not in drawing.joined_text and not list(drawing.root.iter("circle"))


@pytest.mark.parametrize("chart", ["roc", "reliability", "distribution"])
def test_in_greyscale_nothing_has_a_colour_and_the_lines_differ_in_pattern(export_figure, chart):
    drawing = export_figure("--figure-grey", chart=chart)
    assert all(colour[:2] * 3 == colour for colour in re.findall("#([0-9a-f]{6})", drawing.source))
    lines = [path for path in drawing.root.findall("path[@stroke-linejoin]") if path.get("stroke") != "#999999"]
    assert len({line.get("stroke-dasharray") for line in lines}) == len(lines) >= 2


def test_points_match_scikit_learn(cli, data_path, tmp_path):
    cli.run_text(
        data_path, *BOTH_SCORES_OPTIONS, "--figure", f"roc={tmp_path / 'points.csv'}", "--figure-name", "weak==1+1"
    )
    with (tmp_path / "points.csv").open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["Series", "False positive rate", "True positive rate", "Threshold"]
    assert {row[0] for row in rows} == {"'=1+1", "strong"}
    actual = np.array([row[1:] for row in rows if row[0] == "strong"], float)
    expected = np.column_stack(roc_curve(TRUTH, STRONG, drop_intermediate=False))
    assert actual[0, :2].tolist() == [0, 0] and actual[1:] == pytest.approx(expected[1:], abs=1e-15)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--figure", "rock=a.svg"), "There is no chart “rock”. There are “roc”"),
        (("--figure", "roc=a.jpg"), "must end in one of"),
        (("--figure", "roc=a.svg", "--figure-text-size", "30"), "leaves no room"),
        (("--figure", "roc=a.svg", "--figure-dpi", "9000"), "not from 72 to 1200"),
        (("--figure", "roc=two.csv"), "is an input"),
        (("--slide", "a.svg", "--active-model", "none"), "There is no model “none”"),
    ],
)
def test_invalid_figure_options_are_rejected(cli, data_path, monkeypatch, options, expected_message):
    monkeypatch.chdir(data_path.parent)
    assert expected_message in cli.run_expecting_error(data_path, *BOTH_SCORES_OPTIONS, *options)
    assert list(data_path.parent.iterdir()) == [data_path]


@pytest.mark.parametrize(
    ("options", "name", "scores"), [((), "strong", STRONG), (("--active-model", "weak"), "weak", WEAK)]
)
def test_the_slide_leads_with_the_best_model_or_the_chosen_one(cli, data_path, tmp_path, options, name, scores):
    cli.run_text(data_path, *BOTH_SCORES_OPTIONS, "--slide", tmp_path / "slide.svg", *options)
    drawing = ParsedFigure(tmp_path / "slide.svg")
    assert drawing.root.get("viewBox") == "0 0 960 540"
    first_tile = drawing.texts.index("AUC")
    assert drawing.texts[first_tile - 1 : first_tile + 2] == [name, "AUC", f"{roc_auc_score(TRUTH, scores):.3f}"]
    assert "“strong” ranks better than “weak”" in drawing.joined_text


@pytest.mark.parametrize("demo", DEMOS, ids=lambda demo: demo.file)
def test_every_chart_fits_one_column_in_grey_and_lists_its_points(demo):
    evaluator = run_analysis(demo.analysis_config, Progress()).evaluator
    options = FigureOptions(PRESETS["column"].size, is_greyscale=True)
    for chart in filter(None, (source(evaluator) for page in get_pages(evaluator) for source in page.charts)):
        svg = render_figure(chart, evaluator, options).svg
        assert "nan" not in re.sub(">[^<]*", "", svg) and ElementTree.fromstring(svg) is not None, chart.key
        if not chart.density:
            header, *rows = csv.reader(format_points_table(chart, options).splitlines())
            assert {len(row) for row in rows} == {len(header)}, chart.key


def test_a_slide_of_labels_shows_the_matrix(cli, tmp_path):
    cli.run_text(get_demo_path("screening"), "--slide", tmp_path / "slide.svg")
    pairs = np.loadtxt(get_demo_path("screening"), str, delimiter=",", skiprows=1)
    counts = np.unique(pairs, axis=0, return_counts=True)[1]
    assert set(map(str, counts)) <= set(ParsedFigure(tmp_path / "slide.svg").texts)
