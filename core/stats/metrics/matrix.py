"""Metrics of an N x N confusion matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from core.base.arrays import UNWEIGHTED, Array, FloatArray, Weights
from core.base.concurrency import cache_on_instance, map_blocks
from core.base.formatting import NumberFormat
from core.base.i18n import LazyString
from core.stats.clusters import ClusteredLabels
from core.stats.intervals import Interval, compute_logit_interval
from core.stats.kappa import compute_kappa_gradient, compute_kappa_interval
from core.stats.metrics import threshold
from core.stats.metrics.definition import NO_ROWS, Metric, MetricFamily, UndefinedMetricError, divide_or_raise
from core.stats.metrics.threshold import AT_THRESHOLD, Rate
from core.stats.sweep import ConfusionCounts

type _IntervalFunction = Callable[[ConfusionCounts], Interval | None]

_MAX_DENSE_CLASSES = 100


@dataclass(frozen=True)
class ConfusionMatrix:
    """A sparse confusion matrix, so that a thousand classes in each of many groups use little memory."""

    class_count: int
    actual: Array
    predicted: Array
    weight_sums: FloatArray
    squared_weight_sums: FloatArray
    clustered: ClusteredLabels | None = None

    @classmethod
    def from_labels(
        cls, truth: Array, predicted: Array, class_count: int, weights: Weights = UNWEIGHTED
    ) -> ConfusionMatrix:
        """Build the matrix from the class indices in `truth` and `predicted`."""

        def compute_cell_indices(block: slice) -> Array:
            return np.asarray(truth[block].astype(np.intp) * class_count + predicted[block])

        # Where there are far more cells than rows, only those that occur are counted.
        cells = inverse = None
        if class_count * class_count > max(4 * len(truth), _MAX_DENSE_CLASSES**2):
            cells, inverse = np.unique(compute_cell_indices(slice(None)), return_inverse=True)

        def sum_by_cell(row_weights: FloatArray | None) -> Array:
            def sum_block(block: slice) -> Array:
                return np.bincount(
                    compute_cell_indices(block),
                    None if row_weights is None else row_weights[block],
                    class_count * class_count,
                )

            if inverse is not None:
                return np.bincount(inverse, row_weights)
            # Each block allocates its own dense matrix, which pays only if the matrix is small.
            if class_count > _MAX_DENSE_CLASSES:
                return sum_block(slice(None))
            return np.asarray(sum(map_blocks(sum_block, len(truth))))

        weight_sums = sum_by_cell(weights.row_weights)
        squared_weight_sums = weight_sums if weights.weight is None else sum_by_cell(weights.squared_weights)
        nonzero_indices = np.flatnonzero(weight_sums)
        actual_classes, predicted_classes = np.divmod(
            nonzero_indices if cells is None else cells[nonzero_indices], class_count
        )
        clustered = ClusteredLabels.from_labels(truth, predicted, weights)
        return cls(
            class_count,
            actual_classes,
            predicted_classes,
            weight_sums[nonzero_indices] * 1.0,
            squared_weight_sums[nonzero_indices] * 1.0,
            clustered,
        )

    @cached_property
    def actual_totals(self) -> FloatArray:
        return np.bincount(self.actual, self.weight_sums, self.class_count) * 1.0

    @cached_property
    def predicted_totals(self) -> FloatArray:
        return np.bincount(self.predicted, self.weight_sums, self.class_count) * 1.0

    @cached_property
    def _flat_indices(self) -> Array:
        return np.asarray(self.actual * self.class_count + self.predicted)

    def get_cell(self, actual: int, predicted: int) -> float:
        flat_index = actual * self.class_count + predicted
        index = self._flat_indices.searchsorted(flat_index)
        if index == len(self.weight_sums) or self._flat_indices[index] != flat_index:
            return 0.0
        return float(self.weight_sums[index])

    def to_dense(self) -> FloatArray:
        cells = np.zeros((self.class_count, self.class_count))
        cells[self.actual, self.predicted] = self.weight_sums
        return cells

    def compute_variance(self, gradient: FloatArray) -> float:
        """Return the delta-method variance of a metric with this `gradient` in `weight_sums`.

        Clustering can only increase the result.
        """
        variance = float(gradient * gradient @ self.squared_weight_sums)
        labels = self.clustered
        if labels is None:
            return variance
        flat_indices = labels.truth.astype(np.intp) * self.class_count + labels.predicted
        row_gradient = gradient.take(self._flat_indices.searchsorted(flat_indices), mode="clip")
        cluster_totals = np.bincount(labels.cluster, row_gradient * labels.row_weights)
        return max(variance, float(cluster_totals @ cluster_totals))

    def compute_kappa_interval(self, costs: Array | None = None) -> Interval | None:
        """Return the interval of kappa under the class × class matrix `costs`. By default every error costs 1."""
        actual, predicted = (totals / totals.sum() for totals in (self.actual_totals, self.predicted_totals))
        if costs is None:
            cell_costs = (self.actual != self.predicted) * 1.0
            chance_costs = 2 - predicted[self.actual] - actual[self.predicted]
        else:
            cell_costs = costs[self.actual, self.predicted]
            chance_costs = (costs @ predicted)[self.actual] + (actual @ costs)[self.predicted]
        kappa, gradient = compute_kappa_gradient(cell_costs, chance_costs, self.weight_sums)
        return compute_kappa_interval(kappa, self.compute_variance(gradient))

    def _sum_one_vs_rest(self, values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Return TP, FP, FN and TN for each class, summed from the per-cell `values`."""
        is_error = self.actual != self.predicted
        tp = np.bincount(self.actual, values * ~is_error, self.class_count) * 1.0
        fp = np.bincount(self.predicted, values * is_error, self.class_count) * 1.0
        fn = np.bincount(self.actual, values * is_error, self.class_count) * 1.0
        # Subtraction could leave a rounding residue in TN when no cell lies outside the class's row and column.
        cells_per_class = np.bincount(self.actual, None, self.class_count) + np.bincount(
            self.predicted[is_error], None, self.class_count
        )
        return tp, fp, fn, np.where(cells_per_class < len(values), values.sum() - tp - fp - fn, 0.0)

    @cache_on_instance
    def get_per_class_counts(self, beta: float) -> ConfusionCounts:
        """Return one-vs-rest counts as arrays over the classes. `cluster_products` covers all classes together."""
        products = self.clustered.compute_overall_products() if self.clustered else None
        return _PerClassCounts(
            *self._sum_one_vs_rest(self.weight_sums),
            beta,
            ConfusionCounts(*self._sum_one_vs_rest(self.squared_weight_sums)),
            products,
            # A copy has no cache, so the counts and the matrix form no reference cycle.
            matrix=replace(self),
        )

    @cache_on_instance
    def get_class_counts(self, class_index: int, beta: float) -> ConfusionCounts:
        """Return the one-vs-rest counts of the class at `class_index`."""

        def select_class(counts: ConfusionCounts) -> ConfusionCounts:
            tp, fp, fn, tn = (float(cell[class_index]) for cell in counts.cells)
            return ConfusionCounts(tp, fp, fn, tn, beta)

        counts = self.get_per_class_counts(beta)
        products = self.clustered.compute_class_products(class_index) if self.clustered else None
        return replace(
            select_class(counts),
            squared_weights=select_class(counts.squared_weights or counts),
            cluster_products=products,
        )


