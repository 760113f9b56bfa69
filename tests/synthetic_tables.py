"""Synthetic tables of a model and its input variables, either correct or with one failing segment.

Each has three patterns that must not be reported: a risky product, a channel with a narrow score range, and a variable
correlated with an input.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

_SHOPS = np.array(["ash", "birch", "cedar", "elm", "fir"])
_NAMED_VARIABLE_COUNT = 6


@dataclass(frozen=True)
class SyntheticTable:
    frame: pd.DataFrame
    segment_mask: np.ndarray  # The segment holds 4% of the rows. It has no defect unless a fault is requested.
    segment_columns: set[str]


def _generate_noise_column(rng, row_count, index):
    """Generate an irrelevant column: text, normal, or skewed with blanks, according to `index` modulo 3."""
    if index % 3 == 0:
        return pd.Categorical.from_codes(rng.integers(0, 5, row_count), _SHOPS)
    values = rng.standard_normal(row_count)
    if index % 3 == 1:
        return values.round(3)
    return np.where(rng.random(row_count) < 0.05, np.nan, np.exp(7 + values).round())


def _generate_variables(rng, row_count, variable_count):
    """Return the columns and the true log-odds, which give an AUC of about 0.77 at about 14% events."""
    channel = rng.choice(["app", "branch", "prescreened"], row_count, p=[0.5, 0.35, 0.15])
    product = rng.choice(["card", "car", "payday"], row_count, p=[0.6, 0.3, 0.1])
    usage, debt, age = rng.normal(size=(3, row_count)) * np.where(channel == "prescreened", 0.3, 1)
    correlated_usage = 0.85 * usage + 0.53 * rng.normal(size=row_count)
    named_columns = {
        "channel": channel,
        "product": product,
        "usage": usage.round(3),
        "usage_twin": correlated_usage.round(3),
    }
    named_columns |= {"debt": debt.round(3), "age": (45 + 9 * age).round()}
    noise = {
        f"x{index}": _generate_noise_column(rng, row_count, index)
        for index in range(variable_count - _NAMED_VARIABLE_COUNT)
    }
    return named_columns | noise, -2.35 + 0.85 * usage + 0.55 * debt - 0.35 * age + 1.2 * (product == "payday")


def _choose_segment(rng, columns):
    """Return the mask and columns of a random segment: one level of a text column and a 20% tail of a number."""
    noise_indices = np.arange(len(columns) - _NAMED_VARIABLE_COUNT)
    text_column, numeric_column = (f"x{rng.choice(noise_indices[offset::3])}" for offset in (0, 1))
    return (columns[text_column] == rng.choice(_SHOPS)) & (rng.choice([-1, 1]) * columns[numeric_column] > 0.84), {
        text_column,
        numeric_column,
    }


def generate_scores(row_count, fault=None, seed=0, variable_count=30):
    """Generate scores. `fault` is "ranking" (random scores in the segment) or "level" (1.6× the events)."""
    rng = np.random.default_rng(seed)
    columns, log_odds = _generate_variables(rng, row_count, variable_count)
    segment_mask, segment_columns = _choose_segment(rng, columns)
    risk = expit(log_odds)
    true_risk = np.where(segment_mask, {None: risk, "ranking": rng.permutation(risk), "level": 1.6 * risk}[fault], risk)
    outcomes = {"bad": (rng.random(row_count) < true_risk).astype(np.int8), "pd": risk.round(6)}
    return SyntheticTable(pd.DataFrame(outcomes | columns), segment_mask, segment_columns)


def generate_labels(row_count, fault=None, seed=0, variable_count=30):
    """Generate three classes, the hardest more common in risky rows. `fault` doubles the segment's errors."""
    rng = np.random.default_rng(seed)
    columns, log_odds = _generate_variables(rng, row_count, variable_count)
    segment_mask, segment_columns = _choose_segment(rng, columns)
    actual = np.digitize(log_odds + rng.normal(size=row_count), [-2.8, -1.3])
    is_wrong = rng.random(row_count) < np.array([0.08, 0.15, 0.3])[actual] * np.where(segment_mask & bool(fault), 2, 1)
    predicted, classes = (actual + is_wrong * rng.integers(1, 3, row_count)) % 3, np.array(["cat", "dog", "elk"])
    return SyntheticTable(
        pd.DataFrame({"actual": classes[actual], "predicted": classes[predicted]} | columns),
        segment_mask,
        segment_columns,
    )


def generate_regression(row_count, fault=None, seed=0, variable_count=30):
    """Generate predictions with 20% proportional errors. `fault` is "bias" (15% too low) or "spread"."""
    rng = np.random.default_rng(seed)
    columns, log_odds = _generate_variables(rng, row_count, variable_count)
    segment_mask, segment_columns = _choose_segment(rng, columns)
    mean, relative_sd = 500 * np.exp(log_odds / 2), np.where(segment_mask & (fault == "spread"), 0.32, 0.2)
    actual = mean * np.exp(relative_sd * rng.normal(size=row_count) - relative_sd**2 / 2)
    predicted = mean * np.where(segment_mask & (fault == "bias"), 0.85, 1)
    return SyntheticTable(
        pd.DataFrame({"actual": actual.round(2), "predicted": predicted.round(2)} | columns),
        segment_mask,
        segment_columns,
    )
