"""The summary sentences of each tab and report: headline metrics and the selected findings."""

from collections.abc import Iterable, Iterator
from functools import singledispatch
from typing import Any

from core.analysis.evaluator import Evaluator
from core.analysis.findings.degradation import Degradation, InconclusiveDegradation
from core.analysis.findings.finding import Finding
from core.analysis.findings.group_bias import GroupBias
from core.analysis.findings.model_comparison import ComparisonFinding, SecondaryDifference, SignificantLead
from core.analysis.findings.registry import collect_findings, collect_page_findings
from core.analysis.findings.score_drift import PsiFinding, ScoreDrift
from core.analysis.findings.status import with_limit_breaches
from core.analysis.grouping import Group
from core.analysis.monitoring import stability
from core.analysis.performance import segments
from core.analysis.performance.confusion import find_top_misclassifications
from core.analysis.performance.cross_validation import summarize_folds
from core.analysis.tasks import (
    BinaryLabelTask,
    BinaryScoreTask,
    ForecastTask,
    MulticlassLabelTask,
    RegressionTask,
    Task,
)
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.base.messages import format_name_list
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.data.filters import format_filter
from core.stats.metrics import AT_THRESHOLD, MULTICLASS, RANKING, REGRESSION, Metric, MetricFamily
from core.views.diagnostics import summaries as diagnostic_summaries
from core.views.findings import format_findings
from core.views.forecast.sentences import summarize_errors
from core.views.phrases import (
    format_cutoff_effect,
    format_decision_rule,
    format_group_name,
    format_zone_rule,
    format_zone_shares,
    to_mid_sentence_case,
)
from core.views.targets.tables import introduce_targets

_MAX_BRIEF_SENTENCES = 8


def _format_metrics(evaluator: Evaluator, family: MetricFamily[Any], *keys: str) -> dict[str, str]:
    """Return the active model's formatted value for each metric key of `family` in `keys`."""
    return {key: evaluator.evaluate_metric(family[key], evaluator.model).text for key in keys}


def _describe_selected_rows(evaluator: Evaluator) -> Iterator[str]:
    """Yield sentences that name the sample and the filter that the metrics refer to."""
    selected_group = evaluator.selected_group
    values = {
        "name": format_group_name(selected_group),
        "n": format_number(selected_group.subset.case_count, NumberFormat.COUNT),
    }
    if (
        selected_group is evaluator.holdout_group
        and detect_sample_kind(str(selected_group.name)) is SampleKind.OUT_OF_TIME
    ):
        yield _("These figures are for the out-of-time sample “{name}” (rows: {n}).", **values)
    elif selected_group is evaluator.holdout_group:
        yield _("These figures are for the held-out sample “{name}” (rows: {n}).", **values)
    elif selected_group.name:
        yield _("These figures are for the sample “{name}” (rows: {n}).", **values)
    elif len(evaluator.samples) > 1:
        yield _(
            "These figures pool the samples {names}.", names=format_name_list(map(format_group_name, evaluator.samples))
        )
    if (
        selected_group.name
        and selected_group.subset.labeled_row_count
        and selected_group.subset.labeled_case_count < selected_group.subset.case_count
    ):
        yield _(
            "Of these, {n} have an outcome.",
            n=format_number(selected_group.subset.labeled_case_count, NumberFormat.COUNT),
        )
    if evaluator.row_filter:
        yield _("Only rows with {filter} are counted.", filter=format_filter(evaluator.row_filter))


def _describe_zones(evaluator: Evaluator) -> Iterator[str]:
    """Yield the decision rule and the share of each zone, if the active model has a review zone or a strategy."""
    if evaluator.has_review_zone(evaluator.model) or (
        evaluator.has_scores and evaluator.config.get_strategy(evaluator.model)
    ):
        yield _(
            "{rule}. {effect}.", rule=format_zone_rule(evaluator, evaluator.model), effect=format_zone_shares(evaluator)
        )


def _describe_unlabeled_data(evaluator: Evaluator) -> Iterator[str]:
    yield _("No row has an outcome.")
    if evaluator.has_scores and evaluator.model not in evaluator.config.review_thresholds:
        yield _(
            "{rule}: {effect}.",
            rule=format_decision_rule(evaluator, evaluator.model),
            effect=format_cutoff_effect(evaluator),
        )


