"""Tables that compare samples and periods with their reference."""

from typing import Any

from core.analysis import reference
from core.analysis.evaluator import Evaluator
from core.analysis.findings.registry import collect_page_findings
from core.analysis.grouping import Group
from core.analysis.monitoring import stability
from core.analysis.monitoring.stability import PSI
from core.analysis.tasks import (
    BinaryScoreTask,
)
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import _
from core.settings.evaluation_config import Snapshot
from core.stats.metrics import AT_THRESHOLD, Metric
from core.views.cutoff.band_tables import format_rank_order_note
from core.views.items import applies_to, define_item, has_threshold
from core.views.phrases import format_group_columns, format_group_name, format_sample_name
from core.views.table import Cell, Column, GroupLink, Table, blank_if_undefined


def is_partially_labeled(groups: list[Group]) -> bool:
    """Return True if `groups` contain both labeled and unlabeled rows."""
    return any(len(group.subset.unlabeled_rows) for group in groups) and any(
        group.subset.labeled_row_count for group in groups
    )


def _format_group_label(evaluator: Evaluator, group: Group) -> str:
    is_reference = group.name and not evaluator.get_reference().applies_to(group)
    return _("{name} (reference)", name=format_group_name(group)) if is_reference else format_group_name(group)


def _format_frozen_label(frozen: Snapshot) -> str:
    return _("{name} (frozen reference)", name=frozen.name)


def _build_metric_cell(evaluator: Evaluator, group: Group, metric: Metric[Any], with_interval: bool) -> Cell:
    if not stability.can_evaluate(metric, group):
        return ""
    return evaluator.evaluate_metric(metric, evaluator.model, group, with_interval)


def _build_change_cells(evaluator: Evaluator, group: Group) -> list[Cell]:
    """Return two cells: the change in the primary metric from the reference, and its p-value."""
    if not (change := reference.compute_primary_metric_change(evaluator, evaluator.model, group)):
        return ["", ""]
    gap = MetricValue(
        change.value, evaluator.task.primary_metric.number_format, reason=change.reason, is_difference=True
    )
    return [gap, MetricValue(change.p, NumberFormat.P_VALUE, reason=change.reason)]


def _build_group_table(
    evaluator: Evaluator, key: str, title: str, groups: list[Group], frozen: Snapshot | None
) -> Table:
    """Return the tracked metrics, change and PSI of each of `groups`, with a last row for `frozen` if given."""
    metrics, primary_metric = stability.list_tracked_metrics(evaluator, groups), evaluator.task.primary_metric
    has_unlabeled = is_partially_labeled(groups)
    table_rows: list[list[Cell]] = []
    for group in groups:
        labeled_count = make_count(group.subset.labeled_case_count) if has_unlabeled else ""
        row: list[Cell] = [_format_group_label(evaluator, group), make_count(group.subset.case_count), labeled_count]
        row += (
            _build_metric_cell(evaluator, group, metric, with_interval=metric is primary_metric) for metric in metrics
        )
        table_rows.append(
            [
                *row,
                *_build_change_cells(evaluator, group),
                blank_if_undefined(evaluator.evaluate_metric(PSI, evaluator.model, group)),
            ]
        )
    links: list[GroupLink | None] = [GroupLink(group.levels) for group in groups]
    if frozen:
        labeled_count = make_count(frozen.cases) if has_unlabeled and frozen.cases else ""
        stored_values = (stability.get_stored_metric(frozen, metric) or "" for metric in metrics)
        table_rows.append([_format_frozen_label(frozen), "", labeled_count, *stored_values, "", "", ""])
        links.append(None)
    columns = [
        Column("group", format_group_columns(groups[-1]) or _("Data")),
        Column("rows", _("Rows")),
        Column("labeled", _("With outcome")),
        *map(Column.from_metric, metrics),
    ]
    columns += [
        Column(f"{primary_metric.key}_change", _("{metric} change", metric=primary_metric.name)),
        Column("p", "p"),
        Column.from_metric(PSI),
    ]
    alarm_groups = {finding.group for finding in collect_page_findings(evaluator, "stability") if finding.is_alarm}
    warning_rows = frozenset(index for index, group in enumerate(groups) if group in alarm_groups)
    notes = [_("Marked: worse than the reference, or shifted from it, by more than chance.")] if warning_rows else []
    return Table(key, title, columns, table_rows, notes, warning_rows, row_links=links).drop_empty_columns()


@define_item(per_model=True)
def build_sample_table(evaluator: Evaluator) -> Table | None:
    if not (groups := stability.list_displayed_samples(evaluator)):
        return None
    title = _("Samples") if groups[-1].name else _("This data")
    return _build_group_table(evaluator, "samples", title, groups, evaluator.get_reference().get_frozen_snapshot())


