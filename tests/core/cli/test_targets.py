"""Several targets and multi-label files on the command line, checked against scikit-learn. All data is synthetic."""

import csv

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from tests.target_tables import LABELS, OUTCOMES, make_label_columns, make_label_sets, make_outcomes


@pytest.fixture
def write_table(tmp_path):
    def write(frame, name="data.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def get_values(entry):
    return {key: metric["value"] for key, metric in entry["metrics"].items()}


def get_targets(report, group=None):
    return {entry["target"]: entry for entry in report["targets"] if entry["group"] == group}


def compute_top_lift(frame, truth, fraction):
    """Return the lift with each row of a tied score taking that score's event rate."""
    rates = frame.groupby("pd")[truth].transform("mean").to_numpy()[np.argsort(-frame.pd.to_numpy())]
    row_shares = np.clip(fraction * len(frame) - np.arange(len(frame)), 0, 1)
    return np.average(rates, weights=row_shares) / frame[truth].mean()


def assert_matches_binary(entry, frame, truth):
    matured = frame.dropna(subset=truth).astype({truth: int})
    fpr, tpr, _thresholds = metrics.roc_curve(matured[truth], matured.pd)
    expected = {
        "roc_auc": metrics.roc_auc_score(matured[truth], matured.pd),
        "ks": np.max(tpr - fpr),
        "event_rate": matured[truth].mean(),
        **{f"lift_top_{percent}": compute_top_lift(matured, truth, percent / 100) for percent in (1, 5, 10)},
    }
    assert entry["rows"] == len(matured)
    assert {key: get_values(entry)[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("options", [[], ["--score", "pd", *(f"--truth={name}" for name in OUTCOMES)]])
def test_each_outcome_column_uses_its_own_matured_rows(cli, write_table, options):
    frame = make_outcomes()[["pd", *OUTCOMES, "region"]]
    report = cli.run_json(write_table(frame), "--group", "region", *options)
    assert (report["task"], report["active_target"], list(get_targets(report))) == ("binary", "fpd30", OUTCOMES)
    for truth in OUTCOMES:
        assert_matches_binary(get_targets(report)[truth], frame, truth)
        assert_matches_binary(get_targets(report, "east")[truth], frame.query("region == 'east'"), truth)


@pytest.mark.parametrize(
    "options",
    [
        "--positive >7 --leave-out 1..7 --positive >30 --leave-out 1..30",
        "--positive >7 --positive >30 --leave-out 1..7 --leave-out 1..30",
        "--positive >7 --positive >30 --leave-out >0",
        "--positive >7 --leave-out 1..7 --truth dpd --positive >30 --leave-out 1..30",
    ],
)
def test_each_condition_has_its_own_grey_range(cli, write_table, options):
    frame = make_outcomes()[["pd", "dpd"]]
    targets = get_targets(cli.run_json(write_table(frame), "--truth", "dpd", *options.split()))
    assert list(targets) == ["dpd > 7", "dpd > 30"]
    for limit, entry in zip((7, 30), targets.values(), strict=True):
        assert_matches_binary(entry, frame.assign(bad=(frame.dpd > limit).mask(frame.dpd.between(1, limit))), "bad")


def test_active_target_leads_and_other_outcomes_are_not_variables(cli, write_table):
    frame = make_outcomes()[["pd", *OUTCOMES, "region"]]
    report = cli.run_json(write_table(frame), "--active-target", "mob6_dpd30", "--variables")
    assert report["rows"]["used"] == frame.mob6_dpd30.count()
    assert report["results"][0]["metrics"]["roc_auc"] == get_targets(report)["mob6_dpd30"]["metrics"]["roc_auc"]
    assert {entry["name"] for entry in report["variables"]} == {"region"}


def test_target_without_outcomes_is_undefined(cli, write_table):
    report = cli.run_json(write_table(make_outcomes()[["pd", *OUTCOMES]].assign(mob6_dpd30=None)))
    entry = get_targets(report)["mob6_dpd30"]
    assert (entry["rows"], get_values(entry)["roc_auc"], get_values(entry)["lift_top_5"]) == (0, None, None)


@pytest.mark.parametrize("input_name", ["default", "prior_dpd30", "has_bad_debt"])
def test_one_outcome_beside_an_input_has_no_targets(cli, write_table, input_name):
    frame = make_outcomes().rename(columns={"fpd30": input_name, "mob3_dpd30": "y_true"})
    report = cli.run_json(write_table(frame[[input_name, "y_true", "pd"]]))
    assert "targets" not in report
    assert "targets" not in {table["key"] for table in report["tables"]}


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["bmi_true", "bp_true", "bp_pred", "bmi_pred"], ""),
        (["bmi", "bp", "predicted_bp", "predicted_bmi"], ""),
        (["bmi", "bp", "pred_b", "pred_a"], "--truth bmi --truth bp"),
        (["bmi", "bp", "u", "v"], "--truth bmi --truth bp --predicted v --predicted u"),
        (["bmi", "bp", "bp_fit", "bmi_fit"], "--truth bmi --truth bp --predicted bp_fit --predicted bmi_fit"),
    ],
)
def test_regression_targets_pair_with_their_predictions(cli, write_table, names, options):
    rng = np.random.default_rng(0)
    actual = rng.normal([25, 100], [4, 15], (200, 2)).round(1)
    predicted = (actual + rng.normal(0, [1, 5], (200, 2))).round(1)
    path = write_table(pd.DataFrame(np.hstack([actual, predicted[:, ::-1]]), columns=names))
    errors = [get_values(entry)["mae"] for entry in cli.run_json(path, *options.split())["targets"]]
    assert errors == pytest.approx(metrics.mean_absolute_error(actual, predicted, multioutput="raw_values"))


