"""Swap-set analysis: the rows decided differently when the challenger flags the same share as the champion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset
from core.analysis.thresholds.cumulative_totals import ClassTotals, compute_amount_weights
from core.analysis.thresholds.cutoff_rules import find_nearest_key, round_threshold
from core.analysis.thresholds.policy import apply_threshold
from core.base.arrays import FloatArray, Weights, take
from core.base.concurrency import cache_on_instance, map_blocks
from core.base.formatting import MetricValue, make_proportion
from core.stats.crosstab import cross_tabulate
from core.stats.sweep import ConfusionCounts

# The keys of `SwapSet.cells` in which the models disagree. A swap-in is rejected by the champion alone.
SWAP_IN, SWAP_OUT = (1, 0), (0, 1)


class ModelThreshold(NamedTuple):
    model: str
    threshold: float


@dataclass(frozen=True)
class SwapCell:
    """The rows that get one combination of the two models' decisions."""

    weight_sum: float
    share: MetricValue
    events: float
    event_rate: MetricValue
    amounts: ClassTotals | None


@dataclass(frozen=True)
class SwapSet:
    champion: ModelThreshold
    challenger: ModelThreshold
    cells: dict[tuple[int, int], SwapCell]  # By (champion flags, challenger flags).
    champion_flagged_rate: MetricValue
    challenger_flagged_rate: MetricValue


def find_matching_threshold(subset: Subset, model: str, counts: ConfusionCounts) -> float:
    """Return the threshold at which `model` flags the same labeled weight as `counts`, as nearly as ties allow."""
    sweep = subset.get_sweep(model)
    if not sweep.row_count:
        return 0.0
    return round_threshold(
        subset.get_full_sweep(model), float(sweep.orient(find_nearest_key(sweep, counts.tp + counts.fp)))
    )


def select_champion_and_challenger(evaluator: Evaluator) -> tuple[str, str]:
    """Return the active and the comparison model, the champion first.

    The champion has a frozen cutoff, else a chosen one, else the earlier column. If both have a cutoff of the same
    kind, it is the active model, whose threshold the slider moves.
    """
    config = evaluator.config

    def get_sort_key(model: str) -> tuple[int, int]:
        if model not in config.cutoffs:
            return 2, evaluator.models.index(model)
        is_frozen = model in config.frozen and config.frozen[model].threshold == evaluator.get_policy(model).threshold
        return int(not is_frozen), 0

    champion, challenger = sorted((evaluator.model, str(evaluator.comparison_model)), key=get_sort_key)
    return champion, challenger


def get_swap_thresholds(evaluator: Evaluator) -> tuple[ModelThreshold, ModelThreshold]:
    """Return the champion at its own threshold, and the challenger at the one that flags as many common rows."""
    subset, (champion, challenger) = evaluator.subset.common, select_champion_and_challenger(evaluator)
    counts = evaluator.classification_task.compute_counts(evaluator, champion, subset)
    return (
        ModelThreshold(champion, evaluator.get_policy(champion).threshold),
        ModelThreshold(challenger, find_matching_threshold(subset, challenger, counts)),
    )


def _cross_tabulate_decisions(evaluator: Evaluator, weights: Weights) -> FloatArray:
    """Return sums of `weights` indexed by (champion flags, challenger flags, row is positive)."""
    truth, labeled_rows = evaluator.subset.truth, evaluator.subset.labeled_rows
    model_thresholds = [
        (evaluator.dataset.get_model(name), threshold) for name, threshold in get_swap_thresholds(evaluator)
    ]

    def compute_block(block: slice) -> FloatArray:
        selection = block if isinstance(labeled_rows, slice) else labeled_rows[block]
        flag_masks = [
            apply_threshold(take(model.values, selection), threshold, model.low_is_positive)
            for model, threshold in model_thresholds
        ]
        return cross_tabulate([*flag_masks, truth[block]], (2, 2, 2), weights[block].row_weights)

    return np.asarray(sum(map_blocks(compute_block, len(truth))))


@cache_on_instance
def compute_swap_set(evaluator: Evaluator) -> SwapSet:
    subset, amounts = evaluator.subset, None
    weight_sums = _cross_tabulate_decisions(evaluator, subset.weights)
    if evaluator.dataset.amounts is not None:
        amounts = _cross_tabulate_decisions(
            evaluator, subset.get_or_compute("amounts", lambda: compute_amount_weights(subset, subset.labeled_rows))
        )
    total_weight, cells = float(weight_sums.sum()), {}
    for decisions in (SWAP_IN, SWAP_OUT, (1, 1), (0, 0)):
        negatives, positives = weight_sums[decisions].tolist()
        amount_totals = None if amounts is None else ClassTotals(amounts[decisions][1], amounts[decisions][0], 0.0)
        weight_sum = negatives + positives
        cells[decisions] = SwapCell(
            weight_sum,
            make_proportion(weight_sum, total_weight),
            positives,
            make_proportion(positives, weight_sum),
            amount_totals,
        )
    shares = (
        make_proportion(float(weight_sums[1].sum()), total_weight),
        make_proportion(float(weight_sums[:, 1].sum()), total_weight),
    )
    return SwapSet(*get_swap_thresholds(evaluator), cells, *shares)
