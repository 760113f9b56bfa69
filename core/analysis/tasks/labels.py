"""Tasks for predicted labels: binary, multiclass, and multiclass with class probabilities."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from core.analysis.descriptives import EVENT_RATE
from core.analysis.subset import Subset
from core.analysis.tasks.base import MIN_RATE_GAP, ClassificationTask, count_flagged_in_range
from core.analysis.tasks.context import TaskContext
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection, take
from core.base.i18n import LazyString
from core.base.messages import Notice, format_name_list
from core.data.dataset import Dataset, OutputType
from core.stats.binning import Binning
from core.stats.intervals import Estimate
from core.stats.metrics import AT_THRESHOLD, CLASS_PROBABILITY, DIAGNOSTIC, MULTICLASS, RANKING, MetricFamily
from core.stats.metrics.matrix import AVERAGED_RATES, ConfusionMatrix
from core.stats.sweep import ConfusionCounts
from core.stats.variance import RowTerms, estimate_mean
from core.stats.weak_spots.classification import EventRows, EventSliceTest
from core.stats.weak_spots.slice_test import SliceTest


def validate_class_order(classes: tuple[str, ...], order: tuple[str, ...]) -> LazyString | None:
    """Return why `order` is not a valid order of `classes`, or None. Extra names count toward the distances."""
    if not classes:
        return LazyString("Amounts have no classes to put in order.")
    if missing := [name for name in classes if name not in order]:
        return LazyString("The order must name every class, but it lacks {names}.", names=format_name_list(missing))
    return None


def _compute_difficulty_keys(subset: Subset, model: str, is_wrong: BoolArray) -> FloatArray:
    """Return keys that are lowest where a label is most likely wrong.

    They are the model's confidence if it has probabilities, else the negated error rate of the actual class.
    """
    if probabilities := subset.dataset.get_model(model).probabilities:
        return reduce(np.maximum, (take(column, subset.labeled_rows) for column in probabilities))
    row_weights = subset.weights.to_array(len(is_wrong))
    error_weights, class_weights = (
        np.bincount(subset.truth, weights)[subset.truth] for weights in (row_weights * is_wrong, row_weights)
    )
    return np.asarray(-error_weights / class_weights)


class _LabelTask(ClassificationTask):
    page_keys: tuple[str, ...] = ("labels", "survival", "compare", "segments", "stability", "variables")
    min_effect_size = 0.02

    def precompute(self, subset: Subset, model: str) -> object:
        return subset.get_confusion_matrix(model)

    def build_binning(self, subset: Subset, model: str, edges: tuple[float, ...] | None) -> Binning:
        return Binning.from_classes(subset.dataset.classes)

    def compute_confusion_matrix(self, evaluator: TaskContext, model: str, subset: Subset) -> FloatArray:
        return subset.get_confusion_matrix(model).to_dense()

    def compute_sparse_confusion(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionMatrix:
        return subset.get_confusion_matrix(model)

    def compute_correct_mask(self, evaluator: TaskContext, model: str, subset: Subset) -> BoolArray:
        return np.asarray(subset.get_predictions(model) == subset.truth)

    def get_family_title(self, family: MetricFamily[Any]) -> LazyString:
        return LazyString("Predicted labels") if family is AT_THRESHOLD else family.title

    def get_class_indices(self, evaluator: TaskContext, selection: RowSelection) -> tuple[Array, Array]:
        return evaluator.dataset.truth[selection], evaluator.dataset.get_model(evaluator.model).values[selection]

    def build_slice_test_factory(self, subset: Subset, model: str) -> Callable[[BoolArray], SliceTest]:
        is_wrong = subset.get_predictions(model) != subset.truth
        return partial(
            EventSliceTest,
            EventRows.from_keys(
                is_wrong, _compute_difficulty_keys(subset, model, is_wrong), subset.weights, are_errors=True
            ),
        )

    def compute_correctness(self, dataset: Dataset, model: str) -> FloatArray:
        probabilities = dataset.get_model(model).probabilities
        if not probabilities:
            return np.asarray(dataset.get_model(model).values == dataset.truth, float)
        actual_probabilities = np.zeros(dataset.rows_read)
        for index, column in enumerate(probabilities):
            np.copyto(actual_probabilities, column, where=dataset.truth == index)
        return actual_probabilities

    def estimate_loss(self, subset: Subset, model: str) -> Estimate:
        """The loss is the error rate."""
        is_error = self.compute_row_losses(subset, model)
        return estimate_mean([RowTerms(lambda block: is_error[block] * 1.0, len(is_error), subset.weights)])

    def is_overfitting_gap(self, training_loss: float, test_loss: float) -> bool:
        return test_loss - training_loss >= MIN_RATE_GAP and super().is_overfitting_gap(training_loss, test_loss)

    def predicts_one_class(self, evaluator: TaskContext, model: str, subset: Subset) -> bool:
        return bool(np.count_nonzero(subset.get_confusion_matrix(model).predicted_totals) == 1)

    def to_additive_scale(self, dataset: Dataset, model: str, predictions: Array) -> Array:
        return np.asarray(predictions == dataset.positive)


class BinaryLabelTask(_LabelTask):
    primary_metric = AT_THRESHOLD["accuracy"]
    descriptive_metrics = (EVENT_RATE,)
    tracked_metrics = tuple(AT_THRESHOLD[key] for key in ("accuracy", "precision", "recall", "flagged_rate"))
    default_segment_metrics = tuple(AT_THRESHOLD[key] for key in ("accuracy", "flagged_rate", "recall"))

    def supports(self, dataset: Dataset) -> bool:
        return dataset.output is OutputType.LABELS and dataset.positive is not None

    def list_families(self, dataset: Dataset, model: str, applicable_only: bool = True) -> list[MetricFamily[Any]]:
        return [AT_THRESHOLD, DIAGNOSTIC]

    def compute_counts(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        return subset.get_confusion_matrix(model).get_class_counts(
            evaluator.dataset.positive or 0, evaluator.config.beta
        )

    def count_decisions(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        positive = evaluator.dataset.positive or 0
        return count_flagged_in_range(subset, model, positive - 1, positive)


class MulticlassLabelTask(_LabelTask):
    primary_metric = MULTICLASS["accuracy"]
    decision_family = MULTICLASS
    descriptive_metrics = ()
    tracked_metrics = tuple(MULTICLASS[key] for key in ("accuracy", "balanced_accuracy", "f1_macro"))
    default_segment_metrics = tracked_metrics
    outcome_headings = LazyString("Accuracy"), LazyString("Predicted rate")

    def supports(self, dataset: Dataset) -> bool:
        return dataset.output is OutputType.LABELS

    def list_families(self, dataset: Dataset, model: str, applicable_only: bool = True) -> list[MetricFamily[Any]]:
        return [MULTICLASS, CLASS_PROBABILITY] if dataset.get_model(model).probabilities else [MULTICLASS]

    def compute_counts(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        return subset.get_confusion_matrix(model).get_per_class_counts(evaluator.config.beta)

    def iter_notices(self, evaluator: TaskContext) -> Iterator[Notice]:
        classes = np.array(evaluator.dataset.classes)
        for model in evaluator.models:
            counts = self.compute_counts(evaluator, model, evaluator.subset)
            rate_keys = ("precision", "recall")
            undefined_masks = {
                AT_THRESHOLD[key].name: np.isnan(AVERAGED_RATES[key].compute_array(counts)) for key in rate_keys
            }
            if evaluator.dataset.get_model(model).probabilities:
                undefined_masks[RANKING["roc_auc"].name] = (counts.tp + counts.fn == 0) | (counts.fp + counts.tn == 0)
            for metric_name, is_undefined in undefined_masks.items():
                if is_undefined.any() and counts.total.any():
                    text = LazyString(
                        "{metric} of “{model}” is undefined for {classes}, which its averages leave out.",
                        metric=metric_name,
                        model=model,
                        classes=format_name_list(classes[is_undefined], 6),
                    )
                    yield Notice(text)


class MulticlassProbabilityTask(MulticlassLabelTask):
    page_keys = ("labels", "curves", "compare", "segments", "stability", "variables")

    def supports(self, dataset: Dataset) -> bool:
        return any(model.probabilities for model in dataset.models)
