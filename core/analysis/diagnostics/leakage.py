"""Detection of target leakage: variables that alone predict the outcome far better than any model."""

import numpy as np

from core.analysis.diagnostics.feature_binning import get_binned_variables
from core.analysis.diagnostics.feature_counts import get_bin_counts
from core.analysis.evaluator import Evaluator
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.analysis.subset import Subset
from core.base.arrays import take
from core.stats import woe

_MIN_LEAK_IV = 2.0
# Of the variance for regression, or of the errors of predicting the most frequent class.
_MIN_LEAK_EXPLAINED_SHARE = 0.8


def _compute_model_iv(evaluator: Evaluator, subset: Subset, model: str) -> float:
    # The IV is symmetric in the two classes.
    first_class, second_class = evaluator.classification_task.sum_class_weights(subset, model)
    return woe.compute_information_value(first_class, second_class, subset.dataset.unit_case_weight) or 0.0


def _find_binary_leaks(evaluator: Evaluator, subset: Subset) -> list[str]:
    """Return the variables whose IV exceeds 2 and every model's IV by more than sampling noise."""
    min_iv = max(_MIN_LEAK_IV, *(_compute_model_iv(evaluator, subset, model) for model in evaluator.models))
    leaked = []
    for name, counts in get_bin_counts(subset, get_binned_variables(evaluator).variables).items():
        class_sizes = np.array([counts.positives.sum(), counts.negatives.sum()]) / counts.case_weight
        if counts.iv is not None and class_sizes.min() >= MIN_GROUP_CASES:
            # An uninformative variable's IV is about its bin count × (1/positives + 1/negatives).
            noise = np.count_nonzero(counts.labeled) * (1 / class_sizes).sum()
            if counts.iv > min_iv + 3 * noise:
                leaked.append(name)
    return leaked


@np.errstate(over="ignore", invalid="ignore")
def _find_nonbinary_leaks(evaluator: Evaluator, subset: Subset) -> list[str]:
    """Return the variables that alone remove over 80% of the baseline loss and halve every model's loss."""
    row_weights = subset.weights.to_array(subset.labeled_row_count)
    losses = [
        (1 - _MIN_LEAK_EXPLAINED_SHARE)
        * evaluator.task.compute_binned_loss(subset, np.zeros(len(row_weights), np.uint8), row_weights)
    ]
    for model in evaluator.models:
        row_losses = evaluator.task.compute_row_losses(subset, model)
        losses.append(float((row_weights * row_losses).sum()) / 2)
    variables = get_binned_variables(evaluator).variables
    return [
        variable.name
        for variable in variables
        if evaluator.task.compute_binned_loss(subset, take(variable.codes, subset.labeled_rows), row_weights)
        < min(losses)
    ]


def detect_leaks(evaluator: Evaluator, subset: Subset) -> tuple[str, ...]:
    """Return the names of the variables that appear to leak the outcome in `subset`."""
    if subset.labeled_case_count < 3 * MIN_GROUP_CASES:
        return ()
    find = _find_nonbinary_leaks if subset.dataset.positive is None else _find_binary_leaks
    return subset.get_or_compute(
        ("leaks", get_binned_variables(evaluator).cache_key), lambda: tuple(find(evaluator, subset))
    )
