"""Turn repeated --truth, --positive and --leave-out options into targets."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.outcome_rules import NumericCondition
from core.data.columns.profile import TableProfile
from core.settings.roles import Roles, Target, TaskKind

type _Option = tuple[str, str]  # The option's `dest` and its value.


class AppendTargetOption(Action):
    """Append the value to `dest`, and to `target_options`, which keeps the order among different options."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), values])
        namespace.target_options = [*namespace.target_options, (self.dest, values)]


def _get_values(options: Sequence[_Option], dest: str) -> tuple[str, ...]:
    return tuple(value for key, value in options if key == dest)


def _split_options(options: Sequence[_Option], dest: str) -> list[list[_Option]]:
    """Return the options that belong to each occurrence of `dest`.

    If others stand between the occurrences, each belongs to the one before it. Otherwise they apply to all.
    """
    indices = [index for index, (key, _value) in enumerate(options) if key == dest]
    if indices[-1] - indices[0] + 1 == len(indices):
        shared_options = [option for option in options if option[0] != dest]
        return [[options[index], *shared_options] for index in indices]
    stops = [*indices[1:], len(options)]
    return [[*options[: indices[0]], *options[start:stop]] for start, stop in zip(indices, stops, strict=True)]


def _build_targets(base: Target, options: Sequence[_Option]) -> list[Target]:
    """Return `base` with the classes in `options`, or a target for each if they are several conditions."""
    positives, excluded_values = _get_values(options, "positives"), _get_values(options, "excluded_values")
    if len(positives) < 2 or not all(map(NumericCondition.parse, positives)):
        if positives:
            base = replace(base, positive=positives[0], also_positive=positives[1:])
        return [replace(base, leave_out=excluded_values or base.leave_out)]
    ranges = [_get_values(own_options, "excluded_values") for own_options in _split_options(options, "positives")]
    if len(excluded_values) == len(positives) and set(ranges) == {excluded_values}:
        ranges = [(value,) for value in excluded_values]
    return [
        replace(base, positive=positive, also_positive=(), leave_out=own_ranges or None)
        for positive, own_ranges in zip(positives, ranges, strict=True)
    ]


def apply_target_options(roles: Roles, options: Namespace, profile: TableProfile) -> Roles:
    """Return `roles` with the targets of `options`. One --truth selects or replaces the active target of `roles`."""
    if not options.target_options:
        return roles
    truths = [profile.resolve_column_name(name, "truth", profile.table.outcome_names) for name in options.truths or ()]
    if len(truths) > 1:
        leave_out = () if options.leave_out == [] else None
        task = options.task or (TaskKind.MULTILABEL if roles.task is TaskKind.MULTILABEL else None)
        saved_targets = {target.truth: target for target in reversed(roles.targets) if roles.settled}
        targets = [
            target
            for truth, own_options in zip(truths, _split_options(options.target_options, "truths"), strict=True)
            for target in _build_targets(
                saved_targets.get(truth, Target(truth, task, leave_out=leave_out)), own_options
            )
        ]
        return roles.with_targets(list(dict.fromkeys(targets)))
    saved_truths = [target.truth for target in roles.targets]
    if truths and truths[0] != roles.truth and truths[0] in saved_truths:
        roles = roles.with_targets(roles.targets, saved_truths.index(truths[0]))
    base = replace(roles.active_target, truth=truths[0]) if truths else roles.active_target
    targets = list(dict.fromkeys(_build_targets(base, options.target_options)))
    if len(targets) == 1:
        all_targets = list(roles.targets)
        all_targets[roles.target_index] = targets[0]
        return replace(roles.with_targets(all_targets, roles.target_index), truth=base.truth or None)
    if not base.truth:
        raise InputError(LazyString("Several conditions need the column that they apply to."), "truth")
    return roles.with_targets(targets)
