import numpy as np
import pytest
from sklearn import metrics as sk

from core.base.arrays import UNWEIGHTED, Weights
from core.base.concurrency import Cancelled, Progress
from core.stats.bootstrap import build_ranking_statistic, compute_bootstrap_intervals, run_paired_bootstrap
from core.stats.differences import ScoredRows, run_delong_test
from core.stats.metrics import ranking
from core.stats.sweep import ThresholdSweep
from tests.core.datasets import generate_scores


def compute_break_even(truth, scores, row_weights):
    """Return the break-even point of `scores` that have no ties."""
    order = np.argsort(-scores)
    return np.interp(row_weights @ truth, row_weights[order].cumsum(), (row_weights * truth)[order].cumsum()) / (
        row_weights @ truth
    )


@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
def test_break_even_interval_matches_row_bootstrap(design):
    rng = np.random.default_rng(0)
    unit = np.arange(600) // (6 if design == "clustered" else 1)
    truth, scores = (column[unit] for column in generate_scores(0, 600, 12))
    weights = {"weighted": Weights(rng.choice([1.0, 8.0], 600)), "clustered": Weights(cluster=unit)}.get(
        design, UNWEIGHTED
    )
    resampled_weights = rng.poisson(1, (1000, 600))[:, unit] * weights.to_array(600)
    resampled_values = [compute_break_even(truth, scores, row_weights) for row_weights in resampled_weights]
    result = compute_bootstrap_intervals(ThresholdSweep.from_scores(truth, scores, weights), 1000, Progress())[
        "break_even"
    ]
    assert result == pytest.approx(np.quantile(resampled_values, [0.025, 0.975]), abs=np.std(resampled_values) / 2)


def bootstrap_two_models(compute):
    """Return two models' scored rows, and the bootstrap difference of the ranking metric `compute`."""
    truth, scores = generate_scores(0, 500, 2)
    points = np.random.default_rng(1).normal(-scores, 0.1)
    pair = (
        ScoredRows(ThresholdSweep.from_scores(truth, scores), truth, scores),
        ScoredRows(ThresholdSweep.from_scores(truth, points, UNWEIGHTED, True), truth, points),
    )
    return pair, run_paired_bootstrap(
        *(build_ranking_statistic(scored_rows, compute) for scored_rows in pair), 500, UNWEIGHTED, 400, Progress()
    )


def test_a_resampled_difference_has_scikit_learns_value():
    (a, b), result = bootstrap_two_models(ranking.average_precision)
    expected = sk.average_precision_score(a.truth, a.scores) - sk.average_precision_score(b.truth, -b.scores)
    assert result.value == pytest.approx(expected, abs=1e-12)


def test_bootstrap_auc_difference_approximates_delong():
    pair, result = bootstrap_two_models(ranking.roc_auc)
    delong = run_delong_test(*pair, UNWEIGHTED)
    assert result.z == pytest.approx(delong.z, rel=0.1)
    assert (result.low, result.high) == pytest.approx((delong.low, delong.high), abs=(delong.high - delong.low) / 8)


def test_there_is_no_interval_with_one_row_in_a_class():
    assert (
        compute_bootstrap_intervals(ThresholdSweep.from_scores(np.arange(5) < 1, np.arange(5.0)), 10, Progress()) == {}
    )


def test_bootstrap_can_be_cancelled():
    progress = Progress()
    progress.cancelled = True
    with pytest.raises(Cancelled):
        compute_bootstrap_intervals(ThresholdSweep.from_scores(*generate_scores(0)), 10, progress)
