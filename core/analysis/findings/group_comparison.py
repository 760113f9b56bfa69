"""The families of tests that compare groups: samples and periods with a reference, and segments with each other."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

from core.analysis.evaluator import Evaluator
from core.analysis.findings import group_bias
from core.analysis.findings.degradation import Degradation, DegradationDetector, HarderCaseMix
from core.analysis.findings.finding import Finding, sort_by_priority
from core.analysis.findings.period_pooling import pool_small_periods
from core.analysis.findings.score_drift import OddFirstPeriod, ScoreDrift, ScoreDriftDetector
from core.analysis.findings.significance import (
    HypothesisTest,
    TestFamily,
    compute_alpha,
    select_change_point,
    select_significant,
)
from core.analysis.grouping import Group
from core.analysis.maturity import has_immature_outcomes
from core.analysis.monitoring import stability
from core.analysis.performance.segments import get_segment_groups
from core.analysis.training_sample import adjust_group, adjust_groups
from core.base.concurrency import cache_on_instance

_MIN_CHANGE_POINT_PERIODS = 3


def _list_monitored_groups(evaluator: Evaluator, model: str) -> list[Group]:
    grouping, groups = evaluator.grouping, stability.list_monitored_groups(evaluator)
    # A segment is expected to differ from a frozen reference of all rows, unless the baseline is itself a segment.
    if evaluator.get_reference(model).is_frozen and grouping.config.baseline:
        return list(dict.fromkeys([*groups, *grouping.get_segments(grouping.overall_group)]))
    return groups


def _select_mature(evaluator: Evaluator, model: str, groups: Sequence[Group]) -> list[Group]:
    return [group for group in groups if not has_immature_outcomes(evaluator.grouping, model, group)]


def _with_listed_group(test: HypothesisTest, listed_groups: dict[Group, Group]) -> HypothesisTest:
    """Return `test` with its finding about the group that tables list, if it tested a pool or an adjusted group."""
    group = listed_groups.get(test.finding.group, test.finding.group)
    return replace(test, finding=replace(test.finding, group=group))


def _add_lasting_change(
    evaluator: Evaluator, findings: list[Finding], tests: Sequence[HypothesisTest], change: HypothesisTest
) -> list[Finding]:
    """Return `findings`, which come from the single groups' `tests`, with the lasting `change` if it adds to them.

    Single periods that were compared with the other periods or with the first give way to a change that holds in most
    of the later periods, so that it is dated by its start and not by its worst periods.
    """
    lasting, periods = change.finding, evaluator.grouping.dated_periods
    if not any(finding.kind == lasting.kind for finding in findings):
        return [*findings, lasting]
    has_reference = evaluator.grouping.reference or evaluator.get_reference(lasting.model).is_frozen
    if isinstance(lasting, ScoreDrift) or (has_reference and isinstance(lasting, Degradation | HarderCaseMix)):
        return findings
    later_periods = set(periods[periods.index(lasting.group) :])
    later_tests = [
        test for test in tests if test.finding.alert_rule is lasting.alert_rule and test.finding.group in later_periods
    ]
    # The test of a single period compares it with a mix of the earlier and the later ones, which shrinks its effect.
    min_effect_size = change.effect_size * (1 - len(later_periods) / len(periods)) / 2
    if not later_tests or median_low(test.effect_size for test in later_tests) < min_effect_size:
        return findings
    replaced = {id(test.finding) for test in later_tests if test.finding.kind == lasting.kind}
    return [*(finding for finding in findings if id(finding) not in replaced), lasting]


@cache_on_instance
def detect_instability(evaluator: Evaluator, model: str) -> list[Finding]:
    """Test samples and periods for degradation, score drift and bias, both singly and from a change point on.

    Findings are sorted by priority, and within one class by descending effect size.
    """
    if not stability.has_stability_content(evaluator) or not evaluator.get_reference(model).is_like_for_like:
        return []
    grouping, monitored_groups = evaluator.grouping, _list_monitored_groups(evaluator, model)
    groups = adjust_groups(grouping, model, monitored_groups)
    listed_groups = {adjust_group(grouping, model, group): group for group in monitored_groups}
    periods = adjust_groups(grouping, model, grouping.dated_periods)
    bias_groups = adjust_groups(grouping, model, grouping.periods or grouping.monitored_segments)
    searches_change_points = len(periods) >= _MIN_CHANGE_POINT_PERIODS
    alpha = compute_alpha(evaluator, TestFamily.OVER_TIME)
    if searches_change_points:
        alpha /= 2  # Half is for single groups, and half for the change point searches.
    first_period_by_pool = pool_small_periods(periods) if searches_change_points else {}
    pools = list(first_period_by_pool)
    listed_groups |= {pool: listed_groups.get(period, period) for pool, period in first_period_by_pool.items()}
    mature_pools = [pool for pool in pools if _select_mature(evaluator, model, [first_period_by_pool[pool]])]
    degradation = DegradationDetector(evaluator, model, groups, pools)
    drift = ScoreDriftDetector(evaluator, model, groups)
    tests = [
        *degradation.compare_with_reference(),
        *drift.compare_with_reference(),
        *group_bias.compare_with_other_groups(evaluator, model, _select_mature(evaluator, model, bias_groups)),
    ]
    tests = [_with_listed_group(test, listed_groups) for test in tests]
    findings = select_significant(tests, alpha)
    # The power is that of the single groups, so it is judged before the pooled periods are tested.
    low_power_findings = degradation.detect_low_power(grouping.overall_group)
    if searches_change_points:
        searches = (
            degradation.compare_at_change_points(),
            drift.compare_at_change_points(periods),
            group_bias.compare_at_change_points(evaluator, model, mature_pools),
        )
        for search in searches:
            if change := select_change_point(search, alpha / len(searches)):
                findings = _add_lasting_change(evaluator, findings, tests, _with_listed_group(change, listed_groups))
    findings = sort_by_priority(findings) + group_bias.detect_period_variation(evaluator, model)
    if not any(isinstance(finding, ScoreDrift | OddFirstPeriod) for finding in findings):
        findings += drift.build_no_drift_findings()
    if not any(isinstance(finding, Degradation) for finding in findings):
        findings += low_power_findings
    return findings


@cache_on_instance
def detect_segment_differences(evaluator: Evaluator, model: str) -> list[Finding]:
    """Test each segment against the other segments for degradation and bias."""
    parent_group, segments = get_segment_groups(evaluator)
    if segments is evaluator.grouping.folds or evaluator.grouping.monitored_segments:
        return []
    degradation = DegradationDetector(evaluator, model, segments)
    tests = [
        *degradation.compare_with_other_groups(parent_group.subset),
        *group_bias.compare_with_other_groups(evaluator, model, segments),
    ]
    findings = select_significant(tests, compute_alpha(evaluator, TestFamily.BY_SEGMENT))
    return sort_by_priority(findings) or degradation.detect_low_power(parent_group)
