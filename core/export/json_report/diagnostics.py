"""The JSON entries for variables, weak spots, score shifts and AUC changes."""

from collections.abc import Iterator
from typing import Any

from core.analysis.diagnostics import feature_bins, feature_summary
from core.analysis.diagnostics.auc_decomposition import estimate_unlabeled_groups
from core.analysis.diagnostics.feature_summary import VariableSummary
from core.analysis.diagnostics.precompute import should_show_variables, should_show_weak_spots
from core.analysis.diagnostics.score_shift import compute_score_shifts
from core.analysis.diagnostics.segment_degradation import decompose_auc_changes
from core.analysis.diagnostics.weak_spots import find_weak_spots
from core.analysis.evaluator import Evaluator
from core.stats.weak_spots.slice_test import SliceMetric
from core.views.findings.phrases import format_weak_spot_condition, format_weak_spot_effect

type JsonEntry = dict[str, Any]


def _serialize_bin(variable_bin: feature_bins.VariableBinSummary) -> JsonEntry:
    count_fields = {
        "label": variable_bin.level.name,
        "count": variable_bin.weight_sum,
        "share": variable_bin.share.value,
        "events": variable_bin.events,
    }
    return count_fields | {
        "woe": variable_bin.woe,
        "observed": variable_bin.observed.value,
        "predicted": variable_bin.predicted.value,
    }


def _serialize_variable(evaluator: Evaluator, summary: VariableSummary) -> JsonEntry:
    return {
        "name": summary.name,
        "iv": summary.counts.iv,
        "missing_rate": summary.missing_rate,
        "psi": {group.name or "all": drift.psi for group, drift in summary.drifts.items()},
        "worst_period": summary.worst_period and summary.worst_period.group.name,
        "leak": summary.is_leak,
        "bins": list(map(_serialize_bin, feature_bins.summarize_bins(evaluator, summary))),
    }


def _iter_weak_spot_entries(evaluator: Evaluator, model: str) -> Iterator[JsonEntry]:
    if not should_show_weak_spots(evaluator):
        return
    for spot in find_weak_spots(evaluator, model, evaluator.subset).spots:
        test_result = spot.test_result
        conditions = sorted(condition for level in spot.levels.values() for condition in level.row_filter)
        yield {
            "model": model,
            "group": evaluator.selected_group.name,
            "kind": "ranking" if test_result.metric is SliceMetric.AUC else "level",
            "metric": test_result.metric,
            "text": f"{format_weak_spot_condition(spot)}: {format_weak_spot_effect(spot)}",
            "columns": list(spot.levels),
            "where": [f"{term.column}{term.operator}{value}" for term in conditions for value in term.values],
            "rows": round(spot.case_count),
            "value": test_result.value,
            "expected": test_result.expected,
            "ratio": spot.ratio,
            "statistic": test_result.statistic,
        }


def _iter_score_shift_entries(evaluator: Evaluator, model: str) -> Iterator[JsonEntry]:
    if not should_show_variables(evaluator):
        return
    for shift in compute_score_shifts(evaluator, model):
        common_fields = {"model": model, "group": shift.group.name}
        for name, contribution in (*shift.contributions.items(), (None, shift.unexplained)):
            yield common_fields | {"variable": name, "shift": contribution, "share": shift.compute_share(contribution)}


def _iter_auc_change_entries(evaluator: Evaluator, model: str) -> Iterator[JsonEntry]:
    for change in decompose_auc_changes(evaluator, model):
        low, high = change.model_effect.interval or (None, None)
        components = {
            "total": change.total,
            "spread": change.distribution_effect,
            "mix": change.mix_effect,
            "within": change.model_effect.value,
        }
        yield {"model": model, "group": change.group.name} | components | {"low": low, "high": high}


def _iter_estimate_entries(evaluator: Evaluator, model: str) -> Iterator[JsonEntry]:
    for estimate in estimate_unlabeled_groups(evaluator, model):
        yield {"model": model, "group": estimate.group.name, "event_rate": estimate.event_rate, "roc_auc": estimate.auc}


def serialize_diagnostics(evaluator: Evaluator) -> dict[str, list[JsonEntry]]:
    """Return the JSON lists of the enabled analyses, by key. A disabled analysis has no key."""
    entries_by_key = {}
    if evaluator.enabled_analyses.variables:
        summaries = feature_summary.summarize_variables(evaluator) if should_show_variables(evaluator) else []
        entries_by_key["variables"] = [_serialize_variable(evaluator, summary) for summary in summaries]
        for key, iter_entries in (
            ("score_shift", _iter_score_shift_entries),
            ("auc_change", _iter_auc_change_entries),
            ("estimates", _iter_estimate_entries),
        ):
            entries_by_key[key] = [entry for model in evaluator.models for entry in iter_entries(evaluator, model)]
    if evaluator.enabled_analyses.weak_spots:
        spots = (entry for model in evaluator.models for entry in _iter_weak_spot_entries(evaluator, model))
        entries_by_key["weak_spots"] = sorted(spots, key=lambda entry: -entry["statistic"])
    return entries_by_key
