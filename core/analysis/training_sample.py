"""Faults that make the training sample a misleading reference, and the reference that replaces it.

The tests use all rows of each sample, so that a filter does not change a model's reference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.analysis.grouping import Group, Grouping
from core.analysis.subset import Subset
from core.analysis.tasks import detect_task
from core.base.arrays import FloatArray, take
from core.base.concurrency import cache_on_instance
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.data.dataset import Dataset, OutputType
from core.data.filters import Level
from core.settings.evaluation_config import Condition
from core.stats import bands
from core.stats.intervals import Estimate
from core.stats.metrics.definition import UndefinedMetricError

# An AUC or an accuracy above this suggests that the model has seen the outcomes.
NEAR_PERFECT = 0.995
_ALPHA = 0.005
_MIN_CASES, _MIN_CLASS_CASES = 30, 10
_MAX_MEMORIZED_RATIO = 0.05  # Of a near-perfect training loss to the test loss.
_MIN_NEGATIVE_WEIGHT = 1.5
# How far the score shift may be from the one that down-sampling predicts, as a fraction of the latter.
_SHIFT_TOLERANCE = 0.5


@dataclass(frozen=True)
class Overfitting:
    """The task's primary metric is better on `training` than on `test`."""

    training: Level
    test: Level
    is_large: bool  # False if the model only fits its training rows perfectly, and loses little on other rows.


@dataclass(frozen=True)
class DownSampling:
    """`samples` hold 1 in `negative_weight` of the negatives, and `complete_sample` holds all."""

    model: str
    samples: tuple[Level, ...]  # The training sample first.
    complete_sample: Level
    negative_weight: float


def _list_labeled_samples(grouping: Grouping, model: str) -> dict[Level, Subset]:
    """Return the samples that are large enough to test, in display order; none unless the first is for training."""
    if not grouping.roles.sample:
        return {}
    levels = grouping.column_index.get_split(grouping.roles.sample, grouping.config).levels
    if detect_sample_kind(levels[0].name) not in (SampleKind.TRAINING, SampleKind.DEVELOPMENT):
        return {}
    known_levels = (level for level in levels if detect_sample_kind(level.name) is not None)
    subsets = {level: grouping.subset_cache.get_subset(level.row_filter).for_model(model) for level in known_levels}
    if subsets[levels[0]].labeled_case_count < _MIN_CASES:
        return {}
    return {level: subset for level, subset in subsets.items() if subset.labeled_case_count >= _MIN_CASES}


def _has_both_classes(subset: Subset) -> bool:
    return min(detect_task(subset.dataset).count_class_cases(subset)) >= _MIN_CLASS_CASES


def _is_out_of_time(grouping: Grouping, level: Level, subset: Subset, training_subset: Subset) -> bool:
    """Return True if the sample is out of time, either by its name or by its dates."""
    if detect_sample_kind(level.name) is SampleKind.OUT_OF_TIME:
        return True
    if not grouping.has_periods:
        return False
    codes, ranks = grouping.column_index.compute_date_ranks(str(grouping.roles.date))
    sample_ranks, training_ranks = (take(ranks, take(codes, side.row_selection)) for side in (subset, training_subset))
    return bool(np.median(sample_ranks) > training_ranks.max())


@cache_on_instance
def find_overfitting(grouping: Grouping, model: str) -> Overfitting | None:
    """Compare the training sample with the last held-out sample of the same period.

    A gap to an out-of-time sample may be degradation, so it counts only if the training fit is near perfect.
    """
    samples, task = _list_labeled_samples(grouping, model), detect_task(grouping.subset_cache.dataset)
    if len(samples) < 2:
        return None
    training, *held_out = samples
    in_time = [level for level in held_out if not _is_out_of_time(grouping, level, samples[level], samples[training])]
    test = in_time[-1] if in_time else held_out[0]
    if detect_sample_kind(test.name) is detect_sample_kind(training.name):
        return None
    if not (_has_both_classes(samples[training]) and _has_both_classes(samples[test])):
        return None
    try:
        training_loss, test_loss = (task.estimate_loss(samples[level], model) for level in (training, test))
    except UndefinedMetricError:
        return None
    gap = test_loss.subtract(training_loss)
    is_memorized = training_loss.value < min(1 - NEAR_PERFECT, _MAX_MEMORIZED_RATIO * test_loss.value)
    if not gap.has_variance or not (in_time or is_memorized):
        return None
    is_large = task.is_overfitting_gap(training_loss.value, test_loss.value) and gap.upper_p < _ALPHA
    # Memorized rows have extreme scores, which look like a population shift however small the gap is.
    if is_large or (is_memorized and task.is_memorization_a_shift):
        return Overfitting(training, test, is_large)
    return None


def _estimate_mean_band(weight_sums: FloatArray, sample_size: float) -> Estimate:
    indices = np.arange(len(weight_sums))
    mean = float(np.average(indices, weights=weight_sums))
    return Estimate(mean, float(np.average((indices - mean) ** 2, weights=weight_sums)) / sample_size)


def _get_labeled_size(subset: Subset) -> float:
    return subset.effective_size * subset.labeled_row_count / subset.row_count


def _estimate_log_odds(subset: Subset, model: str) -> Estimate:
    sweep = subset.get_sweep(model)
    event_rate = sweep.positives / sweep.weight_sum
    variance = 1 / (_get_labeled_size(subset) * event_rate * (1 - event_rate))
    return Estimate(float(np.log(sweep.positives / sweep.negatives)), variance)


