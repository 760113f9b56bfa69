"""Fit a variable's bins on a sample, apply them to any rows, and name them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights
from core.base.concurrency import map_blocks
from core.base.formatting import find_shortest_decimal, format_exact
from core.data.columns.column_buffers import LabelColumn, NumericColumn
from core.data.columns.levels import EncodedColumn, get_natural_sort_key, to_level_key
from core.data.columns.values import detect_special_values
from core.data.filters import BLANK, OTHER, UNREADABLE, Level, Split
from core.settings.evaluation_config import Condition
from core.settings.feature_snapshots import POINT_MARGIN, VariableBins
from core.stats.binning import MAX_DISCRETE_VALUES, Binning
from core.stats.sweep import SortedScores, find_quantile_keys

OPERATOR_SYMBOLS = {">": ">", ">=": "≥", "<": "<", "<=": "≤"}
_BRACKETS = {">": "(", ">=": "[", "<": ")", "<=": "]"}


def _compute_rounded_edges(values: SortedScores) -> list[float]:
    """Return the bins' lower edges, rounded to few digits. Each may move by 1% of cases, but never past a tie."""
    edges = set()
    tolerance = values.weight_sum // 100
    offsets = np.array([-tolerance, 0, 1, 1 + tolerance])
    for edge in Binning.from_quantiles([values], is_ascending=False).edges:
        case_count = values.get_weight_up_to(edge)
        if not 0 < case_count < values.weight_sum:
            continue
        neighbors = 0.0 - find_quantile_keys([values], np.maximum(case_count + offsets, 1))
        far_upper, upper, lower, far_lower = neighbors.tolist()
        if far_upper != upper and far_lower != lower:
            edges.add(find_shortest_decimal(far_lower, far_upper))
            continue
        rounded = find_shortest_decimal(lower, upper)
        edges.add(rounded if lower < rounded and len(repr(rounded)) < len(repr(upper)) else upper)
    return sorted(edges)


def _find_points(ascending: FloatArray, edges: Sequence[float]) -> tuple[float, ...]:
    """Return each value that is the only one in its range."""
    ranges = np.split(ascending, ascending.searchsorted(edges))
    return tuple(float(inside[0]) for inside in ranges if len(inside) and inside[0] == inside[-1])


def _move_off_values(ascending: FloatArray, edge: float) -> float:
    """Return an edge that splits `ascending` as `edge` does, and that no rounding error moves a value across."""
    index = int(ascending.searchsorted(edge))
    # Integers survive float32 and text unchanged.
    if edge.is_integer() or not 0 < index < len(ascending):
        return edge
    below, above = ascending[index - 1 : index + 1].tolist()
    if min(edge - below, above - edge) > POINT_MARGIN * abs(edge):
        return edge
    gap = above - below
    moved = find_shortest_decimal(below + gap / 4, above - gap / 4)
    return moved if below < moved <= above else edge


def _compute_point_edges(ascending: FloatArray, point: float) -> tuple[float, float]:
    """Return the edges of a range that holds only `point`, wide enough for its rounding error if there is room."""
    margin = POINT_MARGIN * abs(point)
    nearby = ascending[ascending.searchsorted(point - 4 * margin) : ascending.searchsorted(point + 4 * margin, "right")]
    if point.is_integer() or nearby[0] != nearby[-1] or point - margin == point:
        return point, math.nextafter(point, math.inf)
    return float(f"{point - margin:.9g}"), float(f"{point + margin:.9g}")


def _separate_from_values(ascending: FloatArray, edges: Sequence[float]) -> list[float]:
    """Adapt `edges` to data other than the reference `ascending`, whose partition stays the same.

    A value that fills a range gets an open range on each side, in which new values show.
    """
    points = _find_points(ascending, edges)
    separated = {edge for point in points for edge in _compute_point_edges(ascending, point)}
    for edge in edges:
        index = int(ascending.searchsorted(edge))
        if ascending[index] not in points:
            separated.add(_move_off_values(ascending, edge))
    return sorted(separated)


