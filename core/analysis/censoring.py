"""The rows of a subset whose outcome at the horizon is known, and the weights that stand for the others."""

from dataclasses import dataclass

from core.base.arrays import BoolArray, FloatArray, RowSelection, take
from core.data.dataset import Dataset
from core.stats.survival import compute_censoring_weights


@dataclass(frozen=True)
class HorizonOutcomes:
    is_known: BoolArray  # Aligned with the followed rows.
    censoring_weights: FloatArray  # Aligned with the known rows.


def resolve_horizon_outcomes(dataset: Dataset, followed_rows: RowSelection) -> HorizonOutcomes | None:
    """Return the known rows among `followed_rows`, or None if none is censored before the horizon.

    The censoring distribution is that of these rows alone, because a younger cohort is censored sooner. If no row
    reaches the horizon without an event, the rows have not matured, and none is known.
    """
    follow_up = dataset.follow_up
    if follow_up is None:
        return None
    is_known = ~take(follow_up.is_censored, followed_rows)
    if is_known.all():
        return None
    durations, has_event = take(follow_up.durations, followed_rows), take(follow_up.has_event, followed_rows)
    if not (is_known & ~(has_event & (durations <= follow_up.horizon))).any():
        is_known[:] = False
    weights = compute_censoring_weights(durations, has_event, dataset.weights[followed_rows], follow_up.horizon)
    return HorizonOutcomes(is_known, weights[is_known])
