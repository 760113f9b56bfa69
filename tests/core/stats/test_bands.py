from collections import Counter
from math import log

import numpy as np
import pytest

from core.base.arrays import Weights
from core.settings.evaluation_config import ModelConfig
from core.stats import bands
from core.stats.binning import Binning
from core.stats.sweep import SortedScores, ThresholdSweep
from tests.core.datasets import (
    compute_point_values,
    flag_scores,
    generate_scores,
    generate_weights,
    make_binary_dataset,
    make_evaluator,
    with_samples,
)


def find_band(score, edges, low_is_positive):
    return "missing" if np.isnan(score) else sum(not flag_scores(score, edge, low_is_positive) for edge in edges)


def compute_naive_psi(expected, actual, edges, low_is_positive=False):
    expected_counts, actual_counts = (
        Counter(find_band(score, edges, low_is_positive) for score in scores) for scores in (expected, actual)
    )
    shares = [
        ((actual_counts[band] or 0.5) / actual_counts.total(), (expected_counts[band] or 0.5) / expected_counts.total())
        for band in {*expected_counts, *actual_counts}
    ]
    return sum(
        (actual_share - expected_share) * log(actual_share / expected_share) for actual_share, expected_share in shares
    )


@pytest.mark.parametrize("seed", range(24))
def test_deciles_and_band_weights_match_brute_force(seed):
    row_count, low_is_positive = (5, 30, 100)[seed % 3], seed % 2 == 0
    truth, scores = generate_scores(seed, row_count, 1 + seed // 12)
    weights = generate_weights("count" if seed % 4 < 2 else "none", row_count, seed)
    ordered = sorted(np.repeat(scores, weights.to_array(row_count).astype(int)), reverse=not low_is_positive)
    inner = [score for score in ordered if score != ordered[-1]]
    expected = {inner[min(-(-tenth * len(ordered) // 10), len(inner)) - 1] for tenth in range(1, 10)}
    sweep = ThresholdSweep.from_scores(truth, scores, weights, low_is_positive)
    edges = bands.compute_quantile_edges(sweep.partitions)
    assert {sweep.orient(edge) for edge in edges} == expected
    weight_sums = np.bincount([find_band(score, expected, low_is_positive) for score in ordered])
    assert (sum(bands.sum_band_weights(partition, edges) for partition in sweep.partitions) == weight_sums).all()


@pytest.mark.parametrize("row_count", [10, 100, 100_000])
@pytest.mark.parametrize("weight", [0.1, 0.3, 1 / 7])
def test_edges_are_invariant_to_constant_weights(row_count, weight):
    keys = np.arange(row_count) * 1.0
    assert bands.compute_quantile_edges(
        [SortedScores(keys, Weights(np.full(row_count, weight)))]
    ) == bands.compute_quantile_edges([SortedScores(keys)])


@pytest.mark.parametrize("keys", [[], [3.0, 3.0]])
def test_no_rows_or_one_score_make_one_band(keys):
    assert bands.compute_quantile_edges([SortedScores(np.array(keys))]) == ()


@pytest.mark.parametrize(
    ("low_is_positive", "expected_labels"), [(False, ["≥ 2", "[1, 2)", "< 1"]), (True, ["≤ 1", "(1, 2]", "> 2"])]
)
def test_labels_are_closed_on_the_flagged_side(low_is_positive, expected_labels):
    assert Binning.from_edges([2, 1, 2], low_is_positive).format_labels() == expected_labels


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("custom_edges", [None, (-1, 0.2, 0.5, 0.7, 2)])
def test_psi_matches_brute_force_with_empty_bands_and_rows_without_outcome_or_score(custom_edges, low_is_positive):
    truth, scores = generate_scores(0, 200)
    scores[1::2] = (scores[1::2] * 0.6).round(2)
    extra = np.array([0.1, 0.2, np.nan, np.nan])
    dataset = make_binary_dataset(
        [*truth, *[False] * 4], [*scores, *extra], low_is_positive=low_is_positive, labeled=np.arange(204) < 200
    )
    dataset = with_samples(dataset, ["train", "test"] * 100 + ["test"] * 4)
    config_fields = {"models": {"a": ModelConfig(psi_edges=custom_edges)}} if custom_edges else {}
    edges = custom_edges or [
        edge if low_is_positive else -edge for edge in make_evaluator(dataset).get_binning("a").edges
    ]
    expected = compute_naive_psi(scores[::2], [*scores[1::2], *extra], edges, low_is_positive)
    assert compute_point_values(dataset, "test", **config_fields)["psi"] == pytest.approx(expected, abs=1e-12)