@dataclass(frozen=True, kw_only=True)
class _PerClassCounts(ConfusionCounts):
    """One-vs-rest counts with their matrix, whose cells the variance of a metric over all classes needs."""

    matrix: ConfusionMatrix


def average_over_classes(values: FloatArray, support: Array | None) -> float:
    """Return the mean of the `values` that are not NaN, weighted by `support` if it is given."""
    is_defined = ~np.isnan(values)
    weights = is_defined * (1.0 if support is None else support)
    reason = LazyString("It is undefined for every class.")
    return divide_or_raise(float(np.where(is_defined, values, 0.0) @ weights), float(weights.sum()), reason)


def _compute_accuracy(counts: ConfusionCounts) -> float:
    return divide_or_raise(counts.tp.sum(), counts.tp.sum() + counts.fn.sum(), NO_ROWS)


def _collapse_to_accuracy_counts(counts: ConfusionCounts) -> ConfusionCounts:
    """Collapse per-class `counts` so that all correct rows are TP and all incorrect rows are FN."""

    def sum_classes(cells: ConfusionCounts) -> ConfusionCounts:
        return ConfusionCounts(float(cells.tp.sum()), 0.0, float(cells.fn.sum()), 0.0)

    return replace(
        sum_classes(counts),
        squared_weights=sum_classes(counts.squared_weights or counts),
        cluster_products=counts.cluster_products,
    )


def _compute_accuracy_interval(counts: ConfusionCounts) -> Interval:
    return threshold.accuracy.compute_interval(_collapse_to_accuracy_counts(counts))


