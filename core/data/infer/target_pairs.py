"""Pair each of several truth columns with its own predictions, by name or else by value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from core.base import column_keywords as keywords
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.samples import detect_sample_kind
from core.data.infer.identities import is_recoding
from core.data.infer.name_evidence import classify_output_name, classify_truth_name
from core.data.infer.questions import infer_models
from core.data.infer.readings import ReadingSearch
from core.settings.roles import Roles, Target, TaskKind

_PLAIN_TRUTH_KEYS = {"actual_name", "y_name", "target_name", "event_name"}


def is_binary_column(column: ColumnProfile) -> bool:
    return not column.is_fractional and len(column.classes) <= 2


def _get_subject(name: str) -> frozenset[str]:
    """Return the words that name the quantity in a truth column: "bmi" for "bmi_true", and "y" for "y_true"."""
    frame = keywords.TRUTH, keywords.LOOSE_TRUTH, keywords.FILLER
    return frozenset(keywords.remove_keywords(name, *frame, keywords.TARGET) or keywords.remove_keywords(name, *frame))


def match_outputs(subjects: Mapping[str, frozenset[str]], outputs: Sequence[str]) -> dict[str, list[str]]:
    """Return the `outputs` of each key of `subjects`. An output belongs to the longest subject in its name."""
    keys_by_word = defaultdict(list)
    for key, subject in subjects.items():
        if subject:
            keys_by_word[max(sorted(subject), key=len)].append(key)
    outputs_by_key = defaultdict(list)
    for output in outputs:
        words = {*keywords.tokenize(output), *keywords.remove_keywords(output, keywords.PREDICTION, keywords.SCORE)}
        matches = [key for word in sorted(words) for key in keys_by_word[word] if subjects[key] <= words]
        if matches:
            # Of "sales" and "actual_sales", the second is the truth.
            best = max(matches, key=lambda key: (len(subjects[key]), keywords.TRUTH.occurs_in(key)))
            outputs_by_key[best].append(output)
    return {key: outputs_by_key[key] for key in subjects if key in outputs_by_key}


def list_output_names(profile: TableProfile, roles: Roles) -> list[str]:
    """Return the models of `roles`, or else the unassigned columns that are named as a model's output."""
    columns = profile.list_columns_except(roles.reserved_columns)
    return list(roles.models) or [column.name for column in columns if classify_output_name(profile, column)]


def is_one_hot(columns: Sequence[ColumnProfile]) -> bool:
    """Return True if exactly one of `columns` is 1 in every row, so that together they hold one class."""
    return bool(np.all(np.sum([column.labels == "1" for column in columns], axis=0) == 1))


def _is_same_outcome(first: ColumnProfile, second: ColumnProfile) -> bool:
    """Return True for duplicates, and for a class code and its name, however many classes there are."""
    is_named_code = first.is_numeric != second.is_numeric and np.array_equal(first.class_codes, second.class_codes)
    return is_named_code or is_recoding(first, second)


def find_paired_truths(profile: TableProfile, roles: Roles) -> list[str]:
    """Return two or more alike-named truth columns that each have an output named after them, or an empty list."""
    outputs = list_output_names(profile, roles)
    columns = profile.list_columns_except({*roles.reserved_columns, *outputs})
    named_truths, unnamed_truths = [], []
    subjects = {column.name: _get_subject(column.name) for column in columns}
    for name, own_outputs in match_outputs(subjects, outputs).items():
        truth = profile[name]
        # "age_score" is a scorecard's points for an input, and "y_test" is another sample of one outcome.
        is_predicted = any(
            classify_output_name(profile, profile[output]) == "prediction_name"
            or (is_binary_column(truth) and profile[output].is_fractional)
            for output in own_outputs
        )
        if not is_predicted or any(map(detect_sample_kind, subjects[name])):
            continue
        if keywords.TRUTH.occurs_in(name) or keywords.LOOSE_TRUTH.occurs_in(name):
            named_truths.append(truth)
        elif any(keywords.get_subject(output) <= subjects[name] for output in own_outputs):
            unnamed_truths.append(truth)
    truths = named_truths or unnamed_truths
    has_other_truth = any(classify_truth_name(profile, c) in _PLAIN_TRUTH_KEYS for c in columns if c not in truths)
    if len(truths) < 2 or has_other_truth or (all(map(is_binary_column, truths)) and is_one_hot(truths)):
        return []
    if all(_is_same_outcome(truths[0], truth) for truth in truths[1:]):
        return []
    return [truth.name for truth in truths]


