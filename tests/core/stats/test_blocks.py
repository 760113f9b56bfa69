"""Blockwise computations give the same result for any block size."""

import numpy as np
import pytest

from core.analysis.thresholds.cutoff_rules import select_threshold
from core.base import concurrency
from core.base.arrays import split_by_mask, take
from core.base.sorting import sort_indices
from core.data.dataset import Dataset, Model, OutputType
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.stats.metrics import RANKING
from tests.core.datasets import generate_scores, generate_weights, make_subset

SPECIAL_FLOATS = [
    0.0,
    -0.0,
    np.nan,
    -np.nan,
    np.inf,
    -np.inf,
    5e-324,
    -5e-324,
    1e308,
    1.0,
    np.nextafter(1, 2),
    np.nextafter(1, 0),
]


@pytest.mark.parametrize("seed", range(40))
def test_blockwise_operations_match_numpy(monkeypatch, seed):
    monkeypatch.setattr(concurrency, "_BLOCK_ROWS", 64)
    rng = np.random.default_rng(seed)
    size = [0, 1, 64, 1000][seed % 4]
    value_sets = (
        rng.normal(size=size),
        rng.choice(SPECIAL_FLOATS, size),
        rng.choice([-1, 1], size) + rng.random(size) * 1e-12,
    )
    values, mask = np.choose(rng.integers(0, 3, size), value_sets), rng.random(size) < seed / 39
    order = sort_indices(values)
    assert order.tolist() == np.argsort(values, kind="stable").tolist()
    np.testing.assert_array_equal(take(values, order), values[order])
    np.testing.assert_equal(split_by_mask(values, mask, negate=True), (-values[mask], -values[~mask]))


@pytest.mark.parametrize("weighting", ["none", "weight"])
@pytest.mark.parametrize("decimals", [1, 2, 12])
@pytest.mark.parametrize("seed", range(4))
def test_metrics_are_invariant_to_block_size(monkeypatch, seed, decimals, weighting):
    truth, scores = generate_scores(seed, 400, decimals)
    other_scores = scores + 0.2 * truth if seed % 2 else generate_scores(seed + 9, 400, decimals)[1]
    dataset = Dataset(
        OutputType.SCORES,
        truth,
        (Model("a", scores), Model("b", other_scores)),
        weights=generate_weights(weighting, 400),
    )

    def compute_results():
        subset = make_subset(dataset)
        metric_values = [metric.evaluate(subset.get_sweep("a")) for metric in RANKING.metrics]
        cutoff = select_threshold(subset.get_sweep("a"), Cutoff(CutoffRule.KS), 1, 1, 1)
        numbers = [
            metric_values[0].low,
            *(metric_value.value for metric_value in metric_values),
            subset.compare_aucs("a", "b").z,
        ]
        return numbers, cutoff, [gaps.dominance for gaps in subset.get_curve_gaps("a", "b")]

    numbers, *exact = compute_results()
    monkeypatch.setattr(concurrency, "_BLOCK_ROWS", 3)
    assert compute_results() == (pytest.approx(numbers, rel=1e-12), *exact)
