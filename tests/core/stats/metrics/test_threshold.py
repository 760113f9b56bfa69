import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from core.base.arrays import Weights
from core.settings.evaluation_config import Cutoff, CutoffRule
from tests.core.datasets import (
    WEIGHTINGS,
    compute_point_values,
    evaluate_all_metrics,
    flag_scores,
    generate_scores,
    generate_weights,
    make_binary_dataset,
    make_evaluator,
)


@pytest.mark.parametrize("low_is_positive", [False, True])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_agrees_with_scikit_learn_with_the_threshold_on_a_tie(weighting, low_is_positive):
    truth, scores = generate_scores(1, decimals=1)
    weights = generate_weights(weighting, len(truth))
    flagged, options = flag_scores(scores, 0.4, low_is_positive), {"sample_weight": weights.row_weights}
    expected = {
        "accuracy": sk.accuracy_score(truth, flagged, **options),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, flagged, **options),
        "precision": sk.precision_score(truth, flagged, **options),
        "recall": sk.recall_score(truth, flagged, **options),
        "specificity": sk.recall_score(~truth, ~flagged, **options),
        "npv": sk.precision_score(~truth, ~flagged, **options),
        "fpr": sk.recall_score(~truth, flagged, **options),
        "fnr": sk.recall_score(truth, ~flagged, **options),
        "approved_bad_rate": sk.precision_score(truth, ~flagged, **options),
        "f1": sk.f1_score(truth, flagged, **options),
        "f_beta": sk.fbeta_score(truth, flagged, beta=2.5, **options),
        "mcc": sk.matthews_corrcoef(truth, flagged, **options),
        "kappa": sk.cohen_kappa_score(truth, flagged, **options),
        "flagged_rate": np.average(flagged, weights=weights.row_weights),
        "approval_rate": np.average(~flagged, weights=weights.row_weights),
    }
    dataset, config_fields = (
        make_binary_dataset(truth, scores, weights, low_is_positive),
        {"beta": 2.5, "cutoffs": {"a": Cutoff(CutoffRule.FIXED, 0.4)}},
    )
    actual = compute_point_values(dataset, **config_fields)
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)
    confusion = make_evaluator(dataset, **config_fields).get_confusion_matrix("a")
    assert confusion == pytest.approx(sk.confusion_matrix(truth, flagged, **options), rel=1e-12)


@pytest.mark.parametrize("weight", [None, 20.0, 1e-90, 1e90])
@pytest.mark.parametrize(("hits", "row_count"), [(0, 1), (0, 12), (1, 12), (37, 90), (12, 12)])
def test_wilson_agrees_with_scipy_and_equal_weights_change_nothing(hits, row_count, weight):
    weights = Weights(weight and np.full(row_count, weight))
    recall = evaluate_all_metrics(make_binary_dataset(np.ones(row_count), np.arange(row_count) < hits, weights))[
        "recall"
    ]
    expected = stats.binomtest(hits, row_count).proportion_ci(method="wilson")
    assert (recall.low, recall.high) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(("beta", "limit"), [(1e-200, "precision"), (1e200, "recall")])
def test_f_beta_tends_to_precision_and_to_recall(beta, limit):
    actual = compute_point_values(make_binary_dataset(*generate_scores(0)), beta=beta)
    assert actual["f_beta"] == pytest.approx(actual[limit])
