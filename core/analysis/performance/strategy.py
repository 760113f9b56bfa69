"""The approve, review and reject zones of a policy, and the approval and profit curves over all cutoffs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.thresholds.cumulative_totals import ClassTotals, CumulativeTotals
from core.analysis.thresholds.cutoff_rules import find_nearest_key, round_threshold, select_threshold
from core.analysis.thresholds.policy import DecisionPolicy, Zone
from core.analysis.thresholds.strategy_totals import StrategyTotals
from core.base.arrays import FloatArray
from core.base.formatting import MetricValue, make_proportion
from core.data.infer.rule_flags import detect_rule_flags
from core.data.infer.vocabulary import guess_domain
from core.settings.evaluation_config import Cutoff, CutoffRule, EvaluationConfig, ProfitTerms, RejectRule
from core.stats.metrics.definition import UndefinedMetricError
from core.stats.sweep import ConfusionCounts, sample_keys, sum_weights_up_to

# This covers every score of a small file, and gives several points per pixel otherwise.
_POINTS_PER_PARTITION = 2_000


def is_strategy_enabled(evaluator: Evaluator) -> bool:
    """Return True if the task has scores, and amounts, approval wording, review thresholds, profit terms or steps."""
    config = evaluator.config
    is_configured = (
        config.approvals or config.review_thresholds or config.terms or any(map(config.get_strategy, evaluator.models))
    )
    return evaluator.has_scores and bool(is_configured or evaluator.dataset.amounts is not None)


def list_rules(evaluator: Evaluator) -> list[RejectRule]:
    """Return the user's rules, followed by a disabled rule for each other flag that is detected in the file."""
    rules = evaluator.config.reject_rules
    flags = detect_rule_flags(evaluator.grouping.column_index.type_resolver.profile, evaluator.roles)
    used_flags = {rule.flag for rule in rules}
    return [*rules, *(RejectRule(flag, is_enabled=False) for flag in flags if flag not in used_flags)]


def shows_impact_ratio(evaluator: Evaluator) -> bool:
    """Return True if there are segments, and a threshold stands for approvals: with a strategy, rules or lending."""
    segments = evaluator.grouping.get_segments(evaluator.selected_group)
    if not (evaluator.has_scores and len(segments) > 1 and evaluator.is_segment(segments[0])):
        return False
    column_names = evaluator.grouping.column_index.columns.table.names
    domain = evaluator.config.vocabulary or guess_domain(evaluator.roles, column_names)
    return is_strategy_enabled(evaluator) or domain == "lending" or bool(list_rules(evaluator))


def suggest_review_threshold(evaluator: Evaluator) -> float | None:
    """Return the active model's threshold that reviews a fifth of the approved rows, or None if no row has a score."""
    model, scores = evaluator.model, evaluator.subset.get_full_sweep(evaluator.model)
    if not scores.row_count:
        return None
    rejecting = scores.orient(evaluator.threshold)
    rejected = float(sum_weights_up_to(scores.partitions, rejecting))
    key = find_nearest_key(scores, rejected + (scores.weight_sum - rejected) / 5)
    threshold = float(scores.orient(max(key, scores.get_key_after(rejecting))))
    if not evaluator.dataset.get_model(model).grades:
        threshold = round_threshold(scores, threshold)
    return threshold


def fix_profit_cutoffs(evaluator: Evaluator) -> EvaluationConfig:
    """The choices for when the terms are taken away: one that was set for profit stays where it is."""
    cutoffs = evaluator.config.cutoffs
    models = (model for model in evaluator.models if cutoffs.get(model) == Cutoff(CutoffRule.PROFIT))
    fixed_cutoffs = {model: Cutoff(CutoffRule.FIXED, evaluator.get_policy(model).threshold) for model in models}
    return evaluator.config.with_model_cutoffs(fixed_cutoffs)


def compute_profit(terms: ProfitTerms, positives: Any, negatives: Any) -> Any:
    """Return the profit from approving these weights of bad and good accounts, which may be arrays."""
    return terms.margin * negatives - terms.loss_rate * positives


@dataclass(frozen=True)
class ZoneTotals:
    zone: Zone | None  # None for the total of all zones.
    counts: ClassTotals
    count_share: MetricValue
    amounts: ClassTotals | None
    amount_share: MetricValue | None
    profit: float | None  # From approving its labeled rows.


def _sum_policy_zones(totals: StrategyTotals, policy: DecisionPolicy) -> dict[Zone, ClassTotals]:
    """Return the totals of each zone that `policy` uses, from reject to approve."""
    by_zone = dict(zip(Zone, totals.sum_zones(policy.thresholds), strict=True))
    return {zone: by_zone[zone] for zone in policy.zones}


def compute_zone_shares(evaluator: Evaluator) -> dict[str, MetricValue]:
    """Return each zone's share of the selected group. It is fast enough for every slider step."""
    policy = evaluator.get_policy(evaluator.model)
    cumulative = policy.get_totals(evaluator.subset, evaluator.model)
    total, by_zone = cumulative.grand_totals.total, _sum_policy_zones(cumulative, policy)
    return {zone: make_proportion(float(totals.total), total) for zone, totals in by_zone.items()}


