"""The tables of a strategy: its rules, its waterfall and its decision matrix."""

from collections.abc import Callable

from core.analysis.evaluator import Evaluator
from core.analysis.performance.decision_matrix import compute_matrix_totals
from core.analysis.performance.waterfall import compute_waterfall
from core.analysis.thresholds.cumulative_totals import ClassTotals
from core.analysis.thresholds.policy import ZONE_NAMES, Zone
from core.analysis.thresholds.reject_rules import (
    RowTotals,
    RuleSummary,
    compute_lift,
    get_population_totals,
    summarize_rules,
)
from core.analysis.thresholds.routing import Step, format_rule
from core.base.formatting import MetricValue, NumberFormat, make_count, make_proportion
from core.base.i18n import _
from core.data.filters import format_filter
from core.views.items import define_item, has_threshold
from core.views.phrases import format_segment_cutoff, format_zone_boundary
from core.views.table import Cell, Column, Shade, Table, blank_if_undefined, build_data_columns

_MAX_PERIODS = 12
_ZONE_SHADES = {"reject": Shade(0.6), "review": Shade(0.2), "approve": Shade(0.45, is_blue=True)}
type _Row = dict[Column, Cell]


def _build_table(key: str, title: str, table_rows: list[_Row], notes: list[str]) -> Table:
    return Table(key, title, list(table_rows[-1]), [list(row.values()) for row in table_rows], notes)


def _build_share_cell(totals: ClassTotals, population: ClassTotals) -> Cell:
    return blank_if_undefined(make_proportion(float(totals.total), float(population.total)))


def _make_money(value: float) -> MetricValue:
    return MetricValue(value, NumberFormat.MONEY)


def _build_rule_table(
    evaluator: Evaluator,
    key: str,
    title: str,
    get_totals: Callable[[RowTotals], ClassTotals | None],
    make_size: Callable[[float], MetricValue],
    notes: list[str],
) -> Table | None:
    """Return the statistics of each rule, from the counts or the amounts that `get_totals` selects."""
    if not (evaluator.has_scores and evaluator.config.enabled_rules):
        return None
    population = get_totals(get_population_totals(evaluator.subset))
    if population is None:
        return None
    table_rows = []
    for summary in summarize_rules(evaluator.subset, evaluator.config.enabled_rules):
        hits, unique_hits = get_totals(summary.hits), get_totals(summary.unique_hits)
        assert hits is not None and unique_hits is not None
        row: _Row = {
            Column("rule", _("Rule")): format_rule(summary.rule),
            Column("hits", _("Hits")): make_size(hits.total),
            Column("hit_rate", _("Hit rate")): _build_share_cell(hits, population),
        }
        if evaluator.has_outcomes:
            row[Column("event_rate", _("Event rate"))] = blank_if_undefined(hits.event_rate)
            row[Column("lift", _("Lift"))] = blank_if_undefined(compute_lift(hits, population))
        row[Column("unique_hits", _("Unique hits"))] = make_size(unique_hits.total)
        if evaluator.has_outcomes:
            heading = _("Event rate of unique hits")
            row[Column("unique_event_rate", heading)] = blank_if_undefined(unique_hits.event_rate)
        table_rows.append(row)
    return _build_table(key, title, table_rows, notes)


@define_item()
def build_rule_table(evaluator: Evaluator) -> Table | None:
    notes = [_("No other rule hits a unique hit. Lift is the hits' event rate ÷ that of all rows.")]
    return _build_rule_table(evaluator, "rules", _("Rules"), lambda totals: totals.counts, make_count, notes)


@define_item()
def build_rule_amount_table(evaluator: Evaluator) -> Table | None:
    title = _("Rules, by amount")
    return _build_rule_table(evaluator, "rules_by_amount", title, lambda totals: totals.amounts, _make_money, [])


@define_item()
def build_unlabeled_rule_table(evaluator: Evaluator) -> Table | None:
    """Return the rule table only if no row is labeled. Stability shows it then, as there is no Cutoff tab."""
    return None if evaluator.has_outcomes else build_rule_table(evaluator)


def _build_rule_trend_table(
    evaluator: Evaluator, key: str, title: str, build_cell: Callable[[RuleSummary, RowTotals], Cell]
) -> Table | None:
    """Return a row for each rule and a column for each recent period. `build_cell` also gets the period's totals."""
    rules = evaluator.config.enabled_rules
    if not (evaluator.has_scores and rules) or len(evaluator.grouping.dated_periods) < 2:
        return None
    periods = evaluator.grouping.dated_periods[-_MAX_PERIODS:]
    table_rows: list[list[Cell]] = [[format_rule(rule)] for rule in rules]
    for period in periods:
        for row, summary in zip(table_rows, summarize_rules(period.subset, rules), strict=True):
            row.append(build_cell(summary, get_population_totals(period.subset)))
    columns = [Column("rule", _("Rule")), *build_data_columns("period", (str(period.name) for period in periods))]
    notes = []
    if len(periods) < len(evaluator.grouping.dated_periods):
        notes.append(_("The latest {n} periods are shown.", n=_MAX_PERIODS))
    return Table(key, title, columns, table_rows, notes)


