"""Decisions are compared at matched thresholds, so that default thresholds do not determine the result."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import accuracy_score

from core.analysis.comparison import metric_differences
from core.analysis.findings.model_comparison import compare_models
from core.views import summaries
from tests.core.views import helpers

OPTIONS = "--truth y --score a --score b --rank-by accuracy"


def generate_two_models(seed=0, row_count=4000):
    """Return a table of two models with equal discrimination."""
    rng = np.random.default_rng(seed)
    truth = rng.random(row_count) < 0.3
    a, b = 1.5 * truth + rng.normal(size=(2, row_count))
    return pd.DataFrame({"y": truth * 1, "a": a, "b": b})


def flag_same_count(scores, flags):
    return scores >= np.sort(scores)[-flags.sum()]


def test_score_threshold_is_matched_to_probability_default(tmp_path):
    frame = generate_two_models()
    frame["a"] = special.expit(1.5 * frame.a - 2)
    evaluator = helpers.build_evaluator(tmp_path, frame, OPTIONS).replace_config(shares_default_threshold_rule=False)
    flags_a = frame.a >= 0.5
    flags_b = flag_same_count(frame.b, flags_a)
    only_a, only_b = (
        ((first == frame.y) & (second != frame.y)).sum() for first, second in ((flags_a, flags_b), (flags_b, flags_a))
    )
    difference = metric_differences.compute_difference(
        evaluator, metric_differences.get_ranking_metric(evaluator), "a", "b"
    )
    assert difference.p == pytest.approx(stats.binomtest(only_a, only_a + only_b).pvalue)
    accuracies = [accuracy_score(frame.y, flags) for flags in (flags_a, flags_b)]
    assert difference.value == pytest.approx(accuracies[0] - accuracies[1])
    ranking, paired = helpers.find_table(evaluator, "models"), helpers.find_table(evaluator, "differences")
    assert helpers.get_column_values(ranking, "Accuracy") == helpers.to_approx(sorted(accuracies, reverse=True))
    assert ["Accuracy", *helpers.to_approx(accuracies)] in [row[:3] for row in helpers.get_row_values(paired)]
    assert "as many rows as “a”" in ranking.notes[0]
    (text,) = summaries.summarize_comparison(evaluator)
    assert "do not differ" in text and text.endswith("Both are cut to flag equally many rows.")


def test_youden_thresholds_do_not_create_false_winner(tmp_path):
    kinds = [
        compare_models(helpers.build_evaluator(tmp_path, generate_two_models(seed), OPTIONS))[0].kind
        for seed in range(10)
    ]
    assert kinds.count("better") <= 1


@pytest.mark.parametrize(
    ("extra_options", "thresholds"), [("", (0.5, 0.5)), ("--threshold 0.2 --threshold 0.6", (0.2, 0.6))]
)
def test_explicit_or_equal_probability_thresholds_are_not_matched(tmp_path, extra_options, thresholds):
    frame = generate_two_models()
    frame = frame.assign(a=special.expit(1.5 * frame.a - 2), b=special.expit(1.5 * frame.b - 1))
    evaluator = helpers.build_evaluator(tmp_path, frame, f"{OPTIONS} {extra_options}")
    accuracy_a, accuracy_b = (
        accuracy_score(frame.y, frame[name] >= threshold) for name, threshold in zip("ab", thresholds, strict=True)
    )
    difference = metric_differences.compute_difference(
        evaluator, metric_differences.get_ranking_metric(evaluator), "a", "b"
    )
    assert difference.value == pytest.approx(accuracy_a - accuracy_b)
