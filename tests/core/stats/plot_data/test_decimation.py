import numpy as np
import pytest
from scipy.spatial import KDTree

from core.stats.metrics import threshold
from core.stats.plot_data.decimation import CurveSampler
from core.stats.plot_data.viewport import Viewport
from core.stats.sweep import ConfusionCounts, ThresholdSweep
from core.views.chart import UNIT_RANGE
from tests.core.datasets import generate_scores, generate_weights

CURVES = {
    "roc": (threshold.fpr.compute_array, threshold.recall.compute_array, "none"),
    "pr": (threshold.recall.compute_array, threshold.precision.compute_array, "rise-first"),
    "gains": (threshold.flagged_rate.compute_array, threshold.recall.compute_array, "none"),
    "f1 by threshold": (None, threshold.f1.compute_array, "run-first"),
}


def compute_exact_path(name, truth, scores, row_weights, low_is_positive, sentinel_threshold):
    distinct, index = np.unique(scores if low_is_positive else -scores, return_inverse=True)
    tp, fp = (np.append(0, np.bincount(index, row_weights * members).cumsum()) for members in (truth, ~truth))
    counts, (x_quantity, y_quantity, steps) = ConfusionCounts(tp, fp, tp[-1] - tp, fp[-1] - fp), CURVES[name]
    x, y = (
        x_quantity(counts) if x_quantity else np.append(sentinel_threshold, distinct if low_is_positive else -distinct),
        y_quantity(counts),
    )
    if steps != "none":
        corners = (x[:-1], y[1:]) if steps == "rise-first" else (x[1:], y[:-1])
        x, y = (
            np.insert(coordinates, np.arange(1, len(coordinates)), corner)
            for coordinates, corner in zip((x, y), corners, strict=True)
        )
    return x[~np.isnan(y)], y[~np.isnan(y)]


def sample_visible_path(path, viewport, margin):
    """Return points along `path`, 0.1 pixel apart, that are within `margin` pixels of the viewport."""
    x, y = viewport.to_pixels(*path)
    arc_lengths = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    sample_positions = np.append(np.arange(0, arc_lengths[-1], 0.1), arc_lengths[-1])
    points = np.column_stack([np.interp(sample_positions, arc_lengths, coordinates) for coordinates in (x, y)])
    return points[((points >= -margin) & (points <= np.add((viewport.width, viewport.height), margin))).all(axis=1)]


@pytest.mark.parametrize("zoom", [1, 40])
@pytest.mark.parametrize(
    ("decimals", "weighting", "low_is_positive"), [(12, "none", False), (12, "weight", True), (2, "none", True)]
)
@pytest.mark.parametrize("name", CURVES)
def test_the_drawn_curve_is_within_a_pixel_of_the_exact_one(name, decimals, weighting, low_is_positive, zoom):
    truth, scores = generate_scores(0, 30_000, decimals)
    weights = generate_weights(weighting, len(truth))
    sweep = ThresholdSweep.from_scores(truth, scores, weights, low_is_positive)
    exact = compute_exact_path(
        name, truth, scores, weights.to_array(len(truth)), low_is_positive, sweep.orient(sweep.key_flagging_none)
    )
    zoomed_ranges = [
        (coordinates[len(coordinates) // 50] - 0.5 / zoom, coordinates[len(coordinates) // 50] + 0.5 / zoom)
        for coordinates in exact
    ]
    viewport = Viewport(*(zoomed_ranges if zoom > 1 else (UNIT_RANGE, UNIT_RANGE)), 400, 300)
    decimated = CurveSampler(sweep, *CURVES[name])(viewport).path
    assert len(decimated[0]) < 3000
    for source, target in ((decimated, exact), (exact, decimated)):
        assert (
            KDTree(sample_visible_path(target, viewport, 2)).query(sample_visible_path(source, viewport, 0))[0].max()
            < 1
        )


def test_each_point_carries_the_threshold_that_gives_it():
    sweep = ThresholdSweep.from_scores(*generate_scores(0))
    points = CurveSampler(sweep, *CURVES["roc"])(Viewport(UNIT_RANGE, UNIT_RANGE, 400, 300))
    assert [
        threshold.recall(sweep.compute_counts(point_threshold)) for point_threshold in points.thresholds
    ] == points.y.tolist()


@pytest.mark.parametrize("truth", [[], [False, False]])
def test_an_undefined_curve_has_no_points(truth):
    sweep = ThresholdSweep.from_scores(np.array(truth, bool), np.arange(len(truth)) / 2)
    assert not len(CurveSampler(sweep, *CURVES["roc"])(Viewport(UNIT_RANGE, UNIT_RANGE, 400, 300)).path[0])
