"""Tables with dependent rows, few rows or trained models, whose model is either sound or has one injected fault.

Unlike those of `fault_injection`, they are read from text, so that the roles and the clusters are inferred.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import signal, special
from sklearn import datasets, linear_model, pipeline, preprocessing

from core.analysis.findings.status import collect_report_findings
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from tests.fault_injection import enable_monitoring, is_accused


def _list_months(month_count, rows_per_month):
    return pd.period_range("2024-01", periods=month_count, freq="M").astype(str).repeat(rows_per_month)


def _get_last_third_mask(row_count):
    return np.arange(row_count) >= 2 * row_count // 3


def _draw_autoregression(rng, correlation, shape):
    """Draw a stationary first-order autoregression with unit variance along the first axis."""
    innovations = rng.normal(size=shape)
    innovations[1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], innovations, axis=0)


def _build_daily_series(actual, forecast, has_fault):
    forecast = forecast * np.where(_get_last_third_mask(len(actual)) & has_fault, 0.88, 1)
    return pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=len(actual)), "actual": actual, "forecast": forecast}
    )


def generate_seasonal(rng, has_fault):
    """731 days with a yearly season of ±20% and independent errors of 5%. The fault: 12% too low in the last third."""
    forecast = 100 + 20 * np.sin(2 * np.pi * np.arange(731) / 365.25)
    return _build_daily_series(forecast + rng.normal(0, 5, 731), forecast, has_fault)


def generate_autocorrelated(rng, has_fault):
    """731 days of a wandering level, with errors of 5% whose autocorrelation is 0.8. The fault is as above."""
    forecast = 100 + 15 * _draw_autoregression(rng, 0.98, 731)
    return _build_daily_series(forecast + 5 * _draw_autoregression(rng, 0.8, 731), forecast, has_fault)


def generate_panel(rng, has_fault):
    """40 stores × 36 months with a season, monthly shocks of 4% and errors of 10%. The fault is as above."""
    season = 1 + 0.2 * np.sin(2 * np.pi * np.arange(36) / 12)
    forecast = np.outer(season, rng.lognormal(5, 0.5, 40))
    actual = forecast * (1 + rng.normal(0, 0.04, (36, 1)) + rng.normal(0, 0.1, (36, 40)))
    return pd.DataFrame(
        {
            "store": [f"s{index}" for index in range(40)] * 36,
            "month": _list_months(36, 40),
            "actual": actual.ravel(),
            "forecast": forecast.ravel() * np.where(_get_last_third_mask(36 * 40) & has_fault, 0.88, 1),
        }
    )


def _build_monthly_scores(month_count, truth, probabilities):
    months = _list_months(month_count, len(truth) // month_count)
    return pd.DataFrame({"month": months, "bad": truth * 1, "pd": probabilities})


def generate_snapshots(rng, has_fault):
    """600 loans × 12 months, each with one outcome. The fault: the PD's odds are halved in the last third."""
    logits = rng.normal(-1.9, 1.2, 600)
    truth = np.tile(rng.random(600) < special.expit(logits), 12)
    logits = np.tile(logits, 12) + rng.normal(0, 0.1, 7200) - np.log(2) * _get_last_third_mask(7200) * has_fault
    return _build_monthly_scores(12, truth, special.expit(logits)).assign(contract=np.tile(np.arange(600) + 10_001, 12))


def generate_correlated_defaults(rng, has_fault):
    """24 months of 1,000 loans, with an asset correlation of 0.02. The fault: the PD is halved in the last third."""
    probabilities = special.expit(rng.normal(-2.5, 1.1, 24_000))
    assets = np.sqrt(0.02) * rng.normal(size=24).repeat(1000) + np.sqrt(0.98) * rng.normal(size=24_000)
    factor = np.where(_get_last_third_mask(24_000) & has_fault, 0.5, 1)
    return _build_monthly_scores(24, special.ndtr(assets) < probabilities, probabilities * factor)


def generate_small_months(rng, has_fault):
    """36 months of 20 loans. The fault: the PD is halved in the last third."""
    probabilities = special.expit(rng.normal(-1.3, 1.2, 720))
    factor = np.where(_get_last_third_mask(720) & has_fault, 0.5, 1)
    return _build_monthly_scores(36, rng.random(720) < probabilities, probabilities * factor)


