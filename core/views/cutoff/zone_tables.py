"""The table of a policy's approve, review and reject zones."""

from collections.abc import Iterator

from core.analysis.evaluator import Evaluator
from core.analysis.performance import strategy
from core.analysis.performance.row_listing import ListingFilter
from core.analysis.performance.strategy import ZoneTotals
from core.analysis.thresholds.cumulative_totals import ClassTotals
from core.analysis.thresholds.policy import ZONE_NAMES, Zone
from core.base.formatting import MetricValue, NumberFormat, format_number, make_count
from core.base.i18n import _
from core.views.items import define_item, has_threshold
from core.views.phrases import format_zone_boundary
from core.views.table import Cell, Column, Table, blank_if_undefined


def _build_amount_cell(value: float) -> MetricValue:
    return MetricValue(float(value), NumberFormat.MONEY)


def build_amount_cells(totals: ClassTotals | None) -> dict[Column, Cell]:
    """Return the amount cells of the labeled rows, keyed by column, or {} if `totals` is None."""
    if totals is None:
        return {}
    return {
        Column("amount", _("Amount")): _build_amount_cell(totals.labeled),
        Column("event_amount", _("Event amount")): _build_amount_cell(totals.positives),
        Column("event_rate_by_amount", _("Event rate by amount")): blank_if_undefined(totals.event_rate),
    }


def _format_zone_range(evaluator: Evaluator, zone: Zone | None) -> str:
    if zone is None:
        return ""
    sign, start = format_zone_boundary(evaluator, evaluator.model, zone)
    if sign == "=":
        return start
    if zone is Zone.REVIEW:
        _sign, end = format_zone_boundary(evaluator, evaluator.model, Zone.REJECT)
        return f"({end}, {start}]" if sign == "≤" else f"[{start}, {end})"
    return f"{sign} {start}"


def _build_zone_row(evaluator: Evaluator, zone_totals: ZoneTotals, include_unlabeled: bool) -> dict[Column, Cell]:
    counts, amounts = zone_totals.counts, zone_totals.amounts
    row: dict[Column, Cell] = {
        Column("zone", _("Zone")): str(ZONE_NAMES[zone_totals.zone]) if zone_totals.zone else _("Total"),
        Column("score_range", _("Score range")): _format_zone_range(evaluator, zone_totals.zone),
        Column("count", _("Count")): make_count(counts.total),
        Column("share", _("Share")): blank_if_undefined(zone_totals.count_share),
    }
    if evaluator.get_policy(evaluator.model).strategy:
        del row[Column("score_range", _("Score range"))]
    if include_unlabeled:
        row[Column("unlabeled", _("No outcome"))] = make_count(counts.unlabeled)
    if evaluator.has_outcomes:
        row |= {
            Column("events", _("Events")): make_count(counts.positives),
            Column("event_rate", _("Event rate")): blank_if_undefined(counts.event_rate),
        }
    if amounts:
        row |= {
            Column("amount", _("Amount")): _build_amount_cell(amounts.total),
            Column("amount_share", _("Share of amount")): blank_if_undefined(zone_totals.amount_share),
        }
    if amounts and evaluator.has_outcomes:
        row |= build_amount_cells(amounts) | {Column("amount", _("Amount")): _build_amount_cell(amounts.total)}
    if zone_totals.profit is not None and evaluator.has_outcomes:
        row[Column("profit", _("Profit"))] = _build_amount_cell(zone_totals.profit)
    return row


def _iter_zone_notes(evaluator: Evaluator, approved: ClassTotals) -> Iterator[str]:
    subset = evaluator.subset.for_model(evaluator.model)
    sizes = {
        "n": format_number(approved.unlabeled, NumberFormat.COUNT),
        "all": format_number(approved.total, NumberFormat.COUNT),
    }
    if approved.unlabeled and evaluator.has_outcomes:
        yield _("Of the {all} approved rows, {n} have no outcome.", **sizes)
    if evaluator.has_outcomes and subset.outcome_row_count < subset.row_count:
        yield _("Event rates count only rows with an outcome.")
    if evaluator.has_outcomes and evaluator.config.terms:
        yield _("The profit is that of approving the zone's rows with an outcome.")
    weight_sum = subset.get_score_distribution(evaluator.model).unscored_weight
    if weight_sum and evaluator.config.enabled_rules:
        yield _(
            "Rows with no score are in no zone unless a rule rejects them: {n}.",
            n=format_number(weight_sum, NumberFormat.COUNT),
        )
    elif weight_sum:
        yield _("Rows with no score are in no zone: {n}.", n=format_number(weight_sum, NumberFormat.COUNT))
    if evaluator.dataset.amounts is not None and evaluator.dataset.weights.count is not None:
        yield _("An amount is that of each case in its row, and so is multiplied by the count.")
    if evaluator.config.terms and evaluator.dataset.amounts is None:
        yield _("With no column of amounts, each case is a loan of 1.")


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_zone_table(evaluator: Evaluator) -> Table | None:
    if not strategy.is_strategy_enabled(evaluator):
        return None
    zone_totals = strategy.compute_zone_totals(evaluator, evaluator.model)
    include_unlabeled = evaluator.has_outcomes and bool(zone_totals[-1].counts.unlabeled)
    table_rows = [_build_zone_row(evaluator, zone, include_unlabeled) for zone in zone_totals]
    links = [ListingFilter("zone", zone=zone.zone) if zone.zone else ListingFilter("all") for zone in zone_totals]
    note = " ".join(_iter_zone_notes(evaluator, zone_totals[0].counts))
    notes = [note] if note else []
    return Table(
        "zones", _("Zones"), list(table_rows[0]), [list(row.values()) for row in table_rows], notes, row_links=links
    )


@define_item(per_model=True, depends_on_threshold=has_threshold)
def build_unlabeled_zone_table(evaluator: Evaluator) -> Table | None:
    """Return the zone table only if no row is labeled. Stability shows it then, as there is no Cutoff tab."""
    return None if evaluator.has_outcomes else build_zone_table(evaluator)
