"""Row filters as immutable sets of conditions, and the levels of a split."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

from core.base.arrays import Array
from core.base.i18n import _
from core.settings.evaluation_config import Condition

# Filters combine with `|`, which selects the rows that satisfy both.
type RowFilter = frozenset[Condition]
ALL_ROWS: RowFilter = frozenset()
BLANK = "(blank)"
UNREADABLE = "(unreadable)"
OTHER = "(other)"
OPERATOR_SYMBOLS = {"=": "=", "!=": "≠", "<": "<", "<=": "≤", ">": ">", ">=": "≥"}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Level:
    """One level of a split: its name, and the filter that selects its rows."""

    name: str
    row_filter: RowFilter

    @classmethod
    def from_value(cls, column: str, value: str, name: str | None = None) -> Level:
        """Return the level of the rows where `column` equals `value`. `name` defaults to `value`."""
        return cls(name or value, frozenset({Condition(column, "=", (value,))}))


@dataclass(frozen=True, eq=False)
class Split:
    """A column's ordered levels, and each row's level index; -1 for a row in no level."""

    column: str
    levels: tuple[Level, ...]
    codes: Array

    def find_level(self, name: str) -> Level | None:
        """Return the level called `name`, preferring an exact to a case-insensitive match, or None."""
        exact_matches = [level for level in self.levels if level.name == name]
        case_insensitive_matches = [level for level in self.levels if level.name.casefold() == name.casefold()]
        return next(iter(exact_matches + case_insensitive_matches), None)


def format_level_name(name: str) -> str:
    """Return `name` with the built-in levels translated for display. Settings and JSON use `name` itself."""
    return {BLANK: _("(blank)"), UNREADABLE: _("(unreadable)"), OTHER: _("(other)")}.get(name, name)


def describe_conditions(
    conditions: Iterable[Condition], format_value: Callable[[str], str] = format_level_name
) -> dict[str, str]:
    """Return the conditions on each column as text, such as "= app, web" or "≥ 30, < 40"."""

    def get_sort_key(condition: Condition) -> tuple[str, bool, Condition]:
        return condition.column, condition.operator.startswith("<"), condition

    def format_condition(condition: Condition) -> str:
        return f"{OPERATOR_SYMBOLS[condition.operator]} {', '.join(map(format_value, condition.values))}"

    return {
        column: ", ".join(map(format_condition, column_conditions))
        for column, column_conditions in groupby(
            sorted(conditions, key=get_sort_key), lambda condition: condition.column
        )
    }


def format_filter(conditions: Iterable[Condition]) -> str:
    """Return `conditions` as one line, such as "age ≥ 30; channel = app"."""
    return _("; ").join(f"{column} {description}" for column, description in describe_conditions(conditions).items())
