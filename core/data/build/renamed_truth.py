"""Find the truth in a new file that lacks the saved truth column."""

from contextlib import suppress

from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.data.columns.labels import to_label_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.infer.questions import infer_truth
from core.settings.roles import Roles


def _can_be_truth(column: ColumnProfile, roles: Roles) -> bool:
    return roles.positive is not None and len(column.classes) <= 3 and to_label_key(roles.positive) in column.classes


def find_renamed_truth(profile: TableProfile, roles: Roles) -> str | None:
    """Return the column that replaces the absent truth, or None if the outcomes are not yet available.

    Raise InputError if an unused column could be the truth but is not detected as such.
    """
    unused_columns = [column for column in profile.list_columns_except(roles.reserved_columns) if not column.is_blank]
    candidates = [column.name for column in unused_columns if _can_be_truth(column, roles)]
    with suppress(InputError):
        detected_name, _reason = infer_truth(profile, roles.restrict_to(profile.columns))
        if any(column.name == detected_name for column in unused_columns):
            return detected_name
    if not candidates:
        return None
    text = LazyString(
        "The file has no column “{truth}”. Do the outcomes now stand in {names}, or are there none yet?",
        truth=roles.truth,
        names=format_name_list(candidates),
    )
    raise InputError(text, "renamed_truth", candidates)
