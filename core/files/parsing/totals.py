"""Detect total and subtotal rows, at the end of a table or within it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.arrays import Array
from core.base.i18n import LazyString
from core.files.byte_patterns import contains_pattern, escape_bytes, is_ascii
from core.files.parsing.numbers import parse_cells, parse_numbers
from core.files.table import HeadSample, Row, to_text

TOTAL_ROW = LazyString("total row")
_TOTAL_LABEL_PATTERN = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|average|avg|mean)( \(.*\))?"
    r"|合计|总计|汇总|小计|总和|平均值?|均值|最[大小]值|中位数|标准差",
    re.I,
)
_STATISTIC_LABEL_PATTERN = re.compile(r"min(imum)?|max(imum)?|median|count|std(ev)?", re.I)
_TOTAL_KEYWORD_PATTERN = r"(?i)(?:total|汇总|[小合总]计)"
_GROUP_TOTAL_PATTERN = re.compile(r"(.+?)(?: (?:sub)?total| ?汇总| ?[小合]计)", re.I)
_SUBTOTAL_PATTERN = re.compile(r"(?:sub|grand)[ -]?total|[小合总]计", re.I)
_MIN_LEVEL_SHARE = 0.05
_MIN_CONSECUTIVE_ROWS = 10


def is_total_row(row: Row, data_rows: Sequence[Row]) -> bool:
    """Return True if the trailing `row` has a total label that its column in `data_rows` never uses as a value."""
    for column_index, cell in enumerate(row):
        if cell[-1:].isdigit():
            continue
        word = re.sub(r"(?<=[^\x00-\x7f]) +|[:：]", "", cell).strip()
        if _TOTAL_LABEL_PATTERN.fullmatch(word) or _STATISTIC_LABEL_PATTERN.fullmatch(word):
            other_cells = [other[column_index] for other in data_rows if other != row and column_index < len(other)]
            if _STATISTIC_LABEL_PATTERN.fullmatch(word):
                # In a column of names, "Max" is an ordinary value.
                return any(map(str.isdigit, "".join(other_cells[:1]))) and cell not in other_cells
            # In a low-cardinality text column, "average" is an ordinary class or grade.
            may_be_grade = (
                cell.strip().casefold() in ("average", "avg", "mean") and len(set(other_cells)) < len(other_cells) / 2
            )
            return cell not in other_cells and not (may_be_grade and len(parse_cells(other_cells).unparsable_rows))
    return False


def may_contain_subtotals(raw_bytes: bytes, encoding: str) -> bool:
    """Return True if a cell in `raw_bytes` ends with a total keyword, as a cheap pre-check.

    Each keyword is searched separately, because a regex is fast only with a literal prefix.
    """
    words = ["otal", "OTAL"]
    if not is_ascii(raw_bytes):
        words += ["小计", "合计", "总计", "汇总"]
    encoded_words = filter(None, (word.encode(encoding, "ignore") for word in words))
    return any(contains_pattern(raw_bytes, rf'{escape_bytes(word)}"?(?:[\t\r\n,;|]|$)') for word in encoded_words)


def _find_group_totals(texts: Any, row_indices: Array, has_group_totals: bool) -> Array:
    """Return the `row_indices` labelled like "East Total" directly below the rows of "East".

    With `has_group_totals`, a label with no preceding group in the batch counts too.
    """
    # A pivot table names each group in its first row only.
    group_of_row = pc.fill_null_forward(pc.if_else(pc.equal(texts, ""), None, texts))
    cells = texts.take(row_indices).to_pylist()
    previous_groups = group_of_row.take(np.maximum(row_indices - 1, 0)).to_pylist()
    total_labels, ordinary_labels = set(), set()
    for row, cell, group in zip(row_indices.tolist(), cells, previous_groups, strict=True):
        match = _GROUP_TOTAL_PATTERN.fullmatch(cell)
        if match and (match[1] == group or ((group is None or row == 0) and has_group_totals)):
            total_labels.add(cell)
        elif row:
            ordinary_labels.add(cell)
    return row_indices[[cell in total_labels and cell not in ordinary_labels for cell in cells]]


def _exceed_other_rows(row_indices: Array, columns: Mapping[str, Any]) -> bool:
    """Return True if the rows at `row_indices` are over twice every other row in at least two `columns`."""
    exceeding_column_count = 0
    for array in columns.values():
        magnitudes = np.nan_to_num(np.abs(parse_numbers(array, ".").values))
        if magnitudes[row_indices].min() > 2 * np.delete(magnitudes, row_indices).max(initial=0) > 0:
            exceeding_column_count += 1
    return exceeding_column_count >= 2


def _find_plain_subtotals(name: str, row_indices: Array, columns: Mapping[str, Any], head: HeadSample) -> Array:
    """Return the `row_indices` whose cell in column `name` is only a label such as "Subtotal".

    A bare "Total" may be an ordinary value, so it counts only in a numeric column or beside much larger numbers.
    """
    if len(row_indices) > len(columns[name]) / 2:
        return row_indices[:0]
    cells = to_text(columns[name].take(row_indices)).to_pylist()
    subtotal_indices = row_indices[[_SUBTOTAL_PATTERN.fullmatch(cell) is not None for cell in cells]]
    bare_total_indices = row_indices[[cell.casefold() == "total" for cell in cells]]
    is_numeric_column = sum(any(map(str.isdigit, cell)) for cell in head.columns[name]) > 0.9 * len(head.line_numbers)
    # A subtotal follows the rows that it sums. A frequent "Total" in consecutive rows is a level, such as a series.
    consecutive_count = np.count_nonzero(np.diff(bare_total_indices) == 1)
    is_level = consecutive_count >= _MIN_CONSECUTIVE_ROWS and len(bare_total_indices) > _MIN_LEVEL_SHARE * len(
        columns[name]
    )
    if len(bare_total_indices) and (
        is_numeric_column or (not is_level and _exceed_other_rows(bare_total_indices, columns))
    ):
        return np.union1d(subtotal_indices, bare_total_indices)
    return np.asarray(subtotal_indices)


def _find_total_candidates(texts: Any) -> Array:
    return np.flatnonzero(pc.match_substring_regex(texts, f"{_TOTAL_KEYWORD_PATTERN}$"))


def find_subtotal_rows(columns: Mapping[str, Any], head: HeadSample) -> Array:
    """Return the indices of the batch's rows that are labelled as the sum of the rows above them."""
    index_arrays = [np.empty(0, np.intp)]
    for name, array in columns.items():
        texts = to_text(array)
        if len(row_indices := _find_total_candidates(texts)):
            head_texts = pa.array(head.columns[name], pa.string())
            has_group_totals = any(
                len(_find_group_totals(cells, _find_total_candidates(cells), False)) for cells in (head_texts, texts)
            )
            index_arrays += [
                _find_group_totals(texts, row_indices, has_group_totals),
                _find_plain_subtotals(name, row_indices, columns, head),
            ]
    return np.unique(np.concatenate(index_arrays))


def find_subtotal_columns(head: HeadSample) -> list[str]:
    """Return the names of the columns that have a subtotal label in `head`."""
    candidate_columns = {
        name: cells for name, cells in head.columns.items() if re.search("otal|OTAL|计|汇总", "".join(cells))
    }
    return [name for name, cells in candidate_columns.items() if len(find_subtotal_rows({name: pa.array(cells)}, head))]
