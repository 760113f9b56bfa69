"""Row-level results: which rows to list, in what order, and the decision on each."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.analysis.comparison.swap_analysis import get_swap_thresholds, select_champion_and_challenger
from core.analysis.evaluator import Evaluator
from core.analysis.performance import strategy
from core.analysis.tasks.base import ResultColumn
from core.analysis.thresholds.policy import ZONE_NAMES, Zone, apply_threshold
from core.analysis.thresholds.routing import Step, format_rule, get_step_indices, list_steps
from core.base.arrays import Array, BoolArray, RowSelection, take
from core.base.i18n import LazyString, _
from core.base.sorting import sort_indices
from core.data.filters import format_filter


@dataclass(frozen=True)
class ListingFilter:
    """Which rows of the selected group to list.

    For a "cell", `first` and `second` are the actual and the predicted class. For a "swap", they say whether the
    champion and the challenger flag the row.
    """

    kind: Literal["errors", "all", "cell", "swap", "zone"] = "errors"
    first: int = 0
    second: int = 0
    zone: Zone = Zone.REJECT

    def describe(self, evaluator: Evaluator) -> str:
        """Return the filter's description in the current language."""
        classes = evaluator.dataset.class_names
        if self.kind == "cell":
            return _(
                "Actual “{actual}”, predicted “{predicted}”", actual=classes[self.first], predicted=classes[self.second]
            )
        if self.kind == "swap":
            first, second = (_("flags") if is_flagged else _("clears") for is_flagged in (self.first, self.second))
            champion, challenger = select_champion_and_challenger(evaluator)
            return f"{champion}: {first}; {challenger}: {second}"
        if self.kind == "zone":
            return _("Zone: {name}", name=ZONE_NAMES[self.zone])
        if self.kind == "all" or not evaluator.has_outcomes:
            return _("All rows")
        return _("Misclassified") if classes else _("Outside the tolerance")


def get_added_headings(evaluator: Evaluator, column_names: Collection[str]) -> list[str]:
    """Return the headings of the added columns, suffixed where they clash with `column_names`."""
    headings = [_("Line"), str(evaluator.task.result_heading), _("Result")]
    if strategy.is_strategy_enabled(evaluator):
        headings.append(_("Zone"))
        if evaluator.config.get_strategy(evaluator.model):
            headings.append(_("Decided by"))
    return [f"{name} (Scorelens)" if name in column_names else name for name in headings]


def _mask_column(column: ResultColumn, keep_mask: BoolArray, fill_label: str | LazyString) -> ResultColumn:
    """Return `column` with the rows outside `keep_mask` set to NaN, or to `fill_label` if it holds labels."""
    if column.labels is None:
        return ResultColumn(np.where(keep_mask, column.values, np.nan))
    return ResultColumn(np.where(keep_mask, column.values, np.int32(len(column.labels))), (*column.labels, fill_label))


def _get_step_label(step: Step) -> str | LazyString:
    if step.rule:
        return format_rule(step.rule)
    if step.segment:
        return LazyString("Cutoff where {filter}", filter=format_filter(step.segment.conditions))
    return LazyString("Decision matrix") if step.zone else LazyString("General cutoff")


def _build_zone_columns(evaluator: Evaluator, selection: RowSelection) -> list[ResultColumn]:
    """Return each row's zone and, if the strategy has several steps, the one that decides it."""
    dataset, policy = evaluator.dataset, evaluator.get_policy(evaluator.model)
    zone_indices = policy.assign_row_zones(dataset, evaluator.model, selection)
    columns = [ResultColumn(zone_indices, tuple(ZONE_NAMES[zone] for zone in policy.zones))]
    if policy.strategy:
        step_indices = get_step_indices(dataset, evaluator.model, policy.strategy)[selection]
        columns.append(ResultColumn(step_indices, tuple(map(_get_step_label, list_steps(policy.strategy)))))
    is_decided = zone_indices >= 0
    if dataset.population is not None:
        is_decided &= dataset.population[selection]
    return [_mask_column(column, is_decided, "") for column in columns]