def _with_inferred_models(profile: TableProfile, roles: Roles, target: Target, pool: Sequence[str]) -> Target:
    """Return `target` with the models that inference selects among the columns in `pool`."""
    set_aside = tuple(profile.columns.keys() - set(pool))
    models = infer_models(
        profile, replace(roles.with_targets([target]), set_aside=set_aside), profile[target.truth].classes
    )
    return replace(target, scores=models.scores, predicted=models.predicted)


def _with_given_models(roles: Roles, target: Target, columns: Sequence[str]) -> Target:
    scores = tuple(name for name in roles.scores if name in columns)
    return replace(target, scores=scores, predicted=tuple(name for name in roles.predicted if name in columns))


def _pair_by_name(profile: TableProfile, roles: Roles) -> list[Target] | None:
    subjects = {target.truth: _get_subject(target.truth) for target in roles.targets}
    common_words, outputs = frozenset.intersection(*subjects.values()), list_output_names(profile, roles)
    pools = match_outputs({truth: subject - common_words for truth, subject in subjects.items()}, outputs)
    if len(pools) < len(roles.targets):
        return None
    if not roles.models:
        return [_with_inferred_models(profile, roles, target, pools[target.truth]) for target in roles.targets]
    if sum(map(len, pools.values())) < len(roles.models):
        return None
    return [_with_given_models(roles, target, pools[target.truth]) for target in roles.targets]


def _is_regression(profile: TableProfile, target: Target) -> bool:
    truth = profile[target.truth]
    if target.task or target.positive:
        return target.task is TaskKind.REGRESSION
    return truth.is_numeric and (truth.is_fractional or truth.is_varied)


def _pair_by_value(profile: TableProfile, roles: Roles) -> list[Target]:
    """Return each target with the column that predicts it best."""
    targets = []
    for index, target in enumerate(roles.targets):
        truth = profile[target.truth]
        search = ReadingSearch(profile, roles.with_targets(roles.targets, index))
        pool = [candidate.column.name for candidate in search.build_reading(truth, truth.classes).candidates[:1]]
        targets.append(_with_inferred_models(profile, roles, target, pool))
    return targets


def pair_models(profile: TableProfile, roles: Roles) -> Roles:
    """Return `roles` with each target's own models, or unchanged if the targets share theirs.

    Classes share their scores unless the names say otherwise. Amounts and labels pair with their own predictions.
    """
    targets = _pair_by_name(profile, roles)
    needs_own_models = roles.task is TaskKind.MULTILABEL or any(_is_regression(profile, t) for t in roles.targets)
    if targets is None and needs_own_models and len(roles.models) == len(roles.targets):
        pairs = zip(roles.targets, roles.models, strict=True)
        targets = [_with_given_models(roles, target, [model]) for target, model in pairs]
    elif targets is None and needs_own_models and not roles.models:
        targets = _pair_by_value(profile, roles)
    elif targets is None and needs_own_models and len(roles.models) > 1:
        text = LazyString(
            "The predictions {models} cannot be paired with the targets. Name each after its target, "
            "or give one for each, in order.",
            models=format_name_list(roles.models),
        )
        raise InputError(text, "scores")
    return roles if targets is None else roles.with_targets(targets, roles.target_index)
