"""Build a dataset from the columns of a plan, recording why each excluded row is excluded."""

from dataclasses import replace

import numpy as np

from core.base import limits
from core.base.arrays import FloatArray, Weights
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice
from core.data.build.classification import ClassificationBuilder
from core.data.build.context import LoadContext
from core.data.build.follow_up import apply_follow_up
from core.data.build.label_sets import build_label_dataset
from core.data.build.numeric_values import read_actual_values, read_predicted_values
from core.data.build.summary_rows import find_non_data_rows
from core.data.columns.infinity import parse_infinity
from core.data.columns.store import ColumnStore
from core.data.dataset import Dataset, Model, OutputType, PredictionInterval
from core.data.infer.models import Plan
from core.files.table import UNMATCHED_REASONS


def _read_weight_column(context: LoadContext, name: str | None, setting: str) -> FloatArray | None:
    """Return the values of weight or count column `name`, or None, and exclude rows where it is 0 or missing.

    `setting` is "weight" or "count". Raise InputError for a negative or out-of-range value, or a fractional count.
    """
    if not name:
        return None
    exclusion_log, values = context.exclusion_log, context.columns.numbers[name].values
    exclusion_log.exclude_non_numeric(
        name, LazyString("missing weight or count"), LazyString("weight or count is not a number")
    )
    is_out_of_range = (values > limits.MAX_WEIGHT) | ((values > 0) & (values < 1 / limits.MAX_WEIGHT**3))
    validations = [
        (values < 0, LazyString("A weight or count cannot be negative.")),
        (is_out_of_range, LazyString("A weight or count must lie between 1e-45 and 1e15.")),
    ]
    if setting == "count":
        validations.append(
            (values > np.floor(values), LazyString("A count must be a whole number; use it as a weight instead."))
        )
    for is_invalid, problem in validations:
        invalid_indices = np.flatnonzero(is_invalid & exclusion_log.is_included)
        if len(invalid_indices):
            example = context.columns.build_example(int(invalid_indices[0]), name)
            text = LazyString(
                "Column “{column}” has {value} on line {line}. {problem}",
                column=name,
                value=example.value,
                line=example.line,
                problem=problem,
            )
            raise InputError(text, setting)
    exclusion_log.exclude(LazyString("weight or count is zero"), values == 0, name)
    return values


def _read_amounts(context: LoadContext, dataset: Dataset) -> FloatArray | None:
    """Return the amount column with NaN for unusable values, or None if there is none or no scores.

    Those rows are not excluded, so that choosing an amount column changes no other metric.
    """
    name = context.roles.amount
    if not name or dataset.output is not OutputType.SCORES:
        return None
    values = context.columns.numbers[name].values
    is_usable = (values >= 0) & (values <= limits.MAX_WEIGHT)
    if not is_usable.any():
        raise InputError(LazyString("Column “{column}” holds no amounts.", column=name), "amount")
    is_unusable = ~is_usable if dataset.population is None else ~is_usable & dataset.population
    if is_unusable.any():
        text = LazyString(
            "In {n} rows, from line {line} on, “{column}” is blank, negative or no amount. They count, with 0.",
            column=name,
            n=f"{np.count_nonzero(is_unusable):,}",
            line=context.columns.locate_row(int(is_unusable.argmax()))[0],
        )
        context.notices.append(Notice(text))
    return values if is_usable.all() else np.where(is_usable, values, np.nan)


def _read_prediction_limits(columns: ColumnStore, name: str) -> FloatArray:
    """Return the limits in column `name`. Unlike other numbers they may be infinite, for a side that is unbounded."""
    numbers = columns.numbers[name]
    if not len(numbers.unparsable_rows):
        return numbers.values
    (cells,) = columns.read_cells([name], numbers.unparsable_rows, Progress())
    values = numbers.values.copy()
    values[numbers.unparsable_rows] = [parse_infinity(cell) or np.nan for cell in cells.to_pylist()]
    return values


def _build_regression_dataset(context: LoadContext, plan: Plan) -> Dataset:
    numbers = context.columns.numbers
    actual = read_actual_values(context, str(plan.roles.truth), numbers[plan.roles.predicted[0]].values)
    models = []
    for name in plan.roles.predicted:
        intervals = tuple(
            PredictionInterval(
                _read_prediction_limits(context.columns, pair.lower),
                _read_prediction_limits(context.columns, pair.upper),
                pair.level,
                (pair.lower, pair.upper),
            )
            for pair in plan.intervals.get(name, ())
        )
        models.append(Model(name, read_predicted_values(context, name, actual), intervals=intervals))
    return Dataset(OutputType.VALUES, actual, tuple(models))


