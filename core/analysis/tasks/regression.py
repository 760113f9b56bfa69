"""The regression task. A tolerance classifies each prediction as within or outside it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from core.analysis.descriptives import MEAN_ACTUAL, MEAN_PREDICTED
from core.analysis.subset import Subset
from core.analysis.tasks.base import ResultColumn, Task
from core.analysis.tasks.context import TaskContext
from core.analysis.thresholds.slider import ToleranceSlider, build_tolerance_scale
from core.base.arrays import Array, BoolArray, FloatArray, RowSelection, compute_weighted_sum, sum_weights
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString
from core.base.messages import Notice, SuggestedAction
from core.data.dataset import Dataset, OutputType
from core.stats.intervals import Estimate
from core.stats.metrics import PREDICTION_INTERVALS, QUANTILES, REGRESSION, Metric, MetricFamily
from core.stats.weak_spots.regression import RegressionRows, RegressionSliceTest
from core.stats.weak_spots.slice_test import SliceTest

# At most this many rows count as outliers, and each must contribute over this share of the squared error.
_MAX_OUTLIERS, _MIN_OUTLIER_SHARE = 10, 0.02
_MAX_ZERO_SHARE = 0.5  # Above it, MAE favours predicting zero.


@np.errstate(over="ignore", invalid="ignore")
def _compute_errors(dataset: Dataset, model: str, selection: RowSelection) -> FloatArray:
    return np.asarray(dataset.get_model(model).values[selection] - dataset.truth[selection])


def _round_float_noise(errors: FloatArray) -> FloatArray:
    """Round `errors` so that 1.1 - 1.0 displays as 0.1, except where that would erase or overflow a value."""
    is_roundable = (np.abs(errors) > 1e-5) & (np.abs(errors) < 1e15)
    return np.where(is_roundable, np.round(np.where(is_roundable, errors, 0.0), 10), errors)


def _exceeds_tolerance(evaluator: TaskContext, errors: FloatArray) -> BoolArray:
    return np.abs(errors) > evaluator.tolerance + evaluator.subset.get_errors(evaluator.model).rounding_tolerance


class RegressionTask(Task):
    page_keys: tuple[str, ...] = ("amounts", "compare", "segments", "stability", "variables")
    # A relative metric, because large stores and high-price years have large errors regardless of the model.
    primary_metric = REGRESSION["wape"]
    min_effect_size = 0.1
    is_primary_metric_relative = True
    alert_rule_keys = ("degradation", "bias")
    descriptive_metrics = (MEAN_ACTUAL,)
    tracked_metrics = (MEAN_PREDICTED, REGRESSION["bias"], REGRESSION["mae"], REGRESSION["wape"])
    default_segment_metrics = (REGRESSION["wape"], REGRESSION["bias"], REGRESSION["mae"])
    min_shaded_cases = 5
    outcome_format = NumberFormat.MEASURE
    outcome_headings = LazyString("Mean actual"), LazyString("Mean predicted")
    result_heading = LazyString("Error")

    def supports(self, dataset: Dataset) -> bool:
        return dataset.output is OutputType.VALUES

    def list_families(self, dataset: Dataset, model: str, applicable_only: bool = True) -> list[MetricFamily[Any]]:
        families: list[MetricFamily[Any]] = [REGRESSION]
        intervals = dataset.get_model(model).intervals
        if intervals:
            families.append(PREDICTION_INTERVALS)
        if any(interval.level for interval in intervals):
            families.append(QUANTILES)
        return families

    def describe_target(self, dataset: Dataset, column: str) -> LazyString:
        return LazyString("Column “{column}”, an amount.", column=column)

    def list_outcome_metrics(self, dataset: Dataset, model: str) -> tuple[Metric[Any], ...]:
        return MEAN_ACTUAL, MEAN_PREDICTED

    def precompute(self, subset: Subset, model: str) -> object:
        return subset.get_errors(model)

    def build_result_columns(self, evaluator: TaskContext, row_indices: Array) -> tuple[ResultColumn, ResultColumn]:
        errors = _compute_errors(evaluator.dataset, evaluator.model, row_indices)
        results_column = ResultColumn(
            _exceeds_tolerance(evaluator, errors), (LazyString("within"), LazyString("outside"))
        )
        return ResultColumn(_round_float_noise(errors)), results_column

    def compute_error_mask(self, evaluator: TaskContext) -> BoolArray:
        return _exceeds_tolerance(evaluator, _compute_errors(evaluator.dataset, evaluator.model, slice(None)))

    def build_slice_test_factory(self, subset: Subset, model: str) -> Callable[[BoolArray], SliceTest]:
        return partial(
            RegressionSliceTest,
            RegressionRows.from_predictions(subset.truth, subset.get_predictions(model), subset.weights),
        )

    def compute_correctness(self, dataset: Dataset, model: str) -> FloatArray:
        return -np.abs(_compute_errors(dataset, model, slice(None)))

    def build_slider(self, evaluator: TaskContext, handle: int = 0) -> ToleranceSlider | None:
        if handle:
            return None
        return ToleranceSlider(evaluator.tolerance, build_tolerance_scale(evaluator.subset))

    def prepare_slider(self, evaluator: TaskContext) -> None:
        super().prepare_slider(evaluator)
        if evaluator.subset.labeled_row_count:
            for model in evaluator.models:
                evaluator.subset.get_errors(model).compute_fraction_within(evaluator.tolerance)

    def compute_primary_variance(self, evaluator: TaskContext, model: str, subset: Subset) -> float:
        return subset.get_errors(model).estimate_relative_total("absolute").variance

    def iter_notices(self, evaluator: TaskContext) -> Iterator[Notice]:
        yield from _iter_outlier_notices(evaluator)
        if zero_count := evaluator.subset.get_errors(evaluator.model).zero_actual_cases:
            yield Notice(LazyString("MAPE leaves out rows whose actual value is zero: {n}.", n=f"{zero_count:,.0f}"))

    def select_ranking_key(self, all_rows: Subset) -> str:
        def is_mostly_zero() -> bool:
            row_weights = all_rows.weights.row_weights
            weight_sum = sum_weights(row_weights, all_rows.labeled_row_count)
            return compute_weighted_sum(all_rows.truth == 0, row_weights) > _MAX_ZERO_SHARE * weight_sum

        if all_rows.labeled_row_count and all_rows.get_or_compute("is mostly zero", is_mostly_zero):
            return "rmse"
        return "mae"

    def estimate_loss(self, subset: Subset, model: str) -> Estimate:
        """The loss is WAPE."""
        return subset.get_errors(model).estimate_relative_total("absolute")

    def can_measure_bias(self, dataset: Dataset, model: str) -> bool:
        return True

    def compute_row_losses(self, subset: Subset, model: str) -> Array:
        return np.asarray((subset.get_predictions(model) - subset.truth) ** 2)

    def compute_binned_loss(self, subset: Subset, codes: Array, row_weights: FloatArray) -> float:
        means = np.bincount(codes, row_weights * subset.truth) / np.maximum(np.bincount(codes, row_weights), 1e-300)
        return float((row_weights * (subset.truth - means[codes]) ** 2).sum())


def _iter_outlier_notices(evaluator: TaskContext) -> Iterator[Notice]:
    """Yield a notice if a few outliers make up over half of the active model's squared error."""
    errors = evaluator.subset.get_errors(evaluator.model)
    max_count, total_squared_error = (
        min(_MAX_OUTLIERS, len(errors.actual) // 100),
        errors.build_terms("squared").sum_weighted(),
    )
    if not max_count or not 0 < total_squared_error < np.inf:
        return
    shares = (
        errors.sorted_absolute.keys[-max_count:] ** 2
        * errors.sorted_absolute.weights[-max_count:].to_array(max_count)
        / total_squared_error
    )
    # Keep only the outliers among the largest errors.
    outlier_shares = shares[shares > _MIN_OUTLIER_SHARE]
    if outlier_shares.sum() > 0.5:
        text = LazyString(
            "A few rows make {share} of the squared error of “{model}”, and so dominate RMSE and R² (rows: {n}).",
            share=format_number(float(outlier_shares.sum()), NumberFormat.PERCENT),
            model=evaluator.model,
            n=len(outlier_shares),
        )
        yield Notice(text, SuggestedAction(LazyString("Show them"), "", page="rows"))
