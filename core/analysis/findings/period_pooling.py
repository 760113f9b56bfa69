"""Pooling of consecutive periods that are too small to test alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.analysis.grouping import Group
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.analysis.subset import Subset
from core.analysis.tasks import detect_task

MIN_CLASS_CASES = 5  # Of each class, for a test of the AUC.


def _merge_periods(periods: Sequence[Group]) -> Group:
    first = periods[0]
    if len(periods) == 1:
        return first
    subsets = (period.subset for period in periods)
    row_indices = np.sort(
        np.concatenate([subset.to_dataset_indices(np.arange(subset.row_count)) for subset in subsets])
    )
    return replace(first, subset=Subset(first.subset.dataset, first.subset.row_filter, row_indices))


def pool_small_periods(periods: Sequence[Group]) -> dict[Group, Group]:
    """Return runs of `periods` that each hold enough labeled cases to test, mapped to their first period."""
    runs: list[list[Group]] = []
    pending: list[Group] = []
    case_count, class_counts = 0.0, np.zeros(2)
    for period in periods:
        if not period.subset.labeled_row_count:
            continue
        pending.append(period)
        case_count += period.subset.labeled_case_count
        class_counts += detect_task(period.subset.dataset).count_class_cases(period.subset)
        if case_count >= MIN_GROUP_CASES and class_counts.min() >= MIN_CLASS_CASES:
            runs.append(pending)
            pending, case_count, class_counts = [], 0.0, np.zeros(2)
    if runs:
        runs[-1] += pending
    elif pending:
        runs.append(pending)
    return {_merge_periods(run): run[0] for run in runs}
