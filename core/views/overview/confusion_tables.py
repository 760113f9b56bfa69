"""The confusion matrix and the per-class tables derived from it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance.confusion import (
    MAX_DENSE_EXPORT_CLASSES,
    find_top_misclassifications,
    get_sparse_confusion,
)
from core.analysis.performance.row_listing import ListingFilter
from core.analysis.tasks import (
    ClassificationTask,
    MulticlassLabelTask,
)
from core.base.formatting import MetricValue, make_count, make_proportion
from core.base.i18n import _
from core.settings.evaluation_config import MatrixNormalization
from core.stats.metrics import AT_THRESHOLD, RANKING
from core.stats.metrics.matrix import ConfusionMatrix
from core.views.items import applies_to, define_item
from core.views.phrases import format_decision_rule
from core.views.table import Cell, ClassLink, Column, Shade, Table

_MAX_PRINTED_CLASSES = 12
_MAX_PAIRS = 20
_MAX_LISTED_CELLS = 100_000
_SHADE_GAMMA = 0.6  # Below 1, so that a small share is still visible.


@dataclass(frozen=True)
class ConfusionView:
    """A confusion matrix for display, with totals as an extra last row and last column."""

    matrix: ConfusionMatrix
    classes: tuple[str, ...]
    positive: int | None
    normalization: MatrixNormalization

    @classmethod
    def from_evaluator(cls, evaluator: Evaluator) -> ConfusionView:
        dataset = evaluator.dataset
        return cls(
            get_sparse_confusion(evaluator, evaluator.model),
            dataset.class_names,
            dataset.positive,
            evaluator.config.shares,
        )

    @property
    def is_large(self) -> bool:
        return len(self.classes) > _MAX_PRINTED_CLASSES

    @cached_property
    def headings(self) -> list[str]:
        return [*self.classes, _("Total")]

    def _is_total(self, row: int, column: int) -> bool:
        return len(self.classes) in (row, column)

    def get_weight_sum(self, row: int, column: int) -> float:
        """Return the weighted count of a cell. The index `len(classes)` selects the totals."""
        total_index = len(self.classes)
        if row == column == total_index:
            return float(self.matrix.predicted_totals.sum())
        if row == total_index:
            return float(self.matrix.predicted_totals[column])
        if column == total_index:
            return float(self.matrix.actual_totals[row])
        return self.matrix.get_cell(row, column)

    def _get_denominator(self, row: int, column: int) -> float:
        """Return the total that a cell is divided by: that of its column, of the matrix, or by default of its row."""
        total_index = len(self.classes)
        cell_by_normalization = {"column": (total_index, column), "all": (total_index, total_index)}
        return self.get_weight_sum(*cell_by_normalization.get(self.normalization, (row, total_index)))

    def get_value(self, row: int, column: int) -> MetricValue:
        """Return a cell as a count or as a share, according to `normalization`."""
        weight_sum = self.get_weight_sum(row, column)
        return (
            make_count(weight_sum)
            if self.normalization == "counts"
            else make_proportion(weight_sum, self._get_denominator(row, column))
        )

    def get_intensity(self, row: int, column: int) -> float:
        """Return a cell's shading from 0 to 1. Counts are shaded by row share, so that rare classes stay visible."""
        weight_sum = self.get_weight_sum(row, column)
        if not weight_sum or self._is_total(row, column):
            return 0.0
        return float((weight_sum / self._get_denominator(row, column)) ** _SHADE_GAMMA)

    def get_cell_label(self, row: int, column: int) -> str:
        """Return "TP", "FP", "FN" or "TN", or "" for a total or if there is no positive class."""
        if self.positive is None or self._is_total(row, column):
            return ""
        if column == self.positive:
            return "TP" if row == column else "FP"
        return "TN" if row == column else "FN"


