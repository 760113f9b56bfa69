"""Reduces the references, history and filters of an analysis to what describes groups of people."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from core.analysis.evaluator import Evaluator
from core.analysis.privacy.binning import (
    MIN_GROUP_ROWS,
    BinMerge,
    estimate_row_counts,
    merge_variable_bins,
    select_edges,
)
from core.analysis.privacy.identifiers import is_account_number, is_identifier, lists_people
from core.analysis.privacy.individuals import find_individuals
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice, format_name_list
from core.data.filters import BLANK, UNREADABLE
from core.settings.analysis_config import ReportCard
from core.settings.evaluation_config import Condition, EvaluationConfig, ModelConfig, MonitoringSeries, Snapshot
from core.settings.feature_snapshots import VariableBins, VariableSnapshot


@dataclass(frozen=True)
class _MergePlan:
    """The merges that one reference needs. The periods of its series get the same, so that they stay comparable."""

    edges: tuple[float, ...]
    band_merge: BinMerge
    variable_bins: Mapping[str, VariableBins]
    variable_merges: Mapping[str, BinMerge]


def _merge_bands(reference: Snapshot, typed_edges: Collection[float]) -> tuple[tuple[float, ...], BinMerge]:
    """Return the score edges that may be stored, and the mapping to their bands."""
    if reference.classes:
        return reference.edges, BinMerge(tuple(range(len(reference.weight_sums))))
    edges = sorted(set(reference.edges), reverse=not reference.low_is_positive)
    is_selected = select_edges(estimate_row_counts(reference.weight_sums, reference.rows)[:-1])
    is_kept = [selected or edge in typed_edges for edge, selected in zip(edges, is_selected, strict=True)]
    kept_edges = sorted(edge for edge, keep in zip(edges, is_kept, strict=True) if keep)
    return tuple(kept_edges), BinMerge.from_kept_edges(is_kept, trailing_bin_count=1)


def _merge_variable(variable: VariableSnapshot, plan: _MergePlan, row_count: float) -> VariableSnapshot:
    merge, row_counts = plan.variable_merges[variable.bins.column], estimate_row_counts(variable.weight_sums, row_count)
    usual_shares = []
    for share in variable.usual_shares:
        channel_merge = plan.variable_merges.get(share.channel)
        if channel_merge is None or not 0 <= share.channel_bin < len(channel_merge.new_indices):
            continue
        if channel_merge.is_unchanged(share.channel_bin) and merge.is_unchanged(share.bin):
            channel_bin = channel_merge.new_indices[share.channel_bin]
            usual_shares.append(replace(share, channel_bin=channel_bin, bin=merge.new_indices[share.bin]))
    return replace(
        variable,
        bins=plan.variable_bins[variable.bins.column],
        weight_sums=merge.sum(variable.weight_sums),
        event_rates=merge.average(variable.event_rates, variable.weight_sums, row_counts),
        effects=tuple(effect or 0.0 for effect in merge.average(variable.effects, variable.weight_sums, row_counts)),
        usual_shares=tuple(usual_shares),
    )


class Anonymizer:
    """Anonymizes stored settings, using the loaded data as evidence of which values are people.

    Anonymizing twice changes nothing, and equal references stay equal, so a history keeps its series.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._profile = evaluator.grouping.column_index.type_resolver.profile
        self._individuals = find_individuals(evaluator)
        self._variable_edges = evaluator.config.variable_edges

    def _names_person(self, column: str, values: Collection[str]) -> bool:
        if any(is_identifier(column, value, is_common=True) for value in values):
            return True
        return column in self._profile.columns and lists_people(column, set(self._profile[column].cells) - {""})

    def _is_personal(self, condition: Condition) -> bool:
        values = set(condition.values) - {BLANK, UNREADABLE}
        if condition.operator not in ("=", "!="):
            values = set(filter(is_account_number, values))
        return bool(values) and self._names_person(condition.column, values)

    def _filter_conditions(self, conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        return tuple(condition for condition in conditions if not self._is_personal(condition))

    def reject_personal_filters(self, config: EvaluationConfig, cards: Iterable[ReportCard]) -> None:
        """Raise InputError if a filter, rule or cutoff selects a person. Dropping it would change the figures."""
        stored_conditions = {condition for reference in config.frozen.values() for condition in reference.where}
        conditions, baselines = set(config.slicing.where) - stored_conditions, [config.slicing.baseline]
        for card in cards:
            conditions.update(card.slicing.where)
            baselines.append(card.slicing.baseline)
        conditions.update(condition for rule in config.reject_rules for condition in rule.conditions)
        for model_config in config.models.values():
            conditions.update(condition for cutoff in model_config.segment_cutoffs for condition in cutoff.conditions)
        for baseline in baselines:
            if baseline and baseline.column and baseline.level:
                conditions.add(Condition(baseline.column, "=", (baseline.level,)))
        for condition in filter(self._is_personal, sorted(conditions)):
            text = LazyString(
                "A saved analysis holds nothing that identifies a person. Remove the selection by “{column}” to save.",
                column=condition.column,
            )
            raise InputError(text)

    def build_notices(self, config: EvaluationConfig) -> tuple[Notice, ...]:
        """Return a notice if `anonymize` removes a filter that an earlier release stored with a reference."""
        conditions = (condition for reference in config.frozen.values() for condition in reference.where)
        columns = {condition.column for condition in conditions if self._is_personal(condition)}
        if not columns:
            return ()
        text = LazyString(
            "The saved filter on {columns} identified a person. It was removed, and no longer applies to the history.",
            columns=format_name_list(sorted(columns)),
        )
        return (Notice(text),)

    def _plan_merges(self, reference: Snapshot, typed_edges: Collection[float]) -> _MergePlan:
        variable_bins, variable_merges = {}, {}
        for variable in reference.variables:
            column, row_counts = variable.bins.column, estimate_row_counts(variable.weight_sums, reference.rows)
            variable_bins[column], variable_merges[column] = merge_variable_bins(
                variable.bins, row_counts, self._individuals, self._variable_edges.get(column, ())
            )
        return _MergePlan(*_merge_bands(reference, typed_edges), variable_bins, variable_merges)

    def _anonymize_snapshot(self, snapshot: Snapshot, plan: _MergePlan) -> Snapshot:
        row_counts, merge, edges = estimate_row_counts(snapshot.weight_sums, snapshot.rows), plan.band_merge, plan.edges
        if snapshot.classes:
            # Each period lists its own classes.
            edges, merge = _merge_bands(snapshot, ())
        labeled_masses = snapshot.labeled_weight_sums
        if len(labeled_masses) > 1:
            labeled_masses = merge.sum((*labeled_masses, 0.0))[:-1]
        snapshot = replace(
            snapshot,
            edges=edges,
            weight_sums=merge.sum(snapshot.weight_sums),
            event_rates=merge.average(snapshot.event_rates, snapshot.weight_sums, row_counts),
            labeled_weight_sums=labeled_masses,
            parts=tuple(self._anonymize_snapshot(part, plan) for part in snapshot.parts),
            where=self._filter_conditions(snapshot.where),
            variables=tuple(_merge_variable(variable, plan, snapshot.rows) for variable in snapshot.variables),
            variable_counts={
                column: replace(counts, weight_sums=plan.variable_merges[column].sum(counts.weight_sums))
                for column, counts in snapshot.variable_counts.items()
            },
        )
        if row_counts.sum() >= MIN_GROUP_ROWS:
            return snapshot
        # The means of so few rows are their scores and outcomes.
        return replace(snapshot, metrics={}, variance=None, flagged=None, score_moments=None, variable_counts={})

    def _anonymize_with_periods(
        self, reference: Snapshot, periods: tuple[Snapshot, ...], typed_edges: Collection[float]
    ) -> tuple[Snapshot, tuple[Snapshot, ...]]:
        # One merge can call for another, so this repeats until the reference is stable.
        while True:
            plan = self._plan_merges(reference, typed_edges)
            periods = tuple(self._anonymize_snapshot(period, plan) for period in periods)
            previous_reference, reference = reference, self._anonymize_snapshot(reference, plan)
            if reference == previous_reference:
                return reference, periods

    def _anonymize_model(self, config: ModelConfig) -> ModelConfig:
        typed_edges = config.psi_edges or ()

        def anonymize_series(series: MonitoringSeries) -> MonitoringSeries:
            reference, periods = self._anonymize_with_periods(series.reference, series.periods, typed_edges)
            return replace(series, reference=reference, periods=periods)

        return replace(
            config,
            reference=config.reference and self._anonymize_with_periods(config.reference, (), typed_edges)[0],
            opening_series=config.opening_series and anonymize_series(config.opening_series),
            history=tuple(map(anonymize_series, config.history)),
            other_references=tuple(
                self._anonymize_with_periods(reference, (), typed_edges)[0] for reference in config.other_references
            ),
            other_opening_series=tuple(map(anonymize_series, config.other_opening_series)),
        )

    def anonymize(self, config: EvaluationConfig) -> EvaluationConfig:
        """Return `choices` without anything that identifies a person."""
        models = {column: self._anonymize_model(config) for column, config in config.models.items()}
        slicing = replace(config.slicing, where=self._filter_conditions(config.slicing.where))
        return replace(config, models=models, slicing=slicing)
