"""The reference that a group of rows is compared with: other rows of the data, or a frozen snapshot."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from core.analysis.grouping import Group
from core.analysis.tasks import Task
from core.analysis.tasks.context import TaskContext
from core.analysis.training_sample import adjust_group, get_group_to_freeze, get_replacement_reference
from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance
from core.settings.evaluation_config import MAX_POSITIVE, Snapshot
from core.stats.binning import Binning
from core.stats.differences import Difference, run_welch_test
from core.stats.intervals import Estimate
from core.stats.metrics.stability import DistributionShift, PsiTest


class ReferenceContext(TaskContext, Protocol):
    """The part of the evaluator that references read. `Evaluator` implements and documents these members."""

    @property
    def task(self) -> Task: ...
    def get_binning(self, model: str) -> Binning: ...
    def get_reference(self, model: str | None = None) -> Reference: ...


@cache_on_instance
def take_snapshot(evaluator: ReferenceContext, model: str, group: Group) -> Snapshot:
    """Return the band counts, metrics and thresholds of `model` on `group`."""
    task, binning, subset = evaluator.task, evaluator.get_binning(model), group.subset.for_model(model)
    metric_values = {
        metric.key: evaluator.evaluate_subset(metric, model, subset, False)
        for metric in (*task.descriptive_metrics, *task.tracked_metrics)
    }
    primary_estimate = estimate_primary_metric(evaluator, model, group)
    snapshot = Snapshot(
        group.name or "",
        None,
        evaluator.dataset.get_model(model).low_is_positive,
        binning.score_edges,
        tuple(subset.sum_band_weights(model, binning).tolist()),
        binning.categories,
        metrics={
            key: metric_value.value for key, metric_value in metric_values.items() if metric_value.value is not None
        },
        variance=primary_estimate.variance if primary_estimate else None,
        cases=subset.labeled_case_count,
        rows=subset.case_count,
        design_effect=max(subset.case_count / (subset.effective_size or math.inf), 1.0),
        where=tuple(sorted(evaluator.grouping.reference_filter)),
    )
    return task.add_decision_rates(evaluator, model, subset, binning, snapshot)


def align_masses(snapshot: Snapshot, classes: Sequence[str]) -> FloatArray:
    """Return `snapshot.masses`, in the order of `classes` if its bands are predicted labels."""
    if not snapshot.classes:
        return np.array(snapshot.weight_sums)
    return _reorder_masses(snapshot.classes, snapshot.weight_sums, classes)


def _reorder_masses(classes: Sequence[str], masses: Sequence[float], new_classes: Sequence[str]) -> FloatArray:
    """Return the weight of each of `new_classes`, and then the last of `masses`: the rows with no prediction."""
    by_class = dict(zip(classes, masses, strict=False))
    return np.array([*(by_class.get(name, 0.0) for name in new_classes), masses[-1]])


@dataclass(frozen=True)
class Reference(ABC):
    """One model's reference. Get it from `Evaluator.get_reference`."""

    evaluator: ReferenceContext
    model: str

    @property
    def is_frozen(self) -> bool:
        return self.stored is not None

    @property
    @abstractmethod
    def stored(self) -> Snapshot | None:
        """The frozen snapshot, exactly as saved; None for a live reference."""

    @property
    @abstractmethod
    def name(self) -> str | None:
        """None if the data has no reference."""

    @property
    def input_name(self) -> str | None:
        """The name of the reference of the input variables, which overfitting does not replace."""
        return self.name

    @property
    @abstractmethod
    def edges(self) -> tuple[float, ...] | None:
        """The edges of the PSI bands, or None if they are to be computed from the rows."""

    @property
    @abstractmethod
    def is_like_for_like(self) -> bool:
        """Whether the reference has passed the filter in view. A frozen one cannot be filtered again."""

    @abstractmethod
    def applies_to(self, group: Group) -> bool:
        """Return True if `group` is compared with a reference, and so is not the reference itself."""

    @abstractmethod
    def get_snapshot(self, group: Group) -> Snapshot | None:
        """Return the snapshot that `group` is compared with at the current cutoff, or None if there is none."""

    @abstractmethod
    def compute_shift(self, group: Group) -> DistributionShift | None:
        """Return the band weights of the reference and of `group`, in the order of `get_band_names`."""

    @abstractmethod
    def build_shift_test(self, group: Group, group_shift: DistributionShift) -> PsiTest:
        """Return the significance test of `group_shift`, which is the shift of `group`."""

    @abstractmethod
    def freeze(self, file_name: str) -> Snapshot:
        """Return the snapshot to save for later data. `file_name` names one that is taken from the rows."""

    def get_band_names(self) -> list[str]:
        return self.evaluator.get_binning(self.model).format_labels()

    def get_frozen_snapshot(self) -> Snapshot | None:
        """Return the frozen snapshot at the current cutoff, or None for a live reference."""
        return None