def _build_no_usable_rows_error(context: LoadContext) -> InputError:
    largest_exclusion = max(context.exclusion_log.exclusions, key=lambda exclusion: exclusion.count)
    example, roles = largest_exclusion.examples[0], context.roles
    text = LazyString(
        "No row can be used. The main reason is “{reason}”, first on line {line}. {cell}",
        reason=largest_exclusion.reason,
        line=example.line,
        cell=f"{example.column} = “{example.value}”" if example.column else "",
    )
    setting_by_column = {roles.weight: "weight", roles.count: "count", roles.truth: "truth", "": "delimiter"}
    return InputError(text, setting_by_column.get(example.column, "scores"))


def _with_grades(dataset: Dataset, ranks: dict[str, dict[str, float]]) -> Dataset:
    """Return `dataset` with each graded model's (rank, grade name) pairs, in ascending order."""
    grades_by_column = {
        column: tuple(sorted((rank, name) for name, rank in column_ranks.items()))
        for column, column_ranks in ranks.items()
    }
    return replace(
        dataset, models=tuple(replace(model, grades=grades_by_column.get(model.name, ())) for model in dataset.models)
    )


def _with_model_coverage(context: LoadContext, dataset: Dataset) -> Dataset:
    """Return `dataset` with `has_outcome`, and a `labeled` mask for each model that has more than the common rows."""
    if dataset.labeled is None:
        return dataset
    roles = context.roles
    has_outcome = context.exclusion_log.compute_valid_mask(
        filter(None, (roles.truth, roles.weight, roles.count, roles.duration))
    )
    models = []
    for model in dataset.models:
        labeled = has_outcome & dataset.compute_prediction_mask(model.values)
        for column in model.probabilities:
            labeled &= ~np.isnan(column)
        has_more_rows = len(dataset.models) > 1 and np.count_nonzero(labeled) > dataset.rows_used
        models.append(replace(model, labeled=labeled if has_more_rows else None))
    return replace(dataset, models=tuple(models), has_outcome=has_outcome)


def build_dataset(context: LoadContext, plan: Plan, outcomes_optional: bool) -> tuple[Dataset, tuple[str, ...]]:
    """Return the dataset and the names of all truth classes, recording exclusions and inferences in `context`.

    Raise InputError if no row is usable. With `outcomes_optional`, cases without an outcome are enough.
    """
    exclusion_log, roles = context.exclusion_log, plan.roles
    non_data_rows = find_non_data_rows(context.columns, plan)
    # A row that is unmatched in a joined file still belongs to the population.
    unmatched_rows = {
        reason: row_indices for reason, row_indices in non_data_rows.items() if reason in UNMATCHED_REASONS
    }
    for reason, row_indices in non_data_rows.items():
        if reason not in unmatched_rows:
            exclusion_log.exclude(reason, row_indices)
    weights = Weights(
        _read_weight_column(context, roles.weight, "weight"), _read_weight_column(context, roles.count, "count")
    )
    population = exclusion_log.is_included.copy() if exclusion_log.exclusions else None
    for reason, row_indices in unmatched_rows.items():
        exclusion_log.exclude(reason, row_indices)
    if plan.output is OutputType.VALUES:
        dataset, class_names = _build_regression_dataset(context, plan), tuple[str, ...]()
    elif roles.is_label_set:
        dataset = build_label_dataset(context, weights, population)
        class_names = dataset.classes[1:]
    else:
        builder = ClassificationBuilder(context, plan, weights, population)
        dataset, class_names = builder.build_dataset(), tuple(builder.classes.names)
    dataset = apply_follow_up(context, replace(dataset, weights=weights, population=population), outcomes_optional)
    if not exclusion_log.is_included.any() and not (outcomes_optional and (population is None or population.any())):
        raise _build_no_usable_rows_error(context)
    labeled = exclusion_log.is_included if exclusion_log.exclusions else None
    dataset = replace(dataset, labeled=labeled, exclusions=exclusion_log.exclusions)
    dataset = replace(_with_model_coverage(context, dataset), amounts=_read_amounts(context, dataset))
    return _with_grades(dataset, roles.grade_ranks), class_names
