"""Helpers for field-by-field updates of frozen dataclasses."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def accept_fields_of[**P](
    record: Callable[P, object],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """Return a decorator that makes mypy check a method's `**changes` against the dataclass `record`.

    All fields of `record` must have defaults.
    """
    return lambda method: method


def apply_field_changes[Record: DataclassInstance](record: Record, before: Record, after: Record) -> Record:
    """Return `record` updated with the fields of `after` that differ from `before`."""
    changes = {name: value for name, value in vars(after).items() if value != getattr(before, name)}
    return replace(record, **changes)
