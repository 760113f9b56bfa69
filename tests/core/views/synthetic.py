"""Synthetic datasets, and reference metrics computed with pandas, SciPy and scikit-learn only."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

# Small enough to verify by hand. At 0.5, `a` has TP 3, FP 2, FN 1 and TN 4; weighted, 5, 4, 2 and 9.
TEN_LOANS = pd.DataFrame(
    {
        "y": [1, 1, 0, 1, 0, 0, 1, 0, 0, 0],
        "a": [0.9, 0.8, 0.7, 0.6, 0.6, 0.4, 0.3, 0.2, 0.15, 0.1],
        "b": [0.85, 0.25, 0.75, 0.35, 0.65, 0.95, 0.55, 0.45, 0.05, 0.15],
        "w": [1, 3, 2, 1, 2, 4, 2, 1, 1, 3],
    }
)


@dataclass(frozen=True)
class DatasetVariant:
    """An encoding of the same loans: weighted or not, and as probabilities or as points that fall with risk."""

    weighted: bool
    points: bool

    def to_score(self, probability):
        return np.round(800 - 400 * probability, 6) if self.points else probability

    def to_input_frame(self, loans):
        encoded = loans.assign(**{name: self.to_score(loans[name]) for name in "ab"})
        return encoded if self.weighted else encoded.drop(columns="w")

    def to_reference_frame(self, loans):
        """Return the frame from which expected values are computed: probabilities, with unit weights if unweighted."""
        return loans if self.weighted else loans.assign(w=1)

    def build_options(self, threshold=0.5, edges=()):
        options = f"--truth y --positive 1 --score a --score b --threshold {self.to_score(threshold)}"
        if edges:
            options += " --bands " + ",".join(str(self.to_score(edge)) for edge in edges)
        if self.points:
            options += " --low-is-positive a --low-is-positive b"
        return f"{options} --weight w" if self.weighted else options


UNWEIGHTED, WEIGHTED_POINTS = DatasetVariant(False, False), DatasetVariant(True, True)
parametrize_variants = pytest.mark.parametrize(
    "variant", [UNWEIGHTED, WEIGHTED_POINTS], ids=["unweighted", "weighted points"]
)


def make_portfolio():
    """Return six months of loans. From May, applicants are riskier and `a` is mostly noise; June is unlabeled."""
    rng, size = np.random.default_rng(5), 1800
    month = np.arange(size) * 6 // size + 1
    risk = rng.normal(-1, 1.3, size) + 0.9 * (month > 4)
    loans = pd.DataFrame(
        {
            "y": (rng.random(size) < 1 / (1 + np.exp(-risk))).astype(int),
            "a": np.where(month > 4, 0.2 * risk + rng.normal(0, 1.2, size), risk),
            "b": risk + rng.normal(0, 1, size),
            "w": rng.integers(1, 5, size),
            "sample": np.select([month < 4, month == 4], ["train", "test"], "oot"),
            "date": [f"2024-{number:02}-{day}" for number, day in zip(month, rng.integers(10, 29, size), strict=True)],
            "region": rng.choice(["east", "north", "west"], size, p=[0.5, 0.3, 0.2]),
            "channel": rng.choice(["app", "shop"], size),
        }
    )
    loans[["a", "b"]] = (1 / (1 + np.exp(-loans[["a", "b"]]))).round(4)
    loans["y"] = loans.y.astype("Int64").mask((month == 6) | (loans.a > 0.85))
    return loans


def make_shop_sales():
    """Return three months of sales, which `a` overestimates more each month and most in the north."""
    rng, size = np.random.default_rng(3), 240
    month, region = np.arange(size) % 3 + 1, rng.choice(["east", "north", "west"], size)
    actual = rng.uniform(20, 200, size).round(1)
    error = rng.normal(2 * month, 5, size) * np.where(region == "north", 3, 1)
    dates = [f"2024-{number:02}-15" for number in month]
    columns = {"y": actual, "a": (actual + error).round(1), "w": rng.integers(1, 5, size)}
    return pd.DataFrame(columns | {"region": region, "date": dates})


def select_labeled(rows):
    return rows.dropna(subset="y").astype({"y": float})


def compute_weighted_mean(values, rows):
    return np.average(values, weights=rows.w)


def event_rate(rows):
    return compute_weighted_mean(select_labeled(rows).y, select_labeled(rows))


def flagged_rate(rows):
    """Return the flagged share of all rows, labeled or not."""
    return compute_weighted_mean(rows.a >= 0.5, rows)


def recall(rows):
    return flagged_rate(select_labeled(rows).query("y == 1"))


def precision(rows):
    return event_rate(rows[rows.a >= 0.5])


def auc(rows, model="a"):
    rows = select_labeled(rows)
    return metrics.roc_auc_score(rows.y, rows[model], sample_weight=rows.w)


def compute_roc_curve(rows, model="a"):
    rows = select_labeled(rows)
    return metrics.roc_curve(rows.y, rows[model], sample_weight=rows.w, drop_intermediate=False)[:2]


def compute_pr_curve(rows, model="a"):
    """Return recall and precision in order of descending score."""
    rows = select_labeled(rows)
    precisions, recalls, _thresholds = metrics.precision_recall_curve(rows.y, rows[model], sample_weight=rows.w)
    return recalls[-2::-1], precisions[-2::-1]


def ks(rows, model="a"):
    return np.abs(np.subtract(*compute_roc_curve(rows, model))).max()


def compute_placements(rows, model="a"):
    """Return DeLong's placement values: the share of correctly ordered pairs for each positive and each negative."""
    rows = select_labeled(rows)
    wins = (np.sign(np.subtract.outer(*(rows[model][rows.y == y].to_numpy() for y in (1, 0)))) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def compute_auc_variance(rows):
    """Return DeLong's variance of the AUC, ignoring weights."""
    return sum(class_placements.var(ddof=1) / len(class_placements) for class_placements in compute_placements(rows))


def compute_auc_interval(rows):
    return list(stats.norm.interval(0.95, auc(rows), compute_auc_variance(rows) ** 0.5))


def compute_wilson_interval(successes, trials):
    return list(stats.binomtest(int(successes), int(trials)).proportion_ci(method="wilson"))


def compute_band_weights(rows, edges, model="a"):
    """Return the weight sum of each band, riskiest first. A score on an edge belongs to the riskier band."""
    return np.bincount(np.digitize(rows[model], sorted(edges)), rows.w, len(edges) + 1)[::-1]


def compute_psi_terms(reference, current):
    reference, current = np.divide(reference, np.sum(reference)), np.divide(current, np.sum(current))
    return (current - reference) * np.log(current / reference)


def bias(rows):
    return compute_weighted_mean(rows.a - rows.y, rows)


def mae(rows):
    return metrics.mean_absolute_error(rows.y, rows.a, sample_weight=rows.w)


def wape(rows):
    return mae(rows) / compute_weighted_mean(rows.y.abs(), rows)
