"""Samples and periods compared with their reference."""

from dataclasses import dataclass
from typing import Any

from core.analysis import reference
from core.analysis.descriptives import MEAN_PREDICTED, MEAN_SCORE
from core.analysis.evaluator import LABEL_FREE_METRICS, Evaluator
from core.analysis.grouping import Group
from core.analysis.performance.band_table import find_rank_inversions
from core.base.formatting import MetricValue, NumberFormat, make_proportion
from core.settings.evaluation_config import Snapshot
from core.stats.metrics import AT_THRESHOLD, CONCENTRATION, STABILITY, Metric

PSI = STABILITY["psi"]
_METRICS_WITHOUT_OUTCOMES = (MEAN_SCORE, MEAN_PREDICTED, PSI, *LABEL_FREE_METRICS, *CONCENTRATION.metrics)


@dataclass(frozen=True)
class BandShift:
    """One band's weight and share in the reference (expected) and in a group (actual), and its PSI term."""

    name: str | None  # None for the band of unscored rows.
    expected: float
    expected_share: MetricValue
    actual: float
    actual_share: MetricValue
    psi: float


@dataclass(frozen=True)
class SampleBandRates:
    name: str
    event_rates: list[MetricValue]
    inversions: set[int]


@dataclass(frozen=True)
class RankOrder:
    """The event rate of each non-empty band, for each sample."""

    bands: list[str]
    samples: list[SampleBandRates]


def list_sample_groups(evaluator: Evaluator) -> list[Group]:
    """Return the samples and the monitored segments.

    Without samples, the overall group is included if the reference is frozen or there is no other group to monitor.
    """
    grouping = evaluator.grouping
    groups = [*grouping.samples, *grouping.monitored_segments]
    if not grouping.samples and (evaluator.get_reference().is_frozen or not (groups or grouping.periods)):
        return [grouping.overall_group, *groups]
    return groups


def list_monitored_groups(evaluator: Evaluator) -> list[Group]:
    return [*list_sample_groups(evaluator), *evaluator.grouping.periods]


def list_displayed_samples(evaluator: Evaluator) -> list[Group]:
    """Return the sample groups, or none if the only sample is also the only period, whose name says more."""
    samples, periods = list_sample_groups(evaluator), evaluator.grouping.periods
    return [] if len(samples) == len(periods) == 1 else samples


def list_trend_groups(evaluator: Evaluator) -> list[Group]:
    """Return the x axis of the trend chart: the periods if there are several, else the samples."""
    return evaluator.grouping.periods if len(evaluator.grouping.periods) > 1 else list_sample_groups(evaluator)


def has_stability_content(evaluator: Evaluator) -> bool:
    """Return True if there is a reference, a history, samples or periods, or if the rows are unlabeled.

    It splits no rows, because the tabs call it for every file.
    """
    grouping = evaluator.grouping
    has_reference = evaluator.get_reference().is_frozen or grouping.baseline is not None
    has_groups = bool(evaluator.config.history or grouping.roles.sample) or grouping.has_periods
    return has_reference or has_groups or not evaluator.has_outcomes


def can_evaluate(metric: Metric[Any], group: Group) -> bool:
    """Return True if `group` has labeled rows, or if `metric` needs none."""
    return bool(group.subset.labeled_row_count) or metric in _METRICS_WITHOUT_OUTCOMES


def list_tracked_metrics(evaluator: Evaluator, groups: list[Group]) -> list[Metric[Any]]:
    """Return the task's descriptive and tracked metrics that can be evaluated on any of `groups`."""
    default_metrics = (*evaluator.task.descriptive_metrics, *evaluator.task.tracked_metrics)
    return [metric for metric in default_metrics if any(can_evaluate(metric, group) for group in groups)]


def list_trend_metrics(evaluator: Evaluator) -> list[Metric[Any]]:
    """Return the metrics available for the trend chart, the primary metric first."""
    task = evaluator.task
    available_metrics = dict.fromkeys(
        [
            task.primary_metric,
            *task.tracked_metrics,
            *task.descriptive_metrics,
            *task.list_metrics(evaluator.dataset, evaluator.model),
        ]
    )
    return [metric for metric in available_metrics if can_evaluate(metric, evaluator.grouping.overall_group)]


def get_trend_metric(evaluator: Evaluator) -> Metric[Any] | None:
    """Return the user's trend metric if it is available, else the first available one, else None."""
    available_metrics = list_trend_metrics(evaluator)
    return next(
        (metric for metric in available_metrics if metric.key == evaluator.config.trend),
        next(iter(available_metrics), None),
    )


