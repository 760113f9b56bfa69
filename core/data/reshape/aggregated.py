"""Reshape aggregated tables, a confusion matrix or counts by class, into rows with a count."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from core.base.arrays import FloatArray
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import Inference, SuggestedAction
from core.data.columns.prediction_intervals import parse_bound
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.store import ColumnStore
from core.data.reshape.bands import compute_band_positions, holds_bands
from core.data.reshape.counts import (
    ClassCounts,
    detect_class_counts,
    find_event_rate_column,
    list_summary_columns,
    select_band_scores,
)
from core.data.reshape.matrix import find_matrix
from core.files.reshaped import InMemoryReader, ReshapedReader
from core.files.table import ColumnType, TableReader
from core.settings.roles import NO_COLUMN, Roles, ScoreScale, TaskKind

_ACTUAL, _PREDICTED, _COUNT = "actual", "predicted", "count"
# Saved analyses store these names, so they follow the matrix's language rather than the interface's.
_CHINESE_COLUMN_NAMES = {_ACTUAL: "实际", _PREDICTED: "预测", _COUNT: "计数"}


class ReshapedColumnStore(ColumnStore):
    """The columns of a table derived from `original`. An equal `cache_key` means that they can be reused."""

    def __init__(
        self,
        original: ColumnStore,
        table: TableReader,
        cache_key: object = None,
        source_columns: dict[str, str] | None = None,
    ) -> None:
        super().__init__(original.inputs, Progress(), table)
        self.original, self.provenance, self.cache_key = original, original.provenance, cache_key
        self.source_columns = source_columns or {}  # The file's column for each model column.


@dataclass(frozen=True)
class ReshapeResult:
    """The reshaped columns, the roles that the reshaping determines, and the inferences it made."""

    columns: ColumnStore
    roles: Roles
    inferences: tuple[Inference, ...] = ()


def get_original_columns(columns: ColumnStore) -> ColumnStore:
    """Return the column store as it was before any reshaping."""
    return columns.original if isinstance(columns, ReshapedColumnStore) else columns


def _can_be_aggregated(roles: Roles) -> bool:
    """Return False if `roles` name one of the file's own columns as the truth or the count."""
    truth_names, count_names = (_ACTUAL, _CHINESE_COLUMN_NAMES[_ACTUAL]), (_COUNT, _CHINESE_COLUMN_NAMES[_COUNT])
    if roles.settled:
        return roles.truth in truth_names and roles.count in count_names
    return roles.truth in (None, *truth_names) and roles.count in (None, *count_names)


def reshape_confusion_matrix(columns: ColumnStore, roles: Roles) -> ReshapeResult | None:
    """Return one row per nonzero cell of a confusion matrix, or None if the table is not one."""
    if not _can_be_aggregated(roles):
        return None
    matrix = find_matrix(columns.table)
    if matrix is None:
        return None
    stated_rows_are_actual = matrix.rows_are_actual if roles.rows_are_actual is None else roles.rows_are_actual
    rows_are_actual = stated_rows_are_actual is not False
    row_indices, column_indices = np.nonzero(matrix.counts)
    axis_labels = [pa.array(matrix.row_classes).take(row_indices), pa.array(matrix.column_classes).take(column_indices)]
    actual, predicted = axis_labels if rows_are_actual else axis_labels[::-1]
    truth, model, count = _CHINESE_COLUMN_NAMES.values() if matrix.is_chinese else _CHINESE_COLUMN_NAMES.keys()
    cells = {truth: actual, model: predicted, count: pa.array(matrix.counts[row_indices, column_indices])}
    reshaped_columns = ReshapedColumnStore(
        columns, InMemoryReader(columns.table, cells, [matrix.lines[row] for row in row_indices])
    )
    if columns.inputs.main.pasted is not None:
        reshaped_columns.matrix_class_order = matrix.row_classes
    resolved_roles = replace(
        roles, truth=truth, scores=(), predicted=(model,), count=count, rows_are_actual=rows_are_actual
    )
    if roles.rows_are_actual is not None:
        return ReshapeResult(reshaped_columns, resolved_roles)
    if rows_are_actual:
        summary, option = LazyString("a confusion matrix, actual classes in rows"), "--matrix-rows predicted"
    else:
        summary, option = LazyString("a confusion matrix, predicted classes in rows"), "--matrix-rows actual"
    reason = LazyString("Its labels say so.")
    if stated_rows_are_actual is None:
        reason = LazyString("Its labels do not say which side is which, so it is read as scikit-learn writes it.")
    undo = SuggestedAction(LazyString("Swap the sides"), option, {"rows_are_actual": not rows_are_actual})
    return ReshapeResult(reshaped_columns, resolved_roles, (Inference(summary, reason, undo),))


