"""Pivot models that are stacked in long format to one row per case, with a column per model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from core.base import column_keywords, limits
from core.base.arrays import Array, FloatArray, count_codes, take
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, SuggestedAction, format_name_list
from core.data.build.planning import ExtraColumns, plan_and_read
from core.data.columns.labels import convert_boolean_to_digit, select_class_keys, to_label_keys
from core.data.columns.prediction_intervals import parse_bound
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.infer import stacked
from core.data.infer.identities import holds_labels
from core.data.infer.models import Plan
from core.data.infer.questions import infer_truth
from core.data.reshape import pairing
from core.data.reshape.aggregated import ReshapedColumnStore, ReshapeResult
from core.data.reshape.counts import detect_count_column
from core.files.reshaped import ReshapedReader
from core.files.table import ColumnType, make_unique_names
from core.settings.roles import NO_COLUMN, Roles, TaskKind

_POOLED_ROLE_CHANGES: dict[str, Any] = {
    "model_column": NO_COLUMN,
    "stacked": (),
    "scores": (),
    "predicted": (),
    "decisions": None,
}
_POOLED_ROLE_CHANGES |= {"low_is_positive": (), "high_is_positive": (), "scales": {}, "special": {}}
# Outcomes with fewer row-to-row changes than this are considered sorted.
_MIN_OUTCOME_CHANGES = 20
# So many parts of exactly one size are test sets of runs, since the last part of a split table is shorter.
_MIN_EQUAL_PARTS = 5


@dataclass(frozen=True)
class _StackedModels:
    """The rows that belong to a model, and the model index of each."""

    column: str
    model_names: list[str]
    row_indices: Array
    model_indices: Array

    @property
    def has_model_keywords(self) -> bool:
        """Whether the column's name or its values suggest models."""
        return self.column != stacked.FILE and (
            column_keywords.MODEL.occurs_in(self.column) or stacked.are_model_names(self.model_names)
        )


def _read_stacked_models(columns: ColumnStore, column: str) -> _StackedModels:
    """Group the valid rows by the model that `column` names."""
    labels = columns.labels[column]
    texts = [text.strip() for text in labels.texts]
    # A repeated header or a total is not a model.
    has_model_name = take(np.array([text not in ("", column) for text in texts]), labels.codes)
    row_indices = np.flatnonzero(has_model_name & columns.compute_valid_row_mask())
    row_counts = count_codes(labels.codes[row_indices], len(texts))
    model_names = list(dict.fromkeys(text for text, row_count in zip(texts, row_counts, strict=True) if row_count))
    index_by_name = {name: position for position, name in enumerate(model_names)}
    return _StackedModels(
        column,
        model_names,
        row_indices,
        take(np.array([index_by_name.get(text, 0) for text in texts]), labels.codes[row_indices]),
    )


def _encode_for_comparison(columns: ColumnStore, name: str) -> FloatArray:
    """Return column `name` as floats that are equal wherever its cells are equivalent."""
    if name not in columns.labels:
        return columns.numbers[name].values
    # Each model's rows may come from a different tool, with its own spelling of classes and blanks.
    keys = [convert_boolean_to_digit(key) for key in to_label_keys(columns.labels[name].texts)]
    classes = select_class_keys([keys], has_scores=False)
    code_by_key = {key: float(position) for position, key in enumerate(keys) if key in classes}
    return take(np.array([code_by_key.get(key, np.nan) for key in keys]), columns.labels[name].codes)


def _can_be_same_cases(profile: TableProfile, stack: _StackedModels, outcomes: FloatArray) -> bool:
    """Return False if a cheap check shows that the models cover different cases, such as different months.

    This saves reading their ids.
    """
    row_counts, outcome_sums = (
        np.bincount(stack.model_indices),
        np.bincount(stack.model_indices, np.nan_to_num(outcomes)),
    )
    if np.allclose(outcome_sums, outcome_sums[0], rtol=1e-6) or (
        stack.has_model_keywords and row_counts.min() > row_counts.max() / 2
    ):
        return True
    id_samples = (column.cells for column in profile.columns.values() if column.is_id)
    return any(len(set(cells)) < 0.9 * len(cells) for cells in id_samples)


def _encode_texts(texts: pa.Array) -> Array:
    return np.asarray(texts.dictionary_encode("encode").indices.to_numpy())


