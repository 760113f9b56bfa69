"""The large-sample variance of Cohen's kappa (Fleiss, Cohen and Everitt 1969), as a gradient in the matrix's cells."""

from core.base.arrays import Array, FloatArray
from core.stats.intervals import Estimate, Interval

# With a constant prediction the variance is 0, apart from rounding errors of about this size.
_VARIANCE_TOLERANCE = 1e-24


def compute_kappa_gradient(
    cell_costs: Array, chance_costs: FloatArray, weight_sums: FloatArray
) -> tuple[float, FloatArray]:
    """Return kappa and its derivative in each cell's entry of `weight_sums`.

    `cell_costs` is each cell's cost of disagreement. `chance_costs` is the mean cost of its actual class against a
    random prediction, plus that of its predicted class against a random outcome.
    """
    total = weight_sums.sum()
    observed_cost, expected_cost = cell_costs @ weight_sums / total, chance_costs @ weight_sums / total / 2
    ratio = observed_cost / expected_cost
    influence = ratio * (chance_costs - 2 * expected_cost) - (cell_costs - observed_cost)
    return float(1 - ratio), influence / expected_cost / total


def compute_kappa_interval(kappa: float, variance: float) -> Interval | None:
    """Return Wald's interval, or None if the rows show no variation."""
    if variance <= _VARIANCE_TOLERANCE:
        return None
    return Estimate(kappa, variance).interval
