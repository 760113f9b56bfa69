"""Read a blank row as a case where the table holds only sets of labels, all of which may be empty."""

from dataclasses import replace

from core.base.concurrency import Progress
from core.data.columns.label_sets import has_explicit_empty_set
from core.data.columns.store import ColumnStore
from core.data.reshape.aggregated import get_original_columns
from core.files.inputs import open_inputs
from core.settings.roles import Roles


def _is_blank_row_a_case(columns: ColumnStore, roles: Roles) -> bool:
    """Return True if the table has no column but sets of labels, in which a blank cell is the empty set."""
    table, is_joined = columns.table, bool(columns.inputs.truth_file or columns.inputs.model_files)
    if not roles.is_label_set or is_joined or not set(table.names) <= {roles.truth, *roles.predicted}:
        return False
    return not any(map(has_explicit_empty_set, table.head.columns.values()))


def reopen_for_empty_sets(columns: ColumnStore, roles: Roles, progress: Progress) -> ColumnStore:
    """Return `columns`, reopened if `roles` need another value of `Source.keeps_blank_rows`."""
    original = get_original_columns(columns)
    keeps_blank_rows = _is_blank_row_a_case(original, roles)
    if keeps_blank_rows == original.table.source.keeps_blank_rows:
        return columns
    inputs = original.inputs.with_sources(lambda source: replace(source, keeps_blank_rows=keeps_blank_rows))
    return ColumnStore(original.inputs, progress, open_inputs(inputs, progress))
