"""Inferred settings and the options that override them, checked against scikit-learn."""

import shlex

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from tests.core.data.infer.tables import SCORED, columns_file, table
from tests.core.loading import write_file

Y, P = map(np.array, zip(*SCORED, strict=True))
POINTS = (800 - 400 * P).round()


def get_first_result(cli, *arguments):
    return cli.run_json(*arguments)["results"][0]


def get_metric_value(result, metric):
    return result["metrics"][metric]["value"]


def test_an_inference_comes_with_the_option_that_undoes_it(cli, tmp_path):
    report = cli.run_json(path := columns_file(tmp_path, bad=Y, points=POINTS))
    _truth, _task, _field, inference = report["inferences"]
    assert get_metric_value(report["results"][0], "roc_auc") == pytest.approx(roc_auc_score(Y, -POINTS))
    assert inference["decision"] == "Low “points” is positive"
    assert inference["decision"] in cli.run_text(path)
    undone = get_first_result(cli, path, *shlex.split(inference["undo"]))
    assert get_metric_value(undone, "roc_auc") == pytest.approx(roc_auc_score(Y, POINTS))


def test_percent_and_its_threshold(cli, tmp_path):
    path = columns_file(tmp_path, y=Y, prob=(100 * P).round(2))
    assert get_metric_value(get_first_result(cli, path), "brier") == pytest.approx(brier_score_loss(Y, P))
    assert (
        get_first_result(cli, path, "--threshold", 35)["threshold"]
        == get_first_result(cli, path, "--threshold", 0.35)["threshold"]
        == 0.35
    )
    assert get_metric_value(get_first_result(cli, path, "--scale", "prob=score"), "brier") is None


def test_special_values_can_be_given_or_disabled(cli, tmp_path):
    path = columns_file(tmp_path, y=Y, score=[-999, -999, 7, 7, 7, *POINTS[5:]])
    used_row_counts = [
        cli.run_json(path, *options)["rows"]["used"]
        for options in ([], ["--special", "score=none"], ["--special", "score=7,-999"])
    ]
    assert used_row_counts == [198, 200, 195]


def test_outcomes_by_option(cli, tmp_path):
    path = columns_file(tmp_path, y=[0, 1, 2, 3], p=[0.1, 0.4, 0.3, 0.8])
    assert "--leave-out" in cli.run_expecting_error(path)
    result = get_first_result(cli, path, "--positive", 2, "--positive", 3, "--leave-out", 0)
    assert (result["confusion"]["labels"], get_metric_value(result, "roc_auc")) == (["1", "2, 3"], 0.5)
    assert get_metric_value(get_first_result(cli, path, "--positive", ">1"), "roc_auc") == 0.75


def test_rare_events_default_to_youdens_threshold(cli, tmp_path):
    fpr, tpr, thresholds = roc_curve(Y, P / 4)
    assert get_first_result(cli, columns_file(tmp_path, y=Y, p=P / 4))["threshold"] == thresholds[np.argmax(tpr - fpr)]
    assert get_first_result(cli, columns_file(tmp_path, y=Y, p=P))["threshold"] == 0.5


@pytest.mark.parametrize("p", [[0.3] * 5, [0.1, 0.2, 0.2, 0.3, 0.3]], ids=["constant", "backwards"])
def test_a_probability_that_separates_nothing_stays_at_a_half(cli, tmp_path, p):
    result = get_first_result(cli, columns_file(tmp_path, y=[1, 0, 0, 0, 0], p=p))
    assert (result["threshold"], get_metric_value(result, "precision")) == (0.5, None)


def test_column_of_names_is_ignored(cli, tmp_path):
    path = columns_file(tmp_path, name=["Ann", "Bo", "Cy", "Di"], bad=[1, 0, 0, 1], score=[0.9, 0.2, 0.8, 0.7])
    result = get_first_result(cli, path)
    assert (result["model"], get_metric_value(result, "roc_auc")) == ("score", 0.75)


def test_the_files_decisions_come_before_any_default(cli, tmp_path):
    path = columns_file(tmp_path, y=Y, p=P, pred=(P >= 0.8) * 1)
    assert get_metric_value(get_first_result(cli, path), "recall") == pytest.approx((P[Y == 1] >= 0.8).mean())
    assert get_first_result(cli, path, "--no-decision")["threshold"] == 0.5


def test_youdens_threshold_is_never_the_worst(cli, tmp_path):
    # TPR - FPR is 0.2 at 9, and -0.8 at 5.
    path = columns_file(tmp_path, y=[1] + [0] * 5 + [1] * 4, score=[9] + [5] * 5 + [1] * 4)
    assert get_first_result(cli, path, "--high-is-positive", "score", "--best-for", "ks")["threshold"] == 9


def test_points_and_their_probability_are_not_compared(cli, tmp_path):
    findings = cli.run_json(table(tmp_path, "bad:y,points:points,pd:p"))["findings"]
    assert not {finding["kind"] for finding in findings} & {"better", "alike"}
    path = table(tmp_path, "bad:y,points:points,pd:p,xgb:p2")
    assert run_analysis(AnalysisConfig(Inputs(Source(str(path)))), Progress()).evaluator.comparison_model == "xgb"


@pytest.mark.parametrize(
    "text",
    [
        ",cat,dog\ncat,5,3\ndog,2,7\n",
        "id,y,p,model,pred\n"
        + "".join(f"{i},{i % 2},{(i * k % 7) / 7},m{k},{int(i * k % 7 > 1)}\n" for k in (2, 3) for i in range(40)),
        "y,prob\n"
        + "".join(f"{-1 if i % 9 == 8 else y},{-999 if i < 4 else 100 * p}\n" for i, (y, p) in enumerate(SCORED)),
    ],
    ids=["matrix", "stacked", "codes"],
)
def test_saved_analysis_gives_the_same_results_and_infers_nothing(cli, tmp_path, text):
    before = cli.run_json(write_file(tmp_path, text), "--save-analysis", saved := tmp_path / "a.scorelens")
    after = cli.run_json(saved)
    assert (after["results"], after["inferences"]) == (before["results"], [])


def test_a_model_is_renamed(cli, tmp_path):
    result = get_first_result(cli, columns_file(tmp_path, bad=Y, points=POINTS), "--name", "points=Old card")
    assert (result["model"], result["low_is_positive"]) == ("Old card", True)


def test_table_of_counts_reports_cases(cli, tmp_path):
    assert "All 17 cases used" in cli.run_text(write_file(tmp_path, ",cat,dog\ncat,5,3\ndog,2,7\n"))


def test_only_a_clearly_reversed_probability_is_reported(cli, tmp_path):
    assert "other way" in cli.run_text(columns_file(tmp_path, y=Y, p=1 - P))
    assert "other way" not in cli.run_text(columns_file(tmp_path, y=[1, 1, 0, 0], p=[0.2, 0.6, 0.3, 0.7]))