@singledispatch
def _describe_task(task: Task, evaluator: Evaluator) -> Iterator[str]:
    """Yield the summary sentences of the active model. Each task registers its own."""
    raise NotImplementedError(f"No summary is registered for {type(task).__name__}.")


@_describe_task.register
def _describe_regression(task: RegressionTask, evaluator: Evaluator) -> Iterator[str]:
    yield _(
        "“{model}” has an MAE of {mae}, and {share} of rows are within ±{tolerance}.",
        model=evaluator.model,
        share=evaluator.compute_within_tolerance(evaluator.model).text,
        tolerance=format_number(evaluator.tolerance, NumberFormat.AMOUNT),
        **_format_metrics(evaluator, REGRESSION, "mae"),
    )


@_describe_task.register
def _describe_forecast(task: ForecastTask, evaluator: Evaluator) -> Iterator[str]:
    yield from _describe_regression(task, evaluator)
    yield from summarize_errors(evaluator)


@_describe_task.register
def _describe_multiclass(task: MulticlassLabelTask, evaluator: Evaluator) -> Iterator[str]:
    model, classes = evaluator.model, evaluator.dataset.classes
    yield _(
        "“{model}” has an accuracy of {accuracy}.", model=model, **_format_metrics(evaluator, MULTICLASS, "accuracy")
    )
    for mistake in find_top_misclassifications(evaluator, 1):
        yield _(
            "Its most frequent error is to predict “{actual}” as “{predicted}” ({share} of that class).",
            actual=classes[mistake.actual],
            predicted=classes[mistake.predicted],
            share=mistake.share_of_actual,
        )


def _format_decision_rates(evaluator: Evaluator, rule: object) -> str:
    if evaluator.lacks_flagged_outcomes(evaluator.model, evaluator.subset):
        texts = _format_metrics(evaluator, AT_THRESHOLD, "flagged_rate")
        return _("{rule}: that flags {flagged_rate} of rows, which have no outcomes.", rule=rule, **texts)
    return _(
        "{rule}: that flags {flagged_rate} of rows, with a recall of {recall} and a precision of {precision}.",
        rule=rule,
        **_format_metrics(evaluator, AT_THRESHOLD, "flagged_rate", "recall", "precision"),
    )


@_describe_task.register
def _describe_binary_labels(task: BinaryLabelTask, evaluator: Evaluator) -> Iterator[str]:
    yield _format_decision_rates(evaluator, format_name_list([evaluator.model]))


@_describe_task.register
def _describe_binary_scores(task: BinaryScoreTask, evaluator: Evaluator) -> Iterator[str]:
    metric_texts = _format_metrics(evaluator, RANKING, "roc_auc", "ks")
    yield _("“{model}” has an AUC of {roc_auc} and a KS of {ks}.", model=evaluator.model, **metric_texts)
    rule, has_steps = format_decision_rule(evaluator, evaluator.model), evaluator.config.get_strategy(evaluator.model)
    yield _format_decision_rates(evaluator, _("{rule}, by itself", rule=rule) if has_steps else rule)
    if evaluator.config.approvals:
        rates = _format_metrics(evaluator, AT_THRESHOLD, "approval_rate", "approved_bad_rate")
        if has_steps:
            yield _(
                "The whole strategy approves {approval_rate} of rows, and their bad rate is {approved_bad_rate}.",
                **rates,
            )
        else:
            yield _("It approves {approval_rate} of rows, and their bad rate is {approved_bad_rate}.", **rates)


def describe_performance(evaluator: Evaluator) -> Iterator[str]:
    """Yield the sentences that give the active model's main metrics."""
    if not evaluator.has_outcomes:
        return _describe_unlabeled_data(evaluator)
    return _describe_task(evaluator.task, evaluator)


