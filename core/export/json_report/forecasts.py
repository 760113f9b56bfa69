"""The JSON entries of forecasts, by lead time and by series. They describe the selected group."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance.forecast_breakdown import (
    GroupErrors,
    compute_lead_time_errors,
    compute_series_errors,
    find_series_winners,
    get_forecast_index,
)

_ERROR_KEYS = ("mae", "wape", "bias", "percent_bias", "relative_mae")


def _serialize_number(value: float) -> float | None:
    """Return a whole `value` as an int, and None for one that is not finite."""
    if not math.isfinite(value):
        return None
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    return float(value)


def _serialize_errors(errors: GroupErrors, index: int) -> dict[str, float | None]:
    values = {"rows": errors.case_counts[index]} | {key: getattr(errors, key)[index] for key in _ERROR_KEYS}
    return {key: _serialize_number(value) for key, value in values.items()}


def iter_lead_time_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    if evaluator.dataset.forecast_index is None:
        return
    for model in evaluator.models:
        lead_times, errors = compute_lead_time_errors(evaluator, model)
        for index in np.flatnonzero(errors.case_counts).tolist():
            yield {"model": model, "lead_time": _serialize_number(lead_times[index])} | _serialize_errors(errors, index)


def iter_series_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    if evaluator.dataset.forecast_index is None or not evaluator.roles.series:
        return
    levels, winners = get_forecast_index(evaluator).series.levels, find_series_winners(evaluator).tolist()
    for model_index, model in enumerate(evaluator.models):
        errors = compute_series_errors(evaluator, model)
        for index in np.flatnonzero(errors.case_counts).tolist():
            entry = {"model": model, "series": " / ".join(levels[index]), "winner": winners[index] == model_index}
            yield entry | _serialize_errors(errors, index)
