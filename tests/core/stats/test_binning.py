import numpy as np
import pytest

from core.stats.binning import Binning
from core.stats.sweep import SortedScores


def count_by_bin(reference, values=None, is_ascending=True):
    """Return the non-zero counts of `values` (default: `reference`) by label, in bins fitted on `reference`."""

    def make_partitions(numbers):
        return [SortedScores.from_unsorted(np.array(numbers, float) * (1 if is_ascending else -1))]

    binning = Binning.from_quantiles(make_partitions(reference), is_ascending)
    weight_sums = binning.sum_weights(make_partitions(reference if values is None else values))
    return {
        name: weight_sum
        for name, weight_sum in zip(binning.format_labels(), weight_sums.tolist(), strict=True)
        if weight_sum
    }


@pytest.mark.parametrize("is_ascending", [True, False])
def test_seven_grades_are_seven_bins_however_unequal(is_ascending):
    counts = {1: 2, 2: 3, 3: 500, 4: 400, 5: 90, 6: 4, 7: 1}
    assert count_by_bin(np.repeat(list(counts), list(counts.values())), is_ascending=is_ascending) == {
        str(k): n for k, n in counts.items()
    }


@pytest.mark.parametrize("is_ascending", [True, False])
def test_constant_reference_has_bins_on_both_sides(is_ascending):
    assert count_by_bin([0] * 50, [-1, 0, 1, 100], is_ascending) == {"< 0": 1, "0": 1, "> 0": 2}


def test_frequent_value_gets_its_own_bin():
    values = [*range(1, 41), *[50] * 20, *range(61, 101)]
    assert count_by_bin(values) == {
        "≤ 10": 10,
        "(10, 20]": 10,
        "(20, 30]": 10,
        "(30, 40]": 10,
        "50": 20,
        "(50, 70]": 10,
        "(70, 80]": 10,
        "(80, 90]": 10,
        "> 90": 10,
    }
    assert count_by_bin(values, [45, 55]) == {"(40, 50)": 1, "(50, 70]": 1}


@pytest.mark.parametrize("is_ascending", [True, False])
@pytest.mark.parametrize("distinct_count", [7, 60])
@pytest.mark.parametrize("digits", [4, 17])
def test_a_float32_round_trip_moves_no_row(is_ascending, distinct_count, digits):
    generator = np.random.default_rng(0)
    scores = generator.choice(generator.random(distinct_count).round(digits), 2000)
    rounded_scores = scores.astype(np.float32).astype(float)
    assert count_by_bin(scores, rounded_scores, is_ascending) == count_by_bin(scores, scores, is_ascending)
    assert count_by_bin(rounded_scores, scores, is_ascending) == count_by_bin(
        rounded_scores, rounded_scores, is_ascending
    )


def test_saturated_probabilities_keep_their_deciles():
    assert list(count_by_bin(1 - np.arange(1000) * 1e-9).values()) == [100] * 10


def test_the_margin_is_hidden_after_edges_are_saved_and_restored():
    binning = Binning.from_quantiles([SortedScores.from_unsorted(np.array([-0.35, -0.2, -0.05]))], is_ascending=False)
    restored = Binning.from_edges(binning.score_edges, is_ascending=False)
    assert restored.cut_points == (0.05, 0.2, 0.35)
    assert restored.format_labels()[:4] == ["> 0.35", "0.35", "(0.2, 0.35)", "0.2"]