def compute_multilabel_metrics(actual, predicted, **weights):
    expected = {
        "hamming_loss": metrics.hamming_loss(actual, predicted, **weights),
        "subset_accuracy": metrics.accuracy_score(actual, predicted, **weights),
    }
    for average in ("micro", "macro", "weighted"):
        values = metrics.precision_recall_fscore_support(actual, predicted, average=average, **weights)
        expected |= {f"{key}_{average}": value for key, value in zip(("precision", "recall", "f1"), values)}  # noqa: B905
    return expected


@pytest.mark.parametrize(("options", "threshold"), [("", 0.5), ("--threshold 0.3 --weight w", 0.3)])
def test_label_columns_match_scikit_learn(cli, write_table, options, threshold):
    frame = make_label_columns().assign(w=lambda frame: 0.5 + frame.index % 3)
    actual, scores = frame.filter(like="true_").to_numpy(), frame.filter(like="prob_").to_numpy()
    weights = {"sample_weight": frame.w.to_numpy() if options else None}
    expected = compute_multilabel_metrics(actual, scores >= threshold, **weights)
    for average in ("micro", "macro"):
        expected[f"roc_auc_{average}"] = metrics.roc_auc_score(actual, scores, average=average, **weights)
        expected[f"average_precision_{average}"] = metrics.average_precision_score(
            actual, scores, average=average, **weights
        )
    report = cli.run_json(write_table(frame), *options.split())
    (result,) = report["results"]
    assert (report["task"], result["model"], result["threshold"]) == ("multilabel", "prob", threshold)
    assert {key: get_values(result)[key] for key in expected} == pytest.approx(expected)
    label_scores = metrics.f1_score(actual, scores >= threshold, average=None, **weights)
    assert [get_values(entry)["f1"] for entry in report["targets"]] == pytest.approx(label_scores)


def test_each_multilabel_model_has_one_result(cli, write_table):
    frame = make_label_columns()
    actual, scores = frame.filter(like="true_"), frame.filter(like="prob_")
    predictions = {"svm": (scores >= 0.5).astype(int), "knn": (scores >= 0.7).astype(int)}
    columns = [
        values.set_axis([f"{model}_pred_{name}" for name in LABELS], axis=1) for model, values in predictions.items()
    ]
    report = cli.run_json(write_table(pd.concat([actual, *columns], axis=1)))
    expected = {
        f"{model}_pred": metrics.f1_score(actual, values, average="micro") for model, values in predictions.items()
    }
    assert {result["model"]: get_values(result)["f1_micro"] for result in report["results"]} == pytest.approx(expected)


