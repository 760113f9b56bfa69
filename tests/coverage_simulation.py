"""Coverage of each 95% interval, simulated on seeded samples of synthetic populations.

The population values come from numpy and scikit-learn on a very large sample, so no error in Scorelens can cancel out.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import optimize, signal, special, stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from core.analysis.comparison import metric_differences
from core.analysis.evaluator import Evaluator
from core.base.arrays import UNWEIGHTED, Weights
from core.base.concurrency import Progress
from core.data.dataset import Dataset, Model, OutputType
from core.settings.evaluation_config import EvaluationConfig
from core.stats import bootstrap, paired
from core.stats.differences import ScoredRows, run_delong_test, run_welch_test
from core.stats.metrics import (
    AT_THRESHOLD,
    CALIBRATION,
    CLASS_PROBABILITY,
    MULTICLASS,
    PROBABILITY,
    RANKING,
    REGRESSION,
    ranking,
)
from core.stats.metrics.diagnostic import AT_PREVALENCE, BENEFIT, DIAGNOSTIC
from core.stats.metrics.multiclass import ClassScores
from core.stats.metrics.probability import Probabilities
from core.stats.metrics.regression import PREDICTION_INTERVALS, RegressionErrors
from core.stats.sweep import ThresholdSweep

THRESHOLD, PREVALENCE = 0.2, 0.02


@dataclass(frozen=True)
class SampleDesign:
    """A population whose true log-odds are `intercept` + `slope` × a standard normal risk."""

    row_count: int
    intercept: float = -1.8
    slope: float = 1.2
    negative_sampling_rate: float = 1.0
    rows_per_customer: int = 1
    has_tied_grades: bool = False


DESIGNS = {
    "1,000 rows": SampleDesign(1000),
    "150 rows": SampleDesign(150),
    "Goods weighted 20": SampleDesign(10_000, intercept=-3.5, negative_sampling_rate=0.05),
    "250 customers × 12": SampleDesign(3000, rows_per_customer=12),
    "Weak, tied grades": SampleDesign(1000, intercept=-1.4, slope=0.3, has_tied_grades=True),
}


def _draw_normal(rng, design, column_count):
    """Draw standard normal columns, each with a correlation of 0.7 between the rows of one customer."""
    values = rng.normal(size=(column_count, design.row_count))
    if design.rows_per_customer == 1:
        return values
    customer_effects = rng.normal(size=(column_count, design.row_count // design.rows_per_customer))
    return np.sqrt(0.3) * values + np.sqrt(0.7) * customer_effects.repeat(design.rows_per_customer, axis=1)


def _build_cluster_weights(design):
    return Weights(
        cluster=np.arange(design.row_count) // design.rows_per_customer if design.rows_per_customer > 1 else None
    )


def _generate_scores(rng, design):
    """Return the truth, two models' probabilities, and the weights of one sample."""
    risk, outcome_noise, noise = _draw_normal(rng, design, 3)
    if design.has_tied_grades:
        risk = (2 * risk).round().clip(-4, 5) / 2
    truth = special.ndtr(outcome_noise) < special.expit(design.intercept + design.slope * risk)
    a, b = (special.expit(design.intercept + design.slope * x) for x in (0.9 * risk, 0.7 * risk + 0.5 * noise))
    if design.negative_sampling_rate == 1:
        return truth, a, b, _build_cluster_weights(design)
    keep_mask = truth | (rng.random(design.row_count) < design.negative_sampling_rate)
    return (
        truth[keep_mask],
        a[keep_mask],
        b[keep_mask],
        Weights(np.where(truth[keep_mask], 1, 1 / design.negative_sampling_rate)),
    )


def _compute_class_probabilities(predicted):
    """Return the probabilities of the three classes, given the latent value behind each `predicted` amount."""
    latent = 2 * (np.log(predicted) - 4)
    return np.diff(special.ndtr(np.array([-np.inf, -0.7, 0.7, np.inf])[:, None] - latent), axis=0)


