"""Reduce periodic snapshots, with a row for each id and age, to one duration for each id."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import Array, BoolArray, FloatArray, take
from core.base.i18n import LazyString
from core.base.messages import SuggestedAction
from core.base.sorting import sort_indices
from core.data.build.context import LoadContext
from core.data.columns.clusters import find_clusters
from core.data.dataset import Dataset, FollowUp
from core.data.variables.column_index import ColumnIndex, ColumnTypeResolver
from core.settings.roles import NO_COLUMN

# Each candidate costs a pass over the file.
_MAX_ID_CANDIDATES = 3
# The minimum fractions of the rows that follow another row of their id, and of those that do so after the usual step.
_MIN_REPEAT_SHARE, _MIN_REGULAR_SHARE = 1 / 3, 0.8


@dataclass(frozen=True)
class Snapshots:
    """The rows that have an age, in order of the id in `id_column` and then of age."""

    id_column: str
    row_indices: Array
    is_first: BoolArray  # Whether each of `row_indices` is the first of its id.

    @cached_property
    def _starts(self) -> Array:
        return np.flatnonzero(self.is_first)

    def compute_steps(self, values: Array) -> Array:
        """Return the change in the dataset-wide `values` between successive snapshots of an id."""
        return np.diff(take(values, self.row_indices))[~self.is_first[1:]]

    def is_constant(self, values: Array) -> bool:
        """Return True if the dataset-wide `values` mostly stay the same within an id."""
        return bool(np.mean(self.compute_steps(values) == 0) >= _MIN_REGULAR_SHARE)

    def find_first(self, mask: BoolArray, default_rows: Array | None = None) -> Array:
        """Return each id's first row in `mask`; if it has none, its entry of `default_rows`, else its first row."""
        row_count = len(self.row_indices)
        positions = np.where(take(mask, self.row_indices), np.arange(row_count), row_count)
        first_positions = np.minimum.reduceat(positions, self._starts)
        if default_rows is None:
            default_rows = self.row_indices[self._starts]
        return np.where(first_positions < row_count, self.row_indices.take(first_positions, mode="clip"), default_rows)

    def find_last(self, mask: BoolArray) -> Array:
        """Return each id's last row in `mask`, or its first row if it has none."""
        positions = np.where(take(mask, self.row_indices), np.arange(len(self.row_indices)), 0)
        return self.row_indices[np.maximum(np.maximum.reduceat(positions, self._starts), self._starts)]


def read_month_numbers(context: LoadContext, dataset: Dataset, column: str) -> FloatArray:
    """Return 12 × year + month − 1 for each date in `column`, or NaN. Raise InputError if it holds no dates."""
    column_index = ColumnIndex(context.columns, ColumnTypeResolver(context.profile, context.roles), dataset)
    months = [
        12 * span.start.year + span.start.month - 1 if span else np.nan for span in column_index.parse_dates(column)
    ]
    return take(np.array(months, float), column_index.compute_date_ranks(column)[0])


def _list_id_columns(context: LoadContext) -> list[str]:
    """Return the columns that may identify what a snapshot is of. Those named after a loan come first."""
    roles = context.roles
    if roles.cluster == NO_COLUMN:
        return []
    # A saved analysis sets aside every column that has no role.
    names = [
        column.name
        for column in context.profile.list_columns_except(replace(roles, set_aside=()).reserved_columns)
        if keywords.is_id(column.name) or keywords.PERSON.matches(column.name) or keywords.LOAN.matches(column.name)
    ]
    names.sort(key=lambda name: not keywords.LOAN.occurs_in(name))
    return [*filter(None, [roles.cluster]), *names][:_MAX_ID_CANDIDATES]


def find_snapshots(context: LoadContext, dataset: Dataset, ages: FloatArray) -> Snapshots | None:
    """Return the snapshots if an id recurs at evenly spaced `ages`, and None if each row has its own duration."""
    has_age = ~np.isnan(ages) if dataset.population is None else ~np.isnan(ages) & dataset.population
    for column in _list_id_columns(context):
        clusters = find_clusters(context.columns, column, context.profile.progress)
        if clusters is None:
            continue
        row_indices = np.flatnonzero(has_age)
        row_indices = take(row_indices, sort_indices(take(ages, row_indices)))
        row_indices = take(row_indices, sort_indices(take(clusters.codes, row_indices)))
        snapshots = Snapshots(column, row_indices, np.diff(take(clusters.codes, row_indices), prepend=-1) != 0)
        steps = snapshots.compute_steps(ages)
        if len(steps) <= _MIN_REPEAT_SHARE * len(row_indices):
            continue
        usual_step = np.median(steps)
        # The tolerance admits the lengths of the months, for ages in days.
        if usual_step > 0 and np.mean(np.isclose(steps, usual_step, rtol=0.11)) >= _MIN_REGULAR_SHARE:
            return snapshots
    return None


def _compute_cohort_months(
    context: LoadContext, dataset: Dataset, snapshots: Snapshots, ages: FloatArray
) -> FloatArray | None:
    """Return each row's month number at age 0 if the date column is that of the snapshot, and otherwise None."""
    if not context.roles.date:
        return None
    months = read_month_numbers(context, dataset, context.roles.date) - ages
    return months if snapshots.is_constant(months) else None


def collapse_snapshots(
    context: LoadContext, dataset: Dataset, follow_up: FollowUp, snapshots: Snapshots, has_outcome: BoolArray
) -> tuple[Dataset, FollowUp]:
    """Return the dataset whose population is each id's first usable snapshot, and the follow-up of those rows.

    An id is followed to its first event, or else to its last snapshot in `has_outcome`. An id that enters after
    the first step is excluded, because it may have had its event before.
    """
    ages, log = follow_up.durations, context.exclusion_log
    case_rows = snapshots.find_first(log.is_included)
    is_event = follow_up.has_event & has_outcome
    exit_rows = snapshots.find_first(is_event, snapshots.find_last(has_outcome))
    durations, has_event = ages.copy(), np.zeros(len(ages), bool)
    durations[case_rows], has_event[case_rows] = ages[exit_rows], is_event[exit_rows]
    entry_ages = ages[snapshots.row_indices[snapshots.is_first]]
    is_late = entry_ages > max(entry_ages.min(), 1.11 * np.median(snapshots.compute_steps(ages)))
    is_case = np.zeros(len(ages), bool)
    is_case[case_rows] = True
    log.exclude(LazyString("further snapshot of the same id"), ~is_case)
    log.exclude(LazyString("earlier snapshots are missing"), case_rows[is_late], follow_up.column)
    is_case[case_rows[is_late]] = False
    context.add_inference(
        LazyString("the rows are snapshots of each “{column}”", column=snapshots.id_column),
        LazyString(
            "Each of the {n} ids counts once, with its first prediction, until its first event or its last snapshot.",
            n=f"{len(case_rows):,}",
        ),
        SuggestedAction(LazyString("One case per row"), "--no-cluster", {"cluster": NO_COLUMN}),
    )
    follow_up = replace(
        follow_up,
        durations=durations,
        has_event=has_event,
        snapshot_id=snapshots.id_column,
        cohort_months=_compute_cohort_months(context, dataset, snapshots, ages),
    )
    return replace(dataset, population=is_case), follow_up
