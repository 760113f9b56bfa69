"""What a second score, such as a vendor's, adds to the first."""

from dataclasses import dataclass

import numpy as np

from core.analysis.subset import Subset
from core.base.arrays import sum_weights, take
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, make_proportion
from core.stats.differences import Difference, ScoredRows, run_delong_test
from core.stats.metrics import ranking
from core.stats.score_combination import combine_scores
from core.stats.sweep import ThresholdSweep, orient


@dataclass(frozen=True)
class IncrementalValue:
    """All values are of the rows with an outcome and the first score."""

    coverage: MetricValue  # The share that has the second score.
    missed_event_rate: MetricValue
    auc_gain: Difference
    ks_gain: float | None


@cache_on_instance
def compute_incremental_value(subset: Subset, first_model: str, second_model: str) -> IncrementalValue:
    subset, second = subset.for_model(first_model), subset.dataset.get_model(second_model)
    truth, weights, first_sweep = subset.truth, subset.weights, subset.get_sweep(first_model)
    second_keys = np.asarray(orient(take(second.values, subset.labeled_rows), second.low_is_positive))
    is_missed = np.isnan(second_keys)
    covered_weight, missed_weight, missed_events = (
        float(sum_weights(weights[mask].row_weights, int(np.count_nonzero(mask))))
        for mask in (~is_missed, is_missed, is_missed & truth)
    )
    coverage = make_proportion(covered_weight, covered_weight + missed_weight)
    missed_event_rate = make_proportion(missed_events, missed_weight)
    if not (covered_weight and first_sweep.positives and first_sweep.negatives):
        return IncrementalValue(coverage, missed_event_rate, Difference(), None)
    logits = combine_scores(truth, subset.get_sort_keys(first_model), second_keys, weights.row_weights)
    combined_sweep = ThresholdSweep.from_scores(truth, logits, weights)
    auc_gain = run_delong_test(
        ScoredRows(combined_sweep, truth, logits),
        ScoredRows(first_sweep, truth, subset.get_predictions(first_model)),
        weights,
    )
    return IncrementalValue(coverage, missed_event_rate, auc_gain, ranking.ks(combined_sweep) - ranking.ks(first_sweep))
