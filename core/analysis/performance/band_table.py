"""The gains table: a score's metrics per band, most positive band first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from itertools import pairwise

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance import strategy
from core.analysis.thresholds.cumulative_totals import ClassTotals, get_amount_totals, get_count_totals
from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, NumberFormat, make_proportion
from core.settings.evaluation_config import BandingConfig
from core.stats.binning import Binning
from core.stats.metrics import threshold
from core.stats.sweep import ConfusionCounts, orient

BANDING_PRESETS = (
    BandingConfig(10),
    BandingConfig(20),
    BandingConfig(10, equal_widths=True),
    BandingConfig(20, equal_widths=True),
)
# An edge that the user typed rarely has more than the minimum digits, so it stays unchanged.
_MIN_EDGE_DIGITS, _FLOAT_DIGITS = 6, 17


@dataclass(frozen=True)
class ScoreBand:
    """One row of the band table. Cumulative values are for flagging this band and all before it."""

    name: str
    weight_sum: float
    share: MetricValue
    positives: float
    negatives: float
    event_rate: MetricValue
    odds: MetricValue  # Negatives per positive.
    cumulative_recall: MetricValue
    lift: MetricValue
    ks: MetricValue
    cumulative_share: MetricValue
    cumulative_event_rate: MetricValue
    remaining_event_rate: MetricValue  # Of this band and all after it.
    approval_rate: MetricValue  # Of all scored rows.
    approved_bad_rate: MetricValue
    amounts: ClassTotals | None
    is_out_of_order: bool = False


def compute_lift(counts: ConfusionCounts) -> FloatArray:
    """Return precision ÷ event rate, elementwise for array-valued `counts`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return threshold.precision.compute_array(counts) / threshold.prevalence.compute_array(counts)


def find_rank_inversions(event_rates: Sequence[float | None]) -> set[int]:
    """Return the indices of the bands whose event rate exceeds that of the preceding, riskier band."""
    defined_rates = [(index, rate) for index, rate in enumerate(event_rates) if rate is not None]
    return {
        index
        for (_previous_index, previous_rate), (index, rate) in pairwise(defined_rates)
        if rate > previous_rate + 1e-12
    }


def uses_detailed_band_table(evaluator: Evaluator) -> bool:
    """Return True if the band table has the lending layout, with odds, a total row and cumulative rates."""
    config = evaluator.config
    return bool(
        config.banding or config.collect_values(lambda config: config.table_edges)
    ) or strategy.is_strategy_enabled(evaluator)


@cache_on_instance
def get_table_binning(evaluator: Evaluator) -> Binning:
    """Return the active model's bins for the band table. Like the PSI bands, they are fitted on the reference."""
    model, banding, fitting_subset = evaluator.model, evaluator.config.banding, evaluator.grouping.fitting_subset
    psi_binning = evaluator.get_binning(model)
    if edges := evaluator.config.get_model_config(model).table_edges:
        return replace(psi_binning, edges=Binning.from_edges(edges, psi_binning.is_ascending).edges)
    if banding is None:
        return psi_binning
    if banding.equal_widths:
        custom_binning = Binning.from_equal_widths(
            *fitting_subset.get_full_sweep(model).score_range, psi_binning.is_ascending, banding.count
        )
    else:
        custom_binning = Binning.from_quantiles(
            fitting_subset.get_score_distribution(model).partitions, psi_binning.is_ascending, banding.count
        )
    return replace(psi_binning, edges=custom_binning.edges)


def _should_list_empty_bands(evaluator: Evaluator) -> bool:
    """Return True if the edges are user-defined or of equal width, and so do not come from the rows' quantiles."""
    config = evaluator.config
    model_config = config.get_model_config(evaluator.model)
    if model_config.table_edges:
        return True
    return config.banding.equal_widths if config.banding else model_config.psi_edges is not None


def _make_ratio(numerator: float, denominator: float) -> MetricValue:
    return MetricValue(numerator / denominator if denominator else None)


