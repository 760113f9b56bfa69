"""Ranking of models on the same rows, and tests of the differences between their metrics."""

from enum import Enum, auto
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from core.analysis.comparison.paired_tests import (
    BOOTSTRAP_LABEL_KEYS,
    DECISION_KEYS,
    ERROR_TERMS,
    run_analytic_test,
    run_bootstrap_test,
)
from core.analysis.comparison.threshold_matching import with_matched_thresholds
from core.analysis.dependence.serial_correlation import get_time_index
from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset
from core.base.concurrency import Progress, cache_on_instance
from core.base.formatting import MetricValue
from core.base.i18n import LazyString
from core.stats.differences import Difference
from core.stats.metrics import AT_THRESHOLD, FAMILY_BY_METRIC, MULTICLASS, Metric
from core.stats.metrics.definition import Direction, UndefinedMetricError

# Each of these metrics is a monotone function of the one it maps to, so they share a test.
_EQUIVALENT_TEST_KEYS = {"gini": "roc_auc", "rmse": "mse", "r2": "mse", "wape": "mae"}
_LOSS_KEYS = ("brier", "log_loss", "top2_accuracy", *ERROR_TERMS)
_ANALYTIC_KEYS = ("roc_auc", "balanced_accuracy", *DECISION_KEYS, *_LOSS_KEYS)
_BOOTSTRAP_RANKING_KEYS = ("ks", "average_precision", "partial_auc", "break_even")
_BOOTSTRAP_ROW_KEYS = ("roc_auc_macro", "median_ae", "spearman")
_BOOTSTRAP_KEYS = (*_BOOTSTRAP_RANKING_KEYS, *BOOTSTRAP_LABEL_KEYS, *_BOOTSTRAP_ROW_KEYS)
_SECONDARY_KEYS = ("roc_auc", "mae", "rmse", "brier", "accuracy")
_REDUNDANT_KEYS = ("gini", "mse", "r2", "wape")
# With more rows, bootstrapping every metric for every pair would take minutes, so only the selected one is.
_MAX_ROWS_TO_BOOTSTRAP_ALL = 20_000
_NEEDS_RESAMPLING = LazyString("This difference has no formula. Choose Bootstrap to test it.")


class PairedTestMethod(Enum):
    DELONG = auto()
    MCNEMAR = auto()
    PAIRED_T = auto()
    DIEBOLD_MARIANO = auto()
    RESAMPLING = auto()


def select_test_method(evaluator: Evaluator, metric: Metric[Any]) -> PairedTestMethod:
    """Return the method that tests a difference in `metric` on the selected group."""
    key, weights = _EQUIVALENT_TEST_KEYS.get(metric.key, metric.key), evaluator.subset.common.weights
    if key == "roc_auc":
        return PairedTestMethod.DELONG
    if key in DECISION_KEYS:
        return PairedTestMethod.MCNEMAR if weights.is_iid else PairedTestMethod.PAIRED_T
    if key == "balanced_accuracy":
        return PairedTestMethod.PAIRED_T
    if key in _LOSS_KEYS:
        return PairedTestMethod.DIEBOLD_MARIANO if get_time_index(evaluator.subset) else PairedTestMethod.PAIRED_T
    return PairedTestMethod.RESAMPLING


def get_better_model(test: Difference, metric: Metric[Any], model_a: str, model_b: str) -> str:
    """Return the model favoured by `test` (`model_a` - `model_b`), or "" if it is not significant."""
    if not test.is_significant:
        return ""
    is_lower = (test.value or 0) < 0
    return model_a if is_lower == (metric.direction is Direction.LOWER_IS_BETTER) else model_b


def has_analytic_test(metric: Metric[Any]) -> bool:
    """Return True if a difference in `metric` can be tested without the bootstrap."""
    return _EQUIVALENT_TEST_KEYS.get(metric.key, metric.key) in _ANALYTIC_KEYS