def build_result_columns(evaluator: Evaluator, row_indices: Array) -> list[ResultColumn]:
    """Return the decision, result and (if used) zone columns for `row_indices`.

    A row that the metrics exclude still gets its decision and its zone.
    """
    dataset = evaluator.dataset
    decisions, outcomes = evaluator.task.build_result_columns(evaluator, row_indices)
    zones = _build_zone_columns(evaluator, row_indices) if strategy.is_strategy_enabled(evaluator) else []
    labeled = dataset.get_labeled_mask(evaluator.model)
    if dataset.follow_up:
        outcomes = _mask_column(outcomes, ~dataset.follow_up.is_censored[row_indices], LazyString("censored"))
    if labeled is None:
        return [decisions, outcomes, *zones]
    is_decided = dataset.compute_prediction_mask(dataset.get_model(evaluator.model).values[row_indices])
    if dataset.population is not None:
        is_decided &= dataset.population[row_indices]
    decisions = _mask_column(decisions, is_decided, "")
    return [decisions, _mask_column(outcomes, labeled[row_indices], LazyString("left out")), *zones]


def to_row_mask(evaluator: Evaluator, selection: RowSelection) -> BoolArray:
    """Convert `selection` to a boolean mask over all rows of the dataset."""
    mask = np.zeros(evaluator.dataset.rows_read, bool)
    mask[selection] = True
    return mask


def compute_listing_mask(evaluator: Evaluator, listing_filter: ListingFilter) -> BoolArray:
    """Return the dataset-wide mask of the selected group's rows that pass `listing_filter`.

    If no row is labeled there are no errors to list, so any filter but a zone passes all rows.
    """
    dataset = evaluator.dataset
    if listing_filter.kind == "zone":
        policy = evaluator.get_policy(evaluator.model)
        # The last entry is for index -1, a row in no zone.
        is_listed = np.array([*(zone is listing_filter.zone for zone in policy.zones), False])
        is_in_zone = is_listed[policy.assign_row_zones(dataset, evaluator.model, slice(None))]
        return np.asarray(to_row_mask(evaluator, evaluator.subset.row_selection) & is_in_zone)
    if listing_filter.kind == "all" or not evaluator.has_outcomes:
        return to_row_mask(evaluator, evaluator.subset.row_selection)
    mask = to_row_mask(evaluator, evaluator.subset.for_model(evaluator.model).labeled_rows)
    if listing_filter.kind == "errors":
        return mask & evaluator.task.compute_error_mask(evaluator)
    if listing_filter.kind == "cell":
        actual, predicted = evaluator.classification_task.get_class_indices(evaluator, slice(None))
        return np.asarray(mask & (actual == listing_filter.first) & (predicted == listing_filter.second))
    mask = to_row_mask(evaluator, evaluator.subset.common.labeled_rows)
    decisions = listing_filter.first, listing_filter.second
    for (name, threshold), is_flagged in zip(get_swap_thresholds(evaluator), decisions, strict=True):
        model = dataset.get_model(name)
        mask &= apply_threshold(model.values, threshold, model.low_is_positive) == is_flagged
    return mask


def sort_rows_by_error(evaluator: Evaluator) -> Array:
    """Return the selected group's row indices, worst prediction first and unlabeled rows last.

    The order is independent of the threshold, which only filters it.
    """
    dataset, subset = evaluator.dataset, evaluator.subset.for_model(evaluator.model)

    def compute() -> Array:
        correctness = evaluator.task.compute_correctness(dataset, evaluator.model)
        correctness[subset.unlabeled_rows] = np.nan
        return subset.to_dataset_indices(sort_indices(take(correctness, subset.row_selection)))

    return subset.get_or_compute((sort_rows_by_error, evaluator.model), compute)
