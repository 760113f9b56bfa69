"""Invariants that every metric must satisfy."""

from dataclasses import replace

import numpy as np
import pytest

from core.base.arrays import Weights
from core.base.concurrency import Progress
from core.data.columns.timeline import ForecastIndex, NaiveForecast, SeriesCodes, Timeline
from core.data.dataset import OutputType, PredictionInterval
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.stats.metrics import CONCENTRATION, CONCORDANCE, FAMILIES, IMPACT
from tests.core.datasets import (
    WEIGHTINGS,
    evaluate_all_metrics,
    generate_multiclass_dataset,
    generate_regression_dataset,
    generate_scores,
    generate_weights,
    make_binary_dataset,
    make_evaluator,
    with_samples,
)

ROW_COUNT = 120


def add_prediction_interval(dataset):
    (model,) = dataset.models
    interval = PredictionInterval(model.values - 2, model.values + 2, 0.8, ("low", "high"))
    return replace(dataset, models=(replace(model, intervals=(interval,)),))


def add_forecast_index(dataset, naive_values, date_codes):
    series = SeriesCodes(np.zeros(len(date_codes), int), [()])
    timeline = Timeline(np.arange(1.0, ROW_COUNT + 1), date_codes)
    return replace(dataset, forecast_index=ForecastIndex(series, None, timeline, NaiveForecast(naive_values, 1)))


def make_forecast_dataset():
    dataset = add_prediction_interval(generate_regression_dataset(0, row_count=ROW_COUNT))
    return add_forecast_index(dataset, np.append(np.nan, dataset.truth[:-1]), np.arange(ROW_COUNT))


