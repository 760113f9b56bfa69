"""The type and the classes of each column, from a sample of its rows."""

from collections.abc import Container, Sequence
from copy import copy
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import column_keywords as keywords
from core.base.arrays import Array, BoolArray, FloatArray
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.data.columns.labels import (
    convert_boolean_to_digit,
    has_numeric_codes,
    is_number,
    normalize_label,
    select_class_keys,
    to_label_key,
    to_label_keys,
)
from core.data.columns.store import ColumnStore
from core.data.columns.tool_layouts import detect_layout
from core.data.columns.values import detect_special_values, is_within_range
from core.files.parsing.layout import TAIL_ROWS
from core.files.parsing.numbers import MISSING_TOKENS, ParsedNumbers, parse_cells
from core.files.table import ColumnType, to_text

_MAX_REPEATING_VALUES = 50


@dataclass(eq=False)
class ColumnProfile:
    """A sample of one column's cells, and the properties derived from it."""

    name: str
    cells: list[str]
    store: ColumnStore = field(repr=False)

    @cached_property
    def title(self) -> str:
        """The text for keyword matching: the name or, if it has no keyword, the SAS, SPSS or Stata label."""
        description = self.store.table.descriptions.get(self.name)
        if not description or keywords.is_familiar(self.name):
            return self.name
        return description

    def has_keyword(self, *keyword_sets: keywords.KeywordSet) -> bool:
        """Return True if the column's name has a keyword of any of `keyword_sets`."""
        return any(keyword_set.occurs_in(self.name) for keyword_set in keyword_sets)

    @cached_property
    def value_labels(self) -> dict[str, str]:
        """The label key of each code, in an SPSS or Stata file."""
        labels = self.store.table.value_labels.get(self.name, {})
        return {to_label_key(str(code)): to_label_key(label) for code, label in labels.items()}

    @cached_property
    def _parsed(self) -> ParsedNumbers:
        if "," not in "".join(self.cells):
            return parse_cells(self.cells, None)
        return parse_cells(self.cells, self.store.table.get_decimal_separator(self.name))

    @cached_property
    def values(self) -> FloatArray:
        """One value per sampled row; NaN for a non-number or a special value such as -999."""
        # Inference squares and sums these values, which must not overflow.
        values = self._parsed.values.clip(-1e70, 1e70)
        return np.where(np.isin(values, detect_special_values(values)), np.nan, values)

    @cached_property
    def numbers(self) -> FloatArray:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def keys(self) -> Array:
        """The canonical label key of each sampled row."""
        if self.is_varied and self.is_fractional:
            # Continuous values are not labels, and normalising thousands of them would delay the first screen.
            cells_with_flags = zip(self.cells, np.isnan(self._parsed.values).tolist(), strict=True)
            keys = [
                to_label_key(cell) if is_non_numeric else cell.replace(",", ".")
                for cell, is_non_numeric in cells_with_flags
            ]
            return np.array(keys, object)
        return np.array(to_label_keys(self.cells), object)

    @cached_property
    def is_varied(self) -> bool:
        return len(set(self.cells)) > max(_MAX_REPEATING_VALUES, len(self.cells) / 2)

    @cached_property
    def has_repeats(self) -> bool:
        return len(set(self.cells)) <= len(self.cells) / 2

    @cached_property
    def labels(self) -> Array:
        """`keys` with yes and true as 1, no and false as 0, and "" where the row has no class."""
        labels = np.array([*map(convert_boolean_to_digit, self.classes_by_first_appearance), ""], object)
        return np.asarray(labels[self.class_codes])

    @cached_property
    def classes(self) -> set[str]:
        return select_class_keys([set(self.keys)], has_scores=False)

    @property
    def classes_by_first_appearance(self) -> list[str]:
        return [key for key in dict.fromkeys(self.keys) if key in self.classes]

    @property
    def has_conventional_positive(self) -> bool:
        """Whether a class is a conventional positive label, such as 1, "yes" or "bad"."""
        return not self.classes.isdisjoint(keywords.OPPOSITES)

    @cached_property
    def class_codes(self) -> Array:
        """Each row's class, numbered in order of appearance; -1 for none."""
        code_by_key = {key: index for index, key in enumerate(self.classes_by_first_appearance)}
        return np.array([code_by_key.get(key, -1) for key in self.keys], np.int32)

    @cached_property
    def has_class(self) -> BoolArray:
        return self.class_codes >= 0

    @property
    def has_text(self) -> bool:
        """Whether some cell is neither blank nor a number."""
        return bool(len(self._parsed.unparsable_rows))

    @property
    def is_blank(self) -> bool:
        return not len(self.numbers) and not self.has_text

    @property
    def is_constant(self) -> bool:
        return not self.is_varied and len(self.classes) == 1 and bool(self.has_class.sum() > 1)

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) >= max(len(self._parsed.unparsable_rows), 1)

    @cached_property
    def is_fractional(self) -> bool:
        if not self.is_numeric or not (self.numbers % 1).any():
            return False
        # 1.1 and 1.10 in one column are two codes.
        return self.is_varied or keywords.SCORE.occurs_in(self.name) or not has_numeric_codes(self.cells)

    @property
    def has_negative_values(self) -> bool:
        return bool((self.numbers < 0).any())

    @property
    def is_count_like(self) -> bool:
        """Whether the values are non-negative integers."""
        return self.is_numeric and not self.is_fractional and not self.has_negative_values

    @cached_property
    def is_formatted_amount(self) -> bool:
        """Whether the numbers have currency symbols or thousands separators, which class labels never do."""
        numeric_keys = map(to_label_key, set(np.array(self.cells, object)[~np.isnan(self.values)][:200]))
        return len(np.unique(self.numbers)) > 2 and not all(map(is_number, numeric_keys))

    @cached_property
    def is_probability(self) -> bool:
        return self.is_fractional and is_within_range(self.numbers.min(), self.numbers.max(), 1)

    @property
    def is_continuous(self) -> bool:
        """Whether it holds fractional values that are not probabilities."""
        return self.is_fractional and not self.is_probability

    @cached_property
    def is_id(self) -> bool:
        """Whether the column is named like an id, is an unnamed first column, or counts the rows."""
        if keywords.is_id(self.name):
            has_role_keyword = keywords.TRUTH.occurs_in(self.name) or keywords.TARGET.occurs_in(self.name)
            has_role_keyword |= keywords.EVENT.occurs_in(self.name) and len(self.classes) <= 2
            return not (self.is_probability or has_role_keyword or keywords.is_model_output(self.name))
        is_unnamed_first = self.name == "column 1" and self.store.table.source.header_row != 0
        is_row_counter = (
            len(self.numbers) > 3 and self.numbers[0] % 1 == 0 and bool((np.diff(np.sort(self.numbers)) == 1).all())
        )
        # SAS numbers the rows that it prints in "Obs".
        has_neutral_name = self.name == "Obs" or not keywords.is_familiar(self.name)
        is_row_counter |= (
            self.name == "Obs" and self.is_count_like and len(np.unique(self.numbers)) == len(self.cells) > 1_000
        )
        return is_unnamed_first or (is_row_counter and len(self.store.table.names) > 2 and has_neutral_name)

    @property
    def is_attribute(self) -> bool:
        """Whether it is a band, date or bound named after a model output. "pd_12_month" and "p_grade" are not."""
        has_group_suffix = keywords.GROUP.is_suffix_of(self.name) or keywords.BAND.is_suffix_of(self.name)
        return keywords.ATTRIBUTE.is_suffix_of(self.name) and not (self.is_probability and has_group_suffix)

    @cached_property
    def is_metadata(self) -> bool:
        """Whether it is an id, weight, count or group, which is never inferred as the truth or a model."""
        is_group_column = (
            keywords.GROUP.occurs_in(self.name)
            and not keywords.is_familiar(self.title)
            and not (keywords.EVENT.occurs_in(self.name) and self.classes <= {"0", "1"})
        )
        return self.is_id or is_group_column or keywords.WEIGHT.matches(self.name) or keywords.COUNT.matches(self.name)


