"""Migration of saved analyses. The fixtures hold released files and their results: never regenerate them."""

import json
import shutil

import msgspec
import pytest

from core.settings import saved_analysis
from tests.formats import FIXTURES

VERSION_1_DIRECTORY = FIXTURES / "version-1"
VERSION_1_RESULTS = json.loads((VERSION_1_DIRECTORY / "as-reported.json").read_text("utf-8"))
VERSION_2_DIRECTORY = FIXTURES / "version-2"
VERSION_2_RESULTS = json.loads((VERSION_2_DIRECTORY / "as-reported.json").read_text("utf-8"))
MONITORING_DIRECTORY = FIXTURES / "version-2-monitoring"
MONITORING_REPORTS = json.loads((MONITORING_DIRECTORY / "as-reported.json").read_text("utf-8"))


def assert_same_results(report, expected):
    results = {(result["model"], result["group"]): result for result in report["results"]}
    for entry in expected["results"]:
        result = results[entry["model"], entry["group"]]
        actual = {
            key: result["metrics"][key]["value"] if key in result["metrics"] else result.get(key) for key in entry
        }
        assert actual == pytest.approx(entry, abs=1e-12)


def assert_matches_version_1(report, name):
    expected = VERSION_1_RESULTS[name]
    assert (report["task"], report["rows"]["used"], report["baseline"]) == (
        expected["task"],
        expected["used"],
        expected["baseline"],
    )
    assert list(dict.fromkeys(result["group"] for result in report["results"])) == [None, *expected["groups"]]
    assert report["headline"] is None
    assert_same_results(report, expected)


@pytest.mark.parametrize("name", VERSION_1_RESULTS)
def test_version_1_keeps_roles_directions_and_thresholds(cli, tmp_path, name):
    assert_matches_version_1(
        cli.run_json(VERSION_1_DIRECTORY / f"{name}.scorelens", "--save-analysis", tmp_path / "new.scorelens"), name
    )
    assert json.loads((tmp_path / "new.scorelens").read_bytes())["scorelens_analysis"] == 3
    assert_matches_version_1(cli.run_json(tmp_path / "new.scorelens"), name)


def test_version_1_is_still_applied_to_new_data(cli):
    (result,) = cli.run_json(VERSION_1_DIRECTORY / "later.csv", "--analysis", VERSION_1_DIRECTORY / "frozen.scorelens")[
        "results"
    ]
    (expected,) = VERSION_1_RESULTS["frozen"]["results"]
    assert (result["threshold"], result["metrics"]["psi"]["value"]) == pytest.approx(
        (expected["threshold"], expected["psi"])
    )


def test_selected_group_migrates_to_filter_and_sections_keep_state(cli, tmp_path):
    document = json.loads((VERSION_1_DIRECTORY / "segments.scorelens").read_bytes())
    document["analysis"]["inputs"]["main"]["path"] = str(VERSION_1_DIRECTORY / "loans.csv")
    document["analysis"]["choices"]["group"] = "branch"
    document["analysis"]["report"]["omitted"] = ["groups", "cutoff"]
    (path := tmp_path / "a.scorelens").write_text(json.dumps(document))
    assert saved_analysis.read_saved_analysis(path).analysis.report.omitted == ("cutoff", "segments", "stability")
    assert saved_analysis.read_saved_analysis(path).analysis.report.appendices
    first, expected = cli.run_json(path)["results"][0], VERSION_1_RESULTS["segments"]["results"][1]
    assert (first["slice"], first["threshold"]) == ({"channel": "branch"}, expected["threshold"])
    assert first["metrics"]["roc_auc"]["value"] == pytest.approx(expected["roc_auc"])