def get_trend_reference(evaluator: Evaluator) -> Snapshot | None:
    """Return the active model's reference snapshot, which the trend groups share; None if there is none."""
    snapshots = (evaluator.get_reference().get_snapshot(group) for group in list_trend_groups(evaluator))
    return next(filter(None, snapshots), None)


def get_stored_metric(snapshot: Snapshot, metric: Metric[Any]) -> MetricValue | None:
    """Return the value of `metric` in `snapshot`, or None if it is not stored."""
    if metric is AT_THRESHOLD["flagged_rate"] and snapshot.strategy:
        return None  # The stored rate includes the rules' rejections, and the metric does not.
    if metric in LABEL_FREE_METRICS:
        rate = snapshot.flagged if metric is AT_THRESHOLD["flagged_rate"] else snapshot.approval_rate
        return None if rate is None else MetricValue(rate, NumberFormat.PERCENT)
    return MetricValue(snapshot.metrics[metric.key], metric.number_format) if metric.key in snapshot.metrics else None


def find_shifted_group(evaluator: Evaluator) -> Group | None:
    """Return the selected group if it has a PSI, else the monitored group with the largest PSI, else None."""
    if evaluator.evaluate_metric(PSI, evaluator.model).value is not None:
        return evaluator.selected_group
    values = {
        group: evaluator.evaluate_metric(PSI, evaluator.model, group).value
        for group in list_monitored_groups(evaluator)
    }
    psi_by_group = {group: value for group, value in values.items() if value is not None}
    return max(psi_by_group, key=psi_by_group.__getitem__, default=None)


def compute_band_shifts(evaluator: Evaluator, group: Group) -> list[BandShift]:
    """Return the active model's bands that are non-empty in `group` or in its reference, which must exist."""
    shift = reference.compute_shift(evaluator, evaluator.model, group)
    assert shift is not None
    expected_total, actual_total = float(shift.expected.sum()), float(shift.actual.sum())
    labels = [*evaluator.get_reference().get_band_names(), None]
    columns = zip(
        labels, shift.expected.tolist(), shift.actual.tolist(), shift.compute_psi_terms().tolist(), strict=True
    )
    return [
        BandShift(
            name,
            expected_weight,
            make_proportion(expected_weight, expected_total),
            actual_weight,
            make_proportion(actual_weight, actual_total),
            psi,
        )
        for name, expected_weight, actual_weight, psi in columns
        if expected_weight or actual_weight
    ]


def _build_sample_rates(snapshot: Snapshot, band_indices: list[int]) -> SampleBandRates:
    rates = [snapshot.event_rates[index] for index in band_indices]
    return SampleBandRates(
        snapshot.name, [MetricValue(rate, NumberFormat.PERCENT) for rate in rates], find_rank_inversions(rates)
    )


def compute_rank_order(evaluator: Evaluator) -> RankOrder | None:
    """Return the event rate per band in the frozen reference and each labeled sample; None without scores."""
    groups = [
        group
        for group in list_sample_groups(evaluator) or [evaluator.grouping.overall_group]
        if group.subset.labeled_row_count
    ]
    if not evaluator.has_scores or not groups:
        return None
    snapshots = [reference.take_snapshot(evaluator, evaluator.model, group) for group in groups]
    frozen = evaluator.get_reference().get_frozen_snapshot()
    if frozen and frozen.event_rates:
        snapshots.insert(0, frozen)
    labels = evaluator.get_binning(evaluator.model).format_labels()
    nonempty_indices = [
        index for index in range(len(labels)) if any(snapshot.weight_sums[index] for snapshot in snapshots)
    ]
    return RankOrder(
        [labels[index] for index in nonempty_indices],
        [_build_sample_rates(snapshot, nonempty_indices) for snapshot in snapshots],
    )


def get_reference_name(evaluator: Evaluator) -> str | None:
    """Return the name of the frozen reference, else the live one, else the first period or sample, else None."""
    return evaluator.get_reference().name


def list_reference_candidates(evaluator: Evaluator) -> list[Group]:
    """Return the groups that the user may select as the reference."""
    grouping = evaluator.grouping
    segments = grouping.get_segments(grouping.selected_group) if len(grouping.config.segments) == 1 else []
    return [*grouping.samples, *grouping.periods, *segments]
