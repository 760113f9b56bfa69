import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.command_line import get_demo_path

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_version_1_file_loads_completely(cli):
    """The fixture represents a file that users have saved, so it must never be regenerated."""
    report = cli.run_json(FIXTURES / "version-1.scorelens")
    assert not any("changed" in notice for notice in report["notices"])
    first = report["results"][0]
    assert (first["model"], first["threshold"], first["low_is_positive"], report["baseline"]) == (
        "points",
        600,
        True,
        "old",
    )
    assert first["confusion"]["counts"] == [[4, 1], [1, 2]]
    assert first["metrics"]["f_beta"]["value"] == pytest.approx(2 / 3)
    settings = dict(next(table for table in report["tables"] if table["key"] == "settings")["rows"])
    assert (settings["β"], settings["Band edges of points"]) == ("2", "590, 650")


def test_the_data_is_found_by_a_relative_path_and_no_row_is_stored(cli, tmp_path):
    (directory := tmp_path / "old" / "data").mkdir(parents=True)
    before = cli.run_json(
        shutil.copy(get_demo_path("credit"), directory),
        "--best-for",
        "ks",
        "--save-analysis",
        directory.parent / "a.scorelens",
    )
    moved = directory.parent.rename(tmp_path / "new") / "a.scorelens"
    assert cli.run_json(moved)["results"] == before["results"]
    assert moved.stat().st_size < get_demo_path("credit").stat().st_size / 5


@pytest.mark.parametrize(
    ("name", "group", "model"), [("credit", "sample", "pd"), ("house_prices", "region", "pred_linear")]
)
def test_frozen_psi_does_not_need_reference_file(cli, tmp_path, name, group, model):
    table = pd.read_csv(get_demo_path(name))
    baseline, later = table[group].unique()[[0, -1]]
    table[table[group] == baseline].to_csv(tmp_path / "old.csv", index=False)
    table[table[group] == later].drop(columns=["bad", "actual_price", group], errors="ignore").to_csv(
        tmp_path / "new.csv", index=False
    )
    cli.run_text(tmp_path / "old.csv", "--save-analysis", tmp_path / "a.scorelens")
    (tmp_path / "old.csv").unlink()

    def get_psi(report, group_name):
        return next(
            result for result in report["results"] if (result["model"], result["group"]) == (model, group_name)
        )["metrics"]["psi"]["value"]

    frozen_report = cli.run_json(
        tmp_path / "new.csv", "--analysis", tmp_path / "a.scorelens", "--out", tmp_path / "a.html"
    )
    assert get_psi(frozen_report, None) == pytest.approx(
        get_psi(cli.run_json(get_demo_path(name), "--group", group, "--baseline", baseline), later)
    )


def test_frozen_shares_of_labels_are_matched_by_name(cli, tmp_path):
    (tmp_path / "old.csv").write_text("y,pred\nb,b\nc,c\nd,d\nd,d\n")
    (tmp_path / "new.csv").write_text("y,pred\na,b\nc,c\nd,d\nd,d\n")
    cli.run_text(tmp_path / "old.csv", "--save-analysis", tmp_path / "a.scorelens")
    assert (
        cli.run_json(tmp_path / "new.csv", "--analysis", tmp_path / "a.scorelens")["results"][0]["metrics"]["psi"][
            "value"
        ]
        == 0
    )


@pytest.mark.parametrize(
    ("corrupt", "expected_text"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace('"beta": 2.0', '"beta": "two"'), "beta"),
        (lambda text: text.replace('"beta": 2.0', '"beta": -2.0'), "beta"),
        (lambda text: json.dumps({"scorelens_analysis": 99, "anything": []}), "newer Scorelens"),
        (lambda text: text, "version-1.csv"),
    ],
)
def test_invalid_file_error_names_cause(cli, tmp_path, corrupt, expected_text):
    (path := tmp_path / "a.scorelens").write_text(
        corrupt((FIXTURES / "version-1.scorelens").read_text("utf-8")), "utf-8"
    )
    assert expected_text in cli.run_expecting_error(path)


def test_bundled_sample_is_found_after_program_moves(cli, tmp_path):
    (directory := tmp_path / "old" / "resources" / "samples").mkdir(parents=True)
    shutil.copy(get_demo_path("textbook"), directory)
    before = cli.run_json(directory / "textbook.csv", "--threshold", 0.3, "--save-analysis", tmp_path / "a.scorelens")
    shutil.rmtree(tmp_path / "old")
    # A saved analysis has its roles, so nothing is inferred again.
    assert cli.run_json(tmp_path / "a.scorelens") == before | {"inferences": []}


def test_resample_count_above_limit_is_rejected(cli, tmp_path):
    cli.run_json(get_demo_path("textbook"), "--save-analysis", path := tmp_path / "a.scorelens")
    path.write_text(path.read_text("utf-8").replace('"resamples": 0', '"resamples": 1000001'), "utf-8")
    assert "resamples" in cli.run_expecting_error(path)
    assert "--bootstrap" in cli.run_expecting_error(get_demo_path("textbook"), "--bootstrap", 1_000_001)
