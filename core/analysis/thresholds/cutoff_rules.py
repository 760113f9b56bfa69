"""Rules that select a threshold. Each breaks ties in favour of the threshold that flags the fewest rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance, map_blocks
from core.base.formatting import NumberFormat, find_shortest_decimal, format_number
from core.base.i18n import LazyString
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.stats.metrics import threshold
from core.stats.metrics.definition import NO_NEGATIVES, NO_POSITIVES, UndefinedMetricError
from core.stats.metrics.ranking import compute_max_separation, compute_separation
from core.stats.sweep import (
    ConfusionCounts,
    ThresholdSweep,
    compute_weight_tolerance,
    find_quantile_keys,
    orient,
    sum_weights_up_to,
)


@dataclass(frozen=True)
class CutoffProblem:
    """The input of a cutoff rule: the sorted scores, the target value, and the metric parameters."""

    sweep: ThresholdSweep
    target: float
    beta: float
    cost_fp: float
    cost_fn: float

    @property
    def tolerance(self) -> float:
        """The rounding error of a rate, which must neither break a tie nor fail a target that is met exactly."""
        return 1e-14 + sum(partition.relative_tolerance for partition in self.sweep.partitions)

    @property
    def candidates(self) -> ConfusionCounts:
        """The counts for flagging nothing, and then at each positive's score. No other threshold can be better."""
        steps = self.sweep.compute_steps()
        return self.sweep.build_counts(np.append(0.0, steps.tp), np.append(0.0, steps.fp), self.beta)

    def get_candidate_key(self, candidate_index: int | np.integer) -> float:
        return self.sweep.get_step_key(candidate_index - 1) if candidate_index else self.sweep.key_flagging_none

    def build_unreachable_error(self, nearest_value: float) -> UndefinedMetricError:
        return UndefinedMetricError(
            LazyString(
                "No threshold reaches {target}; the nearest possible is {best}.",
                target=format_number(self.target, NumberFormat.PERCENT),
                best=format_number(nearest_value, NumberFormat.PERCENT),
            )
        )


def _find_first_maximum(values: FloatArray, tolerance: float) -> int:
    """Return the first index whose value is within `tolerance` of the maximum."""
    return int(np.argmax(values >= values.max() - tolerance))


def _maximize_f_beta(problem: CutoffProblem) -> float:
    values = threshold.f_beta.compute_array(problem.candidates)
    return problem.get_candidate_key(_find_first_maximum(values, problem.tolerance * float(values.max())))


def _maximize_youden(problem: CutoffProblem) -> float:
    """Return the key that maximises TPR − FPR. It is a default, so it runs in blocks for the largest files."""
    sweep = problem.sweep

    def compute_block(block: slice) -> FloatArray:
        return compute_separation(sweep.compute_steps(block))[1]

    max_separation = max(map_blocks(lambda block: float(compute_block(block).max()), sweep.step_count))
    min_separation = max_separation - problem.tolerance * sweep.positives * sweep.negatives
    first_indices = map_blocks(
        lambda block: np.flatnonzero(compute_block(block) >= min_separation)[:1] + block.start, sweep.step_count
    )
    return sweep.get_step_key(int(min(chain(*first_indices))))


def _maximize_absolute_separation(problem: CutoffProblem) -> float:
    """Return the key that maximises |TPR − FPR|, even for a reversed score, as analyses of format 1 did."""
    sweep, max_separation = problem.sweep, compute_max_separation(problem.sweep)
    tolerance = problem.tolerance * sweep.positives * sweep.negatives
    if max_separation <= tolerance:
        return sweep.key_range[0]

    def find_block_maximum(block: slice) -> list[int]:
        separations = np.column_stack(compute_separation(sweep.compute_steps(block))).ravel()
        return list(np.flatnonzero(separations >= max_separation - tolerance)[:1] + 2 * block.start)

    step, is_after_step = divmod(min(chain(*map_blocks(find_block_maximum, sweep.step_count))), 2)
    return (
        problem.get_candidate_key(step + 1)
        if is_after_step
        else problem.sweep.get_key_before(problem.get_candidate_key(step + 1))
    )