def _describe_frozen_cutoff_rate(evaluator: Evaluator) -> Iterator[str]:
    """Yield the share of rows that the same cutoff approved or flagged in the frozen reference, if stored."""
    frozen = evaluator.get_reference().get_frozen_snapshot()
    if frozen is None or (share := stability.get_stored_metric(frozen, evaluator.cutoff_metrics[0])) is None:
        return
    if evaluator.config.approvals:
        yield _("In “{baseline}” the same cutoff approved {approved}.", baseline=frozen.name, approved=share)
    else:
        yield _("In “{baseline}” the same cutoff flagged {flagged}.", baseline=frozen.name, flagged=share)


def describe_folds(evaluator: Evaluator, models: Iterable[str]) -> Iterator[str]:
    """Yield the mean and SD of the primary metric across folds, for each of `models`."""
    metric = evaluator.task.primary_metric
    for fold_summary in filter(None, (summarize_folds(evaluator, model, metric) for model in models)):
        mean, sd = (format_number(value, metric.number_format) for value in (fold_summary.mean, fold_summary.sd))
        values = {
            "n": fold_summary.fold_count,
            "model": fold_summary.model,
            "metric": to_mid_sentence_case(metric.name),
            "mean": mean,
            "sd": sd,
        }
        yield _("Over {n} folds, the {metric} of “{model}” is {mean} ± {sd} (mean ± SD).", **values)


def select_best_model_comparisons(comparisons: list[Finding]) -> list[Finding]:
    """Return the comparisons that involve the best model: significant differences first, caveats last."""
    best_model_findings = [
        finding for finding in comparisons if comparisons[0].model in (finding.model, finding.against)
    ]
    return sorted(
        best_model_findings,
        key=lambda finding: (isinstance(finding, SecondaryDifference), not isinstance(finding, SignificantLead)),
    )


def _select_summary_findings(evaluator: Evaluator) -> list[Finding]:
    """Return the best model's comparisons, then every alarm, then the active model's other findings."""
    findings = with_limit_breaches(evaluator, collect_findings(evaluator))
    comparisons: list[Finding] = [finding for finding in findings if isinstance(finding, ComparisonFinding)]
    other_findings = [finding for finding in findings if not isinstance(finding, ComparisonFinding)]
    alarms = [finding for finding in other_findings if finding.is_alarm]
    # Models that score the same rows drift together, so each shifted group is reported once.
    shifted_groups = {
        finding.group for finding in alarms if isinstance(finding, ScoreDrift) and finding.model == evaluator.model
    }

    def is_duplicate_shift(finding: Finding) -> bool:
        return isinstance(finding, ScoreDrift) and finding.model != evaluator.model and finding.group in shifted_groups

    notes = (finding for finding in other_findings if not finding.is_alarm and finding.model == evaluator.model)
    return [
        *select_best_model_comparisons(comparisons),
        *(finding for finding in alarms if not is_duplicate_shift(finding)),
        *notes,
    ]


def sort_active_model_first(evaluator: Evaluator) -> list[str]:
    return sorted(evaluator.models, key=lambda model: model != evaluator.model)


def summarize_comparison(evaluator: Evaluator) -> list[str]:
    return format_findings(select_best_model_comparisons(collect_page_findings(evaluator, "compare")))


def summarize_calibration(evaluator: Evaluator) -> list[str]:
    return format_findings(
        finding
        for model in sort_active_model_first(evaluator)
        for finding in collect_page_findings(evaluator, "calibration", model)
    )


def summarize_cutoff(evaluator: Evaluator) -> list[str]:
    return [*_describe_zones(evaluator), *format_findings(collect_page_findings(evaluator, "cutoff"))]


def describe_cutoff(evaluator: Evaluator) -> str:
    """Return the active model's decision rule with its effect."""
    return _format_decision_rates(evaluator, format_decision_rule(evaluator, evaluator.model))


def _describe_metric_range(evaluator: Evaluator, groups: list[Group], metric: Metric[Any]) -> list[str]:
    """Return a sentence naming the groups with the lowest and highest `metric`, or [] if under two have a value."""
    group_values = zip(
        groups, evaluator.evaluate_groups(metric, evaluator.model, groups, with_interval=False), strict=True
    )
    ranked = sorted((pair for pair in group_values if pair[1].value is not None), key=lambda pair: pair[1].value or 0.0)
    if len(ranked) < 2:
        return []
    (lowest, low), (highest, high) = ranked[0], ranked[-1]
    values = {"low": low, "lowest": format_group_name(lowest), "high": high, "highest": format_group_name(highest)}
    sentence = _(
        "The {metric} of “{model}” runs from {low} in “{lowest}” to {high} in “{highest}”.",
        model=evaluator.model,
        metric=to_mid_sentence_case(metric.name),
        **values,
    )
    return [sentence]


