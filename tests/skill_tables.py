"""Synthetic tables for the findings about skill, the training sample and immature outcomes."""

import numpy as np
import pandas as pd
from scipy import special


def generate_loans(rng, row_count, mean_logit=-2.2, odds_factor=1.0):
    """Return probabilities with an AUC of about 0.75, and outcomes whose odds are `odds_factor` times theirs."""
    logits = rng.normal(mean_logit, 1, row_count)
    is_bad = rng.random(row_count) < special.expit(logits + np.log(odds_factor))
    return pd.DataFrame({"bad": is_bad * 1, "pd": special.expit(logits).round(5)})


def generate_binormal_scores(rng, row_count, auc, event_rate=0.2):
    is_bad = rng.random(row_count) < event_rate
    return pd.DataFrame({"bad": is_bad * 1, "score": rng.normal(np.sqrt(2) * special.ndtri(auc) * is_bad).round(4)})


def stack_samples(**frames):
    return pd.concat([frame.assign(sample=name) for name, frame in frames.items()], ignore_index=True)


def down_sample_goods(rng, frame, factor):
    return frame[(frame.bad == 1) | (rng.random(len(frame)) < 1 / factor)]


def generate_months(rng, recorded_shares, rows_per_month=900, shock=0.0):
    """Return a month of loans for each of `recorded_shares`, the share of its defaults that are recorded as such.

    `shock` is the standard deviation of a month's log odds factor.
    """
    months = pd.period_range("2024-01", periods=len(recorded_shares), freq="M").astype(str)
    frames = []
    for month, share in zip(months, recorded_shares, strict=True):
        frame = generate_loans(rng, rows_per_month, odds_factor=np.exp(rng.normal(0, shock)))
        frames.append(frame.assign(bad=frame.bad * (rng.random(rows_per_month) < share), month=month))
    return pd.concat(frames, ignore_index=True)


def generate_backtest(rng, day_count=60):
    """Return three shops' random walks with two forecasts at lead times 1 to 3. The second wins in the west."""
    levels = {"shop": ["north", "south", "west"], "date": pd.date_range("2025-01-01", periods=day_count)}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["actual"] = (np.array([[200], [300], [500]]) + rng.normal(0, 4, (3, day_count)).cumsum(1)).ravel().round(2)
    frame = frame.merge(pd.DataFrame({"horizon": [1, 2, 3]}), how="cross")
    scales = {"forecast": 1.5, "forecast_ets": np.where(frame.shop == "west", 0.7, 2.2)}
    return frame.assign(**{name: rng.normal(frame.actual, frame.horizon * scales[name]).round(2) for name in scales})


def generate_random_walk(rng, day_count, lag, noise=0.0):
    """Return a daily random walk, whose forecast is the value `lag` days earlier plus `noise`."""
    values = 500 + rng.normal(0, 3, day_count + lag).cumsum()
    forecasts = values[:day_count] + rng.normal(0, noise, day_count)
    dates = pd.date_range("2024-01-01", periods=day_count).astype(str)
    return pd.DataFrame({"date": dates, "actual": values[lag:].round(2), "forecast": forecasts.round(2)})
