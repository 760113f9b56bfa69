from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from core.data.dataset import Dataset, Model, OutputType
from tests.core.datasets import (
    WEIGHTINGS,
    compute_point_values,
    evaluate_all_metrics,
    generate_multiclass_dataset,
    generate_weights,
    make_evaluator,
)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_agrees_with_scikit_learn(weighting):
    dataset = generate_multiclass_dataset(0, generate_weights(weighting, 300))
    truth, model, options = dataset.truth, dataset.models[0], {"sample_weight": dataset.weights.row_weights}
    labels, scores = (truth, model.values), np.column_stack(model.probabilities)
    expected = {
        "accuracy": sk.accuracy_score(*labels, **options),
        "balanced_accuracy": sk.balanced_accuracy_score(*labels, **options),
        "mcc": sk.matthews_corrcoef(*labels, **options),
        "kappa": sk.cohen_kappa_score(*labels, **options),
        "log_loss": sk.log_loss(truth, scores, **options),
        "brier": sk.brier_score_loss(truth, scores, **options),
    }
    for average in ("macro", "micro", "weighted"):
        averaged = options | {"average": average}
        expected[f"precision_{average}"] = sk.precision_score(*labels, **averaged)
        expected[f"recall_{average}"] = sk.recall_score(*labels, **averaged)
        expected[f"f1_{average}"] = sk.f1_score(*labels, **averaged)
        expected[f"f_beta_{average}"] = sk.fbeta_score(*labels, beta=0.5, **averaged)
        if average != "micro":
            expected[f"roc_auc_{average}"] = sk.roc_auc_score(truth, scores, multi_class="ovr", **averaged)
            expected[f"average_precision_{average}"] = sk.average_precision_score(truth, scores, **averaged)
    actual = compute_point_values(dataset, beta=0.5)
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)


@pytest.mark.parametrize(("class_count", "dtype"), [(3, np.int8), (100, np.int8), (300, np.int16)])
def test_the_matrix_agrees_with_scikit_learn_in_narrow_integers(class_count, dtype):
    truth, predicted = np.random.default_rng(0).integers(0, class_count, (2, 3000), dtype)
    dataset = Dataset(OutputType.LABELS, truth, (Model("a", predicted),), tuple(map(str, range(class_count))))
    assert (make_evaluator(dataset).get_confusion_matrix("a") == sk.confusion_matrix(truth, predicted)).all()


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_average_excludes_undefined_class(average):
    truth, predicted = np.array([0, 0, 1, 1, 2, 2, 2]), np.array([0, 3, 1, 0, 1, 1, 0])
    actual = compute_point_values(Dataset(OutputType.LABELS, truth, (Model("a", predicted),), tuple("abcde")))
    expected = sk.precision_recall_fscore_support(truth, predicted, average=average, zero_division=np.nan)[:3]
    assert [actual[f"{key}_{average}"] for key in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_one_class_against_the_rest_is_a_binary_task():
    dataset = replace(generate_multiclass_dataset(0), positive=2)
    expected = sk.matthews_corrcoef(dataset.truth == 2, dataset.models[0].values == 2)
    assert compute_point_values(dataset)["mcc"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("first_row", "expected_text"), [((0, 0.5, 0.5), "rows: 1"), ((0.5, 0.5, 0.5), "add up")])
def test_undefined_log_loss_has_reason(first_row, expected_text):
    columns = tuple(np.array([first_row, (0.2, 0.6, 0.2)]).T)
    model = Model("a", np.array([1, 1]), probabilities=columns)
    assert expected_text in str(
        evaluate_all_metrics(Dataset(OutputType.LABELS, np.array([0, 1]), (model,), tuple("abc")))["log_loss"].reason
    )
