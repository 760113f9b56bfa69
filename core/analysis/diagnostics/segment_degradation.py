"""Segment-level changes: weak spots of the reference that grew, and segments that have degraded since."""

from dataclasses import dataclass, replace

import numpy as np

from core.analysis.diagnostics.auc_decomposition import AucChange, compute_auc_change
from core.analysis.diagnostics.clauses import ClauseMatcher
from core.analysis.diagnostics.feature_binning import get_binned_variables
from core.analysis.diagnostics.feature_summary import get_focus_group, has_frozen_reference, list_compared_groups
from core.analysis.diagnostics.weak_spots import WeakSpot, find_weak_spots
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.performance import risk_curves
from core.analysis.subset import Subset
from core.analysis.tasks import detect_task
from core.base.arrays import Array, BoolArray, FloatArray, find_true_indices
from core.base.concurrency import Progress, cache_on_instance
from core.settings.feature_snapshots import RiskCurve
from core.stats.case_mix import compute_binned_auc
from core.stats.crosstab import cross_tabulate
from core.stats.differences import run_welch_test
from core.stats.metrics.ranking import roc_auc
from core.stats.weak_spots.slice_test import SliceMetric, SliceTest, SliceTestResult

_ALPHA = 0.01


@dataclass(frozen=True)
class SegmentDegradation:
    """A weak spot of `group` that is significantly worse than the same slice of the reference."""

    group: Group
    spot: WeakSpot
    reference_name: str
    reference_result: SliceTestResult  # The same slice in the reference.


def _compute_spot_mask(evaluator: Evaluator, subset: Subset, spot: WeakSpot) -> BoolArray:
    return ClauseMatcher(evaluator.grouping.column_index, get_binned_variables(evaluator).variables, subset).match(
        spot.clauses
    )


def _assign_regions(evaluator: Evaluator, subset: Subset, spots: tuple[WeakSpot, ...]) -> Array:
    """Return each labeled row's region: the 1-based index of the first of `spots` that contains it, else 0."""
    region_codes = np.zeros(subset.labeled_row_count, np.int8)
    for number, spot in reversed(list(enumerate(spots, 1))):
        region_codes[_compute_spot_mask(evaluator, subset, spot)] = number
    return region_codes


def _compute_expected_auc_by_region(
    subset: Subset, model: str, region_codes: Array, region_curves: list[RiskCurve]
) -> float:
    """Return the AUC that `subset` would have if each region followed its own curve in `region_curves`."""
    pools = risk_curves.get_score_pools(subset, model)
    pool_indices = pools.edges[:-1].searchsorted(subset.get_sort_keys(model))
    weight_sums = cross_tabulate(
        (region_codes, pool_indices), (len(region_curves), len(pools.keys)), subset.weights.row_weights
    )
    events: FloatArray = (
        weight_sums * np.array([risk_curves.predict_risk(curve, pools.keys) for curve in region_curves])
    ).sum(axis=0)
    return compute_binned_auc(events, weight_sums.sum(axis=0) - events)


@cache_on_instance
def _fit_reference_regions(evaluator: Evaluator, model: str, reference: Subset) -> tuple[list[RiskCurve], float]:
    """Return the reference's risk curves outside and in each weak spot, and the AUC that they predict there."""
    spots, overall_curve = (
        find_weak_spots(evaluator, model, reference).spots,
        risk_curves.get_risk_curve(reference, model),
    )
    assert overall_curve is not None
    reference = reference.for_model(model)
    region_codes = _assign_regions(evaluator, reference, spots)
    subsets = (reference.select_labeled(find_true_indices(region_codes == number)) for number in range(len(spots) + 1))
    region_curves = [risk_curves.get_risk_curve(subset, model) or overall_curve for subset in subsets]
    return region_curves, _compute_expected_auc_by_region(reference, model, region_codes, region_curves)


def _add_mix_effect(evaluator: Evaluator, model: str, change: AucChange) -> AucChange:
    """Return `change` with `mix_effect` computed, or unchanged if there is no live reference."""
    group = change.group
    if has_frozen_reference(evaluator) or group.reference is None:
        return change
    spots = find_weak_spots(evaluator, model, group.reference.subset).spots
    if not spots:
        return replace(change, mix_effect=0.0)
    region_curves, reference_auc = _fit_reference_regions(evaluator, model, group.reference.subset)
    subset = group.subset.for_model(model)
    current_auc = _compute_expected_auc_by_region(
        subset, model, _assign_regions(evaluator, subset, spots), region_curves
    )
    return replace(change, mix_effect=current_auc - reference_auc - change.distribution_effect)


