"""Columns that the user marks as the model's inputs."""

import pytest

from core.data.variables.selection import detect_variable_types
from tests.core.data.infer.corpus import generate_table
from tests.core.loading import load_file


@pytest.fixture
def path(tmp_path):
    frame = generate_table("age:age,usage:ratio,score_old:p2,bad:y,pd:p", seed=0)
    frame.assign(split=["train", "test"] * 200).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_marked_inputs_are_the_only_variables_and_no_models(path):
    assert load_file(path).roles.scores == ("score_old", "pd")
    result = load_file(path, features=("score_old", "age"))
    assert result.roles.scores == ("pd",)
    assert list(detect_variable_types(result.dataset.column_index)) == ["age", "score_old"]


def test_marked_inputs_are_saved_and_can_be_cleared(cli, path, tmp_path):
    def list_variables(*arguments):
        return {row["name"] for row in cli.run_json(*arguments, "--variables")["variables"]}

    saved_path = tmp_path / "model.scorelens"
    assert list_variables(path, "--input", "usage", "--save-analysis", saved_path) == {"usage"}
    assert list_variables(saved_path) == {"usage"}
    assert list_variables(saved_path, "--no-input") == {"age", "usage"}
