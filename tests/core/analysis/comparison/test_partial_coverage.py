"""Models that cover different rows: each one's metrics use its own rows, and comparisons use the common rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_absolute_error, roc_auc_score


def make_frame(task, row_count=3000):
    """Return synthetic rows in which `second` lacks the lowest-risk 38%, and `first` lacks 20 other rows."""
    rng = np.random.default_rng(3)
    signal = rng.normal(size=row_count)
    frame = pd.DataFrame({"month": rng.choice(["2025-01", "2025-02", "2025-03"], row_count)})
    frame["income"] = (signal + rng.normal(size=row_count)).round(2)
    first, second = (signal + noise * rng.normal(size=row_count) for noise in (0.3, 0.9))
    if task == "regression":
        frame = frame.assign(y=50 + signal, first=50 + first, second=50 + second)
    else:
        frame = frame.assign(y=1.0 * (rng.random(row_count) < expit(signal - 1)), first=expit(first - 1))
        frame["second"] = expit(second - 1)
    if task == "labels":
        frame[["first", "second"]] = 1.0 * (frame[["first", "second"]] > 0.4)
    frame.loc[signal < np.quantile(signal, 0.38), "second"] = np.nan
    frame.loc[:19, "first"] = np.nan
    frame.loc[100:149, "y"] = np.nan
    return frame


def run_models(cli, path, task, models, *options):
    flag = "--score" if task == "scores" else "--predicted"
    return cli.run_json(path, "--truth", "y", *(part for model in models for part in (flag, model)), *options)


@pytest.mark.parametrize("task", ["scores", "labels", "regression"])
@pytest.mark.parametrize("model", ["first", "second"])
def test_another_model_with_gaps_changes_no_result(cli, tmp_path, task, model):
    make_frame(task).to_csv(path := tmp_path / "a.csv", index=False)
    options = ["--variables", "--weak-spots", *(["--threshold", "0.4"] if task == "scores" else [])]
    alone = run_models(cli, path, task, [model], *options)
    together = run_models(cli, path, task, ["first", "second"], *options)
    assert [result for result in together["results"] if result["model"] == model] == alone["results"]


@pytest.mark.parametrize(
    ("task", "key", "compute_metric"),
    [("scores", "roc_auc", roc_auc_score), ("regression", "mae", mean_absolute_error)],
)
def test_metrics_use_own_rows_and_comparisons_the_common_rows(cli, tmp_path, task, key, compute_metric):
    (frame := make_frame(task)).to_csv(path := tmp_path / "a.csv", index=False)
    report, common = run_models(cli, path, task, ["first", "second"]), frame.dropna()
    for result in (result for result in report["results"] if result["group"] is None):
        covered = frame.dropna(subset=["y", result["model"]])
        assert result["rows_used"] == len(covered)
        assert result["metrics"][key]["value"] == pytest.approx(compute_metric(covered.y, covered[result["model"]]))
    first, second = (compute_metric(common.y, common[model]) for model in ("first", "second"))
    difference = next(entry for entry in report["differences"] if entry["metric"] == key)
    assert difference["difference"] == pytest.approx(first - second)
    lead = next(finding for finding in report["findings"] if finding["kind"] == "better")
    assert f"Compared on the {len(common):,} rows" in lead["text"]
    assert [lead["figures"][name] for name in ("value", "reference")] == pytest.approx([first, second])


def test_the_report_shows_the_coverage_and_the_common_rows(cli, tmp_path):
    (frame := make_frame("scores")).to_csv(path := tmp_path / "a.csv", index=False)
    text = cli.run_text(path, "--truth", "y", "--score", "first", "--score", "second")
    coverages = [f"{frame.dropna(subset='y')[model].notna().mean():.1%}" for model in ("first", "second")]
    assert ["Rows", "covered", *coverages] in [line.split() for line in text.splitlines()]
    assert f"Compared on the {len(frame.dropna()):,} rows that every model covers." in text