def _list_auc_changes(evaluator: Evaluator, model: str) -> list[AucChange]:
    return [
        change for group in list_compared_groups(evaluator) if (change := compute_auc_change(evaluator, model, group))
    ]


def _list_notable_changes(evaluator: Evaluator, model: str) -> list[AucChange]:
    return [
        change for change in _list_auc_changes(evaluator, model) if change.is_notable(evaluator.task.min_effect_size)
    ]


def decompose_auc_changes(evaluator: Evaluator, model: str) -> list[AucChange]:
    """Return the full AUC decomposition of each labeled sample and period that has a reference."""
    return [_add_mix_effect(evaluator, model, change) for change in _list_auc_changes(evaluator, model)]


@cache_on_instance
def decompose_notable_auc_changes(evaluator: Evaluator, model: str) -> list[AucChange]:
    """Return the decomposition of the notable changes only. If there are none, the reference is not searched."""
    return [_add_mix_effect(evaluator, model, change) for change in _list_notable_changes(evaluator, model)]


def _select_search_groups(evaluator: Evaluator, model: str) -> list[Group]:
    """Return the groups to search: the focus group, the one with the worst model effect, and the latest.

    Searching every period would be slow, and would give false positives.
    """
    if has_frozen_reference(evaluator):
        return []
    labeled_groups = [group for group in list_compared_groups(evaluator) if group.subset.labeled_row_count]
    changes = _list_auc_changes(evaluator, model)
    worst = min(
        changes, key=lambda change: change.model_effect.value / max(change.variance, 1e-300) ** 0.5, default=None
    )
    candidates = dict.fromkeys([get_focus_group(evaluator), worst and worst.group, *labeled_groups[-1:]])
    return [group for group in candidates if group and group in labeled_groups and group.reference]


def precompute_searches(evaluator: Evaluator, model: str, progress: Progress) -> None:
    """Run the slow searches behind `decompose_notable_auc_changes` and `find_degraded_segments`."""
    if has_frozen_reference(evaluator):
        return
    references = [change.group.reference for change in _list_notable_changes(evaluator, model)]
    groups = list(dict.fromkeys([*filter(None, references), *_select_search_groups(evaluator, model)]))
    for index, group in enumerate(groups):
        find_weak_spots(evaluator, model, group.subset, progress.create_subtask(index, len(groups)))
    find_degraded_segments(evaluator, model)


def _confirm_degradation(
    evaluator: Evaluator, model: str, group: Group, spot: WeakSpot, reference_test: SliceTest
) -> SegmentDegradation | None:
    """Return a degradation if the spot's effect differs significantly from the same slice's in the reference.

    The reference's effect must also be at most half as large. Otherwise the result is None.
    """
    assert group.reference is not None
    subset, current_result = group.reference.subset.for_model(model), spot.test_result
    slice_mask = _compute_spot_mask(evaluator, subset, spot)
    reference_results = reference_test.evaluate_slice(slice_mask)
    reference_result = next((result for result in reference_results if result.metric is current_result.metric), None)
    if reference_result is None or reference_result.effect.value / current_result.effect.value > 0.5:
        return None
    p = run_welch_test(current_result.effect, reference_result.effect).p
    if p is None or p > _ALPHA:
        return None
    if current_result.metric is SliceMetric.AUC:
        reference_result = replace(
            reference_result, value=roc_auc(subset.select_labeled(find_true_indices(slice_mask)).get_sweep(model))
        )
    return SegmentDegradation(group, spot, str(group.reference.name), reference_result)


@cache_on_instance
def find_degraded_segments(evaluator: Evaluator, model: str) -> list[SegmentDegradation]:
    """Return the segments that have degraded since the reference, each once, in the first group that shows it."""
    degradations: list[SegmentDegradation] = []
    tests: dict[Subset, SliceTest] = {}
    for group in _select_search_groups(evaluator, model):
        reported_columns = {column for earlier in degradations for column in earlier.spot.levels}
        new_spots = [
            spot
            for spot in find_weak_spots(evaluator, model, group.subset).spots
            if reported_columns.isdisjoint(spot.levels)
        ]
        if not (new_spots and group.reference and group.reference.subset.labeled_row_count):
            continue
        subset = group.reference.subset.for_model(model)
        if subset not in tests:
            tests[subset] = detect_task(subset.dataset).build_slice_test_factory(subset, model)(
                np.ones(subset.labeled_row_count, bool)
            )
        degradations += filter(
            None, (_confirm_degradation(evaluator, model, group, spot, tests[subset]) for spot in new_spots)
        )
    return degradations