def compute_zone_totals(evaluator: Evaluator, model: str, group: Group | None = None) -> list[ZoneTotals]:
    """Return the totals of each zone from approve to reject, followed by the grand total."""
    subset, policy, terms = (
        (group or evaluator.selected_group).subset,
        evaluator.get_policy(model),
        evaluator.config.terms,
    )
    count_totals = policy.get_totals(subset, model)
    amount_totals = None if evaluator.dataset.amounts is None else policy.get_totals(subset, model, by_amount=True)

    def list_totals(cumulative: StrategyTotals) -> list[ClassTotals]:
        return [*reversed(_sum_policy_zones(cumulative, policy).values()), cumulative.grand_totals]

    zone_totals = []
    by_zone = zip(
        [*reversed(policy.zones), None],
        list_totals(count_totals),
        list_totals(amount_totals or count_totals),
        strict=True,
    )
    for zone, counts, exposure in by_zone:
        profit = float(compute_profit(terms, exposure.positives, exposure.negatives)) if terms else None
        count_share = make_proportion(float(counts.total), count_totals.grand_totals.total)
        if amount_totals:
            amount_share = make_proportion(float(exposure.total), amount_totals.grand_totals.total)
            zone_totals.append(ZoneTotals(zone, counts, count_share, exposure, amount_share, profit))
        else:
            zone_totals.append(ZoneTotals(zone, counts, count_share, None, None, profit))
    return zone_totals


def compute_approval_points(cumulative: CumulativeTotals, keys: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the approval rate and the bad rate of approved rows at each of `keys`; NaN where undefined."""
    approved = cumulative.grand_totals - cumulative.get_totals_up_to(keys)
    with np.errstate(divide="ignore", invalid="ignore"):
        return approved.total / cumulative.grand_totals.total, approved.positives / approved.labeled


@dataclass(frozen=True)
class ApprovalCurve:
    thresholds: FloatArray
    approval_rates: FloatArray
    bad_rates: FloatArray


def compute_approval_curve(evaluator: Evaluator, model: str, cumulative: CumulativeTotals) -> ApprovalCurve:
    """Return the bad rate against the approval rate, starting from approving every row."""
    keys = np.unique(
        np.append(
            sample_keys(cumulative.partitions, _POINTS_PER_PARTITION),
            evaluator.subset.get_full_sweep(model).key_flagging_none,
        )
    )
    approval_rates, bad_rates = compute_approval_points(cumulative, keys)
    is_defined = ~np.isnan(approval_rates + bad_rates)
    return ApprovalCurve(cumulative.sweep.orient(keys[is_defined]), approval_rates[is_defined], bad_rates[is_defined])


@dataclass(frozen=True)
class ProfitCurve:
    """The profit on the selected group's labeled rows under the whole strategy, as a function of the threshold."""

    exposure_totals: StrategyTotals
    terms: ProfitTerms

    def compute_from_counts(self, counts: ConfusionCounts) -> FloatArray:
        """Return the profit from approving the unflagged rows (FN and TN) of array-valued `counts`."""
        return np.asarray(compute_profit(self.terms, counts.fn, counts.tn))

    def sample_points(self) -> tuple[FloatArray, FloatArray]:
        """Return thresholds that cover the score range in order, and the profit at each."""
        sweep = self.exposure_totals.sweep
        keys = np.unique(np.append(sample_keys(sweep.partitions, _POINTS_PER_PARTITION), sweep.key_flagging_none))
        return sweep.orient(keys), self.compute_at_threshold(sweep.orient(keys))

    def compute_at_threshold(self, threshold: Any) -> Any:
        approved = self.exposure_totals.grand_totals - self.exposure_totals.get_totals_up_to(
            self.exposure_totals.sweep.orient(threshold)
        )
        return compute_profit(self.terms, approved.positives, approved.negatives)

    @property
    def best_threshold(self) -> float | None:
        try:
            return select_threshold(
                self.exposure_totals.general.sweep,
                Cutoff(CutoffRule.PROFIT),
                1.0,
                self.terms.margin,
                self.terms.loss_rate,
            )
        except UndefinedMetricError:
            return None

    @property
    def profit_range(self) -> tuple[float, float]:
        """The minimum and the maximum profit, extended to include 0."""
        _thresholds, profits = self.sample_points()
        return min(float(profits.min()), 0.0), max(float(profits.max()), 0.0)


def build_profit_curve(evaluator: Evaluator) -> ProfitCurve | None:
    """Return the active model's profit curve, or None if no profit terms are set."""
    if (terms := evaluator.config.terms) is None:
        return None
    totals = evaluator.get_policy(evaluator.model).get_totals(evaluator.subset, evaluator.model, by_amount=True)
    return ProfitCurve(totals, terms)
