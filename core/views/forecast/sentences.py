"""The sentences that open the Errors tab, and join the summary of a report."""

from collections.abc import Iterator

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance.forecast_breakdown import (
    compute_lead_time_errors,
    compute_series_errors,
    find_series_winners,
    get_forecast_index,
)
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.data.columns.timeline import NaiveForecast
from core.stats.metrics import FORECAST


def _describe_relative_mae(evaluator: Evaluator) -> Iterator[str]:
    naive = get_forecast_index(evaluator).naive
    ratio = evaluator.evaluate_metric(FORECAST["relative_mae"], evaluator.model)
    if ratio.value is None or not isinstance(naive, NaiveForecast):
        return
    values = {"model": evaluator.model, "ratio": ratio.text, "n": naive.season_length}
    if naive.season_length == 1:
        yield _("The MAE of “{model}” is {ratio} times that of the naive forecast.", **values)
    else:
        yield _("The MAE of “{model}” is {ratio} times that of the seasonal naive forecast (season: {n}).", **values)


def _describe_lead_times(evaluator: Evaluator) -> Iterator[str]:
    lead_times, errors = compute_lead_time_errors(evaluator, evaluator.model)
    indices = np.flatnonzero(~np.isnan(errors.mae))
    if len(indices) > 1:
        first, last = indices[0], indices[-1]
        yield _(
            "The MAE of “{model}” is {first_mae} at lead time {first} and {last_mae} at lead time {last}.",
            model=evaluator.model,
            first=format_number(float(lead_times[first]), NumberFormat.AMOUNT),
            last=format_number(float(lead_times[last]), NumberFormat.AMOUNT),
            first_mae=format_number(float(errors.mae[first]), NumberFormat.MEASURE),
            last_mae=format_number(float(errors.mae[last]), NumberFormat.MEASURE),
        )


def _describe_winners(evaluator: Evaluator) -> Iterator[str]:
    series_count = np.count_nonzero(compute_series_errors(evaluator, evaluator.model, on_common_rows=True).case_counts)
    if len(evaluator.models) < 2 or series_count < 2:
        return
    win_counts = np.bincount(find_series_winners(evaluator) + 1, minlength=len(evaluator.models) + 1)[1:]
    if win_counts.any():
        yield _(
            "“{model}” has the lowest MAE in {n} of {total} series.",
            model=evaluator.models[int(win_counts.argmax())],
            n=f"{win_counts.max():,}",
            total=f"{series_count:,}",
        )


def summarize_errors(evaluator: Evaluator) -> list[str]:
    return [*_describe_winners(evaluator), *_describe_lead_times(evaluator), *_describe_relative_mae(evaluator)]
