"""`scorelens monitor`."""

import gc
import json
import os
import shutil
import weakref
from datetime import datetime

import pytest

from core.analysis.portfolio import runner
from core.analysis.portfolio.file_names import DatedName
from core.base.concurrency import Cancelled, Progress
from core.cli.monitor import run_monitor_command
from core.settings.saved_analysis import read_saved_analysis
from core.views.findings.formatter import format_finding
from tests.loans import write_loans
from tests.portfolios import create_portfolio, plant_stuck_input


@pytest.fixture
def monitor(capsys):
    def run_json(analysis_directory, data_directory, *options, expected_exit_status=0):
        arguments = [analysis_directory, "--data", data_directory, "--format", "json", *options]
        assert run_monitor_command(list(map(str, arguments)), None) == expected_exit_status
        entries = json.loads(capsys.readouterr().out)["portfolio"]
        return {(entry["analysis"].removesuffix(".scorelens"), entry["period"]): entry for entry in entries}

    return run_json


def get_statuses(entries):
    return {key: entry["status"] for key, entry in entries.items()}


def list_stored_periods(path):
    return [period.name for series in read_saved_analysis(path).analysis.choices.history for period in series.periods]


@pytest.mark.parametrize(
    ("original", "name", "expected_date"),
    [
        ("card_2025-12.csv", "Card-202601.csv.gz", "2026-01"),
        ("card.csv", "2026-01-31 card.xlsx", "2026-01-31"),
        ("card_2025.csv", "card_2026Q1.parquet", "2026-Q1"),
        ("card_dec2025.csv", "card_January_2026.csv", "2026-01"),
        ("信用卡2025年12月.csv", "信用卡2026年1月.csv", "2026-01"),
        ("card_202401_202512.csv", "card_202401_202601.csv", "2026-01"),
        ("card.csv", "card.csv", ""),
        ("card_202401_202512.csv", "card_202407_202601.csv", None),
        ("card_v202401.csv", "card_v202407.csv", None),
        ("card_1_202512.csv", "card_10_202601.csv", None),
        ("card_202512.csv", "card_b_202601.csv", None),
    ],
)
def test_names_match_apart_from_the_date(original, name, expected_date):
    assert DatedName.from_file_name(name).match_date(DatedName.from_file_name(original)) == expected_date


def test_failures_stop_no_other_model_and_a_second_run_changes_nothing(cli, monitor, tmp_path):
    analyses, data = create_portfolio(cli, tmp_path, ["good", "stuck"], ["2026-01", "2026-02"])
    plant_stuck_input(data / "stuck_2026-02.csv", "2026-02")
    for name in ("absent", "double", "broken"):
        text = (analyses / "good.scorelens").read_text("utf-8")
        (analyses / f"{name}.scorelens").write_text(text.replace("good_2025", f"{name}_2025"), "utf-8")
    (analyses / "damaged.scorelens").write_text("{")
    shutil.copy(tmp_path / "good_2025-12.csv", data)
    for name in ("double_2026-02.csv", "double_202602.csv"):
        write_loans(data / name, "2026-02")
    (data / "broken_2026-02.csv").write_text("a,b\n1,2\n")

    entries = monitor(analyses, data, "--out", tmp_path / "all.html", "--out", tmp_path / "all.xlsx")
    assert get_statuses(entries) == {
        ("absent", "2026-02"): "no_data",
        ("broken", "2026-02"): "error",
        ("damaged", None): "error",
        ("double", "2026-02"): "error",
        ("good", "2026-01"): "green",
        ("good", "2026-02"): "green",
        ("stuck", "2026-01"): "green",
        ("stuck", "2026-02"): "red",
    }
    assert "utilisation" in entries["stuck", "2026-02"]["text"]
    assert "double_202602.csv" in entries["double", "2026-02"]["text"]
    assert "broken_2026-02.csv" in (tmp_path / "all.html").read_text("utf-8")
    assert list_stored_periods(analyses / "good.scorelens") == ["2026-01", "2026-02"]
    assert list_stored_periods(analyses / "double.scorelens") == []

    contents = {path: path.read_bytes() for path in analyses.iterdir()}
    assert monitor(analyses, data, "--fail-on", "red", expected_exit_status=3) == entries
    assert {path: path.read_bytes() for path in analyses.iterdir()} == contents


def test_columns_separate_analyses_of_one_name_and_undated_rows_take_the_month_of_the_name(cli, monitor, tmp_path):
    analyses, data = tmp_path / "analyses", tmp_path / "data"
    analyses.mkdir()
    data.mkdir()
    path = tmp_path / "loans_202512.csv"
    for model in ("pd", "score"):
        write_loans(path, "2025-12")[["pd", "bad"]].rename(columns={"pd": model}).to_csv(path, index=False)
        cli.run_text(path, "--metrics", "ks", "--save-analysis", analyses / f"{model}.scorelens")
    write_loans(path, "2026-01")[["pd", "bad"]].to_csv(data / "loans_202601.csv", index=False)
    entries = monitor(analyses, data, "--fail-on", "red", expected_exit_status=3)
    assert get_statuses(entries) == {("pd", "2026-01"): "green", ("score", "2026-01"): "no_data"}


