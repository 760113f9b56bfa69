"""Open a file, directory or pasted text. The content determines the format, as suffixes are often wrong.

Each format's reader is imported on demand, because its libraries would slow down every start-up.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path, PurePosixPath

from core.base import limits
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import PASSWORD_PROTECTED, InputError, format_name_list
from core.files import blob as blobs
from core.files import directories
from core.files.blob import Blob
from core.files.concatenated import ConcatenatedReader, TablePart
from core.files.copies import reject_copied_parts, reject_copied_tables
from core.files.errors import build_unsupported_error, translate_io_errors
from core.files.file_reader import FileReader
from core.files.formats.delimited import DelimitedReader
from core.files.formats.unsupported import (
    PREFIX_BYTES,
    detect_unsupported_archive,
    detect_unsupported_format,
    match_signature,
    normalize_leading_text,
)
from core.files.table import TableReader
from core.settings.analysis_config import Source

_ARROW_SIGNATURES = {rb"PAR1\x15": "parquet", rb"ARROW1": "feather", rb"ORC.{,64}[\0-\x08]": "orc"}
_STATISTICS_SIGNATURES = {
    rb"\$FL": "read_sav",
    rb"<stata_dta>": "read_dta",
    rb"HEADER RECORD": "read_xport",
    rb"\0{12}\xc2\xea\x81\x60": "read_sas7bdat",
}
_STATISTICS_SUFFIXES = {".sas7bdat": "read_sas7bdat", ".dta": "read_dta"}
_BINARY_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".orc")
# Parts of a job are sampled until they have about this many columns in total.
_SAMPLED_COLUMN_BUDGET = 600
_MAX_SAMPLED_PARTS = 20
_MIN_SAMPLED_ROWS = 200
_MAX_ROLE_PARTITION_VALUES = 12


def _open_workbook(blob: Blob, source: Source, progress: Progress) -> TableReader:
    from core.files.formats.workbook import WorkbookReader

    return WorkbookReader(blob, source, progress)


def _open_zip(blob: Blob, source: Source, progress: Progress) -> TableReader:
    """Open a zip archive as a workbook, a partitioned table, or the one member that `source.sheet` selects."""
    members = blobs.list_zip_members(blob)
    if any(member.flag_bits & 1 for member in members.values()):
        raise InputError(PASSWORD_PROTECTED)
    if format_name := detect_unsupported_archive(members, [member.compress_type for member in members.values()]):
        raise build_unsupported_error(blob.name, format_name)
    if "content.xml" in members or any(name.startswith("xl/") for name in members):
        if sum(member.file_size for member in members.values()) > limits.MAX_WORKBOOK_BYTES:
            raise blobs.build_too_large_error(limits.MAX_WORKBOOK_BYTES)
        return _open_workbook(blob, source, progress)
    content_names = [name for name in members if not PurePosixPath(name).name.lower().startswith(("readme", "license"))]
    file_names = [name for name in members if not directories.is_metadata_file(PurePosixPath(name))]
    if source.sheet not in file_names and directories.is_partitioned_table(content_names):
        member_blobs = {name: blobs.extract_zip_member(blob, name, members[name]) for name in sorted(content_names)}
        return _open_directory(member_blobs, blob.name, source, progress)
    table_names = [name for name in content_names if name in file_names]
    if source.sheet in file_names:
        member_name, source = source.sheet, replace(source, sheet=None)
    elif len(table_names) == 1:
        (member_name,) = table_names
    else:
        text = LazyString(
            "Choose one of the archive's files: {names}.", names=format_name_list(file_names) or LazyString("none")
        )
        raise InputError(text, "sheet", file_names)
    table = _open_blob(blobs.extract_zip_member(blob, member_name, members[member_name]), source, progress)
    if len(table_names) > 1:
        table.sheets, table.source = file_names, replace(table.source, sheet=member_name)
    return table


def _open_compound_file(blob: Blob, source: Source, progress: Progress) -> TableReader:
    """Open an OLE compound file, the container of legacy Office formats and of encrypted workbooks."""
    data = blob.read()
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise InputError(PASSWORD_PROTECTED)
    if "WordDocument".encode("utf-16-le") in data and "Workbook".encode("utf-16-le") not in data:
        raise build_unsupported_error(blob.name, "Word")
    return _open_workbook(blob, source, progress)


def _open_blob(blob: Blob, source: Source, progress: Progress) -> TableReader:
    """Detect the format of `blob` from its content, then its suffix, and return the matching reader."""
    blob = blobs.decompress(blob)
    file_prefix, suffix = blob.read(PREFIX_BYTES), PurePosixPath(blob.name).suffix.lower()
    if not file_prefix:
        raise InputError(LazyString("The file is empty."))
    if file_prefix.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _open_zip(blob, source, progress)
    if file_prefix.startswith(b"\xd0\xcf\x11\xe0"):
        return _open_compound_file(blob, source, progress)
    if format_name := match_signature(_ARROW_SIGNATURES, file_prefix):
        from core.files.formats.arrow_files import READERS

        return READERS[format_name](blob, source)
    if suffix in (".pkl", ".pickle", ".joblib") or re.match(rb"\x80[\x02-\x05]", file_prefix):
        raise InputError(LazyString("A pickle can run code, so it is never opened. Save the table as Parquet or CSV."))
    if function_name := match_signature(_STATISTICS_SIGNATURES, file_prefix) or _STATISTICS_SUFFIXES.get(suffix):
        from core.files.formats.statistics import StatisticsReader

        return StatisticsReader(blob, source, function_name)
    if format_name := detect_unsupported_format(file_prefix, suffix):
        raise build_unsupported_error(blob.name, format_name)
    if match := re.match(rb'(\[)\s*(\{|\]\s*$)|\{\s*["}]', normalize_leading_text(file_prefix)):
        from core.files.formats.json_records import JsonReader

        return JsonReader(blob, source, is_array=bool(match[1]))
    # Text with a workbook's suffix is common; any other content is a damaged workbook.
    is_utf_16 = file_prefix.startswith((b"\xff\xfe", b"\xfe\xff"))
    if suffix in _BINARY_SUFFIXES and not is_utf_16 and re.search(b"[\x01-\x08]", blob.read(4096)):
        raise InputError.from_corrupt_file(blob.name, LazyString("it is not what its ending says"))
    return DelimitedReader(blob, source)


def _share_decimal_separator(table_parts: Sequence[TablePart]) -> None:
    """Make the parts' one decimal separator the default for all, since a small part of a job may show none."""
    sampled_tables = [part.table for part in table_parts if part.has_own_head]
    text_tables = [table for table in sampled_tables if isinstance(table, FileReader) and table.source.delimiter]
    separators = {separator for table in text_tables[:50] for separator in table.head_separators}
    if len(separators) == 1:
        for part in table_parts:
            part.table.set_default_separator(*separators)


