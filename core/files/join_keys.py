"""Select, normalise and check the id columns on which two files are joined."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import column_keywords
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.files.parsing.decimal_separator import may_contain
from core.files.table import TableReader


def normalize_ids(texts: Any) -> Any:
    """Strip Excel's ="…" quoting and trailing zero decimals from the ids in `texts`."""
    # pandas writes 7 as 7.0 once an id column has a blank, and a data warehouse writes 7.00.
    if may_contain(texts, ".="):
        return pc.replace_substring_regex(texts, r'^="(.*)"$|^(-?\d+)\.0+$', r"\1\2")
    return texts


def find_common_columns(left: TableReader, right: TableReader) -> dict[str, str]:
    """Map each column name of `left` to the name in `right` that equals it, ignoring case."""
    right_names = {name.casefold(): name for name in right.names}
    return {name: right_names[name.casefold()] for name in left.names if name.casefold() in right_names}


def find_id_candidates(common_columns: dict[str, str], requested_id: str | None) -> list[str]:
    """Return the common column that matches `requested_id` or, without one, all that are named like ids."""
    if requested_id:
        return [name for name in common_columns if name.casefold() == requested_id.casefold()][-1:]
    return list(filter(column_keywords.is_id, common_columns))


def select_id_columns(left: TableReader, right: TableReader, requested_id: str | None) -> tuple[str, str]:
    """Return the id column's name in `left` and `right`. Raise InputError unless there is one candidate."""
    common_columns = find_common_columns(left, right)
    candidates = find_id_candidates(common_columns, requested_id)
    if len(candidates) == 1:
        return candidates[0], common_columns[candidates[0]]
    text = LazyString(
        "Choose an id column that both files have, or match them by row order. Columns in both: {names}.",
        names=format_name_list(common_columns) or LazyString("none"),
    )
    raise InputError(text, "id", common_columns)


def _is_row_counter(ids: Any) -> bool:
    """Return True if the text `ids` are consecutive integers from 0 or 1."""
    counters = (pa.array(np.arange(first, first + len(ids))).cast(ids.type) for first in (0, 1))
    return ids[0].as_py() in ("0", "1") and any(map(ids.equals, counters))


def check_ids_agree(column: str, file_name: str, left_ids: Any, right_ids: Any) -> None:
    """Raise InputError if two files that are joined by row order have different ids in the same row."""
    left_ids, right_ids = (pc.if_else(pc.equal(ids, ""), None, ids) for ids in (left_ids, right_ids))
    # Excel drops leading zeros when it saves a file.
    normalized = (pc.utf8_ltrim(pc.utf8_lower(ids), "0") for ids in (left_ids, right_ids))
    mismatched_rows = np.flatnonzero(pc.fill_null(pc.not_equal(*normalized), False))
    if not len(mismatched_rows):
        return
    # Ids that were regenerated as a row counter say nothing about the order.
    if (_is_row_counter(left_ids) or _is_row_counter(right_ids)) and not pc.all(pc.is_in(left_ids, right_ids)).as_py():
        return
    row_index = int(mismatched_rows[0])
    text = LazyString(
        "The files cannot be matched by row order, since their ids in “{column}” disagree: "
        "row {row} is “{left}”, but “{right}” in “{file}”. Match them by id.",
        column=column,
        row=f"{row_index + 1:,}",
        left=left_ids[row_index].as_py(),
        right=right_ids[row_index].as_py(),
        file=file_name,
    )
    raise InputError(text, "id", [column])
