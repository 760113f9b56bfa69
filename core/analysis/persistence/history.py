"""The monitoring history of a saved analysis: merging new periods into it, and reading its metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

from core.analysis.descriptives import EVENT_RATE, MEANS
from core.analysis.diagnostics import feature_history
from core.analysis.evaluator import EnabledAnalyses, Evaluator
from core.analysis.findings.finding import Finding
from core.analysis.findings.registry import collect_model_findings
from core.analysis.findings.status import compute_finding_levels
from core.analysis.grouping import Group, get_period_start
from core.analysis.monitoring.alert_snapshot import build_alert_snapshot
from core.analysis.persistence.file_month import detect_month
from core.analysis.persistence.period_merging import merge_parts
from core.analysis.persistence.period_overlap import count_daily_rows, exclude_days, find_overlap
from core.analysis.pipeline import Analysis
from core.analysis.target_selection import iter_other_targets
from core.base.arrays import sum_weights
from core.base.formatting import MetricValue, NumberFormat, format_number
from core.base.i18n import LazyString
from core.base.messages import Notice, format_name_list
from core.settings.evaluation_config import (
    Cutoff,
    CutoffRule,
    GroupingConfig,
    MonitoringHistory,
    MonitoringSeries,
    PeriodLength,
    Snapshot,
)
from core.stats.bands import sum_class_weights
from core.stats.metrics import AT_THRESHOLD, FAMILY_BY_METRIC, Metric

APPROVAL_RATE = AT_THRESHOLD["approval_rate"]
_METRIC_BY_KEY = {metric.key: metric for metric in (*FAMILY_BY_METRIC, *MEANS.metrics, EVENT_RATE)}


def _get_binning_key(snapshot: Snapshot) -> object:
    return snapshot.edges, snapshot.classes, snapshot.low_is_positive, *feature_history.get_variable_bin_keys(snapshot)


def _get_series_key(series: MonitoringSeries) -> object:
    """Return a key that is equal for two series if their periods are comparable.

    It includes the reference counts, because a refitted model keeps its column name.
    """
    reference = series.reference
    return series.column, series.outcome, _get_binning_key(reference), reference.weight_sums, frozenset(reference.where)


def describe_series_change(previous: MonitoringSeries, current: MonitoringSeries) -> LazyString:
    """Return the reason why `current` does not continue `previous`."""
    if previous.column != current.column:
        return LazyString("the model changed from “{old}” to “{new}”", old=previous.model, new=current.model)
    if previous.outcome != current.outcome:
        return LazyString("the outcome changed from “{old}” to “{new}”", old=previous.outcome, new=current.outcome)
    if _get_binning_key(previous.reference) != _get_binning_key(current.reference):
        return LazyString("the bands changed")
    return LazyString("the reference changed")


def list_period_names(history: Sequence[MonitoringSeries]) -> list[str]:
    """Return the distinct period names of all series, in chronological order."""
    return sorted(dict.fromkeys(period.name for series in history for period in series.periods), key=get_period_start)


def _find_period(series: MonitoringSeries, name: str) -> Snapshot | None:
    return next((period for period in series.periods if period.name == name), None)


def _insert_period(series: MonitoringSeries, period: Snapshot) -> MonitoringSeries:
    """Return `series` with `period` added in chronological order, replacing any period of the same name."""
    by_name = {snapshot.name: snapshot for snapshot in (*series.periods, period)}
    return replace(
        series, periods=tuple(sorted(by_name.values(), key=lambda snapshot: get_period_start(snapshot.name)))
    )


def _merge_histories(disk_history: MonitoringHistory, session_history: MonitoringHistory) -> MonitoringHistory:
    """Return the union of two histories.

    For a period in both, `disk_history` wins, because a colleague may have recomputed it.
    """
    series_by_key = {_get_series_key(series): series for series in disk_history}
    for series in session_history:
        merged = series_by_key.setdefault(_get_series_key(series), series)
        for period in series.periods:
            if _find_period(merged, period.name) is None:
                merged = _insert_period(merged, period)
        series_by_key[_get_series_key(series)] = merged
    return tuple(series_by_key.values())


def _name_undated_period(file_name: str, snapshot: Snapshot, series: MonitoringSeries) -> str:
    """Return a period name for undated data: the month in `file_name`, else its stem made unique.

    Data with the same band counts as an existing period is a rerun, and gets that period's name.
    """
    stem = Path(file_name).name.partition(".")[0] or file_name
    if month := detect_month(file_name, series.reference.name):
        return month
    if same_period := next((period for period in series.periods if period.weight_sums == snapshot.weight_sums), None):
        return same_period.name
    candidates = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
    return next(name for name in candidates if _find_period(series, name) is None)


def _with_frozen_settings(
    evaluator: Evaluator, references: Mapping[str, Snapshot], model: str, period_length: PeriodLength
) -> Evaluator:
    """Return an evaluator with the filter and strategy of the model's reference, ignoring the current view."""
    reference = references[model]
    choices = evaluator.config.with_model(model, reference=reference, review_threshold=reference.review_threshold)
    choices = choices.with_strategy(model, reference.strategy)
    if reference.threshold is not None:
        choices = choices.with_model(model, cutoff=Cutoff(CutoffRule.FIXED, reference.threshold))
    grouping_config = GroupingConfig(where=reference.where, period=period_length, segments=choices.slicing.segments)
    evaluator = evaluator.with_config(replace(choices, model=model, is_frozen=True, slicing=grouping_config))
    enabled, is_readable = evaluator.enabled_analyses, feature_history.can_read_variables(evaluator)
    # Weak spots describe all rows of the data, and so no one of several periods.
    has_weak_spots = enabled.weak_spots and is_readable and len(evaluator.grouping.dated_periods) < 2
    return replace(evaluator, enabled_analyses=EnabledAnalyses(enabled.variables and is_readable, has_weak_spots))


