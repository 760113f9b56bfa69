"""Counts of the rows that were read, used and excluded."""

from core.base.formatting import make_count
from core.base.i18n import _
from core.data.columns.store import ExcludedCell
from core.data.dataset import Dataset
from core.views.table import Cell, Column, Table


def format_rows_used(dataset: Dataset) -> str:
    """Return a phrase with the number of rows used and the count for each exclusion reason."""
    used, read = f"{dataset.rows_used:,}", f"{dataset.rows_read:,}"
    if not dataset.rows_used:
        return _("{n} rows, none with an outcome yet", n=read)
    if not dataset.exclusions and dataset.weights.count is not None:
        return _("All {n} cases used", n=f"{dataset.weights.count.sum():,.0f}")
    if not dataset.exclusions:
        return _("All {n} rows used", n=read)
    reasons = _("; ").join(
        _("{name}: {value}", name=exclusion.reason, value=f"{exclusion.count:,}") for exclusion in dataset.exclusions
    )
    if dataset.has_partial_coverage:
        return _(
            "Each model uses its own rows; {used} of {read} are common to all ({reasons})",
            used=used,
            read=read,
            reasons=reasons,
        )
    return _("{used} of {read} rows used ({reasons})", used=used, read=read, reasons=reasons)


def _format_example(example: ExcludedCell) -> str:
    location = f"{example.file} {_('line {n}', n=example.line)}".strip()
    return f"{location} ({example.column} = “{example.value}”)" if example.value else location


def build_row_count_table(dataset: Dataset) -> Table:
    table_rows: list[list[Cell]] = [
        [_("Read"), make_count(dataset.rows_read), ""],
    ]
    used_label = _("Used")
    if dataset.has_partial_coverage:
        used_label = _("Used in comparisons")
        for model in dataset.models:
            table_rows.append(
                [_("Used for “{model}”", model=model.name), make_count(dataset.count_rows_used(model.name)), ""]
            )
    table_rows.append([used_label, make_count(dataset.rows_used), ""])
    for exclusion in dataset.exclusions:
        examples = ", ".join(map(_format_example, exclusion.examples))
        table_rows.append([_("Left out: {reason}", reason=exclusion.reason), make_count(exclusion.count), examples])
    return Table(
        "rows",
        _("Rows read and used"),
        [Column("status", _("Status")), Column("count", _("Count")), Column("examples", _("Examples"))],
        table_rows,
    ).drop_empty_columns()
