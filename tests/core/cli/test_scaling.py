"""Points as probabilities, and the correction of a miscalibrated model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss

SCALING = ("--score", "points", "--scaling", "points=600,50,20")


@pytest.fixture
def loans(tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(540, 30, 3000).round()
    probability = 1 / (1 + 50 * 2 ** ((points - 600) / 20))
    is_bad = rng.random(3000) < expit(0.3 + 0.7 * logit(probability))
    frame = pd.DataFrame(
        {"bad": is_bad.astype(int), "points": points, "pd": probability, "n": rng.integers(1, 4, 3000)}
    )
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return frame, tmp_path / "loans.csv"


def test_scaled_points_have_the_metrics_of_their_pd_and_are_saved(cli, loans, tmp_path):
    _frame, path = loans
    metrics = ("--metrics", "brier,log_loss,observed_expected,ece,calibration_slope", "--weight", "n")
    expected = cli.run_json(path, "--score", "pd", *metrics)["results"][0]["metrics"]
    cli.run_text(path, *SCALING, *metrics, "--save-analysis", tmp_path / "saved.scorelens")
    actual = cli.run_json(tmp_path / "saved.scorelens", *metrics)["results"][0]["metrics"]
    assert len(expected) == 5
    for key, metric in expected.items():
        assert actual[key]["value"] == pytest.approx(metric["value"]), key


@pytest.mark.parametrize("options", [SCALING, ("--score", "pd")])
def test_recalibration_matches_scikit_learn(cli, loans, options):
    frame, path = loans
    logits = logit(frame[["pd"]].to_numpy())
    fit = LogisticRegression(alpha=0, tol=1e-10).fit(logits, frame.bad)
    corrected = fit.predict_proba(logits)[:, 1]
    table = next(table for table in cli.run_json(path, *options)["tables"] if table["key"] == "recalibration")
    intercept, slope, ratio, _ece, brier, loss = (row[2] for row in table["rows"])
    expected = (
        fit.intercept_[0],
        fit.coef_[0, 0],
        1,
        brier_score_loss(frame.bad, corrected),
        log_loss(frame.bad, corrected),
    )
    assert (intercept, slope, ratio, brier, loss) == pytest.approx(expected, abs=1e-5)
    if options is SCALING:
        assert f"PDO {20 / slope:.4g}." in cli.run_text(path, *options)


@pytest.mark.parametrize("scaling", ["points=600,0,20", "points=600,50", "points=600,50,nan", "absent=600,50,20"])
def test_invalid_scaling_is_refused(cli, loans, scaling):
    assert "--scaling" in cli.run_expecting_error(loans[1], "--score", "points", "--scaling", scaling)
