"""Assignment of rows to rating grades, ordered from best to worst."""

import numpy as np

from core.analysis.subset import Subset
from core.base.arrays import FloatArray, take
from core.base.concurrency import cache_on_instance
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.build.grades import GradePds, infer_grade_order, resolve_requested_order
from core.data.columns.grade_scales import is_unrated
from core.data.dataset import Dataset, OutputType
from core.data.filters import BLANK, Split
from core.data.infer.grades import MAX_GRADES
from core.settings.evaluation_config import GroupingConfig


def get_grade_column(dataset: Dataset) -> str | None:
    """Return the column with the grade role, else the first score column that holds grades, else None."""
    if dataset.column_index is None or dataset.output is not OutputType.SCORES:
        return None
    return dataset.column_index.roles.grade or next((model.column for model in dataset.models if model.grades), None)


def _order_grades(dataset: Dataset, split: Split) -> list[str]:
    """Return the grade names, best first: by the model's ranks, else the user's order, else inference."""
    assert dataset.column_index is not None
    level_names = [level.name for level in split.levels]
    names = [name for name in level_names if name != BLANK and not is_unrated(name)]
    for model in dataset.models:
        if model.grades and model.column == split.column:
            order = [name for _rank, name in sorted(model.grades, reverse=model.low_is_positive)]
            return [level.name for name in order if (level := split.find_level(name))]
    if user_order := dataset.column_index.roles.grade_orders.get(split.column):
        return [name for name in resolve_requested_order(split.column, names, user_order) if name in names]
    pds = None
    probability_model = next((model for model in dataset.models if model.is_probability), None)
    if probability_model:
        pds = GradePds.from_codes(
            level_names,
            split.codes,
            1 - probability_model.values if probability_model.low_is_positive else probability_model.values,
        )
    inferred = infer_grade_order(names, pds)
    return inferred[0] if inferred else names


@cache_on_instance
def get_grade_split(dataset: Dataset) -> Split:
    """Return the split of `dataset` by grade, best first. Blank and unrated rows get the code -1.

    Raises `InputError` if there are too many grades.
    """
    column = get_grade_column(dataset)
    assert column is not None and dataset.column_index is not None
    message = LazyString("Column “{column}” has more than {limit} grades.", column=column, limit=MAX_GRADES)
    if len(dataset.column_index.type_resolver.profile[column].classes) > MAX_GRADES:
        raise InputError(message, "grade")
    split = dataset.column_index.get_split(column, GroupingConfig(unbinned=(column,)))
    if len(split.levels) > MAX_GRADES + 1:  # One level may be the blanks.
        raise InputError(message, "grade")
    by_name, order = {level.name: level for level in split.levels}, _order_grades(dataset, split)
    ranks = [order.index(name) if name in order else -1 for name in by_name]
    codes = take(np.array([*ranks, -1], split.codes.dtype), split.codes)
    return Split(column, tuple(by_name[name] for name in order), codes)


def sum_grade_weights(subset: Subset) -> FloatArray:
    """Return the weight sum of each grade, over labeled and unlabeled rows."""

    def compute() -> FloatArray:
        split = get_grade_split(subset.dataset)
        codes, row_weights = (
            take(split.codes, subset.row_selection),
            subset.dataset.weights[subset.row_selection].row_weights,
        )
        return np.bincount(codes + 1, row_weights, len(split.levels) + 1)[1:] * 1.0

    return subset.get_or_compute("grades", compute)