def _generate_regression(rng, design):
    """Return skewed actual values, two predictions, three classes with their probabilities, and the weights."""
    latent, outcome_noise, noise = _draw_normal(rng, design, 3)
    predicted = np.exp(4 + 0.5 * latent)
    classes = np.digitize(latent + outcome_noise, [-0.7, 0.7])
    class_probabilities = _compute_class_probabilities(predicted)
    weights = (
        _build_cluster_weights(design)
        if design.negative_sampling_rate == 1
        else Weights(np.where(latent > 0, 1.0, 4.0))
    )
    return (
        predicted * np.exp(0.25 * outcome_noise),
        predicted,
        predicted * np.exp(0.1 * noise),
        classes,
        class_probabilities,
        weights,
    )


def _compute_ks(truth, scores):
    fpr, tpr, _ = sk.roc_curve(truth, scores)
    return np.abs(tpr - fpr).max()


def _compute_break_even(truth, scores):
    return truth[np.argsort(-scores, kind="stable")[: truth.sum()]].mean()


def _compute_true_binary_metrics(truth, a, b):
    tn, fp, fn, tp = np.bincount(2 * truth + (a >= THRESHOLD)) / len(truth)
    recall, fpr, logits = tp / (tp + fn), fp / (fp + tn), special.logit(a)
    aucs = [sk.roc_auc_score(truth, scores) for scores in (a, b)]
    precisions = [sk.average_precision_score(truth, scores) for scores in (a, b)]
    return {
        "roc_auc": aucs[0],
        "gini": 2 * aucs[0] - 1,
        "ks": _compute_ks(truth, a),
        "average_precision": precisions[0],
        "break_even": _compute_break_even(truth, a),
        "accuracy": tp + tn,
        "precision": tp / (tp + fp),
        "recall": recall,
        "specificity": 1 - fpr,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "kappa": sk.cohen_kappa_score(truth, a >= THRESHOLD),
        "npv": tn / (tn + fn),
        "flagged_rate": tp + fp,
        "lr_positive": recall / fpr,
        "lr_negative": (1 - recall) / (1 - fpr),
        "odds_ratio": tp * tn / (fp * fn),
        "precision_at_prevalence": 1 / (1 + (1 - PREVALENCE) * fpr / (PREVALENCE * recall)),
        "npv_at_prevalence": 1 / (1 + PREVALENCE * (1 - recall) / ((1 - PREVALENCE) * (1 - fpr))),
        "net_benefit": tp - fp * THRESHOLD / (1 - THRESHOLD),
        "brier": sk.brier_score_loss(truth, a),
        "log_loss": sk.log_loss(truth, a),
        "observed_expected": truth.mean() / a.mean(),
        "calibration_slope": LogisticRegression(alpha=0, tol=1e-8).fit(logits[:, None], truth).coef_[0, 0],
        "calibration_intercept": optimize.brentq(lambda shift: (truth - special.expit(logits + shift)).sum(), -5, 5),
        "paired roc_auc": aucs[0] - aucs[1],
        "unpaired roc_auc": 0.0,
        "paired accuracy": tp + tn - np.mean((b >= THRESHOLD) == truth),
        "paired brier": sk.brier_score_loss(truth, a) - sk.brier_score_loss(truth, b),
        "paired log_loss": sk.log_loss(truth, a) - sk.log_loss(truth, b),
        "paired ks": _compute_ks(truth, a) - _compute_ks(truth, b),
        "paired average_precision": precisions[0] - precisions[1],
        "paired partial_auc": sk.roc_auc_score(truth, a, max_fpr=0.1) - sk.roc_auc_score(truth, b, max_fpr=0.1),
        "paired break_even": _compute_break_even(truth, a) - _compute_break_even(truth, b),
    }


