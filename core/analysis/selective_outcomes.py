"""Detection of outcomes that exist only for the safer rows, as when rejected applicants have none."""

import numpy as np

from core.analysis.subset import Subset
from core.stats.sweep import find_quantile_keys, orient

_RISKIEST_SHARE = 0.05
# Upper limits of the labeled share on the risky side, as a multiple of that on the other side.
_MAX_SELECTIVE_RATIO = 0.5
_MAX_OVERRIDE_RATIO = 0.1
# The risky side must lack at least this many outcomes, so that outcomes missing at random do not qualify.
_MIN_MISSING_CASES = 5


def _lacks_outcomes_up_to(subset: Subset, model: str, key: float, max_ratio: float) -> bool:
    """Return True if rows with a sort key up to `key` are labeled under `max_ratio` times as often as the others."""
    partitions = subset.get_score_distribution(model).partitions
    # The partitions are the positives, the negatives and the unlabeled rows.
    risky_weights = np.array([partition.get_weight_up_to(key) for partition in partitions], float)
    safe_weights = np.array([partition.weight_sum for partition in partitions]) - risky_weights
    if not safe_weights.sum() > 0:
        return False
    expected_weight = risky_weights.sum() * safe_weights[:2].sum() / safe_weights.sum()
    has_enough_cases = expected_weight >= _MIN_MISSING_CASES * subset.dataset.unit_case_weight
    return bool(has_enough_cases and risky_weights[:2].sum() < max_ratio * expected_weight)


def _is_partly_labeled(subset: Subset, model: str) -> bool:
    return bool(subset.for_model(model).labeled_row_count) and len(subset.get_score_distribution(model).partitions) > 2


def has_selective_outcomes(subset: Subset, model: str) -> bool:
    """Return True if the rows with the riskiest scores of `model` mostly lack the outcomes that other rows have."""
    if not _is_partly_labeled(subset, model):
        return False
    partitions = subset.get_score_distribution(model).partitions
    weight_sum = sum(partition.weight_sum for partition in partitions)
    (key,) = find_quantile_keys(partitions, np.array([_RISKIEST_SHARE * weight_sum])).tolist()
    return _lacks_outcomes_up_to(subset, model, key, _MAX_SELECTIVE_RATIO)


def lacks_flagged_outcomes(subset: Subset, model: str, threshold: float) -> bool:
    """Return True if the rows that `threshold` flags have no outcomes, apart from a few overrides."""
    if not _is_partly_labeled(subset, model):
        return False
    key = orient(threshold, subset.dataset.get_model(model).low_is_positive)
    return _lacks_outcomes_up_to(subset, model, key, _MAX_OVERRIDE_RATIO)