@cache_on_instance
def list_comparable_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the metrics that at least two models have and whose difference is testable, the default first."""
    families = [
        family for model in evaluator.models for family in evaluator.task.list_families(evaluator.dataset, model)
    ]
    shared_families = (family for family in dict.fromkeys(families) if families.count(family) > 1)
    metrics = [metric for family in shared_families for metric in family.metrics]
    testable_metrics = [
        metric
        for metric in metrics
        if has_analytic_test(metric) or (metric.key in _BOOTSTRAP_KEYS and not evaluator.depends_on_threshold(metric))
    ]
    default_key = evaluator.task.select_ranking_key(evaluator.grouping.unfiltered_subset)
    if evaluator.has_scores and default_key != "balanced_accuracy":
        # At matched thresholds it only restates recall.
        testable_metrics = [metric for metric in testable_metrics if metric.key != "balanced_accuracy"]
    return sorted(testable_metrics, key=lambda metric: metric.key != default_key)


def get_ranking_metric(evaluator: Evaluator) -> Metric[Any]:
    """Return the metric by which models are ranked: `config.rank_by` if it is comparable, else the default."""
    comparable_metrics = list_comparable_metrics(evaluator)
    return next(
        (metric for metric in comparable_metrics if metric.key == evaluator.config.rank_by), comparable_metrics[0]
    )


def list_secondary_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the main metrics other than the ranking metric. They weigh errors differently and may disagree."""
    selected_metric = get_ranking_metric(evaluator)
    return [
        metric
        for metric in list_comparable_metrics(evaluator)
        if metric.key in _SECONDARY_KEYS
        and not evaluator.depends_on_threshold(metric)
        and metric is not selected_metric
    ]


def _has_metric(evaluator: Evaluator, metric: Metric[Any], model: str) -> bool:
    return FAMILY_BY_METRIC[metric] in evaluator.task.list_families(evaluator.dataset, model)


def compute_compared_value(
    evaluator: Evaluator, metric: Metric[Any], model: str, with_interval: bool = True
) -> MetricValue:
    """Return `metric` for `model` on the selected group's common rows, at matched thresholds if it has one."""
    if evaluator.depends_on_threshold(metric):
        evaluator = with_matched_thresholds(evaluator)
    return evaluator.evaluate_subset(metric, model, evaluator.subset.common, with_interval)


def is_disqualified(evaluator: Evaluator, model: str) -> bool:
    """Return True if the ranking metric counts decisions, and `model` makes the same one for every row."""
    metric = get_ranking_metric(evaluator)
    if evaluator.depends_on_threshold(metric):
        evaluator = with_matched_thresholds(evaluator)
    elif FAMILY_BY_METRIC[metric] not in (AT_THRESHOLD, MULTICLASS):
        return False
    return evaluator.task.predicts_one_class(evaluator, model, evaluator.subset.common)


@cache_on_instance
def rank_models(evaluator: Evaluator) -> list[str]:
    """Return the distinct models with the ranking metric: best first, then disqualified, then undefined ones."""
    metric = get_ranking_metric(evaluator)

    def get_sort_key(model: str) -> tuple[bool, float]:
        value = compute_compared_value(evaluator, metric, model, with_interval=False).value
        if value is None:
            return True, np.inf
        return is_disqualified(evaluator, model), value if metric.direction is Direction.LOWER_IS_BETTER else -value

    models = []
    for model in evaluator.distinct_models:
        models += [alias for alias in evaluator.list_aliases(model) if _has_metric(evaluator, metric, alias)][:1]
    return sorted(models, key=get_sort_key)


@cache_on_instance
def _test_at_thresholds(
    evaluator: Evaluator, metric: Metric[Any], model_a: str, model_b: str, subset: Subset
) -> Difference:
    """Run the analytic test, cached on `evaluator` because the result depends on its thresholds."""
    return run_analytic_test(evaluator, metric, metric.key, model_a, model_b, subset)


