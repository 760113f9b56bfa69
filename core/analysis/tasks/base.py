"""The interface for behaviour that differs between prediction types. Tasks are stateless."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.analysis.subset import Subset
from core.analysis.tasks.context import TaskContext
from core.analysis.thresholds.slider import Slider
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection
from core.base.formatting import NumberFormat, format_exact
from core.base.i18n import LazyString
from core.base.messages import Notice
from core.data.dataset import Dataset
from core.settings.evaluation_config import Snapshot
from core.stats.binning import Binning
from core.stats.crosstab import cross_tabulate
from core.stats.intervals import Estimate, compute_implied_variance
from core.stats.metrics import AT_THRESHOLD, Metric, MetricFamily
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.sweep import ConfusionCounts
from core.stats.weak_spots.slice_test import SliceTest

# The smallest overfitting that matters: a training loss relative to the test loss, and any gap in a rate.
_MAX_LOSS_RATIO, MIN_RATE_GAP = 0.8, 0.02
_MAX_MAJORITY_SHARE = 0.7  # Above it, accuracy favours predicting the majority class.


@dataclass(frozen=True)
class ResultColumn:
    """A per-row result column. `values` are numbers, or indices into `labels` if that is set."""

    values: Array
    labels: tuple[str | LazyString, ...] | None = None


class Task(ABC):
    page_keys: tuple[str, ...]  # The pages that apply, in order.
    primary_metric: Metric[Any]  # The metric by which a group is reported as worse.
    min_effect_size: float  # The smallest degradation of the primary metric that matters.
    is_primary_metric_relative = False  # Whether its changes are ratios, which are tested on the log scale.
    alert_rule_keys: tuple[str, ...] = ("degradation",)  # The status checks that only some tasks have.
    is_memorization_a_shift = False  # Whether memorized training rows have predictions unlike those of other rows.
    descriptive_metrics: tuple[Metric[Any], ...]  # Displayed next to the row count.
    tracked_metrics: tuple[Metric[Any], ...]  # Monitored over samples and periods.
    default_segment_metrics: tuple[Metric[Any], ...]  # Used until the user selects others.
    threshold_families: tuple[MetricFamily[Any], ...] = ()  # The families whose values follow the threshold.
    min_shaded_cases = 30  # A smaller cell of a two-way segment table is not coloured.
    outcome_format = NumberFormat.PERCENT  # Of the mean outcome of a variable's bin.

    # Wording that the views and the reports share.
    outcome_headings = LazyString("Event rate"), LazyString("Predicted rate")  # A bin's observed and predicted values.
    result_heading: LazyString  # Of the first column from `build_result_columns`.
    band_axis_label = LazyString("Band, highest first")
    band_range_heading = LazyString("Predicted")
    interval_note = LazyString(
        "Intervals are 95%: Wilson's for rates, Student's t for bias, and the log method for errors."
    )
    method_notes: tuple[LazyString, ...] = ()  # Further notes for a report's appendix.

    @abstractmethod
    def supports(self, dataset: Dataset) -> bool: ...

    @abstractmethod
    def describe_target(self, dataset: Dataset, column: str) -> LazyString:
        """Return a sentence that says what the truth `column` holds."""

    @abstractmethod
    def list_families(self, dataset: Dataset, model: str, applicable_only: bool = True) -> list[MetricFamily[Any]]:
        """Return the model's metric families. Without `applicable_only`, include those that are undefined for it."""

    @abstractmethod
    def precompute(self, subset: Subset, model: str) -> object:
        """Compute and cache the one pass over `subset` that every metric needs."""

    @abstractmethod
    def build_result_columns(self, evaluator: TaskContext, row_indices: Array) -> tuple[ResultColumn, ResultColumn]:
        """Return two columns for `row_indices`: the active model's decision or error, and its result."""

    @abstractmethod
    def compute_error_mask(self, evaluator: TaskContext) -> BoolArray:
        """Return which rows of the dataset the active model gets wrong. Values for unlabeled rows are arbitrary."""

    @abstractmethod
    def compute_correctness(self, dataset: Dataset, model: str) -> FloatArray:
        """Return a sort key for every row that is lowest for the worst prediction, independent of the slider."""

    @abstractmethod
    def build_slice_test_factory(self, subset: Subset, model: str) -> Callable[[BoolArray], SliceTest]:
        """Return a function that creates the weak-spot test for a mask of active rows among the labeled rows."""

    def list_metrics(self, dataset: Dataset, model: str) -> list[Metric[Any]]:
        """Return the metrics that apply to `model`."""
        return [metric for family in self.list_families(dataset, model) for metric in family.metrics]

    def list_outcome_metrics(self, dataset: Dataset, model: str) -> tuple[Metric[Any], ...]:
        """Return the mean outcome, then the mean prediction if it is on the same scale; empty if there is no mean."""
        return self.descriptive_metrics

    def build_slider(self, evaluator: TaskContext, handle: int = 0) -> Slider | None:
        """Return the slider for `handle` (0 is the main one, 1 the review threshold), or None if there is none."""
        return None

    def prepare_slider(self, evaluator: TaskContext) -> None:
        """Precompute what makes each slider step a lookup."""
        self.build_slider(evaluator)

    def get_family_title(self, family: MetricFamily[Any]) -> LazyString:
        return family.title

    def add_decision_rates(
        self, evaluator: TaskContext, model: str, subset: Subset, binning: Binning, snapshot: Snapshot
    ) -> Snapshot:
        """Return `snapshot` with the thresholds of `model` and their rates on `subset`, if the task has thresholds."""
        return snapshot

    def drop_stale_rates(self, evaluator: TaskContext, model: str, snapshot: Snapshot) -> Snapshot:
        """Return the frozen `snapshot` without the rates that hold only at thresholds other than the current ones."""
        return snapshot

    def iter_notices(self, evaluator: TaskContext) -> Iterator[Notice]:
        yield from ()

    def build_binning(self, subset: Subset, model: str, edges: tuple[float, ...] | None) -> Binning:
        """Return bins with the given `edges`, or bins fitted on `subset` if `edges` is None."""
        if edges is None:
            return subset.get_default_binning(model)
        return Binning.from_edges(edges, subset.dataset.get_model(model).low_is_positive)

    def compute_primary_variance(self, evaluator: TaskContext, model: str, subset: Subset) -> float:
        """Return the variance of the primary metric, which must be defined; NaN if it cannot be estimated."""
        metric_value = evaluator.evaluate_subset(self.primary_metric, model, subset)
        if metric_value.low is None or metric_value.high is None:
            return math.nan
        return compute_implied_variance(metric_value.low, metric_value.high)

    @abstractmethod
    def select_ranking_key(self, all_rows: Subset) -> str:
        """Return the key of the metric that ranks models by default, given the unfiltered rows."""

    @abstractmethod
    def estimate_loss(self, subset: Subset, model: str) -> Estimate:
        """Return the loss on which training and test samples are compared. Raise `UndefinedMetricError` if none."""

    def is_overfitting_gap(self, training_loss: float, test_loss: float) -> bool:
        """Return True if two values of `estimate_loss` differ by enough to matter."""
        return training_loss <= _MAX_LOSS_RATIO * test_loss

    def count_class_cases(self, subset: Subset) -> tuple[float, float]:
        """Return the labeled cases of each class that the primary metric needs. By default all count for both."""
        return subset.labeled_case_count, subset.labeled_case_count

    def predicts_one_class(self, evaluator: TaskContext, model: str, subset: Subset) -> bool:
        """Return True if `model` gives every row of `subset` the same label."""
        return False

    def can_measure_bias(self, dataset: Dataset, model: str) -> bool:
        """Return True if the sum of the predictions of `model` can be compared with the observed total."""
        return dataset.has_probabilities(model)

    def to_additive_scale(self, dataset: Dataset, model: str, predictions: Array) -> Array:
        """Return `predictions` on the scale on which the effects of input variables add up."""
        return predictions

    def compute_row_losses(self, subset: Subset, model: str) -> Array:
        """Return each labeled row's loss: its squared error, or whether its label is wrong."""
        return np.asarray(subset.get_predictions(model) != subset.truth)

    def compute_binned_loss(self, subset: Subset, codes: Array, row_weights: FloatArray) -> float:
        """Return the weighted sum of `compute_row_losses` for the best prediction from the bin `codes` alone."""
        cells = cross_tabulate((codes, subset.truth), (int(codes.max()) + 1, len(subset.dataset.classes)), row_weights)
        return float(row_weights.sum() - cells.max(axis=1).sum())


