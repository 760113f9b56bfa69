"""Each model's decision policy: a threshold that is user-defined, selected by a rule, or the default."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cached_property

import numpy as np

from core.analysis.grouping import Grouping
from core.analysis.subset import Subset
from core.analysis.thresholds.cutoff_rules import describe_cutoff, round_threshold_unsorted, select_threshold
from core.analysis.thresholds.routing import NO_STEP, get_step_indices, list_steps
from core.analysis.thresholds.strategy_targets import select_strategy_threshold
from core.analysis.thresholds.strategy_totals import StrategyTotals, get_strategy_totals
from core.base.arrays import Array, BoolArray, RowSelection
from core.base.i18n import LazyString
from core.data.dataset import Dataset
from core.settings.evaluation_config import Cutoff, CutoffRule, EvaluationConfig, Strategy
from core.stats.metrics.definition import UndefinedMetricError
from core.stats.sweep import orient


@dataclass(frozen=True)
class _ThresholdSelection:
    threshold: float
    rationale: LazyString
    is_tuned: bool = False


_PROBABILITY_DEFAULT = _ThresholdSelection(0.5, LazyString("Default for probabilities"))


def apply_threshold(scores: Array, threshold: float, low_is_positive: bool) -> BoolArray:
    """Return the mask of the `scores` that are flagged as positive. A score equal to `threshold` is flagged."""
    return scores <= threshold if low_is_positive else scores >= threshold


class Zone(StrEnum):
    REJECT = auto()
    REVIEW = auto()
    APPROVE = auto()


ZONE_NAMES = {Zone.REJECT: LazyString("Reject"), Zone.REVIEW: LazyString("Review"), Zone.APPROVE: LazyString("Approve")}


@dataclass(frozen=True)
class DecisionPolicy:
    """The general reject threshold, optionally a more lenient review threshold, and the steps that precede them."""

    thresholds: tuple[float, ...]
    low_is_positive: bool
    rationale: LazyString
    fallback_reason: LazyString | None = None  # Why the selected rule was replaced by the default.
    is_tuned: bool = False  # True if it was optimised on the outcomes of the fitting rows.
    strategy: Strategy = field(default_factory=Strategy)

    @property
    def threshold(self) -> float:
        """The threshold that flags a row as positive."""
        return self.thresholds[0]

    @property
    def review_threshold(self) -> float | None:
        return self.thresholds[1] if len(self.thresholds) > 1 else None

    @cached_property
    def zones(self) -> tuple[Zone, ...]:
        """The zones in use, most positive first."""
        matrix_cells = self.strategy.matrix.cells if self.strategy.matrix else ()
        if len(self.thresholds) > 1 or any(Zone(cell.zone) is Zone.REVIEW for cell in matrix_cells):
            return tuple(Zone)
        return Zone.REJECT, Zone.APPROVE

    def get_totals(self, subset: Subset, model: str, by_amount: bool = False) -> StrategyTotals:
        """Return the totals of `model` on `subset` under the whole strategy. See `get_strategy_totals`."""
        totals = get_strategy_totals(subset, model, self.strategy, by_amount)
        return replace(totals, has_review=self.review_threshold is not None)

    def assign_row_zones(self, dataset: Dataset, model: str, selection: RowSelection) -> Array:
        """Return each selected row's index in `zones` under the whole strategy; -1 if nothing decides it."""
        keys = orient(dataset.get_model(model).values[selection], self.low_is_positive)
        reject_key, review_key = (
            None if threshold is None else orient(threshold, self.low_is_positive)
            for threshold in (self.threshold, self.review_threshold)
        )
        steps = list_steps(self.strategy)
        zone_keys = np.array([step.get_zone_keys(reject_key, review_key, self.low_is_positive) for step in steps])
        step_indices = get_step_indices(dataset, model, self.strategy)[selection]
        # The NaN key of an unscored row that a rule hits exceeds no key, so it is rejected.
        zone_indices = (keys > zone_keys[:, 0][step_indices]).view(np.int8)
        if Zone.REVIEW in self.zones:
            zone_indices += keys > zone_keys[:, 1][step_indices]
        zone_indices[step_indices == NO_STEP] = -1
        return np.asarray(zone_indices)

    def assign_zones(self, scores: Array) -> Array:
        """Return each score's index in `zones`, by the general thresholds alone."""
        zone_indices = np.zeros(len(scores), np.int8)
        for threshold in (self.threshold, self.thresholds[-1])[: len(self.zones) - 1]:
            zone_indices += ~apply_threshold(scores, threshold, self.low_is_positive)
        return zone_indices


def clamp_review_threshold(review_threshold: float, threshold: float, low_is_positive: bool) -> float:
    """Return `review_threshold`, or the reject `threshold` if it is stricter than that, which empties its zone."""
    return max(review_threshold, threshold) if low_is_positive else min(review_threshold, threshold)


