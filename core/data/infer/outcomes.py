"""Infer the labels that mean an unknown outcome, and the positive class."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from core.base import column_keywords as keywords
from core.base.arrays import FloatArray
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.data.columns.labels import (
    EncodedClasses,
    convert_boolean_to_digit,
    is_number,
    resolve_label_key,
    to_label_key,
)
from core.data.columns.values import CODES

# -100 is PyTorch's "ignore", and 255 that of image masks.
_UNKNOWN_CODES = CODES | {-100, 255}


def is_unknown_outcome(key: str) -> bool:
    """Return True if `key` is a conventional label for an unknown outcome."""
    if is_number(key):
        return float(key) in _UNKNOWN_CODES
    return keywords.UNKNOWN.matches(key)


def _is_step_of_scale(code: float, others: list[float]) -> bool:
    """Return True if `code` continues the scale of `others`, as -1 does for -2 and 0."""
    if code > 0:
        return code < 2 * max(others)
    return code > -10 and (min(others) < 0 or (-code in others and code < -1))


def detect_unknown_outcome_labels(
    classes: Collection[str], predicted: Collection[str], meanings: Mapping[str, str] = {}
) -> list[str]:
    """Return the unknown-outcome labels that are not `predicted`, if two remain. `meanings` are value labels."""
    unknown = {key for key in classes if is_unknown_outcome(key) and key not in predicted}
    explained = {key for key in classes if is_unknown_outcome(meanings.get(key, "")) or meanings.get(key) == "missing"}
    rest = set(classes) - unknown - explained
    greys = {key for key in rest if keywords.GREY.matches(key) and key not in predicted}
    if len(rest - greys) == 2 and (rest - greys) & keywords.OPPOSITES.keys():
        unknown, rest = unknown | greys, rest - greys
    if rest == {"1"} and "-1" in unknown:
        unknown, rest = unknown - {"-1"}, {"-1", "1"}
    numbers = [float(key) for key in rest if is_number(key)]
    for key in sorted(filter(is_number, unknown), key=float):
        if numbers and _is_step_of_scale(float(key), numbers):
            unknown, rest, numbers = unknown - {key}, rest | {key}, [*numbers, float(key)]
    return sorted(unknown | explained) if len(rest) >= 2 else []


def build_too_many_classes_error(classes: Sequence[str]) -> InputError:
    text = LazyString(
        "The truth has more than two classes: {names}. Choose the positive one, and any to leave out.",
        names=format_name_list(classes),
    )
    return InputError(text, "outcomes")


def build_unknown_class_error(name: str, classes: Sequence[str], setting: str) -> InputError:
    text = LazyString(
        "There is no class “{name}”. The classes are {names}.", name=name, names=format_name_list(classes)
    )
    return InputError(text, setting)


def complete_class_pair(keys: list[str], chosen: str | None) -> list[str]:
    """Return `keys` with the classes that must be assumed when the data holds fewer than two."""
    known = list(keys)
    if chosen is not None and to_label_key(chosen) not in known:
        known.append(to_label_key(chosen))
    if len(known) > 1:
        return known
    only = known[0] if known else "1"
    opposites = {"-1": "1"} | {negative: positive for positive, negative in reversed(keywords.OPPOSITES.items())}
    return [only, (opposites | keywords.OPPOSITES).get(only, f"not {only}")]


def get_class_index(classes: EncodedClasses, chosen: str) -> int:
    """Return the index of the class `chosen`, or raise InputError."""
    key = resolve_label_key(chosen, classes.keys)
    for candidate in (key, convert_boolean_to_digit(key)):
        if candidate in classes.keys:
            return classes.keys.index(candidate)
    raise build_unknown_class_error(chosen, classes.names, "positive")


@dataclass(frozen=True)
class Guess:
    """A positive class. Unless it is `firm`, the class with clearly higher probabilities replaces it."""

    index: int
    firm: bool


def find_named_class(column: str, keys: Sequence[str]) -> str | None:
    """Return the one of `keys` that `column` is named after, if any."""
    name = "".join(keywords.tokenize(column))

    def is_named(key: str) -> bool:
        words = "".join(keywords.tokenize(key))
        is_distinctive = len(words) > 3 or not words.isascii()  # Even within another word.
        return words in keywords.tokenize(column) or (is_distinctive and words in name)

    named = sorted(filter(is_named, keys), key=len, reverse=True)
    # "not_spam" holds "spam", and is the better match.
    return named[0] if named and all(key in named[0] for key in named) else None


def _guess_by_convention(keys: list[str], scores: tuple[str, ...], meanings: Mapping[str, str]) -> Guess | None:
    labels = [meanings.get(key, key) for key in keys]
    if sum(word in keywords.OPPOSITES for word in labels) != 1 or set(keys) == {"0", "1"}:
        labels = keys
    usual = [word for word in labels if word in keywords.OPPOSITES]
    if len(usual) != 1:
        return None
    word, index = usual[0], labels.index(usual[0])
    # Of 1 and 2, or of bad and good, a model may give the probability of either.
    affirms = word in {*keywords.AFFIRMATIVE.words, *keywords.AFFIRMATIVE.terms} and (
        word != "1" or bool({"0", "-1"} & set(keys))
    )
    is_event_score = word != "1" and any(
        keywords.RISK.occurs_in(name) or keywords.EVENT.occurs_in(name) for name in scores
    )
    named_otherwise = any(find_named_class(name, keys) not in (None, keys[index]) for name in scores)
    return Guess(index, (affirms or is_event_score) and not named_otherwise)


def _guess_by_score_name(keys: list[str], scores: tuple[str, ...]) -> Guess | None:
    named = {find_named_class(column, keys) for column in scores} - {None}
    return Guess(keys.index(str(named.pop())), firm=True) if len(named) == 1 else None


def _guess_rarest(keys: list[str], weight_sums: FloatArray) -> Guess:
    # A supposed class is the rarest of all, but a lone class that has a name of its own is the one of interest.
    is_assumed = [key.startswith("not ") and not weight_sum for key, weight_sum in zip(keys, weight_sums, strict=True)]
    return Guess(min(range(len(keys)), key=lambda index: (is_assumed[index], weight_sums[index], -index)), firm=False)


def guess_positive(
    keys: list[str], scores: tuple[str, ...], meanings: Mapping[str, str], sum_weights: Callable[[], FloatArray]
) -> Guess:
    """Guess the positive class. `sum_weights` gives the size of each class, and is only called for a tie-break."""
    return (
        _guess_by_convention(keys, scores, meanings)
        or _guess_by_score_name(keys, scores)
        or _guess_rarest(keys, sum_weights())
    )
