"""Read single columns of a file, without inferring roles."""

import pytest

from core.base.concurrency import Progress
from core.base.messages import InputError
from core.data.columns.store import ColumnStore
from core.files.table import ColumnType
from core.settings.analysis_config import Inputs, Source


def open_columns(source, *appended, **options):
    """Return a ColumnStore for `source` and the `appended` files, each a path or a Source."""

    def to_source(path):
        return path if isinstance(path, Source) else Source(str(path))

    return ColumnStore(Inputs(to_source(source), tuple(map(to_source, appended)), **options), Progress())


def read_numbers(columns, name):
    columns.read({name: ColumnType.NUMBER}, Progress())
    return columns.numbers[name].values.tolist()


def read_labels(columns, name, column_type=ColumnType.LABEL):
    columns.read({name: column_type}, Progress())
    column = (columns.dates if column_type is ColumnType.DATE else columns.labels)[name]
    return [column.texts[code] for code in column.codes]


def read_dates(columns, name):
    return read_labels(columns, name, ColumnType.DATE)


def join_reader_notices(columns):
    return " ".join(str(notice.text) for notice in columns.table.notices)


def get_input_error(action, *arguments, **options):
    """Assert that calling `action` raises InputError, and return its message."""
    with pytest.raises(InputError) as caught:
        action(*arguments, **options)
    return str(caught.value.text)