def _compute_true_regression_metrics(actual, a, b, classes, class_probabilities, weights):
    def compute_mean(values):
        return np.average(values, weights=weights.row_weights)

    def compute_difference(metric_function, truth, pair, **options):
        first, second = (
            metric_function(truth, predicted, sample_weight=weights.row_weights, **options) for predicted in pair
        )
        return first - second

    def compute_spearman(truth, predicted, sample_weight):
        copies = 1 if sample_weight is None else sample_weight.astype(int)
        return stats.spearmanr(truth.repeat(copies), predicted.repeat(copies)).statistic

    other_probabilities = _compute_class_probabilities(b)
    labels = class_probabilities.argmax(axis=0), other_probabilities.argmax(axis=0)
    return {
        "bias": compute_mean(a - actual),
        "mae": compute_mean(abs(a - actual)),
        "rmse": compute_mean((a - actual) ** 2) ** 0.5,
        "mape": compute_mean(abs(a / actual - 1)),
        "wape": compute_mean(abs(a - actual)) / compute_mean(actual),
        "coverage": compute_mean(abs(actual / a - 1) <= 0.3),
        "paired mae": compute_mean(abs(a - actual) - abs(b - actual)),
        "paired mse": compute_mean((a - actual) ** 2 - (b - actual) ** 2),
        "paired rmse": compute_difference(sk.root_mean_squared_error, actual, (a, b)),
        "paired r2": compute_difference(sk.r2_score, actual, (a, b)),
        "paired mape": compute_difference(sk.mean_absolute_percentage_error, actual, (a, b)),
        "paired wape": compute_difference(sk.mean_absolute_error, actual, (a, b)) / compute_mean(actual),
        "paired median_ae": compute_difference(sk.median_absolute_error, actual, (a, b)),
        "paired spearman": compute_difference(compute_spearman, actual, (a, b)),
        "classes accuracy": compute_mean(labels[0] == classes),
        "classes kappa": sk.cohen_kappa_score(classes, labels[0], sample_weight=weights.row_weights),
        "classes f1_macro": sk.f1_score(classes, labels[0], average="macro", sample_weight=weights.row_weights),
        "classes f1_weighted": sk.f1_score(classes, labels[0], average="weighted", sample_weight=weights.row_weights),
        "classes roc_auc_macro": sk.roc_auc_score(
            classes, class_probabilities.T, multi_class="ovr", sample_weight=weights.row_weights
        ),
        "classes paired f1_macro": compute_difference(sk.f1_score, classes, labels, average="macro"),
        "classes paired mcc": compute_difference(sk.matthews_corrcoef, classes, labels),
        "classes paired roc_auc_macro": compute_difference(
            sk.roc_auc_score, classes, (class_probabilities.T, other_probabilities.T), multi_class="ovr"
        ),
        "classes brier": sk.brier_score_loss(classes, class_probabilities.T, sample_weight=weights.row_weights),
        "classes log_loss": sk.log_loss(classes, class_probabilities.T, sample_weight=weights.row_weights),
        "classes top2_accuracy": compute_mean(classes != class_probabilities.argmin(axis=0)),
    }


@cache
def _compute_population_values(design, row_count):
    rng, population_design = np.random.default_rng(1), replace(design, row_count=row_count, rows_per_customer=1)
    binary_values = _compute_true_binary_metrics(
        *_generate_scores(rng, replace(population_design, negative_sampling_rate=1))[:3]
    )
    return binary_values | _compute_true_regression_metrics(*_generate_regression(rng, population_design))


def _evaluate_families(*family_inputs, prefix=""):
    return {
        prefix + metric.key: metric.evaluate(metric_input)
        for family, metric_input in family_inputs
        for metric in family.metrics
    }


def _compute_differences(dataset, keys, resample_count, prefix=""):
    """Return the differences between models "a" and "b" for `keys`, as the Compare tab computes them."""
    evaluator = Evaluator.from_dataset(dataset, EvaluationConfig(resamples=resample_count))
    metrics = (metric for metric in metric_differences.list_comparable_metrics(evaluator) if metric.key in keys)
    return {
        f"{prefix}paired {metric.key}": metric_differences.compute_difference(evaluator, metric, "a", "b")
        for metric in metrics
    }