def _build_band(
    name: str,
    band_totals: ClassTotals,
    cumulative_totals: ClassTotals,
    grand_totals: ClassTotals,
    amounts: ClassTotals | None,
) -> ScoreBand:
    """Build one table row. `cumulative_totals` covers this band and all before it."""
    remaining_totals, weight_sum = grand_totals - cumulative_totals, float(band_totals.labeled)
    separation = abs(
        cumulative_totals.positives * grand_totals.negatives - cumulative_totals.negatives * grand_totals.positives
    )
    return ScoreBand(
        name,
        weight_sum,
        make_proportion(weight_sum, grand_totals.labeled),
        float(band_totals.positives),
        float(band_totals.negatives),
        band_totals.event_rate,
        replace(
            _make_ratio(float(band_totals.negatives), float(band_totals.positives)), number_format=NumberFormat.MEASURE
        ),
        make_proportion(float(cumulative_totals.positives), grand_totals.positives),
        _make_ratio(float(band_totals.positives * grand_totals.labeled), weight_sum * grand_totals.positives),
        _make_ratio(float(separation), grand_totals.positives * grand_totals.negatives),
        make_proportion(float(cumulative_totals.labeled), grand_totals.labeled),
        cumulative_totals.event_rate,
        (remaining_totals + band_totals).event_rate,
        make_proportion(float(remaining_totals.total), grand_totals.total),
        remaining_totals.event_rate,
        amounts,
    )


def compute_band_table(evaluator: Evaluator) -> list[ScoreBand]:
    """Return the active model's bands on the selected group, with rank inversions marked."""
    binning = get_table_binning(evaluator)
    by_count_totals, by_amount_totals = (
        get_count_totals(evaluator.subset, evaluator.model),
        get_amount_totals(evaluator.subset, evaluator.model),
    )
    counts = by_count_totals.get_totals_between(binning.score_edges)
    amounts = by_amount_totals.get_totals_between(binning.score_edges) if by_amount_totals else [None] * len(counts)
    cumulative = map(by_count_totals.get_totals_up_to, (*binning.edges, np.inf))
    bands = [
        _build_band(name, band_totals, cumulative_totals, by_count_totals.grand_totals, band_amounts)
        for name, band_totals, cumulative_totals, band_amounts in zip(
            binning.format_labels(), counts, cumulative, amounts, strict=True
        )
        if band_totals.total or _should_list_empty_bands(evaluator)
    ]
    inversions = find_rank_inversions([band.event_rate.value for band in bands])
    return [replace(band, is_out_of_order=index in inversions) for index, band in enumerate(bands)]


def compute_total_band(evaluator: Evaluator) -> ScoreBand:
    """Return the total of all bands, as a band with an empty name."""
    grand_totals, amount_totals = (
        get_count_totals(evaluator.subset, evaluator.model).grand_totals,
        get_amount_totals(evaluator.subset, evaluator.model),
    )
    return _build_band(
        "", grand_totals, grand_totals, grand_totals, amount_totals.grand_totals if amount_totals else None
    )


def compute_banded_ks(bands: Sequence[ScoreBand]) -> float | None:
    """Return the largest KS at a band edge, or None if none is defined."""
    return max((band.ks.value for band in bands if band.ks.value is not None), default=None)


def shorten_band_edges(evaluator: Evaluator, model: str) -> list[float]:
    """Return the model's band edges, each with the fewest digits that move no reported row to another band."""
    binning, samples = evaluator.get_binning(model), evaluator.grouping.samples or [evaluator.grouping.overall_group]
    partitions = [
        partition for sample in samples for partition in sample.subset.get_score_distribution(model).partitions
    ]

    def shorten_key(key: float) -> float:
        for digits in range(_MIN_EDGE_DIGITS, _FLOAT_DIGITS):
            # Round up, because a band includes its last key.
            rounded = float(Context(digits, ROUND_CEILING).create_decimal(repr(float(key))))
            if all(partition.count_rows_up_to(rounded) == partition.count_rows_up_to(key) for partition in partitions):
                return rounded
        return key

    return [
        orient(shorten_key(orient(edge, binning.is_ascending)), binning.is_ascending) for edge in binning.cut_points
    ]
