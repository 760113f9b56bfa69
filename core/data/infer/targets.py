"""Infer the targets of a table: several outcome columns, pairs of columns, or sets of labels in a cell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

from core.base import column_keywords as keywords
from core.base import limits
from core.base.arrays import count_codes
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, SuggestedAction, format_name_list
from core.base.options import format_option
from core.data.columns.label_sets import are_label_sets, find_separator, parse_label_set
from core.data.columns.labels import sort_label_keys, to_label_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.infer.identities import is_recoding
from core.data.infer.name_evidence import classify_output_name, classify_truth_name, is_named_after
from core.data.infer.outcomes import is_unknown_outcome
from core.data.infer.questions import infer_truth
from core.data.infer.target_pairs import (
    find_paired_truths,
    is_binary_column,
    is_one_hot,
    list_output_names,
    match_outputs,
    pair_models,
)
from core.files.table import ColumnType
from core.settings.roles import Roles, Target, TaskKind

_OUTCOME = keywords.EVENT | keywords.TARGET | keywords.DELINQUENCY


def _is_outcome_definition(column: ColumnProfile) -> bool:
    """Return True for a two-class column whose name is only outcome words and a window, such as "mob3_dpd30"."""
    numbers = keywords.get_stem(column.name, _OUTCOME, keywords.OUTCOME_WINDOW, keywords.FILLER, keywords.TRUTH)
    if not numbers.isdigit() or column.is_fractional:
        return False
    return sum(not is_unknown_outcome(key) for key in column.classes) <= 2


def _select_outcome_columns(profile: TableProfile, roles: Roles) -> Roles:
    """Return `roles` with each definition of the outcome as a target, if the table has several."""
    named_columns = [c for c in profile.list_columns_except(roles.reserved_columns) if _OUTCOME.occurs_in(c.name)]
    definitions = list(filter(_is_outcome_definition, named_columns))
    if not definitions or len(named_columns) < 2:
        return roles
    try:
        truth = profile[infer_truth(profile, roles)[0]]
    except InputError as error:
        if not error.candidates or not set(error.candidates) <= {column.name for column in definitions}:
            return roles
        truth = profile[error.candidates[0]]
    if not (truth in definitions or (keywords.EVENT.occurs_in(truth.name) and is_binary_column(truth))):
        return roles
    columns = [truth]
    for column in definitions:
        if column is not truth and not any(is_recoding(column, other) for other in columns):
            columns.append(column)
    if len(columns) < 2 or (len(columns) == len(definitions) and is_one_hot(columns)):
        return roles
    columns.sort(key=profile.get_index)
    return _with_truths(roles, [column.name for column in columns], columns.index(truth))


def _with_truths(roles: Roles, truths: Sequence[str], active_index: int = 0) -> Roles:
    return roles.with_targets([replace(roles.active_target, truth=truth) for truth in truths], active_index)


def _find_label_set_truth(profile: TableProfile, roles: Roles) -> str | None:
    """Return the truth column if its cells, with those of the predictions, are sets of labels."""
    if roles.is_label_set:
        return roles.truth
    if roles.task not in (None, TaskKind.MULTILABEL) or roles.other_targets or roles.settled:
        return None
    if roles.truth:
        columns = [profile[roles.truth]] if roles.truth in profile.columns else []
    else:
        free_columns = profile.list_columns_except(roles.reserved_columns)
        text_columns = (c for c in free_columns if c.has_text and not classify_output_name(profile, c))
        columns = [c for c in text_columns if classify_truth_name(profile, c) or _has_predicted_sets(profile, roles, c)]
    for column in columns:
        if roles.task is TaskKind.MULTILABEL or (column.has_text and are_label_sets(column.cells)):
            return column.name
    return None


def _has_predicted_sets(profile: TableProfile, roles: Roles, truth: ColumnProfile) -> bool:
    """Return True if a prediction is named after `truth`, as "predicted_tags" is after "tags"."""
    return any(is_named_after(profile[name], truth) for name in list_output_names(profile, roles))


def _collect_labels(cells: Sequence[str]) -> dict[str, str]:
    """Return the spelling of each label in `cells` by its key, independently of the order of `cells`."""
    separator = find_separator(cells)
    label_sets = (parse_label_set(cell, separator) or {} for cell in sorted(set(cells), reverse=True))
    return {key: name for label_set in label_sets for key, name in label_set.items()}


def _with_label_targets(profile: TableProfile, roles: Roles, truth: str) -> Roles:
    """Return `roles` with a target for each label that the whole columns list, or unchanged if none is predicted."""
    if roles.is_label_set and roles.scores:
        return roles
    outputs = list_output_names(profile, replace(roles, truth=truth))
    predicted = roles.predicted
    if not roles.models:
        sampled_keys = _collect_labels(profile[truth].cells).keys()
        text_outputs = (name for name in outputs if not profile[name].is_fractional or profile[name].has_text)
        predicted = tuple(name for name in text_outputs if sampled_keys & _collect_labels(profile[name].cells).keys())
    store, set_columns = profile.store, [name for name in (*predicted, truth) if name in profile.columns]
    store.read(dict.fromkeys(set_columns, ColumnType.LABEL), profile.progress)
    is_valid, labels = store.compute_valid_row_mask(), dict[str, str]()
    for column in map(store.labels.__getitem__, set_columns):
        labels |= _collect_labels(list(compress(column.texts, count_codes(column.codes[is_valid], len(column.texts)))))
    if roles.is_label_set:
        labels |= {to_label_key(target.positive): target.positive for target in roles.targets if target.positive}
    keys = sort_label_keys(labels)
    targets = [Target(truth, TaskKind.MULTILABEL, labels[key], is_label_set=True) for key in keys]
    subjects = {key: frozenset(keywords.tokenize(key)) for key in keys}
    pools = match_outputs(subjects, [name for name in outputs if profile[name].is_fractional])
    if len(pools) == len(keys):
        targets, predicted = [replace(t, scores=tuple(pools[key])) for key, t in zip(keys, targets, strict=True)], ()
    elif not predicted:
        return roles
    active_key = to_label_key(roles.positive) if roles.positive else keys[0]
    if len(keys) < 2 or active_key not in keys:
        return roles
    return replace(roles, scores=(), predicted=predicted).with_targets(targets, keys.index(active_key))


def _is_multilabel(profile: TableProfile, roles: Roles) -> bool:
    """Return True if the targets are two-class columns that each have the same kinds of their own predictions."""
    shapes = {(len(target.scores), len(target.predicted)) for target in roles.targets}
    return len(shapes) == 1 and shapes != {(0, 0)} and all(is_binary_column(profile[t.truth]) for t in roles.targets)


def _with_multilabel_task(profile: TableProfile, roles: Roles) -> Roles:
    """Return `roles` with the multi-label task if it fits. Raise InputError if it is requested and does not fit."""
    is_multilabel = bool(roles.other_targets) and _is_multilabel(profile, roles)
    if roles.task is TaskKind.MULTILABEL and not is_multilabel:
        text = LazyString(
            "Multi-label needs sets of labels in a column, or two or more columns of two classes that each have "
            "their own predictions."
        )
        raise InputError(text, "task")
    if roles.task or not is_multilabel:
        return roles
    # Definitions of one event, each with its own score, are no labels.
    if any(keywords.EVENT.occurs_in(t.truth) and _is_outcome_definition(profile[t.truth]) for t in roles.targets):
        return roles
    return replace(roles, task=TaskKind.MULTILABEL)


def _complete_targets(profile: TableProfile, roles: Roles) -> Roles:
    if roles.is_label_set and roles.task is not TaskKind.MULTILABEL:
        roles = replace(roles, is_label_set=False, other_targets=(), target_index=0)
    if roles.other_targets and not roles.truth:
        roles = roles.with_targets(roles.other_targets)
    if not roles.truth and not roles.settled and (truths := find_paired_truths(profile, roles)):
        with suppress(InputError):
            roles = pair_models(profile, _with_truths(roles, truths))
    if truth := _find_label_set_truth(profile, roles):
        roles = _with_label_targets(profile, roles, truth)
    if roles.is_label_set or roles.settled:
        return roles
    if not roles.truth:
        roles = _select_outcome_columns(profile, roles)
    if not all(target.truth in profile.columns for target in roles.targets) and roles.task is not TaskKind.MULTILABEL:
        return roles  # Loading infers the truth, or reports the absent column.
    if roles.other_targets and not roles.active_target.models:
        roles = pair_models(profile, roles)
    return _with_multilabel_task(profile, roles)


def _describe_inference(requested: Roles, roles: Roles) -> Inference | None:
    if roles.is_label_set and not requested.is_label_set and requested.task is None:
        reason = LazyString("Its cells combine labels freely. Unless sets are in brackets, a blank cell has no label.")
        undo = SuggestedAction(LazyString("Each set is a class"), "--task multiclass", {"task": TaskKind.MULTICLASS})
        return Inference(LazyString("“{column}” holds sets of labels", column=roles.truth), reason, undo)
    if roles.other_targets and not (requested.truth or requested.other_targets or roles.is_label_set):
        summary = LazyString("{columns} are targets", columns=format_name_list((t.truth for t in roles.targets), 6))
        undo = SuggestedAction(
            LazyString("Only “{column}”", column=roles.truth),
            format_option("--truth", str(roles.truth)),
            {"truth": roles.truth, "other_targets": (), "target_index": 0},
        )
        return Inference(summary, LazyString("Each is named as an outcome, and is evaluated on its own rows."), undo)
    return None


def infer_targets(profile: TableProfile, requested: Roles) -> tuple[Roles, Inference | None]:
    """Return `requested` with all targets and their models, and the inference if it found the targets itself.

    The roles of a table with one outcome are returned unchanged. Raise InputError past `limits.MAX_TARGETS`.
    """
    matched = requested.with_columns_renamed(lambda name, _role: profile.match_column_name(name) or name)
    if not requested.settled and not set(matched.models) <= profile.columns.keys():
        return requested, None  # Loading reports the absent column, or finds it in the reshaped table.
    roles = _complete_targets(profile, matched)
    if len(roles.targets) > limits.MAX_TARGETS:
        text = LazyString(
            "There are {n} targets or labels; the limit is {limit}.",
            n=f"{len(roles.targets):,}",
            limit=limits.MAX_TARGETS,
        )
        raise InputError(text, "truth")
    return requested if roles == matched else roles, _describe_inference(requested, roles)
