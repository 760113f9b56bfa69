"""Sparse confusion matrices for any task, so that 5,000 classes do not need 25 million cells."""

from dataclasses import dataclass

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.base.formatting import MetricValue, make_proportion
from core.stats.metrics.matrix import ConfusionMatrix

# Up to this many classes an export writes every cell; above it, only the non-empty cells.
MAX_DENSE_EXPORT_CLASSES = 200


@dataclass(frozen=True)
class Misclassification:
    """An off-diagonal cell of the confusion matrix. `actual` and `predicted` are class indices."""

    actual: int
    predicted: int
    weight_sum: float
    share_of_actual: MetricValue


def get_sparse_confusion(evaluator: Evaluator, model: str, group: Group | None = None) -> ConfusionMatrix:
    """Return the non-empty cells of the confusion matrix, sorted by actual class and then by predicted class."""
    subset = (group or evaluator.selected_group).subset
    return evaluator.classification_task.compute_sparse_confusion(evaluator, model, subset)


def find_top_misclassifications(evaluator: Evaluator, max_count: int) -> list[Misclassification]:
    """Return the active model's `max_count` largest off-diagonal cells, the largest first."""
    matrix = evaluator.subset.get_confusion_matrix(evaluator.model)
    error_indices = np.flatnonzero(matrix.actual != matrix.predicted)
    misclassifications = []
    for cell_index in error_indices[np.argsort(-matrix.weight_sums[error_indices], kind="stable")[:max_count]]:
        actual, weight_sum = int(matrix.actual[cell_index]), float(matrix.weight_sums[cell_index])
        class_share = make_proportion(weight_sum, float(matrix.actual_totals[actual]))
        misclassifications.append(Misclassification(actual, int(matrix.predicted[cell_index]), weight_sum, class_share))
    return misclassifications