def fit_numeric_bins(
    column: str,
    values: FloatArray,
    is_reference: BoolArray,
    special: tuple[float, ...] | None,
    edges: Sequence[float] | None,
    expects_new_values: bool = True,
    counts: FloatArray | None = None,
) -> VariableBins:
    """Fit the bins of `column` on the reference rows. `special` and `edges` are inferred if None.

    `expects_new_values` is False if the bins will be applied to the reference rows only. `counts` is the number of
    cases in each row, or None for one each.
    """
    if special is None:
        special = detect_special_values(values)
    is_valid = ~np.isnan(values)
    for code in special:
        is_valid &= values != code
    if (is_valid & is_reference).any():
        is_valid &= is_reference
    sorted_values = SortedScores.from_unsorted(
        0.0 - values[is_valid], Weights(count=None if counts is None else counts[is_valid])
    )
    ascending = 0.0 - sorted_values.keys[::-1]
    if edges is None:
        edges = _compute_rounded_edges(sorted_values)
        if expects_new_values:
            edges = _separate_from_values(ascending, edges)
    edges = sorted(set(edges))
    return VariableBins(column, tuple(edges), _find_points(ascending, edges), tuple(special))


def fit_category_bins(
    column: str, labels: LabelColumn, is_reference: BoolArray, counts: FloatArray | None = None
) -> VariableBins:
    """Return bins for the reference's most frequent categories, then other rows' up to the bin limit."""
    case_counts = list(map(int, np.bincount(labels.codes, counts, len(labels.texts)).tolist()))
    counts_in_reference = None if counts is None else counts[is_reference]
    reference_counts = list(
        map(int, np.bincount(labels.codes[is_reference], counts_in_reference, len(labels.texts)).tolist())
    )
    spellings = EncodedColumn(column, labels.codes, labels.texts, case_counts).get_canonical_spellings()
    total_by_name, reference_by_name = Counter[str](), Counter[str]()
    for spelling, case_count, reference_count in zip(spellings, case_counts, reference_counts, strict=True):
        total_by_name[spelling] += case_count
        reference_by_name[spelling] += reference_count
    categories = [name for name, case_count in total_by_name.items() if case_count and name != BLANK]
    if len(categories) > MAX_DISCRETE_VALUES:
        # With this many categories, a value in only one row is a name or free text, and must not be saved.
        categories = [name for name in categories if total_by_name[name] > 1]
    most_frequent = sorted(categories, key=lambda name: (-reference_by_name[name], -total_by_name[name], name))[
        :MAX_DISCRETE_VALUES
    ]
    return VariableBins(column, categories=tuple(sorted(most_frequent, key=get_natural_sort_key)))


def assign_numeric_bins(bins: VariableBins, numbers: NumericColumn) -> Array:
    """Return the bin index of each of `numbers`, including the blank, special and unparsable bins."""
    codes = np.empty(len(numbers.values), np.uint8)

    def assign_block(row_slice: slice) -> None:
        values = numbers.values[row_slice]
        block = np.isnan(values).view(np.uint8) * np.uint8(bins.blank_index)
        # With so few edges, comparing against each is faster than a binary search.
        for edge in bins.edges:
            block += (values >= edge).view(np.uint8)
        for index, code in enumerate(bins.special):
            block[values == code] = bins.value_bin_count + index
        codes[row_slice] = block

    map_blocks(assign_block, len(codes))
    codes[numbers.unparsable_rows] = bins.unparsable_index
    return codes


def assign_category_bins(bins: VariableBins, labels: LabelColumn) -> Array:
    """Return the bin index of each row of `labels`. An unknown category gets the "other" bin."""
    bin_by_key = {to_level_key(name): index for index, name in enumerate(bins.categories or ())} | {
        BLANK: bins.blank_index
    }
    bin_by_text = [bin_by_key.get(to_level_key(text), bins.value_bin_count - 1) for text in labels.texts]
    return np.array(bin_by_text, np.uint8).take(labels.codes)


