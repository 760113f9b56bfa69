"""Cross-tabulation of the rows by the bands of two scores."""

import math
from dataclasses import dataclass

import numpy as np

from core.analysis.evaluator import Evaluator
from core.base.arrays import FloatArray
from core.stats import paired
from core.stats.binning import Binning

# A rate among fewer cases is mostly noise, and would distort the colour scale.
_MIN_SHADED_CASES = 30
_MAX_EDGES, _MERGED_BAND_COUNT = 7, 5


@dataclass(frozen=True)
class CrossTable:
    """Labeled rows by the active model's band (rows) and the comparison model's (columns), without empty bands."""

    row_labels: list[str]
    column_labels: list[str]
    weight_sums: FloatArray
    event_rates: FloatArray  # NaN where a cell is empty.
    case_weight: float

    @property
    def shading_levels(self) -> dict[tuple[int, int], float]:
        """The event rate of each sufficiently large cell as a fraction of the highest, by (row, column)."""
        rates = np.where(self.weight_sums >= _MIN_SHADED_CASES * self.case_weight, self.event_rates, 0.0)
        return {(int(row), int(column)): float(rates[row, column] / rates.max()) for row, column in np.argwhere(rates)}


def merge_bands(binning: Binning) -> Binning:
    """Merge adjacent bands if there are over 7 edges, so that cells hold enough rows and the table fits a page."""
    edges = binning.cut_edges
    if len(edges) <= _MAX_EDGES:
        return binning
    step = math.ceil((len(edges) + 1) / _MERGED_BAND_COUNT)
    return Binning.from_edges(edges[step - 1 :: step], binning.is_ascending)


def compute_cross_table(evaluator: Evaluator) -> CrossTable:
    subset, models = evaluator.subset.common, (evaluator.model, str(evaluator.comparison_model))
    row_binning, column_binning = binnings = [merge_bands(evaluator.get_binning(model)) for model in models]

    def compute() -> FloatArray:
        scores = [subset.get_scored_rows(model) for model in models]
        return paired.cross_tabulate_bands(
            scores[0], scores[1], row_binning.edges, column_binning.edges, subset.weights
        )

    cells = subset.get_or_compute(("cross table", *models, row_binning.edges, column_binning.edges), compute)
    weight_sums = cells.sum(axis=2)
    nonempty_indices = [np.flatnonzero(weight_sums.sum(axis=axis)) for axis in (1, 0)]
    labels = [
        [binning.format_labels()[index] for index in indices]
        for binning, indices in zip(binnings, nonempty_indices, strict=True)
    ]
    positives, weight_sums = (table[np.ix_(*nonempty_indices)] for table in (cells[..., 1], weight_sums))
    rates = np.divide(positives, weight_sums, out=np.full(weight_sums.shape, np.nan), where=weight_sums > 0)
    return CrossTable(labels[0], labels[1], weight_sums, rates, evaluator.dataset.unit_case_weight)
