"""Findings about the training sample: overfitting, and negatives that were down-sampled."""

from dataclasses import dataclass
from typing import Any

from core.analysis.descriptives import EVENT_RATE
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, MetricFinding, Severity
from core.analysis.grouping import Group
from core.analysis.monitoring.alerts import SKILL_RULE
from core.analysis.training_sample import find_down_sampling, find_overfitting
from core.base.formatting import MetricValue, NumberFormat
from core.data.filters import Level
from core.stats.metrics import Metric


@dataclass(frozen=True, kw_only=True)
class TrainingSampleFinding(MetricFinding):
    """`metric` is `value` in the held-out sample `group`, and `reference` in the training sample."""

    priority = 5

    training_name: str
    value: MetricValue
    reference: MetricValue
    replaces_reference: bool  # False under a frozen reference, or one that the user chose.

    @property
    def against(self) -> str:
        return self.training_name


class Overfit(TrainingSampleFinding):
    kind = "overfit"
    alert_rule = SKILL_RULE


@dataclass(frozen=True, kw_only=True)
class DownSampledTraining(TrainingSampleFinding):
    """The training sample holds 1 in `weight` of the negatives."""

    kind = "down_sampled"

    weight: MetricValue


def _build_sample_group(evaluator: Evaluator, level: Level) -> Group:
    """Return all rows of the sample `level`, as the evaluator's own group if no filter is set."""
    grouping = evaluator.grouping
    if not grouping.row_filter:
        return next(group for group in grouping.samples if group.name == level.name)
    return Group(level.name, grouping.subset_cache.get_subset(level.row_filter), {str(grouping.roles.sample): level})


def detect_training_faults(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return at most one finding, which says why the training sample is a misleading reference for `model`."""
    grouping = evaluator.grouping
    replaces_reference = not (grouping.explicit_baseline or evaluator.get_reference(model).is_frozen)

    def build_fields(metric: Metric[Any], training: Level, held_out: Level) -> dict[str, Any]:
        training_group, group = (_build_sample_group(evaluator, level) for level in (training, held_out))
        return {
            "model": model,
            "group": group,
            "metric": metric,
            "training_name": training.name,
            "value": evaluator.evaluate_metric(metric, model, group, with_interval=False),
            "reference": evaluator.evaluate_metric(metric, model, training_group, with_interval=False),
            "replaces_reference": replaces_reference,
        }

    if overfitting := find_overfitting(grouping, model):
        fields = build_fields(evaluator.task.primary_metric, overfitting.training, overfitting.test)
        return [Overfit(severity=Severity.WARNING if overfitting.is_large else Severity.INFO, **fields)]
    if sampling := find_down_sampling(grouping, model):
        weight = MetricValue(sampling.negative_weight, NumberFormat.AMOUNT)
        return [
            DownSampledTraining(
                weight=weight, **build_fields(EVENT_RATE, sampling.samples[0], sampling.complete_sample)
            )
        ]
    return []
