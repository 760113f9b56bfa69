"""Tables of weak spots, data quality issues and the causes of drift."""

from functools import partial

from core.analysis.diagnostics import auc_decomposition, data_quality, feature_summary, score_shift, segment_degradation
from core.analysis.diagnostics.feature_binning import has_variables
from core.analysis.diagnostics.precompute import should_show_changes, should_show_variables, should_show_weak_spots
from core.analysis.diagnostics.weak_spots import find_weak_spots
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.monitoring.stability import get_reference_name
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import _
from core.base.messages import format_name_list
from core.data.filters import format_level_name
from core.views.findings.phrases import (
    MEASURE_NAMES,
    build_drill_down_link,
    format_issue_segment,
    format_weak_spot_condition,
    to_metric_value,
)
from core.views.items import define_item
from core.views.phrases import format_group_name, quote_group_name
from core.views.table import Cell, Column, GroupLink, Table, VariableLink


def _should_list_group(evaluator: Evaluator, group: Group) -> bool:
    """Return False for the all-rows group of a single-period file, which would duplicate that period."""
    return group.name is not None or len(evaluator.periods) != 1


@define_item(per_model=True)
def build_weak_spot_table(evaluator: Evaluator) -> Table | None:
    if (
        not should_show_weak_spots(evaluator)
        or not (search := find_weak_spots(evaluator, evaluator.model, evaluator.subset)).spots
    ):
        return None
    table_rows: list[list[Cell]] = []
    for spot in search.spots:
        test_result = spot.test_result
        metric_values = (
            to_metric_value(test_result.metric, value) for value in (test_result.value, test_result.expected)
        )
        size_cells = make_count(spot.case_count), MetricValue(spot.share, NumberFormat.PERCENT)
        table_rows.append(
            [format_weak_spot_condition(spot), *size_cells, str(MEASURE_NAMES[test_result.metric]), *metric_values]
        )
    notes = [_("Expected is what these predictions give elsewhere, allowing for overlap with the other weak spots.")]
    if search.leaked_variables:
        notes.append(
            _(
                "Not searched, as perhaps recorded after the outcome: {names}.",
                names=format_name_list(search.leaked_variables),
            )
        )
    columns = [
        Column("where", _("Where")),
        Column("count", _("Count")),
        Column("share", _("Share")),
        Column("metric", _("Metric")),
        Column("observed", _("Observed")),
        Column("expected", _("Expected")),
    ]
    links = [build_drill_down_link(evaluator, spot.levels) for spot in search.spots]
    return Table("weak_spots", _("Weak spots"), columns, table_rows, notes, row_links=links)


@define_item()
def build_data_quality_table(evaluator: Evaluator) -> Table | None:
    if not should_show_variables(evaluator) or not (issues := data_quality.detect_feed_failures(evaluator)):
        return None
    table_rows: list[list[Cell]] = []
    for issue in issues:
        segment_text = format_issue_segment(issue) or _("All rows")
        shares = (
            MetricValue(issue.share, NumberFormat.PERCENT),
            MetricValue(issue.reference_share, NumberFormat.PERCENT),
        )
        period_text = format_name_list(map(format_group_name, issue.groups), 3)
        table_rows.append(
            [
                issue.variable,
                segment_text,
                period_text,
                format_level_name(issue.level.name),
                make_count(issue.cases),
                *shares,
            ]
        )
    columns = [
        Column("variable", _("Variable")),
        Column("where", _("Where")),
        Column("when", _("When")),
        Column("value", _("Value")),
        Column("count", _("Count")),
        Column("share", _("Share")),
        Column("share_before", _("Share before")),
    ]
    links = [GroupLink(issue.groups[0].levels | issue.channel) for issue in issues]
    return Table("broken_feeds", _("Missing or constant inputs"), columns, table_rows, row_links=links)


@define_item(per_model=True)
def build_degraded_segment_table(evaluator: Evaluator) -> Table | None:
    if not (
        should_show_changes(evaluator)
        and has_variables(evaluator)
        and (degradations := segment_degradation.find_degraded_segments(evaluator, evaluator.model))
    ):
        return None
    table_rows: list[list[Cell]] = []
    for degradation in degradations:
        test_result = degradation.spot.test_result
        values = (
            test_result.value,
            test_result.expected,
            degradation.reference_result.value,
            degradation.reference_result.expected,
        )
        metric_values = (to_metric_value(test_result.metric, value) for value in values)
        name = str(MEASURE_NAMES[test_result.metric])
        table_rows.append(
            [
                format_weak_spot_condition(degradation.spot),
                format_group_name(degradation.group),
                make_count(degradation.spot.case_count),
                name,
                *metric_values,
            ]
        )
    columns = [
        Column("where", _("Where")),
        Column("when", _("When")),
        Column("count", _("Count")),
        Column("metric", _("Metric")),
        Column("observed", _("Observed")),
        Column("expected", _("Expected")),
    ]
    columns += [Column("observed_before", _("Observed before")), Column("expected_before", _("Expected before"))]
    links = [
        GroupLink({**degradation.group.levels, **build_drill_down_link(evaluator, degradation.spot.levels).levels})
        for degradation in degradations
    ]
    return Table("broken_segments", _("Degraded segments"), columns, table_rows, row_links=links)


