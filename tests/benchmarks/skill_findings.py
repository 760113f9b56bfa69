"""How often the findings about skill, the training sample and maturity appear, with and without their fault."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble, linear_model, pipeline, preprocessing

from core.analysis.findings.maturity import detect_declining_events
from core.analysis.findings.skill import detect_no_skill
from core.analysis.findings.training_sample import detect_training_faults
from tests import skill_tables
from tests.core.views.helpers import build_evaluator
from tests.skill_tables import down_sample_goods, generate_loans, generate_months, stack_samples

SCORES, LOANS, AMOUNTS = "--truth bad --score score", "--truth bad --score pd", "--truth actual --predicted forecast"
SYNTHETIC_TRIALS, TRAINED_TRIALS = 100, 20
DECLINE = [1.0] * 12 + list(np.linspace(0.9, 0.1, 9))


def generate_amounts(rng, row_count, signal, noise):
    means = signal * rng.normal(size=row_count)
    return pd.DataFrame({"actual": rng.normal(means), "forecast": rng.normal(means, noise)})


def generate_labels(rng, row_count, recall, false_positive_rate, event_rate):
    is_bad = rng.random(row_count) < event_rate
    is_flagged = rng.random(row_count) < np.where(is_bad, recall, false_positive_rate)
    return pd.DataFrame({"actual": is_bad * 1, "forecast": is_flagged * 1})


def generate_split(rng, training_auc, test_auc, row_count):
    samples = {"train": training_auc, "test": test_auc}
    return stack_samples(
        **{name: skill_tables.generate_binormal_scores(rng, row_count, auc) for name, auc in samples.items()}
    )


def generate_later_sample(rng, factor=1, **change):
    training = down_sample_goods(rng, generate_loans(rng, 10_000), factor)
    return stack_samples(train=training, oot=generate_loans(rng, 4000, **change))


def train_on_random_half(rng, load, model, shuffles_outcomes=False):
    """Fit `model` on a random half of a scikit-learn data set, and return its predictions for both halves."""
    features, truth = load(return_X_y=True)
    if shuffles_outcomes:
        truth = rng.permutation(truth)
    is_training = rng.random(len(truth)) < 0.5
    fitted = pipeline.make_pipeline(preprocessing.StandardScaler(), model).fit(
        features[is_training], truth[is_training]
    )
    samples = np.where(is_training, "train", "test")
    return pd.DataFrame({"actual": truth, "forecast": fitted.predict(features), "sample": samples})


def build_scenarios():
    """Return (kind, whether it is expected, description, generator, options, trial count) for each scenario."""
    scores, walk, train = skill_tables.generate_binormal_scores, skill_tables.generate_random_walk, train_on_random_half
    synthetic = [
        ("no_skill", False, "AUC 0.65, 100 rows", lambda rng: scores(rng, 100, 0.65), SCORES),
        ("no_skill", False, "AUC 0.6, 1,000 rows", lambda rng: scores(rng, 1000, 0.6), SCORES),
        ("no_skill", True, "Noise scores, 1,000 rows", lambda rng: scores(rng, 1000, 0.5), SCORES),
        ("no_skill", False, "A screen for 1% events", lambda rng: generate_labels(rng, 5000, 0.8, 0.3, 0.01), AMOUNTS),
        ("no_skill", True, "Noise labels, 1,000 rows", lambda rng: generate_labels(rng, 1000, 0.3, 0.3, 0.3), AMOUNTS),
        ("no_skill", False, "R² 0.01, 1,000 rows", lambda rng: generate_amounts(rng, 1000, 0.1, 0), AMOUNTS),
        ("no_skill", True, "R² −1, 100 rows", lambda rng: generate_amounts(rng, 100, 0, 1), AMOUNTS),
        ("no_skill", False, "A random walk, forecast at lag 1", lambda rng: walk(rng, 200, 1, 0.5), AMOUNTS),
        ("no_skill", True, "A random walk, forecast at lag 3", lambda rng: walk(rng, 200, 3), AMOUNTS),
        ("no_skill", False, "Lag 3 at lead time 3", lambda rng: walk(rng, 200, 3, 0.5).assign(horizon=3), AMOUNTS),
        ("no_skill", True, "Lag 9 at lead time 3", lambda rng: walk(rng, 200, 9).assign(horizon=3), AMOUNTS),
        ("overfit", False, "AUC 0.75 in both, 300 rows each", lambda rng: generate_split(rng, 0.75, 0.75, 300), SCORES),
        (
            "overfit",
            True,
            "AUC 0.85 and 0.75, 1,500 rows each",
            lambda rng: generate_split(rng, 0.85, 0.75, 1500),
            SCORES,
        ),
        ("down_sampled", False, "A safer population", partial(generate_later_sample, mean_logit=-2.9), LOANS),
        ("down_sampled", False, "Half the odds", partial(generate_later_sample, odds_factor=0.5), LOANS),
        ("down_sampled", True, "1 in 5 goods", partial(generate_later_sample, factor=5), LOANS),
        (
            "immature",
            False,
            "21 months with shocks of 20%",
            lambda rng: generate_months(rng, [1] * 21, 500, 0.2),
            LOANS,
        ),
        (
            "immature",
            False,
            "Half the events in the last 6",
            lambda rng: generate_months(rng, [1] * 15 + [0.5] * 6, 500),
            LOANS,
        ),
        ("immature", True, "A decline in the last 9", lambda rng: generate_months(rng, DECLINE, 500), LOANS),
    ]
    diabetes, cancer = datasets.load_diabetes, datasets.load_breast_cancer
    ridge, logistic = linear_model.Ridge(), linear_model.LogisticRegression()
    forest = ensemble.RandomForestRegressor(20, random_state=0)
    trained = [
        ("no_skill", False, "Diabetes, ridge", lambda rng: train(rng, diabetes, ridge)),
        ("no_skill", True, "Breast cancer, shuffled outcomes", lambda rng: train(rng, cancer, logistic, True)),
        ("overfit", False, "Diabetes, ridge", lambda rng: train(rng, diabetes, ridge)),
        ("overfit", False, "Breast cancer, logistic", lambda rng: train(rng, cancer, logistic)),
        ("overfit", True, "Diabetes, random forest", lambda rng: train(rng, diabetes, forest)),
    ]
    return [(*row, SYNTHETIC_TRIALS) for row in synthetic] + [(*row, AMOUNTS, TRAINED_TRIALS) for row in trained]


def benchmark_skill():
    detectors = {"no_skill": detect_no_skill, "immature": detect_declining_events}
    print("| `kind` | Table | Fault | Reported |\n|---|---|---|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for kind, is_expected, description, generate, options, trial_count in build_scenarios():
            detect, report_count = detectors.get(kind, detect_training_faults), 0
            for seed in range(trial_count):
                evaluator = build_evaluator(Path(directory), generate(np.random.default_rng(seed)), options)
                report_count += any(finding.kind == kind for finding in detect(evaluator, evaluator.model))
            fault = "yes" if is_expected else "no"
            print(f"| `{kind}` | {description} | {fault} | {report_count} of {trial_count} |", flush=True)