def _find_low_cardinality_partitions(partitions_by_file: Mapping[str, directories.PartFile]) -> set[tuple[str, str]]:
    """Return the (key, value) pairs of keys with few enough values to be the sample, model or truth column."""
    pairs = {pair for part in partitions_by_file.values() for pair in part.partition.items()}
    value_counts = Counter(key for key, _value in pairs)
    return {(key, value) for key, value in pairs if value_counts[key] <= _MAX_ROLE_PARTITION_VALUES}


def _iter_table_parts(
    files: Mapping[str, Blob],
    partitions_by_file: Mapping[str, directories.PartFile],
    source: Source,
    progress: Progress,
    share_schema: bool,
) -> Iterator[TablePart]:
    """Yield a TablePart for each non-empty data file.

    With `share_schema`, only a spread of parts from first to last is sampled; the others reuse a sampled part's reader.
    """
    template_reader, sampling_step, sampled_row_count, unsampled_partitions = (
        None,
        1,
        0,
        _find_low_cardinality_partitions(partitions_by_file),
    )
    for index, (name, part) in enumerate(partitions_by_file.items()):
        progress.report(LazyString("Opening the file"), index / len(partitions_by_file))
        with translate_io_errors(name):
            if not (blob := blobs.decompress(files[name])).read(1):
                if name.endswith(".parquet"):
                    raise InputError.from_corrupt_file(name, LazyString("The file is empty."))
                continue
            should_sample = (
                index % sampling_step == 0
                or index == len(partitions_by_file) - 1
                or sampled_row_count < _MIN_SAMPLED_ROWS
            )
            should_sample |= not unsampled_partitions.isdisjoint(part.partition.items())
            if template_reader and not should_sample and (table := template_reader.create_sibling_reader(blob)):
                yield TablePart(table, name, part.partition, has_own_head=False, schema=part.schema)
                continue
            sampled_table = _open_blob(blob, source, progress)
        yield TablePart(sampled_table, name, part.partition, schema=part.schema)
        sampled_row_count += len(sampled_table.head.line_numbers)
        if share_schema and isinstance(sampled_table, FileReader) and sampled_table.head.line_numbers:
            unsampled_partitions.difference_update(part.partition.items())
            sampled_part_count = min(ceil(_SAMPLED_COLUMN_BUDGET / len(sampled_table.names)), _MAX_SAMPLED_PARTS)
            template_reader, sampling_step = sampled_table, ceil(len(partitions_by_file) / sampled_part_count)