def _apply_rule(grouping: Grouping, config: EvaluationConfig, model: str, cutoff: Cutoff) -> float:
    """Return the unrounded threshold that the rule of `cutoff` selects on the fitting rows."""
    subset, strategy = grouping.fitting_subset, config.get_strategy(model)
    if strategy and cutoff.rule in (CutoffRule.APPROVAL_RATE, CutoffRule.BAD_RATE):
        has_review = model in config.review_thresholds

        def select_for_strategy() -> float:
            totals = replace(get_strategy_totals(subset, model, strategy), has_review=has_review)
            return select_strategy_threshold(totals, subset.get_full_sweep(model), cutoff)

        return subset.get_or_compute(("threshold", model, cutoff, strategy, has_review), select_for_strategy)
    if cutoff.rule is CutoffRule.PROFIT:
        terms = config.terms
        if terms is None:
            raise UndefinedMetricError(LazyString("A profit needs a margin and a loss rate."))
        # The other steps add the same profit at every general cutoff.
        sweep = get_strategy_totals(subset, model, strategy, by_amount=True).general.sweep
        return select_threshold(sweep, cutoff, 1.0, terms.margin, terms.loss_rate)
    # An approval rate includes the unlabeled applicants.
    sweep = (
        grouping.fitting_subset.get_full_sweep(model)
        if cutoff.rule is CutoffRule.APPROVAL_RATE
        else grouping.fitting_subset.get_sweep(model)
    )
    rule_arguments = cutoff, config.beta, config.cost_fp, config.cost_fn
    return grouping.fitting_subset.get_or_compute(
        ("threshold", model, rule_arguments), lambda: select_threshold(sweep, *rule_arguments)
    )


def _round_on_dataset(grouping: Grouping, model_name: str, threshold: float) -> float:
    """Round `threshold` so that it flags the same rows in the whole dataset, including unlabeled rows."""
    model = grouping.subset_cache.dataset.get_model(model_name)
    return grouping.unfiltered_subset.get_or_compute(
        ("tidied", model_name, threshold),
        lambda: round_threshold_unsorted(model.values, threshold, model.low_is_positive),
    )


def _select_by_cutoff(grouping: Grouping, config: EvaluationConfig, model: str, cutoff: Cutoff) -> _ThresholdSelection:
    """Return the threshold for `cutoff`. Raise `UndefinedMetricError` if its rule has no solution."""
    if cutoff.rule is CutoffRule.FIXED:
        return _ThresholdSelection(cutoff.value, describe_cutoff(cutoff))
    threshold = _apply_rule(grouping, config, model, cutoff)
    if cutoff.rule is not CutoffRule.WIDEST_GAP:  # Analyses of format 1 keep the threshold that they reported.
        threshold = _round_on_dataset(grouping, model, threshold)
    rationale = describe_cutoff(cutoff)
    if grouping.baseline is not None:
        rationale = LazyString("{rule} in “{group}”", rule=rationale, group=grouping.baseline[1].name)
    return _ThresholdSelection(threshold, rationale, is_tuned=cutoff.rule is not CutoffRule.APPROVAL_RATE)


def _select_by_rule_or_midpoint(
    rule: CutoffRule, grouping: Grouping, config: EvaluationConfig, model: str
) -> _ThresholdSelection:
    """Return the threshold for `rule`, or the midpoint of the score range if the rule has no solution."""
    try:
        selection = _select_by_cutoff(grouping, config, model, Cutoff(rule))
    except UndefinedMetricError:
        return _ThresholdSelection(
            sum(grouping.fitting_subset.get_full_sweep(model).score_range) / 2, LazyString("Middle of the score range")
        )
    return replace(selection, is_tuned=model not in config.frozen)


def _is_default_too_strict(grouping: Grouping, model: str) -> bool:
    """Return True if 0.5 flags fewer rows than half the number of positives, as with rare events."""
    sweep = grouping.fitting_subset.get_sweep(model)
    counts = sweep.compute_counts(_PROBABILITY_DEFAULT.threshold)
    return bool(sweep.negatives and counts.tp + counts.fp < sweep.positives / 2)


def _is_better_than_chance(grouping: Grouping, model: str, threshold: float) -> bool:
    """Return True if TPR exceeds FPR at `threshold` on the fitting rows."""
    sweep = grouping.fitting_subset.get_sweep(model)
    counts = sweep.compute_counts(threshold)
    return bool(counts.tp * sweep.negatives > counts.fp * sweep.positives * (1 + 1e-12))


def _select_own_default(grouping: Grouping, config: EvaluationConfig, model: str) -> _ThresholdSelection:
    """Return the default that `model` would have alone: 0.5 for a probability where that is useful, else Youden's."""
    if grouping.subset_cache.dataset.is_probability(model) and not _is_default_too_strict(grouping, model):
        return _PROBABILITY_DEFAULT
    return _select_youden(grouping, config, model)


