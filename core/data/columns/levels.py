"""Convert a column's values to ordered levels: text as categories, and dates as periods."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from core.base import limits
from core.base.arrays import Array, take
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.dates import PERIODS, DateSpan
from core.data.columns.labels import is_number, normalize_label, to_label_key
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.data.filters import BLANK, UNREADABLE, Level, Split
from core.files.parsing.numbers import MISSING_TOKENS, NUMERIC_MISSING_TOKENS
from core.settings.evaluation_config import PeriodLength

_MAX_MONTHS = 120


def _normalize_level(text: str) -> str:
    # pandas writes 7 as 7.0 once a column has a blank in it.
    return re.sub(r"^(-?\d+)\.0$", r"\1", normalize_label(text))


def to_level_key(text: str) -> str:
    """Return the canonical key that all spellings of a level share, or `BLANK` for a missing value."""
    key = _normalize_level(text).casefold()
    return BLANK if key in MISSING_TOKENS else key


@dataclass(frozen=True)
class EncodedColumn:
    """A dictionary-encoded column. `case_counts` has the number of cases for each of `texts`."""

    column: str
    codes: Array
    texts: Sequence[str]
    case_counts: Sequence[int]

    def get_canonical_spellings(self) -> list[str]:
        """Return, for each text, the most frequent spelling of its level, independently of the row order."""
        spelling_counts: Counter[str] = Counter()
        for text, case_count in zip(self.texts, self.case_counts, strict=True):
            spelling_counts[_normalize_level(text)] += case_count
        spelling_by_key = {
            to_level_key(text): text
            for text in sorted(spelling_counts, key=lambda text: (spelling_counts[text], text.swapcase()))
        }
        spelling_by_key[BLANK] = BLANK
        return [spelling_by_key[to_level_key(text)] for text in self.texts]

    def build_split(self, level_names: Sequence[str], levels: Mapping[str, Level]) -> Split:
        """Return the split that assigns each text to its entry in `level_names`, without empty `levels`.

        Raise InputError if more than `limits.GROUPS` levels remain.
        """
        non_empty_names = {name for name, case_count in zip(level_names, self.case_counts, strict=True) if case_count}
        non_empty_levels = {name: level for name, level in levels.items() if name in non_empty_names}
        if len(non_empty_levels) > limits.MAX_GROUPS:
            text = LazyString(
                "Column “{column}” has {n} different values, and a split takes at most {limit}.",
                column=self.column,
                n=f"{len(non_empty_levels):,}",
                limit=limits.MAX_GROUPS,
            )
            raise InputError(text, "group")
        index_by_name = {name: index for index, name in enumerate(non_empty_levels)}
        level_indices = np.array(
            [index_by_name.get(name, -1) for name in level_names], np.int8 if len(non_empty_levels) < 127 else np.int16
        )
        return Split(self.column, tuple(non_empty_levels.values()), take(level_indices, self.codes))


def get_natural_sort_key(name: str) -> tuple[bool, int, float, list[str]]:
    """Return a sort key that puts training samples before later ones, fold 2 before fold 10, and blanks last."""
    kind = detect_sample_kind(name)
    value = float(to_label_key(name)) if is_number(name) else np.inf
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]
    return name == BLANK, len(SampleKind) if kind is None else kind, value, parts


def split_by_category(encoded: EncodedColumn, display_names: Mapping[str, str]) -> Split:
    """Return a split with one level per category, naturally sorted. `display_names` renames levels by key."""
    spellings = encoded.get_canonical_spellings()
    levels = {text: Level.from_value(encoded.column, text, display_names.get(to_level_key(text))) for text in spellings}
    return encoded.build_split(
        spellings, dict(sorted(levels.items(), key=lambda item: get_natural_sort_key(item[1].name)))
    )


def find_finest_period(spans: Sequence[DateSpan | None]) -> PeriodLength:
    """Return the finest period that all `spans` support: monthly values cannot be split into days."""
    return max((span.period for span in spans if span), key=PERIODS.index, default="day")


def select_default_period(spans: Sequence[DateSpan | None]) -> PeriodLength:
    """Return "year" for over 120 months, "month" for days in several months, and else the finest period."""
    month_count = len({span.start.replace(day=1) for span in spans if span})
    if month_count > _MAX_MONTHS:
        return "year"
    finest_period = find_finest_period(spans)
    if finest_period == "day" and month_count != 1:
        return "month"
    return finest_period


def get_non_date_level(spelling: str) -> str:
    """Return the level for a non-date cell in a date column. A word such as "train" is its own level."""
    if spelling.casefold() in NUMERIC_MISSING_TOKENS:
        return BLANK
    return UNREADABLE if re.search(r"\d", spelling) else spelling


def split_by_period(encoded: EncodedColumn, spans: Sequence[DateSpan | None], period: PeriodLength) -> Split:
    """Return a split with one level per `period`, or per a coarser one if `spans` require it.

    Non-date levels follow the periods, except training and development samples, which come first.
    """
    period = max(period, find_finest_period(spans), key=PERIODS.index)
    level_names = [
        DateSpan.from_date(span.start, period).name if span else get_non_date_level(spelling)
        for span, spelling in zip(spans, encoded.get_canonical_spellings(), strict=True)
    ]
    period_names = {name for name, span in zip(level_names, spans, strict=True) if span}
    non_date_names = sorted(set(level_names) - period_names, key=get_natural_sort_key)
    training_names = [
        word for word in non_date_names if detect_sample_kind(word) in (SampleKind.TRAINING, SampleKind.DEVELOPMENT)
    ]
    ordered_names = dict.fromkeys([*training_names, *sorted(period_names), *non_date_names])
    return encoded.build_split(level_names, {name: Level.from_value(encoded.column, name) for name in ordered_names})