@define_item(per_model=True)
def build_period_table(evaluator: Evaluator) -> Table | None:
    if not evaluator.periods:
        return None
    frozen = None if stability.list_displayed_samples(evaluator) else evaluator.get_reference().get_frozen_snapshot()
    return _build_group_table(evaluator, "periods", _("Periods"), evaluator.periods, frozen)


@define_item(per_model=True, depends_on_threshold=has_threshold)
@applies_to(BinaryScoreTask)
def build_fixed_cutoff_table(evaluator: Evaluator) -> Table | None:
    """Return the decision metrics of each sample and period at the current threshold."""
    groups = [*stability.list_displayed_samples(evaluator), *evaluator.periods]
    rate_metric = evaluator.cutoff_metrics[0]
    metrics = [rate_metric, AT_THRESHOLD["precision"], AT_THRESHOLD["recall"], AT_THRESHOLD["approved_bad_rate"]]
    table_rows: list[list[Cell]] = []
    for group in groups:
        cells = (
            _build_metric_cell(evaluator, group, metric, with_interval=metric is not rate_metric) for metric in metrics
        )
        table_rows.append([_format_group_label(evaluator, group), *cells])
    links: list[GroupLink | None] = [GroupLink(group.levels) for group in groups]
    if frozen := evaluator.get_reference().get_frozen_snapshot():
        table_rows.append(
            [_format_frozen_label(frozen), stability.get_stored_metric(frozen, rate_metric) or "", "", "", ""]
        )
        links.append(None)
    columns = [Column("group", _("Data")), *map(Column.from_metric, metrics)]
    return Table(
        "at_cutoff", _("The same cutoff throughout"), columns, table_rows, row_links=links
    ).drop_empty_columns()


@define_item(per_model=True)
def build_rank_order_table(evaluator: Evaluator) -> Table | None:
    order = stability.compute_rank_order(evaluator)
    if order is None or len(order.samples) < 2:
        return None
    table_rows: list[list[Cell]] = []
    for index, band in enumerate(order.bands):
        rates = (blank_if_undefined(sample.event_rates[index]) for sample in order.samples)
        inverted_samples = (format_sample_name(sample.name) for sample in order.samples if index in sample.inversions)
        table_rows.append([str(index + 1), band, *rates, _(", ").join(inverted_samples)])
    warning_rows = frozenset(index for index, row in enumerate(table_rows) if row[-1])
    columns = [
        Column("band", _("Band")),
        Column("score_range", _("Score range")),
        *(Column(f"sample:{sample.name}", format_sample_name(sample.name)) for sample in order.samples),
        Column("inverted_samples", _("Out of order in")),
    ]
    title, note = _("Rank order: event rate by band"), format_rank_order_note(bool(warning_rows))
    return Table("rank_order", title, columns, table_rows, [note], warning_rows).drop_empty_columns()


@define_item(per_model=True)
def build_psi_contribution_table(evaluator: Evaluator) -> Table | None:
    """Return each band's counts and contribution to PSI against the reference."""
    if (group := stability.find_shifted_group(evaluator)) is None:
        return None
    model, bands = evaluator.model, stability.compute_band_shifts(evaluator, group)
    reference_data, shift = (
        evaluator.get_reference(model).get_snapshot(group),
        reference.compute_shift(evaluator, model, group),
    )
    assert reference_data is not None and shift is not None
    table_rows: list[list[Cell]] = [
        [
            str(number) if band.name else "–",
            band.name or _("no score"),
            make_count(band.expected),
            band.expected_share,
            make_count(band.actual),
            band.actual_share,
            MetricValue(band.psi),
        ]
        for number, band in enumerate(bands, 1)
    ]
    total_share = MetricValue(1.0, NumberFormat.PERCENT)
    expected_total, actual_total = make_count(float(shift.expected.sum())), make_count(float(shift.actual.sum()))
    totals = expected_total, total_share, actual_total, total_share, evaluator.evaluate_metric(PSI, model, group)
    table_rows.append([_("Total"), "", *totals])
    columns = [Column("band", _("Band")), Column("range", str(evaluator.task.band_range_heading))]
    columns += [
        Column("reference_count", _("Reference count")),
        Column("reference_share", _("Reference share")),
        Column("count", _("Count")),
        Column("share", _("Share")),
        Column("psi_contribution", _("Part of PSI")),
    ]
    title = _("PSI by band: {group} against {baseline}", group=format_group_name(group), baseline=reference_data.name)
    notes = [_("A band that is empty on one side is given a count of 0.5.")] if shift.has_empty_band else []
    return Table("psi", title, columns, table_rows, notes)