def _estimate_negative_weight(training: Subset, other: Subset, model: str) -> float | None:
    """Return the weight of the training negatives that reproduces both the odds and the scores of `other`, or None.

    A safer population moves the scores much further than that weight does, and fewer events alone do not move them.
    """
    log_weight = _estimate_log_odds(training, model).subtract(_estimate_log_odds(other, model))
    weight = float(np.exp(log_weight.value))
    if weight < _MIN_NEGATIVE_WEIGHT or log_weight.upper_p >= _ALPHA:
        return None
    edges = training.get_default_binning(model).edges
    positives, negatives = bands.sum_class_weights(training.get_sweep(model), edges)
    other_weight_sums = np.add(*bands.sum_class_weights(other.get_sweep(model), edges))
    training_mean = _estimate_mean_band(positives + negatives, _get_labeled_size(training))
    shift = _estimate_mean_band(other_weight_sums, _get_labeled_size(other)).subtract(training_mean)
    expected_shift = _estimate_mean_band(positives + weight * negatives, 1.0).value - training_mean.value
    if not shift.has_variance or shift.upper_p >= _ALPHA:
        return None
    return weight if abs(shift.value - expected_shift) < _SHIFT_TOLERANCE * expected_shift else None


@cache_on_instance
def find_down_sampling(grouping: Grouping, model: str) -> DownSampling | None:
    """Return the samples, from the training sample on, that lack negatives relative to the next one, or None."""
    if grouping.subset_cache.dataset.output is not OutputType.SCORES or find_overfitting(grouping, model):
        return None
    samples = _list_labeled_samples(grouping, model)
    levels = list(samples)
    if not levels or not _has_both_classes(samples[levels[0]]):
        return None
    for index, level in enumerate(levels[1:], 1):
        subset = samples[level]
        if _has_both_classes(subset) and (weight := _estimate_negative_weight(samples[levels[0]], subset, model)):
            return DownSampling(model, tuple(levels[:index]), level, weight)
    return None


@cache_on_instance
def _build_reweighted_dataset(grouping: Grouping, sampling: DownSampling) -> Dataset:
    dataset = grouping.subset_cache.dataset
    weight = np.ones(dataset.rows_read) if dataset.weights.weight is None else dataset.weights.weight.copy()
    for level in sampling.samples:
        subset = grouping.subset_cache.get_subset(level.row_filter).for_model(sampling.model)
        weight[subset.labeled_rows] *= np.where(subset.truth, 1.0, sampling.negative_weight)
    return replace(dataset, weights=replace(dataset.weights, weight=weight))


def _reweight_group(grouping: Grouping, sampling: DownSampling, group: Group) -> Group:
    dataset = _build_reweighted_dataset(grouping, sampling)
    return replace(group, subset=Subset(dataset, group.subset.row_filter, group.subset.row_selection))


def _has_rows_of(grouping: Grouping, group: Group, level: Level) -> bool:
    return bool(grouping.subset_cache.get_subset(group.subset.row_filter | level.row_filter).row_count)


@cache_on_instance
def get_replacement_reference(grouping: Grouping, model: str) -> Group | None:
    """Return the reference that replaces the training sample for `model`, or None if there is no need.

    It is the test sample of an overfitted model, or the training sample with its negatives weighted up. A reference
    that the user chose is never replaced.
    """
    if grouping.explicit_baseline or grouping.reference is None:
        return None
    if overfitting := find_overfitting(grouping, model):
        level = overfitting.test
        subset = grouping.subset_cache.get_subset(level.row_filter | grouping.reference_filter)
        return Group(level.name, subset, {str(grouping.roles.sample): level})
    if sampling := find_down_sampling(grouping, model):
        return _reweight_group(grouping, sampling, grouping.reference)
    return None


@cache_on_instance
def adjust_group(grouping: Grouping, model: str, group: Group) -> Group:
    """Return `group` as it is compared for `model`: with the replacement reference, and with rows that suit it.

    Training rows are removed for an overfitted model, and down-sampled negatives are weighted up. Without a
    replacement reference, the result is `group` itself.
    """
    reference = get_replacement_reference(grouping, model)
    if reference is None or group.reference is not grouping.reference:
        return group
    if sampling := find_down_sampling(grouping, model):
        if any(_has_rows_of(grouping, group, level) for level in sampling.samples):
            group = _reweight_group(grouping, sampling, group)
        return replace(group, reference=reference)
    overfitting = find_overfitting(grouping, model)
    assert overfitting is not None
    subset = group.subset
    if _has_rows_of(grouping, group, overfitting.training):
        is_held_out = Condition(str(grouping.roles.sample), "!=", (overfitting.training.name,))
        subset = grouping.subset_cache.get_subset(subset.row_filter | {is_held_out})
    if not subset.row_count or subset.has_same_rows(reference.subset):
        return replace(group, reference=None)
    return replace(group, subset=subset, reference=reference)


def adjust_groups(grouping: Grouping, model: str, groups: Sequence[Group]) -> list[Group]:
    """Return `adjust_group` of each of `groups`, without those that the replacement reference leaves with none."""
    if get_replacement_reference(grouping, model) is None:
        return list(groups)
    adjusted_groups = (adjust_group(grouping, model, group) for group in groups)
    return [group for group in adjusted_groups if group.reference]


def get_input_reference(grouping: Grouping, model: str, group: Group) -> Group | None:
    """Return the reference for the input variables of `group`. Only down-sampling distorts those."""
    if find_down_sampling(grouping, model):
        adjusted_group = adjust_group(grouping, model, group)
        if adjusted_group.subset is group.subset:
            return adjusted_group.reference
    return group.reference


def get_group_to_freeze(grouping: Grouping, model: str) -> Group:
    return get_replacement_reference(grouping, model) or grouping.group_to_freeze