def _applies_to_period(finding: Finding, period: Group, periods: Sequence[Group]) -> bool:
    """Return False for an alarm that does not name `period`, if that is one of several `periods`."""
    if not finding.is_alarm or len(periods) < 2:
        return True
    if finding.is_lasting:
        return get_period_start(finding.group.name) <= get_period_start(period.name)
    return any(group.levels == period.levels for group in finding.groups)


def _take_period_snapshot(evaluator: Evaluator, group: Group) -> Snapshot:
    periods = evaluator.grouping.dated_periods
    findings = [finding for finding in collect_model_findings(evaluator) if _applies_to_period(finding, group, periods)]
    return replace(
        build_alert_snapshot(evaluator, evaluator.model, group),
        finding_levels=compute_finding_levels(evaluator, group, findings),
        variable_counts=feature_history.summarize_period_variables(evaluator, group),
    )


def _build_dated_snapshot(evaluator: Evaluator, period: Group) -> Snapshot:
    """Return the snapshot of `period`, with the counts that let a later file complete it."""
    subset = period.subset.for_model(evaluator.model)
    if evaluator.has_scores:
        positives, negatives = sum_class_weights(
            subset.get_sweep(evaluator.model), evaluator.get_binning(evaluator.model).edges
        )
        labeled_masses = tuple((positives + negatives).tolist())
    else:
        labeled_masses = (float(sum_weights(subset.weights.row_weights, subset.labeled_row_count)),)
    daily_rows = count_daily_rows(evaluator, period)
    return replace(_take_period_snapshot(evaluator, period), daily_rows=daily_rows, labeled_weight_sums=labeled_masses)


def _is_less_complete(new: Snapshot, old: Snapshot) -> bool:
    """Return True if `new` must not replace `old`, because it covers much less of the period.

    That means under half the labeled cases, or under half the rows with no more labeled cases. It occurs with a few
    stray rows of last month, or with a month's first file after its outcomes were recorded.
    """
    return new.cases < old.cases / 2 or (new.cases <= old.cases and new.rows < old.rows / 2)


@dataclass
class _HistoryChanges:
    """Messages about a history update, deduplicated because the models share their periods."""

    added_periods: dict[str, None] = field(default_factory=dict)
    messages: dict[str, LazyString] = field(default_factory=dict)

    def add_message(self, text: LazyString) -> None:
        self.messages[str(text)] = text

    def iter_notices(self) -> Iterator[Notice]:
        if self.added_periods:
            yield Notice(LazyString("Added to the history: {periods}.", periods=format_name_list(self.added_periods)))
        yield from map(Notice, self.messages.values())


def _format_period_sizes(new: Snapshot, old: Snapshot) -> dict[str, str]:
    """Return the message placeholders for the period's name and its old and new row and outcome counts."""
    sizes = {"rows": new.rows, "outcomes": new.cases, "old_rows": old.rows, "old_outcomes": old.cases}
    return {"period": new.name} | {key: format_number(size, NumberFormat.COUNT) for key, size in sizes.items()}