def _get_column_profile(name: str, cells: list[str], store: ColumnStore) -> ColumnProfile:
    """Return the profile of `cells`, reusing a live one so that each target does not parse the sample again."""
    profile: ColumnProfile | None = store.profiles.get(name)
    if profile is None or profile.cells is not cells:
        profile = store.profiles[name] = ColumnProfile(name, cells, store)
    return profile


class TableProfile:
    """The profile of every column of a table, by name."""

    def __init__(self, columns: ColumnStore, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.table, self.store = columns.table, columns
        self.columns = {name: _get_column_profile(name, cells, columns) for name, cells in columns.sample.cells.items()}
        self.row_count = max(map(len, columns.sample.cells.values()))
        self.layout = detect_layout(self.table.names)
        self._indices = {name: index for index, name in enumerate(self.columns)}

    def get_index(self, column: ColumnProfile) -> int:
        """Return the position of `column` in the table, or -1 if the table lacks it."""
        return self._indices.get(column.name, -1)

    def check_cancelled(self) -> None:
        """Raise Cancelled if the job that made this profile has been cancelled."""
        self.progress.report(LazyString("Inferring the roles"))

    def __getitem__(self, name: str) -> ColumnProfile:
        return self.columns[name]

    def list_columns_except(self, excluded_names: Container[str | None]) -> list[ColumnProfile]:
        """Return the columns whose names are not in `excluded_names`, in file order."""
        return [column for name, column in self.columns.items() if name not in excluded_names]

    def with_cells(self, name: str, cells: list[str]) -> TableProfile:
        """Return a copy in which column `name` has the sample `cells`."""
        profile = copy(self)
        profile.columns = self.columns | {name: ColumnProfile(name, cells, self.store)}
        return profile

    def resample_columns(self, column_names: Sequence[str], progress: Progress) -> None:
        """Profile `column_names` again, from the most complete rows, evenly spaced over the whole table."""
        columns, sample_size = self.store, self.row_count
        cached_names = set(columns.texts)
        columns.read(dict.fromkeys(column_names, ColumnType.TEXT), progress)
        texts = [
            to_text(columns.texts[name] if name in cached_names else columns.texts.pop(name)) for name in column_names
        ]
        if columns.row_count <= sample_size + TAIL_ROWS:
            return
        missing_tokens = pa.array(sorted(MISSING_TOKENS | {"na"}))
        missing_counts = np.sum([np.asarray(pc.is_in(pc.utf8_lower(text), missing_tokens)) for text in texts], axis=0)
        most_complete_rows = np.flatnonzero(missing_counts == missing_counts.min())
        row_indices = most_complete_rows[np.linspace(0, len(most_complete_rows) - 1, sample_size).astype(np.intp)]
        for name, text in zip(column_names, texts, strict=True):
            self.columns[name] = ColumnProfile(name, text.take(row_indices).to_pylist(), columns)

    def match_column_name(self, name: str) -> str | None:
        """Return the column name that equals `name`, exactly or uniquely up to case and spacing, or None."""
        if name in self.columns:
            return name
        matches = [
            other for other in self.columns if normalize_label(other).casefold() == normalize_label(name).casefold()
        ]
        return matches[0] if len(matches) == 1 else None

    def resolve_column_name(self, name: str, setting: str, preferred: Sequence[str] = ()) -> str:
        """Return the column that `name` refers to, trying `preferred` first.

        Raise InputError for `setting` if there is none, listing the closest names first.
        """
        for candidate in preferred:
            if candidate == name or candidate.startswith(f"{name} ("):
                return candidate
        if matched_name := self.match_column_name(name):
            return matched_name
        nearest = get_close_matches(name, self.columns, cutoff=0.5)
        suggestions = [*nearest, *(other for other in self.columns if other not in nearest)]
        raise InputError(
            LazyString(
                "There is no column “{name}”. The columns are {names}.", name=name, names=format_name_list(suggestions)
            ),
            setting,
        )