def _select_youden(grouping: Grouping, config: EvaluationConfig, model: str) -> _ThresholdSelection:
    selection = _select_by_rule_or_midpoint(CutoffRule.KS, grouping, config, model)
    # A probability with no discrimination gives no reason to deviate from 0.5.
    is_probability = grouping.subset_cache.dataset.is_probability(model)
    if is_probability and not _is_better_than_chance(grouping, model, selection.threshold):
        return _PROBABILITY_DEFAULT
    return selection


def _select_default(grouping: Grouping, config: EvaluationConfig, model: str) -> _ThresholdSelection:
    """Return the file's own threshold, else 0.5 if that suits every model without one, else Youden's."""
    dataset = grouping.subset_cache.dataset
    if (implied_threshold := dataset.get_model(model).implied_threshold) is not None:
        return _ThresholdSelection(implied_threshold, LazyString("As decided in the file"))
    if dataset.is_label and dataset.is_probability(model):
        return _PROBABILITY_DEFAULT
    peers = [model]
    if config.shares_default_threshold_rule:
        peers = [peer.name for peer in dataset.models if peer.implied_threshold is None]
    if all(_select_own_default(grouping, config, peer) is _PROBABILITY_DEFAULT for peer in peers):
        return _PROBABILITY_DEFAULT
    return _select_youden(grouping, config, model)


def _resolve_cutoff(
    grouping: Grouping, config: EvaluationConfig, model: str, cutoff: Cutoff | None
) -> _ThresholdSelection:
    if cutoff is None:
        return _select_default(grouping, config, model)
    if cutoff.rule is not CutoffRule.HALF_OR_WIDEST_GAP:
        return _select_by_cutoff(grouping, config, model, cutoff)
    if grouping.subset_cache.dataset.is_probability(model):
        return _PROBABILITY_DEFAULT
    return _select_by_rule_or_midpoint(CutoffRule.WIDEST_GAP, grouping, config, model)


def build_policy(grouping: Grouping, config: EvaluationConfig, model: str) -> DecisionPolicy:
    """Return the policy for the model's cutoff in `config`, or the default if it has none or its rule fails."""
    fallback_reason = None
    try:
        selection = _resolve_cutoff(grouping, config, model, config.cutoffs.get(model))
    except UndefinedMetricError as error:
        selection, fallback_reason = _select_default(grouping, config, model), error.reason
    if model in config.frozen and config.frozen[model].threshold == selection.threshold:
        selection = replace(selection, rationale=LazyString("Frozen"))
    low_is_positive, thresholds = grouping.subset_cache.dataset.get_model(model).low_is_positive, [selection.threshold]
    if model in config.review_thresholds:
        thresholds.append(clamp_review_threshold(config.review_thresholds[model], selection.threshold, low_is_positive))
    cutoff = config.cutoffs.get(model)
    # Reviewed rows are not approved, so a target for the approved rows no longer describes the policy.
    if (
        cutoff
        and cutoff.rule in (CutoffRule.APPROVAL_RATE, CutoffRule.BAD_RATE)
        and not fallback_reason
        and thresholds[-1] != selection.threshold
    ):
        selection = replace(selection, rationale=LazyString("From an approval target that the review zone overrides"))
    return DecisionPolicy(
        tuple(thresholds),
        low_is_positive,
        selection.rationale,
        fallback_reason,
        selection.is_tuned,
        config.get_strategy(model),
    )


def with_cutoffs(config: EvaluationConfig, cutoffs: dict[str, Cutoff]) -> EvaluationConfig:
    """Return `config` with `cutoffs` merged in, and with `approvals` set according to their rule.

    A fixed threshold leaves `approvals` unchanged. Review thresholds, profit terms or rules always enable it.
    """
    rule_cutoffs = [cutoff for cutoff in cutoffs.values() if cutoff.rule is not CutoffRule.FIXED]
    uses_approvals = rule_cutoffs[0].is_approval_rule if rule_cutoffs else config.approvals
    uses_approvals |= bool(config.review_thresholds or config.terms or config.enabled_rules)
    return replace(config.with_model_cutoffs(cutoffs), approvals=uses_approvals)


def list_models_sharing_rule(config: EvaluationConfig, models: tuple[str, ...], active_model: str) -> list[str]:
    """Return the models that a new rule for `active_model` applies to, so that they stay comparable.

    Those are the active model, and each model with no cutoff of its own or with the same rule.
    """
    replaceable_cutoffs, active_cutoff = [None, Cutoff(CutoffRule.HALF_OR_WIDEST_GAP)], config.cutoffs.get(active_model)
    if active_cutoff and active_cutoff.rule is not CutoffRule.FIXED:
        replaceable_cutoffs.append(active_cutoff)
    return [model for model in models if model == active_model or config.cutoffs.get(model) in replaceable_cutoffs]
