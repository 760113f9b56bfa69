from itertools import pairwise

import numpy as np
import pytest

from core.base.arrays import Weights
from core.stats.plot_data.histogram import build_histogram, extend_to_whole_bins
from core.stats.plot_data.viewport import Viewport
from core.stats.sweep import ThresholdSweep
from core.views.chart import UNIT_RANGE, pad_range
from tests.core.datasets import generate_scores, generate_weights


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("axis_range", [UNIT_RANGE, (0.3, 0.5)])
def test_bins_close_on_the_side_of_the_threshold_rule(axis_range, low_is_positive):
    truth, scores = generate_scores(0)
    weights = generate_weights("weight", len(truth))
    points = build_histogram(
        ThresholdSweep.from_scores(truth, scores, weights, low_is_positive).positive, low_is_positive, 300
    )(Viewport(axis_range, UNIT_RANGE, 400, 300))
    edges = points.path[0][::2]
    bin_masks = [
        (a < scores) & (scores <= b) if low_is_positive else (a <= scores) & (scores < b) for a, b in pairwise(edges)
    ]
    assert edges[0] <= axis_range[0] < axis_range[1] <= edges[-1]
    assert points.y == pytest.approx(
        [np.average(row_mask[truth], weights=weights.row_weights[truth]) for row_mask in bin_masks]
    )


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("max_rating", [2, 5, 10, 23, 100])
def test_bars_of_the_extreme_ratings_are_fully_visible(low_is_positive, max_rating):
    ratings = np.array([1.0, max_rating])
    sorted_scores = ThresholdSweep.from_scores(np.ones(2, bool), ratings, Weights(), low_is_positive).positive
    axis_range = extend_to_whole_bins(pad_range(1, max_rating), (1, max_rating), low_is_positive, 2)
    x, heights = build_histogram(sorted_scores, low_is_positive, 2)(Viewport(axis_range, UNIT_RANGE, 400, 300)).outline
    assert heights.sum() == 2
    assert axis_range[0] - 1e-9 <= x[heights > 0].min() and x[heights > 0].max() <= axis_range[1] + 1e-9
