"""Infinite prediction limits, and probabilities of exactly 0 and 1."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("spelling", ["inf", "Inf", "Infinity", "parquet"])
@pytest.mark.parametrize("unbounded_count", [12, 60])
def test_infinite_limits_cover_their_value(cli, tmp_path, spelling, unbounded_count):
    generator = np.random.default_rng(0)
    predicted = generator.normal(100, 10, 60)
    table = pd.DataFrame({"y": predicted + generator.normal(size=60), "yhat": predicted})
    table = table.assign(yhat_lower=predicted - 1, yhat_upper=predicted + 1)
    table.loc[: unbounded_count - 1, "yhat_upper"] = np.inf
    table.loc[:5, "yhat_lower"] = -np.inf
    path = tmp_path / "limits.parquet"
    table.to_parquet(path)
    if spelling != "parquet":
        path = tmp_path / "limits.csv"
        path.write_text(table.to_csv(index=False, lineterminator="\n").replace("inf", spelling))
    metrics = cli.run_json(path)["results"][0]["metrics"]
    assert metrics["coverage"]["value"] == pytest.approx(table.y.between(table.yhat_lower, table.yhat_upper).mean())
    assert metrics["interval_width"]["value"] is None


def test_the_calibration_slope_announces_the_rows_that_it_excludes(cli, tmp_path):
    generator = np.random.default_rng(0)
    probabilities = np.concatenate([generator.uniform(0.05, 0.95, 200), np.zeros(7), np.ones(4)])
    table = pd.DataFrame({"y": (generator.random(211) < probabilities).astype(int), "prob": probabilities})
    table.to_csv(tmp_path / "all.csv", index=False)
    table[:200].to_csv(tmp_path / "uncertain.csv", index=False)
    assert any("no logit (rows: 11)" in notice for notice in cli.run_json(tmp_path / "all.csv")["notices"])
    assert not any("no logit" in notice for notice in cli.run_json(tmp_path / "uncertain.csv")["notices"])
