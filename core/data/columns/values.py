"""Infer what numbers mean: special codes such as -999, probabilities or percentages, and direction."""

from collections.abc import Callable

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import Array, BoolArray, FloatArray, Weights
from core.base.concurrency import map_blocks
from core.base.formatting import MetricValue
from core.base.sorting import compute_min_max
from core.stats.metrics import RANKING
from core.stats.sweep import ThresholdSweep

_NINES = [10**digits - 1 for digits in range(2, 11)]
CODES = frozenset(
    {-1, -2, -3, -7, -8, -9, -888, -8888, -1111, -32768, -999.9, -999.99, -99.9, -99.99, -999.25, 999.9, 9999.9}
    | {sign * (nines - less) for nines in _NINES for sign in (1, -1) for less in (0, 1, 2)}
)
_SAMPLE_ROWS = 20_000
_TAIL_VALUES = 10
# Zero is a code only beside scorecard points, and they start above this.
_MIN_POINTS = 100
# How far past 0 or 1 rounding can take a probability.
_ROUNDING = 1e-3
# A column in which more rows than this lie outside 0 to 1 is no probability with a few faulty rows.
_MAX_OUTSIDE_SHARE = 0.02
# So many rows of each class place the AUC within 0.003, and take milliseconds.
_ROWS_PER_CLASS = 50_000


def _is_outlying(code: float, others: FloatArray) -> bool:
    """Return True if the gap from `code` to the sorted, distinct `others` far exceeds their own steps."""
    spread = others[-1] - others[0]
    if code < others[0]:
        gap, tail = others[0] - code, others[:_TAIL_VALUES]
    else:
        gap, tail = code - others[-1], others[-_TAIL_VALUES:]
    if code < 0 <= others[0]:
        return bool(gap >= 2 * np.median(np.diff(tail)))
    if gap < 2 * np.diff(tail).max() or (code == 0 and others[0] < _MIN_POINTS):
        return False
    # A scale may well end at -1 or at 99, and values pile up there.
    return bool(gap > (spread if abs(code) < 100 else spread / 4))


def _count_codes(values: FloatArray, codes: list[float]) -> tuple[Array, float, float]:
    """Return the row count of each of `codes`, and the minimum and maximum of the other `values`."""

    def count_block(rows: slice) -> list[float]:
        block, counts = values[rows].copy(), []
        for code in codes:
            row_indices = np.flatnonzero(block == code)
            block[row_indices] = np.nan
            counts.append(len(row_indices))
        return [float(np.fmin.reduce(block)), float(np.fmax.reduce(block)), *counts]

    blocks = np.array(map_blocks(count_block, len(values)))
    return blocks[:, 2:].sum(axis=0), *compute_min_max(blocks[:, :2].ravel())


def detect_special_values(values: FloatArray, are_scores: bool = False) -> tuple[float, ...]:
    """Return the conventional codes that repeat in `values` and are far from the rest. Usually costs one pass."""
    codes: list[float] = []
    low, high = compute_min_max(values)
    known_codes = CODES | {0} if are_scores and high > _MIN_POINTS else CODES
    while extreme_codes := {low, high} & known_codes:
        codes += extreme_codes
        counts, low, high = _count_codes(values, codes)
    if not codes:
        return ()
    sample = values[:: len(values) // _SAMPLE_ROWS + 1]
    others = np.unique(np.append(sample[(sample >= low) & (sample <= high)], [low, high]))
    others = others[~np.isnan(others)]
    if len(others) < 3:
        return ()
    # From the inside out: a code that is an ordinary value, as 98 is after 97, is the next one's neighbour.
    special = []
    for code in sorted(codes, key=lambda code: max(low - code, code - high)):
        if not _is_outlying(code, others):
            others = np.union1d(others, [code])
        elif counts[codes.index(code)] > 1:
            special.append(float(code))
    return tuple(sorted(special))


def is_predicted(code: float, actual: FloatArray, predicted: FloatArray) -> bool:
    """Return True if `predicted` comes near the actual value `code`, as it would for a price of 999."""
    predictions = predicted[actual == code]
    predictions = predictions[~np.isnan(predictions) & (predictions != code)]
    if not len(predictions):
        return False
    usual, typical = np.nanmedian(actual[actual != code][:_SAMPLE_ROWS]), np.median(predictions)
    return bool(abs(typical - code) < abs(typical - usual))


def is_within_range(low: float | np.floating, high: float | np.floating, top: float) -> bool:
    """Return True if `low` to `high` is within 0 to `top`, up to rounding."""
    return bool(low >= -_ROUNDING * min(top, high) and high <= (1 + _ROUNDING) * top)


def find_out_of_range_rows(values: FloatArray) -> Array:
    """Return the indices of `values` that are further outside 0 to 1 than rounding explains."""
    return np.flatnonzero((values < -_ROUNDING) | (values > 1 + _ROUNDING))


def is_named_probability(title: str) -> bool:
    """Return True if `title` names a probability, which "log_prob" and "pd_score" do not."""
    if keywords.PROBABILITY_TRANSFORM.occurs_in(title):
        return False
    rest = " ".join(keywords.remove_keywords(title, keywords.PROBABILITY))
    return keywords.PROBABILITY.occurs_in(title) and not keywords.SCORE.occurs_in(rest)


def is_mostly_in_range(values: FloatArray) -> bool:
    """Return True if all but a few `values` are within 0 to 1."""
    return len(find_out_of_range_rows(values)) <= max(1, _MAX_OUTSIDE_SHARE * len(values))


def is_in_percent(title: str, values: FloatArray, event_rate: Callable[[], float | None]) -> bool:
    """Return True if `values` within 0 to 100 are probabilities in percent. A mere "score" is not."""
    is_of_event = keywords.is_prediction(title) or keywords.EVENT.occurs_in(title) or "risk" in keywords.tokenize(title)
    if not is_named_probability(title) and not (keywords.is_percent(title) and is_of_event):
        return False
    if not is_mostly_in_range(values):
        return True
    # The percentages of a rare event are mostly under 1 as well, but ten to a hundred times its rate.
    rate = event_rate()
    return bool(rate and np.nanmedian(values[:: len(values) // 10_000 + 1]) > 10 * rate)


def _sample_rows(members: BoolArray) -> Array:
    step = np.count_nonzero(members) // _ROWS_PER_CLASS + 1
    return np.flatnonzero(members[::step]) * step


def compute_reversed_auc(
    truth: BoolArray, scores: FloatArray, measured: BoolArray, weights: Weights
) -> MetricValue | None:
    """Return the AUC with high scores as positive, if its whole interval is below 0.5."""
    rows = np.concatenate([_sample_rows(truth & measured), _sample_rows(~truth & measured)])
    auc = RANKING["roc_auc"].evaluate(ThresholdSweep.from_scores(truth[rows], scores[rows], weights[rows]))
    return auc if auc.high is not None and auc.high < 0.5 else None


def is_higher_in_negatives(
    truth: BoolArray, scores: FloatArray, title: str, known: BoolArray, weights: Weights
) -> bool:
    """Return True if a probability or a margin, which is never reversed, is clearly higher in the negatives."""
    if codes := detect_special_values(scores):
        scores = np.where(np.isin(scores, codes), np.nan, scores)
    low, high = compute_min_max(scores)
    if low >= 0 and not is_within_range(low, high, 1) and not is_named_probability(title):
        return False
    return compute_reversed_auc(truth, scores, known & ~np.isnan(scores), weights) is not None
