"""Benchmarks of the core on in-memory arrays, against peer libraries in the same process."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn import metrics as sk

from core.base.concurrency import Progress
from core.data.dataset import Dataset, Model, OutputType
from core.stats.bootstrap import compute_bootstrap_intervals
from core.stats.metrics import MULTICLASS, RANKING, REGRESSION
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.metrics.regression import RegressionErrors
from core.stats.sweep import ThresholdSweep
from tests.benchmarks.common import MILLION, generate_scores, measure_min_seconds
from tests.core.datasets import make_evaluator, make_subset, with_samples


def _compute_ranking_metrics(truth, scores):
    sweep = ThresholdSweep.from_scores(truth, scores)
    return [RANKING[key].evaluate(sweep, with_interval=False) for key in ("roc_auc", "average_precision", "ks")]


def _build_peer_functions(truth, scores):
    """Return a function per peer that computes only AUC and average precision, from data in its native format."""
    import polars as pl
    import polars_ds
    import rapidstats.metrics as rapid
    import scors

    frame = pl.DataFrame({"y": truth.astype(np.uint32), "s": scores})
    return {
        "scors": lambda: (scors.roc_auc(truth, scores), scors.average_precision(truth, scores)),
        "rapidstats": lambda: (rapid.roc_auc(truth, scores), rapid.average_precision(truth, scores)),
        "polars-ds": lambda: frame.select(polars_ds.query_binary_metrics("y", "s")),
    }


def benchmark_ranking():
    for row_count in (MILLION, 10 * MILLION):
        for name, positive_rate, decimals in (("20%", 0.2, 20), ("1%", 0.01, 20), ("50%", 0.5, 20), ("tied", 0.2, 2)):
            truth, scores = generate_scores(row_count, positive_rate)
            scores = scores.round(decimals) if name == "tied" else scores
            repeat_count = 3 if row_count > MILLION else 15
            scorelens_seconds = measure_min_seconds(partial(_compute_ranking_metrics, truth, scores), repeat_count)
            sort_seconds = measure_min_seconds(partial(np.sort, scores), repeat_count)
            seconds_by_peer = {
                peer: measure_min_seconds(function, repeat_count)
                for peer, function in _build_peer_functions(truth, scores).items()
            }
            fastest_peer = min(seconds_by_peer, key=seconds_by_peer.get)
            sklearn_seconds = sum(
                measure_min_seconds(partial(metric_function, truth, scores), 1)
                for metric_function in (sk.roc_auc_score, sk.average_precision_score)
            )
            print(
                f"{row_count:>10,} rows, {name:>4}: {scorelens_seconds:.3f} s, "
                f"{scorelens_seconds / sort_seconds:.1f}x np.sort; "
                f"{fastest_peer} {seconds_by_peer[fastest_peer]:.3f} s "
                f"({seconds_by_peer[fastest_peer] / scorelens_seconds:.1f}x); scikit-learn {sklearn_seconds:.2f} s "
                f"({sklearn_seconds / scorelens_seconds:.0f}x)",
                flush=True,
            )


def _generate_labels(row_count, class_count):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, class_count, row_count)
    return truth, np.where(rng.random(row_count) < 0.7, truth, rng.integers(0, class_count, row_count))


def _compute_label_metrics(truth, predicted, class_count):
    counts = ConfusionMatrix.from_labels(truth, predicted, class_count).get_per_class_counts(1.0)
    return [metric.evaluate(counts) for metric in MULTICLASS.metrics]


def benchmark_tasks():
    truth, predicted = _generate_labels(10 * MILLION, 10)
    scorelens_seconds = measure_min_seconds(lambda: _compute_label_metrics(truth, predicted, 10))
    peer_seconds = measure_min_seconds(
        lambda: (sk.confusion_matrix(truth, predicted), sk.classification_report(truth, predicted)), 1
    )
    print(
        f"10 classes, 10M rows: {scorelens_seconds:.3f} s; scikit-learn {peer_seconds:.2f} s "
        f"({peer_seconds / scorelens_seconds:.0f}x)"
    )
    truth, predicted = _generate_labels(10 * MILLION, 1000)
    tracemalloc.start()
    scorelens_seconds = measure_min_seconds(lambda: _compute_label_metrics(truth, predicted, 1000), 1)
    print(f"1,000 classes, 10M rows: {scorelens_seconds:.3f} s, peak {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()

    rng = np.random.default_rng(0)
    actual = rng.lognormal(5, 0.5, 10 * MILLION)
    predicted = actual + rng.normal(0, 20, len(actual))

    def compute_regression_metrics():
        errors = RegressionErrors(actual, predicted)
        # scikit-learn has no rank correlation to compare with.
        metrics = (metric for metric in REGRESSION.metrics if metric.key != "spearman")
        return [metric.evaluate(errors, with_interval=False) for metric in metrics]

    sklearn_functions = (
        sk.mean_squared_error,
        sk.root_mean_squared_error,
        sk.mean_absolute_error,
        sk.r2_score,
        sk.max_error,
    )
    sklearn_functions += (sk.mean_absolute_percentage_error, sk.median_absolute_error)
    scorelens_seconds, peer_seconds = (
        measure_min_seconds(compute_regression_metrics),
        measure_min_seconds(lambda: [function(actual, predicted) for function in sklearn_functions]),
    )
    print(
        f"Regression, 10M rows: {scorelens_seconds:.3f} s; scikit-learn {peer_seconds:.2f} s "
        f"({peer_seconds / scorelens_seconds:.1f}x)"
    )


def _compute_all_metrics(dataset):
    evaluator = make_evaluator(dataset)
    for metric in evaluator.iter_metrics("a", evaluator.grouping.reported_groups[-1]):
        evaluator.evaluate_groups(metric, "a", evaluator.grouping.reported_groups)


def benchmark_validation():
    import rapidstats

    truth, scores_a, scores_b = generate_scores(10 * MILLION, model_count=2)
    two_model_dataset = Dataset(OutputType.SCORES, truth, (Model("a", scores_a), Model("b", scores_b)), ("0", "1"), 1)
    scorelens_seconds, argsort_seconds = (
        measure_min_seconds(lambda: make_subset(two_model_dataset).compare_aucs("a", "b")),
        measure_min_seconds(lambda: np.argsort(scores_a)),
    )
    print(
        f"Paired DeLong, 10M rows, from arrays: {scorelens_seconds:.2f} s; np.argsort {argsort_seconds:.2f} s "
        f"({scorelens_seconds / argsort_seconds:.1f}x)"
    )

    one_model_dataset = replace(two_model_dataset, models=two_model_dataset.models[:1])
    grouped_dataset = with_samples(one_model_dataset, np.random.default_rng(0).integers(0, 24, len(truth)).tolist())
    ungrouped_seconds, grouped_seconds = (
        measure_min_seconds(lambda: _compute_all_metrics(one_model_dataset)),
        measure_min_seconds(lambda: _compute_all_metrics(grouped_dataset)),
    )
    print(
        f"Every metric, 10M rows: {ungrouped_seconds:.2f} s; with 24 groups {grouped_seconds:.2f} s "
        f"({grouped_seconds / ungrouped_seconds:.1f}x)"
    )

    truth, scores = generate_scores(100_000)
    scorelens_seconds = measure_min_seconds(
        lambda: compute_bootstrap_intervals(ThresholdSweep.from_scores(truth, scores), 1000, Progress())
    )
    peer_seconds = measure_min_seconds(lambda: rapidstats.Bootstrap(1000, seed=0).average_precision(truth, scores), 1)
    print(
        f"1,000 resamples of 100,000 rows: {scorelens_seconds:.2f} s; rapidstats {peer_seconds:.1f} s "
        f"({peer_seconds / scorelens_seconds:.0f}x)"
    )
