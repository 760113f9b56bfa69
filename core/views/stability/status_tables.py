"""Status tables: each alert rule against its amber and red limits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from core.analysis.diagnostics.precompute import should_show_changes
from core.analysis.evaluator import Evaluator
from core.analysis.findings.status import (
    StatusReport,
    build_status_report,
    build_status_reports,
    disable_diagnostics,
    is_explained_by_case_mix,
)
from core.analysis.monitoring.alerts import (
    ALL_RULES,
    AUC_DROP_RULE,
    DIAGNOSTIC_RULES,
    KS_RULE,
    AlertLevel,
    AlertStatus,
    LimitRule,
)
from core.analysis.monitoring.measurements import MIN_EVENTS, MIN_ROWS
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.base.messages import format_name_list
from core.views.items import define_item, has_threshold
from core.views.phrases import format_group_name
from core.views.table import Cell, Column, Shade, Table, blank_if_undefined

# Each label has a symbol and a word, so that it is legible in black and white.
STATUS_LABELS = {
    AlertLevel.UNKNOWN: LazyString("– Not known"),
    AlertLevel.TOO_FEW: LazyString("– Too few rows"),
    AlertLevel.GREEN: LazyString("○ Green"),
    AlertLevel.AMBER: LazyString("▲ Amber"),
    AlertLevel.RED: LazyString("■ Red"),
}
ALARM_SHADES = {AlertLevel.AMBER: Shade(0.25), AlertLevel.RED: Shade(1.0)}


def get_status_level(cell: Cell) -> AlertLevel | None:
    """Return green, amber or red if `cell` is the label of that level."""
    levels = (AlertLevel.GREEN, AlertLevel.AMBER, AlertLevel.RED)
    return next((level for level in levels if cell == str(STATUS_LABELS[level])), None)


def _format_limit(rule: LimitRule, level: float) -> str:
    """Return the condition under which `rule` breaches `level`, such as "> 0.25"."""
    if rule.key == "observed_expected":
        return _("< {low} or > {high}", low=f"{1 / level:.3g}", high=format_number(level, NumberFormat.EXACT))
    if rule.number_format is NumberFormat.PERCENT:
        return _("beyond ±{level}", level=format_number(level, NumberFormat.PERCENT))
    return f"{'<' if rule.is_lower_limit else '>'} {format_number(level, NumberFormat.EXACT)}"


def _format_limits(alert: AlertStatus) -> list[str]:
    """Return the cells for the amber and the red limit, which are blank for a rule without limits."""
    if isinstance(alert.rule, LimitRule) and alert.limit:
        return [_format_limit(alert.rule, alert.limit.amber), _format_limit(alert.rule, alert.limit.red)]
    return ["", ""]


def _format_status(report: StatusReport, alert: AlertStatus) -> str:
    if alert.level is AlertLevel.UNKNOWN and isinstance(alert.rule, LimitRule):
        if alert.rule.needs_outcomes and not report.group.subset.labeled_row_count:
            return _("– No outcomes yet")
        if alert.value.value is not None or (alert.rule is KS_RULE and report.has_selective_outcomes):
            return _("– Not comparable")
    return str(STATUS_LABELS[alert.level])


def _iter_status_notes(evaluator: Evaluator, reports: Sequence[StatusReport]) -> Iterator[str]:
    alerts = [alert for report in reports for alert in report.statuses]
    inconclusive_alerts = [alert for alert in alerts if alert.level is AlertLevel.TOO_FEW]
    if any(alert.value_level is AlertLevel.GREEN for alert in inconclusive_alerts):
        yield _("A light needs {rows} rows, or {events} events.", rows=MIN_ROWS, events=MIN_EVENTS)
    if names := _list_rule_names(alert for alert in inconclusive_alerts if alert.value_level.is_alarm):
        yield _("Past the limit, but with too few rows to rule out chance: {checks}.", checks=names)
    if names := _list_rule_names(
        alert for alert in alerts if alert.level.is_alarm and alert.value_level is AlertLevel.GREEN
    ):
        yield _("Within the limit, but raised by a finding: {checks}.", checks=names)
    if any(report.has_selective_outcomes and _has_auc_rule(report) for report in reports):
        yield _("Only the safer rows have outcomes, so they are compared with the reference's rows of the same scores.")
    if affected_models := [report.model for report in reports if is_explained_by_case_mix(evaluator, report)]:
        yield _(
            "The AUC of {models} fell because these rows are harder to tell apart.",
            models=format_name_list(affected_models),
        )


def _has_auc_rule(report: StatusReport) -> bool:
    return any(alert.rule is AUC_DROP_RULE for alert in report.statuses)


def _list_rule_names(alerts: Iterable[AlertStatus]) -> str:
    return _(", ").join(dict.fromkeys(str(alert.rule.name) for alert in alerts))


def _build_status_table(evaluator: Evaluator, reports: Sequence[StatusReport]) -> Table:
    """Return a row for each alert rule, with the status and value from each of `reports`."""
    table_rows: list[list[Cell]] = []
    warning_rows, shades = set(), {}
    for rule in ALL_RULES:
        alerts = [next((alert for alert in report.statuses if alert.rule is rule), None) for report in reports]
        if (first_alert := next(filter(None, alerts), None)) is None:
            continue
        row: list[Cell] = [str(rule.name)]
        for report, alert in zip(reports, alerts, strict=True):
            if alert and alert.level in ALARM_SHADES:
                warning_rows.add(len(table_rows))
            if alert and alert.level is AlertLevel.RED:
                shades[len(table_rows), len(row)] = ALARM_SHADES[AlertLevel.RED]
            row += [_format_status(report, alert), blank_if_undefined(alert.value)] if alert else ["", ""]
        table_rows.append([*row, *_format_limits(first_alert)])
    headings = [Column("status", _("Status")), Column("value", _("Value"))]
    if len(reports) > 1:
        headings = []
        for report in reports:
            headings += [
                Column(f"status:{report.model}", report.model),
                Column(f"value:{report.model}", f"{_('Value')} · {report.model}"),
            ]
    name = format_group_name(reports[0].group) if reports[0].group.name else _("this data")
    title = _("Status: {group} against {baseline}", group=name, baseline=reports[0].reference_name)
    columns = [Column("check", _("Check")), *headings, Column("amber", _("Amber")), Column("red", _("Red"))]
    return Table(
        "status",
        title,
        columns,
        table_rows,
        list(_iter_status_notes(evaluator, reports)),
        frozenset(warning_rows),
        shades,
    )


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_model_status_table(evaluator: Evaluator) -> Table | None:
    report = build_status_report(evaluator, evaluator.model)
    return _build_status_table(evaluator, [report]) if report else None


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_metric_status_table(evaluator: Evaluator) -> Table | None:
    """Return the rows that need no input variable, so that the tab does not wait for the diagnostics."""
    report = build_status_report(disable_diagnostics(evaluator), evaluator.model)
    if report is None:
        return None
    # With the diagnostics enabled, `build_diagnostic_status_table` has the other rows.
    deferred_rules = DIAGNOSTIC_RULES if should_show_changes(evaluator) else ()
    statuses = [alert for alert in report.statuses if alert.rule not in deferred_rules]
    return _build_status_table(evaluator, [replace(report, statuses=statuses)])


@define_item(per_model=True)
def build_diagnostic_status_table(evaluator: Evaluator) -> Table | None:
    """Return the rows that `build_metric_status_table` omits, or None if there are none."""
    report = build_status_report(evaluator, evaluator.model)
    if report is None or not (statuses := [alert for alert in report.statuses if alert.rule in DIAGNOSTIC_RULES]):
        return None
    table = _build_status_table(evaluator, [replace(report, statuses=statuses)])
    return replace(table, key="diagnostic_status", title=_("Status of the variables and segments"))


PAGE_STATUS_TABLES = (build_metric_status_table, build_diagnostic_status_table)


def build_grouped_status_tables(evaluator: Evaluator) -> Iterator[Table]:
    """Return one status table for each set of models that have the same group and reference."""
    grouped_reports: dict[object, list[StatusReport]] = {}
    for report in build_status_reports(evaluator):
        grouped_reports.setdefault((report.group, report.reference_name), []).append(report)
    return (_build_status_table(evaluator, reports) for reports in grouped_reports.values())


def build_status_overview_table(evaluator: Evaluator) -> Table | None:
    """Return each model's statuses as one row, without values, or None for fewer than two models."""
    if len(reports := build_status_reports(evaluator)) < 2:
        return None
    rule_keys = {alert.rule.key for report in reports for alert in report.statuses}
    rules = [rule for rule in ALL_RULES if rule.key in rule_keys]
    table_rows: list[list[Cell]] = [[report.model, *[""] * len(rules)] for report in reports]
    shades = {}
    for row, report in enumerate(reports):
        for alert in report.statuses:
            column = 1 + rules.index(alert.rule)
            table_rows[row][column] = _format_status(report, alert)
            if alert.level in ALARM_SHADES:
                shades[row, column] = ALARM_SHADES[alert.level]
    columns = [Column("model", _("Model")), *(Column(rule.key, str(rule.name)) for rule in rules)]
    return Table("status_of_models", _("Status of every model"), columns, table_rows, shades=shades)