def _match_cases(profile: TableProfile, roles: Roles, stack: _StackedModels, progress: Progress) -> Array | None:
    """Return the case index of each stacked row, or None if the models' rows cannot be paired."""
    columns, is_requested = profile.store, bool(roles.model_column)
    outcomes = _encode_for_comparison(columns, str(roles.truth))[stack.row_indices]
    if not is_requested and not _can_be_same_cases(profile, stack, outcomes):
        return None
    is_speculative = not is_requested and not stack.has_model_keywords
    for key_columns in stacked.list_case_keys(profile, roles, stack.column):
        match_by_order = {roles.date, roles.sample, roles.fold}.issuperset(key_columns)
        # Blocks sorted by outcome agree row by row without being the same cases.
        if (
            match_by_order
            and is_speculative
            and np.count_nonzero(np.diff(outcomes[stack.model_indices == 0])) < _MIN_OUTCOME_CHANGES
        ):
            continue
        columns.read(dict.fromkeys(key_columns, ColumnType.TEXT), progress)
        case_indices = pairing.assign_case_indices(
            stack.model_indices,
            [_encode_texts(columns.texts[name])[stack.row_indices] for name in key_columns],
            match_by_order,
        )
        if case_indices is not None and pairing.are_same_cases(
            case_indices, stack.model_indices, outcomes, not is_requested
        ):
            # Blocks whose predictions also agree are duplicates, not different models.
            if is_speculative and all(
                pairing.is_constant_per_case(case_indices, _encode_for_comparison(columns, name)[stack.row_indices])
                for name in roles.stacked
            ):
                return None
            return case_indices
    return None


def _take_rows(columns: ColumnStore, name: str, row_indices: Array) -> pa.Array:
    """Return column `name` at `row_indices` as an Arrow array, blank where the index is -1."""
    if name in columns.numbers:
        return pa.array(np.where(row_indices < 0, np.nan, columns.numbers[name].values[row_indices]), from_pandas=True)
    labels = columns.labels[name]
    codes = np.where(row_indices < 0, len(labels.texts), labels.codes[row_indices].astype(np.int32))
    return pa.DictionaryArray.from_arrays(codes, pa.array([*labels.texts, ""]))


def _is_empty(array: pa.Array) -> bool:
    if pa.types.is_dictionary(array.type):
        return not any(array.dictionary.take(array.indices.unique()).to_pylist())
    return bool(array.null_count == len(array))


def _iter_model_columns(
    columns: ColumnStore, roles: Roles, model: str, row_indices: Array
) -> Iterator[tuple[str, str, pa.Array]]:
    """Yield (new name, source column, cells) for each non-empty column. A single output is named `model`."""
    cells_by_column = {name: _take_rows(columns, name, row_indices) for name in roles.stacked}
    non_empty_columns = [name for name, cells in cells_by_column.items() if not _is_empty(cells)]
    outputs = [name for name in non_empty_columns if name in columns.numbers] or non_empty_columns
    outputs = [name for name in outputs if not parse_bound(name)] or outputs
    for name in non_empty_columns:
        title = model if outputs == [name] else f"{model} {name}"
        yield title, name, cells_by_column[name]


def _pivot_models(
    columns: ColumnStore, roles: Roles, stack: _StackedModels, case_indices: Array
) -> tuple[ReshapedReader, dict[str, str]]:
    """Return the pivoted table, and the source column of each added column."""
    is_kept = np.ones(columns.row_count, bool)
    is_kept[stack.row_indices] = False  # Rows of no model are kept, so that the exclusion log counts them.
    first_rows = stack.row_indices[pairing.find_first_rows(case_indices)]
    is_kept[first_rows] = True
    output_positions = (np.cumsum(is_kept) - 1)[first_rows][case_indices]
    model_columns: list[tuple[str, str, pa.Array]] = []
    for index, model in enumerate(stack.model_names):
        row_indices = np.full(np.count_nonzero(is_kept), -1)
        row_indices[output_positions[stack.model_indices == index]] = stack.row_indices[stack.model_indices == index]
        model_columns += _iter_model_columns(columns, roles, model, row_indices)
    dropped_columns = {stack.column, *roles.stacked}
    kept_columns = [name for name in columns.table.names if name not in dropped_columns]
    titles = make_unique_names([*kept_columns, *(title for title, _name, _cells in model_columns)])[len(kept_columns) :]
    added_columns, source_columns = {}, {}
    for title, (_title, name, cells) in zip(titles, model_columns, strict=True):
        added_columns[title], source_columns[title] = cells, name
    return ReshapedReader(columns.table, np.flatnonzero(is_kept), dropped_columns, added_columns), source_columns


