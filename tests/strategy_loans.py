"""Synthetic applications with rule flags and two scores, and their decisions computed with pandas."""

import numpy as np
import pandas as pd
from scipy.special import expit


def make_applications(seed=0, months=("2025-01", "2025-02", "2025-03"), row_count=1500):
    """Return applications of which some lack the outcome, the points, the bureau score or the amount."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=row_count)
    frame = pd.DataFrame(
        {
            "apply_date": [f"{month}-15" for month in rng.choice(months, row_count)],
            "channel": rng.choice(["app", "branch", "partner"], row_count),
            "age": rng.integers(18, 60, row_count),
            "amount": rng.integers(10, 500, row_count) * 100.0,
            "cases": rng.integers(1, 4, row_count),
            "rule_inquiries": (rng.random(row_count) < expit(risk - 2)).astype(int),
            "rule_blacklist": np.where(rng.random(row_count) < 0.1, "Y", "N"),
            "points": (560 - 30 * risk).round(),
            "bureau_score": (650 - 40 * (risk + rng.normal(size=row_count))).round(),
            "bad": pd.Series(rng.random(row_count) < expit(1.3 * risk - 1.5), dtype="Int64"),
        }
    )
    for column in ("bad", "points", "bureau_score", "amount"):
        frame[column] = frame[column].mask(rng.random(row_count) < 0.04)
    return frame


def compute_hits(frame):
    """Return a column of hits for each of three rules."""
    return pd.DataFrame(
        {
            "rule_inquiries": frame.rule_inquiries == 1,
            "rule_blacklist": frame.rule_blacklist == "Y",
            "age < 21": frame.age < 21,
        }
    )


def assign_zones(frame, threshold, review_threshold=-np.inf, partner_threshold=555):
    """Return each row's zone under the three rules and a cutoff for partners; "" for a row that nothing decides."""
    cutoffs = np.where(frame.channel == "partner", partner_threshold, threshold)
    is_hit = compute_hits(frame).any(axis=1)
    conditions = [is_hit, frame.points.isna(), frame.points <= cutoffs, frame.points <= review_threshold]
    return pd.Series(np.select(conditions, ["reject", "", "reject", "review"], "approve"), frame.index)