@define_item()
def build_rule_hit_trend_table(evaluator: Evaluator) -> Table | None:
    return _build_rule_trend_table(
        evaluator,
        "rule_hit_rates",
        _("Hit rate of each rule, by period"),
        lambda summary, population: _build_share_cell(summary.hits.counts, population.counts),
    )


@define_item()
def build_rule_lift_trend_table(evaluator: Evaluator) -> Table | None:
    if not evaluator.has_outcomes:
        return None
    return _build_rule_trend_table(
        evaluator,
        "rule_lifts",
        _("Lift of each rule, by period"),
        lambda summary, population: blank_if_undefined(compute_lift(summary.hits.counts, population.counts)),
    )


def _format_step(evaluator: Evaluator, step: Step | None) -> str:
    if step is None:
        return str(ZONE_NAMES[Zone.REVIEW])
    if step.rule:
        return format_rule(step.rule)
    if step.zone:
        return _("Decision matrix")
    if step.segment:
        cutoff = format_segment_cutoff(evaluator, evaluator.model, step.segment)
        return _("Cutoff {cutoff} where {filter}", cutoff=cutoff, filter=format_filter(step.segment.conditions))
    return _("Cutoff {cutoff}", cutoff=" ".join(format_zone_boundary(evaluator, evaluator.model, Zone.REJECT)))


def _build_waterfall_row(name: str, removed: RowTotals | None, remaining: RowTotals, start: RowTotals) -> _Row:
    row: _Row = {
        Column("step", _("Step")): name,
        Column("removed", _("Removed")): make_count(removed.counts.total) if removed else "",
        Column("removed_event_rate", _("Their event rate")): blank_if_undefined(removed.counts.event_rate)
        if removed
        else "",
        Column("remaining", _("Remaining")): make_count(remaining.counts.total),
        Column("approval_rate", _("Approval rate")): _build_share_cell(remaining.counts, start.counts),
        Column("approved_bad_rate", _("Bad rate of approved")): blank_if_undefined(remaining.counts.event_rate),
    }
    if remaining.amounts and start.amounts:
        row[Column("amount_share", _("Share of amount"))] = _build_share_cell(remaining.amounts, start.amounts)
        row[Column("event_rate_by_amount", _("Event rate by amount"))] = blank_if_undefined(
            remaining.amounts.event_rate
        )
    return row


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_waterfall_table(evaluator: Evaluator) -> Table | None:
    if not evaluator.has_scores or (waterfall := compute_waterfall(evaluator)) is None:
        return None
    table_rows = [_build_waterfall_row(_("All rows"), None, waterfall.start, waterfall.start)]
    for entry in waterfall.steps:
        name = _format_step(evaluator, entry.step)
        table_rows.append(_build_waterfall_row(name, entry.removed, entry.remaining, waterfall.start))
    return _build_table("waterfall", _("Waterfall"), table_rows, [])


@define_item(per_model=True)
def build_decision_matrix_table(evaluator: Evaluator) -> Table | None:
    if (totals := compute_matrix_totals(evaluator)) is None:
        return None
    zones = {(cell.row, cell.column): cell.zone for cell in totals.matrix.cells}
    table_rows: list[list[Cell]] = [[label] for label in totals.row_labels]
    shades = {}
    for row, cells in enumerate(totals.cells):
        for column, cell in enumerate(cells):
            texts = [make_count(cell.total).text]
            if cell.labeled:
                texts.append(cell.event_rate.text)
            if zone := zones.get((row, column)):
                texts.insert(0, str(ZONE_NAMES[Zone(zone)]))
                shades[row, column + 1] = _ZONE_SHADES[zone]
            table_rows[row].append(" · ".join(texts))
    heading = f"{evaluator.model} ↓  {totals.second_model} →"
    columns = [Column("band", heading), *build_data_columns("band", totals.column_labels)]
    note = _(
        "Each cell gives its count and event rate, of the rows that pass the rules. A cell without a decision follows "
        "the cutoffs."
    )
    return Table("decision_matrix", _("Decision matrix"), columns, table_rows, [note], shades=shades)
