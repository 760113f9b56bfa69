"""The binary task with scores, which a threshold converts to decisions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from core.analysis.descriptives import EVENT_RATE, MEAN_PROBABILITY, MEAN_SCORE
from core.analysis.stored_rates import to_stored_rates
from core.analysis.subset import Subset
from core.analysis.tasks.base import MIN_RATE_GAP, ClassificationTask, count_flagged_in_range
from core.analysis.tasks.context import TaskContext
from core.analysis.thresholds.policy import apply_threshold
from core.analysis.thresholds.slider import ReviewSlider, ThresholdSlider, build_threshold_scale
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection
from core.base.concurrency import map_blocks
from core.base.i18n import LazyString
from core.base.messages import Notice, SuggestedAction, format_name_list
from core.base.options import format_option
from core.base.sorting import compute_min_max
from core.data.dataset import Dataset, OutputType
from core.settings.evaluation_config import Snapshot
from core.stats import bands
from core.stats.binning import Binning
from core.stats.intervals import Estimate
from core.stats.metrics import (
    AT_THRESHOLD,
    BENEFIT,
    CALIBRATION,
    DIAGNOSTIC,
    PROBABILITY,
    RANKING,
    THRESHOLD_FAMILIES,
    Metric,
    MetricFamily,
    ranking,
)
from core.stats.metrics.matrix import ConfusionMatrix
from core.stats.sweep import ConfusionCounts, find_previous_key, orient
from core.stats.weak_spots.classification import EventRows, EventSliceTest
from core.stats.weak_spots.slice_test import SliceTest

AUC = RANKING["roc_auc"]
_MAX_REVERSED_AUC = 0.4
_MIN_AUC_GAP = 0.05  # The smallest overfitting that matters.


class BinaryScoreTask(ClassificationTask):
    page_keys = ("scores", "cutoff", "calibration", "survival", "compare", "segments", "stability", "variables")
    primary_metric = AUC
    min_effect_size = 0.02
    alert_rule_keys = ("ks", "auc_fall", "observed_expected", "approval_change")
    is_memorization_a_shift = True
    descriptive_metrics = (EVENT_RATE,)
    tracked_metrics = (MEAN_SCORE, AUC, RANKING["ks"])
    default_segment_metrics = (AUC, AT_THRESHOLD["flagged_rate"], AT_THRESHOLD["recall"])
    threshold_families = THRESHOLD_FAMILIES
    band_axis_label = LazyString("Band, riskiest first")
    band_range_heading = LazyString("Score range")
    interval_note = LazyString(
        "Intervals are 95%: Wilson's for rates, DeLong's for AUC, Boyd's logit for average precision, and at "
        "least 95% for KS (Smirnov and Newcombe). Ratios and losses use the log method, and fits Wald's."
    )
    method_notes = (
        LazyString("A row whose score equals the threshold is flagged. Tied scores are never split."),
        LazyString(
            "Bands are the deciles of the reference unless edges were given, and close on the same side as the "
            "threshold. A score that a tenth of the rows share is a band by itself, as is each of at most 20."
        ),
    )

    def supports(self, dataset: Dataset) -> bool:
        return dataset.output is OutputType.SCORES

    def list_families(self, dataset: Dataset, model: str, applicable_only: bool = True) -> list[MetricFamily[Any]]:
        if applicable_only and not dataset.has_probabilities(model):
            return [RANKING, AT_THRESHOLD, DIAGNOSTIC]
        return [RANKING, AT_THRESHOLD, DIAGNOSTIC, BENEFIT, PROBABILITY, CALIBRATION]

    def list_outcome_metrics(self, dataset: Dataset, model: str) -> tuple[Metric[Any], ...]:
        if dataset.has_probabilities(model):
            return EVENT_RATE, MEAN_PROBABILITY
        return (EVENT_RATE,)

    def precompute(self, subset: Subset, model: str) -> object:
        return subset.get_sweep(model)

    def compute_counts(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        return subset.get_sweep(model).compute_counts(evaluator.get_policy(model).threshold, evaluator.config.beta)

    def count_decisions(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionCounts:
        policy = evaluator.get_policy(model)
        return count_flagged_in_range(subset, model, -np.inf, orient(policy.threshold, policy.low_is_positive))

    def compute_confusion_matrix(self, evaluator: TaskContext, model: str, subset: Subset) -> FloatArray:
        counts = self.compute_counts(evaluator, model, subset)
        cells = np.array([[counts.tn, counts.fp], [counts.fn, counts.tp]])
        return cells if evaluator.dataset.positive else cells[::-1, ::-1]

    def compute_sparse_confusion(self, evaluator: TaskContext, model: str, subset: Subset) -> ConfusionMatrix:
        cells = self.compute_confusion_matrix(evaluator, model, subset)
        actual, predicted = np.nonzero(cells)
        return ConfusionMatrix(len(cells), actual, predicted, cells[actual, predicted], cells[actual, predicted])

    def compute_correct_mask(self, evaluator: TaskContext, model: str, subset: Subset) -> BoolArray:
        policy = evaluator.get_policy(model)
        is_flagged = apply_threshold(subset.get_predictions(model), policy.threshold, policy.low_is_positive)
        return np.asarray(is_flagged == subset.truth)

    def get_class_indices(self, evaluator: TaskContext, selection: RowSelection) -> tuple[Array, Array]:
        dataset, policy = evaluator.dataset, evaluator.get_policy(evaluator.model)
        is_flagged = apply_threshold(
            dataset.get_model(evaluator.model).values[selection], policy.threshold, policy.low_is_positive
        )
        actual = (dataset.truth[selection] == bool(dataset.positive)).view(np.int8)
        return actual, (is_flagged == bool(dataset.positive)).view(np.int8)

    def build_slice_test_factory(self, subset: Subset, model: str) -> Callable[[BoolArray], SliceTest]:
        return partial(EventSliceTest, EventRows.from_keys(subset.truth, subset.get_sort_keys(model), subset.weights))

    def compute_correctness(self, dataset: Dataset, model: str) -> FloatArray:
        scores, low_is_positive = dataset.get_model(model).values, dataset.get_model(model).low_is_positive
        labeled_scores = scores if dataset.labeled is None else scores[dataset.labeled]
        low, high = compute_min_max(labeled_scores)
        correctness = np.empty(len(scores))

        def fill_block(block: slice) -> None:
            correctness[block] = np.where(
                dataset.truth[block] != low_is_positive, scores[block] - low, high - scores[block]
            )

        map_blocks(fill_block, len(scores))
        return correctness

    def build_slider(self, evaluator: TaskContext, handle: int = 0) -> ThresholdSlider | None:
        scores, policy = evaluator.subset.get_full_sweep(evaluator.model), evaluator.get_policy(evaluator.model)
        common_arguments = (
            build_threshold_scale(scores),
            evaluator.model,
            scores,
            evaluator.dataset.get_model(evaluator.model).grades,
        )
        if handle == 0:
            return ThresholdSlider(policy.threshold, *common_arguments)
        if handle < len(policy.thresholds):
            return ReviewSlider(policy.thresholds[handle], *common_arguments, policy)
        return None

    def compute_primary_variance(self, evaluator: TaskContext, model: str, subset: Subset) -> float:
        variance = ranking.estimate_auc(subset.get_sweep(model)).variance
        if variance > ranking.VARIANCE_TOLERANCE:
            return variance
        return super().compute_primary_variance(evaluator, model, subset)

    def add_decision_rates(
        self, evaluator: TaskContext, model: str, subset: Subset, binning: Binning, snapshot: Snapshot
    ) -> Snapshot:
        flagged_rate, approval_rate = (
            evaluator.evaluate_subset(AT_THRESHOLD[key], model, subset, False).value
            for key in ("flagged_rate", "approval_rate")
        )
        policy = evaluator.get_policy(model)
        if policy.strategy and approval_rate is not None:
            rejected, reviewed, approved = policy.get_totals(subset, model).sum_zones(policy.thresholds)
            total = (rejected + reviewed + approved).total
            flagged_rate = float(rejected.total / total)
            snapshot = replace(snapshot, reviewed=float(reviewed.total / total))
        if policy.review_threshold is not None:
            review_rate = max(1 - (flagged_rate or 0) - (approval_rate or 0), 0.0)
            snapshot = replace(snapshot, review_threshold=policy.review_threshold, reviewed=review_rate)
        rates = to_stored_rates(subset.compute_event_rates(model, binning))
        return replace(
            snapshot, threshold=policy.threshold, strategy=policy.strategy, flagged=flagged_rate, event_rates=rates
        )

    def drop_stale_rates(self, evaluator: TaskContext, model: str, snapshot: Snapshot) -> Snapshot:
        """The flagged and reviewed rates are known only under the frozen thresholds and strategy."""
        policy = evaluator.get_policy(model)
        if (snapshot.threshold, snapshot.strategy) != (policy.threshold, policy.strategy):
            return replace(snapshot, threshold=policy.threshold, flagged=None)
        if snapshot.review_threshold != policy.review_threshold:
            return replace(snapshot, reviewed=None)
        return snapshot

    def iter_notices(self, evaluator: TaskContext) -> Iterator[Notice]:
        # A filter may leave too few rows to assess a score column.
        subset = evaluator.grouping.fitting_subset if evaluator.grouping.row_filter else evaluator.subset
        auc_by_model = {
            model: evaluator.evaluate_subset(AUC, model, subset, with_interval=False).value
            for model in evaluator.models
        }
        below_chance = [model for model, auc in auc_by_model.items() if auc is not None and auc < 0.5]
        possibly_reversed = [model for model in below_chance if _may_be_reversed(evaluator, model, subset)]
        yield from _iter_reversal_notices(evaluator.dataset, possibly_reversed)
        for model, auc in auc_by_model.items():
            sweep = subset.get_sweep(model)
            first_key, last_key = sweep.key_range
            if auc is not None and sweep.row_count > 2 and find_previous_key(sweep.partitions, last_key) == first_key:
                yield Notice(
                    LazyString(
                        "“{model}” takes only two values, so its AUC is only the balanced accuracy.", model=model
                    )
                )
            if model in evaluator.config.cutoffs and (problem := evaluator.get_policy(model).fallback_reason):
                yield Notice(
                    LazyString("“{model}” is at its default threshold. {problem}", model=model, problem=problem)
                )

    def select_ranking_key(self, all_rows: Subset) -> str:
        # A column of decisions has no ranking to compare.
        if any(model.implied_threshold == 1 for model in all_rows.dataset.models):
            return super().select_ranking_key(all_rows)
        return "roc_auc"

    def estimate_loss(self, subset: Subset, model: str) -> Estimate:
        """The loss is 1 − AUC."""
        auc = ranking.estimate_auc(subset.get_sweep(model))
        return replace(auc, value=1 - auc.value)

    def is_overfitting_gap(self, training_loss: float, test_loss: float) -> bool:
        gap = test_loss - training_loss
        # Near an AUC of 1, a smaller gap already doubles the misordered pairs.
        return gap >= _MIN_AUC_GAP or (gap >= MIN_RATE_GAP and 2 * training_loss <= test_loss)

    def count_class_cases(self, subset: Subset) -> tuple[float, float]:
        positive_count = subset.weights[subset.truth].count_cases(int(np.count_nonzero(subset.truth)))
        return positive_count, subset.labeled_case_count - positive_count

    def predicts_one_class(self, evaluator: TaskContext, model: str, subset: Subset) -> bool:
        counts = self.compute_counts(evaluator, model, subset)
        return not (counts.tp + counts.fp and counts.fn + counts.tn)

    def to_additive_scale(self, dataset: Dataset, model: str, predictions: Array) -> Array:
        """Probabilities become log-odds."""
        if not dataset.is_probability(model):
            return predictions
        probabilities = np.clip(predictions, 1e-6, 1 - 1e-6)
        return np.asarray(np.log(probabilities / (1 - probabilities)))

    def sum_class_weights(self, subset: Subset, model: str) -> FloatArray:
        return np.array(bands.sum_class_weights(subset.get_sweep(model), subset.get_default_binning(model).edges))


def _may_be_reversed(evaluator: TaskContext, model: str, subset: Subset) -> bool:
    """Return True if reversing `model`, whose AUC is below 0.5, could give it skill.

    A probability is rarely reversed, so its AUC must be significantly below 0.5.
    """
    auc = evaluator.evaluate_subset(AUC, model, subset)
    if (auc.high or 0) < 0.5:
        return True
    return not evaluator.dataset.is_probability(model) and (auc.low or 0) <= _MAX_REVERSED_AUC


def _iter_reversal_notices(dataset: Dataset, models: list[str]) -> Iterator[Notice]:
    """Yield a notice that `models` may be reversed, with the action that reverses them."""
    reversed_models = [dataset.get_model(name) for name in models]
    flags = {True: "--high-is-positive", False: "--low-is-positive"}
    options = " ".join(format_option(flags[model.low_is_positive], model.column) for model in reversed_models)
    roles = dataset.build_reversed_directions(models)
    if len(models) == 1:
        text = LazyString(
            "The AUC of “{model}” is below 0.5, so it may run the other way, as scorecard points do.", model=models[0]
        )
        yield Notice(text, SuggestedAction(LazyString("Reverse it"), options, roles))
    elif models:
        text = LazyString(
            "The AUCs of {models} are below 0.5, so they may run the other way, as scorecard points do.",
            models=format_name_list(models),
        )
        yield Notice(text, SuggestedAction(LazyString("Reverse them"), options, roles))