def _build_sparse_table(matrix_view: ConfusionView) -> Table:
    """Return the matrix in long format, with a row for each (actual, predicted) pair that occurs."""
    sparse_matrix, classes = matrix_view.matrix, matrix_view.classes
    cell_indices = np.sort(np.argsort(-sparse_matrix.weight_sums, kind="stable")[:_MAX_LISTED_CELLS])
    table_rows: list[list[Cell]] = [
        [classes[actual], classes[predicted], matrix_view.get_value(actual, predicted)]
        for actual, predicted in zip(
            sparse_matrix.actual[cell_indices].tolist(), sparse_matrix.predicted[cell_indices].tolist(), strict=True
        )
    ]
    notes = [_("Pairs of classes that never occur are left out.")]
    if len(cell_indices) < len(sparse_matrix.weight_sums):
        notes = [
            _("These are the {n} most frequent pairs of classes. The JSON output has all.", n=f"{len(cell_indices):,}")
        ]
    columns = [
        Column("actual", _("Actual")),
        Column("predicted", _("Predicted")),
        Column("value", _("Count") if matrix_view.normalization == "counts" else _("Share")),
    ]
    return Table("confusion", _("Confusion matrix"), columns, table_rows, notes, too_large_to_print=True)


@define_item(per_model=True)
@applies_to(ClassificationTask)
def build_confusion_table(evaluator: Evaluator) -> Table:
    matrix_view = ConfusionView.from_evaluator(evaluator)
    if len(matrix_view.classes) > MAX_DENSE_EXPORT_CLASSES:
        return _build_sparse_table(matrix_view)
    indices, is_large = range(len(matrix_view.headings)), matrix_view.is_large
    table_rows: list[list[Cell]] = [[name, *[make_count(0)] * len(indices)] for name in matrix_view.headings]
    shades = {}
    for row, column in product(indices, indices):
        # Most cells of a large matrix are empty and keep the plain 0.
        if not is_large or matrix_view.get_weight_sum(row, column):
            table_rows[row][column + 1] = matrix_view.get_value(row, column)
        if not is_large:
            shades[row, column + 1] = Shade(matrix_view.get_intensity(row, column), row == column)
    notes = [format_decision_rule(evaluator, evaluator.model)] if evaluator.has_scores else []
    keys = [*(f"predicted:{name}" for name in evaluator.dataset.classes), "total"]
    columns = [Column("actual", _("Actual ↓  Predicted →")), *map(Column, keys, matrix_view.headings, strict=False)]
    return Table(
        "confusion", _("Confusion matrix"), columns, table_rows, notes, shades=shades, too_large_to_print=is_large
    )


@define_item(per_model=True)
@applies_to(MulticlassLabelTask)
def build_per_class_table(evaluator: Evaluator) -> Table:
    dataset, model = evaluator.dataset, evaluator.model
    metrics = [AT_THRESHOLD[key] for key in ("precision", "recall", "f1")]
    areas = evaluator.subset.get_class_scores(model).areas if dataset.get_model(model).probabilities else {}
    table_rows: list[list[Cell]] = []
    for index, name in enumerate(dataset.classes):
        counts = evaluator.subset.get_confusion_matrix(model).get_class_counts(index, evaluator.config.beta)
        metric_values = [metric.evaluate(counts, with_interval=False) for metric in metrics]
        metric_values += (MetricValue(None if np.isnan(area[index]) else float(area[index])) for area in areas.values())
        table_rows.append([name, make_count(counts.tp + counts.fn), *metric_values])
    columns = [
        Column("class", _("Class")),
        Column("support", _("Support")),
        *map(Column.from_metric, metrics),
        *(Column.from_metric(RANKING[key]) for key in areas),
    ]
    return Table("classes", _("By class"), columns, table_rows, row_links=[ClassLink(name) for name in dataset.classes])


@define_item(per_model=True)
@applies_to(MulticlassLabelTask)
def build_confused_pairs_table(evaluator: Evaluator) -> Table | None:
    classes = evaluator.dataset.classes
    mistakes = find_top_misclassifications(evaluator, _MAX_PAIRS)
    table_rows: list[list[Cell]] = [
        [classes[mistake.actual], classes[mistake.predicted], make_count(mistake.weight_sum), mistake.share_of_actual]
        for mistake in mistakes
    ]
    columns = [
        Column("actual", _("Actual")),
        Column("predicted", _("Predicted")),
        Column("count", _("Count")),
        Column("actual_share", _("Of actual")),
    ]
    links = [ListingFilter("cell", mistake.actual, mistake.predicted) for mistake in mistakes]
    notes = [] if table_rows else [_("No row is misclassified.")]
    return Table("confused", _("Most confused"), columns, table_rows, notes, row_links=links)