def _plan_stacked_table(
    profile: TableProfile, roles: Roles, column: str, extra_columns: ExtraColumns, progress: Progress
) -> Plan:
    """Plan the table before pivoting, reading its stacked columns and `extra_columns` in one pass."""
    truth = roles.truth
    if truth and truth not in profile.columns:
        profile = profile.with_cells(truth, [""] * profile.row_count)
    roles = roles.restrict_to(profile.columns)
    roles = replace(roles, settled=False, decisions=None, set_aside=(*roles.set_aside, column))
    truth = truth or infer_truth(profile, roles)[0]
    if saved_columns := [profile[profile.resolve_column_name(name, "scores")] for name in roles.stacked]:
        label_columns = tuple(
            column_profile.name
            for column_profile in saved_columns
            if not column_profile.is_numeric or holds_labels(column_profile, profile[truth].classes)
        )
        roles = replace(
            roles, scores=tuple(name for name in roles.stacked if name not in label_columns), predicted=label_columns
        )
    extra_columns = [*extra_columns, (column, ColumnType.LABEL)]
    return plan_and_read(profile, replace(roles, truth=truth), extra_columns, progress)


def _build_unpaired_error(stack: _StackedModels) -> InputError:
    text = LazyString(
        "Column “{column}” names the models {names}, but no id shows that their rows are the same cases. "
        "Split the results by that column, or pool the rows.",
        column=stack.column,
        names=format_name_list(stack.model_names, 4),
    )
    return InputError(text, "model_column", [stack.column])


def _have_common_cases(profile: TableProfile, roles: Roles, stack: _StackedModels) -> bool:
    """Return True if the parts of `stack` look like draws from one set of cases, although they cannot be paired."""
    column, truth = profile[stack.column], profile.columns.get(str(roles.truth))
    if roles.date or truth is None or all(map(column_keywords.FOLD.occurs_in, stack.model_names)):
        return False
    for key in (key for key in profile.columns.values() if key.is_id):
        if stacked.separates_repeats(column, key):
            if len(set(zip(key.cells, truth.labels, strict=True))) == len(set(key.cells)) and not truth.is_constant:
                return True
        elif key.name != "column 1" and len(set(key.cells)) == len(key.cells):
            return False
    row_counts = np.bincount(stack.model_indices)
    if np.ptp(row_counts):
        return False
    outcomes, predictions = (
        _encode_for_comparison(profile.store, name)[stack.row_indices] for name in (truth.name, roles.stacked[0])
    )
    has_same_outcomes = pairing.have_same_values(stack.model_indices, outcomes)
    is_rerun = has_same_outcomes and not pairing.have_same_values(stack.model_indices, predictions)
    return is_rerun or len(row_counts) >= _MIN_EQUAL_PARTS


def _are_distinct_models(profile: TableProfile, roles: Roles, stack: _StackedModels) -> bool:
    """Return True if the unpaired parts of `stack` may come from different models, so that they must not be pooled."""
    if stacked.are_model_names(stack.model_names):
        return True
    is_named = column_keywords.MODEL_NAME.matches(stack.column)
    # Beside amounts, a "model" is more often a product. Among other inputs, so is a "method" or a "system".
    if is_named and roles.task is not TaskKind.REGRESSION and len(stack.model_names) <= limits.MAX_MODELS:
        other_columns = profile.list_columns_except({*roles.reserved_columns, *roles.stacked, stack.column})
        if stack.has_model_keywords or all(column.is_metadata for column in other_columns):
            return True
    return (is_named or stack.column == stacked.FILE) and _have_common_cases(profile, roles, stack)


