"""What a second score adds, and what replacing the champion is worth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score


@pytest.fixture
def loans(tmp_path):
    rng, row_count = np.random.default_rng(1), 6000
    own, vendor, noise = rng.normal(size=(3, row_count))
    is_covered = rng.random(row_count) < 0.8
    logits = -2 + own + np.where(is_covered, vendor, 0.5)
    frame = pd.DataFrame(
        {
            "bad": (rng.random(row_count) < expit(logits)).astype(int),
            "own": expit(own - 2),
            "vendor": np.where(is_covered, 600 - 30 * vendor, np.nan),
            "noise": expit(noise),
            "new": expit(logits),
            "amount": rng.integers(1, 9, row_count) * 100,
        }
    )
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return frame, tmp_path / "loans.csv"


def test_gain_is_near_that_of_the_true_model_and_noise_gains_nothing(cli, loans):
    frame, path = loans
    report = cli.run_json(path, "--score", "own", "--score", "vendor", "--score", "noise", "--active-model", "own")
    vendor, noise = report["incremental"]
    assert vendor["coverage"] == pytest.approx(frame.vendor.notna().mean())
    assert vendor["missed_event_rate"] == pytest.approx(frame.bad[frame.vendor.isna()].mean())
    true_gain = roc_auc_score(frame.bad, frame.new) - roc_auc_score(frame.bad, frame.own)
    assert vendor["auc_gain"] == pytest.approx(true_gain, abs=0.005)
    assert 0 < vendor["low"] < true_gain < vendor["high"]
    assert vendor["ks_gain"] > 0.05
    assert noise["auc_gain"] == pytest.approx(0, abs=0.002)


def test_challenger_value_at_each_models_cutoff(cli, loans):
    frame, path = loans
    options = "--score own --score new --threshold 0.2 --threshold 0.3 --amount amount --margin 8% --loss-rate 60%"
    report = cli.run_json(path, *options.split(), "--active-model", "own")
    ((model, *values),) = next(table["rows"] for table in report["tables"] if table["key"] == "challenger_value")
    old, new = (
        np.array([len(rows) / len(frame), rows.bad.mean(), (rows.amount * np.where(rows.bad, -0.6, 0.08)).sum()])
        for rows in (frame[frame.own < 0.2], frame[frame.new < 0.3])
    )
    assert model == "new"
    assert values == pytest.approx(np.column_stack([new, new - old]).ravel())