@define_item(per_model=True)
def build_score_drift_table(evaluator: Evaluator) -> Table | None:
    """Return each variable's contribution to the main shift of the active model's score, or None if there is none."""
    if not (should_show_changes(evaluator) and has_variables(evaluator)):
        return None
    if (shift := score_shift.get_main_score_shift(evaluator, evaluator.model)) is None:
        return None
    drifts = {
        summary.name: summary.drifts.get(shift.group) for summary in feature_summary.summarize_variables(evaluator)
    }

    def build_row(name: str, contribution: float, drift: feature_summary.VariableDrift | None = None) -> list[Cell]:
        psi = MetricValue(drift.psi) if drift else ""
        return [
            name,
            MetricValue(contribution, NumberFormat.MEASURE, is_difference=True),
            MetricValue(shift.compute_share(contribution), NumberFormat.PERCENT),
            psi,
        ]

    contributions, other_contribution = shift.top_contributions
    if not contributions:
        return None
    table_rows = [build_row(name, contribution, drifts[name]) for name, contribution in contributions.items()]
    if other_contribution is not None:
        table_rows.append(build_row(_("Other variables"), other_contribution))
    table_rows += [build_row(_("Unexplained"), shift.unexplained), build_row(_("Total"), shift.total)]
    unit = _("Shift in log-odds") if evaluator.dataset.is_probability(evaluator.model) else _("Shift in the mean")
    return Table(
        "score_shift",
        _("What moved the score in {place}", place=quote_group_name(shift.group)),
        [
            Column("variable", _("Variable")),
            Column("shift", unit),
            Column("shift_share", _("Share of the shift")),
            Column("psi", _("PSI")),
        ],
        table_rows,
        [_("All variables are fitted together, so one that only moves along with the cause gets little of the shift.")],
        cell_links={
            (index, column): VariableLink(name) for index, name in enumerate(contributions) for column in range(4)
        },
    )


@define_item(per_model=True)
def build_auc_decomposition_table(evaluator: Evaluator) -> Table | None:
    """Return the decomposition of each notable AUC change, or None if there is no such change."""
    changes = (
        segment_degradation.decompose_notable_auc_changes(evaluator, evaluator.model)
        if should_show_changes(evaluator)
        else []
    )
    if not (listed_changes := [change for change in changes if _should_list_group(evaluator, change.group)]):
        return None
    build_difference = partial(MetricValue, is_difference=True)
    has_mix = any(change.mix_effect for change in listed_changes)
    table_rows: list[list[Cell]] = []
    for change in listed_changes:
        within = build_difference(
            change.model_effect.value, NumberFormat.DECIMAL, *(change.model_effect.interval or (None, None))
        )
        mix = build_difference(change.mix_effect) if has_mix else ""
        table_rows.append(
            [
                format_group_name(change.group),
                build_difference(change.total),
                build_difference(change.distribution_effect),
                mix,
                within,
            ]
        )
    columns = [
        Column("group", _("Group")),
        Column("auc_change", _("Change in AUC")),
        Column("population_change", _("Another population")),
        Column("weak_spot_change", _("Known weak spots")),
        Column("model_change", _("The model itself")),
    ]
    note = _(
        "Scores that lie closer together are harder to rank. “Another population” is the change that would follow "
        "from that alone, if each score still meant what it did in “{against}”.",
        against=get_reference_name(evaluator),
    )
    links = [GroupLink(change.group.levels) for change in listed_changes]
    return Table(
        "auc_change", _("Why the AUC changed"), columns, table_rows, [note], row_links=links
    ).drop_empty_columns()


@define_item(per_model=True)
def build_estimated_performance_table(evaluator: Evaluator) -> Table | None:
    """Return the estimated event rate and AUC of the groups that have no outcomes yet."""
    estimates = (
        auc_decomposition.estimate_unlabeled_groups(evaluator, evaluator.model)
        if should_show_changes(evaluator)
        else []
    )
    if not (listed_estimates := [estimate for estimate in estimates if _should_list_group(evaluator, estimate.group)]):
        return None
    table_rows: list[list[Cell]] = [
        [
            format_group_name(estimate.group),
            make_count(estimate.group.subset.case_count),
            MetricValue(estimate.event_rate, NumberFormat.PERCENT),
            MetricValue(estimate.auc),
        ]
        for estimate in listed_estimates
    ]
    columns = [
        Column("group", _("Group")),
        Column("count", _("Count")),
        Column("estimated_event_rate", _("Estimated event rate")),
        Column("estimated_auc", _("Estimated AUC")),
    ]
    note = _(
        "Estimates from what each score meant in “{against}”. They follow a change of population, and cannot see a "
        "broken model.",
        against=get_reference_name(evaluator),
    )
    return Table("estimates", _("Before the outcomes arrive"), columns, table_rows, [note])
