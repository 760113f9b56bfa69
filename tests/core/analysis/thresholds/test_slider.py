import numpy as np
import pytest

from core.analysis.thresholds.cutoff_rules import round_threshold
from core.analysis.thresholds.slider import (
    MAX_POSITION,
    SliderScale,
    build_threshold_scale,
    build_tolerance_scale,
    step_threshold,
)
from core.stats.sweep import ThresholdSweep
from tests.core.datasets import (
    flag_scores,
    generate_regression_dataset,
    generate_scores,
    make_binary_dataset,
    make_regression_dataset,
    make_subset,
)

TRUTH, BASE_SCORES = generate_scores(0, 2000, 12)
FLOAT_MAX = np.finfo(float).max
SCORES = {
    "probabilities": BASE_SCORES,
    "bunched near zero": BASE_SCORES**25,
    "points": (600 + 50 * BASE_SCORES).round(),
    "hard labels": BASE_SCORES.round(),
    "constant": np.full(2000, 0.3),
    "zero": np.zeros(2000),
    "negative": -1000 * BASE_SCORES,
    "offset": 1e12 + BASE_SCORES,
    "last digits": 1 + (BASE_SCORES * 8).round() * 2.0**-52,
    "tiny": BASE_SCORES * 1e-300,
    "subnormal": (BASE_SCORES * 8).round() * 5e-324,
    "huge": BASE_SCORES * 1e300,
    "both extremes": np.append(BASE_SCORES[2:], [1e308, -1e308]),
    "near the largest": (0.5 + 0.49 * BASE_SCORES) * FLOAT_MAX,
    "the largest": np.append(BASE_SCORES[2:], [FLOAT_MAX, -FLOAT_MAX]),
}
both_directions = pytest.mark.parametrize("low_is_positive", [False, True])


def build_scores_sweep_and_scale(name, low_is_positive):
    sweep = make_subset(make_binary_dataset(TRUTH, SCORES[name], low_is_positive=low_is_positive)).get_sweep("a")
    return SCORES[name], sweep, build_threshold_scale(sweep)


@pytest.mark.parametrize("name", SCORES)
@both_directions
def test_scale_is_monotonic_and_spans_all_scores(name, low_is_positive):
    scores, _, scale = build_scores_sweep_and_scale(name, low_is_positive)
    thresholds = np.array([scale.to_value(position) for position in range(MAX_POSITION + 1)])
    assert np.isfinite(thresholds).all()
    assert (thresholds[1:] >= thresholds[:-1]).all()
    # No finite threshold lies beyond the largest float.
    min_flagged_count = int(name == "the largest")
    assert [flag_scores(scores, threshold, low_is_positive).sum() for threshold in thresholds[[0, -1]]] == (
        [min_flagged_count, 2000] if low_is_positive else [2000, min_flagged_count]
    )


@pytest.mark.parametrize("name", ["probabilities", "bunched near zero", "points", "negative", "tiny", "huge"])
@both_directions
def test_position_round_trips_through_value(name, low_is_positive):
    scale = build_scores_sweep_and_scale(name, low_is_positive)[2]
    assert all(scale.to_position(scale.to_value(position)) == position for position in range(MAX_POSITION + 1))


@pytest.mark.parametrize("name", ["bunched near zero", "both extremes"])
@both_directions
def test_no_position_skips_many_rows_for_skewed_scores(name, low_is_positive):
    scores, _, scale = build_scores_sweep_and_scale(name, low_is_positive)
    shares = [
        flag_scores(scores, scale.to_value(position), low_is_positive).mean() for position in range(MAX_POSITION + 1)
    ]
    assert np.abs(np.diff(shares)).max() < 0.01


@pytest.mark.parametrize("step_count", [10, -10, 1, -1])
@pytest.mark.parametrize("name", [name for name in SCORES if name != "the largest"])
@both_directions
def test_each_key_step_changes_a_row_until_the_end(name, step_count, low_is_positive):
    scores, sweep, scale = build_scores_sweep_and_scale(name, low_is_positive)
    end = 2000 if (step_count > 0) == low_is_positive else 0
    for position in range(0, MAX_POSITION + 1, 20):
        start = scale.to_value(position)
        before, after = (
            flag_scores(scores, threshold, low_is_positive).sum()
            for threshold in (start, step_threshold(sweep, scale, start, step_count))
        )
        assert abs(end - after) < abs(end - before) or before == after == end


@pytest.mark.parametrize("dataset", [generate_regression_dataset(0), make_regression_dataset([1, 2], [1, 2])])
def test_the_tolerance_runs_from_zero_to_the_largest_error(dataset):
    scale, largest = build_tolerance_scale(make_subset(dataset)), np.abs(dataset.truth - dataset.models[0].values).max()
    assert (scale.to_value(0), scale.to_value(MAX_POSITION)) == (0, largest or 1)


def test_tolerance_scale_excludes_overflowing_error():
    assert (
        build_tolerance_scale(make_subset(make_regression_dataset([1e308, 1], [-1e308, 3]))).to_value(MAX_POSITION) == 2
    )


@pytest.mark.parametrize("low_is_positive", [False, True])
def test_rounded_threshold_is_shorter_and_flags_same_rows(low_is_positive):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=300)
    sweep = ThresholdSweep.from_scores(rng.random(300) < 0.3, scores, low_is_positive=low_is_positive)
    rounded = [round_threshold(sweep, score) for score in scores.tolist()]
    assert [sweep.compute_counts(threshold) for threshold in rounded] == [
        sweep.compute_counts(score) for score in scores
    ]
    assert np.median([len(repr(threshold)) for threshold in rounded]) < 8


def test_nearly_equal_values_have_ordered_positions():
    scale = SliderScale.from_samples(np.array([0.0, 2e-320, 1.0]), 0.0, 1e299)
    assert scale.to_position(0.0) <= scale.to_position(1e-320) <= scale.to_position(2e-320) < scale.to_position(1e299)
