"""Computes a period's metrics from its parts, whose rows are gone. docs/lending.md says which are estimates."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from core.analysis.diagnostics.feature_summary import LARGE_PSI
from core.analysis.monitoring.alerts import get_worst_level
from core.analysis.monitoring.measurements import EXPECTED_EVENT_RATE
from core.analysis.reference import align_masses
from core.analysis.stored_rates import to_stored_rates
from core.base.arrays import FloatArray
from core.settings.evaluation_config import AlertLevel, Snapshot
from core.settings.feature_snapshots import VariablePeriod
from core.stats.metrics.stability import DistributionShift, PsiTest

type _WeightFunction = Callable[[Snapshot], float]

# These depend on pairs of rows, or on counts by class, so the parts do not determine them.
_ESTIMATED_KEYS = ("roc_auc", "ks", "balanced_accuracy", "f1_macro")
_VARIABLE_ALPHA = 0.01  # Over all variables.


def get_estimated_keys(period: Snapshot) -> list[str]:
    """Return the keys of the metrics in `period` that are estimated from its parts."""
    if sum(part.cases > 0 for part in period.parts) < 2:
        return []
    return [key for key in _ESTIMATED_KEYS if key in period.metrics]


def _get_scored_weight(part: Snapshot) -> float:
    return sum(part.weight_sums[:-1])


def _get_labeled_weight(part: Snapshot) -> float:
    return sum(part.labeled_weight_sums)


def _get_positive_weight(part: Snapshot) -> float:
    return _get_labeled_weight(part) * part.metrics.get("event_rate", 0.0)


def _get_flagged_weight(part: Snapshot) -> float:
    """Return TP + FP, which equals 2 TP + errors − positives."""
    error_weight = _get_labeled_weight(part) * (1 - part.metrics.get("accuracy", 1.0))
    return _get_positive_weight(part) * (2 * part.metrics.get("recall", 0.0) - 1) + error_weight


def _get_expected_weight(part: Snapshot) -> float:
    return _get_labeled_weight(part) * part.metrics.get(EXPECTED_EVENT_RATE, part.metrics.get("mean_probability", 0.0))


def _get_absolute_actual_sum(part: Snapshot) -> float:
    if wape := part.metrics.get("wape"):
        return _get_labeled_weight(part) * part.metrics.get("mae", 0.0) / wape
    return _get_labeled_weight(part) * abs(part.metrics.get("mean_actual", 0.0))


# The denominator of each ratio, where that is not the weight of the labeled rows.
_DENOMINATORS: dict[str, _WeightFunction] = {
    "mean_score": _get_scored_weight,
    "flagged_rate": _get_scored_weight,
    "recall": _get_positive_weight,
    "precision": _get_flagged_weight,
    "observed_expected": _get_expected_weight,
    "wape": _get_absolute_actual_sum,
}


def _average(parts: Sequence[Snapshot], values: Sequence[float | None], get_weight: _WeightFunction) -> float | None:
    """Return the weighted mean of the known `values`. If all their weights are 0, weight them by row count."""
    known_values = [(part, value) for part, value in zip(parts, values, strict=True) if value is not None]
    weights = [get_weight(part) for part, _value in known_values]
    if not sum(weights):
        weights = [part.rows for part, _value in known_values]
    if not sum(weights):
        return None
    return float(np.average([value for _part, value in known_values], weights=weights))


def _get_class_weights(part: Snapshot) -> FloatArray:
    """Return the weights of the positives (row 0) and the negatives (row 1) in each band."""
    rates, weights = np.array(part.event_rates, float), np.array(part.labeled_weight_sums)
    # Bands of too few rows store no rate. They share the positives that the other bands do not account for.
    is_unknown = np.isnan(rates)
    rates[is_unknown] = 0.0
    if unknown_weight := weights[is_unknown].sum():
        rates[is_unknown] = np.clip((_get_positive_weight(part) - rates @ weights) / unknown_weight, 0, 1)
    return np.asarray(np.array([rates, 1 - rates]) * weights)


def _compute_banded_ranking(class_weights: FloatArray) -> dict[str, float]:
    """Return AUC and KS with the rows of each band tied, or {} if a class is absent."""
    totals = class_weights.sum(axis=1, keepdims=True)
    if not totals.all():
        return {}
    positives, negatives = class_weights / totals
    return {
        "roc_auc": float(negatives @ (positives.cumsum() - positives / 2)),
        "ks": float(np.abs((positives - negatives).cumsum()).max()),
    }


def _estimate_ranking(parts: Sequence[Snapshot], class_weights: FloatArray) -> dict[str, float]:
    """Return AUC and KS over the bands of all `parts`, plus the mean of what banding takes from each part."""
    banded_values = [_compute_banded_ranking(_get_class_weights(part)) for part in parts]
    estimates = {}
    for key, value in _compute_banded_ranking(class_weights).items():
        losses = [
            part.metrics[key] - banded[key] if key in part.metrics and banded else None
            for part, banded in zip(parts, banded_values, strict=True)
        ]
        estimates[key] = float(np.clip(value + (_average(parts, losses, _get_labeled_weight) or 0.0), 0, 1))
    return estimates


def _merge_variables(parts: Sequence[Snapshot], reference: Snapshot, case_weight: float) -> dict[str, VariablePeriod]:
    """Return the counts and PSI of each variable that every part holds."""
    merged_variables = {}
    for variable in reference.variables:
        column = variable.bins.column
        if variable.cases and all(column in part.variable_counts for part in parts):
            masses = np.sum([part.variable_counts[column].weight_sums for part in parts], axis=0)
            shift = DistributionShift(np.array(variable.weight_sums), masses, case_weight)
            p_value = PsiTest(shift, variable.cases, sum(part.rows for part in parts)).p
            is_large = shift.psi > LARGE_PSI and p_value < _VARIABLE_ALPHA / len(reference.variables)
            merged_variables[column] = VariablePeriod(tuple(masses.tolist()), shift.psi, bool(is_large))
    return merged_variables


def _merge_figures(parts: Sequence[Snapshot]) -> dict[str, float]:
    figures = {}
    for key in dict.fromkeys(key for part in parts for key in part.metrics):
        value = _average(parts, [part.metrics.get(key) for part in parts], _DENOMINATORS.get(key, _get_labeled_weight))
        if value is not None:
            figures[key] = value
    return figures


def _merge_variance(parts: Sequence[Snapshot]) -> float | None:
    """Return the variance of the weighted mean of the parts' primary metric."""
    terms = [(_get_labeled_weight(part), part.variance) for part in parts if part.variance is not None]
    total_weight = sum(weight for weight, _variance in terms)
    if not total_weight:
        return None
    return sum((weight / total_weight) ** 2 * variance for weight, variance in terms)


