"""A frozen reference and its settings survive every run that does not ask to change them."""

import pandas as pd
import pytest

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.settings import saved_analysis
from tests.loans import compute_decile_psi, write_loans


@pytest.fixture
def analysis_path(cli, tmp_path):
    """An analysis frozen at a threshold of 0.2, with 2025-02 in its history, beside files 1.csv to 4.csv."""
    for month in range(1, 5):
        write_loans(tmp_path / f"{month}.csv", f"2025-0{month}", drift=month / 5)
    path = tmp_path / "m.scorelens"
    cli.run_text(tmp_path / "1.csv", "--threshold", 0.2, "--save-analysis", path)
    add_month(cli, path, 2)
    return path


def add_month(cli, path, month, *options):
    return cli.run_json(path.with_name(f"{month}.csv"), "--analysis", path, "--save-analysis", path, *options)


def get_entries(report, *keys):
    return [tuple(entry[key] for key in keys) for entry in report["history"]]


@pytest.mark.parametrize(
    "options",
    [["--where", "channel=app"], ["--threshold", 0.5], ["--name", "pd=Champion"], ["--title", "x", "--beta", 2]],
)
def test_adding_a_month_changes_only_the_history(cli, analysis_path, options):
    before = saved_analysis.read_saved_analysis(analysis_path)
    report = add_month(cli, analysis_path, 3, *options)
    assert get_entries(report, "series", "period", "rows", "threshold") == [
        (1, "2025-02", 1000, 0.2),
        (1, "2025-03", 1000, 0.2),
    ]
    after = saved_analysis.read_saved_analysis(analysis_path)
    assert after.with_choices(after.analysis.choices.with_history(before.analysis.choices.history)) == before


def test_updated_settings_keep_the_reference_and_its_filter(cli, analysis_path):
    add_month(cli, analysis_path, 3, "--update-settings", "--name", "pd=Champion", "--where", "channel=app")
    report = add_month(cli, analysis_path, 4)
    assert get_entries(report, "model", "series", "rows") == [("Champion", 1, 1000)] * 3
    assert [report["results"][0][key] for key in ("model", "threshold", "rows")] == ["Champion", 0.2, 1000]


@pytest.mark.parametrize(
    ("month", "is_applied", "options"),
    [
        (3, False, []),
        (3, True, ["--bands", "0.1,0.2"]),
        (3, True, ["--score", "utilisation"]),
        (1, False, []),
        (1, False, ["--threshold", 0.2, "--where", "channel=app"]),
    ],
)
def test_a_save_that_would_replace_the_reference_is_refused(cli, analysis_path, month, is_applied, options):
    content = analysis_path.read_bytes()
    if is_applied:
        options = [*options, "--analysis", analysis_path]
    message = cli.run_expecting_error(
        analysis_path.with_name(f"{month}.csv"), "--save-analysis", analysis_path, *options
    )
    assert "--replace-reference" in message
    assert analysis_path.read_bytes() == content


def test_the_development_run_can_be_repeated_under_another_display_name(cli, analysis_path, tmp_path):
    cli.run_text(tmp_path / "1.csv", "--threshold", 0.2, "--name", "pd=Champion", "--save-analysis", analysis_path)
    assert get_entries(add_month(cli, analysis_path, 3), "model", "series") == [("Champion", 1)] * 2


def test_the_reference_is_replaced_on_request(cli, analysis_path, tmp_path):
    add_month(cli, analysis_path, 3, "--replace-reference")
    report = add_month(cli, analysis_path, 4)
    assert get_entries(report, "reference", "period") == [
        ("1.csv", "2025-02"),
        ("3.csv", "2025-03"),
        ("3.csv", "2025-04"),
    ]
    reference, latest = (write_loans(tmp_path / "copy.csv", f"2025-0{month}", drift=month / 5) for month in (3, 4))
    assert report["history"][-1]["psi"] == pytest.approx(compute_decile_psi(reference.pd, latest.pd))


def test_settings_follow_their_columns_when_display_names_are_swapped(cli, tmp_path):
    frame = write_loans(tmp_path / "1.csv", "2025-01")
    frame.assign(other=frame.pd**0.5).to_csv(data := tmp_path / "1.csv", index=False)
    scores = ["--score", "pd", "--score", "other", "--threshold", 0.2, "--threshold", 0.6]
    cli.run_text(data, *scores, "--save-analysis", path := tmp_path / "m.scorelens")
    report = cli.run_json(data, "--analysis", path, "--name", "pd=other", "--name", "other=pd")
    assert {result["model"]: result["threshold"] for result in report["results"]} == {"other": 0.2, "pd": 0.6}
    assert "both be called" in cli.run_expecting_error(data, "--analysis", path, "--name", "pd=other")


def test_another_column_does_not_inherit_the_settings_of_its_display_name(cli, analysis_path):
    add_month(cli, analysis_path, 3, "--update-settings", "--name", "pd=Champion")
    options = ["--analysis", analysis_path, "--score", "utilisation", "--name", "utilisation=Champion"]
    result = cli.run_json(analysis_path.with_name("4.csv"), *options)["results"][0]
    assert result["model"] == "Champion"
    assert result["threshold"] != 0.2


@pytest.mark.parametrize("is_frozen", [False, True])
def test_live_and_frozen_references_give_the_same_answers(cli, tmp_path, is_frozen):
    train, test = (write_loans(tmp_path / f"{month}.csv", f"2025-0{month}", drift=month / 3) for month in (1, 2))
    pd.concat([train.assign(sample="train"), test.assign(sample="test")]).to_csv(tmp_path / "all.csv", index=False)
    cli.run_text(tmp_path / "all.csv", "--threshold", 0.2, "--save-analysis", path := tmp_path / "m.scorelens")
    stored = saved_analysis.read_saved_analysis(path)
    config = stored.build_config_for_file(str(tmp_path / "2.csv")) if is_frozen else stored.analysis
    evaluator = run_analysis(config, Progress()).evaluator
    reference, group = evaluator.get_reference(), evaluator.selected_group
    assert (reference.is_frozen, reference.applies_to(group), reference.is_like_for_like) == (is_frozen, True, True)
    assert reference.get_snapshot(group).flagged == pytest.approx((train.pd >= 0.2).mean())
    shift_test = reference.build_shift_test(group, reference.compute_shift(group))
    assert (shift_test.shift.psi, shift_test.reference_size) == pytest.approx(
        (compute_decile_psi(train.pd, test.pd), len(train))
    )
