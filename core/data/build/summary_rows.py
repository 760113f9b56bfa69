"""Detect unlabelled totals and footers, which only the truth and model columns reveal."""

import numpy as np

from core.base.arrays import Array, BoolArray, take
from core.base.i18n import LazyString
from core.data.columns.labels import is_number, to_label_key
from core.data.columns.store import ColumnStore
from core.data.dataset import OutputType
from core.data.infer.models import Plan
from core.files.parsing.layout import TAIL_ROWS
from core.files.parsing.numbers import MISSING_TOKENS
from core.files.parsing.totals import TOTAL_ROW
from core.files.table import ColumnType

# 0, 1, a blank and their total.
_MAX_SUMMED_LABELS = 4
# With fewer rows, the last may equal the sum of the others by chance.
_MIN_ROWS = 5


def _is_last_value_total(columns: ColumnStore, name: str, column_type: ColumnType) -> bool:
    """Return True if the last value of column `name` is nonzero and equals the sum of those above it."""
    if column_type is ColumnType.NUMBER:
        values = columns.numbers[name].values
    else:
        labels = columns.labels[name]
        if len(labels.texts) > _MAX_SUMMED_LABELS:
            return False
        keys = [to_label_key(text) for text in labels.texts]
        if not all(key.isdigit() or key in MISSING_TOKENS for key in keys) or keys[labels.codes[-1]] in ("0", "1"):
            return False
        values = np.array([float(key) if key.isdigit() else np.nan for key in keys])[labels.codes]
    # nansum would copy the column.
    preceding_sum = np.sum(values[:-1], where=~np.isnan(values[:-1]))
    return bool(values[-1] and np.isclose(values[-1], preceding_sum, rtol=1e-4, atol=0))


def _find_unlabelled_total(columns: ColumnStore, plan: Plan) -> Array:
    """Return the last row's index if it sums the others in the truth and every prediction; else empty."""
    if columns.row_count >= _MIN_ROWS and all(
        _is_last_value_total(columns, *column) for column in plan.column_kinds.items()
    ):
        return np.array([columns.row_count - 1])
    return np.empty(0, np.intp)


def _find_metric_footers(columns: ColumnStore, plan: Plan) -> Array:
    """Return the indices of trailing rows like "Accuracy, 0.66": a unique truth beside a number among labels."""
    if plan.output is not OutputType.LABELS or not plan.roles.predicted:
        return np.empty(0, np.intp)
    truth, predicted = (columns.labels[str(name)] for name in (plan.roles.truth, plan.roles.predicted[0]))
    tail = np.arange(max(columns.row_count - TAIL_ROWS, 0), columns.row_count)
    numeric_codes = {code for code, text in enumerate(predicted.texts) if is_number(to_label_key(text.rstrip("% ")))}
    footers = tail[[code in numeric_codes for code in predicted.codes[tail].tolist()]]
    if not 0 < len(footers) < columns.row_count / 2 or any(is_number(to_label_key(text)) for text in truth.texts):
        return np.empty(0, np.intp)
    if np.isin(predicted.codes, list(numeric_codes)).sum() > len(footers):
        return np.empty(0, np.intp)
    return footers.compress(np.bincount(truth.codes)[truth.codes[footers]] == 1)


def find_non_data_rows(columns: ColumnStore, plan: Plan) -> dict[LazyString, Array]:
    """Return the indices of the rows that are not data, keyed by exclusion reason."""
    invalid_rows = columns.invalid_rows
    totals = invalid_rows[TOTAL_ROW] if TOTAL_ROW in invalid_rows else _find_unlabelled_total(columns, plan)
    return invalid_rows | {TOTAL_ROW: np.union1d(totals, _find_metric_footers(columns, plan))}


def compute_predicted_row_mask(columns: ColumnStore, plan: Plan) -> BoolArray:
    """Return a mask of the data rows in which at least one model has a prediction."""
    has_prediction = np.zeros(columns.row_count, bool)
    for name in plan.roles.models:
        if plan.column_kinds[name] is ColumnType.NUMBER:
            has_prediction |= ~np.isnan(columns.numbers[name].values)
        else:
            labels = columns.labels[name]
            has_prediction |= take(
                np.array([to_label_key(text) not in MISSING_TOKENS for text in labels.texts]), labels.codes
            )
    for row_indices in find_non_data_rows(columns, plan).values():
        has_prediction[row_indices] = False
    return has_prediction