def _compute_f1_average_interval(counts: ConfusionCounts, is_weighted: bool) -> Interval | None:
    """Return the logit interval of the macro or weighted F1, with the delta method's variance."""
    if not isinstance(counts, _PerClassCounts):
        return None
    matrix, support, sizes = counts.matrix, counts.tp + counts.fn, 2 * counts.tp + counts.fp + counts.fn
    scores = np.nan_to_num(threshold.f1.compute_array(counts))
    class_weights = support if is_weighted else (sizes > 0) * 1.0
    class_weights = class_weights / class_weights.sum()
    average = float(scores @ class_weights)
    if not 1e-12 < average < 1 - 1e-12:
        return None
    slopes = class_weights / np.where(sizes > 0, sizes, 1.0)
    actual, predicted = matrix.actual, matrix.predicted
    gradient = 2 * slopes[actual] * (actual == predicted) - (slopes * scores)[actual] - (slopes * scores)[predicted]
    if is_weighted:
        gradient += (scores[actual] - average) / support.sum()
    return compute_logit_interval(average, matrix.compute_variance(gradient))


def _compute_kappa_interval(counts: ConfusionCounts) -> Interval | None:
    return counts.matrix.compute_kappa_interval() if isinstance(counts, _PerClassCounts) else None


def _compute_excess_agreement(counts: ConfusionCounts) -> float:
    """Return n × correct − Σ(actual × predicted), rearranged to avoid cancellation between large totals."""
    if not counts.total.any():
        raise UndefinedMetricError(NO_ROWS)
    return float((counts.tp * counts.tn - counts.fp * counts.fn).sum())


def _compute_mcc(counts: ConfusionCounts) -> float:
    denominator = math.sqrt((counts.tp + counts.fp) @ (counts.fn + counts.tn)) * math.sqrt(
        (counts.tp + counts.fn) @ (counts.fp + counts.tn)
    )
    return divide_or_raise(_compute_excess_agreement(counts), denominator, threshold.CONSTANT_TRUTH_OR_PREDICTION)


def _compute_kappa(counts: ConfusionCounts) -> float:
    return divide_or_raise(
        _compute_excess_agreement(counts),
        float((counts.tp + counts.fp) @ (counts.fp + counts.tn)),
        threshold.SINGLE_CLASS,
    )


MACRO_FORMULA = LazyString("plain mean over the classes, each against the rest")
WEIGHTED_FORMULA = LazyString("mean over the classes, each against the rest, weighted by their actual size")
_AVERAGE_INTERVALS: dict[str, _IntervalFunction] = {
    "f1_macro": partial(_compute_f1_average_interval, is_weighted=False),
    "f1_weighted": partial(_compute_f1_average_interval, is_weighted=True),
    "f1_micro": _compute_accuracy_interval,  # Micro F1 equals accuracy.
}


def _build_averaged_metrics(key: str, rate: Rate) -> list[Metric[ConfusionCounts]]:
    """Return the macro, micro and weighted averages of the binary metric `key`."""
    binary_metric = AT_THRESHOLD[key]
    has_prominent_average = key != "f_beta"

    def build_metric(
        suffix: str, name: LazyString, formula: LazyString, compute: Callable[[ConfusionCounts], float]
    ) -> Metric[ConfusionCounts]:
        is_prominent = has_prominent_average and suffix == "macro"
        return Metric(
            f"{key}_{suffix}",
            name,
            binary_metric.description,
            formula,
            compute,
            _AVERAGE_INTERVALS.get(f"{key}_{suffix}"),
            number_format=binary_metric.number_format,
            is_prominent=is_prominent,
        )

    return [
        build_metric(
            "macro",
            LazyString("{metric}, macro", metric=binary_metric.name),
            MACRO_FORMULA,
            lambda counts: average_over_classes(rate.compute_array(counts), None),
        ),
        build_metric(
            "micro",
            LazyString("{metric}, micro", metric=binary_metric.name),
            LazyString("from TP, FP and FN added up over the classes"),
            lambda counts: rate(
                ConfusionCounts(counts.tp.sum(), counts.fp.sum(), counts.fn.sum(), counts.tn.sum(), counts.beta)
            ),
        ),
        build_metric(
            "weighted",
            LazyString("{metric}, weighted", metric=binary_metric.name),
            WEIGHTED_FORMULA,
            lambda counts: average_over_classes(rate.compute_array(counts), counts.tp + counts.fn),
        ),
    ]


