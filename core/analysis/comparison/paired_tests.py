"""Analytic and bootstrap tests of the difference between two models on the same rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from core.analysis.dependence.serial_correlation import get_time_index
from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset, compute_event_mask
from core.base.arrays import FULL_SLICE, Array, FloatArray, Weights
from core.base.concurrency import Progress
from core.stats import bootstrap, paired
from core.stats.crosstab import cross_tabulate
from core.stats.differences import Difference
from core.stats.metrics import CLASS_PROBABILITY, FAMILY_BY_METRIC, PROBABILITY, RANKING, REGRESSION, Metric
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.metrics.multiclass import ClassScores
from core.stats.metrics.regression import ErrorTerm, RegressionErrors
from core.stats.variance import RowTerms

DECISION_KEYS = ("accuracy", "recall", "specificity")
ERROR_TERMS: dict[str, ErrorTerm] = {"mae": "absolute", "mse": "squared", "mape": "relative"}
BOOTSTRAP_LABEL_KEYS = ("precision", "f1", "f1_macro", "mcc", "kappa")
# This many rows take about a second to bootstrap, so it runs without being requested.
_MAX_AUTOMATIC_BOOTSTRAP_ROWS = 5_000
# With more classes, the three-way table of labels would be larger than most files.
_MAX_POOLED_CLASSES = 100


def _build_loss_terms(evaluator: Evaluator, metric: Metric[Any], key: str, model: str, subset: Subset) -> RowTerms:
    if FAMILY_BY_METRIC[metric] is CLASS_PROBABILITY:
        return subset.get_class_scores(model).build_terms(key)
    if FAMILY_BY_METRIC[metric] is PROBABILITY:
        low_is_positive = evaluator.dataset.get_model(model).low_is_positive
        return paired.build_probability_losses(
            key, subset.truth, subset.get_predictions(model), low_is_positive, subset.weights
        )
    return subset.get_errors(model).select_defined(ERROR_TERMS[key]).build_terms(ERROR_TERMS[key])


def run_analytic_test(
    evaluator: Evaluator, metric: Metric[Any], key: str, model_a: str, model_b: str, subset: Subset
) -> Difference:
    """Test `model_a` - `model_b` on the metric `key`, which is `metric` or a monotone function of it."""
    if key == "roc_auc":
        return subset.compare_aucs(model_a, model_b)
    if key == "balanced_accuracy":
        correct_a, correct_b = (
            evaluator.classification_task.compute_correct_mask(evaluator, model, subset) for model in (model_a, model_b)
        )
        return paired.run_balanced_accuracy_test(correct_a, correct_b, subset.truth, subset.weights)
    if key in DECISION_KEYS:
        is_positive = compute_event_mask(evaluator.dataset, subset.truth)
        selection = {"recall": is_positive, "specificity": ~is_positive}.get(key, FULL_SLICE)
        correct_a, correct_b = (
            evaluator.classification_task.compute_correct_mask(evaluator, model, subset)[selection]
            for model in (model_a, model_b)
        )
        return paired.run_mcnemar_test(correct_a, correct_b, subset.weights[selection])
    losses_a, losses_b = (_build_loss_terms(evaluator, metric, key, model, subset) for model in (model_a, model_b))
    time_index = get_time_index(subset)
    if time_index and losses_a.row_count < subset.labeled_row_count:  # MAPE excludes actual values of zero.
        time_index = paired.TimeIndex(time_index.codes[subset.truth != 0], time_index.count)
    return paired.run_paired_loss_test(losses_a, losses_b, time_index).clip_interval(
        metric.bounds[1] - metric.bounds[0]
    )


@dataclass(frozen=True)
class _BootstrapInput:
    """The rows to resample, and each model's statistic as a function of the resampled weights."""

    row_count: int
    weights: Weights
    statistic_a: bootstrap.Statistic
    statistic_b: bootstrap.Statistic


def _build_label_input(
    evaluator: Evaluator, metric: Metric[Any], model_a: str, model_b: str, subset: Subset
) -> _BootstrapInput:
    class_count, positive, weights = len(evaluator.dataset.classes), evaluator.dataset.positive, subset.weights
    columns: list[Array] = [subset.truth, subset.get_predictions(model_a), subset.get_predictions(model_b)]
    if weights.is_iid and class_count <= _MAX_POOLED_CLASSES:
        # Cases with the same three labels are exchangeable, so they need one draw.
        counts = cross_tabulate(columns, (class_count, class_count, class_count), weights.count)
        columns, weights = list(counts.nonzero()), Weights(count=counts[counts > 0])

    def evaluate(predicted: Array, row_weights: FloatArray) -> float:
        matrix = ConfusionMatrix.from_labels(columns[0], predicted, class_count, Weights(count=row_weights))
        return metric.compute(
            matrix.get_per_class_counts(1.0) if positive is None else matrix.get_class_counts(positive, 1.0)
        )

    return _BootstrapInput(len(columns[0]), weights, partial(evaluate, columns[1]), partial(evaluate, columns[2]))


def _build_row_statistic(metric: Metric[Any], model: str, subset: Subset) -> bootstrap.Statistic:
    if metric in RANKING.metrics:
        return bootstrap.build_ranking_statistic(subset.get_scored_rows(model), metric.compute)

    def evaluate(row_weights: FloatArray) -> float:
        drawn_indices = np.flatnonzero(row_weights)
        truth, weights = subset.truth[drawn_indices], Weights(count=row_weights[drawn_indices])
        if metric in REGRESSION.metrics:
            return metric.compute(RegressionErrors(truth, subset.get_errors(model).predicted[drawn_indices], weights))
        columns = tuple(column[drawn_indices] for column in subset.get_class_scores(model).probabilities)
        return metric.compute(ClassScores(truth, columns, weights))

    return evaluate


def run_bootstrap_test(
    evaluator: Evaluator, metric: Metric[Any], model_a: str, model_b: str, subset: Subset, progress: Progress
) -> Difference | None:
    """Test `model_a` - `model_b` by the bootstrap. Return None if it would be slow and was not requested."""
    is_requested = bool(evaluator.config.resamples) and subset is evaluator.subset.common
    if metric.key in BOOTSTRAP_LABEL_KEYS:
        bootstrap_input = _build_label_input(evaluator, metric, model_a, model_b, subset)
    elif is_requested or subset.labeled_row_count <= _MAX_AUTOMATIC_BOOTSTRAP_ROWS:
        bootstrap_input = _BootstrapInput(
            subset.labeled_row_count,
            subset.weights,
            _build_row_statistic(metric, model_a, subset),
            _build_row_statistic(metric, model_b, subset),
        )
    else:
        return None
    if bootstrap_input.row_count > _MAX_AUTOMATIC_BOOTSTRAP_ROWS and not is_requested:
        return None
    resample_count = evaluator.config.resamples or bootstrap.DEFAULT_RESAMPLE_COUNT
    return bootstrap.run_paired_bootstrap(
        bootstrap_input.statistic_a,
        bootstrap_input.statistic_b,
        bootstrap_input.row_count,
        bootstrap_input.weights,
        resample_count,
        progress,
    )
