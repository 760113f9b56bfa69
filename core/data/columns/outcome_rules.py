"""Rules that make truth values positive or exclude them, by label or by a numeric condition."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, count_codes, take
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.column_buffers import LabelColumn
from core.data.columns.labels import encode_classes, resolve_label_key, to_label_keys
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.filters import COMPARISONS, OPERATOR_SYMBOLS
from core.files.table import ColumnType
from core.settings.roles import Roles

_NUMBER_PATTERN = r"\s*([+-]?\d*\.?\d+(?:e[+-]?\d+)?)\s*"
_OPERATORS_BY_SIGN = {OPERATOR_SYMBOLS[name]: test for name, test in COMPARISONS.items()}
_OPPOSITE_SIGNS = {">": "≤", "≥": "<", "<": "≥", "≤": ">"}
_MAX_LISTED_VALUES = 30


@dataclass(frozen=True)
class NumericCondition:
    """A comparison with a constant, such as "> 30"."""

    sign: str
    bound: str

    @classmethod
    def parse(cls, text: str | None) -> NumericCondition | None:
        """Return the condition that `text` states, or None if it is not one."""
        match = re.fullmatch(rf"\s*([<>≤≥]){_NUMBER_PATTERN}", (text or "").replace(">=", "≥").replace("<=", "≤"))
        return cls(match[1], match[2]) if match else None

    def __str__(self) -> str:
        return f"{self.sign} {self.bound}"

    @property
    def opposite(self) -> NumericCondition:
        return NumericCondition(_OPPOSITE_SIGNS[self.sign], self.bound)

    def evaluate(self, values: FloatArray) -> BoolArray:
        """Return a mask of the `values` that satisfy the condition."""
        return np.asarray(_OPERATORS_BY_SIGN[self.sign](values, float(self.bound)))


@dataclass(frozen=True)
class NumericOutcomeRule:
    """A row is positive if its value satisfies `positive`, and otherwise excluded if it is `indeterminate`."""

    positive: NumericCondition
    indeterminate: tuple[str, ...]

    @classmethod
    def from_roles(cls, profile: TableProfile, roles: Roles) -> NumericOutcomeRule | None:
        """Return the rule if `roles.positive` is a condition and the truth is numeric or blank, and else None."""
        positive, truth = NumericCondition.parse(roles.positive), profile[str(roles.truth)]
        if positive is None or not (truth.is_numeric or truth.is_blank):
            return None
        return cls(positive, roles.leave_out or ())

    @property
    def class_names(self) -> list[str]:
        """The negative and the positive class name. With ">0" excluded and ">30" positive, negatives are "≤ 0"."""
        for excluded_condition in map(NumericCondition.parse, self.indeterminate):
            if excluded_condition and (excluded_condition.sign in ">≥") == (self.positive.sign in ">≥"):
                return [str(excluded_condition.opposite), str(self.positive)]
        return [str(self.positive.opposite), str(self.positive)]

    def compute_indeterminate_mask(self, values: FloatArray) -> BoolArray:
        """Return a mask of the non-positive `values` that match an excluded number, inclusive range or condition."""
        is_indeterminate = np.zeros(len(values), bool)
        for text in self.indeterminate:
            if condition := NumericCondition.parse(text):
                is_indeterminate |= condition.evaluate(values)
            elif range_match := re.fullmatch(rf"{_NUMBER_PATTERN}(?:\.\.{_NUMBER_PATTERN})?", text):
                is_indeterminate |= (values >= float(range_match[1])) & (
                    values <= float(range_match[2] or range_match[1])
                )
            else:
                message = LazyString(
                    "“{text}” is no number, no range such as 1..30, and no condition such as >0.", text=text
                )
                raise InputError(message, "leave_out")
        return is_indeterminate & ~self.positive.evaluate(values)

    def to_labels(self, values: FloatArray) -> LabelColumn:
        """Encode `values` as 0 for negative, 1 for positive, and 2, a blank label, for NaN or indeterminate."""
        codes = self.positive.evaluate(values).astype(np.int8)
        codes[np.isnan(values) | self.compute_indeterminate_mask(values)] = 2
        return LabelColumn(codes, [*self.class_names, ""])


def blank_excluded_labels(labels: LabelColumn, excluded_values: Collection[str]) -> tuple[LabelColumn, BoolArray]:
    """Return `labels` with `excluded_values` made blank, and a mask of the rows that held them."""
    keys = to_label_keys(labels.texts)
    excluded_keys = {resolve_label_key(name, keys) for name in excluded_values}
    is_excluded = np.array([key in excluded_keys for key in keys])
    texts = ["" if is_text_excluded else text for text, is_text_excluded in zip(labels.texts, is_excluded, strict=True)]
    return LabelColumn(labels.codes, texts), take(is_excluded, labels.codes)


@dataclass(frozen=True)
class OutcomeCounts:
    """The row count of each truth value. `row_counts` is empty if there are too many values to list."""

    row_counts: dict[str, int]
    are_numbers: bool


def count_outcome_values(columns: ColumnStore, truth: str, progress: Progress) -> OutcomeCounts:
    """Count the rows of each value of column `truth`, if it exists and has at most 30 values."""
    if truth not in columns.table.names:
        return OutcomeCounts({}, False)
    column_profile = TableProfile(columns)[truth]
    if len(column_profile.classes) > _MAX_LISTED_VALUES:
        return OutcomeCounts({}, column_profile.is_numeric)
    columns.read({truth: ColumnType.LABEL}, progress)
    is_valid = columns.compute_valid_row_mask()
    classes = encode_classes([columns.labels[truth]], is_valid, has_scores=False)
    codes: Array = classes.codes[0][is_valid]
    counts = count_codes(codes[codes >= 0], len(classes.names)).tolist()
    row_counts = dict(zip(classes.names, counts, strict=True))
    return OutcomeCounts(row_counts if len(row_counts) <= _MAX_LISTED_VALUES else {}, column_profile.is_numeric)
