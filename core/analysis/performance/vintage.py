"""Cumulative event rates by age, for each cohort and each score band."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset
from core.base.arrays import Array, group_indices_by_code, take
from core.data.columns.dates import PERIODS, DateSpan, parse_span
from core.data.dataset import FollowUp
from core.stats.binning import Binning
from core.stats.plot_data.viewport import get_multiples, round_up_step
from core.stats.survival import CumulativeRate, LifeTable
from core.stats.sweep import orient

_MAX_WHOLE_AGES = 120  # Up to this, whole durations get a cell at every age.
_AGE_COUNT = 12  # The most round ages for other durations.
_BAND_COUNT = 5


@dataclass(frozen=True)
class VintageCurve:
    """The life table of one cohort or score band, which has `case_count` cases."""

    name: str
    case_count: float
    life_table: LifeTable

    def list_cells(self, ages: list[float]) -> list[CumulativeRate | None]:
        """Return the rate at each of `ages`; None beyond the longest duration."""
        return [self.life_table.estimate_rate(age) for age in ages]


def get_follow_up(evaluator: Evaluator) -> FollowUp:
    assert evaluator.dataset.follow_up is not None
    return evaluator.dataset.follow_up


def list_ages(evaluator: Evaluator) -> list[float]:
    """Return the ages of the triangle's columns, which include the horizon if any row reaches it."""
    follow_up, subset = get_follow_up(evaluator), evaluator.overall_group.subset

    def compute() -> list[float]:
        durations = take(follow_up.durations, subset.outcome_rows)
        longest_duration = float(durations.max(initial=0.0))
        if longest_duration <= _MAX_WHOLE_AGES and not (durations % 1).any():
            ages = np.arange(1.0, longest_duration + 1)
        else:
            ages = get_multiples(round_up_step(longest_duration / _AGE_COUNT), 0, longest_duration)
        rounded_ages = {float(f"{age:.12g}") for age in ages.tolist()} | {follow_up.horizon}
        return sorted(age for age in rounded_ages if 0 < age <= longest_duration)

    return subset.get_or_compute("ages", compute)


def _build_curves(subset: Subset, row_indices: Array, codes: Array, names: list[str]) -> list[VintageCurve]:
    """Return the curve of each of `names` that has rows. `codes` index `names` for each of `row_indices`."""
    follow_up, curves = subset.dataset.follow_up, []
    assert follow_up is not None
    for name, positions in zip(names, group_indices_by_code(codes, len(names)), strict=True):
        if len(positions):
            rows = take(row_indices, positions)
            weights = subset.dataset.weights[rows]
            life_table = LifeTable.from_durations(
                take(follow_up.durations, rows), take(follow_up.has_event, rows), weights
            )
            curves.append(VintageCurve(name, weights.count_cases(len(rows)), life_table))
    return curves


def _assign_cohorts(evaluator: Evaluator, row_indices: Array) -> tuple[Array, list[str]]:
    """Return each row's index into the cohort names, or -1 if it has no date, and those names in order."""
    cohort_months, grouping = get_follow_up(evaluator).cohort_months, evaluator.grouping
    if cohort_months is None:
        names = [level.name for level in grouping.period_split.levels]
        indices = [index if parse_span(name) else -1 for index, name in enumerate(names)]
        return take(np.array([*indices, -1]), take(grouping.period_split.codes, row_indices)), names
    period = max(
        grouping.column_index.get_period(str(evaluator.roles.date), grouping.config), "month", key=PERIODS.index
    )
    months, codes = np.unique(take(cohort_months, row_indices), return_inverse=True)
    month_names = [
        DateSpan.from_date(date(max(int(month // 12), 1), int(month % 12) + 1, 1), period).name
        for month in months[~np.isnan(months)].tolist()
    ]
    names = list(dict.fromkeys(month_names))
    return take(np.array([*map(names.index, month_names), -1]), codes), names


def list_cohort_curves(evaluator: Evaluator) -> list[VintageCurve]:
    """Return a curve for each period of the rows that pass the filter, scored or not; none without a date column."""
    if evaluator.dataset.follow_up is None or not evaluator.roles.date:
        return []
    subset = evaluator.overall_group.subset

    def compute() -> list[VintageCurve]:
        if not len(subset.outcome_rows):
            return []
        return _build_curves(subset, subset.outcome_rows, *_assign_cohorts(evaluator, subset.outcome_rows))

    return subset.get_or_compute(("cohort curves", evaluator.config.slicing.period), compute)


def _build_binning(evaluator: Evaluator) -> Binning:
    """Return the model's PSI bins, merged into at most five bands if there are nine or more."""
    binning = evaluator.get_binning(evaluator.model)
    if binning.categories or len(binning.edges) < 2 * _BAND_COUNT - 2:
        return binning
    partitions = evaluator.grouping.fitting_subset.get_score_distribution(evaluator.model).partitions
    filled_edges = [
        edge for edge, weight_sum in zip(binning.edges, binning.sum_weights(partitions), strict=False) if weight_sum
    ]
    step = math.ceil((len(filled_edges) + 1) / _BAND_COUNT)
    return Binning(tuple(filled_edges[step - 1 :: step]), binning.is_ascending, grades=binning.grades)


def list_band_curves(evaluator: Evaluator) -> list[VintageCurve]:
    """Return a curve for each band of the active model in the selected group, the riskiest first."""
    if evaluator.dataset.follow_up is None:
        return []
    subset, binning = evaluator.subset, _build_binning(evaluator)
    values, names = evaluator.dataset.get_model(evaluator.model).values, binning.format_labels()

    def compute() -> list[VintageCurve]:
        row_indices = subset.outcome_rows[evaluator.dataset.compute_prediction_mask(take(values, subset.outcome_rows))]
        if not len(row_indices):
            return []
        codes = np.searchsorted(binning.edges, orient(take(values, row_indices), binning.is_ascending))
        curves = _build_curves(subset, row_indices, codes, names)
        return curves[::-1] if binning.categories and evaluator.dataset.positive else curves

    return subset.get_or_compute(("band curves", evaluator.model, binning, *names), compute)
