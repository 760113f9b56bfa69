from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from core.analysis.comparison.swap_analysis import compute_swap_set
from core.data.dataset import Model
from core.stats.curve_dominance import Dominance
from core.stats.differences import run_welch_test
from core.stats.metrics.ranking import estimate_auc
from core.stats.sweep import ThresholdSweep
from tests.core.datasets import (
    WEIGHTINGS,
    evaluate_all_metrics,
    generate_scores,
    generate_weights,
    list_exact_counts,
    make_binary_dataset,
    make_evaluator,
    make_subset,
)


def generate_model_pair(seed, weighting, row_count=80, noise=3):
    """Return a dataset of two models and their scores. The second is in integer points, where low is positive."""
    truth, scores = generate_scores(seed, row_count, 1)
    points = (-10 * scores + np.random.default_rng([seed, 2]).normal(0, noise, row_count)).round()
    dataset = make_binary_dataset(truth, scores, generate_weights(weighting, row_count, seed))
    return replace(dataset, models=(*dataset.models, Model("b", points, True))), scores, points


def compute_concordance_matrix(truth, scores):
    return (np.sign(scores[truth, None] - scores[~truth]) + 1) / 2


def compute_naive_delong(dataset, build_pair_matrix):
    """Return the weighted mean of a pair matrix of the expanded rows, its DeLong variance, and the case count."""
    row_count = len(dataset.truth)
    expanded = np.repeat(np.arange(row_count), replace(dataset.weights, weight=None).to_array(row_count).astype(int))
    truth, weight = dataset.truth[expanded], replace(dataset.weights, count=None).to_array(row_count)[expanded]
    pairs = build_pair_matrix(truth, expanded)
    positive_weights, negative_weights = (
        class_weights / class_weights.sum() for class_weights in (weight[truth], weight[~truth])
    )
    mean = positive_weights @ pairs @ negative_weights
    sides = (positive_weights, pairs @ negative_weights), (negative_weights, positive_weights @ pairs)
    return (
        mean,
        sum(len(w) / (len(w) - 1) * (w**2 @ (placements - mean) ** 2) for w, placements in sides),
        len(expanded),
    )


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_auc_interval_matches_naive_delong(weighting, low_is_positive):
    truth, scores = generate_scores(0, 80, 1)
    dataset = make_binary_dataset(truth, scores, generate_weights(weighting, 80), low_is_positive)
    auc, variance, _ = compute_naive_delong(
        dataset,
        lambda truth, row_indices: compute_concordance_matrix(
            truth, scores[row_indices] * (-1 if low_is_positive else 1)
        ),
    )
    result = evaluate_all_metrics(dataset)["roc_auc"]
    assert (result.low, result.high) == pytest.approx(stats.norm.interval(0.95, auc, variance**0.5), abs=1e-12)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_paired_test_matches_naive_delong(weighting):
    dataset, scores, points = generate_model_pair(0, weighting)
    difference, variance, _ = compute_naive_delong(
        dataset,
        lambda truth, row_indices: (
            compute_concordance_matrix(truth, scores[row_indices])
            - compute_concordance_matrix(truth, -points[row_indices])
        ),
    )
    z = difference / variance**0.5
    expected = difference, *stats.norm.interval(0.95, difference, variance**0.5), z, 2 * stats.norm.sf(abs(z))
    result = make_subset(dataset).compare_aucs("a", "b")
    assert (result.value, result.low, result.high, result.z, result.p) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_unpaired_test_is_welchs(weighting):
    sweeps, summaries = [], []
    for size in (40, 90):
        dataset, scores, _ = generate_model_pair(size, weighting, size)
        auc, variance, cases = compute_naive_delong(
            dataset, lambda truth, row_indices, scores=scores: compute_concordance_matrix(truth, scores[row_indices])
        )
        sweeps.append(ThresholdSweep.from_scores(dataset.truth, scores, dataset.weights))
        summaries += [auc, (variance * cases) ** 0.5, cases]
    result = run_welch_test(*map(estimate_auc, sweeps))
    assert (result.z, result.p) == pytest.approx(tuple(stats.ttest_ind_from_stats(*summaries, False)), abs=1e-11)


def test_the_same_ranking_on_another_scale_does_not_differ():
    result = make_subset(generate_model_pair(0, "both", noise=0)[0]).compare_aucs("a", "b")
    assert (result.value, result.p) == (0, 1)


def classify_dominance(gaps):
    table = [[Dominance.SAME, Dominance.SECOND], [Dominance.FIRST, Dominance.CROSSING]]
    return table[max(gaps) > 0][min(gaps) < 0]


def interpolate_tp(exact_counts, fp):
    (tp0, fp0), (tp1, fp1) = next((a, b) for a, b in pairwise(exact_counts) if a[1] < fp < b[1])
    return tp0 + (tp1 - tp0) * (fp - fp0) / (fp1 - fp0)


def find_precision(exact_counts, min_tp):
    return next(tp / (tp + fp) for tp, fp in exact_counts if tp >= min_tp)


def test_dominance_matches_brute_force():
    seen, epsilon = set(), Fraction(1, 10**6)
    for seed in range(150):
        dataset, scores, points = generate_model_pair(seed, "count" if seed % 2 else "none", 8, noise=seed % 3)
        counts = dataset.weights.to_array(8)
        a, b = (
            list_exact_counts(dataset.truth, scores, counts),
            list_exact_counts(dataset.truth, points, counts, low_is_positive=True),
        )
        positives, negatives = map(int, a[-1])
        # Both ROC curves are straight between whole numbers of false positives.
        fp_grid = [fp + offset for fp in range(negatives) for offset in (epsilon, 1 - epsilon)]
        roc = classify_dominance([interpolate_tp(a, fp) - interpolate_tp(b, fp) for fp in fp_grid])
        pr = classify_dominance([find_precision(a, tp + 1) - find_precision(b, tp + 1) for tp in range(positives)])
        assert [gaps.dominance for gaps in make_subset(dataset).get_curve_gaps("a", "b")] == [roc, pr], seed
        seen.add(roc)
    assert seen == set(Dominance)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("seed", range(4))
def test_the_swap_set_matches_brute_force(seed, weighting):
    dataset, scores, points = generate_model_pair(seed, weighting)
    evaluator = make_evaluator(dataset)
    row_weights, active_flags = dataset.weights.to_array(80), scores >= evaluator.threshold
    comparison_flags = min(
        (points <= threshold for threshold in [-np.inf, *np.unique(points)]),
        key=lambda mask: abs(mask @ row_weights - active_flags @ row_weights),
    )
    expected = np.zeros((2, 2, 2))
    np.add.at(expected, (active_flags * 1, comparison_flags * 1, dataset.truth * 1), row_weights)
    for decisions, swap in compute_swap_set(evaluator).cells.items():
        assert (swap.weight_sum, swap.events) == pytest.approx((expected[decisions].sum(), expected[decisions][1]))
