"""The rows that each step of a strategy removes, in order, down to the approved rows."""

from dataclasses import dataclass
from functools import reduce
from operator import add

from core.analysis.evaluator import Evaluator
from core.analysis.thresholds.cumulative_totals import ClassTotals
from core.analysis.thresholds.reject_rules import RowTotals, summarize_rules
from core.analysis.thresholds.routing import Step
from core.analysis.thresholds.strategy_totals import StrategyTotals


@dataclass(frozen=True)
class WaterfallStep:
    step: Step | None  # None for the review zone.
    removed: RowTotals
    remaining: RowTotals


@dataclass(frozen=True)
class Waterfall:
    start: RowTotals  # Every row that has a score or that a rule hits.
    steps: list[WaterfallStep]


def _list_removed(
    totals: StrategyTotals, thresholds: tuple[float, ...], has_review: bool
) -> list[tuple[Step | None, ClassTotals]]:
    """Return the rows that each step after the rules rejects, followed by the reviewed rows if `has_review`."""
    zones = totals.sum_zones_by_step(thresholds)
    removed: list[tuple[Step | None, ClassTotals]] = [
        (step, rejected)
        for (step, _totals), (rejected, _reviewed, _approved) in zip(totals.strata[1:], zones[1:], strict=True)
        if step.zone in (None, "reject")
    ]
    if has_review:
        removed.append((None, reduce(add, (reviewed for _rejected, reviewed, _approved in zones))))
    return removed


def compute_waterfall(evaluator: Evaluator) -> Waterfall | None:
    """Return the active model's waterfall on the selected group, or None if only its general cutoff decides."""
    policy = evaluator.get_policy(evaluator.model)
    if not policy.strategy:
        return None
    has_amounts, has_review = evaluator.dataset.amounts is not None, len(policy.zones) == 3
    counts, amounts = (policy.get_totals(evaluator.subset, evaluator.model, by_amount) for by_amount in (False, True))
    removals: list[tuple[Step | None, RowTotals]] = [
        (Step("reject", summary.rule), summary.incremental_hits)
        for summary in summarize_rules(evaluator.subset, policy.strategy.rules)
    ]
    by_measure = (_list_removed(totals, policy.thresholds, has_review) for totals in (counts, amounts))
    for (step, count), (_step, amount) in zip(*by_measure, strict=True):
        removals.append((step, RowTotals(count, amount if has_amounts else None)))
    # Adding upwards from the approved rows leaves no rounding residue where none are approved.
    approved_count, approved_amount = (totals.sum_zones(policy.thresholds)[-1] for totals in (counts, amounts))
    remaining, steps = RowTotals(approved_count, approved_amount if has_amounts else None), []
    for step, removed in reversed(removals):
        steps.append(WaterfallStep(step, removed, remaining))
        remaining += removed
    return Waterfall(remaining, steps[::-1])
