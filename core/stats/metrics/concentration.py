"""The concentration of rows in rating grades."""

from core.base.arrays import FloatArray
from core.base.i18n import LazyString
from core.stats.metrics.definition import Direction, Metric, MetricFamily, UndefinedMetricError


def herfindahl(weight_sums: FloatArray) -> float:
    """Return the Herfindahl index: the sum of the grades' squared shares of `weight_sums`."""
    if not weight_sums.sum():
        raise UndefinedMetricError(LazyString("No row has a grade."))
    return float(((weight_sums / weight_sums.sum()) ** 2).sum())


CONCENTRATION = MetricFamily[FloatArray](
    LazyString("Grades"),
    (
        Metric(
            "herfindahl",
            LazyString("Herfindahl index"),
            LazyString(
                "How far the rows bunch in a few grades: 1 ÷ the number of grades if evenly spread, 1 if all in one."
            ),
            LazyString("Σ share² over the grades"),
            herfindahl,
            direction=Direction.NEUTRAL,
        ),
    ),
)