def find_nearest_key(sweep: ThresholdSweep, target_weight: float) -> float:
    """Return the key whose flagged weight is nearest to `target_weight`. Ties are never split."""
    upper_key = float(find_quantile_keys(sweep.partitions, np.array([target_weight]))[0])
    lower_key = sweep.get_key_before(upper_key)
    excess, shortfall = (
        sum_weights_up_to(sweep.partitions, upper_key) - target_weight,
        target_weight - sum_weights_up_to(sweep.partitions, lower_key),
    )
    return upper_key if excess < shortfall - 2 * compute_weight_tolerance(sweep.partitions) else lower_key


def _find_break_even_key(problem: CutoffProblem) -> float:
    # Flag at least one row, because precision is undefined otherwise.
    return max(find_nearest_key(problem.sweep, problem.sweep.positives), problem.sweep.key_range[0])


def _minimize_cost(problem: CutoffProblem) -> float:
    counts, max_cost = problem.candidates, max(problem.cost_fp, problem.cost_fn) or 1.0
    costs = problem.cost_fp / max_cost * counts.fp + problem.cost_fn / max_cost * counts.fn
    # FN is the total positive weight minus TP, so it carries the rounding error of that total.
    tolerance = problem.tolerance * costs.min() + problem.sweep.positive.relative_tolerance * costs[0]
    return problem.get_candidate_key(_find_first_maximum(-costs, tolerance))


def _meet_recall_target(problem: CutoffProblem) -> float:
    return problem.get_candidate_key(
        np.flatnonzero(threshold.recall.compute_array(problem.candidates) >= problem.target - problem.tolerance)[0]
    )


def _meet_fpr_target(problem: CutoffProblem) -> float:
    return problem.get_candidate_key(
        np.flatnonzero(threshold.fpr.compute_array(problem.candidates) <= problem.target + problem.tolerance)[-1]
    )


def _meet_precision_target(problem: CutoffProblem) -> float:
    precision = threshold.precision.compute_array(problem.candidates)
    feasible_indices = np.flatnonzero(precision >= problem.target - problem.tolerance)
    if not len(feasible_indices):
        raise problem.build_unreachable_error(float(np.nanmax(precision)))
    return problem.get_candidate_key(feasible_indices[-1])


def _meet_approval_target(problem: CutoffProblem) -> float:
    partitions, max_flagged_weight = (
        problem.sweep.partitions,
        (1 - problem.target + problem.tolerance) * problem.sweep.weight_sum,
    )
    upper_key = float(find_quantile_keys(partitions, np.array([max_flagged_weight]))[0])
    return (
        upper_key
        if sum_weights_up_to(partitions, upper_key) <= max_flagged_weight
        else problem.sweep.get_key_before(upper_key)
    )


def _meet_bad_rate_target(problem: CutoffProblem) -> float:
    """Return the key that approves the most rows with a bad rate of at most the target.

    Only the positives' scores are candidates: flagging more negatives can only raise the bad rate.
    """
    bad_rate = threshold.approved_bad_rate.compute_array(problem.candidates)
    feasible_indices = np.flatnonzero(bad_rate <= problem.target + problem.tolerance)
    if not len(feasible_indices):
        raise problem.build_unreachable_error(float(np.nanmin(bad_rate)))
    return problem.get_candidate_key(feasible_indices[0])


@dataclass(frozen=True)
class RuleDefinition:
    name: LazyString
    select_key: Callable[[CutoffProblem], float]
    default_target: float | None = None  # None for a rule that takes no target.