def _merge_finding_levels(parts: Sequence[Snapshot]) -> dict[str, AlertLevel]:
    """Return the worst level of each alert rule in any of `parts`."""
    keys = dict.fromkeys(key for part in parts for key in part.finding_levels)
    return {key: get_worst_level(part.finding_levels.get(key, AlertLevel.UNKNOWN) for part in parts) for key in keys}


def merge_parts(parts: Sequence[Snapshot], reference: Snapshot, case_weight: float) -> Snapshot:
    """Return the snapshot of the period that consists of the disjoint `parts`, in the bands of `reference`.

    `case_weight` is the weight of one case, of which PSI gives half to an empty band.
    """
    if len(parts) == 1:
        return parts[0]
    # In date order, so that the result does not depend on the order in which the files were added.
    parts = sorted(parts, key=lambda part: part.daily_rows, reverse=True)
    classes = tuple(dict.fromkeys(name for snapshot in (*parts, reference) for name in snapshot.classes))
    masses = np.sum([align_masses(part, classes) for part in parts], axis=0)
    figures = _merge_figures(parts)
    if "psi" in figures:
        figures["psi"] = DistributionShift(align_masses(reference, classes), masses, case_weight).psi

    event_rates: tuple[float | None, ...] = ()
    if banded_parts := [part for part in parts if part.event_rates]:
        class_weights = np.sum([_get_class_weights(part) for part in banded_parts], axis=0)
        figures |= _estimate_ranking(banded_parts, class_weights)
        with np.errstate(invalid="ignore"):
            event_rates = to_stored_rates(class_weights[0] / class_weights.sum(axis=0))

    flagged = reviewed = None
    if len({(part.threshold, part.review_threshold, part.strategy) for part in parts}) == 1:
        flagged = _average(parts, [part.flagged for part in parts], _get_scored_weight)
        reviewed = _average(parts, [part.reviewed for part in parts], _get_scored_weight)
    return replace(
        parts[-1],
        weight_sums=tuple(masses.tolist()),
        classes=classes,
        flagged=flagged,
        reviewed=reviewed,
        event_rates=event_rates,
        metrics=figures,
        variance=_merge_variance(parts),
        cases=sum(part.cases for part in parts),
        rows=sum(part.rows for part in parts),
        variable_counts=_merge_variables(parts, reference, case_weight),
        finding_levels=_merge_finding_levels(parts),
        daily_rows=(),
        labeled_weight_sums=(),
        parts=tuple(parts),
    )