def _estimate_binary_metrics(rng, design, resample_count):
    truth, a, b, weights = _generate_scores(rng, design)
    pair = [ScoredRows(ThresholdSweep.from_scores(truth, scores, weights), truth, scores) for scores in (a, b)]
    sweep, probabilities = pair[0].sweep, Probabilities(pair[0].sweep, True)
    counts = replace(sweep.compute_counts(THRESHOLD), threshold_probability=THRESHOLD, prevalence=PREVALENCE)
    estimates = _evaluate_families(
        (RANKING, sweep),
        *((family, counts) for family in (AT_THRESHOLD, DIAGNOSTIC, AT_PREVALENCE, BENEFIT)),
        *((family, probabilities) for family in (PROBABILITY, CALIBRATION)),
    )
    other_truth, other_a, _, other_weights = _generate_scores(rng, design)
    other = ThresholdSweep.from_scores(other_truth, other_a, other_weights)
    estimates["paired roc_auc"] = run_delong_test(*pair, weights)
    estimates["unpaired roc_auc"] = run_welch_test(*map(ranking.estimate_auc, (sweep, other)))
    estimates["paired accuracy"] = paired.run_mcnemar_test(
        (a >= THRESHOLD) == truth, (b >= THRESHOLD) == truth, weights
    )
    for key in ("brier", "log_loss"):
        losses = (paired.build_probability_losses(key, truth, scores, False, weights) for scores in (a, b))
        estimates[f"paired {key}"] = paired.run_paired_loss_test(*losses)
    if resample_count:
        low, high = bootstrap.compute_bootstrap_intervals(sweep, resample_count, Progress()).get(
            "break_even", (None, None)
        )
        estimates["break_even"] = replace(estimates["break_even"], low=low, high=high)
        dataset = Dataset(OutputType.SCORES, truth, (Model("a", a), Model("b", b)), ("0", "1"), 1, weights)
        estimates |= _compute_differences(
            dataset, ("ks", "average_precision", "partial_auc", "break_even"), resample_count
        )
    return estimates


def _estimate_regression_metrics(rng, design, resample_count):
    actual, a, b, classes, class_probabilities, weights = _generate_regression(
        rng, replace(design, row_count=min(design.row_count, 3000))
    )
    errors = RegressionErrors(actual, a, weights, (0.7 * a, 1.3 * a))
    estimates = _evaluate_families((REGRESSION, errors), (PREDICTION_INTERVALS, errors))
    estimates |= _evaluate_families(
        (CLASS_PROBABILITY, ClassScores(classes, tuple(class_probabilities), weights)), prefix="classes "
    )
    models = (
        Model(name, p.argmax(axis=0), probabilities=tuple(p))
        for name, p in (("a", class_probabilities), ("b", _compute_class_probabilities(b)))
    )
    label_dataset = Dataset(OutputType.LABELS, classes, tuple(models), tuple("xyz"), None, weights)
    label_evaluator = Evaluator.from_dataset(label_dataset, EvaluationConfig())
    for key in ("accuracy", "kappa", "f1_macro", "f1_weighted"):
        estimates[f"classes {key}"] = label_evaluator.evaluate_metric(MULTICLASS[key], "a")
    keys = ["mae", "mse", "rmse", "r2", "mape", "wape"]
    if resample_count:
        keys += ["median_ae", "spearman"]
        estimates |= _compute_differences(
            label_dataset, ("f1_macro", "mcc", "roc_auc_macro"), resample_count, "classes "
        )
    regression_dataset = Dataset(OutputType.VALUES, actual, (Model("a", a), Model("b", b)), weights=weights)
    return estimates | _compute_differences(regression_dataset, keys, resample_count)


def simulate_coverage(design, trial_count, resample_count=0, population_size=1_000_000):
    """Return, for each metric, the fraction of its computed intervals that contain the population value."""
    rng, true_values = np.random.default_rng(7), _compute_population_values(design, population_size)
    covered_counts, interval_counts = Counter(), Counter()
    for _ in range(trial_count):
        for key, estimate in (
            _estimate_binary_metrics(rng, design, resample_count)
            | _estimate_regression_metrics(rng, design, resample_count)
        ).items():
            if key in true_values and estimate.low is not None:
                interval_counts[key] += 1
                covered_counts[key] += estimate.low <= true_values[key] <= estimate.high
    return {key: covered_counts[key] / interval_counts[key] for key in true_values if interval_counts[key]}


def simulate_time_series_coverage(date_count, correlation, trial_count):
    """Return the coverage of the Diebold–Mariano interval for two equally good forecasts with AR(1) errors."""
    rng, covered_count = np.random.default_rng(7), 0
    for _ in range(trial_count):
        errors = signal.lfilter([1], [1, -correlation], rng.normal(size=(2, date_count + 50)))[:, 50:]
        losses = (RegressionErrors(np.zeros(date_count), error, UNWEIGHTED).build_terms("absolute") for error in errors)
        difference = paired.run_paired_loss_test(*losses, paired.TimeIndex(np.arange(date_count), date_count))
        covered_count += difference.low <= 0 <= difference.high
    return covered_count / trial_count