RULES = {
    CutoffRule.F_BETA: RuleDefinition(LazyString("Maximum F-beta"), _maximize_f_beta),
    CutoffRule.KS: RuleDefinition(LazyString("Maximum KS (Youden)"), _maximize_youden),
    CutoffRule.BREAK_EVEN: RuleDefinition(LazyString("Break-even"), _find_break_even_key),
    CutoffRule.COST: RuleDefinition(LazyString("Lowest cost"), _minimize_cost),
    CutoffRule.RECALL: RuleDefinition(LazyString("Recall of at least"), _meet_recall_target, 0.8),
    CutoffRule.PRECISION: RuleDefinition(LazyString("Precision of at least"), _meet_precision_target, 0.5),
    CutoffRule.FPR: RuleDefinition(LazyString("False positive rate of at most"), _meet_fpr_target, 0.05),
    CutoffRule.APPROVAL_RATE: RuleDefinition(LazyString("Approval rate of at least"), _meet_approval_target, 0.8),
    CutoffRule.BAD_RATE: RuleDefinition(LazyString("Bad rate of approved of at most"), _meet_bad_rate_target, 0.05),
    # Rejecting a good account costs its margin, and approving a bad one costs its loss.
    CutoffRule.PROFIT: RuleDefinition(LazyString("Maximum profit"), _minimize_cost),
}
# No menu offers WIDEST_GAP.
_ALL_RULES = RULES | {CutoffRule.WIDEST_GAP: RuleDefinition(RULES[CutoffRule.KS].name, _maximize_absolute_separation)}


@cache_on_instance
def select_threshold(sweep: ThresholdSweep, cutoff: Cutoff, beta: float, cost_fp: float, cost_fn: float) -> float:
    """Return the threshold, in score units, that the rule of `cutoff` selects on `sweep`.

    Raises `UndefinedMetricError` if the rule has no solution on these rows.
    """
    if cutoff.rule is not CutoffRule.APPROVAL_RATE or not sweep.row_count:
        if not sweep.positives:
            raise UndefinedMetricError(NO_POSITIVES)
        if not sweep.negatives:
            raise UndefinedMetricError(NO_NEGATIVES)
    key = _ALL_RULES[cutoff.rule].select_key(CutoffProblem(sweep, cutoff.value, beta, cost_fp, cost_fn))
    return float(sweep.orient(key))


def _shorten_key(key: float, next_key: float) -> float:
    """Return a short decimal between `key` and `next_key`, or `key` unless that saves over two characters.

    A smaller saving is not worth replacing a score that appears in the file.
    """
    rounded = find_shortest_decimal(key, next_key)
    return rounded if key < rounded < next_key and len(repr(rounded)) < len(repr(key)) - 2 else key


def round_threshold(sweep: ThresholdSweep, threshold: float) -> float:
    """Return a threshold with fewer digits that flags exactly the same rows of `sweep`.

    Dragging the slider would otherwise yield a raw score.
    """
    key = orient(threshold, sweep.low_is_positive)
    return float(sweep.orient(_shorten_key(key, sweep.get_key_after(key))))


def round_threshold_unsorted(scores: FloatArray, threshold: float, low_is_positive: bool) -> float:
    """Return a threshold with fewer digits that flags exactly the same of the unsorted `scores`."""
    key = orient(threshold, low_is_positive)

    def find_next_key_in_block(block: slice) -> float:
        keys = orient(scores[block], low_is_positive)
        return float(np.where(keys > key, keys, np.inf).min())

    next_key = min(map_blocks(find_next_key_in_block, len(scores)))
    if next_key == np.inf:
        return threshold
    return float(orient(_shorten_key(key, next_key), low_is_positive))


def describe_cutoff(cutoff: Cutoff) -> LazyString:
    """Return the display name of the rule of `cutoff`, with its target if it takes one."""
    if cutoff.rule is CutoffRule.FIXED:
        return LazyString("Fixed")
    definition = _ALL_RULES[cutoff.rule]
    if definition.default_target is None:
        return definition.name
    return LazyString("{rule} {target}", rule=definition.name, target=format_number(cutoff.value, NumberFormat.PERCENT))
