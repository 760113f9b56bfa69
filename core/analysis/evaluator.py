"""The evaluator, which computes and caches metrics."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from core.analysis import reference
from core.analysis.dependence.period_shocks import widen_interval
from core.analysis.descriptives import EVENT_RATE, MEANS, PredictionMeans
from core.analysis.forecast_errors import get_forecast_errors, get_quantile_forecasts
from core.analysis.grade_assignment import get_grade_column, sum_grade_weights
from core.analysis.grouping import Group, Grouping
from core.analysis.selective_outcomes import lacks_flagged_outcomes
from core.analysis.subset import Subset
from core.analysis.subset_cache import SubsetCache
from core.analysis.tasks import BinaryScoreTask, Task, detect_task
from core.analysis.tasks.base import ClassificationTask
from core.analysis.thresholds.policy import DecisionPolicy, apply_threshold, build_policy, with_cutoffs
from core.analysis.thresholds.reject_rules import read_strategy_columns
from core.base.arrays import FloatArray
from core.base.concurrency import Progress, cache_on_instance, map_items
from core.base.formatting import MetricValue, NumberFormat, find_shortest_decimal
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.dataset import Dataset
from core.data.filters import Level, RowFilter
from core.settings.evaluation_config import Cutoff, CutoffRule, EvaluationConfig
from core.settings.roles import Roles
from core.stats import metrics
from core.stats.binning import Binning
from core.stats.metrics import (
    AT_THRESHOLD,
    FAMILY_BY_METRIC,
    MULTICLASS,
    ORDINAL,
    STABILITY,
    THRESHOLD_FAMILIES,
    Metric,
    MetricFamily,
)
from core.stats.metrics.impact import IMPACT, SegmentApprovals
from core.stats.metrics.matrix import OrdinalMatrix
from core.stats.metrics.threshold import flagged_rate
from core.stats.sweep import ConfusionCounts

# The input of each metric family that depends only on the rows, and not on the settings.
_INPUT_GETTERS: dict[MetricFamily[Any], Callable[[Subset, str], Any]] = {
    metrics.RANKING: Subset.get_sweep,
    metrics.CONCORDANCE: Subset.get_concordance,
    metrics.PROBABILITY: Subset.get_probabilities,
    metrics.CALIBRATION: Subset.get_probabilities,
    metrics.CONCENTRATION: lambda subset, _model: sum_grade_weights(subset),
    metrics.CLASS_PROBABILITY: Subset.get_class_scores,
    metrics.REGRESSION: Subset.get_errors,
    metrics.PREDICTION_INTERVALS: Subset.get_errors_with_limits,
    metrics.FORECAST: get_forecast_errors,
    metrics.QUANTILES: get_quantile_forecasts,
    MEANS: PredictionMeans,
}
_ALL_FAMILY_BY_METRIC = FAMILY_BY_METRIC | dict.fromkeys(MEANS.metrics, MEANS) | {EVENT_RATE: AT_THRESHOLD}
# These need no outcome, so they include every scored row.
LABEL_FREE_METRICS = (AT_THRESHOLD["flagged_rate"], AT_THRESHOLD["approval_rate"])
_APPROVAL_METRICS = (AT_THRESHOLD["approval_rate"], AT_THRESHOLD["approved_bad_rate"])
_METRICS_WITHOUT_FLAGGED_OUTCOMES = (*LABEL_FREE_METRICS, *_APPROVAL_METRICS, AT_THRESHOLD["npv"])


@dataclass(frozen=True)
class EnabledAnalyses:
    """Which analyses that read all other columns are enabled: all in the GUI, and those requested in the CLI."""

    variables: bool = True
    weak_spots: bool = True


@dataclass(frozen=True)
class Evaluator:
    """Compute and cache metrics for one dataset under one `EvaluationConfig`.

    `group` defaults to `selected_group`.
    """

    grouping: Grouping
    config: EvaluationConfig
    enabled_analyses: EnabledAnalyses = EnabledAnalyses()
    model_ranking: tuple[str, ...] = ()  # Best first. Empty for a saved analysis, which has `config.default_model`.

    @classmethod
    def from_dataset(cls, dataset: Dataset, config: EvaluationConfig) -> Evaluator:
        return cls(Grouping(SubsetCache(dataset), config.slicing), config)

    def with_config(self, config: EvaluationConfig) -> Evaluator:
        """Return an evaluator for `config` that shares this one's subset cache, and its grouping if unchanged."""
        if config.slicing == self.config.slicing:
            return replace(self, config=config)
        return replace(self, grouping=Grouping(self.grouping.subset_cache, config.slicing), config=config)

    def replace_config(self, **changes: Any) -> Evaluator:
        """Return an evaluator whose config has the fields in `changes` replaced."""
        return self.with_config(replace(self.config, **changes))

    @property
    def dataset(self) -> Dataset:
        return self.grouping.subset_cache.dataset

    @cached_property
    def task(self) -> Task:
        return detect_task(self.dataset)

    @property
    def models(self) -> tuple[str, ...]:
        return self.grouping.subset_cache.models

    @cached_property
    def model(self) -> str:
        """The active model, which the window, the report and the slides describe.

        It is the one selected, else the one saved as the default, else the champion (the best of the models that have
        a cutoff), else the best.
        """
        config = self.config
        if config.model in self.models:
            return str(config.model)
        if config.default_model and config.get_display_name(config.default_model) in self.models:
            return config.get_display_name(config.default_model)
        return min(self.model_ranking, key=lambda model: model not in config.cutoffs, default=self.models[0])

    def without_default_model(self) -> Evaluator:
        """Return an evaluator in which the first model is active unless one is selected, whatever their ranking."""
        if self.config.model in self.models or self.model == self.models[0]:
            return self
        return replace(self.replace_config(default_model=None), model_ranking=())

    @cache_on_instance
    def list_aliases(self, model: str) -> tuple[str, ...]:
        """Return `model` and its other scales, such as points and their PD, with the one that represents them first.

        That is the active model, else one with a cutoff, else the earliest column.
        """
        aliases = (other for other in self.models if other == model or self.dataset.are_same_model(model, other))
        return tuple(sorted(aliases, key=lambda alias: (alias != self.model, alias not in self.config.cutoffs)))

    @cached_property
    def distinct_models(self) -> tuple[str, ...]:
        """The models, with one representative for the scales of each: see `list_aliases`."""
        return tuple(model for model in self.models if self.list_aliases(model)[0] == model)

    @cached_property
    def per_model_evaluators(self) -> list[Evaluator]:
        """One evaluator per model, with that model active."""
        return [self.replace_config(model=model) for model in self.models]

    @property
    def comparison_model(self) -> str | None:
        """The model compared with the active one: by default the first that ranks the rows differently."""
        other_models = [model for model in self.models if model != self.model]
        if self.config.comparison_model in other_models:
            return self.config.comparison_model
        return min(other_models, key=lambda other: self.dataset.have_same_ranking(self.model, other), default=None)

    @property
    def selected_group(self) -> Group:
        return self.grouping.selected_group

    @property
    def roles(self) -> Roles:
        return self.grouping.roles

    @property
    def row_filter(self) -> RowFilter:
        return self.grouping.row_filter

    @property
    def overall_group(self) -> Group:
        return self.grouping.overall_group

    @property
    def holdout_group(self) -> Group | None:
        return self.grouping.holdout_group

    @property
    def samples(self) -> list[Group]:
        return self.grouping.samples

    @property
    def periods(self) -> list[Group]:
        return self.grouping.periods

    @property
    def folds(self) -> list[Group]:
        return self.grouping.folds

    @property
    def monitored_segments(self) -> list[Group]:
        return self.grouping.monitored_segments

    @property
    def reported_groups(self) -> list[Group]:
        return self.grouping.reported_groups

    @property
    def suggested_segment(self) -> str | None:
        """The column to segment by if the user has selected none; None if there is no candidate."""
        return self.dataset.column_index.suggested_segment if self.dataset.column_index else None

    def list_levels(self, column: str) -> Sequence[Level]:
        """Return the levels of `column` in order, as it is currently split."""
        return self.grouping.column_index.get_split(column, self.config.slicing).levels

    @property
    def subset(self) -> Subset:
        """The rows of `selected_group`."""
        return self.grouping.selected_group.subset

    @property
    def has_scores(self) -> bool:
        return isinstance(self.task, BinaryScoreTask)

    @property
    def has_outcomes(self) -> bool:
        return bool(self.subset.labeled_row_count)

    def prepare(self, progress: Progress) -> None:
        """Read the columns that the grouping needs, and precompute what every metric of the selected group needs."""
        self.grouping.prepare(progress)
        for index, model in enumerate(self.models):
            progress.report(LazyString("Evaluating"), index / len(self.models))
            self.task.precompute(self.subset, model)
        self.prepare_strategies(progress)
        self.run_bootstrap([self.selected_group], progress)

    def prepare_strategies(self, progress: Progress) -> None:
        """Partition the selected group by each model's strategy. Raise `InputError` if one does not fit the data."""
        for model in self.models if self.has_scores else ():
            if strategy := self.config.get_strategy(model):
                read_strategy_columns(self.grouping.column_index, strategy, progress)
                self.get_policy(model).get_totals(self.subset, model, by_amount=True)

    def prepare_slider(self) -> None:
        """Precompute what makes each slider step a lookup."""
        self.task.prepare_slider(self)
        self.prepare_strategies(Progress())

    def run_bootstrap(self, groups: list[Group], progress: Progress) -> None:
        """Compute the bootstrap intervals of every model on `groups`, if the bootstrap is enabled."""
        if not (self.config.resamples and self.has_scores):
            return
        tasks = list(product(self.models, groups))
        for index, (model, group) in enumerate(tasks):
            group.subset.run_bootstrap(model, self.config.resamples, progress.create_subtask(index, len(tasks)))

    @cache_on_instance
    def get_policy(self, model: str) -> DecisionPolicy:
        return build_policy(self.grouping, self.config, model)

    @property
    def threshold(self) -> float:
        return self.get_policy(self.model).threshold

    def has_review_zone(self, model: str) -> bool:
        """Return True if `model` has a review threshold. One in the config is ignored by a task with no threshold."""
        return self.has_scores and model in self.config.review_thresholds

    def apply_cutoffs(self, cutoffs: dict[str, Cutoff], required_models: tuple[str, ...]) -> Evaluator:
        """Return an evaluator with `cutoffs` applied.

        Raises `InputError` if the task has no scores, or if a rule has no solution for one of `required_models`.
        """
        if not self.has_scores:
            raise InputError(LazyString("A threshold needs the scores of one positive class."), "scores")
        evaluator = self.with_config(with_cutoffs(self.config, cutoffs))
        for model in cutoffs:
            problem = evaluator.get_policy(model).fallback_reason
            if problem and model in required_models:
                raise InputError(LazyString("“{model}”: {problem}", model=model, problem=problem), "best_for")
        for model, cutoff in cutoffs.items():
            if (
                cutoff.rule in (CutoffRule.APPROVAL_RATE, CutoffRule.BAD_RATE)
                and model in self.config.review_thresholds
            ):
                evaluator = evaluator._move_review_threshold(model, self)
        return evaluator

    def _move_review_threshold(self, model: str, previous: Evaluator) -> Evaluator:
        """Apply an approval target to the review threshold, which bounds the approved rows.

        The reject threshold of `previous` is kept if it is at least as strict as the new review threshold.
        """
        policy, choices = self.get_policy(model), self.config
        if policy.fallback_reason:
            return self
        if apply_threshold(np.array(previous.get_policy(model).threshold), policy.threshold, policy.low_is_positive):
            choices = choices.with_model(model, cutoff=Cutoff(CutoffRule.FIXED, previous.get_policy(model).threshold))
        return self.with_config(choices.with_model(model, review_threshold=policy.threshold))

    @cached_property
    def tolerance(self) -> float:
        """The regression tolerance: by default a round number near the 80th percentile of the absolute errors."""
        if self.config.tolerance is not None:
            return self.config.tolerance
        subset = self.grouping.unfiltered_subset
        if not subset.labeled_row_count:
            return 0.0
        error_quantile = subset.get_errors(self.models[0]).compute_absolute_quantile(0.8)
        return find_shortest_decimal(0.95 * error_quantile, 1.05 * error_quantile)

    def compute_within_tolerance(self, model: str) -> MetricValue:
        """Return the fraction of the selected group's predictions whose error is within `tolerance`."""
        if not self.subset.for_model(model).labeled_row_count:
            return MetricValue(None, NumberFormat.PERCENT)
        return MetricValue(
            float(self.subset.get_errors(model).compute_fraction_within(self.tolerance)), NumberFormat.PERCENT
        )

    def get_reference(self, model: str | None = None) -> reference.Reference:
        """Return the frozen reference of `model` (by default the active one) if in force, otherwise the live one."""
        model = model or self.model
        if stored := self.config.frozen.get(model):
            return reference.FrozenReference(self, model, stored)
        return reference.LiveReference(self, model)

    @cache_on_instance
    def get_binning(self, model: str) -> Binning:
        """Return the model's PSI bins: the frozen edges, else the user's, else bins fitted on the fitting rows."""
        edges = self.get_reference(model).edges
        return replace(
            self.task.build_binning(self.grouping.fitting_subset, model, edges),
            grades=self.dataset.get_model(model).grades,
        )

    @property
    def classification_task(self) -> ClassificationTask:
        assert isinstance(self.task, ClassificationTask)
        return self.task

    @cache_on_instance
    def _compute_counts(self, model: str, subset: Subset) -> ConfusionCounts:
        counts = self.classification_task.compute_counts(self, model, subset)
        threshold_probability = None
        if self.dataset.has_probabilities(model):
            threshold = np.array(self.get_policy(model).threshold)
            threshold_probability = float(self.dataset.get_model(model).to_probabilities(threshold))
        return replace(counts, threshold_probability=threshold_probability, prevalence=self.config.prevalence)

    def get_counts(self, model: str, group: Group | None = None) -> ConfusionCounts:
        """Return the confusion counts of `model` on `group`, at its threshold if it has scores."""
        return self._compute_counts(model, (group or self.selected_group).subset)

    def get_confusion_matrix(self, model: str, group: Group | None = None) -> FloatArray:
        """Return the dense confusion matrix, with actual classes as rows and predicted classes as columns."""
        return self.classification_task.compute_confusion_matrix(self, model, (group or self.selected_group).subset)

    @property
    def cutoff_metrics(self) -> list[Metric[Any]]:
        """The three metrics that summarise a cutoff, in approval terms if `config.approvals` is set."""
        keys = ("approval_rate", "approved_bad_rate") if self.config.approvals else ("flagged_rate", "precision")
        return [AT_THRESHOLD[key] for key in (*keys, "recall")]

    def is_prominent(self, metric: Metric[Any]) -> bool:
        """Return True if `metric` is one of the few that are listed first."""
        if FAMILY_BY_METRIC.get(metric) is ORDINAL:
            return metric.is_prominent and bool(self.config.class_order)
        return metric.is_prominent or (self.depends_on_threshold(metric) and metric in self.cutoff_metrics)

    def depends_on_threshold(self, metric: Metric[Any]) -> bool:
        return FAMILY_BY_METRIC.get(metric) in self.task.threshold_families

    @cached_property
    def class_ranks(self) -> tuple[int, ...] | None:
        """Each class's rank in the user's order, or in numeric order; None if the classes have no order."""
        classes, order = self.dataset.classes, self.config.class_order
        if order:
            return tuple(map(order.index, classes)) if set(classes) <= set(order) else None
        # Numeric labels are already in numeric order.
        if all(re.fullmatch(r"[-+]?[\d.]+", name) for name in classes):
            return tuple(range(len(classes)))
        return None

    def list_families(
        self, model: str, group: Group | None = None, applicable_only: bool = True
    ) -> list[MetricFamily[Any]]:
        """Return the metric families of `model` on `group`.

        Without `applicable_only`, include those whose metrics can only report why they are undefined.
        """
        families = self.task.list_families(self.dataset, model, applicable_only)
        if metrics.DIAGNOSTIC in families and (self.config.prevalence or not applicable_only):
            families.insert(families.index(metrics.DIAGNOSTIC) + 1, metrics.AT_PREVALENCE)
        if metrics.RANKING in families and self.dataset.follow_up:
            families.insert(1, metrics.CONCORDANCE)
        if MULTICLASS in families and (self.class_ranks or not applicable_only):
            families.insert(1, ORDINAL)
        if get_grade_column(self.dataset):
            families.append(metrics.CONCENTRATION)
        if self.get_reference(model).applies_to(group or self.selected_group):
            families.append(STABILITY)
        has_impact = AT_THRESHOLD in families and (self.config.approvals or not applicable_only)
        if has_impact and group and self.is_segment(group):
            families.append(IMPACT)
        return families

    def is_segment(self, group: Group) -> bool:
        """Return True if `group` is defined by the segment columns, and none of those has a role such as the date."""
        columns = self.config.slicing.segments
        return bool(columns) and tuple(group.levels) == columns and all(map(self.roles.is_plain_column, columns))

    @cache_on_instance
    def _get_segment_approvals(self, model: str, parent: Group) -> dict[Group, SegmentApprovals]:
        rates = {
            group: self.evaluate_subset(AT_THRESHOLD["approval_rate"], model, group.subset, False).value
            for group in self.grouping.get_segments(parent)
        }
        highest_rate = max(rate or 0.0 for rate in rates.values())
        return {group: SegmentApprovals(rate, highest_rate) for group, rate in rates.items()}

    def iter_metrics(
        self, model: str, group: Group | None = None, applicable_only: bool = True
    ) -> Iterator[Metric[Any]]:
        """Yield every metric of the families from `list_families`."""
        return (metric for family in self.list_families(model, group, applicable_only) for metric in family.metrics)

    @cache_on_instance
    def _with_review_as_reject(self, model: str) -> Evaluator:
        """Return an evaluator that also flags the review zone, because reviewed rows are not approved."""
        cutoff = Cutoff(CutoffRule.FIXED, self.get_policy(model).thresholds[-1])
        return self.with_config(self.config.with_model(model, cutoff=cutoff, review_threshold=None))

    def _count_strategy_approvals(self, metric: Metric[Any], model: str, subset: Subset) -> ConfusionCounts:
        """Return the input of an approval `metric` under the whole strategy of `model`."""
        policy = self.get_policy(model)
        counts = policy.get_totals(subset, model).count_approvals(policy.thresholds, metric in LABEL_FREE_METRICS)
        if subset.weights.cluster is None:
            return counts
        return flagged_rate.with_design_effect(counts, self._compute_counts(model, subset))

    def get_metric_input(self, metric: Metric[Any], model: str, subset: Subset) -> Any:
        """Return the argument for `metric.compute`, for `model` on `subset`."""
        if metric in _APPROVAL_METRICS and self.has_scores and self.get_policy(model).strategy:
            return self._count_strategy_approvals(metric, model, subset)
        if metric in _APPROVAL_METRICS and self.has_review_zone(model):
            return self._with_review_as_reject(model).get_metric_input(metric, model, subset)
        if metric in LABEL_FREE_METRICS:
            decision_counts = self.classification_task.count_decisions(self, model, subset)
            if subset.weights.cluster is None:
                return decision_counts
            return flagged_rate.with_design_effect(decision_counts, self._compute_counts(model, subset))
        if _ALL_FAMILY_BY_METRIC[metric] is ORDINAL:
            return OrdinalMatrix(subset.get_confusion_matrix(model), self.class_ranks)
        if _ALL_FAMILY_BY_METRIC[metric] in (*THRESHOLD_FAMILIES, MULTICLASS):
            return self._compute_counts(model, subset)
        return _INPUT_GETTERS[_ALL_FAMILY_BY_METRIC[metric]](subset, model)

    def lacks_flagged_outcomes(self, model: str, subset: Subset) -> bool:
        """Return True if only the rows that the threshold of `model` approves have outcomes."""
        return self.has_scores and lacks_flagged_outcomes(subset, model, self.get_policy(model).threshold)

    def evaluate_subset(
        self, metric: Metric[Any], model: str, subset: Subset, with_interval: bool = True
    ) -> MetricValue:
        """Return `metric` for `model` on `subset`. PSI needs a reference, so use `evaluate_metric` for it."""

        needs_flagged_outcomes = self.depends_on_threshold(metric) and metric not in _METRICS_WITHOUT_FLAGGED_OUTCOMES
        if needs_flagged_outcomes and self.lacks_flagged_outcomes(model, subset):
            return MetricValue(None, metric.number_format, reason=LazyString("The flagged rows have no outcomes."))

        def compute() -> MetricValue:
            return metric.evaluate(self.get_metric_input(metric, model, subset), with_interval)

        if _ALL_FAMILY_BY_METRIC[metric] not in _INPUT_GETTERS:
            return compute()
        metric_value = subset.get_or_compute((metric, model, with_interval), compute)
        bootstrap_interval = subset.bootstrap_intervals.get((model, self.config.resamples), {}).get(metric.key)
        if bootstrap_interval and with_interval:
            return replace(metric_value, low=bootstrap_interval[0], high=bootstrap_interval[1])
        return widen_interval(self.grouping, subset, model, metric, metric_value)

    def evaluate_metric(
        self, metric: Metric[Any], model: str, group: Group | None = None, with_interval: bool = True
    ) -> MetricValue:
        """Return any `metric` for `model` on `group`, or the reason why it is undefined."""
        group = group or self.selected_group
        if metric in IMPACT.metrics:
            is_overall = group in self.grouping.get_segments(self.overall_group)
            parent = self.overall_group if is_overall else self.selected_group
            return metric.evaluate(self._get_segment_approvals(model, parent)[group])
        if _ALL_FAMILY_BY_METRIC[metric] is not STABILITY:
            return self.evaluate_subset(metric, model, group.subset, with_interval)
        shift = reference.compute_shift(self, model, group)
        if shift is None:
            return MetricValue(None, reason=LazyString("These rows have no reference."))
        return metric.evaluate(shift)

    def evaluate_metrics_by_key(self, model: str, group: Group, keys: Collection[str]) -> dict[str, MetricValue]:
        """Return the metrics named in `keys` without intervals, or all metrics with intervals if `keys` is empty."""
        metrics = (
            metric
            for metric in self.iter_metrics(model, group, applicable_only=False)
            if not keys or metric.key in keys
        )
        return {metric.key: self.evaluate_metric(metric, model, group, with_interval=not keys) for metric in metrics}

    def evaluate_groups(
        self, metric: Metric[Any], model: str, groups: list[Group], with_interval: bool = True
    ) -> list[MetricValue]:
        """Return `metric` for each of `groups`, computed in parallel."""
        # Evaluate one group first, so that the shared threshold and reference are not computed by every thread.
        for group in groups[-1:]:
            self.evaluate_metric(metric, model, group, with_interval)
        row_count = sum(group.subset.row_count for group in groups)
        return map_items(lambda group: self.evaluate_metric(metric, model, group, with_interval), groups, row_count)