def find_mixed_points(bins: VariableBins, values: FloatArray, codes: Array) -> set[float]:
    """Return the single-value `bins.points` whose bin also holds a different value in `values`."""
    bin_indices = np.searchsorted(bins.edges, bins.points, "right").tolist()
    pairs = zip(bins.points, bin_indices, strict=True)
    return {
        point for point, bin_index in pairs if np.count_nonzero(codes == bin_index) != np.count_nonzero(values == point)
    }


def remove_points(bins: VariableBins, points: Collection[float]) -> VariableBins:
    return replace(bins, points=tuple(point for point in bins.points if point not in points))


def build_edge_condition(bins: VariableBins, edge: float, is_lower_edge: bool) -> Condition:
    """Return the comparison that the values above a lower `edge`, or below an upper one, satisfy."""
    value, belongs_below = bins.get_bound(edge)
    if is_lower_edge:
        return Condition(bins.column, ">" if belongs_below else ">=", (format_exact(value),))
    return Condition(bins.column, "<=" if belongs_below else "<", (format_exact(value),))


def _format_range(bounds: Sequence[Condition]) -> str:
    match bounds:
        case [lower, upper]:
            return f"{_BRACKETS[lower.operator]}{lower.values[0]}, {upper.values[0]}{_BRACKETS[upper.operator]}"
        case [bound]:
            return f"{OPERATOR_SYMBOLS[bound.operator]} {bound.values[0]}"
    return "(−∞, ∞)"


def build_range_level(bins: VariableBins, low: float | None, high: float | None) -> Level:
    """Return the level for values in [`low`, `high`), without special values. None is an open end."""
    column, bounds, special_in_range = bins.column, [], list(bins.special)
    if low is not None:
        bounds.append(build_edge_condition(bins, low, is_lower_edge=True))
        special_in_range = [code for code in special_in_range if code >= low]
    if high is not None:
        bounds.append(build_edge_condition(bins, high, is_lower_edge=False))
        special_in_range = [code for code in special_in_range if code < high]
    excluded = tuple(map(format_exact, special_in_range))
    conditions = set(bounds)
    if not conditions:
        excluded += (UNREADABLE, BLANK)
    if excluded:
        conditions.add(Condition(column, "!=", excluded))
    return Level(_format_range(bounds), frozenset(conditions))


def build_bin_levels(bins: VariableBins) -> list[Level]:
    """Return a level for each bin, with its name and the filter that selects its rows."""
    column = bins.column
    if bins.categories is not None:
        other_level = Level(OTHER, frozenset({Condition(column, "!=", (*bins.categories, BLANK))}))
        return [
            *(Level.from_value(column, name) for name in bins.categories),
            other_level,
            Level.from_value(column, BLANK),
        ]
    levels = [build_range_level(bins, low, high) for low, high in pairwise([None, *bins.edges, None])]
    for point in bins.points:
        levels[int(np.searchsorted(bins.edges, point, "right"))] = Level.from_value(column, format_exact(point))
    return [
        *levels,
        *(Level.from_value(column, name) for name in (*map(format_exact, bins.special), UNREADABLE, BLANK)),
    ]


def split_by_numeric_bins(
    column: str,
    numbers: NumericColumn,
    population: BoolArray | None,
    special: tuple[float, ...],
    counts: FloatArray | None = None,
) -> Split:
    """Return a split of the numeric `column`, with bins fitted on the `population` mask (None for all rows)."""
    if population is None:
        population = np.ones(len(numbers.values), bool)
    bins = fit_numeric_bins(
        column, numbers.values, population, special, edges=None, expects_new_values=False, counts=counts
    )
    return Split(column, tuple(build_bin_levels(bins)), assign_numeric_bins(bins, numbers).view(np.int8))
