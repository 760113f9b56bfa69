"""A partitioned hash join for millions of ids, whose buckets run in parallel and can be cancelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from core.base.arrays import Array, BoolArray
from core.base.concurrency import Progress, map_in_parallel
from core.base.i18n import LazyString
from core.files.table import get_string_buffers

MATCHING_STAGE = LazyString("Matching rows")
_BUCKET_COUNT = 255  # Enough buckets that the ids of one fit in the CPU cache.
_HASHED_BYTES = 64
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
_MAX_EXAMPLES = 3


def _compute_buckets(ids: Any) -> Array:
    """Return each id's bucket, hashing its last 64 bytes eight at a time. Blanks get `_BUCKET_COUNT`."""
    data, offsets = get_string_buffers(ids)
    padded = np.concatenate([np.zeros(_HASHED_BYTES, np.uint8), data])
    words: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    ends, lengths = offsets[1:].astype(np.intp) + _HASHED_BYTES, np.diff(offsets)
    hashes = np.zeros(len(ids), np.uint64)
    for offset_from_end in range(8, min(lengths.max(initial=0) + 7, _HASHED_BYTES) + 1, 8):
        bits_of_earlier_ids = 8 * np.maximum(offset_from_end - lengths, 0).astype(np.uint64)
        hashes += (words[ends - offset_from_end] >> bits_of_earlier_ids) * np.uint64(
            pow(_HASH_MULTIPLIER, offset_from_end + 1, 2**64)
        )
    buckets = ((hashes >> 32) * _BUCKET_COUNT >> 32).astype(np.uint8)
    buckets[lengths == 0] = _BUCKET_COUNT
    return buckets


@dataclass(frozen=True)
class BucketedBatch:
    """The ids of one batch, sorted by hash bucket."""

    ids: Any
    row_indices: Array
    bucket_offsets: list[int]

    @classmethod
    def from_ids(cls, ids: Any) -> BucketedBatch:
        buckets = _compute_buckets(ids)
        order = np.argsort(buckets, kind="stable").astype(np.int32)
        bucket_offsets = buckets.take(order).searchsorted(np.arange(_BUCKET_COUNT + 1, dtype=np.uint8))
        return cls(ids.take(order), order, bucket_offsets.tolist())


class BucketedIds:
    """A table's id column, partitioned into hash buckets."""

    def __init__(self, batches: Iterable[BucketedBatch]) -> None:
        self._batches = list(batches) or [BucketedBatch.from_ids(pa.array([], pa.string()))]
        self._batch_offsets = list(accumulate((len(batch.row_indices) for batch in self._batches), initial=0))
        self.row_count = self._batch_offsets[-1]

    def get_bucket(self, bucket_index: int) -> tuple[Any, Array]:
        """Return the ids in bucket `bucket_index` and their row indices, in table order."""
        ids, row_indices = [], list[Any]()
        for batch in self._batches:
            start, stop = batch.bucket_offsets[bucket_index : bucket_index + 2]
            ids.append(batch.ids.slice(start, stop - start))
            row_indices.append(batch.row_indices[start:stop])
        # A numpy call per slice would release the GIL each time and wait to reacquire it.
        batch_offsets = np.repeat(self._batch_offsets[:-1], list(map(len, row_indices)))
        return pa.concat_arrays(ids), np.frombuffer(b"".join(row_indices), np.int32) + batch_offsets

    def get_ids(self, row_indices: Sequence[int] | Array) -> list[str]:
        """Return the ids at `row_indices`. Each costs a linear search, so use it only for a message's examples."""
        ids = []
        for batch, (start, stop) in zip(self._batches, pairwise(self._batch_offsets), strict=True):
            ids += [
                batch.ids[int(np.argmax(batch.row_indices == row - start))]
                for row in row_indices
                if start <= row < stop
            ]
        return [cell.as_py() for cell in ids]


@dataclass(frozen=True)
class IdSummary:
    """The number of distinct ids in a category, and the first row of each of the first few."""

    count: int = 0
    example_rows: tuple[int, ...] = ()

    def __add__(self, other: IdSummary) -> IdSummary:
        return IdSummary(
            self.count + other.count, tuple(sorted(self.example_rows + other.example_rows)[:_MAX_EXAMPLES])
        )


@dataclass(frozen=True)
class JoinResult:
    right_indices: Array  # For each left row, the last right row with its id; -1 if there is none.
    duplicate_row_pairs: Array  # Shape (2, n): each earlier right row with a duplicate id, and the last row with it.
    duplicate_ids: Any
    only_left: IdSummary
    only_right: IdSummary
    duplicates_left: IdSummary
    duplicates_right: IdSummary


def _summarize_ids(is_selected: BoolArray, codes: Array, row_indices: Array) -> IdSummary:
    """Count the distinct ids that `is_selected` flags, by code, and find the first rows of a few."""
    if not is_selected.any():
        return IdSummary()
    positions = np.flatnonzero(is_selected[codes])
    example_rows: list[int] = []
    while len(positions) and len(example_rows) < _MAX_EXAMPLES:
        example_rows.append(int(row_indices[positions[0]]))
        positions = positions[codes[positions] != codes[positions[0]]]
    return IdSummary(int(np.count_nonzero(is_selected)), tuple(example_rows))


def match_ids(left: BucketedIds, right: BucketedIds, progress: Progress) -> JoinResult:
    """Match each `left` row to the last `right` row with its id, and summarise unmatched and duplicate ids."""
    right_indices = np.full(left.row_count, -1, np.int32 if right.row_count < 2**31 else np.int64)

    def match_bucket(bucket_index: int) -> tuple[Array, Any, list[IdSummary]]:
        (left_ids, left_rows), (right_ids, right_rows) = left.get_bucket(bucket_index), right.get_bucket(bucket_index)
        encoded = pa.concat_arrays([right_ids, left_ids]).dictionary_encode()
        right_codes, left_codes = np.split(encoded.indices.to_numpy(), [len(right_ids)])
        left_counts, right_counts = (
            np.bincount(codes, minlength=len(encoded.dictionary)) for codes in (left_codes, right_codes)
        )
        right_row_by_code = np.full(len(encoded.dictionary), -1)
        right_row_by_code[right_codes] = right_rows
        right_indices[left_rows] = right_row_by_code[left_codes]
        earlier_duplicates = np.flatnonzero(right_row_by_code[right_codes] != right_rows)
        summaries = [
            _summarize_ids(right_counts == 0, left_codes, left_rows),
            _summarize_ids(left_counts == 0, right_codes, right_rows),
            _summarize_ids(left_counts > 1, left_codes, left_rows),
            _summarize_ids(right_counts > 1, right_codes, right_rows),
        ]
        return (
            np.array([right_rows[earlier_duplicates], right_row_by_code[right_codes[earlier_duplicates]]]),
            right_ids.take(earlier_duplicates),
            summaries,
        )

    bucket_results: list[tuple[Array, Any, list[IdSummary]]] = []
    for bucket_result in map_in_parallel(match_bucket, range(_BUCKET_COUNT)):
        progress.report(MATCHING_STAGE, len(bucket_results) / _BUCKET_COUNT)
        bucket_results.append(bucket_result)
    bucket_pairs, duplicate_ids, summaries = zip(*bucket_results, strict=True)
    pairs = np.concatenate(bucket_pairs, axis=1)
    order = np.argsort(pairs[0])
    totals = (sum(bucket_summaries, IdSummary()) for bucket_summaries in zip(*summaries, strict=True))
    return JoinResult(right_indices, pairs[:, order], pa.concat_arrays(duplicate_ids).take(order), *totals)
