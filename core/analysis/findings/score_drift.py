"""Tests of whether the score distribution differs from its reference by more than chance, measured by PSI."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from core.analysis import reference
from core.analysis.dependence.serial_correlation import is_time_series
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, GroupFinding, PooledBaseline, Severity
from core.analysis.findings.significance import HypothesisTest, list_change_points
from core.analysis.grouping import Group
from core.analysis.monitoring.alerts import PSI_RULE, get_psi_limit
from core.analysis.monitoring.stability import PSI
from core.base.formatting import MetricValue
from core.stats.metrics.stability import DistributionShift, PsiTest

_ODD_PERIOD_ALPHA = 0.001


@dataclass(frozen=True, kw_only=True)
class PsiFinding(GroupFinding):
    alert_rule = PSI_RULE

    value: MetricValue


class ScoreDrift(PsiFinding):
    """The PSI is significant and past the amber limit. Its severity is `CRITICAL` past the red limit."""

    kind = "shifted"
    priority = 40


class OddFirstPeriod(PsiFinding):
    """The first period, `group`, differs from the later ones. They are compared with the second, the baseline."""

    kind = ScoreDrift.kind
    priority = ScoreDrift.priority


class SeriesScores(PsiFinding):
    """The rows are a time series, whose PSI follows the seasons and is not tested. `group` has the largest."""

    kind = "series"


class StableScores(PsiFinding):
    """No group's PSI is past the amber limit. `group` has the largest."""

    kind = "stable"


class InconclusiveDrift(PsiFinding):
    """The groups are too small to distinguish drift from chance. `group` has the largest PSI."""

    kind = "too_few"


class ScoreDriftDetector:
    """Build the hypothesis tests of one model's PSI in `groups`."""

    def __init__(self, evaluator: Evaluator, model: str, groups: Sequence[Group]) -> None:
        self._evaluator, self._model, self._limit = evaluator, model, get_psi_limit(evaluator)
        psi_values = zip(groups, evaluator.evaluate_groups(PSI, model, list(groups)), strict=True)
        self._psi_tests = {group: self._build_psi_test(group) for group, psi in psi_values if psi.value is not None}
        self._is_series = is_time_series(evaluator.grouping.unfiltered_subset)

    def _build_psi_test(self, group: Group) -> PsiTest:
        shift = reference.compute_shift(self._evaluator, self._model, group)
        assert shift is not None
        return self._evaluator.get_reference(self._model).build_shift_test(group, shift)

    def _get_reference_name(self, group: Group) -> str:
        snapshot = self._evaluator.get_reference(self._model).get_snapshot(group)
        assert snapshot is not None
        return snapshot.name

    def _build_test(
        self,
        group: Group,
        psi_test: PsiTest,
        baseline: str | PooledBaseline,
        finding_type: type[PsiFinding] = ScoreDrift,
    ) -> HypothesisTest:
        psi = psi_test.shift.psi
        severity = Severity.CRITICAL if psi > self._limit.red else Severity.WARNING
        finding = finding_type(
            model=self._model, group=group, severity=severity, metric=PSI, baseline=baseline, value=MetricValue(psi)
        )
        effect_size = psi / self._limit.amber if self._limit.amber else math.inf
        return HypothesisTest(finding, psi_test.p, effect_size, psi / psi_test.null_mean)

    def _compare_periods(self, earlier: Group, later: Group) -> PsiTest:
        binning, case_weight = self._evaluator.get_binning(self._model), self._evaluator.dataset.unit_case_weight
        expected, actual = (period.subset.sum_band_weights(self._model, binning) for period in (earlier, later))
        shift = DistributionShift(expected, actual, case_weight)
        return PsiTest(shift, earlier.subset.effective_size, later.subset.effective_size)

    def _is_shifted(self, psi_test: PsiTest) -> bool:
        return psi_test.shift.psi > self._limit.amber and psi_test.p < _ODD_PERIOD_ALPHA

    @cached_property
    def _odd_first_period(self) -> Group | None:
        """The default reference period, if the next two differ from it and not from each other."""
        dated_periods = self._evaluator.grouping.dated_periods
        periods = [period for period in dated_periods if period in self._psi_tests]
        if len(periods) < 2 or self._evaluator.grouping.reference or dated_periods[0] in self._psi_tests:
            return None
        second, third = periods[:2]
        differs_from_both = all(self._is_shifted(self._psi_tests[period]) for period in (second, third))
        if differs_from_both and not self._is_shifted(self._compare_periods(second, third)):
            return second.reference
        return None

    def compare_with_reference(self) -> Iterator[HypothesisTest]:
        """Yield a test of each group against its reference, or against the second period if the first is odd."""
        if self._is_series:
            return
        second: Group | None = None
        for group, psi_test in self._psi_tests.items():
            if self._odd_first_period is None or group.reference is not self._odd_first_period:
                yield self._build_test(group, psi_test, self._get_reference_name(group))
            elif second is None:
                second = group
                yield self._build_test(self._odd_first_period, psi_test, str(second.name), OddFirstPeriod)
            else:
                yield self._build_test(group, self._compare_periods(second, group), str(second.name))

    def compare_at_change_points(self, periods: Sequence[Group]) -> Iterator[HypothesisTest]:
        """Yield a test of the later periods against the earlier ones, for each change point.

        Pooling detects a lasting change in periods that are too small to show it singly.
        """
        if self._is_series:
            return
        binning, case_weight = self._evaluator.get_binning(self._model), self._evaluator.dataset.unit_case_weight
        weight_sums = np.array([period.subset.sum_band_weights(self._model, binning) for period in periods])
        sample_sizes = [period.subset.effective_size for period in periods]
        for start in list_change_points(len(periods)):
            shift = DistributionShift(weight_sums[:start].sum(axis=0), weight_sums[start:].sum(axis=0), case_weight)
            psi_test = PsiTest(shift, sum(sample_sizes[:start]), sum(sample_sizes[start:]))
            yield self._build_test(periods[start], psi_test, PooledBaseline.EARLIER_PERIODS)

    def build_no_drift_findings(self) -> list[Finding]:
        """Return the finding to report when no drift is significant, or an empty list if no group has a PSI."""
        if not self._psi_tests:
            return []
        group = max(self._psi_tests, key=lambda group: self._psi_tests[group].shift.psi)
        max_psi = self._psi_tests[group].shift.psi
        has_power = median(psi_test.null_mean for psi_test in self._psi_tests.values()) <= self._limit.amber / 2
        finding_type: type[PsiFinding] = (
            StableScores if has_power and max_psi <= self._limit.amber else InconclusiveDrift
        )
        if self._is_series:
            finding_type = SeriesScores
        baseline = self._get_reference_name(group)
        return [finding_type(model=self._model, group=group, metric=PSI, baseline=baseline, value=MetricValue(max_psi))]
