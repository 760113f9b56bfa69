"""Tests of whether a model is better than chance, than the mean or than the naive forecast, or too good to be true."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.analysis.dependence.serial_correlation import get_time_index
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, MetricFinding, Severity
from core.analysis.forecast_errors import get_forecast_errors
from core.analysis.monitoring.alerts import SKILL_RULE
from core.analysis.performance.segments import MIN_GROUP_CASES
from core.analysis.training_sample import NEAR_PERFECT
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.data.columns.timeline import ForecastIndex, NaiveForecast
from core.data.dataset import OutputType
from core.stats.metrics import CLASS_PROBABILITY, RANKING, REGRESSION, Metric
from core.stats.metrics.definition import UndefinedMetricError
from core.stats.metrics.regression import RegressionErrors
from core.stats.paired import TimeIndex, run_paired_loss_test
from core.stats.unexplained_variance import estimate_unexplained_share

_AUC, _R2 = RANKING["roc_auc"], REGRESSION["r2"]
_MIN_CLASS_CASES = 5
_MIN_CLASS_CASES_FOR_LEAK = 30
_MIN_NAIVE_ROWS = 20
_MIN_RELATIVE_MAE = 1.1


@dataclass(frozen=True)
class _SkillLimits:
    """A model has skill if its interval starts at `low` or above, and otherwise none if it ends below `high`."""

    low: float
    high: float


_AUC_LIMITS, _KAPPA_LIMITS = _SkillLimits(0.52, 0.6), _SkillLimits(0.04, 0.2)
_R2_LIMITS = _SkillLimits(1e-9, 0.005)  # The exact mean has an R² of 0 with no variance, which is no skill.
# No forecast knows the mean of the period ahead, so a sound one can have an R² slightly below 0.
_MAX_SERIES_R2 = -0.2


@dataclass(frozen=True, kw_only=True)
class SkillFinding(MetricFinding):
    alert_rule = SKILL_RULE
    priority = 0

    value: MetricValue


@dataclass(frozen=True, kw_only=True)
class NoSkill(SkillFinding):
    """The interval of `metric` shows that the model is at most marginally better than chance or than the mean."""

    kind = "no_skill"

    severity: Severity = Severity.CRITICAL
    only_class: str | None = None  # Set if the model predicts this class for every row.


class InconclusiveSkill(SkillFinding):
    """The interval of `metric` includes both no skill and useful skill."""

    kind = "too_few"
    priority = Finding.priority


@dataclass(frozen=True, kw_only=True)
class WorseThanNaive(SkillFinding):
    """The MAE `value` is above `reference`, that of the actual value `lag` dates earlier.

    It is no alarm, since a forecast with a longer lead time than `lag` could not have used that value.
    """

    kind = "no_skill"
    is_caveat = True

    reference: MetricValue
    lag: MetricValue


@dataclass(frozen=True, kw_only=True)
class WorseThanNaiveAtLeadTime(SkillFinding):
    """The MAE `value` is above `reference`, that of the naive forecast made at the same lead time."""

    kind = "no_skill"

    severity: Severity = Severity.CRITICAL
    reference: MetricValue
    season_length: MetricValue


@dataclass(frozen=True, kw_only=True)
class NearPerfectModel(MetricFinding):
    """The AUC on held-out rows suggests target leakage. It is no alarm, since easy problems exist."""

    kind = "leak"
    is_caveat = True
    priority = SkillFinding.priority

    value: MetricValue


def _assess_interval(
    evaluator: Evaluator, model: str, metric: Metric[Any], value: MetricValue, limits: _SkillLimits
) -> NoSkill | InconclusiveSkill | None:
    if value.low is None or value.high is None or value.low >= limits.low:
        return None
    finding_type = NoSkill if value.high < limits.high else InconclusiveSkill
    return finding_type(model=model, group=evaluator.selected_group, metric=metric, value=value)


def _is_held_out(evaluator: Evaluator) -> bool:
    """Return False if the selected group is, or pools, a training sample."""
    group = evaluator.selected_group
    kinds = [detect_sample_kind(str(sample.name)) for sample in evaluator.grouping.samples]
    if group.name is not None and group is not evaluator.grouping.holdout_group:
        kinds = [detect_sample_kind(group.name)]
    elif group.name is not None:
        return True
    return SampleKind.TRAINING not in kinds and SampleKind.DEVELOPMENT not in kinds


def _assess_scores(evaluator: Evaluator, model: str) -> Finding | None:
    auc = evaluator.evaluate_metric(_AUC, model)
    minority_count = min(partition.case_count for partition in evaluator.subset.get_sweep(model).partitions)
    if auc.value is None or minority_count < _MIN_CLASS_CASES:
        return None
    if auc.value > NEAR_PERFECT and minority_count >= _MIN_CLASS_CASES_FOR_LEAK and _is_held_out(evaluator):
        return NearPerfectModel(model=model, group=evaluator.selected_group, metric=_AUC, value=auc)
    if auc.low is None:  # A constant score has no variance.
        auc = replace(auc, low=auc.value, high=auc.value)
    return _assess_interval(evaluator, model, _AUC, auc, _AUC_LIMITS)


def _has_skill_beyond_kappa(evaluator: Evaluator, model: str) -> bool:
    """Return True if the recalls or the class probabilities show skill. A rare class keeps kappa low even then."""
    family = evaluator.classification_task.decision_family
    chance_level = 1 / np.count_nonzero(evaluator.subset.get_confusion_matrix(model).actual_totals)
    balanced_accuracy = evaluator.evaluate_metric(family["balanced_accuracy"], model, with_interval=False).value or 0
    if (balanced_accuracy - chance_level) / (1 - chance_level) >= _KAPPA_LIMITS.high:
        return True
    if not evaluator.dataset.get_model(model).probabilities:
        return False
    auc = evaluator.evaluate_metric(CLASS_PROBABILITY["roc_auc_macro"], model, with_interval=False)
    return (auc.value or 0) >= _AUC_LIMITS.high


def _assess_labels(evaluator: Evaluator, model: str) -> Finding | None:
    subset, dataset = evaluator.subset.for_model(model), evaluator.dataset
    matrix = subset.get_confusion_matrix(model)
    minority_share = 1 - matrix.actual_totals.max() / matrix.actual_totals.sum()
    if round(minority_share * subset.labeled_case_count, 6) < _MIN_CLASS_CASES:
        return None
    metric = evaluator.classification_task.decision_family["kappa"]
    kappa, predicted_classes = evaluator.evaluate_metric(metric, model), np.flatnonzero(matrix.predicted_totals)
    if len(predicted_classes) == 1:  # Kappa is then exactly 0.
        kappa = replace(kappa, low=0.0, high=0.0)
    finding = _assess_interval(evaluator, model, metric, kappa, _KAPPA_LIMITS)
    if finding is None or _has_skill_beyond_kappa(evaluator, model):
        return None
    if isinstance(finding, NoSkill) and len(predicted_classes) == 1:
        return replace(finding, only_class=dataset.classes[predicted_classes[0]])
    return finding


def _estimate_r2(errors: RegressionErrors, time_index: TimeIndex | None) -> MetricValue:
    share = estimate_unexplained_share(errors, time_index)
    if not np.isfinite(share.value + share.variance):
        return MetricValue(None)
    low, high = share.log_interval or (share.value, share.value)
    return MetricValue(1 - share.value, _R2.number_format, 1 - high, 1 - low)


def _assess_r2(evaluator: Evaluator, model: str) -> NoSkill | InconclusiveSkill | None:
    subset = evaluator.subset.for_model(model)
    errors = subset.get_errors(model)
    finding = _assess_interval(evaluator, model, _R2, _estimate_r2(errors, None), _R2_LIMITS)
    # A trend makes the serial interval very wide at any R², so it may only weaken a finding.
    if finding and (time_index := get_time_index(subset)):
        return _assess_interval(evaluator, model, _R2, _estimate_r2(errors, time_index), _R2_LIMITS)
    return finding


def _assess_forecast(evaluator: Evaluator, model: str, index: ForecastIndex) -> Finding | None:
    """Compare with the naive forecast of `relative_mae`, and with the mean unless the model beats that forecast."""
    try:
        comparison = get_forecast_errors(evaluator.subset, model).comparison
    except UndefinedMetricError:
        return _assess_r2(evaluator, model)
    if comparison.model.weights.count_cases(len(comparison.date_codes)) < _MIN_NAIVE_ROWS:
        return _assess_r2(evaluator, model)
    model_mae, naive_mae = comparison.model.compute_mean("absolute"), comparison.naive.compute_mean("absolute")
    difference = run_paired_loss_test(
        comparison.model.build_terms("absolute"),
        comparison.naive.build_terms("absolute"),
        TimeIndex(comparison.date_codes, comparison.date_count),
    )
    if difference.is_significant and model_mae < naive_mae:
        return None
    finding = _assess_r2(evaluator, model)
    if isinstance(finding, NoSkill) and (finding.value.high or 0) < _MAX_SERIES_R2:
        return finding
    if not difference.is_significant or model_mae < _MIN_RELATIVE_MAE * naive_mae:
        return None
    assert isinstance(index.naive, NaiveForecast)
    season_length = make_count(index.naive.season_length)
    fields: dict[str, Any] = {
        "model": model,
        "group": evaluator.selected_group,
        "metric": REGRESSION["mae"],
        "value": MetricValue(model_mae, NumberFormat.MEASURE),
        "reference": MetricValue(naive_mae, NumberFormat.MEASURE),
    }
    if index.lead_times is None:
        return WorseThanNaive(lag=season_length, **fields)
    return WorseThanNaiveAtLeadTime(season_length=season_length, **fields)


def _assess_amounts(evaluator: Evaluator, model: str) -> Finding | None:
    try:
        if index := evaluator.dataset.forecast_index:
            return _assess_forecast(evaluator, model, index)
        return _assess_r2(evaluator, model)
    except UndefinedMetricError:
        return None


_ASSESSORS = {OutputType.SCORES: _assess_scores, OutputType.LABELS: _assess_labels, OutputType.VALUES: _assess_amounts}


@cache_on_instance
def detect_no_skill(evaluator: Evaluator, model: str) -> list[Finding]:
    """Return at most one finding. A model with plausible skill has none, nor has a group of under 30 cases."""
    if evaluator.subset.for_model(model).labeled_case_count < MIN_GROUP_CASES:
        return []
    finding = _ASSESSORS[evaluator.dataset.output](evaluator, model)
    return [finding] if finding else []
