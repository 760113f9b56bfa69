"""The table that tests whether the segments differ in AUC, recall and specificity."""

from typing import Any

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.performance.segments import get_segment_groups
from core.analysis.tasks import BinaryLabelTask, BinaryScoreTask
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import _
from core.base.messages import format_name_list
from core.stats.heterogeneity import HeterogeneityTest, compare_estimates, compare_rates
from core.stats.metrics import AT_THRESHOLD, RANKING, Metric, ranking, threshold
from core.views.items import applies_to, define_item, has_threshold
from core.views.phrases import format_group_name
from core.views.table import Cell, Column, Table

# With fewer effective cases in a class, the chi-squared approximation is poor.
_MIN_CLASS_SIZE = 10
_RATES = {AT_THRESHOLD["recall"]: threshold.recall, AT_THRESHOLD["specificity"]: threshold.specificity}


def _has_enough_cases(evaluator: Evaluator, group: Group) -> bool:
    counts = evaluator.get_counts(evaluator.model, group)
    return all(
        sum(rate.split(counts)) and rate.compute_sample_size(counts) >= _MIN_CLASS_SIZE for rate in _RATES.values()
    )


@define_item(per_model=True, depends_on_threshold=has_threshold)
@applies_to(BinaryScoreTask, BinaryLabelTask)
def build_subgroup_test_table(evaluator: Evaluator) -> Table | None:
    """Return the tests, or None for folds and if under two segments have enough cases."""
    model, (parent, all_groups) = evaluator.model, get_segment_groups(evaluator)
    if all_groups is evaluator.folds or not evaluator.has_outcomes:
        return None
    groups = [group for group in all_groups if _has_enough_cases(evaluator, group)]
    tests: list[tuple[Metric[Any], str, HeterogeneityTest | None]] = []
    if evaluator.has_scores:
        estimates = [ranking.estimate_auc(group.subset.get_sweep(model)) for group in groups]
        tests.append((RANKING["roc_auc"], _("Cochran's Q, with DeLong's variances"), compare_estimates(estimates)))
    if not evaluator.lacks_flagged_outcomes(model, parent.subset):
        group_counts = [evaluator.get_counts(model, group) for group in groups]
        for metric, rate in _RATES.items():
            test = compare_rates(list(map(rate, group_counts)), list(map(rate.compute_sample_size, group_counts)))
            tests.append((metric, _("Pearson's χ²"), test))
    table_rows: list[list[Cell]] = []
    for metric, method, test in tests:
        if test:
            p_value = MetricValue(test.p, NumberFormat.P_VALUE)
            table_rows.append(
                [str(metric.name), MetricValue(test.chi_squared), make_count(test.degrees_of_freedom), p_value, method]
            )
    if not table_rows:
        return None
    columns = [
        Column("metric", _("Metric")),
        Column("chi_squared", "χ²"),
        Column("degrees_of_freedom", _("Degrees of freedom")),
        Column("p", "p"),
        Column("test", _("Test")),
    ]
    notes = [_("Each p stands alone, with no correction for the number of tests.")]
    if small_groups := [format_group_name(group) for group in all_groups if group not in groups]:
        names = format_name_list(small_groups, 5)
        notes.append(_("Left out, with under {n} cases in a class: {names}.", n=_MIN_CLASS_SIZE, names=names))
    return Table("subgroup_tests", _("Tests between subgroups"), columns, table_rows, notes)
