"""A filtered set of rows, with lazily computed and cached results that depend only on those rows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, cast

import numpy as np

from core.analysis.censoring import HorizonOutcomes, resolve_horizon_outcomes
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection, Weights, find_true_indices, sum_weights, take
from core.base.concurrency import Progress, cache_on_instance
from core.data.dataset import Dataset, OutputType
from core.data.filters import RowFilter
from core.stats import bands, curve_dominance, differences
from core.stats.binning import Binning
from core.stats.bootstrap import compute_bootstrap_intervals
from core.stats.intervals import Interval
from core.stats.metrics.concordance import Concordance
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.metrics.multiclass import ClassScores
from core.stats.metrics.probability import Probabilities
from core.stats.metrics.regression import RegressionErrors
from core.stats.sweep import SortedScores, ThresholdSweep, orient
from core.stats.variance import compute_kish_size


@dataclass(frozen=True)
class ScoreDistribution:
    """The sorted predictions of all rows, labeled or not."""

    partitions: tuple[SortedScores, ...]
    unscored_weight: float  # The weight sum of the rows with no prediction.


def compute_event_mask(dataset: Dataset, truth: Array) -> BoolArray:
    """Return which values of `truth` are the positive class; all False if `dataset` has no positive class."""
    if dataset.positive is None:
        return np.zeros(len(truth), bool)
    if dataset.output is OutputType.SCORES:
        return truth
    return np.asarray(truth == dataset.positive)


def _cache_on_model_rows[F: Callable[..., Any]](method: F) -> F:
    """Decorate a `Subset` method whose first parameter is a model, to run and cache it on `for_model(model)`."""
    cached_method = cache_on_instance(method)

    @wraps(method)
    def call_on_model_rows(subset: Subset, model: str, *arguments: Hashable) -> Any:
        return cached_method(subset.for_model(model), model, *arguments)

    return cast(F, call_on_model_rows)


class Subset:
    """The rows of a dataset that pass one filter. Metrics use its labeled rows unless stated otherwise.

    A row is labeled if it has an outcome and every model's prediction, and arrays such as `truth` are aligned with
    those rows. A model's aggregates, such as its sweep, use all of that model's rows: see `for_model` and `common`.
    With a duration, the rows that are censored before the horizon are unlabeled, and `weights` makes up for them.
    """

    def __init__(self, dataset: Dataset, row_filter: RowFilter, row_selection: RowSelection) -> None:
        """`row_selection` holds the dataset indices of the rows that pass `row_filter`, or a slice of all rows."""
        self.dataset, self.row_filter, self.row_selection = dataset, row_filter, row_selection
        self.row_count = dataset.rows_read if isinstance(row_selection, slice) else len(row_selection)
        self.bootstrap_intervals: dict[tuple[str, int], dict[str, Interval]] = {}
        self.labeled_mask = dataset.labeled  # Over all rows of the dataset. None means all rows.
        self._is_common = False
        self._cache: dict[Hashable, Any] = {}

    def _derive(self, row_selection: RowSelection, labeled_mask: BoolArray | None, is_common: bool) -> Subset:
        subset = Subset(self.dataset, self.row_filter, row_selection)
        subset.labeled_mask, subset._is_common = labeled_mask, is_common
        return subset

    @cache_on_instance
    def _relabel(self, model: str | None) -> Subset | None:
        """Return these rows labeled for `model`, or for all models if it is None; None if no label changes.

        Returning `self` would create a reference cycle through its cache.
        """
        if model is None:
            return self._derive(self.row_selection, self.dataset.labeled, is_common=True)
        mask = self.dataset.get_labeled_mask(model)
        assert mask is not None and self.labeled_mask is not None
        if np.array_equal(take(mask, self.row_selection), take(self.labeled_mask, self.row_selection)):
            return None
        return self._derive(self.row_selection, mask, is_common=False)

    def for_model(self, model: str) -> Subset:
        """Return these rows with all that have an outcome and a prediction of `model` as the labeled ones."""
        if self._is_common or self.dataset.get_labeled_mask(model) is self.labeled_mask:
            return self
        return self._relabel(model) or self

    @property
    def common(self) -> Subset:
        """These rows for comparing models: every model's aggregates use only the rows that all models predict."""
        if self._is_common or not self.dataset.has_partial_coverage:
            return self
        return self._relabel(None) or self

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the cached result for `key`, or compute it. `key` must cover every input other than these rows."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast(T, self._cache[key])

    def has_same_rows(self, other: Subset) -> bool:
        """Return True if `other` selects the same rows, regardless of its filter."""
        if isinstance(self.row_selection, slice) or isinstance(other.row_selection, slice):
            return self.row_count == other.row_count
        return np.array_equal(self.row_selection, other.row_selection)

    def to_dataset_indices(self, positions: Array) -> Array:
        """Convert `positions` within this subset to row indices of the dataset."""
        return positions if isinstance(self.row_selection, slice) else take(self.row_selection, positions)

    @cached_property
    def effective_size(self) -> float:
        """The number of independent, equally weighted rows that would estimate a proportion as precisely."""
        return compute_kish_size(self.dataset.weights[self.row_selection], self.row_count) if self.row_count else 0.0

    def select_labeled(self, positions: Array) -> Subset:
        """Return the subset at `positions` within the labeled rows."""
        row_indices = positions if isinstance(self.labeled_rows, slice) else take(self.labeled_rows, positions)
        subset = self._derive(row_indices, self.labeled_mask, self._is_common)
        if self._horizon_outcomes:
            censoring_weights = take(self._horizon_outcomes.censoring_weights, positions)
            subset._horizon_outcomes = HorizonOutcomes(np.ones(len(positions), bool), censoring_weights)
        return subset

    @cached_property
    def _followed_split(self) -> tuple[RowSelection, Array]:
        """The rows in `labeled_mask`, which include the censored ones, and the other rows."""
        if self.labeled_mask is not None:
            is_labeled = take(self.labeled_mask, self.row_selection)
            if not is_labeled.all():
                return self.to_dataset_indices(find_true_indices(is_labeled)), self.to_dataset_indices(
                    find_true_indices(~is_labeled)
                )
        return self.row_selection, np.empty(0, np.intp)

    @cached_property
    def _horizon_outcomes(self) -> HorizonOutcomes | None:
        return resolve_horizon_outcomes(self.dataset, self._followed_split[0])

    @cached_property
    def _labeled_split(self) -> tuple[RowSelection, Array]:
        followed_rows, other_rows = self._followed_split
        if self._horizon_outcomes is None:
            return followed_rows, other_rows
        if isinstance(followed_rows, slice):
            followed_rows = np.arange(self.row_count)
        is_known = self._horizon_outcomes.is_known
        return followed_rows[is_known], np.sort(np.concatenate((other_rows, followed_rows[~is_known])))

    @cached_property
    def unadjusted(self) -> Subset | None:
        """These rows with the file's weights, to count cases; None if no weight is adjusted for censoring."""
        if self._horizon_outcomes is None:
            return None
        subset = self._derive(self.row_selection, self.labeled_mask, is_common=True)
        subset._horizon_outcomes, subset._labeled_split = None, self._labeled_split
        return subset

    @cached_property
    def outcome_rows(self) -> Array:
        """The rows with an outcome, censored or not, with or without predictions."""
        if self.dataset.has_outcome is None:
            return self.to_dataset_indices(np.arange(self.row_count))
        return self.to_dataset_indices(find_true_indices(take(self.dataset.has_outcome, self.row_selection)))

    @property
    def labeled_rows(self) -> RowSelection:
        return self._labeled_split[0]

    @property
    def unlabeled_rows(self) -> Array:
        return self._labeled_split[1]

    @property
    def labeled_row_count(self) -> int:
        return self.row_count - len(self.unlabeled_rows)

    @cached_property
    def outcome_row_count(self) -> int:
        """The number of rows with an outcome, with or without predictions."""
        if self.dataset.has_outcome is None:
            return self.row_count - len(self._followed_split[1])
        return int(np.count_nonzero(take(self.dataset.has_outcome, self.row_selection)))

    def compute_coverage(self, model: str) -> float | None:
        """Return the share of the rows with an outcome that `model` predicts, or None if there are none."""
        if not self.outcome_row_count:
            return None
        return (self.row_count - len(self.for_model(model)._followed_split[1])) / self.outcome_row_count

    @cached_property
    def truth(self) -> Array:
        return take(self.dataset.truth, self.labeled_rows)

    @cached_property
    def weights(self) -> Weights:
        weights = self.dataset.weights[self.labeled_rows]
        if self._horizon_outcomes:
            weight = self._horizon_outcomes.censoring_weights
            weights = replace(weights, weight=weight if weights.weight is None else weight * weights.weight)
        # One cluster gives no variance, and its own rows are what a segment such as one store is judged by.
        if weights.cluster is not None and len(weights.cluster) and not np.ptp(weights.cluster):
            return replace(weights, cluster=None)
        return weights

    @cached_property
    def labeled_case_count(self) -> float:
        return self.weights.count_cases(self.labeled_row_count)

    @cached_property
    def case_count(self) -> float:
        return self.labeled_case_count + self.dataset.weights[self.unlabeled_rows].count_cases(len(self.unlabeled_rows))

    def get_predictions(self, model: str) -> Array:
        """Return the predictions of `model` for the labeled rows."""
        return take(self.dataset.get_model(model).values, self.labeled_rows)

    def get_sort_keys(self, model: str) -> FloatArray:
        """Return the labeled rows' scores as sort keys (lowest is most positive), in row order."""
        return np.asarray(orient(self.get_predictions(model), self.dataset.get_model(model).low_is_positive))

    @_cache_on_model_rows
    def get_sweep(self, model: str) -> ThresholdSweep:
        scores = self.dataset.get_model(model)
        return ThresholdSweep.from_scores(
            self.truth, scores.values, self.weights, scores.low_is_positive, self.labeled_rows
        )

    @_cache_on_model_rows
    def get_full_sweep(self, model: str) -> ThresholdSweep:
        """Return a sweep that includes the unlabeled scores, for sliders, axes and approval rates.

        Its two partitions are not the two classes, so it must not be used for metrics that need outcomes.
        """
        if self.unadjusted:
            return self.unadjusted.get_full_sweep(model)
        sweep, unlabeled = self.get_sweep(model), self.get_score_distribution(model).partitions[2:]
        if not unlabeled:
            return sweep
        # Merge them with the positives, which are usually the fewer rows to re-sort.
        keys = np.concatenate((sweep.positive.keys, unlabeled[0].keys))
        weights = replace(sweep.positive.weights.concatenate(unlabeled[0].weights), cluster=None)
        return replace(sweep, positive=SortedScores.from_unsorted(keys, weights))

    @_cache_on_model_rows
    def get_probabilities(self, model: str) -> Probabilities:
        scores = self.dataset.get_model(model)
        followed_mean = self._compute_followed_mean(model, scores.to_probabilities)
        return Probabilities(
            self.get_sweep(model), self.dataset.has_probabilities(model), followed_mean, scores.logit_link
        )

    @_cache_on_model_rows
    def get_followed_mean(self, model: str) -> float | None:
        """Return the mean prediction of the labeled and the censored rows; None unless there are both."""
        return self._compute_followed_mean(model, np.asarray)

    def _compute_followed_mean(self, model: str, convert: Callable[[Array], Array]) -> float | None:
        if not self.labeled_row_count or self._horizon_outcomes is None or self._horizon_outcomes.is_known.all():
            return None
        rows = self._followed_split[0]
        values = convert(take(self.dataset.get_model(model).values, rows))
        return float(np.average(values, weights=self.dataset.weights[rows].row_weights))

    @_cache_on_model_rows
    def get_concordance(self, model: str) -> Concordance:
        """Return the input of Harrell's C, which uses the censored rows too. The dataset must have a `follow_up`."""
        follow_up, scores, rows = self.dataset.follow_up, self.dataset.get_model(model), self._followed_split[0]
        assert follow_up is not None
        return Concordance.from_durations(
            take(follow_up.durations, rows),
            take(follow_up.has_event, rows),
            orient(take(scores.values, rows), not scores.low_is_positive),
            self.dataset.weights[rows],
        )

    @_cache_on_model_rows
    def get_confusion_matrix(self, model: str) -> ConfusionMatrix:
        return ConfusionMatrix.from_labels(
            self.truth, self.get_predictions(model), len(self.dataset.classes), self.weights
        )

    @_cache_on_model_rows
    def get_class_scores(self, model: str) -> ClassScores:
        columns = tuple(take(column, self.labeled_rows) for column in self.dataset.get_model(model).probabilities)
        return ClassScores(self.truth, columns, self.weights)

    @_cache_on_model_rows
    def get_class_sweep(self, model: str, class_index: int) -> ThresholdSweep:
        return self.get_class_scores(model).build_sweep(class_index)

    @_cache_on_model_rows
    def get_errors(self, model: str) -> RegressionErrors:
        return RegressionErrors(self.truth, self.get_predictions(model), self.weights)

    @_cache_on_model_rows
    def get_errors_with_limits(self, model: str) -> RegressionErrors:
        """Return the errors of `model` with the limits of its widest prediction interval."""
        widest = self.dataset.get_model(model).intervals[0]
        limits = take(widest.lower, self.labeled_rows), take(widest.upper, self.labeled_rows)
        return replace(self.get_errors(model), limits=limits)

    @_cache_on_model_rows
    def get_score_distribution(self, model: str) -> ScoreDistribution:
        """Return the sorted predictions: the labeled partitions first, then any unlabeled rows that are scored."""
        if self.unadjusted:
            return self.unadjusted.get_score_distribution(model)
        dataset = self.dataset
        is_ascending = dataset.output is OutputType.LABELS or dataset.get_model(model).low_is_positive

        def sort_values(values: Array, weights: Weights) -> SortedScores:
            return SortedScores.from_unsorted(orient(values, is_ascending), weights)

        partitions: tuple[SortedScores, ...]
        if dataset.output is OutputType.SCORES:
            partitions = self.get_sweep(model).partitions
        elif dataset.output is OutputType.LABELS:
            # Each matrix cell becomes one row: the number of equally weighted cases with the same sum and variance.
            matrix = self.get_confusion_matrix(model)
            cell_weights = Weights(count=matrix.weight_sums)
            if self.weights.weight is not None:
                weight = matrix.squared_weight_sums / matrix.weight_sums
                cell_weights = Weights(weight, matrix.weight_sums / weight)
            partitions = (sort_values(matrix.predicted, cell_weights),)
        else:
            partitions = (sort_values(self.get_predictions(model), self.weights),)
        values, weights = dataset.get_model(model).values[self.unlabeled_rows], dataset.weights[self.unlabeled_rows]
        is_scored = dataset.compute_prediction_mask(values)
        if is_scored.any():
            partitions = (*partitions, sort_values(values[is_scored], weights[is_scored]))
        return ScoreDistribution(
            partitions, sum_weights(weights[~is_scored].row_weights, int(np.count_nonzero(~is_scored)))
        )

    @_cache_on_model_rows
    def get_default_binning(self, model: str) -> Binning:
        """Return decile bins of the model's predictions on these rows."""
        return Binning.from_quantiles(
            self.get_score_distribution(model).partitions, self.dataset.get_model(model).low_is_positive
        )

    def compute_event_rates(self, model: str, binning: Binning) -> FloatArray:
        """Return the event rate in each bin of `binning`; NaN for a bin with no labeled rows."""
        positives, negatives = bands.sum_class_weights(self.get_sweep(model), binning.edges)
        with np.errstate(invalid="ignore"):
            return positives / (positives + negatives)

    def sum_band_weights(self, model: str, binning: Binning) -> FloatArray:
        """Return the weight sum in each bin of `binning`, followed by that of the unscored rows."""
        distribution = self.get_score_distribution(model)
        return np.append(binning.sum_weights(distribution.partitions), distribution.unscored_weight)

    def run_bootstrap(self, model: str, resample_count: int, progress: Progress) -> None:
        """Compute the model's bootstrap intervals, and store them in `bootstrap_intervals`."""
        if (model, resample_count) not in self.bootstrap_intervals:
            self.bootstrap_intervals[model, resample_count] = compute_bootstrap_intervals(
                self.get_sweep(model), resample_count, progress
            )

    @cache_on_instance
    def get_scored_rows(self, model: str) -> differences.ScoredRows:
        """Return the scores of `model` on the common rows, for paired tests."""
        common = self.common
        return differences.ScoredRows(common.get_sweep(model), common.truth, common.get_predictions(model))

    @cache_on_instance
    def compare_aucs(self, model_a: str, model_b: str) -> differences.Difference:
        """Return the AUC of `model_a` minus that of `model_b`, with DeLong's paired test."""
        common = self.common
        return differences.run_delong_test(
            common.get_scored_rows(model_a), common.get_scored_rows(model_b), common.weights
        )

    @cache_on_instance
    def get_curve_gaps(self, model_a: str, model_b: str) -> tuple[curve_dominance.CurveGaps, curve_dominance.CurveGaps]:
        """Return the maximum gaps between the two models' ROC curves, and between their PR curves."""
        return curve_dominance.compute_curve_gaps(self.common.get_sweep(model_a), self.common.get_sweep(model_b))
