"""Seeded datasets built directly from arrays, and exact counts for reference implementations."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from core.analysis.evaluator import Evaluator
from core.base.arrays import UNWEIGHTED, Weights
from core.base.concurrency import Progress
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.dataset import Dataset, Model, OutputType
from core.data.variables.column_index import ColumnIndex, ColumnTypeResolver
from core.settings.analysis_config import Inputs, Source
from core.settings.evaluation_config import EvaluationConfig
from core.settings.roles import Roles

WEIGHTINGS = ("none", "weight", "count", "both")


def generate_weights(weighting, row_count, seed=0):
    """Return random sampling weights, counts, both or neither, according to `weighting`."""
    rng = np.random.default_rng([seed, 1])
    weight, count = rng.uniform(0.1, 5, row_count), rng.integers(1, 5, row_count) * 1.0
    return Weights(
        weight if weighting in ("weight", "both") else None, count if weighting in ("count", "both") else None
    )


def generate_scores(seed, row_count=300, decimals=2, strength=1.0):
    """Return outcomes of both classes, and tied probabilities strictly between 0 and 1."""
    rng = np.random.default_rng(seed)
    truth = rng.random(row_count) < 0.3
    truth[:2] = True, False
    scores = 1 / (1 + np.exp(1 - strength * truth - rng.normal(size=row_count)))
    return truth, scores.round(decimals).clip(10.0**-decimals, 1 - 10.0**-decimals)


def make_binary_dataset(truth, scores, weights=UNWEIGHTED, low_is_positive=False, **fields):
    model = Model("a", np.asarray(scores, float), low_is_positive)
    return Dataset(OutputType.SCORES, np.asarray(truth, bool), (model,), ("0", "1"), 1, weights, **fields)


def generate_multiclass_dataset(seed, weights=UNWEIGHTED, row_count=300, class_count=4):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, class_count, row_count)
    votes = rng.integers(1, 5, (row_count, class_count)) + 2 * np.eye(class_count)[truth]
    columns = tuple((votes / votes.sum(axis=1, keepdims=True)).T.copy())
    model = Model("a", votes.argmax(axis=1), probabilities=columns)
    return Dataset(OutputType.LABELS, truth, (model,), tuple(map(str, range(class_count))), None, weights)


def make_regression_dataset(actual, predicted, weights=UNWEIGHTED):
    model = Model("a", np.asarray(predicted, float))
    return Dataset(OutputType.VALUES, np.asarray(actual, float), (model,), weights=weights)


def generate_regression_dataset(seed, weights=UNWEIGHTED, row_count=300):
    rng = np.random.default_rng(seed)
    actual = rng.normal(3, 5, row_count).round() + 0.5
    return make_regression_dataset(actual, actual + rng.normal(0.3, 2, row_count).round(1), weights)


def make_evaluator(dataset, cutoffs=None, **config_fields):
    return Evaluator.from_dataset(dataset, EvaluationConfig(**config_fields).with_model_cutoffs(cutoffs or {}))


def make_subset(dataset):
    return make_evaluator(dataset).subset


def find_group(evaluator, name):
    return next(group for group in evaluator.grouping.reported_groups if group.name == name)


def with_samples(dataset, sample_names):
    """Return `dataset` with a sample column that holds `sample_names`, one per row."""
    text = "sample,other\n" + "".join(f"{name},x\n" for name in sample_names)
    columns = ColumnStore(Inputs(Source("samples", header_row=1, pasted=text)), Progress())
    dataset = replace(dataset, column_index=None)
    return replace(
        dataset,
        column_index=ColumnIndex(columns, ColumnTypeResolver(TableProfile(columns), Roles(sample="sample")), dataset),
    )


def evaluate_all_metrics(dataset, group_name=None, **config_fields):
    """Return every `MetricValue` of model "a" on the group named `group_name`, by metric key."""
    evaluator = make_evaluator(dataset, **config_fields)
    group = find_group(evaluator, group_name)
    return {
        metric.key: evaluator.evaluate_metric(metric, "a", group)
        for metric in evaluator.iter_metrics("a", group, applicable_only=False)
    }


def compute_point_values(dataset, group_name=None, **config_fields):
    """Return every metric's point value for model "a", by key; None where it is undefined."""
    return {
        key: metric_value.value
        for key, metric_value in evaluate_all_metrics(dataset, group_name, **config_fields).items()
    }


def flag_scores(scores, threshold, low_is_positive):
    return scores <= threshold if low_is_positive else scores >= threshold


def list_exact_counts(truth, scores, counts, low_is_positive=False):
    """Return exact (TP, FP) for every threshold, from flagging no row to flagging all."""
    masks = [
        np.zeros(len(truth), bool),
        *(
            flag_scores(scores, threshold, low_is_positive)
            for threshold in sorted(set(scores), reverse=not low_is_positive)
        ),
    ]
    return [(Fraction(int(counts[mask & truth].sum())), Fraction(int(counts[mask & ~truth].sum()))) for mask in masks]
