"""The decision rule for alarms: a p-value that survives correction, and an effect size that matters."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding
from core.analysis.monitoring import stability
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.stats.differences import apply_holm_correction

# The probability of any alarm in a report on sound models. It is under 5% because the tests are approximate.
_REPORT_ALPHA = 0.04
_MAX_CHANGE_POINTS = 120


@dataclass(frozen=True)
class HypothesisTest:
    """A candidate finding, reported if `p_value` survives the correction and `effect_size` is at least 1."""

    finding: Finding
    p_value: float
    effect_size: float  # As a multiple of the smallest effect that matters.
    statistic: float = 0.0  # Ranks the tests of one change point search, whose p-values may underflow to 0.


class TestFamily(Enum):
    """Hypothesis tests that are corrected together. The value is the family's weight in the report's alpha."""

    OVERALL = 3.0
    OVER_TIME = 2.5
    BY_SEGMENT = 2.0


def has_enough_cases(evaluator: Evaluator) -> bool:
    """Return True if the selected group has enough labeled cases for a hypothesis test or a fitted curve."""
    return evaluator.subset.labeled_case_count >= MIN_GROUP_CASES


def can_measure_bias(evaluator: Evaluator, model: str) -> bool:
    """Return True if `model` predicts amounts or probabilities, whose sum can be compared with the observed total."""
    return evaluator.task.can_measure_bias(evaluator.dataset, model)


def compute_alpha(evaluator: Evaluator, family: TestFamily) -> float:
    """Return one model's share of the report's alpha for `family`.

    The share depends only on which families apply, so a tab need not wait for the tests of other tabs.
    """
    model_count = len(evaluator.models)
    weight_sum = sum(TestFamily.OVERALL.value for model in evaluator.models if can_measure_bias(evaluator, model))
    if stability.has_stability_content(evaluator):
        weight_sum += TestFamily.OVER_TIME.value * model_count
    if evaluator.grouping.config.segments and not evaluator.grouping.monitored_segments:
        weight_sum += TestFamily.BY_SEGMENT.value * model_count
    return _REPORT_ALPHA * family.value / max(weight_sum, family.value)


def select_significant(tests: Iterable[HypothesisTest], alpha: float) -> list[Finding]:
    """Return the findings with a Holm-adjusted p-value below `alpha` and an effect that matters, largest first."""
    tests = list(tests)
    adjusted_p_values = apply_holm_correction([test.p_value for test in tests])
    significant = [
        test
        for test, p_value in zip(tests, adjusted_p_values, strict=True)
        if p_value < alpha and test.effect_size >= 1
    ]
    return [test.finding for test in sorted(significant, key=lambda test: -test.effect_size)]


def list_change_points(period_count: int) -> list[int]:
    """Return the indices of the periods at which a lasting change may start, latest first.

    Long series are thinned to about `_MAX_CHANGE_POINTS`, since adjacent change points give nearly the same test.
    """
    step = max(math.ceil(period_count / _MAX_CHANGE_POINTS), 1)
    return list(range(period_count - max(step, 2), 0, -step))


def select_change_point(tests: Iterable[HypothesisTest], alpha: float) -> HypothesisTest | None:
    """Return the test of the change point that best separates the periods, if it is significant and its effect matters.

    `tests` has one test for each change point. The p-value is Bonferroni-corrected for that search.
    """
    tests = list(tests)
    candidates = [test for test in tests if test.effect_size >= 1]
    if not candidates:
        return None
    best_test = max(candidates, key=lambda test: test.statistic)
    return best_test if best_test.p_value * len(tests) < alpha else None
