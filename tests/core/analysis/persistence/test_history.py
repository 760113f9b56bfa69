"""The monitoring history of a saved analysis, checked against pandas and scikit-learn."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from core.analysis.persistence import saving
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.files import locking
from core.settings import saved_analysis
from core.settings.evaluation_config import Condition, Cutoff, CutoffRule, GroupingConfig
from tests.loans import compute_decile_psi, write_loans

ROOT = Path(__file__).parents[4]


@pytest.fixture
def analysis_path(cli, tmp_path):
    write_loans(tmp_path / "development.csv", "2025-01", row_count=3000)
    cli.run_text(tmp_path / "development.csv", "--threshold", 0.2, "--save-analysis", path := tmp_path / "m.scorelens")
    return path


def add_month(cli, analysis_path, file_name, *options):
    """Apply the saved analysis to `file_name`, save it with the new periods, and return the JSON report."""
    return cli.run_json(
        analysis_path.parent / file_name, "--analysis", analysis_path, "--save-analysis", analysis_path, *options
    )


def read_period_names(analysis_path):
    return [
        [period.name for period in series.periods]
        for series in saved_analysis.read_saved_analysis(analysis_path).analysis.choices.history
    ]


def apply_saved_analysis(analysis_path, file_name):
    return run_analysis(
        saved_analysis.read_saved_analysis(analysis_path).build_config_for_file(str(analysis_path.parent / file_name)),
        Progress(),
    )


def test_history_keeps_metrics_after_data_is_deleted(cli, analysis_path, tmp_path):
    development = write_loans(tmp_path / "development.csv", "2025-01", row_count=3000)
    frames = {
        month: write_loans(tmp_path / f"{month}.csv", month, drift) for month, drift in (("2025-03", 1), ("2025-02", 0))
    }
    for month in frames:
        report = add_month(cli, analysis_path, f"{month}.csv")
        (tmp_path / f"{month}.csv").unlink()
    assert report["notices"] == ["Added to the history: “2025-02”."]
    assert [entry["period"] for entry in report["history"]] == ["2025-02", "2025-03"]
    for entry in report["history"]:
        frame = frames[entry["period"]]
        assert (entry["rows"], entry["with_outcome"]) == (1000, 1000)
        assert entry["psi"] == pytest.approx(compute_decile_psi(development.pd, frame.pd))
        assert entry["roc_auc"] == pytest.approx(roc_auc_score(frame.bad, frame.pd))
        assert entry["observed_expected"] == pytest.approx(frame.bad.sum() / frame.pd.sum())
        assert entry["approval_rate"] == pytest.approx((frame.pd < 0.2).mean())
    assert report["history"][1]["status"] == "red"
    assert cli.run_json(analysis_path)["history"] == report["history"]
    line = next(
        line for line in cli.run_text(analysis_path, "--out", tmp_path / "a.html").splitlines() if "! 2025-03" in line
    )
    assert "■ Red" in line
    assert f"{report['history'][1]['psi']:.3f}" in line
    assert "History: PSI" in (tmp_path / "a.html").read_text("utf-8")


def test_the_file_holds_no_id_and_does_not_grow_with_the_rows(cli, analysis_path, tmp_path):
    sizes = []
    for row_count in (1000, 20_000):
        frame = write_loans(tmp_path / "month.csv", "2025-02", row_count=row_count)
        add_month(cli, analysis_path, "month.csv")
        sizes.append(analysis_path.stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]
    assert not any(loan in analysis_path.read_text() for loan in frame.loan_id[:200])


def test_labeled_period_replaces_unlabeled_but_not_the_reverse(cli, analysis_path, tmp_path):
    frame = write_loans(tmp_path / "matured.csv", "2025-02")
    frame.drop(columns="bad").to_csv(tmp_path / "young.csv", index=False)
    assert add_month(cli, analysis_path, "young.csv")["history"][0]["roc_auc"] is None
    report = add_month(cli, analysis_path, "matured.csv")
    assert report["notices"] == [
        "2025-02 was replaced in the history. It had 1,000 rows and 0 outcomes, and now has 1,000 and 1,000."
    ]
    again = add_month(cli, analysis_path, "young.csv")
    assert again["notices"][0].startswith("The history keeps its 2025-02")
    assert [entry["roc_auc"] for entry in again["history"]] == [pytest.approx(roc_auc_score(frame.bad, frame.pd))]


def test_stray_rows_of_last_month_and_rows_with_no_date(cli, analysis_path, tmp_path):
    write_loans(tmp_path / "a.csv", "2025-02")
    add_month(cli, analysis_path, "a.csv")
    frame = write_loans(tmp_path / "b.csv", "2025-03")
    frame.loc[:4, "apply_date"] = ["2025-02-28"] * 3 + [""] * 2
    frame.to_csv(tmp_path / "b.csv", index=False)
    report = add_month(cli, analysis_path, "b.csv")
    assert [(entry["period"], entry["rows"]) for entry in report["history"]] == [("2025-02", 1000), ("2025-03", 995)]
    assert "Rows with no date are in no period of the history: 2." in report["notices"]


def test_undated_file_is_identified_by_name_and_scores(cli, analysis_path, tmp_path):
    for file_name, month in (
        ("scores.csv", "2025-02"),
        ("scores.csv", "2025-03"),
        ("again.csv", "2025-02"),
        ("x_202504.csv", "2025-04"),
    ):
        write_loans(tmp_path / file_name, month).drop(columns="apply_date").to_csv(tmp_path / file_name, index=False)
        add_month(cli, analysis_path, file_name)
    assert read_period_names(analysis_path) == [["2025-04", "scores", "scores (2)"]]
    assert saved_analysis.read_saved_analysis(analysis_path).analysis.roles.date == "apply_date"


@pytest.mark.parametrize(
    ("options", "change"),
    [
        (["--bands", "0.1,0.2", "--replace-reference"], "the bands changed"),
        (["--score", "challenger", "--replace-reference"], "the model changed from “pd” to “challenger”"),
        (["--truth", "late", "--update-settings"], "the outcome changed from “bad = 1” to “late = 1”"),
    ],
)
def test_setting_change_starts_new_series(cli, analysis_path, tmp_path, options, change):
    write_loans(tmp_path / "a.csv", "2025-02")
    add_month(cli, analysis_path, "a.csv")
    for month in ("2025-03", "2025-04"):
        frame = write_loans(tmp_path / "b.csv", month)
        frame.assign(challenger=frame.pd**0.5, late=frame.bad | (frame.pd > 0.4)).astype({"late": int}).to_csv(
            tmp_path / "b.csv", index=False
        )
        report = add_month(cli, analysis_path, "b.csv", *(options if month == "2025-03" else ()))
        assert (f"The history starts a new series, because {change}." in report["notices"]) == (month == "2025-03")
    assert read_period_names(analysis_path) == [["2025-02"], ["2025-03", "2025-04"]]
    assert f"It is a new series, because {change}." in cli.run_text(analysis_path)


def test_saving_refitted_model_keeps_history_and_adds_no_period(cli, analysis_path, tmp_path):
    write_loans(tmp_path / "a.csv", "2025-02")
    add_month(cli, analysis_path, "a.csv")
    write_loans(tmp_path / "refit.csv", "2025-03", drift=1)
    cli.run_text(tmp_path / "refit.csv", "--save-analysis", analysis_path, "--replace-reference")
    cli.run_text(analysis_path, "--save-analysis", analysis_path)
    assert read_period_names(analysis_path) == [["2025-02"]]
    write_loans(tmp_path / "b.csv", "2025-04")
    add_month(cli, analysis_path, "b.csv")
    assert read_period_names(analysis_path) == [["2025-02"], ["2025-04"]]


def test_applying_without_saving_adds_nothing(cli, analysis_path, tmp_path):
    write_loans(tmp_path / "a.csv", "2025-02")
    before = analysis_path.read_bytes()
    assert cli.run_json(tmp_path / "a.csv", "--analysis", analysis_path)["history"] == []
    assert analysis_path.read_bytes() == before


def test_history_ignores_current_filter_and_cutoff(analysis_path, tmp_path):
    frame = write_loans(tmp_path / "a.csv", "2025-02")
    grouping_config = GroupingConfig(where=(Condition("channel", "=", ("app",)),), period="year")
    analysis = apply_saved_analysis(analysis_path, "a.csv").replace_config(slicing=grouping_config)
    analysis = analysis.with_choices(analysis.evaluator.config.with_model("pd", cutoff=Cutoff(CutoffRule.FIXED, 0.5)))
    saving.add_to_history(analysis, analysis_path, Progress())
    (period,) = saved_analysis.read_saved_analysis(analysis_path).analysis.choices.history[0].periods
    assert (period.name, period.rows, period.flagged) == ("2025-02", 1000, pytest.approx((frame.pd >= 0.2).mean()))
    assert saved_analysis.read_saved_analysis(analysis_path).data_file_name == "development.csv"


def test_concurrent_saves_lose_no_period(analysis_path, tmp_path):
    months = [f"2025-{number:02}" for number in range(2, 10)]
    for month in months:
        write_loans(tmp_path / f"{month}.csv", month, row_count=200)
    analyses = [apply_saved_analysis(analysis_path, f"{month}.csv") for month in months]
    threads = [
        threading.Thread(target=saving.save_analysis, args=(analysis, analysis_path, True, Progress()))
        for analysis in analyses
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert read_period_names(analysis_path) == [months]
    assert not list(tmp_path.glob(".*"))


def test_stale_save_does_not_overwrite_newer_period(cli, analysis_path, tmp_path):
    write_loans(tmp_path / "first.csv", "2025-02")
    add_month(cli, analysis_path, "first.csv")
    stale = run_analysis(saved_analysis.read_saved_analysis(analysis_path).analysis, Progress())
    write_loans(tmp_path / "corrected.csv", "2025-02", row_count=900)
    add_month(cli, analysis_path, "corrected.csv")
    saving.save_analysis(stale, analysis_path, True, Progress())
    assert [
        period.rows for period in saved_analysis.read_saved_analysis(analysis_path).analysis.choices.history[0].periods
    ] == [900]


_EXIT_DURING_WRITE_SCRIPT = """
import os, pathlib, main
pathlib.Path.write_bytes = lambda path, data: os._exit(9)
main.main()
"""


def test_crash_during_save_keeps_history_and_releases_lock(cli, analysis_path, tmp_path):
    write_loans(tmp_path / "a.csv", "2025-02")
    write_loans(tmp_path / "b.csv", "2025-03")
    add_month(cli, analysis_path, "a.csv")
    arguments = ["evaluate", tmp_path / "b.csv", "--analysis", analysis_path, "--save-analysis", analysis_path]
    assert subprocess.run([sys.executable, "-c", _EXIT_DURING_WRITE_SCRIPT, *arguments], cwd=ROOT).returncode == 9
    assert read_period_names(analysis_path) == [["2025-02"]]
    add_month(cli, analysis_path, "b.csv")
    assert read_period_names(analysis_path) == [["2025-02", "2025-03"]]


def test_lock_timeout_is_reported(analysis_path, tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "TIMEOUT_SECONDS", 0.0)
    write_loans(tmp_path / "a.csv", "2025-02")
    with locking.lock_file(analysis_path, Progress()), pytest.raises(InputError, match="Someone else is saving"):
        saving.save_analysis(apply_saved_analysis(analysis_path, "a.csv"), analysis_path, True, Progress())


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: content[:-40],
        lambda content: bytes(512) + content[512:],
        lambda content: content.decode().encode("utf-16"),
        lambda content: json.dumps(json.loads(content) | {"scorelens_analysis": 99}).encode(),
    ],
)
def test_a_history_that_cannot_be_read_is_not_overwritten(cli, analysis_path, tmp_path, corrupt):
    write_loans(tmp_path / "a.csv", "2025-02")
    add_month(cli, analysis_path, "a.csv")
    other = Path(shutil.copy(analysis_path, tmp_path / "other.scorelens"))
    other.write_bytes(corrupted_text := corrupt(analysis_path.read_bytes()))
    assert "other.scorelens" in cli.run_expecting_error(
        tmp_path / "a.csv", "--save-analysis", other, "--replace-reference"
    )
    assert "other.scorelens" in cli.run_expecting_error(
        tmp_path / "a.csv", "--analysis", analysis_path, "--save-analysis", other
    )
    assert other.read_bytes() == corrupted_text


def test_regression_has_history(cli, tmp_path):
    rng = np.random.default_rng(0)
    for month in ("01", "02"):
        actual, error = rng.normal(100, 10, 300), rng.normal(0, 3, 300)
        lines = "".join(f"2025-{month}-05,{a},{a + e}\n" for a, e in zip(actual, error, strict=True))
        (tmp_path / f"{month}.csv").write_text(f"date,actual,predicted\n{lines}")
    cli.run_text(tmp_path / "01.csv", "--save-analysis", path := tmp_path / "f.scorelens")
    assert add_month(cli, path, "02.csv")["history"][0]["mae"] == pytest.approx(np.abs(error).mean())


def test_out_of_time_periods_join_history_with_first_added_month(cli, tmp_path):
    months = {month: write_loans(tmp_path / "a.csv", month) for month in ("2025-01", "2025-02", "2025-03", "2025-04")}
    samples = ["train", "oot", "oot"]
    development = pd.concat(frame.assign(sample=name) for frame, name in zip(months.values(), samples, strict=False))
    development.to_csv(tmp_path / "development.csv", index=False)
    for options in (["--bands", "0.1,0.2"], []):
        cli.run_text(
            tmp_path / "development.csv", *options, "--save-analysis", analysis_path := tmp_path / "m.scorelens"
        )
    assert read_period_names(analysis_path) == []
    (tmp_path / "development.csv").unlink()
    report = add_month(cli, analysis_path, "a.csv")
    assert "Added to the history: “2025-04”." in report["notices"]
    reference = months.pop("2025-01")
    assert [(entry["period"], entry["psi"], entry["roc_auc"]) for entry in report["history"]] == [
        (
            month,
            pytest.approx(compute_decile_psi(reference.pd, frame.pd)),
            pytest.approx(roc_auc_score(frame.bad, frame.pd)),
        )
        for month, frame in months.items()
    ]
    assert all("utilisation" in [variable["name"] for variable in entry["variables"]] for entry in report["history"])