@pytest.mark.parametrize("name", VERSION_2_RESULTS)
def test_version_2_keeps_metrics_and_history(cli, name):
    report, expected = cli.run_json(VERSION_2_DIRECTORY / f"{name}.scorelens"), VERSION_2_RESULTS[name]
    assert_same_results(report, expected)
    assert (report["baseline"], report["headline"]) == (expected["baseline"], expected["headline"])
    assert (report["rows"]["used"], report["results"][0].get("review_threshold")) == (
        expected["used"],
        expected["review"],
    )
    history = [[month.get(key) for key in ("period", "rows", "roc_auc", "psi")] for month in report["history"]]
    assert history == [pytest.approx(month, abs=1e-12) for month in expected["history"]]


@pytest.mark.parametrize(
    "path",
    [*VERSION_2_DIRECTORY.glob("*.scorelens"), MONITORING_DIRECTORY / "development.scorelens"],
    ids=lambda path: path.stem,
)
def test_version_2_loses_no_setting(path):
    document, migrated = (
        json.loads(path.read_bytes())["analysis"],
        json.loads(msgspec.json.encode(saved_analysis.read_saved_analysis(path).analysis)),
    )
    choices, names = document["choices"], document["roles"].pop("names")
    configs = {config.get("display_name", column): config for column, config in migrated["choices"]["models"].items()}
    assert set(names.values()) <= configs.keys()
    fields = {"cutoffs": "cutoff", "review_thresholds": "review_threshold", "bands": "psi_edges"}
    for old_key, field in (fields | {"table_edges": "table_edges"}).items():
        assert {name: config[field] for name, config in configs.items() if field in config} == choices.pop(old_key)
    assert migrated["choices"]["comparison_model"] == choices.pop("rival")
    assert migrated["choices"]["is_frozen"] == bool(choices.pop("frozen"))
    assert sum("opening_series" in config for config in configs.values()) == len(choices.pop("opening_periods"))
    assert sum(len(config.get("history", ())) for config in configs.values()) == len(choices.pop("history"))
    assert migrated["choices"]["shares_default_threshold_rule"] is False
    if document["roles"]["task"] == "regression":
        choices["rank_by"] = choices["rank_by"] or "mae"
    elif document["roles"]["task"] == "multiclass" or not document["roles"]["scores"]:
        choices["rank_by"] = choices["rank_by"] or "accuracy"
    for section in ("roles", "choices", "report"):
        assert document[section].items() <= migrated[section].items()


@pytest.mark.parametrize("name", MONITORING_REPORTS)
def test_version_2_monitoring_keeps_its_figures_through_a_save(cli, tmp_path, name):
    directory = shutil.copytree(MONITORING_DIRECTORY, tmp_path / "copy")
    path, expected = directory / f"{name}.scorelens", MONITORING_REPORTS[name]
    expected_history = expected["reopened"]["history"]
    if name == "renamed":
        # The release split the history of "pd" when "Champion" was renamed to "PD 2025".
        expected_history = [
            entry | ({"model": "PD 2025"} if entry["model"] == "Champion" else {})
            for entry in MONITORING_REPORTS["monitored"]["reopened"]["history"]
        ]
    for options in (["--save-analysis", path], []):
        assert_same_results(cli.run_json(directory / "2025-06.csv.gz", "--analysis", path), expected["applied"])
        report = cli.run_json(path, *options)
        assert_same_results(report, expected["reopened"])
        for entry, expected_entry in zip(report["history"], expected_history, strict=True):
            keys = expected_entry.keys() - {"status"}
            assert {key: entry[key] for key in keys} == {key: expected_entry[key] for key in keys}


@pytest.mark.parametrize("name", ["monitored", "renamed"])
def test_a_new_month_continues_the_series_of_version_2(cli, tmp_path, name):
    path = shutil.copy(MONITORING_DIRECTORY / f"{name}.scorelens", tmp_path)
    report = cli.run_json(MONITORING_DIRECTORY / "2025-06.csv.gz", "--analysis", path, "--save-analysis", path)
    expected = [(series, f"2025-{month:02}") for series in (1, 2) for month in range(2, 7)]
    assert [(entry["series"], entry["period"]) for entry in report["history"]] == expected