def _compute_class_counts(
    columns: ColumnStore, count_columns: ClassCounts, rate_column: ColumnProfile | None, progress: Progress
) -> FloatArray:
    """Return an (n, 3) array with each row's negative, positive and unlabeled case count."""
    outcome_column = rate_column or count_columns.positives
    columns.read(
        dict.fromkeys(
            [count_columns.positives.name, count_columns.others.name, outcome_column.name], ColumnType.NUMBER
        ),
        progress,
    )
    positives, other_counts = (
        columns.numbers[column.name].values for column in (count_columns.positives, count_columns.others)
    )
    if count_columns.rate_out_of:
        positives = np.round(positives / count_columns.rate_out_of * other_counts)
    if not count_columns.others_are_all:
        return np.column_stack([other_counts, positives, np.zeros(len(other_counts))])
    counts = np.column_stack([other_counts - positives, positives, np.zeros(len(other_counts))])
    is_unlabeled = np.isnan(columns.numbers[outcome_column.name].values) & ~(positives > 0)
    if rate_column or count_columns.rate_out_of:
        counts[is_unlabeled] = np.outer(np.nan_to_num(other_counts[is_unlabeled]), [0, 0, 1])
    return counts


def reshape_class_counts(profile: TableProfile, roles: Roles, progress: Progress) -> ReshapeResult | None:
    """Expand each row of good and bad counts to one row per class, or return None if there are no such counts."""
    if not _can_be_aggregated(roles) or roles.task is TaskKind.REGRESSION:
        return None
    count_columns = detect_class_counts(profile)
    if count_columns is None or count_columns.names & (roles.reserved_columns - {_ACTUAL, _COUNT}):
        return None
    if _ACTUAL in profile.columns and count_columns.positives.name != _ACTUAL:
        return None
    columns = profile.store
    counts = _compute_class_counts(columns, count_columns, find_event_rate_column(profile), progress)
    row_indices, class_indices = np.nonzero(counts)
    added_columns: dict[str, pa.Array] = {
        _ACTUAL: pa.array(class_indices, mask=class_indices == 2),
        _COUNT: pa.array(counts[row_indices, class_indices], from_pandas=True),
    }
    scores = select_band_scores(profile, count_columns)
    scales = {}
    for band in (column.name for column in scores if column.has_text and holds_bands(column)):
        columns.read({band: ColumnType.LABEL}, progress)
        band_positions = pa.array(compute_band_positions(columns.labels[band].texts), pa.float64())
        added_columns[band], scales[band] = (
            band_positions.take(columns.labels[band].codes[row_indices]),
            ScoreScale.SCORE,
        )
    dropped_columns = {*count_columns.names, *added_columns}
    reshaped_columns = ReshapedColumnStore(
        columns, ReshapedReader(columns.table, row_indices, dropped_columns, added_columns)
    )
    reshaped_columns.summary_columns = list_summary_columns(profile)
    # The lowest band often starts at 0, which is then not a missing-score code.
    edge_special_values = {column.name: () for column in scores if parse_bound(column.name) and "0" in column.classes}
    roles = replace(
        roles, truth=_ACTUAL, count=_COUNT, scales=scales | roles.scales, special=edge_special_values | roles.special
    )
    if not roles.models:
        roles = replace(roles, scores=tuple(column.name for column in scores))
    summary = LazyString("“{column}” counts the positives", column=count_columns.positives.name)
    if count_columns.rate_out_of:
        summary = LazyString("“{column}” is the event rate", column=count_columns.positives.name)
    inference = Inference(
        summary,
        LazyString(
            "With “{column}”, it gives the cases of each class at each score.", column=count_columns.others.name
        ),
        SuggestedAction(LazyString("One case per row"), "--no-count", {"count": NO_COLUMN, "truth": None}),
    )
    return ReshapeResult(reshaped_columns, roles, () if roles.settled else (inference,))
