"""Detect the columns that record which rows a lender's reject rules hit. They are neither a truth nor a model."""

from collections.abc import Iterable
from dataclasses import replace

from core.base import column_keywords as keywords
from core.data.columns.labels import to_label_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.settings.roles import Roles


def parse_flag(text: str) -> bool | None:
    """Return whether `text` records a hit, or None if it is no value of a flag."""
    key = to_label_key(text)
    if key in keywords.RULE_HIT.words or key in keywords.RULE_MISS.words:
        return key in keywords.RULE_HIT.words
    return None


def _is_rule_flag(column: ColumnProfile) -> bool:
    if not column.has_keyword(keywords.RULE) or column.has_keyword(keywords.RULE_MODEL):
        return False
    # "hit" alone says that a prediction was correct.
    if keywords.CORRECT.matches(column.name):
        return False
    return bool(column.classes) and None not in map(parse_flag, column.classes)


def detect_rule_flags(profile: TableProfile, roles: Roles) -> list[str]:
    """Return the columns without a role that are named as rules and hold only flags."""
    return [name for name in profile.columns if roles.is_plain_column(name) and _is_rule_flag(profile[name])]


def _has_score(profile: TableProfile) -> bool:
    return any(
        column.has_keyword(keywords.SCORE, keywords.CREDIT_MODEL) and column.is_numeric and len(column.classes) > 2
        for column in profile.columns.values()
    ) or any(column.is_probability for column in profile.columns.values())


def set_aside_rule_flags(profile: TableProfile, roles: Roles, configured_flags: Iterable[str]) -> Roles:
    """Return `roles` with `configured_flags` and the detected flags hidden from role inference.

    In a file with no score, detected flags are the only decisions to evaluate, and may be models.
    """
    flags = detect_rule_flags(profile, roles)
    if flags and not (roles.scores or _has_score(profile)):
        flags = []
    return replace(roles, set_aside=tuple(dict.fromkeys((*roles.set_aside, *configured_flags, *flags))))
