"""The triangles of cumulative event rates by age, and the sentence that opens their tab."""

from core.analysis.evaluator import Evaluator
from core.analysis.performance import vintage
from core.analysis.performance.vintage import VintageCurve
from core.base.formatting import MetricValue, NumberFormat, format_exact, make_count
from core.base.i18n import _
from core.stats.survival import CumulativeRate
from core.views.items import define_item
from core.views.table import Cell, Column, Shade, Table

_MAX_SHADE = 0.7


def to_metric_value(rate: CumulativeRate) -> MetricValue:
    return MetricValue(rate.value, NumberFormat.PERCENT, *rate.interval)


def _build_triangle(
    evaluator: Evaluator, key: str, title: str, first_column: Column, curves: list[VintageCurve]
) -> Table:
    """Return a row for each of `curves` and a column for each age. Cells that have not matured are blank."""
    ages, column_name = vintage.list_ages(evaluator), vintage.get_follow_up(evaluator).column
    table_rows: list[list[Cell]] = []
    rates = {}
    for row, curve in enumerate(curves):
        table_rows.append([curve.name, make_count(curve.case_count)])
        for column, cell in enumerate(curve.list_cells(ages), 2):
            table_rows[row].append(MetricValue(cell.value, NumberFormat.PERCENT) if cell else "")
            if cell and cell.value:
                rates[row, column] = cell.value
    max_rate = max(rates.values(), default=1.0)
    shades = {index: Shade(_MAX_SHADE * rate / max_rate) for index, rate in rates.items()}
    age_columns = [Column(f"age:{format_exact(age)}", format_exact(age)) for age in ages]
    note = _(
        "Each cell is the cumulative event rate (1 − Kaplan–Meier) at that “{column}”. Blank cells have not matured.",
        column=column_name,
    )
    return Table(key, title, [first_column, Column("rows", _("Rows")), *age_columns], table_rows, [note], shades=shades)


@define_item()
def build_cohort_triangle(evaluator: Evaluator) -> Table | None:
    if len(curves := vintage.list_cohort_curves(evaluator)) < 2:
        return None
    return _build_triangle(evaluator, "vintage_triangle", _("Vintage by cohort"), Column("cohort", _("Cohort")), curves)


@define_item(per_model=True)
def build_band_triangle(evaluator: Evaluator) -> Table | None:
    if not (curves := vintage.list_band_curves(evaluator)):
        return None
    band_column = Column("band", str(evaluator.task.band_range_heading))
    return _build_triangle(evaluator, "band_triangle", _("Cumulative event rate by band"), band_column, curves)


@define_item(per_model=True)
def build_horizon_table(evaluator: Evaluator) -> Table | None:
    """List each band's rate at the horizon, with its interval and the number still at risk."""
    horizon = vintage.get_follow_up(evaluator).horizon
    table_rows: list[list[Cell]] = [
        [curve.name, make_count(curve.case_count), make_count(rate.at_risk), to_metric_value(rate)]
        for curve in vintage.list_band_curves(evaluator)
        if (rate := curve.life_table.estimate_rate(horizon))
    ]
    columns = [
        Column("band", str(evaluator.task.band_range_heading)),
        Column("rows", _("Rows")),
        Column("at_risk", _("At risk")),
        Column("cumulative_event_rate", _("Cumulative event rate")),
    ]
    title = _("Bands at the horizon of {value}", value=format_exact(horizon))
    return Table("horizon_bands", title, columns, table_rows) if table_rows else None


def summarize_follow_up(evaluator: Evaluator) -> list[str]:
    """Return a sentence with the rates of the first and the last band at the horizon."""
    follow_up, curves = vintage.get_follow_up(evaluator), vintage.list_band_curves(evaluator)
    rates = [curve.life_table.estimate_rate(follow_up.horizon) for curve in curves]
    placeholders = {"column": follow_up.column, "horizon": format_exact(follow_up.horizon)}
    if not any(rates):
        return [_("No row has reached “{column}” = {horizon} yet.", **placeholders)]
    if len(rates) < 2 or not (rates[0] and rates[-1]):
        return []
    sentence = _(
        "By “{column}” = {horizon}, the event rate is {first} in the riskiest band of “{model}” "
        "and {last} in the safest.",
        first=to_metric_value(rates[0]).text,
        last=to_metric_value(rates[-1]).text,
        model=evaluator.model,
        **placeholders,
    )
    return [sentence]
