"""Filtering and grouping of the rows, and the reference that each group is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import accumulate
from statistics import median

from core.analysis.subset import Subset
from core.analysis.subset_cache import SubsetCache
from core.base.arrays import count_codes
from core.base.concurrency import Progress, cache_on_instance
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.dates import parse_span
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.data.filters import ALL_ROWS, BLANK, Level, RowFilter, Split, format_filter
from core.data.variables.column_index import ColumnIndex
from core.settings.evaluation_config import ALL_SAMPLES, Condition, GroupingConfig
from core.settings.roles import Roles


def get_period_start(name: str | None) -> date:
    """Return the sort key of a period name: its first day, or `date.max` so that undated names sort last."""
    span = parse_span(str(name))
    return span.start if span else date.max


def _pool_earliest_periods(split: Split) -> Level:
    """Return the first level of the date `split`, pooled with the next ones if it has under half of the median's rows.

    The pool ends with the period that brings it to the median, and leaves at least one period to compare.
    """
    row_counts = count_codes(split.codes + 1, len(split.levels) + 1)[1:].tolist()
    row_counts = [count for level, count in zip(split.levels, row_counts, strict=True) if parse_span(level.name)]
    if len(row_counts) < 3 or not parse_span(split.levels[0].name) or 2 * row_counts[0] >= median(row_counts):
        return split.levels[0]
    median_count = median(row_counts)
    period_count = 1 + sum(total < median_count for total in accumulate(row_counts[:-2]))
    names = tuple(level.name for level in split.levels[:period_count])
    return Level(f"{names[0]} – {names[-1]}", frozenset({Condition(split.column, "=", names)}))


def _is_within(row_filter: RowFilter, level: Level) -> bool:
    """Return True if `row_filter` selects `level`, or some of the periods that it pools."""
    if row_filter == level.row_filter or not len(row_filter) == len(level.row_filter) == 1:
        return row_filter == level.row_filter
    (inner,), (outer,) = row_filter, level.row_filter
    is_same_column = inner.column == outer.column and inner.operator == outer.operator == "="
    return is_same_column and set(inner.values) <= set(outer.values)


@dataclass(frozen=True, eq=False)
class Group:
    """A sample, period, fold or segment. With no `name`, it is all rows that pass the filter."""

    name: str | None
    subset: Subset
    levels: dict[str, Level] = field(default_factory=dict)  # By column.
    reference: Group | None = None  # The live group that it is compared with.


class Grouping:
    """The groups of a dataset under one `GroupingConfig`.

    It keeps references to its groups, so that the cache cannot evict rows that the slider is reading.
    """

    def __init__(self, subset_cache: SubsetCache, config: GroupingConfig) -> None:
        self.subset_cache, self.config = subset_cache, config
        column_index = subset_cache.dataset.column_index
        self.roles = column_index.roles if column_index else Roles()
        self.row_filter: RowFilter = frozenset(config.where)

    @property
    def column_index(self) -> ColumnIndex:
        assert self.subset_cache.dataset.column_index is not None
        return self.subset_cache.dataset.column_index

    def prepare(self, progress: Progress) -> None:
        """Read the columns that `config` names. Raise `InputError` if the filter or the grouping is invalid."""
        if self.subset_cache.dataset.column_index is None:
            return
        self.column_index.read_columns(self.config, progress)
        for condition in self.row_filter:
            self.column_index.require_values(condition)
        if not self.overall_group.subset.row_count:
            raise InputError(LazyString("No row has {filter}.", filter=format_filter(self.row_filter)), "where")
        if self.roles.date and self.config.period:
            self._get_split(self.roles.date)  # Raises InputError if there are too many periods.
        self.get_segments(self.selected_group)
        _ = self.has_periods, self.comparison_samples, self.column_index.suggested_segment

    def _get_split(self, column: str) -> Split:
        return self.column_index.get_split(column, self.config)

    @property
    def period_split(self) -> Split:
        """The split of the date column, which must exist."""
        return self._get_split(str(self.roles.date))

    def _find_level(self, column: str, name: str | None) -> Level | None:
        """Return the level `name` of `column`, or its first level if `name` is None.

        The lookup is independent of how the column is currently split, so that changing the split moves no cutoff.
        """
        if name is None:
            return self._get_split(column).levels[0]
        if self.column_index.type_resolver.is_date(column) and (span := parse_span(name, self.roles.date_order)):
            level = Level.from_value(column, span.name)
            return level if self.subset_cache.get_subset(level.row_filter).row_count else None
        for config in (self.config, GroupingConfig(binned=(column,)), GroupingConfig(unbinned=(column,))):
            if match := self.column_index.get_split(column, config).find_level(name):
                return match
        return None

    @cached_property
    def explicit_baseline(self) -> tuple[str, Level] | None:
        """The column and the level of the user's baseline; None if it is not set or not found."""
        if (baseline := self.config.baseline) is None:
            return None
        columns = [baseline.column] if baseline.column else [*self.config.segments, self.roles.sample, self.roles.date]
        for column in filter(None, columns):
            if level := self._find_level(column, baseline.level):
                return column, level
        return None

    @cached_property
    def baseline(self) -> tuple[str, Level] | None:
        """The column and the level of the live reference: the user's baseline, else the training sample."""
        if self.explicit_baseline or not self.roles.sample:
            return self.explicit_baseline
        first_level = self._get_split(self.roles.sample).levels[0]
        is_training = detect_sample_kind(first_level.name) in (SampleKind.TRAINING, SampleKind.DEVELOPMENT)
        return (self.roles.sample, first_level) if is_training else None

    @cached_property
    def unfiltered_subset(self) -> Subset:
        return self.subset_cache.get_subset(ALL_ROWS)

    @cached_property
    def fitting_subset(self) -> Subset:
        """The rows on which cutoff rules and bands are fitted, regardless of the filter and the grouping."""
        return self.subset_cache.pin(self.baseline[1].row_filter if self.baseline else ALL_ROWS)

    @cached_property
    def reference_filter(self) -> RowFilter:
        """The filter conditions that also apply to the reference.

        Conditions on the sample, date, fold and baseline columns are excluded, because they would make it empty.
        """
        excluded_columns = {self.roles.sample, self.roles.date, self.roles.fold, self.baseline and self.baseline[0]}
        return frozenset(condition for condition in self.row_filter if condition.column not in excluded_columns)

    def _build_reference_group(self, column: str, level: Level) -> Group:
        return Group(
            level.name, self.subset_cache.get_subset(level.row_filter | self.reference_filter), {column: level}
        )

    @cached_property
    def reference(self) -> Group | None:
        return self._build_reference_group(*self.baseline) if self.baseline else None

    @cache_on_instance
    def get_reference_for(self, column: str) -> Group:
        """Return the reference for the levels of `column`: the live reference, else the column's first level."""
        if self.reference:
            return self.reference
        if column == self.roles.date:
            return self._build_reference_group(column, _pool_earliest_periods(self.period_split))
        return self._build_reference_group(column, self._get_split(column).levels[0])

    @cached_property
    def group_to_freeze(self) -> Group:
        """The live reference, else all rows that pass `reference_filter`."""
        return self.reference or Group(None, self.subset_cache.get_subset(self.reference_filter))

    @cached_property
    def overall_group(self) -> Group:
        """All rows that pass the filter. If it selects some samples or periods, the group has their reference."""
        excluded_conditions = sorted(self.row_filter - self.reference_filter)
        reference = None
        if excluded_conditions and excluded_conditions[0].column != self.roles.fold:
            reference = self.get_reference_for(excluded_conditions[0].column)
            (level,) = reference.levels.values()
            if _is_within(frozenset(excluded_conditions), level):  # These rows are the reference.
                reference = None
        return Group(None, self.subset_cache.get_subset(self.row_filter), reference=reference)

    def _build_groups(self, parent: Group, columns: Sequence[str], reference: Group | None) -> list[Group]:
        groups = []
        for levels, subset in self.subset_cache.split_subset(
            parent.subset, [self._get_split(column) for column in columns]
        ):
            by_column = dict(zip(columns, levels, strict=True))
            is_reference = reference is not None and all(
                column in reference.levels and _is_within(level.row_filter, reference.levels[column])
                for column, level in by_column.items()
            )
            name = " / ".join(level.name for level in levels)
            groups.append(Group(name, subset, by_column, None if is_reference else reference))
        return groups

    def _group_by_column(self, column: str | None) -> list[Group]:
        return self._build_groups(self.overall_group, [column], self.get_reference_for(column)) if column else []

    @cached_property
    def samples(self) -> list[Group]:
        return self._group_by_column(self.roles.sample)

    @cached_property
    def periods(self) -> list[Group]:
        return self._group_by_column(self.roles.date)

    @cached_property
    def dated_periods(self) -> list[Group]:
        """`periods` without the group of undated rows."""
        return [group for group in self.periods if parse_span(str(group.name))]

    @cached_property
    def has_periods(self) -> bool:
        """True if the date column has more than one distinct date."""
        return bool(self.roles.date) and len(set(self.column_index.parse_dates(str(self.roles.date))) - {None}) > 1

    @cached_property
    def folds(self) -> list[Group]:
        """The folds over all samples, because held-out rows usually belong to no fold."""
        if not self.roles.fold:
            return []
        return [
            group for group in self._build_groups(self.overall_group, [self.roles.fold], None) if group.name != BLANK
        ]

    @cache_on_instance
    def get_segments(self, parent: Group) -> list[Group]:
        """Return the groups of `parent` by the segment columns, or an empty list if there are none."""
        if not self.config.segments:
            return []
        return self._build_groups(parent, self.config.segments, self.reference if self.explicit_baseline else None)

    @cached_property
    def monitored_segments(self) -> list[Group]:
        """The segments, if one of them is the user's baseline. They are then monitored like samples."""
        if self.explicit_baseline is None:
            return []
        column, _level = self.explicit_baseline
        if self.config.segments != (column,) or not self.roles.is_plain_column(column):
            return []
        return self.get_segments(self.overall_group)

    @cached_property
    def holdout_group(self) -> Group | None:
        """The out-of-time sample if it is labeled, else the test or the validation sample; the last of several."""
        kinds = {group: detect_sample_kind(str(group.name)) for group in self.samples}
        min_kind = SampleKind.DEVELOPMENT if SampleKind.TRAINING in kinds.values() else SampleKind.VALIDATION
        candidates = [group for group, kind in kinds.items() if kind is not None and kind >= min_kind]
        return next((group for group in reversed(candidates) if group.subset.labeled_row_count), None)

    @cached_property
    def selected_group(self) -> Group:
        """The group that the tabs, the findings and the report describe."""
        if self.config.headline == ALL_SAMPLES:
            return self.overall_group
        matches = (group for group in self.samples if group.name == self.config.headline)
        return next(matches, None) or self.holdout_group or self.overall_group

    @cached_property
    def comparison_samples(self) -> list[Group]:
        """Up to two other labeled samples to display with the selected one: the latest, then the earliest."""
        other_samples = [
            group
            for group in reversed(self.samples)
            if group is not self.selected_group and group.subset.labeled_row_count
        ]
        return other_samples if len(other_samples) <= 2 else [other_samples[0], other_samples[-1]]

    @cached_property
    def reported_groups(self) -> list[Group]:
        """Every group that has its own results, starting with `overall_group`."""
        groups = [self.overall_group, *self.samples, *self.periods, *self.folds, *self.get_segments(self.overall_group)]
        return list({tuple(group.levels.items()): group for group in groups}.values())