@pytest.mark.parametrize("format_set", [";".join, "|".join, ", ".join, "、".join, str])
def test_label_sets_match_scikit_learn(cli, write_table, format_set):
    sets = make_label_sets()
    binarizer = MultiLabelBinarizer(classes=LABELS)
    expected = compute_multilabel_metrics(*(binarizer.fit_transform(sets[column]) for column in sets))
    report = cli.run_json(write_table(sets.map(format_set).rename_axis("id").reset_index()))
    assert (report["task"], list(get_targets(report))) == ("multilabel", sorted(LABELS))
    assert {key: get_values(report["results"][0])[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("variant", ["csv", "quoted", "xlsx", "parquet", "named_columns", "saved", "two_files"])
def test_rows_of_only_empty_sets_count_and_trailing_filler_does_not(cli, tmp_path, variant):
    sets = make_label_sets()
    for index in (0, 1, 50, len(sets) - 2):
        sets.iloc[index] = [[], []]
    sets.iloc[-1] = [LABELS[:1], []]
    binarizer = MultiLabelBinarizer(classes=LABELS)
    expected = compute_multilabel_metrics(*(binarizer.fit_transform(sets[column]) for column in sets))
    frame, path, options = sets.map(";".join), tmp_path / "sets.csv", []
    lines = frame.to_csv(index=False, quoting=csv.QUOTE_ALL if variant == "quoted" else csv.QUOTE_MINIMAL).splitlines()
    path.write_text("\n".join([*lines[:10], "", *lines[10:], ",", "", ",", ""]), "utf-8")
    if variant == "xlsx":
        path = tmp_path / "sets.xlsx"
        frame.to_excel(path, index=False)
    elif variant == "parquet":
        path = tmp_path / "sets.parquet"
        frame.to_parquet(path, index=False)
    elif variant == "named_columns":
        options = ["--truth", frame.columns[0], "--predicted", frame.columns[1]]
    elif variant == "saved":
        cli.run_text(path, "--save-analysis", tmp_path / "a.scorelens")
        options = ["--analysis", tmp_path / "a.scorelens"]
    elif variant == "two_files":
        path = tmp_path / "parts"
        path.mkdir()
        split_index = next(index for index in range(100, len(frame)) if frame.iloc[index - 1].any())
        frame[:split_index].to_csv(path / "part-0.csv", index=False)
        frame[split_index:].to_csv(path / "part-1.csv", index=False)
    values = get_values(cli.run_json(path, *options)["results"][0])
    assert {key: values[key] for key in expected} == pytest.approx(expected)


def test_blank_row_beside_an_id_column_is_not_a_case(cli, write_table):
    sets = make_label_sets()
    path = write_table(sets.map(";".join).rename_axis("id").reset_index())
    lines = path.read_text("utf-8").splitlines()
    path.write_text("\n".join([*lines[:10], ",,", ",,", *lines[10:]]), "utf-8")
    binarizer = MultiLabelBinarizer(classes=LABELS)
    expected = compute_multilabel_metrics(*(binarizer.fit_transform(sets[column]) for column in sets))
    values = get_values(cli.run_json(path)["results"][0])
    assert {key: values[key] for key in expected} == pytest.approx(expected)


def test_label_sets_pair_with_a_probability_for_each_label(cli, write_table):
    frame = make_label_columns()
    table = frame.filter(like="prob_").assign(labels=make_label_sets().true_labels.map(";".join))
    (result,) = cli.run_json(write_table(table))["results"]
    expected = metrics.roc_auc_score(frame.filter(like="true_"), frame.filter(like="prob_"))
    assert get_values(result)["roc_auc_macro"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "classes", [["tench, Tinca tinca", "goldfish", "shark"], ["red, big", "red, small", "tan, big"]]
)
def test_classes_with_commas_are_not_sets(cli, write_table, classes):
    actual, predicted = np.random.default_rng(0).choice(classes, (2, 90))
    assert cli.run_json(write_table(pd.DataFrame({"actual": actual, "predicted": predicted})))["task"] == "multiclass"


def test_sets_are_classes_on_request(cli, write_table):
    assert cli.run_json(write_table(make_label_sets().map(str)), "--task", "multiclass")["task"] == "multiclass"


def test_saved_label_sets_include_a_new_label(cli, write_table, tmp_path):
    sets, saved_path = make_label_sets().map(str), tmp_path / "saved.scorelens"
    cli.run_text(write_table(sets), "--save-analysis", saved_path)
    sets.loc[0, "true_labels"] = "['weather']"
    report = cli.run_json(write_table(sets, "new.csv"), "--analysis", saved_path)
    assert list(get_targets(report)) == sorted([*LABELS, "weather"])


def test_history_keeps_each_target_against_its_own_reference(cli, write_table, tmp_path):
    development, january = (make_outcomes(seed)[["pd", *OUTCOMES]] for seed in (0, 1))
    saved_path = tmp_path / "saved.scorelens"
    cli.run_text(write_table(development), "--save-analysis", saved_path)
    options = "--analysis", saved_path, "--save-analysis", saved_path, "--month", "2026-01"

    early = cli.run_json(write_table(january[["pd", "fpd30"]], "early.csv"), *options)
    assert [entry["with_outcome"] for entry in early["history"]] == [len(january), 0, 0]

    matured = cli.run_json(write_table(january, "matured.csv"), *options, "--truth", "mob6_dpd30")
    expected = {
        f"{truth} = 1": metrics.roc_auc_score(january[truth].dropna(), january.dropna(subset=truth).pd)
        for truth in OUTCOMES
    }
    assert {entry["outcome"]: entry["roc_auc"] for entry in matured["history"]} == pytest.approx(expected)
    assert len({entry["threshold"] for entry in matured["history"]}) == 1
    assert not any("new series" in notice for notice in early["notices"] + matured["notices"])
    (table,) = (table for table in matured["tables"] if table["key"] == "history")
    reference_rows = development.dropna(subset="mob6_dpd30")
    reference_auc = table["rows"][0][table["column_keys"].index("roc_auc")]
    assert reference_auc == pytest.approx(metrics.roc_auc_score(reference_rows.mob6_dpd30, reference_rows.pd))


@pytest.mark.parametrize("options", ["--date a --date b", "--task binary --task regression", "--beta=1 --beta 2"])
def test_single_valued_option_is_refused_twice(cli, options):
    message = cli.run_expecting_error("data.csv", *options.split())
    assert options.split()[-2] in message
    assert "twice" in message


def test_metrics_option_lists_every_target(cli, write_table):
    frame = make_outcomes()[["pd", *OUTCOMES]]
    lines = cli.run_text(write_table(frame), "--metrics", "event_rate").splitlines()
    for truth in OUTCOMES:
        assert any(line.split()[0] == truth and f"{frame[truth].mean():.1%}" in line for line in lines)


def test_class_code_and_its_name_are_one_target(cli, write_table):
    actual, predicted = np.random.default_rng(0).integers(0, 3, (2, 90))
    names = np.array(LABELS)
    columns = {"true_idx": actual, "true_label": names[actual], "pred_idx": predicted, "pred_label": names[predicted]}
    assert "targets" not in cli.run_json(write_table(pd.DataFrame(columns)))


def test_history_keeps_each_label_with_its_own_model(cli, write_table, tmp_path):
    frame, saved_path = make_label_columns(600), tmp_path / "saved.scorelens"
    cli.run_text(write_table(frame[:300]), "--threshold", 0.4, "--save-analysis", saved_path)
    month = frame[300:]
    report = cli.run_json(write_table(month, "2026-01.csv"), "--analysis", saved_path, "--save-analysis", saved_path)
    expected = {f"prob_{name}": metrics.roc_auc_score(month[f"true_{name}"], month[f"prob_{name}"]) for name in LABELS}
    assert {entry["model"]: entry["roc_auc"] for entry in report["history"]} == pytest.approx(expected)
    assert {entry["threshold"] for entry in report["history"] + report["results"]} == {0.4}
