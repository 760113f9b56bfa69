"""Each grade's observed event rate, tested against its PD."""

from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.grade_assignment import get_grade_column, get_grade_split, sum_grade_weights
from core.analysis.grouping import Group
from core.base.arrays import take
from core.base.formatting import MetricValue, make_proportion
from core.data.filters import Level
from core.stats.intervals import ALPHA
from core.stats.metrics.probability import CalibrationBand


@dataclass(frozen=True)
class GradeSummary:
    level: Level
    share: MetricValue  # Of all graded rows, labeled or not.
    weight_sum: float  # Of the labeled rows.
    events: float
    test: CalibrationBand | None  # None without outcomes or without a PD.

    @property
    def has_too_many_events(self) -> bool:
        return self.test is not None and self.test.jeffreys_p < ALPHA


def summarize_grades(evaluator: Evaluator, model: str, group: Group | None = None) -> list[GradeSummary]:
    """Return the non-empty grades of `group`, best first. A grade's PD is its mean probability under `model`."""
    if get_grade_column(evaluator.dataset) is None:
        return []
    subset, split = (group or evaluator.selected_group).subset, get_grade_split(evaluator.dataset)

    def compute() -> list[GradeSummary]:
        weight_sums, summaries = sum_grade_weights(subset), []
        for (level,), grade_subset in evaluator.grouping.subset_cache.split_subset(subset, [split]):
            sweep = grade_subset.get_sweep(model)
            test = None
            if sweep.weight_sum and evaluator.dataset.has_probabilities(model):
                (test,) = grade_subset.get_probabilities(model).compute_bands(())
            grade_share = make_proportion(float(weight_sums[split.levels.index(level)]), float(weight_sums.sum()))
            summaries.append(GradeSummary(level, grade_share, sweep.weight_sum, sweep.positives, test))
        return summaries

    return subset.get_or_compute(("grades", model), compute)


def count_ungraded_rows(evaluator: Evaluator) -> int:
    """Return the number of rows in the selected group that have no grade."""
    return int((take(get_grade_split(evaluator.dataset).codes, evaluator.subset.row_selection) < 0).sum())
