"""The inputs of the forecast and quantile metrics, for the rows of a subset."""

import re

from core.analysis.subset import Subset
from core.base.arrays import FloatArray, take
from core.base.concurrency import cache_on_instance
from core.data.columns.timeline import NaiveForecast
from core.data.dataset import Model
from core.stats.metrics.forecast import ForecastErrors, QuantileForecasts

_MEDIAN_NAME = re.compile(r"(?<![a-z])(median|(q|p|quantile|percentile)[ _.-]?(50|0\.50?))$|(?<![\d.])0\.50?$")


def list_quantiles(model: Model) -> list[tuple[float, FloatArray]]:
    """Return the (level, values) of the limits whose names state a level, and of `model` if it is their median."""
    quantiles = {}
    for interval in model.intervals:
        if interval.level:
            quantiles[round((1 - interval.level) / 2, 9)] = interval.lower
            quantiles[round((1 + interval.level) / 2, 9)] = interval.upper
    if quantiles and _MEDIAN_NAME.search(model.column.casefold()):
        quantiles[0.5] = model.values
    return [(level, quantiles[level]) for level in sorted(quantiles)]


@cache_on_instance
def get_quantile_forecasts(subset: Subset, model: str) -> QuantileForecasts:
    subset = subset.for_model(model)
    quantiles = list_quantiles(subset.dataset.get_model(model))
    return QuantileForecasts(
        subset.truth, [(level, take(values, subset.labeled_rows)) for level, values in quantiles], subset.weights
    )


@cache_on_instance
def get_forecast_errors(subset: Subset, model: str) -> ForecastErrors:
    """Return the errors of `model` with the naive forecast, whose values may come from outside `subset`."""
    subset, index = subset.for_model(model), subset.dataset.forecast_index
    assert index is not None
    if not isinstance(index.naive, NaiveForecast):
        return ForecastErrors(subset.get_errors(model), index.naive)
    assert index.timeline is not None
    rows = subset.labeled_rows
    return ForecastErrors(subset.get_errors(model), (take(index.naive.values, rows), take(index.timeline.codes, rows)))
