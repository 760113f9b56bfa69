"""Tables of score bands."""

from core.analysis.evaluator import Evaluator
from core.analysis.performance.band_table import (
    ScoreBand,
    compute_band_table,
    compute_banded_ks,
    compute_total_band,
    uses_detailed_band_table,
)
from core.base.formatting import MetricValue, NumberFormat, format_number, make_count
from core.base.i18n import _
from core.views.cutoff.zone_tables import build_amount_cells
from core.views.items import define_item
from core.views.table import Cell, Column, Table, blank_if_undefined

_SIGNIFICANCE_LEVEL = 0.05


def format_rank_order_note(has_inversions: bool) -> str:
    if has_inversions:
        return _("A band is out of order when its event rate is above that of the riskier band before it.")
    return _("The event rate never rises from one band to the next.")


def _build_band_row(band: ScoreBand, detailed: bool) -> dict[Column, Cell]:
    """Return the cells of `band`, keyed by column. `detailed` adds the non-events and the odds."""
    row: dict[Column, Cell] = {
        Column("score_range", _("Score range")): band.name,
        Column("count", _("Count")): make_count(band.weight_sum),
        Column("share", _("Share")): band.share,
    }
    row[Column("events", _("Events"))] = make_count(band.positives)
    if detailed:
        row[Column("non_events", _("Non-events"))] = make_count(band.negatives)
    row[Column("event_rate", _("Event rate"))] = band.event_rate
    if detailed:
        row[Column("odds", _("Odds"))] = blank_if_undefined(band.odds)
    row |= {
        Column("cumulative_recall", _("Captured")): band.cumulative_recall,
        Column("lift", _("Lift")): band.lift,
        Column("ks", _("KS")): band.ks,
    }
    return row | build_amount_cells(band.amounts)


@define_item(per_model=True)
def build_band_table(evaluator: Evaluator) -> Table:
    bands, detailed = compute_band_table(evaluator), uses_detailed_band_table(evaluator)
    total_row = _build_band_row(compute_total_band(evaluator), detailed)
    total_row |= {
        Column("score_range", _("Score range")): _("Total"),
        Column("cumulative_recall", _("Captured")): "",
        Column("lift", _("Lift")): "",
        Column("ks", _("KS")): "",
    }
    table_rows = [_build_band_row(band, detailed) for band in bands]
    inversion_indices = frozenset(index for index, band in enumerate(bands) if band.is_out_of_order)
    if inversion_indices:
        for index, row in enumerate((*table_rows, total_row)):
            row[Column("rank_order", _("Rank order"))] = _("out of order") if index in inversion_indices else ""
    notes = []
    if (ks := compute_banded_ks(bands)) is not None:
        notes += [
            _("Banded KS: {value}.", value=format_number(ks, NumberFormat.DECIMAL)),
            format_rank_order_note(bool(inversion_indices)),
        ]
    if detailed:
        table_rows.append(total_row)
        notes.append(_("The odds are non-events ÷ events."))
    return Table(
        "bands", _("Bands"), list(total_row), [list(row.values()) for row in table_rows], notes, inversion_indices
    )


@define_item(per_model=True)
def build_cumulative_band_table(evaluator: Evaluator) -> Table | None:
    if not uses_detailed_band_table(evaluator):
        return None
    table_rows: list[list[Cell]] = []
    for band in compute_band_table(evaluator):
        metric_values = (
            band.cumulative_share,
            band.cumulative_event_rate,
            band.remaining_event_rate,
            band.approval_rate,
            band.approved_bad_rate,
        )
        table_rows.append([band.name, *map(blank_if_undefined, metric_values)])
    columns = [
        Column("score_range", _("Score range")),
        Column("cumulative_share", _("Share, from the top")),
        Column("cumulative_event_rate", _("Event rate, from the top")),
    ]
    columns += [
        Column("remaining_event_rate", _("Event rate, from the bottom")),
        Column("approval_rate", _("Approval rate")),
        Column("approved_bad_rate", _("Bad rate of approved")),
    ]
    note = _("The approval figures are for declining this band and all those above it.")
    return Table("cumulative_bands", _("Bands, cumulative"), columns, table_rows, [note])


@define_item(per_model=True)
def build_jeffreys_table(evaluator: Evaluator) -> Table | None:
    if not evaluator.dataset.has_probabilities(evaluator.model):
        return None
    binning = evaluator.get_binning(evaluator.model)
    names, band_tests = (
        binning.format_labels(),
        evaluator.subset.get_probabilities(evaluator.model).compute_bands(binning.edges),
    )
    table_rows: list[list[Cell]] = [
        [
            names[band.index],
            make_count(band.weight_sum),
            make_count(band.events),
            MetricValue(band.mean_probability, NumberFormat.PERCENT),
            MetricValue(band.event_rate, NumberFormat.PERCENT, *band.interval),
            MetricValue(band.jeffreys_p, NumberFormat.P_VALUE),
        ]
        for band in band_tests
    ]
    columns = [
        Column("score_range", _("Score range")),
        Column("count", _("Count")),
        Column("events", _("Events")),
        Column("mean_probability", _("Mean probability")),
        Column("event_rate", _("Event rate")),
        Column("jeffreys_p", _("Jeffreys p")),
    ]
    note = _("A p below 0.05 is marked: the band has more events than its probabilities allow.")
    failing_indices = frozenset(index for index, band in enumerate(band_tests) if band.jeffreys_p < _SIGNIFICANCE_LEVEL)
    return Table("jeffreys", _("Jeffreys test by band"), columns, table_rows, [note], failing_indices)
