"""Detect long tables, in which several models' predictions are stacked."""

import re
from collections.abc import Sequence

from core.base import column_keywords as keywords
from core.base import limits
from core.data.columns.dates import is_date_column
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.samples import detect_sample_kind
from core.data.infer.name_evidence import classify_output_name
from core.settings.roles import Roles

FILE = "file"  # The column that several files, or a folder of them, are given.
_MAX_KEY_COLUMNS = 6
_MIN_REPEATS = 10


def are_model_names(levels: Sequence[str]) -> bool:
    """Return True if most `levels` are named like models or training runs: "xgb", "run_3", "preds_seed42"."""
    runs = [level for level in levels if len(keywords.tokenize(level)) > 1 and keywords.RUN.occurs_in(level)]
    return len({*runs, *filter(keywords.MODEL.occurs_in, levels)}) > len(levels) / 2


def separates_repeats(column: ColumnProfile, key: ColumnProfile) -> bool:
    """Return True if values of `key` recur in the sampled rows, but hardly ever within one level of `column`."""
    repeat_count = len(key.cells) - len(set(key.cells))
    inner_repeat_count = len(key.cells) - len(set(zip(key.cells, column.cells, strict=True)))
    return repeat_count >= _MIN_REPEATS and inner_repeat_count <= repeat_count / 20


def _may_name_models(column: ColumnProfile, keys: Sequence[ColumnProfile]) -> bool:
    is_named = column.name == FILE or keywords.MODEL_NAME.matches(column.name)
    if (column.is_numeric and not is_named) or len(set(column.cells)) > 10 * limits.MAX_MODELS:
        return False
    if column.is_fractional or not 0 < len(column.classes) <= 5 * limits.MAX_MODELS:
        return False
    levels = sorted(column.classes)
    if is_date_column(levels, column.name) or all(map(detect_sample_kind, levels)):
        return False
    if is_named or are_model_names(levels):
        return True
    # Numbered levels, such as "wave1" and "Repeat2", are repeated measurements by one model.
    is_numbered = len({re.sub(r"\d+", "", level) for level in levels}) == 1
    return not is_numbered and len(levels) <= limits.MAX_MODELS and any(separates_repeats(column, key) for key in keys)


def detect_model_column(profile: TableProfile, roles: Roles) -> str | None:
    """Return a column that may name each row's model. Only the whole table can confirm it."""
    keys = [column for column in profile.columns.values() if column.is_id or column.name == roles.date]
    keys = keys[:_MAX_KEY_COLUMNS] or list(profile.columns.values())[:_MAX_KEY_COLUMNS]
    columns = [c for c in profile.list_columns_except(roles.reserved_columns) if _may_name_models(c, keys)]
    columns.sort(key=lambda c: (c.name == FILE, c.is_constant, not keywords.MODEL_NAME.matches(c.name)))
    return columns[0].name if columns else None


def list_case_keys(profile: TableProfile, roles: Roles, model_column: str) -> list[list[str]]:
    """Return the sets of columns that may identify a case, most specific first. The last relies on row order."""
    evaluated = {model_column, roles.truth, *roles.models}
    ids = [column.name for column in profile.list_columns_except(evaluated) if column.is_id]
    context = [name for name in (roles.date, roles.sample, roles.lead_time, *(roles.series or ())) if name]
    folds = [roles.fold] if roles.fold else []
    # A store and a date, or a picture's file name, tell a case as well as an id does.
    labels = [
        column.name
        for column in profile.list_columns_except({*evaluated, *roles.reserved_columns, *ids, *roles.stacked})
        if not (column.is_fractional or classify_output_name(profile, column) or column.has_keyword(keywords.CORRECT))
    ]
    keys = [[*ids, *folds], ids, *([name] for name in ids)] if ids else []
    keys += [labels[:_MAX_KEY_COLUMNS], folds, []]
    return [[*key, *context] for key in dict.fromkeys(tuple(key) for key in keys)]