def generate_small_sample(rng, has_fault):
    """1,000 training and 400 out-of-time loans. The fault: the out-of-time scores are noise."""
    probabilities = special.expit(rng.normal(-1.9, 1.2, 1400))
    truth = rng.random(1400) < probabilities
    if has_fault:
        rng.shuffle(probabilities[1000:])
    return pd.DataFrame({"sample": ["train"] * 1000 + ["oot"] * 400, "bad": truth * 1, "pd": probabilities})


@cache
def _load_table(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def _train_and_predict(rng, features, truth, estimator, has_fault, method="predict"):
    """Fit on a random half, and predict all rows. The fault: half of the test rows get other rows' features."""
    is_training = rng.permutation(len(truth)) < len(truth) // 2
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), estimator)
    model.fit(features[is_training], truth[is_training])
    features = features.copy()
    if has_fault:
        row_indices = np.flatnonzero(~is_training & (rng.random(len(truth)) < 0.5))
        features[row_indices] = features[rng.permutation(row_indices)]
    predictions = getattr(model, method)(features)
    columns = {"probability": predictions[:, 1]} if predictions.ndim > 1 else {"predicted": predictions}
    return pd.DataFrame({"sample": np.where(is_training, "train", "test"), "actual": truth, **columns})


def generate_breast_cancer(rng, has_fault):
    """Logistic regression on five measurements of the 569 tumours of the Wisconsin diagnostic data."""
    features, truth = _load_table("breast_cancer")
    estimator = linear_model.LogisticRegression()
    return _train_and_predict(rng, features[:, [0, 1, 4, 8, 9]], truth, estimator, has_fault, "predict_proba")


def generate_diabetes(rng, has_fault):
    """Ridge regression on the 442 patients of Efron and others' diabetes data."""
    return _train_and_predict(rng, *_load_table("diabetes"), linear_model.Ridge(10), has_fault)


def generate_digits(rng, has_fault):
    """A ridge classifier on Alpaydin and Kaynak's 1,797 handwritten digits."""
    return _train_and_predict(rng, *_load_table("digits"), linear_model.RidgeClassifier(1000), has_fault)


@dataclass(frozen=True)
class Scenario:
    generate_table: Callable[[np.random.Generator, bool], pd.DataFrame]
    expected_kinds: tuple[str, ...]  # The kinds of alarm that count as finding the fault.
    fault_start: str | None = None  # The first month of a lasting fault.

    def build_evaluator(self, has_fault, seed):
        """Return the evaluator of a generated table, with the status table on and the search for weak spots off."""
        table = self.generate_table(np.random.default_rng(seed), has_fault)
        source = Source("generated", header_row=1, pasted=table.to_csv(index=False, float_format="%.6g"))
        return enable_monitoring(run_analysis(AnalysisConfig(Inputs(source)), Progress()).evaluator)

    def count_accusations(self, trial_count):
        return sum(is_accused(self.build_evaluator(False, seed)) for seed in range(trial_count))

    def count_detections(self, trial_count):
        """Return how many reports find the fault, and how many of them date it to within a month."""
        found_count = dated_count = 0
        for seed in range(trial_count):
            findings = collect_report_findings(self.build_evaluator(True, seed))
            alarms = [finding for finding in findings if finding.is_alarm and finding.kind in self.expected_kinds]
            starts = (pd.Period(alarm.group.name, "M") for alarm in alarms if alarm.is_lasting)
            found_count += bool(alarms)
            dated_count += any(abs((start - pd.Period(self.fault_start, "M")).n) <= 1 for start in starts)
        return found_count, dated_count


SCENARIOS = {
    "seasonal": Scenario(generate_seasonal, ("biased",), "2025-05"),
    "autocorrelated": Scenario(generate_autocorrelated, ("biased",), "2025-05"),
    "panel": Scenario(generate_panel, ("biased",), "2026-01"),
    "snapshots": Scenario(generate_snapshots, ("miscalibrated",), "2024-09"),
    "correlated defaults": Scenario(generate_correlated_defaults, ("miscalibrated",), "2025-05"),
    "small months": Scenario(generate_small_months, ("miscalibrated",), "2026-01"),
    "small sample": Scenario(generate_small_sample, ("worse", "no_skill")),
    "breast cancer": Scenario(generate_breast_cancer, ("worse", "overfit")),
    "diabetes": Scenario(generate_diabetes, ("worse", "overfit", "no_skill")),
    "digits": Scenario(generate_digits, ("worse", "overfit")),
}
