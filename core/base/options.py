"""Formatting and parsing of command-line option values."""

import os
import re
import shlex


def _quote_for_shell(value: str) -> str:
    if re.fullmatch(r"[\w.=/:+-]+", value):
        return value
    # Double quotes work in every shell, but only the Windows command prompt leaves a dollar sign in them unexpanded.
    if os.name != "nt" and re.search(r'[$`"\\!]', value):
        return shlex.quote(value)
    return '"' + value.replace('"', '""') + '"'


def format_option(flag: str, value: object) -> str:
    """Format `flag` and `value` for pasting into a shell.

    A value that starts with a hyphen is joined with "=", because it would otherwise parse as another option.
    """
    separator = "=" if str(value).startswith("-") else " "
    return f"{flag}{separator}{_quote_for_shell(str(value))}"


def parse_name_list(text: str) -> tuple[str, ...]:
    """Split `text` on ASCII or Chinese commas, and return the distinct non-empty names in order."""
    names = [name.strip() for name in re.split("[,，、]", text)]
    return tuple(dict.fromkeys(name for name in names if name))
