"""Tests of whether predictions are too high or too low in one group, or from one period on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from core.analysis.dependence.period_shocks import get_bias_shocks
from core.analysis.evaluator import Evaluator
from core.analysis.findings.degradation import Degradation
from core.analysis.findings.finding import Finding, GroupFinding, MetricFinding, PooledBaseline, Severity
from core.analysis.findings.relative_bias import (
    BIAS,
    OBSERVED_EXPECTED,
    RelativeBias,
    compute_effect_size,
    measure_relative_bias,
)
from core.analysis.findings.significance import HypothesisTest, list_change_points
from core.analysis.grouping import Group, get_period_start
from core.analysis.monitoring.alerts import OBSERVED_EXPECTED_RULE
from core.base.concurrency import map_items
from core.base.formatting import MetricValue, NumberFormat
from core.stats.intervals import Z_CRITICAL, Estimate, pool_estimates
from core.stats.overdispersion import compute_concentration

_MAX_EXPLAINED_WAPE_RATIO = 1.1
_CLEAR_BIAS_ALPHA = 0.001


@dataclass(frozen=True, kw_only=True)
class GroupMiscalibration(GroupFinding):
    """Observed ÷ expected in `group` differs both from 1 and from that of the baseline."""

    kind = "miscalibrated"
    alert_rule = OBSERVED_EXPECTED_RULE
    priority = 20

    severity: Severity = Severity.WARNING
    ratio: MetricValue
    reference: MetricValue

    @property
    def merge_key(self) -> tuple[object, ...]:
        return *super().merge_key, (self.ratio.value or 0) > 1


@dataclass(frozen=True, kw_only=True)
class GroupBias(GroupFinding):
    """The relative bias of amounts in `group` differs both from 0 and from that of the baseline."""

    kind = "biased"
    priority = 30

    severity: Severity = Severity.WARNING
    relative: MetricValue
    reference: MetricValue

    @property
    def merge_key(self) -> tuple[object, ...]:
        return *super().merge_key, (self.relative.value or 0) > 0

    def supersedes(self, other: Finding) -> bool:
        """Return True if `other` is a rise in the WAPE of the same rows that this bias explains."""
        if not isinstance(other, Degradation) or other.model != self.model:
            return False
        if not (other.group is self.group or (self.is_lasting and self._includes(other.group))):
            return False
        expected_wape = math.hypot(other.reference.value or 0, self.relative.value or 0)
        return (other.value.value or 0) <= _MAX_EXPLAINED_WAPE_RATIO * expected_wape

    def _includes(self, group: Group) -> bool:
        is_period = group.levels.keys() == self.group.levels.keys()
        return is_period and get_period_start(group.name) >= get_period_start(self.group.name)


@dataclass(frozen=True, kw_only=True)
class PeriodVariation(MetricFinding):
    """The bias varies between periods by more than sampling explains. The tests of bias allow for that."""

    kind = "varies"

    spread: MetricValue  # The half-width of the range that holds 95% of the periods' relative shocks.


def detect_period_variation(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return one note if the periods share significant shocks, and else an empty list."""
    shocks = get_bias_shocks(evaluator.grouping, model)
    if not shocks.is_significant:
        return []
    spread = MetricValue(Z_CRITICAL * math.sqrt(shocks.variance), NumberFormat.PERCENT)
    metric = OBSERVED_EXPECTED if evaluator.has_scores else BIAS
    return [PeriodVariation(model=model, group=evaluator.grouping.overall_group, metric=metric, spread=spread)]


def _build_test(
    evaluator: Evaluator,
    model: str,
    group: Group,
    baseline: PooledBaseline,
    bias: float,
    baseline_bias: float,
    p_value: float,
) -> HypothesisTest:
    """Return a test whose effect size is the smaller distance of `bias`: from 0, or from `baseline_bias`."""
    finding: GroupFinding
    if evaluator.has_scores:
        ratio, reference = MetricValue(1 + bias), MetricValue(1 + baseline_bias)
        finding = GroupMiscalibration(
            model=model, group=group, metric=OBSERVED_EXPECTED, baseline=baseline, ratio=ratio, reference=reference
        )
    else:
        relative, reference = MetricValue(bias, NumberFormat.PERCENT), MetricValue(baseline_bias, NumberFormat.PERCENT)
        finding = GroupBias(
            model=model, group=group, metric=BIAS, baseline=baseline, relative=relative, reference=reference
        )
    effect_size = min(compute_effect_size(evaluator, bias), compute_effect_size(evaluator, bias, baseline_bias))
    return HypothesisTest(finding, p_value, effect_size)