def compute_difference(
    evaluator: Evaluator,
    metric: Metric[Any],
    model_a: str,
    model_b: str,
    subset: Subset | None = None,
    progress: Progress | None = None,
) -> Difference:
    """Return `metric` of `model_a` minus that of `model_b`, with its test. `subset` defaults to the selection."""
    target_subset = (subset or evaluator.subset).common
    if evaluator.models.index(model_a) > evaluator.models.index(model_b):
        return compute_difference(evaluator, metric, model_b, model_a, target_subset, progress).scale(-1)
    if evaluator.depends_on_threshold(metric):
        evaluator = with_matched_thresholds(evaluator, target_subset)
    value_a, value_b = (
        evaluator.evaluate_subset(metric, model, target_subset, with_interval=False) for model in (model_a, model_b)
    )
    if value_a.value is None or value_b.value is None:
        return Difference(reason=value_a.reason or value_b.reason)
    value, key = value_a.value - value_b.value, _EQUIVALENT_TEST_KEYS.get(metric.key, metric.key)
    if evaluator.depends_on_threshold(metric):
        return _test_at_thresholds(evaluator, metric, model_a, model_b, target_subset)
    if not has_analytic_test(metric):
        run_bootstrap = partial(
            run_bootstrap_test, evaluator, metric, model_a, model_b, target_subset, progress or Progress()
        )
        bootstrap_settings = evaluator.config.resamples, target_subset is evaluator.subset.common
        return target_subset.get_or_compute(
            (metric, model_a, model_b, bootstrap_settings), run_bootstrap
        ) or Difference(value, reason=_NEEDS_RESAMPLING)
    try:
        test = target_subset.get_or_compute(
            (key, model_a, model_b), partial(run_analytic_test, evaluator, metric, key, model_a, model_b, target_subset)
        )
    except UndefinedMetricError as error:
        return Difference(value, reason=error.reason)
    if key != metric.key and value and test.value:
        return test.scale(value / test.value)
    return test


def list_tested_metrics(evaluator: Evaluator, model_a: str, model_b: str) -> list[Metric[Any]]:
    """Return the ranking metric and the analytically testable metrics that both models have.

    A metric that shares its test with another is omitted, unless it is the ranking metric.
    """
    selected_metric = get_ranking_metric(evaluator)

    def is_listed(metric: Metric[Any]) -> bool:
        return metric is selected_metric or (has_analytic_test(metric) and metric.key not in _REDUNDANT_KEYS)

    shared_metrics = (
        metric
        for metric in list_comparable_metrics(evaluator)
        if _has_metric(evaluator, metric, model_a) and _has_metric(evaluator, metric, model_b)
    )
    return list(filter(is_listed, shared_metrics))


def compute_all_differences(evaluator: Evaluator, subset: Subset) -> list[tuple[str, str, Metric[Any], Difference]]:
    """Return (model A, model B, metric, difference) for every pair of models.

    It covers the metrics with an analytic test and the ranking metric, and all others too if the bootstrap is enabled
    and `subset` is the selected one and small enough.
    """
    selected_metric = get_ranking_metric(evaluator)
    bootstrap_all = (
        bool(evaluator.config.resamples)
        and subset is evaluator.subset
        and subset.labeled_row_count <= _MAX_ROWS_TO_BOOTSTRAP_ALL
    )
    metrics = [
        metric
        for metric in list_comparable_metrics(evaluator)
        if has_analytic_test(metric) or metric is selected_metric or bootstrap_all
    ]
    return [
        (model_a, model_b, metric, compute_difference(evaluator, metric, model_a, model_b, subset))
        for model_a, model_b in combinations(evaluator.models, 2)
        for metric in metrics
        if _has_metric(evaluator, metric, model_a) and _has_metric(evaluator, metric, model_b)
    ]


def needs_bootstrap(evaluator: Evaluator) -> bool:
    """Return True if differences in the ranking metric stay untested until the user enables the bootstrap."""
    metric = get_ranking_metric(evaluator)
    if has_analytic_test(metric) or len(rank_models(evaluator)) < 2:
        return False
    best, second = rank_models(evaluator)[:2]
    return compute_difference(evaluator, metric, best, second).reason is _NEEDS_RESAMPLING


def precompute_bootstrap(evaluator: Evaluator, progress: Progress) -> None:
    """Bootstrap the ranking metric's difference for every pair of models, unless it has an analytic test."""
    if len(evaluator.models) < 2 or not evaluator.has_outcomes or has_analytic_test(get_ranking_metric(evaluator)):
        return
    pairs = list(combinations(rank_models(evaluator), 2))
    for index, (model_a, model_b) in enumerate(pairs):
        compute_difference(
            evaluator,
            get_ranking_metric(evaluator),
            model_a,
            model_b,
            progress=progress.create_subtask(index, len(pairs)),
        )
