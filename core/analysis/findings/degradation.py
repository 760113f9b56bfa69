"""Tests of whether the primary metric is worse in a group than in its baseline, beyond what case mix explains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from core.analysis.dependence.period_shocks import compute_period_concentration, get_bias_shocks
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, GroupFinding, MetricFinding, PooledBaseline, Severity
from core.analysis.findings.performance import (
    Performance,
    average_performances,
    measure_group_performances,
    measure_performance,
    read_frozen_performance,
)
from core.analysis.findings.significance import HypothesisTest, list_change_points
from core.analysis.grouping import Group
from core.analysis.monitoring.alerts import AUC_DROP_RULE
from core.analysis.subset import Subset
from core.base.formatting import MetricValue
from core.settings.evaluation_config import Snapshot
from core.stats.case_mix import estimate_error_exponent
from core.stats.intervals import Estimate, estimate_rate_difference
from core.stats.overdispersion import MIN_PERIODS, ShockVariance, compute_concentration, estimate_shock_variance

# Groups are too small to judge if a drop of this many times the minimum effect size would usually go undetected.
_MAX_UNDETECTED_EFFECT = 5
# A drop that is mostly due to case mix is still an alarm if its unexplained part has a p-value below this.
_UNEXPLAINED_DROP_ALPHA = 0.001


@dataclass(frozen=True, kw_only=True)
class Degradation(GroupFinding):
    """The primary metric is worse in `group` than in the baseline."""

    kind = "worse"
    alert_rule = AUC_DROP_RULE
    priority = 10

    severity: Severity = Severity.WARNING
    value: MetricValue
    reference: MetricValue


@dataclass(frozen=True, kw_only=True)
class HarderCaseMix(GroupFinding):
    """The primary metric is worse in `group`, but only by as much as its case mix explains."""

    kind = "harder"
    alert_rule = AUC_DROP_RULE

    value: MetricValue
    reference: MetricValue
    expected: MetricValue  # What an unchanged model would get.


@dataclass(frozen=True, kw_only=True)
class InconclusiveDegradation(MetricFinding):
    """The groups are so small that their tests could detect only a gross degradation."""

    kind = "too_few"
    alert_rule = AUC_DROP_RULE


def _to_log_scale(estimate: Estimate) -> Estimate:
    """Return the logarithm of `estimate`, with its variance by the delta method."""
    return Estimate(math.log(estimate.value), estimate.variance / estimate.value**2, estimate.degrees_of_freedom)


class DegradationDetector:
    """Build the hypothesis tests of one model's primary metric in `groups`."""

    def __init__(
        self, evaluator: Evaluator, model: str, groups: Sequence[Group], periods: Sequence[Group] = ()
    ) -> None:
        """`periods` are those searched for a change point, and show by how much the metric varies by chance."""
        self._evaluator, self._model, self._groups = evaluator, model, groups
        self._is_log_scale = evaluator.task.is_primary_metric_relative
        self._min_effect_size, self._error_growth = evaluator.task.min_effect_size, Estimate(0.0, 0.0)
        if self._is_log_scale:
            self._min_effect_size = math.log1p(self._min_effect_size)
            self._error_growth = estimate_error_exponent([group.subset.get_errors(model) for group in groups])
        self._standard_errors: list[float] = []
        self._by_period: dict[Group, Performance] = {}
        if periods:
            all_rows = evaluator.grouping.overall_group.subset
            self._by_period = measure_group_performances(evaluator, model, periods, all_rows)
        self._shocks = self._estimate_shocks(list(self._by_period.values()))

    def _estimate_shocks(self, performances: Sequence[Performance]) -> ShockVariance:
        """Return the variance of the primary metric between periods, beyond that of sampling."""
        if len(performances) < MIN_PERIODS:
            return ShockVariance()
        estimates = [performance.estimate for performance in performances]
        if self._is_log_scale:
            estimates = list(map(_to_log_scale, estimates))
        values, variances = np.array([(estimate.value, estimate.variance) for estimate in estimates]).T
        # A small period's variance is correlated with its value, so all periods share one variance per case.
        case_counts = np.array([performance.case_count for performance in performances])
        return estimate_shock_variance(values, np.mean(variances * case_counts) / case_counts)

    def _compute_concentration(self, rows: Subset | Snapshot) -> float:
        """Return the weight of the shocks' variance in a metric of `rows`. A snapshot's periods are unknown."""
        if isinstance(rows, Snapshot) or not self._shocks.variance:
            return 0.0
        return compute_period_concentration(self._evaluator.grouping, rows)

    def _measure_shock_effect(self, group: Group, performance: Performance) -> float:
        """Return the log of the factor by which the bias of `group` raises its WAPE, if periods share shocks.

        The tests of bias judge that part.
        """
        if not self._is_log_scale or not get_bias_shocks(self._evaluator.grouping, self._model).is_significant:
            return 0.0
        errors = group.subset.get_errors(self._model)
        shock = errors.estimate_relative_total("error").value * np.abs(errors.actual)
        remaining_error = replace(errors, predicted=errors.predicted - shock).estimate_relative_total("absolute").value
        return math.log(performance.estimate.value / remaining_error) if remaining_error else 0.0

    def _estimate_drop(self, current: Performance, baseline: Performance) -> tuple[Estimate, Estimate]:
        """Return by how much the primary metric is worse, and how much of that the case mix explains."""
        case_mix_change = current.case_mix - baseline.case_mix
        if math.isnan(case_mix_change):
            case_mix_change = 0.0
        case_mix_drop = max(-case_mix_change, 0.0)
        if not self._is_log_scale:
            return estimate_rate_difference(baseline.estimate, current.estimate), Estimate(case_mix_drop, 0.0)
        growth = self._error_growth
        explained = Estimate((1 - growth.value) * case_mix_drop, growth.variance * case_mix_drop**2)
        return _to_log_scale(current.estimate).subtract(_to_log_scale(baseline.estimate)), explained

    def _build_test(
        self,
        group: Group,
        performance: Performance,
        baseline_performance: Performance,
        baseline: str | PooledBaseline,
        concentration: float = 0.0,
    ) -> HypothesisTest:
        """Return the test of a `HarderCaseMix` if case mix explains the drop, and else of a `Degradation`.

        `concentration` is the weight of the periods' shocks in the variance of the drop.
        """
        drop, explained = self._estimate_drop(performance, baseline_performance)
        self._standard_errors.append(math.sqrt(drop.variance))
        drop = self._shocks.add_to(drop, concentration)
        if isinstance(baseline, str):
            explained = replace(
                explained, value=explained.value + max(self._measure_shock_effect(group, performance), 0)
            )
        model, metric, unexplained = self._model, self._evaluator.task.primary_metric, drop.subtract(explained)
        value = MetricValue(performance.estimate.value, metric.number_format)
        reference = MetricValue(baseline_performance.estimate.value, metric.number_format)
        is_mostly_case_mix = explained.value > unexplained.value and unexplained.upper_p > _UNEXPLAINED_DROP_ALPHA
        is_explained = is_mostly_case_mix or unexplained.value < self._min_effect_size
        if explained.value and not self._is_log_scale and is_explained:
            harder_case_mix = HarderCaseMix(
                model=model,
                group=group,
                metric=metric,
                baseline=baseline,
                value=value,
                reference=reference,
                expected=MetricValue(baseline_performance.estimate.value - explained.value, metric.number_format),
            )
            return HypothesisTest(harder_case_mix, drop.upper_p, drop.value / self._min_effect_size, drop.statistic)
        degradation = Degradation(
            model=model, group=group, metric=metric, baseline=baseline, value=value, reference=reference
        )
        effect_size = unexplained.value / self._min_effect_size
        return HypothesisTest(degradation, unexplained.upper_p, effect_size, unexplained.statistic)

    def _compare_groups(
        self, groups: Sequence[Group], reference: Subset | Snapshot, reference_performance: Performance, name: str
    ) -> Iterator[HypothesisTest]:
        """Yield a test of each of `groups` against the reference called `name`."""
        for group, performance in measure_group_performances(self._evaluator, self._model, groups, reference).items():
            concentration = self._compute_concentration(group.subset) + self._compute_concentration(reference)
            yield self._build_test(group, performance, reference_performance, name, concentration)

    def compare_with_reference(self) -> Iterator[HypothesisTest]:
        """Yield a test of each group against the frozen reference, or else against its live reference."""
        evaluator, model = self._evaluator, self._model
        if frozen := evaluator.get_reference(model).stored:
            if performance := read_frozen_performance(evaluator, frozen):
                yield from self._compare_groups(self._groups, frozen, performance, frozen.name)
            return
        for live_reference in dict.fromkeys(group.reference for group in self._groups if group.reference):
            groups = [group for group in self._groups if group.reference is live_reference]
            # With no named reference, a first period that is too small to test must not leave the others untested.
            candidates = [live_reference] if evaluator.grouping.reference else [live_reference, *groups]
            for index, candidate in enumerate(candidates):
                if performance := measure_performance(evaluator, model, candidate, candidate.subset):
                    yield from self._compare_groups(groups[index:], candidate.subset, performance, str(candidate.name))
                    break

    def compare_at_change_points(self) -> Iterator[HypothesisTest]:
        """Yield a test of the later periods against the earlier ones, for each change point.

        Averaging detects a lasting change in periods that are too small to show it singly.
        """
        performances, testable_periods = list(self._by_period.values()), list(self._by_period)
        case_counts = [performance.case_count for performance in performances]
        for start in list_change_points(len(testable_periods)):
            earlier, later = average_performances(performances[:start]), average_performances(performances[start:])
            concentration = compute_concentration(case_counts[:start]) + compute_concentration(case_counts[start:])
            test = self._build_test(
                testable_periods[start], later, earlier, PooledBaseline.EARLIER_PERIODS, concentration
            )
            # The metric's variance depends on its value, so the test's own statistic would date the change too late.
            yield replace(test, statistic=test.effect_size / math.sqrt(concentration))

    def compare_with_other_groups(self, all_rows: Subset) -> Iterator[HypothesisTest]:
        """Yield a test of each group against the mean of the other groups."""
        by_group = measure_group_performances(self._evaluator, self._model, self._groups, all_rows)
        performances = list(by_group.values())
        if len(performances) < 2:
            return
        # Prefix and suffix means keep the time linear in the number of segments.
        prefix_means, suffix_means = performances[:1], performances[-1:]
        for index in range(1, len(performances) - 1):
            prefix_means.append(average_performances([prefix_means[-1], performances[index]]))
            suffix_means.append(average_performances([suffix_means[-1], performances[-1 - index]]))
        suffix_means.reverse()
        for index, (group, performance) in enumerate(by_group.items()):
            other_means = prefix_means[max(index - 1, 0) : index] + suffix_means[index : index + 1]
            yield self._build_test(group, performance, average_performances(other_means), PooledBaseline.OTHER_GROUPS)

    def detect_low_power(self, parent_group: Group) -> list[Finding]:
        """Return a finding about `parent_group` if the tests built so far could detect only a gross degradation."""
        if sum(bool(group.subset.labeled_row_count) for group in self._groups) < 2:
            return []
        max_undetected_drop = _MAX_UNDETECTED_EFFECT * self._min_effect_size
        if self._standard_errors and 3 * median(self._standard_errors) <= max_undetected_drop:
            return []
        return [
            InconclusiveDegradation(model=self._model, group=parent_group, metric=self._evaluator.task.primary_metric)
        ]
