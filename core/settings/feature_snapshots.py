"""Stored summaries of a model's input variables and risk curve, used to diagnose later data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

# A bin index must fit in one byte, including the bins for blanks and special values.
MAX_EDGES = 100
# The relative distance of a point from the edges of its range. It exceeds the rounding error of float32.
POINT_MARGIN = 1e-6


def _is_strictly_increasing(values: tuple[float, ...]) -> bool:
    return all(low < high for low, high in pairwise(values))


@dataclass(frozen=True)
class VariableBins:
    """The bins of one variable.

    For numbers, the order is: ascending ranges, each special value, unparsable, blank. For text it is: categories,
    other, blank.
    """

    column: str
    edges: tuple[float, ...] = ()  # A range includes its lower edge.
    points: tuple[float, ...] = ()  # Values that were alone in a range, and label it while they still are.
    special: tuple[float, ...] = ()
    categories: tuple[str, ...] | None = None  # None for numbers.

    def __post_init__(self) -> None:
        if not _is_strictly_increasing(self.edges) or self.bin_count > 2 * MAX_EDGES:
            raise ValueError(f"edges must increase and give at most {2 * MAX_EDGES} bins, got {self.bin_count} bins")

    @property
    def value_bin_count(self) -> int:
        """The number of bins that hold values. The bins after them hold missing values."""
        return len(self.edges if self.categories is None else self.categories) + 1

    @property
    def bin_count(self) -> int:
        if self.categories is not None:
            return self.value_bin_count + 1
        return self.value_bin_count + len(self.special) + 2

    @property
    def unparsable_index(self) -> int:
        """The index of the bin for text in a numeric column."""
        return self.bin_count - 2

    @property
    def blank_index(self) -> int:
        return self.bin_count - 1

    @property
    def is_discrete(self) -> bool:
        """Whether every value of the reference has a range to itself, and there are at least two such values."""
        enclosed_points = {self.get_bound(edge)[0] for edge in self.edges}
        return len(self.points) > 1 and enclosed_points <= set(self.points)

    @property
    def cut_points(self) -> tuple[float, ...]:
        """The edges as a person would type them: the two around a point are given as that point."""
        return tuple(dict.fromkeys(self.get_bound(edge)[0] for edge in self.edges))

    def get_bound(self, edge: float) -> tuple[float, bool]:
        """Return the value by which `edge` is named, and whether that value belongs to the range below `edge`."""
        if edge not in self.points:
            for point in self.points:
                if math.isclose(edge, point, rel_tol=2 * POINT_MARGIN, abs_tol=math.ulp(0.0)):
                    return point, point < edge
        return edge, False

    def compute_missing_rate(self, weight_sums: Sequence[float]) -> float:
        """Return the fraction of `weight_sums` in the blank, unparsable and special-value bins."""
        return sum(weight_sums[self.value_bin_count :]) / sum(weight_sums)


@dataclass(frozen=True)
class ChannelBinShare:
    """A bin's share in one channel, where that exceeds its overall share: "no income" among students."""

    channel: str
    channel_bin: int
    bin: int
    share: float


@dataclass(frozen=True)
class VariableSnapshot:
    """One variable's distribution in one group. Each numeric tuple has one entry per bin, or is empty."""

    bins: VariableBins
    weight_sums: tuple[float, ...]
    cases: float = 0.0  # The effective sample size behind `masses`.
    event_rates: tuple[float | None, ...] = ()
    effects: tuple[float, ...] = ()  # Each bin's additive effect on the score, other variables held constant.
    usual_shares: tuple[ChannelBinShare, ...] = ()

    def __post_init__(self) -> None:
        bin_count = self.bins.bin_count
        lengths_match = len(self.weight_sums) == bin_count and {len(self.event_rates), len(self.effects)} <= {
            0,
            bin_count,
        }
        if (
            not lengths_match
            or min(*self.weight_sums, self.cases) < 0
            or any(not 0 <= channel_share.bin < bin_count for channel_share in self.usual_shares)
        ):
            raise ValueError(f"a variable's frozen counts are negative or do not match its {bin_count} bins")
        if not all(0 <= (rate or 0) <= 1 for rate in self.event_rates):
            raise ValueError("a variable's event_rates must be between 0 and 1")


@dataclass(frozen=True)
class VariablePeriod:
    """One variable's distribution in one history period, in the bins of that history's reference."""

    weight_sums: tuple[float, ...]
    psi: float
    is_large: bool  # True if the PSI is above the limit and statistically significant.

    def __post_init__(self) -> None:
        if not any(self.weight_sums) or min(self.weight_sums) < 0:
            raise ValueError("a variable's masses must be non-negative and not all 0")


@dataclass(frozen=True)
class RiskCurve:
    """The log-odds of an event, piecewise linear in `keys`: scores signed so that the riskiest is lowest."""

    keys: tuple[float, ...]
    log_odds: tuple[float, ...]
    expected_auc: float  # On the rows that it was fitted to.

    def __post_init__(self) -> None:
        if not self.keys or len(self.keys) != len(self.log_odds) or not _is_strictly_increasing(self.keys):
            raise ValueError("the risk curve needs strictly increasing keys, each with one log_odds value")
