"""Forecasts: their roles, the naive forecast, and errors by lead time, series and quantile, against pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import mean_absolute_error, mean_pinball_loss

from core.stats.metrics.forecast import FORECAST, ForecastErrors
from core.stats.metrics.regression import RegressionErrors
from tests.skill_tables import generate_backtest


@pytest.fixture
def evaluate(cli, tmp_path):
    def evaluate_frame(frame, *options):
        frame.sample(frac=1, random_state=0).to_csv(tmp_path / "data.csv", index=False)
        return cli.run_json(tmp_path / "data.csv", *options)

    return evaluate_frame


@pytest.fixture
def backtest():
    return generate_backtest(np.random.default_rng(0))


def get_metrics(report, model="forecast"):
    result = next(result for result in report["results"] if result["model"] == model and result["group"] is None)
    return {key: metric["value"] for key, metric in result["metrics"].items()}


def add_naive(frame, lags, series=("shop",), unit="D"):
    """Return the rows that have an actual value `lags` units earlier in their series, with that value as `naive`."""
    sources = frame[[*series, "date", "actual"]].drop_duplicates()
    sources = sources.rename(columns={"date": "source_date", "actual": "naive"})
    return frame.assign(source_date=frame.date - pd.to_timedelta(lags, unit)).merge(sources)


def compute_relative_mae(frame, model="forecast"):
    return mean_absolute_error(frame.actual, frame[model]) / mean_absolute_error(frame.actual, frame.naive)


def list_skill_alarms(report):
    return [finding["model"] for finding in report["findings"] if finding["kind"] == "no_skill" and finding["alarm"]]


@pytest.mark.parametrize("season_length", [1, 2, 7])
def test_the_naive_forecast_is_whole_seasons_earlier_despite_missing_dates(evaluate, backtest, season_length):
    frame = backtest[backtest.date.dt.day != 10].sample(frac=0.9, random_state=1)
    metrics = get_metrics(evaluate(frame, "--season-length", season_length))
    lags = season_length * np.ceil(frame.horizon / season_length)
    assert metrics["relative_mae"] == pytest.approx(compute_relative_mae(add_naive(frame, lags)))
    assert metrics["percent_bias"] == pytest.approx(frame.forecast.sum() / frame.actual.sum() - 1)


def test_errors_by_lead_time_and_series_match_groupby(evaluate, backtest):
    frame = backtest.assign(forecast_ets=backtest.forecast_ets.mask(backtest.index % 5 == 0))
    report = evaluate(frame)
    assert len(report["lead_times"]) == 6 == len(report["series"])
    for entry in report["lead_times"]:
        rows = frame[frame.horizon == entry["lead_time"]].dropna(subset=entry["model"])
        errors = rows[entry["model"]] - rows.actual
        expected = len(rows), errors.abs().mean(), errors.mean()
        assert (entry["rows"], entry["mae"], entry["bias"]) == pytest.approx(expected)
    common = frame.dropna()
    winners = common[["forecast", "forecast_ets"]].sub(common.actual, axis=0).abs().groupby(common.shop).mean()
    assert winners.idxmin(axis=1).nunique() == 2
    assert {entry["series"]: entry["model"] for entry in report["series"] if entry["winner"]} == dict(
        winners.idxmin(axis=1)
    )
    with_naive = add_naive(frame, frame.horizon)
    for entry in report["series"]:
        rows = with_naive[with_naive.shop == entry["series"]].dropna()
        if entry["model"] == "forecast_ets":
            assert entry["relative_mae"] == pytest.approx(compute_relative_mae(rows, "forecast_ets"))


@pytest.mark.parametrize("frequency", ["h", "D", "B", "W", "MS", "ME", "QS"])
@pytest.mark.parametrize("names", [("unique_id", "ds", "cutoff", "y", "AutoETS"), (None, "ds", "cutoff", "y", "yhat")])
def test_the_cutoff_of_nixtla_and_prophet_gives_the_lead_time(evaluate, frequency, names):
    rng, dates = np.random.default_rng(1), pd.date_range("2005-01-03", periods=49, freq=frequency)
    steps = np.tile(np.arange(1, 49), 2 if names[0] else 1)
    lead_times, actual = (steps - 1) % 4 + 1, 100 + rng.normal(size=len(steps)).cumsum()
    values = [np.arange(len(steps)) // 48, dates[steps], dates[steps - lead_times], actual]
    values.append(actual + rng.normal(0, lead_times))
    frame = pd.DataFrame({name: column for name, column in zip(names, values, strict=True) if name})
    report = evaluate(frame, "--season-length", 1)
    errors = (frame[names[-1]] - frame.y).abs()
    expected = dict(errors.groupby(lead_times).mean())
    assert {entry["lead_time"]: entry["mae"] for entry in report["lead_times"]} == pytest.approx(expected)
    rows = np.flatnonzero(steps > lead_times)
    naive_mae = mean_absolute_error(actual[rows], actual[rows - lead_times[rows]])
    assert get_metrics(report, names[-1])["relative_mae"] == pytest.approx(errors[rows].mean() / naive_mae)


def test_two_columns_name_a_series_and_the_weekly_season_is_inferred(evaluate):
    rng = np.random.default_rng(2)
    levels = {"store": [1, 2], "item": list("xyz"), "date": pd.date_range("2025-01-01", periods=56)}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["promotion"] = rng.integers(0, 2, len(frame))
    frame["actual"] = 50 * frame.store + 9 * frame.date.dt.day_of_week + rng.normal(size=len(frame))
    frame["forecast"] = frame.actual + rng.normal(size=len(frame))
    report = evaluate(frame)
    assert [entry["series"] for entry in report["series"]][:4] == ["1 / x", "1 / y", "1 / z", "2 / x"]
    expected = compute_relative_mae(add_naive(frame, 7, ("store", "item")))
    assert get_metrics(report)["relative_mae"] == pytest.approx(expected)


def test_the_date_is_the_target_and_not_the_origin(evaluate, backtest):
    frame = backtest.assign(origin=backtest.date - pd.to_timedelta(backtest.horizon, "D"))
    frame = frame.rename(columns={"date": "target"})[["origin", "target", "shop", "actual", "forecast"]]
    expected = compute_relative_mae(add_naive(backtest, backtest.horizon))
    assert get_metrics(evaluate(frame))["relative_mae"] == pytest.approx(expected)


def test_losing_to_the_naive_forecast_is_an_alarm_only_with_a_known_lead_time(evaluate):
    frame = generate_backtest(np.random.default_rng(3), day_count=200).query("horizon == 3")
    frame["forecast_ets"] = frame.groupby("shop").actual.shift(12)
    frame["forecast"] = frame.groupby("shop").actual.shift(3)
    assert list_skill_alarms(evaluate(frame.dropna())) == ["forecast_ets"]
    assert list_skill_alarms(evaluate(frame.dropna(), "--no-lead-time")) == []


def test_pinball_loss_matches_scikit_learn(evaluate, backtest):
    frame = backtest[["shop", "date", "horizon", "actual"]].assign(
        forecast_p10=backtest.forecast - 2, forecast_p50=backtest.forecast, forecast_p90=backtest.forecast + 3
    )
    frame["weight"] = np.random.default_rng(4).uniform(1, 3, len(frame))
    report = evaluate(frame, "--weight", "weight")
    losses = [
        mean_pinball_loss(frame.actual, frame[f"forecast_p{percent}"], alpha=percent / 100, sample_weight=frame.weight)
        for percent in (10, 50, 90)
    ]
    assert get_metrics(report, "forecast_p50")["pinball_loss"] == pytest.approx(np.mean(losses))
    (table,) = (table for table in report["tables"] if table["key"] == "quantiles")
    assert [row[2] for row in table["rows"]] == pytest.approx(losses)


@pytest.mark.parametrize("day_count", [None, 40, 20_000])
def test_plain_regression_is_no_forecast(evaluate, day_count):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"actual": rng.normal(300, 50, 300), "region": rng.choice(list("abc"), 300)})
    frame = frame.assign(forecast=frame.actual + rng.normal(0, 9, 300), lead_time=rng.integers(0, 30, 300))
    if day_count:
        frame["date"] = pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(0, day_count, 300), "D")
    report = evaluate(frame)
    assert not {"relative_mae", "percent_bias", "pinball_loss"} & get_metrics(report).keys()
    assert report["lead_times"] == report["series"] == []


def test_lead_times_need_no_date(evaluate, backtest):
    report = evaluate(backtest.assign(horizon="t+" + backtest.horizon.astype(str)).drop(columns="date"))
    assert [entry["lead_time"] for entry in report["lead_times"]] == [1, 2, 3] * 2
    assert "several dates" in report["results"][0]["metrics"]["relative_mae"]["reason"]


def test_a_wrong_series_column_gives_a_reason_and_no_value(evaluate, backtest):
    report = evaluate(backtest.assign(country="de"), "--series", "country")
    assert "several actual values" in report["results"][0]["metrics"]["relative_mae"]["reason"]


def test_invalid_lead_times_and_seasons_are_refused(cli, tmp_path, backtest):
    path = tmp_path / "data.csv"
    backtest.assign(horizon=backtest.horizon - 3).to_csv(path, index=False)
    assert "negative lead time: -2" in cli.run_expecting_error(path, "--lead-time", "horizon")
    assert "holds no lead times" in cli.run_expecting_error(path, "--lead-time", "shop")
    assert "--season-length" in cli.run_expecting_error(path, "--season-length", "0")


def test_relative_mae_alone_still_finds_the_dates(evaluate, backtest):
    expected = compute_relative_mae(add_naive(backtest, backtest.horizon))
    assert get_metrics(evaluate(backtest, "--metrics", "relative_mae")) == pytest.approx({"relative_mae": expected})


@pytest.mark.parametrize("is_stacked", [False, True])
def test_a_saved_analysis_keeps_the_roles_and_no_series_name(evaluate, tmp_path, backtest, is_stacked):
    names = {"north": "Mary Smith", "south": "John Miller", "west": "Linda Jones"}
    frame, path = backtest.assign(shop=backtest.shop.map(names)), tmp_path / "saved.scorelens"
    if is_stacked:
        frame = frame.rename(columns={"forecast": "arima", "forecast_ets": "ets"})
        frame = frame.melt(["shop", "date", "horizon", "actual"], var_name="model", value_name="forecast")
    first = evaluate(frame, "--season-length", 2, "--save-analysis", path)
    assert not any(name in path.read_text("utf-8") for name in names.values())
    second = evaluate(frame, "--analysis", path)
    assert len(first["series"]) == 6
    assert (second["series"], second["lead_times"]) == (first["series"], first["lead_times"])


def test_forecast_roles_beside_classes_are_reported_as_ignored(evaluate, backtest):
    frame = backtest[["shop"]].assign(y=(backtest.actual > 250) * 1, probability=backtest.forecast / 1000)
    assert any("apply only to amounts" in notice for notice in evaluate(frame, "--series", "shop")["notices"])


def test_huge_values_do_not_overflow(evaluate, backtest):
    frame = backtest[["shop", "date", "horizon"]].assign(
        actual=backtest.actual * 1e290, forecast=backtest.forecast * 1e290
    )
    report = evaluate(frame, "--truth", "actual", "--predicted", "forecast", "--task", "regression")
    expected = compute_relative_mae(add_naive(backtest, backtest.horizon))
    assert get_metrics(report)["relative_mae"] == pytest.approx(expected)


@pytest.mark.parametrize(("date_count", "lead_time", "correlation"), [(30, 1, 0.5), (365, 7, 0.9)])
def test_the_interval_of_the_relative_mae_covers_its_true_value(date_count, lead_time, correlation):
    rng, persistence, cover_count = np.random.default_rng(0), correlation**lead_time, 0
    expected = np.sqrt((1 + persistence) / 2)  # For the optimal forecast of an AR(1) process.
    for _ in range(500):
        values = lfilter([1], [1, -correlation], rng.normal(size=date_count + lead_time + 200))[200:]
        actual, naive = values[lead_time:], values[:-lead_time]
        errors = ForecastErrors(RegressionErrors(actual, persistence * naive), (naive, np.arange(date_count)))
        ratio = FORECAST["relative_mae"].evaluate(errors)
        cover_count += ratio.low <= expected <= ratio.high
    assert 0.93 <= cover_count / 500 <= 0.99


@pytest.mark.parametrize("has_outcomes", [True, False])
def test_a_saved_analysis_applies_to_a_single_date(evaluate, tmp_path, backtest, has_outcomes):
    frame = backtest.assign(cutoff=backtest.date - pd.to_timedelta(backtest.horizon, "D")).drop(columns="horizon")
    path, last_rows = tmp_path / "saved.scorelens", frame[frame.date == frame.date.max()]
    assert evaluate(frame, "--save-analysis", path)["lead_times"]
    report = evaluate(last_rows if has_outcomes else last_rows.drop(columns="actual"), "--analysis", path)
    expected = mean_absolute_error(last_rows.actual, last_rows.forecast) if has_outcomes else None
    assert get_metrics(report)["mae"] == pytest.approx(expected)
    assert (get_metrics(report)["relative_mae"], report["lead_times"]) == (None, [])