def _measure_group_biases(evaluator: Evaluator, model: str, groups: Sequence[Group]) -> dict[Group, RelativeBias]:
    """Return the relative bias of each group that has one, computed in parallel."""
    row_count = sum(group.subset.row_count for group in groups)
    biases = map_items(lambda group: measure_relative_bias(evaluator, model, group.subset), groups, row_count)
    return {group: bias for group, bias in zip(groups, biases, strict=True) if bias}


def _pool_biases(biases: Sequence[RelativeBias]) -> Estimate:
    return pool_estimates([bias.estimate for bias in biases], [bias.denominator for bias in biases])


def _select_groups_to_test(evaluator: Evaluator, biases: dict[Group, RelativeBias]) -> dict[Group, RelativeBias]:
    """Return `biases`, or only one of two clearly biased groups, which would each be the other's baseline.

    That is the later of two periods, and else the one with the larger bias.
    """
    effect_sizes = {group: compute_effect_size(evaluator, bias.estimate.value) for group, bias in biases.items()}
    if len(biases) != 2 or min(effect_sizes.values()) < 1:
        return biases
    clear_groups = [group for group, bias in biases.items() if bias.p_value < _CLEAR_BIAS_ALPHA] or list(biases)
    selected = max(clear_groups, key=lambda group: (get_period_start(group.name), effect_sizes[group]))
    return {selected: biases[selected]}


def compare_with_other_groups(evaluator: Evaluator, model: str, groups: Sequence[Group]) -> Iterator[HypothesisTest]:
    """Yield a test of each group's bias against both 0 and the other groups.

    A bias that all groups share is one overall finding, and not one for each group.
    """
    biases = _measure_group_biases(evaluator, model, groups)
    if len(biases) < 2:
        return
    overall_bias = _pool_biases(list(biases.values())).value
    denominator_sum = sum(bias.denominator for bias in biases.values())
    for group, bias in _select_groups_to_test(evaluator, biases).items():
        group_bias, other_denominator = bias.estimate.value, denominator_sum - bias.denominator
        if not other_denominator > 0:
            continue
        other_bias = (overall_bias * denominator_sum - group_bias * bias.denominator) / other_denominator
        p_value = bias.p_value
        # If all groups are biased in one direction, the difference must be significant too, or chance would pick some.
        if group_bias * other_bias > 0:
            p_value = max(p_value, replace(bias.estimate, value=group_bias - other_bias).p)
        yield _build_test(evaluator, model, group, PooledBaseline.OTHER_GROUPS, group_bias, other_bias, p_value)


def compare_at_change_points(evaluator: Evaluator, model: str, periods: Sequence[Group]) -> Iterator[HypothesisTest]:
    """Yield a test of the later periods' bias against both 0 and the earlier periods, for each change point.

    Pooling detects a lasting change in periods that are too small to show it singly.
    """
    by_period = _measure_group_biases(evaluator, model, periods)
    biases, testable_periods = list(by_period.values()), list(by_period)
    shocks, denominators = get_bias_shocks(evaluator.grouping, model), [bias.denominator for bias in biases]
    for start in list_change_points(len(testable_periods)):
        earlier, later = _pool_biases(biases[:start]), _pool_biases(biases[start:])
        concentration = compute_concentration(denominators[:start]) + compute_concentration(denominators[start:])
        change = shocks.limit_degrees_of_freedom(later.subtract(earlier), concentration)
        period, p_value = testable_periods[start], max(later.p, change.p)
        test = _build_test(
            evaluator, model, period, PooledBaseline.EARLIER_PERIODS, later.value, earlier.value, p_value
        )
        yield replace(test, statistic=abs(change.statistic))
