"""The forecasting task: regression whose rows belong to series, dates and lead times."""

from typing import Any

from core.analysis.tasks.regression import RegressionTask
from core.data.dataset import Dataset
from core.stats.metrics import FORECAST, MetricFamily


class ForecastTask(RegressionTask):
    page_keys = ("forecasts", "errors", *RegressionTask.page_keys[1:])

    def supports(self, dataset: Dataset) -> bool:
        return dataset.forecast_index is not None

    def list_families(self, dataset: Dataset, model: str, applicable_only: bool = True) -> list[MetricFamily[Any]]:
        errors, *other_families = super().list_families(dataset, model, applicable_only)
        return [errors, FORECAST, *other_families]
