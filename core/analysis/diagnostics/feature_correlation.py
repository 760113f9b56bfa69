"""Correlations and variance inflation factors of the WOE-encoded input variables."""

from dataclasses import dataclass

import numpy as np

from core.analysis.diagnostics.feature_binning import get_binned_variables
from core.analysis.diagnostics.feature_counts import get_bin_counts
from core.analysis.evaluator import Evaluator
from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance
from core.stats import collinearity

# The time is quadratic in the number of variables, so only this many with the highest IV are included.
MAX_VARIABLES = 100
_BLOCK_ROWS = 20_000
_MIN_IV = 1e-12  # Below this, the WOE is constant and has no correlation.


@dataclass(frozen=True)
class VariableCorrelations:
    names: list[str]  # In file order.
    correlations: FloatArray
    vif: FloatArray


@cache_on_instance
def compute_variable_correlations(evaluator: Evaluator) -> VariableCorrelations | None:
    """Return the weighted correlations on the labeled rows that the bins are fitted on.

    The result is None unless two variables have a WOE that varies.
    """
    subset, all_variables = evaluator.grouping.fitting_subset, get_binned_variables(evaluator).variables
    counts = get_bin_counts(subset, all_variables)
    ranked_names = sorted(counts, key=lambda name: -(counts[name].iv or 0.0))[:MAX_VARIABLES]
    variables = [
        variable
        for variable in all_variables
        if variable.name in ranked_names and (counts[variable.name].iv or 0.0) > _MIN_IV
    ]
    if len(variables) < 2:
        return None
    centred_woe = []
    for variable in variables:
        woe = np.nan_to_num(np.array(counts[variable.name].woe, float))
        centred_woe.append(woe - np.average(woe, weights=counts[variable.name].labeled))
    row_indices = np.arange(evaluator.dataset.rows_read)[subset.labeled_rows]
    weights, covariances = subset.weights.row_weights, np.zeros((len(variables), len(variables)))
    for start in range(0, len(row_indices), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        values = np.array(
            [woe[variable.codes[row_indices[block]]] for variable, woe in zip(variables, centred_woe, strict=True)]
        )
        covariances += values @ (values if weights is None else values * weights[block]).T
    correlations = collinearity.compute_correlations(covariances)
    names = [variable.name for variable in variables]
    return VariableCorrelations(names, correlations, collinearity.compute_vif(correlations))
