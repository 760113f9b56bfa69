"""Synthetic censored outcomes, and brute-force references for their statistics."""

import numpy as np
import pandas as pd


def make_patients(row_count=600, seed=0, horizon=5, censoring_rate=0.12):
    """Return exponential event times under independent censoring. `risk` is the true risk by `horizon`."""
    rng = np.random.default_rng(seed)
    hazard = 0.09 * np.exp(rng.normal(0, 0.9, row_count))
    event_time, censoring_time = rng.exponential(1 / hazard), rng.exponential(1 / censoring_rate, row_count)
    return pd.DataFrame(
        {
            "time": np.minimum(event_time, censoring_time),
            "event": (event_time <= censoring_time).astype(int),
            "risk": 1 - np.exp(-horizon * hazard),
        }
    )


def make_loans(loans_per_month=150, seed=0, month_count=12, horizon=6):
    """Return monthly cohorts of 2024 observed to one date, so the last is 1 month old. `pd` is true at `horizon`."""
    rng, row_count = np.random.default_rng(seed), loans_per_month * month_count
    month = np.repeat(np.arange(1, month_count + 1), loans_per_month)
    hazard = 0.025 * np.exp(rng.normal(0, 0.9, row_count))
    default_age, age = np.ceil(rng.exponential(1 / hazard)).astype(int), month_count + 1 - month
    return pd.DataFrame(
        {
            "month": [f"2024-{number:02}" for number in month],
            "pd": (1 - np.exp(-horizon * hazard)).round(5),
            "bad": (default_age <= age).astype(int),
            "mob": np.minimum(default_age, age),
        }
    )


def to_snapshots(loans, month_count=12):
    """Return a row for each of `loans` and each month on book. A bad loan is 45 days past due once, and then cures."""
    ages = month_count + 1 - loans.month.str[-2:].astype(int)
    snapshots = loans.assign(loan_id=[f"L{index}" for index in loans.index]).loc[loans.index.repeat(ages)]
    mob = snapshots.groupby(level=0).cumcount() + 1
    dpd = np.where((snapshots.bad == 1) & (snapshots.mob == mob), 45, 0)
    report_month = (pd.PeriodIndex(snapshots.month, freq="M") + mob.to_numpy()).astype(str)
    return snapshots.assign(mob=mob, dpd=dpd, report_month=report_month).drop(columns="bad").reset_index(drop=True)


def compute_kaplan_meier(durations, has_event, time, weights=None):
    """Return 1 − Kaplan–Meier at `time`, and Greenwood's variance."""
    durations, has_event = np.asarray(durations), np.asarray(has_event, bool)
    weights = np.ones(len(durations)) if weights is None else weights
    survival, greenwood_sum = 1.0, 0.0
    for event_time in np.unique(durations[has_event & (durations <= time)]):
        at_risk, events = weights[durations >= event_time].sum(), weights[has_event & (durations == event_time)].sum()
        survival *= 1 - events / at_risk
        greenwood_sum += events / (at_risk * (at_risk - events)) if at_risk > events else 0
    return 1 - survival, survival**2 * greenwood_sum


def compute_pair_matrices(durations, has_event, risks):
    """Return the concordance and the comparability of each pair [earlier event, other row]."""
    durations, has_event, risks = np.asarray(durations), np.asarray(has_event, bool), np.asarray(risks)
    outlasts = (durations > durations[:, None]) | ((durations == durations[:, None]) & ~has_event)
    is_comparable = has_event[:, None] & outlasts
    return is_comparable * (1 + np.sign(risks[:, None] - risks)) / 2, is_comparable * 1.0