SAMPLES = np.array(["train", "test"] * (ROW_COUNT // 2))
TASKS = {
    "probabilities": lambda: make_binary_dataset(*generate_scores(0, ROW_COUNT)),
    "low is positive": lambda: make_binary_dataset(
        *generate_scores(1, ROW_COUNT, 1, strength=-1), low_is_positive=True
    ),
    "points": lambda: make_binary_dataset(generate_scores(2, ROW_COUNT)[0], generate_scores(2, ROW_COUNT)[1] * 500),
    "two labels": lambda: replace(generate_multiclass_dataset(0, row_count=ROW_COUNT, class_count=2), positive=1),
    "classes": lambda: generate_multiclass_dataset(0, row_count=ROW_COUNT),
    "values": make_forecast_dataset,
}
for_each_task = pytest.mark.parametrize("task", TASKS)


def make_grouped_dataset(task, weights):
    return with_samples(replace(TASKS[task](), weights=weights), SAMPLES)


def select_rows(dataset, selection):
    models = tuple(
        replace(
            model,
            values=model.values[selection],
            probabilities=tuple(column[selection] for column in model.probabilities),
            intervals=tuple(
                replace(interval, lower=interval.lower[selection], upper=interval.upper[selection])
                for interval in model.intervals
            ),
        )
        for model in dataset.models
    )
    selected = replace(dataset, models=models, truth=dataset.truth[selection], weights=dataset.weights[selection])
    if index := dataset.forecast_index:
        selected = add_forecast_index(selected, index.naive.values[selection], index.timeline.codes[selection])
    return with_samples(selected, SAMPLES[selection])


def evaluate_all_groups(dataset):
    """Return every metric on every reported group, by (metric, group name)."""
    evaluator = make_evaluator(
        dataset, beta=2.0, prevalence=0.05, class_order=tuple(sorted(dataset.classes)), resamples=20
    )
    evaluator.run_bootstrap(evaluator.grouping.reported_groups, Progress())
    return {
        (metric, group.name): evaluator.evaluate_metric(metric, "a", group)
        for group in evaluator.grouping.reported_groups
        for metric in evaluator.iter_metrics("a", group, applicable_only=False)
    }


def assert_same_metrics(first, second, fields=("value", "low", "high")):
    def flatten_values(dataset):
        items = evaluate_all_groups(dataset).items()
        flattened = {
            (metric.key, group_name, name): getattr(metric_value, name)
            for (metric, group_name), metric_value in items
            for name in fields
        }
        if "low" not in fields:  # A p-value depends on the variance, like an interval.
            flattened = {key: number for key, number in flattened.items() if not key[0].endswith("_p")}
        return {key: number for key, number in flattened.items() if number is not None}

    assert flatten_values(first) == pytest.approx(flatten_values(second), rel=1e-9, abs=1e-11)


def assert_in_range_or_explained(dataset):
    for (metric, _), metric_value in evaluate_all_groups(dataset).items():
        if metric_value.value is None:
            assert str(metric_value.reason or ""), metric.key
            continue
        low, high = (
            (metric_value.value, metric_value.value)
            if metric_value.low is None
            else (metric_value.low, metric_value.high)
        )
        assert np.isfinite([low, metric_value.value, high]).all(), metric.key
        assert metric.bounds[0] <= low <= metric_value.value <= high <= metric.bounds[1], metric.key


def test_task_fixtures_cover_every_metric():
    """The grade concentration and Harrell's C are excluded, because these tasks have no grades or durations."""
    evaluations = [evaluate_all_groups(make_grouped_dataset(task, Weights())) for task in TASKS]
    defined_metrics = {
        metric
        for evaluation in evaluations
        for (metric, _), metric_value in evaluation.items()
        if metric_value.value is not None
    }
    assert defined_metrics == {
        metric for family in FAMILIES if family not in (IMPACT, CONCENTRATION, CONCORDANCE) for metric in family.metrics
    }


@pytest.mark.parametrize("weight_sums", [(1, 1, 2), (2, 1, 1), (10, 0, 10, 20)])
def test_concentration_depends_only_on_the_shares(weight_sums):
    assert CONCENTRATION["herfindahl"].evaluate(np.array(weight_sums, float)).value == 1 / 16 + 1 / 16 + 1 / 4


@for_each_task
@pytest.mark.parametrize("weighting", [*WEIGHTINGS, "tenths"])
def test_metrics_are_invariant_to_row_order(task, weighting):
    rng = np.random.default_rng(0)
    weights = (
        Weights(rng.integers(1, 3, ROW_COUNT) / 10) if weighting == "tenths" else generate_weights(weighting, ROW_COUNT)
    )
    dataset = make_grouped_dataset(task, weights)
    assert_same_metrics(dataset, select_rows(dataset, rng.permutation(ROW_COUNT)))


@pytest.mark.parametrize("task", [task for task in TASKS if task != "values"])
def test_metrics_are_invariant_to_class_names(task):
    dataset = make_grouped_dataset(task, generate_weights("both", ROW_COUNT))
    class_count, (model,) = len(dataset.classes), dataset.models
    # The new names sort in another order, so every class gets another index.
    index = np.roll(np.arange(class_count), 1)
    positive = None if dataset.positive is None else int(index[dataset.positive])
    renamed = replace(dataset, classes=tuple(np.roll(dataset.classes, -1).tolist()), positive=positive)
    if dataset.output is OutputType.LABELS:
        columns = tuple(model.probabilities[old] for old in index.argsort())
        model = replace(model, values=index[model.values], probabilities=columns)
        renamed = replace(renamed, truth=index[dataset.truth], models=(model,))
    assert_same_metrics(dataset, renamed)


@for_each_task
@pytest.mark.parametrize("weighting", ["count", "both"])
def test_counts_equal_repeated_rows_intervals_included(task, weighting):
    dataset = make_grouped_dataset(task, generate_weights(weighting, ROW_COUNT))
    repeated = select_rows(dataset, np.repeat(np.arange(ROW_COUNT), dataset.weights.count.astype(int)))
    assert_same_metrics(dataset, replace(repeated, weights=Weights(repeated.weights.weight)))


@for_each_task
def test_weights_give_the_point_values_of_counts(task):
    counts = generate_weights("count", ROW_COUNT).count
    assert_same_metrics(
        make_grouped_dataset(task, Weights(weight=counts)), make_grouped_dataset(task, Weights(count=counts)), ["value"]
    )


@for_each_task
@pytest.mark.parametrize("weight", [0.1, 0.7, 1 / 3])
def test_point_values_are_invariant_to_constant_weights(task, weight):
    assert_same_metrics(
        make_grouped_dataset(task, Weights(np.full(ROW_COUNT, weight))),
        make_grouped_dataset(task, Weights()),
        ["value"],
    )


@for_each_task
@pytest.mark.parametrize("weighting", ["none", "both"])
def test_values_lie_in_their_declared_range_before_any_clipping(task, weighting, monkeypatch):
    monkeypatch.setattr("core.stats.metrics.definition.Metric._clip_to_bounds", lambda _metric, value: value)
    full_dataset, rng = make_grouped_dataset(task, generate_weights(weighting, ROW_COUNT)), np.random.default_rng(0)
    for row_count in (2, 3, 5, 8, ROW_COUNT):
        for (metric, _), metric_value in evaluate_all_groups(
            select_rows(full_dataset, rng.permutation(ROW_COUNT)[:row_count])
        ).items():
            assert metric_value.reason or metric.bounds[0] - 1e-12 <= metric_value.value <= metric.bounds[1] + 1e-12, (
                metric.key
            )


@for_each_task
@pytest.mark.parametrize("weighting", ["none", "both"])
def test_degenerate_rows_give_a_value_in_range_or_a_reason(task, weighting):
    full_dataset = make_grouped_dataset(task, generate_weights(weighting, ROW_COUNT))
    truth, predicted = full_dataset.truth, full_dataset.models[0].values
    for selection in ([0], [1], [0, 1], [0, 0], truth == truth[0], truth == truth[1], predicted == predicted[0]):
        assert_in_range_or_explained(select_rows(full_dataset, np.asarray(selection)))


@for_each_task
@pytest.mark.parametrize("seed", range(3))
def test_weights_of_very_different_sizes_give_a_value_in_range_or_a_reason(task, seed):
    full_dataset = make_grouped_dataset(task, Weights(10.0 ** np.random.default_rng(seed).uniform(-40, 0, ROW_COUNT)))
    for row_count in (6, 20, ROW_COUNT):
        assert_in_range_or_explained(select_rows(full_dataset, np.arange(row_count)))


@for_each_task
@pytest.mark.parametrize("weighting", ["none", "both"])
def test_unlabeled_rows_define_only_psi_and_decision_rates(task, weighting):
    dataset = with_samples(
        replace(make_grouped_dataset(task, generate_weights(weighting, ROW_COUNT)), labeled=SAMPLES == "train"), SAMPLES
    )
    defined_keys = [
        key
        for key, metric_value in evaluate_all_metrics(dataset, "test").items()
        if metric_value.value is not None or not metric_value.reason
    ]
    assert set(defined_keys) - {"flagged_rate", "approval_rate"} == {"psi"}


@pytest.mark.parametrize(
    ("dataset", "keys"),
    [
        (
            make_binary_dataset([0, 0], [0.2, 0.7]),
            "roc_auc gini ks average_precision break_even recall mcc calibration_slope",
        ),
        (
            make_binary_dataset([1, 1], [0.2, 0.7]),
            "roc_auc ks specificity fpr balanced_accuracy mcc calibration_intercept",
        ),
        (make_binary_dataset([0, 1], [0.2, 0.2]), "precision mcc calibration_slope"),
        (make_binary_dataset([0, 0], [0.0, 0.0]), "f1 f_beta kappa observed_expected"),
        (make_binary_dataset([0, 1], [2, 7]), "brier log_loss ece observed_expected calibration_slope"),
        (replace(generate_regression_dataset(0, row_count=3), truth=np.full(3, 0.1)), "r2"),
        (replace(generate_regression_dataset(0, row_count=3), truth=np.zeros(3)), "mape wape r2"),
    ],
)
def test_undefined_metric_has_reason_and_no_value(dataset, keys):
    metric_values = evaluate_all_metrics(dataset, cutoffs={"a": Cutoff(CutoffRule.FIXED, 0.5)})
    assert [key for key in keys.split() if metric_values[key].value is not None or not metric_values[key].reason] == []
