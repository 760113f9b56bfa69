"""Questions with complete readings, reported inferences, sampling of large files and cancellation."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from core.base.concurrency import Cancelled, Progress
from core.base.messages import InputError
from core.data import sampling
from core.data.columns.store import ColumnStore
from core.data.load import load_dataset
from core.data.variables.selection import detect_variable_types
from core.settings.analysis_config import Inputs, Source
from core.settings.roles import Roles
from tests.core.data.infer.corpus import generate_columns, generate_table
from tests.core.loading import get_load_error, join_notices, load_file, write_file
from tests.loans import write_loans


def write_table(directory, frame, name="data.csv"):
    path = directory / name
    if name.endswith(".parquet"):
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False)
    return path


def test_question_offers_complete_readings_with_their_auc(cli, tmp_path):
    frame = generate_table("fpd30:flag,dpd90:y,pd:p", seed=0)
    with pytest.raises(InputError) as caught:
        load_file(path := write_table(tmp_path, frame))
    assert [answer.roles["truth"] for answer in caught.value.answers] == ["dpd90", "fpd30"]
    for answer in caught.value.answers:
        truth = answer.roles["truth"]
        assert f"AUC about {roc_auc_score(frame[truth], frame['pd']):.2f}" in str(answer.label)
        assert (
            load_file(path, **answer.roles).roles.truth
            == cli.run_json(path, *shlex.split(answer.option))["truth"]
            == truth
        )


@pytest.mark.parametrize("drift", [0, 0.4, 1])
def test_numeric_input_of_a_probability_is_not_the_truth(tmp_path, drift):
    frame = write_loans(tmp_path / "loans.csv", "2025-03", drift).drop(columns="bad")
    assert "no truth column" in get_load_error(write_table(tmp_path, frame))


def test_question_names_the_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as writer:
        generate_table("a:amount,b:near", seed=0).to_excel(writer, sheet_name="Results", index=False)
        pd.DataFrame({"note": ["draft"]}).to_excel(writer, sheet_name="Notes", index=False)
    assert "Sheet “Results”" in get_load_error(path)


def test_sheet_of_predictions_is_preferred_to_a_longer_one(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as writer:
        generate_table("real:amount,label:animal", 0, 150).to_excel(writer, sheet_name="Scratch", index=False)
        generate_table("actual:amount,predicted:near", 0, 30).to_excel(writer, sheet_name="Final", index=False)
    assert load_file(path).dataset.rows_used == 30


def test_truth_task_field_and_ignored_columns_are_listed(cli, tmp_path):
    path = write_table(tmp_path, generate_table("churn:y,prob:p,score_copy:p", seed=0))
    inferences = cli.run_json(path)["inferences"]
    assert [inference["decision"] for inference in inferences] == [
        "“churn” is the truth",
        "The task is binary classification",
        "The field is general",
        "Ignored: “score_copy”",
    ]
    assert inferences[-1]["reason"] == "It restates “prob”."
    restored = cli.run_json(path, *shlex.split(inferences[-1]["undo"]))
    assert {result["model"] for result in restored["results"]} == {"prob", "score_copy"}


def test_restated_model_is_no_input(tmp_path):
    path = write_table(tmp_path, generate_table("bad:y,pd:p,bureau:points,age:age", seed=0))
    assert list(detect_variable_types(load_file(path, scores=("pd",)).dataset.column_index)) == ["age"]


@pytest.mark.parametrize(("description", "name"), [("usage:ratio,bad:y,pd:p", "pd"), ("age:age,bad:y,mine:p", "mine")])
def test_splitting_by_a_model_promotes_no_input(cli, tmp_path, description, name):
    path = write_table(tmp_path, generate_table(description, seed=0))
    assert {result["model"] for result in cli.run_json(path, "--group", name)["results"]} == {name}


@pytest.mark.parametrize("seed", range(12))
def test_probability_of_the_true_class_is_no_model_in_a_short_table(tmp_path, seed):
    path = write_table(tmp_path, generate_table("y_true:y,y_pred:cut,prob_true:p_of_truth", seed, row_count=100))
    assert load_file(path).roles.models == ("y_pred",)


def test_unnamed_column_that_may_be_a_model_is_listed(tmp_path):
    result = load_file(write_table(tmp_path, generate_table("actual:amount,predicted:near,mine:shuffled", seed=0)))
    assert "Ignored: “mine”" in [str(inference.summary) for inference in result.inferences]


@pytest.mark.parametrize("seed", range(20))
def test_whole_number_forecasts_are_all_kept(tmp_path, seed):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.integers(1, 5)
    actual = rng.integers(scale, 10 * scale, rng.integers(30, 300))
    forecasts = {"forecast_naive": np.roll(actual, 1), "forecast_ets": rng.normal(actual, scale / 2).astype(int)}
    result = load_file(write_table(tmp_path, pd.DataFrame({"actual": actual} | forecasts)))
    assert (result.dataset.task, result.roles.predicted) == ("regression", tuple(forecasts))


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz", "data.parquet"])
def test_large_file_sorted_by_sample(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sampling, "_MAX_SMALL_BYTES", 0)
    frame = generate_table("bad:y,pd:p", seed=0, row_count=9_000)
    frame["type"] = np.repeat(["dev", "oot"], [6_000, 3_000])
    assert load_file(write_table(tmp_path, frame, name)).roles.sample == "type"


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz", "data.parquet"])
def test_large_table_of_counts_sorted_by_outcome(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sampling, "_MAX_SMALL_BYTES", 0)
    scores, rng = np.linspace(0.01, 0.99, 5_000).round(5), np.random.default_rng(0)
    counts = 1 + rng.poisson(50 * np.append(1 - scores, scores))
    frame = pd.DataFrame({"score": np.tile(scores, 2), "outcome": np.repeat([0, 1], len(scores)), "n": counts})
    assert load_file(write_table(tmp_path, frame, name)).roles.count == "n"


@pytest.mark.parametrize(("name", "is_sample"), [("test", False), ("ott", False), ("is_test", True), ("oot", True)])
def test_flag_is_a_sample_only_if_its_name_marks_rows(tmp_path, name, is_sample):
    path = write_table(tmp_path, generate_table(f"y:y,prob:p,{name}:coin", seed=0))
    assert (load_file(path).roles.sample == name) == is_sample


@pytest.mark.parametrize("column", ["model", "approach"])
@pytest.mark.parametrize("names", [["M0", "M1"], ["ours", "theirs"]])
def test_models_with_their_own_populations_are_not_pooled(tmp_path, column, names):
    frame = generate_table("id:id,bad:y,score:points", seed=0).assign(**{column: np.repeat(names, [150, 250])})
    assert "names the models" in get_load_error(write_table(tmp_path, frame))


def test_payment_method_among_inputs_is_no_model_name(tmp_path):
    frame = generate_table("age:age,fraud:y,prob:p", seed=0).assign(method=np.repeat(["card", "cash"], [150, 250]))
    assert load_file(write_table(tmp_path, frame)).dataset.rows_used == 400


@pytest.mark.parametrize(
    ("levels", "models"), [(["plain", "cleaned"], ("plain", "cleaned")), (["wave1", "wave2"], ("prob",))]
)
def test_any_column_that_repeats_the_cases_names_the_models(tmp_path, levels, models):
    parts = [generate_table(f"id:id,label:y,prob:{kind}", seed=0) for kind in ("p", "p2")]
    frame = pd.concat(parts).assign(condition=np.repeat(levels, 400))
    assert load_file(write_table(tmp_path, frame)).roles.scores == models


def write_parts(directory, frames):
    main, *appended = (
        Source(str(write_table(directory, frame, f"{chr(97 + index)}.csv"))) for index, frame in enumerate(frames)
    )
    return Inputs(main, tuple(appended))


def test_unnamed_files_of_runs_are_not_pooled(tmp_path):
    cases = generate_table("id:id,y:y,prob:p", seed=0)
    noise = np.random.default_rng(0).uniform(0.9, 1, (10, len(cases)))
    runs = [cases.assign(prob=cases["prob"] * factors) for factors in noise]
    overlapping = [run.sample(100 + seed, random_state=seed) for seed, run in enumerate(runs)]
    shuffled = [run[["y", "prob"]].sample(frac=1, random_state=seed) for seed, run in enumerate(runs[:2])]
    equal_sized = [generate_table("y:y,prob:p", seed, row_count=100) for seed in range(10)]
    for frames in (overlapping, shuffled, equal_sized):
        assert "names the models" in get_load_error(write_parts(tmp_path, frames))


def test_equal_parts_with_distinct_ids_are_pooled(tmp_path):
    frame = generate_table("id:id,y:y,prob:p", seed=0)
    assert load_file(write_parts(tmp_path, [frame[start::10] for start in range(10)])).dataset.rows_used == 400


def test_files_of_different_runs_are_not_pooled(tmp_path):
    paths = [write_table(tmp_path, generate_table("y:y,prob:p", seed), f"run_{seed}.csv") for seed in range(3)]
    main, *appended = (Source(str(path)) for path in paths)
    assert "names the models" in get_load_error(Inputs(main, tuple(appended)))


@pytest.mark.parametrize(
    ("low", "high", "is_offered"), [(50, 110, False), (2500, 4300, False), (15, 40, False), (1, 100, True)]
)
def test_body_weight_is_not_offered_as_sampling_weight(tmp_path, low, high, is_offered):
    frame = generate_table("y:y,prob:p", seed=0).assign(weight=np.random.default_rng(0).integers(low, high, 400))
    assert ("sampling weights" in join_notices(load_file(write_table(tmp_path, frame)))) == is_offered


def test_arff_is_refused_by_name(tmp_path):
    assert "ARFF" in get_load_error(
        write_file(tmp_path, "% Note\n@RELATION a\n@attribute y {0,1}\n@data\n0,0.1\n1,0.9\n")
    )


def test_second_header_level_of_pandas_is_no_row(tmp_path):
    assert (
        load_file(write_file(tmp_path, ",y_true,y_hat\n,0,0\n,,\n0,5.1,5.3\n1,6.2,6.0\n2,7.4,7.9\n")).dataset.rows_used
        == 3
    )


def test_many_class_probabilities_with_classes_beyond_the_sample(tmp_path):
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(400), 700).round(6)
    frame = pd.DataFrame(probabilities).add_prefix("prob_").assign(label=rng.permutation(700) % 400)
    (model,) = load_file(write_table(tmp_path, frame)).dataset.models
    assert len(model.probabilities) == 400


def test_inference_can_be_cancelled(tmp_path):
    path = write_table(tmp_path, pd.DataFrame(generate_columns(seed=0)))
    columns, stages = ColumnStore(Inputs(Source(str(path))), Progress()), []

    def cancel(stage, _fraction):
        stages.append(str(stage))
        progress.cancelled = True

    progress = Progress(cancel)
    with pytest.raises(Cancelled):
        load_dataset(columns, Roles(), progress)
    assert stages == ["Inferring the roles"]