@dataclass(frozen=True)
class LiveReference(Reference):
    """Rows of the data in view: the training sample, a named level or the first period.

    `adjust_group` replaces a training sample that would mislead.
    """

    def _adjust(self, group: Group) -> Group:
        return adjust_group(self.evaluator.grouping, self.model, group)

    @property
    def stored(self) -> None:
        return None

    @property
    def name(self) -> str | None:
        replacement = get_replacement_reference(self.evaluator.grouping, self.model)
        return replacement.name if replacement else self.input_name

    @property
    def input_name(self) -> str | None:
        grouping = self.evaluator.grouping
        if grouping.reference:
            return grouping.reference.name
        column = grouping.roles.date or grouping.roles.sample
        return grouping.get_reference_for(column).name if column else None

    @property
    def edges(self) -> tuple[float, ...] | None:
        return self.evaluator.config.get_model_config(self.model).psi_edges

    @property
    def is_like_for_like(self) -> bool:
        return True

    def applies_to(self, group: Group) -> bool:
        return self._adjust(group).reference is not None

    def get_snapshot(self, group: Group) -> Snapshot | None:
        group = self._adjust(group)
        return take_snapshot(self.evaluator, self.model, group.reference) if group.reference else None

    def compute_shift(self, group: Group) -> DistributionShift | None:
        group = self._adjust(group)
        if group.reference is None:
            return None
        # A snapshot would compute every metric as well.
        binning = self.evaluator.get_binning(self.model)
        expected, actual = (side.subset.sum_band_weights(self.model, binning) for side in (group.reference, group))
        return DistributionShift(expected, actual, self.evaluator.dataset.unit_case_weight)

    def build_shift_test(self, group: Group, group_shift: DistributionShift) -> PsiTest:
        group = self._adjust(group)
        assert group.reference is not None
        return PsiTest(group_shift, group.reference.subset.effective_size, group.subset.effective_size)

    def freeze(self, file_name: str) -> Snapshot:
        group = get_group_to_freeze(self.evaluator.grouping, self.model)
        live_snapshot = take_snapshot(self.evaluator, self.model, group)
        return replace(live_snapshot, name=f"{file_name}: {live_snapshot.name}" if live_snapshot.name else file_name)


@dataclass(frozen=True)
class FrozenReference(Reference):
    """A snapshot from a saved analysis, whose rows are gone."""

    _stored: Snapshot

    @property
    def stored(self) -> Snapshot:
        return self._stored

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def edges(self) -> tuple[float, ...]:
        return self.stored.edges

    @property
    def is_like_for_like(self) -> bool:
        return frozenset(self.stored.where) == self.evaluator.grouping.reference_filter

    def applies_to(self, group: Group) -> bool:
        return True

    def get_frozen_snapshot(self) -> Snapshot:
        return self.evaluator.task.drop_stale_rates(self.evaluator, self.model, self.stored)

    def get_snapshot(self, group: Group) -> Snapshot:
        return self.get_frozen_snapshot()

    def get_band_names(self) -> list[str]:
        """The snapshot may hold classes that this data lacks."""
        names = super().get_band_names()
        if self.stored.classes:
            return list(dict.fromkeys((*names, *self.stored.classes)))
        return names

    def compute_shift(self, group: Group) -> DistributionShift:
        dataset, classes = self.evaluator.dataset, self.stored.classes
        actual = group.subset.sum_band_weights(self.model, self.evaluator.get_binning(self.model))
        if classes:
            classes = tuple(self.get_band_names())
            actual = _reorder_masses(dataset.classes, actual.tolist(), classes)
        return DistributionShift(align_masses(self.stored, classes), actual, dataset.unit_case_weight)

    def build_shift_test(self, group: Group, group_shift: DistributionShift) -> PsiTest:
        """The reference is assumed to have the same weight per case as `group`."""
        sample_size = group.subset.effective_size
        weight_ratio = float(group_shift.expected.sum() / group_shift.actual.sum())
        return PsiTest(group_shift, sample_size * weight_ratio, sample_size)

    def freeze(self, file_name: str) -> Snapshot:
        return replace(self.get_frozen_snapshot(), reviewed=self.stored.reviewed)


@cache_on_instance
def compute_shift(evaluator: ReferenceContext, model: str, group: Group) -> DistributionShift | None:
    """Return `Reference.compute_shift`, cached on `evaluator`."""
    return evaluator.get_reference(model).compute_shift(group)


def estimate_primary_metric(evaluator: ReferenceContext, model: str, group: Group) -> Estimate | None:
    """Return the primary metric with its variance, or None if it is undefined or there are too few cases."""
    value = evaluator.evaluate_subset(evaluator.task.primary_metric, model, group.subset, False).value
    case_count = group.subset.for_model(model).labeled_case_count
    if value is None or case_count < 2:
        return None
    variance = evaluator.task.compute_primary_variance(evaluator, model, group.subset)
    return Estimate(value, variance, case_count - 1) if variance < MAX_POSITIVE else None


def compute_primary_metric_change(evaluator: ReferenceContext, model: str, group: Group) -> Difference | None:
    """Return the primary metric of `group` minus the reference's, with Welch's test; None if either is unknown."""
    reference, current = (
        evaluator.get_reference(model).get_snapshot(group),
        estimate_primary_metric(evaluator, model, group),
    )
    if reference is None or current is None:
        return None
    reference_value = reference.metrics.get(evaluator.task.primary_metric.key)
    if reference_value is None or reference.variance is None or reference.cases < 2:
        return None
    return run_welch_test(current, Estimate(reference_value, reference.variance, reference.cases - 1))
