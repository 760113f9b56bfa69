from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from core.base.arrays import Weights
from tests.core.datasets import (
    WEIGHTINGS,
    compute_point_values,
    evaluate_all_metrics,
    generate_scores,
    generate_weights,
    list_exact_counts,
    make_binary_dataset,
)


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_areas_agree_with_scikit_learn(decimals, weighting, low_is_positive):
    truth, scores = generate_scores(decimals, decimals=decimals)
    weights = generate_weights(weighting, len(truth))
    arguments, options = (truth, -scores if low_is_positive else scores), {"sample_weight": weights.row_weights}
    precision, recall, _ = sk.precision_recall_curve(*arguments, **options)
    fpr, tpr, _ = sk.roc_curve(*arguments, **options)
    expected = {
        "roc_auc": sk.roc_auc_score(*arguments, **options),
        "gini": 2 * sk.roc_auc_score(*arguments, **options) - 1,
        "average_precision": sk.average_precision_score(*arguments, **options),
        "pr_auc_trapezoid": sk.auc(recall, precision),
        "ks": np.abs(tpr - fpr).max(),
    }
    actual = compute_point_values(make_binary_dataset(truth, scores, weights, low_is_positive))
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)


@pytest.mark.parametrize("decimals", [5, 12])
def test_several_blocks_on_several_threads_agree_with_scikit_learn(decimals):
    truth, scores = generate_scores(0, 260_000, decimals)
    actual = compute_point_values(make_binary_dataset(truth, scores))
    assert actual["roc_auc"] == pytest.approx(sk.roc_auc_score(truth, scores), abs=1e-12)
    assert actual["average_precision"] == pytest.approx(sk.average_precision_score(truth, scores), abs=1e-12)
    assert actual["brier"] == pytest.approx(np.mean((scores - truth) ** 2), abs=1e-12)


@pytest.mark.parametrize("strength", [-1, 0, 1])
def test_ks_agrees_with_scipy_in_both_directions(strength):
    truth, scores = generate_scores(3, strength=strength)
    expected = stats.ks_2samp(scores[truth], scores[~truth], method="asymp").statistic
    assert compute_point_values(make_binary_dataset(truth, scores))["ks"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_break_even_gives_a_tie_its_expected_share(seed):
    truth, scores = generate_scores(seed, 25, 1)
    weights = generate_weights("count" if seed % 2 else "none", 25, seed)
    exact_counts = list_exact_counts(truth, scores, weights.to_array(25))
    positives = exact_counts[-1][0]
    index = next(index for index, counts in enumerate(exact_counts) if sum(counts) >= positives)
    before, after = exact_counts[index - 1], exact_counts[index]
    tp = before[0] + (after[0] - before[0]) * Fraction(positives - sum(before), sum(after) - sum(before))
    assert compute_point_values(make_binary_dataset(truth, scores, weights))["break_even"] == pytest.approx(
        float(tp / positives), abs=1e-12
    )


def test_constant_score_has_chance_level_metrics():
    actual = compute_point_values(make_binary_dataset(np.arange(100) < 1, np.full(100, 0.3)))
    keys = "roc_auc", "ks", "average_precision", "pr_auc_trapezoid", "break_even"
    assert [actual[key] for key in keys] == pytest.approx([0.5, 0, 0.01, 0.505, 0.01])


def test_pair_count_may_exceed_int64():
    truth, scores = generate_scores(0)
    auc = evaluate_all_metrics(make_binary_dataset(truth, scores, Weights(count=np.full(len(truth), 1e12))))["roc_auc"]
    assert auc.value == pytest.approx(sk.roc_auc_score(truth, scores), abs=1e-12)
    assert 0 < auc.high - auc.low < 1e-6


def test_auc_has_no_interval_with_one_row_in_a_class():
    auc = evaluate_all_metrics(make_binary_dataset([1, 0, 0], [0.5, 0.2, 0.7]))["roc_auc"]
    assert (auc.value, auc.low, auc.high) == (0.5, None, None)
