"""The latest periods, whose outcomes are recorded but still lack events."""

from dataclasses import dataclass, replace

import numpy as np

from core.analysis.grouping import Group, Grouping
from core.analysis.subset import Subset
from core.base.concurrency import cache_on_instance
from core.data.dataset import OutputType
from core.settings.evaluation_config import Condition, Operator
from core.stats import bands
from core.stats.maturity import find_decline_start
from core.stats.metrics.calibration import compute_expected_events


@dataclass(frozen=True)
class MaturityDecline:
    """Observed ÷ expected falls steadily from `first_period` to `last_period`."""

    first_period: Group
    last_period: Group
    earlier_ratio: float  # Observed ÷ expected before `first_period`.
    last_ratio: float


def _compute_expected_events(grouping: Grouping, model: str, subset: Subset) -> float:
    """Return the sum of the probabilities, or for other scores the events at the whole file's rate in each decile."""
    if subset.dataset.has_probabilities(model):
        return compute_expected_events(subset.get_probabilities(model))
    all_rows = grouping.unfiltered_subset
    binning = all_rows.get_default_binning(model)
    weight_sums = np.add(*bands.sum_class_weights(subset.get_sweep(model), binning.edges))
    return float(np.nansum(weight_sums * all_rows.compute_event_rates(model, binning)))


@cache_on_instance
def find_maturity_decline(grouping: Grouping, model: str) -> MaturityDecline | None:
    """Return the decline in the labeled periods that pass the filter, or None."""
    if grouping.subset_cache.dataset.output is not OutputType.SCORES or not grouping.has_periods:
        return None
    labeled_periods = (period for period in grouping.dated_periods if period.subset.for_model(model).labeled_row_count)
    expected_events = {period: _compute_expected_events(grouping, model, period.subset) for period in labeled_periods}
    periods = [period for period, count in expected_events.items() if count > 0]
    if not periods:
        return None
    all_rows = grouping.overall_group.subset.for_model(model)
    # Weight sums become counts of independent cases.
    scale = all_rows.effective_size * all_rows.labeled_row_count / all_rows.row_count
    scale /= all_rows.get_sweep(model).weight_sum
    observed = scale * np.array([period.subset.get_sweep(model).positives for period in periods])
    expected = scale * np.array([expected_events[period] for period in periods])
    start = find_decline_start(observed, expected)
    if start is None:
        return None
    earlier_ratio = float(observed[:start].sum() / expected[:start].sum())
    if not grouping.subset_cache.dataset.has_probabilities(model):
        expected, earlier_ratio = expected * earlier_ratio, 1.0
    return MaturityDecline(periods[start], periods[-1], earlier_ratio, float(observed[-1] / expected[-1]))


def _select_by_date(grouping: Grouping, group: Group, operator: Operator, period: Group) -> Subset:
    condition = Condition(str(grouping.roles.date), operator, (str(period.name),))
    return grouping.subset_cache.get_subset(group.subset.row_filter | {condition})


@cache_on_instance
def has_immature_outcomes(grouping: Grouping, model: str, group: Group) -> bool:
    """Return True if `group` has labeled rows in the periods of `find_maturity_decline`."""
    decline = find_maturity_decline(grouping, model)
    if decline is None:
        return False
    return bool(_select_by_date(grouping, group, ">=", decline.first_period).labeled_row_count)


def select_mature_rows(grouping: Grouping, model: str, group: Group) -> Group:
    """Return `group` without its immature periods, which may leave no rows; `group` itself if it has none."""
    decline = find_maturity_decline(grouping, model)
    if decline is None or not has_immature_outcomes(grouping, model, group):
        return group
    return replace(group, subset=_select_by_date(grouping, group, "<", decline.first_period))
