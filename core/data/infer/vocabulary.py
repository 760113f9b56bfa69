"""Guess the data's field. A field's terms name the classes, so the positive class must be its event."""

from collections.abc import Sequence

from core.base import column_keywords as keywords
from core.base.i18n import Domain
from core.settings.roles import Roles


def _is_affirmative(label: str) -> bool:
    return keywords.YES.matches(label) and not label.startswith("-")


def _is_event(roles: Roles, event: keywords.KeywordSet) -> bool:
    """Return True if the positive class is named as `event`, or affirms a truth that is."""
    positive, truth = str(roles.positive), roles.truth or ""
    if _is_affirmative(positive):
        return event.occurs_in(truth) and not keywords.NEGATION.occurs_in(truth)
    if positive.startswith((">", "≥")) or keywords.ADVERSE.matches(positive):
        return event.occurs_in(truth)
    return event.occurs_in(positive) and not keywords.NEGATION.occurs_in(positive)


def _may_be_event(roles: Roles) -> bool:
    """Return True if the positive class affirms something that the truth's name leaves open."""
    positive = str(roles.positive)
    if keywords.ADVERSE.matches(positive):
        return True
    subject = keywords.remove_keywords(roles.truth or "", keywords.TRUTH, keywords.TARGET, keywords.FILLER)
    return _is_affirmative(positive) and not subject


def guess_domain(roles: Roles, columns: Sequence[str] = ()) -> Domain:
    """Return the field for the resolved `roles`, which have a positive class, and the names of all `columns`."""
    is_medical = any(keywords.PATIENT.occurs_in(name) or keywords.DISEASE.occurs_in(name) for name in columns)
    if _is_event(roles, keywords.DISEASE) or (is_medical and _may_be_event(roles)):
        return "clinical"
    # Marketing data also tells of loans, so only the models and the ids count.
    is_credit = any(map(keywords.CREDIT_MODEL.occurs_in, roles.scores)) or any(
        keywords.LOAN.occurs_in(name) and keywords.is_id(name) for name in columns
    )
    if _is_event(roles, keywords.CREDIT_EVENT) or (is_credit and _may_be_event(roles)):
        return "lending"
    return "general"
