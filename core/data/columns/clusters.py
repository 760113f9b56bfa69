"""Clusters of rows that share an id and so are not independent. This needs a full column, so it is deferred."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array, FloatArray, take
from core.base.concurrency import Progress
from core.base.sorting import sort_indices
from core.data.columns.profile import TableProfile
from core.data.columns.store import Clusters, ColumnStore
from core.files.table import ColumnType, to_text

# Below this fraction of rows, duplicates are accidental and change no interval.
_MIN_DUPLICATE_FRACTION = 0.01
# Longer numbers, such as identity card numbers, would lose their last digits as floats.
_MAX_EXACT_DIGITS = 15
_MIN_UNIQUENESS_SAMPLE = 5_000


def _encode_numeric_ids(values: FloatArray) -> Array | None:
    """Return a cluster code for each row, or None if `values` strictly increase. Each NaN gets its own code."""
    if (values[1:] > values[:-1]).all():
        return None
    order = sort_indices(values)
    sorted_values = take(values, order)
    codes = np.zeros(len(values), np.int32)
    codes[order[1:]] = np.cumsum(sorted_values[1:] != sorted_values[:-1], dtype=np.int32)
    return codes


def _are_probably_unique(texts: pa.Array) -> bool:
    """Return True if a large sample of ids with one two-character suffix has no duplicate.

    Equal ids have equal suffixes, so this shows at a hundredth of the cost whether many ids repeat.
    """
    same_suffix_ids = texts.filter(pc.ends_with(texts, texts[len(texts) // 2].as_py()[-2:]))
    return len(same_suffix_ids) >= _MIN_UNIQUENESS_SAMPLE and len(same_suffix_ids.unique()) == len(same_suffix_ids)


def _encode_text_ids(texts: pa.Array) -> Array | None:
    """Return a cluster code for each row, or None if the ids look unique. Each blank gets its own code."""
    if not pa.types.is_large_string(texts.type):
        texts = to_text(texts)
    if _are_probably_unique(texts):
        return None
    encoded = texts.dictionary_encode()
    codes = np.array(encoded.indices, np.int32)
    is_blank = codes == encoded.dictionary.index("").as_py()
    codes[is_blank] = len(encoded.dictionary) + np.arange(np.count_nonzero(is_blank))
    return codes


def select_id_column_type(profile: TableProfile, column: str) -> ColumnType:
    """Return NUMBER, which is faster to read, if the sampled ids lose no digit as floats, and otherwise TEXT."""
    column_profile = profile[column]
    is_exact = not any(len(cell) > _MAX_EXACT_DIGITS or cell.startswith("00") for cell in column_profile.cells)
    return ColumnType.NUMBER if column_profile.is_numeric and is_exact else ColumnType.TEXT


def _read_cluster_codes(columns: ColumnStore, column: str, progress: Progress) -> Array | None:
    """Read id `column` and return a cluster code for each row, or None if the ids look unique."""
    if select_id_column_type(TableProfile(columns), column) is ColumnType.NUMBER:
        numbers = columns.read_without_caching(column, ColumnType.NUMBER, progress)
        if not (len(numbers.unparsable_rows) or (numbers.values > 10.0**_MAX_EXACT_DIGITS).any()):
            return _encode_numeric_ids(numbers.values)
    return _encode_text_ids(columns.read_without_caching(column, ColumnType.TEXT, progress))


def _build_clusters(column: str, codes: Array | None) -> Clusters | None:
    """Return the clusters for `codes`, or None if no more than 1% of the rows are duplicates."""
    if codes is None:
        return None
    cluster_count = int(np.count_nonzero(np.bincount(codes)))
    if cluster_count >= (1 - _MIN_DUPLICATE_FRACTION) * len(codes):
        return None
    return Clusters(column, codes, cluster_count)


def find_clusters(columns: ColumnStore, column: str, progress: Progress) -> Clusters | None:
    """Return the clusters of id `column`, or None if ids rarely repeat. The result is cached in `columns`."""
    if column not in columns.clusters:
        columns.clusters[column] = _build_clusters(column, _read_cluster_codes(columns, column, progress))
    return columns.clusters[column]