def _build_pivoted_columns(
    profile: TableProfile, roles: Roles, stack: _StackedModels, progress: Progress
) -> ReshapedColumnStore | None:
    """Return the pivoted columns, or None if rows cannot be paired. `roles` refer to the file's columns.

    Raise InputError if unpaired rows clearly belong to different models, or if there are too many models.
    """
    is_aggregated = roles.count or detect_count_column(profile, roles)
    case_indices = None if is_aggregated else _match_cases(profile, roles, stack, progress)
    if case_indices is None:
        if (
            roles.model_column
            or (is_aggregated and stack.has_model_keywords)
            or _are_distinct_models(profile, roles, stack)
        ):
            raise _build_unpaired_error(stack)
        return None
    if len(stack.model_names) > limits.MAX_MODELS:
        text = LazyString(
            "Column “{column}” names {n} models; the limit is {limit}. Filter the rows to fewer.",
            column=stack.column,
            n=len(stack.model_names),
            limit=limits.MAX_MODELS,
        )
        raise InputError(text, "model_column", [stack.column])
    columns = profile.store
    table, source_columns = _pivot_models(columns, roles, stack, case_indices)
    table.descriptions = {**table.descriptions, **source_columns}
    return ReshapedColumnStore(columns, table, (stack.column, roles.stacked, roles.truth), source_columns)


def _expand_roles_to_models(roles: Roles, file_roles: Roles, source_columns: dict[str, str]) -> Roles:
    """Return `roles` with each stacked column replaced by the per-model columns derived from it."""

    def expand_columns(*column_names: str) -> tuple[str, ...]:
        pivoted_names = [title for title, name in source_columns.items() if name in column_names]
        return (*pivoted_names, *(name for name in column_names if name not in file_roles.stacked))

    model_roles = roles if roles.models else file_roles
    return replace(
        roles.with_settings_renamed(expand_columns),
        scores=expand_columns(*model_roles.scores),
        predicted=expand_columns(*model_roles.predicted),
        decisions=roles.decisions and expand_columns(*roles.decisions),
        stacked=file_roles.stacked,
    )


def _resolve_model_column(profile: TableProfile, roles: Roles) -> str | None:
    """Return the requested or detected column that names each row's model, or None."""
    if roles.model_column:
        return profile.resolve_column_name(roles.model_column, "model_column")
    if roles.model_column == NO_COLUMN or roles.settled:
        return None
    return stacked.detect_model_column(profile, roles)


def _build_unstack_inference(stack: _StackedModels) -> Inference:
    summary = LazyString("each value of “{column}” is a model", column=stack.column)
    if stack.column == stacked.FILE:
        summary = LazyString("each file is a model")
    reason = LazyString(
        "{names} hold the same cases, with the same outcomes.", names=format_name_list(stack.model_names, 4)
    )
    return Inference(
        summary, reason, SuggestedAction(LazyString("Pool the rows"), "--no-model-column", _POOLED_ROLE_CHANGES)
    )


def unstack_models(
    profile: TableProfile,
    roles: Roles,
    list_extra_columns: Callable[[], ExtraColumns],
    cached_columns: ColumnStore,
    progress: Progress,
) -> ReshapeResult | None:
    """Return the table with one row per case, or None if its models are not stacked.

    `list_extra_columns` returns the columns to read in the same pass. `cached_columns`, from an earlier call, are
    reused if they were pivoted in the same way.
    """
    column = _resolve_model_column(profile, roles)
    if not column:
        return None
    try:
        plan = _plan_stacked_table(profile, roles, column, list_extra_columns(), progress)
    except InputError:
        if roles.model_column:
            raise
        return None  # Loading it as an ordinary table raises the same error.
    stack = _read_stacked_models(profile.store, column)
    if len(stack.model_names) < (1 if roles.model_column else 2):
        return None
    file_roles = replace(plan.roles, stacked=tuple(name for name in plan.all_column_kinds if name != plan.roles.truth))
    if isinstance(cached_columns, ReshapedColumnStore) and cached_columns.cache_key == (
        column,
        file_roles.stacked,
        file_roles.truth,
    ):
        pivoted_columns: ReshapedColumnStore | None = cached_columns
    else:
        pivoted_columns = _build_pivoted_columns(profile, file_roles, stack, progress)
    if pivoted_columns is None:
        return None
    pivoted_roles = replace(
        _expand_roles_to_models(roles, file_roles, pivoted_columns.source_columns), model_column=column
    )
    if roles.model_column:
        return ReshapeResult(pivoted_columns, pivoted_roles)
    return ReshapeResult(pivoted_columns, pivoted_roles, (_build_unstack_inference(stack),))