class ClassificationTask(Task):
    """A task that has a confusion matrix."""

    result_heading = LazyString("Decision")
    decision_family: MetricFamily[Any] = AT_THRESHOLD  # The family that has accuracy and kappa.

    @abstractmethod
    def compute_counts(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        """Return the confusion counts of the positive class, or one-vs-rest arrays for a multiclass task."""

    @abstractmethod
    def compute_confusion_matrix(self, evaluator: TaskContext, model: str, subset: Subset) -> FloatArray:
        """Return the dense matrix with actual classes as rows and predicted as columns, in the dataset's order."""

    @abstractmethod
    def compute_sparse_confusion(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionMatrix:
        """Return the non-empty cells of the confusion matrix, sorted by actual class and then by predicted class."""

    @abstractmethod
    def compute_correct_mask(self, evaluator: TaskContext, model: str, subset: Subset) -> BoolArray:
        """Return which labeled rows of `subset` are classified correctly by `model`."""

    @abstractmethod
    def get_class_indices(self, evaluator: TaskContext, selection: RowSelection) -> tuple[Array, Array]:
        """Return the actual class of each selected row, and the class that the active model predicts."""

    def describe_target(self, dataset: Dataset, column: str) -> LazyString:
        if dataset.positive is None:
            return LazyString("Column “{column}”, with {n} classes.", column=column, n=f"{len(dataset.classes):,}")
        if dataset.follow_up:
            return LazyString(
                "In column “{column}”, “{positive}” is the event. It is positive if “{duration}” is at most {horizon}.",
                column=column,
                positive=dataset.class_names[dataset.positive],
                duration=dataset.follow_up.column,
                horizon=format_exact(dataset.follow_up.horizon),
            )
        return LazyString(
            "In column “{column}”, “{positive}” is positive and “{negative}” is negative.",
            column=column,
            positive=dataset.class_names[dataset.positive],
            negative=dataset.class_names[1 - dataset.positive],
        )

    def count_decisions(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        """Count all scored rows regardless of outcome: flagged rows as TP, and the others as TN."""
        raise NotImplementedError

    def compute_error_mask(self, evaluator: TaskContext) -> BoolArray:
        return np.not_equal(*self.get_class_indices(evaluator, slice(None)))

    def build_result_columns(self, evaluator: TaskContext, row_indices: Array) -> tuple[ResultColumn, ResultColumn]:
        actual, predicted = self.get_class_indices(evaluator, row_indices)
        dataset = evaluator.dataset
        decisions = ResultColumn(predicted, dataset.class_names)
        if dataset.positive is None:
            return decisions, ResultColumn(predicted != actual, (LazyString("right"), LazyString("wrong")))
        cells = 2 * (actual == dataset.positive) + (predicted == dataset.positive)
        return decisions, ResultColumn(cells, ("TN", "FP", "FN", "TP"))

    def select_ranking_key(self, all_rows: Subset) -> str:
        class_weights = all_rows.get_or_compute(
            "class weights", lambda: np.bincount(all_rows.truth, all_rows.weights.row_weights, 1)
        )
        if class_weights.max() > _MAX_MAJORITY_SHARE * class_weights.sum():
            return "balanced_accuracy"
        return "accuracy"

    def sum_class_weights(self, subset: Subset, model: str) -> FloatArray:
        """Return the weight sum of each actual class (rows) in each bin of the predictions (columns)."""
        return subset.get_confusion_matrix(model).to_dense()


def count_flagged_in_range(subset: Subset, model: str, lower_key: float, upper_key: float) -> ConfusionCounts:
    """Return counts for `count_decisions`, where keys in (`lower_key`, `upper_key`] are flagged."""
    sums = np.zeros((2, 2))
    for partition in subset.get_score_distribution(model).partitions:
        start, stop, end = (
            int(partition.count_rows_up_to(lower_key)),
            int(partition.count_rows_up_to(upper_key)),
            len(partition.keys),
        )
        for index, get_prefix_sum in enumerate((partition.get_prefix_weight, partition.get_prefix_squared_weight)):
            in_range = get_prefix_sum(stop) - get_prefix_sum(start)
            sums[index] += in_range, get_prefix_sum(end) - in_range
    (flagged, unflagged), (flagged_squares, unflagged_squares) = sums.tolist()
    return ConfusionCounts(
        flagged, 0.0, 0.0, unflagged, squared_weights=ConfusionCounts(flagged_squares, 0.0, 0.0, unflagged_squares)
    )