def _reject_copies(table_parts: Sequence[TablePart], files: Mapping[str, Blob], is_one_job: bool) -> None:
    """Compare the pieces within each partition. A Delta log lists its files, so a copy among them is never read."""
    pieces_by_partition: dict[object, list[TablePart]] = {}
    for part in table_parts:
        if part.schema is None:
            pieces_by_partition.setdefault(tuple(part.constant_columns.items()), []).append(part)
    for partition, siblings in pieces_by_partition.items():
        if is_one_job or partition:
            reject_copied_parts(siblings, files)
        else:
            reject_copied_tables(siblings, [[files[part.file]] for part in siblings])


def _open_directory(files: Mapping[str, Blob], directory_name: str, source: Source, progress: Progress) -> TableReader:
    """Return the data files in `files` as one concatenated table. Raise InputError if their columns differ."""
    partitions_by_file = directories.find_part_files(files, directory_name)
    table_parts = list(
        _iter_table_parts(
            files,
            partitions_by_file,
            source,
            progress,
            share_schema=directories.are_parts_of_one_job(partitions_by_file),
        )
    )
    encodings = {part.table.source.encoding for part in table_parts} - {None}
    if len(encodings) > 1 and not all(part.has_own_head for part in table_parts):
        table_parts = list(_iter_table_parts(files, partitions_by_file, source, progress, share_schema=False))
    if not table_parts:
        raise InputError(LazyString("The folder holds no data files."))
    for part in table_parts:
        # The older files of a Delta table lack the columns that were added later.
        may_omit_columns = part.table.may_omit_columns or part.schema is not None
        if set(part.table.names) != set(table_parts[0].table.names) and not may_omit_columns:
            text = LazyString(
                "“{file}” has other columns than “{first}”, so they are not one table.",
                file=part.file,
                first=table_parts[0].file,
            )
            raise InputError(text)
    is_one_job = directories.are_parts_of_one_job([part.file for part in table_parts])
    _reject_copies(table_parts, files, is_one_job)
    if is_one_job:
        _share_decimal_separator(table_parts)
        return ConcatenatedReader(table_parts)
    return ConcatenatedReader(
        [replace(part, constant_columns=part.constant_columns | {"file": part.file}) for part in table_parts]
    )


def open_source(source: Source, progress: Progress) -> TableReader:
    """Return a reader for one file, directory or pasted table."""
    path = Path(source.path)
    with translate_io_errors(path.name):
        if source.pasted is not None:
            return _open_blob(blobs.from_text(source.path, source.pasted), source, progress)
        if not path.is_dir():
            return _open_blob(blobs.from_path(path), source, progress)
        directories.check_not_delta_partition(path)
        files = {
            file.relative_to(path).as_posix(): blobs.from_path(file)
            for file in directories.list_files_recursively(path)
        }
        return _open_directory(files, path.name, source, progress)
