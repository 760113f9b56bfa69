"""Translation of user-facing text into a language, and into the terminology of a domain."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Literal

from core import RESOURCES_DIRECTORY

LANGUAGES = {"en": "English", "zh": "简体中文"}
Domain = Literal["general", "lending", "clinical", "forecasting"]
_GLOSSARY_DOMAINS = ("lending", "clinical")

# Chinese puts a space between its characters and Latin letters or digits. A placeholder's content is known only after
# formatting, so each boundary between a placeholder and a Chinese character is marked until then.
_BOUNDARY_MARKER = "\ufdd0"
_PLACEHOLDER_BOUNDARY = re.compile(r"(?<=[\u4e00-\u9fff]) ?(?=\{)|(?<=\}) ?(?=[\u4e00-\u9fff])")
_MARKER_NEEDING_SPACE = re.compile(
    rf"(?<=[^\s“”…\u2e80-\uffff]){_BOUNDARY_MARKER}|{_BOUNDARY_MARKER}(?=[^\s“”…\u2e80-\uffff])"
)

_interface_language = "en"
_interface_domain: Domain = "general"
# Per-thread overrides: a report is written in its own language in a worker thread while the window keeps its own.
_local_language: ContextVar[str | None] = ContextVar("language", default=None)
_local_domain: ContextVar[Domain | None] = ContextVar("domain", default=None)


def set_language(language: str) -> None:
    global _interface_language
    _interface_language = language


def set_domain(domain: Domain) -> None:
    global _interface_domain
    _interface_domain = domain


def get_language() -> str:
    return _local_language.get() or _interface_language


def get_domain() -> Domain:
    return _local_domain.get() or _interface_domain


@contextmanager
def override_locale(language: str | None, domain: Domain | None = None) -> Iterator[None]:
    """Override the locale for this context and its pool tasks. An argument of None keeps the current value."""
    language_token = _local_language.set(language or get_language())
    domain_token = _local_domain.set(domain or _local_domain.get())
    try:
        yield
    finally:
        _local_language.reset(language_token)
        _local_domain.reset(domain_token)


@cache
def _load_catalog(language: str) -> dict[str, str]:
    """Return the translations for `language`, keyed by English message."""
    if language == "en":
        return {}
    import polib

    entries = polib.pofile(str(RESOURCES_DIRECTORY / "translations" / f"{language}.po"))
    return {entry.msgid: entry.msgstr for entry in entries.translated_entries()}


class Glossary:
    """One domain's terms and messages in one language. resources/translations/lending.toml gives the format."""

    def __init__(self, terms: dict[str, str], messages: dict[str, str]) -> None:
        self.terms, self.messages = terms, messages
        term_alternatives = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
        self._pattern = re.compile(rf"\{{.*?\}}|(?<![a-z_])(?:{term_alternatives})(?![a-z_])", re.IGNORECASE)

    def _replace_term(self, match: re.Match[str]) -> str:
        # Placeholders are matched too, so that no term inside one is replaced.
        term = self.terms.get(match[0].lower(), match[0])
        return term[0].upper() + term[1:] if match[0][0].isupper() else term

    def apply(self, message: str, translated: str) -> str:
        """Return the domain's own version of `message` if it has one, else `translated` with its terms replaced."""
        return self.messages.get(message) or self._pattern.sub(self._replace_term, translated)


@cache
def load_glossary(language: str, domain: Domain) -> Glossary:
    import tomllib

    return Glossary(
        **tomllib.loads((RESOURCES_DIRECTORY / "translations" / f"{domain}.toml").read_text("utf-8"))[language]
    )


@cache
def _get_template(message: str, language: str, domain: Domain) -> str:
    """Return the translated format string for `message`, with its placeholder boundaries marked."""
    # The suffix after the double hash only disambiguates two meanings of one English word.
    translated = _load_catalog(language).get(message) or message.partition("##")[0]
    if domain in _GLOSSARY_DOMAINS:
        translated = load_glossary(language, domain).apply(message, translated)
    return _PLACEHOLDER_BOUNDARY.sub(_BOUNDARY_MARKER, translated)


def _(message: str, /, **values: object) -> str:
    """Translate `message` and substitute `values`, which may be user text and so bypass the glossary."""
    translated = _get_template(message, get_language(), get_domain())
    formatted = translated.format(**values) if values else translated
    if _BOUNDARY_MARKER not in translated:
        return formatted
    return _MARKER_NEEDING_SPACE.sub(" ", formatted).replace(_BOUNDARY_MARKER, "")


class LazyString:
    """A message that is translated on each `str()` call, so that it follows a change of language."""

    __slots__ = ("message", "values")

    def __init__(self, message: str, /, **values: object) -> None:
        self.message = message
        self.values = values

    def __str__(self) -> str:
        return _(self.message, **self.values)

    def __repr__(self) -> str:
        return f"LazyString({str(self)!r})"
