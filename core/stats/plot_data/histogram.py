"""Histograms of sorted values, rebinned for the visible range."""

from collections.abc import Callable

import numpy as np

from core.stats.plot_data.viewport import Points, Range, Viewport, get_multiples, round_up_step
from core.stats.sweep import SortedScores, orient


def _compute_bin_width(axis_range: Range, case_count: float) -> float:
    """Return a round width that divides `axis_range` into at most 24 to 90 bins, depending on `case_count`."""
    return round_up_step((axis_range[1] - axis_range[0]) / np.clip(2.5 * case_count**0.5, 24, 90))


def extend_to_whole_bins(axis_range: Range, score_range: Range, ascending: bool, case_count: float) -> Range:
    """Extend `axis_range` to one bin beyond `score_range`, on the side where bins are open.

    A score on a bin edge, such as the top rating, would otherwise have its whole bar outside the axis.
    """
    # Two passes, because the extended range may get wider bins.
    for _pass in range(2):
        width, (low, high) = _compute_bin_width(axis_range, case_count), axis_range
        axis_range = (min(low, score_range[0] - width), high) if ascending else (low, max(high, score_range[1] + width))
    return axis_range


def build_histogram(sorted_values: SortedScores, ascending: bool, case_count: float) -> Callable[[Viewport], Points]:
    """Return a function that computes the share of `sorted_values` in each bin of a viewport.

    Bin edges are round numbers, and bins are closed on the same side as the threshold rule.
    """

    def compute_points(viewport: Viewport) -> Points:
        low, high = viewport.x
        step = _compute_bin_width(viewport.x, case_count)
        edges = get_multiples(step, low - step, high + step)
        shares = np.abs(np.diff(sorted_values.get_weight_up_to(orient(edges, ascending)))) / (
            sorted_values.weight_sum or 1.0
        )
        outline = np.repeat(edges, 2), np.concatenate(([0.0], np.repeat(shares, 2), [0.0]))
        return Points((edges[:-1] + edges[1:]) / 2, shares, outline=outline)

    return compute_points
