"""User-facing errors, notices and suggested actions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from core.base.i18n import LazyString, _

OUT_OF_MEMORY = LazyString(
    "There is not enough memory for this data. Close other programs, or aggregate the rows to counts."
)
PASSWORD_PROTECTED = LazyString("The file is protected by a password. Save a copy without one.")
INTERNAL_ERROR = LazyString("Internal error.")


class InputError(Exception):
    """Invalid input. `setting` names the option or form field that would fix it, and `candidates` its values."""

    def __init__(
        self,
        text: LazyString,
        setting: str | None = None,
        candidates: Iterable[str] = (),
        answers: Iterable[SuggestedAction] = (),
    ) -> None:
        super().__init__(text)
        self.text = text
        self.setting = setting
        self.candidates = tuple(candidates)
        self.answers = tuple(answers)  # Complete readings of the table, best first.

    @classmethod
    def from_corrupt_file(cls, file_name: str, detail: LazyString | str) -> InputError:
        """Return the error for a corrupt or truncated file. Only the first line of a `str` detail is kept."""
        if isinstance(detail, str):
            detail = detail.partition("\n")[0]
        return cls(LazyString("“{file}” is damaged or cut short: {detail}", file=file_name, detail=detail))


@dataclass(frozen=True)
class SuggestedAction:
    """A fix offered to the user: its button `label`, its command-line `option`, and the `roles` that it sets."""

    label: LazyString
    option: str
    roles: dict[str, Any] = field(default_factory=dict)
    page: str | None = None  # The page to open, if no role needs changing.
    needs_user_input: bool = False  # True if only the user can specify the change.


@dataclass(frozen=True)
class Notice:
    """A non-fatal message for the user, with an optional action that resolves it."""

    text: LazyString
    action: SuggestedAction | None = None


@dataclass(frozen=True)
class Inference:
    """An automatic decision: a short `summary`, the `reason` for it, and the action that overrides it."""

    summary: LazyString
    reason: LazyString
    undo_action: SuggestedAction
    ignored_columns: tuple[str, ...] = ()  # The columns that the decision leaves without a role.

    @property
    def heading(self) -> str:
        summary = str(self.summary)
        # A summary may start with a value from the data, whose case must be preserved.
        if self.summary.message.startswith("{"):
            return summary
        return summary[:1].upper() + summary[1:]

    def __str__(self) -> str:
        return _("{decision}. {reason}", decision=self.heading, reason=self.reason)


def format_name_list(names: Iterable[object], max_count: int = 12) -> str:
    """Quote and join `names`, with an ellipsis after `max_count`. Each name is truncated to 60 characters."""
    quoted_names = [f"“{str(name)[:60]}”" for name in names]
    if len(quoted_names) > max_count:
        quoted_names[max_count:] = ["…"]
    return _(", ").join(quoted_names)
