"""Synthetic tables with several outcomes or labels."""

import numpy as np
import pandas as pd
from scipy.special import expit

OUTCOMES = ["fpd30", "mob3_dpd30", "mob6_dpd30"]
LABELS = ["sport", "politics", "travel"]


def make_outcomes(seed=0, row_count=730):
    """Return a PD with ties, three outcomes of which the later are less mature, and the days past due."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(-1.5, 1, row_count)
    frame = pd.DataFrame({"pd": expit(risk).round(2), "region": rng.choice(["east", "west"], row_count)})
    for index, name in enumerate(OUTCOMES):
        outcomes = pd.Series(rng.random(row_count) < expit(risk * (1 + index / 2) + index), dtype="Int64")
        frame[name] = outcomes.mask(rng.random(row_count) < index / 4)
    return frame.assign(dpd=(rng.random(row_count) < expit(risk + 1)) * rng.integers(1, 90, row_count))


def make_label_columns(row_count=300):
    """Return a truth and a probability for each label. The last label is rare."""
    rng = np.random.default_rng(2)
    probabilities = expit(rng.normal([0, -0.5, -2], 1.5, (row_count, len(LABELS)))).round(3)
    actual = pd.DataFrame(rng.binomial(1, probabilities), columns=LABELS)
    return actual.add_prefix("true_").join(pd.DataFrame(probabilities, columns=LABELS).add_prefix("prob_"))


def make_label_sets():
    """Return the labels of `make_label_columns` as lists, some of them empty."""
    frame = make_label_columns()
    masks = {"true_labels": frame.filter(like="true_") == 1, "predicted_labels": frame.filter(like="prob_") >= 0.5}
    return pd.DataFrame(
        {name: [np.array(LABELS)[row].tolist() for row in mask.to_numpy()] for name, mask in masks.items()}
    )
