"""Open all inputs of an analysis as one table: the main file, appended files and joined files."""

from collections.abc import Sequence
from pathlib import Path

from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.files import blob as blobs
from core.files.blob import Blob
from core.files.concatenated import ConcatenatedReader, TablePart
from core.files.copies import reject_copied_tables
from core.files.errors import translate_io_errors
from core.files.format_detection import open_source
from core.files.provenance import list_source_files
from core.files.table import TableReader
from core.settings.analysis_config import Inputs, Source


def _list_source_blobs(source: Source) -> list[Blob]:
    if source.pasted is not None:
        return [blobs.from_text(source.path, source.pasted)]
    return list(map(blobs.from_path, list_source_files(source)))


def _concatenate_tables(tables: Sequence[TableReader]) -> TableReader:
    """Concatenate `tables`, adding a "file" column with the shortest path form that distinguishes them."""
    paths = [Path(table.source.path) for table in tables]
    labels = [path.stem for path in paths]
    if len(set(labels)) < len(labels):
        labels = [f"{path.parent.name}/{path.name}" for path in paths]
    if len(set(labels)) < len(labels):
        labels = [f"{path} {table.source.sheet or ''}".strip() for path, table in zip(paths, tables, strict=True)]
    parts = [TablePart(table, label, {"file": label}) for table, label in zip(tables, labels, strict=True)]
    with translate_io_errors(paths[0].name):
        reject_copied_tables(parts, [_list_source_blobs(table.source) for table in tables])
    return ConcatenatedReader(parts)


def open_inputs(inputs: Inputs, progress: Progress) -> TableReader:
    """Return one reader for `inputs`: the main and appended files, joined to the model and truth files."""

    def open_table(source: Source) -> TableReader:
        table = open_source(source, progress)
        if inputs.main.decimal:
            table.set_default_separator(inputs.main.decimal)
        return table

    progress.report(LazyString("Opening the file"))
    table = open_table(inputs.main)
    if inputs.appended:
        table = _concatenate_tables([table, *map(open_table, inputs.appended)])
    for source in (*inputs.model_files, *filter(None, [inputs.truth_file])):
        from core.files.joined import JoinedReader

        with translate_io_errors(Path(source.path).name):
            is_outcomes = source is inputs.truth_file
            table = JoinedReader(table, open_table(source), inputs.id, inputs.by_row_order, is_outcomes, progress)
    return table