def test_stale_file_without_a_date_in_its_name_is_not_current(cli, monitor, tmp_path):
    analyses, data = create_portfolio(cli, tmp_path, ["fresh", "stale"], [])
    write_loans(data / "fresh.csv", "2026-02")
    write_loans(data / "stale.csv", "2026-01")
    assert get_statuses(monitor(analyses, data, "--fail-on", "red", expected_exit_status=3)) == {
        ("fresh", "2026-02"): "green",
        ("stale", "2026-01"): "green",
        ("stale", "2026-02"): "no_data",
    }


@pytest.mark.parametrize(("modified_month", "expected_exit_status"), [(1, 3), (3, 0)])
def test_file_without_any_date_is_stale_if_modified_before_the_latest_month(
    cli, monitor, tmp_path, modified_month, expected_exit_status
):
    analyses, data = create_portfolio(cli, tmp_path, ["card"], ["2026-02"])
    original_path, path = tmp_path / "plain.csv", data / "plain.csv"
    write_loans(original_path, "2025-12")[["pd", "bad"]].to_csv(original_path, index=False)
    cli.run_text(original_path, "--metrics", "ks", "--save-analysis", analyses / "plain.scorelens")
    write_loans(path, "2026-01")[["pd", "bad"]].to_csv(path, index=False)
    timestamp = datetime(2026, modified_month, 15).timestamp()
    os.utime(path, (timestamp, timestamp))
    entries = monitor(analyses, data, "--fail-on", "red", expected_exit_status=expected_exit_status)
    assert (("plain", "2026-02") in entries) == bool(expected_exit_status)


def test_rarer_second_target_alarms_only_on_a_change_and_is_named(cli, monitor, tmp_path):
    analyses, data = create_portfolio(cli, tmp_path, [], [])
    for directory, month in ((tmp_path, "2025-12"), (data, "2026-01"), (data, "2026-02")):
        path = directory / f"card_{month}.csv"
        frame = write_loans(path, month, row_count=2000)[["apply_date", "pd", "bad"]]
        frame["fpd30"] = frame["bad"] * (frame.index % 2)
        if month == "2026-02":
            frame["fpd30"] = frame["fpd30"].to_numpy()[::-1]
        frame.to_csv(path, index=False)
    options = ("--truth", "bad", "--truth", "fpd30", "--save-analysis", analyses / "card.scorelens")
    cli.run_text(tmp_path / "card_2025-12.csv", *options)
    entries = monitor(analyses, data)
    assert get_statuses(entries) == {("card", "2026-01"): "green", ("card", "2026-02"): "red"}
    assert entries["card", "2026-02"]["text"].startswith("fpd30 · ")


def test_every_label_of_multilabel_data_has_a_status(cli, monitor, tmp_path):
    analyses, data = create_portfolio(cli, tmp_path, [], [])
    for directory, month in ((tmp_path, "2025-12"), (data, "2026-01")):
        path = directory / f"tags_{month}.csv"
        frame = write_loans(path, month)[["bad", "pd"]].set_axis(["true_sport", "prob_sport"], axis=1)
        frame["true_travel"] = frame["true_sport"].to_numpy()[::-1]
        frame["prob_travel"] = frame["prob_sport"].to_numpy()[::-1]
        frame.to_csv(path, index=False)
    cli.run_text(tmp_path / "tags_2025-12.csv", "--save-analysis", analyses / "tags.scorelens")
    assert get_statuses(monitor(analyses, data, "--fail-on", "red")) == {("tags", "2026-01"): "green"}


def test_cancelling_keeps_finished_months_and_one_file_is_in_memory(cli, monkeypatch, tmp_path):
    analyses, data = create_portfolio(cli, tmp_path, ["card"], ["2026-01", "2026-02", "2026-03"])
    plant_stuck_input(data / "card_2026-01.csv", "2026-01")
    run_analysis, datasets = runner.run_analysis, []

    def run_two_files(*arguments):
        assert not any(dataset() for dataset in datasets)
        if len(datasets) == 2:
            raise Cancelled
        analysis = run_analysis(*arguments)
        datasets.append(weakref.ref(analysis.evaluator.dataset))
        return analysis

    monkeypatch.setattr(runner, "run_analysis", run_two_files)
    gc.disable()
    try:
        with pytest.raises(Cancelled):
            runner.run_portfolio(analyses, data, format_finding, Progress())
    finally:
        gc.enable()
    assert list_stored_periods(analyses / "card.scorelens") == ["2026-01", "2026-02"]


def test_directory_without_analyses_is_an_error(capsys, tmp_path):
    assert run_monitor_command([str(tmp_path), "--data", str(tmp_path)], None) == 2
    assert "holds no saved analysis" in capsys.readouterr().err