def _build_multiclass_metric(
    key: str,
    formula: LazyString,
    compute: Callable[[ConfusionCounts], float],
    compute_interval: _IntervalFunction | None = None,
) -> Metric[ConfusionCounts]:
    """Return a multiclass metric with the name, description and bounds of the binary metric `key`."""
    binary_metric = AT_THRESHOLD[key]
    return Metric(
        key,
        binary_metric.name,
        binary_metric.description,
        formula,
        compute,
        compute_interval,
        bounds=binary_metric.bounds,
        is_prominent=True,
    )


AVERAGED_RATES = {
    "precision": threshold.precision,
    "recall": threshold.recall,
    "f1": threshold.f1,
    "f_beta": threshold.f_beta,
}

MULTICLASS = MetricFamily[ConfusionCounts](
    LazyString("Predicted labels"),
    (
        Metric(
            "accuracy",
            AT_THRESHOLD["accuracy"].name,
            AT_THRESHOLD["accuracy"].description,
            LazyString("correct rows ÷ all rows"),
            _compute_accuracy,
            _compute_accuracy_interval,
            NumberFormat.PERCENT,
            is_prominent=True,
        ),
        Metric(
            "balanced_accuracy",
            AT_THRESHOLD["balanced_accuracy"].name,
            LazyString("Accuracy as if all classes were equally common."),
            LazyString("mean recall of the classes that occur"),
            lambda counts: average_over_classes(threshold.recall.compute_array(counts), None),
            number_format=NumberFormat.PERCENT,
            is_prominent=True,
        ),
        _build_multiclass_metric(
            "mcc", LazyString("correlation of the actual and the predicted class indicators"), _compute_mcc
        ),
        _build_multiclass_metric(
            "kappa",
            LazyString("(accuracy − chance accuracy) ÷ (1 − chance accuracy)"),
            _compute_kappa,
            _compute_kappa_interval,
        ),
        *(metric for key, rate in AVERAGED_RATES.items() for metric in _build_averaged_metrics(key, rate)),
    ),
)


@dataclass(frozen=True)
class OrdinalMatrix:
    """A confusion matrix with each class's rank. `ranks` is None if the classes have no order."""

    matrix: ConfusionMatrix
    ranks: tuple[int, ...] | None

    def build_costs(self, power: int) -> Array:
        """Return the rank distance between every two classes, raised to `power`."""
        if self.ranks is None:
            raise UndefinedMetricError(LazyString("The classes have no order."))
        ranks = np.array(self.ranks)
        return np.asarray(np.abs(ranks[:, None] - ranks) ** power)

    def compute_weighted_kappa(self, power: int) -> float:
        """Return Cohen's weighted kappa, where an error costs the rank distance raised to `power`."""
        matrix, costs = self.matrix, self.build_costs(power)
        if not len(matrix.weight_sums):
            raise UndefinedMetricError(NO_ROWS)
        shares = matrix.weight_sums / matrix.weight_sums.sum()
        actual, predicted = (
            np.bincount(class_indices, shares, matrix.class_count)
            for class_indices in (matrix.actual, matrix.predicted)
        )
        expected_cost = float(actual @ costs @ predicted)
        return 1 - divide_or_raise(
            float(shares @ costs[matrix.actual, matrix.predicted]), expected_cost, threshold.SINGLE_CLASS
        )


ORDINAL = MetricFamily[OrdinalMatrix](
    LazyString("Ordered classes"),
    (
        Metric(
            "kappa_quadratic",
            LazyString("Kappa, quadratic"),
            LazyString("Agreement beyond chance, where a mistake costs the square of its distance in the order."),
            LazyString("1 − mean distance² ÷ the mean distance² that chance would give"),
            lambda ordered: ordered.compute_weighted_kappa(2),
            lambda ordered: ordered.matrix.compute_kappa_interval(ordered.build_costs(2)),
            bounds=(-1.0, 1.0),
            is_prominent=True,
        ),
        Metric(
            "kappa_linear",
            LazyString("Kappa, linear"),
            LazyString("Agreement beyond chance, where a mistake costs its distance in the order."),
            LazyString("1 − mean distance ÷ the mean distance that chance would give"),
            lambda ordered: ordered.compute_weighted_kappa(1),
            lambda ordered: ordered.matrix.compute_kappa_interval(ordered.build_costs(1)),
            bounds=(-1.0, 1.0),
        ),
    ),
)
