"""Synthetic analyses that together reach every task, page item and detector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from tests import survival_tables
from tests.skill_tables import generate_backtest
from tests.target_tables import OUTCOMES, make_label_columns, make_outcomes


def _make_loans(seed, months, rows_per_month, drift):
    """Return loans whose ids recur monthly. The scores rank in reverse in the north.

    `drift` maps months to a rise in `debt`. In those months `income` is blank, and the west ranks in reverse too.
    """
    rng, row_count = np.random.default_rng(seed), len(months) * rows_per_month
    month = np.repeat(months, rows_per_month)
    shift = np.array([drift.get(number, 0.0) for number in month])
    debt, income = rng.normal(shift, 1), rng.normal(size=row_count)
    region = rng.choice(["east", "north", "west"], row_count, p=[0.5, 0.2, 0.3])
    risk = -1 + 1.5 * debt - 0.5 * income
    is_reversed = (region == "north") | ((region == "west") & (shift > 0))
    is_bad = rng.random(row_count) < expit(np.where(is_reversed, -risk, risk))
    probability = expit(risk).round(3).clip(0.001, 0.999)
    return pd.DataFrame(
        {
            "loan_id": [f"L{index % rows_per_month}" for index in range(row_count)],
            "y": pd.Series(is_bad, dtype="Int64").mask(rng.random(row_count) < 0.05),
            "first": probability,
            "second": expit(risk + rng.normal(size=row_count)).round(3).clip(0.001, 0.999),
            "grade": np.array(list("ABCD"))[np.digitize(probability, [0.1, 0.3, 0.6])],
            "amount": rng.integers(1, 50, row_count) * 100,
            "sample": np.select([month < 3, month == 3], ["train", "test"], "oot"),
            "date": [f"2024-{number:02}-15" for number in month],
            "region": region,
            "channel": rng.choice(["app", "shop"], row_count),
            "debt": debt.round(1),
            "income": np.where(shift > 0, np.nan, income.round(1)),
        }
    )


def _make_validation_loans():
    loans = _make_loans(0, [1, 2, 3, 4], 250, {4: 1.0})
    return loans.assign(collection=np.where(loans.y.fillna(0) == 1, "opened", "none"))  # Leaks the outcome.


def _make_development_loans():
    return _make_loans(1, [1], 500, {}).drop(columns=["loan_id", "sample", "second"])


def _make_monitored_loans():
    loans = _make_loans(2, [5, 6, 7], 150, {7: 1.0}).drop(columns=["loan_id", "sample", "second"])
    return loans.assign(y=loans.y.mask(loans.date > "2024-07"))


def _make_folds():
    loans = _make_loans(3, [1], 240, {})
    return loans[["y", "first", "second", "region"]].assign(fold=loans.index % 3)


def _make_calibrated_scores(seed, row_count):
    rng = np.random.default_rng(seed)
    probability = rng.beta(2, 3, row_count).round(2).clip(0.01, 0.99)
    return pd.DataFrame({"y": rng.binomial(1, probability), "first": probability}), rng


def _make_overfitted_scores():
    frame, _rng = _make_calibrated_scores(7, 300)
    is_training = frame.index < 150
    frame.loc[is_training, "y"] = (frame["first"] > 0.45).astype(int)
    return frame.assign(sample=np.where(is_training, "train", "test"))


def _make_immature_outcomes():
    """Return nine months. Events decline from the fourth, and in the last only the events have an outcome."""
    frame, rng = _make_calibrated_scores(8, 1800)
    month = frame.index // 200 + 1
    maturity = np.where(month == 9, 0.5, np.interp(month, [3, 8], [1, 0.1]))
    outcomes = (frame.y * rng.binomial(1, maturity)).astype("Int64")
    return frame.assign(y=outcomes.mask((month == 9) & (outcomes == 0)), date=[f"2024-{number:02}" for number in month])


def _make_censored_loans():
    loans = survival_tables.make_loans(60, month_count=5, horizon=3)
    return loans.rename(columns={"bad": "y", "pd": "first", "month": "date"}).round(3)


def _make_decisions():
    loans = _make_loans(4, [1, 4], 120, {4: 1.0})
    labels = {model: (loans[model] > 0.4).astype(int) for model in ("first", "second")}
    return loans[["y", "sample", "region"]].assign(**labels)


def _make_sales():
    rng, row_count = np.random.default_rng(5), 300
    month, region = np.arange(row_count) % 3 + 1, rng.choice(["east", "north", "west"], row_count)
    actual = rng.uniform(20, 200, row_count).round(1)
    error = rng.normal(5 * month, 5) * np.where(region == "north", 3, 1)
    return pd.DataFrame(
        {
            "y": actual,
            "first": (actual + error).round(1),
            "second": (actual + rng.normal(0, 9, row_count)).round(1),
            "region": region,
            "date": [f"2024-{number:02}-15" for number in month],
        }
    )


def _make_forecasts():
    names = {"actual": "y", "forecast": "first", "forecast_ets": "second"}
    frame = generate_backtest(np.random.default_rng(9), day_count=30).rename(columns=names)
    return frame.assign(first_p10=frame["first"] - 4, first_p90=frame["first"] + 4)


def _make_species():
    rng, row_count = np.random.default_rng(6), 240
    classes = np.array(["ash", "elm", "oak"])
    actual = rng.integers(0, 3, row_count)
    probabilities = softmax(1.5 * np.eye(3)[actual] + rng.normal(size=(row_count, 3)), axis=1)
    frame = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
    return frame.assign(y=classes[actual], sample=rng.choice(["train", "test"], row_count))


def _make_species_labels():
    species = _make_species()
    predicted = species.filter(like="p_").idxmax(axis=1).str.removeprefix("p_")
    return species[["y", "sample"]].assign(first=predicted, second=predicted.mask(species.index % 4 == 0, "elm"))


@dataclass(frozen=True)
class Scenario:
    """A table and its options. With `make_reference`, that table is frozen first and the main one joins its history."""

    name: str
    make_frame: Callable[[], pd.DataFrame]
    options: str
    models: tuple[str, ...] = ("first", "second")
    has_scores: bool = True
    threshold_options: tuple[tuple[str, float], ...] = ()  # Apart from `options`, since reversal maps their values.
    make_reference: Callable[[], pd.DataFrame] | None = None


_ONE_SCORE = "--truth y --positive 1 --score first"
_TWO_SCORES = f"{_ONE_SCORE} --score second"
_TWO_PREDICTIONS = "--truth y --predicted first --predicted second"

SCENARIOS = (
    Scenario(
        "validation",
        cache(_make_validation_loans),
        f"{_TWO_SCORES} --sample sample --date date --group region --group channel --grade grade --amount amount "
        "--no-cluster --margin 8% --loss-rate 60% --variables --weak-spots",
        threshold_options=(("--threshold", 0.45), ("--review-threshold", 0.3)),
    ),
    Scenario(
        "monitoring",
        cache(_make_monitored_loans),
        f"{_ONE_SCORE} --date date --amount amount --variables",
        ("first",),
        threshold_options=(("--threshold", 0.45), ("--review-threshold", 0.3)),
        make_reference=cache(_make_development_loans),
    ),
    Scenario("folds", cache(_make_folds), f"{_TWO_SCORES} --fold fold --best-for ks --where region!=north"),
    Scenario(
        "unlabeled",
        cache(lambda: _make_monitored_loans().query("date > '2024-07'")[["first"]]),
        _ONE_SCORE,
        ("first",),
        threshold_options=(("--threshold", 0.45), ("--review-threshold", 0.3)),
        make_reference=cache(lambda: _make_development_loans()[["y", "first"]]),
    ),
    Scenario(
        "strategy",
        cache(lambda: _make_loans(9, [1, 2], 150, {}).drop(columns=["loan_id", "sample", "grade"])),
        f"{_TWO_SCORES} --date date --amount amount --group channel --margin 8% --loss-rate 60% "
        "--rule debt>1.2 --rule income<-1.5 --decision-matrix second --matrix-cell 3,1=review",
        threshold_options=(("--threshold", 0.45),),
    ),
    Scenario(
        "unlabeled rules",
        cache(lambda: _make_monitored_loans().query("date > '2024-07'")[["first", "debt"]]),
        f"{_ONE_SCORE} --rule debt>1.2",
        ("first",),
        threshold_options=(("--threshold", 0.45),),
        make_reference=cache(lambda: _make_development_loans()[["y", "first", "debt"]]),
    ),
    Scenario("overfitted", cache(_make_overfitted_scores), _ONE_SCORE, ("first",)),
    Scenario("immature", cache(_make_immature_outcomes), f"{_ONE_SCORE} --date date", ("first",)),
    Scenario(
        "censored", cache(_make_censored_loans), f"{_ONE_SCORE} --date date --duration mob --horizon 3", ("first",)
    ),
    Scenario("decisions", cache(_make_decisions), f"{_TWO_PREDICTIONS} --positive 1 --group region", has_scores=False),
    Scenario("sales", cache(_make_sales), f"{_TWO_PREDICTIONS} --date date --group region", has_scores=False),
    Scenario("forecasts", cache(_make_forecasts), _TWO_PREDICTIONS, has_scores=False),
    Scenario("targets", cache(lambda: make_outcomes(row_count=240)[["pd", *OUTCOMES]]), "--score pd", (), False),
    Scenario("labels", cache(make_label_columns), "", (), has_scores=False),
    Scenario("species", cache(_make_species), "--truth y", (), has_scores=False),
    Scenario("species labels", cache(_make_species_labels), _TWO_PREDICTIONS, has_scores=False),
)
