"""Use any column as a filter or a split. Each is read and encoded once, on first use."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from core.base import limits
from core.base.arrays import Array, BoolArray, RowSelection, Weights, count_codes, take
from core.base.column_keywords import CATEGORY_CODE, is_id
from core.base.concurrency import Progress, cache_on_instance
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.data.columns import dates, levels
from core.data.columns.column_buffers import NumericColumn, TooManyLabelsError
from core.data.columns.dates import DateSpan
from core.data.columns.levels import EncodedColumn, to_level_key
from core.data.columns.profile import TableProfile
from core.data.columns.samples import map_flag_values_to_samples
from core.data.columns.store import ColumnStore
from core.data.columns.values import detect_special_values
from core.data.filters import BLANK, COMPARISONS, UNREADABLE, Split
from core.data.variables.variable_bins import split_by_numeric_bins
from core.files.parsing.numbers import parse_cells
from core.files.table import ColumnType
from core.settings.evaluation_config import Condition, GroupingConfig, PeriodLength
from core.settings.roles import Roles
from core.stats.binning import MAX_DISCRETE_VALUES


def _get_operator(condition: Condition) -> Callable[[Any, Any], Any]:
    """Return the comparison function of `condition`. For `!=` it is equality, which the caller negates."""
    return COMPARISONS.get(condition.operator) or operator.eq


@dataclass(frozen=True)
class ColumnTypeResolver:
    """Decide from the head sample how each column is read for a filter or a split."""

    profile: TableProfile
    roles: Roles

    @cache_on_instance
    def is_date(self, column: str) -> bool:
        return column == self.roles.date or dates.is_date_column(self.profile[column].cells, column)

    def is_number(self, column: str) -> bool:
        if column in (self.roles.sample, self.roles.fold) or self.is_date(column):
            return False
        return self.profile[column].is_numeric

    @cache_on_instance
    def is_category_code(self, column: str) -> bool:
        """Return True if the column's integers are identifiers, such as store numbers, rather than quantities."""
        column_profile = self.profile[column]
        if column_profile.is_fractional:
            return False
        is_padded = any(re.fullmatch(r"0\d+", cell) for cell in set(column_profile.cells) if cell.startswith("0"))
        return is_padded or is_id(column) or CATEGORY_CODE.is_suffix_of(column)

    def is_binned(self, column: str, grouping_config: GroupingConfig) -> bool:
        """Return True if a split by `column` uses numeric bins rather than one level per value."""
        if column in grouping_config.unbinned or not self.is_number(column):
            return False
        return column in grouping_config.binned or not self.is_category_code(column)

    def get_split_type(self, column: str, grouping_config: GroupingConfig) -> ColumnType:
        if self.is_date(column):
            return ColumnType.DATE
        return ColumnType.NUMBER if self.is_binned(column, grouping_config) else ColumnType.LABEL

    def get_filter_type(self, condition: Condition) -> ColumnType:
        # A column that is populated late is blank in the head sample.
        may_be_number = self.is_number(condition.column) or self.profile[condition.column].is_blank
        if condition.operator in COMPARISONS and may_be_number and not self.is_date(condition.column):
            return ColumnType.NUMBER
        column_type = self.get_split_type(condition.column, GroupingConfig())
        # A text value in a numeric column can only be matched as text.
        has_text_value = any(
            value not in (BLANK, UNREADABLE) and not re.fullmatch(r"[-+.\deE]+", value) for value in condition.values
        )
        return ColumnType.LABEL if column_type is ColumnType.NUMBER and has_text_value else column_type

    def iter_required_columns(self, grouping_config: GroupingConfig) -> Iterator[tuple[str, ColumnType]]:
        """Yield (name, type) for each column that `grouping_config` needs, so that one pass can read them all."""
        for column in filter(None, (self.roles.sample, self.roles.date, self.roles.fold, *grouping_config.segments)):
            yield column, self.get_split_type(column, grouping_config)
        for condition in grouping_config.where:
            yield condition.column, self.get_filter_type(condition)


