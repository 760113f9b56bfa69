"""The cells of the decision matrix of two scores."""

from dataclasses import dataclass, replace
from itertools import batched

from core.analysis.comparison.cross_table import merge_bands
from core.analysis.evaluator import Evaluator
from core.analysis.thresholds.cumulative_totals import ClassTotals
from core.analysis.thresholds.reject_rules import find_matching_rows, sum_cell_totals
from core.analysis.thresholds.routing import assign_matrix_cells, build_matrix_binning, get_second_model
from core.base.arrays import take
from core.settings.evaluation_config import DecisionMatrix


def create_matrix(evaluator: Evaluator, second_model: str) -> DecisionMatrix:
    """Return a matrix with no cell set, on the merged PSI bands of the active model and of `second_model`."""
    row_edges, column_edges = (
        merge_bands(evaluator.get_binning(model)).cut_edges for model in (evaluator.model, second_model)
    )
    return DecisionMatrix(evaluator.dataset.get_model(second_model).column, row_edges, column_edges)


@dataclass(frozen=True)
class MatrixTotals:
    """The selected group's rows that have both scores and pass the rules, by band of each score."""

    matrix: DecisionMatrix
    second_model: str
    row_labels: list[str]
    column_labels: list[str]
    cells: list[list[ClassTotals]]


def compute_matrix_totals(evaluator: Evaluator) -> MatrixTotals | None:
    """Return the totals of the active model's matrix, or None if it has none."""
    matrix = evaluator.config.get_model_config(evaluator.model).matrix
    if matrix is None or not evaluator.has_scores:
        return None
    dataset, subset, rules = evaluator.dataset, evaluator.subset, evaluator.config.enabled_rules
    second_model = get_second_model(dataset, matrix)
    row_labels = build_matrix_binning(dataset.get_model(evaluator.model), matrix.row_edges).format_labels()
    column_labels = build_matrix_binning(second_model, matrix.column_edges).format_labels()

    def sum_cells() -> list[list[ClassTotals]]:
        cell_indices = assign_matrix_cells(dataset, evaluator.model, matrix)
        for rule in rules:
            cell_indices[find_matching_rows(dataset, rule.flag, rule.conditions)] = -1
        selection, cell_count = subset.row_selection, len(row_labels) * len(column_labels) + 1
        weights = dataset.weights[selection].row_weights
        # The first totals are those of cell -1.
        totals = sum_cell_totals(subset, selection, weights, take(cell_indices, selection) + 1, cell_count)[1:]
        return list(map(list, batched(totals, len(column_labels), strict=True)))

    cells = subset.get_or_compute(("matrix", evaluator.model, replace(matrix, cells=()), rules), sum_cells)
    return MatrixTotals(matrix, second_model.name, row_labels, column_labels, cells)