def _update_period(
    evaluator: Evaluator, group: Group, new: Snapshot, old: Snapshot, reference: Snapshot, changes: _HistoryChanges
) -> Snapshot:
    """Return the stored period `old` updated with `new`, the snapshot of `group`, and report it in `changes`."""
    overlap, case_weight = find_overlap(new, old), evaluator.dataset.unit_case_weight
    keep_text = LazyString(
        "The history keeps its {period} ({old_rows} rows, {old_outcomes} outcomes), because this file holds "
        "much less of it ({rows} rows, {outcomes} outcomes).",
        **_format_period_sizes(new, old),
    )
    if overlap.duplicate_days:
        group = exclude_days(evaluator, group, overlap.duplicate_days)
        if not group.subset.row_count:
            changes.add_message(keep_text)
            return old
        new = _build_dated_snapshot(evaluator, group)
    if not overlap.replaced_parts:
        period = merge_parts([*overlap.retained_parts, new], reference, case_weight)
        text = LazyString(
            "{period} was extended in the history. It had {old_rows} rows and {old_outcomes} outcomes, "
            "and now has {rows} and {outcomes}.",
            **_format_period_sizes(period, old),
        )
        changes.add_message(text)
        return period

    replaced = merge_parts(overlap.replaced_parts, reference, case_weight)
    if _is_less_complete(new, replaced):
        changes.add_message(keep_text)
        return old
    # The file with a month's outcomes often lacks its variables.
    new = replace(new, variable_counts=replaced.variable_counts | new.variable_counts)
    period = merge_parts([*overlap.retained_parts, new], reference, case_weight)
    text = LazyString(
        "{period} was replaced in the history. It had {old_rows} rows and {old_outcomes} outcomes, "
        "and now has {rows} and {outcomes}.",
        **_format_period_sizes(period, old),
    )
    changes.add_message(text)
    return period


def _record_periods(
    analysis: Analysis, evaluator: Evaluator, series: MonitoringSeries, changes: _HistoryChanges
) -> MonitoringSeries:
    """Return `series` with each period of `results`, which must be under the frozen filter and cutoff."""
    everything = evaluator.grouping.overall_group
    snapshots = {group: _build_dated_snapshot(evaluator, group) for group in evaluator.grouping.dated_periods}
    if not snapshots:
        snapshot = _take_period_snapshot(evaluator, everything)
        name = analysis.config.inputs.month or _name_undated_period(analysis.file_name, snapshot, series)
        snapshots[everything] = replace(snapshot, name=name)
    for group, period in snapshots.items():
        if old := _find_period(series, period.name):
            series = _insert_period(series, _update_period(evaluator, group, period, old, series.reference, changes))
        else:
            changes.added_periods[period.name] = None
            series = _insert_period(series, period)
    if undated_count := everything.subset.case_count - sum(group.subset.case_count for group in snapshots):
        count_text = format_number(undated_count, NumberFormat.COUNT)
        changes.add_message(LazyString("Rows with no date are in no period of the history: {n}.", n=count_text))
    return series


def _create_series(analysis: Analysis, model: str, reference: Snapshot, history: MonitoringHistory) -> MonitoringSeries:
    """Return an empty series for `model` and `reference`, with monthly periods unless days or weeks are set."""
    selected_length = analysis.evaluator.config.slicing.period
    # A quarter's entry would be replaced by each of its months in turn.
    period_length: PeriodLength = selected_length if selected_length in ("day", "week") else "month"
    column, targets = analysis.evaluator.config.get_column(model), analysis.evaluator.dataset.targets
    series = MonitoringSeries(
        column,
        model,
        analysis.load_result.roles.active_target.outcome_id,
        analysis.evaluator.task.primary_metric.key,
        period_length,
        reference,
        target=targets.active_name if targets else "",
    )
    if any(other.reference == reference and other.outcome != series.outcome for other in history):
        # The reference's metrics belong to the other outcome.
        return replace(series, reference=reference.without_outcomes())
    return series


def compute_opening_periods(analysis: Analysis, references: Mapping[str, Snapshot]) -> MonitoringHistory:
    """Return the data's periods after each reference that is being frozen, such as the out-of-time months.

    They stay outside the history until a month is added, so that trials during development start no series.
    """
    grouping, opening_series = analysis.evaluator.grouping, []
    if grouping.reference is None or not grouping.has_periods:
        return ()
    for model, reference in references.items():
        series = _create_series(analysis, model, reference, ())
        evaluator = _with_frozen_settings(analysis.evaluator, references, model, series.length)
        split = grouping.column_index.get_split(str(grouping.roles.date), evaluator.config.slicing)
        starts = [
            get_period_start(level.name)
            for (level,), _subset in grouping.subset_cache.split_subset(grouping.fitting_subset, [split])
        ]
        reference_end = max((start for start in starts if start != date.max), default=date.max)
        later_groups = [
            group for group in evaluator.grouping.dated_periods if reference_end < get_period_start(group.name)
        ]
        if later_groups:
            opening_series.append(
                replace(series, periods=tuple(_build_dated_snapshot(evaluator, group) for group in later_groups))
            )
    return tuple(opening_series)