class CaseMasks(Protocol):
    """The members of a `Dataset` that identify which rows are cases, and their weights."""

    @property
    def population(self) -> BoolArray | None: ...
    @property
    def labeled(self) -> BoolArray | None: ...
    @property
    def weights(self) -> Weights: ...
    def has_any_prediction(self, selection: RowSelection) -> BoolArray: ...


class ColumnIndex:
    """Cached splits of the table's columns, and the row masks of filter conditions."""

    def __init__(self, columns: ColumnStore, type_resolver: ColumnTypeResolver, dataset: CaseMasks) -> None:
        """Store `dataset`, which identifies the cases. It must not reference this index, to avoid a cycle."""
        self.columns, self.type_resolver, self._dataset = columns, type_resolver, dataset
        self.roles = type_resolver.roles

    @cached_property
    def attribute_columns(self) -> list[str]:
        """The columns other than ids, the outcome, the predictions, weights, counts and band summaries."""
        roles, profile = self.roles, self.type_resolver.profile
        evaluated = {
            roles.truth,
            *roles.models,
            *roles.other_target_columns,
            roles.weight,
            roles.count,
            roles.duration,
            *self.columns.summary_columns,
        }
        return [
            name
            for name in self.columns.table.names
            if name not in evaluated
            and not (profile[name].is_id and self._has_high_cardinality(name, min_distinct_ratio=0.9))
        ]

    def _has_high_cardinality(self, column: str, min_distinct_ratio: float) -> bool:
        cells = self.type_resolver.profile[column].cells
        return len(set(cells)) > min_distinct_ratio * len(cells)

    @cached_property
    def suggested_segment(self) -> str | None:
        """The best default segment column: text with few values, else numeric, else any with repeated values."""
        roles, profile = self.roles, self.type_resolver.profile
        candidates = [name for name in self.attribute_columns if name not in (roles.sample, roles.date, roles.fold)]
        candidates = [name for name in candidates if not profile[name].is_blank]
        text_columns = (
            name
            for name in candidates
            if not profile[name].is_numeric and not self._has_high_cardinality(name, min_distinct_ratio=0.5)
        )
        low_cardinality_columns = (
            name for name in text_columns if 1 < len(set(profile[name].cells)) <= MAX_DISCRETE_VALUES
        )
        numeric_columns = (name for name in candidates if self.type_resolver.is_binned(name, GroupingConfig()))
        repeating_columns = (
            name for name in candidates if not self._has_high_cardinality(name, min_distinct_ratio=0.2)
        )
        return next(low_cardinality_columns, None) or next(numeric_columns, None) or next(repeating_columns, None)

    def resolve_column_name(self, column: str, setting: str) -> str:
        return self.type_resolver.profile.resolve_column_name(column, setting)

    def read_columns(self, grouping_config: GroupingConfig, progress: Progress) -> None:
        """Read the columns that `grouping_config` needs."""
        self._read_typed_columns(list(self.type_resolver.iter_required_columns(grouping_config)), progress)

    def _read_typed_columns(self, requested_columns: Sequence[tuple[str, ColumnType]], progress: Progress) -> None:
        try:
            self.columns.read_pairs(requested_columns, progress)
        except TooManyLabelsError as error:
            raise InputError(error.text, "group") from None

    def read_numbers(self, column: str) -> NumericColumn:
        self._read_typed_columns([(column, ColumnType.NUMBER)], Progress())
        return self.columns.numbers[column]

    @cache_on_instance
    def _encode_column(self, column: str) -> EncodedColumn:
        """Return `column` dictionary-encoded, with case counts that ignore totals and footnotes."""
        is_date = self.type_resolver.is_date(column)
        self._read_typed_columns([(column, ColumnType.DATE if is_date else ColumnType.LABEL)], Progress())
        labels = (self.columns.dates if is_date else self.columns.labels)[column]
        dataset, text_count = self._dataset, len(labels.texts)
        case_counts = count_codes(labels.codes, text_count)
        if dataset.labeled is not None:
            excluded_rows = np.flatnonzero(~dataset.labeled)
            # A footnote or a row of units is not a level.
            is_non_case = take(case_counts == 1, labels.codes[excluded_rows]) & ~dataset.has_any_prediction(
                excluded_rows
            )
            if dataset.population is not None:
                is_non_case |= ~dataset.population[excluded_rows]
            case_counts = case_counts - np.bincount(labels.codes[excluded_rows[is_non_case]], minlength=text_count)
        return EncodedColumn(column, labels.codes, labels.texts, case_counts.tolist())

    @cache_on_instance
    def parse_dates(self, column: str) -> list[DateSpan | None]:
        """Return the span of each distinct text of `column`, or None. Raise InputError if none is a date."""
        encoded = self._encode_column(column)
        texts = [
            text.strip() if case_count else ""
            for text, case_count in zip(encoded.texts, encoded.case_counts, strict=True)
        ]
        spans = dates.parse_column(texts, column, self.roles.date_order)
        if not any(spans):
            raise InputError(LazyString("Column “{column}” does not hold dates.", column=column), "date")
        return spans

    @cache_on_instance
    def compute_date_ranks(self, column: str) -> tuple[Array, Array]:
        """Return each row's code, and each code's rank among the distinct dates. Missing dates rank first."""
        ordinals = [span.start.toordinal() if span else 0 for span in self.parse_dates(column)]
        return self._encode_column(column).codes, np.unique(ordinals, return_inverse=True)[1].astype(np.int32)

    @cache_on_instance
    def list_periods(self, column: str) -> list[PeriodLength]:
        """Return the period lengths by which `column` can be split within the group limit."""
        spans = self.parse_dates(column)
        days = {span.start for span in spans if span}
        candidates = dates.PERIODS[dates.PERIODS.index(levels.find_finest_period(spans)) :]
        return [
            period
            for period in candidates
            if len({DateSpan.from_date(day, period) for day in days}) < limits.MAX_GROUPS
        ]

    def get_period(self, column: str, grouping_config: GroupingConfig) -> PeriodLength:
        """Return the period of `grouping_config`, or the default for `column` if it has none."""
        return grouping_config.period or self._get_default_period(column)

    @cache_on_instance
    def _get_default_period(self, column: str) -> PeriodLength:
        return levels.select_default_period(self.parse_dates(column))

    def get_split(self, column: str, grouping_config: GroupingConfig) -> Split:
        """Return the cached split of `column`: by period, numeric bin or category, according to its type."""
        column_type = self.type_resolver.get_split_type(column, grouping_config)
        return self._build_split(
            column, column_type, self.get_period(column, grouping_config) if column_type is ColumnType.DATE else None
        )

    @cache_on_instance
    def _build_split(self, column: str, column_type: ColumnType, period: PeriodLength | None) -> Split:
        if period:
            return levels.split_by_period(self._encode_column(column), self.parse_dates(column), period)
        if column_type is ColumnType.NUMBER:
            return split_by_numeric_bins(
                column,
                self.read_numbers(column),
                self._dataset.population,
                self._get_special_values(column),
                self._dataset.weights.count,
            )
        return levels.split_by_category(self._encode_column(column), self._get_flag_sample_names(column))

    @cache_on_instance
    def _get_special_values(self, column: str) -> tuple[float, ...]:
        if column in self.roles.special or self.roles.settled:
            return self.roles.special.get(column, ())
        return detect_special_values(self.read_numbers(column).values)

    def get_special_segments(self, grouping_config: GroupingConfig) -> dict[str, tuple[float, ...]]:
        """Return, by segment column, the codes such as -999 that are separate levels, for saving."""
        numeric_segments = [name for name in grouping_config.segments if name in self.columns.numbers]
        return {name: self._get_special_values(name) for name in numeric_segments if self._get_special_values(name)}

    def _get_flag_sample_names(self, column: str) -> dict[str, str]:
        return map_flag_values_to_samples(column) if column == self.roles.sample else {}

    def compute_mask(self, condition: Condition) -> BoolArray:
        """Return a mask of the rows that satisfy `condition`. A blank fails every comparison and passes `!=`."""
        column_type = self.type_resolver.get_filter_type(condition)
        if column_type is ColumnType.NUMBER:
            row_mask = self._match_numbers(condition)
        elif column_type is ColumnType.DATE:
            row_mask = take(np.array(self._match_dates(condition)), self._encode_column(condition.column).codes)
        else:
            row_mask = take(np.array(self._match_labels(condition)), self._encode_column(condition.column).codes)
        return ~row_mask if condition.operator == "!=" else row_mask

    def _match_numbers(self, condition: Condition) -> BoolArray:
        numbers = self.read_numbers(condition.column)
        row_mask: Array = np.zeros(len(numbers.values), bool)
        for value in condition.values:
            if value == BLANK:
                is_blank = np.isnan(numbers.values)
                is_blank[numbers.unparsable_rows] = False
                row_mask |= is_blank
            elif value == UNREADABLE:
                row_mask[numbers.unparsable_rows] = True
            else:
                number = parse_cells([value]).values[0]
                if np.isnan(number):
                    raise _build_not_comparable_error(condition.column, value)
                row_mask |= _get_operator(condition)(numbers.values, number)
        return row_mask

    def _match_labels(self, condition: Condition) -> list[bool]:
        """Return, for each distinct text of the column, whether it equals a value of `condition`."""
        if condition.operator in COMPARISONS:
            text = LazyString("Column “{column}” holds no numbers or dates, so use = or !=.", column=condition.column)
            raise InputError(text, "where")
        requested_keys, sample_names = (
            set(map(to_level_key, condition.values)),
            self._get_flag_sample_names(condition.column),
        )
        keys = map(to_level_key, self._encode_column(condition.column).texts)
        return [key in requested_keys or sample_names.get(key) in requested_keys for key in keys]

    def _match_dates(self, condition: Condition) -> list[bool]:
        """Return, for each distinct text of the date column, whether it matches `condition`, with `!=` as `=`."""
        column = condition.column
        requested_spans = {value: dates.parse_span(value, self.roles.date_order) for value in condition.values}
        non_date_keys = {to_level_key(value) for value, span in requested_spans.items() if span is None}
        if non_date_keys and condition.operator in COMPARISONS:
            raise _build_not_comparable_error(column, non_date_keys.pop())

        def is_match(span: DateSpan | None, spelling: str) -> bool:
            if span is None:
                return to_level_key(levels.get_non_date_level(spelling)) in non_date_keys
            return any(
                _get_operator(condition)(requested_span.compare_date(span.start), 0)
                for requested_span in requested_spans.values()
                if requested_span
            )

        return list(
            map(is_match, self.parse_dates(column), self._encode_column(column).get_canonical_spellings(), strict=True)
        )

    def require_values(self, condition: Condition) -> None:
        """Raise InputError if a label in `condition` is not in the column. A typo would match no row or all."""
        if self.type_resolver.get_filter_type(condition) is not ColumnType.LABEL:
            return
        for value in condition.values:
            if not any(self._match_labels(Condition(condition.column, condition.operator, (value,)))):
                text = LazyString(
                    "Column “{column}” has no value “{value}”. It has {values}.",
                    column=condition.column,
                    value=value,
                    values=format_name_list(
                        sorted(set(self._encode_column(condition.column).get_canonical_spellings()))
                    ),
                )
                raise InputError(text, "where")


def _build_not_comparable_error(column: str, value: str) -> InputError:
    text = LazyString("“{value}” cannot be compared with the values of column “{column}”.", value=value, column=column)
    return InputError(text, "where")
