"""Check a sample of the first rows against the columns that have since been read whole."""

from collections import Counter

import numpy as np

from core.base import column_keywords as keywords
from core.data.columns.profile import ColumnProfile, TableProfile

# At most this many columns are decoded in the pass that draws a new sample.
_MAX_RESAMPLED_COLUMNS = 48
_MAX_NARROW_COLUMNS = 12
_MAX_MEAN_SHIFT = 0.25  # In standard deviations.
_MAX_SHARE_SHIFT = 0.15
_COMPARED_ROWS = 10_000


def _has_role_name(column: ColumnProfile) -> bool:
    return keywords.is_familiar(column.title) or keywords.MODEL.occurs_in(column.name)


def _is_column_typical(profile: TableProfile, column: ColumnProfile) -> bool:
    source, name = profile.store, column.name
    step = source.row_count // _COMPARED_ROWS + 1
    if name in source.dates:
        return True
    if len(set(column.cells)) == 1:
        # Later rows may hold another sample, another model or the outcomes.
        is_narrow = len(profile.columns) <= _MAX_NARROW_COLUMNS
        return not (is_narrow or column.has_text or _has_role_name(column))
    if name in source.labels:
        labels = source.labels[name]
        text, count = Counter(column.cells).most_common(1)[0]
        share = np.mean(labels.codes[::step] == labels.texts.index(text)) if text in labels.texts else 0
        return bool(abs(share - count / len(column.cells)) < _MAX_SHARE_SHIFT)
    if name in source.numbers and column.is_numeric and not column.is_id:
        values = source.numbers[name].values[::step]
        values = values[~np.isnan(values)].clip(-1e70, 1e70)
        return not len(values) or bool(abs(values.mean() - column.numbers.mean()) <= _MAX_MEAN_SHIFT * values.std())
    return True


def is_sample_typical(profile: TableProfile) -> bool:
    """Return False if the rows after the sample could change the inferred roles."""
    return all(_is_column_typical(profile, column) for column in profile.columns.values())


def list_role_columns(profile: TableProfile) -> list[str]:
    """Return the names of the columns that are likeliest to have a role, up to _MAX_RESAMPLED_COLUMNS."""

    def get_priority(column: ColumnProfile) -> tuple[bool, bool, int]:
        is_read = column.name in profile.store.labels or column.name in profile.store.numbers
        return is_read, _has_role_name(column), -len(set(column.cells))

    columns = sorted(profile.columns.values(), key=get_priority, reverse=True)
    count = max(_MAX_RESAMPLED_COLUMNS, len(profile.store.labels) + len(profile.store.numbers))
    return [column.name for column in columns[:count]]
