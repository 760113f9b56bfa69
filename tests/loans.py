"""Synthetic monthly loan files, and a PSI implementation independent of Scorelens's."""

import numpy as np
import pandas as pd
from scipy.special import expit


def write_loans(path, month, drift=0.0, row_count=1000):
    """Write a synthetic `month` of loans to `path`, seeded by the month. `drift` makes applicants riskier."""
    rng = np.random.default_rng(int(month.replace("-", "")))
    utilisation = rng.normal(drift, 1, row_count)
    risk = expit(-2 + 1.2 * utilisation)
    frame = pd.DataFrame(
        {
            "loan_id": [f"L{month}-{number}" for number in range(row_count)],
            "apply_date": [f"{month}-{day:02}" for day in rng.integers(1, 29, row_count)],
            "channel": rng.choice(["app", "branch"], row_count),
            "utilisation": utilisation.round(2),
            "amount": rng.integers(10, 500, row_count) * 100,
            "pd": risk.round(9),
            "bad": (rng.random(row_count) < risk).astype(int),
        }
    )
    frame.to_csv(path, index=False)
    return frame


def compute_psi_from_counts(expected, actual):
    expected, actual = (np.asarray(counts) / np.sum(counts) for counts in (expected, actual))
    return float(((actual - expected) * np.log(actual / expected)).sum())


def compute_decile_psi(reference, scores):
    """Return the PSI of `scores` over the deciles of `reference`, each of which includes its lowest score."""
    edges = np.sort(reference)[len(reference) // 10 :: len(reference) // 10]
    return compute_psi_from_counts(
        *(np.bincount(np.digitize(values, edges), minlength=10) for values in (reference, scores))
    )
