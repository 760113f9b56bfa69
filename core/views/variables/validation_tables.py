"""The tables of all input variables that a validation report adds to the Variables tab."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from core.analysis.diagnostics import feature_summary
from core.analysis.diagnostics.feature_correlation import (
    MAX_VARIABLES,
    VariableCorrelations,
    compute_variable_correlations,
)
from core.analysis.evaluator import Evaluator
from core.base.formatting import MetricValue
from core.base.i18n import _
from core.views.phrases import format_group_name
from core.views.table import Cell, CellIndex, Column, Shade, Table, blank_if_undefined, build_data_columns

# A wider matrix does not fit a page.
_MAX_MATRIX_VARIABLES = 12
_HIGH_VIF = 5


def _build_sample_table(evaluator: Evaluator) -> Table | None:
    """Return each variable's IV in every sample, and its PSI in every sample that has a reference."""
    if len(evaluator.samples) < 2:
        return None
    summaries = feature_summary.summarize_variables(evaluator)
    columns = [Column("variable", _("Variable"))]
    table_rows: list[list[Cell]] = [[summary.name] for summary in summaries]
    for sample in evaluator.samples:
        counts = feature_summary.get_group_bin_counts(evaluator, sample)
        columns.append(Column(f"iv:{sample.name}", f"{_('IV')} · {format_group_name(sample)}"))
        for row, summary in zip(table_rows, summaries, strict=True):
            row.append(blank_if_undefined(MetricValue(counts[summary.name].iv)))
    warning_rows = set()
    for sample in evaluator.samples:
        columns.append(Column(f"psi:{sample.name}", f"{_('PSI')} · {format_group_name(sample)}"))
        for index, summary in enumerate(summaries):
            drift = summary.drifts.get(sample)
            table_rows[index].append(MetricValue(drift.psi) if drift else "")
            if drift and drift.is_large:
                warning_rows.add(index)
    notes = [_("Every sample has the same bins. PSI is against the reference.")]
    table = Table("variables_by_sample", _("IV and PSI by sample"), columns, table_rows, notes, frozenset(warning_rows))
    return table.drop_empty_columns()


def _build_vif_table(result: VariableCorrelations, is_truncated: bool) -> Table:
    table_rows: list[list[Cell]] = []
    partner_indices = (np.abs(result.correlations) - 2 * np.eye(len(result.names))).argmax(axis=1).tolist()
    for index, (vif, partner) in enumerate(zip(result.vif.tolist(), partner_indices, strict=True)):
        correlation = MetricValue(float(result.correlations[index, partner]))
        vif_cell = MetricValue(vif) if np.isfinite(vif) else "∞"
        table_rows.append([result.names[index], vif_cell, result.names[partner], correlation])
    columns = [
        Column("variable", _("Variable")),
        Column("vif", "VIF"),
        Column("partner", _("Most correlated with")),
        Column("correlation", _("Correlation")),
    ]
    notes = [
        _(
            "Computed on each variable's WOE, in the rows that its bins were fitted on. A VIF above {limit} is marked.",
            limit=_HIGH_VIF,
        )
    ]
    if is_truncated:
        notes.append(_("Only the {n} variables with the highest IV are included.", n=MAX_VARIABLES))
    warning_rows = frozenset(np.flatnonzero(result.vif > _HIGH_VIF).tolist())
    return Table("vif", _("Variance inflation factors"), columns, table_rows, notes, warning_rows)


def _build_correlation_table(result: VariableCorrelations) -> Table:
    table_rows: list[list[Cell]] = []
    shades: dict[CellIndex, Shade] = {}
    for row, (name, values) in enumerate(zip(result.names, result.correlations.tolist(), strict=True)):
        table_rows.append([name, *map(MetricValue, values)])
        shades |= {
            (row, 1 + column): Shade(abs(value), value > 0) for column, value in enumerate(values) if column != row
        }
    columns = [Column("variable", _("Variable")), *build_data_columns("variable", result.names)]
    table = Table("correlations", _("Correlations of the WOE"), columns, table_rows, shades=shades)
    return replace(table, too_large_to_print=len(result.names) > _MAX_MATRIX_VARIABLES)


def iter_validation_tables(evaluator: Evaluator) -> Iterator[Table]:
    """Yield IV and PSI by sample, then VIF and correlations, each only if the data allows it."""
    if sample_table := _build_sample_table(evaluator):
        yield sample_table
    if evaluator.dataset.positive is not None and (result := compute_variable_correlations(evaluator)):
        variable_count = len(feature_summary.summarize_variables(evaluator))
        yield _build_vif_table(result, is_truncated=variable_count > MAX_VARIABLES)
        yield _build_correlation_table(result)
