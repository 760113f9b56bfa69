"""Infer the sample, date, fold and cluster columns."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from core.base import column_keywords as keywords
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, Notice, SuggestedAction, format_name_list
from core.data.columns.dates import is_date_column
from core.data.columns.levels import to_level_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.samples import SampleKind, detect_sample_kind, map_flag_values_to_samples
from core.data.filters import BLANK
from core.data.variables.column_index import ColumnIndex
from core.settings.evaluation_config import GroupingConfig
from core.settings.roles import NO_COLUMN, Roles

_MAX_SAMPLES = 12
_MAX_FOLDS = 100
# A "customer" with no more values than this is a kind of customer, and tidymodels keeps its folds in "id".
_MAX_CATEGORIES = 20

# Ratings of a column for a role. The column with the highest rating takes the role.
_NO_MATCH, _BY_VALUES, _BY_NAME, _BY_SPECIFIC_NAME = range(4)


def _get_level_keys(column: ColumnProfile) -> set[str]:
    return set(map(to_level_key, set(column.cells))) - {BLANK}


def _rate_as_sample(column: ColumnProfile) -> int:
    if len(set(column.cells)) > 2 * _MAX_SAMPLES or not (keys := _get_level_keys(column)):
        return _NO_MATCH
    # A flag that is only named "test" may be a diagnostic test, so the name must also say that it marks rows.
    marks_rows = column.has_keyword(keywords.ROW_FLAG) and "ott" not in keywords.tokenize(column.name)
    if keys <= map_flag_values_to_samples(column.name).keys() and marks_rows:
        return _BY_VALUES
    kinds = set(map(detect_sample_kind, keys))
    if column.has_keyword(keywords.SAMPLE) and kinds != {None}:
        return _BY_NAME
    # "base" alone may be a price plan, and "valid" a status.
    specific_kinds = kinds & {SampleKind.TRAINING, SampleKind.TEST, SampleKind.OUT_OF_TIME}
    return _BY_VALUES if specific_kinds and None not in kinds else _NO_MATCH


def _rate_as_fold(column: ColumnProfile) -> int:
    if len(set(column.cells)) > _MAX_FOLDS or not (keys := _get_level_keys(column)):
        return _NO_MATCH
    if column.has_keyword(keywords.FOLD) and not any(re.fullmatch(r"-?\d*\.\d+", key) for key in keys):
        return _BY_NAME
    return _BY_VALUES if all(re.fullmatch(r"fold\W?_?\d+.*|第?\d+折", key) for key in keys) else _NO_MATCH


def _rate_as_date(column: ColumnProfile) -> int:
    is_named = column.has_keyword(keywords.DATE)
    # 200101 may be an account, and 2015 a price.
    is_digits = all(cell.strip().replace(".", "", 1).isdigit() for cell in column.cells[:30] if cell.strip())
    if (
        column.has_keyword(keywords.OTHER_DATE)
        or (is_digits and not is_named)
        or not is_date_column(column.cells, column.name)
    ):
        return _NO_MATCH
    if not is_named:
        return _BY_VALUES
    return _BY_SPECIFIC_NAME if column.has_keyword(keywords.SCORING_DATE) else _BY_NAME


_RULES: dict[str, Callable[[ColumnProfile], int]] = {
    "sample": _rate_as_sample,
    "fold": _rate_as_fold,
    "date": _rate_as_date,
}


def _is_free(column: ColumnProfile, roles: Roles) -> bool:
    """Return False for a truth or a prediction, whose classes may be "train" and "test", or dates."""
    name = column.name
    is_evaluated = keywords.TRUTH.matches(name) or keywords.TARGET.matches(name) or keywords.PREDICTION.matches(name)
    return roles.get_role(name) is None and not is_evaluated


def infer_dimensions(profile: TableProfile, roles: Roles) -> Roles:
    """Return `roles` with the sample, fold and date filled in where they are None."""
    for key, rule in _RULES.items():
        if getattr(roles, key) is None:
            free_columns = (column for column in profile.columns.values() if _is_free(column, roles))
            ratings = {}
            for column in free_columns:
                profile.check_cancelled()
                ratings[column.name] = rule(column)
            if any(ratings.values()):
                changes: dict[str, Any] = {key: max(ratings, key=ratings.__getitem__)}
                roles = replace(roles, **changes)
    return roles


def assign_split_roles(
    profile: TableProfile, roles: Roles, columns: Sequence[str], decided: Collection[str]
) -> tuple[Roles, tuple[str, ...]]:
    """Give a single column in `columns` the role that fits it, unless `decided`. Also return the segments."""
    if len(columns) > 1:
        return roles, tuple(columns)
    (name,) = columns
    column = profile[name]
    fits = {
        "sample": _rate_as_sample(column),
        "fold": _rate_as_fold(column),
        "date": is_date_column(column.cells, name),
    }
    for key, is_fitting in fits.items():
        if getattr(roles, key) == name or (is_fitting and key not in decided):
            changes: dict[str, Any] = {key: name}
            return replace(roles, **changes), ()
    return roles, (name,)


def _confirm_dimension(variables: ColumnIndex, key: str, column: str) -> Inference | None:
    """Return the inference for role `key`, or None if the whole `column` has under two levels."""
    undo = SuggestedAction(LazyString("Don't use it"), f"--no-{key}", {key: NO_COLUMN})
    if key == "date":
        variables.parse_dates(column)  # Refuses a column that holds no dates.
        summary = LazyString("“{column}” is the date", column=column)
        return Inference(summary, LazyString("It holds dates, so Stability follows them."), undo)
    levels = [level.name for level in variables.get_split(column, GroupingConfig()).levels if level.name != BLANK]
    if len(levels) < 2:
        return None
    reason = LazyString("It holds {levels}.", levels=format_name_list(levels, 4))
    if key == "sample":
        return Inference(LazyString("“{column}” is the sample", column=column), reason, undo)
    return Inference(LazyString("{n}-fold cross-validation (“{column}”)", n=len(levels), column=column), reason, undo)


def confirm_dimensions(variables: ColumnIndex, requested: Roles) -> Iterator[tuple[str, Inference | Notice | None]]:
    """Yield each inferred role with the result of checking its whole column. Only a requested one can raise."""
    for key in _RULES:
        column = getattr(variables.roles, key)
        if column and getattr(requested, key) is None:
            try:
                yield key, _confirm_dimension(variables, key, column)
            except InputError as error:
                yield key, Notice(error.text) if error.setting == "date_order" else None
        elif column and key == "date":
            variables.parse_dates(column)  # The user's own choice is refused if it holds no dates.


def detect_cluster_column(profile: TableProfile, roles: Roles) -> str | None:
    """Return `roles.cluster`, or else an id of a person before any other id. It may turn out not to repeat."""
    if roles.cluster is not None or roles.settled:
        return roles.cluster
    free_columns = profile.list_columns_except(roles.reserved_columns)
    for column in free_columns:
        if column.has_keyword(keywords.PERSON) and keywords.is_id(column.name):
            return column.name
        if keywords.PERSON.matches(column.name) and len(set(column.cells)) > _MAX_CATEGORIES:
            return column.name
    return next(
        (c.name for c in free_columns if c.name.casefold() == "id" and len(set(c.cells)) > _MAX_CATEGORIES), None
    )
