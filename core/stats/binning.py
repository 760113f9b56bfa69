"""Labeled bins of a score, a numeric column or predicted classes."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from core.base.arrays import FloatArray
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.stats import bands
from core.stats.sweep import (
    SortedScores,
    compute_weight_tolerance,
    find_next_key,
    find_previous_key,
    find_quantile_keys,
    orient,
    sum_weights_up_to,
)

# With at most this many distinct values, each value gets its own bin.
MAX_DISCRETE_VALUES = 20
# The largest relative error of a value that was stored as float32, or written with seven significant digits.
ROUNDING_TOLERANCE = 5e-7
type Grades = tuple[tuple[float, str], ...]  # (rank, name) pairs, ascending.


def format_grade_range(names: Sequence[str]) -> str:
    """Format consecutive grade `names` as a list or range, avoiding a dash, which could be read as a minus."""
    if len(names) > 2:
        return f"{names[0]} … {names[-1]}"
    return ", ".join(names) or "–"


def _get_previous_float(key: float) -> float:
    return math.nextafter(key, -math.inf)


def _add_margin(key: float, direction: int) -> float:
    return key + direction * ROUNDING_TOLERANCE * abs(key)


def _remove_margin(edge: float) -> float:
    """Return the key of up to 12 digits that `edge` lies one margin above; `edge` itself if there is none."""
    key = float(f"{edge / (1 + math.copysign(ROUNDING_TOLERANCE, edge)):.12g}")
    return key if _add_margin(key, 1) == edge else edge


def _compute_enclosing_edges(partitions: Sequence[SortedScores], key: float) -> tuple[float, float]:
    """Return the edges of a bin that holds only `key`, wide enough for its rounding error if its neighbours allow."""
    clearance = 4 * ROUNDING_TOLERANCE * abs(key)
    neighbours = (find_previous_key(partitions, key), find_next_key(partitions, key))
    if clearance and all(other is None or abs(other - key) > clearance for other in neighbours):
        return _add_margin(key, -1), _add_margin(key, 1)
    return _get_previous_float(key), key


def _encloses_one_key(lower: float, upper: float) -> bool:
    """Return True if `lower` and `upper` are a pair from `_compute_enclosing_edges`."""
    width = ROUNDING_TOLERANCE * abs(lower + upper)
    return lower == _get_previous_float(upper) or math.isclose(upper - lower, width, rel_tol=1e-6)


def _find_discrete_keys(partitions: Sequence[SortedScores]) -> list[float] | None:
    """Return the distinct keys, or None if there are more than `MAX_DISCRETE_VALUES`."""
    keys: list[float] = []
    next_key = min((float(partition.keys[0]) for partition in partitions if len(partition.keys)), default=None)
    while next_key is not None:
        if len(keys) == MAX_DISCRETE_VALUES:
            return None
        keys.append(next_key)
        next_key = find_next_key(partitions, next_key)
    return keys


def _find_frequent_keys(partitions: Sequence[SortedScores]) -> list[float]:
    """Return the keys that each hold at least 10% of the weight. Any such key is one of the 5% quantiles."""
    weight_sum = sum(partition.weight_sum for partition in partitions)
    keys = np.unique(find_quantile_keys(partitions, np.arange(1, 20) * weight_sum / 20))
    tie_weights = sum_weights_up_to(partitions, keys) - sum_weights_up_to(partitions, np.nextafter(keys, -np.inf))
    return list(keys[tie_weights >= weight_sum / 10 - compute_weight_tolerance(partitions)].tolist())


@dataclass(frozen=True)
class Binning:
    """Bins in sort-key order, unbounded at both ends. A bin includes its last key, as a threshold does."""

    edges: bands.Edges
    is_ascending: bool
    categories: tuple[str, ...] = ()  # The bin labels, if the keys are class indices.
    grades: Grades = ()  # If the scores are grade ranks, the bins are labeled with these names.

    @classmethod
    def from_quantiles(cls, partitions: Sequence[SortedScores], is_ascending: bool, bin_count: int = 10) -> Binning:
        """Build quantile bins in which a frequent value has its own bin, so that any drift from it is visible."""
        singleton_keys, edges = _find_discrete_keys(partitions), set[float]()
        if singleton_keys is None:
            singleton_keys = _find_frequent_keys(partitions)
            edges = {
                _compute_enclosing_edges(partitions, key)[1]
                for key in bands.compute_quantile_edges(partitions, bin_count)
            }
        for key in singleton_keys:
            edges.update(_compute_enclosing_edges(partitions, key))
        return cls(tuple(sorted(filter(math.isfinite, edges))), is_ascending)

    @classmethod
    def from_equal_widths(cls, low: float, high: float, is_ascending: bool, bin_count: int) -> Binning:
        """Build `bin_count` bins of equal width between the scores `low` and `high`."""
        if not high > low:
            return cls((), is_ascending)
        # Rounded so that a score of 0.3 lies exactly on the edge labeled 0.3.
        scores = (float(f"{low + (high / bin_count - low / bin_count) * index:.14g}") for index in range(1, bin_count))
        return cls.from_edges(scores, is_ascending)

    @classmethod
    def from_edges(cls, scores: Iterable[float], is_ascending: bool) -> Binning:
        """Build bins whose edges are `scores`, in score units."""
        return cls(tuple(sorted({orient(score, is_ascending) for score in scores})), is_ascending)

    @classmethod
    def from_classes(cls, classes: tuple[str, ...]) -> Binning:
        return cls(tuple(map(float, range(len(classes) - 1))), True, classes)

    @property
    def score_edges(self) -> tuple[float, ...]:
        """The edges in score units, ascending."""
        return () if self.categories else tuple(sorted(orient(edge, self.is_ascending) for edge in self.edges))

    @cached_property
    def _singleton_edges(self) -> set[float]:
        """The edges that exist only to isolate the next key in its own bin."""
        return {edge for edge, next_edge in pairwise(self.edges) if _encloses_one_key(edge, next_edge)}

    @property
    def cut_edges(self) -> tuple[float, ...]:
        """`score_edges` without the second edge of each single-value bin."""
        return tuple(
            score for score in self.score_edges if orient(score, self.is_ascending) not in self._singleton_edges
        )

    @property
    def cut_points(self) -> tuple[float, ...]:
        """`cut_edges` as a person would type them, without the margin for rounding errors."""
        return tuple(
            orient(_remove_margin(orient(score, self.is_ascending)), self.is_ascending) for score in self.cut_edges
        )

    def sum_weights(self, partitions: Sequence[SortedScores]) -> FloatArray:
        """Return the weight sum of all `partitions` in each bin."""
        return np.asarray(sum(bands.sum_band_weights(partition, self.edges) for partition in partitions))

    def _format_edges(self) -> dict[float, str]:
        """Return each edge's label, with full precision if rounded labels would collide."""
        scores = {
            edge: orient(_remove_margin(edge), self.is_ascending)
            for edge in self.edges
            if edge not in self._singleton_edges
        }
        labels = {edge: format_number(score, NumberFormat.AMOUNT) for edge, score in scores.items()}
        if len(set(labels.values())) < len(labels):
            labels = {edge: format_number(score, NumberFormat.EXACT) for edge, score in scores.items()}
        for edge, following in reversed(list(pairwise(self.edges))):
            if edge in self._singleton_edges:
                labels[edge] = labels[following]
        return labels

    def format_labels(self) -> list[str]:
        """Return each bin's label: a class, a range of grades, or an interval such as "(0.1, 0.2]"."""
        if self.categories:
            return list(self.categories)
        if self.grades:
            bins = [(bisect_left(self.edges, orient(rank, self.is_ascending)), name) for rank, name in self.grades]
            return [
                format_grade_range([name for bin_index, name in bins if bin_index == index])
                for index in range(len(self.edges) + 1)
            ]
        if not self.edges:
            return [_("all")]
        edge_labels, first_edge, last_edge = self._format_edges(), self.edges[0], self.edges[-1]
        inclusive_operator, exclusive_operator, last_operator = (
            ("≤", "<", ">") if self.is_ascending else ("≥", ">", "<")
        )
        labels = [
            f"{exclusive_operator if first_edge in self._singleton_edges else inclusive_operator} "
            f"{edge_labels[first_edge]}"
        ]
        for start, end in pairwise(self.edges):
            is_open = end in self._singleton_edges
            if start in self._singleton_edges:
                labels.append(edge_labels[end])
            elif self.is_ascending:
                labels.append(f"({edge_labels[start]}, {edge_labels[end]}{')' if is_open else ']'}")
            else:
                labels.append(f"{'(' if is_open else '['}{edge_labels[end]}, {edge_labels[start]})")
        return [*labels, f"{last_operator} {edge_labels[last_edge]}"]
