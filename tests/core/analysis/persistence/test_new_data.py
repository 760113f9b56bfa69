"""Applying a saved analysis to a new data file."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from core.analysis.persistence import saving
from core.base.concurrency import Progress
from core.data.columns.store import ColumnStore
from core.settings import saved_analysis
from core.settings.analysis_config import Inputs, Source


def generate_month(seed, signal=1.0, row_count=2000):
    rng = np.random.default_rng(seed)
    risk, noise = rng.normal(size=(2, row_count))
    bad = rng.random(row_count) < 1 / (1 + np.exp(1.5 - 1.3 * (signal * risk + (1 - signal) * noise)))
    score = (1 / (1 + np.exp(1.5 - 1.3 * risk))).round(4)
    return pd.DataFrame({"owner": rng.integers(0, 2, row_count), "bad": bad * 1, "pd": score})


@pytest.fixture
def make_arguments(cli, tmp_path):
    """A function that writes a table, and returns the arguments that apply the saved analysis to it."""
    generate_month(0).to_csv(tmp_path / "old.csv", index=False)
    cli.run_text(tmp_path / "old.csv", "--save-analysis", tmp_path / "a.scorelens")

    def write_table(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        return tmp_path / "new.csv", "--analysis", tmp_path / "a.scorelens"

    return write_table


def get_degraded_groups(report):
    return {group for finding in report["findings"] if finding["kind"] == "worse" for group in finding["groups"]}


def test_degradation_in_every_month_is_detected(cli, make_arguments):
    months = np.repeat(["2025-04", "2025-05"], 1000)
    assert get_degraded_groups(cli.run_json(*make_arguments(generate_month(1, signal=0).assign(month=months)))) >= {
        "2025-04",
        "2025-05",
    }
    assert get_degraded_groups(cli.run_json(*make_arguments(generate_month(1).assign(month=months)))) == set()


def test_a_renamed_outcome_is_found(cli, make_arguments):
    frame = generate_month(1)
    report = cli.run_json(*make_arguments(frame.rename(columns={"bad": "is_default"})))
    assert report["truth"] == "is_default"
    assert report["results"][0]["metrics"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(frame.bad, frame.pd))


def test_ambiguous_new_outcome_columns_are_an_error(cli, make_arguments):
    frame = (
        generate_month(1)
        .rename(columns={"bad": "x1"})
        .assign(x2=lambda table: (table.x1 + (table.index % 20 == 0)) % 2)
    )
    assert "“x1”, “x2”" in cli.run_expecting_error(*make_arguments(frame))
    assert cli.run_json(*make_arguments(frame), "--truth", "x2")["rows"]["used"] == 2000
    assert cli.run_json(*make_arguments(frame), "--no-outcomes")["rows"]["used"] == 0


def test_existing_column_is_not_inferred_as_outcome(cli, make_arguments):
    assert cli.run_json(*make_arguments(generate_month(1).drop(columns="bad")))["rows"]["used"] == 0


@pytest.mark.parametrize("option", ["--truth", "--group", "--date", "--sample", "--score"])
def test_unknown_column_in_option_is_rejected(cli, make_arguments, option):
    assert "“onwer”" in cli.run_expecting_error(*make_arguments(generate_month(1)), option, "onwer")


def test_frozen_reference_is_not_compared_under_different_filter(cli, make_arguments):
    report = cli.run_json(*make_arguments(generate_month(1, signal=0)), "--where", "owner=1")
    assert get_degraded_groups(report) == set()
    assert any("another filter" in notice for notice in report["notices"])


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda frame: frame, True),
        (lambda frame: frame.drop(columns=["bad", "owner"]), True),
        (lambda frame: frame.assign(pd=frame.pd * 1.5), True),
        (lambda frame: frame.assign(pd=600 + 100 * frame.pd), False),
        (lambda frame: frame.assign(bad=frame.pd * 50), False),
        (lambda frame: frame.assign(bad=np.where(frame.bad, "cat", "dog")), False),
        (lambda frame: frame.rename(columns={"pd": "score"}), False),
    ],
)
def test_only_output_of_same_model_is_compatible(make_arguments, transform, expected):
    data_path, _option, analysis_path = make_arguments(transform(generate_month(1)))
    assert (
        saving.is_compatible_data(
            saved_analysis.read_saved_analysis(analysis_path), ColumnStore(Inputs(Source(str(data_path))), Progress())
        )
        == expected
    )
