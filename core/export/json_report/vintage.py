"""The JSON entries for vintage cells. See docs/command-line.md."""

from collections.abc import Iterator
from typing import Any

from core.analysis.evaluator import Evaluator
from core.analysis.performance import vintage


def iter_vintage_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield an entry for each cohort and each age that it has reached."""
    for curve in vintage.list_cohort_curves(evaluator):
        ages = vintage.list_ages(evaluator)
        for age, cell in zip(ages, curve.list_cells(ages), strict=True):
            if cell:
                yield {
                    "cohort": curve.name,
                    "age": int(age) if age.is_integer() else age,
                    "at_risk": cell.at_risk,
                    "cumulative_event_rate": cell.value,
                    "low": cell.interval[0],
                    "high": cell.interval[1],
                }
