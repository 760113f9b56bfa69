from fractions import Fraction

import numpy as np
import pytest

from core.analysis.thresholds.cutoff_rules import RULES, select_threshold
from core.base.arrays import Weights
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.stats.metrics.definition import UndefinedMetricError
from core.stats.sweep import ThresholdSweep
from tests.core.datasets import (
    flag_scores,
    generate_scores,
    generate_weights,
    list_exact_counts,
    make_binary_dataset,
    make_evaluator,
)

BETA, COST_FP, COST_FN = 2, 1, 3


def select_by_brute_force(rule, target, exact_counts):
    """Return the best feasible (TP, FP) for `rule` in exact arithmetic, breaking ties by the fewest rows."""
    positives, negatives = exact_counts[-1]

    def compute_objective(tp, fp):
        flagged, approved = tp + fp, positives + negatives - tp - fp
        is_feasible, value = {
            CutoffRule.F_BETA: (True, tp / (BETA**2 * positives + flagged)),
            CutoffRule.KS: (flagged, tp / positives - fp / negatives),
            CutoffRule.WIDEST_GAP: (flagged, abs(tp / positives - fp / negatives)),
            CutoffRule.BREAK_EVEN: (flagged, -abs(flagged - positives)),
            CutoffRule.COST: (True, -COST_FP * fp - COST_FN * (positives - tp)),
            CutoffRule.PROFIT: (True, COST_FP * (negatives - fp) - COST_FN * (positives - tp)),
            CutoffRule.RECALL: (tp >= target * positives, -fp),
            CutoffRule.PRECISION: (flagged and tp >= target * flagged and tp, tp),
            CutoffRule.FPR: (fp <= target * negatives, tp),
            CutoffRule.APPROVAL_RATE: (approved >= target * (positives + negatives), flagged),
            CutoffRule.BAD_RATE: (approved and positives - tp <= target * approved, approved),
        }[rule]
        return value if is_feasible else None

    return max(
        (candidate for candidate in exact_counts if compute_objective(*candidate) is not None),
        key=lambda candidate: compute_objective(*candidate),
        default=None,
    )


def select_by_rule(rule, target, truth, scores, counts, weights, low_is_positive):
    """Return (TP, FP) at the threshold that Scorelens selects for `rule`, or None if it has no solution."""
    try:
        threshold = select_threshold(
            ThresholdSweep.from_scores(truth, scores, weights, low_is_positive),
            Cutoff(rule, target),
            BETA,
            COST_FP,
            COST_FN,
        )
    except UndefinedMetricError:
        return None
    flagged = flag_scores(scores, threshold, low_is_positive)
    return counts[flagged & truth].sum(), counts[flagged & ~truth].sum()


@pytest.mark.parametrize("weighting", ["none", "count", "tenths"])
@pytest.mark.parametrize("rule", [*RULES, CutoffRule.WIDEST_GAP])
def test_each_rule_matches_brute_force(rule, weighting):
    percents = [0, 10, 25, 50, 80, 100] if rule in RULES and RULES[rule].default_target else [0]
    for seed in range(120 // len(percents)):
        row_count, low_is_positive = (4, 10, 20, 40)[seed % 4], seed % 3 == 0
        truth, scores = generate_scores(seed, row_count, 1, strength=seed % 5 / 2 - 1)
        counts = np.ones(row_count) if weighting == "none" else generate_weights("count", row_count, seed).count
        weights = {"none": Weights(), "count": Weights(count=counts), "tenths": Weights(counts / 10)}[weighting]
        exact_counts = list_exact_counts(truth, scores, counts, low_is_positive)
        for percent in percents:
            expected = select_by_brute_force(rule, Fraction(percent, 100), exact_counts)
            assert select_by_rule(rule, percent / 100, truth, scores, counts, weights, low_is_positive) == expected, (
                seed,
                percent,
            )


@pytest.mark.parametrize("pattern", [(1, 0), (1, 0, 0, 0), (0, 1, 0, 0)])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_rounding_in_long_weighted_sums_breaks_no_tie(rule, tied, pattern):
    truth = np.tile(pattern, 50_000 // len(pattern)).astype(bool)
    scores, ones = np.arange(len(truth)) // (len(pattern) if tied else 1) * 1.0, np.ones(len(truth))
    unweighted, weighted = (
        select_by_rule(rule, 0.5, truth, scores, ones, weights, True) for weights in (Weights(), Weights(ones / 10))
    )
    assert weighted == unweighted


@pytest.mark.parametrize("scale", [1e-310, 5e307])
def test_only_the_ratio_of_the_costs_matters(scale):
    sweep, cutoff = ThresholdSweep.from_scores(*generate_scores(0)), Cutoff(CutoffRule.COST)
    assert select_threshold(sweep, cutoff, 1, scale, 2 * scale) == select_threshold(sweep, cutoff, 1, 1, 2)


@pytest.mark.parametrize(
    ("cutoff", "expected_text"),
    [
        (Cutoff(CutoffRule.PRECISION, 0.9), "90.0%; the nearest possible is 50.0%"),
        (Cutoff(CutoffRule.BAD_RATE, 0.1), "is 50.0%"),
    ],
)
def test_unreachable_target_falls_back_to_default_with_reason(cutoff, expected_text):
    policy = make_evaluator(make_binary_dataset([0, 1, 0, 1], [0.9, 0.7, 0.4, 0.2]), cutoffs={"a": cutoff}).get_policy(
        "a"
    )
    assert expected_text in str(policy.fallback_reason)
    assert policy.threshold == 0.5


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in (CutoffRule.APPROVAL_RATE, CutoffRule.PROFIT)])
def test_a_rule_that_needs_outcomes_is_undefined_with_one_class(rule):
    policy = make_evaluator(make_binary_dataset([0, 0], [0.2, 0.7]), cutoffs={"a": Cutoff(rule, 0.5)}).get_policy("a")
    assert "no positive rows" in str(policy.fallback_reason)


def test_default_threshold_is_the_midpoint_if_there_is_one_class():
    evaluator = make_evaluator(make_binary_dataset([False] * 4, [300, 400, 450, 700]))
    assert evaluator.get_policy("a").threshold == 500
