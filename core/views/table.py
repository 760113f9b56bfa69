"""The data model of a table: cells, shading and links. The window and the exports show the same tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

from core.base.formatting import MetricValue
from core.data.filters import Level
from core.stats.metrics import Metric

if TYPE_CHECKING:
    from core.analysis.performance.row_listing import ListingFilter

Cell = str | MetricValue
type CellIndex = tuple[int, int]  # (row, column)


def format_cell(cell: Cell) -> str:
    return cell.text if isinstance(cell, MetricValue) else cell


def blank_if_undefined(metric_value: MetricValue | None) -> Cell:
    """Return `metric_value`, or an empty cell if it is None or has no value."""
    return "" if metric_value is None or metric_value.value is None else metric_value


class _StackedMetricValue(MetricValue):
    @property
    def text(self) -> str:
        """The value, with its interval on a second line in the compact journal style: 48.1–76.4%."""
        low, high = MetricValue(self.low, self.number_format).text, MetricValue(self.high, self.number_format).text
        return f"{super().text}\n{low.rstrip('%')}–{high}"


def _stack_interval(cell: Cell) -> Cell:
    return _StackedMetricValue(**vars(cell)) if isinstance(cell, MetricValue) and cell.interval_text else cell


class Shade(NamedTuple):
    intensity: float  # From 0 to 1.
    is_blue: bool = False  # Blue means correct, better or higher; orange means incorrect, worse or lower.


@dataclass(frozen=True)
class GroupLink:
    """A link that selects the rows with the given level in each column."""

    levels: Mapping[str, Level]


@dataclass(frozen=True)
class ClassLink:
    name: str


@dataclass(frozen=True)
class VariableLink:
    name: str


@dataclass(frozen=True)
class ModelLink:
    name: str


@dataclass(frozen=True)
class TargetLink:
    index: int


@dataclass(frozen=True)
class ThresholdLink:
    value: float


if TYPE_CHECKING:
    Link = ListingFilter | GroupLink | ClassLink | VariableLink | ModelLink | TargetLink | ThresholdLink


@dataclass(frozen=True)
class Column:
    """A table column. `key` is public in the JSON, and independent of the language and the vocabulary."""

    key: str
    label: str

    @classmethod
    def from_metric(cls, metric: Metric[Any]) -> Column:
        return cls(metric.key, str(metric.name))


def build_data_columns(prefix: str, names: Iterable[str]) -> list[Column]:
    """Return a column for each of `names`, which come from the data, with the key `prefix:name`."""
    return [Column(f"{prefix}:{name}", name) for name in names]


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    warning_rows: frozenset[int] = frozenset()  # Indices of the rows to highlight.
    shades: Mapping[CellIndex, Shade] = field(default_factory=dict)
    row_links: Sequence[Link | None] = ()  # The target of a click on each row.
    too_large_to_print: bool = False
    cell_links: Mapping[CellIndex, Link] = field(default_factory=dict)
    # Print intervals below their values, for tables too wide for extra columns.
    stacks_intervals: bool = False

    @cached_property
    def headings(self) -> list[str]:
        return [column.label for column in self.columns]

    @property
    def column_keys(self) -> list[str]:
        return [column.key for column in self.columns]

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], MetricValue) for row in self.rows)

    def _has_intervals(self, column: int) -> bool:
        return any(isinstance(cell := row[column], MetricValue) and cell.low is not None for row in self.rows)

    def _replace_columns(
        self, columns: list[Column], table_rows: list[list[Cell]], new_index: Mapping[int, int]
    ) -> Table:
        """Return a copy with new columns and rows. `new_index` maps old column indices, for shades and cell links."""
        shades = {(row, new_index[column]): shade for (row, column), shade in self.shades.items()}
        links = {(row, new_index[column]): link for (row, column), link in self.cell_links.items()}
        return replace(self, columns=columns, rows=table_rows, shades=shades, cell_links=links)

    def drop_empty_columns(self) -> Table:
        is_filled = [any(row[column] != "" for row in self.rows) for column in range(len(self.columns))]
        kept_indices = compress(range(len(self.columns)), is_filled)
        table_rows = [list(compress(row, is_filled)) for row in self.rows]
        return self._replace_columns(
            list(compress(self.columns, is_filled)),
            table_rows,
            {old: new for new, old in enumerate(kept_indices)},
        )

    def with_interval_columns(
        self, interval_columns: list[Column], build_cells: Callable[[MetricValue], list[Cell]]
    ) -> Table:
        """Return a copy with `interval_columns` after each column that has confidence intervals.

        `build_cells` returns the new cells for a value that has an interval.
        """
        columns: list[Column] = []
        table_rows: list[list[Cell]] = [[] for _row in self.rows]
        new_index = {}
        for column, definition in enumerate(self.columns):
            has_intervals = self._has_intervals(column)
            new_index[column] = len(columns)
            columns.append(definition)
            if has_intervals:
                columns += [Column(f"{definition.key}_{added.key}", added.label) for added in interval_columns]
            for old_row, new_row in zip(self.rows, table_rows, strict=True):
                cell = old_row[column]
                new_row.append(cell)
                if isinstance(cell, MetricValue) and cell.low is not None:
                    new_row += build_cells(cell)
                elif has_intervals:
                    new_row += [""] * len(interval_columns)
        return self._replace_columns(columns, table_rows, new_index)

    def with_separate_intervals(self) -> Table:
        """Return a copy with each column's intervals in an unnamed column after it, so that the values align."""
        return self.with_interval_columns([Column("interval", "")], lambda metric_value: [metric_value.interval_text])

    def to_print_layout(self) -> Table:
        """Return a copy with intervals in separate columns, or on a second line if `stacks_intervals` is set."""
        if not self.stacks_intervals:
            return self.with_separate_intervals()
        return replace(self, rows=[list(map(_stack_interval, row)) for row in self.rows])