def summarize_stability(evaluator: Evaluator) -> list[str]:
    model_findings = collect_page_findings(evaluator, "stability")
    if not isinstance(evaluator.task, RegressionTask) or not evaluator.has_outcomes:
        return format_findings(model_findings)
    # For regression, report the error findings of every model, as the charts do. PSI is reported only as an alarm.
    error_findings = [
        finding
        for model in sort_active_model_first(evaluator)
        for finding in collect_page_findings(evaluator, "stability", model)
        if isinstance(finding, Degradation | GroupBias)
    ]
    range_sentences = []
    if not any(finding in error_findings for finding in model_findings):
        range_sentences = _describe_metric_range(
            evaluator, stability.list_trend_groups(evaluator), evaluator.task.primary_metric
        )
    other_findings = [finding for finding in model_findings if finding not in error_findings]
    if range_sentences or error_findings:
        other_findings = [
            finding for finding in other_findings if finding.is_alarm or not isinstance(finding, PsiFinding)
        ]
    return [*range_sentences, *format_findings([*error_findings, *other_findings])]


def summarize_segments(evaluator: Evaluator) -> list[str]:
    groups = segments.get_segment_groups(evaluator)[1]
    if groups is evaluator.folds:
        return list(describe_folds(evaluator, [evaluator.model]))
    if evaluator.monitored_segments:
        # Monitored segments are tested against the reference segment, not against each other.
        return summarize_stability(evaluator)
    segment_findings = collect_page_findings(evaluator, "segments")
    if any(not isinstance(finding, InconclusiveDegradation) for finding in segment_findings):
        return format_findings(segment_findings)
    range_sentences = _describe_metric_range(evaluator, groups, evaluator.task.primary_metric)
    if range_sentences and not segment_findings:
        return [_("{span} No segment is clearly worse.", span=range_sentences[0])]
    return [*range_sentences, *format_findings(segment_findings)]


def build_introduction(evaluator: Evaluator) -> list[str]:
    return [
        *_describe_selected_rows(evaluator),
        *describe_performance(evaluator),
        *_describe_zones(evaluator),
        *_describe_frozen_cutoff_rate(evaluator),
    ]


def build_report_summary(evaluator: Evaluator) -> list[str]:
    """Return the sentences that open a report: the rows used, headline metrics and findings."""
    selected_findings = _select_summary_findings(evaluator)
    # Diagnostic findings go after the last alarm, before the findings that are not alarms.
    split_index = max(
        (position for position, finding in enumerate(selected_findings, 1) if finding.is_alarm),
        default=len(selected_findings),
    )
    finding_sentences = [
        *format_findings(selected_findings[:split_index]),
        *diagnostic_summaries.summarize_diagnostics(evaluator),
        *format_findings(selected_findings[split_index:]),
    ]
    introduction = [*introduce_targets(evaluator), *build_introduction(evaluator)]
    return [*introduction, *describe_folds(evaluator, evaluator.models), *finding_sentences]


def build_brief_summary(evaluator: Evaluator) -> list[str]:
    """Return at most `_MAX_BRIEF_SENTENCES` sentences for a one-page report.

    The active model's alarms come before other findings, so that truncation does not drop them.
    """
    selected_findings = sorted(
        _select_summary_findings(evaluator),
        key=lambda finding: not (finding.is_alarm and finding.model == evaluator.model),
    )
    causes = format_findings(diagnostic_summaries.get_top_alarms(evaluator))
    other_sentences = [
        *introduce_targets(evaluator),
        *build_introduction(evaluator),
        *describe_folds(evaluator, [evaluator.model]),
        *format_findings(selected_findings),
    ]
    return [*other_sentences[: _MAX_BRIEF_SENTENCES - len(causes)], *causes]