def find_preceding_series(history: Sequence[MonitoringSeries], series: MonitoringSeries) -> MonitoringSeries | None:
    """Return the same model's previous series, else the latest series that ended before `series`, else None."""
    earlier = [other for other in reversed(history[: history.index(series)]) if other.target == series.target]
    first_start = get_period_start(series.periods[0].name)
    same_model = (other for other in earlier if other.column == series.column)
    ended_series = (other for other in earlier if get_period_start(other.periods[-1].name) < first_start)
    return next(same_model, None) or next(ended_series, None)


@dataclass(frozen=True)
class HistoryUpdate:
    """The history as saved, with notices about what the save changed."""

    history: MonitoringHistory
    notices: tuple[Notice, ...]

    def apply_to(self, analysis: Analysis) -> Analysis:
        """Return `analysis` with this history and these notices, and with `adds_to_history` cleared."""
        analysis = analysis.with_choices(
            replace(analysis.evaluator.config.with_history(self.history), adds_to_history=False)
        )
        return replace(analysis, extra_notices=(*self.notices, *analysis.extra_notices))


def update_history(
    analysis: Analysis, references: Mapping[str, Snapshot], disk_history: MonitoringHistory
) -> HistoryUpdate:
    """Merge `disk_history` with the analysis's own, and add the data's periods for each model in `references`."""
    changes = _HistoryChanges()
    series_by_key = {
        _get_series_key(series): series for series in _merge_histories(disk_history, analysis.evaluator.config.history)
    }
    _record_target(analysis, references, series_by_key, changes)
    for target_analysis in iter_other_targets(analysis) if references else ():
        evaluator = target_analysis.evaluator
        frozen = {model: snapshot for model, snapshot in evaluator.config.frozen.items() if model in evaluator.models}
        _record_target(target_analysis, frozen, series_by_key, changes)
    return HistoryUpdate(tuple(series_by_key.values()), tuple(changes.iter_notices()))


def _record_target(
    analysis: Analysis,
    references: Mapping[str, Snapshot],
    series_by_key: dict[object, MonitoringSeries],
    changes: _HistoryChanges,
) -> None:
    """Add the active target's periods to `series_by_key`, for each model in `references`."""
    opening = {
        _get_series_key(series): series
        for config in analysis.evaluator.config.models.values()
        for series in filter(None, (config.opening_series, *config.other_opening_series))
    }
    for model, reference in references.items():
        empty_series = _create_series(analysis, model, reference, tuple(series_by_key.values()))
        series = (opening | series_by_key).get(_get_series_key(empty_series), empty_series)
        evaluator = _with_frozen_settings(analysis.evaluator, references, model, series.length)
        series = _record_periods(analysis, evaluator, replace(series, target=empty_series.target), changes)
        is_new = _get_series_key(empty_series) not in series_by_key
        series_by_key[_get_series_key(empty_series)] = series
        if is_new and (previous_series := find_preceding_series(list(series_by_key.values()), series)):
            changes.add_message(
                LazyString(
                    "The history starts a new series, because {change}.",
                    change=describe_series_change(previous_series, series),
                )
            )


def get_stored_metrics(snapshot: Snapshot) -> dict[Metric[Any], MetricValue]:
    """Return every metric value that `snapshot` holds, including the approval rate."""
    values = {_METRIC_BY_KEY[key]: value for key, value in snapshot.metrics.items() if key in _METRIC_BY_KEY}
    if snapshot.approval_rate is not None:
        values[APPROVAL_RATE] = snapshot.approval_rate
    return {metric: MetricValue(value, metric.number_format) for metric, value in values.items()}


def list_visible_series(evaluator: Evaluator) -> list[MonitoringSeries]:
    """Return the active target's series of the active model, and of models that are no longer in the data."""
    history, targets = evaluator.config.history, evaluator.dataset.targets
    if targets:
        history = tuple(s for s in history if s.target == targets.active_name or s.target not in targets.names)
    return [series for series in history if series.model == evaluator.model or series.model not in evaluator.models]
